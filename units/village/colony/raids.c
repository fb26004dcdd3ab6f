/* Raiders, who walk to a hub and steal from it, and the behaviour of the towers that shoot them. */
#include <math.h>

#include "colony.h"
#include "rules/building.h"
#include "rules/path.h"

WD_FIELDS(WD_WRITE(int32_t, Raider, health), WD_WRITE(int64_t, Raids, raiders),
          WD_WRITE(int64_t, Raids, shot));

enum { BAND = 3, LOOT = 5, OUTSKIRTS = 100 };

static wd_space *raiders;
static double raid_seconds;

static wd_entity nearest_raider(wd_entity tower, double range)
{
    wd_entity raider = 0;
    struct point at = position_of(colony.w, tower);
    wd_nearest(colony.w, raiders, at.x, at.y, range, &raider, 1);
    return raider;
}

const char *shoot_hold(const struct land *land, uint64_t tower, double range)
{
    (void)land;
    return nearest_raider(tower, range) ? nullptr : "no raider is in range";
}

void shoot(struct land *land, uint64_t tower, double range)
{
    wd_entity raider = nearest_raider(tower, range);
    int32_t *health = wd_edit(colony.w, raider, Raider, health);
    if (health && --*health <= 0) {
        land->remove(land, raider);
        *wd_edit(colony.w, WD_WORLD, Raids, shot) += 1;
    }
}

static bool is_hub(void *premises, wd_entity e)
{
    return premises_load(&colony.land, e, premises) && premises_is_hub(premises);
}

static void steal(struct land *land, wd_entity hub)
{
    struct inventory goods;
    land->inventory(land, hub, &goods);
    for (int i = 0, room = LOOT; i < goods.count && room; i++) {
        int count = inventory_take(&goods, &goods.items[i].good, room);
        land->record(land, ENTRY_STOLEN, &goods.items[i].good, count);
        room -= count;
    }
    land->put_inventory(land, hub, &goods);
}

WD_PASS(prowl, WD_ID(raider), WD_WITH(Raider), WD_READ(float, Position, x),
        WD_READ(float, Position, y), WD_WRITE(float, Heading, x, to_x),
        WD_WRITE(float, Heading, y, to_y))
{
    struct land *land = land_now(w);
    for (int i = 0; i < rows.count; i++) {
        struct premises hub;
        if (!has_arrived(x[i], to_x[i]) || !has_arrived(y[i], to_y[i]))
            continue;
        bool aims = wd_nearest_where(w, colony.spaces[SORT_BUILDING], x[i], y[i], land->reach,
                                     is_hub, &hub);
        struct point door = aims ? building_door(&hub.building) : (struct point){ x[i], y[i] };
        if (door.x == x[i] && door.y == y[i]) {
            if (aims)
                steal(land, hub.id);
            wd_despawn(w, raider[i]);
        } else {
            struct point next = path_next(land, (struct point){ x[i], y[i] }, door);
            to_x[i] = next.x;
            to_y[i] = next.y;
        }
    }
}

void raids_turn(wd *w)
{
    wd_resume(w, &prowl);
}

static void raid_hamlet(wd *w, int hamlet)
{
    struct point middle = hamlet_middle(hamlet);
    float along = (float)(2 * wd_random(w) - 1) * OUTSKIRTS,
          side = wd_random_below(w, 2) ? OUTSKIRTS : -OUTSKIRTS;
    for (int i = 0; i < BAND; i++)
        spawn_at(w, "raider", (struct point){ middle.x + along + 3 * (float)i, middle.y + side });
    *wd_edit(w, WD_WORLD, Raids, raiders) += BAND;
}

static void on_raid(wd *w, const wd_event *order)
{
    (void)order;
    raid_hamlet(w, 0);
}

/* One hamlet at a time, so that each has a raid in every RaidSec= on average. */
static void on_raid_due(wd *w, const wd_event *due)
{
    if (due->sequence) {
        wd_refuse(w, due, "that is the timer's; call Raid");
        return;
    }
    if (isfinite(raid_seconds) && colony.hamlets)
        raid_hamlet(w, (int)wd_random_below(w, (uint64_t)colony.hamlets));
    raids_populate(w);
}

void raids_populate(wd *w)
{
    bool raids = isfinite(raid_seconds) && colony.hamlets;
    wd_timer(w, "RaidDue", 0, raids ? raid_seconds / colony.hamlets : 60, 0);
}

void raids_provision(wd *w)
{
    raid_seconds = wd_config_seconds(w, "RaidSec", 120);
    if (raid_seconds < 1)
        wd_config_reject(w, "RaidSec", "give at least 1s, or infinity for no raids");
    raiders = wd_space_new(w, "Position.x", "Position.y", 96, "Raider");
    wd_on(w, "Raid", on_raid);
    wd_on(w, "RaidDue", on_raid_due);
}
