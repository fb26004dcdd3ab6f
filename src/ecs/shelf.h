/* Publishing without a copy by the daemon. Daemon's loop thread only, while no turn runs.
 *
 * A service that sweeps many blocks every turn gets a shelf: two banks in the published world's own
 * address space, with the same place in both for each of its chunks. One bank is published. In a
 * turn, the worker copies each chunk into the other while that chunk is still in its cache. The
 * commit then flips the shelf, which publishes all of them in one step.
 *
 * Giving and taking write access is cheap only on huge pages, so without them there is no shelf. */
#pragma once

#include "ecs/world.h"

/* The bank that a turn may fill. `size` is 0 if there is none. It has its huge pages to itself. */
struct bank_grant {
    uint64_t offset, size;
    uint64_t other; /* The offset of the bank that it gets after a flip. */
    uint32_t shelf;
    uint32_t epoch; /* Changes when the banks have lost their contents. */
};

/* A service's claim to a shelf. Starts as {}. */
struct shelf {
    uint32_t id, epoch;
    uint32_t idle_turns, rest_turns;
};

/* Readies the bank for the next turn, given that the last one had `wanted` bytes to shelve. */
struct bank_grant shelf_open(struct shelf *shelf, struct world *w, uint64_t wanted);
void shelf_close(struct shelf *shelf, struct world *w);

/* The rest is for applying change lists. */

/* Moves the shelf's chunks into the arena, except those that `stays`, which may be null, accepts.
 * Returns false if memory is short. */
typedef bool shelf_filter(const void *context, unsigned component, uint32_t block);
bool shelf_evacuate(struct world *w, uint32_t id, shelf_filter *stays, const void *context);
void shelf_flip(struct world *w, uint32_t id, uint64_t stamp);
/* Points a block at a place on a shelf. */
void block_shelve(struct world *w, const struct component *component, struct block *b, uint32_t id,
                  uint64_t place);
/* Lets go of a block's chunk, wherever that is. */
void block_drop_chunk(struct world *w, const struct component *component, struct block *b);
