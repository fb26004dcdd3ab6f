/* The swarm beside its baseline, with default settings: isolation and saving are on. The two take
 * turns, so that both meet the same conditions, and the answer is checked at the end. */
#include "bench.h"

/* Seven fields change in nearly every step. */
enum { ROUNDS = 7, FIELD_BYTES = 52, CHANGED_BYTES = 28 };

static double tables_usec(long count, long steps)
{
    return peer_usec(must("luajit \"$SOURCE/tests/bench/swarm-tables.lua\" %ld %ld", count, steps));
}

static double traffic_usec(long count, long steps, int threads)
{
    return peer_usec(must("\"$BUILD/tests/bench/traffic\" %ld %ld %d %d %d", count, steps, threads,
                          FIELD_BYTES, CHANGED_BYTES));
}

static void compare(long count, int threads, bool lua)
{
    /* Long enough that each round has its share of periodic saves. */
    long steps = MIN(600000000 / count, 20000) * threads / (lua ? 10 : 1);
    double *baseline = nullptr, *worldd = nullptr, *ratios = nullptr, *traffic = nullptr;
    scratch_enter();
    must("svcctl init w --example swarm");
    int pid = world_start("--paused --threads %d --set swarm.Count=%ld --set swarm.Module=swarm.%s",
                          threads, count, lua ? "lua" : "so");
    must("svcctl step 20");
    for (int round = 0; round < ROUNDS; round++) {
        arrput(baseline, lua ? tables_usec(count, steps / 10)
                             : swarm_baseline_usec(count, steps / 3, threads));
        arrput(worldd, step_usec(steps));
        arrput(ratios, arrlast(baseline) / arrlast(worldd));
        arrput(traffic, traffic_usec(count, steps / 10, threads));
    }
    double memory =
        proportional_bytes(pid) + proportional_bytes(number_in(ctl("status swarm"), "pid"));
    if (!swarm_matches_baseline(count))
        give_up("the swarm's sums differ from the baseline's");
    printf("%9ld %7d  %-22s %-22s %-20s %-22s %.1f\n", count, threads, spread(baseline).text,
           spread(worldd).text, spread(ratios).text, spread(traffic).text,
           memory / (double)(count * FIELD_BYTES));
    world_stop(pid);
}

void bench_main(void)
{
    static const long counts[] = { 16384, 131072, 1048576, 4194304 };
    printf("\n%9s %7s  %-22s %-22s %-20s %-22s %s\n", "entities", "threads", "baseline, us a step",
           "worldd, us a step", "times as fast", "its traffic alone, us", "memory / raw");
    for (size_t i = 0; i < COUNT(counts) && wants_part("c"); i++)
        for (int threads = 1; threads <= 2; threads++)
            compare(counts[i], threads, false);
    puts("in Lua, beside plain LuaJIT tables:");
    for (size_t i = 0; i < COUNT(counts) - 1 && wants_part("lua"); i++)
        compare(counts[i], 1, true);
}
