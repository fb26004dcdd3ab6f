/* Runs turns side by side, watches them, and commits them in order. */
#include <sched.h>

#include "base/file.h"
#include "base/text.h"
#include "daemon/peers.h"
#include "daemon/sql.h"

/* Waking a sleeper costs more than a short turn, so both sides poll first: the daemon briefly for
 * turns that were short last time, and both for longer while ticks follow without a pause. On a
 * busy host, an idle virtual core takes hundreds of microseconds to wake. */
constexpr uint64_t SHORT_SPIN_NSEC = 30 * NSEC_PER_USEC;
constexpr uint64_t LONG_SPIN_NSEC = 2 * USEC_PER_MSEC * NSEC_PER_USEC;
enum { CROWD_A_CORE = 4 };
/* The watchdog adds up slices of time. One that ends far too late was a pause of the whole machine.
 */
constexpr usec_t WATCH_SLICE = 50 * USEC_PER_MSEC;

static bool flat_out(const struct daemon *d)
{
    return d->ticker.flat_out || arrlen(d->ticker.steppers);
}

static usec_t turn_limit(const struct daemon *d, const struct process *p)
{
    const struct unit *u = p->service->unit;
    /* Until the world has booted there is no tick to delay. */
    if (d->run_state == RUN_BOOTING && p->hook == HOOK_POPULATE)
        return MAX(u->watchdog, u->timeout_start);
    bool stopping = p->service->stopping || d->run_state >= RUN_STOPPING;
    return stopping ? MIN(u->watchdog, u->timeout_stop) : u->watchdog;
}

static void order_turn(struct daemon *d, struct process *p, struct turn_order *order)
{
    const struct unit *u = p->service->unit;
    double tick_seconds = 1 / d->ticker.clock.rate;
    p->references++;
    p->hook = order->hook;
    p->in_turn = true;
    p->watched = 0;
    p->rights.lease_first = order->lease_first;
    p->rights.lease_step = order->lease_step;
    order->stamp = p->stamp = ++d->stamp;
    order->dt = MAX(tick_seconds, (double)u->interval / (double)USEC_PER_SEC);
    order->budget_time = arrlen(d->ticker.steppers) ? USEC_INFINITY : u->budget.time;
    order->budget_iterations = u->budget.iterations;
    order->bank = p->rights.bank;
    post_pending(d, p->service);
    order->progress = p->service->progress;
    p->lost_before = order->progress.lost;
    p->lost_changes_before = order->progress.lost_changes;
    order->watchdog = u->watchdog;
    order->ration = p->service->doubted - p->service->doubted / 2;
    order->suspect = p->service->suspect;
    order->condemned = p->service->condemned;
    if (order->condemned)
        snprintf(p->control->verdict, sizeof p->control->verdict, "%s", p->service->verdict);
    control_order(p->control, ++p->ring, order);
    arrput(d->stage.turns, p);
    d->stage.watch_at =
        MIN(d->stage.watch_at, add_saturating(d->stage.watched_at, turn_limit(d, p)));
}

void stage_begin(struct daemon *d, struct process *const *processes, size_t count, enum hook hook)
{
    const struct world_clock *clock = &d->ticker.clock;
    struct turn_order order = { .hook = hook, .tick = clock->tick + (hook == HOOK_TURN) };
    order.time_nsec = tick_time_nsec(clock, order.tick);
    order.spin_nsec = flat_out(d) && arrlenu(d->ticker.plan) <= d->cores ? LONG_SPIN_NSEC : 0;
    uint64_t longest = 0, busy_threads = 0;
    for (size_t i = 0; i < count; i++) {
        struct process *p = processes[i];
        longest = MAX(longest, p->result.nsec);
        busy_threads += p->result.shared ? d->settings.threads : 1;
        p->rights.bank = shelf_open(&p->shelf, &d->world, p->result.changes.shelf_wanted);
    }
    order.lease_step = hook == HOOK_TURN ? d->ticker.leases : 1;
    order.sequence = d->post.sequence;
    order.swept = d->ticker.last_swept;
    order.crowded = count > (size_t)CROWD_A_CORE * d->cores;

    d->stage.started_nsec = clock_nsec();
    d->stage.watched_at = d->stage.started_nsec / NSEC_PER_USEC;
    d->stage.watch_at = d->stage.watched_at + WATCH_SLICE;
    d->stage.first_unfinished = 0;
    bool spare_core = order.spin_nsec && busy_threads < d->cores;
    uint64_t spin = spare_core ? LONG_SPIN_NSEC : SHORT_SPIN_NSEC;
    d->stage.spin_nsec = longest < spin ? spin : 0;
    for (size_t i = 0; i < count; i++) {
        order.lease_first = hook == HOOK_TURN ? processes[i]->service->lease : 0;
        order_turn(d, processes[i], &order);
    }
}

static void fail_turn(struct process *p, const char *message)
{
    p->refused = true;
    process_fail(p, &(struct failure){ .cause = CAUSE_ERROR, .message = message });
    p->turn_done = false;
    process_kill(p, SIGKILL);
}

static int read_records(struct process *p, struct error *err)
{
    uint64_t place = p->result.outbox, size = p->result.outbox_size;
    ARRAY_CLEAR(p->records);
    if (size > OUTBOX_MAX || place > p->draft.size || size > p->draft.size - place ||
        MAX(p->result.progress.cursor, p->result.progress.changes_cursor) >
            p->daemon->post.sequence)
        return error_set(err, -EPROTO, "it overwrote its control block; look for a wild pointer");
    if (size)
        bytes_add(&p->records, p->draft.base + place, size);
    return p->sql_records = records_check(p->records, size, &p->daemon->schema, err);
}

static void take_result(struct process *p)
{
    struct error err;
    p->result = p->control->result;
    if (p->result.outcome != OUTCOME_DONE) {
        process_fail_as_told(p, p->result.outcome);
        return;
    }
    p->in_turn = false;
    p->turn_done = true;
    if ((p->result.draft_size > p->draft.size && arena_follow(&p->draft, &err) < 0) ||
        changes_read(&p->changes, &p->draft, p->result.changes, &err) < 0 ||
        changes_validate(&p->changes, &p->daemon->world, &p->rights, &err) < 0 ||
        read_records(p, &err) < 0)
        fail_turn(p, err.message);
}

/* Only the first turn that is still running asks for the doorbell, so that a stage wakes the
 * daemon about once however many turns it has. */
static bool all_finished(struct stage *stage, bool sleeping)
{
    for (; stage->first_unfinished < arrlenu(stage->turns); stage->first_unfinished++) {
        struct process *p = stage->turns[stage->first_unfinished];
        if (p->in_turn && !control_finished(p->control, p->ring, sleeping))
            return false;
        if (p->in_turn)
            take_result(p);
    }
    return true;
}

static bool held_by_debugger(int pid)
{
    SCOPED(memory) char *path = xasprintf("/proc/%d/stat", pid);
    SCOPED(memory) char *text = nullptr;
    struct error unused;
    size_t size;
    const char *end_of_name =
        file_read(path, 4 * KIB, &text, &size, &unused) < 0 ? nullptr : strrchr(text, ')');
    return end_of_name && strncmp(end_of_name, ") t", 3) == 0;
}

static void bite(struct process *p, usec_t limit)
{
    const struct unit *u = p->service->unit;
    const char *directive = limit == u->watchdog       ? "WatchdogSec"
                            : limit == u->timeout_stop ? "TimeoutStopSec"
                                                       : "TimeoutStartSec";
    SCOPED(memory)
    char *message = xasprintf("watchdog: its %s ran longer than %s=%s", hook_names[p->hook],
                              directive, label_duration(limit).text);
    process_fail(
        p, &(struct failure){ .cause = CAUSE_WATCHDOG, .message = message, .cost = p->watched });
    /* SIGABRT makes it say where it was. The lifecycle kills it if that does not end it. */
    process_kill(p, SIGABRT);
    process_kill(p, SIGCONT);
}

static void watch(struct daemon *d, usec_t now)
{
    struct stage *stage = &d->stage;
    usec_t slice = MIN(now - stage->watched_at, 2 * WATCH_SLICE);
    if (now - stage->watch_at > WATCH_SLICE)
        slice = MIN(slice, (stage->watch_at - stage->watched_at) / 4);
    d->server.stirred |= d->server.awaits_gap;
    stage->watched_at = now;
    stage->watch_at = now + WATCH_SLICE;
    EACH (turn, stage->turns) {
        struct process *p = *turn;
        if (!p->in_turn || control_finished(p->control, p->ring, false) || held_by_debugger(p->pid))
            continue;
        usec_t limit = turn_limit(d, p);
        p->watched += slice;
        if (p->watched >= SLOW_TURN && p->watched - slice < SLOW_TURN && d->ticker.in_tick &&
            clock_allows(&p->service->quiet_until, 10 * USEC_PER_SEC)) {
            journal_say(d, p->service, LEVEL_WARNING, "its %s has been holding up the tick for %s",
                        hook_names[p->hook], label_duration(SLOW_TURN).text);
        }
        if (p->watched >= limit)
            bite(p, limit);
        else
            stage->watch_at = MIN(stage->watch_at, add_saturating(now, limit - p->watched));
    }
}

static void count_turn(struct service *s, uint64_t nsec)
{
    s->turns++;
    s->turn_nsec += nsec;
    s->longest_nsec = MAX(s->longest_nsec, nsec);
    /* A loop that stops when its time is up always ends a little past it. */
    usec_t budget = s->unit->budget.time;
    s->overruns += nsec / NSEC_PER_USEC > add_saturating(budget, budget / 10);
}

static void commit(struct daemon *d, struct process *p)
{
    struct service *s = p->service;
    struct error err;
    struct component_set subscriptions = s->subscriptions;
    struct progress before = s->progress;
    /* Its own events are for it too, and those that it has handled no longer fill its inbox. A gap
     * that an earlier commit of this stage made is still news to it. */
    s->progress = p->result.progress;
    s->progress.lost += before.lost - p->lost_before;
    s->progress.lost_changes += before.lost_changes - p->lost_changes_before;
    if (p->hook != HOOK_DOWN)
        post_subscribe(d, s, &p->result.subscriptions);
    /* Sends need the editor once the stage is over, when it is too late to fail the turn. */
    if ((p->result.departs && editor_begin(&d->editor, ++d->stamp, &err) < 0) ||
        commit_changes(d, &p->changes, p->records, p->stamp, &err) < 0) {
        s->progress = before;
        post_subscribe(d, s, &subscriptions);
        fail_turn(p, err.message);
        return;
    }
    bool progressed = memcmp(&s->progress, &before, sizeof s->progress) != 0;
    if (p->hook == HOOK_UP) {
        arrfree(s->steps);
        s->steps = TAKE(p->steps);
    }
    if (p->result.departs)
        departures_note(d, p->records, &p->rights.writes);
    if (p->sql_records)
        sql_take_records(d, s, p->records);
    s->wake_nsec = p->result.has_outcomes ? 0 : p->result.wake_nsec;
    if (p->result.has_outcomes)
        sql_note_user(d, s);
    if (p->hook == HOOK_TURN || p->hook == HOOK_EVENTS) {
        struct blame cleared = p->result.blame;
        s->doubted -=
            cleared.subject && !s->condemned ? MIN(cleared.others + 1, s->doubted) : s->doubted;
        s->suspect = s->condemned = 0;
    }
    s->record_stale |= progressed;
    if (p->hook == HOOK_TURN) {
        count_turn(s, p->result.nsec);
        d->ticker.swept += p->result.swept;
    } else {
        d->saver.owed |= progressed || !changes_empty(&p->changes) || arrlen(p->records);
        supervise_turn_done(p);
    }
    if (p->result.ends_run)
        tick_end_run(d, s);
    if (p->result.fails) {
        p->turn_done = false;
        process_fail_as_told(p, OUTCOME_FAILED);
        process_kill(p, SIGKILL);
    }
}

bool stage_finish(struct daemon *d)
{
    struct stage *stage = &d->stage;
    while (!all_finished(stage, false) && clock_nsec() - stage->started_nsec < stage->spin_nsec)
        sched_yield();
    usec_t now = clock_usec();
    if (now >= stage->watch_at)
        watch(d, now);
    if (!all_finished(stage, true))
        return false;

    EACH (turn, stage->turns) {
        if ((*turn)->turn_done && !(*turn)->failed)
            commit(d, *turn);
        (*turn)->turn_done = false;
        if ((*turn)->deinit_wanted)
            process_deinit(*turn);
        process_unref(*turn);
    }
    ARRAY_CLEAR(stage->turns);
    commit_cascade(d);
    departures_run(d);
    if (!d->ticker.in_tick)
        post_trim(d);
    return true;
}
