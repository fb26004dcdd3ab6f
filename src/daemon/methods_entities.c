/* RPC methods that read and change entities. Each is one transaction. */
#include <inttypes.h>

#include "daemon/post.h"

typedef int edit(struct request *request, struct draft *draft, struct error *err);

static void run_edit(struct request *request, edit *change)
{
    struct daemon *d = request->daemon;
    struct error err;
    int r = editor_begin(&d->editor, ++d->stamp, &err);
    if (r >= 0)
        r = change(request, d->editor.draft, &err);
    if (r >= 0)
        r = commit_edit(d, nullptr, &err);
    if (r < 0) {
        request_fail(request, r == -EPROTO ? RPC_BAD_REQUEST : RPC_FAILED, "%s", err.message);
        return;
    }
    d->saver.owed = true;
    request_reply_when_saved(request, false);
}

static int read_entity(const struct world *w, msgpack_object value, bool or_world, entity_t *e,
                       struct error *err)
{
    *e = object_uint(value);
    if (or_world && object_equals(value, "world"))
        return 0;
    if (value.type != MSGPACK_OBJECT_POSITIVE_INTEGER)
        return error_set(err, -EPROTO, "an entity is given by its id, a whole number%s",
                         or_world ? ", or \"world\"" : "");
    return world_alive(w, *e) ? 0 : error_set(err, -ENOENT, "there is no entity %" PRIu64, *e);
}

static int read_component(const struct schema *schema, const msgpack_object_kv *pair,
                          struct assignment **assignments, struct error *err)
{
    SCOPED(memory) char *component = object_text(pair->key);
    if (!object_is_text(pair->key) ||
        (pair->val.type != MSGPACK_OBJECT_MAP && !object_is_nil(pair->val)))
        return error_set(err, -EPROTO,
                         "components maps each component's name to a map of its fields");
    int r = assignments_add(assignments, schema, component, nullptr, OBJECT_NIL, err);
    if (r < 0 && schema_prefab(schema, component, nullptr))
        error_format(err, "%s is a prefab, not a component; spawn with --prefab %s", component,
                     component);
    EACH_PAIR (field, pair->val) {
        SCOPED(memory) char *name = object_text(field->key);
        if (r >= 0 && !object_is_text(field->key))
            return error_set(err, -EPROTO, "the fields of %s must be named by strings", component);
        if (r >= 0 && arrlen(*assignments) >= COMPONENTS_MAX * 4L)
            return error_set(err, -E2BIG, "a request sets at most %d fields", COMPONENTS_MAX * 4);
        if (r >= 0)
            r = assignments_add(assignments, schema, component, name, field->val, err);
    }
    return r;
}

static int read_assignments(const struct request *request, bool resources,
                            struct assignment **assignments, struct error *err)
{
    msgpack_object components = request_get(request, "components");
    if (components.type != MSGPACK_OBJECT_MAP && !object_is_nil(components))
        return error_set(err, -EPROTO, "components must be a map");
    int r = 0;
    EACH_PAIR (pair, components)
        if (r >= 0)
            r = read_component(&request->daemon->schema, pair, assignments, err);
    EACH (item, *assignments) {
        const struct component *component = item->component;
        if (r >= 0 && resources != (component->sort == SORT_RESOURCE))
            return error_invalid(err,
                                 resources ? "%s is a component; give an entity's id"
                                           : "%s is a resource; set it on the entity \"world\"",
                                 component->name);
        if (r >= 0 && resources && !world_has(&request->daemon->world, ENTITY_WORLD, component))
            return error_invalid(err, "%s is transient, and no running service holds it",
                                 component->name);
    }
    return r;
}

static int spawn(struct request *request, struct draft *draft, struct error *err)
{
    const struct daemon *d = request->daemon;
    SCOPED(assignments) struct assignment *assignments = nullptr;
    SCOPED(memory) char *name = object_text(request_get(request, "prefab"));
    uint64_t count = 1;
    if (parameter_count(request->parameters, "count", 1, ENTITIES_MAX, &count, err) < 0)
        return -EPROTO;
    if (!name && !object_is_nil(request_get(request, "prefab")))
        return error_set(err, -EPROTO, "prefab must be a string");
    const struct prefab *prefab = name ? schema_prefab(&d->schema, name, err) : nullptr;
    if (name && !prefab)
        return -ENOENT;
    assignments_extend(&assignments, prefab ? prefab->assignments : nullptr);
    int r = read_assignments(request, false, &assignments, err);
    if (r < 0)
        return r;

    uint64_t kind = draft_kind(assignments);
    bool fits = count <= ENTITIES_MAX - d->world.index->entities;
    pack_map(&request->result, nullptr);
    pack_array(&request->result, "entities");
    for (entity_t e; fits && count && (fits = (e = draft_spawn(draft, kind))) &&
                     draft_assign(draft, e, assignments);
         count--)
        pack_uint(&request->result, nullptr, e);
    pack_end(&request->result);
    pack_end(&request->result);
    return fits ? 0
                : error_set(err, -ENOSPC,
                            "too few slots are left; a world holds at most %" PRIu64 " entities",
                            ENTITIES_MAX);
}

static int set(struct request *request, struct draft *draft, struct error *err)
{
    SCOPED(assignments) struct assignment *assignments = nullptr;
    entity_t e;
    int r = read_entity(&request->daemon->world, request_get(request, "entity"), true, &e, err);
    if (r >= 0 && draft_realm(draft, e))
        return error_invalid(
            err, "%" PRIu64 " is a service's task or timer, which can only be despawned", e);
    if (r >= 0 && (r = read_assignments(request, e == ENTITY_WORLD, &assignments, err)) >= 0)
        draft_assign(draft, e, assignments);
    return r;
}

static int remove_components(struct request *request, struct draft *draft, struct error *err)
{
    const struct daemon *d = request->daemon;
    msgpack_object names = request_get(request, "components");
    entity_t e;
    int r = read_entity(&d->world, request_get(request, "entity"), false, &e, err);
    if (r < 0)
        return r;
    if (names.type != MSGPACK_OBJECT_ARRAY)
        return error_set(err, -EPROTO, "components must be an array of names");
    EACH_ITEM (item, names) {
        SCOPED(memory) char *name = object_text(*item);
        const struct component *component = schema_component(&d->schema, name ? name : "", err);
        if (!component)
            return -ENOENT;
        if (is_private(component) || !world_has(&d->world, e, component))
            return error_set(err, -ENOENT, "entity %" PRIu64 " has no %s", e, component->name);
        draft_remove(draft, e, component);
    }
    return 0;
}

static int despawn(struct request *request, struct draft *draft, struct error *err)
{
    msgpack_object ids = request_get(request, "entities");
    if (ids.type != MSGPACK_OBJECT_ARRAY)
        return error_set(err, -EPROTO, "entities must be an array of ids");
    EACH_ITEM (id, ids) {
        entity_t e;
        int r = read_entity(&request->daemon->world, *id, false, &e, err);
        if (r < 0)
            return object_count(ids) > 1
                       ? error_set(err, r, "%s, so none were despawned", err->message)
                       : r;
        draft_despawn(draft, e);
    }
    return 0;
}

void method_spawn(struct request *request)
{
    run_edit(request, spawn);
}

void method_set(struct request *request)
{
    run_edit(request, set);
}

void method_remove(struct request *request)
{
    run_edit(request, remove_components);
}

void method_despawn(struct request *request)
{
    run_edit(request, despawn);
}

void entity_pack(const struct world *w, entity_t e, bool hidden, struct pack *p, const char *key)
{
    pack_map(p, key);
    EACH (component, w->schema->components) {
        if (!world_has(w, e, *component))
            continue;
        pack_map(p, (*component)->name);
        EACH (f, (*component)->fields)
            if (hidden || !field_hidden(f))
                field_pack(f, world_read(w, e, *component, f), p, f->name);
        pack_end(p);
    }
    pack_end(p);
}

void method_get(struct request *request)
{
    const struct world *w = &request->daemon->world;
    struct pack *p = &request->result;
    struct error err;
    entity_t e;
    int r = read_entity(w, request_get(request, "entity"), true, &e, &err);
    if (r < 0) {
        request_fail(request, r == -EPROTO ? RPC_BAD_REQUEST : RPC_FAILED, "%s", err.message);
        return;
    }
    entity_pack(w, e, false, p, nullptr);
    request_reply(request);
}

static void pack_type(const struct component *component, struct pack *p)
{
    pack_map(p, nullptr);
    pack_text(p, "name", component->name);
    pack_text(p, "sort", sort_names[component->sort]);
    pack_array(p, "fields");
    EACH (f, component->fields) {
        if (field_hidden(f))
            continue;
        SCOPED(memory) char *type = field_type_text(f);
        pack_map(p, nullptr);
        pack_text(p, "name", f->name);
        pack_text(p, "type", type);
        pack_strings(p, "values", f->names);
        pack_end(p);
    }
    pack_end(p);
    pack_end(p);
}

void method_schema(struct request *request)
{
    SCOPED(memory) char *text = schema_text(&request->daemon->schema, false);
    pack_map(&request->result, nullptr);
    pack_text(&request->result, "text", text);
    pack_array(&request->result, "types");
    EACH (component, request->daemon->schema.components)
        if (!is_internal(*component))
            pack_type(*component, &request->result);
    pack_end(&request->result);
    pack_end(&request->result);
    request_reply(request);
}
