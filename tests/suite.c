#include "suite.h"

#include <sqlite3.h>

#include <unistd.h>

#include "base/file.h"

#ifdef __SANITIZE_ADDRESS__
/* Tests do not free; the programs that they start are still checked for leaks. */
__attribute__((visibility("default"))) const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "detect_leaks=0";
}
#endif

void give_up(const char *format, ...)
{
    char message[2000];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    ck_abort_msg("%s", message);
    abort();
}

void assert_contains(const char *text, const char *part, bool expected, int line)
{
    ck_assert_msg(text && (strstr(text, part) != nullptr) == expected,
                  "line %d: \"%s\" is %sin: %.1500s", line, part, expected ? "not " : "",
                  text ? text : "nothing");
}

void put_unit(const char *name, const char *module, const char *more)
{
    put(xasprintf("w/%s.service", name), "[Service]\nModule=%s/tests/modules/%s.so\n%s\n",
        BUILD_DIR, module, more);
}

void put_test_schema(void)
{
    must("cat \"$SOURCE/tests/modules/test.schema\" >w/test.schema");
}

void put_actor(const char *name, const char *more)
{
    put_unit(name, "actor", more);
}

bool unit_is(const char *unit, const char *state)
{
    return same(text_in(ctl("status %s", unit), "state"), state);
}

int64_t unit_number(const char *unit, const char *key)
{
    return number_in(ctl("status %s", unit), key);
}

const char *unit_error(const char *unit)
{
    return text_in(ctl("status %s", unit), "error");
}

int64_t world_tick(void)
{
    return number_in(ctl("status"), "tick");
}

char *take_trace(void)
{
    char *text = file_exists("trace") ? slurp("trace", nullptr) : xstrdup("");
    unlink("trace");
    for (char *s = text; (s = strchr(s, '\n'));)
        *s = ' ';
    return text_trim(text);
}

struct sqlite3 *outside_connection_to(const char *path, const char *sql)
{
    sqlite3 *db;
    ck_assert_int_eq(sqlite3_open(path, &db), SQLITE_OK);
    sqlite3_busy_timeout(db, 30000);
    ck_assert_msg(sqlite3_exec(db, sql, nullptr, nullptr, nullptr) == SQLITE_OK, "%s",
                  sqlite3_errmsg(db));
    return db;
}

void outside_close(struct sqlite3 *db)
{
    sqlite3_close(db);
}

int main(void)
{
    Suite *suite = suite_create(program_invocation_short_name);
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, 180);
    tcase_add_checked_fixture(tests, scratch_enter, nullptr);
    harness_open();
    add_tests(tests);
    suite_add_tcase(suite, tests);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    harness_close();
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
