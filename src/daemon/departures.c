/* Turns events and entities into items for other worlds. */
#include <inttypes.h>

#include "base/text.h"
#include "daemon/peers.h"

/* With its envelope, an item must fit into a broker's usual 1 MB. */
constexpr uint64_t ITEM_SIZE_MAX = 512 * KIB;

struct departure_list {
    char *records;
    struct component_set writes;
};

static int check_room(const struct daemon *d, const struct peer *peer, struct error *err)
{
    if (!peer->full)
        return 0;
    const char *obstacle = peer_obstacle(d, peer);
    return error_set(err, -ENOBUFS, "the backlog for %s has reached BacklogMax=%s%s%s", peer->name,
                     label_size(d->settings.backlog_max).text, obstacle ? ": " : "",
                     obstacle ? obstacle : "");
}

/* Where events go: to one peer, to all, or to this world itself. */
struct route {
    char name[WORLD_NAME_MAX + 1];
    struct peer **peers;
    bool to_all, home;
    int status;
    struct error err;
};

static void route_cleanup(struct route *route)
{
    arrfree(route->peers);
}

static int route_find(struct daemon *d, msgpack_object name, struct route *route)
{
    ARRAY_CLEAR(route->peers);
    route->status = world_name_read(name, true, route->name, &route->err);
    route->to_all = route->status >= 0 && same(route->name, "all");
    route->home = route->status >= 0 && same(route->name, d->peers.name);
    EACH (peer, route->to_all ? d->peers.all : nullptr)
        if ((*peer)->now.known)
            arrput(route->peers, *peer);
    if (route->status < 0 || route->to_all || route->home)
        return route->status;
    struct peer *peer = peer_to(d, name, &route->err);
    if (peer)
        arrput(route->peers, peer);
    return route->status = peer ? 0 : -EINVAL;
}

static int add_event(struct dispatch *x, const struct route *route, struct peer *peer,
                     const struct record *record, struct error *err)
{
    const struct component *event = x->daemon->schema.components[record->component];
    struct pack *p = &x->items;
    size_t start = arrlenu(p->data);
    pack_map(p, nullptr);
    pack_text(p, "event", event->name);
    if (record->target)
        pack_uint(p, "target", record->target);
    if (route->to_all)
        pack_bool(p, "to_all", true);
    pack_map(p, "fields");
    for (const struct field *f = event->fields + QUEUED_HEADER;
         f < event->fields + arrlen(event->fields); f++)
        field_pack(f, record_payload(record) + f->packed, p, f->name);
    pack_end(p);
    pack_end(p);
    bool fits = arrlenu(p->data) - start <= ITEM_SIZE_MAX;
    dispatch_item(x, fits ? peer : nullptr);
    return fits ? 0
                : error_set(err, -E2BIG, "an event takes at most %s",
                            label_size(ITEM_SIZE_MAX).text);
}

static void send_event(struct dispatch *x, const struct route *route, const struct record *record)
{
    const char *type = x->daemon->schema.components[record->component]->name;
    struct error err;
    if (route->status < 0)
        dispatch_fail_event(x, route->name, type, record, route->err.message);
    if (route->home) {
        struct record *copy = bytes_add(&x->records, record, record->size);
        copy->kind = RECORD_EVENT;
    }
    EACH (peer, route->peers)
        if (check_room(x->daemon, *peer, &err) < 0 || add_event(x, route, *peer, record, &err) < 0)
            dispatch_fail_event(x, (*peer)->name, type, record, err.message);
}

/* An outsider can try again, so it is refused where a service gets a dead letter. */
static int send_event_or_refuse(struct dispatch *x, msgpack_object world, struct route *route,
                                const struct record *record, struct error *err)
{
    const struct component *event = x->daemon->schema.components[record->component];
    if (event_check_leaves(event, err) < 0)
        return -EINVAL;
    if (route_find(x->daemon, world, route) < 0)
        return error_invalid(err, "%s", route->err.message);
    if (route->home && post_check_room(x->daemon, event, 1, err) < 0)
        return -ENOBUFS;
    send_event(x, route, record);
    return x->failures ? error_invalid(err, "%s", x->first_failure.message) : 0;
}

int departures_retry(struct dispatch *x, const char *world, const struct record *event,
                     struct error *err)
{
    SCOPED(route) struct route route = {};
    return send_event_or_refuse(x, object_from_string(world), &route, event, err);
}

struct emitting {
    msgpack_object world;
    const struct record *event;
    struct route *route;
};

static int emit(struct dispatch *x, const void *context, struct error *err)
{
    const struct emitting *e = context;
    return send_event_or_refuse(x, e->world, e->route, e->event, err);
}

static void pack_destinations(const struct daemon *d, const struct route *route, struct pack *p)
{
    pack_array(p, "worlds");
    if (route->home)
        pack_text(p, nullptr, route->name);
    EACH (peer, route->peers)
        pack_text(p, nullptr, (*peer)->name);
    pack_end(p);
    pack_text(p, "waiting",
              arrlen(route->peers) && !route->to_all ? peer_obstacle(d, route->peers[0]) : nullptr);
}

int departures_emit(struct request *request, const struct record *event, struct error *err)
{
    SCOPED(route) struct route route = {};
    struct emitting emitting = { request_get(request, "world"), event, &route };
    int r = dispatch_run(request->daemon, emit, &emitting, err);
    if (r >= 0)
        pack_destinations(request->daemon, &route, &request->result);
    return r;
}

static const struct component *private_type(const struct world *w, entity_t e)
{
    EACH (component, w->schema->components)
        if (has_owner(*component) && world_has(w, e, *component))
            return *component;
    return nullptr;
}

/* The entities, and behind them all that they own. A coroutine cannot leave its worker, so it ends
 * as at a despawn. */
static int gather(struct dispatch *x, entity_t **group, struct error *err)
{
    struct daemon *d = x->daemon;
    for (size_t done = 0; d->world.index->private_entities && done < arrlenu(*group); done++) {
        SCOPED(array) entity_t *owned = nullptr;
        commit_find_owned(d, *group + done, 1, &owned);
        EACH (row, owned) {
            unsigned type = private_type(&d->world, *row)->id;
            if (type == BUILTIN_SQL_DONE + 1)
                return error_set(err, -EBUSY, "one of its tasks is waiting for SQL; try again");
            if (!service_of(d, *row))
                return error_invalid(err, "its task or timer %" PRIu64 " has no service here",
                                     *row);
            if (type != BUILTIN_COROUTINE)
                arrput(*group, *row);
        }
    }
    return 0;
}

static void pack_entity(struct daemon *d, entity_t e, struct pack *p)
{
    const struct service *s = service_of(d, e);
    pack_uint(p, "entity", e);
    if (s)
        pack_text(p, "service", s->name);
    entity_pack(&d->world, e, true, p, "components");
}

static int send_group(struct dispatch *x, const struct route *route, const entity_t *entities,
                      struct error *err)
{
    struct daemon *d = x->daemon;
    SCOPED(array) entity_t *group = nullptr;
    if (x->refusal || route->status < 0)
        return error_invalid(err, "%s", x->refusal ? x->refusal : route->err.message);
    if (route->to_all || route->home || !arrlen(route->peers))
        return error_invalid(err, route->home ? "that is the name of this world"
                                              : "an entity goes to one world, not to all");
    struct peer *peer = route->peers[0];
    EACH (e, entities)
        arrput(group, *e);
    if (check_room(d, peer, err) < 0 || gather(x, &group, err) < 0)
        return -EBUSY;

    size_t travellers = arrlenu(x->travellers), start = arrlenu(x->items.data);
    pack_map(&x->items, nullptr);
    pack_uint(&x->items, "time_nsec",
              tick_time_nsec(&d->ticker.clock, d->ticker.clock.tick + d->ticker.in_tick));
    pack_array(&x->items, "entities");
    for (size_t i = 0; i < arrlenu(group) && arrlenu(x->items.data) - start <= ITEM_SIZE_MAX; i++) {
        pack_map(&x->items, nullptr);
        pack_entity(d, group[i], &x->items);
        if (passport_pack(d, group[i], &x->items))
            arrput(x->travellers, ((struct traveller){ peer, group[i], LEAVES, OBJECT_NIL }));
        pack_end(&x->items);
    }
    pack_end(&x->items);
    pack_end(&x->items);
    if (arrlenu(x->items.data) - start > ITEM_SIZE_MAX) {
        dispatch_item(x, nullptr);
        if (x->travellers)
            arrsetlen(x->travellers, travellers);
        return error_set(err, -E2BIG, "a group takes at most %s; send it in parts",
                         label_size(ITEM_SIZE_MAX).text);
    }
    dispatch_item(x, peer);
    EACH (e, entities)
        draft_despawn(x->draft, *e);
    return 0;
}

/* Sorted, with each once. */
static entity_t *living_among(const struct dispatch *x, msgpack_object ids)
{
    entity_t *entities = nullptr;
    size_t kept = 0;
    EACH_ITEM (id, ids)
        if (object_uint(*id) && draft_alive(x->draft, object_uint(*id)) &&
            !draft_realm(x->draft, object_uint(*id)))
            arrput(entities, object_uint(*id));
    entities_sort(entities, arrlenu(entities));
    EACH (e, entities)
        if (!kept || entities[kept - 1] != *e)
            entities[kept++] = *e;
    if (entities)
        arrsetlen(entities, kept);
    return entities;
}

static bool may_send(const struct world *w, entity_t e, const struct component_set *writes)
{
    EACH_BIT (id, writes->bits, (uint32_t)arrlen(w->schema->components))
        if (world_has(w, e, w->schema->components[id]))
            return true;
    return false;
}

static void send_for_service(struct dispatch *x, const struct route *route, msgpack_object ids,
                             const struct component_set *writes)
{
    SCOPED(array) entity_t *entities = living_among(x, ids);
    struct error err;
    int r = 0;
    EACH (e, entities)
        if (!may_send(&x->daemon->world, *e, writes))
            r = error_invalid(&err,
                              "entity %" PRIu64 " has no component in the unit's Writes=", *e);
    if (entities && (r < 0 || send_group(x, route, entities, &err) < 0))
        EACH (e, entities)
            dispatch_fail_entity(x, route->name, *e, *e, err.message);
}

static void run_list(struct dispatch *x, const struct departure_list *list)
{
    SCOPED(route) struct route route = { .status = -EINVAL, .err = { "it names no world" } };
    EACH_RECORD (record, list->records, arrlenu(list->records)) {
        SCOPED(frame) struct frame frame = {};
        struct error unreadable;
        if (record->kind == RECORD_FAR_EVENT)
            send_event(x, &route, record);
        else if (frame_parse(record_payload(record), record->size - sizeof *record, &frame,
                             &unreadable) <= 0)
            continue;
        else if (record->kind == RECORD_ROUTE)
            route_find(x->daemon, frame.root, &route);
        else
            send_for_service(x, &route, frame.root, &list->writes);
    }
}

static int run_lists(struct dispatch *x, const void *lists, struct error *err)
{
    (void)err;
    EACH (list, (const struct departure_list *)lists)
        run_list(x, list);
    /* The sends must go even if the news of failures does not fit. */
    if (x->refusal && x->records)
        bytes_add(&x->daemon->post.own, x->records, arrlenu(x->records));
    if (x->refusal)
        ARRAY_CLEAR(x->records);
    return 0;
}

void departures_note(struct daemon *d, const char *records, const struct component_set *writes)
{
    struct departure_list list = { .writes = *writes };
    EACH_RECORD (record, records, arrlenu(records))
        if (record->kind == RECORD_FAR_EVENT || record->kind == RECORD_ROUTE ||
            record->kind == RECORD_SEND)
            bytes_add(&list.records, record, record->size);
    arrput(d->peers.departures, list);
}

void departures_run(struct daemon *d)
{
    struct error err;
    if (!arrlen(d->peers.departures))
        return;
    if (dispatch_run(d, run_lists, d->peers.departures, &err) < 0)
        journal_say(d, nullptr, LEVEL_ERROR, "what this tick sent to other worlds is lost: %s",
                    err.message);
    EACH (list, d->peers.departures)
        arrfree(list->records);
    ARRAY_CLEAR(d->peers.departures);
}

struct sending {
    msgpack_object ids;
    const struct route *route;
};

static int send_for_request(struct dispatch *x, const void *context, struct error *err)
{
    const struct sending *s = context;
    EACH_ITEM (id, s->ids) {
        entity_t e = object_uint(*id);
        if (!e || !draft_alive(x->draft, e))
            return error_set(err, -ENOENT, "there is no entity %" PRIu64, e);
        if (draft_realm(x->draft, e))
            return error_invalid(err, "%" PRIu64 " is a task or timer, which goes with its owner",
                                 e);
    }
    SCOPED(array) entity_t *entities = living_among(x, s->ids);
    return entities ? send_group(x, s->route, entities, err)
                    : error_invalid(err, "entities must be an array of ids");
}

void method_send(struct request *request)
{
    SCOPED(route) struct route route = {};
    struct sending sending = { request_get(request, "entities"), &route };
    struct error err;
    route_find(request->daemon, request_get(request, "world"), &route);
    if (dispatch_run(request->daemon, send_for_request, &sending, &err) < 0) {
        request_fail(request, RPC_FAILED, "%s; nothing was sent", err.message);
        return;
    }
    pack_map(&request->result, nullptr);
    pack_destinations(request->daemon, &route, &request->result);
    pack_end(&request->result);
    request_reply_when_saved(request, false);
}
