/* RPC methods about the world as a whole. */
#include "daemon/request.h"

static void begin_tick_reply(struct request *request)
{
    pack_map(&request->result, nullptr);
    pack_uint(&request->result, "tick", request->daemon->ticker.clock.tick);
}

void method_pause(struct request *request)
{
    tick_pause(request->daemon, nullptr);
    begin_tick_reply(request);
    request_reply_saved_or_not(request, true);
}

void method_resume(struct request *request)
{
    struct daemon *d = request->daemon;
    if (d->saver.paused_world) {
        request_fail(request, RPC_FAILED, "the world resumes by itself once it can save: %s",
                     d->saver.failure.message);
        return;
    }
    if (d->ticker.paused)
        tick_resume(d);
    begin_tick_reply(request);
    pack_end(&request->result);
    request_reply(request);
}

static void cancel_step(struct request *request)
{
    tick_cancel_steps(request->daemon, request, "its caller went away");
}

void method_step(struct request *request)
{
    struct error err;
    uint64_t count = 1;
    if (parameter_count(request->parameters, "count", 0, UINT64_MAX >> 16, &count, &err) < 0) {
        request_fail(request, RPC_BAD_REQUEST, "%s", err.message);
    } else if (request->daemon->run_state >= RUN_STOPPING) {
        request_fail(request, RPC_FAILED, "the world is shutting down");
    } else {
        request->on_hangup = cancel_step;
        request_hold(request);
        tick_step(request->daemon, count, request);
    }
}

static void reply_to_save(void *context, const struct error *failure)
{
    struct request *request = context;
    if (failure) {
        request_fail(request, RPC_FAILED, "cannot save: %s", failure->message);
        return;
    }
    pack_map(&request->result, nullptr);
    pack_uint(&request->result, "tick", request->daemon->saver.saved_tick);
    pack_end(&request->result);
    request_reply(request);
}

void method_save(struct request *request)
{
    saver_wait(request->daemon, true, reply_to_save, request);
}

static void on_read_done(struct store_job *job)
{
    struct request *request = ((struct query *)job)->request;
    request->result.data = TAKE(job->result.data);
    if (job->status < 0)
        request_fail(request, RPC_FAILED, "%s", job->err.message);
    else
        request_reply(request);
}

static void cancel_read(struct request *request)
{
    request->query->job.cancelled = true;
}

/* If the save failed, the last one that worked answers. */
static void start_read(void *context, const struct error *failure)
{
    struct request *request = context;
    (void)failure;
    daemon_submit(request->daemon, &request->query->job);
}

void method_read_save(struct request *request)
{
    struct error err;
    request->query = xcalloc(1, sizeof *request->query);
    request->query->request = request;
    if (parameters_to_job(request->method, request->parameters, &request->query->job, &err) < 0) {
        request_fail(request, RPC_BAD_REQUEST, "%s", err.message);
        return;
    }
    request->query->job.done = on_read_done;
    request->on_hangup = cancel_read;
    if (request->daemon->saver.failing_since)
        start_read(request, nullptr);
    else
        saver_wait(request->daemon, true, start_read, request);
}

void method_shutdown(struct request *request)
{
    struct daemon *d = request->daemon;
    if (d->run_state < RUN_STOPPING)
        journal_say(d, nullptr, LEVEL_INFO, "asked to shut down");
    arrput(d->shutdown_requests, request);
    daemon_shut_down(d);
}
