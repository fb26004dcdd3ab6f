/* A draft's transactions: beginning one, and sealing it into a change list. */
#include "ecs/draft_private.h"

struct draft *draft_new(const struct world *w, struct arena *arena)
{
    struct draft *d = xcalloc(1, sizeof *d);
    d->world = w;
    d->arena = arena;
    pthread_mutex_init(&d->arena_lock, NULL);
    return d;
}

void draft_free(struct draft *d)
{
    if (!d)
        return;
    draft_reset_slots(d);
    for (size_t id = 0; id < COMPONENTS_MAX; id++) {
        for (uint32_t block = 0; d->tables[id] && block < d->block_end; block++)
            free(d->tables[id]->patches[block]);
        free(d->tables[id]);
    }
    arrfree(d->writable);
    arrfree(d->slot_blocks);
    arrfree(d->cursors);
    arrfree(d->entries);
    arrfree(d->masks);
    pthread_mutex_destroy(&d->arena_lock);
    free(d);
}

static void close_patches(struct draft *d)
{
    EACH (id, d->writable) {
        struct patch_table *table = d->tables[*id];
        if (!table->any_open)
            continue;
        EACH_BIT (block, table->open.words, d->block_end) {
            table->patches[block]->open = false;
            table->patches[block]->written = mask_none;
        }
        memset(table->open.words, 0, round_up(d->block_end, 64) / 8);
        table->any_open = false;
    }
    draft_reset_slots(d);
}

/* Frees the copies of blocks that the world no longer has. */
static void release_patches(struct draft *d)
{
    EACH (id, d->writable) {
        const struct component *component = d->world->schema->components[*id];
        struct patch **patches = d->tables[*id]->patches;
        for (uint32_t block = 0; block < d->block_end; block++) {
            if (!patches[block] || world_block(d->world, component, block))
                continue;
            arena_free(d->arena, patches[block]->chunk, component_chunk_size(component),
                       component_sparse(component));
            free(TAKE(patches[block]));
        }
    }
    d->releases = d->world->index->releases;
}

void draft_begin(struct draft *d, const struct rights *rights, uint64_t stamp)
{
    close_patches(d);
    if (memcmp(&d->rights.writes, &rights->writes, sizeof rights->writes) != 0) {
        ARRAY_CLEAR(d->writable);
        EACH_BIT (id, rights->writes.bits, COMPONENTS_MAX) {
            arrput(d->writable, (uint16_t)id);
            if (!d->tables[id])
                d->tables[id] = xcalloc(1, sizeof(struct patch_table));
        }
    }
    d->rights = *rights;
    d->stamp = stamp;
    d->starved = false;
    d->block_end = MAX(d->block_end, d->world->index->block_end);
    if (d->releases != d->world->index->releases)
        release_patches(d);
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

static int list_patch(struct draft *d, const struct component *component, uint32_t block,
                      struct error *err)
{
    struct patch *patch = draft_patch(d, component, block);
    EACH_FIELD (f, component, patch->fields)
        if (*canary_of(d->arena->base + patch->chunk, component, f) != CANARY)
            return error_set(err, -EFAULT, "it wrote past the end of the column %s.%s",
                             component->name, f->name);

    struct change change = { .component = (uint16_t)component->id, .block = (uint16_t)block };
    change.written = list_mask(d, patch->all_written ? &mask_all : &patch->written);
    if (patch->whole) {
        const struct block *b = world_block(d->world, component, block);
        patch->synced = change.written != MASK_NONE ? d->stamp : b ? b->values_stamp : 0;
    }
    if (change.written == MASK_NONE && !patch->reshaped)
        return 0;
    change.present = list_mask(d, draft_present(d, patch, component, block));
    change.fields = patch->fields;
    change.chunk = patch->chunk;
    arrput(d->entries, change);
    return 0;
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
    *place = (struct change_place){ d->list, (uint32_t)arrlen(d->entries), (uint32_t)arrlen(d->masks) };
    return true;
}

int draft_seal(struct draft *d, struct change_place *place, struct error *err)
{
    ARRAY_CLEAR(d->entries);
    ARRAY_CLEAR(d->masks);
    list_slots(d);
    EACH (id, d->writable) {
        if (!d->tables[*id]->any_open)
            continue;
        EACH_BIT (block, d->tables[*id]->open.words, d->block_end) {
            int r = list_patch(d, d->world->schema->components[*id], block, err);
            if (r < 0)
                return r;
        }
    }
    if (d->starved || !store_list(d, place))
        return error_set(err, -ENOMEM, "no memory for its changes; raise MemoryMax= in world.conf");
    return 0;
}
