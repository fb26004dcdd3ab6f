/* RPC methods that show events: those that are pending, and those that pass. */
#include "daemon/post.h"

enum { SHOWN_MAX = 10000 };
/* Events are kept for a follower this long after it last asked. */
constexpr usec_t FOLLOW_TIME = 5 * USEC_PER_SEC;

void event_pack(const struct component *event, entity_t target, const char *const *values,
                struct pack *p)
{
    pack_text(p, "event", event->name);
    pack_object(p, "target", target ? object_from_uint(target) : OBJECT_NIL);
    pack_text(p, "name", event->sort == SORT_SIGNAL ? values[QUEUED_HEADER] : nullptr);
    pack_map(p, "fields");
    EACH (f, event->fields)
        if (!field_hidden(f) && !f->secret)
            field_pack(f, values[f - event->fields], p, f->name);
    pack_end(p);
}

void record_pack(const struct daemon *d, const struct record *record, struct pack *p)
{
    const struct component *event = d->schema.components[record->component];
    const char *values[FIELDS_MAX] = {};
    EACH (f, event->fields)
        values[f - event->fields] = record_payload(record) + f->packed;
    pack_uint(p, "tick", d->ticker.clock.tick + d->ticker.in_tick);
    event_pack(event, record->target, values, p);
}

void followers_show(struct daemon *d, const struct record *record)
{
    struct post *post = &d->post;
    const struct component *event = d->schema.components[record->component];
    if (is_internal(event))
        return;
    if (arrlen(post->shown) == SHOWN_MAX) {
        post->shown_missed++;
        return;
    }
    struct pack p = {};
    pack_map(&p, nullptr);
    record_pack(d, record, &p);
    pack_end(&p);
    arrput(post->shown, p);
}

/* What was shown is numbered from post->shown_first, and those that were missed follow it. */
static uint64_t shown_end(const struct post *post)
{
    return post->shown_first + arrlenu(post->shown) + post->shown_missed;
}

static void forget_follower(struct request *request)
{
    struct post *post = &request->daemon->post;
    for (ptrdiff_t i = arrlen(post->followers) - 1; i >= 0; i--)
        if (post->followers[i].request == request)
            arrdel(post->followers, i);
    if (!arrlen(post->followers))
        post->followed_until = clock_usec() + FOLLOW_TIME;
    request_fail(request, RPC_FAILED, "the world is shutting down");
}

static void answer_follower(struct post *post, struct follower follower)
{
    struct pack *p = &follower.request->result;
    uint64_t end = shown_end(post);
    uint64_t from = MAX(MIN(follower.after, end), post->shown_first), sent = 0;
    pack_map(p, nullptr);
    pack_array(p, "events");
    for (; from + sent < post->shown_first + arrlenu(post->shown); sent++)
        pack_nested(p, nullptr, &post->shown[from + sent - post->shown_first]);
    pack_end(p);
    pack_uint(p, "cursor", end);
    pack_uint(p, "missed", end - MIN(follower.after, end) - sent);
    pack_end(p);
    request_reply(follower.request);
}

void followers_wake(struct daemon *d)
{
    struct post *post = &d->post;
    uint64_t end = shown_end(post);
    if (!arrlen(post->followers) && !post->shown)
        return;
    bool asked = arrlen(post->followers);
    for (ptrdiff_t i = arrlen(post->followers) - 1; i >= 0; i--) {
        struct follower follower = post->followers[i];
        if (follower.after != end) {
            arrdel(post->followers, i);
            answer_follower(post, follower);
        }
    }
    if (asked)
        post->followed_until = arrlen(post->followers) ? USEC_INFINITY : clock_usec() + FOLLOW_TIME;
    /* A follower that is between two requests still finds what came meanwhile. */
    if (asked ? arrlen(post->shown) > SHOWN_MAX / 2 : clock_usec() > post->followed_until) {
        EACH (shown, post->shown)
            pack_cleanup(shown);
        arrfree(post->shown);
        post->shown_first = end;
        post->shown_missed = 0;
    }
}

struct pending {
    uint64_t sequence, position;
    const struct component *event;
};

static int compare_pending(const void *a, const void *b)
{
    return ((const struct pending *)a)->sequence < ((const struct pending *)b)->sequence ? -1 : 1;
}

static void pack_pending(struct daemon *d, const struct pending *pending, struct pack *p)
{
    const char *values[FIELDS_MAX] = {};
    uint64_t to = queue_header(&d->world, pending->event, pending->position, QUEUED_TO);
    EACH (f, pending->event->fields)
        values[f - pending->event->fields] =
            queue_value(&d->world, pending->event, pending->position, f);
    pack_map(p, nullptr);
    event_pack(pending->event,
               queue_header(&d->world, pending->event, pending->position, QUEUED_TARGET), values,
               p);
    pack_array(p, "for");
    EACH (s, d->post.subscribers)
        if (subscribes(*s, pending->event->id) && (*s)->progress.cursor < pending->sequence &&
            (!to || to == realm_of((*s)->name)))
            pack_text(p, nullptr, (*s)->name);
    pack_end(p);
    pack_end(p);
}

static void list_pending(struct request *request)
{
    struct daemon *d = request->daemon;
    SCOPED(array) struct pending *all = nullptr;
    uint64_t total = 0;
    EACH (event, d->schema.components) {
        const struct table *queue = queue_of(&d->world, *event);
        const struct service *laggard =
            is_queue(*event) && !is_internal(*event) ? post_laggard(d, *event) : nullptr;
        uint64_t first =
            laggard ? queue_seek(&d->world, *event, laggard->progress.cursor) : queue->tail;
        total += queue->tail - first;
        for (uint64_t at = first; at < MIN(queue->tail, first + SHOWN_MAX); at++)
            arrput(all, ((struct pending){ queue_header(&d->world, *event, at, QUEUED_SEQUENCE), at,
                                           *event }));
    }
    if (all)
        qsort(all, arrlenu(all), sizeof *all, compare_pending);
    pack_map(&request->result, nullptr);
    pack_array(&request->result, "events");
    for (size_t i = 0; i < MIN(arrlenu(all), SHOWN_MAX); i++)
        pack_pending(d, &all[i], &request->result);
    pack_end(&request->result);
    pack_uint(&request->result, "missed", total - MIN(total, SHOWN_MAX));
    pack_end(&request->result);
    request_reply(request);
}

void method_events(struct request *request)
{
    struct post *post = &request->daemon->post;
    struct error err;
    uint64_t after = shown_end(post);
    if (!object_true(request_get(request, "follow"))) {
        list_pending(request);
    } else if (parameter_count(request->parameters, "after", 0, UINT64_MAX, &after, &err) < 0) {
        request_fail(request, RPC_BAD_REQUEST, "%s", err.message);
    } else {
        request->on_hangup = forget_follower;
        post->followed_until = USEC_INFINITY;
        arrput(post->followers, ((struct follower){ request, after }));
    }
}
