#include "schema/builtin.h"

#include <assert.h>
#include <ctype.h>

#include "base/text.h"

static const char public_events[] =
    "[Event ServiceChanged]\n"
    "unit=string(208)\n"
    "state=enum(down, starting, up, stopping)\n"
    "reason=enum(none, never-started, stopped, failed, dependency)\n"
    "[Event ServiceRequest]\n"
    "unit=string(208)\n"
    "action=enum(start, stop, restart, reload)\n"
    "[Event TaskEnded]\n"
    "outcome=enum(done, failed, cancelled, gone)\n"
    "[Event SqlDone]\n"
    "[Event PlayerLogin]\nname=string(63)\nsecret=string(1023)\n"
    "[Event PlayerConnected]\nname=string(63)\n"
    "[Event PlayerLeft]\nname=string(63)\n"
    "[Event EntityArrived]\nworld=string(63)\nwas=u64\n"
    "[Event SendFailed]\nworld=string(63)\nwas=u64\nevent=string(63)\nreason=string(255)\n";

#define TASK "_owner=entity\n_due=u64\n_step=u32\n_mode=u8\n"
#define QUEUED "_sequence=u64\n_target=entity\n_to=u64\n"

static const char internal_tables[] =
    "[Event worldd_Change]\n" QUEUED "component=u64\nrows=u64\nkind=u8\n"
    "[Event worldd_Armed]\n" QUEUED
    "[Held worldd_Letter]\nservice=string(208)\nerror=string(300)\ntick=u64\n"
    "[Held worldd_Batch]\norder=u64\nstate=u8\n"
    "[Held worldd_Part]\n_owner=entity\nnext=entity\nindex=u32\nbytes=u8[108]\n"
    "[Task worldd_Coroutine]\n" TASK;

const char *hidden_fields_text(enum sort sort)
{
    switch (sort) {
    case SORT_EVENT:
        return QUEUED;
    case SORT_SIGNAL:
        return QUEUED "_name=string(31)\n";
    case SORT_TASK:
        return TASK;
    case SORT_HELD:
        return "_owner=entity\n_target=entity\n_role=u8\n_due=u64\n_start=u64\n_period=f64\n_count="
               "u64\n"
               "_order=u32\n_armed=bool\n_full=bool\n_index=u8\n";
    case SORT_COMPONENT:
    case SORT_RESOURCE:
        break;
    }
    return "";
}

void schema_add_builtins(struct schema *schema)
{
    struct error err;
    int r = schema_parse_types(schema, "worldd's own schema", public_events, strlen(public_events),
                               &err);
    if (r >= 0)
        r = schema_parse_stored(schema, "worldd's own schema", internal_tables,
                                strlen(internal_tables), &err);
    assert(r == 0 && arrlen(schema->components) == BUILTIN_COUNT);
    arrlast(schema->components[BUILTIN_PLAYER_LOGIN]->fields).secret = true;
    arrlast(schema->components[BUILTIN_PLAYER_LOGIN + 1]->fields).secret = true;
}

void schema_add_held(struct schema *schema, const struct component *event)
{
    struct text_buffer buffer;
    struct error err;
    FILE *out = text_open(&buffer);
    fprintf(out, "[Held %s" HELD_SUFFIX, event->name);
    if (event->was)
        fprintf(out, " was=%s" HELD_SUFFIX, event->was);
    fprintf(out, "]\n%s", hidden_fields_text(SORT_HELD));
    for (ptrdiff_t i = QUEUED_HEADER; i < arrlen(event->fields); i++)
        field_print_definition(&event->fields[i], out);
    SCOPED(memory) char *text = text_close(&buffer);
    int r = schema_parse_stored(schema, event->origin, text, strlen(text), &err);
    assert(r == 0);

    /* A lossy change is reported at the user's line. */
    struct component *held = arrlast(schema->components);
    xreplace(&held->origin, event->origin);
    for (ptrdiff_t i = QUEUED_HEADER; i < arrlen(event->fields); i++)
        xreplace(&held->fields[i - QUEUED_HEADER + HELD_HEADER].origin, event->fields[i].origin);
}

static bool holds(const struct component *held, const struct component *event)
{
    const char *rest = text_after(held->name, event->name);
    return held->sort == SORT_HELD && is_queue(event) && rest && same(rest, HELD_SUFFIX);
}

const struct component *schema_held(const struct schema *schema, const struct component *event)
{
    bool next = event->id + 1 < arrlenu(schema->components) &&
                holds(schema->components[event->id + 1], event);
    return next ? schema->components[event->id + 1] : nullptr;
}

const struct component *schema_held_event(const struct schema *schema, const struct component *held)
{
    return held->id && holds(held, schema->components[held->id - 1])
               ? schema->components[held->id - 1]
               : nullptr;
}

int world_name_read(msgpack_object given, bool or_all, char *name, struct error *err)
{
    size_t size = given.type == MSGPACK_OBJECT_STR ? given.via.str.size : 0;
    bool valid = size && size <= WORLD_NAME_MAX;
    memset(name, 0, WORLD_NAME_MAX + 1);
    for (size_t i = 0; valid && i < size; i++) {
        name[i] = (char)tolower((unsigned char)given.via.str.ptr[i]);
        valid = isalnum((unsigned char)name[i]) || name[i] == '-' || name[i] == '_';
    }
    if (valid && (or_all || !same(name, "all")))
        return 0;
    *name = 0;
    return error_invalid(err,
                         "a world's name is 1 to %d letters, digits, - and _, and is not \"all\"",
                         WORLD_NAME_MAX);
}

int event_check_leaves(const struct component *event, struct error *err)
{
    if (event->id < BUILTIN_COUNT)
        return error_invalid(err, "%s is one of worldd's own events, which stay in their world",
                             event->name);
    return event->sort == SORT_EVENT
               ? 0
               : error_invalid(err,
                               "%s is declared as [%s], and only an [Event] goes to another world",
                               event->name, sort_names[event->sort]);
}
