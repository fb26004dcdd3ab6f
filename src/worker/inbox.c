/* Delivers the events that a service has not seen, in the order of their sequence numbers. */
#include "base/hash.h"
#include "worker/events.h"

/* Subjects between two looks at the clock. */
enum { CLOCK_STRIDE = 32 };
/* A turn with a budget takes little of a backlog, so it looks only this far for later writes. */
enum { COLLAPSE_WINDOW = 16384 };

struct source {
    const struct component *type;
    uint64_t position, end, sequence;
    bool *superseded; /* For a signal: of `window` from `first`, those that a later one hides. */
    uint64_t first, window;
};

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
    bool budgeted =
        w->order.budget_time != USEC_INFINITY || w->order.budget_iterations != UINT64_MAX;
    size_t count = source->window =
        MIN(source->end - source->first, budgeted ? COLLAPSE_WINDOW : NEVER);
    size_t size = (size_t)4 << (63 - __builtin_clzll(count));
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
    struct source *sources = nullptr;
    EACH_BIT (id, w->reactor->subscriptions.bits, (uint32_t)arrlen(w->schema.components)) {
        const struct component *type = w->schema.components[id];
        if (!is_queue(type) || id == BUILTIN_CHANGE)
            continue;
        struct source source = { .type = type,
                                 .position = queue_seek(&w->world, type, w->progress.cursor),
                                 .end = queue_of(&w->world, type)->tail };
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

/* A backlog is no fault, so a turn stops well short of the limits that would fail it. */
void put_down(wd *w)
{
    struct reactor *r = w->reactor;
    batches_close(w);
    r->spent = meter_count(w) || r->outbox_size > OUTBOX_MAX / 2 ||
               r->batches > TURN_BATCHES_MAX / 2 ||
               ((r->taken < CLOCK_STRIDE || r->taken % CLOCK_STRIDE == 0) &&
                (clock_nsec() - w->meter.started) / NSEC_PER_USEC > w->order.watchdog / 2);
}

/* A write that failed the last turn gets its second try, or a stream of them would never end. */
static bool is_obsolete(const wd *w, const struct source *source, entity_t target)
{
    uint64_t at = source->position - source->first;
    bool hidden =
        at < source->window && source->superseded[at] && source->sequence != w->order.suspect;
    return hidden || (source->superseded && !draft_alive(w->draft, target));
}

static void deliver(wd *w, const struct source *source)
{
    struct reactor *r = w->reactor;
    const struct component *type = r->delivering = source->type;
    r->position = source->position;
    wd_event event = { queued_id(source->position),
                       queue_header(&w->world, type, source->position, QUEUED_TARGET), type->name,
                       signal_name(w, type, source->position), source->sequence };
    if (!for_this_service(w, type, source->position) || is_obsolete(w, source, event.target))
        return;
    if (type->id == BUILTIN_ARMED) {
        waits_arm(w, event.target);
        return;
    }

    if (r->handlers[type->id] && take_up(w, source->sequence)) {
        r->handlers[type->id](w, &event);
        put_down(w);
    } else if (r->handlers[type->id]) {
        bury(w, type, &event, w->control->verdict);
        outbox_fail(w, source->sequence, w->control->verdict);
    }
    /* One that is addressed is a dead letter sent again, and the tasks have had it. */
    if (r->by_target[type->id] && !queue_header(&w->world, type, source->position, QUEUED_TO))
        waits_deliver(w, type, &event, nullptr);
}

void deliver_all(wd *w)
{
    SCOPED(array) struct source *sources = open_sources(w);
    w->progress.cursor = w->order.sequence;
    while (sources) {
        struct source *next = sources;
        EACH (source, sources)
            next = source->sequence < next->sequence ? source : next;
        if (next->sequence == NEVER)
            break;
        if (w->reactor->spent || w->reactor->halted) {
            w->progress.cursor = next->sequence - 1;
            break;
        }
        uint64_t until = NEVER;
        EACH (source, sources)
            until = source == next ? until : MIN(until, source->sequence);
        do {
            deliver(w, next);
            next->position++;
            peek(w, next);
        } while (next->sequence < until && !w->reactor->spent && !w->reactor->halted);
    }
    w->reactor->delivering = nullptr;
    EACH (source, sources)
        free(source->superseded);
}
