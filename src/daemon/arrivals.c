/* Takes in the items of a parcel, and sends back those that this world cannot take. */
#include <assert.h>

#include "base/text.h"
#include "daemon/cargo.h"
#include "daemon/peers.h"
#include "daemon/players.h"

struct unpacking {
    struct peer *peer;
    msgpack_object items;
    enum taking taking;
};

struct renumbering {
    entity_t key, value;
};

static bool goes_by(const char *known, msgpack_object given)
{
    return known && given.type == MSGPACK_OBJECT_STR && strlen(known) == given.via.str.size &&
           strncasecmp(known, given.via.str.ptr, given.via.str.size) == 0;
}

/* These two also know the names that types and fields had before. */
static const struct component *find_type(const struct schema *schema, msgpack_object name,
                                         struct error *err)
{
    EACH (component, schema->components)
        if (goes_by((*component)->name, name))
            return *component;
    EACH (component, schema->components)
        if (goes_by((*component)->was, name))
            return *component;
    SCOPED(memory) char *text = object_text(name);
    error_format(err, "the schema there has no %.80s", text ? text : "such type");
    return nullptr;
}

static const struct field *find_field(const struct component *component, msgpack_object name,
                                      struct error *err)
{
    const struct field *renamed = nullptr;
    EACH (f, component->fields) {
        if (is_queue(component) && field_hidden(f))
            continue;
        if (goes_by(f->name, name))
            return f;
        renamed = goes_by(f->was, name) ? f : renamed;
    }
    SCOPED(memory) char *text = renamed ? nullptr : object_text(name);
    if (!renamed)
        error_format(err, "%s there has no field %.80s", component->name, text ? text : "");
    return renamed;
}

static void send_back(struct dispatch *x, struct peer *peer, msgpack_object item, const char *why)
{
    pack_map(&x->items, nullptr);
    pack_object(&x->items, "returned", item);
    pack_text(&x->items, "reason", why);
    pack_end(&x->items);
    dispatch_item(x, peer);
}

/* Appends a record, or nothing. */
static int read_event(const struct component *event, msgpack_object item, char **records,
                      struct error *err)
{
    entity_t target = object_get_uint(item, "target");
    if (event_check_leaves(event, err) < 0)
        return -EINVAL;
    size_t before = arrlenu(*records);
    char *payload = record_payload(records_add(records, event, target));
    int r =
        target > type_infos[TYPE_ENTITY].most ? error_invalid(err, "its target is no entity") : 0;
    EACH_PAIR (pair, object_get(item, "fields")) {
        const struct field *f = r < 0 ? nullptr : find_field(event, pair->key, err);
        if (!f)
            r = -ENOENT;
        else if ((r = field_store(f, pair->val, payload + f->packed, err)) < 0)
            error_prefix(err, "%s.%s", event->name, f->name);
    }
    if (r < 0)
        arrsetlen(*records, before);
    return r;
}

/* A world need not care for what is sent to all. */
static void take_event(struct dispatch *x, struct peer *peer, msgpack_object item)
{
    const struct daemon *d = x->daemon;
    struct error err;
    const struct component *event = find_type(&d->schema, object_get(item, "event"), &err);
    bool to_all = object_true(object_get(item, "to_all"));
    bool unheard = event && event->sort == SORT_EVENT && !to_all && !event->visible &&
                   !component_set_has(&d->post.listened, event->id);
    if (unheard)
        error_format(&err, "no service there handles %s", event->name);
    if (event ? unheard || read_event(event, item, &x->records, &err) < 0 : !to_all)
        send_back(x, peer, item, err.message);
}

static void take_event_back(struct dispatch *x, struct peer *peer, msgpack_object item,
                            const char *why)
{
    SCOPED(array) char *record = nullptr;
    SCOPED(memory) char *type = object_text(object_get(item, "event"));
    struct error unreadable;
    const struct component *event =
        find_type(&x->daemon->schema, object_get(item, "event"), &unreadable);
    bool readable = event && read_event(event, item, &record, &unreadable) >= 0;
    dispatch_fail_event(x, peer->name, type && *type ? type : "an event",
                        readable ? (struct record *)record : nullptr, why);
}

/* What does not fit is counted in *lost if that is given, and is an error otherwise. */
static int read_component(struct cargo *cargo, const msgpack_object_kv *pair, uint64_t *lost,
                          struct error *err)
{
    const struct component *component = find_type(cargo->schema, pair->key, err);
    if (component && (is_queue(component) || component->sort == SORT_RESOURCE)) {
        error_format(err, "%s is declared as [%s]", component->name, sort_names[component->sort]);
        component = nullptr;
    }
    size_t misfits = !component;
    if (component)
        cargo_add(cargo, component, nullptr, OBJECT_NIL, err);
    EACH_PAIR (field, component ? pair->val : OBJECT_NIL) {
        const struct field *f = find_field(component, field->key, err);
        misfits += !f || cargo_add(cargo, component, f, field->val, err) < 0;
    }
    if (lost)
        *lost += misfits;
    return misfits && !lost ? -EINVAL : 0;
}

static const char *value_in(const struct cargo *cargo, const struct incoming *line, int index,
                            const struct component **component)
{
    for (size_t at = line->first; at < line->end;) {
        const struct field *f;
        const char *value = cargo_next(cargo, &at, component, &f);
        if (f == &(*component)->fields[index])
            return value;
    }
    return nullptr;
}

/* A task at a step that the module lacks would keep its service from coming up. */
static int check_private(const struct daemon *d, const struct cargo *cargo, const char *service,
                         enum taking taking, struct error *err)
{
    const struct service *s = service_find(d, service);
    const struct component *type = nullptr;
    const char *step = value_in(cargo, &arrlast(cargo->lines), TASK_STEP, &type);
    uint32_t hash = 0;
    assert(type);
    /* At home it waits for its service, as it did before it left. */
    if (taking != TAKE_IN && (type->sort != SORT_TASK || !s || !s->steps))
        return 0;
    if (!s || !s->unit)
        return error_invalid(err, "there is no %s for the entity's tasks and timers", service);
    if (type->sort == SORT_TASK) {
        if (step)
            memcpy(&hash, step, sizeof hash);
        EACH (known, s->steps)
            if (*known == step_key(type, hash))
                return 0;
        return error_invalid(err, "%s there has not started, or lacks the step that a %s is at",
                             service, type->name);
    }
    const char *role = value_in(cargo, &arrlast(cargo->lines), HELD_ROLE, &type);
    const struct component *event = schema_held_event(&d->schema, type);
    if (!event || !role || (*role != ROLE_WAIT && *role != ROLE_TIMER))
        return error_invalid(err, "%s is neither a timer nor a wait", type->name);
    return *role == ROLE_WAIT || subscribes(s, event->id)
               ? 0
               : error_invalid(err, "%s there does not handle the timer %s", service, event->name);
}

static int read_entity(struct dispatch *x, struct cargo *cargo, msgpack_object entities,
                       uint32_t place, enum taking taking, struct error *err)
{
    msgpack_object entity = object_at(entities, place);
    SCOPED(memory) char *service = object_text(object_get(entity, "service"));
    uint64_t *lost = taking == TAKE_BACK_ANYHOW ? &x->lost : nullptr;
    struct incoming line = { .id = object_get_uint(entity, "entity"),
                             .realm = service ? realm_of(service) : 0,
                             .first = arrlenu(cargo->values),
                             .line = place };
    if (!entity_block(line.id))
        return error_invalid(err, "an entity has no id");
    EACH_PAIR (pair, object_get(entity, "components"))
        if (read_component(cargo, pair, lost, err) < 0)
            return -EINVAL;
    int r = cargo_end_line(cargo, line, err);
    if (r >= 0 && service && (r = check_private(x->daemon, cargo, service, taking, err)) < 0)
        arrsetlen(cargo->lines, arrlenu(cargo->lines) - 1);
    if (r >= 0 && !service && taking == TAKE_IN)
        r = passport_check(x->daemon, object_get(entity, "player"), err);
    if (r < 0 && lost)
        ++*lost;
    return lost ? 0 : r;
}

/* References follow the group. In another world, those that lead out of it lead nowhere; but a wait
 * with no target would be one for a broadcast. */
static void renumber(const struct world *w, struct cargo *cargo, struct renumbering *ids, bool home)
{
    for (size_t at = 0; at < arrlenu(cargo->values);) {
        const struct component *component;
        const struct field *f;
        char *value = cargo_next(cargo, &at, &component, &f);
        for (uint32_t i = 0; f && f->type == TYPE_ENTITY && i < field_elements(f); i++) {
            entity_t was = object_uint(field_load(f, value, i)), e = hmget(ids, was);
            bool awaited = component->sort == SORT_HELD && f == &component->fields[HELD_TARGET];
            if (!e && was && awaited &&
                (!home || (component->id == BUILTIN_TASK_ENDED + 1 && !world_alive(w, was))))
                e = ID_NO_TASK;
            else if (!e && home)
                e = was;
            memcpy(value + i * sizeof e, &e, sizeof e);
        }
    }
}

static void announce(struct dispatch *x, const struct peer *peer, entity_t e, entity_t was)
{
    const struct component *event = x->daemon->schema.components[BUILTIN_ENTITY_ARRIVED];
    const struct field *f = &event->fields[QUEUED_HEADER];
    char *payload = record_payload(records_add(&x->records, event, e));
    memcpy(payload + f[0].packed, peer->name, strlen(peer->name));
    memcpy(payload + f[1].packed, &was, sizeof was);
}

static void welcome_player(struct dispatch *x, struct peer *peer, entity_t e, msgpack_object entity,
                           bool home)
{
    arrput(x->travellers, ((struct traveller){ peer, e, home ? RETURNS : ARRIVES, entity }));
    if (home)
        return;
    pack_map(&x->items, nullptr);
    pack_object(&x->items, "landed", object_get(entity, "entity"));
    pack_end(&x->items);
    dispatch_item(x, peer);
}

static int spawn_group(struct dispatch *x, const struct cargo *cargo, struct renumbering **ids,
                       struct error *err)
{
    EACH (line, cargo->lines) {
        entity_t e =
            hmgeti(*ids, line->id) < 0 ? draft_spawn(x->draft, cargo_kind(cargo, line)) : 0;
        if (e) {
            hmput(*ids, line->id, e);
            continue;
        }
        for (ptrdiff_t i = 0; i < hmlen(*ids); i++)
            draft_despawn(x->draft, (*ids)[i].value);
        return error_set(err, -ENOSPC, "no slot is left");
    }
    return 0;
}

/* A group that is coming home has a reason. */
static int take_group(struct dispatch *x, struct peer *peer, msgpack_object item,
                      enum taking taking, const char *reason, struct error *err)
{
    struct daemon *d = x->daemon;
    msgpack_object entities = object_get(item, "entities");
    SCOPED(cargo)
    struct cargo cargo = { .schema = &d->schema,
                           .timed = true,
                           .time_nsec = object_get_uint(item, "time_nsec") };
    if (x->refusal)
        return error_set(err, -ENOSPC, "%s", x->refusal);
    for (uint32_t place = 0; place < object_count(entities); place++)
        if (read_entity(x, &cargo, entities, place, taking, err) < 0)
            return -EINVAL;
    struct renumbering *ids = nullptr;
    int r = spawn_group(x, &cargo, &ids, err);
    if (r >= 0)
        renumber(&d->world, &cargo, ids, reason);
    EACH (line, r < 0 ? nullptr : cargo.lines) {
        entity_t e = hmget(ids, line->id);
        msgpack_object entity = object_at(entities, line->line);
        cargo_put(&cargo, line, x->draft, e,
                  tick_time_nsec(&d->ticker.clock, d->ticker.clock.tick));
        if (line->realm)
            arrput(x->rows, e);
        else if (reason)
            dispatch_fail_entity(x, peer->name, e, line->id, reason);
        else
            announce(x, peer, e, line->id);
        if (!line->realm && !object_is_nil(object_get(entity, "player")))
            welcome_player(x, peer, e, entity, reason);
    }
    hmfree(ids);
    return r;
}

static int take_back(struct dispatch *x, struct peer *peer, msgpack_object item, enum taking taking,
                     const char *why, struct error *err)
{
    if (object_count(object_get(item, "entities")) &&
        take_group(x, peer, item, taking, why, err) < 0)
        return error_wrap(err, -EINVAL, "an entity cannot come back");
    if (!object_is_nil(object_get(item, "event")))
        take_event_back(x, peer, item, why);
    /* It was the other world's. */
    x->lost += !object_is_nil(object_get(item, "returned"));
    return 0;
}

static int take_item(struct dispatch *x, struct peer *peer, msgpack_object item, struct error *err)
{
    struct error why;
    if (!object_is_nil(object_get(item, "event"))) {
        take_event(x, peer, item);
    } else if (!object_is_nil(object_get(item, "returned"))) {
        SCOPED(memory) char *reason = object_text(object_get(item, "reason"));
        return take_back(x, peer, object_get(item, "returned"), TAKE_BACK, reason ? reason : "",
                         err);
    } else if (!object_is_nil(object_get(item, "landed"))) {
        arrput(x->travellers,
               ((struct traveller){ peer, object_get_uint(item, "landed"), HAS_LANDED, item }));
    } else if (take_group(x, peer, item, TAKE_IN, nullptr, &why) < 0) {
        send_back(x, peer, item, why.message);
    }
    return 0;
}

static int unpack(struct dispatch *x, const void *context, struct error *err)
{
    const struct unpacking *u = context;
    if (object_count(u->items) > PARCEL_ITEMS_MAX)
        return error_invalid(err, "a parcel has more than %d items", PARCEL_ITEMS_MAX);
    EACH_ITEM (item, u->items)
        if ((u->taking != TAKE_IN
                 ? take_back(x, u->peer, *item, u->taking, "the world was forgotten", err)
                 : take_item(x, u->peer, *item, err)) < 0)
            return -ENOSPC;
    /* What goes back may take a backlog past its bound, but not far. */
    const struct peer *peer = u->peer;
    bool gives_way = peer->refused && same(peer->refused, REFUSAL_OF_RETURNS) &&
                     strcmp(x->daemon->peers.name, peer->name) < 0;
    if (arrlen(x->labels) && peer->bytes / 2 > x->daemon->settings.backlog_max && !gives_way &&
        peer->now.known)
        return error_set(err, -ENOBUFS, REFUSAL_OF_RETURNS);
    return post_check_records(x->daemon, x->records, err);
}

int arrivals_take(struct daemon *d, struct peer *peer, msgpack_object items, enum taking taking,
                  struct error *err)
{
    return dispatch_run(d, unpack, &(struct unpacking){ peer, items, taking }, err);
}
