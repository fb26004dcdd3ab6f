/* What a subscriber has asked to see, and how much of that it may. worldd-rpc(7) has the syntax.
 * Daemon's loop thread only. A filter lasts as long as the schema. */
#pragma once

#include "ecs/grid.h"

struct named_field {
    const struct component *component; /* Null if none was named. */
    const struct field *field; /* Null for a whole component. */
    bool required;
    bool owned; /* Only its owner may see it. */
    const struct field *owner; /* Its field of that name, if that is an entity. */
};

enum { USUAL_SIGHT = 100 };

/* How far players see. */
struct horizon {
    struct axes axes; /* Its component is null if the world has no places. */
    double sight; /* Infinite if there is no limit. */
    struct named_field own_sight, room;
};

struct filter {
    struct named_field *shown;
    const struct component **inputs; /* All that the result depends on. */

    struct named_field where;
    char *value;

    bool near;
    entity_t around; /* Or 0, for `centre`. */
    struct point centre;
    double radius;

    entity_t player; /* 0 for an administrator, who has only the axes of the next. */
    struct horizon horizon;
};

/* From a map of sight, position and room. */
int horizon_read(struct horizon *h, const struct schema *schema, msgpack_object rules,
                 struct error *err) MUST_CHECK;
/* `f` starts as { .player }. A player's messages tell nothing of what is private. */
int filter_read(struct filter *f, const struct schema *schema, msgpack_object request,
                msgpack_object rules, struct error *err) MUST_CHECK;
void filter_cleanup(struct filter *f);

/* For an entity that has the component. */
static inline bool player_owns(const struct world *w, entity_t player, entity_t e,
                               const struct named_field *named)
{
    const entity_t *owner =
        named->owner ? world_read(w, e, named->component, named->owner) : nullptr;
    return e == player || (owner && *owner == player);
}
