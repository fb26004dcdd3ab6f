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
    uint32_t *starts; /* For each bucket, and one more. */
    uint32_t buckets, skew;
};

struct wd_space {
    struct lookup_rule rule;
    const struct field *x, *y;
    double per_unit; /* Cells. */
    struct lookup *lookup; /* It follows each change, for when the grid is out of date. */

    struct grid grid;
    bool gridded;
    bool thinned; /* Rows in the grid may have died or lost a component since it was made. */
    uint64_t stamp, transaction; /* As in a lookup. */
    size_t noted;
    uint64_t searches, searches_before; /* Since the last change, and between the last two. */
};

/* Places further out than this many cells share the outermost. */
#define CELL_MAX ((double)(1 << 30))

static inline int64_t cell_of(const wd_space *space, double at)
{
    double cell = at * space->per_unit;
    cell = cell > CELL_MAX ? CELL_MAX : cell > -CELL_MAX ? cell : -CELL_MAX;
    return (int64_t)cell - (cell < (double)(int64_t)cell);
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

struct mask space_rows(const wd *w, const wd_space *space, uint32_t block);
/* Counts a search, and returns whether the grid is current. It is made when enough searches come
 * between changes to pay for it. */
bool grid_ready(wd *w, wd_space *space);
