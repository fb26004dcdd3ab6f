/* The lifecycle of every service, as a pure state machine: no I/O and no clock of its own.
 *
 * Tell it the time and what happened, then call lifecycle_step and perform the actions. Commands
 * only set what is wanted; the step reconciles. One thread. */
#pragma once

#include "unit/links.h"

enum verb {
    VERB_START,
    VERB_STOP,
    VERB_RESTART,
    VERB_RELOAD,
    VERB_FAIL,
    VERB_RESET_FAILED,
    VERB_COUNT
};
enum state { STATE_DOWN, STATE_STARTING, STATE_UP, STATE_STOPPING };
enum reason { REASON_NONE, REASON_NEVER_STARTED, REASON_STOPPED, REASON_FAILED, REASON_DEPENDENCY };

/* What was last asked of a unit. It is saved with the world. */
enum wanted {
    WANTED_DEFAULT, /* AutoStart= decides. */
    WANTED_STARTED,
    WANTED_STOPPED,
    WANTED_HELD, /* Runs only while a dependent holds it. */
    WANTED_FAILED,
    WANTED_COUNT,
};

extern const char *const verb_names[VERB_COUNT],
    *const state_names[4], *const reason_names[5], *const wanted_names[WANTED_COUNT];

/* Whether an instance of a template exists for this alone. */
static inline bool wanted_keeps_instance(enum wanted wanted)
{
    return wanted == WANTED_STARTED || wanted == WANTED_FAILED;
}

static inline bool verb_starts(enum verb verb)
{
    return verb == VERB_START || verb == VERB_RESTART || verb == VERB_RELOAD;
}

enum cause {
    CAUSE_SUCCESS, /* A program exited with 0. */
    CAUSE_ERROR,
    CAUSE_SIGNAL,
    CAUSE_WATCHDOG,
    CAUSE_TIMEOUT,
    CAUSE_REFUSED, /* Nothing but an edit can mend it. */
    CAUSE_CRITICAL,
};

struct failure {
    enum cause cause;
    const char *message;
    usec_t cost; /* How long it held up the tick. */
    bool blamed; /* One event, timer or task caused it, so it does not count towards the start
                    limit. */
    bool alive; /* A provision failed, and the worker waits to deinit. */
};

/* Each service has two slots for workers; a reload uses both. */
enum action_type {
    ACTION_PROVISION, /* Answer with lifecycle_hook_done or lifecycle_failed, as for the next two.
                       */
    ACTION_UP, /* Populate if that is due, then up. */
    ACTION_DOWN,
    ACTION_CANCEL, /* Ask the provision to return early. */
    ACTION_DEINIT, /* Answer with lifecycle_exited, as for the next. */
    ACTION_KILL,
    ACTION_REPLY, /* `job` is over; `text` is its error, or null. */
    ACTION_CHANGED, /* The state or reason is new. */
    ACTION_REMEMBER, /* What is wanted is new. */
    ACTION_REPORT, /* The machine itself found the failure in `text`. */
};

struct action {
    enum action_type type;
    int node, slot;
    bool automatic; /* A provision that nobody asked for: a restart after a failure. */
    void *job;
    char *text;
};

/* Timeouts go by `real`. Restart delays go by `paced`, which follows world time while ticks are
 * stepped, so that a stepped run is repeatable. */
struct moment {
    usec_t real, paced;
};

struct status {
    enum state state;
    enum reason reason;
    enum wanted wanted;
    int slot; /* That of the current worker. */
    bool runnable; /* It and all that it requires are up, so it takes turns. ACTION_DOWN ends that
                      only once it is done. */
    bool held; /* It has a worker or is about to. */
    bool broken; /* It is down because it, or something that it requires, failed for good. */
    bool by_hand; /* That failure was a command. */
    bool reloading;
    uint64_t restarts;
    usec_t restart_in; /* USEC_INFINITY if no restart is pending. */
};

struct lifecycle;

struct lifecycle *lifecycle_new(void);
void lifecycle_free(struct lifecycle *l);

/* Sets every definition. Node i is units[i]; the array may grow from call to call, and only a
 * service that is down may become null. It keeps references to the units. */
void lifecycle_define(struct lifecycle *l, struct unit *const *units);
const struct links *lifecycle_links(const struct lifecycle *l);
/* Makes AutoStart= not count, for a unit that was loaded only to be looked at. */
void lifecycle_hold_back(struct lifecycle *l, int node, bool held_back);
/* Restores what was saved. */
void lifecycle_recall(struct lifecycle *l, int node, enum wanted wanted);

void lifecycle_set_time(struct lifecycle *l, struct moment now);
/* Every job gets exactly one ACTION_REPLY. `message` is for VERB_FAIL, and may be null. */
void lifecycle_command(struct lifecycle *l, int node, enum verb verb, const char *message,
                       void *job);
void lifecycle_hook_done(struct lifecycle *l, int node, int slot);
/* Unless the worker is alive, lifecycle_exited must follow. */
void lifecycle_failed(struct lifecycle *l, int node, int slot, const struct failure *failure);
void lifecycle_exited(struct lifecycle *l, int node, int slot);
/* Stops each module that has a worker, and starts it again. */
void lifecycle_restart_modules(struct lifecycle *l);
/* Stops everything, and leaves what is wanted as it is. */
void lifecycle_shut_down(struct lifecycle *l);

/* Returns the actions to perform, in order, as a growable array for actions_free. */
struct action *lifecycle_step(struct lifecycle *l);
void actions_free(struct action *actions);
/* When to step again if nothing happens; each is USEC_INFINITY if there is no need. */
struct moment lifecycle_deadline(const struct lifecycle *l);

/* These describe the last step. */
struct status lifecycle_status(const struct lifecycle *l, int node);
/* Why it is down, to the root cause, or else its last failure. Null if none; the caller frees it.
 */
char *lifecycle_explain(const struct lifecycle *l, int node);
/* Whether any service is on its way up or down; with `automatic`, only a module that is stopping
 * or that restarts after a failure. */
bool lifecycle_busy(const struct lifecycle *l, bool automatic);
