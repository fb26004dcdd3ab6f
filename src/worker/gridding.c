/* Decides when a space is worth sorting into a grid. */
#include "worker/space.h"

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

static void make_grid(wd *w, wd_space *space)
{
    ARRAY_CLEAR(space->grid.unsorted);
    for (uint32_t block = 1; block < draft_block_end(w->draft); block++) {
        struct mask rows = lookup_rows(w->draft, &space->rule, block);
        if (!mask_empty(&rows))
            grid_list(&space->grid, &w->world, &space->axes, block,
                      draft_chunk(w->draft, space->axes.component, block), &rows);
    }
    grid_sort(&space->grid);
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
