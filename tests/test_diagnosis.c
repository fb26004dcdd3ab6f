/* Finding out why something is down or slow. */
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "suite.h"

static int start_counter(const char *more)
{
    put_test_schema();
    put_unit("counter", "counter", xasprintf("Writes=Count Tally Label\n%s", more));
    int pid = world_start("--paused");
    must("svcctl spawn --prefab counter --count 10 && svcctl start counter");
    return pid;
}

START_TEST(a_crash_shows_its_signal_tick_system_and_line)
{
    int pid = start_counter(
        "RestartSec=0\n[Unit]\nStartLimitIntervalSec=0\n[Config]\nCrime=segfault\nAt=-1\nRows=10");
    must("svcctl step 12");
    WAIT_UNTIL(unit_is("counter", "up"));
    json_t *deaths = json_object_get(ctl("status counter"), "deaths"),
           *last = json_array_get(deaths, 7);
    ck_assert_uint_eq(json_array_size(deaths), 8);
    ck_assert_str_eq(text_in(last, "signal"), "SIGSEGV");
    ck_assert_str_eq(text_in(last, "system"), "count");
    ck_assert_int_eq(number_in(last, "tick"), 12);
    long line = strtol(must("grep -n 'The line of the crash' \"$SOURCE/tests/modules/counter.c\""),
                       nullptr, 10);
    ASSERT_HAS(must("svcctl status counter"), xasprintf("counter.c:%ld)", line));
    ASSERT_HAS(json_string_value(json_array_get(json_object_get(last, "backtrace"), 0)),
               "crash_somehow");
    world_stop(pid);
}
END_TEST

START_TEST(a_hang_shows_where_it_was)
{
    int pid = start_counter("Restart=no\nWatchdogSec=200ms\n[Config]\nCrime=loop\nAt=1\nRows=10");
    must("svcctl step");
    WAIT_UNTIL(unit_is("counter", "down"));
    ASSERT_HAS(must("svcctl status counter; true"), "in turn, system count: watchdog");
    ASSERT_HAS(must("svcctl logs counter"), "counter.c:");
    world_stop(pid);
}
END_TEST

static bool status_names(const char *key, const char *unit)
{
    const char *name = json_string_value(json_array_get(json_object_get(ctl("status"), key), 0));
    return name && same(name, unit);
}

START_TEST(status_and_logs_answer_and_name_a_service_that_hangs_or_floods)
{
    put_actor("hung", "AutoStart=yes\nWatchdogSec=1h");
    put_actor("loud", "AutoStart=yes\nWatchdogSec=1h");
    put_actor("quiet", "AutoStart=yes\nWatchdogSec=1h\n[Config]\nGreeting=a rare word");
    int pid = world_start("%s", "");
    put("hung.turn.stuck", "%s", "");
    WAIT_UNTIL(status_names("waiting_for", "hung.service"));
    ASSERT_HAS(must("svcctl get world && svcctl status hung"), "running for");
    WAIT_UNTIL(strstr(must("svcctl logs hung"), "holding up the tick"));
    must("touch loud.turn.flood && rm hung.turn.stuck");

    WAIT_UNTIL(strstr(must("svcctl logs -n 300 loud"), "dropped"));
    ck_assert(status_names("flooding", "loud.service"));
    ck_assert_uint_le(json_array_size(ctl("logs loud")), 1000);
    ASSERT_HAS(must("svcctl logs"), "a rare word");
    world_stop(pid);
}
END_TEST

START_TEST(a_reader_that_never_reads_the_log_does_not_stall_the_tick)
{
    put_actor("loud@", "WatchdogSec=1h");
    must("mkfifo pipe && touch loud@1.turn.flood loud@2.turn.flood loud@3.turn.flood");
    int reader = open("pipe", O_RDWR | O_CLOEXEC),
        pid = launch("exec worldd --units w --paused 2>pipe");
    WAIT_UNTIL(run("svcctl start loud@1 loud@2 loud@3").status == 0);
    ck_assert_int_eq(number_in(ctl("step 5"), "tick"), 5);
    world_stop(pid);
    close(reader);
}
END_TEST

START_TEST(logs_follow_and_keep_text_as_text)
{
    put_actor("a", "[Config]\nGreeting=\033[2Jred\nGreting=typo");
    int pid = world_start("--paused");
    int follower = launch("exec svcctl logs -f a >followed 2>&1");
    ASSERT_FAILS(0, "did not read Greting= in its provision; did you mean \"Greeting\"?",
                 "svcctl start a");
    WAIT_UNTIL(file_exists("followed") && strstr(slurp("followed", nullptr), ": up"));
    must("svcctl stop a");
    WAIT_UNTIL(strstr(slurp("followed", nullptr), ": stopped"));
    world_stop(pid);
    reap(follower);
    ASSERT_HAS(slurp("followed", nullptr), "\\x1b[2Jred");
    ASSERT_LACKS(slurp("log", nullptr), "\033");
}
END_TEST

START_TEST(the_watchdog_waits_for_a_debugger)
{
    int pid = start_counter("WatchdogSec=300ms");
    pid_t worker = (pid_t)unit_number("counter", "pid");
    ck_assert_int_eq(ptrace(PTRACE_ATTACH, worker, nullptr, nullptr), 0);
    ck_assert_int_eq(waitpid(worker, nullptr, 0), worker);
    int step = launch("svcctl step >/dev/null");
    WAIT_UNTIL(json_integer_value(json_object_get(ctl("status counter"), "in_turn_usec")) > 700000);
    ptrace(PTRACE_DETACH, worker, nullptr, nullptr);
    ck_assert_int_eq(reap(step), 0);
    ck_assert_int_eq(unit_number("counter", "turns"), 1);
    ck_assert_int_eq(unit_number("counter", "pid"), worker);
    world_stop(pid);
}
END_TEST

START_TEST(top_lists_services_and_their_systems)
{
    must("svcctl init w");
    int pid = world_start("%s", "");
    const char *frame = must("svcctl top");
    ASSERT_HAS(frame, "BUDGET  OVERRUNS  MEMORY  RESTARTS");
    ASSERT_HAS(frame, "\n  soak ");
    ASSERT_HAS(frame, " 2ms ");
    world_stop(pid);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_crash_shows_its_signal_tick_system_and_line);
    tcase_add_test(tests, a_hang_shows_where_it_was);
    tcase_add_test(tests, status_and_logs_answer_and_name_a_service_that_hangs_or_floods);
    tcase_add_test(tests, a_reader_that_never_reads_the_log_does_not_stall_the_tick);
    tcase_add_test(tests, logs_follow_and_keep_text_as_text);
    tcase_add_test(tests, the_watchdog_waits_for_a_debugger);
    tcase_add_test(tests, top_lists_services_and_their_systems);
}
