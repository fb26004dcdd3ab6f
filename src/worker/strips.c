/* Runs a group of row-local systems over one block: each strip of rows goes through all of them
 * while it is in the cache. Rows with holes between them are packed first, so systems only ever
 * see rows that match. */
#include "ecs/rows.h"
#include "worker/fused.h"

enum { GROUPS_KEPT = 32, STRIPS = BLOCK_ROWS / WD_STRIP };

static size_t use_of(struct group *g, const struct component *component)
{
    EACH (use, g->uses)
        if (use->component == component)
            return (size_t)(use - g->uses);
    arrput(g->uses, ((struct use){ .component = component }));
    return arrlenu(g->uses) - 1;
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
            size_t size = (size_t)f->size * BLOCK_ROWS;
            if (last && last->use == index && last->offset + last->size + COLUMN_GAP == f->column)
                last->size += COLUMN_GAP + size;
            else
                arrput(g->stretches, ((struct stretch){ index, f->column, size, NULL }));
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

static struct group plan_group(wd *w, const struct step *steps)
{
    struct group g = { 0 };
    EACH (step, steps) {
        arrput(g.steps, *step);
        EACH_TERM (term, step->system) {
            bool absent = step->absent >> (term - step->system->declared->terms) & 1;
            bool moves = term->access == WD_ACCESS_ID || (term_field(term) && term_on_rows(term) && !absent);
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

static struct group *find_group(wd *w, struct lane *lane)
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

void strips_refresh(wd *w, struct lane *lane)
{
    EACH (g, lane->groups)
        point_at_resources(w, g);
}

/* The hardware follows a dozen columns badly, and one straight run through each chunk well. */
static inline void prefetch_next(const struct group *g, size_t strip)
{
    EACH (stretch, g->stretches) {
        size_t share = round_up(stretch->size / STRIPS, 64);
        const char *from = stretch->next + stretch->size / STRIPS * strip;
        for (size_t at = 0; stretch->next && at < share; at += 64)
            __builtin_prefetch(from + at);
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
    for (uint32_t done = 0; done < count; done += WD_STRIP) {
        wd_rows rows = { (int)MIN(count - done, WD_STRIP), w->order.dt };
        if (prefetch)
            prefetch_next(g, done / WD_STRIP);
        for (const struct call *call = g->calls; call < calls_end; call++) {
            running_system = call->system;
            call->body(w, rows, call->end);
        }
        for (size_t i = 0; i < terms; i++)
            g->arrays[i] += strides[i];
    }
}

static char *scratch_for(struct lane *lane, const struct group *g, uint32_t count, bool packed)
{
    size_t size = 64;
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

/* The draft's canaries guard only the ends of whole columns. */
static void guard_ends(struct group *g, uint32_t count)
{
    EACH (column, g->columns)
        if (column->written)
            memcpy(&column->beyond, column->start + column_size(column) * count, sizeof column->beyond);
}

static void finish_columns(wd *w, struct group *g, const struct mask *rows, uint32_t count, bool packed)
{
    EACH (column, g->columns) {
        const struct field *f = column->field;
        const struct use *use = &g->uses[column->use];
        if (!column->written)
            continue;
        if (memcmp(&column->beyond, column->start + (size_t)f->size * count, sizeof column->beyond) != 0)
            worker_fail(w, OUTCOME_FAILED, "it wrote past the end of the column %s.%s", use->component->name, f->name);
        if (packed)
            rows_unpack(use->chunk + f->column, column->start, rows, f->size);
    }
}

void strips_run(wd *w, struct lane *lane, const struct mask *rows, uint32_t block, uint32_t next)
{
    struct group *g = find_group(w, lane);
    EACH (use, g->uses) {
        use->chunk = use->written ? draft_edit_chunk(w->draft, use->component, block, rows, use->written)
                                  : (char *)draft_chunk(w->draft, use->component, block);
        if (!use->chunk)
            check_memory(w);
    }
    uint32_t first = 0, count = BLOCK_ROWS;
    bool packed = false, whole = rows == &mask_all;
    if (!whole) {
        first = bit_find(rows->words, 0, BLOCK_ROWS, true);
        count = mask_count(rows);
        packed = bit_find(rows->words, first, BLOCK_ROWS, false) != first + count;
    }
    bool prefetch = next && count > BLOCK_ROWS / 4;
    EACH (stretch, g->stretches) {
        const char *chunk = prefetch ? draft_chunk_hint(w->draft, g->uses[stretch->use].component, next) : NULL;
        stretch->next = chunk ? chunk + stretch->offset : NULL;
    }

    place_columns(w, g, rows, block, first, count, scratch_for(lane, g, count, packed), packed);
    if (!whole)
        guard_ends(g, count);
    call_bodies(w, lane, g, count, prefetch);
    running_system = NULL;
    if (!whole)
        finish_columns(w, g, rows, count, packed);
}
