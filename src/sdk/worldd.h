/* worldd.h: all that a service module needs. worldd-sdk(3) is the guide.
 *
 *   cc -shared $(pkg-config --cflags worldd) crops.c -o crops.so
 *
 * A module runs in a process of its own. Its static variables last as long as that process; they
 * are not saved and not rolled back, so anything that matters belongs in components.
 *
 * Call these functions from the thread that called your hook. A mistake in a call, such as an
 * unknown name or the wrong hook, fails the service with a message that names the fix. */
#ifndef WORLDD_H
#define WORLDD_H

#if __STDC_VERSION__ < 202311L
#error "modules are C23: build with the flags of pkg-config --cflags worldd"
#endif

#include <stddef.h>
#include <stdint.h>

/* Changes when modules must be rebuilt. The daemon refuses a module built for another. */
#define WD_ABI 2

#define WD_API __attribute__((visibility("default")))
#define WD_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

/* The running service. */
typedef struct wd wd;

/* An entity's id. It is never 0, never reused, and exact as a double. */
typedef uint64_t wd_entity;

/* Stands for the entity when a resource is read or written. */
#define WD_WORLD ((wd_entity)0)

/* ---- Hooks ----
 * Define those that you need. Provision and deinit run beside the tick and cannot touch the world.
 * The others are turns: all that one does takes effect when it returns, or none of it. */

/* First, in every new process: read settings, use SQL, and call wd_each. */
WD_API void wd_provision(wd *w);
/* Once in a world's life, before the service first comes up. */
WD_API void wd_populate(wd *w);
/* Each time the service comes up. */
WD_API void wd_up(wd *w);
/* Every tick, before the systems given to wd_each. */
WD_API void wd_turn(wd *w);
/* Before its handlers, if `count` events for the service were dropped from its full inbox. */
WD_API void wd_gap(wd *w, uint64_t count);
/* When the service is stopped or reloaded while all that it requires is up. */
WD_API void wd_down(wd *w);
/* Last, unless the process died. It also follows a provision that failed or was cancelled. */
WD_API void wd_deinit(wd *w);

/* ---- Systems ----
 * A system is a loop over the entities that match its terms. Each term with a field becomes an
 * array of rows.count values, named after the field unless a fourth argument names it:
 *
 *   WD_SYSTEM(move, WD_WRITE(float, Position, x), WD_READ(float, Velocity, x, speed))
 *   {
 *       for (int i = 0; i < rows.count; i++)
 *           x[i] += speed[i] * (float)rows.dt;
 *   }
 *
 * C types: bool, int8_t to uint64_t, float, double, wd_entity, uint8_t for an enum, WD_STRING(N)
 * for string(N), and float[3] for f32[3]. A resource's field is a pointer to its one value.
 * Every term in the module is checked against the schema and Writes= at provision. */

typedef struct wd_rows {
    int count;
    double dt; /* As wd_dt. */
} wd_rows;

/* A row-local system: row i's results depend only on row i, resources and variables that do not
 * change meanwhile. Rows come in any order and number, on several threads, some more than once, and
 * consecutive systems share one trip through memory. Takes 1 to 24 terms. */
#define WD_SYSTEM(name, ...) WD_SYSTEM_(name, __VA_ARGS__)

/* A system that may do anything: it gets `w`, and rows in a fixed order on one thread. It does not
 * visit entities that came to match after it began. One that stops matching is skipped, unless it
 * is among the rows of the current call. */
#define WD_PASS(name, ...) WD_PASS_(name, __VA_ARGS__)

/* Terms. Entities must have the component; WD_WRITE also needs it in the unit's Writes=. */
#define WD_READ(type, component, ...) WD_TERM_(READ, type, component, __VA_ARGS__, __VA_ARGS__, )
#define WD_WRITE(type, component, ...) WD_TERM_(WRITE, type, component, __VA_ARGS__, __VA_ARGS__, )
#define WD_WITH(component) WD_TERM_(WITH, char, component, , , )
/* Entities must lack the component. */
#define WD_WITHOUT(component) WD_TERM_(WITHOUT, char, component, , , )
/* A read-only array that is null in calls whose rows lack the component. */
#define WD_OPTIONAL(type, component, ...) \
    WD_TERM_(OPTIONAL, type, component, __VA_ARGS__, __VA_ARGS__, )
/* An array of the rows' entities. */
#define WD_ID(name) WD_TERM_(ID, wd_entity, , , name, )

/* The entity has gained the component, or has gained it or had a value of it changed, since the
 * service's last turn. The service's own changes count, in its next turn. All rows match at
 * first, and after changes were lost from a full inbox. Not for wd_resume. */
#define WD_ADDED(component) WD_TERM_(ADDED, char, component, , , )
#define WD_CHANGED(component) WD_TERM_(CHANGED, char, component, , , )

/* UTF-8 text of at most `bytes` bytes, and its terminator. */
#define WD_STRING(bytes) char[(bytes) + 1]

typedef struct wd_system wd_system;

/* Runs the system every turn, in the order of these calls. Provision only. */
WD_API void wd_each(wd *w, wd_system *system);
/* Runs the system now. Turns only. */
WD_API void wd_run(wd *w, wd_system *system);
/* Runs a WD_PASS from where it last stopped until Budget= is used up; each row is an iteration,
 * and each call visits at least one. Returns true if it reached the last row, and then starts over
 * next time. It may visit entities that came to match meanwhile. The position is saved and rolled
 * back. Turns only; at most 16 passes a service. */
WD_API bool wd_resume(wd *w, wd_system *pass);
/* Counts one iteration, and returns true if the turn has used up its Budget=. Cheap enough for a
 * hot loop: `while (!wd_exhausted(w))` runs 500 times under Budget=500 iterations. Stepped and
 * batch runs ignore a Budget= that is a time, so the loop must also end when its work does. */
WD_API bool wd_exhausted(wd *w);

/* ---- Entities ----
 * Turns only. A turn sees its own changes at once. Given a dead entity, these do nothing and
 * return false, 0 or null. */

/* Returns a new entity. `what` names prefabs and components, separated by spaces, whose components
 * must all be in Writes=. A prefab wins over a component of exactly the same name. */
WD_API wd_entity wd_spawn(wd *w, const char *what);
/* The entity must have a component that is in Writes=. */
WD_API bool wd_despawn(wd *w, wd_entity e);
WD_API bool wd_alive(wd *w, wd_entity e);
/* Whether the entity has every component in `what`. */
WD_API bool wd_has(wd *w, wd_entity e, const char *what);
/* Adds prefabs and components as wd_spawn does. A component that the entity already has keeps its
 * values, except those that a prefab sets. */
WD_API bool wd_add(wd *w, wd_entity e, const char *what);
/* Removes components, and those of prefabs, which must be in Writes=. Returns whether the entity
 * had any. */
WD_API bool wd_remove(wd *w, wd_entity e, const char *what);
/* How many entities have every component in `what`. */
WD_API size_t wd_count(wd *w, const char *what);

/* ---- Fields of one entity ----
 * Declare the fields once in a file, with WD_READ and WD_WRITE terms. Then use them in turns:
 *
 *   WD_FIELDS(WD_READ(float, Weather, rain), WD_WRITE(int32_t, Health, hp));
 *   wd_set(w, e, Health, hp, wd_get(w, WD_WORLD, Weather, rain) > 5 ? 0 : 10);
 *
 * Pointers last until the turn ends. They are null if the entity is dead or lacks the component. */
#define WD_FIELDS(...) WD_EACH_(WD_FIELD_, __VA_ARGS__) extern const int wd_abi

/* The value, or 0 if there is none. Not for arrays and strings. */
#define wd_get(w, e, component, field) \
    __extension__({ \
        const wd_type_##component##_##field *wd_found = wd_peek(w, e, component, field); \
        wd_found ? *wd_found : (wd_type_##component##_##field)0; \
    })
/* Sets the value and returns whether there was one to set. Not for arrays and strings. */
#define wd_set(w, e, component, field, value) \
    __extension__({ \
        wd_type_##component##_##field wd_new = (value), \
                                      *wd_place = wd_edit(w, e, component, field); \
        wd_place ? (*wd_place = wd_new, true) : false; \
    })
/* The same for a string. Text that does not fit fails the turn; it is never cut. */
#define wd_set_text(w, e, component, field, text) \
    wd_field_set_text(w, e, &wd_writable_##component##_##field, text)
/* A pointer for reading. It may miss later writes. */
#define wd_peek(w, e, component, field) \
    ((const wd_type_##component##_##field *)wd_field_read(w, e, &wd_field_##component##_##field))
/* A pointer for reading and writing. */
#define wd_edit(w, e, component, field) \
    ((wd_type_##component##_##field *)wd_field_write(w, e, &wd_writable_##component##_##field))
/* A pointer to the value as it was when the turn began. */
#define wd_published(w, e, component, field) \
    ((const wd_type_##component##_##field *)wd_field_published(w, e, \
                                                               &wd_field_##component##_##field))

/* The number of an enum's value, as in wd_enum(w, "Crop.kind", "wheat"). Any hook. */
WD_API uint8_t wd_enum(wd *w, const char *field, const char *name);

/* ---- Events, signals and timers ----
 * A turn first handles the outcomes of its SQL, then the events that have come, in the order in
 * which they were sent, and then the timers and tasks that are due. Each counts as an iteration of
 * Budget=; what does not fit waits, as does what is left after half of WatchdogSec=. Sending and
 * handling are part of the turn, so each event takes effect exactly once.
 *
 * Declare an event's fields with WD_FIELDS. Use them on its id as on an entity. */

typedef struct wd_event {
    wd_entity id; /* For its fields. It lasts until the handler returns. */
    wd_entity target; /* Or 0 for a broadcast. */
    const char *type;
    const char *name; /* A signal's, or "". */
    uint64_t sequence; /* 0 for a timer's. */
} wd_event;

typedef void wd_handler(wd *w, const wd_event *event);

/* Handles every event or signal of a type that is sent from when the service first comes up, also
 * while it is down. One that fails the turn twice becomes a dead letter. Provision only.
 *
 * Of the signals to one entity under one name, a turn gets only the last, and none if the entity is
 * dead. Under a Budget=, that holds among the next 16,384 of a type. */
WD_API void wd_on(wd *w, const char *type, wd_handler *handler);
/* Sends an event with its default values. Later stages get it in this tick, and the rest in the
 * next. Returns an id on which its fields can be set until the turn ends. Turns only, as all that
 * follow. */
WD_API wd_entity wd_emit(wd *w, const char *type, wd_entity target);
/* The same for a signal on an entity. The name has at most 31 bytes. */
WD_API wd_entity wd_signal(wd *w, const char *type, wd_entity e, const char *name);
/* Answers `svcctl call` with a number, string or nullptr, or an error. The first answer counts. */
#define wd_reply(w, event, value) wd_reply_value(w, event, (wd_value[]){ WD_VALUE_(1, value) }[0])
WD_API void wd_refuse(wd *w, const wd_event *event, const char *format, ...) WD_PRINTF(3);
/* Asks for a unit to "start", "stop", "restart" or "reload". The event ServiceChanged tells of it,
 * and the log of a refusal. */
WD_API void wd_request(wd *w, const char *action, const char *unit);
/* Once this turn is committed, ends a run of `worldd --ticks` after this tick, and pauses any
 * other.
 */
WD_API void wd_end_run(wd *w);

/* Hands this service's own handler an event `after` seconds of world time from now, and then
 * `every` so many if that is not 0. Timers do not drift, wait for a service that is down, and when
 * due together fire in the order in which they were set. Despawning `target` cancels it. Returns
 * its id, on which the event's fields can be set. */
WD_API wd_entity wd_timer(wd *w, const char *type, wd_entity target, double after, double every);
/* Ends one of this service's timers or tasks. Returns false if it had ended already. */
WD_API bool wd_cancel(wd *w, wd_entity id);

/* ---- Tasks ----
 * A task is a row of a [Task] type, whose fields are its locals, and the name of its next step. A
 * step says what to wait for and returns where to go on:
 *
 *   static wd_next sow(wd *w, const wd_task *task)
 *   {
 *       wd_sleep(w, 3600);
 *       return wd_first("harvest");
 *   }
 *
 * A task that is waiting costs no time. wd_alive tells whether one is running. */

typedef struct wd_task {
    wd_entity id; /* For its fields. */
    wd_entity owner;
    int fired; /* The first of its waits that is over, or -1. */
    bool timed_out; /* It had other waits, and they were not over when it was due to run. */
} wd_task;

typedef struct wd_next {
    const char *step;
    bool all;
} wd_next;

typedef wd_next wd_step_function(wd *w, const wd_task *task);

/* Names a step, as in wd_step(w, "Farm.sow", sow). Saved tasks find it by that name, so a
 * module that lacks the name of a waiting task's step does not come up. A function may have several
 * names. Provision only. */
WD_API void wd_step(wd *w, const char *name, wd_step_function *function);
/* Starts a task at a step, to run as soon as tasks next do. Despawning `owner`, which may be 0, or
 * the end of a task that is its owner, cancels it. Returns 0 if the owner is dead. */
WD_API wd_entity wd_start(wd *w, const char *step, wd_entity owner);
/* The same for an owner that is not 0, unless it has such a task of this service already; then it
 * returns that. */
WD_API wd_entity wd_ensure(wd *w, const char *step, wd_entity owner);

/* These are for steps. Each wd_await returns the number of its wait, and the same number for the
 * same wait; a step may have 32. Waits begin when the step returns, so it misses what it sent
 * itself. A wait outlasts its target: make that the task's owner, or add a timeout. */

/* Waits for world time. Beside other waits under wd_first, it is their timeout. */
WD_API void wd_sleep(wd *w, double seconds);
/* Goes on after this time even under wd_all. A step cannot both sleep and time out. */
WD_API void wd_timeout(wd *w, double seconds);
/* Waits for the next event of a type that is aimed at `target`, or for a broadcast if that is 0. */
WD_API int wd_await_event(wd *w, const char *type, wd_entity target);
/* The first wait makes the task a reader of that signal. It never sees a write from before that,
 * sees each at most once, and gets the last that came while it was doing something else. */
WD_API int wd_await_signal(wd *w, const char *type, wd_entity e, const char *name);
/* Waits for a task to end. That gives the event TaskEnded, with its `outcome`, which is "gone"
 * for 0 and for one that had ended before. */
WD_API int wd_await_task(wd *w, wd_entity task);
/* What ended a wait of the step before, or null if nothing did. */
WD_API const wd_event *wd_awaited(wd *w, int wait);

/* What a step returns: go on when the first wait is over, or all are; with none, in the next tick.
 */
static inline wd_next wd_first(const char *step)
{
    return (wd_next){ step, false };
}

static inline wd_next wd_all(const char *step)
{
    return (wd_next){ step, true };
}

static inline wd_next wd_done(void)
{
    return (wd_next){ nullptr, false };
}

/* Ends the task as failed, with a log line and a dead letter. The turn goes on. */
WD_API wd_next wd_error(wd *w, const char *format, ...) WD_PRINTF(2);

/* ---- Lookups ----
 * These put up to `most` entities in `found`, and return how many there are in all. They see the
 * turn's own changes, also through a pass's arrays and through the last 16 pointers that wd_edit or
 * wd_set took to such fields. For an older pointer, call wd_edit again. Turns only. */

/* Those whose field, which has `index` in the schema, equals a number or string. In slot order. */
#define wd_find(w, component, field, value, found, most) \
    wd_field_find(w, &wd_field_##component##_##field, (wd_value[]){ WD_VALUE_(1, value) }[0], \
                  found, most)

/* Makes wd_removed work for a component. Provision only. */
WD_API void wd_watch(wd *w, const char *component);
/* Those that have lost the component, or were despawned with it, since the service's last turn. */
WD_API size_t wd_removed(wd *w, const char *component, wd_entity *found, size_t most);

typedef struct wd_space wd_space;

/* A grid over two f32 or f64 fields of one component, as in "Position.x", "Position.y". `cell`
 * should be near the usual search radius. `with`, unless null, names components that those found
 * must have too; it spends no time on the others. Provision only. */
WD_API wd_space *wd_space_new(wd *w, const char *x, const char *y, double cell, const char *with);
/* In slot order. Edges count as inside. */
WD_API size_t wd_in_radius(wd *w, wd_space *space, double x, double y, double radius,
                           wd_entity *found, size_t most);
WD_API size_t wd_in_box(wd *w, wd_space *space, double x0, double y0, double x1, double y1,
                        wd_entity *found, size_t most);
/* Those within `radius` of a segment, in order along it. */
WD_API size_t wd_on_segment(wd *w, wd_space *space, double x0, double y0, double x1, double y1,
                            double radius, wd_entity *found, size_t most);
/* The `most` nearest within `radius`, which may be infinite, nearest first. Returns how many it
 * put. */
WD_API size_t wd_nearest(wd *w, wd_space *space, double x, double y, double radius,
                         wd_entity *found, size_t most);
/* Offers those within `radius` to `accept`, nearest first, and returns the one that it accepts, or
 * 0. `accept` may search too, but must not move, add or remove what the space holds. */
WD_API wd_entity wd_nearest_where(wd *w, wd_space *space, double x, double y, double radius,
                                  bool (*accept)(void *context, wd_entity e), void *context);

/* ---- Other worlds ----
 * Worlds that are joined by worldd-bridge(8) have names. What a turn sends is saved with it, waits
 * for as long as it must, and takes effect once, in the order in which it was sent. What the other
 * world cannot take, or what finds the backlog full, gives the event SendFailed here. Turns only.
 */

/* As wd_emit, for the world of that name, or with "all" for every other that this one has met.
 * `target` and entity fields go as they are, so they must be ids of that world. */
WD_API wd_entity wd_emit_to(wd *w, const char *world, const char *type, wd_entity target);
/* Moves a group of entities as this turn is committed, with their components, tasks and timers.
 * Each needs a component that is in Writes=; one that is dead or gone by then is left out. They get
 * new ids, and EntityArrived is sent for each. References within the group follow, and others
 * become 0. */
WD_API void wd_send(wd *w, const char *world, const wd_entity *entities, size_t count);
/* Whether the backlog for that world, or with "all" for any, has reached BacklogMax=. */
WD_API bool wd_backlog_full(wd *w, const char *world);
/* This world's name, or "" if it has never had a bridge. */
WD_API const char *wd_world_name(wd *w);

/* ---- Time and chance ---- Turns only. */

/* The number of this tick, from 1. In populate, up and down it is that of the last tick. */
WD_API uint64_t wd_tick(wd *w);
/* Seconds of world time at the end of that tick. */
WD_API double wd_time(wd *w);
/* Seconds of world time from one turn to the next: a tick, or IntervalSec= if that is longer. */
WD_API double wd_dt(wd *w);
/* The next value of the service's own stream, which follows from the world's seed and the unit's
 * name, and is saved and rolled back: 64 bits, a number in [0, 1), or one in [0, limit). */
WD_API uint64_t wd_random_bits(wd *w);
WD_API double wd_random(wd *w);
WD_API uint64_t wd_random_below(wd *w, uint64_t limit);

/* ---- Settings and assets ---- Any hook. */

/* A key of the unit's [Config], or `fallback` if it is not set. A value of the wrong form fails the
 * service, naming its file and line. Text lasts as long as the process. */
WD_API const char *wd_config_text(wd *w, const char *key, const char *fallback);
WD_API double wd_config_number(wd *w, const char *key, double fallback);
WD_API int64_t wd_config_integer(wd *w, const char *key, int64_t fallback);
WD_API bool wd_config_bool(wd *w, const char *key, bool fallback);
/* Reads a duration such as "1min 30s". */
WD_API double wd_config_seconds(wd *w, const char *key, double fallback);
/* Fails the service with the key's file and line, and `why`. It is not restarted. */
WD_API __attribute__((noreturn)) void wd_config_reject(wd *w, const char *key, const char *why);

/* The unit's name, such as "herd@north.service". */
WD_API const char *wd_name(wd *w);

/* A file of the unit's Assets=, as it was when the service was started or reloaded. It is
 * read-only, has a zero byte after `size`, and lasts as long as the process. */
typedef struct wd_file {
    const char *name, *data;
    size_t size;
} wd_file;

/* By its path from the world's folder. */
WD_API const wd_file *wd_asset(wd *w, const char *name);
/* In the order of Assets=, and by name within a folder or pattern. Null past the last. */
WD_API const wd_file *wd_asset_at(wd *w, size_t index);

/* A header such as [Building mill], whose key is null, or an assignment under one. */
typedef struct wd_line {
    const char *origin; /* "file:number" */
    const char *section, *name; /* The header's first word, and the rest or "". */
    const char *key, *value; /* The value has lost its comment, and quotes round the whole. */
} wd_line;

/* Reads an asset in the syntax of unit files. The lines end with one whose origin is null, and last
 * as long as the process. Provision only. */
WD_API const wd_line *wd_lines(wd *w, const wd_file *file);
/* Fails the service with the line's place and key. At a reload, the old process goes on. */
WD_API __attribute__((noreturn)) void wd_reject(wd *w, const wd_line *line, const char *format, ...)
    WD_PRINTF(3);
/* These read `text`, which is from the line, or reject it. */
WD_API double wd_as_number(wd *w, const wd_line *line, const char *text);
WD_API int64_t wd_as_integer(wd *w, const wd_line *line, const char *text, int64_t least,
                             int64_t most);
WD_API bool wd_as_bool(wd *w, const wd_line *line, const char *text);
WD_API double wd_as_seconds(wd *w, const wd_line *line, const char *text);
/* Its index, in any letter case, among names that end with null. */
WD_API size_t wd_as_choice(wd *w, const wd_line *line, const char *text, const char *const *names);
/* Its parts between any of the `separators`, trimmed, and then null. Provision only. */
WD_API const char *const *wd_as_list(wd *w, const wd_line *line, const char *text,
                                     const char *separators);

/* ---- Logging and failing ---- Any hook. */

/* Writes a line to the service's log, as stdout and stderr do. */
WD_API void wd_log(wd *w, const char *format, ...) WD_PRINTF(2);
WD_API void wd_warn(wd *w, const char *format, ...) WD_PRINTF(2);
/* Fails the service with this message and discards the turn. Restart= decides what follows. */
WD_API __attribute__((noreturn)) void wd_fail(wd *w, const char *format, ...) WD_PRINTF(2);
/* Like wd_fail, and also restarts every other service from the committed world. */
WD_API __attribute__((noreturn)) void wd_critical(wd *w, const char *format, ...) WD_PRINTF(2);
/* Whether the start was called off. A long provision should check, and return early. */
WD_API bool wd_cancelled(wd *w);

/* ---- SQL ----
 * A statement takes up to 23 arguments, which are bound to its ? marks: integers, floating point,
 * strings, nullptr and wd_blob. */

typedef enum wd_sql_type { WD_NULL, WD_INTEGER, WD_REAL, WD_TEXT, WD_BLOB } wd_sql_type;

/* A number fills both `integer` and `real`. `text` is terminated, and "" for what is not text. */
typedef struct wd_value {
    wd_sql_type type;
    int64_t integer;
    double real;
    const char *text;
    size_t size;
} wd_value;

/* A result. It lasts until the next wd_sql, or the end of the hook or turn. */
typedef struct wd_table {
    size_t rows, columns;
    const wd_value *cells;
    const char *const *names; /* Of the columns. */
    uint64_t serial;
} wd_table;

/* Provision and deinit only, as is the next: they block, and a failure fails the service.
 * Runs `statements` as one transaction, unless this world has already had the service's migration
 * of this number. Number them from 1, call them in order, and never change one that has run: that
 * fails the service. */
WD_API void wd_migrate(wd *w, int number, const char *statements);
/* Runs one statement. Reads see the last save, and a write is durable when it returns. */
#define wd_sql(w, ...) wd_sql_values(w, WD_VALUES_(__VA_ARGS__))

/* Begins a batch of statements that run after the turn, all or none, and are saved together with
 * it. A failure does not undo the turn, so debit first and credit on the outcome.
 *
 * The outcome comes to this service's handler for `type`, as an event aimed at `target`; set that
 * event's fields on the id that this returns. With a null type the event is SqlDone. A failure that
 * no handler or task gets becomes a dead letter and fails the service. Turns only. */
WD_API wd_entity wd_batch(wd *w, const char *type, wd_entity target);
/* Adds a statement to the batch that this handler, step or hook has begun last. */
#define wd_queue(w, ...) wd_queue_values(w, WD_VALUES_(__VA_ARGS__))
/* Like a batch of one statement, but it only reads, sees the last save, and holds up no write. */
#define wd_query(w, type, target, ...) wd_query_values(w, type, target, WD_VALUES_(__VA_ARGS__))
/* For steps: waits for the outcome of a batch or query. */
WD_API int wd_await_sql(wd *w, wd_entity batch);

typedef struct wd_result {
    const char *error; /* Null if it worked. */
    int64_t changes; /* Rows that were inserted, updated or deleted. */
    int64_t rowid; /* Of the last row that was inserted, or 0. */
    wd_table table; /* From the last statement that returns columns. */
} wd_result;

/* For the event that a handler or wd_awaited has. It lasts until the turn ends. */
WD_API wd_result wd_outcome(wd *w, const wd_event *event);

/* One value of a result; both count from 0. */
WD_API wd_value wd_cell(wd *w, wd_table table, size_t row, size_t column);

static inline wd_value wd_blob(const void *data, size_t size)
{
    return (wd_value){ .type = WD_BLOB, .text = (const char *)data, .size = size };
}

/* ---- What the macros above are made of. Modules do not use it directly. ---- */

typedef enum wd_access {
    WD_ACCESS_READ,
    WD_ACCESS_WRITE,
    WD_ACCESS_OPTIONAL,
    WD_ACCESS_WITH,
    WD_ACCESS_WITHOUT,
    WD_ACCESS_ID,
    WD_ACCESS_ADDED,
    WD_ACCESS_CHANGED,
} wd_access;

typedef struct wd_term {
    wd_access access;
    int line;
    const char *component, *field;
    const char *element; /* The C type of one element. */
    size_t size;
    const char *file;
    const void *bound[2];
} wd_term;

/* `end` points past the system's arrays, one for each term. A carrier finds more from there on, in
 * the opposite order, from which it fills each written row just before it runs the system on it. */
typedef void wd_body(wd *w, wd_rows rows, void *const *end);

struct wd_system {
    const char *name;
    bool row_local;
    int term_count;
    wd_term *terms;
    wd_body *bodies[3], *carriers[3]; /* For any CPU, AVX2 and AVX-512. */
    void *bound;
};

WD_API void wd_declare_system(int abi, wd_system *system);
WD_API void wd_declare_field(int abi, wd_term *field);
WD_API const void *wd_field_read(wd *w, wd_entity e, const wd_term *field);
WD_API const void *wd_field_published(wd *w, wd_entity e, const wd_term *field);
WD_API void *wd_field_write(wd *w, wd_entity e, const wd_term *field);
WD_API bool wd_field_set_text(wd *w, wd_entity e, const wd_term *field, const char *text);
WD_API size_t wd_field_find(wd *w, const wd_term *field, wd_value value, wd_entity *found,
                            size_t most);
WD_API void wd_reply_value(wd *w, const wd_event *event, wd_value value);
/* values[0] is the statement. */
WD_API wd_table wd_sql_values(wd *w, size_t count, const wd_value *values);
WD_API void wd_queue_values(wd *w, size_t count, const wd_value *values);
WD_API wd_entity wd_query_values(wd *w, const char *type, wd_entity target, size_t count,
                                 const wd_value *values);

#ifndef WD_IMPLEMENTATION
WD_API __attribute__((weak)) const int wd_abi = WD_ABI;

/* Fused multiply-add rounds differently, and the same world must come out on every CPU. */
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#else
#pragma GCC optimize("fp-contract=off")
#endif
#endif

static inline wd_value wd_from_integer_(int64_t value)
{
    return (wd_value){ .type = WD_INTEGER, .integer = value };
}

static inline wd_value wd_from_real_(double value)
{
    return (wd_value){ .type = WD_REAL, .real = value };
}

static inline wd_value wd_from_text_(const char *text)
{
    return (wd_value){ .type = text ? WD_TEXT : WD_NULL,
                       .text = text,
                       .size = text ? __builtin_strlen(text) : 0 };
}

static inline wd_value wd_from_value_(wd_value value)
{
    return value;
}

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WD_VALUE_(n, value) _Generic((value), wd_value: wd_from_value_, \
    float: wd_from_real_, double: wd_from_real_, char *: wd_from_text_, \
    const char *: wd_from_text_, void *: wd_from_text_, nullptr_t: wd_from_text_, \
    default: wd_from_integer_)(value),

#define WD_VALUES_(...) WD_COUNT_(__VA_ARGS__), (const wd_value[]){ WD_EACH_(WD_VALUE_, __VA_ARGS__) }

#define WD_TERM_(kind, type, component, field, name, ...) (kind, type, component, field, name, __LINE__)

#define WD_IS_(type, name) type *: name, type (*)[]: name
#define WD_ELEMENT_(type) _Generic((typeof(type) *)0, \
    WD_IS_(bool, "bool"), WD_IS_(float, "float"), WD_IS_(double, "double"), \
    WD_IS_(int8_t, "int8_t"), WD_IS_(int16_t, "int16_t"), WD_IS_(int32_t, "int32_t"), \
    WD_IS_(uint8_t, "uint8_t"), WD_IS_(uint16_t, "uint16_t"), WD_IS_(uint32_t, "uint32_t"), \
    WD_IS_(long, "int64_t"), WD_IS_(unsigned long, "uint64_t"), \
    WD_IS_(long long, "int64_t"), WD_IS_(unsigned long long, "uint64_t"), \
    char (*)[]: "char", char (*)[][WD_INNER_(type)]: "char", default: "")
#define WD_INNER_(type) sizeof(**__builtin_choose_expr( \
    __builtin_classify_type(*(typeof(type) *)0) == __builtin_classify_type((void *)0), \
    (typeof(type) *)0, (char (*)[1])0))

#define WD_DESCRIBE_(n, kind, type, component, field, name, line) \
    { WD_ACCESS_##kind, line, #component, #field, WD_ELEMENT_(type), sizeof(type), __FILE__, {} }
#define WD_LIST_(n, term) WD_CALL_(WD_DESCRIBE_, n, WD_OPEN_ term),

/* Each kind of term keeps or drops a piece of text. */
#define WD_ARRAY_READ_(...) __VA_ARGS__
#define WD_ARRAY_WRITE_(...) __VA_ARGS__
#define WD_ARRAY_OPTIONAL_(...) __VA_ARGS__
#define WD_ARRAY_ID_(...) __VA_ARGS__
#define WD_ARRAY_WITH_(...)
#define WD_ARRAY_WITHOUT_(...)
#define WD_ARRAY_ADDED_(...)
#define WD_ARRAY_CHANGED_(...)
#define WD_CONST_READ_ const
#define WD_CONST_WRITE_
#define WD_CONST_OPTIONAL_ const
#define WD_CONST_ID_ const
#define WD_WRITABLE_READ_(...)
#define WD_WRITABLE_OPTIONAL_(...)
#define WD_WRITABLE_ID_(...)
#define WD_WRITABLE_WITH_(...)
#define WD_WRITABLE_WITHOUT_(...)
#define WD_WRITABLE_ADDED_(...)
#define WD_WRITABLE_CHANGED_(...)
#define WD_WRITABLE_WRITE_(...) __VA_ARGS__

#define WD_PARAMETER_(n, term) WD_CALL_(WD_PARAMETER_OF_, n, WD_OPEN_ term)
#define WD_PARAMETER_OF_(n, kind, type, component, field, name, line) \
    WD_ARRAY_##kind##_(, WD_CONST_##kind##_ typeof(type) *name)
#define WD_RESTRICTED_(n, term) WD_CALL_(WD_RESTRICTED_OF_, n, WD_OPEN_ term)
#define WD_RESTRICTED_OF_(n, kind, type, component, field, name, line) \
    WD_ARRAY_##kind##_(, WD_CONST_##kind##_ typeof(type) *restrict name)
#define WD_NAME_(n, term) WD_CALL_(WD_NAME_OF_, n, WD_OPEN_ term)
#define WD_NAME_OF_(n, kind, type, component, field, name, line) WD_ARRAY_##kind##_(, name)
#define WD_ARGUMENT_(n, term) WD_CALL_(WD_ARGUMENT_OF_, n, WD_OPEN_ term)
#define WD_ARGUMENT_OF_(n, kind, ...) WD_ARRAY_##kind##_(, wd_end[-n])

#define WD_CARRY_(part, n, term) WD_CALL_(WD_CARRY_##part##_, n, WD_OPEN_ term)
#define WD_ORIGIN_PARAMETER_(n, term) WD_CARRY_(PARAMETER, n, term)
#define WD_CARRY_PARAMETER_(n, kind, type, component, field, name, line) \
    WD_WRITABLE_##kind##_(, typeof(*name) *restrict wd_origin_##n)
#define WD_ORIGIN_ARGUMENT_(n, term) WD_CARRY_(ARGUMENT, n, term)
#define WD_CARRY_ARGUMENT_(n, kind, ...) WD_WRITABLE_##kind##_(, wd_end[n - 1])
#define WD_ROW_FILL_(n, term) WD_CARRY_(FILL, n, term)
#define WD_CARRY_FILL_(n, kind, type, component, field, name, line) \
    WD_WRITABLE_##kind##_(for (size_t wd_k = 0; wd_k < sizeof(*name) / (sizeof(WD_UNIT_(*name))); wd_k++) \
        ((WD_UNIT_(*name) *)(name + wd_row))[wd_k] = ((WD_UNIT_(*name) *)(wd_origin_##n + wd_row))[wd_k];)
#define WD_ROW_ARGUMENT_(n, term) WD_CARRY_(ROW, n, term)
#define WD_CARRY_ROW_(n, kind, type, component, field, name, line) WD_ARRAY_##kind##_(, name + wd_row)
/* Arrays cannot be assigned, so they go as bytes. */
#define WD_UNIT_(value) typeof(__builtin_choose_expr( \
    __builtin_classify_type(value) == __builtin_classify_type((void *)0), (char)0, value))

#define WD_FIELD_(n, term) WD_CALL_(WD_FIELD_OF_, n, WD_OPEN_ term)
#define WD_FIELD_OF_(n, kind, type, component, field, name, line) \
    typedef typeof(type) wd_type_##component##_##field; \
    static wd_term wd_field_##component##_##field = \
        WD_DESCRIBE_(n, kind, type, component, field, name, line); \
    WD_WRITABLE_##kind##_(static wd_term wd_writable_##component##_##field \
        __attribute__((alias("wd_field_" #component "_" #field), unused));) \
    __attribute__((constructor)) static void wd_declare_##component##_##field(void) \
    { wd_declare_field(WD_ABI, &wd_field_##component##_##field); }

#define WD_REGISTER_(name, local, bodies, carriers, ...) \
    static wd_term wd_terms_##name[] = { WD_EACH_(WD_LIST_, __VA_ARGS__) }; \
    static wd_system name = { #name, local, WD_COUNT_(__VA_ARGS__), wd_terms_##name, \
                              { WD_OPEN_ bodies }, { WD_OPEN_ carriers }, 0 }; \
    __attribute__((constructor)) static void wd_declare_##name(void) \
    { wd_declare_system(WD_ABI, &name); }

#ifdef __x86_64__
#define WD_AVX2_ __attribute__((target("avx2")))
#define WD_AVX512_ __attribute__((target("avx512f,avx512vl,avx512bw,avx512dq")))
#else
#define WD_AVX2_
#define WD_AVX512_
#endif

/* Timing decides whether a carrier is used, so it must give the same bits as its body. */
#if defined __FAST_MATH__ || (defined __GCC_IEC_559 && __GCC_IEC_559 == 0)
#define WD_IF_EXACT_(carrier) (0 ? carrier : 0)
#else
#define WD_IF_EXACT_(carrier) carrier
#endif

#ifdef __clang__
#define WD_INDEPENDENT_
#else
#define WD_INDEPENDENT_ _Pragma("GCC ivdep")
#endif

/* Knowing that the count is a multiple of 64, the compiler drops the loop's remainder, and vectorises even at -O2. */
#define WD_VARIANT_(target, variant, name, ...) \
    target static void wd_##variant##_##name(wd *wd_self, wd_rows wd_all, void *const *wd_end) \
    { \
        (void)wd_self, (void)wd_end; \
        if (__builtin_expect(wd_all.count == 64, 1)) \
            wd_apart_##name((wd_rows){ 64, wd_all.dt } WD_EACH_(WD_ARGUMENT_, __VA_ARGS__)); \
        else if (wd_all.count % 64 == 0) \
            wd_apart_##name((wd_rows){ wd_all.count & ~63, wd_all.dt } WD_EACH_(WD_ARGUMENT_, __VA_ARGS__)); \
        else \
            wd_apart_##name(wd_all WD_EACH_(WD_ARGUMENT_, __VA_ARGS__)); \
    } \
    target static void wd_carry_##variant##_##name(wd *wd_self, wd_rows wd_all, void *const *wd_end) \
    { \
        (void)wd_self, (void)wd_end; \
        wd_carrier_##name(wd_all WD_EACH_(WD_ARGUMENT_, __VA_ARGS__) \
                        WD_EACH_(WD_ORIGIN_ARGUMENT_, __VA_ARGS__)); \
    }

/* Only its two callers say that the arrays are apart. If the body did too, gcc would not compare
 * its accesses with a carrier's. */
#define WD_SYSTEM_(name, ...) \
    __attribute__((always_inline)) static inline void \
    wd_body_##name(wd_rows rows WD_EACH_(WD_PARAMETER_, __VA_ARGS__)); \
    __attribute__((always_inline)) static inline void \
    wd_apart_##name(wd_rows wd_all WD_EACH_(WD_RESTRICTED_, __VA_ARGS__)) \
    { wd_body_##name(wd_all WD_EACH_(WD_NAME_, __VA_ARGS__)); } \
    __attribute__((always_inline)) static inline void \
    wd_carrier_##name(wd_rows wd_all WD_EACH_(WD_RESTRICTED_, __VA_ARGS__) \
                    WD_EACH_(WD_ORIGIN_PARAMETER_, __VA_ARGS__)) \
    { \
        WD_INDEPENDENT_ \
        for (size_t wd_row = 0; wd_row < (size_t)(wd_all.count & ~63); wd_row++) { \
            WD_EACH_(WD_ROW_FILL_, __VA_ARGS__) \
            wd_body_##name((wd_rows){ 1, wd_all.dt } WD_EACH_(WD_ROW_ARGUMENT_, __VA_ARGS__)); \
        } \
    } \
    WD_VARIANT_(, base, name, __VA_ARGS__) \
    WD_VARIANT_(WD_AVX2_, avx2, name, __VA_ARGS__) \
    WD_VARIANT_(WD_AVX512_, avx512, name, __VA_ARGS__) \
    WD_REGISTER_(name, true, (wd_base_##name, wd_avx2_##name, wd_avx512_##name), \
                 (WD_IF_EXACT_(wd_carry_base_##name), WD_IF_EXACT_(wd_carry_avx2_##name), \
                  WD_IF_EXACT_(wd_carry_avx512_##name)), __VA_ARGS__) \
    static inline void wd_body_##name(wd_rows rows WD_EACH_(WD_PARAMETER_, __VA_ARGS__))

#define WD_PASS_(name, ...) \
    static void wd_body_##name(wd *w, wd_rows rows WD_EACH_(WD_PARAMETER_, __VA_ARGS__)); \
    static void wd_base_##name(wd *wd_self, wd_rows wd_all, void *const *wd_end) \
    { (void)wd_end; wd_body_##name(wd_self, wd_all WD_EACH_(WD_ARGUMENT_, __VA_ARGS__)); } \
    WD_REGISTER_(name, false, (wd_base_##name, wd_base_##name, wd_base_##name), (0), __VA_ARGS__) \
    static void wd_body_##name(wd *w __attribute__((unused)), \
                               wd_rows rows WD_EACH_(WD_PARAMETER_, __VA_ARGS__))

/* WD_EACH_(m, a, b) gives m(2, a) m(1, b). */
#define WD_EACH_(m, ...) WD_PICK_(WD_EACH_, WD_COUNT_(__VA_ARGS__))(m, __VA_ARGS__)
#define WD_PICK_(name, n) WD_PASTE_(name, n)
#define WD_PASTE_(name, n) name##n##_
#define WD_CALL_(m, ...) m(__VA_ARGS__)
#define WD_OPEN_(...) __VA_ARGS__
#define WD_COUNT_(...) WD_25TH_(__VA_ARGS__, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, \
    12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define WD_25TH_(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, ...) y
#define WD_EACH_1_(m, t) m(1, t)
#define WD_EACH_2_(m, t, ...) m(2, t) WD_EACH_1_(m, __VA_ARGS__)
#define WD_EACH_3_(m, t, ...) m(3, t) WD_EACH_2_(m, __VA_ARGS__)
#define WD_EACH_4_(m, t, ...) m(4, t) WD_EACH_3_(m, __VA_ARGS__)
#define WD_EACH_5_(m, t, ...) m(5, t) WD_EACH_4_(m, __VA_ARGS__)
#define WD_EACH_6_(m, t, ...) m(6, t) WD_EACH_5_(m, __VA_ARGS__)
#define WD_EACH_7_(m, t, ...) m(7, t) WD_EACH_6_(m, __VA_ARGS__)
#define WD_EACH_8_(m, t, ...) m(8, t) WD_EACH_7_(m, __VA_ARGS__)
#define WD_EACH_9_(m, t, ...) m(9, t) WD_EACH_8_(m, __VA_ARGS__)
#define WD_EACH_10_(m, t, ...) m(10, t) WD_EACH_9_(m, __VA_ARGS__)
#define WD_EACH_11_(m, t, ...) m(11, t) WD_EACH_10_(m, __VA_ARGS__)
#define WD_EACH_12_(m, t, ...) m(12, t) WD_EACH_11_(m, __VA_ARGS__)
#define WD_EACH_13_(m, t, ...) m(13, t) WD_EACH_12_(m, __VA_ARGS__)
#define WD_EACH_14_(m, t, ...) m(14, t) WD_EACH_13_(m, __VA_ARGS__)
#define WD_EACH_15_(m, t, ...) m(15, t) WD_EACH_14_(m, __VA_ARGS__)
#define WD_EACH_16_(m, t, ...) m(16, t) WD_EACH_15_(m, __VA_ARGS__)
#define WD_EACH_17_(m, t, ...) m(17, t) WD_EACH_16_(m, __VA_ARGS__)
#define WD_EACH_18_(m, t, ...) m(18, t) WD_EACH_17_(m, __VA_ARGS__)
#define WD_EACH_19_(m, t, ...) m(19, t) WD_EACH_18_(m, __VA_ARGS__)
#define WD_EACH_20_(m, t, ...) m(20, t) WD_EACH_19_(m, __VA_ARGS__)
#define WD_EACH_21_(m, t, ...) m(21, t) WD_EACH_20_(m, __VA_ARGS__)
#define WD_EACH_22_(m, t, ...) m(22, t) WD_EACH_21_(m, __VA_ARGS__)
#define WD_EACH_23_(m, t, ...) m(23, t) WD_EACH_22_(m, __VA_ARGS__)
#define WD_EACH_24_(m, t, ...) m(24, t) WD_EACH_23_(m, __VA_ARGS__)
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

#endif
