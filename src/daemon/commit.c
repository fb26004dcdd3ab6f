/* Applies change lists, with what follows from them: events about watched components, and the end
 * of whatever a despawned entity owned. */
#include "daemon/post.h"
#include "ecs/watch.h"

int commit_changes(struct daemon *d, const struct changes *changes, const char *records,
                   uint64_t stamp, struct error *err)
{
    struct post *post = &d->post;
    size_t own = arrlenu(post->own), dying = arrlenu(post->maybe_dead);
    int r = post_reserve(d, records, err);
    if (r >= 0 && arrlen(changes->entries)) {
        if (component_set_has(&post->listened, BUILTIN_CHANGE))
            changes_describe(changes, &d->world, &post->own);
        if (d->world.index->private_entities)
            changes_list_dying(changes, &d->world, &post->maybe_dead);
        changes_list_owners(changes, &d->world, &post->maybe_dead);
    }
    if (r >= 0)
        r = changes_apply(changes, &d->world, stamp, d->team, err);
    post_deliver(d, r < 0 ? nullptr : records, stamp);
    if (r < 0 && post->own)
        arrsetlen(post->own, own);
    if (r < 0 && post->maybe_dead)
        arrsetlen(post->maybe_dead, dying);
    return r;
}

static int apply_edit(struct daemon *d, const char *given, struct error *err)
{
    SCOPED(array) entity_t *dying = nullptr;
    const struct component *ended = d->schema.components[BUILTIN_TASK_ENDED];
    int r = editor_seal(&d->editor, err);
    if (r >= 0 && d->world.index->private_entities)
        changes_list_dying(&d->editor.changes, &d->world, &dying);
    SCOPED(array) char *records = nullptr;
    bytes_add(&records, given, arrlenu(given));
    EACH (component, dying ? d->schema.components : nullptr)
        EACH (e, (*component)->sort == SORT_TASK ? dying : nullptr)
            if (world_has(&d->world, *e, *component))
                *record_payload(records_add(&records, ended, *e)) = TASK_CANCELLED;
    if (r >= 0)
        r = commit_changes(d, &d->editor.changes, records, d->editor.stamp, err);
    editor_end(&d->editor, r >= 0);
    return r;
}

void commit_find_owned(struct daemon *d, const entity_t *owners, size_t count, entity_t **owned)
{
    EACH (each, d->schema.components) {
        const struct component *component = *each;
        struct lookup **lookup = &d->post.by_owner[component->id];
        if (!count || !has_owner(component) || !d->world.index->tables[component->id].rows)
            continue;
        struct lookup_rule rule = lookup_rule_by_entity(component, TASK_OWNER);
        if (!*lookup)
            *lookup = lookup_new(&d->world, nullptr, &rule);
        for (size_t i = 0; i < count; i++)
            lookup_entities(*lookup, owners[i], owned);
    }
}

static entity_t *find_orphans(struct daemon *d, entity_t *owners)
{
    entity_t *orphans = nullptr;
    size_t dead = 0;
    EACH (owner, owners)
        if (!world_alive(&d->world, *owner))
            owners[dead++] = *owner;
    commit_find_owned(d, owners, dead, &orphans);
    return orphans;
}

void commit_cascade(struct daemon *d)
{
    struct error err;
    while (arrlen(d->post.maybe_dead)) {
        SCOPED(array) entity_t *owners = TAKE(d->post.maybe_dead);
        SCOPED(array) entity_t *orphans = find_orphans(d, owners);
        if (!orphans)
            break;
        int r = editor_begin(&d->editor, ++d->stamp, &err);
        EACH (orphan, r < 0 ? nullptr : orphans)
            draft_despawn(d->editor.draft, *orphan);
        if (r < 0 || apply_edit(d, nullptr, &err) < 0)
            journal_say(d, nullptr, LEVEL_ERROR,
                        "cannot remove the tasks of despawned entities: %s", err.message);
    }
    post_flush(d);
}

int commit_edit(struct daemon *d, const char *records, struct error *err)
{
    int r = apply_edit(d, records, err);
    commit_cascade(d);
    return r;
}
