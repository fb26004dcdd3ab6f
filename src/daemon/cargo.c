#include "daemon/cargo.h"

#include "base/text.h"
#include "schema/builtin.h"

constexpr uint64_t CARGO_SIZE_MAX = 4096 * MIB;

void cargo_cleanup(struct cargo *cargo)
{
    strings_free(cargo->files);
    arrfree(cargo->lines);
    arrfree(cargo->values);
    EACH (player, cargo->players)
        free(player->name);
    arrfree(cargo->players);
}

int cargo_add(struct cargo *cargo, const struct component *component, const struct field *f,
              msgpack_object value, struct error *err)
{
    struct incoming_value head = { (uint16_t)component->id,
                                   f ? (uint16_t)(f - component->fields) : NO_FIELD };
    size_t before = arrlenu(cargo->values);
    char *at = arraddnptr(cargo->values, sizeof head + (f ? f->size : 0));
    at = mempcpy(at, &head, sizeof head);
    if (!f || field_store(f, value, at, err) >= 0)
        return 0;
    arrsetlen(cargo->values, before);
    return error_wrap(err, -EINVAL, "%s.%s", component->name, f->name);
}

static int check_sort(const struct incoming *line, const struct component *component,
                      struct error *err)
{
    if (is_queue(component) || text_after(component->name, "worldd_"))
        return error_invalid(err, "%s is declared as [%s], which cannot be imported",
                             component->name, sort_names[component->sort]);
    if ((component->sort == SORT_RESOURCE) != (line->id == ENTITY_WORLD))
        return error_invalid(err,
                             line->id ? "%s is a resource, so its entity must be \"world\""
                                      : "%s is no resource, so its entity cannot be \"world\"",
                             component->name);
    if (is_private(component) != (line->realm != 0))
        return error_invalid(err,
                             line->realm ? "%s is a component, so the line cannot have a service"
                                         : "%s is a task or timer, so the line needs a service",
                             component->name);
    return 0;
}

int cargo_end_line(struct cargo *cargo, struct incoming line, struct error *err)
{
    size_t components = 0;
    line.end = arrlenu(cargo->values);
    for (size_t at = line.first; at < line.end;) {
        const struct component *component;
        const struct field *f;
        cargo_next(cargo, &at, &component, &f);
        components += !f;
        if (!f && check_sort(&line, component, err) < 0)
            return -EINVAL;
    }
    if (line.realm && components != 1)
        return error_invalid(err, "a service's row has exactly one task or timer");
    if (line.end > CARGO_SIZE_MAX || arrlenu(cargo->lines) >= 16 * ENTITIES_MAX)
        return error_set(err, -EFBIG, "an import holds at most %s of values; split the file",
                         label_size(CARGO_SIZE_MAX).text);
    arrput(cargo->lines, line);
    return 0;
}

uint64_t cargo_kind(const struct cargo *cargo, const struct incoming *line)
{
    SCOPED(array) struct assignment *components = nullptr;
    for (size_t at = line->first; at < line->end;) {
        struct assignment item = {};
        cargo_next(cargo, &at, &item.component, &item.field);
        if (!item.field)
            arrput(components, item);
    }
    return line->realm && components ? private_kind(line->realm, components->component)
                                     : draft_kind(components);
}

/* A wait's marker is not coming. */
static void settle_private(struct draft *draft, entity_t e, const struct component *component,
                           uint64_t then, uint64_t now)
{
    bool task = component->sort == SORT_TASK;
    const uint8_t *role =
        task ? nullptr : draft_read(draft, e, component, &component->fields[HELD_ROLE]);
    bool *armed = role && *role == ROLE_WAIT
                      ? draft_write(draft, e, component, &component->fields[HELD_ARMED])
                      : nullptr;
    if (armed)
        *armed = true;
    for (int field = task ? TASK_DUE : HELD_DUE; field <= (task ? TASK_DUE : HELD_START); field++) {
        uint64_t *time = draft_write(draft, e, component, &component->fields[field]);
        /* A repeating timer may have started before this world did, and then its start wraps. */
        if (time && *time != UINT64_MAX && (task || (role && *role == ROLE_TIMER)))
            *time = field == HELD_START || *time + now > then ? *time + now - then : 0;
    }
}

void cargo_put(const struct cargo *cargo, const struct incoming *line, struct draft *draft,
               entity_t e, uint64_t now_nsec)
{
    const struct component *component = nullptr;
    const struct field *f;
    for (size_t at = line->first; at < line->end;) {
        const char *value = cargo_next(cargo, &at, &component, &f);
        if (!f && !component->transient)
            draft_add(draft, e, component);
        void *place = f ? draft_write(draft, e, component, f) : nullptr;
        if (place)
            value_copy(place, value, f->size);
    }
    if (line->realm && component)
        settle_private(draft, e, component, cargo->timed ? cargo->time_nsec : now_nsec, now_nsec);
}
