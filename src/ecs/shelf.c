#include "ecs/shelf.h"

#include <unistd.h>

/* Below this, the daemon's copy costs less than changing protection twice. */
#define SHELF_FROM (768 * KIB)

/* How long a shelf may go mostly unused, and how long to wait after failing to make one. */
enum { IDLE_TURNS_MAX = 256, REST_TURNS = 4096 };

static struct bank *bank_of(struct world *w, uint32_t number)
{
    return &w->banks[number - 1];
}

static void release_if_unused(struct world *w, struct bank *bank)
{
    if (bank->owned || bank->chunks)
        return;
    memory_release(w->shelves_fd, bank->offset - w->arena.limit, bank->size);
    w->shelved -= bank->size;
    bank->size = 0;
}

void block_drop_chunk(struct world *w, const struct component *component, struct block *b)
{
    if (b->bank) {
        bank_of(w, b->bank)->chunks--;
        release_if_unused(w, bank_of(w, b->bank));
    } else if (b->chunk) {
        arena_free(&w->arena, b->chunk, component_chunk_size(component),
                   component_sparse(component));
    }
    b->chunk = b->bank = 0;
}

void block_shelve(struct world *w, const struct component *component, struct block *b,
                  uint64_t chunk)
{
    if (b->bank && bank_of(w, b->bank)->owned)
        bank_of(w, b->bank)->chunks--;
    else
        block_drop_chunk(w, component, b);
    struct bank *bank = w->banks;
    while (chunk - bank->offset >= bank->size)
        bank++;
    bank->chunks++;
    b->bank = (uint32_t)(bank - w->banks) + 1;
    b->chunk = chunk;
}

/* Moves what is still published from a bank into the arena. Returns false if memory is short. */
static bool evacuate(struct world *w, uint32_t number)
{
    EACH (component, bank_of(w, number)->chunks ? w->schema->components : NULL) {
        struct table *table = &w->index->tables[(*component)->id];
        EACH_BIT (block, table->used.words, w->index->block_end) {
            struct block *b = &table->blocks[block];
            if (b->bank != number)
                continue;
            uint64_t home = arena_alloc(&w->arena, (*component)->chunk_size, false);
            if (!home)
                return false;
            memcpy(w->arena.base + home, w->arena.base + b->chunk, (*component)->chunk_size);
            block_drop_chunk(w, *component, b);
            b->chunk = home;
        }
    }
    return true;
}

static uint64_t find_room(const struct world *w, uint64_t size)
{
    uint64_t offset = w->arena.limit;
    for (bool moved = true; moved;) {
        moved = false;
        EACH (bank, w->banks) {
            if (bank->size && bank->offset < offset + size && offset < bank->offset + bank->size) {
                offset = bank->offset + bank->size;
                moved = true;
            }
        }
    }
    return offset;
}

static uint32_t bank_new(struct world *w, uint64_t size)
{
    uint64_t offset = find_room(w, size), in_file = offset - w->arena.limit;
    if (offset + size > w->arena.mapped)
        return 0;
    ptrdiff_t at = 0;
    while (at < arrlen(w->banks) && w->banks[at].size)
        at++;
    if (at == arrlen(w->banks))
        arrput(w->banks, (struct bank){ 0 });
    struct bank *bank = &w->banks[at];
    *bank = (struct bank){ offset, size, 0, true };
    w->shelved += size;
    for (uint64_t done = 0; bank->owned && done < size; done += HUGE_PAGE)
        bank->owned =
            memory_make_huge(w->shelves_fd, in_file + done, w->arena.base + offset + done);
    release_if_unused(w, bank);
    return bank->owned ? (uint32_t)at + 1 : 0;
}

/* A bank that cannot be emptied stays until its last chunk goes. */
void shelf_close(struct shelf *shelf, struct world *w)
{
    for (int side = 0; side < 2; side++) {
        if (!shelf->banks[side])
            continue;
        evacuate(w, shelf->banks[side]);
        bank_of(w, shelf->banks[side])->owned = false;
        release_if_unused(w, bank_of(w, shelf->banks[side]));
        shelf->banks[side] = 0;
    }
}

static void resize(struct shelf *shelf, struct world *w, uint64_t wanted)
{
    /* A world that has outgrown one shelf is likely to go on growing. */
    uint64_t size = round_up(wanted + (shelf->banks[0] ? wanted / 4 : 0), HUGE_PAGE);
    shelf_close(shelf, w);
    shelf->number++;
    shelf->idle_turns = 0;
    if (wanted < SHELF_FROM)
        return;
    /* It is a luxury, so it leaves half of the memory limit to the world. */
    bool affordable = w->arena.used + w->shelved + 2 * size <= w->arena.limit / 2;
    if (!affordable || !(shelf->banks[0] = bank_new(w, size)) ||
        !(shelf->banks[1] = bank_new(w, size))) {
        shelf_close(shelf, w);
        shelf->rest_turns = REST_TURNS;
    }
}

struct bank_grant shelf_open(struct shelf *shelf, struct world *w, uint64_t wanted)
{
    uint64_t size = shelf->banks[0] ? bank_of(w, shelf->banks[0])->size : 0;
    wanted = MIN(wanted, w->arena.used + w->shelved);
    shelf->idle_turns = wanted < size / 4 ? shelf->idle_turns + 1 : 0;
    if (shelf->rest_turns)
        shelf->rest_turns--;
    else if ((wanted >= SHELF_FROM && wanted > size + size / 16) ||
             shelf->idle_turns > IDLE_TURNS_MAX)
        resize(shelf, w, wanted);

    shelf->side = !shelf->side;
    uint32_t number = shelf->banks[shelf->side];
    if (!number || !evacuate(w, number))
        return (struct bank_grant){ .number = shelf->number };
    return (struct bank_grant){ bank_of(w, number)->offset, bank_of(w, number)->size, shelf->number,
                                shelf->side };
}
