#include "ecs/rows.h"

#include "base/cpu.h"

enum move { PACK, UNPACK, COPY };

/* Inlined with a constant `size`, each memcpy here is one instruction. */
INLINE size_t move_each(enum move move, char *to, const char *from, const struct mask *mask,
                        size_t size)
{
    size_t dense = 0;
    for (size_t word = 0; word < MASK_WORDS; word++) {
        uint64_t bits = mask->words[word];
        size_t at = word * 64 * size;
        if (bits == UINT64_MAX) {
            memcpy(to + (move == PACK ? dense : at), from + (move == UNPACK ? dense : at),
                   64 * size);
            dense += 64 * size;
            continue;
        }
        for (; bits; bits &= bits - 1, dense += size) {
            size_t row = at + (size_t)__builtin_ctzll(bits) * size;
            memcpy(to + (move == PACK ? dense : row), from + (move == UNPACK ? dense : row), size);
        }
    }
    return dense;
}

#ifdef __x86_64__
#include <immintrin.h>

/* Sixteen 4-byte lanes at a time; an 8-byte row is two lanes. */
AVX512 static size_t move_lanes(enum move move, char *to, const char *from, const struct mask *mask,
                                size_t size)
{
    size_t dense = 0, step = 64 / size;
    for (size_t row = 0; row < BLOCK_ROWS; row += step) {
        uint32_t bits = (uint32_t)(mask->words[row / 64] >> row % 64);
        __mmask16 lanes = (__mmask16)(size == 4 ? bits : _pdep_u32(bits, 0x5555) * 3);
        if (!lanes)
            continue;
        unsigned count = (unsigned)__builtin_popcount(lanes);
        __mmask16 front = (__mmask16)((1U << count) - 1);
        if (move == UNPACK) {
            __m512i packed = _mm512_maskz_loadu_epi32(front, from + dense);
            _mm512_mask_storeu_epi32(to + row * size, lanes,
                                     _mm512_maskz_expand_epi32(lanes, packed));
        } else {
            __m512i spread = _mm512_maskz_loadu_epi32(lanes, from + row * size);
            if (move == PACK)
                _mm512_mask_storeu_epi32(to + dense, front,
                                         _mm512_maskz_compress_epi32(lanes, spread));
            else
                _mm512_mask_storeu_epi32(to + row * size, lanes, spread);
        }
        dense += (size_t)count * 4;
    }
    return dense;
}

AVX512 static void fill_wide(char *to, const char *from, const uint64_t *present, size_t rows,
                             size_t size, const char *filler)
{
    if (size == 4) {
        __m512i fill = _mm512_set1_epi32(*(const int32_t *)filler);
        for (size_t word = 0; word < rows / 64; word++, to += 256, from += 256)
#pragma GCC unroll 4
            for (size_t i = 0; i < 4; i++)
                _mm512_store_si512(
                    to + i * 64, _mm512_mask_load_epi32(fill, (__mmask16)(present[word] >> i * 16),
                                                        from + i * 64));
        return;
    }
    __m512i fill = _mm512_set1_epi64(*(const int64_t *)filler);
    for (size_t i = 0; i < rows / 8; i++)
        _mm512_store_si512(to + i * 64, _mm512_mask_load_epi64(fill, ((const __mmask8 *)present)[i],
                                                               from + i * 64));
}

/* Each 4-byte lane tests the bit of its own row. */
AVX2 INLINE void fill_lanes(char *to, const char *from, const uint64_t *present, size_t rows,
                            size_t size, const char *filler)
{
    __m256i fill = size == 4 ? _mm256_set1_epi32(*(const int32_t *)filler)
                             : _mm256_set1_epi64x(*(const int64_t *)filler);
    __m256i to_sign = size == 4 ? _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24)
                                : _mm256_setr_epi32(31, 31, 30, 30, 29, 29, 28, 28);
    for (size_t half = 0; half < rows / 32; half++) {
        __m256i bits = _mm256_set1_epi32((int32_t)(present[half / 2] >> half % 2 * 32));
#pragma GCC unroll 8
        for (size_t i = 0; i < size; i++, to += 32, from += 32) {
            __m256 kept = (__m256)_mm256_sllv_epi32(bits, to_sign);
            _mm256_store_ps(
                (float *)to,
                _mm256_blendv_ps((__m256)fill, _mm256_load_ps((const float *)from), kept));
            bits = _mm256_srli_epi32(bits, (int)(32 / size));
        }
    }
}

AVX2 static void fill_medium(char *to, const char *from, const uint64_t *present, size_t rows,
                             size_t size, const char *filler)
{
    if (size == 4)
        fill_lanes(to, from, present, rows, 4, filler);
    else
        fill_lanes(to, from, present, rows, 8, filler);
}

AVX512 static void stream_wide(char *to, const char *from, size_t bytes, const char *next)
{
    for (size_t at = 0; at < bytes; at += 64) {
        __builtin_prefetch(next + at);
        _mm512_stream_si512((void *)(to + at), _mm512_load_si512(from + at));
    }
}

void memory_stream(void *to, const void *from, size_t size, const void *next)
{
    if (cpu_simd() == SIMD_AVX512) {
        stream_wide(to, from, size, next);
        return;
    }
    for (size_t i = 0; i < size / sizeof(__m128i); i++) {
        if (i % 4 == 0)
            __builtin_prefetch((const __m128i *)next + i);
        _mm_stream_si128((__m128i *)to + i, _mm_load_si128((const __m128i *)from + i));
    }
}

void memory_fence(void)
{
    _mm_sfence();
}
#else
void memory_stream(void *to, const void *from, size_t size, const void *next)
{
    (void)next;
    memcpy(to, from, size);
}

void memory_fence(void)
{
}
#endif

INLINE size_t move_rows(enum move move, void *to, const void *from, const struct mask *mask,
                        size_t size)
{
    if (mask_full(mask)) {
        memcpy(to, from, size * BLOCK_ROWS);
        return size * BLOCK_ROWS;
    }
#ifdef __x86_64__
    if ((size == 4 || size == 8) && cpu_simd() == SIMD_AVX512 && mask_count(mask) > BLOCK_ROWS / 16)
        return move_lanes(move, to, from, mask, size);
#endif
    switch (size) {
    case 1:
        return move_each(move, to, from, mask, 1);
    case 2:
        return move_each(move, to, from, mask, 2);
    case 4:
        return move_each(move, to, from, mask, 4);
    case 8:
        return move_each(move, to, from, mask, 8);
    default:
        return move_each(move, to, from, mask, size);
    }
}

size_t rows_pack(void *dense, const void *column, const struct mask *mask, size_t size)
{
    return move_rows(PACK, dense, column, mask, size);
}

size_t rows_unpack(void *column, const void *dense, const struct mask *mask, size_t size)
{
    return move_rows(UNPACK, column, dense, mask, size);
}

void rows_copy(void *to, const void *from, const struct mask *mask, size_t size)
{
    move_rows(COPY, to, from, mask, size);
}

void rows_fill(char *to, const char *from, const uint64_t *present, size_t rows, size_t size,
               const char *filler)
{
#ifdef __x86_64__
    if ((size == 4 || size == 8) && cpu_simd() != SIMD_BASE) {
        (cpu_simd() == SIMD_AVX512 ? fill_wide : fill_medium)(to, from, present, rows, size,
                                                              filler);
        return;
    }
#endif
    if (to != from)
        memcpy(to, from, rows * size);
    for (size_t word = 0; word < rows / 64; word++)
        for (uint64_t holes = ~present[word]; holes; holes &= holes - 1)
            value_copy(to + (word * 64 + (size_t)__builtin_ctzll(holes)) * size, filler, size);
}
