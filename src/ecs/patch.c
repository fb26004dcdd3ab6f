/* Reading and changing components in a draft. A single write copies one row from the published
 * world, and a system copies a block, each only if the draft's copy is out of date. */
#include <assert.h>

#include "ecs/draft_private.h"
#include "ecs/rows.h"

static uint64_t new_chunk(struct draft *d, const struct component *component)
{
    pthread_mutex_lock(&d->arena_lock);
    uint64_t chunk = arena_alloc(d->arena, component_chunk_size(component), component_sparse(component));
    pthread_mutex_unlock(&d->arena_lock);
    if (!chunk)
        d->starved = true;
    EACH_FIELD (f, component, chunk ? component->all_fields : 0)
        *canary_of(d->arena->base + chunk, component, f) = CANARY;
    return chunk;
}

static struct patch *first_touch(struct draft *d, const struct component *component, uint32_t block)
{
    struct patch_table *table = d->tables[component->id];
    assert(table && component_set_has(&d->rights.writes, component->id));
    struct patch *patch = table->patches[block];
    if (!patch) {
        uint64_t chunk = new_chunk(d, component);
        if (!chunk)
            return NULL;
        patch = xcalloc(1, sizeof *patch);
        patch->chunk = chunk;
        __atomic_store_n(&table->patches[block], patch, __ATOMIC_RELEASE); /* For draft_chunk_hint. */
    }
    const struct block *b = world_block(d->world, component, block);
    patch->open = true;
    patch->whole = !b || patch->synced == b->values_stamp;
    patch->reshaped = patch->all_written = false;
    patch->fields = patch->synced = 0;
    __atomic_fetch_or(&table->open.words[block / 64], (uint64_t)1 << block % 64, __ATOMIC_RELAXED);
    if (!__atomic_load_n(&table->any_open, __ATOMIC_RELAXED))
        __atomic_store_n(&table->any_open, true, __ATOMIC_RELAXED);
    return patch;
}

static inline struct patch *open_patch(struct draft *d, const struct component *component, uint32_t block)
{
    struct patch *patch = draft_patch(d, component, block);
    return patch && patch->open ? patch : first_touch(d, component, block);
}

static inline bool row_written(const struct patch *patch, uint32_t row)
{
    return patch->all_written || bit_get(patch->written.words, row);
}

static struct mask *reshape(const struct draft *d, struct patch *patch,
                            const struct component *component, uint32_t block)
{
    if (!patch->reshaped)
        patch->present = *world_rows(d->world, component, block);
    patch->reshaped = true;
    return &patch->present;
}

static inline void copy_value(void *to, const void *from, size_t size)
{
    if (size == 4)
        memcpy(to, from, 4);
    else if (size == 8)
        memcpy(to, from, 8);
    else
        memcpy(to, from, size);
}

bool draft_has(const struct draft *d, entity_t e, const struct component *component)
{
    uint32_t block = entity_block(e), row = entity_row(e);
    const struct mask *present = draft_present(d, draft_patch(d, component, block), component, block);
    return bit_get(present->words, row) && world_entity_at(d->world, block, row) == e &&
           !(d->slots[block] && bit_get(d->slots[block]->despawned.words, row));
}

/* The entity is known to be alive. */
static char *add_row(struct draft *d, entity_t e, const struct component *component)
{
    uint32_t block = entity_block(e), row = entity_row(e);
    struct patch *patch = open_patch(d, component, block);
    if (!patch)
        return NULL;
    char *chunk = d->arena->base + patch->chunk;
    bit_put(reshape(d, patch, component, block)->words, row, true);
    bit_put(patch->written.words, row, true);
    patch->fields = component->all_fields;
    EACH (f, component->fields)
        copy_value(chunk + field_offset(f, row), f->initial, f->size);
    return chunk;
}

bool draft_add(struct draft *d, entity_t e, const struct component *component)
{
    if (component->sort == SORT_RESOURCE ? e != ENTITY_WORLD : !draft_alive(d, e))
        return false;
    return draft_has(d, e, component) || add_row(d, e, component);
}

bool draft_remove(struct draft *d, entity_t e, const struct component *component)
{
    struct patch *patch = draft_has(d, e, component) ? open_patch(d, component, entity_block(e)) : NULL;
    if (!patch)
        return false;
    if (patch->all_written)
        patch->written = mask_all;
    patch->all_written = false;
    bit_put(reshape(d, patch, component, entity_block(e))->words, entity_row(e), false);
    bit_put(patch->written.words, entity_row(e), false);
    return true;
}

bool draft_assign(struct draft *d, entity_t e, const struct assignment *assignments)
{
    EACH (item, assignments) {
        if (!draft_add(d, e, item->component))
            return false;
        if (!item->field)
            continue;
        void *value = draft_write(d, e, item->component, item->field);
        if (!value)
            return false;
        copy_value(value, item->value, item->field->size);
    }
    return true;
}

static const char *published_chunk(const struct draft *d, const struct component *component, uint32_t block)
{
    const struct block *b = world_block(d->world, component, block);
    return b ? d->world->arena.base + b->chunk : NULL;
}

const void *draft_read(const struct draft *d, entity_t e, const struct component *component,
                       const struct field *f)
{
    if (!draft_has(d, e, component))
        return NULL;
    uint32_t block = entity_block(e), row = entity_row(e);
    const struct patch *patch = draft_patch(d, component, block);
    bool mine = patch && patch->open && (patch->whole || row_written(patch, row));
    return (mine ? d->arena->base + patch->chunk : published_chunk(d, component, block)) +
           field_offset(f, row);
}

void *draft_write(struct draft *d, entity_t e, const struct component *component, const struct field *f)
{
    uint32_t block = entity_block(e), row = entity_row(e);
    struct patch *patch = draft_has(d, e, component) ? open_patch(d, component, block) : NULL;
    if (!patch)
        return NULL;
    char *chunk = d->arena->base + patch->chunk;
    if (!patch->whole && !row_written(patch, row)) {
        const char *published = published_chunk(d, component, block);
        EACH (each, component->fields)
            copy_value(chunk + field_offset(each, row), published + field_offset(each, row), each->size);
    }
    bit_put(patch->written.words, row, true);
    patch->fields |= component_field_bit(component, f);
    return chunk + field_offset(f, row);
}

uint32_t draft_block_end(const struct draft *d)
{
    return d->block_end;
}

uint64_t draft_block_word(const struct draft *d, const struct component *component, uint32_t word)
{
    const struct patch_table *table = d->tables[component->id];
    return d->world->index->tables[component->id].used.words[word] | (table ? table->open.words[word] : 0);
}

const struct mask *draft_rows(const struct draft *d, const struct component *component,
                              uint32_t block, struct mask *spare)
{
    const struct mask *present = draft_present(d, draft_patch(d, component, block), component, block);
    if (!d->slots[block] || present == &mask_none)
        return present;
    *spare = *present;
    mask_remove(spare, &d->slots[block]->despawned);
    return spare;
}

static char *make_whole(struct draft *d, struct patch *patch, const struct component *component,
                        uint32_t block)
{
    char *chunk = d->arena->base + patch->chunk;
    if (patch->whole)
        return chunk;
    const char *published = published_chunk(d, component, block);
    struct mask stale = *world_rows(d->world, component, block);
    mask_remove(&stale, &patch->written);
    EACH (f, component->fields)
        rows_copy(chunk + f->column, published + f->column, &stale, f->size);
    patch->whole = true;
    return chunk;
}

const char *draft_chunk(struct draft *d, const struct component *component, uint32_t block)
{
    struct patch *patch = draft_patch(d, component, block);
    if (patch && patch->open)
        return make_whole(d, patch, component, block);
    return published_chunk(d, component, block);
}

char *draft_edit_chunk(struct draft *d, const struct component *component, uint32_t block,
                       const struct mask *rows, uint64_t fields)
{
    struct patch *patch = open_patch(d, component, block);
    if (!patch)
        return NULL;
    char *chunk = make_whole(d, patch, component, block);
    if (fields && rows == &mask_all)
        patch->all_written = true;
    else if (fields)
        mask_or(&patch->written, rows);
    patch->fields |= fields;
    return chunk;
}

const char *draft_chunk_hint(const struct draft *d, const struct component *component, uint32_t block)
{
    const struct patch_table *table = d->tables[component->id];
    const struct patch *patch = table ? __atomic_load_n(&table->patches[block], __ATOMIC_ACQUIRE) : NULL;
    return patch ? d->arena->base + patch->chunk : published_chunk(d, component, block);
}
