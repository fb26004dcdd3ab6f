#include "worker/grid.h"

/* Sorting this many rows costs about as much as the grid saves in one search. */
enum { ROWS_A_SEARCH = 32 };

static bool tables_changed(const wd *w, const wd_space *space)
{
    const struct table *tables = w->world.index->tables;
    bool changed = tables[space->component->id].stamp > space->stamp;
    EACH (component, space->with)
        changed |= tables[(*component)->id].stamp > space->stamp;
    return changed;
}

static bool note_matters(const wd_space *space, const struct note *note)
{
    if (note->component == space->component->id)
        return note->fields & (component_field_bit(space->component, space->x) |
                               component_field_bit(space->component, space->y));
    EACH (component, note->fields == NOTE_ADDED ? space->with : NULL)
        if (note->component == (*component)->id)
            return true;
    return false;
}

static bool has_changed(const wd *w, wd_space *space)
{
    bool changed = false;
    if (space->transaction != draft_stamp(w->draft)) {
        changed = tables_changed(w, space);
        space->stamp = w->world.index->stamp;
        space->transaction = draft_stamp(w->draft);
        space->noted = 0;
    }
    const struct note *notes = draft_journal(w->draft);
    for (; !changed && space->noted < arrlenu(notes); space->noted++) {
        changed = note_matters(space, &notes[space->noted]);
        space->thinned |= !notes[space->noted].fields;
    }
    space->noted = arrlenu(notes);
    return changed;
}

static void list_block(wd *w, wd_space *space, uint32_t block)
{
    struct mask spare, rows = *draft_rows(w->draft, space->component, block, &spare);
    EACH (component, space->with)
        mask_and(&rows, draft_rows(w->draft, *component, block, &spare));
    if (mask_empty(&rows))
        return;
    const char *chunk = draft_chunk(w->draft, space->component, block);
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
    uint64_t rows = tables[space->component->id].rows;
    EACH (component, space->with)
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
