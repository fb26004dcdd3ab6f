/* The published world: which entities exist, which components they have, and their fields.
 *
 * An entity is a row of a block, and never moves. Block 0 is the world's own: its row 0 holds the
 * resources. All of it lives in memfds, chiefly a sparse index and an arena of chunks, which the
 * daemon writes and workers map read-only. The daemon writes only while no turn runs.
 *
 * Change a world with a draft (draft.h) and its change list (changes.h). */
#pragma once

#include "ecs/arena.h"
#include "ecs/mask.h"
#include "schema/builtin.h"

/* A generation above 24 bits of slot. */
typedef uint64_t entity_t;

enum { SLOT_BITS = 24, GENERATION_END = 1 << 29, GENERATIONS_MIXED };

constexpr entity_t ENTITY_WORLD = 0;
constexpr uint64_t ENTITIES_MAX = (uint64_t)(BLOCKS - 1) * BLOCK_ROWS;

/* A stamp is the number of the commit that last changed something. */

struct slots {
    struct mask alive, spent; /* A spent slot has used up its generations. */
    uint64_t kind; /* The component set that its entities were spawned with; 0 when empty. */
    uint64_t stamp;
    /* Once an import has brought back old ids, no later one has a generation below this. */
    uint32_t generation_floor;
};

/* Apart from its mask, so that a sweep over full blocks reads little. */
struct block {
    uint64_t chunk;
    uint64_t stamp, values_stamp; /* The second ignores rows that were only removed. */
    uint32_t count;
    uint32_t shelf; /* If not 0, `chunk` is a place on this shelf, whose stamp counts too. */
};

struct table {
    uint64_t stamp, rows;
    uint64_t head, tail, reserved; /* For a queue; see queue.h. */
    uint32_t block_end; /* For a queue, whose blocks are not those of entities. */
    struct block_set used, known; /* Blocks that have rows, and that ever had. */
    struct block blocks[BLOCKS];
    struct mask present[BLOCKS];
};

/* See shelf.h. Number 0 stands for the arena, and stays zero. */
enum { SHELVES_MAX = 256 };

struct shelf_state {
    uint64_t base, stamp; /* The bank that is published, and since when. */
    uint64_t start, size; /* Of the first bank's pages; the second's follow. */
    uint32_t chunks, checked_chunks; /* The second counts those with checked fields. */
    bool owned;
    struct component_set components;
};

enum { PEERS_MAX = 1024, ARRIVALS_KEPT = 65536 };

/* What workers need to know of other worlds. It is not saved. */
struct abroad {
    char name[WORLD_NAME_MAX + 1]; /* This world's. */
    char full[PEERS_MAX][WORLD_NAME_MAX + 1]; /* Those whose backlogs are. */
    uint32_t full_count;
    /* A ring of the tasks, timers and waits that have come from outside. A worker that is further
     * behind than its size looks through all that it has. */
    uint64_t arrivals;
    entity_t arrived[ARRIVALS_KEPT];
};

struct world_index {
    uint64_t stamp, slots_stamp;
    uint64_t entities, private_entities;
    struct component_set watched; /* Those whose changes become events. */
    uint64_t releases; /* Counts freed chunks, so that drafts know when to free theirs. */
    uint32_t block_end; /* No block from here on was ever used. */
    struct block_set occupied, full, known; /* Have live rows; have no free row; ever used. */
    struct shelf_state shelves[SHELVES_MAX];
    struct slots slots[BLOCKS];
    /* What all slots of a block have, or GENERATIONS_MIXED. It saves a cache miss. */
    uint32_t common_generations[BLOCKS];
    uint32_t generations[1 << SLOT_BITS];
    struct abroad abroad;
    struct table tables[];
};

struct world {
    const struct schema *schema;
    struct world_index *index;
    size_t index_size;
    int index_fd;
    struct arena arena;

    /* The banks of shelves (shelf.h) are mapped right behind the arena, and share its offsets. */
    int shelves_fd;
    uint64_t shelved;
};

#define WORLD_CLOSED ((struct world){ .index_fd = -1, .arena.fd = -1, .shelves_fd = -1 })

/* An empty world, without even its resources, whose chunks may take `memory_max` bytes. */
int world_create(struct world *w, const struct schema *schema, uint64_t memory_max,
                 struct error *err) MUST_CHECK;
/* A read-only view of another process's world. Does not keep the descriptors. */
int world_view(struct world *w, const struct schema *schema, int index_fd, int arena_fd,
               int shelves_fd, uint64_t memory_max, struct error *err) MUST_CHECK;
void world_close(struct world *w);

/* The ways in which the index changes, for apply.c and image.c. The first two bring the totals in
 * step after a block's slots or generations were edited. The third sets a block's rows, given that
 * it has a chunk, and frees the chunk if none are left. */
void world_settle_slots(struct world *w, uint32_t block, int64_t born, uint64_t stamp);
void world_settle_generations(struct world *w, uint32_t block);
void world_set_rows(struct world *w, const struct component *component, uint32_t block,
                    const struct mask *present, uint64_t stamp);
/* Makes sure that the block has a chunk. */
int world_reserve(struct world *w, const struct component *component, uint32_t block,
                  struct error *err) MUST_CHECK;

/* Makes `e` the id that its vacant slot gives next. */
void world_set_next_id(struct world *w, entity_t e, uint64_t stamp);

static inline uint32_t entity_slot(entity_t e)
{
    return (uint32_t)(e & ((1 << SLOT_BITS) - 1));
}

static inline uint32_t entity_block(entity_t e)
{
    return entity_slot(e) / BLOCK_ROWS;
}

static inline uint32_t entity_row(entity_t e)
{
    return (uint32_t)(e % BLOCK_ROWS);
}

static inline entity_t entity_make(uint32_t generation, uint32_t block, uint32_t row)
{
    return (entity_t)generation << SLOT_BITS | (block * BLOCK_ROWS + row);
}

static inline entity_t world_entity_at(const struct world *w, uint32_t block, uint32_t row)
{
    return entity_make(w->index->generations[block * BLOCK_ROWS + row], block, row);
}

static inline entity_t world_entity_in(const struct world *w, uint32_t slot)
{
    return (entity_t)w->index->generations[slot] << SLOT_BITS | slot;
}

/* A block of private rows has an even kind, whose high bits are the realm of their service. */
constexpr uint64_t REALM_BITS = UINT64_MAX << 16;

/* What marks a service's private rows, and events that are for it alone. */
uint64_t realm_of(const char *unit);

static inline uint64_t kind_realm(uint64_t kind)
{
    return kind & 1 ? 0 : kind & REALM_BITS;
}

/* For an entity that is alive. */
static inline uint64_t world_realm(const struct world *w, entity_t e)
{
    return kind_realm(w->index->slots[entity_block(e)].kind);
}

static inline uint64_t private_kind(uint64_t realm, const struct component *component)
{
    return realm | (component->name_hash & ~REALM_BITS & ~(uint64_t)1);
}

/* Reading an unused part of the index would allocate it, so each lookup first tests a block set or
 * block_end. */

static inline const struct mask *world_alive_rows(const struct world *w, uint32_t block)
{
    return bit_get(w->index->occupied.words, block) ? &w->index->slots[block].alive : &mask_none;
}

static inline struct mask world_vacant_rows(const struct world *w, uint32_t block)
{
    struct mask vacant = mask_all;
    mask_remove(&vacant, &w->index->slots[block].alive);
    mask_remove(&vacant, &w->index->slots[block].spent);
    return vacant;
}

static inline bool generation_matches(const struct world *w, entity_t e, uint32_t common)
{
    return (common == GENERATIONS_MIXED ? w->index->generations[entity_slot(e)] : common) ==
           e >> SLOT_BITS;
}

static inline bool world_id_current(const struct world *w, entity_t e)
{
    return generation_matches(w, e, w->index->common_generations[entity_block(e)]);
}

static inline bool world_alive(const struct world *w, entity_t e)
{
    return bit_get(world_alive_rows(w, entity_block(e))->words, entity_row(e)) &&
           world_id_current(w, e);
}

static inline char *block_chunk(const struct world *w, const struct block *b)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): an open world is mapped. */
    return w->arena.base + w->index->shelves[b->shelf].base + b->chunk;
}

static inline uint64_t block_stamp(const struct world *w, const struct block *b)
{
    return MAX(b->stamp, w->index->shelves[b->shelf].stamp);
}

static inline uint64_t block_values_stamp(const struct world *w, const struct block *b)
{
    return MAX(b->values_stamp, w->index->shelves[b->shelf].stamp);
}

/* Null if no row of the block has the component. */
static inline const struct block *world_block(const struct world *w,
                                              const struct component *component, uint32_t block)
{
    const struct table *table = &w->index->tables[component->id];
    return bit_get(table->used.words, block) ? &table->blocks[block] : nullptr;
}

static inline const struct mask *world_rows(const struct world *w,
                                            const struct component *component, uint32_t block)
{
    const struct block *b = world_block(w, component, block);
    return !b                       ? &mask_none
           : b->count == BLOCK_ROWS ? &mask_all
                                    : &w->index->tables[component->id].present[block];
}

/* Whether the entity's row of a table is in use. Going by block_end instead of a block set takes
 * fewer instructions, and allocates 32 bytes a block at most. */
static inline bool table_has_row(const struct world_index *index, const struct table *table,
                                 entity_t e)
{
    uint32_t block = entity_block(e);
    uint32_t count = block < index->block_end ? table->blocks[block].count : 0;
    return count == BLOCK_ROWS || (count && bit_get(table->present[block].words, entity_row(e)));
}

/* Only ENTITY_WORLD has resources, and it has nothing else. */
static inline bool world_has(const struct world *w, entity_t e, const struct component *component)
{
    return !is_queue(component) && table_has_row(w->index, &w->index->tables[component->id], e) &&
           world_id_current(w, e);
}

static inline size_t field_offset(const struct field *f, uint32_t row)
{
    return f->column + (size_t)row * f->size;
}

/* Null if the entity is dead or lacks the component. */
static inline const void *world_read(const struct world *w, entity_t e,
                                     const struct component *component, const struct field *f)
{
    if (!world_has(w, e, component))
        return nullptr;
    return block_chunk(w, &w->index->tables[component->id].blocks[entity_block(e)]) +
           field_offset(f, entity_row(e));
}

/* Wide rows get sparse chunks, so that their memory follows the rows in use. */
static inline bool component_sparse(const struct component *component)
{
    return component->sort != SORT_RESOURCE && component->row_size > 128;
}

/* Tags have no columns, but each block in use has a chunk. */
static inline uint64_t component_chunk_size(const struct component *component)
{
    return MAX(component->chunk_size, COLUMN_GAP);
}
