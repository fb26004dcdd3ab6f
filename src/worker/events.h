/* What the parts of a worker that react share. reactor.c runs them, inbox.c delivers events,
 * outbox.c sends them, timers.c keeps timers and says what is due, tasks.c runs steps, and waits.c
 * ends their waits. */
#pragma once

#include "ecs/lookup.h"
#include "ecs/queue.h"
#include "worker/agenda.h"
#include "worker/worker.h"

constexpr uint64_t NEVER = UINT64_MAX;
/* Rounding must not make something a tick late. */
constexpr uint64_t SLACK_NSEC = 1000;

enum { WAITS_MAX = 32, NOT_AWAITED = UINT8_MAX };

static inline entity_t queued_id(uint64_t position)
{
    return position % GENERATION_END << SLOT_BITS | ID_QUEUED;
}

struct step_entry {
    const struct component *type;
    const char *name;
    uint32_t hash;
    wd_step_function *function;
};

/* What a step has said that it waits for. */
struct wish {
    const struct component *event;
    entity_t target;
    char name[SIGNAL_NAME_MAX + 1];
};

struct stepping {
    entity_t task;
    const struct step_entry *step;
    entity_t *rows; /* Its waits from before. */
    struct wish wishes[WAITS_MAX];
    int wish_count;
    uint64_t due;
    bool timed, timeout;
    wd_event awaited[WAITS_MAX];
};

struct reactor {
    bool active,
        woken; /* It has handlers, steps or watches; and has read its rows from the world. */
    struct component_set subscriptions;
    wd_handler *handlers[COMPONENTS_MAX];
    struct lookup *by_owner[COMPONENTS_MAX], *by_target[COMPONENTS_MAX];
    const struct component **awaited_types; /* The held tables that may have waits of its own. */
    struct step_entry *steps;
    struct stepping *stepping;
    /* For each coroutine of this turn, what was being handled as it began. A coroutine does not
     * outlast a failure, so that takes the blame. */
    struct {
        entity_t key;
        uint64_t value;
    } *origins;
    struct agenda agenda;
    size_t agenda_swept; /* Its size after stale entries were last removed. */

    char *outbox;
    size_t outbox_size;
    uint64_t outbox_place, outbox_room; /* In the draft's arena. */
    const struct component *delivering;
    uint64_t position;
    uint64_t taken, last_subject; /* In this turn. */
    struct open_batch {
        entity_t row; /* Or 0. */
        bool reads;
        struct pack request;
    } open_batch;
    uint64_t batches; /* Begun in this turn. */
    uint64_t arrivals; /* See struct abroad. */
    char route[WORLD_NAME_MAX + 1]; /* The world that this turn has last sent to. */
    bool outcomes_left;
    bool fails; /* See turn_result. */
    bool spent; /* The turn has no budget, time or room for more. */
    bool halted; /* It has made a dead letter or used its ration, and must get to its commit. */
    struct type_memo {
        const struct component *type;
        const char *given;
    } memos[8];
};

/* Field `index` of a private row that is known to exist. */
#define ROW(w, type, e, component, index) \
    (*(const type *)draft_read((w)->draft, e, component, &(component)->fields[index]))
#define EDIT_ROW(w, type, e, component, index) \
    (*(type *)edit_row(w, e, component, &(component)->fields[index]))

/* private.c: the service's own rows. */
void *edit_row(wd *w, entity_t e, const struct component *component, const struct field *f);
entity_t private_spawn(wd *w, const struct component *component, entity_t owner);
/* The task type or held table of one of its own rows, or null. */
const struct component *private_type(const wd *w, entity_t e);
/* Calls `visit` for each of its own rows of a table. */
void private_each(wd *w, const struct component *component,
                  void (*visit)(wd *w, const struct component *, entity_t));
/* Appends its own rows whose owner is `e`. */
void private_owned(wd *w, const struct component *component, entity_t e, entity_t **found);
void hold_payload(wd *w, entity_t row, const struct component *event, entity_t from);
wd_event held_event(wd *w, entity_t row, const struct component *held);
/* Makes a dead letter, of an event if `event` is not null. */
void bury(wd *w, const struct component *type, const wd_event *event, const char *why);
/* Makes one of a row that it has. */
void bury_row(wd *w, entity_t row, const struct component *type, const char *why);

/* outbox.c */
const struct component *event_type(wd *w, const char *name, enum sort sort, const char *function);
struct record *outbox_add(wd *w, const struct component *event, entity_t target);
entity_t outbox_id(const wd *w, const struct record *record);
void outbox_seal(wd *w, struct turn_result *result);
void outbox_add_packed(wd *w, enum record_kind kind, uint64_t target, const struct pack *payload);
void outbox_fail(wd *w, uint64_t sequence, const char *why);
void check_signal_name(wd *w, const char *name, const char *function);

/* reactor.c */
void subscribe(wd *w, const struct component *component);

/* inbox.c */
void deliver_all(wd *w);
static inline bool for_this_service(const wd *w, const struct component *type, uint64_t position)
{
    uint64_t to = queue_header(&w->world, type, position, QUEUED_TO);
    return !to || to == w->rights.realm;
}
/* Notes what is being handled, so that a crash can be blamed on it. Returns false if it is
 * condemned. */
static inline bool take_up(wd *w, uint64_t subject)
{
    w->control->blame.subject = w->reactor->last_subject = subject;
    w->reactor->halted |= ++w->reactor->taken == w->order.ration || subject == w->order.condemned;
    return subject != w->order.condemned;
}
/* Counts it as an iteration, once it has been handled. */
void put_down(wd *w);

/* timers.c */
uint64_t due_after(wd *w, double seconds, const char *function);
void agenda_add(wd *w, entity_t row, uint64_t due, uint32_t tie);
void agenda_add_timer(wd *w, const struct component *held, entity_t row);
void agenda_run(wd *w);

/* tasks.c */
enum { MODE_ALL = 1, MODE_TIMEOUT = 2, MODE_HAS_ROWS = 4 };
#define TASK_TIE(task) (entity_slot(task) | 1U << 31)

/* Runs the task's next step if what it waits for has happened. `due` says that its time has come.
 */
void task_wake(wd *w, const struct component *type, entity_t task, bool due);
void task_check_step(wd *w, const struct component *type, entity_t task);
struct stepping *need_step(wd *w, const char *function);
void task_end(wd *w, entity_t task, enum task_outcome outcome);

/* waits.c */
void waits_find(wd *w, entity_t task, entity_t **rows);
/* How many of the rows are part of the present wait, and how many of those are over. */
void waits_count(wd *w, const entity_t *rows, int *wanted, int *over, int *first);
/* Makes the task's rows match what its step wished for. */
void waits_settle(wd *w, struct stepping *s);
void waits_notice(wd *w, const struct component *held);
int waits_wish(wd *w, struct stepping *s, const struct component *event, entity_t target,
               const char *name);
/* `parts` is a growable array that goes with the event, or null. Returns whether a wait took it. */
bool waits_deliver(wd *w, const struct component *type, const wd_event *event, const char *parts);
void waits_arm(wd *w, entity_t row);
/* Ends the waits whose markers or tasks' ends were lost in a gap. */
void waits_recover(wd *w, const struct component *held, entity_t row);

/* batches.c */
void batches_close(wd *w);
/* Whether outcomes are waiting. */
bool batches_arrived(wd *w);
void batches_run(wd *w);

/* watch.c */
void watch_gather(wd *w);
