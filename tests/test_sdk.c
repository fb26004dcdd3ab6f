/* What worldd.h promises to a module. */
#include "suite.h"

static const char *run_checker(int population, int churn, int threads, const char *simd)
{
    put_test_schema();
    put_unit("checker", "checker",
             xasprintf("AutoStart=yes\nWatchdogSec=1min\nWrites=Count Extra Mark Tally\n"
                       "[Config]\nPopulation=%d\nChurn=%d",
                       population, churn));
    must("rm -rf w/state; WORLDD_SIMD=%s worldd --units w --ticks 26 --threads %d", simd, threads);
    ck_assert_int_eq(
        number_in(json_array_get(ctl("sql --state w/state 'SELECT turns FROM Tally'"), 0), "turns"),
        26);
    return text_in(ctl("hash --state w/state"), "hash");
}

/* From a few rows, through holes everywhere, to a world that is streamed past the cache. */
static const struct {
    int population, churn;
} worlds[] = { { 5, 3 }, { 5000, 3000 }, { 150000, 20 }, { 900000, 2000 } };

START_TEST(systems_match_a_model_on_any_cpu_and_thread_count)
{
    const char *hash = run_checker(worlds[_i].population, worlds[_i].churn, 1, "base");
    ck_assert_str_eq(run_checker(worlds[_i].population, worlds[_i].churn, 2, "avx2"), hash);
    ck_assert_str_eq(run_checker(worlds[_i].population, worlds[_i].churn, 4, "avx512"), hash);
}
END_TEST

#define EACH_RUNS "void wd_provision(wd *w) { wd_each(w, &s); }"

static const struct {
    const char *source, *says;
} mistakes[] = {
    { "WD_SYSTEM(s, WD_WRITE(float, Count, value)) {}\n" EACH_RUNS,
      "m.c:2: Count.value is i32 in the schema; change its type here to int32_t" },
    { "WD_SYSTEM(s, WD_READ(char[8], Label, text)) {}\n" EACH_RUNS, "to WD_STRING(8)" },
    { "WD_SYSTEM(s, WD_READ(int16_t, Extra, triple)) {}\n" EACH_RUNS, "to int16_t[3]" },
    { "\nWD_FIELDS(WD_WRITE(int32_t, Fixed, value));\nvoid wd_turn(wd *w) {}",
      "m.c:3: Fixed is not in the unit's Writes=; add Writes=Fixed to [Service] at " },
    { "WD_SYSTEM(s, WD_READ(int32_t, Count, valeu)) {}\n" EACH_RUNS, "did you mean \"value\"" },
    { "WD_SYSTEM(s, WD_WITH(Count), WD_WRITE(uint64_t, Tally, turns)) {}\n" EACH_RUNS,
      "make it a WD_PASS" },
    { "WD_SYSTEM(s, WD_WITH(Count), WD_WITHOUT(Count)) {}\n" EACH_RUNS, "it matches nothing" },
    { "WD_FIELDS(WD_READ(uint64_t, Tally, turns));\nvoid wd_up(wd *w) { wd_peek(w, 1024, Tally, "
      "turns); }",
      "give WD_WORLD" },
    { "WD_SYSTEM(s, WD_WITHOUT(Count)) {}\n" EACH_RUNS, "add WD_WITH" },
    { "void wd_provision(wd *w) { wd_spawn(w, \"Count\"); }",
      "wd_spawn cannot be called from wd_provision" },
    { "void wd_provision(wd *w) { wd_config_number(w, \"Rate\", 0); }",
      "m.service:6: Rate: \"fast\" is not a number" },
    { "void wd_provision(wd *w) { wd_asset(w, \"map\"); }", "add it to Assets=" },
    { "void wd_provision(wd *w) { wd_table a = wd_sql(w, \"SELECT 1\"); wd_sql(w, \"SELECT 2\"); "
      "wd_cell(w, a, 0, 0); }",
      "the result is gone" },
    { "void wd_provison(wd *w) {}", "has no hook" },
    { "void missing(void); void wd_turn(wd *w) { missing(); }", "undefined symbol: missing" },
};

static void compile(const char *source)
{
    put_test_schema();
    put("w/m.c", "%s\n", source);
    put("w/m.service", "[Service]\nModule=m.so\nWrites=Count Tally Extra "
                       "Label\nRestart=no\n[Config]\nRate=fast\n");
    must("cd w && cc -shared -fPIC -I\"$SOURCE/src/sdk\" m.c -o m.so");
}

static void start_compiled(const char *source, const char *says)
{
    compile(source);
    int pid = world_start("--paused");
    ASSERT_FAILS(1, says, "svcctl start m");
    ASSERT_STATE("m", "down", "failed");
    world_stop(pid);
}

START_TEST(mistakes_fail_provision_and_say_what_to_change)
{
    start_compiled(xasprintf("#include <worldd.h>\n%s", mistakes[_i].source), mistakes[_i].says);
}
END_TEST

static const struct {
    const char *source, *says;
} strangers[] = {
    { "int x;", "is not a worldd module" },
    { "const int wd_abi = 999;", "was built for ABI 999" },
};

START_TEST(other_libraries_are_refused)
{
    start_compiled(strangers[_i].source, strangers[_i].says);
}
END_TEST

static int start_thrifty(const char *more, const char *options)
{
    put_test_schema();
    put_unit("thrifty", "thrifty",
             xasprintf("AutoStart=yes\nWrites=Count Tally\nWatchdogSec=20s\n%s", more));
    return world_start("%s", options);
}

START_TEST(a_pass_resumes_where_it_stopped_even_after_a_restart)
{
    int pid = start_thrifty("Budget=700 iterations", "--paused");
    must("svcctl spawn --count 2500 Count && svcctl step 2");
    ck_assert_int_eq(query_number("SELECT sum(value) FROM Count"), 1400);
    world_stop(pid);
    pid = world_start("--paused");
    must("svcctl step 2");
    ck_assert_int_eq(query_number("SELECT count(*) FROM Count WHERE value = 1"), 2500);
    ck_assert_int_eq(query_number("SELECT turns FROM Tally"), 1);
    must("svcctl step");
    ck_assert_int_eq(query_number("SELECT sum(value) FROM Count"), 3200);
    world_stop(pid);
}
END_TEST

START_TEST(a_loop_gets_exactly_its_iterations)
{
    int pid = start_thrifty("Budget=500 iterations\n[Config]\nLoop=100000", "--paused");
    must("svcctl step");
    ck_assert_int_eq(query_number("SELECT drawn FROM Tally"), 500);
    world_stop(pid);
}
END_TEST

START_TEST(time_budgets_bind_in_real_time_and_not_in_steps)
{
    int pid = start_thrifty("Budget=1us\n[Config]\nLoop=3000000", "");
    WAIT_UNTIL(unit_number("thrifty", "overruns") > 0);
    must("svcctl pause");
    ck_assert_int_lt(query_number("SELECT drawn FROM Tally"), 3000000);
    must("svcctl step");
    ck_assert_int_eq(query_number("SELECT drawn FROM Tally"), 3000000);
    world_stop(pid);
}
END_TEST

START_TEST(an_interval_counts_world_time)
{
    int pid = start_thrifty("IntervalSec=250ms", "--paused");
    must("svcctl step 14");
    ck_assert_int_eq(unit_number("thrifty", "turns"), 0);
    must("svcctl step 586");
    ck_assert_int_eq(unit_number("thrifty", "turns"), 40);
    ck_assert_int_eq(query_number("SELECT drawn FROM Tally"), 250);
    world_stop(pid);
}
END_TEST

/* After= gives this tick's value; side by side gives the last tick's. */
static const struct {
    const char *order;
    int seen;
} orders[] = {
    { "After=counter", 3 }, { "Requires=counter", 3 }, { "Before=counter", 2 }, { "", 2 }
};

START_TEST(a_stage_reads_the_world_as_it_began)
{
    put_test_schema();
    put_unit("counter", "counter", "AutoStart=yes\nWrites=Count Tally Label");
    put_unit("witness", "witness",
             xasprintf("AutoStart=yes\nWrites=Seen\n[Unit]\n%s", orders[_i].order));
    int pid = world_start("--paused");
    must("svcctl step 3");
    ck_assert_int_eq(query_number("SELECT turns FROM Seen"), orders[_i].seen);
    world_stop(pid);
}
END_TEST

static int start_source(const char *source)
{
    compile(xasprintf("#include <string.h>\n#include <worldd.h>\n%s", source));
    int pid = world_start("--paused");
    must("svcctl spawn Extra Label && svcctl start m && svcctl step 3");
    return pid;
}

START_TEST(a_field_that_is_only_read_cannot_be_written_beside_one_that_is)
{
    int pid = start_source(
        xasprintf("%s(s, WD_WRITE(double, Extra, wide), WD_READ(uint8_t, Extra, small))\n"
                  "{ *wide = 1; *(volatile uint8_t *)small = 9; }\n" EACH_RUNS,
                  _i ? "WD_PASS" : "WD_SYSTEM"));
    ASSERT_HAS(unit_error("m"), "read-only column");
    world_stop(pid);
}
END_TEST

START_TEST(a_string_keeps_nothing_behind_its_end)
{
    int pid = start_source(
        "WD_FIELDS(WD_WRITE(WD_STRING(8), Label, text));\n"
        "void wd_turn(wd *w) { char *s = *wd_edit(w, 1024, Label, text);\n"
        "if (wd_tick(w) < 3) strcpy(s, wd_tick(w) == 1 ? \"hello\" : \"a\"); else s[1] = 'b'; }");
    ck_assert_str_eq(json_string_value(query("SELECT text FROM Label")), "ab");
    world_stop(pid);
}
END_TEST

static void put_carried(int population)
{
    put_test_schema();
    put_unit("carried", "carried",
             xasprintf("AutoStart=yes\nWatchdogSec=1min\nRestart=no\nWrites=Count Extra Label\n"
                       "[Config]\nPopulation=%d",
                       population));
}

START_TEST(rows_reach_the_bank_whole_in_small_and_large_worlds)
{
    int population = _i % 3 ? 560000 : 30000;
    put_carried(population);
    ASSERT_HAS(
        must("WORLDD_SIMD=%s worldd --units w --ticks 14 --threads %d --set carried.Holes=%d 2>&1",
             (const char *[]){ "avx512", "avx2", "base" }[_i / 3], 1 + _i / 6, _i % 3 == 2),
        xasprintf("checked %d", population));
}
END_TEST

START_TEST(an_overrun_in_a_large_world_is_caught)
{
    put_carried(550 * 1024);
    ASSERT_FAILS(1, "Count.value", "worldd --units w --ticks 12 --set carried.OverrunAt=10");
}
END_TEST

START_TEST(the_hash_does_not_tell_one_nan_from_another)
{
    const char *hashes[3];
    put("w/a.schema", "[Resource R]\nx=f64\n");
    put("w/a.service", "[Service]\nModule=a.so\nAutoStart=yes\nWrites=R\n");
    for (int i = 0; i < 3; i++) {
        put("a.c",
            "#include <math.h>\n#include <worldd.h>\nWD_FIELDS(WD_WRITE(double, R, x));\n"
            "void wd_turn(wd *w) { wd_set(w, WD_WORLD, R, x, %s); }",
            (const char *[]){ "NAN", "-NAN", "1" }[i]);
        must("rm -rf w/state; cc -shared -fPIC -I\"$SOURCE/src/sdk\" a.c -o w/a.so && worldd "
             "--units w --ticks 1");
        hashes[i] = text_in(ctl("hash --state w/state"), "hash");
    }
    ck_assert_str_eq(hashes[0], hashes[1]);
    ck_assert_str_ne(hashes[0], hashes[2]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_hash_does_not_tell_one_nan_from_another);
    tcase_add_loop_test(tests, rows_reach_the_bank_whole_in_small_and_large_worlds, 0, 9);
    tcase_add_test(tests, an_overrun_in_a_large_world_is_caught);
    tcase_add_loop_test(tests, a_field_that_is_only_read_cannot_be_written_beside_one_that_is, 0,
                        2);
    tcase_add_test(tests, a_string_keeps_nothing_behind_its_end);
    ADD_ROWS(tests, systems_match_a_model_on_any_cpu_and_thread_count, worlds);
    ADD_ROWS(tests, mistakes_fail_provision_and_say_what_to_change, mistakes);
    ADD_ROWS(tests, other_libraries_are_refused, strangers);
    tcase_add_test(tests, a_pass_resumes_where_it_stopped_even_after_a_restart);
    tcase_add_test(tests, a_loop_gets_exactly_its_iterations);
    tcase_add_test(tests, time_budgets_bind_in_real_time_and_not_in_steps);
    tcase_add_test(tests, an_interval_counts_world_time);
    ADD_ROWS(tests, a_stage_reads_the_world_as_it_began, orders);
}
