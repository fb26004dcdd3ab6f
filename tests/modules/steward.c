/* Runs the statements of each Sql event in the way that its mode says, and spawns an Outcome for
 * each outcome. The first ? of a statement is bound to the event's n. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <worldd.h>

WD_FIELDS(WD_READ(uint8_t, Sql, mode), WD_READ(WD_STRING(200), Sql, a),
          WD_READ(WD_STRING(200), Sql, b), WD_READ(int32_t, Sql, n), WD_WRITE(int32_t, Ran, n),
          WD_WRITE(bool, Ran, crash));
WD_FIELDS(WD_WRITE(int32_t, Outcome, n), WD_WRITE(WD_STRING(300), Outcome, error),
          WD_WRITE(int64_t, Outcome, changes), WD_WRITE(int64_t, Outcome, rowid),
          WD_WRITE(int64_t, Outcome, rows), WD_WRITE(int64_t, Outcome, last),
          WD_WRITE(WD_STRING(8), Outcome, text), WD_WRITE(uint64_t, Outcome, tick));

enum { HANDLED, UNHANDLED, QUERY, CRASH, ABORT, JOIN, FLOOD };
enum { JOINED = 6 };

static int32_t flood;

static void record(wd *w, int32_t n, wd_result result)
{
    wd_entity e = wd_spawn(w, "Outcome");
    wd_set(w, e, Outcome, n, n);
    wd_set_text(w, e, Outcome, error, result.error ? result.error : "");
    wd_set(w, e, Outcome, changes, result.changes);
    wd_set(w, e, Outcome, rowid, result.rowid);
    wd_set(w, e, Outcome, rows, (int64_t)result.table.rows);
    wd_set(w, e, Outcome, tick, wd_tick(w));
    if (!result.table.rows)
        return;
    wd_value last = wd_cell(w, result.table, result.table.rows - 1, result.table.columns - 1);
    wd_set(w, e, Outcome, last, last.integer);
    wd_set_text(w, e, Outcome, text, last.text);
}

static void ran(wd *w, const wd_event *event)
{
    if (wd_get(w, event->id, Ran, crash) && access("mended", F_OK) != 0)
        abort();
    record(w, wd_get(w, event->id, Ran, n), wd_outcome(w, event));
}

static wd_next ask(wd *w, const wd_task *task)
{
    (void)task;
    for (int i = 0; i < JOINED - 1; i++)
        wd_await_sql(w, wd_query(w, nullptr, 0, "SELECT ? * 10", i));
    wd_await_sql(w, wd_batch(w, nullptr, 0));
    wd_queue(w, "INSERT INTO nowhere VALUES (1)");
    return wd_all("gather");
}

static wd_next gather(wd *w, const wd_task *task)
{
    wd_result results[JOINED];
    (void)task;
    for (int i = 0; i < JOINED; i++)
        results[i] = wd_outcome(w, wd_awaited(w, i));
    for (int i = 0; i < JOINED; i++)
        record(w, i, results[i]);
    return wd_done();
}

static void queue(wd *w, const char *sql, int32_t n)
{
    if (strchr(sql, '?'))
        wd_queue(w, sql, n);
    else if (*sql)
        wd_queue(w, sql);
}

static void on_sql(wd *w, const wd_event *order)
{
    uint8_t mode = wd_get(w, order->id, Sql, mode);
    int32_t n = wd_get(w, order->id, Sql, n);
    const char *a = *wd_peek(w, order->id, Sql, a);
    if (mode == JOIN || mode == FLOOD) {
        flood = mode == FLOOD ? n : 0;
        if (mode == JOIN)
            wd_start(w, "Join.ask", 0);
        return;
    }
    wd_entity batch = mode == QUERY ? wd_query(w, "Ran", 0, a)
                                    : wd_batch(w, mode == UNHANDLED ? nullptr : "Ran", 0);
    wd_set(w, batch, Ran, n, n);
    wd_set(w, batch, Ran, crash, mode == CRASH);
    if (mode != QUERY) {
        queue(w, a, n);
        queue(w, *wd_peek(w, order->id, Sql, b), n);
    }
    if (mode == ABORT)
        abort();
}

void wd_provision(wd *w)
{
    wd_migrate(
        w, 1,
        "CREATE TABLE IF NOT EXISTS t (n UNIQUE, more);"
        "CREATE TABLE IF NOT EXISTS child (n REFERENCES t (n) DEFERRABLE INITIALLY DEFERRED)");
    wd_log(w, "found %lld rows",
           (long long)wd_cell(w, wd_sql(w, "SELECT count(*) FROM t"), 0, 0).integer);
    wd_on(w, wd_config_text(w, "Orders", "Sql"), on_sql);
    wd_on(w, "Ran", ran);
    wd_step(w, "Join.ask", ask);
    wd_step(w, "Join.gather", gather);
}

void wd_turn(wd *w)
{
    for (int32_t i = 0; i < flood; i++) {
        wd_batch(w, nullptr, 0);
        wd_queue(w, "INSERT INTO t (more) VALUES (1)");
    }
}
