/* A shortest way bends only at corners. So: find the shortest round the footprints that are known,
 * see whether another lies across it, and if so add that one and try again. */
#include "path.h"

#include <assert.h>
#include <math.h>

#include "building.h"

/* Past the first of these, only the first leg is checked. */
enum { FORESEEN = 8, KNOWN_MAX = 24, NODES_MAX = 2 + 4 * KNOWN_MAX, START = 0, END = 1 };
#define CLEARANCE (STREET_WIDTH / 4)

struct map {
    struct box known[KNOWN_MAX];
    struct point nodes[NODES_MAX];
    int known_count, node_count;
    int toward_end[NODES_MAX];
};

bool path_holds(struct box box, struct point p)
{
    return p.x > box.least.x && p.x < box.most.x && p.y > box.least.y && p.y < box.most.y;
}

static void clip(float from, float to, float least, float most, float *enter, float *leave)
{
    float a = (least - from) / (to - from), b = (most - from) / (to - from);
    if (from == to) {
        *leave = from > least && from < most ? *leave : -1;
        return;
    }
    *enter = fmaxf(*enter, fminf(a, b));
    *leave = fminf(*leave, fmaxf(a, b));
}

float path_enters(struct box box, struct point from, struct point to)
{
    float enter = 0, leave = 1;
    clip(from.x, to.x, box.least.x, box.most.x, &enter, &leave);
    clip(from.y, to.y, box.least.y, box.most.y, &enter, &leave);
    return enter < leave && !path_holds(box, from) && !path_holds(box, to) ? enter : -1;
}

static float distance(struct point a, struct point b)
{
    return sqrtf((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y));
}

static bool in_sight(const struct map *map, int a, int b)
{
    for (int i = 0; i < map->known_count; i++)
        if (path_enters(map->known[i], map->nodes[a], map->nodes[b]) >= 0)
            return false;
    return true;
}

/* A*, from the end, so that each node learns its next. */
static bool find_way(struct map *map)
{
    float cost[NODES_MAX], ahead[NODES_MAX];
    bool settled[NODES_MAX];
    assert(map->node_count >= 2);
    for (int i = 0; i < map->node_count; i++) {
        cost[i] = i == END ? 0 : INFINITY;
        ahead[i] = distance(map->nodes[i], map->nodes[START]);
        settled[i] = false;
        map->toward_end[i] = END;
    }
    for (int node = END; node != START;) {
        int best = -1;
        settled[node] = true;
        for (int i = 0; i < map->node_count; i++) {
            float through = cost[node] + distance(map->nodes[node], map->nodes[i]);
            /* Standing on a corner must not make it the next place to go. */
            if (!settled[i] && through < cost[i] && (i == START || ahead[i] > 0) &&
                in_sight(map, node, i)) {
                cost[i] = through;
                map->toward_end[i] = node;
            }
            if (!settled[i] && cost[i] < INFINITY &&
                (best < 0 || cost[i] + ahead[i] < cost[best] + ahead[best]))
                best = i;
        }
        if ((node = best) < 0)
            return false;
    }
    return true;
}

struct leg {
    const struct land *land;
    struct point from, to;
    struct box first;
    float share; /* At which it meets that footprint, or 2. */
};

static bool note_crossing(void *context, uint64_t id)
{
    struct leg *leg = context;
    struct building b;
    if (!leg->land->building(leg->land, id, &b))
        return false;
    float share = path_enters(building_footprint(&b), leg->from, leg->to);
    if (share >= 0 && share < leg->share) {
        leg->share = share;
        leg->first = building_footprint(&b);
    }
    return false;
}

static bool is_blocked(const struct land *land, const struct map *map, int node, struct leg *leg)
{
    *leg = (struct leg){ land, map->nodes[node], map->nodes[map->toward_end[node]], .share = 2 };
    land->each_along(land, leg->from, leg->to, note_crossing, leg);
    return leg->share < 2;
}

static void learn(struct map *map, struct box box)
{
    map->known[map->known_count++] = box;
    for (int corner = 0; corner < 4; corner++)
        map->nodes[map->node_count++] =
            (struct point){ corner & 1 ? box.most.x + CLEARANCE : box.least.x - CLEARANCE,
                            corner & 2 ? box.most.y + CLEARANCE : box.least.y - CLEARANCE };
}

struct point path_next(const struct land *land, struct point from, struct point to)
{
    struct map map;
    struct leg leg;
    map.nodes[START] = from;
    map.nodes[END] = to;
    map.known_count = 0;
    map.node_count = 2;
    /* Only footprints that were made to overlap can leave no way, and then it walks through. */
    while (find_way(&map)) {
        int node = START;
        while (!is_blocked(land, &map, node, &leg))
            if ((node = map.toward_end[node]) == END || map.known_count >= FORESEEN)
                return map.nodes[map.toward_end[START]];
        if (map.known_count == KNOWN_MAX)
            return (struct point){ from.x + (leg.to.x - from.x) * leg.share / 2,
                                   from.y + (leg.to.y - from.y) * leg.share / 2 };
        learn(&map, leg.first);
    }
    return to;
}
