/* The colony's rules, on a land of arrays. */
#include <math.h>

#include "suite.h"
#include "units/village/colony/rules/building.h"
#include "units/village/colony/rules/citizen.h"
#include "units/village/colony/rules/path.h"
#include "units/village/colony/rules/scheduler.h"

static struct thing {
    struct building building;
    struct deposit deposit;
    struct step step;
    enum { GONE, BUILDING, DEPOSIT, STEP } is;
    struct inventory goods;
} things[512];
static uint64_t thing_count = 1;
static int books[ENTRY_STOLEN + 1];

static bool get_building(const struct land *l, uint64_t id, struct building *building)
{
    *building = things[id].building;
    return l && things[id].is == BUILDING;
}

static bool get_deposit(const struct land *l, uint64_t id, struct deposit *deposit)
{
    *deposit = things[id].deposit;
    return l && things[id].is == DEPOSIT;
}

static bool get_step(const struct land *l, uint64_t id, struct step *step)
{
    *step = things[id].step;
    return l && things[id].is == STEP;
}

static void get_inventory(const struct land *l, uint64_t id, struct inventory *goods)
{
    (void)l;
    *goods = things[id].goods;
}

/* Tests make things in the order of their distance. */
static void each_near(const struct land *l, enum sort sort, struct point at, float radius,
                      land_visitor *visit, void *context)
{
    (void)l, (void)at, (void)radius;
    for (uint64_t id = 1; id < thing_count; id++)
        if (things[id].is == (sort == SORT_BUILDING ? BUILDING : DEPOSIT) && visit(context, id))
            break;
}

static void each_along(const struct land *l, struct point from, struct point to,
                       land_visitor *visit, void *context)
{
    (void)to;
    each_near(l, SORT_BUILDING, from, 0, visit, context);
}

static void each_claim(const struct land *l, uint64_t target, land_visitor *visit, void *context)
{
    (void)l;
    for (uint64_t id = 1; id < thing_count; id++)
        if (things[id].is == STEP && things[id].step.target == target)
            visit(context, id);
}

static uint64_t put_building(struct land *l, uint64_t id, const struct building *building)
{
    (void)l;
    id = id ? id : thing_count++;
    things[id].is = BUILDING;
    things[id].building = *building;
    return id;
}

static uint64_t put_step(struct land *l, uint64_t id, const struct step *step)
{
    (void)l;
    id = id ? id : thing_count++;
    things[id] = (struct thing){ .is = STEP, .step = *step };
    return id;
}

static void put_deposit(struct land *l, uint64_t id, const struct deposit *deposit)
{
    (void)l;
    things[id] = (struct thing){ .is = DEPOSIT, .deposit = *deposit };
}

static void put_inventory(struct land *l, uint64_t id, const struct inventory *goods)
{
    (void)l;
    things[id].goods = *goods;
}

static void remove_thing(struct land *l, uint64_t id)
{
    (void)l;
    things[id].is = GONE;
}

static void record(struct land *l, enum entry entry, const struct name *good, int count)
{
    (void)l, (void)good;
    books[entry] += count;
}

static const struct name wood = { "wood" }, plank = { "plank" };
#define WOOD(count) \
    { \
        1, \
        { \
            { \
                { "wood" }, count \
            } \
        } \
    }

static struct building_type types[] = {
    { { "store" }, 4, 4, 6, .hub = true },
    { { "sawmill" },
      4,
      4,
      4,
      false,
      { WOOD(2), { { "plank" }, 1 }, 5, .workers = 2 },
      { WOOD(3), .seconds = 10, .workers = 2 } },
};
static struct resource_type tree = { { "tree" }, { { "wood" }, 4 }, 60, false };
static struct job jobs[] = {
    { { "woodcutter" },
      LEVEL_NEVER,
      5,
      { { ACT_GO, GOAL_RESOURCE, .name = { "tree" } },
        { ACT_WORK, .number = 4 },
        { ACT_PICK_UP, .count = 4 },
        { ACT_GO, .goal = GOAL_HUB },
        { .act = ACT_DELIVER } } },
    { { "hauler" },
      LEVEL_NEVER,
      4,
      { { ACT_GO, .goal = GOAL_ANYWHERE },
        { ACT_PICK_UP, .count = 4 },
        { ACT_GO, .goal = GOAL_ANYWHERE },
        { .act = ACT_DELIVER } } },
    { { "builder" }, LEVEL_LOW, 2, { { ACT_GO, .goal = GOAL_SITE }, { ACT_WORK, .number = 5 } } },
};
static const struct content content = {
    types, &tree, jobs, nullptr, COUNT(types), 1, COUNT(jobs), 0
};
static struct land land = {
    &content,     0,          100,        get_building, get_deposit, get_step,    get_inventory,
    each_near,    each_along, each_claim, put_building, put_step,    put_deposit, put_inventory,
    remove_thing, record
};

static uint64_t add_building(int type, enum stage stage, float x, int logs)
{
    uint64_t id = building_place(&land, &types[type], (struct point){ x, 0 }, stage);
    inventory_put(&things[id].goods, &wood, logs, logs);
    return id;
}

static uint64_t add_tree(float x)
{
    put_deposit(&land, thing_count, &(struct deposit){ tree.name, .at = { x, -20 } });
    return thing_count++;
}

/* Walking takes no time here. */
static void live_until(struct citizen *c, double time)
{
    while (is_due(c->due, time)) {
        land.now = MAX(land.now, c->due);
        c->at = c->heading;
        citizen_advance(&land, c);
    }
}

static const char *excuse(const char *priorities)
{
    static char text[400];
    citizen_explain(&land, &(struct citizen){ .priorities = priorities }, text, sizeof text);
    return text;
}

START_TEST(an_inventory_gives_only_what_it_has_and_takes_only_what_fits)
{
    struct inventory goods = WOOD(3);
    ck_assert_int_eq(inventory_take(&goods, &plank, 1), 0);
    ck_assert_int_eq(inventory_take(&goods, &wood, -2), 0);
    ck_assert_int_eq(inventory_put(&goods, &wood, -2, 5), 0);
    ck_assert_int_eq(inventory_put(&goods, &wood, 9, 2), 0);
    ck_assert_int_eq(inventory_put(&goods, &wood, 9, 5), 2);
    ck_assert_int_eq(inventory_put(&goods, &plank, 9, 5), 5);
    ck_assert_int_eq(inventory_take(&goods, &wood, 9), 5);
    ck_assert_int_eq(inventory_count(&goods, &wood), 0);
    goods.count = GOODS_MAX;
    ck_assert_int_eq(inventory_put(&goods, &(struct name){ "ore" }, 1, 5), 0);
}
END_TEST

START_TEST(a_recipe_runs_whole_or_not_at_all)
{
    const struct recipe *recipe = &types[1].recipe;
    struct inventory goods = WOOD(5);
    ck_assert(recipe_run(recipe, &goods, 1) && !recipe_run(recipe, &goods, 1));
    ck_assert_int_eq(inventory_count(&goods, &wood), 3);
    ck_assert(recipe_run(recipe, &goods, 9) && !recipe_run(recipe, &goods, 9));
    ck_assert_int_eq(inventory_count(&goods, &wood), 1);
    ck_assert_int_eq(inventory_count(&goods, &plank), 2);
}
END_TEST

START_TEST(a_sawmill_takes_five_seconds_of_work)
{
    uint64_t mill = add_building(1, STAGE_STANDING, 0, 4);
    building_advance(&land, mill);
    land.now = 100;
    building_advance(&land, mill);
    for (int workers = 1; workers <= 2; workers++) {
        put_step(&land, 0, &(struct step){ .target = mill, .act = ACT_WORK, .begun = true });
        building_advance(&land, mill);
        ck_assert_double_eq(things[mill].building.due, land.now + 5.0 / workers);
        land.now = things[mill].building.due - 0.01;
        building_advance(&land, mill);
        ck_assert_int_eq(books[ENTRY_MADE], workers - 1);
        land.now = things[mill].building.due;
        building_advance(&land, mill);
        ck_assert_int_eq(inventory_count(&things[mill].goods, &plank), workers);
    }
    ck_assert_int_eq(books[ENTRY_USED], 4);
}
END_TEST

START_TEST(trees_and_room_are_claimed_once)
{
    add_building(0, STAGE_STANDING, 0, 0);
    uint64_t near = add_tree(1), far = add_tree(2);
    struct citizen first = { 1, .priorities = "woodcutter" }, second = first;
    citizen_advance(&land, &first);
    citizen_advance(&land, &second);
    ck_assert_uint_eq(things[first.step].step.target, near);
    ck_assert_uint_eq(things[second.step].step.target, far);
    ASSERT_HAS(excuse("woodcutter"), "no tree within 100 m is ready and unclaimed");
    add_tree(3);
    ASSERT_HAS(excuse("woodcutter"), "no hub within 100 m has room for wood");
    live_until(&first, 10);
    live_until(&second, 20);
    ck_assert_int_eq(inventory_count(&things[1].goods, &wood), 6);
    ck_assert_int_eq(books[ENTRY_GATHERED], 6);
    ck_assert_int_eq(deposit_left(&land, &tree, &things[near].deposit), 0);
    land.now = 64;
    ck_assert_int_eq(deposit_left(&land, &tree, &things[near].deposit), 4);
}
END_TEST

static const char *const choices[][2] = {
    { "woodcutter, hauler", "woodcutter: about" },
    { "woodcutter low, Hauler", "hauler: about" },
    { "hauler, builder high, woodcutter high", "builder: about" },
    { "hauler never", "builder: about" },
    { "builder never, poet", "idle: poet: the content has no such job" },
    { "hauler hauler", "idle: its priorities are wrong" },
    { "hauler, hauler low", "has a job twice" },
};

START_TEST(the_scheduler_goes_by_level_and_then_by_list_and_changes_nothing)
{
    add_building(0, STAGE_STANDING, 0, 2);
    add_building(1, STAGE_SITE, 10, 3);
    add_building(1, STAGE_STANDING, 20, 0);
    add_tree(1);
    const void *before = xmemdup(things, sizeof things);
    ASSERT_HAS(excuse(choices[_i][0]), choices[_i][1]);
    ck_assert_mem_eq(before, things, sizeof things);
}
END_TEST

START_TEST(a_site_is_supplied_and_built_from_a_heap)
{
    uint64_t site = add_building(1, STAGE_SITE, 10, 0);
    building_demolish(&land, add_building(0, STAGE_STANDING, 0, 3));
    uint64_t heap = thing_count - 1;
    struct citizen c = { 1, .priorities = "hauler" };
    live_until(&c, 9.9);
    ck_assert(things[heap].is == GONE && things[site].building.stage == STAGE_SITE);
    live_until(&c, 10);
    ck_assert(things[site].building.stage == STAGE_STANDING &&
              inventory_empty(&things[site].goods));
}
END_TEST

START_TEST(a_load_with_nowhere_to_go_is_left_as_a_heap)
{
    add_building(0, STAGE_STANDING, 0, 4);
    uint64_t mill = add_building(1, STAGE_STANDING, 10, 0);
    struct citizen c = { 1, .priorities = "hauler" };
    for (; !c.load.count; c.at = c.heading)
        citizen_advance(&land, &c);
    building_demolish(&land, mill);
    citizen_advance(&land, &c);
    ck_assert(!c.step && !c.load.count && things[thing_count - 1].building.stage == STAGE_HEAP);
    ck_assert_int_eq(inventory_count(&things[thing_count - 1].goods, &wood), 4);
}
END_TEST

static struct point anywhere(uint64_t *seed)
{
    float x = (float)random_below(seed, 600) / 2;
    return (struct point){ x, (float)random_below(seed, 600) / 2 };
}

static bool is_indoors(struct point p)
{
    for (uint64_t id = 1; id < thing_count; id++) {
        const struct building *b = &things[id].building;
        if (fabsf(p.x - b->at.x) < b->width / 2 - 0.01f &&
            fabsf(p.y - b->at.y) < b->depth / 2 - 0.01f)
            return true;
    }
    return false;
}

START_TEST(a_way_through_a_crowded_town_stays_outdoors_and_is_short)
{
    uint64_t seed = (uint64_t)_i;
    for (int i = 0; i < 600; i++) {
        struct building_type type = { .width = 1 + (float)random_below(&seed, 32) };
        type.depth = 1 + (float)random_below(&seed, 32);
        struct point at = anywhere(&seed);
        if (!building_in_the_way(&land, &type, at))
            building_place(&land, &type, at, STAGE_STANDING);
    }
    for (int trip = 0; trip < 8; trip++) {
        struct point at = building_door(&things[1 + random_below(&seed, thing_count - 1)].building),
                     to = building_door(&things[1 + random_below(&seed, thing_count - 1)].building);
        float left = 1.5f * hypotf(to.x - at.x, to.y - at.y) + 2 * FOOTPRINT_MAX;
        for (int legs = 0; at.x != to.x || at.y != to.y; legs++) {
            struct point next = path_next(&land, at, to);
            bool indoors = false;
            for (int i = 0; i < 32; i++)
                indoors |= is_indoors((struct point){ at.x + (next.x - at.x) * (float)i / 32,
                                                      at.y + (next.y - at.y) * (float)i / 32 });
            left -= hypotf(next.x - at.x, next.y - at.y);
            ck_assert(!indoors && left > 0 && legs < 100);
            at = next;
        }
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, an_inventory_gives_only_what_it_has_and_takes_only_what_fits);
    tcase_add_test(tests, a_recipe_runs_whole_or_not_at_all);
    tcase_add_test(tests, a_sawmill_takes_five_seconds_of_work);
    tcase_add_test(tests, trees_and_room_are_claimed_once);
    ADD_ROWS(tests, the_scheduler_goes_by_level_and_then_by_list_and_changes_nothing, choices);
    tcase_add_test(tests, a_site_is_supplied_and_built_from_a_heap);
    tcase_add_test(tests, a_load_with_nowhere_to_go_is_left_as_a_heap);
    tcase_add_loop_test(tests, a_way_through_a_crowded_town_stays_outdoors_and_is_short, 0, 4);
}
