/* What the test programs share. Each defines add_tests, and suite.c runs them. */
#pragma once

#include <check.h>

#include "harness.h"

void add_tests(TCase *tests);

#define ADD_ROWS(tests, test, rows) tcase_add_loop_test(tests, test, 0, COUNT(rows))

#define ASSERT_HAS(text, part) assert_contains(text, part, true, __LINE__)
#define ASSERT_LACKS(text, part) assert_contains(text, part, false, __LINE__)
void assert_contains(const char *text, const char *part, bool expected, int line);

/* The command exits with `expected`, and says `part` on standard error. */
#define ASSERT_FAILS(expected, part, ...) \
    do { \
        struct outcome outcome_ = run(__VA_ARGS__); \
        ck_assert_msg(outcome_.status == (expected), "status %d: %.1500s", outcome_.status, \
                      outcome_.err); \
        ASSERT_HAS(outcome_.err, part); \
    } while (0)

#define ASSERT_OK(call, err) \
    do { \
        int status_ = (call); \
        ck_assert_msg(status_ >= 0, "%s", (err).message); \
    } while (0)

#define ASSERT_STATE(unit, state, reason) \
    do { \
        json_t *status_ = ctl("status %s", unit); \
        ck_assert_str_eq(text_in(status_, "state"), state); \
        ck_assert_str_eq(text_in(status_, "reason"), reason); \
    } while (0)

/* Writes w/NAME.service for a module of tests/modules. `more` continues its [Service] section. */
void put_unit(const char *name, const char *module, const char *more);
/* Copies the schema of those modules into the world. */
void put_test_schema(void);
/* Units of the module `actor`, which notes each hook in the file "trace". */
void put_actor(const char *name, const char *more);

bool unit_is(const char *unit, const char *state);
int64_t unit_number(const char *unit, const char *key);
const char *unit_error(const char *unit);
int64_t world_tick(void);
/* The lines of "trace" so far, joined by spaces. Empties it. */
char *take_trace(void);

/* Another program's connection to a database, which has run `sql`. */
struct sqlite3 *outside_connection_to(const char *path, const char *sql);
#define outside_connection(sql) outside_connection_to("w/state/world.db", sql)
void outside_close(struct sqlite3 *db);
