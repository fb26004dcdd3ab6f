/* Lays a group out so that running it takes a few additions for each strip. */
#include "worker/fused.h"

enum { GROUPS_KEPT = 32 };

/* Whether the term's array differs from strip to strip. */
static bool term_moves(const struct step *step, const wd_term *term)
{
    bool absent = step->absent >> (term - step->system->declared->terms) & 1;
    return term->access == WD_ACCESS_ID || (term_field(term) && term_on_rows(term) && !absent);
}

static struct column *column_of(const struct group *g, const wd_term *term)
{
    struct column *column = g->columns;
    while (column->field != term_field(term))
        column++;
    return column;
}

/* In the order of the schema, as chunks and their columns lie in memory. */
static void plan_columns(wd *w, struct group *g, const struct step *steps)
{
    struct component_set used = {};
    bool ids = false;
    EACH (step, steps) {
        EACH_TERM (term, step->system) {
            ids |= term->access == WD_ACCESS_ID;
            if (term_moves(step, term) && term_field(term))
                component_set_add(&used, term_component(term)->id);
        }
    }
    EACH_BIT (id, used.bits, COMPONENTS_MAX) {
        struct use use = { .component = w->schema.components[id] };
        EACH (step, steps) {
            EACH_TERM (term, step->system) {
                if (term_component(term) != use.component || !term_moves(step, term))
                    continue;
                use.fields |= term_bit(term);
                use.written |= term->access == WD_ACCESS_WRITE ? term_bit(term) : 0;
            }
        }
        bool dense = !component_sparse(use.component);
        g->sparse |= !dense;
        EACH_FIELD (f, use.component, use.fields) {
            uint64_t bit = component_field_bit(use.component, f);
            arrput(g->columns,
                   ((struct column){ .field = f,
                                     .bit = bit,
                                     .offset = f->column,
                                     .size = f->size,
                                     .lags_offset = (uint32_t)lags_offset(use.component, f),
                                     .use = (uint16_t)arrlen(g->uses),
                                     .first_user = UINT16_MAX,
                                     .first_writer = UINT16_MAX,
                                     .written = use.written & bit,
                                     .dense = dense }));
            g->bytes += dense ? f->size * BLOCK_ROWS : 0;
        }
        arrput(g->uses, use);
    }
    if (ids)
        arrput(g->columns, ((struct column){ .size = sizeof(wd_entity) }));
}

static void point_at_resources(wd *w, struct group *g)
{
    EACH (call, g->calls) {
        char **array = (char **)call->end - call->system->declared->term_count;
        EACH_TERM (term, call->system) {
            if (term_field(term) && !term_on_rows(term))
                *array = (char *)draft_read(w->draft, ENTITY_WORLD, term_component(term),
                                            term_field(term));
            array++;
        }
    }
}

static void plan_call(struct group *g, const struct step *step, char **end)
{
    const wd_system *declared = step->system->declared;
    uint16_t index = (uint16_t)arrlen(g->calls);
    bool writes_any = false, may_carry = step->system->carrier;
    EACH_TERM (term, step->system) {
        if (!term_moves(step, term)) {
            may_carry &= !term_field(term);
            continue;
        }
        struct column *column = column_of(g, term);
        bool writes = term->access == WD_ACCESS_WRITE;
        column->first_user = MIN(column->first_user, index);
        column->first_writer = writes ? MIN(column->first_writer, index) : column->first_writer;
        column->last_writer = writes ? index : column->last_writer;
        may_carry &= !writes || column->first_writer == index;
        writes_any |= writes;
        arrput(
            g->bindings,
            ((struct binding){ index, (uint16_t)(column - g->columns),
                               (uint8_t)(declared->terms + declared->term_count - term), writes }));
    }
    arrput(g->calls, ((struct call){ .end = (void *const *)end,
                                     .system = step->system,
                                     .may_carry = may_carry && writes_any }));
}

static struct group plan_group(wd *w, const struct step *steps)
{
    struct group g = {};
    plan_columns(w, &g, steps);
    EACH (step, steps) {
        arrput(g.steps, *step);
        for (int i = 0; i < 2 * step->system->declared->term_count; i++)
            arrput(g.arrays, nullptr);
    }
    char **start = g.arrays;
    EACH (step, steps) {
        size_t count = (size_t)step->system->declared->term_count;
        plan_call(&g, step, start + count);
        start += 2 * count;
    }
    point_at_resources(w, &g);
    return g;
}

static void group_cleanup(struct group *g)
{
    arrfree(g->steps);
    arrfree(g->uses);
    arrfree(g->columns);
    arrfree(g->arrays);
    arrfree(g->calls);
    arrfree(g->bindings);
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
