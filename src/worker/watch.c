/* What was added, changed and removed since the service's last turn. The daemon says so in events,
 * which makes it as durable as they are; here they are gathered for the turn. */
#include "worker/events.h"

struct marks {
    struct mask added, changed;
};

struct watch {
    const struct component *component;
    bool everything;
    struct marks *blocks[BLOCKS];
    uint16_t *marked;
    struct block_set marked_set;
    entity_t *removed;
};

static struct watch *watch_of(const wd *w, const struct component *component)
{
    EACH (watch, w->watches)
        if ((*watch)->component == component)
            return *watch;
    return nullptr;
}

void watch_component(wd *w, const struct component *component)
{
    if (watch_of(w, component))
        return;
    arrput(w->watches, xcalloc(1, sizeof(struct watch)));
    arrlast(w->watches)->component = component;
    subscribe(w, component);
    subscribe(w, w->schema.components[BUILTIN_CHANGE]);
}

static const struct component *watchable(wd *w, const char *name, const char *function)
{
    struct error err;
    const struct component *component = schema_component(&w->schema, name, &err);
    if (!component || component->sort != SORT_COMPONENT)
        worker_fail(w, OUTCOME_REFUSED, "%s: %s", function,
                    component ? "only components can be watched" : err.message);
    return component;
}

void wd_watch(wd *w, const char *component)
{
    need_provision(w, __func__);
    watch_component(w, watchable(w, component, __func__));
}

size_t wd_removed(wd *w, const char *component, wd_entity *found, size_t most)
{
    need_turn(w, __func__);
    const struct watch *watch = watch_of(w, watchable(w, component, __func__));
    if (!watch)
        worker_fail(w, OUTCOME_REFUSED, "wd_removed: call wd_watch(w, \"%s\") in wd_provision",
                    component);
    return hand_over(watch->removed, found, most);
}

static void mark(struct watch *watch, uint32_t slot, const struct change_payload *change)
{
    uint32_t block = slot / BLOCK_ROWS, word = slot % BLOCK_ROWS / 64;
    if (!watch->blocks[block]) {
        watch->blocks[block] = xcalloc(1, sizeof(struct marks));
        arrput(watch->marked, (uint16_t)block);
        bit_put(watch->marked_set.words, block, true);
    }
    watch->blocks[block]->changed.words[word] |= change->rows;
    watch->blocks[block]->added.words[word] |= change->kind == ROWS_ADDED ? change->rows : 0;
}

static void take_change(wd *w, const struct component *queue, uint64_t position)
{
    entity_t target = queue_header(&w->world, queue, position, QUEUED_TARGET);
    struct change_payload change = { queue_header(&w->world, queue, position, QUEUED_HEADER),
                                     queue_header(&w->world, queue, position, QUEUED_HEADER + 1),
                                     *(uint8_t *)queue_value(&w->world, queue, position,
                                                             &queue->fields[QUEUED_HEADER + 2]) };
    EACH (each, w->watches) {
        struct watch *watch = *each;
        if (watch->component->name_hash != change.component)
            continue;
        if (change.kind == ROWS_ALL)
            watch->everything = true;
        else if (change.kind == ROWS_REMOVED)
            arrput(watch->removed, target);
        else
            mark(watch, entity_slot(target), &change);
    }
}

void watch_gather(wd *w)
{
    const struct component *queue = w->schema.components[BUILTIN_CHANGE];
    uint64_t end = w->watches ? queue_of(&w->world, queue)->tail : 0;
    for (uint64_t at = end ? queue_seek(&w->world, queue, w->progress.changes_cursor) : 0; at < end;
         at++)
        if (for_this_service(w, queue, at))
            take_change(w, queue, at);
    EACH (watch, w->watches)
        (*watch)->everything |= w->progress.lost_changes > 0;
    w->progress.changes_cursor = w->order.sequence;
    w->progress.lost_changes = 0;
}

void watch_clear(wd *w)
{
    EACH (each, w->watches) {
        struct watch *watch = *each;
        EACH (block, watch->marked) {
            free(TAKE(watch->blocks[*block]));
            bit_put(watch->marked_set.words, *block, false);
        }
        ARRAY_CLEAR(watch->marked);
        ARRAY_CLEAR(watch->removed);
        watch->everything = false;
    }
}

uint64_t watch_block_word(const wd *w, const wd_term *term, uint32_t word)
{
    const struct watch *watch = watch_of(w, term_component(term));
    return watch->everything ? UINT64_MAX : watch->marked_set.words[word];
}

const struct mask *watch_rows(const wd *w, const wd_term *term, uint32_t block)
{
    const struct watch *watch = watch_of(w, term_component(term));
    const struct marks *marks = watch->blocks[block];
    if (watch->everything || !marks)
        return watch->everything ? &mask_all : &mask_none;
    return term->access == WD_ACCESS_ADDED ? &marks->added : &marks->changed;
}
