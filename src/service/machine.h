/* The state that the parts of the lifecycle machine share. events.c records what happened,
 * reconcile.c decides what to do, and report.c says how things stand. */
#pragma once

#include "service/lifecycle.h"

enum phase {
    PHASE_NONE,
    PHASE_PROVISIONING,
    PHASE_READY, /* Provisioned, and not up. */
    PHASE_UPPING,
    PHASE_UP,
    PHASE_DOWNING,
    PHASE_SPENT, /* Its provision failed or was cancelled, so only deinit is left. */
    PHASE_DEINIT,
    PHASE_DYING,
};

struct slot {
    enum phase phase;
    bool cancelled;
    usec_t deadline;
};

struct node {
    struct unit *unit;
    enum wanted wanted;
    struct slot slots[2];
    int current;

    bool failed; /* For good. */
    bool parked; /* Down until it is started, though that is not remembered. */
    bool must_stop; /* Its workers have to go, even if it is wanted again by then. */
    bool reload_wanted, reloading;
    bool ever_started, held_back;
    char *error;

    bool restarting; /* From a failure until it is up again. */
    usec_t restart_at; /* Paced; 0 unless it is waiting for that. */
    usec_t up_since, window_start;
    uint64_t restarts, window_restarts;
    unsigned streak;

    /* Services that one step set moving come up in a fixed order, and commands wait for them. */
    uint64_t batch;

    /* Derived in each step. */
    bool viable; /* Nothing keeps it or its requirements down. */
    bool sought; /* Asked for, or needed by one that is, viable or not. */
    bool held, was_held, desired;
    bool later_leaving; /* Something ordered after it has yet to stop. */
    /* Each of these holds for it and for all that it requires. */
    bool runnable; /* Up, or waiting for the tick to end so as to go down. */
    bool up;
    bool steady; /* Up, and not about to stop. */
    bool busy;
    int failed_now; /* 1 + the node whose failure since the last step holds it up, or 0. */
    enum state state;
    enum reason reason;
};

struct job {
    void *owner;
    int node;
    enum verb verb;
    uint64_t batch;
    bool begun; /* For a reload: the one in flight is this job's. */
    bool done;
    char *error;
};

struct lifecycle {
    struct node *nodes;
    struct links links;
    struct job *jobs;
    struct action *actions;
    struct moment now;
    uint64_t batch;
    bool shutting_down;
};

static inline struct slot *current_slot(struct node *n)
{
    return &n->slots[n->current];
}

static inline struct slot *spare_slot(struct node *n)
{
    return &n->slots[!n->current];
}

static inline bool has_workers(const struct node *n)
{
    return n->slots[0].phase != PHASE_NONE || n->slots[1].phase != PHASE_NONE;
}

static inline bool leaving(const struct node *n)
{
    return has_workers(n) && (n->must_stop || !n->desired);
}

/* The unit's or its links' error, or null. */
const char *node_refusal(const struct lifecycle *l, int node);
void emit(struct lifecycle *l, struct action action);
void set_wanted(struct lifecycle *l, int node, enum wanted wanted);
/* Ends the node's reload in flight, with `error` or well. */
void finish_reload(struct lifecycle *l, int node, const char *error);
/* Publishes states, and answers the jobs that are over. */
void report_changes(struct lifecycle *l);
