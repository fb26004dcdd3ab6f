/* How the daemon and a worker talk.
 *
 * Turns go through a shared control block, which costs no system call while the other side is
 * awake. Set-up, SQL and the outcome of provision go through a socket, as msgpack maps:
 *
 *   daemon: { name, schema, seed, threads, world_max, memory_max, module, writes, writes_origin,
 *             config: [[key, value, origin]], scripts: [name], assets: [name] }
 *   worker: the request of a store job, answered by its result
 *   worker: { ready: true, hooks, systems: [name], steps: [key], asked: [key], unread: [key] }
 *   worker: { failed: message, outcome }
 *
 * The daemon trusts nothing that a worker writes: it copies, then checks. */
#pragma once

#include "base/bell.h"
#include "base/clock.h"
#include "ecs/changes.h"

/* A worker's descriptors. The module is followed by the other scripts, if it is one, and the
 * assets. */
enum {
    FD_CHANNEL = 3,
    FD_CONTROL,
    FD_DOORBELL,
    FD_INDEX,
    FD_WORLD,
    FD_SHELVES,
    FD_DRAFT,
    FD_MODULE,
    FD_ASSETS
};

constexpr uint64_t CHANNEL_MESSAGE_MAX = 16 * MIB;

enum hook {
    HOOK_PROVISION,
    HOOK_POPULATE,
    HOOK_UP,
    HOOK_TURN,
    HOOK_EVENTS, /* Only the handlers of a turn, for a call while the world is paused. */
    HOOK_DOWN,
    HOOK_DEINIT,
    HOOK_COUNT
};

extern const char *const hook_names[HOOK_COUNT];

enum outcome {
    OUTCOME_DONE = 1,
    OUTCOME_FAILED,
    OUTCOME_REFUSED, /* The module or its settings are wrong, so a restart cannot help. */
    OUTCOME_CRITICAL,
    OUTCOME_CRASHED,
};

enum { CURSORS_MAX = 16, SYSTEMS_MAX = 256, FRAMES_MAX = 24, ASSETS_MAX = 1024 };

/* What a service keeps outside components. It is committed and saved with the turn. */
struct progress {
    uint64_t draws;
    uint64_t cursor; /* The sequence of the last event that it is done with. */
    uint64_t changes_cursor; /* The same for worldd_Change, which only ticks move. */
    uint64_t lost; /* How many were dropped unseen since it was last told. */
    uint64_t lost_changes; /* Of those, the worldd_Change events since its last tick. */
    uint64_t timers; /* How many timers and batches it has begun, to keep them in order. */
    struct cursor {
        uint32_t pass, slot; /* A hash of the pass's name, or 0, and where it goes on. */
    } cursors[CURSORS_MAX];
};

/* What a worker is in the middle of handling: an event by its sequence, or a timer or task by its
 * id. */
constexpr uint64_t SUBJECT_ROW = (uint64_t)1 << 63;

struct blame {
    uint64_t subject; /* Or 0. */
    uint64_t others; /* How many subjects before it are as likely to be at fault. */
};

constexpr uint64_t OUTBOX_MAX = 256 * MIB;

struct turn_order {
    uint16_t hook;
    uint16_t crowded; /* Whether its stage has many more turns than there are cores. */
    uint32_t lease_first, lease_step;
    uint32_t spin_nsec; /* How long to poll for the next order before sleeping. */
    uint64_t stamp, tick, time_nsec;
    double dt;
    uint64_t sequence; /* Of the newest event. */
    uint64_t swept; /* By all turns of the last tick, which share the cache. */

    uint64_t suspect; /* The subject that failed the turn before. */
    uint64_t condemned; /* One that failed twice, to make a dead letter of; see `verdict`. */
    uint64_t ration; /* The most subjects to handle, or 0 for any number. */
    usec_t watchdog;
    usec_t budget_time;
    uint64_t budget_iterations;
    struct bank_grant bank;
    struct progress progress;
};

struct turn_result {
    uint32_t outcome;
    uint8_t has_outcomes; /* Of SQL, that wait for its next turn. */
    uint8_t ends_run;
    uint8_t departs; /* It has records for other worlds. */
    uint8_t fails; /* Once the turn is committed, with the message in its last words. */
    uint8_t shared; /* It used its helper threads. */
    uint64_t nsec, draft_size;
    uint64_t swept; /* The bytes that its row-local systems read. */
    struct change_place changes;
    uint64_t outbox, outbox_size; /* Its records, in the draft's arena. */
    uint64_t wake_nsec; /* The world time at which a timer or task is next due. */
    struct blame blame; /* In case the daemon refuses the changes. */
    struct component_set subscriptions; /* Events, and components whose changes it watches. */
    struct progress progress;
};

/* Why a worker ended. It writes this as it dies. */
struct last_words {
    char message[1024];
    char system[64];
    int32_t signal;
    uint32_t frame_count;
    struct stack_frame {
        uint64_t offset; /* In the module, or 0 for a frame outside it. */
        char name[88];
    } frames[FRAMES_MAX];
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each side has its own cache lines. */
struct control {
    alignas(64) struct bell ordered;
    _Atomic uint32_t cancelled;
    _Atomic uint32_t daemon_asleep;
    struct turn_order order;

    alignas(64) _Atomic uint32_t finished; /* The ring that `result` answers. */
    struct turn_result result;

    alignas(64) uint64_t fence;
    volatile struct blame blame;
    char verdict[301];
    uint64_t scripts_used[ASSETS_MAX / 64]; /* Those that were required. */
    _Atomic uint64_t system_nsec[SYSTEMS_MAX];
    struct last_words last_words;
};

/* Maps the control block in `fd`, or returns null. */
struct control *control_map(int fd);
void control_unmap(struct control *control);

/* The daemon's side. Each order has the next `ring`. control_finished says whether that
 * turn is over; with `sleeping`, the worker will write to the doorbell when it is. */
void control_order(struct control *control, uint32_t ring, const struct turn_order *order);
bool control_finished(struct control *control, uint32_t ring, bool sleeping);

/* The worker's side. control_finish is safe in a signal handler. */
uint32_t control_wait(struct control *control, uint32_t seen, struct turn_order *order);
bool control_intact(const struct control *control, uint32_t ring, const struct turn_order *order);
void control_finish(struct control *control, uint32_t ring, const struct turn_result *result);
