/* Events, signals and timers: order, delivery exactly once, dead letters and full inboxes. */
#include <signal.h>

#include "agent.h"

START_TEST(a_later_stage_gets_events_in_the_same_tick_and_an_earlier_one_in_the_next)
{
    put_unit("sender", "agent",
             xasprintf("Writes=Notes\nAutoStart=yes\n[Unit]\n%s=agent\n[Config]\nSends=yes",
                       _i ? "After" : "Before"));
    int pid = agent_start("");
    must("svcctl step 3");
    ASSERT_NOTES(_i ? "ping1@2 ping2@3 " : "ping1@1 ping2@2 ping3@3 ");
    world_stop(pid);
}
END_TEST

START_TEST(a_failed_turn_sends_nothing)
{
    put_unit(
        "sender", "agent",
        "Writes=Notes\nAutoStart=yes\nRestartSec=0\n[Unit]\nBefore=agent\n[Config]\nSends=yes");
    int pid = agent_start("");
    must("svcctl step 1 && touch crash && svcctl step 2");
    ASSERT_NOTES("ping1@1 ping3@3 ");
    world_stop(pid);
}
END_TEST

START_TEST(events_wait_in_order_for_a_service_that_is_down_and_for_its_budget)
{
    int pid = agent_start("Budget=2 iterations");
    must("svcctl stop agent && for n in 3 1 2; do svcctl emit Ping n=$n; done && svcctl step 2");
    ASSERT_HAS(must("svcctl events"), "Ping n=1");
    must("svcctl start agent && svcctl step 9");
    /* Its own changes of state came first. */
    ASSERT_NOTES("ping3@4 ping1@5 ping2@5 ");
    ASSERT_LACKS(must("svcctl events"), "Ping");
    world_stop(pid);
}
END_TEST

static int kill_and_return(int pid)
{
    kill(pid, SIGKILL);
    reap(pid);
    return world_start("--paused");
}

START_TEST(an_event_and_an_hourly_timer_take_effect_once_through_crashes_reloads_and_kills)
{
    int pid = agent_start("");
    DO("every n=3600");
    must("svcctl step 1000 && svcctl emit Ping n=7");
    pid = kill_and_return(pid);
    must("touch crash && svcctl step 1000 && svcctl reload agent && svcctl step 1599");
    ck_assert_int_eq(unit_number("agent", "restarts"), 1);
    must("svcctl save");
    pid = kill_and_return(pid);
    must("svcctl step 2 && svcctl restart agent && svcctl save");
    pid = kill_and_return(pid);
    must("svcctl step 3598 && touch crash && svcctl step 3602");
    /* The turn of tick 7200 was lost, and the ring after it is on time again. */
    ASSERT_NOTES("ping7@1002 bell3600@3600 bell3600@7201 bell3600@10800 ");
    world_stop(pid);
}
END_TEST

START_TEST(timers_that_are_due_together_fire_as_they_were_set)
{
    int pid = agent_start("");
    DO("once n=5");
    must("svcctl step 2");
    DO("once n=3");
    DO("every n=1");
    must("svcctl step 3");
    ASSERT_NOTES("bell1@3 bell1@4 bell5@5 bell3@5 bell1@5 ");
    world_stop(pid);
}
END_TEST

START_TEST(a_timer_ends_when_cancelled_or_with_its_target)
{
    int pid = agent_start("");
    long spot = spawn_spot(), timer = DO("every n=2");
    DO("every n=3 b=%ld", spot);
    must("svcctl step 3");
    ck_assert_int_eq(DO("cancel a=%ld", timer), 1);
    ck_assert_int_eq(DO("cancel a=%ld", timer), 0);
    must("svcctl despawn %ld && svcctl step 9", spot);
    ASSERT_NOTES("bell2@2 bell3@3 ");
    ck_assert_int_eq(number_in(ctl("status"), "tasks_and_timers"), 0);
    world_stop(pid);
}
END_TEST

START_TEST(a_handler_gets_the_last_write_of_each_signal)
{
    int pid =
        agent_start(xasprintf("Budget=%s\n[Config]\nPokes=yes", _i ? "9 iterations" : "infinity"));
    long spot = spawn_spot();
    must("p='svcctl emit Poke --to %ld --name'; $p left n=1 && $p right n=2 && $p left n=3", spot);
    must("svcctl step 3");
    ASSERT_NOTES("right2@1 left3@1 ");
    world_stop(pid);
}
END_TEST

START_TEST(a_poison_event_becomes_a_dead_letter_and_the_rest_are_handled)
{
    int pid = agent_start("");
    must("svcctl emit Ping n=1 && svcctl emit Ping n=13 && svcctl emit Ping n=2 && svcctl step 9");
    for (int i = 0; i < 6; i++)
        ASSERT_FAILS(1, "SIGABRT", "svcctl call Ping n=13");
    ck_assert_str_eq(must("svcctl call Ping n=4"), "pong\n");
    ASSERT_STATE("agent", "up", "");
    ck_assert_int_eq(query_number("SELECT sum FROM Notes"), 7);

    world_stop(pid);
    pid = world_start("--paused");
    json_t *letters = ctl("dead-letters");
    ck_assert_int_eq(json_array_size(letters), 7);
    ASSERT_HAS(must("svcctl dead-letters"), "Ping n=13");
    must("touch cured && svcctl retry %ld && svcctl discard %ld && svcctl step 2",
         number_in(json_array_get(letters, 0), "id"), number_in(json_array_get(letters, 1), "id"));
    ck_assert_int_eq(query_number("SELECT sum FROM Notes"), 20);
    ck_assert_int_eq(number_in(ctl("status"), "dead_letters"), 5);
    world_stop(pid);
}
END_TEST

START_TEST(an_event_whose_handler_writes_a_wrong_value_is_found_among_the_rest)
{
    int pid = agent_start("");
    must("for n in 1 1 1 1 1 1 14 1 1 1 1; do svcctl emit Ping n=$n; done && svcctl step 20");
    ASSERT_HAS(must("svcctl dead-letters"), "Ping n=14");
    ASSERT_FAILS(1, "Notes.mood", "svcctl call Ping n=14");
    ck_assert_int_eq(query_number("SELECT sum FROM Notes"), 10);
    ck_assert_int_eq(number_in(ctl("status"), "dead_letters"), 2);
    world_stop(pid);
}
END_TEST

START_TEST(a_poison_signal_is_buried_though_it_is_written_again_and_again)
{
    int pid = agent_start("[Config]\nPokes=yes");
    must("for i in 1 2 3; do svcctl emit Poke --to %ld n=13 && svcctl step; done", spawn_spot());
    ck_assert_int_eq(number_in(ctl("status"), "dead_letters"), 1);
    world_stop(pid);
}
END_TEST

START_TEST(a_backlog_that_would_outlast_the_watchdog_is_spread_over_turns)
{
    int pid = agent_start("WatchdogSec=2s");
    must("for i in $(seq 110); do svcctl emit Ping n=15; done && svcctl step 30");
    ck_assert_int_eq(query_number("SELECT pings FROM Notes"), 110);
    ck_assert_int_eq(unit_number("agent", "restarts"), 0);
    world_stop(pid);
}
END_TEST

START_TEST(events_wait_for_a_unit_whose_file_is_gone_but_never_fill_up_for_it)
{
    int pid = agent_start("");
    must("svcctl emit Ping n=1 && mv w/agent.service .");
    world_stop(pid);
    pid = world_start("--paused");
    must("svcctl step 2");
    put_unit("flooder", "agent", "Writes=Notes\nWatchdogSec=20s");
    if (_i)
        must("svcctl start flooder && svcctl emit Do op=flood n=600 && svcctl step 3");
    must("mv agent.service w && svcctl daemon-reload && svcctl start agent && svcctl step 2");
    ck_assert_int_eq(query_number("SELECT pings FROM Notes"), !_i);
    ck_assert_int_eq(query_number("SELECT lost > 0 FROM Notes"), _i);
    world_stop(pid);
}
END_TEST

START_TEST(a_full_inbox_refuses_clients_and_tells_its_reader_of_the_gap)
{
    int pid = agent_start("");
    must("svcctl emit Do op=flood n=2000 && svcctl step 1");
    ASSERT_FAILS(1, "the inbox of agent.service is full", "svcctl emit Bulk");
    must("svcctl step 2 && svcctl emit Bulk && svcctl step 1");
    ck_assert_int_gt(query_number("SELECT lost FROM Notes"), 0);
    ck_assert_int_eq(query_number("SELECT lost + bulks FROM Notes"), 2001);
    world_stop(pid);
}
END_TEST

START_TEST(a_service_can_stop_another_and_hears_of_it)
{
    put_actor("other", "");
    int pid = agent_start("");
    must("svcctl start other && svcctl emit Do op=stop && svcctl step 1");
    WAIT_UNTIL(unit_is("other", "down"));
    must("svcctl step 1");
    ASSERT_NOTES("state1@1 state2@1 state3@2 state0@2 ");
    world_stop(pid);
}
END_TEST

START_TEST(events_can_be_followed)
{
    int pid = agent_start("");
    int follower = launch("exec svcctl events -f >seen");
    WAIT_UNTIL(run("svcctl emit Ping 'text=a\033[2Jb' && grep -q Ping seen").status == 0);
    ASSERT_LACKS(slurp("seen", nullptr), "\033");
    kill(follower, SIGTERM);
    reap(follower);
    world_stop(pid);
}
END_TEST

START_TEST(a_wrong_event_is_refused_by_name)
{
    static const char *const cases[][2] = {
        { "Pong", "did you mean \"Ping\"" },
        { "Ping m=1", "\"m\"" },
        { "Ping _sequence=1", "_sequence" },
        { "Ping small=256", "Ping.small" },
        { "Ping n=1.5", "Ping.n" },
        { "Ping text=123456789", "Ping.text" },
        { "Ping --to 999999", "no entity 999999" },
        { "Ping --name x", "only signals have names" },
        { "Poke", "needs a target" },
        { "Spot", "not as an event" },
    };
    int pid = agent_start("");
    for (size_t i = 0; i < COUNT(cases); i++)
        ASSERT_FAILS(1, cases[i][1], "svcctl emit %s", cases[i][0]);
    must("svcctl step 2");
    ASSERT_NOTES("");
    world_stop(pid);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(
        tests, a_later_stage_gets_events_in_the_same_tick_and_an_earlier_one_in_the_next, 0, 2);
    tcase_add_test(tests, a_failed_turn_sends_nothing);
    tcase_add_test(tests, events_wait_in_order_for_a_service_that_is_down_and_for_its_budget);
    tcase_add_test(tests,
                   an_event_and_an_hourly_timer_take_effect_once_through_crashes_reloads_and_kills);
    tcase_add_test(tests, timers_that_are_due_together_fire_as_they_were_set);
    tcase_add_test(tests, a_timer_ends_when_cancelled_or_with_its_target);
    tcase_add_loop_test(tests, a_handler_gets_the_last_write_of_each_signal, 0, 2);
    tcase_add_test(tests, a_poison_event_becomes_a_dead_letter_and_the_rest_are_handled);
    tcase_add_test(tests, an_event_whose_handler_writes_a_wrong_value_is_found_among_the_rest);
    tcase_add_test(tests, a_poison_signal_is_buried_though_it_is_written_again_and_again);
    tcase_add_test(tests, a_backlog_that_would_outlast_the_watchdog_is_spread_over_turns);
    tcase_add_loop_test(tests, events_wait_for_a_unit_whose_file_is_gone_but_never_fill_up_for_it,
                        0, 2);
    tcase_add_test(tests, a_full_inbox_refuses_clients_and_tells_its_reader_of_the_gap);
    tcase_add_test(tests, a_service_can_stop_another_and_hears_of_it);
    tcase_add_test(tests, events_can_be_followed);
    tcase_add_test(tests, a_wrong_event_is_refused_by_name);
}
