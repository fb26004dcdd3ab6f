/* The least that an undoable step can cost: its memory traffic, with no systems and no engine. For
 * each entity it reads so many bytes, and writes the first of them to the other of two copies. It
 * prints the better of ordinary stores and stores that bypass the cache.
 *
 *   traffic ENTITIES STEPS THREADS READ WRITTEN */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { HUGE_PAGE = 2 << 20, AHEAD = 256, THREADS_MAX = 64 };

/* One field of 16 entities. */
typedef int line __attribute__((vector_size(64)));

static line *copies[2], *constants;
static long groups, steps, threads, only_read, written;
static bool bypass;
static _Atomic long arrivals, next_share;

static void store(line *to, const line *value)
{
#if defined __AVX512F__
    if (bypass) {
        _mm512_stream_si512((void *)to, (__m512i)*value);
        return;
    }
#elif defined __x86_64__
    for (int i = 0; bypass && i < 4; i++)
        _mm_stream_si128((__m128i *)to + i, ((const __m128i *)value)[i]);
    if (bypass)
        return;
#endif
    *to = *value;
}

static const line *fetch(const line *from)
{
    if (bypass)
        __builtin_prefetch(from + AHEAD);
    return from;
}

static void *run_share(void *unused)
{
    long share = next_share++;
    for (long step = 0; step < steps; step++) {
        const line *from = copies[step % 2];
        line *to = copies[1 - step % 2];
        for (long g = groups * share / threads; g < groups * (share + 1) / threads; g++) {
            line sum = {};
            for (long i = g * only_read; i < (g + 1) * only_read; i++)
                sum ^= *fetch(&constants[i]);
            for (long i = g * written; i < (g + 1) * written; i++) {
                line value = *fetch(&from[i]) ^ sum;
                store(&to[i], &value);
            }
        }
        for (arrivals++; arrivals < (step + 1) * threads;)
            continue;
    }
    return unused;
}

static line *lines(long count)
{
    size_t size = ((size_t)(count + AHEAD) * sizeof(line) / HUGE_PAGE + 1) * HUGE_PAGE;
    void *memory = aligned_alloc(HUGE_PAGE, size);
    if (!memory)
        exit(1);
    madvise(memory, size, MADV_HUGEPAGE);
    return memset(memory, 1, size);
}

static double step_usec(void)
{
    pthread_t helpers[THREADS_MAX];
    struct timespec start, end;
    long count = threads;
    arrivals = next_share = 0;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long i = 1; i < count; i++)
        if (pthread_create(&helpers[i], nullptr, run_share, nullptr) != 0)
            exit(1);
    run_share(nullptr);
    for (long i = 1; i < count; i++)
        pthread_join(helpers[i], nullptr);
    clock_gettime(CLOCK_MONOTONIC, &end);
    return ((double)(end.tv_sec - start.tv_sec) * 1e6 +
            (double)(end.tv_nsec - start.tv_nsec) / 1e3) /
           (double)steps;
}

int main(int argc, char **argv)
{
    if (argc != 6 || (threads = strtol(argv[3], nullptr, 10)) < 1 || threads > THREADS_MAX)
        return 2;
    groups = strtol(argv[1], nullptr, 10) / 16;
    steps = strtol(argv[2], nullptr, 10);
    written = strtol(argv[5], nullptr, 10) / 4;
    only_read = strtol(argv[4], nullptr, 10) / 4 - written;
    constants = lines(groups * only_read);
    copies[0] = lines(groups * written);
    copies[1] = lines(groups * written);
    double ordinary = step_usec();
    bypass = true;
    double bypassing = step_usec();
    printf("{\"step_us\": %.1f}\n", ordinary < bypassing ? ordinary : bypassing);
    return 0;
}
