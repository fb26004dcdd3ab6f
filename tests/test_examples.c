/* The example worlds. */
#include <signal.h>

#include "suite.h"

START_TEST(weather_stops_and_starts_while_the_tick_goes_on)
{
    must("svcctl init w");
    int pid = world_start("--rate 200");
    must("svcctl stop weather");
    ASSERT_STATE("crops", "down", "dependency");
    int64_t tick = world_tick(), turns = unit_number("weather", "turns");
    WAIT_UNTIL(world_tick() > tick + 3);
    ck_assert_int_eq(unit_number("weather", "turns"), turns);
    must("svcctl start weather && svcctl is-active crops && svcctl restart weather");
    turns = unit_number("crops", "turns");
    WAIT_UNTIL(unit_number("crops", "turns") > turns + 3);

    tick = number_in(ctl("pause"), "tick");
    const char *hash = world_hash();
    world_stop(pid);
    pid = world_start("--paused");
    ck_assert_str_eq(world_hash(), hash);
    ck_assert_int_eq(world_tick(), tick);
    world_stop(pid);
}
END_TEST

static const char *village_hash(const char *runs)
{
    must("rm -rf w/state; v='worldd --units w --set crops.Fields=100'; %s", runs);
    return text_in(ctl("hash --state w/state"), "hash");
}

START_TEST(the_same_seed_gives_the_same_village)
{
    must("svcctl init w");
    const char *hash = village_hash("$v --ticks 3000 --seed 1 --threads 1");
    ck_assert_str_eq(village_hash("WORLDD_SIMD=base $v --ticks 3000 --seed 1 --threads 4"), hash);
    ck_assert_str_eq(village_hash("$v --ticks 1001 --seed 1 && $v --ticks 1999"), hash);
    ck_assert_str_ne(village_hash("$v --ticks 3000 --seed 2"), hash);
}
END_TEST

START_TEST(fronts_move_seasons_turn_and_crops_need_rain)
{
    must("svcctl init w");
    int pid = world_start("--paused");
    must("svcctl step 10");
    double x = json_number_value(query("SELECT x FROM Front WHERE entity = 1024"));
    must("svcctl step 600");
    ck_assert_double_gt(json_number_value(query("SELECT x FROM Front WHERE entity = 1024")),
                        x + 10);
    must("svcctl step 4200");
    double wet = json_number_value(query("SELECT avg(growth) FROM Crop"));
    must("svcctl step 7000");
    ck_assert_str_eq(json_string_value(query("SELECT season FROM Calendar")), "summer");
    world_stop(pid);

    /* The same world, with a climate in which it never rains. */
    put_unit("clerk", "clerk",
             "[Unit]\nBefore=weather\n[Config]\nFirst=CREATE TABLE climate AS WITH RECURSIVE "
             "m(month) AS (SELECT 1 UNION ALL "
             "SELECT month + 1 FROM m WHERE month < 12) SELECT month, 15 temperature, 9 "
             "daily_range, 2 fronts_per_day, "
             "0 front_rain, 190 wind_east, 0 wind_north FROM m");
    must("rm -r w/state && mv w/weather.service weather && mv w/clerk.service w/weather.service && "
         "worldd --units w --ticks 0 --set weather.Before= --set crops.AutoStart=no --set "
         "weather.AutoStart=yes && mv weather w/weather.service");
    pid = world_start("--paused");
    must("svcctl step 4810");
    ck_assert_double_lt(json_number_value(query("SELECT avg(growth) FROM Crop")), wet * 0.9);
    world_stop(pid);
}
END_TEST

enum { SWARM = 50000, WORKER_KILLS = 100, DAEMON_KILLS = 20 };

static int start_swarm(int threads)
{
    return world_start("--rate 2000 --threads %d --set swarm.Count=%d --set swarm.RestartSec=1ms "
                       "--set swarm.StartLimitIntervalSec=0",
                       threads, SWARM);
}

/* Lets a random time pass, so that kills land anywhere in a turn, a commit or a save. */
static void dawdle(uint64_t *seed, usec_t most)
{
    usec_t until = clock_usec() + random_below(seed, most);
    while (clock_usec() < until)
        continue;
}

START_TEST(the_swarm_keeps_the_baselines_sums_through_kills)
{
    uint64_t seed = (uint64_t)_i;
    must("svcctl init w --example swarm");
    put("w/world.conf", "[World]\nSaveIntervalSec=10ms\nSaveRateMax=1G\n");
    int pid = start_swarm(_i);
    for (int kills = 1; kills <= WORKER_KILLS; kills++) {
        json_t *status;
        WAIT_UNTIL(same(text_in(status = ctl("status swarm"), "state"), "up"));
        dawdle(&seed, 8 * USEC_PER_MSEC);
        kill((pid_t)number_in(status, "pid"), SIGKILL);
        WAIT_UNTIL(unit_number("swarm", "restarts") > number_in(status, "restarts"));
        if (kills % (WORKER_KILLS / DAEMON_KILLS) == 0) {
            dawdle(&seed, 20 * USEC_PER_MSEC);
            kill(pid, SIGKILL);
            reap(pid);
            pid = start_swarm(_i);
        }
    }
    must("svcctl pause");
    ck_assert_int_gt(query_number("SELECT steps FROM Swarm"), WORKER_KILLS / 4);
    ck_assert(swarm_matches_baseline(SWARM));
    world_stop(pid);
}
END_TEST

/* The large one is relayed through a shelf. */
START_TEST(holes_in_the_swarm_change_nothing_for_the_rest)
{
    static const char sums[] =
        "svcctl sql 'SELECT count(*), sum(id * (entity %% 9)), sum(hp), sum(seed) FROM Cell JOIN "
        "Health "
        "USING (entity) JOIN Brain USING (entity) WHERE entity %% 7 OR entity > 30000'";
    const char *got[2];
    must("svcctl init w --example swarm");
    setenv("WORLDD_SIMD", (const char *[]){ "base", "avx2", "avx512" }[_i % 3], true);
    for (int holes = 0; holes < 2; holes++) {
        must("rm -rf w/state");
        int pid = world_start("--paused --set swarm.WatchdogSec=1min --set swarm.Count=%d",
                              _i / 3 ? 400000 : 40000);
        must("svcctl step 5 && %s svcctl despawn $(seq 1029 7 30000) && svcctl step 70",
             holes ? "" : ":");
        got[holes] = must(sums);
        world_stop(pid);
    }
    ck_assert_str_eq(got[1], got[0]);
}
END_TEST

START_TEST(crops_are_planted_on_call_and_flattened_by_a_storm)
{
    must("svcctl init w");
    int pid = world_start("--paused");
    ASSERT_FAILS(1, "outside the valley", "svcctl call Plant x=-1");
    int64_t plant = number_in(ctl("call Plant kind=barley x=10 y=20"), "reply");
    must("svcctl set %ld Crop.growth=0.8 && svcctl call WeatherChanged sky=rain &&"
         "svcctl call WeatherChanged sky=storm",
         plant);
    ck_assert_int_eq(query_number("SELECT CAST(round(growth * 100) AS INT) FROM Crop "
                                  "WHERE entity = %ld AND kind = 'barley'",
                                  plant),
                     72);
    world_stop(pid);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, holes_in_the_swarm_change_nothing_for_the_rest, 0, 6);
    tcase_add_test(tests, crops_are_planted_on_call_and_flattened_by_a_storm);
    tcase_add_test(tests, weather_stops_and_starts_while_the_tick_goes_on);
    tcase_add_test(tests, the_same_seed_gives_the_same_village);
    tcase_add_test(tests, fronts_move_seasons_turn_and_crops_need_rain);
    tcase_add_loop_test(tests, the_swarm_keeps_the_baselines_sums_through_kills, 1, 3);
}
