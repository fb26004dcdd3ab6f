/* The engine beyond the plain swarm, each beside its peer, with default settings and the answers
 * checked. $ENTT names a folder that has entt/entt.hpp; $PART picks one part. */
#include "../modules/loads.h"
#include "bench.h"

enum { ROUNDS = 5, MILLION = 1000000, SWARM = 1048576 };

static void put_load(const char *name, const char *role, long count, const char *writes)
{
    put(xasprintf("w/%s.service", name),
        "[Service]\nModule=%s/tests/modules/loads.so\nAutoStart=yes\nWatchdogSec=1min\n"
        "Writes=Place Pace Life Foe Burning Diary Sum %s\n[Config]\nRole=%s\nCount=%ld\n",
        BUILD_DIR, writes, role, count);
    must("cat \"$SOURCE/tests/modules/loads.schema\" >w/loads.schema");
}

static int start_load(const char *role, long count)
{
    scratch_enter();
    put_load("load", role, count, "");
    return world_start("--paused --threads 1");
}

static void finish_load(int pid, int64_t expected)
{
    must("svcctl stop load");
    if (query_number("SELECT value FROM Sum") != expected)
        give_up("the sum is %ld, not %ld", query_number("SELECT value FROM Sum"), expected);
    world_stop(pid);
}

static double world_bytes(int pid, const char *unit)
{
    return proportional_bytes(pid) + proportional_bytes(number_in(ctl("status %s", unit), "pid"));
}

static json_t *plain_load(const char *role, long count, long steps)
{
    return json_loads(must("\"$BUILD/tests/bench/loads-baseline\" %s %ld %ld", role, count, steps),
                      0, nullptr);
}

static void time_load(const char *role, long count, long steps)
{
    double *ours = nullptr, *theirs = nullptr;
    int pid = start_load(role, count);
    step_usec(20);
    for (int round = 0; round < ROUNDS; round++) {
        arrput(theirs,
               json_number_value(json_object_get(plain_load(role, count, steps), "step_us")));
        arrput(ours, step_usec(steps));
    }
    print_pair(
        xasprintf("%s, %ld, %.0f MiB; plain C, us", role, count, world_bytes(pid, "load") / MIB),
        ours, theirs, false);
    finish_load(pid, number_in(plain_load(role, count, 20 + ROUNDS * steps), "sum"));
}

static void time_loads(void)
{
    for (long count = MILLION / 10; count <= MILLION; count *= 10) {
        time_load("mixed", count, 500L * MILLION / count);
        time_load("rare", count, 500L * MILLION / count);
        time_load("random", count, 10L * MILLION / count);
        time_load("churn", count, 30L * MILLION / count);
    }
}

static double turn_nsec(void)
{
    return (double)number_in(ctl("status load"), "turn_nsec");
}

static void time_operations(void)
{
    static const char *const names[] = { "spawn", "random get", "add", "remove", "despawn" };
    double *ours[COUNT(names)] = {}, *theirs[COUNT(names)] = {}, *in_turn[COUNT(names)] = {};
    int pid = start_load("cycle", MILLION);
    if (getenv("ENTT"))
        must("c++ -std=c++23 -O3 -march=native -DNDEBUG -I\"$ENTT\" "
             "\"$SOURCE/tests/bench/cycle-entt.cpp\" -o entt");
    step_usec(COUNT(names));
    for (int round = 0; round < ROUNDS; round++) {
        json_t *entt = getenv("ENTT") ? json_loads(must("./entt"), 0, nullptr) : nullptr;
        for (size_t i = 0; i < COUNT(names); i++) {
            double calls = MILLION * (i == 1 ? GETS_EACH : 1), before = turn_nsec();
            arrput(ours[i], step_usec(1) * 1000 / calls);
            arrput(in_turn[i], (turn_nsec() - before) / calls);
            arrput(theirs[i], json_number_value(json_array_get(entt, i)));
        }
    }
    for (size_t i = 0; i < COUNT(names); i++)
        print_pair(xasprintf("%s (%.1f in the turn); EnTT, ns", names[i], median(in_turn[i])),
                   ours[i], theirs[i], false);
    finish_load(pid, (3L + GETS_EACH) * MILLION * (ROUNDS + 1));
}

/* The least that a call on an entity does. */
static void time_id_check(void)
{
    double *nsec = nullptr;
    int pid = start_load("alive", MILLION);
    for (int round = 0; round < ROUNDS; round++)
        arrput(nsec, step_usec(10) * 1000 / MILLION);
    printf("%-42s %s\n", "wd_alive, ns", spread(nsec).text);
    finish_load(pid, 10L * MILLION * ROUNDS);
}

static void time_few_changes(const char *role)
{
    enum { STEPS = 50000 };
    double *usec[2] = {};
    char *sockets[2];
    int pids[2];
    for (int large = 0; large < 2; large++) {
        pids[large] = start_load(role, large ? MILLION : 1000);
        sockets[large] = realpath("socket", nullptr);
        step_usec(STEPS);
    }
    for (int turn = 0; turn < 2 * ROUNDS; turn++) {
        setenv("WORLDD_SOCKET", sockets[turn % 2], true);
        arrput(usec[turn % 2], step_usec(STEPS));
    }
    for (int large = 0; large < 2; large++) {
        setenv("WORLDD_SOCKET", sockets[large], true);
        finish_load(pids[large], 10L * STEPS * (ROUNDS + 1));
    }
    print_pair(
        xasprintf("%s 10 changes in 1M; in 1,000, us", same(role, "few") ? "the same" : role),
        usec[1], usec[0], false);
}

static void time_empty_turns(void)
{
    double *ours = nullptr, *pipes = nullptr;
    scratch_enter();
    for (int i = 0; i < 100; i++)
        put(xasprintf("w/s%d.service", i),
            "[Service]\nModule=%s/tests/modules/idler.so\nAutoStart=yes\n", BUILD_DIR);
    int pid = world_start("--paused");
    for (int round = 0; round < ROUNDS; round++) {
        arrput(pipes, pipe_round_trip_nsec());
        arrput(ours, step_usec(2000) * 10);
    }
    if (number_in(ctl("status s99"), "turns") != 2000L * ROUNDS)
        give_up("a service missed turns");
    print_pair("an empty turn of 100; a pipe, ns", ours, pipes, false);
    world_stop(pid);
}

static void time_against_swarm(const char *what, long live, int threads)
{
    double *ours = nullptr, *theirs = nullptr;
    step_usec(20);
    for (int round = 0; round < ROUNDS; round++) {
        arrput(theirs, swarm_baseline_usec(live, 200, threads));
        arrput(ours, step_usec(400));
    }
    print_pair(xasprintf("%s, %d thread%s; baseline, us", what, threads, threads > 1 ? "s" : ""),
               ours, theirs, false);
}

static char *first_rows(void)
{
    return must(
        "svcctl sql --csv 'SELECT * FROM Cell JOIN Health USING (entity) JOIN Brain USING (entity) "
        "WHERE entity < 20000'");
}

static void time_holes(int threads)
{
    scratch_enter();
    must("svcctl init w --example swarm");
    put_load("zap", "holes", SWARM, "Position Velocity Health Combat Needs Brain Cell");
    int pid = world_start("--paused --threads %d --set swarm.Count=%d", threads, SWARM);
    must("svcctl step 41 && svcctl stop zap");
    time_against_swarm("10% holes", query_number("SELECT count(*) FROM Cell"), threads);
    put("holed", "%s", first_rows());
    int64_t steps = query_number("SELECT steps FROM Swarm");
    world_stop(pid);

    /* Those that are left must be as they are in a swarm with no holes. */
    must("rm -r w/state w/zap.service");
    pid = world_start("--paused --set swarm.Count=20000");
    step_usec(steps);
    put("whole", "%s", first_rows());
    must("test $(grep -cFxf whole holed) = $(wc -l <holed)");
    world_stop(pid);
}

static void time_seven_services(int threads)
{
    static const char *const names[] = {
        "think", "steer", "move", "locate", "tire", "hurt", "heal"
    };
    scratch_enter();
    must("svcctl init w --example swarm && mv w/swarm.service .");
    for (size_t i = 0; i < COUNT(names); i++)
        put(xasprintf("w/%s.service", names[i]), "%s\nCount=%d\nOnly=%s\n[Unit]\nAfter=%s\n",
            slurp("swarm.service", nullptr), i ? 0 : SWARM, names[i], i ? names[i - 1] : "");
    int pid = world_start("--paused --threads %d", threads);
    time_against_swarm("seven services", SWARM, threads);
    if (!swarm_matches_baseline(SWARM))
        give_up("the seven services' sums differ from the baseline's");
    world_stop(pid);
}

static void time_save_start(void)
{
    double *with_save = nullptr, *ordinary = nullptr;
    scratch_enter();
    must("svcctl init w --example swarm");
    int pid = world_start("--paused --set swarm.Count=%d", SWARM);
    for (int round = -1; round < ROUNDS; round++) {
        arrput(ordinary, step_usec(200));
        arrput(with_save, arrlast(ordinary) + (double)number_in(ctl("status"), "save_copy_usec"));
    }
    arrdel(ordinary, 0);
    arrdel(with_save, 0);
    print_pair("a tick and a save's copy; a tick, us", with_save, ordinary, false);
    world_stop(pid);
}

static void time_idling(void)
{
    scratch_enter();
    must("svcctl init w");
    int pid = world_start("--paused");
    for (int running = 0; running < 2; running++) {
        double before = family_cpu_nsec(pid);
        must("sleep 3");
        printf("the village, %s: %.3f%% of a core\n", running ? "at 60 Hz" : "paused",
               (family_cpu_nsec(pid) - before) / 3e7);
        must("svcctl resume");
    }
    world_stop(pid);
}

void bench_main(void)
{
    print_pair_titles();
    for (int threads = 1; threads <= 2 && wants_part("holes"); threads++)
        time_holes(threads);
    for (int threads = 1; threads <= 2 && wants_part("seven"); threads++)
        time_seven_services(threads);
    if (wants_part("operations")) {
        time_operations();
        time_id_check();
    }
    if (wants_part("empty"))
        time_empty_turns();
    if (wants_part("few")) {
        time_few_changes("few");
        time_few_changes("any");
    }
    if (wants_part("save"))
        time_save_start();
    if (wants_part("loads"))
        time_loads();
    if (wants_part("idle"))
        time_idling();
}
