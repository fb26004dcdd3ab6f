/* Reading and changing components in a draft. A single write copies one row from the published
 * world, and a system copies a block, each only if the draft's copy is out of date. */
#include <assert.h>

#include "ecs/draft_private.h"
#include "ecs/rows.h"

static uint64_t new_chunk(struct draft *d, const struct component *component)
{
    pthread_mutex_lock(&d->arena_lock);
    uint64_t chunk =
        arena_alloc(d->arena, component_chunk_size(component), component_sparse(component));
    pthread_mutex_unlock(&d->arena_lock);
    if (!chunk)
        d->starved = true;
    EACH_FIELD (f, component, chunk && draft_guards(component) ? component->all_fields : 0)
        memcpy(d->arena->base + chunk + field_offset(f, BLOCK_ROWS), &(uint64_t){ CANARY },
               sizeof(uint64_t));
    return chunk;
}

static struct patch *first_touch(struct draft *d, const struct component *component, uint32_t block)
{
    assert((is_private(component) || component_set_has(&d->rights.writes, component->id)) &&
           block < d->capacity);
    if (is_private(component))
        draft_add_table(d, component->id);
    struct patch_table *table = d->tables[component->id];
    struct patch *patch = &table->patches[block];
    /* Another thread may be reading it for draft_chunk_hint. */
    if (!patch->chunk)
        __atomic_store_n(&patch->chunk, new_chunk(d, component), __ATOMIC_RELAXED);
    if (!patch->chunk)
        return NULL;
    const struct block *b = world_block(d->world, component, block);
    patch->open = d->touched[block] = true;
    patch->whole = !b || patch->synced == block_values_stamp(d->world, b);
    /* Someone else has changed the block, perhaps right in a bank. */
    if (!b || !patch->whole)
        patch->stale[0] = patch->stale[1] = UINT64_MAX;
    patch->last_edits = patch->edits;
    patch->edits = 0;
    patch->reshaped = patch->shelvable = patch->shelved = false;
    patch->written = WRITTEN_NONE;
    patch->fields = patch->synced = 0;
    if (!__atomic_load_n(&table->any_open, __ATOMIC_RELAXED))
        __atomic_store_n(&table->any_open, true, __ATOMIC_RELAXED);
    return patch;
}

static inline struct patch *open_patch(struct draft *d, const struct component *component,
                                       uint32_t block)
{
    struct patch *patch = draft_patch(d, component, block);
    return patch && patch->open ? patch : first_touch(d, component, block);
}

static inline bool row_written(const struct patch *patch, uint32_t row)
{
    return bit_get(patch_written(patch)->words, row);
}

static inline void count_edit(struct patch *patch, uint64_t fields, bool sweep)
{
    patch->fields |= fields;
    patch->edits = sweep && patch->edits != EDITS_UNKNOWN ? patch->edits + 1 : EDITS_UNKNOWN;
    patch->shelvable = patch->shelved = false;
}

static inline void note_row(struct draft *d, const struct component *component, entity_t e)
{
    if (d->journaling)
        draft_note(d, component, entity_slot(e), 1);
}

static struct patch_rows *rows_of(struct patch *patch)
{
    if (!patch->rows)
        patch->rows = xcalloc(1, sizeof *patch->rows);
    return patch->rows;
}

static inline struct mask *edit_written(struct patch *patch)
{
    if (patch->written != WRITTEN_SOME) {
        const struct mask *before = patch_written(patch);
        rows_of(patch)->written = *before;
        patch->written = WRITTEN_SOME;
    }
    return &patch->rows->written;
}

static inline struct mask *edit_present(struct draft *d, struct patch *patch,
                                        const struct component *component, uint32_t block)
{
    if (!patch->reshaped) {
        rows_of(patch)->present = *world_rows(d->world, component, block);
        bit_put(d->tables[component->id]->reshaped.words, block, true);
        patch->reshaped = true;
    }
    return &patch->rows->present;
}

bool draft_has(const struct draft *d, entity_t e, const struct component *component)
{
    uint32_t block = entity_block(e), row = entity_row(e);
    const struct mask *present =
        draft_present(d, draft_patch(d, component, block), component, block);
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
    bit_put(edit_present(d, patch, component, block)->words, row, true);
    bit_put(edit_written(patch)->words, row, true);
    count_edit(patch, component->all_fields, false);
    note_row(d, component, e);
    EACH (f, component->fields)
        value_copy(chunk + field_offset(f, row), f->initial, f->size);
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
    struct patch *patch =
        draft_has(d, e, component) ? open_patch(d, component, entity_block(e)) : NULL;
    if (!patch)
        return false;
    bit_put(edit_present(d, patch, component, entity_block(e))->words, entity_row(e), false);
    bit_put(edit_written(patch)->words, entity_row(e), false);
    note_row(d, component, e);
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
        value_copy(value, item->value, item->field->size);
    }
    return true;
}

static const char *published_chunk(const struct draft *d, const struct component *component,
                                   uint32_t block)
{
    const struct block *b = world_block(d->world, component, block);
    return b ? block_chunk(d->world, b) : NULL;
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

void *draft_write(struct draft *d, entity_t e, const struct component *component,
                  const struct field *f)
{
    uint32_t block = entity_block(e), row = entity_row(e);
    struct patch *patch = draft_has(d, e, component) ? open_patch(d, component, block) : NULL;
    if (!patch)
        return NULL;
    char *chunk = d->arena->base + patch->chunk;
    if (!patch->whole && !row_written(patch, row)) {
        const char *published = published_chunk(d, component, block);
        EACH (each, component->fields)
            value_copy(chunk + field_offset(each, row), published + field_offset(each, row),
                       each->size);
    }
    bit_put(edit_written(patch)->words, row, true);
    count_edit(patch, component_field_bit(component, f), false);
    /* What private rows are found by is set as they are made. */
    if (!is_private(component))
        note_row(d, component, e);
    return chunk + field_offset(f, row);
}

uint32_t draft_block_end(const struct draft *d)
{
    return d->block_end;
}

uint64_t draft_block_word(const struct draft *d, const struct component *component, uint32_t word)
{
    const struct patch_table *table = d->tables[component->id];
    return d->world->index->tables[component->id].used.words[word] |
           (table ? table->reshaped.words[word] : 0);
}

const struct mask *draft_rows(const struct draft *d, const struct component *component,
                              uint32_t block, struct mask *spare)
{
    const struct mask *present =
        draft_present(d, draft_patch(d, component, block), component, block);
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
    mask_remove(&stale, patch_written(patch));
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

const char *draft_unchanged_chunk(const struct draft *d, const struct component *component,
                                  uint32_t block, uint64_t *changed)
{
    const struct patch *patch = draft_patch(d, component, block);
    *changed = patch && patch->open ? patch->fields : 0;
    return published_chunk(d, component, block);
}

bool draft_row_written(const struct draft *d, const struct component *component, uint32_t block,
                       uint32_t row)
{
    const struct patch *patch = draft_patch(d, component, block);
    return patch && patch->open && row_written(patch, row);
}

char *draft_edit_chunk(struct draft *d, const struct component *component, uint32_t block,
                       const struct mask *rows, uint64_t fields)
{
    struct patch *patch = open_patch(d, component, block);
    if (!patch)
        return NULL;
    char *chunk = make_whole(d, patch, component, block);
    if (fields && rows == &mask_all)
        patch->written = WRITTEN_ALL;
    else if (fields)
        mask_or(edit_written(patch), rows);
    if (fields)
        count_edit(patch, fields, true);
    return chunk;
}

const char *draft_chunk_hint(const struct draft *d, const struct component *component,
                             uint32_t block, bool writing)
{
    const struct patch *patch = writing ? draft_patch(d, component, block) : NULL;
    uint64_t chunk = patch ? __atomic_load_n(&patch->chunk, __ATOMIC_RELAXED) : 0;
    return chunk ? d->arena->base + chunk : published_chunk(d, component, block);
}
