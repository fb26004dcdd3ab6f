/* What the loads and their baselines must agree on. */
#pragma once

#include <stdint.h>

enum { KINDS = 4, RARE_ONE_IN = 1000, LIFETIME = 10, DIARY_WORDS = 64, GETS_EACH = 8 };

/* Which of `count` things the i-th picks. */
static inline uint32_t pick(uint64_t i, uint64_t count)
{
    uint64_t mixed = (i + 1) * 0x9e3779b97f4a7c15;
    return (uint32_t)(((mixed ^ mixed >> 32) * 0xbf58476d1ce4e5b9 >> 32) * count >> 32);
}
