/* A counter that one thread or process rings and others wait on. It takes no lock, so it is safe
 * in memory shared with a process that may die. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* Starts as {}. */
struct bell {
    _Atomic uint32_t rings, sleepers;
};

/* Sets the count and wakes all who wait. */
void bell_ring(struct bell *bell, uint32_t rings);
/* Returns the count once it differs from `seen`. Polls for `spin_nsec` before it sleeps. */
uint32_t bell_wait(struct bell *bell, uint32_t seen, uint64_t spin_nsec);
