/* Runs a group of row-local systems: each strip of rows goes through all of them while it is in the
 * cache. Rows with holes between them are packed first, so systems only ever see rows that match.
 */
#include "ecs/rows.h"
#include "worker/fused.h"

/* One block's turn in a sweep. */
struct trip {
    wd *w;
    struct lane *lane;
    struct group *group;
    const struct mask *rows;
    uint32_t first, count;
    bool packed, streaming, guarded;
    const struct chunk_plan *plans, *next;
};

static inline char *chunk_with(const struct chunk_plan *plan, uint64_t field_bit)
{
    return plan->changed & field_bit ? plan->chunk : plan->published;
}

struct prefetcher {
    const struct stretch *stretch, *last;
    const char *at, *end;
    size_t lines; /* At a time. */
};

/* Shelving prefetches the columns that it copies, which leaves the rest for the strips. */
static inline bool left_to_prefetch(const struct trip *t, const struct stretch *stretch)
{
    return chunk_with(&t->next[stretch->use], stretch->bit) &&
           !(stretch->left_to_shelving && t->plans[stretch->use].shelving.to);
}

static struct prefetcher aim_prefetcher(const struct trip *t)
{
    const struct group *g = t->group;
    size_t bytes = 0;
    EACH (stretch, t->streaming && t->count > BLOCK_ROWS / 4 ? g->stretches : NULL)
        bytes += left_to_prefetch(t, stretch) ? stretch->size : 0;
    size_t calls = round_up(t->count, WD_STRIP) / WD_STRIP * arrlenu(g->calls);
    return (struct prefetcher){ g->stretches, g->stretches + arrlen(g->stretches), NULL, NULL,
                                bytes ? bytes / 64 / calls + 1 : 0 };
}

/* The hardware follows a dozen columns at once badly, and one straight run through memory well. */
static inline void prefetch_some(const struct trip *t, struct prefetcher *p)
{
    for (size_t lines = p->lines; lines; lines--, p->at += 64) {
        for (; p->at == p->end; p->stretch++) {
            if (p->stretch == p->last)
                return;
            if (left_to_prefetch(t, p->stretch)) {
                p->at = chunk_with(&t->next[p->stretch->use], p->stretch->bit) + p->stretch->offset;
                p->end = p->at + p->stretch->size;
            }
        }
        __builtin_prefetch(p->at);
    }
}

static inline void point_at_row(struct group *g, uint32_t row)
{
    char **array = g->arrays;
    EACH (source, g->sources) {
        if (*source >= 0)
            *array = g->columns[*source].start + (size_t)g->columns[*source].size * row;
        array++;
    }
}

static void weigh_bodies(const struct trip *t)
{
    point_at_row(t->group, 0);
    EACH (call, t->group->calls) {
        uint64_t started = clock_nsec();
        running_system = call->system;
        call->body(t->w, (wd_rows){ (int)t->count, t->w->order.dt }, call->end);
        t->lane->weights[call->system->index] += clock_nsec() - started;
    }
}

static void call_bodies(const struct trip *t)
{
    struct prefetcher prefetcher = aim_prefetcher(t);
    wd_rows rows = { .dt = t->w->order.dt };
    for (uint32_t done = 0; done < t->count; done += WD_STRIP) {
        rows.count = (int)MIN(t->count - done, WD_STRIP);
        point_at_row(t->group, done);
        EACH (call, t->group->calls) {
            running_system = call->system;
            call->body(t->w, rows, call->end);
            prefetch_some(t, &prefetcher);
        }
    }
}

static size_t scratch_size(const struct trip *t, const struct column *column)
{
    return t->packed || !column->field ? round_up((size_t)column->size * t->count, 64) + COLUMN_GAP
                                       : 0;
}

static char *scratch_for(const struct trip *t)
{
    struct lane *lane = t->lane;
    size_t size = 64;
    EACH (column, t->group->columns)
        size += scratch_size(t, column);
    if (size > lane->scratch_size) {
        lane->scratch = xrealloc(lane->scratch, size);
        lane->scratch_size = size;
    }
    return lane->scratch + (0 - (uintptr_t)lane->scratch) % 64;
}

static void fill_scratch(const struct trip *t, uint32_t block)
{
    char *scratch = scratch_for(t);
    EACH (column, t->group->columns) {
        if (!scratch_size(t, column))
            continue;
        column->start = scratch;
        scratch += scratch_size(t, column);
        if (column->field) {
            rows_pack(column->start,
                      chunk_with(&t->plans[column->use], column->bit) + column->offset, t->rows,
                      column->size);
            continue;
        }
        wd_entity *id = (wd_entity *)column->start;
        EACH_RUN (row, end, t->rows)
            while (row < end)
                *id++ = world_entity_at(&t->w->world, block, row++);
    }
}

static char *end_of(const struct trip *t, const struct column *column)
{
    return column->start + (size_t)column->size * t->count;
}

static void open_columns(const struct trip *t, uint32_t block)
{
    EACH (column, t->group->columns)
        if (column->field)
            column->start = chunk_with(&t->plans[column->use], column->bit) + column->offset +
                            (size_t)column->size * t->first;
    if (t->packed || t->group->has_ids)
        fill_scratch(t, block);
    /* Where there is no canary, one stands in for the word after the rows. */
    EACH (column, t->guarded ? NULL : t->group->columns) {
        if (column->written) {
            memcpy(&column->hidden, end_of(t, column), sizeof column->hidden);
            memcpy(end_of(t, column), &(uint64_t){ CANARY }, sizeof column->hidden);
        }
    }
}

static void close_columns(const struct trip *t)
{
    EACH (column, t->group->columns) {
        if (!column->written)
            continue;
        if (memcmp(end_of(t, column), &(uint64_t){ CANARY }, sizeof column->hidden) != 0)
            fail_overrun(t->w, t->group->uses[column->use].component, column->field);
        if (!t->guarded)
            memcpy(end_of(t, column), &column->hidden, sizeof column->hidden);
        if (t->packed)
            rows_unpack(t->plans[column->use].chunk + column->offset, column->start, t->rows,
                        column->size);
    }
}

static void shelve_chunks(const struct trip *t)
{
    for (ptrdiff_t i = 0; i < arrlen(t->group->uses); i++) {
        struct shelving shelving = t->plans[i].shelving;
        const char *from = t->plans[i].chunk + shelving.offset;
        if (shelving.to && t->streaming)
            memory_stream(shelving.to, from, shelving.size,
                          t->next[i].chunk ? t->next[i].chunk + shelving.offset : from);
        else if (shelving.to)
            memcpy(shelving.to, from, shelving.size);
    }
}

static void plan_chunks(const struct trip *t, const struct sweep *sweep)
{
    struct draft *draft = t->w->draft;
    size_t uses = arrlenu(t->group->uses);
    arrsetlen(t->lane->plans, (sweep->count + 1) * uses + 1);
    for (size_t i = 0; i < uses; i++) {
        const struct use *use = &t->group->uses[i];
        struct chunk_plan *plan = t->lane->plans + i;
        for (const uint16_t *block = sweep->blocks; block < sweep->blocks + sweep->count;
             block++, plan += uses) {
            plan->chunk = use->written ? draft_edit_chunk(draft, use->component, *block, t->rows,
                                                          use->written)
                                       : (char *)draft_chunk(draft, use->component, *block);
            if (!plan->chunk)
                check_memory(t->w);
            plan->published =
                (char *)draft_unchanged_chunk(draft, use->component, *block, &plan->changed);
            bool dense = use->written && t->count > BLOCK_ROWS / 2;
            plan->shelving =
                dense ? draft_shelve(draft, use->component, *block) : (struct shelving){ 0 };
        }
        *plan = (struct chunk_plan){ .changed = use->written };
        if (sweep->next) {
            plan->chunk =
                (char *)draft_chunk_hint(draft, use->component, sweep->next, use->written);
            plan->published = (char *)draft_chunk_hint(draft, use->component, sweep->next, false);
        }
    }
}

void group_run(wd *w, struct lane *lane, struct group *g, const struct sweep *sweep)
{
    struct trip t = { .w = w,
                      .lane = lane,
                      .group = g,
                      .rows = sweep->rows,
                      .count = BLOCK_ROWS,
                      .streaming = sweep->next };
    if (t.rows != &mask_all) {
        t.first = bit_find(t.rows->words, 0, BLOCK_ROWS, true);
        t.count = mask_count(t.rows);
        t.packed = bit_find(t.rows->words, t.first, BLOCK_ROWS, false) != t.first + t.count;
    }
    t.guarded = t.count == BLOCK_ROWS;
    EACH (use, g->uses)
        t.guarded &= draft_guards(use->component);
    plan_chunks(&t, sweep);
    for (size_t i = 0; i < sweep->count; i++) {
        t.plans = lane->plans + i * arrlenu(g->uses);
        t.next = t.plans + arrlen(g->uses);
        open_columns(&t, sweep->blocks[i]);
        if (lane->weights)
            weigh_bodies(&t);
        else
            call_bodies(&t);
        running_system = NULL;
        close_columns(&t);
        shelve_chunks(&t);
    }
    lane->bytes += g->bytes * sweep->count;
}
