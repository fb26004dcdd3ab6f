/* Events beside a pipe, tasks and lookups, with default settings. Each load's total is checked. */
#include "bench.h"

enum { ROUNDS = 5, LOOKUPS = 10000 };

static void put_courier(const char *name, const char *role, long count, const char *order)
{
    put(xasprintf("w/%s.service", name),
        "[Unit]\nAfter=%s\n[Service]\nModule=%s/tests/modules/courier.so\nWrites=Spot\n"
        "AutoStart=yes\nWatchdogSec=1min\n[Config]\nRole=%s\nCount=%ld\nOrder=%s\n",
        same(name, "main") ? "sender" : "", BUILD_DIR, role, count, order);
}

static int start_load(const char *role, long count, const char *order)
{
    scratch_enter();
    must("cat \"$SOURCE/tests/modules/events.schema\" >w/events.schema");
    bool pair = same(role, "send") || same(role, "signal");
    if (pair)
        put_courier("sender", role, count, order);
    put_courier("main", pair ? "receive" : role, count, order);
    int pid = world_start("--paused");
    must("svcctl step 3");
    return pid;
}

static double tick_nsec(long steps)
{
    return 1000 * step_usec(steps);
}

static void time_each(const char *role, const char *order, long count)
{
    double *each = nullptr, *trips = nullptr, *ratios = nullptr;
    long a_tick = *order ? LOOKUPS : count;
    long steps = (same(role, "send") ? 3000000 : *order ? 200000 : 1000000) / a_tick;
    int pid = start_load(role, count, order);
    int64_t before = number_in(ctl("call Ping"), "reply");
    for (int round = 0; round < ROUNDS; round++) {
        arrput(each, tick_nsec(steps) / (double)a_tick);
        if (same(role, "send")) {
            arrput(trips, pipe_round_trip_nsec());
            arrput(ratios, arrlast(trips) / arrlast(each));
        }
    }
    if (number_in(ctl("call Ping"), "reply") - before != ROUNDS * steps * a_tick)
        give_up("the total of %s is wrong", role);
    printf("%-6s %-7s %9ld  %-22s", role, order, count, spread(each).text);
    if (trips)
        printf(" %-24s %s", spread(trips).text, spread(ratios).text);
    putchar('\n');
    world_stop(pid);
}

static double time_sleepers(const char *role, long count, double empty_bytes)
{
    double *ticks = nullptr;
    int pid = start_load(role, count, "");
    for (int round = 0; round < ROUNDS; round++)
        arrput(ticks, tick_nsec(20000));
    if (number_in(ctl("status"), "tasks_and_timers") != count)
        give_up("not all tasks are asleep");
    /* The first save holds a copy of them all, until the next. */
    must("svcctl save && svcctl step && svcctl save");
    double bytes =
        proportional_bytes(pid) + proportional_bytes(number_in(ctl("status main"), "pid"));
    int fields = same(role, "sleep") ? 20 : 100;
    printf("%9ld %6d  %-24s %.0f\n", count, fields, spread(ticks).text,
           count ? (bytes - empty_bytes) / (double)count - fields : 0);
    world_stop(pid);
    return bytes;
}

static void time_svcctl(void)
{
    double *emit = nullptr, *call = nullptr;
    char *svcctl = BUILD_DIR "/svcctl";
    int pid = start_load("receive", 0, "");
    for (int i = 0; i < 200; i++) {
        arrput(emit, time_program((char *[]){ svcctl, "emit", "Bell", "n=1", nullptr }));
        arrput(call, time_program((char *[]){ svcctl, "call", "Ping", nullptr }));
    }
    printf("\nsvcctl emit, us  %s\nsvcctl call, us  %s\n", spread(emit).text, spread(call).text);
    world_stop(pid);
}

void bench_main(void)
{
    static const char *const loads[][2] = { { "send", "" },        { "signal", "" },
                                            { "wake", "" },        { "ring", "" },
                                            { "find", "in turn" }, { "find", "random" },
                                            { "near", "in turn" }, { "near", "random" } };
    printf("\n%-14s %9s  %-22s %-24s %s\n", "load", "count", "ns each", "pipe round trip, ns",
           "times as fast");
    for (size_t i = 0; i < COUNT(loads); i++)
        for (long count = 10000; count <= 1000000; count *= 10)
            time_each(loads[i][0], loads[i][1], count);
    printf("\n%9s %6s  %-24s %s\n", "asleep", "fields", "ns a tick",
           "bytes each beyond its fields");
    double empty_bytes = time_sleepers("sleep", 0, 0);
    for (long count = 10000; count <= 1000000; count *= 10)
        time_sleepers("sleep", count, empty_bytes);
    time_sleepers("heavy", 1000000, empty_bytes);
    time_svcctl();
}
