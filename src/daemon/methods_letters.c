/* RPC methods that list, retry and discard dead letters. */
#include <inttypes.h>

#include "base/text.h"
#include "daemon/peers.h"
#include "daemon/sql.h"

/* The held table in which a dead letter has its event, or null if it is a task's. */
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
    return nullptr;
}

static void pack_letter(const struct daemon *d, entity_t e, struct pack *p)
{
    const struct component *letter = d->schema.components[BUILTIN_LETTER];
    const char *values[FIELDS_MAX] = {};
    const struct component *held = letter_table(d, e, values);
    pack_map(p, nullptr);
    pack_uint(p, "id", e);
    EACH (f, letter->fields)
        field_pack(f, world_read(&d->world, e, letter, f), p, f->name);
    if (held)
        sql_pack_letter(d, e, held, p);
    if (held)
        event_pack(schema_held_event(&d->schema, held), *(const entity_t *)values[QUEUED_TARGET],
                   values, p);
    pack_end(p);
}

static entity_t *all_letters(const struct daemon *d)
{
    entity_t *letters = nullptr;
    const struct table *table = &d->world.index->tables[BUILTIN_LETTER];
    EACH_BIT (block, table->used.words, d->world.index->block_end)
        EACH_BIT (row, table->present[block].words, BLOCK_ROWS)
            arrput(letters, world_entity_at(&d->world, block, row));
    return letters;
}

void method_dead_letters(struct request *request)
{
    SCOPED(array) entity_t *letters = all_letters(request->daemon);
    pack_array(&request->result, nullptr);
    EACH (e, letters)
        pack_letter(request->daemon, *e, &request->result);
    pack_end(&request->result);
    request_reply(request);
}

/* Only the service or world that failed gets it again. */
static int add_retry(struct dispatch *x, entity_t e, struct error *err)
{
    struct daemon *d = x->daemon;
    const char *values[FIELDS_MAX] = {};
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
    SCOPED(array) char *abroad = nullptr;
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
    return post_check_records(x->daemon, x->records, err);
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
