/* Does what the event Do says, and writes what happens to Notes.text as "WHAT@TICK ". An op that
 * is no command below names a step, and starts a task there with the owner `b`.
 *
 * A Ping or Poke of 13 crashes it unless the file ../cured exists, a Ping of 14 writes a wrong
 * value, and one of 15 is slow. Negative ones that count down are not noted. While ../crash exists,
 * a turn that noted something takes the file away and crashes. -DREBUILT gives the steps other
 * addresses and order, and -DRENAMED takes one away.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <worldd.h>

WD_FIELDS(WD_WRITE(uint8_t, Notes, mood), WD_READ(WD_STRING(15), Do, op), WD_READ(wd_entity, Do, a),
          WD_READ(wd_entity, Do, b), WD_READ(int32_t, Do, n), WD_WRITE(int32_t, Ping, n),
          WD_WRITE(int32_t, Bell, n), WD_WRITE(int32_t, Poke, n), WD_WRITE(wd_entity, Job, a),
          WD_WRITE(wd_entity, Job, b), WD_WRITE(int32_t, Job, n),
          WD_WRITE(WD_STRING(900), Notes, text), WD_WRITE(int64_t, Notes, pings),
          WD_WRITE(int64_t, Notes, sum), WD_WRITE(int64_t, Notes, bulks),
          WD_WRITE(int64_t, Notes, lost), WD_READ(uint8_t, TaskEnded, outcome),
          WD_READ(uint8_t, ServiceChanged, state), WD_READ(WD_STRING(208), ServiceChanged, unit));

#define JOB(field) wd_get(w, task->id, Job, field)

static bool noted;

static void note(wd *w, const char *what, int number)
{
    char *text = *wd_edit(w, WD_WORLD, Notes, text);
    snprintf(text + strlen(text), 901 - strlen(text), "%s%d@%d ", what, number, (int)wd_tick(w));
    noted = true;
}

static wd_next end(wd *w, const wd_task *task)
{
#ifdef REBUILT
    note(w, "rebuilt", JOB(n));
#endif
    note(w, task->timed_out ? "late" : "end", task->fired);
    for (int i = 0; i < 3; i++) {
        const wd_event *got = wd_awaited(w, i);
        if (got && strcmp(got->type, "Poke") == 0)
            note(w, got->name, wd_get(w, got->id, Poke, n));
        else if (got && strcmp(got->type, "Bell") == 0)
            note(w, "heard", wd_get(w, got->id, Bell, n));
        else if (got)
            note(w, "outcome", wd_get(w, got->id, TaskEnded, outcome));
    }
    return wd_done();
}

static wd_next nap(wd *w, const wd_task *task)
{
    wd_sleep(w, JOB(n));
    return wd_first("end");
}

static wd_next hear(wd *w, const wd_task *task)
{
    wd_await_event(w, "Bell", JOB(a));
    return wd_first("end");
}

static wd_next join(wd *w, const wd_task *task)
{
    wd_await_task(w, JOB(a));
    return wd_first("end");
}

static wd_next either(wd *w, const wd_task *task)
{
    wd_await_signal(w, "Poke", JOB(a), "left");
    wd_await_signal(w, "Poke", JOB(a), "right");
    if (JOB(n))
        wd_timeout(w, JOB(n));
    return wd_first("end");
}

static wd_next both(wd *w, const wd_task *task)
{
    return wd_all(either(w, task).step);
}

/* Reads a signal again and again, and is busy for n seconds after each write. */
static wd_next react(wd *w, const wd_task *task)
{
    const wd_event *poke = wd_awaited(w, 0);
    if (poke)
        note(w, "saw", wd_get(w, poke->id, Poke, n));
    if (poke && JOB(n))
        wd_sleep(w, JOB(n));
    else
        wd_await_signal(w, "Poke", task->owner, "left");
    return wd_first("react");
}

static wd_next parent(wd *w, const wd_task *task)
{
    wd_set(w, wd_start(w, "Job.nap", task->id), Job, n, 5);
    return nap(w, task);
}

static wd_next err(wd *w, const wd_task *task)
{
    if (JOB(n))
        abort();
    return wd_error(w, "no luck");
}

static void on_do(wd *w, const wd_event *event)
{
    const char *op = *wd_peek(w, event->id, Do, op);
    wd_entity a = wd_get(w, event->id, Do, a), b = wd_get(w, event->id, Do, b), made = 0;
    int32_t n = wd_get(w, event->id, Do, n);
    if (strcmp(op, "once") == 0 || strcmp(op, "every") == 0) {
        made = wd_timer(w, "Bell", b, n, *op == 'e' ? n : 0);
        wd_set(w, made, Bell, n, n);
    } else if (strcmp(op, "cancel") == 0) {
        made = wd_cancel(w, a);
    } else if (strcmp(op, "alive") == 0) {
        made = wd_alive(w, a);
    } else if (strcmp(op, "ensure") == 0) {
        made = wd_ensure(w, "Job.react", b);
    } else if (strcmp(op, "flood") == 0) {
        for (int i = 0; i < n; i++)
            wd_emit(w, "Bulk", 0);
    } else if (strcmp(op, "send") == 0) {
        wd_send(w, "east", (wd_entity[]){ a, b }, 2);
        noted = true;
    } else if (strcmp(op, "tell") == 0) {
        wd_set(w, wd_emit_to(w, "east", "Ping", 0), Ping, n, n);
    } else if (strcmp(op, "count") == 0) {
        for (int i = 0; i < n; i++)
            wd_set(w, wd_emit_to(w, "east", "Ping", 0), Ping, n,
                   (int32_t)-++*wd_edit(w, WD_WORLD, Notes, sum));
    } else if (strcmp(op, "full") == 0) {
        made = wd_backlog_full(w, "east");
    } else if (strcmp(op, "stop") == 0) {
        wd_request(w, "stop", "other");
    } else {
        char step[32];
        snprintf(step, sizeof step, "Job.%s", op);
        made = wd_start(w, step, b);
        wd_set(w, made, Job, a, a);
        wd_set(w, made, Job, n, n);
    }
    wd_reply(w, event, made);
}

static void crash_on(int32_t n)
{
    if (n == 13 && access("../cured", F_OK) != 0)
        abort();
}

static void on_ping(wd *w, const wd_event *event)
{
    int32_t n = wd_get(w, event->id, Ping, n);
    *wd_edit(w, WD_WORLD, Notes, pings) += 1;
    *wd_edit(w, WD_WORLD, Notes, sum) += n;
    crash_on(n);
    if (n == 14)
        wd_set(w, WD_WORLD, Notes, mood, 2);
    if (n == 15)
        usleep(20000);
    if (n == 15 || -n == wd_get(w, WD_WORLD, Notes, pings))
        return;
    note(w, "ping", n);
    wd_reply(w, event, "pong");
}

static void on_bell(wd *w, const wd_event *event)
{
    if (!event->sequence)
        note(w, "bell", wd_get(w, event->id, Bell, n));
}

static void on_poke(wd *w, const wd_event *event)
{
    crash_on(wd_get(w, event->id, Poke, n));
    note(w, event->name, wd_get(w, event->id, Poke, n));
}

static void on_bulk(wd *w, const wd_event *event)
{
    *wd_edit(w, WD_WORLD, Notes, bulks) += event->sequence != 0;
}

static void on_change(wd *w, const wd_event *event)
{
    if (strcmp(*wd_peek(w, event->id, ServiceChanged, unit), "other.service") == 0)
        note(w, "state", wd_get(w, event->id, ServiceChanged, state));
}

static void on_travel(wd *w, const wd_event *event)
{
    bool came = strcmp(event->type, "EntityArrived") == 0;
    note(w, came ? "came" : "back", !came && wd_alive(w, event->target));
}

void wd_gap(wd *w, uint64_t count)
{
    *wd_edit(w, WD_WORLD, Notes, lost) += (int64_t)count;
}

static bool sends;

void wd_provision(wd *w)
{
    sends = wd_config_bool(w, "Sends", false);
    if (sends)
        return;
    wd_on(w, "Do", on_do);
    wd_on(w, "Ping", on_ping);
    wd_on(w, "Bell", on_bell);
    wd_on(w, "Bulk", on_bulk);
    wd_on(w, "ServiceChanged", on_change);
    if (wd_config_bool(w, "Pokes", false))
        wd_on(w, "Poke", on_poke);
    if (wd_config_bool(w, "Travels", false)) {
        wd_on(w, "EntityArrived", on_travel);
        wd_on(w, "SendFailed", on_travel);
    }
#ifdef REBUILT
    wd_step(w, "Job.extra", nap);
#endif
#ifndef RENAMED
    wd_step(w, "Job.end", end);
#endif
    wd_step(w, "Job.nap", nap);
    wd_step(w, "Job.hear", hear);
    wd_step(w, "Job.join", join);
    wd_step(w, "Job.either", either);
    wd_step(w, "Job.both", both);
    wd_step(w, "Job.react", react);
    wd_step(w, "Job.parent", parent);
    wd_step(w, "Job.err", err);
}

void wd_turn(wd *w)
{
    if (sends)
        wd_set(w, wd_emit(w, "Ping", 0), Ping, n, (int32_t)wd_tick(w));
    if ((noted || sends) && unlink("../crash") == 0)
        abort();
    noted = false;
}
