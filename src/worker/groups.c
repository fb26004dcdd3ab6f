/* Lays a group out so that running it takes a few additions for each strip. */
#include "worker/fused.h"

enum { GROUPS_KEPT = 32 };

static uint16_t use_of(const struct group *g, const struct component *component)
{
    uint16_t index = 0;
    while (g->uses[index].component != component)
        index++;
    return index;
}

static int column_of(struct group *g, const wd_term *term)
{
    const struct field *f = term_field(term);
    struct column *column = NULL;
    EACH (other, g->columns)
        if (other->field == f)
            column = other;
    if (!column) {
        arrput(g->columns, ((struct column){ .field = f,
                                             .offset = f ? f->column : 0,
                                             .size = f ? f->size : sizeof(wd_entity),
                                             .use = f ? use_of(g, term_component(term)) : 0 }));
        column = &arrlast(g->columns);
    }
    g->has_ids |= !f;
    if (f) {
        uint64_t bit = component_field_bit(term_component(term), f);
        column->bit = bit;
        column->written |= term->access == WD_ACCESS_WRITE;
        g->uses[column->use].fields |= bit;
        g->uses[column->use].written |= column->written ? bit : 0;
    }
    return (int)(column - g->columns);
}

static void plan_stretches(struct group *g)
{
    EACH (use, g->uses) {
        uint16_t index = (uint16_t)(use - g->uses);
        EACH_FIELD (f, use->component, component_sparse(use->component) ? 0 : use->fields) {
            struct stretch *last = g->stretches ? &arrlast(g->stretches) : NULL;
            uint32_t size = f->size * BLOCK_ROWS + COLUMN_GAP;
            g->bytes += size;
            bool written = use->written & component_field_bit(use->component, f);
            if (last && last->use == index && last->written == written &&
                last->offset + last->size == f->column)
                last->size += size;
            else
                arrput(g->stretches,
                       ((struct stretch){ component_field_bit(use->component, f), f->column, size,
                                          index, written, written }));
        }
    }
}

static void point_at_resources(wd *w, struct group *g)
{
    char **array = g->arrays;
    EACH (step, g->steps) {
        EACH_TERM (term, step->system) {
            if (term_field(term) && !term_on_rows(term))
                *array = (char *)draft_read(w->draft, ENTITY_WORLD, term_component(term),
                                            term_field(term));
            array++;
        }
    }
}

/* Whether the term's array differs from strip to strip. */
static bool term_moves(const struct step *step, const wd_term *term)
{
    bool absent = step->absent >> (term - step->system->declared->terms) & 1;
    return term->access == WD_ACCESS_ID || (term_field(term) && term_on_rows(term) && !absent);
}

static struct group plan_group(wd *w, const struct step *steps)
{
    struct group g = { 0 };
    /* In the order of the schema, as chunks lie in memory. */
    struct component_set used = { 0 };
    EACH (step, steps)
        EACH_TERM (term, step->system)
            if (term_moves(step, term) && term_field(term))
                component_set_add(&used, term_component(term)->id);
    EACH_BIT (id, used.bits, COMPONENTS_MAX)
        arrput(g.uses, ((struct use){ .component = w->schema.components[id] }));

    EACH (step, steps) {
        arrput(g.steps, *step);
        EACH_TERM (term, step->system) {
            int source = term_moves(step, term) ? column_of(&g, term) : -1;
            arrput(g.sources, (int16_t)source);
            arrput(g.arrays, NULL);
        }
    }
    char **end = g.arrays;
    EACH (step, steps) {
        end += step->system->declared->term_count;
        arrput(g.calls, ((struct call){ step->system->body, (void *const *)end, step->system }));
    }
    plan_stretches(&g);
    /* The last third would come too late that way, and memory would idle while the systems run. */
    size_t before = 0;
    EACH (stretch, g.stretches) {
        before += stretch->size;
        stretch->left_to_shelving &= before * 3 <= g.bytes * 2;
    }
    point_at_resources(w, &g);
    return g;
}

static void group_cleanup(struct group *g)
{
    void *arrays[] = {
        g->steps, g->uses, g->columns, g->sources, g->arrays, g->calls, g->stretches
    };
    for (size_t i = 0; i < COUNT(arrays); i++)
        array_cleanup(&arrays[i]);
}

struct group *group_find(wd *w, struct lane *lane)
{
    size_t count = arrlenu(lane->pending);
    EACH (g, lane->groups)
        if (arrlenu(g->steps) == count &&
            memcmp(g->steps, lane->pending, count * sizeof *g->steps) == 0)
            return g;
    if (arrlen(lane->groups) == GROUPS_KEPT) {
        group_cleanup(&lane->groups[0]);
        arrdel(lane->groups, 0);
    }
    arrput(lane->groups, plan_group(w, lane->pending));
    return &arrlast(lane->groups);
}

void groups_refresh(wd *w, struct lane *lane)
{
    EACH (g, lane->groups)
        point_at_resources(w, g);
}
