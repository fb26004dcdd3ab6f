/* Carries a column from the published world to the open bank, a strip at a time, with a stop on the
 * way at which it can be changed. It is for worlds that do not fit the cache. Any thread.
 *
 * A strip takes a few nanoseconds, so all of this is inlined into the caller's loop, and compiled
 * for the caller's instruction set. */
#pragma once

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "ecs/rows.h"

/* One word of a mask. */
enum { STRIP_ROWS = 64, STRIPS = BLOCK_ROWS / STRIP_ROWS, STRIPS_AT_ONCE = 4 };
/* Lines are compared, stored and prefetched in bursts of so many. */
enum { BURST_LINES = 4, BURST = BURST_LINES * CACHE_LINE };

/* The three columns are aligned to cache lines. */
struct relay {
    const char *from;
    char *to;
    char *stop; /* Room for the strips that are on their way. */
    /* A byte for each burst, with a bit for each line in which `to` may differ from `from`. */
    uint8_t *lags;
    size_t size; /* Of a row, which is also how many lines a strip has. */
};

typedef uint64_t cache_line __attribute__((vector_size(CACHE_LINE), may_alias));

/* The first two differ between instruction sets. */
struct manner {
    bool (*differ)(const cache_line *a, const cache_line *b);
    void (*stream)(cache_line *to, const cache_line *from);
    bool thorough; /* Otherwise, a burst that changed throughout is taken to have done so again. */
};

INLINE bool differ_narrow(const cache_line *a, const cache_line *b)
{
    typedef uint64_t part __attribute__((vector_size(16), may_alias));
    const part *x = (const part *)a, *y = (const part *)b;
    part bits = (x[0] ^ y[0]) | (x[1] ^ y[1]) | (x[2] ^ y[2]) | (x[3] ^ y[3]);
    return bits[0] | bits[1];
}

INLINE void stream_narrow(cache_line *to, const cache_line *from)
{
#ifdef __x86_64__
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        _mm_stream_si128((__m128i *)to + i, ((const __m128i *)from)[i]);
#else
    *to = *from;
#endif
}

#ifdef __x86_64__
AVX2 INLINE bool differ_medium(const cache_line *a, const cache_line *b)
{
    const __m256i *x = (const __m256i *)a, *y = (const __m256i *)b;
    __m256i bits = (x[0] ^ y[0]) | (x[1] ^ y[1]);
    return !_mm256_testz_si256(bits, bits);
}

AVX2 INLINE void stream_medium(cache_line *to, const cache_line *from)
{
    _mm256_stream_si256((__m256i *)to, ((const __m256i *)from)[0]);
    _mm256_stream_si256((__m256i *)to + 1, ((const __m256i *)from)[1]);
}

AVX512 INLINE bool differ_wide(const cache_line *a, const cache_line *b)
{
    return _mm512_cmpneq_epi32_mask((__m512i)*a, (__m512i)*b);
}

AVX512 INLINE void stream_wide(cache_line *to, const cache_line *from)
{
    _mm512_stream_si512((void *)to, (__m512i)*from);
}
#endif

static inline size_t bursts_a_strip(size_t row_size)
{
    return (row_size + BURST_LINES - 1) / BURST_LINES;
}

/* Where a field's lags start among those of its chunk. A field past the last gives their size. */
static inline size_t lags_offset(const struct component *component, const struct field *f)
{
    size_t offset = 0;
    for (const struct field *before = component->fields; before < f; before++)
        offset += STRIPS * bursts_a_strip(before->size);
    return offset;
}

/* Strips are too short for memcpy to get going. */
INLINE void copy_lines(cache_line *to, const cache_line *from, size_t count)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) {
        to[i] = from[i];
        /* Or the compiler turns this loop into a memcpy. */
        __asm__("");
    }
}

/* Which rows of some strips are there. */
struct holes {
    const uint64_t *present;
    size_t filler; /* The row of the block whose copies take the place of the others. */
    alignas(CACHE_LINE) uint32_t kept[STRIPS_AT_ONCE * STRIP_ROWS]; /* All ones for each. */
};

INLINE void holes_move(struct holes *holes, const uint64_t *present, size_t count)
{
    holes->present = present;
    for (size_t half = 0; half < 2 * count; half++) {
        uint32_t bits = (uint32_t)(present[half / 2] >> half % 2 * 32);
        for (uint32_t row = 0; row < 32; row++)
            holes->kept[half * 32 + row] = (uint32_t)((int32_t)(bits << (31 - row)) >> 31);
    }
}

typedef uint32_t any_word __attribute__((may_alias));

INLINE void fill_words(any_word *restrict to, const any_word *restrict from,
                       const uint32_t *restrict kept, size_t rows, uint32_t filler)
{
#pragma GCC unroll 16
    for (size_t row = 0; row < rows; row++)
        to[row] = (from[row] & kept[row]) | (filler & ~kept[row]);
}

/* Copies `count` strips to the stop. `holes` may be null. */
INLINE void relay_load(const struct relay *r, size_t strip, size_t count, const struct holes *holes)
{
    const cache_line *from = (const cache_line *)r->from + strip * r->size;
    if (holes && r->size == sizeof(any_word))
        fill_words((any_word *)r->stop, (const any_word *)from, holes->kept, count * STRIP_ROWS,
                   ((const any_word *)r->from)[holes->filler]);
    else if (holes)
        rows_fill(r->stop, (const char *)from, holes->present, count * STRIP_ROWS, r->size,
                  r->from + holes->filler * r->size);
    else if (r->size == BURST_LINES)
        copy_lines((cache_line *)r->stop, from, count * BURST_LINES);
    else
        copy_lines((cache_line *)r->stop, from, count * r->size);
}

/* Memory that is to be prefetched: an array of these, of which the last has no end. */
struct span {
    const char *at, *end;
};

struct lookout {
    struct span span;
    const struct span *later;
};

INLINE const char *next_burst(struct lookout *lookout)
{
    const char *burst = lookout->span.at;
    lookout->span.at += BURST;
    if (__builtin_expect(lookout->span.at == lookout->span.end, false))
        lookout->span = *lookout->later++;
    return burst;
}

/* Memory is kept busiest by a prefetch for each line, right beside the work on it. */
INLINE void store_burst(cache_line *to, const cache_line *values, const cache_line *old,
                        uint8_t *lags, size_t count, const char *ahead, struct manner manner)
{
    unsigned changed = 0, before = *lags, all = (1U << count) - 1;
    if (before == all && !manner.thorough) {
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++) {
            manner.stream(to + i, values + i);
            __builtin_prefetch(ahead + i * CACHE_LINE);
        }
        return;
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        changed |= (unsigned)manner.differ(values + i, old + i) << i;
        __builtin_prefetch(ahead + i * CACHE_LINE);
    }
    *lags = (uint8_t)changed;
    for (unsigned needed = (changed | before) & all; needed; needed &= needed - 1)
        manner.stream(to + __builtin_ctz(needed), values + __builtin_ctz(needed));
}

/* Streams the lines that `to` lacks from the stop, which holds `count` strips. It prefetches a
 * burst for each whole one in a strip. Call memory_fence before another thread reads them. */
INLINE void relay_store(struct relay r, size_t strip, size_t count, struct lookout *lookout,
                        struct manner manner)
{
    const cache_line *values = (const cache_line *)r.stop;
    if (__builtin_expect(r.size == BURST_LINES, true)) {
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++)
            store_burst((cache_line *)r.to + (strip + i) * BURST_LINES, values + i * BURST_LINES,
                        (const cache_line *)r.from + (strip + i) * BURST_LINES, r.lags + strip + i,
                        BURST_LINES, next_burst(lookout), manner);
        return;
    }
    const cache_line *old = (const cache_line *)r.from + strip * r.size;
    cache_line *to = (cache_line *)r.to + strip * r.size;
    uint8_t *lags = r.lags + strip * bursts_a_strip(r.size);
    for (size_t at = 0, rest = r.size % BURST_LINES; count; count--, at += rest) {
        for (size_t end = at + r.size - rest; at < end; at += BURST_LINES)
            store_burst(to + at, values + at, old + at, lags++, BURST_LINES, next_burst(lookout),
                        manner);
        if (rest)
            store_burst(to + at, values + at, old + at, lags++, rest, r.stop, manner);
    }
}
