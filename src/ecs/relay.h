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
enum { STRIP_ROWS = 64, STRIPS = BLOCK_ROWS / STRIP_ROWS };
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
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        to[i] = from[i];
        /* Or the compiler turns this loop into a memcpy. */
        __asm__("");
    }
}

/* Copies a strip to a place in the stop. Rows that `present` lacks become copies of the block's row
 * `filler`. */
INLINE void relay_load(const struct relay *r, size_t strip, size_t place, uint64_t present,
                       size_t filler)
{
    const cache_line *from = (const cache_line *)r->from + strip * r->size;
    cache_line *to = (cache_line *)r->stop + place * r->size;
    if (present != UINT64_MAX)
        rows_fill((char *)to, (const char *)from, &present, STRIP_ROWS, r->size,
                  r->from + filler * r->size);
    else if (r->size == BURST_LINES)
        copy_lines(to, from, BURST_LINES);
    else
        copy_lines(to, from, r->size);
}

/* Returns a bit for each of the lines that `to` lacks, and leaves in *lags which may have changed.
 */
INLINE unsigned survey_burst(const cache_line *values, const cache_line *old, uint8_t *lags,
                             size_t count, bool thorough, line_test *differ)
{
    unsigned changed = 0, before = *lags, all = (1U << count) - 1;
    if (before == all && !thorough)
        return all;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        changed |= (unsigned)differ(values + i, old + i) << i;
    *lags = (uint8_t)changed;
    return (changed | before) & all;
}

INLINE void stream_lines(cache_line *to, const cache_line *from, unsigned needed, size_t count,
                         line_stream *stream)
{
    if (needed == (1U << count) - 1) {
#pragma GCC unroll 16
        for (size_t i = 0; i < count; i++)
            stream(to + i, from + i);
        return;
    }
    for (; needed; needed &= needed - 1)
        stream(to + __builtin_ctz(needed), from + __builtin_ctz(needed));
}

/* Streams the lines that `to` lacks from the stop, which holds `count` strips, at most 4. Unless it
 * is `thorough`, it assumes that a burst that changed throughout has done so again. Call
 * memory_fence before another thread reads them. */
INLINE void relay_store(struct relay r, size_t strip, size_t count, bool thorough,
                        line_test *differ, line_stream *stream)
{
    const cache_line *values = (const cache_line *)r.stop;
    const cache_line *old = (const cache_line *)r.from + strip * r.size;
    cache_line *to = (cache_line *)r.to + strip * r.size;
    if (r.size == BURST_LINES) {
        unsigned needed = 0;
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++)
            needed |= survey_burst(values + i * BURST_LINES, old + i * BURST_LINES,
                                   r.lags + strip + i, BURST_LINES, thorough, differ)
                      << i * BURST_LINES;
        stream_lines(to, values, needed, count * BURST_LINES, stream);
        return;
    }
    uint8_t *lags = r.lags + strip * bursts_a_strip(r.size);
    for (size_t at = 0, lines; at < count * r.size; at += lines) {
        lines = MIN(r.size - at % r.size, BURST_LINES);
        unsigned needed = survey_burst(values + at, old + at, lags++, lines, thorough, differ);
        stream_lines(to + at, values + at, needed, lines, stream);
    }
}
