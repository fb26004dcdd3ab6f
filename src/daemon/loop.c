/* The pump, and the daemon's way from boot to exit. */
#include <inttypes.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "base/text.h"
#include "daemon/post.h"
#include "rpc/program.h"

/* The longest that the pump runs before it looks for input. */
constexpr uint64_t PUMP_NSEC = 500 * NSEC_PER_USEC;

void daemon_submit(struct daemon *d, struct store_job *job)
{
    /* A batch may never come back, so a shutdown does not wait for it. */
    d->store_jobs += job->type != JOB_BATCH;
    store_submit(d->store, job);
}

static void wake_loop(void *context)
{
    uv_async_send(context);
}

static void on_store_signal(uv_async_t *handle)
{
    struct daemon *d = handle->loop->data;
    for (struct store_job *job; d->store && (job = store_collect(d->store));) {
        d->store_jobs -= job->type != JOB_BATCH;
        job->done(job);
    }
}

static void on_readable(uv_poll_t *handle, int status, int events)
{
    eventfd_t count;
    (void)status, (void)events;
    eventfd_read(*(int *)handle->data, &count);
}

void daemon_shut_down(struct daemon *d)
{
    if (d->run_state >= RUN_STOPPING)
        return;
    d->run_state = RUN_STOPPING;
    notify_manager("STOPPING=1");
    tick_cancel_steps(d, nullptr, "the world is shutting down");
    import_cancel(d);
    lifecycle_shut_down(supervise_lifecycle(d));
}

static void kill_workers(struct daemon *d)
{
    EACH (s, d->services)
        for (int slot = 0; slot < 2; slot++)
            if ((*s)->processes[slot])
                process_kill((*s)->processes[slot], SIGKILL);
}

static void on_signal(uv_signal_t *handle, int signal)
{
    struct daemon *d = handle->loop->data;
    if (signal == SIGHUP) {
        if (d->run_state < RUN_STOPPING)
            reload_all(d, nullptr);
    } else if (d->run_state < RUN_STOPPING) {
        journal_say(d, nullptr, LEVEL_INFO, "got SIG%s; stopping", sigabbrev_np(signal));
        d->exit_status |= d->options->batch;
        daemon_shut_down(d);
    } else if (signal == SIGINT) {
        journal_say(d, nullptr, LEVEL_WARNING,
                    "interrupted again; killing the services, then saving");
        kill_workers(d);
    }
}

static void finish_boot(struct daemon *d)
{
    const struct service *critical = supervise_missing_critical(d);
    if (critical) {
        SCOPED(memory) char *why = lifecycle_explain(d->lifecycle, critical->node);
        journal_say(d, nullptr, LEVEL_ERROR,
                    "not booting, as %s is Critical= and did not come up: %s", critical->name,
                    why ? why : "a requirement failed");
        d->exit_status = 1;
        daemon_shut_down(d);
        return;
    }
    d->run_state = RUN_SERVING;
    if (!d->ticker.paused)
        tick_resume(d);
    journal_say(d, nullptr, LEVEL_INFO, "ready at tick %" PRIu64 " with %" PRIu64 " entities%s%s%s",
                d->ticker.clock.tick, d->world.index->entities,
                d->options->paused ? ", paused" : "", d->server.path ? "; socket " : "",
                d->server.path ? d->server.path : "");
    notify_manager("READY=1");
    if (d->options->batch)
        tick_step(d, d->ticker.run_ended ? 0 : d->options->ticks, nullptr);
    if (d->options->watch)
        watcher_start(d);
    EACH (s, d->services)
        supervise_pause_if_critical(d, *s);
}

static void finish_batch(struct daemon *d)
{
    gauge_cleanup(&d->ticker.gauge);
    EACH (s, d->services)
        d->exit_status |= (*s)->failures || service_status(d, *s).broken;
    d->exit_status |= d->problems != nullptr;
    daemon_shut_down(d);
}

static void finish_shutdown(struct daemon *d)
{
    bool saved = !d->saver.failing_since;
    if (saved)
        journal_say(d, nullptr, LEVEL_INFO, "saved at tick %" PRIu64, d->saver.saved_tick);
    else
        journal_say(d, nullptr, LEVEL_ERROR,
                    "the last save failed, so the world will reopen at tick %" PRIu64,
                    d->saver.saved_tick);
    d->exit_status |= !saved;
    d->run_state = RUN_OVER;
    /* Before the reply, so that a script can start the world again at once. */
    daemon_close_world(d);
    EACH (request, d->shutdown_requests) {
        pack_map(&(*request)->result, nullptr);
        pack_uint(&(*request)->result, "tick", d->saver.saved_tick);
        pack_end(&(*request)->result);
        if (saved)
            request_reply(*request);
        else
            request_fail(*request, RPC_FAILED, "the last save failed: %s",
                         d->saver.failure.message);
    }
    arrfree(d->shutdown_requests);
    uv_stop(&d->loop);
}

static void ignore_save(void *context, const struct error *failure)
{
    (void)context, (void)failure;
}

static bool saver_idle(const struct daemon *d)
{
    return !d->saver.running && !arrlen(d->saver.waiting);
}

/* Returns whether the run state moved on. */
static bool advance_run_state(struct daemon *d)
{
    enum run_state before = d->run_state;
    bool settled =
        !d->lifecycle_stale && before != RUN_SERVING && !lifecycle_busy(d->lifecycle, false);
    if (before == RUN_OPENING && saver_idle(d)) {
        d->run_state = RUN_BOOTING;
        d->lifecycle_stale = true;
    } else if (before == RUN_BOOTING && settled) {
        finish_boot(d);
    } else if (before == RUN_SERVING && d->options->batch && !arrlen(d->ticker.steppers)) {
        finish_batch(d);
    } else if (before == RUN_STOPPING && settled && !d->migration && !d->import) {
        d->run_state = RUN_SAVING;
        server_cancel_all(d);
        calls_cut_off(d);
        saver_wait(d, true, ignore_save, nullptr);
    } else if (before == RUN_SAVING && saver_idle(d) && !d->store_jobs) {
        finish_shutdown(d);
    }
    return d->run_state != before;
}

static bool advance(struct daemon *d)
{
    bool moved = supervise_step(d);
    if (stage_running(d) || d->ticker.in_tick) {
        moved |= server_serve(d, false);
        return (stage_running(d) ? stage_finish(d) : tick_continue(d)) || moved;
    }
    if (moved || supervise_between_ticks(d) || migration_advance(d) || import_advance(d))
        return true;
    moved = server_serve(d, true);
    if (d->lifecycle_stale && d->run_state != RUN_OPENING)
        return true;
    if (moved && d->ticker.paused && arrlen(d->post.calls))
        return true;
    moved |= players_advance(d);
    saver_poll(d);
    moved |= subscriptions_advance(d);
    return advance_run_state(d) || (d->run_state == RUN_SERVING && tick_begin(d)) || moved;
}

static uint64_t next_deadline(struct daemon *d, usec_t next)
{
    struct moment now = tick_moment(d);
    next = MIN(next, MIN(d->lifecycle_due.real, journal_poll(d, now.real)));
    if (d->lifecycle_due.paced != USEC_INFINITY && !arrlen(d->ticker.steppers))
        next = MIN(next, add_saturating(now.real, d->lifecycle_due.paced -
                                                      MIN(d->lifecycle_due.paced, now.paced)));
    next = MIN(next, stage_running(d) ? d->stage.watch_at
                                      : MIN(MIN(saver_deadline(d), players_deadline(d)),
                                            subscriptions_deadline(d)));
    uint64_t nsec = next > UINT64_MAX / NSEC_PER_USEC ? UINT64_MAX : next * NSEC_PER_USEC;
    return stage_running(d) || d->run_state != RUN_SERVING ? nsec : MIN(nsec, tick_deadline(d));
}

/* libuv's timers count whole milliseconds from now, which would make the tick drift. A timer that
 * is already set to fire sooner is left alone: waking early is harmless, and setting it is not
 * free. */
static void arm_timer(struct daemon *d, uint64_t nsec)
{
    if (nsec == UINT64_MAX || (d->timer_nsec <= nsec && d->timer_nsec > clock_nsec()))
        return;
    d->timer_nsec = MAX(nsec, 1);
    struct itimerspec when = { .it_value = { (time_t)(d->timer_nsec / NSEC_PER_SEC),
                                             (long)(d->timer_nsec % NSEC_PER_SEC) } };
    timerfd_settime(d->timer, TFD_TIMER_ABSTIME, &when, nullptr);
}

static void do_nothing(uv_idle_t *handle)
{
    (void)handle;
}

static void pump(uv_prepare_t *handle)
{
    struct daemon *d = handle->loop->data;
    uint64_t until = clock_nsec() + PUMP_NSEC;
    bool more;
    do
        more = d->run_state != RUN_OVER && advance(d);
    while (more && clock_nsec() < until);

    usec_t peers_due = peers_serve(d);
    if (!more)
        arm_timer(d, next_deadline(d, peers_due));
    logs_wake_readers(d);
    followers_wake(d);
    server_flush(d);
    if (more || (d->server.stirred && d->run_state == RUN_SERVING))
        uv_idle_start(&d->hurry, do_nothing);
    else
        uv_idle_stop(&d->hurry);
}

static void watch(struct daemon *d, uv_poll_t *poll, int *fd)
{
    uv_poll_init(&d->loop, poll, *fd);
    poll->data = fd;
    uv_poll_start(poll, UV_READABLE, on_readable);
}

static int start_loop(struct daemon *d, struct error *err)
{
    static const int signals[COUNT(d->signals)] = { SIGTERM, SIGINT, SIGHUP };
    d->loop.data = d;
    d->timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    d->doorbell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (d->timer < 0 || d->doorbell < 0)
        return error_errno(err, "cannot create a timer");
    watch(d, &d->timer_poll, &d->timer);
    watch(d, &d->doorbell_poll, &d->doorbell);
    for (size_t i = 0; i < COUNT(signals); i++) {
        uv_signal_init(&d->loop, &d->signals[i]);
        uv_signal_start(&d->signals[i], on_signal, signals[i]);
    }
    uv_idle_init(&d->loop, &d->hurry);
    uv_prepare_init(&d->loop, &d->pump);
    uv_prepare_start(&d->pump, pump);
    uv_async_init(&d->loop, &d->store_signal, on_store_signal);
    return store_start(d->store, (unsigned)d->settings.sql_readers, wake_loop, &d->store_signal,
                       err);
}

int daemon_run(struct daemon *d)
{
    struct error err;
    if (start_loop(d, &err) < 0) {
        journal_say(d, nullptr, LEVEL_ERROR, "%s", err.message);
        return 1;
    }
    d->lifecycle_due = (struct moment){ USEC_INFINITY, USEC_INFINITY };
    saver_wait(d, true, ignore_save, nullptr);
    uv_run(&d->loop, UV_RUN_DEFAULT);
    uv_prepare_stop(&d->pump);
    return d->exit_status;
}
