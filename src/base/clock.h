/* Clocks and units of time. Any thread. */
#pragma once

#include <stdint.h>
#include <time.h>

typedef uint64_t usec_t;

constexpr usec_t USEC_INFINITY = UINT64_MAX;
constexpr usec_t USEC_PER_MSEC = 1000;
constexpr usec_t USEC_PER_SEC = 1'000'000;
constexpr uint64_t NSEC_PER_USEC = 1000;
constexpr uint64_t NSEC_PER_SEC = 1'000'000'000;

static inline uint64_t clock_read_nsec(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NSEC_PER_SEC + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_nsec(void)
{
    return clock_read_nsec(CLOCK_MONOTONIC);
}

static inline usec_t clock_usec(void)
{
    return clock_nsec() / NSEC_PER_USEC;
}

/* Since 1970, for showing to people. */
static inline usec_t clock_wall_usec(void)
{
    return clock_read_nsec(CLOCK_REALTIME) / NSEC_PER_USEC;
}

/* For a message that is not to be repeated within `interval`. *quiet_until starts as 0. */
static inline bool clock_allows(usec_t *quiet_until, usec_t interval)
{
    usec_t now = clock_usec();
    if (now < *quiet_until)
        return false;
    *quiet_until = now + interval;
    return true;
}

/* World time is a whole number of ticks after an epoch, so that it gathers no rounding. */
struct world_clock {
    uint64_t tick;
    uint64_t epoch_tick, epoch_nsec;
    double rate;
};

static inline uint64_t ticks_nsec(uint64_t ticks, double rate)
{
    return ticks ? (uint64_t)((long double)ticks * NSEC_PER_SEC / rate) : 0;
}

static inline uint64_t tick_time_nsec(const struct world_clock *clock, uint64_t tick)
{
    return clock->epoch_nsec + ticks_nsec(tick - clock->epoch_tick, clock->rate);
}
