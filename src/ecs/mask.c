#include "ecs/mask.h"

#define FOUR UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX
static_assert(MASK_WORDS == 16, "mask_all lists every word");

const struct mask mask_none = {}, mask_first = { { 1 } }, mask_all = { { FOUR, FOUR, FOUR, FOUR } };

uint32_t mask_count(const struct mask *mask)
{
    if (mask == &mask_all)
        return BLOCK_ROWS;
    uint32_t count = 0;
    for (int i = 0; i < MASK_WORDS; i++)
        count += (uint32_t)__builtin_popcountll(mask->words[i]);
    return count;
}
