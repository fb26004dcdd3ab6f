/* A connection's requests: their order, who may make them, and their ends. */
#include "base/text.h"
#include "daemon/connection.h"

/* Past these, a client's further requests are left unread until it catches up. */
enum { OPEN_REQUESTS_MAX = 1024, OPEN_QUERIES_MAX = 4 };
constexpr uint64_t UNSENT_MAX = 4 * MIB;
/* How many requests of one client go in between two ticks. */
enum { BATCH_MAX = 256 };

static bool is_query(const struct request *request)
{
    return request->method && request->method->handle == method_read_save;
}

void request_hold(struct request *request)
{
    request->holds_connection = true;
    if (request->connection)
        request->connection->holds++;
}

void request_release(struct request *request)
{
    if (request->holds_connection && request->connection)
        request->connection->holds--;
    request->holds_connection = false;
    request->daemon->server.stirred = true;
}

static void request_free(struct request *request)
{
    frame_cleanup(&request->frame);
    pack_cleanup(&request->result);
    if (request->query)
        store_job_cleanup(&request->query->job);
    free(request->query);
    arrfree(request->services);
    strings_free(request->errors);
    free(request);
}

static void respond(struct connection *c, msgpack_object id, const struct pack *result,
                    const char *code, const char *message)
{
    SCOPED(pack) struct pack wrapped = {};
    rpc_pack_response(is_session(c) ? &wrapped : &c->outbox, id, result, code, message);
    if (is_session(c))
        session_wrap(c, &wrapped);
}

/* A notification has no response in which to tell of a mistake. */
static void note_unheard_failure(const struct connection *c, const char *message)
{
    if (clock_allows(&c->daemon->server.quiet_until, 10 * USEC_PER_SEC))
        journal_say(c->daemon, nullptr, LEVEL_WARNING, "ignoring a message from the player %s: %s",
                    c->name, message);
}

static void request_end(struct request *request, const char *code, const char *message)
{
    struct connection *c = request->connection;
    request_release(request);
    if (request->keyed)
        keys_note_refusal(request, message);
    request->daemon->internal_requests -= request->internal;
    if (request->internal && code)
        journal_say(request->daemon, nullptr, LEVEL_WARNING, "%s", message);
    if (c && code && request->notification && request->player)
        note_unheard_failure(c, message);
    if (c) {
        if (!request->notification)
            respond(c, request->id, &request->result, code, message);
        c->queries -= is_query(request);
        arrlast(c->open)->place = request->place;
        arrdelswap(c->open, request->place);
    }
    request_free(request);
}

void request_reply(struct request *request)
{
    request_end(request, nullptr, nullptr);
}

void request_fail(struct request *request, const char *code, const char *format, ...)
{
    char *message;
    va_list args;
    va_start(args, format);
    if (vasprintf(&message, format, args) < 0)
        abort();
    va_end(args);
    utf8_repair(message);
    request_end(request, code, message);
    free(message);
}

void requests_cancel(struct request *const *requests)
{
    /* Cancelling one may end it, which reorders the list. */
    SCOPED(array) struct request **cancellable = nullptr;
    EACH (request, requests)
        if ((*request)->on_hangup)
            arrput(cancellable, *request);
    EACH (request, cancellable)
        TAKE((*request)->on_hangup)(*request);
}

/* Answers a stream that cannot be read further, and ends it. */
static void refuse_stream(struct connection *c, const char *why)
{
    respond(c, OBJECT_NIL, nullptr, RPC_BAD_REQUEST, why);
    if (is_session(c)) {
        session_close(c, CLOSE_MALFORMED, why);
        return;
    }
    uv_read_stop((uv_stream_t *)c->pipe);
    inbox_cleanup(&c->inbox);
    c->reading = false;
    c->ended = true;
    requests_cancel(c->open);
}

static struct request *parse_next(struct connection *c)
{
    SCOPED(frame) struct frame frame = {};
    struct error err;
    int r = inbox_next(&c->inbox, &frame, &err);
    msgpack_object kind = object_at(frame.root, 0), id = object_at(frame.root, 1);
    bool numbered = kind.type == MSGPACK_OBJECT_POSITIVE_INTEGER;
    bool notification =
        numbered && kind.via.u64 == RPC_NOTIFICATION && object_count(frame.root) == 3;
    if (r > 0 && !notification &&
        !(numbered && kind.via.u64 == RPC_REQUEST && object_count(frame.root) == 4 &&
          id.type == MSGPACK_OBJECT_POSITIVE_INTEGER))
        r = error_invalid(&err, "a request is the array [0, id, method, parameters]");
    if (r < 0)
        refuse_stream(c, err.message);
    c->drained = r <= 0;
    if (r <= 0)
        return nullptr;

    struct request *request = xrealloc(nullptr, sizeof *request);
    *request = (struct request){
        .daemon = c->daemon, .frame = frame, .id = id, .notification = notification
    };
    frame = (struct frame){};
    request->parameters = object_at(request->frame.root, 3 - notification);
    request->method = method_find(object_at(request->frame.root, 2 - notification), nullptr);
    return request;
}

static const char *refusal(const struct connection *c, const struct method *method)
{
    if (method->needs == STANDING_NONE && c->standing != STANDING_NONE)
        return "is only for a session that has not logged in";
    if (c->standing <= method->needs)
        return nullptr;
    return c->standing == STANDING_NONE     ? "must wait until login has succeeded"
           : c->standing == STANDING_PLAYER ? "is not for players"
                                            : "is only for clients of the socket";
}

static void dispatch(struct connection *c, struct request *request)
{
    const struct daemon *d = c->daemon;
    struct error err;
    request->connection = c;
    request->player = c->player;
    request->untrusted = c->standing > STANDING_ADMIN;
    request->place = arrlenu(c->open);
    arrput(c->open, request);
    c->queries += is_query(request);

    if (!request->method)
        method_find(object_at(request->frame.root, 2 - request->notification), &err);
    if (request->method && refusal(c, request->method))
        request_fail(request, RPC_DENIED, "%s %s", request->method->name,
                     refusal(c, request->method));
    else if (!request->method || method_check(request->method, &request->parameters, &err) < 0)
        request_fail(request, RPC_BAD_REQUEST, "%s", err.message);
    else if (d->run_state >= RUN_SAVING && request->method->handle != method_shutdown)
        request_fail(request, RPC_FAILED, "the world is shutting down");
    else if (request->untrusted && !object_is_nil(request_get(request, "key")))
        request_fail(request, RPC_DENIED, "keys are not for players");
    else if (request->method->when == CHANGES_WORLD && keys_intercept(request))
        return;
    else if (request->method->when == CHANGES_WORLD && d->saver.failing_since)
        request_fail(request, RPC_FAILED, "the world takes no changes while it cannot save: %s",
                     request_save_failure(request));
    else
        request->method->handle(request);
}

static bool has_room(const struct connection *c)
{
    /* A gateway must always be heard, since it may be saying that a session is gone. */
    return !c->holds && !c->held && !c->closed && arrlen(c->open) < OPEN_REQUESTS_MAX &&
           c->queries < OPEN_QUERIES_MAX &&
           (hmlen(c->sessions) || connection_unsent(c->carrier) < UNSENT_MAX);
}

static bool must_wait(const struct daemon *d, const struct method *method, bool between_ticks)
{
    if (method && migration_holds_world(d))
        return method->when != ANY_TIME || method->handle == method_command ||
               method->handle == method_daemon_reload;
    if (between_ticks)
        return false;
    bool stuck =
        stage_running(d) && clock_nsec() - d->stage.started_nsec > SLOW_TURN * NSEC_PER_USEC;
    return method && method->when != ANY_TIME && !(method->when == READS_WORLD && stuck);
}

bool connection_serve(struct connection *c, bool between_ticks)
{
    struct server *server = &c->daemon->server;
    size_t served = 0;
    size_t most = BATCH_MAX + 4 * hmlenu(c->sessions);
    for (; served < most && has_room(c); served++) {
        if (!c->next && (c->drained || !(c->next = parse_next(c))))
            break;
        if (must_wait(c->daemon, c->next->method, between_ticks)) {
            server->awaits_gap = true;
            break;
        }
        dispatch(c, TAKE(c->next));
    }
    server->stirred |= served == most;
    /* What a session sent before it left still counts, unless that would have to wait. */
    if (is_session(c) && c->ended && ((c->drained && !c->next) || !has_room(c)))
        connection_close(c);
    return served;
}

void requests_abandon(struct connection *c)
{
    SCOPED(array) struct request **open = TAKE(c->open);
    EACH (request, open)
        (*request)->connection = nullptr;
    requests_cancel(open);
    if (c->next)
        request_free(TAKE(c->next));
}

const char *request_save_failure(const struct request *request)
{
    return request->untrusted ? "its operator can see why" : request->daemon->saver.failure.message;
}

static void reply_if_saved(void *request, const struct error *failure)
{
    if (failure)
        request_fail(request, RPC_FAILED,
                     "it was done but is not saved, and lasts only if a later save works: %s",
                     request_save_failure(request));
    else
        request_reply(request);
}

void request_reply_when_saved(struct request *request, bool ticks)
{
    keys_note_answer(request, nullptr);
    if (request->notification)
        request_reply(request);
    else
        saver_wait(request->daemon, ticks, reply_if_saved, request);
}

static void fail_anyway(void *context, const struct error *failure)
{
    struct request *request = context;
    (void)failure;
    SCOPED(memory) char *message = text_join(request->errors, "\n");
    request_fail(request, request->error_code ? request->error_code : RPC_FAILED, "%s", message);
}

void request_fail_when_saved(struct request *request, bool ticks, const char *format, ...)
{
    struct error last;
    va_list args;
    va_start(args, format);
    error_vformat(&last, format, args);
    va_end(args);
    arrput(request->errors, xstrdup(last.message));
    keys_note_answer(request, last.message);
    saver_wait(request->daemon, ticks, fail_anyway, request);
}

static void reply_anyway(void *context, const struct error *failure)
{
    struct request *request = context;
    if (failure)
        pack_text(&request->result, "unsaved", failure->message);
    pack_end(&request->result);
    request_reply(request);
}

void request_reply_saved_or_not(struct request *request, bool ticks)
{
    saver_wait(request->daemon, ticks, reply_anyway, request);
}
