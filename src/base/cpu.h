/* Which vector instructions to use. Any thread. */
#pragma once

enum simd { SIMD_BASE, SIMD_AVX2, SIMD_AVX512 };

/* The best that this CPU has, capped by $WORLDD_SIMD (base, avx2 or avx512). */
enum simd cpu_simd(void);
