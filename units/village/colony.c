/* The colony: each tick everyone walks, and the rules run for those who are due. */
#include "colony/colony.h"

#include <math.h>

#include "colony/rules/building.h"
#include "colony/rules/citizen.h"

WD_FIELDS(WD_WRITE(float, Soil, water));

enum { HAMLETS_MAX = 10000 };

static void water(struct land *land, uint64_t crop, double setting)
{
    (void)land, (void)setting;
    wd_set(colony.w, crop, Soil, water, 1);
}

/* What content can name with Behaviour= and Do=. */
static const struct behaviour behaviours[] = {
    { "shoot", shoot_hold, shoot },
    { "water", nullptr, water },
};

static struct content content = { .behaviours = behaviours,
                                  .behaviour_count = sizeof behaviours / sizeof *behaviours };
static struct start start;

WD_SYSTEM(walk, WD_WRITE(float, Position, x), WD_WRITE(float, Position, y),
          WD_READ(float, Heading, x, to_x), WD_READ(float, Heading, y, to_y),
          WD_READ(float, Heading, speed))
{
    for (int i = 0; i < rows.count; i++) {
        float east = to_x[i] - x[i], north = to_y[i] - y[i];
        float share = speed[i] * (float)rows.dt / sqrtf(east * east + north * north);
        x[i] = share < 1 ? x[i] + east * share : to_x[i];
        y[i] = share < 1 ? y[i] + north * share : to_y[i];
    }
}

WD_PASS(produce, WD_ID(building), WD_READ(double, Production, due))
{
    struct land *land = land_now(w);
    for (int i = 0; i < rows.count; i++)
        if (is_due(due[i], land->now))
            building_advance(land, building[i]);
}

WD_PASS(think, WD_ID(id), WD_READ(double, Work, due), WD_READ(float, Position, x),
        WD_READ(float, Position, y), WD_READ(float, Heading, x, to_x),
        WD_READ(float, Heading, y, to_y))
{
    struct land *land = land_now(w);
    for (int i = 0; i < rows.count; i++) {
        struct citizen citizen;
        if ((int)has_arrived(x[i], to_x[i]) & has_arrived(y[i], to_y[i]) &
                is_due(due[i], land->now) &&
            citizen_load(w, id[i], &citizen)) {
            citizen_advance(land, &citizen);
            citizen_store(w, &citizen);
        }
    }
}

void wd_provision(wd *w)
{
    int64_t hamlets = wd_config_integer(w, "Hamlets", 1);
    if (hamlets < 0 || hamlets > HAMLETS_MAX)
        wd_config_reject(w, "Hamlets", "give 0 to 10000");
    colony.hamlets = (int)hamlets;
    for (colony.hamlets_across = 1; colony.hamlets_across * colony.hamlets_across < colony.hamlets;)
        colony.hamlets_across++;
    content_read(w, &content, &start);
    land_provision(w, &content);
    settle_provision(w);
    orders_provision(w);
    raids_provision(w);
}

void wd_populate(wd *w)
{
    for (int hamlet = 0; hamlet < colony.hamlets; hamlet++)
        hamlet_found(w, &start, hamlet);
    raids_populate(w);
}

/* Whoever the budget does not reach stands still, and is first in the next tick. */
void wd_turn(wd *w)
{
    wd_system *thinkers[] = { &produce, &think, &produce };
    land_tidy(w);
    wd_run(w, &walk);
    raids_turn(w);
    /* They take turns to go first, so that neither can use up the other's budget. */
    wd_resume(w, thinkers[wd_tick(w) % 2]);
    wd_resume(w, thinkers[wd_tick(w) % 2 + 1]);
}
