/* Finding entities by place: by the cells of a grid, or of a lookup while that is out of date. */
#include <math.h>

#include "worker/space.h"

constexpr int64_t EVERY_COLUMN = INT64_MIN;
enum { FEW_HITS = 32 };

/* A segment with a radius round it; both ends are the same for a circle. Or, with `box`, its
 * corners. */
struct shape {
    struct point from, to;
    double radius;
    bool box, ranked;
};

static struct hit {
    double rank;
    entity_t e;
} *hits;

static uint64_t cell_key(int64_t x, int64_t y)
{
    return (uint64_t)(x + INT32_MAX) << 32 | (uint64_t)(y + INT32_MAX);
}

static uint64_t row_key(const void *context, const char *const *values)
{
    const wd_space *space = context;
    return cell_key(cell_of(&space->grid, coordinate(space->axes.x, values[0])),
                    cell_of(&space->grid, coordinate(space->axes.y, values[1])));
}

wd_space *wd_space_new(wd *w, const char *x, const char *y, double cell, const char *with)
{
    struct error err;
    need_provision(w, __func__);
    wd_space *space = xcalloc(1, sizeof *space);
    arrput(w->spaces, space);
    if (axes_find(&space->axes, &w->schema, x, y, &err) < 0)
        worker_fail(w, OUTCOME_REFUSED, "wd_space_new: %s", err.message);
    const struct component *placed = space->axes.component;
    if (!(cell > 0 && isfinite(cell) && isfinite(1 / cell)))
        worker_fail(w, OUTCOME_REFUSED, "wd_space_new: a cell's size must be above 0, not %g",
                    cell);
    space->grid.per_unit = 1 / cell;
    space->slack = cell / 100;
    w->space_fields[placed->id] |=
        component_field_bit(placed, space->axes.x) | component_field_bit(placed, space->axes.y);
    space->rule =
        (struct lookup_rule){ placed,  { space->axes.x, space->axes.y },
                              row_key, space,
                              false,   with ? bundle_components(w, with, __func__) : nullptr };
    space->draft_version = draft_version(w->draft);
    space->lookup = lookup_new(&w->world, w->draft, &space->rule);
    return space;
}

/* Whether the point is in the shape. Its rank is its distance from a circle's centre, or along a
 * segment. */
static inline bool contains(const struct shape *s, struct point p, double *rank)
{
    if (s->box)
        return p.x >= s->from.x && p.x <= s->to.x && p.y >= s->from.y && p.y <= s->to.y;
    struct point along = { s->to.x - s->from.x, s->to.y - s->from.y },
                 off = { p.x - s->from.x, p.y - s->from.y };
    double length = along.x * along.x + along.y * along.y;
    double share = length > 0 ? (off.x * along.x + off.y * along.y) / length : 0,
           nearest = MIN(MAX(share, 0), 1);
    off = (struct point){ off.x - nearest * along.x, off.y - nearest * along.y };
    *rank = length > 0 ? share : off.x * off.x + off.y * off.y;
    return off.x * off.x + off.y * off.y <= s->radius * s->radius;
}

static bool has_all(const wd *w, const wd_space *space, entity_t e)
{
    bool all = draft_has(w->draft, e, space->rule.component);
    EACH (component, space->rule.with)
        all = all && draft_has(w->draft, e, *component);
    return all;
}

/* With a key, a row of another cell is left for that cell's turn. */
static void consider(const wd *w, const wd_space *space, const struct shape *shape, entity_t e,
                     uint64_t key)
{
    const char *x = draft_read(w->draft, e, space->rule.component, space->axes.x);
    if (!x)
        return;
    const char *y =
        x - field_offset(space->axes.x, entity_row(e)) + field_offset(space->axes.y, entity_row(e));
    double rank = 0;
    if (!contains(shape,
                  (struct point){ coordinate(space->axes.x, x), coordinate(space->axes.y, y) },
                  &rank) ||
        (key && row_key(space, (const char *[]){ x, y }) != key))
        return;
    arrput(hits, ((struct hit){ shape->ranked ? rank : 0, e }));
}

/* Other columns share these buckets, and their rows are left for their turn. */
static inline void consider_spots(const wd *w, const wd_space *space, const struct shape *shape,
                                  int64_t column, const struct spot *spot, const struct spot *end)
{
    for (; spot < end; spot++) {
        double rank = 0;
        if (contains(shape, spot->at, &rank) &&
            (column == EVERY_COLUMN || cell_of(&space->grid, spot->at.x) == column) &&
            (!space->thinned || has_all(w, space, spot->e)))
            arrput(hits, ((struct hit){ shape->ranked ? rank : 0, spot->e }));
    }
}

static void consider_column(const wd *w, const wd_space *space, const struct shape *shape,
                            int64_t column, int64_t low, int64_t high)
{
    if (!space->gridded) {
        for (int64_t row = low; row <= high; row++)
            EACH_CANDIDATE (slot, space->lookup, cell_key(column, row))
                consider(w, space, shape, world_entity_in(&w->world, slot), cell_key(column, row));
        return;
    }
    struct grid_runs runs = grid_column(&space->grid, column, low, high);
    consider_spots(w, space, shape, column, runs.first[0], runs.end[0]);
    consider_spots(w, space, shape, column, runs.first[1], runs.end[1]);
}

static void scan_everything(const wd *w, const wd_space *space, const struct shape *shape)
{
    if (space->gridded)
        consider_spots(w, space, shape, EVERY_COLUMN, space->grid.spots,
                       space->grid.spots + space->grid.count);
    for (uint32_t block = 1; !space->gridded && block < draft_block_end(w->draft); block++) {
        struct mask rows = lookup_rows(w->draft, &space->rule, block);
        EACH_BIT (row, rows.words, BLOCK_ROWS)
            consider(w, space, shape, world_entity_at(&w->world, block, row), 0);
    }
}

/* The least and greatest y that a segment can have in one column of cells. */
static struct point span_in(const wd_space *space, const struct shape *s, int64_t column)
{
    struct point span = { s->from.y, s->to.y };
    double run = s->to.x - s->from.x, margin = s->radius + space->slack;
    if (fabs((double)column) < CELL_MAX) {
        double enter = ((double)column / space->grid.per_unit - margin - s->from.x) / run;
        double leave = ((double)(column + 1) / space->grid.per_unit + margin - s->from.x) / run;
        span = (struct point){ s->from.y + (s->to.y - s->from.y) * MIN(MAX(enter, 0), 1),
                               s->from.y + (s->to.y - s->from.y) * MIN(MAX(leave, 0), 1) };
    }
    return (struct point){ MIN(span.x, span.y) - margin, MAX(span.x, span.y) + margin };
}

/* The cells that the shape's bounds touch. */
struct reach {
    int64_t first, last, low, high;
};

static inline struct reach reach_of(const wd_space *space, const struct shape *s)
{
    double margin = s->radius + space->slack;
    return (struct reach){ cell_of(&space->grid, MIN(s->from.x, s->to.x) - margin),
                           cell_of(&space->grid, MAX(s->from.x, s->to.x) + margin),
                           cell_of(&space->grid, MIN(s->from.y, s->to.y) - margin),
                           cell_of(&space->grid, MAX(s->from.y, s->to.y) + margin) };
}

static inline void prepare(wd *w, wd_space *space)
{
    if (w->pointers.edit_count || w->pointers.arrays)
        pointers_check(w);
    if (!grid_ready(w, space))
        lookup_refresh(space->lookup);
}

/* Most small searches find nothing, and this tells so with one branch. */
static inline bool surely_empty(const wd_space *space, struct reach r)
{
    return space->gridded && (uint64_t)(r.last - r.first) < 2 && (uint64_t)(r.high - r.low) < 8 &&
           (int)grid_vacant(&space->grid, r.first, r.low, r.high - r.low + 1) &
               grid_vacant(&space->grid, r.last, r.low, r.high - r.low + 1);
}

/* Fills `hits`. Returns false if the shape had more cells than there are rows, so that it read them
 * all. */
static bool gather(const wd *w, const wd_space *space, const struct shape *s)
{
    struct reach r = reach_of(space, s);
    ARRAY_CLEAR(hits);
    int64_t cells_left =
        (int64_t)(space->gridded ? space->grid.count : lookup_size(space->lookup)) + 16;
    for (int64_t column = r.first; column <= r.last; column++) {
        int64_t low = r.low, high = r.high;
        if (r.last - r.first > 1 && !s->box && s->from.x != s->to.x) {
            struct point span = span_in(space, s, column);
            low = cell_of(&space->grid, span.x);
            high = cell_of(&space->grid, span.y);
        }
        cells_left -= MAX(high - low, 0) + 1;
        if (cells_left < r.last - column) {
            ARRAY_CLEAR(hits);
            scan_everything(w, space, s);
            return false;
        }
        consider_column(w, space, s, column, low, high);
    }
    return true;
}

static int compare_hits(const void *a, const void *b)
{
    const struct hit *first = a, *second = b;
    if (first->rank != second->rank)
        return first->rank < second->rank ? -1 : 1;
    return (int)entity_slot(first->e) - (int)entity_slot(second->e);
}

static size_t report(wd_entity *found, size_t most)
{
    size_t count = arrlenu(hits);
    /* For a few, qsort takes longer than the search. */
    for (size_t i = 1; most && count <= FEW_HITS && i < count; i++) {
        struct hit moving = hits[i];
        size_t at = i;
        for (; at && compare_hits(&moving, &hits[at - 1]) < 0; at--)
            hits[at] = hits[at - 1];
        hits[at] = moving;
    }
    if (count > FEW_HITS && most)
        qsort(hits, count, sizeof *hits, compare_hits);
    for (size_t i = 0; i < MIN(count, most); i++)
        found[i] = hits[i].e;
    return count;
}

__attribute__((always_inline)) static inline size_t search(wd *w, wd_space *space,
                                                           struct shape shape, wd_entity *found,
                                                           size_t most, const char *function)
{
    need_turn(w, function);
    if (!(shape.radius >= 0))
        return 0;
    prepare(w, space);
    if (surely_empty(space, reach_of(space, &shape)))
        return 0;
    gather(w, space, &shape);
    return report(found, most);
}

size_t wd_in_radius(wd *w, wd_space *space, double x, double y, double radius, wd_entity *found,
                    size_t most)
{
    return search(w, space, (struct shape){ { x, y }, { x, y }, radius, false, false }, found, most,
                  __func__);
}

size_t wd_in_box(wd *w, wd_space *space, double x0, double y0, double x1, double y1,
                 wd_entity *found, size_t most)
{
    struct shape box = {
        { MIN(x0, x1), MIN(y0, y1) }, { MAX(x0, x1), MAX(y0, y1) }, 0, true, false
    };
    return search(w, space, box, found, most, __func__);
}

size_t wd_on_segment(wd *w, wd_space *space, double x0, double y0, double x1, double y1,
                     double radius, wd_entity *found, size_t most)
{
    return search(w, space, (struct shape){ { x0, y0 }, { x1, y1 }, radius, false, true }, found,
                  most, __func__);
}

/* Searches a small circle first, and then ever wider. Returns false once it has searched all. */
static bool widen(wd *w, wd_space *space, struct shape *circle, double radius)
{
    if (circle->radius == radius || !(radius >= 0))
        return false;
    circle->radius =
        MIN(circle->radius < 0 ? 0.5 / space->grid.per_unit : circle->radius * 2, radius);
    prepare(w, space);
    if (!gather(w, space, circle) && circle->radius < radius) {
        circle->radius = radius;
        gather(w, space, circle);
    }
    return true;
}

size_t wd_nearest(wd *w, wd_space *space, double x, double y, double radius, wd_entity *found,
                  size_t most)
{
    need_turn(w, __func__);
    struct shape circle = { { x, y }, { x, y }, -2, false, true };
    ARRAY_CLEAR(hits);
    while (arrlenu(hits) < most && widen(w, space, &circle, radius))
        continue;
    size_t count = report(found, most);
    return MIN(count, most);
}

wd_entity wd_nearest_where(wd *w, wd_space *space, double x, double y, double radius,
                           bool (*accept)(void *context, wd_entity e), void *context)
{
    need_turn(w, __func__);
    struct shape circle = { { x, y }, { x, y }, -2, false, true };
    SCOPED(array) entity_t *ring = nullptr;
    double offered = -1;
    while (widen(w, space, &circle, radius)) {
        size_t count = 0;
        EACH (hit, hits)
            if (hit->rank > offered)
                hits[count++] = *hit;
        offered = circle.radius * circle.radius;
        arrsetlen(hits, count);
        arrsetlen(ring, count);
        report(ring, count);
        EACH (e, ring)
            if (accept(context, *e))
                return *e;
    }
    return 0;
}
