/* Bitmaps over the rows of one block, and over the blocks of a world. Any thread. */
#pragma once

#include "schema/schema.h"

enum { MASK_WORDS = BLOCK_ROWS / 64, BLOCKS = 16384 };

struct mask {
    uint64_t words[MASK_WORDS];
};

struct block_set {
    uint64_t words[BLOCKS / 64];
};

extern const struct mask mask_none, mask_all, mask_first;

static inline bool bit_get(const uint64_t *words, uint32_t bit)
{
    return words[bit / 64] >> bit % 64 & 1;
}

static inline void bit_put(uint64_t *words, uint32_t bit, bool value)
{
    words[bit / 64] = (words[bit / 64] & ~((uint64_t)1 << bit % 64)) | (uint64_t)value << bit % 64;
}

static inline void bit_set(uint64_t *words, uint32_t bit)
{
    words[bit / 64] |= (uint64_t)1 << bit % 64;
}

/* The first bit from `from` on that equals `value`, or `end` if there is none before it. */
static inline uint32_t bit_find(const uint64_t *words, uint32_t from, uint32_t end, bool value)
{
    uint64_t flip = value ? 0 : UINT64_MAX;
    for (uint32_t word = from / 64; word * 64 < end; word++) {
        uint64_t found = (words[word] ^ flip) & UINT64_MAX << (word == from / 64 ? from % 64 : 0);
        if (found)
            return MIN(word * 64 + (uint32_t)__builtin_ctzll(found), end);
    }
    return end;
}

#define EACH_BIT(bit, words, end) \
    for (uint32_t(bit) = bit_find(words, 0, end, true); (bit) < (end); \
         (bit) = bit_find(words, (bit) + 1, end, true))

/* Visits each run of set rows, from `first` up to but not including `end`. */
#define EACH_RUN(first, end, mask) \
    for (uint32_t(first), (end) = 0; \
         ((first) = bit_find((mask)->words, end, BLOCK_ROWS, true)) < BLOCK_ROWS && \
         ((end) = bit_find((mask)->words, first, BLOCK_ROWS, false));)

/* Visits the fields of a component that `bits` selects. */
#define EACH_FIELD(f, component, bits) \
    for (uint64_t f##_left = (bits); f##_left; f##_left &= f##_left - 1) \
        for (const struct field *(f) = &(component)->fields[__builtin_ctzll(f##_left)]; (f); \
             (f) = nullptr)

static inline void mask_and(struct mask *mask, const struct mask *other)
{
    for (int i = 0; i < MASK_WORDS; i++)
        mask->words[i] &= other->words[i];
}

static inline void mask_or(struct mask *mask, const struct mask *other)
{
    for (int i = 0; i < MASK_WORDS; i++)
        mask->words[i] |= other->words[i];
}

static inline void mask_remove(struct mask *mask, const struct mask *other)
{
    for (int i = 0; i < MASK_WORDS; i++)
        mask->words[i] &= ~other->words[i];
}

static inline void mask_add_range(struct mask *mask, uint32_t first, uint32_t end)
{
    for (uint32_t stop; first < end; first = stop) {
        stop = MIN(end, (first | 63) + 1);
        mask->words[first / 64] |= UINT64_MAX >> (64 - (stop - first)) << first % 64;
    }
}

static inline bool mask_within(const struct mask *mask, const struct mask *outer)
{
    if (mask == outer || outer == &mask_all)
        return true;
    uint64_t outside = 0;
    for (int i = 0; i < MASK_WORDS; i++)
        outside |= mask->words[i] & ~outer->words[i];
    return !outside;
}

static inline bool mask_empty(const struct mask *mask)
{
    return mask != &mask_all && mask_within(mask, &mask_none);
}

static inline bool mask_full(const struct mask *mask)
{
    return mask_within(&mask_all, mask);
}

static inline bool mask_equal(const struct mask *a, const struct mask *b)
{
    return a == b || memcmp(a, b, sizeof *a) == 0;
}

uint32_t mask_count(const struct mask *mask);
