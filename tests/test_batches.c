/* SQL in turns: batches, queries and their outcomes. */
#include <signal.h>

#include "suite.h"

#define ENDLESS "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n FROM c)"

static int start_steward(const char *options)
{
    must("cat \"$SOURCE/tests/modules/sql.schema\" >w/sql.schema");
    put_unit("steward", "steward", "Writes=Outcome\nAutoStart=yes\nRestartSec=0\nWatchdogSec=20s");
    return world_start("%s", options);
}

static json_t *outcome(int n)
{
    json_t *row = json_array_get(ctl("sql 'SELECT * FROM Outcome WHERE n = %d'", n), 0);
    ck_assert_msg(row, "no outcome %d", n);
    return row;
}

START_TEST(a_batch_is_all_or_nothing_and_tells_its_outcome)
{
    int pid = start_steward("--paused");
    must("svcctl emit Sql n=1 'a=INSERT INTO t VALUES (?, 0), (50, 0)' "
         "\"b=UPDATE t SET more = 'it''s' WHERE n = ? RETURNING n, more\" && "
         "svcctl emit Sql n=2 'a=INSERT INTO t VALUES (?, 0)' 'b=INSERT INTO t VALUES (1, 0)' && "
         "svcctl step");
    ck_assert_int_eq(query_number("SELECT sum(n) FROM t"), 51);
    must("svcctl step");
    ck_assert_str_eq(text_in(outcome(1), "error"), "");
    ck_assert_int_eq(number_in(outcome(1), "changes"), 3);
    ck_assert_int_eq(number_in(outcome(1), "rowid"), 2);
    ck_assert_str_eq(text_in(outcome(1), "text"), "it's");
    ck_assert_str_eq(text_in(outcome(2), "error"), "statement 2: UNIQUE constraint failed: t.n");
    json_t *status = ctl("status"), *pool = json_object_get(status, "pool");
    ck_assert_int_eq(number_in(pool, "failures"), 1);
    ck_assert_int_eq(number_in(status, "tasks_and_timers"), 0);
    ck_assert_int_eq(query_number("SELECT count(*) FROM worldd_Part"), 0);
    world_stop(pid);
}
END_TEST

START_TEST(the_sql_of_a_failed_turn_never_runs)
{
    int pid = start_steward("--paused");
    must("svcctl emit Sql n=1 'a=INSERT INTO t VALUES (?, 0)' && "
         "svcctl emit Sql n=2 mode=abort 'a=INSERT INTO t VALUES (?, 0)' && svcctl step 8");
    ck_assert_int_eq(query_number("SELECT sum(n) FROM t"), 1);
    ck_assert_int_eq(query_number("SELECT count(*) FROM Outcome"), 1);
    world_stop(pid);
}
END_TEST

static const struct {
    const char *sql, *says;
    bool replays;
} misdeeds[] = {
    { "INSERT OR ROLLBACK INTO t VALUES (7, 0), (7, 0)", "UNIQUE", true },
    { "INSERT INTO child VALUES (404)", "FOREIGN KEY", false },
    { ENDLESS " SELECT count(*) FROM c", "million steps", false },
    { ENDLESS " INSERT INTO t SELECT NULL, n FROM c WHERE n < 0", "million steps", true },
    { "DELETE FROM worldd_blocks", "worldd's own", false },
    { "SELECT * FROM worldd_keys", "worldd's own", false },
    { "ALTER TABLE child RENAME TO worldd_mine", "worldd's own", false },
    { "CREATE TABLE outcome (a)", "a component has that name", false },
    { "CREATE INDEX worldd_files ON t (more)", "worldd or SQLite does", false },
    { "CREATE TABLE pragma_foreign_key_list (a)", "worldd or SQLite does", false },
    { "COMMIT", "worldd controls transactions", false },
    { "SELECT zeroblob(2000000)", "larger than 1M", false },
};

/* No save comes between, so the scribe's batches are in the transaction that is lost. */
START_TEST(a_misdeed_loses_nothing_of_another_service)
{
    const char *diaries[2];
    put("w/world.conf", "[World]\nSaveIntervalSec=1h\n");
    put_unit("scribe", "scribe", "AutoStart=yes");
    for (int guilty = 0; guilty < 2; guilty++) {
        must("rm -rf w/state");
        int pid = start_steward("--paused");
        setenv("SQL", guilty ? misdeeds[_i].sql : "SELECT 1", true);
        must("svcctl emit Sql n=1 \"a=$SQL\" 'b=INSERT INTO t VALUES (?, 0)' && svcctl step 5");
        diaries[guilty] = must("svcctl sql 'SELECT tick, luck, bytes FROM diary'");
        ck_assert_int_eq(query_number("SELECT count(*) FROM diary"), 5);
        ck_assert_int_eq(query_number("SELECT count(*) FROM t"), !guilty);
        ASSERT_HAS(text_in(outcome(1), "error"), guilty ? misdeeds[_i].says : "");
        ck_assert_int_eq(number_in(json_object_get(ctl("status"), "pool"), "replays"),
                         guilty && misdeeds[_i].replays);
        world_stop(pid);
    }
    ck_assert_str_eq(diaries[1], diaries[0]);
}
END_TEST

START_TEST(a_replayed_batch_keeps_its_time_and_chance)
{
    put("w/world.conf", "[World]\nSaveIntervalSec=1h\n");
    int pid = start_steward("--paused");
    must("svcctl emit Sql n=1 \"a=INSERT INTO t VALUES (?, random() / 4 + total_changes() + "
         "changes() + "
         "CAST(julianday('now') * 86400000 AS INTEGER)) RETURNING more\" && "
         "svcctl emit Sql n=2 'a=" ENDLESS " INSERT INTO t SELECT NULL, n FROM c WHERE n < 0' && "
         "svcctl step 2");
    ck_assert_int_eq(number_in(json_object_get(ctl("status"), "pool"), "replays"), 1);
    ck_assert_int_eq(query_number("SELECT more FROM t"), number_in(outcome(1), "last"));
    world_stop(pid);
}
END_TEST

START_TEST(a_search_table_works_and_its_damage_is_its_own)
{
    int pid = start_steward("--paused");
    must("svcctl emit Sql n=1 \"a=CREATE VIRTUAL TABLE g USING fts5(more, content='t')\" "
         "'b=INSERT INTO t VALUES (?, 5)' && svcctl emit Sql n=2 "
         "\"a=INSERT INTO g (g, rank) VALUES ('integrity-check', 1)\" && svcctl step 3");
    ck_assert_str_eq(text_in(outcome(1), "error"), "");
    ASSERT_HAS(text_in(outcome(2), "error"), "malformed");
    world_stop(pid);
}
END_TEST

START_TEST(stepping_ends_when_saves_have_failed_for_too_long)
{
    put("w/world.conf", "[World]\nUnsavedMaxSec=10ms\n");
    int pid = start_steward("--paused");
    must("svcctl emit Sql n=1 'a=INSERT INTO t VALUES (?, 0)'");
    struct sqlite3 *other = outside_connection("BEGIN IMMEDIATE");
    ASSERT_FAILS(1, "UnsavedMaxSec=", "svcctl step 5");
    outside_close(other);
    world_stop(pid);
}
END_TEST

START_TEST(a_query_reads_the_save_and_may_return_many_rows)
{
    int pid = start_steward("--paused");
    must("svcctl spawn --count 3000 Outcome.n=9 Outcome.last=4 && "
         "svcctl emit Sql n=1 mode=query 'a=SELECT entity, last FROM Outcome' && "
         "svcctl emit Sql n=2 mode=query 'a=DELETE FROM t' && svcctl step 2");
    ck_assert_int_eq(number_in(outcome(1), "rows"), 3000);
    ck_assert_int_eq(number_in(outcome(1), "last"), 4);
    ASSERT_HAS(text_in(outcome(2), "error"), "wd_query only reads");
    world_stop(pid);
}
END_TEST

START_TEST(a_task_waits_for_six_outcomes_in_one_round)
{
    int pid = start_steward("--paused");
    must("svcctl emit Sql mode=join && svcctl step 2");
    for (int n = 0; n < 5; n++)
        ck_assert_int_eq(number_in(outcome(n), "last"), n * 10L);
    ASSERT_HAS(text_in(outcome(5), "error"), "no such table: nowhere");
    ck_assert_int_eq(query_number("SELECT count(*) FROM worldd_Part"), 0);
    ck_assert_int_eq(number_in(ctl("status"), "dead_letters"), 0);
    world_stop(pid);
}
END_TEST

START_TEST(an_imported_task_does_not_wait_for_sql_that_was_left_out)
{
    int pid = start_steward("--paused");
    must("svcctl emit Sql mode=join && svcctl step && svcctl export e && "
         "svcctl import --replace e && svcctl step 2");
    ASSERT_HAS(text_in(outcome(5), "error"), "left out of an export");
    world_stop(pid);
}
END_TEST

START_TEST(outcomes_wait_for_a_stopped_service_through_kill_9)
{
    int pid = start_steward("--paused");
    must("svcctl call Sql n=1 'a=INSERT INTO t VALUES (?, 0)' && "
         "svcctl call Sql n=2 mode=query 'a=SELECT 42'");
    kill(pid, SIGKILL);
    reap(pid);
    pid = world_start("--paused");
    must("svcctl stop steward && svcctl step 3 && svcctl start steward && svcctl step 2");
    ck_assert_int_eq(number_in(outcome(1), "changes"), 1);
    ck_assert_int_eq(number_in(outcome(2), "last"), 42);
    ck_assert_int_eq(query_number("SELECT count(*) FROM Outcome"), 2);
    ck_assert_int_eq(query_number("SELECT count(*) FROM t"), 1);
    world_stop(pid);
}
END_TEST

START_TEST(an_unhandled_failure_is_a_dead_letter_that_can_be_run_again)
{
    int pid = start_steward("--paused");
    must("svcctl emit Sql n=3 mode=unhandled 'a=INSERT INTO child VALUES (?)' && svcctl step 4");
    ck_assert_int_eq(unit_number("steward", "restarts"), 1);
    json_t *letter = json_array_get(ctl("dead-letters"), 0);
    ASSERT_HAS(text_in(letter, "error"), "FOREIGN KEY");
    ASSERT_HAS(must("svcctl dead-letters"), "INSERT INTO child");
    must(
        "svcctl emit Sql n=3 'a=INSERT INTO t VALUES (?, 0)' && svcctl step && svcctl retry %ld && "
        "svcctl step 2",
        (long)number_in(letter, "id"));
    ck_assert_int_eq(query_number("SELECT sum(n) FROM child"), 3);
    ck_assert_int_eq(number_in(ctl("status"), "dead_letters"), 0);
    world_stop(pid);
}
END_TEST

START_TEST(retrying_an_outcome_that_crashed_its_handler_does_not_repeat_the_sql)
{
    int pid = start_steward("--paused");
    must("svcctl emit Sql n=1 mode=crash 'a=INSERT INTO t (more) VALUES (?)' && svcctl step 8");
    must("touch w/mended && svcctl retry %ld && svcctl step",
         (long)number_in(json_array_get(ctl("dead-letters"), 0), "id"));
    ck_assert_int_eq(number_in(outcome(1), "changes"), 1);
    ck_assert_int_eq(query_number("SELECT count(*) FROM t"), 1);
    world_stop(pid);
}
END_TEST

START_TEST(a_new_worker_reads_what_the_last_one_wrote)
{
    put("w/world.conf", "[World]\nSaveIntervalSec=1h\n");
    int pid = start_steward("");
    must("svcctl emit Sql mode=flood n=1");
    WAIT_UNTIL(number_in(json_object_get(ctl("status"), "pool"), "batches") > 5);
    kill((int)unit_number("steward", "pid"), SIGKILL);
    WAIT_UNTIL(unit_number("steward", "restarts") == 1 && unit_is("steward", "up"));
    const char *log = must("svcctl logs steward");
    ASSERT_HAS(log, xasprintf("found %ld rows", (long)query_number("SELECT count(*) FROM t")));
    world_stop(pid);
}
END_TEST

START_TEST(at_the_bound_only_services_with_sql_skip_turns)
{
    put_test_schema();
    put_actor("a", "AutoStart=yes");
    int pid = start_steward("--rate 500");
    must("svcctl pause && svcctl emit Sql mode=flood n=3000");
    struct sqlite3 *blocker = outside_connection("BEGIN IMMEDIATE");
    must("svcctl resume");
    WAIT_UNTIL(json_is_true(json_object_get(json_object_get(ctl("status"), "pool"), "full")));
    int64_t turns = unit_number("steward", "turns"), tick = world_tick();
    WAIT_UNTIL(world_tick() > tick + 20);
    ck_assert_int_eq(unit_number("steward", "turns"), turns);
    outside_close(blocker);
    WAIT_UNTIL(unit_number("steward", "turns") > turns);
    must("svcctl pause");
    ck_assert_int_eq(query_number("SELECT count(*) FROM t") % 3000, 0);
    ck_assert_int_eq(number_in(json_object_get(ctl("status"), "pool"), "failures"), 0);
    world_stop(pid);
}
END_TEST

START_TEST(the_bank_is_the_same_in_every_stepped_run)
{
    const char *hashes[2];
    must("rmdir w && svcctl init w --example bank");
    for (int run = 0; run < 2; run++) {
        must("rm -rf w/state && worldd --units w --ticks %d && worldd --units w --ticks %d",
             run ? 300 : 77, run ? 0 : 223);
        hashes[run] = text_in(ctl("hash --state w/state"), "hash");
    }
    ck_assert_str_eq(hashes[0], hashes[1]);
}
END_TEST

START_TEST(weather_keeps_a_history_and_starts_from_it)
{
    must("rmdir w && svcctl init w && worldd --units w --ticks 700 --set weather.DayLengthSec=1s");
    int pid = world_start("--paused");
    ck_assert_int_eq(query_number("SELECT count(*) FROM history WHERE coldest < warmest"), 11);
    ASSERT_HAS(must("svcctl logs weather"), "records for 4 months");
    world_stop(pid);
}
END_TEST

START_TEST(the_example_in_the_manual_runs)
{
    must("for kind in ini c; do sed -n \"/^\\`\\`\\`$kind\\$/,/^\\`\\`\\`\\$/{//!p}\" "
         "\"$SOURCE/docs/data.md\" >$kind; done; "
         "mv ini w/a.schema && cc -shared -fPIC -Wall -Wextra -Werror -I\"$SOURCE/src/sdk\" -x c c "
         "-o w/m.so");
    put("w/m.service", "[Service]\nModule=m.so\nWrites=Purse\nAutoStart=yes\n");
    ASSERT_HAS(must("worldd --units w --ticks 70 2>&1"), "1 paid, 70 left");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, an_imported_task_does_not_wait_for_sql_that_was_left_out);
    tcase_add_test(tests, a_search_table_works_and_its_damage_is_its_own);
    tcase_add_test(tests, stepping_ends_when_saves_have_failed_for_too_long);
    tcase_add_test(tests, a_batch_is_all_or_nothing_and_tells_its_outcome);
    tcase_add_test(tests, the_sql_of_a_failed_turn_never_runs);
    ADD_ROWS(tests, a_misdeed_loses_nothing_of_another_service, misdeeds);
    tcase_add_test(tests, a_replayed_batch_keeps_its_time_and_chance);
    tcase_add_test(tests, a_query_reads_the_save_and_may_return_many_rows);
    tcase_add_test(tests, a_task_waits_for_six_outcomes_in_one_round);
    tcase_add_test(tests, outcomes_wait_for_a_stopped_service_through_kill_9);
    tcase_add_test(tests, an_unhandled_failure_is_a_dead_letter_that_can_be_run_again);
    tcase_add_test(tests, retrying_an_outcome_that_crashed_its_handler_does_not_repeat_the_sql);
    tcase_add_test(tests, a_new_worker_reads_what_the_last_one_wrote);
    tcase_add_test(tests, at_the_bound_only_services_with_sql_skip_turns);
    tcase_add_test(tests, the_example_in_the_manual_runs);
    tcase_add_test(tests, the_bank_is_the_same_in_every_stepped_run);
    tcase_add_test(tests, weather_keeps_a_history_and_starts_from_it);
}
