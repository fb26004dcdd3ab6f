/* Timers, and running the timers and tasks that are due. The agenda is only a guide: the rows have
 * the truth, and an entry that no longer agrees with its row is dropped. */
#include <math.h>

#include "worker/events.h"

/* Keeps a turn finite when timers or tasks beget each other. */
constexpr uint64_t FIRINGS_MAX = 4 * MIB;
constexpr double PERIOD_MIN = 0.001;

uint64_t due_after(wd *w, double seconds, const char *function)
{
    if (!(seconds >= 0))
        worker_fail(w, OUTCOME_FAILED, "%s: %g is not a time to wait", function, seconds);
    double nsec = seconds * (double)NSEC_PER_SEC;
    return nsec < 0x1p63 ? add_saturating(w->order.time_nsec, (uint64_t)(nsec + 0.5)) : NEVER;
}

/* The table of the entry's row, or null if the entry is stale. */
static const struct component *still_due(const wd *w, const struct appointment *entry)
{
    entity_t row = world_entity_in(&w->world, entry->slot);
    const struct component *type = private_type(w, row);
    if (type && type->sort == SORT_HELD &&
        (ROW(w, uint8_t, row, type, HELD_ROLE) != ROLE_TIMER ||
         ROW(w, uint32_t, row, type, HELD_ORDER) != entry->tie))
        return nullptr;
    return type && ROW(w, uint64_t, row, type, type->sort == SORT_TASK ? TASK_DUE : HELD_DUE) ==
                       entry->due
               ? type
               : nullptr;
}

static bool is_current(const void *w, const struct appointment *entry)
{
    return still_due(w, entry);
}

void agenda_add(wd *w, entity_t row, uint64_t due, uint32_t tie)
{
    struct reactor *r = w->reactor;
    if (due == NEVER)
        return;
    if (agenda_size(&r->agenda) > 2 * r->agenda_swept + 4096) {
        agenda_filter(&r->agenda, is_current, w);
        r->agenda_swept = agenda_size(&r->agenda);
    }
    agenda_push(&r->agenda, (struct appointment){ due, tie, entity_slot(row) });
}

void agenda_add_timer(wd *w, const struct component *held, entity_t row)
{
    agenda_add(w, row, ROW(w, uint64_t, row, held, HELD_DUE),
               ROW(w, uint32_t, row, held, HELD_ORDER));
}

wd_entity wd_timer(wd *w, const char *type, wd_entity target, double after, double every)
{
    need_turn(w, __func__);
    const struct component *event = event_type(w, type, SORT_EVENT, __func__),
                           *held = schema_held(&w->schema, event);
    if (!w->reactor->handlers[event->id])
        worker_fail(w, OUTCOME_REFUSED,
                    "wd_timer: %s has no handler here; call wd_on in wd_provision", event->name);
    if (every != 0 && !(every >= PERIOD_MIN))
        worker_fail(w, OUTCOME_FAILED,
                    "wd_timer: a timer repeats every %g seconds or more, or with 0 not at all",
                    PERIOD_MIN);
    uint64_t due = due_after(w, after, __func__);
    if (target && !draft_alive(w->draft, target))
        return 0;
    entity_t row = private_spawn(w, held, target);
    EDIT_ROW(w, entity_t, row, held, HELD_TARGET) = target;
    EDIT_ROW(w, uint64_t, row, held, HELD_START) = due;
    EDIT_ROW(w, uint64_t, row, held, HELD_DUE) = due;
    EDIT_ROW(w, double, row, held, HELD_PERIOD) = every;
    EDIT_ROW(w, uint32_t, row, held, HELD_ORDER) = (uint32_t)(w->progress.timers++ & INT32_MAX);
    agenda_add_timer(w, held, row);
    return row;
}

bool wd_cancel(wd *w, wd_entity id)
{
    need_turn(w, __func__);
    if (!draft_alive(w->draft, id))
        return false;
    const struct component *type = private_type(w, id);
    if (!type || (type->sort == SORT_HELD && ROW(w, uint8_t, id, type, HELD_ROLE) != ROLE_TIMER))
        worker_fail(w, OUTCOME_FAILED, "wd_cancel: %llu is not a timer or task of this service",
                    (unsigned long long)id);
    if (type->sort == SORT_TASK)
        task_end(w, id, TASK_CANCELLED);
    else
        draft_despawn(w->draft, id);
    return true;
}

/* Each time is counted from the first, so that rounding does not add up. */
static void fire(wd *w, const struct component *held, entity_t row)
{
    const struct component *type = schema_held_event(&w->schema, held);
    wd_event event = held_event(w, row, held);
    if (event.target && !draft_alive(w->draft, event.target))
        return;
    uint64_t ring = row + ROW(w, uint64_t, row, held, HELD_COUNT) * 0x9e3779b97f4a7c15;
    if (!w->reactor->handlers[type->id])
        bury(w, type, &event, "its timer fired, and the module has no handler for it");
    else if (take_up(w, SUBJECT_ROW | ring))
        w->reactor->handlers[type->id](w, &event);
    else
        bury(w, type, &event, w->control->verdict);
    put_down(w);
    if (!draft_alive(w->draft, row))
        return;

    double period = ROW(w, double, row, held, HELD_PERIOD) * (double)NSEC_PER_SEC;
    double elapsed = period * (double)++EDIT_ROW(w, uint64_t, row, held, HELD_COUNT);
    if (!(period > 0 && elapsed < 0x1p63)) {
        draft_despawn(w->draft, row);
        return;
    }
    uint64_t due = ROW(w, uint64_t, row, held, HELD_START) + (uint64_t)(elapsed + 0.5);
    EDIT_ROW(w, uint64_t, row, held, HELD_DUE) = due;
    agenda_add_timer(w, held, row);
}

void agenda_run(wd *w)
{
    struct reactor *r = w->reactor;
    /* One gets its turn however many events there were. */
    r->spent = false;
    for (uint64_t left = FIRINGS_MAX; left && !r->spent && !r->halted && agenda_size(&r->agenda);
         left--) {
        struct appointment next = *agenda_first(&r->agenda);
        if (next.due > w->order.time_nsec + SLACK_NSEC)
            break;
        agenda_pop(&r->agenda);
        const struct component *type = still_due(w, &next);
        if (!type)
            continue;
        if (type->sort == SORT_TASK)
            task_wake(w, type, world_entity_in(&w->world, next.slot), true);
        else
            fire(w, type, world_entity_in(&w->world, next.slot));
    }
}
