/* Sending events and answers, and the fields of events. */
#include <sys/mman.h>

#include "base/text.h"
#include "worker/events.h"

const struct component *event_type(wd *w, const char *name, enum sort sort, const char *function)
{
    struct type_memo *memo = &w->reactor->memos[((uintptr_t)name * 0x9e3779b97f4a7c15) >> 61];
    struct error err;
    const struct component *type = memo->type && still_says(w, name, memo->given, memo->type->name)
                                       ? memo->type
                                       : schema_component(&w->schema, name, &err);
    if (!type)
        worker_fail(w, OUTCOME_REFUSED, "%s: %s", function, err.message);
    if (type != memo->type && (!is_queue(type) || !schema_held(&w->schema, type)))
        worker_fail(w, OUTCOME_REFUSED, "%s: no schema file declares %s as an [Event] or [Signal]",
                    function, type->name);
    *memo = (struct type_memo){ type, name };
    if (sort != SORT_HELD && type->sort != sort)
        worker_fail(w, OUTCOME_REFUSED, "%s is for an [%s], and %s is declared as [%s]", function,
                    sort_names[sort], type->name, sort_names[type->sort]);
    return type;
}

/* Addresses are reserved once, since pointers into the outbox last for the turn. */
static void *outbox_take(wd *w, size_t size)
{
    struct reactor *r = w->reactor;
    if (!r->outbox) {
        void *memory = mmap(nullptr, OUTBOX_MAX, PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        r->outbox = memory == MAP_FAILED ? nullptr : memory;
    }
    if (!r->outbox || r->outbox_size + size > OUTBOX_MAX)
        worker_fail(w, OUTCOME_FAILED, "a turn can send at most %s of events",
                    label_size(OUTBOX_MAX).text);
    r->outbox_size += size;
    return r->outbox + r->outbox_size - size;
}

struct record *outbox_add(wd *w, const struct component *event, entity_t target)
{
    return record_init(outbox_take(w, record_size(event)), event, target);
}

void outbox_add_packed(wd *w, enum record_kind kind, uint64_t target, const struct pack *payload)
{
    record_init_packed(outbox_take(w, record_size_packed(payload)), kind, target, payload);
}

entity_t outbox_id(const wd *w, const struct record *record)
{
    return (entity_t)((const char *)record - w->reactor->outbox) / 8 << SLOT_BITS | ID_OUTGOING;
}

void outbox_release(wd *w)
{
    struct reactor *r = w->reactor;
    if (r->outbox_room <= MIB)
        return;
    madvise(r->outbox, MIN(r->outbox_room, OUTBOX_MAX), MADV_REMOVE);
    arena_free(&w->arena, r->outbox_place, r->outbox_room, true);
    r->outbox_place = r->outbox_room = 0;
}

void outbox_seal(wd *w, struct turn_result *result)
{
    struct reactor *r = w->reactor;
    if (r->outbox_size > r->outbox_room) {
        if (r->outbox_place)
            arena_free(&w->arena, r->outbox_place, r->outbox_room, true);
        r->outbox_room = (uint64_t)2 << (63 - __builtin_clzll(r->outbox_size));
        if (!(r->outbox_place = arena_alloc(&w->arena, r->outbox_room, true)))
            worker_fail(w, OUTCOME_FAILED,
                        "no memory for its events; raise MemoryMax= in world.conf");
    }
    if (r->outbox_size)
        memcpy(w->arena.base + r->outbox_place, r->outbox, r->outbox_size);
    result->outbox = r->outbox_place;
    result->outbox_size = r->outbox_size;
    result->departs = *r->route != 0;
    r->outbox_size = 0;
    *r->route = 0;
}

OUT_OF_LINE void *event_value(wd *w, entity_t id, const struct component *event,
                              const struct field *f, bool writing)
{
    struct reactor *r = w->reactor;
    if (entity_slot(id) == ID_OUTGOING) {
        size_t at = (id >> SLOT_BITS) * 8;
        const struct record *record =
            at + record_size(event) <= r->outbox_size ? (void *)(r->outbox + at) : nullptr;
        return record && record->component == event->id && record->kind <= RECORD_FAR_EVENT
                   ? record_payload(record) + f->packed
                   : nullptr;
    }
    if (entity_slot(id) == ID_QUEUED) {
        if (writing)
            worker_fail(w, OUTCOME_FAILED, "an event that was received cannot be changed");
        return r->delivering == event && id == queued_id(r->position)
                   ? queue_value(&w->world, event, r->position, f)
                   : nullptr;
    }
    const struct component *held = schema_held(&w->schema, event);
    if (!held || draft_realm(w->draft, id) != w->rights.realm || !draft_has(w->draft, id, held))
        return nullptr;
    const struct field *kept = &held->fields[f - event->fields - QUEUED_HEADER + HELD_HEADER];
    return writing ? edit_row(w, id, held, kept) : (void *)draft_read(w->draft, id, held, kept);
}

wd_entity wd_emit(wd *w, const char *type, wd_entity target)
{
    need_turn(w, __func__);
    return outbox_id(w, outbox_add(w, event_type(w, type, SORT_EVENT, __func__), target));
}

void check_signal_name(wd *w, const char *name, const char *function)
{
    if (strlen(name) > SIGNAL_NAME_MAX)
        worker_fail(w, OUTCOME_FAILED, "%s: the name \"%.80s\" is longer than %d bytes", function,
                    name, SIGNAL_NAME_MAX);
}

wd_entity wd_signal(wd *w, const char *type, wd_entity e, const char *name)
{
    need_turn(w, __func__);
    check_signal_name(w, name, __func__);
    const struct component *signal = event_type(w, type, SORT_SIGNAL, __func__);
    if (!draft_alive(w->draft, e))
        return 0;
    struct record *record = outbox_add(w, signal, e);
    memcpy(record_payload(record), name, strlen(name) + 1);
    return outbox_id(w, record);
}

void wd_request(wd *w, const char *action, const char *unit)
{
    struct error err;
    need_turn(w, __func__);
    const struct component *request = w->schema.components[BUILTIN_SERVICE_REQUEST];
    char *payload = record_payload(outbox_add(w, request, 0));
    const struct field *f = &request->fields[QUEUED_HEADER];
    if (field_parse(f, unit, payload + f->packed, &err) < 0 ||
        field_parse(f + 1, action, payload + f[1].packed, &err) < 0)
        worker_fail(w, OUTCOME_FAILED, "wd_request: %s", err.message);
}

static void answer(wd *w, enum record_kind kind, uint64_t sequence, msgpack_object value)
{
    static struct pack p;
    if (!sequence)
        return;
    ARRAY_CLEAR(p.data);
    pack_object(&p, nullptr, value);
    outbox_add_packed(w, kind, sequence, &p);
}

void wd_reply_value(wd *w, const wd_event *event, wd_value value)
{
    need_turn(w, "wd_reply");
    if ((value.type == WD_TEXT || value.type == WD_BLOB) && value.size > CHANNEL_MESSAGE_MAX)
        worker_fail(w, OUTCOME_FAILED, "wd_reply: a reply can take at most %s",
                    label_size(CHANNEL_MESSAGE_MAX).text);
    answer(w, RECORD_ANSWER, event->sequence, value_object(value));
}

void outbox_fail(wd *w, uint64_t sequence, const char *why)
{
    answer(w, RECORD_FAILURE, sequence, object_from_string(why));
}

void wd_refuse(wd *w, const wd_event *event, const char *format, ...)
{
    struct error why;
    need_turn(w, __func__);
    FORMAT_INTO(&why, format);
    answer(w, RECORD_REFUSAL, event->sequence, object_from_string(why.message));
}
