/* Saving, reopening, and files that cannot be trusted. */
#include <signal.h>
#include <sqlite3.h>

#include "suite.h"

static sqlite3 *outside_connection(const char *sql)
{
    sqlite3 *db;
    ck_assert_int_eq(sqlite3_open("w/state/world.db", &db), SQLITE_OK);
    sqlite3_busy_timeout(db, 30000);
    ck_assert_msg(sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK, "%s", sqlite3_errmsg(db));
    return db;
}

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
    { ": >world.db", NULL, "world.db is damaged: it is empty" },
    { "echo nonsense >world.db", NULL, "world.db is damaged" },
    { "truncate -s 100000 world.db", NULL, "world.db is damaged" },
    { "printf XXXX | dd of=world.db bs=1 seek=300000 conv=notrunc", NULL, "world.db is damaged" },
    { "rm world.db; echo x >world.db-wal", NULL, "world.db is missing" },
    { NULL, "DELETE FROM worldd_blocks WHERE key = (SELECT max(key) FROM worldd_blocks)",
      "its last save had" },
    { NULL, "UPDATE worldd_components SET definition = replace(definition, 'i32', 'f32')",
      "fails its checksum" },
    { NULL, "DROP TABLE worldd_services", "world.db is damaged" },
    { NULL, "PRAGMA application_id = 7", "not a worldd database" },
    { NULL, "PRAGMA user_version = 99", "has format 99" },
};

START_TEST(a_damaged_save_is_named_and_left_untouched)
{
    put_test_schema();
    int pid = world_start("--paused");
    must("svcctl spawn --prefab counter --count 100000");
    world_stop(pid);
    if (damages[_i].sql)
        sqlite3_close(outside_connection(damages[_i].sql));
    else
        must("cd w/state && %s", damages[_i].command);
    const char *before = run("cksum w/state/world.db").out;
    ASSERT_FAILS(1, damages[_i].says, "worldd --units w --ticks 1");
    ck_assert_str_eq(run("cksum w/state/world.db").out, before);
}
END_TEST

static const char first_schema[] =
    "[Component Crop]\nkind=enum(wheat, barley)\nsize=u8\nname=string(4)\nat=f32[2]\n";

static void save_first_schema(void)
{
    put("w/a.schema", "%s", first_schema);
    int pid = world_start("--paused");
    must("svcctl spawn --count 2 Crop.kind=barley Crop.size=200 Crop.name=rye Crop.at=0.5,2");
    world_stop(pid);
}

START_TEST(lossless_schema_changes_keep_the_data)
{
    save_first_schema();
    put("w/a.schema",
        "[Component Plant was=Crop]\nage=i8 default=-1\nat=f64[3] default=9\nheight=i32 was=size\n"
        "name=string(40)\nkind=enum(oats, barley, wheat)\n");
    for (int boot = 0; boot < 2; boot++) {
        int pid = world_start("--paused");
        ck_assert_str_eq(must("svcctl --json get 1025"),
                         "{\"Plant\":{\"age\":-1,\"at\":[0.5,2,9],\"height\":200,\"name\":\"rye\","
                         "\"kind\":\"barley\"}}\n");
        ck_assert_int_eq(query_number("SELECT sum(height) FROM Plant"), 400);
        world_stop(pid);
    }
}
END_TEST

static const struct {
    const char *edit, *says;
} losses[] = {
    { "/size/d", "the saved values of Crop.size would be lost" },
    { "s/u8/i8/", "a.schema:3: Crop.size was saved as u8" },
    { "s/wheat, //", "was saved as enum(wheat, barley)" },
    { "s/Component/Resource/", "was saved as a [Component]" },
};

START_TEST(lossy_schema_changes_are_refused)
{
    save_first_schema();
    const char *before = must("cksum w/state/world.db");
    ASSERT_FAILS(1, losses[_i].says, "sed -i '%s' w/a.schema && worldd --units w --ticks 1",
                 losses[_i].edit);
    ck_assert_str_eq(must("cksum w/state/world.db"), before);
}
END_TEST

START_TEST(data_outlasts_a_broken_schema_file)
{
    save_first_schema();
    put("w/a.schema", "[Component Crop\n");
    int pid = world_start("--paused");
    must("svcctl despawn 1024");
    world_stop(pid);
    put("w/a.schema", "%s", first_schema);
    pid = world_start("--paused");
    ck_assert_int_eq(query_number("SELECT sum(size) FROM Crop"), 200);
    world_stop(pid);
}
END_TEST

START_TEST(while_saves_fail_nothing_is_acknowledged_and_then_it_heals)
{
    put_test_schema();
    put_actor("a", "AutoStart=yes");
    put("w/world.conf", "[World]\nUnsavedMaxSec=1ms\nSaveIntervalSec=1h\n");
    int pid = world_start("%s", "");
    sqlite3 *blocker = outside_connection("BEGIN IMMEDIATE");
    ASSERT_FAILS(1, "is not saved", "svcctl spawn Count");
    json_t *status = ctl("status");
    ck_assert(json_is_true(json_object_get(status, "degraded")) &&
              json_is_true(json_object_get(status, "paused")));
    ASSERT_FAILS(1, "takes no changes", "svcctl spawn Count");
    ck_assert_int_eq(query_number("SELECT count(*) FROM Count"), 0);
    ASSERT_FAILS(0, "not saved", "svcctl stop a");

    sqlite3_close(blocker);
    WAIT_UNTIL(json_is_false(json_object_get(ctl("status"), "paused")));
    ck_assert_int_eq(query_number("SELECT count(*) FROM Count"), 1);
    blocker = outside_connection("BEGIN IMMEDIATE");
    int64_t tick = world_tick();
    WAIT_UNTIL(world_tick() > tick);
    kill(pid, SIGTERM);
    ck_assert_int_eq(reap(pid), 1);
    sqlite3_close(blocker);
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

START_TEST(a_rename_happens_once_even_if_the_old_name_is_used_again)
{
    put("w/a.schema", "[Component A]\nhp=i32\nx=u8\ny=u8\n");
    int pid = world_start("--paused");
    must("svcctl spawn A.hp=7 A.x=1 A.y=2");
    world_stop(pid);
    put("w/a.schema", "[Component B was=A]\nmax=i32 was=hp\nhp=i32 default=3\nx=u8 was=y\ny=u8 "
                      "was=x\n[Component A]\n");
    for (int boot = 0; boot < 2; boot++) {
        pid = world_start("--paused");
        ck_assert_str_eq(must("svcctl --json get 1024"),
                         "{\"B\":{\"max\":7,\"hp\":3,\"x\":2,\"y\":1}}\n");
        world_stop(pid);
    }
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
    tcase_add_test(tests, a_rename_happens_once_even_if_the_old_name_is_used_again);
    tcase_add_test(tests, a_save_that_was_moved_away_acknowledges_nothing);
    tcase_add_test(tests, what_was_acknowledged_survives_kill_9);
    tcase_add_test(tests, ticks_are_saved_unasked);
    tcase_add_test(tests, a_second_daemon_is_refused);
    ADD_ROWS(tests, a_damaged_save_is_named_and_left_untouched, damages);
    tcase_add_test(tests, lossless_schema_changes_keep_the_data);
    ADD_ROWS(tests, lossy_schema_changes_are_refused, losses);
    tcase_add_test(tests, data_outlasts_a_broken_schema_file);
    tcase_add_test(tests, while_saves_fail_nothing_is_acknowledged_and_then_it_heals);
    tcase_add_test(tests, world_time_and_seed_carry_over);
}
