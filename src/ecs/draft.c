/* A draft's transactions: beginning one, and sealing it into a change list. */
#include "ecs/draft_private.h"

struct draft *draft_new(const struct world *w, struct arena *arena, unsigned threads)
{
    struct draft *d = xcalloc(1, sizeof *d);
    d->world = w;
    d->arena = arena;
    d->turn = d->epoch = 1;
    d->members = threads;
    d->tallies = xcalloc(threads, sizeof *d->tallies);
    pthread_mutex_init(&d->arena_lock, nullptr);
    return d;
}

void draft_free(struct draft *d)
{
    if (!d)
        return;
    draft_reset_slots(d);
    for (size_t id = 0; id < COMPONENTS_MAX; id++) {
        for (uint32_t block = 0; d->tables[id] && block < d->capacity; block++) {
            free(d->tables[id]->patches[block].rows);
            free(d->tables[id]->patches[block].lags);
        }
        if (d->tables[id])
            free(d->tables[id]->patches);
        free(d->tables[id]);
        free(d->sights[id].of);
    }
    arrfree(d->writable);
    arrfree(d->changed);
    arrfree(d->journal);
    arrfree(d->slot_blocks);
    arrfree(d->cursors);
    arrfree(d->entries);
    arrfree(d->masks);
    free(d->tallies);
    pthread_mutex_destroy(&d->arena_lock);
    free(d);
}

void draft_reach(struct draft *d, uint32_t block_end)
{
    d->block_end = MAX(d->block_end, block_end);
    if (block_end <= d->capacity)
        return;
    uint32_t capacity = MIN(block_end * 2, BLOCKS);
    for (size_t id = 0; id < COMPONENTS_MAX; id++) {
        struct patch_table *table = d->tables[id];
        if (!table)
            continue;
        table->patches = xrealloc(table->patches, capacity * sizeof *table->patches);
        memset(table->patches + d->capacity, 0, (capacity - d->capacity) * sizeof *table->patches);
    }
    d->capacity = capacity;
}

/* The first block from `from` on with an unsettled patch, or block_end. */
static uint32_t next_touched(const struct draft *d, uint32_t from)
{
    const bool *found =
        from < d->block_end ? memchr(d->touched + from, true, d->block_end - from) : nullptr;
    return found ? (uint32_t)(found - d->touched) : d->block_end;
}

#define EACH_TOUCHED(block, d) \
    for (uint32_t(block) = arrlen((d)->changed) ? next_touched(d, 0) : (d)->block_end; \
         (block) < (d)->block_end; (block) = next_touched(d, (block) + 1))

static void find_changed(struct draft *d)
{
    ARRAY_CLEAR(d->changed);
    EACH (id, d->writable)
        if (d->tables[*id]->any_open)
            arrput(d->changed, *id);
}

static void close_patches(struct draft *d)
{
    find_changed(d);
    memset(d->touched, false, d->block_end);
    EACH (id, d->changed) {
        memset(d->tables[*id]->reshaped.words, 0, round_up(d->block_end, 64) / 8);
        d->tables[*id]->any_open = false;
    }
    draft_reset_slots(d);
}

static void release_chunk(struct draft *d, struct patch *patch, const struct component *component)
{
    if (patch->chunk) {
        arena_free(d->arena, patch->chunk, component_chunk_size(component),
                   component_sparse(component));
        d->copies_size -= component_chunk_size(component);
    }
    free(TAKE(patch->rows));
    patch->chunk = 0;
    patch->cached = false;
}

/* Forgets the blocks that the world no longer has. */
static void release_patches(struct draft *d)
{
    EACH (id, d->writable) {
        const struct component *component = d->world->schema->components[*id];
        struct patch *patches = d->tables[*id]->patches;
        for (uint32_t block = 0; block < d->block_end; block++) {
            if (!patches[block].values || world_block(d->world, component, block))
                continue;
            release_chunk(d, &patches[block], component);
            free(patches[block].lags);
            patches[block] = (struct patch){};
        }
    }
    d->releases = d->world->index->releases;
}

void draft_release_idle(struct draft *d)
{
    EACH (id, d->writable) {
        struct patch *patches = d->tables[*id]->patches;
        for (struct patch *patch = patches; patch < patches + d->block_end; patch++) {
            if (patch->chunk && !patch->wanted)
                release_chunk(d, patch, d->world->schema->components[*id]);
            patch->wanted = false;
        }
    }
}

uint64_t draft_copies_size(const struct draft *d)
{
    return d->copies_size;
}

void draft_add_table(struct draft *d, unsigned id)
{
    if (d->tables[id])
        return;
    d->tables[id] = xcalloc(1, sizeof(struct patch_table));
    d->tables[id]->patches = xcalloc(d->capacity, sizeof(struct patch));
    ARRAY_CLEAR(d->writable);
    for (unsigned each = 0; each < COMPONENTS_MAX; each++)
        if (d->tables[each])
            arrput(d->writable, (uint16_t)each);
}

uint64_t draft_stamp(const struct draft *d)
{
    return d->stamp;
}

void draft_keep_journal(struct draft *d, const struct component *component)
{
    /* Whatever was touched before now went unnoted. */
    bool late = !component_set_has(&d->journaled, component->id);
    component_set_add(&d->journaled, component->id);
    d->journaling = true;
    d->epoch += late;
    for (uint32_t block = 0; late && block < d->block_end; block++)
        if (patch_open(d, draft_patch(d, component, block)) || d->slots[block])
            draft_note(d, component, block * BLOCK_ROWS, BLOCK_ROWS, NOTE_ADDED);
}

const struct note *draft_journal(const struct draft *d)
{
    return d->journal;
}

void draft_note(struct draft *d, const struct component *component, uint32_t slot, uint32_t count,
                uint64_t fields)
{
    if (!d->journaling || (component && !component_set_has(&d->journaled, component->id)))
        return;
    arrput(d->journal, ((struct note){ slot, component ? (uint16_t)component->id : NOTE_ANY,
                                       (uint16_t)count, fields }));
    d->version++;
}

const uint64_t *draft_version(const struct draft *d)
{
    return &d->version;
}

void draft_begin(struct draft *d, const struct rights *rights, uint64_t stamp)
{
    close_patches(d);
    d->version++;
    ARRAY_CLEAR(d->journal);
    if (memcmp(&d->rights.writes, &rights->writes, sizeof rights->writes) != 0)
        EACH_BIT (id, rights->writes.bits, COMPONENTS_MAX)
            draft_add_table(d, id);
    bool released = d->releases != d->world->index->releases;
    /* Freed patches leave gaps on the shelf, which matter once it is full. */
    d->shelf_gaps |= released;
    bool afresh = rights->bank.epoch != d->rights.bank.epoch ||
                  (d->shelf_gaps && d->tally.wanted > d->tally.filled && d->shelf_next);
    d->shelf_gaps &= !afresh;
    d->rights = *rights;
    d->stamp = stamp;
    d->turn++;
    d->epoch++;
    d->starved = false;
    draft_reach(d, d->world->index->block_end);
    if (released)
        release_patches(d);
    draft_begin_shelving(d, afresh);
}

bool draft_starved(const struct draft *d)
{
    return d->starved;
}

static uint32_t list_mask(struct draft *d, const struct mask *mask)
{
    if (mask_full(mask))
        return MASK_ALL;
    if (mask_empty(mask))
        return MASK_NONE;
    if (!arrlen(d->masks) || !mask_equal(&arrlast(d->masks), mask))
        arrput(d->masks, *mask);
    return (uint32_t)arrlen(d->masks) - 1 + MASK_LISTED;
}

static int compare_blocks(const void *a, const void *b)
{
    return (int)*(const uint32_t *)a - (int)*(const uint32_t *)b;
}

static void list_slots(struct draft *d)
{
    if (d->slot_blocks)
        qsort(d->slot_blocks, arrlenu(d->slot_blocks), sizeof *d->slot_blocks, compare_blocks);
    EACH (block, d->slot_blocks) {
        struct change change = { .component = CHANGE_SLOTS, .block = (uint16_t)*block };
        change.spawned = list_mask(d, &d->slots[*block]->spawned);
        change.despawned = list_mask(d, &d->slots[*block]->despawned);
        change.kind = d->slots[*block]->kind;
        arrput(d->entries, change);
    }
}

static void seal_patch(struct draft *d, const struct component *component, uint32_t block)
{
    struct patch *patch = draft_patch(d, component, block);
    if (!patch_open(d, patch))
        return;
    /* As the daemon does, so that the copy stays equal to what is published. */
    EACH_FIELD (f, component, patch->fields & component->checked_fields)
        EACH_RUN (first, end, f->type == TYPE_STRING ? patch_written(patch) : &mask_none)
            field_tidy_strings(f, patch->values + field_offset(f, first), end - first);
    patch_settle(d, patch, component, world_block(d->world, component, block), &d->tally);
}

static void list_patch(struct draft *d, const struct component *component, uint32_t block,
                       enum flip flip)
{
    const struct patch *patch = draft_patch(d, component, block);
    if (!patch_open(d, patch) || (flip == FLIP_ALL && patch->implied))
        return;
    struct change change = { .component = (uint16_t)component->id, .block = (uint16_t)block };
    const struct mask *written = patch_written(patch);
    change.written = mask_count(written) == 1
                         ? MASK_OF_ROW + bit_find(written->words, 0, BLOCK_ROWS, true)
                         : list_mask(d, written);
    if (change.written == MASK_NONE && !patch->reshaped && !patch->shelved)
        return;
    change.present = list_mask(d, draft_present(d, component, block));
    change.fields = patch->fields;
    change.shelved = patch->shelved;
    change.chunk = patch->shelved ? patch_shelf_offset(patch) : patch->chunk;
    arrput(d->entries, change);
}

static enum flip list_patches(struct draft *d)
{
    struct component *const *components = d->world->schema->components;
    find_changed(d);
    EACH_TOUCHED (block, d)
        EACH (id, d->changed)
            seal_patch(d, components[*id], block);
    draft_sum_tallies(d);
    enum flip flip = !d->tally.filled ? FLIP_NONE
                     : d->tally.renewed == d->world->index->shelves[d->rights.bank.shelf].chunks
                         ? FLIP_ALL
                         : FLIP_LISTED;
    if (flip == FLIP_LISTED)
        memset(d->touched, true, d->block_end);
    EACH_TOUCHED (block, d)
        EACH (id, d->changed)
            list_patch(d, components[*id], block, flip);
    return flip;
}

static bool store_list(struct draft *d, struct change_place *place)
{
    size_t entries = arrlenu(d->entries) * sizeof *d->entries;
    size_t masks = arrlenu(d->masks) * sizeof *d->masks;
    if (entries + masks > d->list_size) {
        if (d->list)
            arena_free(d->arena, d->list, d->list_size, true);
        uint64_t size = (uint64_t)2 << (63 - __builtin_clzll(entries + masks));
        d->list = arena_alloc(d->arena, size, true);
        d->list_size = d->list ? size : 0;
        if (!d->list)
            return false;
    }
    if (entries)
        memcpy(d->arena->base + d->list, d->entries, entries);
    if (masks)
        memcpy(d->arena->base + d->list + entries, d->masks, masks);
    place->offset = d->list;
    place->count = (uint32_t)arrlen(d->entries);
    place->masks = (uint32_t)arrlen(d->masks);
    return true;
}

int draft_seal(struct draft *d, struct change_place *place, struct error *err)
{
    ARRAY_CLEAR(d->entries);
    ARRAY_CLEAR(d->masks);
    list_slots(d);
    *place = (struct change_place){ .flip = list_patches(d) };
    place->shelf_wanted = d->tally.wanted;
    if (d->starved || !store_list(d, place))
        return error_set(err, -ENOMEM, "no memory for its changes; raise MemoryMax= in world.conf");
    return 0;
}
