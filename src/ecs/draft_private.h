/* What the parts of a draft share: slots.c spawns and despawns, patch.c changes components,
 * shelve.c fills the bank, and draft.c begins and seals. */
#pragma once

#include <pthread.h>

#include "ecs/draft.h"

/* For a patch that was changed other than by sweeps. */
enum { EDITS_UNKNOWN = UINT8_MAX };

/* One component in one block. Its chunk outlives the transaction, as a cache of the published one.
 */
struct patch {
    uint64_t chunk;
    uint64_t synced; /* The published values_stamp that the chunk matches, or 0. */
    uint64_t fields;
    struct patch_rows *rows; /* Made when a block is first changed in part. */
    uint64_t stale[2]; /* The fields in which its copy in each bank is out of date. */
    uint32_t shelf; /* Its place in both banks; see patch_shelf_offset. */
    uint8_t edits, last_edits; /* How many sweeps have written to it, and did in its last turn. */
    bool shelvable, shelved; /* Since the last of those. */
    bool implied; /* A flip of the whole shelf says all that there is to say of it. */
    bool open; /* Changed in this transaction; the members below count only then. */
    bool whole; /* The chunk holds every present row, not only the written ones. */
    bool reshaped; /* rows->present is in use, as rows were added or removed. */
    enum __attribute__((packed)) { WRITTEN_NONE, WRITTEN_SOME, WRITTEN_ALL } written;
};

struct patch_rows {
    struct mask present, written;
};

struct patch_table {
    struct patch *patches; /* One for each block below the draft's `capacity`. */
    struct block_set reshaped;
    bool any_open;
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
    uint32_t block_end, capacity;
    bool touched[BLOCKS]; /* Blocks with an open patch. */

    uint16_t *writable, *changed; /* The ids that have a table, and those with open patches. */
    struct patch_table *tables[COMPONENTS_MAX];

    uint32_t *slot_blocks; /* Those with a slot patch. */
    struct slot_patch *slots[BLOCKS];
    struct spawn_cursor *cursors;
    uint32_t lease_block, lease_seen;

    struct bank_grant unlocked;
    bool shelf_gaps;
    uint64_t shelf_next, shelf_wanted, shelf_filled;

    struct component_set journaled;
    bool journaling;
    struct note *journal;

    uint64_t list, list_size;
    struct change *entries;
    struct mask *masks;
};

void draft_reset_slots(struct draft *d);
void draft_add_table(struct draft *d, unsigned id);
/* With `afresh`, patches lose their places on the shelf. */
void draft_begin_shelving(struct draft *d, bool afresh);
/* Makes room for the blocks before `block_end`. Patches may move. */
void draft_reach(struct draft *d, uint32_t block_end);

static inline struct patch *draft_patch(const struct draft *d, const struct component *component,
                                        uint32_t block)
{
    const struct patch_table *table = d->tables[component->id];
    return table && block < d->capacity ? &table->patches[block] : NULL;
}

static inline uint64_t patch_shelf_offset(const struct patch *patch)
{
    return (uint64_t)patch->shelf * 64;
}

static inline unsigned draft_bank_side(const struct draft *d)
{
    return d->rights.bank.offset > d->rights.bank.other;
}

static inline const struct mask *patch_written(const struct patch *patch)
{
    return patch->written == WRITTEN_SOME  ? &patch->rows->written
           : patch->written == WRITTEN_ALL ? &mask_all
                                           : &mask_none;
}

/* Includes the rows of entities that this transaction despawned. */
static inline const struct mask *draft_present(const struct draft *d, const struct patch *patch,
                                               const struct component *component, uint32_t block)
{
    return patch && patch->open && patch->reshaped ? &patch->rows->present
                                                   : world_rows(d->world, component, block);
}
