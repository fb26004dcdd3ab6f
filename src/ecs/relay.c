#include "ecs/relay.h"

#include "base/cpu.h"

#define INLINE static inline __attribute__((always_inline))

typedef uint64_t line __attribute__((vector_size(CACHE_LINE), may_alias));

/* Returns whether `now` differs from `old`, and writes it to `to` if so or if that lags. */
typedef bool line_store(line *to, const line *now, const line *old, bool lags);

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

INLINE void store_all(const struct relay *relays, size_t count, size_t piece,
                      struct lookahead *ahead, line_store *store)
{
    for (const struct relay *each = relays; each < relays + count; each++) {
        const struct relay r = *each;
        size_t lines = r.size / CACHE_LINE;
        const line *next = (const line *)(relays[ahead->relay].next + ahead->offset);
        ahead->offset += r.size;
        if (ahead->offset >= relays[ahead->relay].size * ahead->pieces && ahead->relay + 1 < count)
            *ahead = (struct lookahead){ ahead->pieces, ahead->relay + 1, 0 };
#pragma GCC unroll 8
        for (size_t i = 0, at = piece * lines; i < lines; i++, at++) {
            __builtin_prefetch(next + i);
            r.lags[at] = store((line *)r.to + at, (const line *)r.stop + i,
                               (const line *)r.from + at, r.lags[at]);
        }
    }
}

#ifdef __x86_64__
#include <immintrin.h>

#define AVX512 __attribute__((target("avx512f")))

AVX512 INLINE bool store_wide(line *to, const line *now, const line *old, bool lags)
{
    bool differs = _mm512_cmpneq_epi32_mask((__m512i)*now, (__m512i)*old);
    if (differs | lags)
        _mm512_stream_si512((void *)to, (__m512i)*now);
    return differs;
}

AVX512 static void load_all_wide(const struct relay *relays, size_t count, size_t piece)
{
    load_all(relays, count, piece);
}

AVX512 static void store_all_wide(const struct relay *relays, size_t count, size_t piece,
                                  struct lookahead *ahead)
{
    store_all(relays, count, piece, ahead, store_wide);
}
#endif

INLINE bool store_narrow(line *to, const line *now, const line *old, bool lags)
{
#ifdef __x86_64__
    const __m128i *parts = (const __m128i *)now, *before = (const __m128i *)old;
    __m128i bits = (parts[0] ^ before[0]) | (parts[1] ^ before[1]) | (parts[2] ^ before[2]) |
                   (parts[3] ^ before[3]);
    bool differs = bits[0] | bits[1];
    for (size_t i = 0; (differs | lags) && i < 4; i++)
        _mm_stream_si128((__m128i *)to + i, parts[i]);
#else
    bool differs = memcmp(now, old, sizeof *now) != 0;
    if (differs | lags)
        *to = *now;
#endif
    return differs;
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
    store_all(relays, count, piece, ahead, store_narrow);
}
