/* Sending events and entities to other worlds. The daemon carries it out after the commit. */
#include <inttypes.h>

#include "worker/events.h"

static void read_name(wd *w, const char *world, char *name, const char *function)
{
    struct error err;
    need_turn(w, function);
    if (world_name_read(world ? object_from_string(world) : OBJECT_NIL, true, name, &err) < 0)
        worker_fail(w, OUTCOME_FAILED, "%s: %s", function, err.message);
}

static void route_to(wd *w, const char *world, const char *function)
{
    char name[WORLD_NAME_MAX + 1];
    if (*w->reactor->route && world && same(world, w->reactor->route))
        return;
    read_name(w, world, name, function);
    SCOPED(pack) struct pack p = {};
    pack_text(&p, nullptr, name);
    outbox_add_packed(w, RECORD_ROUTE, 0, &p);
    memcpy(w->reactor->route, name, sizeof name);
}

wd_entity wd_emit_to(wd *w, const char *world, const char *type, wd_entity target)
{
    struct error err;
    need_turn(w, __func__);
    const struct component *event = event_type(w, type, SORT_EVENT, __func__);
    if (event_check_leaves(event, &err) < 0)
        worker_fail(w, OUTCOME_REFUSED, "wd_emit_to: %s", err.message);
    route_to(w, world, __func__);
    struct record *record = outbox_add(w, event, target);
    record->kind = RECORD_FAR_EVENT;
    return outbox_id(w, record);
}

void wd_send(wd *w, const char *world, const wd_entity *entities, size_t count)
{
    need_turn(w, __func__);
    route_to(w, world, __func__);
    if (same(w->reactor->route, "all"))
        worker_fail(w, OUTCOME_FAILED, "wd_send: an entity goes to one world, not to all");
    SCOPED(pack) struct pack p = {};
    pack_array(&p, nullptr);
    for (size_t i = 0; i < count; i++) {
        if (draft_alive(w->draft, entities[i]) &&
            (draft_realm(w->draft, entities[i]) || !draft_may_despawn(w->draft, entities[i])))
            worker_fail(w, OUTCOME_FAILED,
                        "wd_send: entity %" PRIu64 " has no component that is in the unit's "
                        "Writes=; a task or timer goes with its owner",
                        entities[i]);
        pack_uint(&p, nullptr, entities[i]);
    }
    pack_end(&p);
    outbox_add_packed(w, RECORD_SEND, 0, &p);
}

bool wd_backlog_full(wd *w, const char *world)
{
    const struct abroad *abroad = &w->world.index->abroad;
    char name[WORLD_NAME_MAX + 1];
    read_name(w, world, name, __func__);
    for (uint32_t i = 0; i < abroad->full_count; i++)
        if (same(name, "all") || same(name, abroad->full[i]))
            return true;
    return false;
}

const char *wd_world_name(wd *w)
{
    need_turn(w, __func__);
    return w->world.index->abroad.name;
}
