#include "view/atlas.h"

#include <math.h>

#include "ecs/lookup.h"

/* Sorting the spots costs about as much as reading them all this many times. */
enum { SEARCHES_A_SORT = 8 };
/* Radii are counted by their power of two. */
enum { SCALES = 64, SCALE_OF_ONE = 24 };

struct chart {
    struct axes axes;
    struct grid grid;
    uint64_t stamp;
    bool sorted;
    uint32_t searches, searches_before; /* Since the last change, and between the last two. */
    uint32_t radii[SCALES]; /* Since the last sort. */
};

struct circle {
    struct point centre;
    double radius; /* Infinite if it holds everything, and negative if it holds nothing. */
};

/* A filter, as things stand for its player. */
struct search {
    const struct world *world;
    const struct filter *filter;
    struct circle sight, area;
    const char *room; /* The player's, or null. */
};

void atlas_cleanup(struct atlas *atlas)
{
    EACH (chart, atlas->charts) {
        grid_cleanup(&(*chart)->grid);
        free(*chart);
    }
    EACH (index, atlas->indexes)
        lookup_free(index->lookup);
    arrfree(atlas->charts);
    arrfree(atlas->indexes);
    arrfree(atlas->found);
}

static struct chart *chart_of(struct atlas *atlas, const struct axes *axes)
{
    EACH (chart, atlas->charts)
        if ((*chart)->axes.x == axes->x && (*chart)->axes.y == axes->y)
            return *chart;
    arrput(atlas->charts, xcalloc(1, sizeof(struct chart)));
    arrlast(atlas->charts)->axes = *axes;
    return arrlast(atlas->charts);
}

/* Cells follow the median radius, so that no one client can spoil them for the rest. */
static void sort_chart(struct chart *chart)
{
    uint64_t total = 0, below = 0;
    int scale = 0;
    for (int i = 0; i < SCALES; i++)
        total += chart->radii[i];
    while (2 * (below += chart->radii[scale]) < total)
        scale++;
    memset(chart->radii, 0, sizeof chart->radii);
    chart->grid.per_unit = ldexp(2, SCALE_OF_ONE - scale);
    grid_sort(&chart->grid);
    chart->sorted = true;
}

static void refresh_chart(struct chart *chart, const struct world *w, double radius)
{
    const struct component *placed = chart->axes.component;
    const struct table *table = &w->index->tables[placed->id];
    if (table->stamp != chart->stamp) {
        ARRAY_CLEAR(chart->grid.unsorted);
        EACH_BIT (block, table->used.words, w->index->block_end)
            grid_list(&chart->grid, w, &chart->axes, block, block_chunk(w, &table->blocks[block]),
                      world_rows(w, placed, block));
        chart->stamp = table->stamp;
        chart->sorted = false;
        chart->searches_before = chart->searches;
        chart->searches = 0;
    }
    chart
        ->radii[MAX(MIN(ilogb(radius), SCALES - SCALE_OF_ONE - 1), -SCALE_OF_ONE) + SCALE_OF_ONE]++;
    chart->searches++;
    if (!chart->sorted && MAX(chart->searches, chart->searches_before) > SEARCHES_A_SORT)
        sort_chart(chart);
}

static inline bool holds(const struct circle *circle, struct point p)
{
    double x = p.x - circle->centre.x, y = p.y - circle->centre.y;
    return x * x + y * y <= circle->radius * circle->radius;
}

/* Without a branch, since half of them miss. `column` is null to take the spots of any. */
static void take_spots(struct atlas *atlas, const struct grid *grid, const struct circle *circle,
                       const int64_t *column, const struct spot *spot, const struct spot *end)
{
    if (spot == end)
        return;
    entity_t *to = arraddnptr(atlas->found, end - spot);
    for (struct circle inside = *circle; spot < end; spot++) {
        *to = spot->e;
        to += (int)holds(&inside, spot->at) & (!column || cell_of(grid, spot->at.x) == *column);
    }
    arrsetlen(atlas->found, to - atlas->found);
}

static void find_in_circle(struct atlas *atlas, const struct axes *axes, const struct circle *c)
{
    if (c->radius < 0)
        return;
    struct chart *chart = chart_of(atlas, axes);
    const struct grid *grid = &chart->grid;
    refresh_chart(chart, atlas->world, c->radius);
    double reach = c->radius * 1.001;
    int64_t first = cell_of(grid, c->centre.x - reach), last = cell_of(grid, c->centre.x + reach),
            low = cell_of(grid, c->centre.y - reach), high = cell_of(grid, c->centre.y + reach);
    if (!chart->sorted || (double)(last - first + 1) * (double)(high - low + 1) > grid->buckets) {
        if (grid->unsorted)
            take_spots(atlas, grid, c, nullptr, grid->unsorted, &arrlast(grid->unsorted) + 1);
        return;
    }
    for (int64_t column = first; column <= last; column++) {
        struct grid_runs runs = grid_column(grid, column, low, high);
        take_spots(atlas, grid, c, &column, runs.first[0], runs.end[0]);
        take_spots(atlas, grid, c, &column, runs.first[1], runs.end[1]);
    }
}

static void find_candidates(struct atlas *atlas, const struct named_field *by, const char *value)
{
    struct lookup *lookup =
        lookup_by_value(&atlas->indexes, atlas->world, nullptr, by->component, by->field);
    lookup_refresh(lookup);
    EACH_CANDIDATE (slot, lookup, lookup_value_key(by->field, value))
        arrput(atlas->found, world_entity_in(atlas->world, slot));
}

/* The rows that have all the required components, and one at least of those shown. */
static void add_rows(struct atlas *atlas, const struct filter *f, uint32_t block,
                     const struct component *without)
{
    const struct world *w = atlas->world;
    struct mask all = *world_alive_rows(w, block), any = mask_none;
    if (without)
        mask_remove(&all, world_rows(w, without, block));
    EACH (shown, mask_empty(&all) ? nullptr : f->shown) {
        mask_or(&any, world_rows(w, shown->component, block));
        if (shown->required)
            mask_and(&all, world_rows(w, shown->component, block));
    }
    mask_and(&all, &any);
    EACH_BIT (row, all.words, BLOCK_ROWS)
        arrput(atlas->found, world_entity_at(w, block, row));
}

/* What has no place, or no room, is seen from everywhere. */
static void find_without(struct atlas *atlas, const struct filter *f,
                         const struct component *without)
{
    const struct world_index *index = atlas->world->index;
    EACH (shown, f->shown)
        if (shown->required && shown->component == without)
            return;
    EACH_BIT (block, index->occupied.words, index->block_end) {
        const struct block *b = world_block(atlas->world, without, block);
        if (!b || b->count < BLOCK_ROWS)
            add_rows(atlas, f, block, without);
    }
}

bool filter_is_plain(const struct filter *f)
{
    return !f->near && !f->where.field && !f->horizon.room.field && isinf(f->horizon.sight);
}

static const char *read_named(const struct world *w, entity_t e, const struct named_field *named)
{
    return named->field ? world_read(w, e, named->component, named->field) : nullptr;
}

static bool place_of(const struct search *s, entity_t e, struct point *at)
{
    const struct axes *axes = &s->filter->horizon.axes;
    if (!world_has(s->world, e, axes->component))
        return false;
    *at = axes_read(axes,
                    block_chunk(s->world, world_block(s->world, axes->component, entity_block(e))),
                    entity_row(e));
    return true;
}

static bool in_sight(const struct search *s, entity_t e)
{
    struct point at;
    return isinf(s->sight.radius) || !place_of(s, e, &at) ||
           (s->sight.radius >= 0 && holds(&s->sight, at));
}

static bool in_room(const struct search *s, entity_t e)
{
    const struct named_field *room = &s->filter->horizon.room;
    const char *its = read_named(s->world, e, room);
    return !its || (s->room && values_match(room->field, its, s->room));
}

static bool in_area(const struct search *s, entity_t e)
{
    struct point at;
    return !s->filter->near || (s->area.radius >= 0 && place_of(s, e, &at) && holds(&s->area, at));
}

static bool has_value(const struct search *s, entity_t e)
{
    const struct filter *f = s->filter;
    const char *value = read_named(s->world, e, &f->where);
    return value && values_match(f->where.field, value, f->value) &&
           (!f->where.owned || player_owns(s->world, f->player, e, &f->where));
}

static struct search begin_search(const struct world *w, const struct filter *f)
{
    const struct horizon *h = &f->horizon;
    struct search s = {
        w, f, { .radius = h->sight }, { f->centre, f->radius }, read_named(w, f->player, &h->room)
    };
    const char *own = read_named(w, f->player, &h->own_sight);
    if (own)
        s.sight.radius = fmin(fmax(object_real(field_load(h->own_sight.field, own, 0)), 0), 1e150);
    if (isfinite(h->sight) && !place_of(&s, f->player, &s.sight.centre))
        s.sight.radius = -1;
    if (f->around && !(in_sight(&s, f->around) && in_room(&s, f->around) &&
                       place_of(&s, f->around, &s.area.centre)))
        s.area.radius = -1;
    return s;
}

/* `by_area` and `by_sight` say which test the candidates have passed already. */
static void keep_matching(struct atlas *atlas, const struct search *s, bool by_area, bool by_sight)
{
    size_t kept = 0;
    EACH (e, atlas->found)
        if ((!s->filter->where.field || has_value(s, *e)) && (by_area || in_area(s, *e)) &&
            (by_sight || in_sight(s, *e)) && in_room(s, *e))
            atlas->found[kept++] = *e;
    if (atlas->found)
        arrsetlen(atlas->found, kept);
}

size_t atlas_list_block(struct atlas *atlas, const struct filter *f, uint32_t block)
{
    ARRAY_CLEAR(atlas->found);
    add_rows(atlas, f, block, nullptr);
    size_t seen = arrlenu(atlas->found);
    if (seen && !filter_is_plain(f)) {
        struct search s = begin_search(atlas->world, f);
        keep_matching(atlas, &s, false, false);
    }
    return seen;
}

void atlas_search(struct atlas *atlas, const struct filter *f)
{
    const struct horizon *h = &f->horizon;
    struct search s = begin_search(atlas->world, f);
    bool by_area = !f->where.field && f->near && s.area.radius <= s.sight.radius,
         by_sight = !f->where.field && !by_area && isfinite(h->sight);
    ARRAY_CLEAR(atlas->found);
    if (f->where.field)
        find_candidates(atlas, &f->where, f->value);
    else if (by_area || by_sight)
        find_in_circle(atlas, &h->axes, by_area ? &s.area : &s.sight);
    else if (s.room)
        find_candidates(atlas, &h->room, s.room);
    if (!f->where.field && !f->near)
        find_without(atlas, f, by_sight ? h->axes.component : h->room.component);
    if (!by_sight || f->near || h->room.field)
        keep_matching(atlas, &s, by_area, by_sight);
}
