/* A space: what wd_space_new makes, and the searches use. */
#pragma once

#include "ecs/grid.h"
#include "ecs/lookup.h"
#include "worker/worker.h"

struct wd_space {
    struct lookup_rule rule;
    struct axes axes;
    double slack; /* Added to a search's bounds, against rounding. */
    struct lookup *lookup; /* It follows each change, for when the grid is out of date. */

    struct grid grid;
    bool gridded;
    bool thinned; /* Rows in the grid may have died or lost a component since it was made. */
    uint64_t stamp, transaction; /* As in a lookup. */
    size_t noted;
    const uint64_t *draft_version;
    uint64_t version;
    uint64_t searches, searches_before; /* Since the last change, and between the last two. */
};

/* Counts a search, and returns whether the grid is current. It is made when enough searches come
 * between changes to pay for it. */
bool grid_refresh(wd *w, wd_space *space);

static inline bool grid_ready(wd *w, wd_space *space)
{
    if (!space->gridded || space->version != *space->draft_version)
        return grid_refresh(w, space);
    space->searches++;
    return true;
}
