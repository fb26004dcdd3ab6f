#include "view/filter.h"

#include <math.h>

#include "base/parse.h"

static bool is_number(msgpack_object value)
{
    return value.type == MSGPACK_OBJECT_POSITIVE_INTEGER ||
           value.type == MSGPACK_OBJECT_NEGATIVE_INTEGER ||
           ((object_is_real(value)) && isfinite(value.via.f64));
}

/* Without `position`, Position.x and Position.y serve. */
static int read_axes(struct axes *axes, const struct schema *schema, msgpack_object position,
                     struct error *err)
{
    SCOPED(memory) char *x = object_text(object_at(position, 0));
    SCOPED(memory) char *y = object_text(object_at(position, 1));
    if (!object_is_nil(position) && (!x || !y || object_count(position) != 2))
        return error_invalid(err, "position must be two names, such as Position.x and Position.y");
    struct axes found;
    if (axes_find(&found, schema, x ? x : "Position.x", y ? y : "Position.y", err) < 0)
        return error_wrap(err, -EINVAL, "position");
    *axes = found;
    return 0;
}

static int read_field(struct named_field *named, const struct schema *schema, const char *path,
                      bool indexed, struct error *err)
{
    if (!(named->field = schema_field(schema, path ? path : "", &named->component, err)))
        return -ENOENT;
    if (named->component->sort != SORT_COMPONENT || named->field->length)
        return error_invalid(err, "%s must be a component's field, and not an array", path);
    if (indexed && !named->field->index)
        return error_invalid(err, "%s has no index; add `index` after its type in the schema",
                             path);
    return 0;
}

static int read_sight(struct horizon *h, const struct schema *schema, const char *text,
                      struct error *err)
{
    if (same_nocase(text, "infinity")) {
        h->sight = INFINITY;
        return 0;
    }
    if (parse_real(text, &h->sight, err) >= 0)
        return h->sight >= 0 ? 0 : error_invalid(err, "it cannot be negative");
    h->sight = 0;
    int r = read_field(&h->own_sight, schema, text, false, err);
    if (r >= 0 && type_infos[h->own_sight.field->type].family != FAMILY_REAL &&
        type_infos[h->own_sight.field->type].family != FAMILY_INTEGER)
        return error_invalid(err, "%s is not a number", text);
    return r < 0 ? error_wrap(err, r, "give a number, infinity or a field") : 0;
}

int horizon_read(struct horizon *h, const struct schema *schema, msgpack_object rules,
                 struct error *err)
{
    SCOPED(memory) char *sight = object_text(object_get(rules, "sight"));
    SCOPED(memory) char *room = object_text(object_get(rules, "room"));
    msgpack_object position = object_get(rules, "position");
    *h = (struct horizon){ .sight = USUAL_SIGHT };
    if (sight && read_sight(h, schema, sight, err) < 0)
        return error_wrap(err, -EINVAL, "Sight");
    if (read_axes(&h->axes, schema, position, err) < 0) {
        bool has_places = sight || schema_component(schema, "Position", nullptr);
        if (!object_is_nil(position) || (has_places && isfinite(h->sight)))
            return error_set(err, -EINVAL, "%s; set Position=, or Sight=infinity", err->message);
        h->sight = INFINITY;
    }
    if (room && read_field(&h->room, schema, room, true, err) < 0)
        return error_wrap(err, -EINVAL, "Room");
    return 0;
}

static bool may_show(const struct filter *f, const struct component *component)
{
    return component->sort <= SORT_RESOURCE && (!f->player || component->visible);
}

static const struct component *find_shown(const struct filter *f, const struct schema *schema,
                                          const char *name, struct error *err)
{
    const struct component *component = schema_component(schema, name ? name : "", err);
    if (component && may_show(f, component))
        return component;
    if (f->player || component)
        error_format(err, "\"%.80s\" is not a component or resource%s", name ? name : "",
                     f->player ? " that players can see" : "");
    return nullptr;
}

static struct named_field guarded(const struct filter *f, const struct component *component)
{
    const struct field *owner = component_field(component, "owner", nullptr);
    return (struct named_field){
        .component = component,
        .owned = f->player && component->visible == VISIBLE_OWNER,
        .owner = owner && owner->type == TYPE_ENTITY && !owner->length ? owner : nullptr,
    };
}

static void show(struct filter *f, const struct component *component, bool required)
{
    EACH (shown, f->shown)
        if (shown->component == component)
            return;
    arrput(f->shown, guarded(f, component));
    arrlast(f->shown).required = required && component->sort == SORT_COMPONENT;
}

static int read_shown(struct filter *f, const struct schema *schema, msgpack_object request,
                      struct error *err)
{
    static const char *const lists[] = { "components", "optional" };
    for (size_t i = 0; i < COUNT(lists); i++) {
        msgpack_object names = object_get(request, lists[i]);
        if ((names.type != MSGPACK_OBJECT_ARRAY && !object_is_nil(names)) ||
            object_count(names) > COMPONENTS_MAX)
            return error_invalid(err, "%s must be an array of up to %d names", lists[i],
                                 COMPONENTS_MAX);
        EACH_ITEM (item, names) {
            SCOPED(memory) char *name = object_text(*item);
            const struct component *component = find_shown(f, schema, name, err);
            if (!component)
                return -ENOENT;
            show(f, component, i == 0);
        }
    }
    EACH (component, f->shown ? nullptr : schema->components)
        if (may_show(f, *component))
            show(f, *component, false);
    return 0;
}

static int read_where(struct filter *f, const struct schema *schema, msgpack_object where,
                      struct error *err)
{
    bool one = where.type == MSGPACK_OBJECT_MAP && object_count(where) == 1;
    SCOPED(memory) char *path = one ? object_text(where.via.map.ptr->key) : nullptr;
    if (!path)
        return error_invalid(err, "it must map one field, such as Place.room, to a value");
    SCOPED(memory) char *name = xstrndup(path, strcspn(path, "."));
    const struct component *component = find_shown(f, schema, name, err);
    if (!component)
        return -ENOENT;
    f->where = guarded(f, component);
    if (read_field(&f->where, schema, path, true, err) < 0)
        return -EINVAL;
    f->value = xcalloc(1, f->where.field->size);
    return field_store(f->where.field, where.via.map.ptr->val, f->value, err);
}

static int read_near(struct filter *f, const struct schema *schema, msgpack_object near,
                     struct error *err)
{
    msgpack_object x = object_get(near, "x"), y = object_get(near, "y"),
                   radius = object_get(near, "radius"), position = object_get(near, "position");
    f->near = true;
    f->around = object_get_uint(near, "entity");
    f->centre = (struct point){ object_real(x), object_real(y) };
    f->radius = object_real(radius);
    if (!is_number(radius) || f->radius < 0 || !(f->around || (is_number(x) && is_number(y))) ||
        object_count(near) != (f->around ? 2U : 3U) + !object_is_nil(position))
        return error_invalid(err, "it takes a radius, and an entity or else x and y");
    if (!f->player)
        return read_axes(&f->horizon.axes, schema, position, err);
    /* Circles would find out a private place. */
    const struct component *placed = f->horizon.axes.component;
    if (!object_is_nil(position) || !placed || placed->visible != VISIBLE_ALL)
        return error_invalid(err, "players can use it only with the server's own position, and "
                                  "only if that is visible to all");
    return 0;
}

static void list_inputs(struct filter *f)
{
    const struct horizon *h = &f->horizon;
    const struct component *others[] = { f->where.component, h->own_sight.component,
                                         h->room.component,
                                         f->near || isfinite(h->sight) ? h->axes.component
                                                                       : nullptr };
    EACH (shown, f->shown)
        arrput(f->inputs, shown->component);
    for (size_t i = 0; i < COUNT(others); i++)
        if (others[i])
            arrput(f->inputs, others[i]);
}

int filter_read(struct filter *f, const struct schema *schema, msgpack_object request,
                msgpack_object rules, struct error *err)
{
    msgpack_object where = object_get(request, "where"), near = object_get(request, "near");
    f->horizon.sight = INFINITY;
    if (f->player && horizon_read(&f->horizon, schema, rules, err) < 0)
        return error_invalid(err, "the gateway's rules of sight no longer fit the schema");
    if (read_shown(f, schema, request, err) < 0)
        return -EINVAL;
    if (!object_is_nil(where) && read_where(f, schema, where, err) < 0)
        return error_wrap(err, -EINVAL, "where");
    if (!object_is_nil(near) && read_near(f, schema, near, err) < 0)
        return error_wrap(err, -EINVAL, "near");
    list_inputs(f);
    return 0;
}

void filter_cleanup(struct filter *f)
{
    arrfree(f->shown);
    arrfree(f->inputs);
    free(f->value);
}
