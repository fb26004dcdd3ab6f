/* Puts hamlets, buildings and citizens on the land. */
#include <limits.h>

#include "../valley.h"
#include "colony.h"
#include "rules/building.h"
#include "rules/path.h"

WD_FIELDS(WD_WRITE(NAME, Deposit, kind), WD_WRITE(PRIORITIES, Citizen, priorities),
          WD_WRITE(double, Work, due));

enum { WILDS_FROM = 30, WILDS_TO = 70 };

static wd_space *fields;
static struct box new_footprint;

void settle_provision(wd *w)
{
    fields = wd_space_new(w, "Position.x", "Position.y", 16, "Crop");
}

WD_PASS(halt, WD_READ(float, Position, x), WD_READ(float, Position, y),
        WD_WRITE(float, Heading, x, to_x), WD_WRITE(float, Heading, y, to_y))
{
    for (int i = 0; i < rows.count; i++) {
        if (path_enters(new_footprint, (struct point){ x[i], y[i] },
                        (struct point){ to_x[i], to_y[i] }) >= 0 ||
            path_holds(new_footprint, (struct point){ to_x[i], to_y[i] })) {
            to_x[i] = x[i];
            to_y[i] = y[i];
        }
    }
}

void walkers_reconsider(wd *w, wd_entity building)
{
    struct building b;
    colony.land.building(&colony.land, building, &b);
    new_footprint = building_footprint(&b);
    wd_run(w, &halt);
}

static void clear(wd *w, wd_space *space, struct box box)
{
    for (wd_entity e; wd_in_box(w, space, box.least.x, box.least.y, box.most.x, box.most.y, &e, 1);)
        wd_despawn(w, e);
}

wd_entity settle_building(wd *w, const struct building_type *type, struct point at,
                          enum stage stage)
{
    struct box box = building_footprint(
        &(struct building){ .at = at, .width = type->width, .depth = type->depth });
    clear(w, fields, box);
    clear(w, colony.spaces[SORT_DEPOSIT], box);
    return building_place(land_now(w), type, at, stage);
}

wd_entity settle_citizen(wd *w, const char *priorities, struct point at)
{
    wd_entity e = spawn_at(w, "citizen", at);
    wd_set_text(w, e, Citizen, priorities, priorities);
    wd_set(w, e, Work, due, wd_time(w) + 2 * wd_random(w));
    return e;
}

struct point hamlet_middle(int hamlet)
{
    int east = hamlet % colony.hamlets_across, north = hamlet / colony.hamlets_across;
    return (struct point){ ((float)east + 0.5f) * VALLEY_SIZE,
                           ((float)north + 0.5f) * VALLEY_SIZE };
}

static struct point somewhere(wd *w, struct point middle, float from, float to)
{
    for (;;) {
        float x = (float)(2 * wd_random(w) - 1) * to, y = (float)(2 * wd_random(w) - 1) * to;
        if (x * x + y * y >= from * from && x * x + y * y <= to * to)
            return (struct point){ middle.x + x, middle.y + y };
    }
}

static wd_entity found_building(wd *w, const struct founding *f, struct point middle)
{
    struct land *land = land_now(w);
    const struct building_type *type = content_building(land->content, &f->kind);
    return settle_building(
        w, type, (struct point){ middle.x + f->offset.x, middle.y + f->offset.y }, f->stage);
}

void hamlet_found(wd *w, const struct start *start, int hamlet)
{
    struct land *land = land_now(w);
    struct point middle = hamlet_middle(hamlet);
    struct inventory goods = {};
    wd_entity first = 0;
    for (int i = 0; i < start->deposits.count; i++)
        for (int n = 0; n < start->deposits.items[i].count; n++)
            wd_set_text(w, spawn_at(w, "deposit", somewhere(w, middle, WILDS_FROM, WILDS_TO)),
                        Deposit, kind, start->deposits.items[i].good.text);
    for (size_t i = 0; i < start->building_count; i++) {
        wd_entity e = found_building(w, &start->buildings[i], middle);
        first = first ? first : e;
    }
    for (const struct amount *item = start->goods.items;
         first && item < start->goods.items + start->goods.count; item++)
        land->record(land, ENTRY_GATHERED, &item->good,
                     inventory_put(&goods, &item->good, item->count, INT_MAX));
    land->put_inventory(land, first, &goods);
    for (size_t i = 0; i < start->citizen_count; i++)
        for (int n = 0; n < start->citizens[i].count; n++)
            settle_citizen(w, start->citizens[i].priorities,
                           somewhere(w, middle, WILDS_FROM, WILDS_FROM + 5));
}
