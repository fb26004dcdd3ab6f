#include "ecs/watch.h"

struct record *records_add_change(char **records, const struct world *w,
                                  const struct component *component, enum change_kind kind,
                                  entity_t first, uint64_t rows)
{
    struct record *record = records_add(records, w->schema->components[BUILTIN_CHANGE], first);
    struct change_payload *payload = (void *)record_payload(record);
    payload->component = component->name_hash;
    payload->rows = rows;
    payload->kind = (uint8_t)kind;
    return record;
}

static void add_rows(char **records, const struct world *w, const struct component *component,
                     enum change_kind kind, uint32_t block, const struct mask *rows)
{
    if (kind == ROWS_REMOVED) {
        EACH_BIT (row, rows->words, BLOCK_ROWS)
            records_add_change(records, w, component, kind, world_entity_at(w, block, row), 1);
        return;
    }
    for (uint32_t word = 0; word < MASK_WORDS; word++)
        if (rows->words[word])
            records_add_change(records, w, component, kind, entity_make(0, block, word * 64),
                               rows->words[word]);
}

static const char *new_chunk(const struct changes *changes, const struct world *w,
                             const struct change *change)
{
    return (change->shelved ? w->arena.base + changes->bank : changes->source->base) +
           change->chunk;
}

static struct mask rows_that_differ(const struct changes *changes, const struct world *w,
                                    const struct change *change, const struct mask *rows)
{
    const struct component *component = w->schema->components[change->component];
    struct mask differing = mask_none;
    if (mask_empty(rows))
        return differing;
    const char *old = block_chunk(w, world_block(w, component, change->block)),
               *fresh = new_chunk(changes, w, change);
    EACH_FIELD (f, component, change->fields)
        EACH_RUN (row, end, rows)
            for (; row < end; row++)
                if (!value_equal(old + field_offset(f, row), fresh + field_offset(f, row), f->size))
                    bit_put(differing.words, row, true);
    return differing;
}

static void describe_rows(const struct changes *changes, const struct world *w,
                          const struct change *change, char **records)
{
    const struct component *component = w->schema->components[change->component];
    const struct mask *before = world_rows(w, component, change->block),
                      *after = changes_mask(changes, change->present);
    struct mask added = *after, removed = *before, kept = *changes_mask(changes, change->written);
    mask_remove(&added, before);
    mask_remove(&removed, after);
    mask_and(&kept, before);
    struct mask changed = rows_that_differ(changes, w, change, &kept);
    add_rows(records, w, component, ROWS_ADDED, change->block, &added);
    add_rows(records, w, component, ROWS_CHANGED, change->block, &changed);
    add_rows(records, w, component, ROWS_REMOVED, change->block, &removed);
}

static void describe_deaths(const struct changes *changes, const struct world *w,
                            const struct change *change, char **records)
{
    EACH_BIT (id, w->index->watched.bits, (uint32_t)arrlen(w->schema->components)) {
        const struct change *rows = changes_find(changes, id, change->block);
        struct mask dying = *changes_mask(changes, change->despawned);
        mask_and(&dying, world_rows(w, w->schema->components[id], change->block));
        if (rows)
            mask_and(&dying, changes_mask(changes, rows->present));
        add_rows(records, w, w->schema->components[id], ROWS_REMOVED, change->block, &dying);
    }
}

void changes_describe(const struct changes *changes, const struct world *w, char **records)
{
    EACH (change, changes->entries) {
        if (change->component == CHANGE_SLOTS && change->despawned != MASK_NONE)
            describe_deaths(changes, w, change, records);
        else if (change->component != CHANGE_SLOTS &&
                 component_set_has(&w->index->watched, change->component))
            describe_rows(changes, w, change, records);
    }
}

void changes_list_dying(const struct changes *changes, const struct world *w, entity_t **dying)
{
    EACH (change, changes->entries)
        if (change->component == CHANGE_SLOTS)
            EACH_BIT (row, changes_mask(changes, change->despawned)->words, BLOCK_ROWS)
                arrput(*dying, world_entity_at(w, change->block, row));
}

void changes_list_owners(const struct changes *changes, const struct world *w, entity_t **owners)
{
    EACH (change, changes->entries) {
        const struct component *component =
            change->component == CHANGE_SLOTS ? nullptr : w->schema->components[change->component];
        if (!component || !has_owner(component))
            continue;
        const entity_t *column = (const entity_t *)(new_chunk(changes, w, change) +
                                                    component->fields[TASK_OWNER].column);
        struct mask added = *changes_mask(changes, change->present);
        mask_remove(&added, world_rows(w, component, change->block));
        EACH_BIT (row, added.words, BLOCK_ROWS)
            if (column[row])
                arrput(*owners, column[row]);
    }
}
