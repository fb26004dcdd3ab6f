#include "ecs/world.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "ecs/shelf.h"

uint64_t realm_of(const char *unit)
{
    return (XXH3_64bits(unit, strlen(unit)) | (uint64_t)1 << 63) & REALM_BITS;
}

static int map_index(struct world *w, int fd, int access, struct error *err)
{
    void *index = mmap(nullptr, w->index_size, access, MAP_SHARED | MAP_NORESERVE, fd, 0);
    if (index == MAP_FAILED)
        return error_errno(err, "cannot map the world's index");
    madvise(index, w->index_size, MADV_DONTDUMP);
    w->index = index;
    return 0;
}

static int map_shelves(struct world *w, int fd, int access, struct error *err)
{
    char *start = w->arena.base + w->arena.limit;
    if (mmap(start, w->arena.limit, access, MAP_SHARED | MAP_FIXED | MAP_NORESERVE, fd, 0) ==
        MAP_FAILED)
        return error_errno(err, "cannot map the world's shelves");
    madvise(start, w->arena.limit, MADV_DONTDUMP);
    return 0;
}

static void init(struct world *w, const struct schema *schema)
{
    *w = WORLD_CLOSED;
    w->schema = schema;
    w->index_size = sizeof *w->index + arrlenu(schema->components) * sizeof(struct table);
}

int world_create(struct world *w, const struct schema *schema, uint64_t memory_max,
                 struct error *err)
{
    init(w, schema);
    int r = w->index_fd = memfd_make("worldd-index", w->index_size, err);
    if (r < 0 || (r = map_index(w, w->index_fd, PROT_READ | PROT_WRITE, err)) < 0 ||
        (r = memfd_make("worldd-world", 0, err)) < 0)
        return r;
    w->index->block_end = 1;
    bit_put(w->index->full.words, 0, true);
    memory_max = round_up(memory_max, HUGE_PAGE);
    if ((r = arena_create(&w->arena, r, memory_max, memory_max, err)) < 0 ||
        (r = w->shelves_fd = memfd_make("worldd-shelves", 0, err)) < 0)
        return r;
    return map_shelves(w, w->shelves_fd, PROT_READ | PROT_WRITE, err);
}

int world_view(struct world *w, const struct schema *schema, int index_fd, int arena_fd,
               int shelves_fd, uint64_t memory_max, struct error *err)
{
    init(w, schema);
    int r = map_index(w, index_fd, PROT_READ, err);
    if (r >= 0)
        r = arena_view(&w->arena, arena_fd, memory_max, memory_max, PROT_READ, err);
    return r < 0 ? r : map_shelves(w, shelves_fd, PROT_READ, err);
}

void world_close(struct world *w)
{
    if (w->index)
        munmap(w->index, w->index_size);
    fd_cleanup(&w->index_fd);
    fd_cleanup(&w->shelves_fd);
    arena_close(&w->arena);
    *w = WORLD_CLOSED;
}

void world_settle_slots(struct world *w, uint32_t block, int64_t born, uint64_t stamp)
{
    struct world_index *index = w->index;
    struct slots *slots = &index->slots[block];
    struct mask taken = slots->alive;
    mask_or(&taken, &slots->spent);
    bool occupied = !mask_empty(&slots->alive);
    *(kind_realm(slots->kind) ? &index->private_entities : &index->entities) += (uint64_t)born;
    if (!occupied)
        slots->kind = 0;

    bit_put(index->occupied.words, block, occupied);
    bit_put(index->full.words, block, mask_full(&taken));
    bit_put(index->known.words, block, true);
    index->block_end = MAX(index->block_end, block + 1);

    index->stamp = index->slots_stamp = slots->stamp = stamp;
}

void world_settle_generations(struct world *w, uint32_t block)
{
    const uint32_t *first = &w->index->generations[(size_t)block * BLOCK_ROWS];
    bool mixed = memcmp(first, first + 1, (BLOCK_ROWS - 1) * sizeof *first) != 0;
    w->index->common_generations[block] = mixed ? GENERATIONS_MIXED : *first;
}

void world_set_next_id(struct world *w, entity_t e, uint64_t stamp)
{
    uint32_t generation = (uint32_t)(e >> SLOT_BITS);
    uint32_t *next = &w->index->generations[entity_slot(e)],
             *floor = &w->index->slots[entity_block(e)].generation_floor;
    *floor = generation < *next ? MAX(*floor, *next) : *floor;
    *next = generation;
    bit_put(w->index->slots[entity_block(e)].spent.words, entity_row(e),
            generation == GENERATION_END);
    world_settle_generations(w, entity_block(e));
    world_settle_slots(w, entity_block(e), 0, stamp);
}

void world_set_rows(struct world *w, const struct component *component, uint32_t block,
                    const struct mask *present, uint64_t stamp)
{
    struct table *table = &w->index->tables[component->id];
    struct block *b = &table->blocks[block];
    w->index->stamp = table->stamp = b->stamp = stamp;
    if (present == &mask_all && b->count == BLOCK_ROWS)
        return;

    uint32_t count = mask_count(present);
    table->rows += (uint64_t)count - b->count;
    table->present[block] = *present;
    b->count = count;
    bit_put(table->used.words, block, count);
    bit_put(table->known.words, block, true);
    if (!count) {
        block_drop_chunk(w, component, b);
        w->index->releases += !is_queue(component);
    }
}

int world_reserve(struct world *w, const struct component *component, uint32_t block,
                  struct error *err)
{
    struct block *b = &w->index->tables[component->id].blocks[block];
    if (!b->chunk)
        b->chunk =
            arena_alloc(&w->arena, component_chunk_size(component), component_sparse(component));
    if (b->chunk)
        return 0;
    return error_set(err, -ENOMEM,
                     "no memory for more rows of %s: the world holds %s, and "
                     "MemoryMax= in world.conf allows %s",
                     component->name, label_size(w->arena.used).text,
                     label_size(w->arena.limit).text);
}
