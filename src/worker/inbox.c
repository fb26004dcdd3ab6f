/* Delivers the events that a service has not seen, in the order of their sequence numbers. */
#include "base/hash.h"
#include "worker/events.h"

struct source {
    const struct component *type;
    uint64_t position, end, sequence;
    bool *superseded; /* For a signal: from `position` on, those that a later write hides. */
    uint64_t first;
};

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

static bool for_this_service(const wd *w, const struct component *type, uint64_t position)
{
    uint64_t to = queue_header(&w->world, type, position, QUEUED_TO);
    return !to || to == w->rights.realm;
}

static const char *signal_name(const wd *w, const struct component *type, uint64_t position)
{
    return type->sort == SORT_SIGNAL
               ? queue_value(&w->world, type, position, &type->fields[QUEUED_HEADER])
               : "";
}

/* From the newest back, through an open-addressed set of positions. */
static void collapse(const wd *w, struct source *source)
{
    const struct component *type = source->type;
    size_t count = source->end - source->position,
           size = (size_t)4 << (63 - __builtin_clzll(count));
    SCOPED(memory) uint32_t *seen = xcalloc(size, sizeof *seen);
    source->superseded = xcalloc(count, sizeof *source->superseded);
    for (size_t i = count; i--;) {
        uint64_t position = source->first + i,
                 target = queue_header(&w->world, type, position, QUEUED_TARGET);
        const char *name = signal_name(w, type, position);
        size_t at = XXH3_64bits_withSeed(name, strlen(name), target) & (size - 1);
        for (; seen[at] && !source->superseded[i]; at = (at + 1) & (size - 1))
            source->superseded[i] = queue_header(&w->world, type, source->first + seen[at] - 1,
                                                 QUEUED_TARGET) == target &&
                                    same(signal_name(w, type, source->first + seen[at] - 1), name);
        if (!source->superseded[i] && for_this_service(w, type, position))
            seen[at] = (uint32_t)i + 1;
    }
}

static void peek(const wd *w, struct source *source)
{
    source->sequence =
        source->position < source->end
            ? queue_header(&w->world, source->type, source->position, QUEUED_SEQUENCE)
            : NEVER;
}

static struct source *open_sources(const wd *w)
{
    struct source *sources = NULL;
    EACH_BIT (id, w->reactor->subscriptions.bits, (uint32_t)arrlen(w->schema.components)) {
        const struct component *type = w->schema.components[id];
        if (!is_queue(type))
            continue;
        struct source source = { type,
                                 queue_seek(&w->world, type, w->progress.cursor),
                                 queue_of(&w->world, type)->tail,
                                 0,
                                 NULL,
                                 0 };
        source.first = source.position;
        peek(w, &source);
        if (source.sequence == NEVER)
            continue;
        if (type->sort == SORT_SIGNAL)
            collapse(w, &source);
        arrput(sources, source);
    }
    return sources;
}

static void take_change(wd *w, const struct source *source, const wd_event *event)
{
    const struct field *f = &source->type->fields[QUEUED_HEADER];
    struct change_payload change = {
        queue_header(&w->world, source->type, source->position, QUEUED_HEADER),
        queue_header(&w->world, source->type, source->position, QUEUED_HEADER + 1),
        *(uint8_t *)queue_value(&w->world, source->type, source->position, f + 2)
    };
    watch_take(w, event, &change);
}

/* Returns whether it ran any of the module's code. */
static bool deliver(wd *w, const struct source *source)
{
    struct reactor *r = w->reactor;
    const struct component *type = r->delivering = source->type;
    r->position = source->position;
    wd_event event = { queued_id(source->position),
                       queue_header(&w->world, type, source->position, QUEUED_TARGET), type->name,
                       signal_name(w, type, source->position), source->sequence };
    if (!for_this_service(w, type, source->position) ||
        (source->superseded && (source->superseded[source->position - source->first] ||
                                !draft_alive(w->draft, event.target))))
        return false;
    if (type->id == BUILTIN_CHANGE) {
        take_change(w, source, &event);
        return false;
    }
    if (type->id == BUILTIN_ARMED) {
        waits_arm(w, event.target);
        return false;
    }

    if (r->handlers[type->id] && take_up(w, source->sequence)) {
        r->handlers[type->id](w, &event);
    } else if (r->handlers[type->id]) {
        bury(w, type, &event, w->control->verdict);
        outbox_refuse(w, source->sequence, w->control->verdict);
    }
    if (r->by_target[type->id])
        waits_deliver(w, type, &event);
    return true;
}

static void deliver_all(wd *w)
{
    SCOPED(array) struct source *sources = open_sources(w);
    w->progress.cursor = w->order.sequence;
    for (bool spent = false; sources;) {
        struct source *next = sources;
        EACH (source, sources)
            next = source->sequence < next->sequence ? source : next;
        if (next->sequence == NEVER)
            break;
        if (spent || w->reactor->halted) {
            w->progress.cursor = next->sequence - 1;
            break;
        }
        spent = deliver(w, next) && meter_count(w);
        next->position++;
        peek(w, next);
    }
    w->reactor->delivering = NULL;
    EACH (source, sources)
        free(source->superseded);
}

static void notice_row(wd *w, const struct component *component, entity_t row)
{
    if (component->sort == SORT_TASK)
        agenda_add(w, row, ROW(w, uint64_t, row, component, TASK_DUE), TASK_TIE(row));
    else if (ROW(w, uint8_t, row, component, HELD_ROLE) == ROLE_TIMER)
        agenda_add_timer(w, component, row);
    else if (ROW(w, uint8_t, row, component, HELD_ROLE) == ROLE_WAIT)
        waits_notice(w, component);
}

void reactor_begin(wd *w)
{
    struct reactor *r = w->reactor;
    r->halted = false;
    if (!r->active || r->woken)
        return;
    r->woken = true;
    EACH (component, w->schema.components)
        if ((*component)->sort == SORT_TASK || schema_held_event(&w->schema, *component))
            private_each(w, *component, notice_row);
}

static void report_gap(wd *w)
{
    watch_everything(w);
    for (ptrdiff_t i = 0; i < arrlen(w->reactor->awaited_types); i++)
        private_each(w, w->reactor->awaited_types[i], waits_recover);
    if (w->gap)
        w->gap(w, w->progress.lost);
    w->progress.lost = 0;
}

void reactor_run(wd *w)
{
    if (!w->reactor->active)
        return;
    if (w->progress.lost)
        report_gap(w);
    deliver_all(w);
    if (w->hook == HOOK_TURN)
        agenda_run(w);
    w->control->subject = 0;
}

void reactor_seal(wd *w, struct turn_result *result)
{
    outbox_seal(w, result);
    result->subscriptions = w->reactor->subscriptions;
    result->wake_nsec = arrlen(w->reactor->agenda) ? w->reactor->agenda[0].due : NEVER;
}
