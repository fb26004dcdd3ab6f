/* The part of a turn that reacts: its subscriptions, what it takes up as it begins, and the order
 * in which outcomes, events, timers and tasks run. */
#include "worker/events.h"

struct reactor *reactor_new(void)
{
    return xcalloc(1, sizeof(struct reactor));
}

bool reactor_active(const wd *w)
{
    return w->reactor->active;
}

void subscribe(wd *w, const struct component *component)
{
    w->reactor->active = true;
    component_set_add(&w->reactor->subscriptions, component->id);
}

void wd_on(wd *w, const char *type, wd_handler *handler)
{
    need_provision(w, __func__);
    const struct component *event = event_type(w, type, SORT_HELD, __func__);
    if (w->reactor->handlers[event->id])
        worker_fail(w, OUTCOME_REFUSED,
                    "wd_on: %s has a handler already; call the other from that one", event->name);
    w->reactor->handlers[event->id] = handler;
    subscribe(w, event);
}

static void notice_row(wd *w, const struct component *component, entity_t row)
{
    if (component->sort == SORT_TASK) {
        task_check_step(w, component, row);
        agenda_add(w, row, ROW(w, uint64_t, row, component, TASK_DUE), TASK_TIE(row));
    } else if (ROW(w, uint8_t, row, component, HELD_ROLE) == ROLE_TIMER) {
        agenda_add_timer(w, component, row);
    } else if (ROW(w, uint8_t, row, component, HELD_ROLE) == ROLE_WAIT) {
        waits_notice(w, component);
    }
}

static void drop_row(wd *w, const struct component *component, entity_t row)
{
    (void)component;
    draft_despawn(w->draft, row);
}

/* What it waits for has stayed in another world. */
static void end_stranded(wd *w, const struct component *held, entity_t row)
{
    if (held->sort == SORT_HELD && ROW(w, entity_t, row, held, HELD_TARGET) == ID_NO_TASK)
        waits_recover(w, held, row);
}

static void visit_arrivals(wd *w, uint64_t from,
                           void (*visit)(wd *w, const struct component *, entity_t))
{
    const struct abroad *abroad = &w->world.index->abroad;
    for (; from < abroad->arrivals; from++) {
        const struct component *type = private_type(w, abroad->arrived[from % ARRIVALS_KEPT]);
        if (type)
            visit(w, type, abroad->arrived[from % ARRIVALS_KEPT]);
    }
}

static void notice_all(wd *w)
{
    EACH (component, w->schema.components)
        if ((*component)->sort == SORT_TASK || schema_held_event(&w->schema, *component))
            private_each(w, *component, notice_row);
    /* An export has no SQL, so an imported task may wait for some that never comes. */
    private_each(w, w->schema.components[BUILTIN_SQL_DONE + 1], waits_recover);
    private_each(w, w->schema.components[BUILTIN_TASK_ENDED + 1], end_stranded);
}

void reactor_begin(wd *w)
{
    struct reactor *r = w->reactor;
    uint64_t seen = r->arrivals;
    r->halted = r->spent = false;
    r->taken = r->last_subject = r->batches = 0;
    r->arrivals = w->world.index->abroad.arrivals;
    hmfree(r->origins);
    sql_release(w);
    if (!r->woken)
        private_each(w, w->schema.components[BUILTIN_COROUTINE], drop_row);
    if (r->active && (!r->woken || r->arrivals - seen > ARRIVALS_KEPT)) {
        notice_all(w);
    } else if (r->active) {
        visit_arrivals(w, seen, notice_row);
        visit_arrivals(w, seen, end_stranded);
    }
    r->woken = true;
}

void reactor_pack_steps(const wd *w, struct pack *p)
{
    pack_array(p, "steps");
    EACH (step, w->reactor->steps)
        pack_uint(p, nullptr, step_key(step->type, step->hash));
    pack_end(p);
}

static void report_gap(wd *w)
{
    for (ptrdiff_t i = 0; i < arrlen(w->reactor->awaited_types); i++)
        private_each(w, w->reactor->awaited_types[i], waits_recover);
    if (w->gap)
        w->gap(w, w->progress.lost);
    w->progress.lost = 0;
}

void reactor_run(wd *w)
{
    struct reactor *r = w->reactor;
    if (r->active && w->hook == HOOK_TURN)
        watch_gather(w);
    if (r->active && w->progress.lost)
        report_gap(w);
    /* Outcomes go first, so that a flood of events that each begin SQL cannot starve them. */
    if (w->hook == HOOK_TURN)
        batches_run(w);
    if (r->active)
        deliver_all(w);
    if (r->active && w->hook == HOOK_TURN)
        agenda_run(w);
    w->control->blame.subject = 0;
}

struct blame reactor_blame(const wd *w)
{
    return (struct blame){ w->reactor->last_subject, w->reactor->taken - (w->reactor->taken > 0) };
}

void reactor_seal(wd *w, struct turn_result *result)
{
    struct reactor *r = w->reactor;
    batches_close(w);
    outbox_seal(w, result);
    result->fails = r->fails;
    result->has_outcomes = (w->hook != HOOK_TURN || r->outcomes_left) && batches_arrived(w);
    result->blame = reactor_blame(w);
    result->subscriptions = w->reactor->subscriptions;
    const struct appointment *next = agenda_first(&w->reactor->agenda);
    result->wake_nsec = next ? next->due : NEVER;
}
