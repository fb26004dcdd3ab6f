#include "ecs/shelf.h"

/* Below this, the daemon's copy costs less than changing the worker's mappings. */
constexpr uint64_t SHELF_FROM = 256 * KIB;

/* The second bank starts half a page late. A load has to wait for any earlier store at the same
 * place in another page, and stores that bypass the cache take long. */
constexpr uint64_t SKEW = 2 * KIB;

/* How long a shelf may go mostly unused, and how long to wait after failing to make one. */
enum { IDLE_TURNS_MAX = 256, REST_TURNS = 4096 };

static void release_if_unused(struct world *w, struct shelf_state *state)
{
    if (state->owned || state->chunks)
        return;
    memory_release(w->shelves_fd, state->start - w->arena.limit, 2 * state->size);
    w->shelved -= 2 * state->size;
    *state = (struct shelf_state){};
}

void block_drop_chunk(struct world *w, const struct component *component, struct block *b)
{
    if (b->shelf) {
        struct shelf_state *state = &w->index->shelves[b->shelf];
        b->stamp = block_stamp(w, b);
        b->values_stamp = block_values_stamp(w, b);
        state->chunks--;
        state->checked_chunks -= component->checked_fields != 0;
        release_if_unused(w, state);
    } else if (b->chunk) {
        arena_free(&w->arena, b->chunk, component_chunk_size(component),
                   component_sparse(component));
    }
    b->chunk = b->shelf = 0;
}

void block_shelve(struct world *w, const struct component *component, struct block *b, uint32_t id,
                  uint64_t place)
{
    struct shelf_state *state = &w->index->shelves[id];
    block_drop_chunk(w, component, b);
    component_set_add(&state->components, component->id);
    state->chunks++;
    state->checked_chunks += component->checked_fields != 0;
    b->shelf = id;
    b->chunk = place;
}

static uint64_t open_bank(const struct shelf_state *state)
{
    return state->base == state->start ? state->start + state->size + SKEW : state->start;
}

void shelf_flip(struct world *w, uint32_t id, uint64_t stamp)
{
    struct shelf_state *state = &w->index->shelves[id];
    state->base = open_bank(state);
    w->index->stamp = state->stamp = stamp;
    EACH_BIT (component, state->components.bits, (uint32_t)arrlen(w->schema->components))
        w->index->tables[component].stamp = stamp;
}

bool shelf_evacuate(struct world *w, uint32_t id, shelf_filter *stays, const void *context)
{
    const struct shelf_state *state = &w->index->shelves[id];
    EACH_BIT (number, state->components.bits, (uint32_t)arrlen(w->schema->components)) {
        const struct component *component = w->schema->components[number];
        struct table *table = &w->index->tables[number];
        EACH_BIT (block, table->used.words, w->index->block_end) {
            struct block *b = &table->blocks[block];
            if (b->shelf != id || (stays && stays(context, number, block)))
                continue;
            uint64_t home = arena_alloc(&w->arena, component->chunk_size, false);
            if (!home)
                return false;
            memcpy(w->arena.base + home, block_chunk(w, b), component->chunk_size);
            block_drop_chunk(w, component, b);
            b->chunk = home;
        }
    }
    return true;
}

static uint64_t find_room(const struct world *w, uint64_t size)
{
    uint64_t start = w->arena.limit;
    for (uint32_t id = 1; id < SHELVES_MAX; id++) {
        const struct shelf_state *other = &w->index->shelves[id];
        if (other->size && other->start < start + size && start < other->start + 2 * other->size) {
            start = other->start + 2 * other->size;
            id = 0;
        }
    }
    return start;
}

static uint32_t shelf_new(struct world *w, uint64_t size)
{
    uint64_t start = find_room(w, 2 * size);
    uint32_t id = 1;
    while (id < SHELVES_MAX && w->index->shelves[id].size)
        id++;
    /* It is a luxury, so it leaves half of the memory limit to the world. */
    if (id == SHELVES_MAX || start + 2 * size > w->arena.mapped ||
        w->arena.used + w->shelved + 2 * size > w->arena.limit / 2)
        return 0;

    struct shelf_state *state = &w->index->shelves[id];
    *state = (struct shelf_state){ .base = start, .start = start, .size = size, .owned = true };
    w->shelved += 2 * size;
    for (uint64_t at = start; state->owned && at < start + 2 * size; at += HUGE_PAGE)
        state->owned = memory_make_huge(w->shelves_fd, at - w->arena.limit, w->arena.base + at);
    release_if_unused(w, state);
    return state->owned ? id : 0;
}

/* A shelf that cannot be emptied stays until its last chunk goes. */
void shelf_close(struct shelf *shelf, struct world *w)
{
    if (!shelf->id)
        return;
    shelf_evacuate(w, shelf->id, nullptr, nullptr);
    w->index->shelves[shelf->id].owned = false;
    release_if_unused(w, &w->index->shelves[shelf->id]);
    shelf->id = 0;
}

static void resize(struct shelf *shelf, struct world *w, uint64_t wanted)
{
    /* A world that has outgrown one shelf is likely to go on growing. */
    uint64_t size = round_up(wanted + SKEW + (shelf->id ? wanted / 4 : 0), HUGE_PAGE);
    shelf_close(shelf, w);
    shelf->epoch++;
    shelf->idle_turns = 0;
    if (wanted >= SHELF_FROM && !(shelf->id = shelf_new(w, size)))
        shelf->rest_turns = REST_TURNS;
}

struct bank_grant shelf_open(struct shelf *shelf, struct world *w, uint64_t wanted)
{
    uint64_t size = w->index->shelves[shelf->id].size;
    wanted = MIN(wanted, w->arena.used + w->shelved);
    shelf->idle_turns = wanted < size / 4 ? shelf->idle_turns + 1 : 0;
    if (shelf->rest_turns)
        shelf->rest_turns--;
    else if ((wanted >= SHELF_FROM && wanted > size + size / 16) ||
             shelf->idle_turns > IDLE_TURNS_MAX)
        resize(shelf, w, wanted);

    const struct shelf_state *state = &w->index->shelves[shelf->id];
    return (struct bank_grant){ open_bank(state), shelf->id ? state->size - SKEW : 0, state->base,
                                shelf->id, shelf->epoch };
}
