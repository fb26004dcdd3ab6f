/* What a colony can gather, build and do. Content files fill it in; the rules only read it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { NAME_SIZE = 24, AMOUNTS_MAX = 8, PHASES_MAX = 16, PRIORITIES_MAX = 16 };

/* Saved data refers to content by name, so content can be reordered and reloaded. */
struct name {
    char text[NAME_SIZE];
};

struct amount {
    struct name good;
    int count;
};

struct amounts {
    int count;
    struct amount items[AMOUNTS_MAX];
};

struct land;

/* What does not fit as data. `hold` says why it cannot act now, or null; it may itself be null. */
struct behaviour {
    const char *name;
    const char *(*hold)(const struct land *land, uint64_t place, double setting);
    void (*act)(struct land *land, uint64_t place, double setting);
};

struct recipe {
    struct amounts inputs;
    struct amount output; /* Its count may be 0. */
    double seconds; /* For one worker, or 0 if there is no recipe. */
    int workers; /* Slots. With none it runs by itself. */
    const struct behaviour *behaviour;
    double setting;
};

struct building_type {
    struct name name;
    float width, depth;
    int capacity; /* Of each good, so that no good can crowd out another. */
    bool hub;
    struct recipe recipe, construction;
};

struct resource_type {
    struct name name;
    struct amount yield;
    double regrow_seconds;
    bool crop; /* It stands for ripe crops, and not for deposits. */
};

enum act { ACT_GO, ACT_WORK, ACT_PICK_UP, ACT_DELIVER, ACT_DO };
enum goal { GOAL_HUB, GOAL_SITE, GOAL_BUILDING, GOAL_ANYWHERE, GOAL_KIND, GOAL_RESOURCE };
/* Of the goals before GOAL_KIND, and then null. */
extern const char *const goal_names[];

struct phase {
    enum act act;
    enum goal goal;
    struct name name; /* The kind to go to, the good to pick up or "" for any, or a behaviour. */
    int count; /* The most to pick up. */
    double number; /* Seconds of work, or a behaviour's setting. */
};

enum level { LEVEL_NEVER, LEVEL_LOW, LEVEL_NORMAL, LEVEL_HIGH };
/* By level, and then null. */
extern const char *const level_names[];

struct job {
    struct name name;
    enum level level; /* For citizens whose priorities leave it out. */
    int phase_count;
    struct phase phases[PHASES_MAX];
};

struct content {
    struct building_type *buildings;
    struct resource_type *resources;
    struct job *jobs;
    const struct behaviour *behaviours;
    size_t building_count, resource_count, job_count, behaviour_count;
};

/* In lower case. Returns false unless it is 1 to 23 letters, digits, _ or -. */
bool name_make(struct name *name, const char *text, size_t length);
bool name_equal(const struct name *a, const struct name *b);

/* These return null for a name that the content lacks. */
const struct building_type *content_building(const struct content *c, const struct name *name);
const struct resource_type *content_resource(const struct content *c, const struct name *name);
const struct job *content_job(const struct content *c, const struct name *name);
const struct behaviour *content_behaviour(const struct content *c, const struct name *name);

/* What is wrong with the order of a job's phases, and at which; or null. */
const char *job_check(const struct job *job, int *phase);

struct priorities {
    int count;
    struct {
        struct name job;
        enum level level;
    } items[PRIORITIES_MAX];
};

/* Reads a list such as "builder high, woodcutter, hauler low". Returns what is wrong, or null. */
const char *priorities_parse(const char *text, struct priorities *priorities);
