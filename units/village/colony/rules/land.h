/* All that the rules know of a world. The service answers from worldd, and the tests from arrays.
 * Things have ids, which are never 0. */
#pragma once

#include "inventory.h"

struct point {
    float x, y;
};

struct box {
    struct point least, most;
};

/* A heap is goods on the ground. It has no footprint, and goes once it is empty. */
enum stage { STAGE_SITE, STAGE_STANDING, STAGE_HEAP };

struct building {
    struct name kind;
    enum stage stage;
    struct point at; /* Its middle. */
    float width, depth;
    /* Seconds of work on the batch in hand, as of `since`; they rise by `pace` each second. */
    double progress, since, due;
    float pace;
};

struct deposit {
    struct name kind;
    struct point at;
    int taken;
    double regrows; /* Once all is taken. */
};

/* One phase of a job, planned for one citizen. It is also that citizen's claim on its target. */
struct step {
    uint64_t citizen, target, next;
    enum act act;
    struct name name; /* A good or a behaviour. */
    int count;
    double number; /* As in a phase. */
    bool begun;
};

struct citizen {
    uint64_t id;
    struct point at, heading;
    const char *priorities;
    struct name job;
    uint64_t step;
    struct amount load;
    double due;
};

enum sort { SORT_BUILDING, SORT_DEPOSIT, SORT_CROP };
enum entry { ENTRY_GATHERED, ENTRY_MADE, ENTRY_USED, ENTRY_STOLEN };

typedef bool land_visitor(void *context, uint64_t id);

struct land {
    const struct content *content;
    double now;
    float reach; /* How far from where they stand citizens look for work. */

    /* These return false if there is no such thing. A ripe crop is a deposit with no kind. */
    bool (*building)(const struct land *land, uint64_t id, struct building *building);
    bool (*deposit)(const struct land *land, uint64_t id, struct deposit *deposit);
    bool (*step)(const struct land *land, uint64_t id, struct step *step);
    void (*inventory)(const struct land *land, uint64_t holder, struct inventory *inventory);
    /* Visits those within `radius`, nearest first, until the visitor returns true. */
    void (*each_near)(const struct land *land, enum sort sort, struct point at, float radius,
                      land_visitor *visit, void *context);
    /* Visits at least the buildings that a straight way crosses, in any order. */
    void (*each_along)(const struct land *land, struct point from, struct point to,
                       land_visitor *visit, void *context);
    /* Visits the steps that have this target. */
    void (*each_claim)(const struct land *land, uint64_t target, land_visitor *visit,
                       void *context);

    /* With id 0 these make a new one. They return its id. */
    uint64_t (*put_building)(struct land *land, uint64_t id, const struct building *building);
    uint64_t (*put_step)(struct land *land, uint64_t id, const struct step *step);
    /* For a crop, this harvests it. */
    void (*put_deposit)(struct land *land, uint64_t id, const struct deposit *deposit);
    void (*put_inventory)(struct land *land, uint64_t holder, const struct inventory *inventory);
    void (*remove)(struct land *land, uint64_t id);
    /* Goods come and go only with an entry in the ledger. */
    void (*record)(struct land *land, enum entry entry, const struct name *good, int count);
};

/* Times are whole nanoseconds, so a sum of them may miss a tick by one. */
static inline bool is_due(double due, double now)
{
    return !(due > now + 1e-6);
}

/* From `seconds` to twice that, by the id, so that those who wait do not all look at once. */
static inline double look_again(const struct land *land, uint64_t id, double seconds)
{
    return land->now + seconds * (1 + (double)(id * 37 % 128) / 128);
}
