#include "worker/grid.h"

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

struct mask space_rows(const wd *w, const wd_space *space, uint32_t block)
{
    struct mask spare, rows = *draft_rows(w->draft, space->rule.component, block, &spare);
    EACH (component, space->rule.with)
        mask_and(&rows, draft_rows(w->draft, *component, block, &spare));
    return rows;
}

static void list_block(wd *w, wd_space *space, uint32_t block)
{
    struct mask rows = space_rows(w, space, block);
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

static uint32_t bucket_of(const wd_space *space, const struct spot *spot)
{
    return grid_bucket(&space->grid, cell_of(space, spot->at.x), cell_of(space, spot->at.y));
}

static void make_grid(wd *w, wd_space *space)
{
    struct grid *grid = &space->grid;
    ARRAY_CLEAR(grid->unsorted);
    for (uint32_t block = 1; block < draft_block_end(w->draft); block++)
        list_block(w, space, block);
    size_t count = arrlenu(grid->unsorted);
    grid->buckets = 4U << (63 - __builtin_clzll(count | 16));
    grid->skew = (uint32_t)(grid->buckets * 0.6180339887) | 1;
    arrsetlen(grid->spots, count + 1);
    arrsetlen(grid->starts, (size_t)grid->buckets + 2);
    memset(grid->starts, 0, arrlenu(grid->starts) * sizeof *grid->starts);
    EACH (spot, grid->unsorted)
        grid->starts[bucket_of(space, spot) + 2]++;
    for (size_t i = 2; i < arrlenu(grid->starts); i++)
        grid->starts[i] += grid->starts[i - 1];
    EACH (spot, grid->unsorted)
        grid->spots[grid->starts[bucket_of(space, spot) + 1]++] = *spot;
}

static uint64_t most_rows(const wd *w, const wd_space *space)
{
    const struct table *tables = w->world.index->tables;
    uint64_t rows = tables[space->rule.component->id].rows;
    EACH (component, space->rule.with)
        rows = MIN(rows, tables[(*component)->id].rows);
    return rows + arrlenu(draft_journal(w->draft));
}

bool grid_ready(wd *w, wd_space *space)
{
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
