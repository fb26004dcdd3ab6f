/* Saving, reopening, and files that cannot be trusted. */
#include <signal.h>

#include "suite.h"

START_TEST(what_was_acknowledged_survives_kill_9)
{
    put_test_schema();
    put("w/world.conf", "[World]\nSaveIntervalSec=1h\n");
    for (int round = 1; round <= 5; round++) {
        int pid = world_start("%s", "");
        ck_assert_int_eq(query_number("SELECT count(*) FROM Count"), round - 1);
        must("svcctl spawn Count.value=%d", round);
        kill(pid, SIGKILL);
        reap(pid);
    }
}
END_TEST

START_TEST(ticks_are_saved_unasked)
{
    put("w/world.conf", "[World]\nSaveIntervalSec=20ms\n");
    int pid = world_start("%s", "");
    WAIT_UNTIL(number_in(ctl("status"), "saved_tick") >= 5);
    kill(pid, SIGKILL);
    reap(pid);
    pid = world_start("--paused");
    ck_assert_int_ge(world_tick(), 5);
    world_stop(pid);
}
END_TEST

START_TEST(a_second_daemon_is_refused)
{
    put_test_schema();
    int pid = world_start("--paused");
    ASSERT_FAILS(1, xasprintf("locked by another worldd (pid %d)", pid),
                 "worldd --units w --socket other");
    ASSERT_FAILS(1, "another program listens", "worldd --units w --state elsewhere");
    ASSERT_FAILS(1, "is not a socket", "worldd --units w --state elsewhere --socket w/test.schema");
    must("svcctl step");
    world_stop(pid);
}
END_TEST

static const struct {
    const char *command, *sql, *says;
} damages[] = {
    { ": >world.db", nullptr, "world.db is damaged: it is empty" },
    { "echo nonsense >world.db", nullptr, "world.db is damaged" },
    { "truncate -s 100000 world.db", nullptr, "world.db is damaged" },
    { "printf XXXX | dd of=world.db bs=1 seek=300000 conv=notrunc", nullptr,
      "world.db is damaged" },
    { "rm world.db; echo x >world.db-wal", nullptr, "world.db is missing" },
    { nullptr, "DELETE FROM worldd_blocks WHERE key = (SELECT max(key) FROM worldd_blocks)",
      "its last save had" },
    { nullptr, "UPDATE worldd_components SET definition = replace(definition, 'i32', 'f32')",
      "fails its checksum" },
    { nullptr, "DROP TABLE worldd_services", "world.db is damaged" },
    { nullptr, "PRAGMA application_id = 7", "not a worldd database" },
    { nullptr, "PRAGMA user_version = 99", "has format 99" },
};

START_TEST(a_damaged_save_is_named_and_left_untouched)
{
    put_test_schema();
    int pid = world_start("--paused");
    must("svcctl spawn --prefab counter --count 100000");
    world_stop(pid);
    if (damages[_i].sql)
        outside_close(outside_connection(damages[_i].sql));
    else
        must("cd w/state && %s", damages[_i].command);
    const char *before = run("cksum w/state/world.db").out;
    ASSERT_FAILS(1, damages[_i].says, "worldd --units w --ticks 1");
    ck_assert_int_eq(run("svcctl check --units w").status, 1);
    ck_assert_str_eq(run("cksum w/state/world.db").out, before);
}
END_TEST

START_TEST(while_saves_fail_nothing_is_acknowledged_and_then_it_heals)
{
    put_test_schema();
    put_actor("a", "AutoStart=yes");
    put("w/world.conf", "[World]\nUnsavedMaxSec=1ms\nSaveIntervalSec=1h\n");
    int pid = world_start("%s", "");
    struct sqlite3 *blocker = outside_connection("BEGIN IMMEDIATE");
    ASSERT_FAILS(1, "is not saved", "svcctl spawn Count");
    json_t *status = ctl("status");
    ck_assert(json_is_true(json_object_get(status, "degraded")) &&
              json_is_true(json_object_get(status, "paused")));
    ASSERT_FAILS(1, "takes no changes", "svcctl spawn Count");
    ck_assert_int_eq(query_number("SELECT count(*) FROM Count"), 0);
    ASSERT_FAILS(0, "not saved", "svcctl stop a");

    outside_close(blocker);
    WAIT_UNTIL(json_is_false(json_object_get(ctl("status"), "paused")));
    ck_assert_int_eq(query_number("SELECT count(*) FROM Count"), 1);
    blocker = outside_connection("BEGIN IMMEDIATE");
    int64_t tick = world_tick();
    WAIT_UNTIL(world_tick() > tick);
    kill(pid, SIGTERM);
    ck_assert_int_eq(reap(pid), 1);
    outside_close(blocker);
}
END_TEST

START_TEST(world_time_and_seed_carry_over)
{
    put("w/world.conf", "%s", "");
    must("worldd --units w --ticks 30 --seed 77 && worldd --units w --ticks 5 --rate 10");
    int pid = world_start("--paused");
    json_t *status = ctl("status");
    ck_assert_int_eq(number_in(status, "time"), 1);
    ck_assert_int_eq(number_in(status, "seed"), 77);
    world_stop(pid);
}
END_TEST

START_TEST(a_save_that_was_moved_away_acknowledges_nothing)
{
    put_test_schema();
    int pid = world_start("--paused");
    ASSERT_FAILS(1, "has been deleted or moved", "mv w/state away && svcctl spawn Count");
    must("mv away w/state && svcctl save");
    world_stop(pid);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_save_that_was_moved_away_acknowledges_nothing);
    tcase_add_test(tests, what_was_acknowledged_survives_kill_9);
    tcase_add_test(tests, ticks_are_saved_unasked);
    tcase_add_test(tests, a_second_daemon_is_refused);
    ADD_ROWS(tests, a_damaged_save_is_named_and_left_untouched, damages);
    tcase_add_test(tests, while_saves_fail_nothing_is_acknowledged_and_then_it_heals);
    tcase_add_test(tests, world_time_and_seed_carry_over);
}
