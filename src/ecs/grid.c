#include "ecs/grid.h"

#include <math.h>
#include <sys/mman.h>

static bool is_coordinate(const struct field *f)
{
    return !f->length && type_infos[f->type].family == FAMILY_REAL;
}

int axes_find(struct axes *axes, const struct schema *schema, const char *x, const char *y,
              struct error *err)
{
    const struct component *other;
    if (!(axes->x = schema_field(schema, x, &axes->component, err)) ||
        !(axes->y = schema_field(schema, y, &other, err)))
        return -ENOENT;
    if (other != axes->component || other->sort != SORT_COMPONENT || !is_coordinate(axes->x) ||
        !is_coordinate(axes->y))
        return error_invalid(err, "%s and %s must be f32 or f64 fields of one component", x, y);
    return 0;
}

void grid_list(struct grid *grid, const struct world *w, const struct axes *axes, uint32_t block,
               const char *chunk, const struct mask *rows)
{
    struct spot *spot = arraddnptr(grid->unsorted, mask_count(rows));
    EACH_RUN (row, end, rows)
        for (; row < end; row++)
            *spot++ = (struct spot){ axes_read(axes, chunk, row), world_entity_at(w, block, row) };
}

/* If the rows fill their bounds well, each cell gets a bucket of its own. */
static void size_grid(struct grid *grid)
{
    struct point least = { INFINITY, INFINITY }, most = { -INFINITY, -INFINITY };
    EACH (spot, grid->unsorted) {
        least = (struct point){ MIN(least.x, spot->at.x), MIN(least.y, spot->at.y) };
        most = (struct point){ MAX(most.x, spot->at.x), MAX(most.y, spot->at.y) };
    }
    int64_t columns = cell_of(grid, most.x) - cell_of(grid, least.x) + 1,
            rows = cell_of(grid, most.y) - cell_of(grid, least.y) + 1;
    grid->buckets = 16U << (63 - __builtin_clzll(arrlenu(grid->unsorted) | 16));
    bool compact = columns > 0 && rows > 0 && columns * rows <= 8 * (int64_t)grid->buckets;
    while (compact && grid->buckets < columns * rows)
        grid->buckets *= 2;
    grid->skew = compact ? (uint32_t)rows : (uint32_t)(grid->buckets * 0.6180339887) | 1;
}

/* The place in `starts` of a bucket that has spots. */
static uint32_t rank_of(const struct grid *grid, uint32_t bucket)
{
    uint64_t earlier = grid->filled[bucket / 64] & (((uint64_t)1 << bucket % 64) - 1);
    return grid->before[bucket / 64].buckets + (uint32_t)__builtin_popcountll(earlier);
}

/* Searches jump about in it, so a large grid gains from huge pages. */
static void make_room(struct grid *grid, size_t words)
{
    size_t tables = words * sizeof *grid->filled + (words + 1) * sizeof *grid->before +
                    (grid->count + 2) * sizeof *grid->starts;
    size_t size = grid->count * sizeof *grid->spots + tables;
    if (size > grid->capacity) {
        size_t alignment = size > MIB ? 2 * MIB : CACHE_LINE;
        free(grid->spots);
        grid->capacity = round_up(size + size / 4, alignment);
        if (!(grid->spots = aligned_alloc(alignment, grid->capacity)))
            abort();
        if (size > MIB)
            madvise(grid->spots, grid->capacity, MADV_HUGEPAGE);
    }
    grid->filled = memset(grid->spots + grid->count, 0, tables);
    grid->before = (struct grid_word *)(grid->filled + words);
    grid->starts = (uint32_t *)(grid->before + words + 1);
}

void grid_sort(struct grid *grid)
{
    size_t count = grid->count = arrlenu(grid->unsorted);
    size_grid(grid);
    size_t words = grid->buckets / 64 + 1;
    SCOPED(memory) uint32_t *places = xrealloc(nullptr, (count + 1) * sizeof *places);
    make_room(grid, words);
    for (size_t i = 0; i < count; i++) {
        struct point at = grid->unsorted[i].at;
        places[i] = grid_bucket(grid, cell_of(grid, at.x), cell_of(grid, at.y));
        bit_put(grid->filled, places[i], true);
    }
    for (size_t word = 0; word < words; word++)
        grid->before[word + 1].buckets =
            grid->before[word].buckets + (uint32_t)__builtin_popcountll(grid->filled[word]);
    grid->filled[words - 1] = grid->filled[0];

    for (size_t i = 0; i < count; i++)
        grid->starts[(places[i] = rank_of(grid, places[i])) + 2]++;
    for (uint32_t i = 0, sum = 0; i < count + 2; i++)
        grid->starts[i] = sum += grid->starts[i];
    for (size_t i = 0; i < count; i++)
        grid->spots[grid->starts[places[i] + 1]++] = grid->unsorted[i];
    for (size_t word = 0; word <= words; word++)
        grid->before[word].spots = grid->starts[grid->before[word].buckets];
}

void grid_cleanup(struct grid *grid)
{
    free(grid->spots);
    arrfree(grid->unsorted);
}
