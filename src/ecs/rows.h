/* Moves the rows of one column that a mask selects. `size` is the bytes per row. Rows outside the
 * mask are neither read nor written, so untouched pages stay unallocated. Any thread. */
#pragma once

#include "ecs/mask.h"

/* For functions that run only if cpu_simd allows. */
#define AVX2 __attribute__((target("avx2")))
#define AVX512 __attribute__((target("avx512f,popcnt,bmi2")))

/* Column to a dense array, and back. Both return the bytes of the dense array. */
size_t rows_pack(void *dense, const void *column, const struct mask *mask, size_t size);
size_t rows_unpack(void *column, const void *dense, const struct mask *mask, size_t size);
/* Copies a multiple of 64 rows between cache lines, with `filler` for each that is not present. */
void rows_fill(char *to, const char *from, const uint64_t *present, size_t rows, size_t size,
               const char *filler);
/* Column to column. */
void rows_copy(void *to, const void *from, const struct mask *mask, size_t size);

/* Less data than this stays in the cache, where streaming and prefetching only get in the way. */
constexpr uint64_t STREAM_FROM = 12 * MIB;

/* Copies whole cache lines past the cache, while it prefetches as many from `next`. Call
 * memory_fence before another thread reads it. */
void memory_stream(void *to, const void *from, size_t size, const void *next);
void memory_fence(void);
