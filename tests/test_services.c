/* Starting, stopping and failing, with real workers. */
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "suite.h"

static void await_trace(const char *line)
{
    WAIT_UNTIL(file_exists("trace") && strstr(slurp("trace", nullptr), line));
}

START_TEST(hooks_run_in_order_and_populate_runs_once)
{
    put_actor("a", "");
    put_actor("b", "[Unit]\nRequires=a");
    int pid = world_start("--paused");
    ASSERT_STATE("b", "down", "never-started");
    must("svcctl start b");
    ck_assert_str_eq(take_trace(), "a:provision a:populate a:up b:provision b:populate b:up");
    world_stop(pid);
    ck_assert_str_eq(take_trace(), "b:down b:deinit a:down a:deinit");
    pid = world_start("--paused");
    ck_assert_str_eq(take_trace(), "a:provision a:up b:provision b:up");
    must("svcctl stop b");
    ASSERT_STATE("a", "down", "stopped");
    world_stop(pid);
}
END_TEST

START_TEST(stop_and_fail_outlast_the_daemon_and_auto_start)
{
    put_actor("a", "AutoStart=yes");
    put_actor("b", "AutoStart=yes");
    int pid = world_start("--paused");
    must("svcctl stop a && svcctl fail b -m 'bad data'");
    ck_assert_str_eq(unit_error("b"), "failed by hand: bad data");
    kill(pid, SIGKILL);
    reap(pid);
    pid = world_start("--paused");
    ASSERT_STATE("a", "down", "stopped");
    ASSERT_STATE("b", "down", "failed");
    must("svcctl is-failed b && svcctl reset-failed");
    ASSERT_STATE("b", "down", "stopped");
    world_stop(pid);
}
END_TEST

START_TEST(failure_names_its_root_and_dependents_return)
{
    put_actor("root", "Restart=no");
    put_actor("left", "[Unit]\nRequires=root");
    put_actor("right", "[Unit]\nRequires=root");
    put_actor("fan", "AutoStart=yes\n[Unit]\nWants=root");
    put("w/top.service", "[Unit]\nRequires=left right\n[Service]\nAutoStart=yes\n");
    int pid = world_start("--paused");
    must("touch root.turn.fail && svcctl step && rm root.turn.fail");
    WAIT_UNTIL(unit_is("left", "down") && unit_is("right", "down") && unit_is("root", "down"));
    ASSERT_STATE("top", "down", "dependency");
    ck_assert_str_eq(
        unit_error("top"),
        "requires left.service, which requires root.service, which failed: told to fail in turn");
    ASSERT_STATE("fan", "up", "");
    ck_assert_int_eq(unit_number("left", "turns"), 0);
    must("svcctl start root");
    ASSERT_STATE("top", "up", "");
    world_stop(pid);
}
END_TEST

START_TEST(dependents_keep_their_workers_through_a_restart)
{
    put_actor("a", "");
    put_actor("b", "AutoStart=yes\n[Unit]\nRequires=a");
    int pid = world_start("--paused");
    int64_t worker = unit_number("b", "pid");
    take_trace();
    put("a.provision.hold", "%s", "");
    int restart = launch("svcctl restart a");
    await_trace("a:provision");
    must("svcctl step 5 && rm a.provision.hold");
    ck_assert_int_eq(reap(restart), 0);
    must("svcctl step 2");
    ck_assert_int_eq(unit_number("b", "turns"), 2);
    ck_assert_int_eq(unit_number("b", "pid"), worker);
    world_stop(pid);
}
END_TEST

START_TEST(owned_and_persistent_units_follow_their_holders)
{
    put("w/plain.service", "[Unit]\n");
    put("w/asked.service", "[Unit]\n");
    put("w/owned.service", "[Unit]\nOwned=yes\n");
    put("w/kept.service", "[Unit]\nPersistent=yes\n");
    put("w/one.service", "[Unit]\nRequires=plain asked owned kept\n");
    put("w/two.service", "[Unit]\nWants=owned\n");
    int pid = world_start("--paused");
    must("svcctl start owned asked && svcctl start one two && svcctl stop one");
    ck_assert_str_eq(must("svcctl is-active plain asked owned kept"), "down\nup\nup\nup\n");
    must("svcctl stop two");
    ASSERT_STATE("owned", "down", "stopped");
    world_stop(pid);
}
END_TEST

START_TEST(stop_cancels_a_slow_start_while_the_tick_goes_on)
{
    put_actor("slow", "");
    put("slow.provision.hold", "%s", "");
    int pid = world_start("--rate 200");
    int start = launch("svcctl start slow 2>start.err");
    await_trace("slow:provision");
    int64_t tick = world_tick();
    WAIT_UNTIL(world_tick() > tick + 3);
    ASSERT_STATE("slow", "starting", "");
    must("svcctl stop slow");
    ck_assert_int_eq(reap(start), 1);
    ASSERT_HAS(slurp("start.err", nullptr), "stopped before it came up");
    ck_assert_str_eq(take_trace(), "slow:provision slow:deinit");
    world_stop(pid);
}
END_TEST

START_TEST(start_during_stop_waits)
{
    put_actor("a", "AutoStart=yes");
    int pid = world_start("--paused");
    take_trace();
    put("a.deinit.hold", "%s", "");
    int stop = launch("svcctl stop a");
    await_trace("a:deinit");
    int start = launch("svcctl start a");
    WAIT_UNTIL(same(text_in(ctl("status a"), "wanted"), "started"));
    ASSERT_STATE("a", "stopping", "");
    unlink("a.deinit.hold");
    ck_assert(reap(stop) == 0 && reap(start) == 0);
    ck_assert_str_eq(take_trace(), "a:down a:deinit a:provision a:up");
    world_stop(pid);
}
END_TEST

START_TEST(timeouts_end_stuck_hooks)
{
    put_actor("a", "Restart=no\nTimeoutStartSec=100ms");
    put_actor("b", "AutoStart=yes\nTimeoutStopSec=100ms");
    put_actor("c", "TimeoutStopSec=100ms\nWatchdogSec=infinity");
    int pid = world_start("%s", "");
    must("touch a.provision.stuck b.deinit.stuck c.turn.stuck && svcctl stop b");
    ASSERT_HAS(unit_error("b"), "did not stop within TimeoutStopSec=100ms");
    ASSERT_FAILS(1, "did not start within TimeoutStartSec=100ms", "svcctl start a");
    int start = launch("svcctl start c 2>/dev/null");
    WAIT_UNTIL(json_array_size(json_object_get(ctl("status"), "waiting_for")));
    must("svcctl stop c");
    ASSERT_STATE("c", "down", "stopped");
    reap(start);
    world_stop(pid);
}
END_TEST

START_TEST(a_failed_provision_is_followed_by_deinit_and_retried_to_the_limit)
{
    put_actor("a", "RestartSec=0\n[Unit]\nStartLimitBurst=2\nStartLimitIntervalSec=1h");
    put("a.provision.fail", "%s", "");
    int pid = world_start("--paused");
    ASSERT_FAILS(1, "cannot start a.service: told to fail in provision", "svcctl start a");
    WAIT_UNTIL(unit_is("a", "down"));
    ck_assert_str_eq(take_trace(),
                     "a:provision a:deinit a:provision a:deinit a:provision a:deinit");
    ASSERT_HAS(unit_error("a"), "gave up after 2 restarts");
    world_stop(pid);
}
END_TEST

START_TEST(wrong_files_harm_no_other_unit)
{
    put_actor("good", "AutoStart=yes");
    put_actor("typo", "AutoStart=yes\nRestrat=no");
    put_actor("loop", "AutoStart=yes\n[Unit]\nRequires=pool");
    put_actor("pool", "[Unit]\nRequires=loop");
    put_actor("lost", "AutoStart=yes\n[Unit]\nRequires=nowhere");
    put("w/junk.so", "not a library");
    put("w/junk.service", "[Service]\nModule=junk.so\nAutoStart=yes\n");
    put("w/gone.service", "[Service]\nModule=gone.so\nAutoStart=yes\n");
    put("w/bad.schema", "[Component A]\nx=float\n");
    int pid = world_start("--paused");
    must("svcctl step 2");
    ck_assert_int_eq(unit_number("good", "turns"), 2);
    ASSERT_HAS(unit_error("typo"), "typo.service:4: unknown directive Restrat=");
    ASSERT_HAS(unit_error("loop"), "loop.service -> pool.service -> loop.service");
    ASSERT_HAS(unit_error("lost"), "there is no unit nowhere.service");
    ASSERT_HAS(unit_error("junk"), "cannot load junk.so");
    ASSERT_HAS(unit_error("gone"), "gone.service:2: Module: there is no");
    ASSERT_HAS(must("svcctl status"), "bad.schema:2");
    world_stop(pid);
    ck_assert_int_eq(run("worldd --units w --ticks 1").status, 1);
}
END_TEST

START_TEST(a_critical_unit_stops_the_boot_or_pauses_the_world)
{
    put_actor("base", "Restart=no");
    put_actor("vital", "AutoStart=yes\nCritical=yes\n[Unit]\nRequires=base");
    ASSERT_FAILS(1, "not booting", "touch vital.provision.fail; worldd --units w");
    unlink("vital.provision.fail");
    int pid = world_start("--rate 200");
    put("base.turn.crash", "%s", "");
    json_t *status;
    WAIT_UNTIL(json_is_true(json_object_get(status = ctl("status"), "paused")) &&
               number_in(status, "saved_tick") == number_in(status, "tick"));
    ASSERT_HAS(must("svcctl status"), "vital.service is Critical=");
    world_stop(pid);
}
END_TEST

START_TEST(a_critical_error_restarts_every_module_and_no_program)
{
    put_test_schema();
    put_unit("counter", "counter",
             "AutoStart=yes\nRestart=no\nRestartSec=0\nWrites=Count Tally "
             "Label\n[Config]\nCrime=critical\nAt=3");
    put_actor("a", "AutoStart=yes");
    put("w/p.service", "[Service]\nAutoStart=yes\nExecStart=sleep 1000\n");
    int pid = world_start("--paused");
    int64_t program = unit_number("p", "pid");
    take_trace();
    must("svcctl step 5");
    ck_assert_str_eq(take_trace(), "a:down a:deinit a:provision a:up");
    ck_assert_int_eq(query_number("SELECT turns FROM Tally"), 4);
    ck_assert_int_eq(unit_number("p", "pid"), program);
    world_stop(pid);
}
END_TEST

START_TEST(a_transient_resource_goes_with_its_last_holder)
{
    put_test_schema();
    put("w/a.service", "[Service]\nResources=Cache\n");
    put_actor("b", "Writes=Cache");
    int pid = world_start("--paused");
    ck_assert_int_eq(query_number("SELECT count(*) FROM Cache"), 0);
    must("svcctl start a b && svcctl set world Cache.hits=9 && svcctl stop a && svcctl restart b");
    world_stop(pid);
    pid = world_start("--paused");
    ck_assert_int_eq(query_number("SELECT hits FROM Cache"), 9);
    must("svcctl stop b");
    ck_assert_int_eq(query_number("SELECT count(*) FROM Cache"), 0);
    must("svcctl start a");
    ck_assert_int_eq(query_number("SELECT hits FROM Cache"), 5);
    world_stop(pid);
}
END_TEST

static long copies_held(int pid, const char *name)
{
    return strtol(run("ls -l /proc/%d/fd | grep -c 'memfd:%s'", pid, name).out, nullptr, 10);
}

START_TEST(assets_are_shared_and_leave_with_their_last_holder)
{
    put("w/maps/north.txt", "hills");
    put("w/maps/south.txt", "%s", "");
    put_actor("a", "Assets=maps");
    put_actor("b", "Assets=maps/n*.txt");
    put_actor("c", "Assets=maps/west.txt");
    int pid = world_start("--paused");
    must("svcctl start a b");
    ASSERT_HAS(must("svcctl logs a"), "asset maps/south.txt has 0 bytes");
    ASSERT_HAS(must("svcctl logs b"), "asset maps/north.txt has 5 bytes: hills");
    ck_assert_int_eq(copies_held(pid, "north.txt"), 1);
    ASSERT_FAILS(1, "c.service:3: Assets:", "svcctl start c");
    must("svcctl stop a");
    WAIT_UNTIL(copies_held(pid, "south.txt") == 0);
    ck_assert_int_eq(copies_held(pid, "north.txt"), 1);
    must("svcctl stop b");
    WAIT_UNTIL(copies_held(pid, "north.txt") == 0);
    world_stop(pid);
}
END_TEST

START_TEST(instances_start_on_demand_and_are_remembered)
{
    put_actor("herd@", "AutoStart=yes\n[Config]\nGreeting=herd of the %i");
    int pid = world_start("--paused");
    must("svcctl start herd@north herd@south");
    ASSERT_FAILS(3, "", "svcctl stop herd@typo && svcctl is-active herd@other");
    ck_assert_uint_eq(json_array_size(ctl("list")), 2);
    ASSERT_FAILS(5, "is a template", "svcctl start herd@");
    world_stop(pid);
    pid = world_start("--paused");
    ASSERT_HAS(must("svcctl logs herd@south"), "herd of the south");
    ck_assert_uint_eq(json_array_size(ctl("list")), 2);
    world_stop(pid);
}
END_TEST

START_TEST(a_failure_for_good_has_the_same_effect_in_every_stepped_run)
{
    put_actor("held", "");
    put_actor("holder", "AutoStart=yes\nRestart=no\n[Unit]\nRequires=held");
    put("holder.turn.crash", "%s", "");
    int pid = world_start("--paused");
    must("svcctl step 2000");
    ck_assert_int_eq(unit_number("held", "turns"), 1);
    world_stop(pid);
    ck_assert_int_eq(run("worldd --units w --ticks 2000 --set holder.Critical=yes").status, 1);
    ck_assert_int_eq(number_in(ctl("hash --state w/state"), "tick"), 2001);
}
END_TEST

START_TEST(a_typo_does_not_hide_that_a_unit_is_critical)
{
    put_actor("vital", "Restrat=no\nnonsense\nAutoStart=yes\nCritical=yes");
    ASSERT_FAILS(1, "not booting", "worldd --units w");
}
END_TEST

START_TEST(what_a_partly_failed_command_did_is_saved)
{
    put("w/world.conf", "[World]\nSaveIntervalSec=1h\n");
    put("w/a.service", "[Unit]\n");
    put("w/b.service", "[Service]\nModule=none.so\n");
    int pid = world_start("--paused");
    ASSERT_FAILS(1, "cannot start b.service", "svcctl start a b");
    kill(pid, SIGKILL);
    reap(pid);
    pid = world_start("--paused");
    ASSERT_STATE("a", "up", "");
    world_stop(pid);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_failure_for_good_has_the_same_effect_in_every_stepped_run);
    tcase_add_test(tests, a_typo_does_not_hide_that_a_unit_is_critical);
    tcase_add_test(tests, what_a_partly_failed_command_did_is_saved);
    tcase_add_test(tests, hooks_run_in_order_and_populate_runs_once);
    tcase_add_test(tests, stop_and_fail_outlast_the_daemon_and_auto_start);
    tcase_add_test(tests, failure_names_its_root_and_dependents_return);
    tcase_add_test(tests, dependents_keep_their_workers_through_a_restart);
    tcase_add_test(tests, owned_and_persistent_units_follow_their_holders);
    tcase_add_test(tests, stop_cancels_a_slow_start_while_the_tick_goes_on);
    tcase_add_test(tests, start_during_stop_waits);
    tcase_add_test(tests, timeouts_end_stuck_hooks);
    tcase_add_test(tests, a_failed_provision_is_followed_by_deinit_and_retried_to_the_limit);
    tcase_add_test(tests, wrong_files_harm_no_other_unit);
    tcase_add_test(tests, a_critical_unit_stops_the_boot_or_pauses_the_world);
    tcase_add_test(tests, a_critical_error_restarts_every_module_and_no_program);
    tcase_add_test(tests, a_transient_resource_goes_with_its_last_holder);
    tcase_add_test(tests, assets_are_shared_and_leave_with_their_last_holder);
    tcase_add_test(tests, instances_start_on_demand_and_are_remembered);
}
