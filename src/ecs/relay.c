#include "ecs/relay.h"

#include "base/cpu.h"

#define INLINE static inline __attribute__((always_inline))

typedef uint64_t line __attribute__((vector_size(CACHE_LINE), may_alias));

/* What differs between instruction sets. */
typedef bool line_test(const line *a, const line *b);
typedef void line_stream(line *to, const line *from);

INLINE void copy_line(line *to, const line *from)
{
    *to = *from;
    /* Or the compiler turns the loop round this into a memcpy. */
    __asm__("");
}

/* Pieces are too short for memcpy to get going. */
INLINE void load_all(const struct relay *relays, size_t count, size_t piece)
{
    for (const struct relay *r = relays; r < relays + count; r++) {
        const line *from = (const line *)(r->from + piece * r->size);
        line *to = (line *)r->stop, *end = (line *)(r->stop + r->size);
        for (; to + 8 <= end; to += 8, from += 8) {
#pragma GCC unroll 8
            for (size_t i = 0; i < 8; i++)
                copy_line(to + i, from + i);
        }
        while (to < end)
            copy_line(to++, from++);
    }
}

/* Up to eight lines whose flags share a byte. Testing them all first makes for fewer branches. */
INLINE void store_lines(const struct relay *r, const line *values, size_t at, size_t count,
                        const line *next, line_test *differ, line_stream *stream)
{
    const line *old = (const line *)r->from + at;
    line *to = (line *)r->to + at;
    uint8_t *lags = r->lags + at / 8;
    unsigned changed = 0, all = (1U << count) - 1, shift = count == 8 ? 0 : at % 8;
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(next + i);
        changed |= (unsigned)differ(values + i, old + i) << i;
    }
    unsigned needed = changed | (*lags >> shift & all);
    *lags = (uint8_t)((*lags & ~(all << shift)) | changed << shift);
    if (needed == all) {
#pragma GCC unroll 8
        for (size_t i = 0; i < count; i++)
            stream(to + i, values + i);
        return;
    }
    for (; needed; needed &= needed - 1)
        stream(to + __builtin_ctz(needed), values + __builtin_ctz(needed));
}

INLINE void store_all(const struct relay *relays, size_t count, size_t piece,
                      struct lookahead *ahead, line_test *differ, line_stream *stream)
{
    for (const struct relay *r = relays; r < relays + count; r++) {
        size_t lines = r->size / CACHE_LINE, at = piece * lines;
        const line *values = (const line *)r->stop;
        const line *next = (const line *)(relays[ahead->relay].next + ahead->offset);
        ahead->offset += r->size;
        if (ahead->offset >= relays[ahead->relay].size * ahead->pieces && ahead->relay + 1 < count)
            *ahead = (struct lookahead){ ahead->pieces, ahead->relay + 1, 0 };
        for (size_t i = 0; lines % 8 == 0 && i < lines; i += 8)
            store_lines(r, values + i, at + i, 8, next + i, differ, stream);
        for (size_t i = 0; lines % 8 != 0 && i < lines; i++)
            store_lines(r, values + i, at + i, 1, next + i, differ, stream);
    }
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

AVX512 static void load_all_wide(const struct relay *relays, size_t count, size_t piece)
{
    load_all(relays, count, piece);
}

AVX512 static void store_all_wide(const struct relay *relays, size_t count, size_t piece,
                                  struct lookahead *ahead)
{
    store_all(relays, count, piece, ahead, differ_wide, stream_wide);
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

void relays_load(const struct relay *relays, size_t count, size_t piece)
{
#ifdef __x86_64__
    if (cpu_simd() == SIMD_AVX512) {
        load_all_wide(relays, count, piece);
        return;
    }
#endif
    load_all(relays, count, piece);
}

void relays_store(const struct relay *relays, size_t count, size_t piece, struct lookahead *ahead)
{
#ifdef __x86_64__
    if (cpu_simd() == SIMD_AVX512) {
        store_all_wide(relays, count, piece, ahead);
        return;
    }
#endif
    store_all(relays, count, piece, ahead, differ_narrow, stream_narrow);
}
