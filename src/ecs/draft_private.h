/* What the parts of a draft share: slots.c spawns and despawns, patch.c changes components,
 * sights.c finds rows again, shelve.c fills the bank, and draft.c begins and seals. */
#pragma once

#include <pthread.h>

#include "ecs/draft.h"

/* One component in one block. Its chunk outlives the transaction, as a cache of the published one.
 */
struct patch {
    uint64_t chunk;
    char *values; /* Where this transaction keeps them: `chunk`, or its place in the bank. */
    uint64_t synced; /* The published values_stamp for which `cached` and `stale` hold, or 0. */
    uint64_t fields;
    struct patch_rows *rows; /* Made when a block is first changed in part. */
    uint64_t stale[2]; /* The fields in which its copy in each bank is out of date. */
    uint64_t mapped; /* Those for which `lags` says in which lines, on `lagging_side`. */
    uint8_t *lags;
    uint32_t shelf; /* Its place in both banks; see patch_shelf_offset. */
    uint64_t turn; /* The last that touched it. If that is this one, the patch is open. */
    bool adjacent; /* The one that touched it before was the turn just before. */
    bool dense, wants_shelf; /* The last wrote most of it; and so did the one before. */
    bool lagging_side;
    bool cached; /* The chunk holds the published values. */
    bool wanted; /* The chunk was used since draft_release_idle. */
    bool shelved;
    bool implied; /* A flip of the whole shelf says all that there is to say of it. */
    bool counted; /* In the tally. This and those below count only while it is open. */
    bool whole; /* `values` has every present row, not only the written ones. */
    bool reshaped; /* rows->present is in use, as rows were added or removed. */
    /* All fields count as written. Both masks are in use, at least while a row is free. */
    bool adding;
    enum : uint8_t { WRITTEN_NONE, WRITTEN_SOME, WRITTEN_ALL } written;
};

struct patch_rows {
    struct mask present, written;
};

struct patch_table {
    struct patch *patches; /* One for each block below the draft's `capacity`. */
    struct block_set reshaped;
    bool any_open;
};

/* Where the current values are of some rows of one block. */
struct sight {
    uint64_t epoch;
    char *chunk;
    const uint64_t *rows;
    uint64_t *written, fields; /* Writing one of these takes no more than a bit there. */
    uint32_t generation; /* As common_generations. */
};

struct slot_patch {
    struct mask spawned, despawned;
    uint64_t kind;
    bool despawns;
};

/* Where the next entity of a kind goes. */
struct spawn_cursor {
    uint64_t kind;
    uint32_t block; /* 0 before the first spawn. */
    uint32_t search_from; /* The next block to try for holes. */
    uint32_t row;
    struct mask vacant;
};

struct tally {
    uint64_t wanted, filled; /* Bytes of the shelf. */
    uint64_t renewed; /* Chunks that were shelved and are on the shelf already. */
    char apart[CACHE_LINE]; /* From another thread's. */
};

struct draft {
    const struct world *world;
    struct arena *arena;
    pthread_mutex_t arena_lock;
    _Atomic bool starved;
    struct rights rights;
    uint64_t stamp, releases, copies_size;
    uint64_t turn; /* Counts transactions. */
    uint32_t block_end, capacity;
    bool touched[BLOCKS]; /* Blocks with an unsettled patch. */

    uint16_t *writable, *changed; /* The ids that have a table, and those with open patches. */
    struct patch_table *tables[COMPONENTS_MAX];

    uint64_t epoch; /* Sights and stencils from another are void. */
    struct sights {
        struct sight *of;
        uint32_t count;
    } sights[COMPONENTS_MAX];

    uint32_t *slot_blocks; /* Those with a slot patch. */
    struct slot_patch *slots[BLOCKS];
    struct spawn_cursor *cursors;
    uint32_t lease_block, lease_seen;

    bool shelf_gaps;
    uint64_t shelf_next;
    char *bank;
    struct tally tally;
    struct tally *tallies; /* What each thread has yet to add to it. */
    unsigned members;

    struct component_set journaled;
    bool journaling;
    struct note *journal;
    uint64_t version;

    uint64_t list, list_size;
    struct change *entries;
    struct mask *masks;
};

void draft_reset_slots(struct draft *d);
void draft_add_table(struct draft *d, unsigned id);
/* With `afresh`, patches lose their places on the shelf. */
void draft_begin_shelving(struct draft *d, bool afresh);
/* Puts a patch that is being opened in the bank, if this turn is likely to write most of it.
 * `sweep` may be null. */
bool patch_shelve(struct draft *d, struct patch *patch, const struct component *component,
                  const struct block *b, const struct block_sweep *sweep);
/* Notes what the patch's copies will hold once the transaction is applied, and adds to `tally`. A
 * patch that changes again after that is unsettled. */
void patch_settle(struct draft *d, struct patch *patch, const struct component *component,
                  const struct block *b, struct tally *tally);
/* Opens, shelves and settles a patch in one go, if it is swept just as in the turn before and
 * nothing else has happened to it. The caller counts it in the tally. */
bool patch_renew(struct draft *d, struct patch *patch, const struct block *b,
                 const struct block_sweep *sweep);
void draft_sum_tallies(struct draft *d);
/* Makes room for the blocks before `block_end`. Patches may move. */
void draft_reach(struct draft *d, uint32_t block_end);

static inline struct patch *draft_patch(const struct draft *d, const struct component *component,
                                        uint32_t block)
{
    const struct patch_table *table = d->tables[component->id];
    return table && block < d->capacity ? &table->patches[block] : nullptr;
}

static inline bool patch_open(const struct draft *d, const struct patch *patch)
{
    return patch && patch->turn == d->turn;
}

static inline struct patch_rows *patch_rows(struct patch *patch)
{
    if (!patch->rows)
        patch->rows = xcalloc(1, sizeof *patch->rows);
    return patch->rows;
}

static inline struct sight *draft_sight(const struct draft *d, const struct component *component,
                                        uint32_t block)
{
    const struct sights *sights = &d->sights[component->id];
    return block < sights->count ? &sights->of[block] : nullptr;
}

/* For when a block's values or its mask move. */
static inline void draft_forget(struct draft *d, const struct component *component, uint32_t block)
{
    struct sight *sight = draft_sight(d, component, block);
    if (sight)
        sight->epoch = 0;
}

static inline uint64_t patch_shelf_offset(const struct patch *patch)
{
    return (uint64_t)patch->shelf * CACHE_LINE;
}

static inline void patch_forget_banks(struct patch *patch)
{
    patch->stale[0] = patch->stale[1] = UINT64_MAX;
    patch->mapped = 0;
}

static inline void chunk_guard(char *chunk, const struct component *component)
{
    EACH_FIELD (f, component, draft_guards(component) ? component->all_fields : 0)
        memcpy(chunk + field_offset(f, BLOCK_ROWS), &(uint64_t){ CANARY }, sizeof(uint64_t));
}

static inline const struct mask *patch_written(const struct patch *patch)
{
    return patch->written == WRITTEN_SOME  ? &patch->rows->written
           : patch->written == WRITTEN_ALL ? &mask_all
                                           : &mask_none;
}

/* Includes the rows of entities that this transaction despawned. */
static inline const struct mask *draft_present(const struct draft *d,
                                               const struct component *component, uint32_t block)
{
    const struct patch_table *table = d->tables[component->id];
    return table && bit_get(table->reshaped.words, block) ? &table->patches[block].rows->present
                                                          : world_rows(d->world, component, block);
}
