/* RPC methods that show events: those that are pending, those that pass, and dead letters. */
#include <inttypes.h>

#include "base/text.h"
#include "daemon/peers.h"
#include "daemon/sql.h"

enum { SHOWN_MAX = 10000 };
/* Events are kept for a follower this long after it last asked. */
#define FOLLOW_TIME (5 * USEC_PER_SEC)

/* Adds an event to the open map, given where each field of its payload is. */
static void pack_event(const struct component *event, entity_t target, const char *const *values,
                       struct pack *p)
{
    pack_text(p, "event", event->name);
    pack_object(p, "target", target ? object_from_uint(target) : OBJECT_NIL);
    pack_text(p, "name", event->sort == SORT_SIGNAL ? values[QUEUED_HEADER] : NULL);
    pack_map(p, "fields");
    EACH (f, event->fields)
        if (!field_hidden(f) && !f->secret)
            field_pack(f, values[f - event->fields], p, f->name);
    pack_end(p);
}

void record_pack(const struct daemon *d, const struct record *record, struct pack *p)
{
    const struct component *event = d->schema.components[record->component];
    const char *values[FIELDS_MAX] = { 0 };
    EACH (f, event->fields)
        values[f - event->fields] = record_payload(record) + f->packed;
    pack_uint(p, "tick", d->ticker.clock.tick + d->ticker.in_tick);
    pack_event(event, record->target, values, p);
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
    struct pack p = { 0 };
    pack_map(&p, NULL);
    record_pack(d, record, &p);
    pack_end(&p);
    arrput(post->shown, p);
}

static void forget_follower(struct request *request)
{
    struct post *post = &request->daemon->post;
    for (ptrdiff_t i = arrlen(post->followers) - 1; i >= 0; i--)
        if (post->followers[i].request == request)
            arrdel(post->followers, i);
    request_fail(request, RPC_FAILED, "the world is shutting down");
}

/* What was shown is numbered from post->shown_first, and those that were missed follow it. */
static void answer_follower(struct post *post, struct follower follower)
{
    struct pack *p = &follower.request->result;
    uint64_t end = post->shown_first + arrlenu(post->shown) + post->shown_missed;
    uint64_t from = MAX(MIN(follower.after, end), post->shown_first), sent = 0;
    pack_map(p, NULL);
    pack_array(p, "events");
    for (; from + sent < post->shown_first + arrlenu(post->shown); sent++)
        pack_nested(p, NULL, &post->shown[from + sent - post->shown_first]);
    pack_end(p);
    pack_uint(p, "cursor", end);
    pack_uint(p, "missed", end - MIN(follower.after, end) - sent);
    pack_end(p);
    request_reply(follower.request);
}

void followers_wake(struct daemon *d)
{
    struct post *post = &d->post;
    uint64_t end = post->shown_first + arrlenu(post->shown) + post->shown_missed;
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
    const char *values[FIELDS_MAX] = { 0 };
    uint64_t to = queue_header(&d->world, pending->event, pending->position, QUEUED_TO);
    EACH (f, pending->event->fields)
        values[f - pending->event->fields] =
            queue_value(&d->world, pending->event, pending->position, f);
    pack_map(p, NULL);
    pack_event(pending->event,
               queue_header(&d->world, pending->event, pending->position, QUEUED_TARGET), values,
               p);
    pack_array(p, "for");
    EACH (s, d->post.subscribers)
        if (subscribes(*s, pending->event->id) && (*s)->progress.cursor < pending->sequence &&
            (!to || to == realm_of((*s)->name)))
            pack_text(p, NULL, (*s)->name);
    pack_end(p);
    pack_end(p);
}

static void list_pending(struct request *request)
{
    struct daemon *d = request->daemon;
    SCOPED(array) struct pending *all = NULL;
    uint64_t total = 0;
    EACH (event, d->schema.components) {
        const struct table *queue = queue_of(&d->world, *event);
        const struct service *laggard =
            is_queue(*event) && !is_internal(*event) ? post_laggard(d, *event) : NULL;
        uint64_t first =
            laggard ? queue_seek(&d->world, *event, laggard->progress.cursor) : queue->tail;
        total += queue->tail - first;
        for (uint64_t at = first; at < MIN(queue->tail, first + SHOWN_MAX); at++)
            arrput(all, ((struct pending){ queue_header(&d->world, *event, at, QUEUED_SEQUENCE), at,
                                           *event }));
    }
    if (all)
        qsort(all, arrlenu(all), sizeof *all, compare_pending);
    pack_map(&request->result, NULL);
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
    uint64_t after = post->shown_first + arrlenu(post->shown) + post->shown_missed;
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

/* The held table in which a dead letter has its event, or NULL if it is a task's. */
static const struct component *letter_table(const struct daemon *d, entity_t e, const char **values)
{
    EACH (held, d->schema.components) {
        if (!schema_held_event(&d->schema, *held) || !world_has(&d->world, e, *held))
            continue;
        values[QUEUED_TARGET] = world_read(&d->world, e, *held, &(*held)->fields[HELD_TARGET]);
        for (ptrdiff_t i = HELD_HEADER; i < arrlen((*held)->fields); i++)
            values[i - HELD_HEADER + QUEUED_HEADER] =
                world_read(&d->world, e, *held, &(*held)->fields[i]);
        return *held;
    }
    return NULL;
}

static void pack_letter(const struct daemon *d, entity_t e, struct pack *p)
{
    const struct component *letter = d->schema.components[BUILTIN_LETTER];
    const char *values[FIELDS_MAX] = { 0 };
    const struct component *held = letter_table(d, e, values);
    pack_map(p, NULL);
    pack_uint(p, "id", e);
    EACH (f, letter->fields)
        field_pack(f, world_read(&d->world, e, letter, f), p, f->name);
    if (held)
        sql_pack_letter(d, e, held, p);
    if (held)
        pack_event(schema_held_event(&d->schema, held), *(const entity_t *)values[QUEUED_TARGET],
                   values, p);
    pack_end(p);
}

static entity_t *all_letters(const struct daemon *d)
{
    entity_t *letters = NULL;
    const struct table *table = &d->world.index->tables[BUILTIN_LETTER];
    EACH_BIT (block, table->used.words, d->world.index->block_end)
        EACH_BIT (row, table->present[block].words, BLOCK_ROWS)
            arrput(letters, world_entity_at(&d->world, block, row));
    return letters;
}

void method_dead_letters(struct request *request)
{
    SCOPED(array) entity_t *letters = all_letters(request->daemon);
    pack_array(&request->result, NULL);
    EACH (e, letters)
        pack_letter(request->daemon, *e, &request->result);
    pack_end(&request->result);
    request_reply(request);
}

/* Only the service or world that failed gets it again. */
static int add_retry(struct dispatch *x, entity_t e, struct error *err)
{
    struct daemon *d = x->daemon;
    const char *values[FIELDS_MAX] = { 0 };
    const struct component *held = letter_table(d, e, values),
                           *letter = d->schema.components[BUILTIN_LETTER];
    if (!held)
        return error_invalid(
            err, "dead letter %" PRIu64 " is a failed task, which cannot be retried; discard it",
            e);
    const struct component *event = schema_held_event(&d->schema, held);
    const char *name = world_read(&d->world, e, letter, &letter->fields[LETTER_SERVICE]);
    const char *world = text_after(name, LETTER_TO_WORLD);
    const struct service *s = service_find(d, name);
    if (s && sql_revive(d, e, held, &x->records))
        return 0;
    if (!world && (!s || !subscribes(s, event->id)))
        return error_invalid(err, "%s no longer handles %s, so dead letter %" PRIu64 " stays", name,
                             event->name, e);
    if (!draft_despawn(x->draft, e))
        return 0;
    SCOPED(array) char *abroad = NULL;
    struct record *record =
        records_add(world ? &abroad : &x->records, event, *(const entity_t *)values[QUEUED_TARGET]);
    record->to = world ? 0 : realm_of(name);
    for (ptrdiff_t i = QUEUED_HEADER; i < arrlen(event->fields); i++)
        memcpy(record_payload(record) + event->fields[i].packed, values[i], event->fields[i].size);
    return world ? departures_retry(x, world, record, err) : 0;
}

static int take_letters(struct dispatch *x, const void *context, struct error *err)
{
    const struct request *request = context;
    const struct daemon *d = x->daemon;
    msgpack_object ids = request_get(request, "letters");
    if (ids.type != MSGPACK_OBJECT_ARRAY || x->refusal)
        return error_invalid(err, "%s",
                             x->refusal ? x->refusal : "letters must be an array of ids");
    EACH_ITEM (id, ids) {
        if (!world_has(&d->world, object_uint(*id), d->schema.components[BUILTIN_LETTER]))
            return error_invalid(err, "there is no dead letter %" PRIu64, object_uint(*id));
        if (!request->method->variant)
            draft_despawn(x->draft, object_uint(*id));
        else if (add_retry(x, object_uint(*id), err) < 0)
            return -EINVAL;
    }
    x->revives = request->method->variant;
    return 0;
}

void method_take_letters(struct request *request)
{
    struct error err;
    if (dispatch_run(request->daemon, take_letters, request, &err) < 0) {
        request_fail(request, RPC_FAILED, "%s", err.message);
        return;
    }
    request_reply_when_saved(request, false);
}
