#include "daemon/post.h"

#include <inttypes.h>

#include "base/text.h"
#include "daemon/players.h"
#include "ecs/watch.h"

#define EACH_TYPE(event, d, set) \
    EACH_BIT (event##_id, (set).bits, (uint32_t)arrlen((d)->schema.components)) \
        for (const struct component *(event) = (d)->schema.components[event##_id]; (event); \
             (event) = nullptr)

static uint64_t cursor_in(const struct service *s, const struct component *event)
{
    return event->id == BUILTIN_CHANGE ? s->progress.changes_cursor : s->progress.cursor;
}

static bool is_queued(const struct daemon *d, const struct record *record)
{
    return record->kind == RECORD_EVENT && component_set_has(&d->post.listened, record->component);
}

struct service *post_laggard(const struct daemon *d, const struct component *event)
{
    struct service *last = nullptr;
    EACH (s, d->post.subscribers)
        if (subscribes(*s, event->id) && (!last || cursor_in(*s, event) < cursor_in(last, event)))
            last = *s;
    return last;
}

static uint64_t first_unseen(const struct daemon *d, const struct component *event)
{
    const struct service *last = post_laggard(d, event);
    return last ? queue_seek(&d->world, event, cursor_in(last, event))
                : queue_of(&d->world, event)->tail;
}

static void note_gap(struct daemon *d, struct service *s, const struct component *event,
                     uint64_t count)
{
    if (!s->progress.lost)
        journal_say(d, s, LEVEL_WARNING, "its inbox is full, so it is losing %s events",
                    event->name);
    s->progress.lost += count;
    s->progress.lost_changes += event->id == BUILTIN_CHANGE ? count : 0;
    s->lost_events += count;
    s->record_stale = true;
}

static void give_up_on(struct daemon *d, struct service *s)
{
    EACH_TYPE (event, d, d->post.pending) {
        uint64_t unseen =
            queue_of(&d->world, event)->tail - queue_seek(&d->world, event, cursor_in(s, event));
        if (subscribes(s, event->id) && unseen)
            note_gap(d, s, event, unseen);
    }
    s->progress.cursor = s->progress.changes_cursor = d->post.sequence;
    post_subscribe(d, s, &(struct component_set){});
}

void post_trim(struct daemon *d)
{
    EACH_TYPE (event, d, d->post.pending) {
        const struct table *queue = queue_of(&d->world, event);
        struct service *last = post_laggard(d, event);
        while (last && !last->unit &&
               queue->tail - first_unseen(d, event) > queue_capacity(event) / 2) {
            give_up_on(d, last);
            last = post_laggard(d, event);
        }
        uint64_t head = first_unseen(d, event);
        if (head != queue->head)
            queue_settle(&d->world, event, head, ++d->stamp);
        bit_put(d->post.pending.bits, event->id, queue->rows);
    }
}

/* Past its capacity a queue loses its oldest. */
static uint64_t head_within_capacity(struct daemon *d, const struct component *event)
{
    const struct table *queue = queue_of(&d->world, event);
    if (queue->tail - queue->head <= queue_capacity(event))
        return queue->head;
    uint64_t head = queue->tail - queue_capacity(event);
    EACH (s, d->post.subscribers) {
        uint64_t unseen =
            subscribes(*s, event->id) ? queue_seek(&d->world, event, cursor_in(*s, event)) : head;
        if (unseen < head)
            note_gap(d, *s, event, head - unseen);
    }
    calls_fail_dropped(d, event, queue_header(&d->world, event, head - 1, QUEUED_SEQUENCE));
    return head;
}

int post_check_room(struct daemon *d, const struct component *event, uint64_t count,
                    struct error *err)
{
    if (queue_of(&d->world, event)->rows + count > queue_capacity(event))
        post_trim(d);
    const struct service *laggard = post_laggard(d, event);
    if (laggard && queue_of(&d->world, event)->rows + count > queue_capacity(event))
        return error_set(err, -ENOBUFS,
                         "the inbox of %s is full of %s events; try again when it has caught up",
                         laggard->name, event->name);
    return 0;
}

int post_check_records(struct daemon *d, const char *records, struct error *err)
{
    uint32_t counts[COMPONENTS_MAX] = {};
    EACH_RECORD (record, records, arrlenu(records))
        counts[record->component] += record->kind == RECORD_EVENT;
    EACH (event, d->schema.components)
        if (counts[(*event)->id] && post_check_room(d, *event, counts[(*event)->id], err) < 0)
            return -ENOBUFS;
    return 0;
}

int post_reserve(struct daemon *d, const char *records, struct error *err)
{
    struct post *post = &d->post;
    int r = 0;
    EACH_RECORD (record, records, arrlenu(records))
        if (is_queued(d, record) && !post->counts[record->component]++)
            component_set_add(&post->reserved, record->component);
    EACH_TYPE (event, d, post->reserved)
        if (r >= 0)
            r = queue_reserve(&d->world, event, post->counts[event->id], err);
    return r;
}

static void carry_out(struct daemon *d, const struct record *record)
{
    const struct field *f = &d->schema.components[BUILTIN_SERVICE_REQUEST]->fields[QUEUED_HEADER];
    SCOPED(memory) char *unit = object_text(field_load(f, record_payload(record) + f->packed, 0));
    request_internally(d, field_load(f + 1, record_payload(record) + f[1].packed, 0), unit);
}

void post_deliver(struct daemon *d, const char *records, uint64_t stamp)
{
    struct post *post = &d->post;
    bool followed = clock_usec() < post->followed_until;
    EACH_RECORD (record, records, arrlenu(records)) {
        if (is_queued(d, record))
            queue_push(&d->world, d->schema.components[record->component], record,
                       ++post->sequence);
        if (record->kind >= RECORD_ANSWER && record->kind <= RECORD_FAILURE)
            calls_answer(d, record);
        else if (record->kind == RECORD_EVENT && record->component == BUILTIN_SERVICE_REQUEST &&
                 !record->to)
            carry_out(d, record);
        if (followed && record->kind == RECORD_EVENT)
            followers_show(d, record);
        if (d->players.online && record->kind == RECORD_EVENT &&
            d->schema.components[record->component]->visible)
            players_tell(d, record);
    }
    EACH_TYPE (event, d, post->reserved) {
        queue_settle(&d->world, event, head_within_capacity(d, event), stamp);
        post->counts[event->id] = 0;
    }
    component_set_join(&post->pending, &post->reserved);
    post->reserved = (struct component_set){};
}

void post_flush(struct daemon *d)
{
    struct error err;
    if (!arrlen(d->post.own))
        return;
    bool fits = post_reserve(d, d->post.own, &err) >= 0;
    EACH_TYPE (event, d, fits ? (struct component_set){} : d->post.reserved)
        EACH (s, d->post.subscribers)
            if (subscribes(*s, event->id))
                note_gap(d, *s, event, d->post.counts[event->id]);
    post_deliver(d, fits ? d->post.own : nullptr, ++d->stamp);
    ARRAY_CLEAR(d->post.own);
}

void post_count_listeners(struct daemon *d)
{
    struct component_set all = {}, *watched = &d->world.index->watched;
    ARRAY_CLEAR(d->post.subscribers);
    EACH (s, d->services) {
        if (component_sets_meet(&(*s)->subscriptions, &(*s)->subscriptions)) {
            component_set_join(&all, &(*s)->subscriptions);
            arrput(d->post.subscribers, *s);
        }
    }
    d->post.listened = *watched = (struct component_set){};
    EACH_TYPE (component, d, all)
        component_set_add(is_queue(component) ? &d->post.listened : watched, component->id);
}

void post_subscribe(struct daemon *d, struct service *s, const struct component_set *subscriptions)
{
    if (memcmp(&s->subscriptions, subscriptions, sizeof *subscriptions) == 0)
        return;
    struct component_set before = s->subscriptions;
    s->subscriptions = (struct component_set){};
    EACH_TYPE (component, d, *subscriptions) {
        if (is_queue(component) || component->sort == SORT_COMPONENT)
            component_set_add(&s->subscriptions, component->id);
        if (component->sort == SORT_COMPONENT && !component_set_has(&before, component->id))
            records_add_change(&d->post.own, &d->world, component, ROWS_ALL, 0, 0)->to =
                realm_of(s->name);
    }
    s->record_stale = true;
    post_count_listeners(d);
}

bool post_pending(struct daemon *d, struct service *s)
{
    if (component_sets_meet(&d->post.pending, &s->subscriptions)) {
        EACH_TYPE (event, d, d->post.pending) {
            const struct table *queue = queue_of(&d->world, event);
            if (subscribes(s, event->id) && queue->rows &&
                queue_header(&d->world, event, queue->tail - 1, QUEUED_SEQUENCE) >
                    cursor_in(s, event))
                return true;
        }
    }
    s->progress.cursor = s->progress.changes_cursor = d->post.sequence;
    return s->progress.lost || s->progress.lost_changes;
}

void post_announce(struct daemon *d, const struct service *s)
{
    const struct component *event = d->schema.components[BUILTIN_SERVICE_CHANGED];
    const struct field *f = &event->fields[QUEUED_HEADER];
    struct status status = service_status(d, s);
    char *payload = record_payload(records_add(&d->post.own, event, 0));
    snprintf(payload + f->packed, f->size, "%s", s->name);
    payload[f[1].packed] = (char)status.state;
    payload[f[2].packed] = (char)status.reason;
}

void post_cleanup(struct post *post)
{
    EACH (shown, post->shown)
        pack_cleanup(shown);
    arrfree(post->shown);
    arrfree(post->followers);
    arrfree(post->subscribers);
    arrfree(post->own);
    arrfree(post->maybe_dead);
}
