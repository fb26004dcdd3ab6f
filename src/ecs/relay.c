#include "ecs/relay.h"

#include "base/cpu.h"
#include "ecs/rows.h"

#define INLINE static inline __attribute__((always_inline))

typedef uint64_t line __attribute__((vector_size(CACHE_LINE), may_alias));

/* What differs between instruction sets. */
typedef bool line_test(const line *a, const line *b);
typedef void line_stream(line *to, const line *from);

/* Strips are too short for memcpy to get going. */
INLINE void copy_lines(line *to, const line *from, size_t count)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        to[i] = from[i];
        /* Or the compiler turns this loop into a memcpy. */
        __asm__("");
    }
}

INLINE void load_one(const struct relay *r, size_t strip, uint64_t present, size_t filler)
{
    const line *from = (const line *)r->from + strip * r->size;
    if (present != UINT64_MAX)
        rows_fill(r->stop, (const char *)from, &present, STRIP_ROWS, r->size,
                  r->from + filler * r->size);
    else if (r->size == BURST_LINES)
        copy_lines((line *)r->stop, from, BURST_LINES);
    else
        copy_lines((line *)r->stop, from, r->size);
}

INLINE void look_ahead(struct lookahead *ahead)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < BURST; i += CACHE_LINE)
        __builtin_prefetch(ahead->span.at + i);
    ahead->bursts--;
    ahead->span.at += BURST;
    if (ahead->span.at == ahead->span.end)
        ahead->span = *ahead->later++;
}

/* Testing all the lines first makes for fewer branches. */
INLINE void store_burst(line *to, const line *values, const line *old, uint8_t *lags, size_t count,
                        line_test *differ, line_stream *stream)
{
    unsigned changed = 0, all = (1U << count) - 1;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        changed |= (unsigned)differ(values + i, old + i) << i;
    unsigned needed = (changed | *lags) & all;
    *lags = (uint8_t)changed;
    if (needed == all) {
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++)
            stream(to + i, values + i);
        return;
    }
    for (; needed; needed &= needed - 1)
        stream(to + __builtin_ctz(needed), values + __builtin_ctz(needed));
}

INLINE void store_one(const struct relay *r, size_t size, size_t strip, struct lookahead *ahead,
                      line_test *differ, line_stream *stream)
{
    const line *old = (const line *)r->from + strip * size, *values = (const line *)r->stop;
    line *to = (line *)r->to + strip * size;
    uint8_t *lags = r->lags + strip * bursts_a_strip(size);
    for (size_t i = 0; i < size; i += BURST_LINES, lags++) {
        if (ahead->bursts)
            look_ahead(ahead);
        if (i + BURST_LINES <= size)
            store_burst(to + i, values + i, old + i, lags, BURST_LINES, differ, stream);
        else
            store_burst(to + i, values + i, old + i, lags, size - i, differ, stream);
    }
}

INLINE void store_all(const struct relay *relays, size_t count, size_t strip,
                      struct lookahead *ahead, line_test *differ, line_stream *stream)
{
    struct lookahead mine = *ahead;
    for (size_t i = 0; i < count; i++) {
        if (relays[i].size == BURST_LINES)
            store_one(&relays[i], BURST_LINES, strip, &mine, differ, stream);
        else
            store_one(&relays[i], relays[i].size, strip, &mine, differ, stream);
    }
    while (mine.bursts)
        look_ahead(&mine);
    ahead->span = mine.span;
    ahead->later = mine.later;
}

#ifdef __x86_64__
#include <immintrin.h>

#define AVX512 __attribute__((target("avx512f")))

AVX512 INLINE bool differ_wide(const line *a, const line *b)
{
    return _mm512_cmpneq_epi32_mask((__m512i)*a, (__m512i)*b);
}

AVX512 INLINE void stream_wide(line *to, const line *from)
{
    _mm512_stream_si512((void *)to, (__m512i)*from);
}

AVX512 __attribute__((flatten)) static void
load_all_wide(const struct relay *relays, size_t count, size_t strip, uint64_t present,
              size_t filler)
{
    for (size_t i = 0; present == UINT64_MAX && i < count; i++)
        load_one(&relays[i], strip, UINT64_MAX, 0);
    for (size_t i = 0; present != UINT64_MAX && i < count; i++)
        load_one(&relays[i], strip, present, filler);
}

AVX512 static void store_all_wide(const struct relay *relays, size_t count, size_t strip,
                                  struct lookahead *ahead)
{
    store_all(relays, count, strip, ahead, differ_wide, stream_wide);
}
#endif

INLINE bool differ_narrow(const line *a, const line *b)
{
    typedef uint64_t part __attribute__((vector_size(16), may_alias));
    const part *x = (const part *)a, *y = (const part *)b;
    part bits = (x[0] ^ y[0]) | (x[1] ^ y[1]) | (x[2] ^ y[2]) | (x[3] ^ y[3]);
    return bits[0] | bits[1];
}

INLINE void stream_narrow(line *to, const line *from)
{
#ifdef __x86_64__
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        _mm_stream_si128((__m128i *)to + i, ((const __m128i *)from)[i]);
#else
    *to = *from;
#endif
}

void relays_load(const struct relay *relays, size_t count, size_t strip, uint64_t present,
                 size_t filler)
{
#ifdef __x86_64__
    if (cpu_simd() == SIMD_AVX512) {
        load_all_wide(relays, count, strip, present, filler);
        return;
    }
#endif
    for (size_t i = 0; i < count; i++)
        load_one(&relays[i], strip, present, filler);
}

void relays_store(const struct relay *relays, size_t count, size_t strip, struct lookahead *ahead)
{
#ifdef __x86_64__
    if (cpu_simd() == SIMD_AVX512) {
        store_all_wide(relays, count, strip, ahead);
        return;
    }
#endif
    store_all(relays, count, strip, ahead, differ_narrow, stream_narrow);
}
