/* Publishing without a copy by the daemon. Daemon's loop thread only, while no turn runs.
 *
 * A service that sweeps many blocks every turn gets a shelf: two banks in the published world's own
 * address space. In each turn one bank holds nothing published, and the worker may write to it. It
 * copies each chunk there while that is still in its cache, and makes the bank read-only again as
 * it seals. The commit then only points the world at the new chunks, and the banks trade places.
 *
 * Changing protection is cheap only on huge pages, so without them there is no shelf. */
#pragma once

#include "ecs/world.h"

/* The bank that a turn may fill. `size` is 0 if there is none. */
struct bank_grant {
    uint64_t offset, size;
    uint32_t number; /* Of the shelf. A new one has none of the old contents. */
    uint32_t side;
};

/* Starts as { 0 }. */
struct shelf {
    uint32_t banks[2]; /* As in struct block, or 0. */
    uint32_t side, number;
    uint32_t idle_turns, rest_turns;
};

/* Readies the bank for the next turn, given that the last one had `wanted` bytes to shelve. */
struct bank_grant shelf_open(struct shelf *shelf, struct world *w, uint64_t wanted);
void shelf_close(struct shelf *shelf, struct world *w);

/* For changes.c and world.c. The first points a block at a chunk in the bank that holds `chunk`.
 * The second lets go of a block's chunk, wherever that is. */
void block_shelve(struct world *w, const struct component *component, struct block *b,
                  uint64_t chunk);
void block_drop_chunk(struct world *w, const struct component *component, struct block *b);
