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

/* Work and memory overlap best in strips this short. It is also one word of a mask. */
enum { STRIP_ROWS = 64, STRIPS = BLOCK_ROWS / STRIP_ROWS };
/* Lines are compared, stored and prefetched in bursts of so many. */
enum { BURST_LINES = 4, BURST = BURST_LINES * CACHE_LINE };

/* The three columns are aligned to cache lines. */
struct relay {
    const char *from;
    char *to;
    char *stop; /* Room for one strip. */
    /* A byte for each burst, with a bit for each line in which `to` may differ from `from`. */
    uint8_t *lags;
    size_t size; /* Of a row, which is also how many lines a strip has. */
};

typedef uint64_t cache_line __attribute__((vector_size(CACHE_LINE), may_alias));

/* What differs between instruction sets. */
typedef bool line_test(const cache_line *a, const cache_line *b);
typedef void line_stream(cache_line *to, const cache_line *from);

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
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        to[i] = from[i];
        /* Or the compiler turns this loop into a memcpy. */
        __asm__("");
    }
}

/* Copies a strip to the stop. Rows that `present` lacks become copies of the block's row `filler`.
 */
INLINE void relay_load(const struct relay *r, size_t strip, uint64_t present, size_t filler)
{
    const cache_line *from = (const cache_line *)r->from + strip * r->size;
    if (present != UINT64_MAX)
        rows_fill(r->stop, (const char *)from, &present, STRIP_ROWS, r->size,
                  r->from + filler * r->size);
    else if (r->size == BURST_LINES)
        copy_lines((cache_line *)r->stop, from, BURST_LINES);
    else
        copy_lines((cache_line *)r->stop, from, r->size);
}

INLINE void stream_lines(cache_line *to, const cache_line *from, size_t count, line_stream *stream)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        stream(to + i, from + i);
}

/* Testing all the lines first makes for fewer branches. */
INLINE void store_burst(const struct relay *r, size_t strip, size_t size, size_t first,
                        size_t count, bool thorough, line_test *differ, line_stream *stream)
{
    const cache_line *values = (const cache_line *)r->stop + first;
    cache_line *to = (cache_line *)r->to + strip * size + first;
    uint8_t *lags = r->lags + strip * bursts_a_strip(size) + first / BURST_LINES;
    unsigned changed = 0, all = (1U << count) - 1;
    if (*lags == all && !thorough) {
        stream_lines(to, values, count, stream);
        return;
    }
    const cache_line *old = (const cache_line *)r->from + strip * size + first;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        changed |= (unsigned)differ(values + i, old + i) << i;
    unsigned needed = (changed | *lags) & all;
    *lags = (uint8_t)changed;
    for (; needed; needed &= needed - 1)
        stream(to + __builtin_ctz(needed), values + __builtin_ctz(needed));
}

/* Streams the lines that `to` lacks from the stop, and leaves in `lags` which may have changed.
 * Unless it is `thorough`, it assumes that a burst that changed throughout has done so again. Call
 * memory_fence before another thread reads them. */
INLINE void relay_store(const struct relay *r, size_t strip, bool thorough, line_test *differ,
                        line_stream *stream)
{
    size_t size = r->size, first = 0;
    if (size == BURST_LINES) {
        store_burst(r, strip, BURST_LINES, 0, BURST_LINES, thorough, differ, stream);
        return;
    }
    for (; first + BURST_LINES <= size; first += BURST_LINES)
        store_burst(r, strip, size, first, BURST_LINES, thorough, differ, stream);
    if (first < size)
        store_burst(r, strip, size, first, size - first, thorough, differ, stream);
}
