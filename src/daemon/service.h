/* Services as the daemon runs them: their processes, files and records. Loop thread only. */
#pragma once

#include "daemon/daemon.h"

enum { DEATHS_KEPT = 8, OUTPUT_LINE_MAX = 1024 };

/* A turn this old is worth naming in `status` and the log. */
constexpr usec_t SLOW_TURN = 100 * USEC_PER_MSEC;

/* A unit with private copies of its module and assets, so that editing the files harms nothing. */
struct launch {
    unsigned references;
    struct unit *unit;
    struct copy **copies; /* The module, if there is one, the other scripts, and the assets. */
    char **script_names, **asset_names, **paths;
    bool survey; /* It only looks at the files, and copies none. */
    uint64_t *versions; /* For each path. */
    usec_t taken_at; /* On the wall clock. */
};

struct death {
    uint64_t number, tick;
    usec_t time;
    int pid, signal;
    const char *hook;
    char *message, *system;
    char **backtrace;
};

struct service {
    char *name, *short_name;
    int node;
    struct unit *unit; /* Null if its file is gone. */
    char *refusal; /* Why the files on disk were last refused. */
    bool held, stopping; /* As of the last step. */
    bool provisional; /* Loaded only because a command named it, and not started since. */
    bool broken;
    bool gone; /* Its file is gone, though it still runs. */
    usec_t loaded_at, changed_at; /* On the wall clock. */
    struct process *processes[2];
    struct process *running; /* The one that takes turns now, or null. */
    struct launch *tried; /* What it last started from, under --watch. */
    struct launch *proven; /* What last came up, for automatic restarts. */

    bool populated, record_stale, record_saving;
    uint64_t doubted; /* How many of its next subjects may be the one that failed a turn. */
    struct progress progress;
    struct component_set subscriptions;
    uint64_t *steps; /* The step_keys of the module that last came up. */
    uint64_t wake_nsec, lost_events;
    bool uses_sql;
    uint64_t sql_due_save; /* The count of saves at which its batches are all saved. */
    uint64_t suspect, condemned; /* Subjects that have failed a turn once, and twice. */
    char *verdict;

    int stage;
    uint32_t lease; /* Its place among those of its stage. */
    uint64_t turns, overruns, failures, turn_nsec, longest_nsec;
    usec_t quiet_until; /* No warning of a slow turn before this. */
    struct death *deaths;
    struct journal journal;
};

/* A worker or an ExecStart= program, from loading its files until it has exited. A unit with
 * neither gets one too, which never starts anything. */
struct process {
    struct daemon *daemon;
    struct service *service;
    int slot;
    unsigned references;
    struct launch *launch;
    int pid;
    bool deferred; /* It starts when a migration lets it. */
    bool ready, exited, failed, deinit_wanted;
    uint64_t death; /* The number of its record, once it has failed. */

    uv_process_t handle;
    uv_pipe_t channel, output;
    uv_poll_t notify_poll;
    int notify;
    char *status; /* What it last said with STATUS=. */
    struct inbox inbox;
    char line[OUTPUT_LINE_MAX];
    size_t line_size;
    struct sql_call *sql;

    /* For a module. */
    struct control *control;
    struct arena draft;
    struct rights rights;
    struct shelf shelf;
    unsigned hooks; /* A bit for each that it has. */
    char **systems, **warnings;
    uint64_t *steps; /* Until it has come up. */
    enum hook hook, next_hook; /* The last that it was given, and the one that is queued. */

    bool in_turn, turn_done;
    bool refused; /* Its turn ended well, but the changes could not be applied. */
    uint32_t ring;
    uint64_t stamp, lost_before, lost_changes_before;
    usec_t watched; /* How long this turn has counted against the watchdog. */
    struct turn_result result;
    struct changes changes;
    int sql_records; /* How many of the next are SQL. */
    char *records;
};

static inline const struct unit *process_unit(const struct process *p)
{
    return p->launch->unit;
}

static inline bool process_has_hook(const struct process *p, enum hook hook)
{
    return p->hooks >> hook & 1;
}

static inline struct status service_status(const struct daemon *d, const struct service *s)
{
    return lifecycle_status(d->lifecycle, s->node);
}

static inline bool service_listed(const struct service *s)
{
    return s->unit && (s->held || !(s->gone || s->provisional));
}

/* Whether a command that names it has to look for its file first. */
static inline bool service_unloaded(const struct service *s)
{
    return !s || !s->unit || ((s->gone || s->provisional) && !s->held);
}

/* services.c */
struct service *service_find(const struct daemon *d, const char *name);
/* The one that a task, timer or other private row belongs to, or null. */
struct service *service_of(const struct daemon *d, entity_t e);
/* Finds or makes the record, which has no unit yet. */
struct service *service_add(struct daemon *d, const char *name);
void service_free(struct service *s);

struct merge_report {
    char **added, **changed, **removed, **refused;
};

void merge_report_cleanup(struct merge_report *report);
/* Adds the catalog's units. With `full`, known units change or go too. */
void services_merge(struct daemon *d, struct catalog *catalog, bool full,
                    struct merge_report *report);

/* reload.c. These read the folder beside the tick. The request may be null for the first two. */
void reload_all(struct daemon *d, struct request *request);
void reload_after_migration(struct daemon *d, struct request *request);
void reload_named(struct daemon *d, char *const *names, void (*then)(struct request *),
                  struct request *request);

/* launch.c */
struct launch *launch_new(struct unit *u);
/* Copies the files. Blocks, and may run on any thread. */
int launch_load(struct launch *launch, const char *folder, struct error *err) MUST_CHECK;
/* Whether a file has changed. With `used`, only those scripts count that have a bit there. */
bool launch_outdated(const struct launch *old, const struct launch *fresh, const uint64_t *used);
void launch_unref(struct launch *launch);
int copy_fd(const struct copy *copy);

/* watcher.c: --watch. */
void watcher_start(struct daemon *d);
/* After the units have been read again. */
void watcher_survey(struct daemon *d);
void watcher_cleanup(struct daemon *d);

/* process.c */
/* Fills the slot, from `proven` if that is given and otherwise from the files on disk. */
void process_start(struct daemon *d, struct service *s, int slot, struct launch *proven);
void process_unref(struct process *p);
void process_start_deferred(struct process *p);
void process_cancel(struct process *p);
void process_deinit(struct process *p);
void process_kill(struct process *p, int signal);

/* channel.c: what a process writes to the daemon. */
void channel_open(struct process *p);
/* Takes in what an exited process had still written. */
void channel_drain(struct process *p);

/* death.c */
enum cause outcome_cause(uint64_t outcome);
/* Records a failure and tells the lifecycle. Only a process's first failure counts. */
void process_fail(struct process *p, const struct failure *failure);
void process_note_failure(struct process *p, const char *message);
/* The same, from what a worker wrote as it gave up. */
void process_fail_as_told(struct process *p, enum outcome outcome);
void process_exited(struct process *p, int status, int signal);
void death_cleanup(struct death *death);

/* backtrace.c: appends a line for each frame. Blocks, and may run on any thread. */
void backtrace_describe(int module, const struct last_words *words, char ***lines);

/* supervise.c */
/* The lifecycle, with its time set, for telling it something. */
struct lifecycle *supervise_lifecycle(struct daemon *d);
void supervise_hook_done(struct process *p);
/* The slot is free again. */
void supervise_release(struct process *p);
void supervise_queue_hook(struct daemon *d, struct process *p, enum hook hook, bool first);
/* A turn outside a tick has been committed. */
void supervise_turn_done(struct process *p);
/* Each returns whether it did something. The second is for between ticks. */
bool supervise_step(struct daemon *d);
bool supervise_between_ticks(struct daemon *d);
void supervise_pause_if_critical(struct daemon *d, const struct service *s);
/* A critical service that is wanted and not up, or null. */
struct service *supervise_missing_critical(const struct daemon *d);

/* stage.c */
/* Starts a turn in each process. They commit in this order. */
void stage_begin(struct daemon *d, struct process *const *processes, size_t count, enum hook hook);
/* Commits the stage if every turn is over, and returns whether it did. */
bool stage_finish(struct daemon *d);

static inline bool stage_running(const struct daemon *d)
{
    return arrlen(d->stage.turns);
}
