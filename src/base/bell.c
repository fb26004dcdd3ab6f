#include "base/bell.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

void bell_ring(struct bell *bell, uint32_t rings)
{
    bell->rings = rings;
    if (bell->sleepers)
        syscall(SYS_futex, &bell->rings, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

uint32_t bell_wait(struct bell *bell, uint32_t seen, uint64_t spin_nsec)
{
    /* Yielding lets the ringer run when it shares this core. */
    for (uint64_t until = clock_nsec() + spin_nsec; bell->rings == seen && clock_nsec() < until;)
        sched_yield();

    uint32_t rings;
    while ((rings = bell->rings) == seen) {
        bell->sleepers++;
        syscall(SYS_futex, &bell->rings, FUTEX_WAIT, seen, nullptr, nullptr, 0);
        bell->sleepers--;
    }
    return rings;
}
