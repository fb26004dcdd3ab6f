/* The parts of a schema that worldd adds: the hidden fields of events and tasks, the tables that
 * hold events for later, and its own events. Any thread. */
#pragma once

#include "schema/schema.h"

/* The hidden fields come first, in these orders. A signal's name is the first of its payload. */
enum { QUEUED_SEQUENCE, QUEUED_TARGET, QUEUED_TO, QUEUED_HEADER };
enum { TASK_OWNER, TASK_DUE, TASK_STEP, TASK_MODE };
enum {
    HELD_OWNER,
    HELD_TARGET,
    HELD_ROLE,
    HELD_DUE, /* From here on for timers. */
    HELD_START,
    HELD_PERIOD,
    HELD_COUNT,
    HELD_ORDER,
    HELD_ARMED, /* From here on for a task's waits. */
    HELD_FULL,
    HELD_INDEX,
    HELD_HEADER,
};
static_assert((int)TASK_OWNER == (int)HELD_OWNER, "a private row's owner is its first field");

enum role { ROLE_TIMER, ROLE_WAIT, ROLE_LETTER, ROLE_BATCH };

#define HELD_SUFFIX "_held"
enum { SIGNAL_NAME_MAX = 31, PLAYER_NAME_MAX = 63, WORLD_NAME_MAX = 63 };

/* An id in the world's own block stands for an event that is being sent or delivered, or for a
 * task that is not in this world. */
enum { ID_OUTGOING = 1, ID_QUEUED, ID_NO_TASK };

/* These have the first ids of every running schema. Each event's held table follows it. */
enum builtin {
    BUILTIN_SERVICE_CHANGED = 0,
    BUILTIN_SERVICE_REQUEST = 2,
    BUILTIN_TASK_ENDED = 4,
    BUILTIN_SQL_DONE = 6,
    BUILTIN_PLAYER_LOGIN = 8,
    BUILTIN_PLAYER_CONNECTED = 10,
    BUILTIN_PLAYER_LEFT = 12,
    BUILTIN_ENTITY_ARRIVED = 14,
    BUILTIN_SEND_FAILED = 16,
    BUILTIN_CHANGE = 18, /* Rows of a watched component were added, changed or removed. */
    BUILTIN_ARMED, /* Marks the place in the stream from which a task's wait counts. */
    BUILTIN_LETTER, /* Beside a held event that is a dead letter. */
    BUILTIN_BATCH, /* Beside one that stands for SQL, until its outcome is handled. */
    BUILTIN_PART, /* See ecs/parts.h. */
    BUILTIN_COROUTINE, /* The task of a Lua coroutine, which ends with its worker. */
    BUILTIN_COUNT,
};

enum task_outcome { TASK_DONE, TASK_FAILED, TASK_CANCELLED, TASK_GONE };
enum change_kind { ROWS_ADDED, ROWS_CHANGED, ROWS_REMOVED, ROWS_ALL };

/* The payloads, as `struct field`.packed lays them out. */
struct change_payload {
    uint64_t component; /* Its name's hash. */
    uint64_t rows; /* 64 rows from the event's target on; for ROWS_REMOVED, just the target. */
    uint8_t kind;
};

enum { LETTER_SERVICE, LETTER_ERROR, LETTER_TICK };
enum { BATCH_ORDER, BATCH_STATE };
enum batch_state { BATCH_PENDING, BATCH_DONE, BATCH_FAILED };
enum { PART_OWNER, PART_NEXT, PART_INDEX, PART_BYTES };

/* Call it on an empty schema. */
void schema_add_builtins(struct schema *schema);
/* The stored text of the hidden fields that a user's section of this sort gets. */
const char *hidden_fields_text(enum sort sort);
/* Adds the table that holds the event's timers, waits and dead letters. */
void schema_add_held(struct schema *schema, const struct component *event);
/* That table, or null; and the reverse. */
const struct component *schema_held(const struct schema *schema, const struct component *event);
const struct component *schema_held_event(const struct schema *schema,
                                          const struct component *held);

/* What the daemon knows a module's step by. `step` is the value of TASK_STEP. */
static inline uint64_t step_key(const struct component *task, uint32_t step)
{
    return task->name_hash ^ step;
}

/* Writes a world's name in lower case to WORLD_NAME_MAX + 1 bytes. */
int world_name_read(msgpack_object given, bool or_all, char *name, struct error *err) MUST_CHECK;
/* Whether the type may be sent to another world. */
int event_check_leaves(const struct component *event, struct error *err) MUST_CHECK;
