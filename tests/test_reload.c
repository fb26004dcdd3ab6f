/* Changing modules and unit files while the world runs. */
#include <signal.h>

#include "suite.h"

START_TEST(a_hundred_reloads_under_load_miss_no_turn)
{
    must("svcctl init w --example swarm && cp w/swarm.so good.so");
    put("w/after.service",
        "[Unit]\nRequires=swarm\n[Service]\nAutoStart=yes\nModule=%s/tests/modules/actor.so\n",
        BUILD_DIR);
    int pid = world_start("--rate max --set swarm.Count=30000 --set swarm.WatchdogSec=1min --set "
                          "after.WatchdogSec=1min");
    for (int i = 0; i < 100; i++) {
        int64_t worker = unit_number("swarm", "pid");
        bool broken = i % 10 == 5;
        must(broken ? "head -c %d good.so >w/swarm.so" : "cp good.so w/swarm.so # %d", i * 40);
        ck_assert_int_eq(run("svcctl reload swarm").status, broken);
        ck_assert_int_eq(unit_number("swarm", "pid") == worker, broken);
    }
    int64_t tick = number_in(ctl("pause"), "tick");
    ck_assert_int_eq(query_number("SELECT steps FROM Swarm"), tick);
    ck_assert_int_eq(unit_number("after", "turns"), tick);
    ck_assert(swarm_matches_baseline(30000));
    world_stop(pid);
}
END_TEST

START_TEST(a_reload_swaps_hooks_and_goes_back_if_up_fails)
{
    put_actor("a", "AutoStart=yes");
    int pid = world_start("--paused");
    take_trace();
    must("svcctl reload a");
    WAIT_UNTIL(strstr(slurp("trace", nullptr), "deinit"));
    ck_assert_str_eq(take_trace(), "a:provision a:down a:up a:deinit");

    int64_t worker = unit_number("a", "pid");
    put("w/bad.c", "#include <worldd.h>\nvoid wd_up(wd *w) { wd_fail(w, \"not today\"); }\n");
    put("w/a.service.d/x.conf", "[Service]\nModule=bad.so\n");
    must("cc -shared -fPIC -I\"$SOURCE/src/sdk\" w/bad.c -o w/bad.so && svcctl daemon-reload");
    ASSERT_FAILS(1, "cannot reload a.service: not today", "svcctl reload a");
    must("svcctl step");
    ck_assert_str_eq(take_trace(), "a:down a:up");
    ck_assert_int_eq(unit_number("a", "pid"), worker);
    ck_assert_int_eq(unit_number("a", "turns"), 1);
    ASSERT_FAILS(1, "not running", "svcctl stop a && svcctl reload a");
    world_stop(pid);
}
END_TEST

START_TEST(a_crash_restarts_the_module_that_last_worked)
{
    must("svcctl init w");
    int pid = world_start("--paused");
    put("w/weather.so", "half copied");
    ASSERT_HAS(must("svcctl status weather"), "weather.so is newer on disk");
    must("svcctl daemon-reload");
    kill((pid_t)unit_number("weather", "pid"), SIGKILL);
    WAIT_UNTIL(unit_number("weather", "restarts") == 1 && unit_is("weather", "up"));
    world_stop(pid);
}
END_TEST

START_TEST(daemon_reload_says_what_changed_and_keeps_what_it_refuses)
{
    put_actor("edited", "AutoStart=yes");
    put_actor("broken", "AutoStart=yes\nRestartSec=3s");
    put_actor("tied", "AutoStart=yes\n[Unit]\nRequires=edited");
    put_actor("removed", "");
    int pid = world_start("--paused");
    put("w/edited.service.d/x.conf", "[Service]\nBudget=1ms\n[Config]\nGreeting=hello\n");
    put_actor("broken", "RestartSec=later");
    put_actor("added", "AutoStart=yes");
    must("rm w/removed.service");
    ASSERT_HAS(must("svcctl status edited"), "x.conf is newer on disk");

    struct outcome outcome = run("svcctl daemon-reload");
    ck_assert_int_eq(outcome.status, 1);
    ck_assert_str_eq(
        outcome.out,
        "added   added.service\nchanged edited.service: Budget, Config\nremoved removed.service\n");
    ASSERT_HAS(outcome.err, "broken.service:3: RestartSec");
    ck_assert_int_eq(number_in(ctl("show broken"), "RestartSec"), 3000000);
    ASSERT_STATE("broken", "up", "");
    WAIT_UNTIL(unit_is("added", "up"));
    ASSERT_FAILS(4, "no unit removed.service", "svcctl status removed");
    ASSERT_HAS(must("svcctl status edited"), "still has the old Config");
    ASSERT_HAS(must("svcctl reload edited && svcctl logs edited"), "hello");

    put("w/edited.service.d/x.conf", "[Unit]\nAfter=tied\n");
    ASSERT_FAILS(1, "dependency cycle", "svcctl daemon-reload");
    ck_assert_str_eq(must("svcctl is-active edited tied"), "up\nup\n");
    world_stop(pid);
}
END_TEST

START_TEST(sighup_reloads_and_a_removed_unit_runs_until_it_is_stopped)
{
    put_actor("a", "AutoStart=yes");
    int pid = world_start("--paused");
    must("rm w/a.service");
    kill(pid, SIGHUP);
    WAIT_UNTIL(strstr(must("svcctl status a"), "its unit file is gone"));
    must("svcctl step && svcctl stop a");
    ASSERT_FAILS(5, "no unit a.service", "svcctl start a");
    ck_assert_uint_eq(json_array_size(ctl("list")), 0);
    put_actor("a", "");
    must("svcctl start a");
    world_stop(pid);
}
END_TEST

START_TEST(edit_installs_only_a_sound_draft_and_keeps_the_other)
{
    put_actor("a", "");
    put("append", "#!/bin/sh\nprintf '%%b\\n' \"$LINES_TO_ADD\" >>\"$1\"\n");
    put("mend", "#!/bin/sh\nsed -i s/soon/7s/ \"$1\"\n");
    int pid = world_start("--paused");
    ASSERT_FAILS(1, "Your draft is kept",
                 "VISUAL=./append LINES_TO_ADD='[Service]\\nRestartSec=soon' svcctl edit a");
    ck_assert_int_ne(run("ls w/a.service.d").status, 0);
    ASSERT_HAS(must("VISUAL=./mend svcctl edit a"), "changed a.service: RestartSec");
    ck_assert_int_eq(number_in(ctl("show a"), "RestartSec"), 7000000);
    ASSERT_FAILS(1, "no unit absent.service",
                 "VISUAL=./append LINES_TO_ADD='[Unit]\\nRequires=absent' svcctl edit --full a");
    ASSERT_LACKS(slurp("w/a.service", nullptr), "absent");
    /* The instance's override would hide the one that has the module. */
    put("w/t@.service", "[Unit]\n");
    put("w/t@.service.d/override.conf", "[Service]\nModule=%s/tests/modules/idler.so\n", BUILD_DIR);
    put("w/t@1.service.d/z.conf", "[Service]\nWrites=Count\n");
    ASSERT_FAILS(1, "Module=", "VISUAL=./append LINES_TO_ADD='[Unit]' svcctl edit t@1");
    world_stop(pid);
    must("cd w && VISUAL=../append LINES_TO_ADD='RestartSec=9s' svcctl edit a");
    ASSERT_HAS(must("cd w && svcctl show a && svcctl list-dependencies a"), "RestartSec=9s");
}
END_TEST

START_TEST(a_new_unit_cannot_take_down_a_running_one)
{
    put_actor("a", "AutoStart=yes");
    int pid = world_start("--paused");
    put("w/n.service", "[Unit]\nRequires=a\nBefore=a\n");
    ASSERT_FAILS(3, "", "svcctl is-active n");
    ASSERT_FAILS(1, "dependency cycle", "svcctl daemon-reload");
    ASSERT_STATE("a", "up", "");
    ASSERT_STATE("n", "down", "failed");
    world_stop(pid);
}
END_TEST

START_TEST(a_unit_may_go_while_a_command_names_it)
{
    put("w/a.service", "[Service]\nAutoStart=yes\n");
    put_actor("b", "AutoStart=yes");
    int pid = world_start("--paused");
    put("b.deinit.hold", "%s", "");
    int stop = launch("svcctl stop a b");
    WAIT_UNTIL(unit_is("a", "down"));
    must("rm w/a.service && svcctl daemon-reload && rm b.deinit.hold");
    ck_assert_int_eq(reap(stop), 0);
    world_stop(pid);
}
END_TEST

START_TEST(reloading_a_service_that_waits_to_restart_restarts_it)
{
    put_actor("a", "AutoStart=yes\nRestartSec=1h");
    int pid = world_start("--paused");
    must("touch a.turn.fail && svcctl step && rm a.turn.fail && svcctl reload a");
    ASSERT_STATE("a", "up", "");
    world_stop(pid);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_new_unit_cannot_take_down_a_running_one);
    tcase_add_test(tests, a_unit_may_go_while_a_command_names_it);
    tcase_add_test(tests, reloading_a_service_that_waits_to_restart_restarts_it);
    tcase_add_test(tests, a_hundred_reloads_under_load_miss_no_turn);
    tcase_add_test(tests, a_reload_swaps_hooks_and_goes_back_if_up_fails);
    tcase_add_test(tests, a_crash_restarts_the_module_that_last_worked);
    tcase_add_test(tests, daemon_reload_says_what_changed_and_keeps_what_it_refuses);
    tcase_add_test(tests, sighup_reloads_and_a_removed_unit_runs_until_it_is_stopped);
    tcase_add_test(tests, edit_installs_only_a_sound_draft_and_keeps_the_other);
}
