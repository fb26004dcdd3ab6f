/* RPC methods that send events, and the calls that wait for a handler. */
#include <inttypes.h>

#include "base/text.h"
#include "daemon/peers.h"
#include "daemon/players.h"

static int read_fields(const struct component *event, msgpack_object fields, struct record *record,
                       struct error *err)
{
    if (fields.type != MSGPACK_OBJECT_MAP && !object_is_nil(fields))
        return error_invalid(err, "fields must be a map");
    EACH_PAIR (pair, fields) {
        SCOPED(memory) char *name = object_text(pair->key);
        const struct field *f = component_field(event, name ? name : "", err);
        if (!f)
            return -ENOENT;
        if (field_store(f, pair->val, record_payload(record) + f->packed, err) < 0)
            return error_wrap(err, -EINVAL, "%s.%s", event->name, f->name);
    }
    return 0;
}

static int read_event(const struct request *request, char **records, struct error *err)
{
    const struct daemon *d = request->daemon;
    SCOPED(memory) char *type = object_text(request_get(request, "event"));
    msgpack_object name = request_get(request, "name");
    const struct component *event = schema_component(&d->schema, type ? type : "", err);
    uint64_t target = request->player;
    bool abroad = !object_is_nil(request_get(request, "world"));
    if (request->player && !(event && event->client))
        return error_set(err, -EACCES, "\"%.80s\" is not an event that players may send",
                         type ? type : "");
    if (!event || parameter_count(request->parameters, "target", 0, UINT64_MAX, &target, err) < 0)
        return -EINVAL;
    if (request->player && target != request->player)
        return error_set(err, -EACCES, "a player's events are aimed at its own entity");
    if (!is_queue(event) || is_internal(event))
        return error_invalid(err, "%s is declared as [%s], not as an event", event->name,
                             sort_names[event->sort]);
    if (abroad && request->player)
        return error_set(err, -EACCES, "a player's events stay in this world");
    if (target &&
        (abroad ? target > type_infos[TYPE_ENTITY].most : !world_alive(&d->world, target)))
        return error_invalid(err, "there is no entity %" PRIu64, target);
    if (event->sort == SORT_SIGNAL ? !target : !object_is_nil(name))
        return error_invalid(err,
                             event->sort == SORT_SIGNAL
                                 ? "%s is a signal, so it needs a target"
                                 : "%s is an event, and only signals have names",
                             event->name);

    struct record *record = records_add(records, event, target);
    if (!object_is_nil(name) &&
        field_store(&event->fields[QUEUED_HEADER], name, record_payload(record), err) < 0)
        return error_wrap(err, -EINVAL, "name");
    return read_fields(event, request_get(request, "fields"), record, err);
}

static int send_from_outside(struct daemon *d, const char *records, struct error *err)
{
    const struct component *event =
        d->schema.components[((const struct record *)records)->component];
    if (post_check_room(d, event, 1, err) < 0)
        return -ENOBUFS;
    int r = post_reserve(d, records, err);
    post_deliver(d, r < 0 ? nullptr : records, ++d->stamp);
    d->saver.owed = true;
    return r;
}

static int compare_calls(const void *a, const void *b)
{
    uint64_t first = ((const struct call *)a)->sequence,
             second = ((const struct call *)b)->sequence;
    return (first > second) - (first < second);
}

/* Any type will do for one that is no longer queued, since no subscriber is behind it. */
static unsigned type_with(const struct daemon *d, uint64_t sequence)
{
    EACH (event, d->schema.components) {
        uint64_t at = is_queue(*event) ? queue_seek(&d->world, *event, sequence - 1) : UINT64_MAX;
        if (at < queue_of(&d->world, *event)->tail &&
            queue_header(&d->world, *event, at, QUEUED_SEQUENCE) == sequence)
            return (*event)->id;
    }
    return BUILTIN_SQL_DONE;
}

void calls_find_types(struct daemon *d)
{
    EACH (call, d->post.calls)
        call->type = type_with(d, call->sequence);
}

void calls_resume(struct daemon *d, uint64_t sequence, struct key_hash key)
{
    struct request *request = xcalloc(1, sizeof *request);
    *request = (struct request){ .daemon = d, .keyed = true, .key = key };
    arrput(d->post.calls, ((struct call){ sequence, type_with(d, sequence), request }));
}

void calls_cut_off(struct daemon *d)
{
    EACH (call, d->post.calls)
        if (call->request)
            request_fail(call->request, call->request->player ? RPC_PENDING : RPC_FAILED,
                         "the world is shutting down; the event is saved, and will be handled");
    arrfree(d->post.calls);
}

static bool is_handled_now(const struct daemon *d, unsigned type)
{
    EACH (s, d->post.subscribers)
        if (subscribes(*s, type) && (*s)->held)
            return true;
    return false;
}

int calls_begin(struct request *request, const char *records, struct error *err)
{
    struct daemon *d = request->daemon;
    unsigned type = ((const struct record *)records)->component;
    if (!component_set_has(&d->post.listened, type))
        return error_invalid(err, "no service handles %s; start one that does",
                             d->schema.components[type]->name);
    /* A player has no key with which to try again safely, so its call must not wait. */
    if (request->untrusted && !is_handled_now(d, type))
        return error_set(err, -EAGAIN, "the world cannot handle this just now");
    int r = send_from_outside(d, records, err);
    if (r >= 0) {
        keys_note_call(request, d->post.sequence);
        arrput(d->post.calls, ((struct call){ d->post.sequence, type, request }));
    }
    return r;
}

static int emit(struct request *request, const char *records, struct error *err)
{
    struct daemon *d = request->daemon;
    const struct record *event = (const struct record *)records;
    bool abroad = !object_is_nil(request_get(request, "world"));
    pack_map(&request->result, nullptr);
    pack_bool(&request->result, "queued",
              abroad || component_set_has(&d->post.listened, event->component));
    int r = abroad ? departures_emit(request, event, err) : send_from_outside(d, records, err);
    pack_end(&request->result);
    return r;
}

void method_emit(struct request *request)
{
    SCOPED(array) char *records = nullptr;
    struct error err;
    bool calls = request->method->variant;
    int r = read_event(request, &records, &err);
    if (r >= 0)
        r = calls ? calls_begin(request, records, &err) : emit(request, records, &err);
    if (r == -ENOBUFS && request->untrusted)
        error_format(&err, "the world is too busy just now");
    if (r < 0)
        request_fail(request, r == -EACCES ? RPC_DENIED : RPC_FAILED, "%s", err.message);
    else if (!calls)
        request_reply_when_saved(request, false);
}

static struct request *take_call(struct daemon *d, struct call *call)
{
    d->saver.owed = true;
    return TAKE(call->request);
}

static bool is_login(const struct request *request)
{
    return request->method && request->method->handle == method_login;
}

static void reply_with(struct request *request, msgpack_object value)
{
    if (is_login(request)) {
        players_take_answer(request, value);
        return;
    }
    pack_map(&request->result, nullptr);
    pack_object(&request->result, "reply", value);
    pack_end(&request->result);
    request_reply_when_saved(request, false);
}

static void refuse_player(struct request *request, const char *why)
{
    request->error_code = is_login(request) ? RPC_DENIED : RPC_REFUSED;
    request_fail_when_saved(request, false, "%s", why);
}

static void fail_call(struct daemon *d, struct call *call, const char *format, ...) PRINTF(3, 4);
static void fail_call(struct daemon *d, struct call *call, const char *format, ...)
{
    struct error why;
    va_list args;
    va_start(args, format);
    error_vformat(&why, format, args);
    va_end(args);
    const char *told = !call->request->untrusted   ? why.message
                       : call->request->error_code ? "it is saved, and will be handled later"
                                                   : "the world could not handle it";
    request_fail_when_saved(take_call(d, call), false, "%s", told);
}

void calls_answer(struct daemon *d, const struct record *record)
{
    struct call key = { .sequence = record->target };
    struct call *call = d->post.calls ? bsearch(&key, d->post.calls, arrlenu(d->post.calls),
                                                sizeof key, compare_calls)
                                      : nullptr;
    if (!call || !call->request)
        return;
    SCOPED(frame) struct frame frame = {};
    struct error err;
    bool readable =
        frame_parse(record_payload(record), record->size - sizeof *record, &frame, &err) >= 0;
    SCOPED(memory) char *why = object_text(frame.root);
    if (readable && record->kind == RECORD_ANSWER)
        reply_with(take_call(d, call), frame.root);
    else if (call->request->untrusted && record->kind == RECORD_REFUSAL)
        refuse_player(take_call(d, call), why ? why : "refused");
    else
        fail_call(d, call, "%s: %s", d->schema.components[call->type]->name, why ? why : "refused");
}

void calls_fail_dropped(struct daemon *d, const struct component *event, uint64_t through)
{
    EACH (call, d->post.calls) {
        const struct service *laggard =
            call->request && call->type == event->id ? post_laggard(d, event) : nullptr;
        if (laggard && call->sequence <= through && laggard->progress.cursor < call->sequence)
            fail_call(d, call, "it was dropped from the full inbox of %s", laggard->name);
    }
}

/* While the world is paused, a call gets a turn of handlers only. */
static void settle_call(struct daemon *d, struct call *call)
{
    const struct service *absent = nullptr;
    bool awaited = false, has_unit = false;
    EACH (each, d->post.subscribers) {
        struct service *s = *each;
        has_unit |= s->unit && subscribes(s, call->type);
        if (!subscribes(s, call->type) || s->progress.cursor >= call->sequence)
            continue;
        absent = s->held || (absent && absent->unit) ? absent : s;
        awaited |= s->held;
        if (s->running && d->ticker.paused && !arrlen(d->ticker.steppers) && !arrlen(d->hooks))
            supervise_queue_hook(d, s->running, HOOK_EVENTS, false);
    }
    bool stranded = !awaited && absent && (absent->unit || !has_unit);
    /* Whoever is admitted later must still be told to have left. */
    if (stranded && is_login(call->request))
        return;
    if (stranded && call->request->untrusted)
        call->request->error_code = RPC_PENDING;
    if (stranded)
        fail_call(d, call, "%s is not running; the event is saved, and waits for it", absent->name);
    else if (!awaited)
        reply_with(take_call(d, call), OBJECT_NIL);
}

void calls_settle(struct daemon *d)
{
    size_t kept = 0;
    /* Services are down for a moment as the world boots or migrates. */
    if (d->run_state != RUN_SERVING || migration_holds_world(d))
        return;
    EACH (call, d->post.calls) {
        if (call->request)
            settle_call(d, call);
        if (call->request)
            d->post.calls[kept++] = *call;
    }
    if (d->post.calls)
        arrsetlen(d->post.calls, kept);
}
