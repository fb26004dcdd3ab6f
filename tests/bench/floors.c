/* The least that the work of the benchmark `engine` can cost on this machine, with no engine. */
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../modules/loads.h"
#include "base/bell.h"
#include "base/team.h"
#include "bench.h"

enum { ROUNDS = 5, MILLION = 1000000, SWARM = 1048576 };

static void *shared_memory(size_t size)
{
    void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        give_up("no memory");
    return memory;
}

static double traffic_usec(int threads, int bytes_read, int bytes_written)
{
    return peer_usec(must("\"$BUILD/tests/bench/traffic\" %d 100 %d %d %d", SWARM, threads,
                          bytes_read, bytes_written));
}

/* Each service reads its own columns, and copies the field of Health that it leaves alone. */
static double seven_on_one_usec(void)
{
    return traffic_usec(1, 88, 40);
}

static double seven_on_two_usec(void)
{
    return traffic_usec(2, 88, 40);
}

static double save_copy_usec(void)
{
    return traffic_usec(2, 44, 44);
}

static double wake_nsec(void)
{
    enum { SLEEPERS = 100, TICKS = 2000 };
    struct sleeper {
        alignas(CACHE_LINE) struct bell order, answer;
    } *sleepers = shared_memory(SLEEPERS * sizeof *sleepers);
    int pids[SLEEPERS];
    for (int i = 0; i < SLEEPERS; i++) {
        if ((pids[i] = fork()) < 0)
            give_up("cannot fork");
        if (pids[i])
            continue;
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){});
        for (uint32_t seen = 0; seen < TICKS;)
            bell_ring(&sleepers[i].answer, seen = bell_wait(&sleepers[i].order, seen, 0));
        _exit(0);
    }
    uint64_t start = clock_nsec();
    for (uint32_t tick = 1; tick <= TICKS; tick++) {
        for (int i = 0; i < SLEEPERS; i++)
            bell_ring(&sleepers[i].order, tick);
        for (int i = SLEEPERS - 1; i >= 0; i--)
            bell_wait(&sleepers[i].answer, tick - 1, 0);
    }
    double nsec = (double)(clock_nsec() - start) / SLEEPERS / TICKS;
    for (int i = 0; i < SLEEPERS; i++)
        reap(pids[i]);
    return nsec;
}

static double line_nsec(void)
{
    enum { PASSES = 2 * MILLION };
    _Atomic int *count = shared_memory(sizeof *count);
    int child = team_cores() < 2 ? -1 : fork();
    if (child < 0)
        return 0;
    uint64_t start = clock_nsec();
    for (int mine = !child; mine < PASSES; mine += 2) {
        while (*count != mine)
            continue;
        *count = mine + 1;
    }
    if (!child)
        _exit(0);
    double nsec = (double)(clock_nsec() - start) / PASSES;
    reap(child);
    return nsec;
}

static double get_nsec(void)
{
    static volatile uint64_t ids[MILLION];
    static volatile float values[MILLION];
    int64_t sum = 0;
    for (uint32_t i = 0; i < MILLION; i++) {
        ids[i] = i;
        values[i] = 1;
    }
    uint64_t start = clock_nsec();
    for (uint32_t i = 0; i < MILLION * GETS_EACH; i++)
        sum += (int64_t)values[ids[pick(i, MILLION)]];
    if (sum != (int64_t)MILLION * GETS_EACH)
        give_up("the sum is %ld", sum);
    return (double)(clock_nsec() - start) / MILLION / GETS_EACH;
}

void bench_main(void)
{
    static const struct {
        const char *what;
        double (*measure)(void);
    } floors[] = {
        { "seven services' traffic, 1 thread, us", seven_on_one_usec },
        { "seven services' traffic, 2 threads, us", seven_on_two_usec },
        { "a save's traffic, 2 threads, us", save_copy_usec },
        { "waking one of 100 processes, ns", wake_nsec },
        { "a cache line from core to core, ns", line_nsec },
        { "a random get from a plain array, ns", get_nsec },
    };
    putchar('\n');
    for (size_t i = 0; i < COUNT(floors); i++) {
        SCOPED(array) double *samples = nullptr;
        for (int round = 0; round < ROUNDS; round++)
            arrput(samples, floors[i].measure());
        printf("%-42s %s\n", floors[i].what, spread(samples).text);
    }
}
