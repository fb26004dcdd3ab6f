/* What the colony's sources share. The game is in rules/; these files only join it to worldd. */
#pragma once

#include <worldd.h>

#include "rules/land.h"

#define NAME WD_STRING(NAME_SIZE - 1)
#define PRIORITIES WD_STRING(159)

WD_FIELDS(WD_WRITE(float, Position, x), WD_WRITE(float, Position, y), WD_WRITE(float, Heading, x),
          WD_WRITE(float, Heading, y));

/* The rules' land is the first member, so that its functions can get at the service. */
extern struct colony {
    struct land land;
    wd *w;
    wd_space *spaces[SORT_CROP + 1];
    int hamlets, hamlets_across;
} colony;

static inline struct point position_of(wd *w, wd_entity e)
{
    return (struct point){ wd_get(w, e, Position, x), wd_get(w, e, Position, y) };
}

/* One who was sent to no number counts as there, and so gets a new heading. */
static inline bool has_arrived(float at, float heading)
{
    return !(at < heading || at > heading);
}

/* land.c */

void land_provision(wd *w, const struct content *content);
/* Removes the steps and goods of what was despawned from outside. */
void land_tidy(wd *w);
/* The land, as of this turn. */
struct land *land_now(wd *w);
/* `prefab` names what to spawn. */
wd_entity spawn_at(wd *w, const char *prefab, struct point at);
bool citizen_load(wd *w, wd_entity e, struct citizen *citizen);
void citizen_store(wd *w, const struct citizen *citizen);

/* reader.c */

struct start {
    struct founding {
        struct name kind;
        struct point offset;
        enum stage stage;
        const wd_line *line;
    } *buildings;
    struct band {
        const char *priorities;
        int count;
    } *citizens;
    size_t building_count, citizen_count;
    struct amounts goods, deposits;
};

/* Reads the unit's assets, or rejects a line. */
void content_read(wd *w, struct content *content, struct start *start);
/* Such as "a, b", for an error. Each of the types starts with its name. */
const char *names_listed(const void *types, size_t count, size_t size);
/* Says what is wrong with a list of priorities, or returns null. */
const char *priorities_check(const struct content *content, const char *text);

/* settle.c */

struct point hamlet_middle(int hamlet);
void hamlet_found(wd *w, const struct start *start, int hamlet);
/* Clears what grows there, and turns back those who would walk through. */
wd_entity settle_building(wd *w, const struct building_type *type, struct point at,
                          enum stage stage);
wd_entity settle_citizen(wd *w, const char *priorities, struct point at);
void settle_provision(wd *w);
void walkers_reconsider(wd *w, wd_entity building);

/* orders.c, raids.c */

void orders_provision(wd *w);
void raids_provision(wd *w);
void raids_populate(wd *w);
void raids_turn(wd *w);
const char *shoot_hold(const struct land *land, uint64_t tower, double range);
void shoot(struct land *land, uint64_t tower, double range);
