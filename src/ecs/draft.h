/* A private, uncommitted view of the world. It reads as the published world plus its own changes,
 * and sealing it yields the change list that publishes them. Workers keep one for their turns, and
 * the daemon keeps one for commands.
 *
 * One thread at a time, except that the calls on whole blocks may run on several
 * threads for different blocks. Callers check rights first: changing a component that the draft
 * may not write is a bug. */
#pragma once

#include "ecs/changes.h"

struct draft;

/* `arena` is the draft's alone, and `w` and `arena` must outlive it. */
struct draft *draft_new(const struct world *w, struct arena *arena, unsigned threads);
void draft_free(struct draft *d);

/* Starts a transaction that, if it is applied, will be applied with `stamp`. Drops what an
 * unsealed one changed. */
void draft_begin(struct draft *d, const struct rights *rights, uint64_t stamp);
/* Lets the transaction fill the bank of its rights, which is writable at this address. */
void draft_use_bank(struct draft *d, char *bank);
/* Ends the transaction. Fails if memory ran out during it. */
int draft_seal(struct draft *d, struct change_place *place, struct error *err) MUST_CHECK;
/* Whether an operation has failed for lack of memory. */
bool draft_starved(const struct draft *d);

/* Frees the copies that no transaction has used since the last call. Call it right after
 * draft_begin. */
void draft_release_idle(struct draft *d);
uint64_t draft_copies_size(const struct draft *d);

uint64_t draft_stamp(const struct draft *d);

/* The journal says which rows of chosen components this transaction has touched, for lookups. */
enum { NOTE_ANY = UINT16_MAX };
constexpr uint64_t NOTE_ADDED = UINT64_MAX;

struct note {
    uint32_t slot;
    uint16_t component, count;
    uint64_t fields; /* Those that were written, NOTE_ADDED, or 0 for rows that are gone. */
};

void draft_keep_journal(struct draft *d, const struct component *component);
/* A growable array. */
const struct note *draft_journal(const struct draft *d);
/* For rows that were written through draft_edit_chunk. */
void draft_note(struct draft *d, const struct component *component, uint32_t slot, uint32_t count,
                uint64_t fields);
/* A number that rises with each transaction and each note. It lasts as long as the draft. */
const uint64_t *draft_version(const struct draft *d);

/* The realm of a private entity, or 0. */
uint64_t draft_realm(const struct draft *d, entity_t e);
/* What decides the blocks that an entity with these components goes into. */
uint64_t draft_kind(const struct assignment *assignments);
/* Returns a new entity with no components, or 0 if the lease has no slot left. */
entity_t draft_spawn(struct draft *d, uint64_t kind);
/* For the world's owner, before any draft_spawn: `e` must be the next id of a vacant slot. `kind`
 * counts only in an empty block. */
void draft_spawn_at(struct draft *d, entity_t e, uint64_t kind);
bool draft_alive(const struct draft *d, entity_t e);
/* Whether the entity has, or had when the transaction began, a component that it may write. */
bool draft_may_despawn(const struct draft *d, entity_t e);

/* These return false, or null, for a dead entity, a missing component or lack of memory. */
bool draft_despawn(struct draft *d, entity_t e);
bool draft_has(const struct draft *d, entity_t e, const struct component *component);
/* Adds it with its defaults. If the entity has it already, it keeps its values. */
bool draft_add(struct draft *d, entity_t e, const struct component *component);
bool draft_remove(struct draft *d, entity_t e, const struct component *component);
bool draft_assign(struct draft *d, entity_t e, const struct assignment *assignments);
const void *draft_read(const struct draft *d, entity_t e, const struct component *component,
                       const struct field *f);
void *draft_write(struct draft *d, entity_t e, const struct component *component,
                  const struct field *f);

/* From the draft, or if that is null from the world. */
static inline const void *either_read(const struct world *w, const struct draft *d, entity_t e,
                                      const struct component *component, const struct field *f)
{
    return d ? draft_read(d, e, component, f) : world_read(w, e, component, f);
}

/* Call this once the entity has been read, or its field `written`, to make the next two work for
 * most of its block. They are quicker than the two above, but may return null for any entity. */
void draft_remember(struct draft *d, entity_t e, const struct component *component,
                    const struct field *written);
const void *draft_read_again(const struct draft *d, entity_t e, const struct component *component,
                             const struct field *f);
void *draft_write_again(struct draft *d, entity_t e, const struct component *component,
                        const struct field *f);

/* Gives many entities of a block the same assignments, which must have no resource and must not
 * change. Starts as { assignments }. */
struct stencil {
    const struct assignment *assignments;
    uint32_t block; /* Of the last entity. */
    uint64_t epoch; /* While the rest holds. */
    struct patch_rows **masks;
    struct stencil_value {
        char *column;
        const char *value;
        size_t size;
    } *values;
};

/* As draft_assign, for an entity that is known to be alive. */
bool draft_stencil(struct draft *d, entity_t e, struct stencil *stencil);

/* Whole blocks, for systems. */

/* If draft_guards, this follows each column in the draft's chunks, to catch overruns. */
constexpr uint64_t CANARY = 0x9e3779b97f4a7c15;

static inline bool draft_guards(const struct component *component)
{
    return component->sort == SORT_COMPONENT && !component_sparse(component);
}

/* No block from this one on has entities. */
uint32_t draft_block_end(const struct draft *d);
/* One word of the set of blocks that may have the component. */
uint64_t draft_block_word(const struct draft *d, const struct component *component, uint32_t word);
/* The live rows that have the component. The result may be `spare`; a full block gives &mask_all.
 */
const struct mask *draft_rows(const struct draft *d, const struct component *component,
                              uint32_t block, struct mask *spare);
/* The block's current values, or null if it has none. */
const char *draft_chunk(struct draft *d, const struct component *component, uint32_t block);
/* The published chunk, if it is still right for the fields outside *changed; or null. Reading those
 * there makes a write to them fault. */
const char *draft_unchanged_chunk(const struct draft *d, const struct component *component,
                                  uint32_t block, uint64_t *changed);
/* Whether this transaction has written to the row. */
bool draft_row_written(const struct draft *d, const struct component *component, uint32_t block,
                       uint32_t row);
/* As draft_chunk, for writing `fields` of `rows`, which must have the component. */
char *draft_edit_chunk(struct draft *d, const struct component *component, uint32_t block,
                       const struct mask *rows, uint64_t fields);

/* The same for row-local systems, a run of blocks at a time. */
struct block_sweep {
    const struct component *component;
    const struct mask *const *rows; /* For each block. */
    uint64_t fields; /* Those that it writes, if any. */
    /* Whether the caller offers to bring those into the bank itself, just as it needs them. */
    enum filling { FILL_NEVER, FILL_BY_COPY, FILL_BY_RELAY } filling;
    unsigned thread; /* The caller, below the count given to draft_new. */
};

struct chunk_view {
    char *chunk;
    const char *published; /* As draft_unchanged_chunk. */
    uint64_t changed;
    bool unfilled; /* The offer is taken: `chunk` lacks the written fields. */
    uint8_t *lags; /* If it is taken for a relay (relay.h): those of the whole chunk. */
};

/* Fills every `stride`th of `views`. Returns false for lack of memory. */
bool draft_sweep(struct draft *d, const struct block_sweep *sweep, const uint16_t *blocks,
                 size_t count, struct chunk_view *views, size_t stride);
