/* A snapshot of where rows are, sorted by cell, so that a search reads a few runs of memory and not
 * the world. It is dear to make, and any move outdates it. One thread. */
#pragma once

#include "ecs/world.h"

struct point {
    double x, y;
};

struct spot {
    struct point at;
    entity_t e;
};

/* Two fields that give a place. */
struct axes {
    const struct component *component;
    const struct field *x, *y;
};

/* Starts as { .per_unit = how many cells a unit of length has }. */
struct grid {
    double per_unit;
    struct spot *unsorted; /* A growable array. */
    struct spot *spots; /* `count` of them. The three tables below share their memory. */
    size_t count, capacity;
    uint64_t *filled; /* A bit for each bucket that has spots, and the first word again. */
    struct grid_word {
        uint32_t buckets, spots;
    } *before; /* How many of each a word of those bits follows. */
    uint32_t *starts; /* For each bucket that has spots, and one more. */
    uint32_t buckets, skew;
};

/* From names such as "Position.x". */
int axes_find(struct axes *axes, const struct schema *schema, const char *x, const char *y,
              struct error *err) MUST_CHECK;

/* Appends rows of one block to grid->unsorted. */
void grid_list(struct grid *grid, const struct world *w, const struct axes *axes, uint32_t block,
               const char *chunk, const struct mask *rows);
void grid_sort(struct grid *grid);
void grid_cleanup(struct grid *grid);

static inline double coordinate(const struct field *f, const void *value)
{
    return f->type == TYPE_F32 ? *(const float *)value : *(const double *)value;
}

static inline struct point axes_read(const struct axes *axes, const char *chunk, uint32_t row)
{
    return (struct point){ coordinate(axes->x, chunk + field_offset(axes->x, row)),
                           coordinate(axes->y, chunk + field_offset(axes->y, row)) };
}

/* Places further out than this many cells share the outermost. */
constexpr double CELL_MAX = 1 << 30;

static inline int64_t cell_of(const struct grid *grid, double at)
{
    double cell = at * grid->per_unit;
    if (__builtin_expect(!(__builtin_fabs(cell) < CELL_MAX), 0))
        cell = cell > 0 ? CELL_MAX : -CELL_MAX;
    return (int64_t)(cell + CELL_MAX) - (int64_t)CELL_MAX;
}

/* The cells of a column have consecutive buckets, which wrap round. */
static inline uint32_t grid_bucket(const struct grid *grid, int64_t column, int64_t row)
{
    return ((uint32_t)column * grid->skew + (uint32_t)row) & (grid->buckets - 1);
}

/* The bucket's first spot; for an empty one, that of the next. Where no bucket near it has two,
 * this spares a trip to memory. */
static inline const struct spot *grid_start(const struct grid *grid, uint32_t bucket)
{
    const struct grid_word *word = &grid->before[bucket / 64];
    uint32_t earlier = (uint32_t)__builtin_popcountll(grid->filled[bucket / 64] &
                                                      (((uint64_t)1 << bucket % 64) - 1));
    if (word[1].spots - word->spots == word[1].buckets - word->buckets)
        return grid->spots + word->spots + earlier;
    return grid->spots + grid->starts[word->buckets + earlier];
}

/* The spots in some cells of a column, among those of other columns that share their buckets. */
struct grid_runs {
    const struct spot *first[2], *end[2];
};

static inline struct grid_runs grid_column(const struct grid *grid, int64_t column, int64_t low,
                                           int64_t high)
{
    uint32_t first = grid_bucket(grid, column, low);
    uint32_t end = first + (uint32_t)MIN(MAX(high - low + 1, 0), grid->buckets);
    return (struct grid_runs){ { grid_start(grid, first), grid->spots },
                               { grid_start(grid, MIN(end, grid->buckets)),
                                 end > grid->buckets ? grid_start(grid, end - grid->buckets)
                                                     : grid->spots } };
}

/* Whether up to 8 buckets from this cell on are all empty. */
static inline bool grid_vacant(const struct grid *grid, int64_t column, int64_t row, int64_t rows)
{
    uint32_t bucket = grid_bucket(grid, column, row);
    uint16_t bits;
    memcpy(&bits, (const char *)grid->filled + bucket / 8, sizeof bits);
    return !(bits >> bucket % 8 & ((1U << rows) - 1));
}
