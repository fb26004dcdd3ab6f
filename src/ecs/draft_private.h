/* What the parts of a draft share: slots.c spawns and despawns, patch.c changes components, and
 * draft.c begins and seals. */
#pragma once

#include <pthread.h>

#include "ecs/draft.h"

/* Sits in the gap behind each column of a draft. */
#define CANARY 0x9e3779b97f4a7c15

/* One component in one block. Its chunk outlives the transaction, as a cache of the published one. */
struct patch {
    uint64_t chunk;
    uint64_t synced; /* The published values_stamp that the chunk matches, or 0. */
    uint64_t fields;
    bool open; /* Changed in this transaction; the members below count only then. */
    bool whole; /* The chunk holds every present row, not only the written ones. */
    bool reshaped; /* `present` is in use, as rows were added or removed. */
    bool all_written; /* Stands for a full `written`. */
    struct mask present, written;
};

struct patch_table {
    struct block_set open;
    bool any_open;
    struct patch *patches[BLOCKS];
};

struct slot_patch {
    struct mask spawned, despawned;
    uint64_t kind;
};

/* Where the next entity of a kind goes. */
struct spawn_cursor {
    uint64_t kind;
    uint32_t block; /* 0 before the first spawn. */
    uint32_t search_from; /* The next block to try for holes. */
    uint32_t row;
    struct mask vacant;
};

struct draft {
    const struct world *world;
    struct arena *arena;
    pthread_mutex_t arena_lock;
    _Atomic bool starved;
    struct rights rights;
    uint64_t stamp, releases;
    uint32_t block_end;

    uint16_t *writable; /* The ids in rights.writes. */
    struct patch_table *tables[COMPONENTS_MAX];

    uint32_t *slot_blocks; /* Those with a slot patch. */
    struct slot_patch *slots[BLOCKS];
    struct spawn_cursor *cursors;
    uint32_t lease_block, lease_seen;

    uint64_t list, list_size;
    struct change *entries;
    struct mask *masks;
};

void draft_reset_slots(struct draft *d);

static inline struct patch *draft_patch(const struct draft *d, const struct component *component,
                                        uint32_t block)
{
    const struct patch_table *table = d->tables[component->id];
    return table ? table->patches[block] : NULL;
}

/* Includes the rows of entities that this transaction despawned. */
static inline const struct mask *draft_present(const struct draft *d, const struct patch *patch,
                                               const struct component *component, uint32_t block)
{
    return patch && patch->open && patch->reshaped ? &patch->present
                                                   : world_rows(d->world, component, block);
}

static inline uint64_t *canary_of(char *chunk, const struct component *component, const struct field *f)
{
    return (uint64_t *)(chunk + round_up(field_offset(f, component_rows(component)), 8));
}
