/* The daemon's state, and the seams between its parts. Loop thread only.
 *
 * Callbacks from libuv may answer requests and tell the lifecycle, even in mid-tick, but change no
 * entity or queue. The pump (loop.c) runs before each poll and moves everything on. */
#pragma once

#include "base/gauge.h"
#include "base/log.h"
#include "ecs/editor.h"
#include "rpc/stream.h"
#include "schema/builtin.h"
#include "service/lifecycle.h"
#include "store/store.h"
#include "turn/protocol.h"
#include "unit/catalog.h"
#include "unit/settings.h"
#include "view/atlas.h"

struct opening;
struct request;
struct service;

struct options {
    const char *units, *state, *socket;
    const char *rate, *threads, *seed;
    bool paused, batch, watch;
    uint64_t ticks;
    char **overrides;
};

/* A bounded log. */
struct journal {
    struct journal_line {
        uint64_t sequence, tick;
        usec_t time;
        enum level level;
        const char *source;
        char *text;
    } *lines;
    size_t oldest;
    /* The rate limit on a service's own output. */
    double allowance;
    usec_t counted_at, report_at;
    uint64_t dropped, unreported;
};

/* Turns that run side by side. */
struct stage {
    struct process **turns; /* In commit order. Empty when no stage is running. */
    size_t first_unfinished;
    usec_t watched_at; /* When the watchdog last looked. */
    usec_t watch_at;
    uint64_t started_nsec, spin_nsec;
};

enum { RECENT_TICKS = 1024 };

struct ticker {
    struct world_clock clock;
    bool paused, flat_out;
    char *pause_reason;
    bool in_tick, plan_stale;
    struct service **plan; /* By stage, then by name. */
    size_t next_in_plan;
    struct process **due;
    uint32_t leases; /* How many services the present stage has, due or not. */
    uint64_t anchor_nsec, anchor_tick; /* Deadlines count from here. */
    uint64_t started_nsec;
    struct stepper {
        struct request *request;
        uint64_t left, started_nsec;
    } *steppers;
    bool run_ended; /* No tick is to follow the present one. */
    struct gauge gauge;
    uint64_t busy_nsec, last_nsec, slipped;
    uint64_t swept, last_swept; /* Sums of turn_result.swept. */
    uint64_t due_nsec; /* When the present tick should have begun. */
    uint64_t recent_nsec[RECENT_TICKS]; /* From then to its end, by tick number. */
    usec_t quiet_until;
    usec_t paced, paced_at; /* See struct moment. */
};

typedef void save_callback(void *context, const struct error *failure);

struct saver {
    struct store_job job;
    struct image image;
    struct ledger ledger;
    bool running, running_owed, paused_world, hurried;
    bool owed; /* A command or hook changed something that no save has taken. */
    uint64_t taken_stamp, saved_stamp, saved_tick, count;
    usec_t started_at, due_at, failing_since, took, copy_took;
    struct error failure;
    struct save_waiter {
        save_callback *callback;
        void *context;
    } *waiting, *covered; /* For the next save, and for the one that is running. */
};

/* See post.h. */
struct post {
    uint64_t sequence; /* Of the newest event. */
    struct service **subscribers;
    struct component_set listened, pending,
        reserved; /* Types with subscribers, rows and reservations. */
    uint32_t counts[COMPONENTS_MAX];
    char *own; /* The daemon's records, to send once no turn runs. */
    entity_t *maybe_dead; /* Those whose tasks and timers may have to go. */
    struct lookup *by_owner[COMPONENTS_MAX];

    struct call {
        uint64_t sequence;
        unsigned type;
        struct request *request;
    } *calls;

    struct follower {
        struct request *request;
        uint64_t after;
    } *followers;
    usec_t followed_until;
    struct pack *shown;
    uint64_t shown_first, shown_missed;
};

/* See sql.h. */
struct sql_queue {
    struct sql_call **calls; /* In order, until a save has both their effect and their outcome. */
    size_t first_open; /* Those before it are delivered. */
    size_t running, undelivered;
    uint64_t bytes, batches, failures;
    bool unsaved, arrived, blocked;
    usec_t heard_at;
};

struct key_hash {
    uint64_t low, high;
};

/* See keys.c. */
struct keys {
    struct {
        struct key_hash key;
        struct key *value;
    } *map;
    struct key **order; /* From `oldest` on. */
    size_t oldest;
    uint64_t written, bytes;
    char *log; /* What no save holds. The running one has the first `saving` bytes. */
    size_t saving;
};

/* See memos.c. */
struct memos {
    struct memo *map;
    char **changed; /* The keys that no save has. The running one has the first `saving`. */
    size_t saving;
};

/* See players.h. */
struct players {
    struct {
        entity_t key;
        struct connection *value;
    } *online;
    /* Both wait for the tick to end. */
    struct arrival {
        struct request *request;
        entity_t entity; /* The one that a service has named, or 0. */
    } *arrivals;
    struct departure {
        entity_t entity;
        char *name;
    } *departures;
    uint64_t stamp, tokens_until_sweep;
    usec_t first_expiry; /* Of a token that is in use, on the wall clock. */
};

/* See peers.h. */
struct peers {
    char name[WORLD_NAME_MAX + 1];
    struct peer **all;
    struct departure_list *departures;
    struct connection *bridge;
    char *address; /* For players, if the bridge has given one. */
    char *trouble; /* Why the bridge has no broker. */
    bool owes_hello;
    uint64_t failures, lost;
    usec_t quiet_until, failures_quiet_until;
};

struct server {
    uv_pipe_t listener;
    char *path, *link;
    struct connection **connections;
    struct connection **sessions; /* Those that may have a request to serve. */
    struct connection **closed;
    struct request **log_readers;
    bool stirred; /* Something has happened on a connection since they were last looked at. */
    bool awaits_gap; /* A request is waiting for the tick to end. */
    bool has_output;
    usec_t quiet_until;
};

enum run_state { RUN_OPENING, RUN_BOOTING, RUN_SERVING, RUN_STOPPING, RUN_SAVING, RUN_OVER };

struct daemon {
    uv_loop_t loop;
    uv_prepare_t pump;
    uv_idle_t hurry;
    uv_async_t store_signal;
    uv_poll_t timer_poll, doorbell_poll;
    uv_signal_t signals[3];
    int timer, doorbell, lock, worker_program;
    uint64_t timer_nsec;

    const struct options *options;
    char *units_folder, *state_folder;
    struct settings settings, file_settings; /* With and without the command line. */
    enum run_state run_state;
    int exit_status;
    usec_t started_at, load_time;
    struct request **shutdown_requests;

    struct schema schema;
    char *schema_text, *declared_schema; /* The second lacks what only the save declares. */
    struct world world;
    struct editor editor;
    struct team *team;
    unsigned cores;
    uint64_t stamp, seed;
    struct store *store;
    size_t store_jobs;

    struct service **services; /* By node of the lifecycle. */
    struct lifecycle *lifecycle;
    bool lifecycle_stale, holds_stale, restarts_pending;
    struct moment lifecycle_due;
    struct shelf *old_shelves; /* Of workers that have exited, to close between ticks. */
    struct process **hooks; /* Those waiting to take an up or down turn. */
    struct request **settled; /* Unit commands to answer between ticks. */
    char **problems;
    uint64_t loads_begun, last_load;

    struct stage stage;
    struct ticker ticker;
    struct saver saver;
    struct server server;
    struct post post;
    struct sql_queue sql;
    struct keys keys;
    struct memos memos;
    struct players players;
    struct peers peers;
    struct atlas atlas;
    size_t subscriptions;
    struct watcher *watcher; /* Or null. */
    struct migration *migration; /* Either may be null. */
    struct import *import;
    size_t internal_requests; /* Unit commands that services have given, and that are not over. */
    struct journal journal;
    uint64_t journal_sequence, journal_announced;
    usec_t journal_due; /* When dropped lines are next to be reported, or 0. */
};

/* boot.c */
int daemon_open(struct daemon *d, const struct options *options, struct error *err) MUST_CHECK;
void daemon_close_world(struct daemon *d);
/* Takes the opening's schema and world in place of its own. No module may be running. */
void daemon_adopt(struct daemon *d, struct opening *o);
/* Subscriptions as a save has them: names, separated by spaces. A type may have been renamed since.
 */
struct component_set subscriptions_named(const char *names, const struct schema *schema);
char *subscriptions_text(const struct component_set *set, const struct schema *schema);
void daemon_close(struct daemon *d);

/* loop.c */
/* Runs until shutdown, and returns the exit status. */
int daemon_run(struct daemon *d);
void daemon_shut_down(struct daemon *d);
void daemon_submit(struct daemon *d, struct store_job *job);

/* inspect.c: works on a save or backup for svcctl, which is on standard input. */
int inspect_serve(const char *place);

/* migration.c. The request may be null. While a migration holds the world no tick runs and commands
 * wait; while it has frozen the world, nothing may change it. */
void migration_begin(struct daemon *d, struct request *request);
bool migration_holds_world(const struct daemon *d);
bool migration_froze_world(const struct daemon *d);
bool migration_defers_modules(const struct daemon *d);
/* Once the units have been read again: adds its part to the open reply and returns its error, or
 * null; then lets the modules start, and replies when they have. */
const char *migration_report(struct daemon *d, struct pack *p);
void migration_resume(struct daemon *d);
/* For between ticks. Returns whether it did something, as import_advance does. */
bool migration_advance(struct daemon *d);

/* import.c */
bool import_advance(struct daemon *d);
void import_cancel(struct daemon *d);
void import_pack_progress(const struct daemon *d, struct pack *p);

/* keys.c */
void keys_fill_ledger(struct daemon *d, struct ledger *ledger);
void keys_saved(struct daemon *d);
void keys_recall(struct daemon *d, const struct ledger *ledger);
void keys_cleanup(struct keys *keys);

/* memos.c. A null value removes the memo, and one that is missing reads as null or nil. */
void memo_put(struct daemon *d, const char *key, const struct pack *value);
const char *memo_bytes(struct daemon *d, const char *key);
struct frame memo_get(struct daemon *d, const char *key);
/* A sorted list of strings. */
char **memo_keys(const struct daemon *d, const char *prefix);
void memos_fill_ledger(struct daemon *d, struct ledger *ledger);
void memos_saved(struct daemon *d);
void memos_recall(struct daemon *d, struct ledger *ledger);
void memos_cleanup(struct memos *memos);

/* players.c, subscriptions.c. To advance is for between ticks, and returns whether it did
 * something. */
bool players_advance(struct daemon *d);
usec_t players_deadline(const struct daemon *d);
/* Says that those who were connected at the last save have left. */
void players_recall(struct daemon *d);
void players_cleanup(struct players *players);
bool subscriptions_advance(struct daemon *d);
usec_t subscriptions_deadline(const struct daemon *d);
/* Before the schema changes. */
void subscriptions_drop_views(struct daemon *d);

/* peers.c, exchange.c */
void peers_recall(struct daemon *d);
/* Tells workers which backlogs are full. No turn may be running. */
void peers_settle(struct daemon *d);
/* As a save begins, and when it has worked. */
void peers_saving(struct daemon *d);
void peers_saved(struct daemon *d);
/* Gives the bridge what is ready, and returns when to call it next. */
usec_t peers_serve(struct daemon *d);
void peers_pack_status(const struct daemon *d, struct pack *p);
void peers_cleanup(struct peers *peers);

/* notify.c */
/* A socket for a program's sd_notify. Returns it, and its address in *address. */
int notify_listen(char **address, struct error *err) MUST_CHECK;
/* Reads one message, and keeps its STATUS=. Returns whether it said READY=1, or -EAGAIN. */
int notify_read(int fd, char **status);

/* journal.c. A null service is the daemon. */
void journal_say(struct daemon *d, struct service *s, enum level level, const char *format, ...)
    PRINTF(4, 5);
/* One line of a service's output, subject to the rate limit. */
void journal_output(struct daemon *d, struct service *s, const char *line, size_t size);
/* Reports dropped lines that are due, and returns when to call it next. */
usec_t journal_poll(struct daemon *d, usec_t now);
/* Adds to the open array the last `count` lines after `after`, of some services or, if `only` is
 * null, of all. Returns how many. */
size_t journal_pack(struct daemon *d, struct service *const *only, uint64_t after, size_t count,
                    struct pack *p);
void journal_cleanup(struct journal *journal);

/* tick.c */
void tick_set_rate(struct world_clock *clock, double rate);
struct moment tick_moment(struct daemon *d);
/* `reason` is null if it was asked for. */
void tick_pause(struct daemon *d, const char *reason);
void tick_resume(struct daemon *d);
/* Runs `count` more ticks flat out, then answers the request, which may be null. */
void tick_step(struct daemon *d, uint64_t count, struct request *request);
/* Ends the stepping of one request, or of all if it is null. */
void tick_cancel_steps(struct daemon *d, const struct request *request, const char *why);
void tick_end_run(struct daemon *d, struct service *s);
/* Each returns whether it did something. */
bool tick_begin(struct daemon *d);
bool tick_continue(struct daemon *d);
/* When the next tick is due, in nanoseconds. */
uint64_t tick_deadline(const struct daemon *d);
/* How long after they were due all but a hundredth of the recent ticks were over. */
uint64_t tick_p99_nsec(const struct daemon *d);

/* saver.c */
/* Calls back once a save holds every change by commands and hooks so far; with `ticks`, those of
 * ticks too. The callback may run at once. */
void saver_wait(struct daemon *d, bool ticks, save_callback *callback, void *context);
/* Has the next save begin as soon as it can. */
void saver_hurry(struct daemon *d);
/* Starts a save if one is due. Between ticks only. */
void saver_poll(struct daemon *d);
usec_t saver_deadline(const struct daemon *d);
void saver_cleanup(struct saver *saver);

/* server.c */
int server_open(struct daemon *d, struct error *err) MUST_CHECK;
/* Handles the requests that have arrived and may run now. Returns whether there were any. */
bool server_serve(struct daemon *d, bool between_ticks);
void server_flush(struct daemon *d);
/* Calls off whatever is waiting or running for a client, as if each had hung up. */
void server_cancel_all(struct daemon *d);
/* Gives up the socket's name; then sends what is owed and closes every connection. */
void server_unlink(struct daemon *d);
void server_close(struct daemon *d);
