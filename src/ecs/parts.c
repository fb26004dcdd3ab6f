#include "ecs/parts.h"

#include <assert.h>

#include "schema/builtin.h"

static const void *value_in(const struct world *w, const struct draft *d, entity_t e,
                            const struct component *component, int field)
{
    return either_read(w, d, e, component, &component->fields[field]);
}

/* The part that a field leads to, or 0. Each knows its place, so a broken chain cannot loop. */
static entity_t follow(const struct world *w, const struct draft *d, const struct component *part,
                       const entity_t *link, uint32_t place)
{
    const uint32_t *index = link ? value_in(w, d, *link, part, PART_INDEX) : nullptr;
    return index && *index == place ? *link : 0;
}

#define EACH_PART(e, w, d, part, held, row) \
    for (entity_t place = 0, (e) = follow(w, d, part, value_in(w, d, row, held, HELD_START), 0); \
         (e); (e) = follow(w, d, part, value_in(w, d, e, part, PART_NEXT), (uint32_t)++place))

char *parts_read(const struct world *w, const struct draft *d, const struct component *held,
                 entity_t row)
{
    const struct component *part = w->schema->components[BUILTIN_PART];
    size_t size = part->fields[PART_BYTES].size;
    char *data = nullptr;
    EACH_PART (e, w, d, part, held, row)
        bytes_add(&data, value_in(w, d, e, part, PART_BYTES), size);
    return data;
}

void parts_drop(struct draft *d, const struct schema *schema, const struct component *held,
                entity_t row)
{
    assert(d);
    const struct component *part = schema->components[BUILTIN_PART];
    SCOPED(array) entity_t *all = nullptr;
    EACH_PART (e, nullptr, d, part, held, row)
        arrput(all, e);
    EACH (e, all)
        draft_despawn(d, *e);
}

bool parts_write(struct draft *d, const struct schema *schema, const struct component *held,
                 entity_t row, const char *data, size_t size)
{
    const struct component *part = schema->components[BUILTIN_PART];
    const struct field *fields = part->fields;
    parts_drop(d, schema, held, row);
    entity_t *link = draft_write(d, row, held, &held->fields[HELD_START]);
    for (size_t index = 0, at = 0; link && at < size; index++, at += fields[PART_BYTES].size) {
        entity_t e = *link = draft_spawn(d, private_kind(draft_realm(d, row), part));
        if (!e || !draft_add(d, e, part))
            return false;
        *(entity_t *)draft_write(d, e, part, &fields[PART_OWNER]) = row;
        *(uint32_t *)draft_write(d, e, part, &fields[PART_INDEX]) = (uint32_t)index;
        memcpy(draft_write(d, e, part, &fields[PART_BYTES]), data + at,
               MIN(size - at, fields[PART_BYTES].size));
        link = draft_write(d, e, part, &fields[PART_NEXT]);
    }
    return link;
}
