/* A service that goes wrong in the middle of a turn leaves no trace, and stops nobody else. */
#include <signal.h>
#include <sys/mman.h>

#include "ecs/arena.h"
#include "suite.h"

static const struct crime {
    const char *crime, *says;
} crimes[] = {
    { "segfault", "SIGSEGV (Segmentation fault) in system count" },
    { "abort", "SIGABRT" },
    { "exit", "exited with status 0" },
    { "kill", "SIGKILL" },
    { "loop", "WatchdogSec=" },
    { "overflow", "SIGSEGV" },
    { "run-off", "the end of " },
    { "one-too-far", "past the end of the column Count.value" },
    { "pass-too-far", "past the end of the column Count.value" },
    { "read-only", "read-only column" },
    { "scribble", "control block" },
    { "scribble-zero", "control block" },
    { "scribble-all", "" },
    { "fail", "gave up at 5" },
    { "bad-enum", "Label.mood: 2 is not a value" },
    { "long-text", "takes 9 bytes" },
    { "raw-text", "longer than 8 bytes" },
    { "foreign-spawn", "add Writes=Fixed" },
    { "unknown-name", "did you mean \"Label\"" },
    { "sql-in-turn", "wd_sql cannot be called from wd_turn" },
#ifndef __SANITIZE_ADDRESS__
    { "eat-memory", "MemoryMax=" },
#endif
};

static const struct crime lua_crimes[] = {
    { "error", ": boom" },
    { "segfault", "SIGSEGV (Segmentation fault) in system count" },
    { "abort", "SIGABRT" },
    { "exit", "exited with status 0" },
    { "loop", "WatchdogSec=" },
    { "overflow", "stack overflow" },
    { "one-too-far", "Count.value has no [" },
    { "row-zero", "Count.value has no [0]; it goes from 1 to" },
    { "run-off", "Count.value has no [" },
    { "read-only", "Fixed.value is read-only here" },
    { "too-large", "Count.value: 2147483648 is out of range" },
    { "fraction", "Count.value: \"0.5\"" },
    { "spawn-in-system", "wd.spawn cannot be called from a wd.system" },
    { "fail", "gave up at 5" },
    { "bad-enum", "Label.mood: \"crass\"" },
    { "long-text", "takes 9 bytes" },
    { "foreign-spawn", "add Writes=Fixed" },
    { "unknown-name", "did you mean \"value\"" },
    { "swallowed", "did you mean \"Label\"" },
    { "in-coroutine", "did you mean \"Label\"" },
    { "sql-in-turn", "wd.sql cannot be called from a turn" },
    { "kept-row", "outside the call" },
    { "kept-column", "outside the call" },
#ifndef __SANITIZE_ADDRESS__
    { "eat-memory", "MemoryMax=" },
#endif
};

#define IN_LUA "Module=" SOURCE_DIR "/tests/modules/counter.lua\n"

static int start_counter(const char *crime, int rows, const char *more, const char *options)
{
    put_test_schema();
    put_unit(
        "counter", "counter",
        xasprintf("Writes=Count Tally Extra "
                  "Label\nMemoryMax=64M\nWatchdogSec=%s\n%s\n[Config]\nCrime=%s\nAt=5\nRows=%d",
                  same(crime, "loop") ? "300ms" : "20s", more, crime, rows));
    put_unit("witness", "witness",
             "Writes=Seen\nAutoStart=yes\nWatchdogSec=20s\n[Unit]\nAfter=counter");
    int pid = world_start("--paused %s", options);
    must("svcctl spawn --prefab counter --count %d && svcctl start counter", rows);
    return pid;
}

/* The large world is split across threads, and its turns are published through a shelf. */
START_TEST(a_failed_turn_leaves_no_trace)
{
    size_t row = (size_t)_i / 2;
    bool lua = row >= COUNT(crimes);
    const struct crime *crime = lua ? &lua_crimes[row - COUNT(crimes)] : &crimes[row];
    int pid = start_counter(crime->crime, _i % 2 ? 300000 : 3000,
                            lua ? IN_LUA "Restart=no" : "Restart=no",
                            _i % 2 ? "--threads 2" : "--threads 1");
    must("svcctl step 4");
    const char *before = world_hash();
    must("svcctl step 3");
    WAIT_UNTIL(unit_is("counter", "down"));
    ASSERT_HAS(unit_error("counter"), crime->says);
    ck_assert_str_eq(world_hash(), before);
    ck_assert_int_eq(unit_number("counter", "turns"), 4);
    ck_assert_int_eq(unit_number("witness", "turns"), 7);
    world_stop(pid);
}
END_TEST

START_TEST(a_crash_costs_one_turn_and_none_of_its_random_draws)
{
    int pid = start_counter("segfault", 3000, _i ? IN_LUA "RestartSec=0" : "RestartSec=0", "");
    must("svcctl step 11");
    ck_assert_int_eq(unit_number("counter", "restarts"), 1);
    ck_assert_int_eq(query_number("SELECT count(*) FROM Count WHERE value = 11"), 3000);
    const char *with_crash = world_hash();
    world_stop(pid);

    must("rm -r w/state");
    pid = start_counter("segfault", 3000, "", "--set counter.At=0");
    must("svcctl step 10");
    ck_assert_str_eq(world_hash(), with_crash);
    world_stop(pid);
}
END_TEST

/* Between turns, a module's own thread could reach whatever is writable. */
START_TEST(a_module_with_threads_has_no_bank_open_between_turns)
{
    int pid = start_counter("none", 300000, "", "--set counter.Thread=yes --set counter.At=0");
    must("svcctl step 6");
    ck_assert_int_eq(query_number("SELECT min(value) FROM Count"), 7);
    ASSERT_LACKS(must("awk '$2 ~ /w/' /proc/%d/maps", (int)unit_number("counter", "pid")),
                 "worldd-shelves");
    world_stop(pid);
}
END_TEST

static bool has_huge_pages(void)
{
    struct arena arena;
    struct error err;
    ck_assert_int_eq(arena_create(&arena, memfd_create("probe", 0), HUGE_PAGE, 0, &err), 0);
    bool huge = memory_make_huge(arena.fd, 0, arena.base);
    arena_close(&arena);
    return huge;
}

/* The last turn's columns are published now, if they are on a shelf. This tries each bank with
 * protection keys, without them, and with a thread of the module's own. */
START_TEST(the_published_bank_cannot_be_written)
{
    int turns = 8 + _i % 2;
    setenv("WORLDD_SIMD", _i / 2 == 1 ? "base" : "", true);
    int pid = start_counter("last-turn", 300 * 1024, "Restart=no",
                            xasprintf("--threads 2 --set counter.Thread=%s --set counter.At=%d",
                                      _i / 2 == 2 ? "yes" : "no", turns + 1));
    int64_t last = query_number("SELECT max(entity) FROM Count");
    must("svcctl step %d", turns);
    const char *before = must("svcctl get %ld", last);
    must("svcctl step");
    if (has_huge_pages()) {
        WAIT_UNTIL(unit_is("counter", "down"));
        ASSERT_HAS(unit_error("counter"), "SIGSEGV");
        ck_assert_str_eq(must("svcctl get %ld", last), before);
    }
    world_stop(pid);
}
END_TEST

START_TEST(a_stopped_worker_counts_as_hung)
{
    int pid = start_counter("none", 10, "Restart=no\nWatchdogSec=200ms", "");
    kill((pid_t)unit_number("counter", "pid"), SIGSTOP);
    must("svcctl step 2");
    WAIT_UNTIL(unit_is("counter", "down"));
    ASSERT_HAS(unit_error("counter"), "watchdog");
    world_stop(pid);
}
END_TEST

START_TEST(workers_die_with_the_daemon)
{
    int pid = start_counter("none", 10, "", "");
    int worker = (int)unit_number("counter", "pid");
    kill(pid, SIGKILL);
    reap(pid);
    WAIT_UNTIL(run("grep -q '^State:.[^Z]' /proc/%d/status", worker).status != 0);
    ck_assert_int_ne(run("svcctl status").status, 0);
}
END_TEST

START_TEST(the_memory_limit_refuses_a_change_whole)
{
    put_test_schema();
    put("w/world.conf", "[World]\nMemoryMax=2M\n");
    int pid = world_start("--paused");
    must("svcctl spawn --count 200000 Count");
    const char *before = world_hash();
    ASSERT_FAILS(1, "MemoryMax=", "svcctl spawn --count 200000 Count Fixed");
    ck_assert_str_eq(world_hash(), before);
    must("svcctl spawn --count 200000 Fixed");

    world_stop(pid);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_failed_turn_leaves_no_trace, 0,
                        2 * (COUNT(crimes) + COUNT(lua_crimes)));
    tcase_add_loop_test(tests, a_crash_costs_one_turn_and_none_of_its_random_draws, 0, 2);
    tcase_add_test(tests, a_module_with_threads_has_no_bank_open_between_turns);
    tcase_add_loop_test(tests, the_published_bank_cannot_be_written, 0, 6);
    tcase_add_test(tests, a_stopped_worker_counts_as_hung);
    tcase_add_test(tests, workers_die_with_the_daemon);
    tcase_add_test(tests, the_memory_limit_refuses_a_change_whole);
}
