/* A snapshot of where a space's rows are, sorted by cell, so that a search reads a few runs of
 * memory and not the world. It is dear to make, and any move outdates it. */
#pragma once

#include "ecs/lookup.h"
#include "worker/worker.h"

struct point {
    double x, y;
};

struct spot {
    struct point at;
    entity_t e;
};

struct grid {
    struct spot *spots, *unsorted;
    uint64_t *filled; /* A bit for each bucket that has spots, and the first word again. */
    uint32_t *filled_before; /* How many of those bits each word follows. */
    uint32_t *starts; /* For each bucket that has spots, and one more. */
    uint32_t buckets, skew;
};

struct wd_space {
    struct lookup_rule rule;
    const struct field *x, *y;
    double per_unit; /* Cells. */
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

/* Places further out than this many cells share the outermost. */
#define CELL_MAX ((double)(1 << 30))

static inline int64_t cell_of(const wd_space *space, double at)
{
    double cell = at * space->per_unit;
    if (__builtin_expect(!(__builtin_fabs(cell) < CELL_MAX), 0))
        cell = cell > 0 ? CELL_MAX : -CELL_MAX;
    return (int64_t)(cell + CELL_MAX) - (int64_t)CELL_MAX;
}

static inline double coordinate(const struct field *f, const void *value)
{
    return f->type == TYPE_F32 ? *(const float *)value : *(const double *)value;
}

/* The cells of a column have consecutive buckets, which wrap round. */
static inline uint32_t grid_bucket(const struct grid *grid, int64_t column, int64_t row)
{
    return ((uint32_t)column * grid->skew + (uint32_t)row) & (grid->buckets - 1);
}

/* The bucket's place in `starts`; for an empty one, that of the next. */
static inline uint32_t grid_rank(const struct grid *grid, uint32_t bucket)
{
    uint64_t earlier = grid->filled[bucket / 64] & (((uint64_t)1 << bucket % 64) - 1);
    return grid->filled_before[bucket / 64] + (uint32_t)__builtin_popcountll(earlier);
}

/* Whether up to 8 buckets from this cell on are all empty. */
static inline bool grid_vacant(const struct grid *grid, int64_t column, int64_t row, int64_t rows)
{
    uint32_t bucket = grid_bucket(grid, column, row);
    uint16_t bits;
    memcpy(&bits, (const char *)grid->filled + bucket / 8, sizeof bits);
    return !(bits >> bucket % 8 & ((1U << rows) - 1));
}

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
