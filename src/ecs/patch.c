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
    d->copies_size += chunk ? component_chunk_size(component) : 0;
    pthread_mutex_unlock(&d->arena_lock);
    if (chunk)
        chunk_guard(d->arena->base + chunk, component);
    else
        d->starved = true;
    return chunk;
}

static bool take_chunk(struct draft *d, struct patch *patch, const struct component *component)
{
    if (!patch->chunk)
        patch->chunk = new_chunk(d, component);
    patch->values = d->arena->base + patch->chunk;
    patch->mapped = 0;
    return patch->wanted = patch->chunk;
}

static inline void note_open(struct patch_table *table)
{
    if (!__atomic_load_n(&table->any_open, __ATOMIC_RELAXED))
        __atomic_store_n(&table->any_open, true, __ATOMIC_RELAXED);
}

static inline struct patch *open_for(struct draft *d, const struct component *component,
                                     uint32_t block, const struct block_sweep *sweep)
{
    assert((is_private(component) || component_set_has(&d->rights.writes, component->id)) &&
           block < d->capacity);
    if (is_private(component))
        draft_add_table(d, component->id);
    struct patch_table *table = d->tables[component->id];
    struct patch *patch = &table->patches[block];
    const struct block *b = world_block(d->world, component, block);
    /* Someone else may have changed the block, perhaps right in a bank. */
    bool synced = b && patch->synced == block_values_stamp(d->world, b);
    if (!synced)
        patch_forget_banks(patch);
    patch->shelved = patch_shelve(d, patch, component, b, sweep);
    if (!patch->shelved && !take_chunk(d, patch, component))
        return nullptr;
    draft_forget(d, component, block);
    patch->adjacent = patch->turn + 1 == d->turn;
    patch->turn = d->turn;
    patch->whole = !b || patch->shelved || (synced && patch->cached);
    patch->reshaped = patch->adding = patch->counted = false;
    patch->written = WRITTEN_NONE;
    patch->fields = patch->synced = 0;
    note_open(table);
    return patch;
}

OUT_OF_LINE static struct patch *first_touch(struct draft *d, const struct component *component,
                                             uint32_t block)
{
    return open_for(d, component, block, nullptr);
}

static inline struct patch *open_patch(struct draft *d, const struct component *component,
                                       uint32_t block)
{
    struct patch *patch = draft_patch(d, component, block);
    d->touched[block] = true;
    return patch_open(d, patch) ? patch : first_touch(d, component, block);
}

static inline bool row_written(const struct patch *patch, uint32_t row)
{
    return bit_get(patch_written(patch)->words, row);
}

static inline void count_edit(struct patch *patch, uint64_t fields)
{
    patch->fields |= fields;
    patch->mapped &= ~fields;
}

static inline void note_row(struct draft *d, const struct component *component, entity_t e,
                            uint64_t fields)
{
    if (d->journaling)
        draft_note(d, component, entity_slot(e), 1, fields);
}

static inline struct mask *edit_written(struct patch *patch)
{
    if (patch->written != WRITTEN_SOME) {
        const struct mask *before = patch_written(patch);
        patch_rows(patch)->written = *before;
        patch->written = WRITTEN_SOME;
    }
    return &patch->rows->written;
}

static inline struct mask *edit_present(struct draft *d, struct patch *patch,
                                        const struct component *component, uint32_t block)
{
    if (!patch->reshaped) {
        patch_rows(patch)->present = *world_rows(d->world, component, block);
        bit_put(d->tables[component->id]->reshaped.words, block, true);
        patch->reshaped = true;
        draft_forget(d, component, block);
    }
    return &patch->rows->present;
}

/* Where a row is. */
struct place {
    struct patch *patch; /* If it is open. */
    const struct block *published;
    bool present;
};

INLINE struct place locate(const struct draft *d, entity_t e, const struct component *component)
{
    uint32_t block = entity_block(e), row = entity_row(e);
    const struct world_index *index = d->world->index;
    const struct table *table = &index->tables[component->id];
    const struct patch_table *patches = d->tables[component->id];
    struct place place = { nullptr, &table->blocks[block], false };
    if (patches && patches->any_open && block < d->capacity &&
        patches->patches[block].turn == d->turn)
        place.patch = &patches->patches[block];
    place.present = place.patch && place.patch->reshaped
                        ? bit_get(place.patch->rows->present.words, row)
                        : table_has_row(index, table, e);
    place.present = place.present && world_id_current(d->world, e) &&
                    !(d->slots[block] && bit_get(d->slots[block]->despawned.words, row));
    return place;
}

bool draft_has(const struct draft *d, entity_t e, const struct component *component)
{
    return locate(d, e, component).present;
}

OUT_OF_LINE static struct patch *begin_adding(struct draft *d, const struct component *component,
                                              uint32_t block)
{
    struct patch *patch = open_patch(d, component, block);
    if (!patch)
        return nullptr;
    edit_present(d, patch, component, block);
    edit_written(patch);
    count_edit(patch, component->all_fields);
    patch->adding = true;
    return patch;
}

/* Gives an entity that is known to be alive the component, unless it has it. */
static inline bool add_row(struct draft *d, entity_t e, const struct component *component)
{
    uint32_t block = entity_block(e), row = entity_row(e);
    struct patch *patch = draft_patch(d, component, block);
    bool ready = patch_open(d, patch) && patch->adding;
    if (bit_get((ready ? &patch->rows->present : draft_present(d, component, block))->words, row))
        return true;
    if (!ready && !(patch = begin_adding(d, component, block)))
        return false;
    char *chunk = patch->values;
    bit_set(patch->rows->present.words, row);
    bit_set(patch->rows->written.words, row);
    EACH (f, component->fields)
        value_copy(chunk + field_offset(f, row), f->initial, f->size);
    note_row(d, component, e, NOTE_ADDED);
    return true;
}

bool draft_add(struct draft *d, entity_t e, const struct component *component)
{
    return (component->sort == SORT_RESOURCE ? e == ENTITY_WORLD : draft_alive(d, e)) &&
           add_row(d, e, component);
}

bool draft_remove(struct draft *d, entity_t e, const struct component *component)
{
    struct patch *patch =
        draft_has(d, e, component) ? open_patch(d, component, entity_block(e)) : nullptr;
    if (!patch)
        return false;
    bit_put(edit_present(d, patch, component, entity_block(e))->words, entity_row(e), false);
    if (patch->written != WRITTEN_NONE)
        bit_put(edit_written(patch)->words, entity_row(e), false);
    note_row(d, component, e, 0);
    return true;
}

bool draft_assign(struct draft *d, entity_t e, const struct assignment *assignments)
{
    bool alive = draft_alive(d, e);
    EACH (item, assignments) {
        const struct component *component = item->component;
        if (!(component->sort == SORT_RESOURCE ? e == ENTITY_WORLD : alive) ||
            !add_row(d, e, component))
            return false;
        void *value = item->field ? draft_write(d, e, component, item->field) : nullptr;
        if (value)
            value_copy(value, item->value, item->field->size);
        else if (item->field)
            return false;
    }
    return true;
}

static const char *published_chunk(const struct draft *d, const struct component *component,
                                   uint32_t block)
{
    const struct block *b = world_block(d->world, component, block);
    return b ? block_chunk(d->world, b) : nullptr;
}

const void *draft_read(const struct draft *d, entity_t e, const struct component *component,
                       const struct field *f)
{
    struct place place = locate(d, e, component);
    uint32_t row = entity_row(e);
    if (!place.present)
        return nullptr;
    bool mine = place.patch && (place.patch->whole || row_written(place.patch, row));
    return (mine ? place.patch->values : block_chunk(d->world, place.published)) +
           field_offset(f, row);
}

void *draft_write(struct draft *d, entity_t e, const struct component *component,
                  const struct field *f)
{
    uint32_t block = entity_block(e), row = entity_row(e);
    struct place place = locate(d, e, component);
    struct patch *patch = place.patch;
    if (!place.present || (!patch && !(patch = first_touch(d, component, block))))
        return nullptr;
    d->touched[block] = true;
    char *chunk = patch->values;
    if (!patch->whole && !row_written(patch, row)) {
        const char *published = published_chunk(d, component, block);
        EACH (each, component->fields)
            value_copy(chunk + field_offset(each, row), published + field_offset(each, row),
                       each->size);
    }
    if (patch->written != WRITTEN_ALL)
        bit_set(edit_written(patch)->words, row);
    count_edit(patch, component_field_bit(component, f));
    /* What private rows are found by is set as they are made. */
    if (d->journaling && !is_private(component))
        note_row(d, component, e, component_field_bit(component, f));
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
    const struct mask *present = draft_present(d, component, block);
    if (!d->slots[block] || present == &mask_none)
        return present;
    *spare = *present;
    mask_remove(spare, &d->slots[block]->despawned);
    return spare;
}

static char *make_whole(struct draft *d, struct patch *patch, const struct component *component,
                        uint32_t block)
{
    char *chunk = patch->values;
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
    if (patch_open(d, patch))
        return make_whole(d, patch, component, block);
    return published_chunk(d, component, block);
}

const char *draft_unchanged_chunk(const struct draft *d, const struct component *component,
                                  uint32_t block, uint64_t *changed)
{
    const struct patch *patch = draft_patch(d, component, block);
    *changed = patch_open(d, patch) ? patch->fields : 0;
    return published_chunk(d, component, block);
}

bool draft_row_written(const struct draft *d, const struct component *component, uint32_t block,
                       uint32_t row)
{
    const struct patch *patch = draft_patch(d, component, block);
    return patch_open(d, patch) && row_written(patch, row);
}

static void mark_rows(struct patch *patch, const struct mask *rows)
{
    if (rows == &mask_all) {
        patch->written = WRITTEN_ALL;
    } else if (patch->written == WRITTEN_NONE) {
        patch_rows(patch)->written = *rows;
        patch->written = WRITTEN_SOME;
    } else {
        mask_or(edit_written(patch), rows);
    }
}

char *draft_edit_chunk(struct draft *d, const struct component *component, uint32_t block,
                       const struct mask *rows, uint64_t fields)
{
    struct patch *patch = open_patch(d, component, block);
    if (!patch)
        return nullptr;
    char *chunk = make_whole(d, patch, component, block);
    if (fields)
        mark_rows(patch, rows);
    count_edit(patch, fields);
    return chunk;
}

/* Settling here, on the thread that has the patch in its cache, leaves nothing for the seal. */
OUT_OF_LINE static bool leave_unfilled(struct draft *d, const struct block_sweep *sweep,
                                       uint32_t block, const struct mask *rows)
{
    struct patch *patch = draft_patch(d, sweep->component, block);
    if (patch_open(d, patch) || !open_for(d, sweep->component, block, sweep) || !patch->shelved)
        return false;
    mark_rows(patch, rows);
    patch->fields = sweep->fields;
    patch_settle(d, patch, sweep->component, world_block(d->world, sweep->component, block),
                 &d->tallies[sweep->thread]);
    if (!patch->implied)
        d->touched[block] = true;
    return true;
}

OUT_OF_LINE static struct chunk_view view_filled(struct draft *d, const struct block_sweep *sweep,
                                                 uint32_t block, const struct mask *rows)
{
    struct chunk_view view = {
        .chunk = sweep->fields ? draft_edit_chunk(d, sweep->component, block, rows, sweep->fields)
                               : (char *)draft_chunk(d, sweep->component, block)
    };
    view.published = draft_unchanged_chunk(d, sweep->component, block, &view.changed);
    return view;
}

bool draft_sweep(struct draft *d, const struct block_sweep *sweep, const uint16_t *blocks,
                 size_t count, struct chunk_view *views, size_t stride)
{
    const struct component *component = sweep->component;
    const struct block *published = d->world->index->tables[component->id].blocks;
    bool offered = sweep->fields && sweep->filling != FILL_NEVER;
    bool renewable = offered && !component_set_has(&d->world->index->watched, component->id);
    struct patch *patches = offered ? d->tables[component->id]->patches : nullptr;
    uint64_t renewed = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t block = blocks[i];
        if (renewable && patch_renew(d, &patches[block], &published[block], sweep)) {
            mark_rows(&patches[block], sweep->rows[i]);
            draft_forget(d, component, block);
            renewed++;
        } else if (!offered || !leave_unfilled(d, sweep, block, sweep->rows[i])) {
            views[i * stride] = view_filled(d, sweep, block, sweep->rows[i]);
            continue;
        }
        views[i * stride] =
            (struct chunk_view){ patches[block].values, block_chunk(d->world, &published[block]),
                                 sweep->fields, true,
                                 sweep->filling == FILL_BY_RELAY ? patches[block].lags : nullptr };
    }
    if (renewed) {
        struct tally *tally = &d->tallies[sweep->thread];
        tally->wanted += renewed * component->chunk_size;
        tally->filled += renewed * component->chunk_size;
        tally->renewed += renewed;
        note_open(d->tables[component->id]);
    }
    return !d->starved;
}
