#include "base/cpu.h"

#include "base/util.h"

static enum simd level;

#ifdef __x86_64__
__attribute__((constructor)) static void detect(void)
{
    __builtin_cpu_init();
    const char *cap = getenv("WORLDD_SIMD");
    if (!__builtin_cpu_supports("avx2") || (cap && same_nocase(cap, "base")))
        return;
    bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
    level = wide && !(cap && same_nocase(cap, "avx2")) ? SIMD_AVX512 : SIMD_AVX2;
}
#endif

enum simd cpu_simd(void)
{
    return level;
}
