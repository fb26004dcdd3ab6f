/* What tasks wait for besides time. Each wait is a row of the event's held table, which the event
 * fills. A wait counts from its marker in the stream of events, so it sees nothing that was sent
 * before it. A signal's row stays between steps, and so keeps the last write for its reader. */
#include "base/hash.h"
#include "ecs/parts.h"
#include "worker/events.h"

/* A task that has read more signals than this forgets those that it is not waiting for. */
enum { READERS_MAX = 64 };

#define FLAG(w, row, held, index) ROW(w, uint8_t, row, held, index)

int waits_wish(wd *w, struct stepping *s, const struct component *event, entity_t target,
               const char *name)
{
    for (int i = 0; i < s->wish_count; i++)
        if (s->wishes[i].event == event && s->wishes[i].target == target &&
            same(s->wishes[i].name, name))
            return i;
    if (s->wish_count == WAITS_MAX)
        worker_fail(w, OUTCOME_FAILED, "a step can wait for at most %d things", WAITS_MAX);
    s->wishes[s->wish_count] = (struct wish){ event, target, "" };
    memcpy(s->wishes[s->wish_count].name, name, strlen(name));
    return s->wish_count++;
}

int wd_await_event(wd *w, const char *type, wd_entity target)
{
    struct stepping *s = need_step(w, __func__);
    return waits_wish(w, s, event_type(w, type, SORT_EVENT, __func__), target, "");
}

int wd_await_signal(wd *w, const char *type, wd_entity e, const char *name)
{
    struct stepping *s = need_step(w, __func__);
    check_signal_name(w, name, __func__);
    return waits_wish(w, s, event_type(w, type, SORT_SIGNAL, __func__), e, name);
}

int wd_await_task(wd *w, wd_entity task)
{
    struct stepping *s = need_step(w, __func__);
    bool is_task = !draft_alive(w->draft, task);
    EACH (type, is_task ? nullptr : w->schema.components)
        is_task |= (*type)->sort == SORT_TASK && draft_has(w->draft, task, *type);
    if (!is_task || task == s->task)
        worker_fail(w, OUTCOME_FAILED, "wd_await_task: %llu is not another task",
                    (unsigned long long)task);
    return waits_wish(w, s, w->schema.components[BUILTIN_TASK_ENDED], task ? task : ID_NO_TASK, "");
}

const wd_event *wd_awaited(wd *w, int wait)
{
    struct stepping *s = need_step(w, __func__);
    EACH (row, wait >= 0 && wait < WAITS_MAX ? s->rows : nullptr) {
        const struct component *held = private_type(w, *row);
        if (held && FLAG(w, *row, held, HELD_INDEX) == wait && FLAG(w, *row, held, HELD_FULL)) {
            s->awaited[wait] = held_event(w, *row, held);
            return &s->awaited[wait];
        }
    }
    return nullptr;
}

/* A task may also own timers. */
void waits_find(wd *w, entity_t task, entity_t **rows)
{
    EACH (held, w->reactor->awaited_types) {
        static entity_t *owned;
        ARRAY_CLEAR(owned);
        private_owned(w, *held, task, &owned);
        EACH (row, owned)
            if (FLAG(w, *row, *held, HELD_ROLE) == ROLE_WAIT)
                arrput(*rows, *row);
    }
}

void waits_count(wd *w, const entity_t *rows, int *wanted, int *over, int *first)
{
    *first = -1;
    EACH (row, rows) {
        const struct component *held = private_type(w, *row);
        int index = FLAG(w, *row, held, HELD_INDEX);
        bool full = index != NOT_AWAITED && FLAG(w, *row, held, HELD_FULL);
        *wanted += index != NOT_AWAITED;
        *over += full;
        *first = full && (*first < 0 || index < *first) ? index : *first;
    }
}

static uint64_t key_of(entity_t target, const char *name)
{
    return (*name ? XXH3_64bits_withSeed(name, strlen(name), target) : target << 1) | 1;
}

/* The second value is a signal's name or an event's role. Timers, which may be many, stay out. */
static uint64_t row_key(const void *context, const char *const *values)
{
    const struct component *event = context;
    entity_t target = *(const entity_t *)values[0];
    if (event->sort == SORT_SIGNAL)
        return key_of(target, values[1]);
    return *values[1] == ROLE_WAIT ? key_of(target, "") : 0;
}

void waits_notice(wd *w, const struct component *held)
{
    const struct component *event = schema_held_event(&w->schema, held);
    const struct field *second =
        &held->fields[event->sort == SORT_SIGNAL ? HELD_HEADER : HELD_ROLE];
    struct lookup_rule rule = { held,    { &held->fields[HELD_TARGET], second },
                                row_key, event,
                                true,    nullptr };
    if (w->reactor->by_target[event->id])
        return;
    w->reactor->by_target[event->id] = lookup_new(&w->world, w->draft, &rule);
    arrput(w->reactor->awaited_types, held);
    subscribe(w, event);
}

static bool row_matches(wd *w, entity_t row, const struct component *held, entity_t target,
                        const char *name)
{
    wd_event kept = held_event(w, row, held);
    return kept.target == target && same(kept.name, name);
}

/* A task or batch ends only once, so a wait for one needs no marker. */
static bool ends_once(unsigned event)
{
    return event == BUILTIN_TASK_ENDED || event == BUILTIN_SQL_DONE;
}

/* One that ended before the wait began has left no outcome. */
static void check_awaited_end(wd *w, const struct component *held, entity_t row)
{
    entity_t target = ROW(w, entity_t, row, held, HELD_TARGET);
    bool task = held->id == BUILTIN_TASK_ENDED + 1;
    if (!ends_once(held->id - 1) || FLAG(w, row, held, HELD_FULL) ||
        (task ? draft_alive(w->draft, target)
              : draft_has(w->draft, target, w->schema.components[BUILTIN_BATCH])))
        return;
    if (task)
        EDIT_ROW(w, uint8_t, row, held, HELD_HEADER) = TASK_GONE;
    EDIT_ROW(w, bool, row, held, HELD_FULL) = true;
}

static entity_t new_wait(wd *w, entity_t task, const struct wish *wish)
{
    const struct component *held = schema_held(&w->schema, wish->event);
    waits_notice(w, held);
    entity_t row = private_spawn(w, held, task);
    EDIT_ROW(w, entity_t, row, held, HELD_TARGET) = wish->target;
    EDIT_ROW(w, uint8_t, row, held, HELD_ROLE) = ROLE_WAIT;
    if (wish->event->sort == SORT_SIGNAL)
        memcpy(&EDIT_ROW(w, char, row, held, HELD_HEADER), wish->name, sizeof wish->name);
    if (ends_once(wish->event->id) && wish->target)
        waits_arm(w, row);
    else
        outbox_add(w, w->schema.components[BUILTIN_ARMED], row)->to = w->rights.realm;
    return row;
}

static void await_row(wd *w, entity_t row, int index)
{
    const struct component *held = private_type(w, row);
    EDIT_ROW(w, uint8_t, row, held, HELD_INDEX) = (uint8_t)index;
    if (ROW(w, entity_t, row, held, HELD_TARGET))
        check_awaited_end(w, held, row);
}

void waits_settle(wd *w, struct stepping *s)
{
    uint64_t granted = 0;
    for (ptrdiff_t i = arrlen(s->rows) - 1; i >= 0; i--) {
        entity_t row = s->rows[i];
        const struct component *held = private_type(w, row),
                               *event = schema_held_event(&w->schema, held);
        int index = 0;
        while (index < s->wish_count &&
               !(s->wishes[index].event == event &&
                 row_matches(w, row, held, s->wishes[index].target, s->wishes[index].name)))
            index++;
        if (FLAG(w, row, held, HELD_INDEX) != NOT_AWAITED)
            EDIT_ROW(w, bool, row, held, HELD_FULL) = false;
        if (index < s->wish_count) {
            granted |= (uint64_t)1 << index;
            await_row(w, row, index);
        } else if (event->sort == SORT_SIGNAL && arrlen(s->rows) <= READERS_MAX &&
                   draft_alive(w->draft, ROW(w, entity_t, row, held, HELD_TARGET))) {
            await_row(w, row, NOT_AWAITED);
        } else {
            draft_despawn(w->draft, row);
            arrdel(s->rows, i);
        }
    }
    for (int index = 0; index < s->wish_count; index++) {
        if (granted >> index & 1)
            continue;
        arrput(s->rows, new_wait(w, s->task, &s->wishes[index]));
        await_row(w, arrlast(s->rows), index);
    }
}

void waits_arm(wd *w, entity_t row)
{
    const struct component *held = private_type(w, row);
    if (held && held->sort == SORT_HELD)
        EDIT_ROW(w, bool, row, held, HELD_ARMED) = true;
}

static void wake_owner(wd *w, const struct component *held, entity_t row)
{
    entity_t task = ROW(w, entity_t, row, held, HELD_OWNER);
    const struct component *type = private_type(w, task);
    if (type && FLAG(w, row, held, HELD_INDEX) != NOT_AWAITED && FLAG(w, row, held, HELD_FULL))
        task_wake(w, type, task, false);
}

void waits_recover(wd *w, const struct component *held, entity_t row)
{
    if (FLAG(w, row, held, HELD_ROLE) != ROLE_WAIT)
        return;
    waits_arm(w, row);
    if (ROW(w, entity_t, row, held, HELD_TARGET))
        check_awaited_end(w, held, row);
    wake_owner(w, held, row);
}

bool waits_deliver(wd *w, const struct component *type, const wd_event *event, const char *parts)
{
    const struct component *held = schema_held(&w->schema, type);
    struct lookup *lookup = w->reactor->by_target[type->id];
    static entity_t *rows;
    bool taken = false;
    ARRAY_CLEAR(rows);
    lookup_refresh(lookup);
    EACH_CANDIDATE (slot, lookup, key_of(event->target, event->name))
        arrput(rows, world_entity_in(&w->world, slot));
    entities_sort(rows, arrlenu(rows));
    EACH (row, rows) {
        if (private_type(w, *row) != held || FLAG(w, *row, held, HELD_ROLE) != ROLE_WAIT ||
            !FLAG(w, *row, held, HELD_ARMED) ||
            (type->sort != SORT_SIGNAL && FLAG(w, *row, held, HELD_FULL)) ||
            !row_matches(w, *row, held, event->target, event->name))
            continue;
        hold_payload(w, *row, type, event->id);
        if (parts && !parts_write(w->draft, &w->schema, held, *row, parts, arrlenu(parts)))
            worker_fail(w, OUTCOME_FAILED, "the world has no room for the outcome of its SQL");
        EDIT_ROW(w, bool, *row, held, HELD_FULL) = taken = true;
        wake_owner(w, held, *row);
    }
    return taken;
}
