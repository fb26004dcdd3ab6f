/* The SQL pool, for services and for svcctl. */
#include <signal.h>

#include "suite.h"

static int start_clerk(const char *config)
{
    put_test_schema();
    put_unit("clerk", "clerk", xasprintf("Restart=no\n[Config]\n%s", config));
    return world_start("--paused");
}

START_TEST(migrations_run_once_and_parameters_stay_values)
{
    int pid = start_clerk("First=CREATE TABLE t (a, b, c, d, e); CREATE TABLE runs (n)\n"
                          "Second=INSERT INTO runs VALUES (1)\nBind=yes\nRun=INSERT INTO t VALUES "
                          "(?, ?, ?, ?, ?) RETURNING *");
    must("svcctl start clerk && svcctl restart clerk");
    const char *log = must("svcctl logs clerk");
    ASSERT_HAS(log, "cell 1 -5 -5 0 []");
    ASSERT_HAS(log, "cell 2 2 2.5 0 []");
    ASSERT_HAS(log, "cell 3 0 0 8 [it's; --]");
    ASSERT_HAS(log, "cell 0 0 0 0 []");
    ASSERT_HAS(log, "cell 4 0 0 3 [a]");
    ck_assert_int_eq(query_number("SELECT count(*) FROM runs"), 1);
    ck_assert_int_eq(query_number("SELECT count(*) FROM t"), 2);
    ck_assert_str_eq(
        must("svcctl sql --csv 'SELECT typeof(?) a, typeof(?) b, typeof(?) c' -- -5 2.50 007"),
        "a,b,c\ninteger,real,text\n");
    put("w/clerk.service.d/x.conf", "[Config]\nSecond=INSERT INTO runs VALUES (2)\n");
    ASSERT_FAILS(1, "migration 2: it has changed since it ran",
                 "svcctl daemon-reload && svcctl restart clerk");
    world_stop(pid);
}
END_TEST

static const struct {
    const char *config, *says;
} misdeeds[] = {
    { "First=CREATE TABLE t (a); INSERT INTO nowhere VALUES (1)",
      "migration 1: no such table: nowhere" },
    { "Second=CREATE TABLE t (a)", "migration 1 has not run" },
    { "First=CREATE TABLE t (a); DELETE FROM worldd_blocks", "worldd's own" },
    { "First=CREATE TABLE t (a); COMMIT", "worldd controls transactions" },
    { "First=CREATE TABLE t (a); CREATE TABLE COUNT (a)", "a component has that name" },
    { "First=CREATE TABLE t (a); ALTER TABLE t RENAME TO mark", "a component has that" },
    { "First=CREATE TABLE t (a); CREATE TRIGGER x AFTER UPDATE ON worldd_world BEGIN SELECT 1; END",
      "worldd's own" },
    { "First=CREATE TABLE t (a PRIMARY KEY, b REFERENCES t DEFERRABLE INITIALLY DEFERRED); INSERT "
      "INTO t VALUES (1, 2)",
      "FOREIGN KEY" },
    { "First=CREATE TABLE t (a UNIQUE); INSERT OR ROLLBACK INTO t VALUES (1), (1)", "UNIQUE" },
    { "First=CREATE TABLE t (a REFERENCES worldd_components)", "foreign key may not refer" },
    { "First=CREATE TABLE t (a); ALTER TABLE t RENAME TO worldd_t", "or worldd or SQLite does" },
    { "Run=PRAGMA synchronous = OFF", "not allowed" },
    { "Run=ATTACH 'other.db' AS other", "not allowed" },
    { "Run=SELECT ?", "number 1, and its arguments 0" },
};

START_TEST(a_wrong_statement_fails_its_service_and_leaves_nothing)
{
    int pid = start_clerk(misdeeds[_i].config);
    ASSERT_FAILS(1, misdeeds[_i].says, "svcctl start clerk");
    must("svcctl spawn Count");
    ck_assert_int_eq(
        query_number("SELECT count(*) FROM sqlite_schema WHERE tbl_name NOT LIKE 'worldd%%'"), 0);
    world_stop(pid);
}
END_TEST

START_TEST(components_are_tables)
{
    int pid = start_clerk("");
    must("svcctl spawn --count 3000 Count.value=2 Extra.triple=1,-2,3 && svcctl despawn 1030 && "
         "svcctl spawn Count.value=5 Extra Label.mood=cross && svcctl spawn Count Extra && svcctl "
         "set 3000 Mark Count.value=9");
    ck_assert_str_eq(
        must("svcctl --json sql 'SELECT * FROM mark JOIN extra USING (entity) JOIN count USING "
             "(entity)'"),
        "[{\"entity\":3000,\"wide\":2,\"small\":3,\"triple\":\"[1,-2,3]\",\"value\":9}]\n");
    ck_assert_str_eq(json_string_value(query("SELECT mood FROM Label")), "cross");
    ck_assert_int_eq(query_number("SELECT max(entity) FROM Count"), (1 << 24) + 1030);
    ck_assert_int_eq(
        query_number(
            "SELECT count(*) FROM Count WHERE entity IN (1030, 0, -1, 'x', 1025.0, '1026', 1e30)"),
        2);
    ck_assert_str_eq(must("svcctl --json sql 'SELECT * FROM Tally, Seen'"),
                     "[{\"turns\":0,\"drawn\":0,\"turns:2\":0}]\n");
    ASSERT_FAILS(1, "svcctl set", "svcctl sql 'UPDATE Count SET value = 0'");
    ASSERT_FAILS(1, "only services", "svcctl sql 'CREATE TABLE t (a)'");
    ASSERT_FAILS(1, "one statement", "svcctl sql 'SELECT 1; SELECT 2'");
    ASSERT_FAILS(1, "did you mean \"Label\"", "svcctl sql 'SELECT * FROM Lable'");
    world_stop(pid);
}
END_TEST

START_TEST(text_stays_text_in_tables_and_csv)
{
    int pid = start_clerk("");
    must("svcctl spawn 'Label.text==1+1,\"' && svcctl spawn \"Label.text=$(printf '\\033[2J')\" && "
         "svcctl spawn Label.text=\u65e5\u672c");
    ck_assert_str_eq(must("svcctl sql --csv 'SELECT text, -1 AS n FROM Label LIMIT 1'"),
                     "text,n\n\"'=1+1,\"\"\",-1\n");
    ck_assert_str_eq(must("svcctl sql 'SELECT text, entity FROM Label WHERE entity > ?' 1024"),
                     "text     entity\n\\x1b[2J    1025\n\u65e5\u672c       1026\n");
    world_stop(pid);
}
END_TEST

START_TEST(an_endless_query_holds_up_neither_the_tick_nor_the_exit)
{
    int pid = start_clerk("");
    int client = launch("exec svcctl sql 'WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n FROM "
                        "c) SELECT count(*) FROM c' 2>/dev/null");
    must("svcctl step 50 && svcctl spawn Count");
    ck_assert_int_eq(query_number("SELECT count(*) FROM Count"), 1);
    world_stop(pid);
    ck_assert_int_eq(reap(client), 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, migrations_run_once_and_parameters_stay_values);
    ADD_ROWS(tests, a_wrong_statement_fails_its_service_and_leaves_nothing, misdeeds);
    tcase_add_test(tests, components_are_tables);
    tcase_add_test(tests, text_stays_text_in_tables_and_csv);
    tcase_add_test(tests, an_endless_query_holds_up_neither_the_tick_nor_the_exit);
}
