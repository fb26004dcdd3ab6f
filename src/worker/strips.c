/* Runs a group of row-local systems over one block: each strip of rows goes through all of them
 * while it is in the cache. Rows with holes between them are packed first, so systems only ever
 * see rows that match. */
#include "ecs/rows.h"
#include "worker/fused.h"

enum { GROUPS_KEPT = 32 };

static size_t use_of(const struct group *g, const struct component *component)
{
    size_t index = 0;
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
        arrput(g->columns, ((struct column){ .field = f, .use = f ? use_of(g, term_component(term)) : 0 }));
        column = &arrlast(g->columns);
    }
    g->has_ids |= !f;
    if (f) {
        uint64_t bit = component_field_bit(term_component(term), f);
        column->written |= term->access == WD_ACCESS_WRITE;
        g->uses[column->use].fields |= bit;
        g->uses[column->use].written |= column->written ? bit : 0;
    }
    return (int)(column - g->columns);
}

static size_t column_size(const struct column *column)
{
    return column->field ? column->field->size : sizeof(wd_entity);
}

static void plan_stretches(struct group *g)
{
    EACH (use, g->uses) {
        size_t index = (size_t)(use - g->uses);
        EACH_FIELD (f, use->component, component_sparse(use->component) ? 0 : use->fields) {
            struct stretch *last = g->stretches ? &arrlast(g->stretches) : NULL;
            size_t size = (size_t)f->size * BLOCK_ROWS + COLUMN_GAP;
            g->lines += size / 64;
            bool written = use->written & component_field_bit(use->component, f);
            if (last && last->use == index && last->written == written && last->offset + last->size == f->column)
                last->size += size;
            else
                arrput(g->stretches, ((struct stretch){ index, f->column, size, written, NULL }));
        }
    }
}

static void point_at_resources(wd *w, struct group *g)
{
    char **array = g->arrays;
    EACH (step, g->steps) {
        EACH_TERM (term, step->system) {
            if (term_field(term) && !term_on_rows(term))
                *array = (char *)draft_read(w->draft, ENTITY_WORLD, term_component(term), term_field(term));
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
            bool moves = term_moves(step, term);
            int source = moves ? column_of(&g, term) : -1;
            arrput(g.sources, source);
            arrput(g.strides, moves ? column_size(&g.columns[source]) * WD_STRIP : 0);
            arrput(g.arrays, NULL);
        }
    }
    char **end = g.arrays;
    EACH (step, steps) {
        end += step->system->declared->term_count;
        arrput(g.calls, ((struct call){ step->system->body, (void *const *)end, step->system }));
    }
    plan_stretches(&g);
    point_at_resources(w, &g);
    return g;
}

static void group_cleanup(struct group *g)
{
    void *arrays[] = { g->steps, g->uses, g->columns, g->sources, g->arrays, g->strides, g->calls, g->stretches };
    for (size_t i = 0; i < COUNT(arrays); i++)
        array_cleanup(&arrays[i]);
}

struct group *group_find(wd *w, struct lane *lane)
{
    size_t count = arrlenu(lane->pending);
    EACH (g, lane->groups)
        if (arrlenu(g->steps) == count && memcmp(g->steps, lane->pending, count * sizeof *g->steps) == 0)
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

struct prefetcher {
    const struct stretch *stretch, *last;
    const char *at, *end;
};

/* The hardware follows a dozen columns at once badly, and one straight run through memory well. */
static inline void prefetch_lines(struct prefetcher *p, size_t lines)
{
    while (lines) {
        if (p->at == p->end) {
            if (p->stretch == p->last)
                return;
            p->at = p->stretch->next;
            p->end = p->at ? p->at + p->stretch->size : NULL;
            p->stretch++;
        }
        size_t batch = MIN(lines, (size_t)(p->end - p->at) / 64);
        lines -= batch;
#pragma GCC unroll 4
        for (; batch; batch--, p->at += 64)
            __builtin_prefetch(p->at);
    }
}

static void call_bodies(wd *w, struct lane *lane, struct group *g, uint32_t count, bool prefetch)
{
    size_t terms = arrlenu(g->arrays);
    const struct call *calls_end = g->calls + arrlen(g->calls);
    char **restrict arrays = g->arrays;
    const size_t *restrict strides = g->strides;
    for (size_t i = 0; i < terms; i++)
        if (g->sources[i] >= 0)
            arrays[i] = g->columns[g->sources[i]].start;

    if (lane->weights) {
        EACH (call, g->calls) {
            uint64_t started = clock_nsec();
            running_system = call->system;
            call->body(w, (wd_rows){ (int)count, w->order.dt }, call->end);
            lane->weights[call->system->index] += clock_nsec() - started;
        }
        return;
    }
    struct prefetcher prefetcher = { g->stretches, g->stretches + arrlen(g->stretches), NULL, NULL };
    size_t lines = prefetch ? g->prefetch_lines / (round_up(count, WD_STRIP) / WD_STRIP * arrlenu(g->calls)) + 1 : 0;
    for (uint32_t done = 0; done < count; done += WD_STRIP) {
        wd_rows rows = { (int)MIN(count - done, WD_STRIP), w->order.dt };
        for (const struct call *call = g->calls; call < calls_end; call++) {
            running_system = call->system;
            call->body(w, rows, call->end);
            prefetch_lines(&prefetcher, lines);
        }
        for (size_t i = 0; i < terms; i++)
            g->arrays[i] += strides[i];
    }
}

static char *scratch_for(struct lane *lane, const struct group *g, uint32_t count, bool packed)
{
    size_t size = 64;
    if (!packed && !g->has_ids)
        return NULL;
    EACH (column, g->columns)
        if (packed || !column->field)
            size += round_up(column_size(column) * count, 64) + COLUMN_GAP;
    if (size > lane->scratch_size) {
        lane->scratch = xrealloc(lane->scratch, size);
        lane->scratch_size = size;
    }
    return lane->scratch + (0 - (uintptr_t)lane->scratch) % 64;
}

static void place_columns(wd *w, struct group *g, const struct mask *rows, uint32_t block, uint32_t first,
                          uint32_t count, char *scratch, bool packed)
{
    EACH (column, g->columns) {
        const struct field *f = column->field;
        if (f && !packed) {
            column->start = g->uses[column->use].chunk + field_offset(f, first);
            continue;
        }
        column->start = scratch;
        scratch += round_up(column_size(column) * count, 64) + COLUMN_GAP;
        if (f) {
            rows_pack(column->start, g->uses[column->use].chunk + f->column, rows, f->size);
            continue;
        }
        wd_entity *id = (wd_entity *)column->start;
        EACH_RUN (row, end, rows)
            while (row < end)
                *id++ = world_entity_at(&w->world, block, row++);
    }
}

static void finish_columns(wd *w, struct group *g, const struct mask *rows, uint32_t count, bool packed)
{
    EACH (column, g->columns) {
        const struct field *f = column->field;
        if (!column->written)
            continue;
        const struct use *use = &g->uses[column->use];
        guard_lift(w, column->start + (size_t)f->size * count, column->hidden, use->component, f);
        if (packed)
            rows_unpack(use->chunk + f->column, column->start, rows, f->size);
    }
}

/* Shelving prefetches the columns that it copies, which leaves the rest for the strips. */
static void aim_prefetch(wd *w, struct group *g, uint32_t next)
{
    EACH (use, g->uses)
        use->next = draft_chunk_hint(w->draft, use->component, next, use->written);
    g->prefetch_lines = 0;
    EACH (stretch, g->stretches) {
        const struct use *use = &g->uses[stretch->use];
        stretch->next = use->next && !(use->shelved && stretch->written) ? use->next + stretch->offset : NULL;
        g->prefetch_lines += stretch->next ? stretch->size / 64 : 0;
    }
}

void group_run(wd *w, struct lane *lane, struct group *g, const struct mask *rows, uint32_t block, uint32_t next)
{
    EACH (use, g->uses) {
        use->chunk = use->written ? draft_edit_chunk(w->draft, use->component, block, rows, use->written)
                                  : (char *)draft_chunk(w->draft, use->component, block);
        if (!use->chunk)
            check_memory(w);
    }
    uint32_t first = 0, count = BLOCK_ROWS;
    bool packed = false;
    if (rows != &mask_all) {
        first = bit_find(rows->words, 0, BLOCK_ROWS, true);
        count = mask_count(rows);
        packed = bit_find(rows->words, first, BLOCK_ROWS, false) != first + count;
    }
    bool prefetch = next && count > BLOCK_ROWS / 4;
    lane->lines += g->lines;
    if (prefetch)
        aim_prefetch(w, g, next);

    place_columns(w, g, rows, block, first, count, scratch_for(lane, g, count, packed), packed);
    EACH (column, g->columns)
        if (column->written)
            column->hidden = guard_set(column->start + (size_t)column->field->size * count);
    call_bodies(w, lane, g, count, prefetch);
    running_system = NULL;
    finish_columns(w, g, rows, count, packed);
    EACH (use, g->uses)
        use->shelved = use->written && count > BLOCK_ROWS / 2 &&
                       draft_shelve(w->draft, use->component, block, !next ? NULL : use->next ? use->next : use->chunk);
}
