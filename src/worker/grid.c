#include "worker/grid.h"

#include <math.h>

/* Sorting this many rows costs about as much as the grid saves in one search. */
enum { ROWS_A_SEARCH = 32 };

static bool has_changed(const wd *w, wd_space *space)
{
    bool changed = false;
    if (space->transaction != draft_stamp(w->draft)) {
        changed = lookup_next_changed(&w->world, &space->rule, space->stamp, 0) < BLOCKS;
        space->stamp = w->world.index->stamp;
        space->transaction = draft_stamp(w->draft);
        space->noted = 0;
    }
    const struct note *notes = draft_journal(w->draft);
    for (; !changed && space->noted < arrlenu(notes); space->noted++) {
        const struct note *note = &notes[space->noted];
        changed = note->fields && lookup_note_matters(w->draft, &space->rule, note);
        space->thinned |= !note->fields;
    }
    space->noted = arrlenu(notes);
    return changed;
}

static void list_block(wd *w, wd_space *space, uint32_t block)
{
    struct mask rows = lookup_rows(w->draft, &space->rule, block);
    if (mask_empty(&rows))
        return;
    const char *chunk = draft_chunk(w->draft, space->rule.component, block);
    struct spot *spot = arraddnptr(space->grid.unsorted, mask_count(&rows));
    EACH_RUN (row, end, &rows)
        for (; row < end; row++)
            *spot++ = (struct spot){ { coordinate(space->x, chunk + field_offset(space->x, row)),
                                       coordinate(space->y, chunk + field_offset(space->y, row)) },
                                     world_entity_at(&w->world, block, row) };
}

static inline uint32_t bucket_of(const wd_space *space, const struct spot *spot)
{
    return grid_bucket(&space->grid, cell_of(space, spot->at.x), cell_of(space, spot->at.y));
}

/* If the rows fill their bounds well, each cell gets a bucket of its own. */
static void size_grid(wd_space *space)
{
    struct grid *grid = &space->grid;
    struct point least = { INFINITY, INFINITY }, most = { -INFINITY, -INFINITY };
    EACH (spot, grid->unsorted) {
        least = (struct point){ MIN(least.x, spot->at.x), MIN(least.y, spot->at.y) };
        most = (struct point){ MAX(most.x, spot->at.x), MAX(most.y, spot->at.y) };
    }
    int64_t columns = cell_of(space, most.x) - cell_of(space, least.x) + 1,
            rows = cell_of(space, most.y) - cell_of(space, least.y) + 1;
    grid->buckets = 16U << (63 - __builtin_clzll(arrlenu(grid->unsorted) | 16));
    bool compact = columns > 0 && rows > 0 && columns * rows <= 8 * (int64_t)grid->buckets;
    while (compact && grid->buckets < columns * rows)
        grid->buckets *= 2;
    grid->skew = compact ? (uint32_t)rows : (uint32_t)(grid->buckets * 0.6180339887) | 1;
}

static void make_grid(wd *w, wd_space *space)
{
    struct grid *grid = &space->grid;
    ARRAY_CLEAR(grid->unsorted);
    for (uint32_t block = 1; block < draft_block_end(w->draft); block++)
        list_block(w, space, block);
    size_t count = arrlenu(grid->unsorted);
    size_grid(space);
    size_t words = grid->buckets / 64 + 1;
    SCOPED(array) uint32_t *places = NULL;
    arrsetlen(places, count + 1);
    arrsetlen(grid->spots, count + 1);
    arrsetlen(grid->filled, words);
    arrsetlen(grid->filled_before, words);
    arrsetlen(grid->starts, count + 2);
    memset(grid->filled, 0, words * sizeof *grid->filled);
    memset(grid->starts, 0, (count + 2) * sizeof *grid->starts);
    for (size_t i = 0; i < count; i++)
        bit_put(grid->filled, places[i] = bucket_of(space, &grid->unsorted[i]), true);
    for (uint32_t word = 0, sum = 0; word < words; word++) {
        grid->filled_before[word] = sum;
        sum += (uint32_t)__builtin_popcountll(grid->filled[word]);
    }
    arrlast(grid->filled) = grid->filled[0];

    for (size_t i = 0; i < count; i++)
        grid->starts[(places[i] = grid_rank(grid, places[i])) + 2]++;
    for (uint32_t i = 0, sum = 0; i < count + 2; i++)
        grid->starts[i] = sum += grid->starts[i];
    for (size_t i = 0; i < count; i++)
        grid->spots[grid->starts[places[i] + 1]++] = grid->unsorted[i];
}

static uint64_t most_rows(const wd *w, const wd_space *space)
{
    const struct table *tables = w->world.index->tables;
    uint64_t rows = tables[space->rule.component->id].rows;
    EACH (component, space->rule.with)
        rows = MIN(rows, tables[(*component)->id].rows);
    return rows + arrlenu(draft_journal(w->draft));
}

bool grid_refresh(wd *w, wd_space *space)
{
    space->version = *space->draft_version;
    if (has_changed(w, space)) {
        space->gridded = false;
        space->searches_before = space->searches;
        space->searches = 0;
    }
    space->searches++;
    if (!space->gridded &&
        MAX(space->searches, space->searches_before) * ROWS_A_SEARCH > most_rows(w, space)) {
        make_grid(w, space);
        space->gridded = true;
        space->thinned = false;
    }
    return space->gridded;
}
