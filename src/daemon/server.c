/* The control socket: connections, the order of their requests, and back-pressure. */
#include <poll.h>

#include "base/file.h"
#include "base/text.h"
#include "daemon/request.h"

/* Past these, a client's further requests are left unread until it catches up. */
enum { OPEN_REQUESTS_MAX = 1024, OPEN_QUERIES_MAX = 4, CONNECTIONS_MAX = 4096 };
#define UNSENT_MAX (4 * MIB)
/* How many requests of one client go in between two ticks. */
enum { BATCH_MAX = 256 };

struct connection {
    uv_pipe_t pipe;
    struct daemon *daemon;
    struct inbox inbox;
    struct pack outbox;
    struct request *next; /* Parsed, and waiting for its moment. */
    struct request **open;
    size_t holds, queries;
    bool reading, drained, ended, ours;
};

void response_pack(struct pack *p, msgpack_object id, const struct pack *result, const char *code,
                   const char *message)
{
    pack_array(p, NULL);
    pack_uint(p, NULL, RPC_RESPONSE);
    pack_object(p, NULL, id);
    if (code) {
        pack_map(p, NULL);
        pack_text(p, "code", code);
        pack_text(p, "message", message);
        pack_end(p);
    }
    pack_object(p, NULL, OBJECT_NIL);
    if (!code && result->data) {
        pack_nested(p, NULL, result);
    } else if (!code) {
        pack_map(p, NULL);
        pack_end(p);
    }
    pack_end(p);
}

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

static void request_end(struct request *request, const char *code, const char *message)
{
    struct connection *c = request->connection;
    request_release(request);
    if (request->keyed)
        keys_note_refusal(request, message);
    request->daemon->internal_requests -= request->internal;
    if (request->internal && code)
        journal_say(request->daemon, NULL, LEVEL_WARNING, "%s", message);
    if (c) {
        if (!request->notification)
            response_pack(&c->outbox, request->id, &request->result, code, message);
        c->queries -= is_query(request);
        arrlast(c->open)->place = request->place;
        arrdelswap(c->open, request->place);
    }
    request_free(request);
}

void request_reply(struct request *request)
{
    request_end(request, NULL, NULL);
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

static void cancel_requests(struct request *const *requests)
{
    /* Cancelling one may end it, which reorders the list. */
    SCOPED(array) struct request **cancellable = NULL;
    EACH (request, requests)
        if ((*request)->on_hangup)
            arrput(cancellable, *request);
    EACH (request, cancellable)
        TAKE((*request)->on_hangup)(*request);
}

static void on_closed(uv_handle_t *handle)
{
    struct connection *c = handle->data;
    inbox_cleanup(&c->inbox);
    pack_cleanup(&c->outbox);
    free(c);
}

static void drop(struct connection *c)
{
    struct server *server = &c->daemon->server;
    if (uv_is_closing((uv_handle_t *)&c->pipe))
        return;
    for (ptrdiff_t i = arrlen(server->connections) - 1; i >= 0; i--)
        if (server->connections[i] == c)
            arrdel(server->connections, i);
    SCOPED(array) struct request **open = TAKE(c->open);
    EACH (request, open)
        (*request)->connection = NULL;
    cancel_requests(open);
    if (c->next)
        request_free(c->next);
    uv_close((uv_handle_t *)&c->pipe, on_closed);
}

/* A client that has only finished sending still gets its replies. */
static bool hung_up(struct connection *c)
{
    struct pollfd state = { .fd = -1 };
    uv_fileno((uv_handle_t *)&c->pipe, &state.fd);
    return poll(&state, 1, 0) > 0;
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer)
{
    struct connection *c = stream->data;
    c->daemon->server.stirred = true;
    if (size >= 0) {
        inbox_add(&c->inbox, buffer->base, (size_t)size);
        c->drained = false;
    }
    c->ended = size < 0;
    if (c->ended || arrlenu(c->inbox.data) > 2 * RPC_REQUEST_MAX) {
        uv_read_stop(stream);
        c->reading = false;
    }
}

/* The programs of ExecStart= units may need the socket in order to come up. */
static bool comes_from_unit(struct connection *c)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    int fd = -1;
    uv_fileno((uv_handle_t *)&c->pipe, &fd);
    pid_t group =
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? getpgid(peer.pid) : -1;
    EACH (s, c->daemon->services)
        for (int slot = 0; slot < 2; slot++)
            if ((*s)->processes[slot] && (*s)->processes[slot]->pid == group)
                return true;
    return false;
}

static void on_connection(uv_stream_t *listener, int status)
{
    struct daemon *d = listener->loop->data;
    if (status < 0)
        return;
    struct connection *c = xcalloc(1, sizeof *c);
    c->daemon = d;
    c->inbox.limit = RPC_REQUEST_MAX;
    uv_pipe_init(&d->loop, &c->pipe, 0);
    c->pipe.data = c;
    arrput(d->server.connections, c);
    if (uv_accept(listener, (uv_stream_t *)&c->pipe) < 0 ||
        arrlen(d->server.connections) > CONNECTIONS_MAX) {
        drop(c);
        return;
    }
    c->ours = d->run_state == RUN_BOOTING && comes_from_unit(c);
    c->reading = stream_read(&c->pipe, on_read);
}

/* Answers a stream that cannot be read further, and ends it. */
static void refuse_stream(struct connection *c, const char *why)
{
    response_pack(&c->outbox, OBJECT_NIL, NULL, RPC_BAD_REQUEST, why);
    uv_read_stop((uv_stream_t *)&c->pipe);
    inbox_cleanup(&c->inbox);
    c->reading = false;
    c->ended = true;
}

static struct request *parse_next(struct connection *c)
{
    SCOPED(frame) struct frame frame = { 0 };
    struct error err;
    int r = inbox_next(&c->inbox, &frame, &err);
    msgpack_object kind = object_at(frame.root, 0), id = object_at(frame.root, 1);
    bool numbered = kind.type == MSGPACK_OBJECT_POSITIVE_INTEGER;
    bool notification =
        numbered && kind.via.u64 == RPC_NOTIFICATION && object_count(frame.root) == 3;
    if (r > 0 && !notification &&
        !(numbered && kind.via.u64 == RPC_REQUEST && object_count(frame.root) == 4 &&
          id.type == MSGPACK_OBJECT_POSITIVE_INTEGER))
        r = error_invalid(&err, "a request is the msgpack array [0, id, method, parameters]");
    if (r < 0)
        refuse_stream(c, err.message);
    c->drained = r <= 0;
    if (r <= 0)
        return NULL;

    struct request *request = xrealloc(NULL, sizeof *request);
    *request = (struct request){
        .daemon = c->daemon, .frame = frame, .id = id, .notification = notification
    };
    frame = (struct frame){ 0 };
    request->parameters = object_at(request->frame.root, 3 - notification);
    request->method = method_find(object_at(request->frame.root, 2 - notification), NULL);
    return request;
}

static void dispatch(struct connection *c, struct request *request)
{
    const struct daemon *d = c->daemon;
    struct error err;
    request->connection = c;
    request->place = arrlenu(c->open);
    arrput(c->open, request);
    c->queries += is_query(request);

    if (!request->method)
        method_find(object_at(request->frame.root, 2 - request->notification), &err);
    if (!request->method || method_check(request->method, &request->parameters, &err) < 0)
        request_fail(request, RPC_BAD_REQUEST, "%s", err.message);
    else if (d->run_state >= RUN_SAVING && request->method->handle != method_shutdown)
        request_fail(request, RPC_FAILED, "the world is shutting down");
    else if (request->method->when == CHANGES_WORLD && keys_intercept(request))
        return;
    else if (request->method->when == CHANGES_WORLD && d->saver.failing_since)
        request_fail(request, RPC_FAILED, "the world takes no changes while it cannot save: %s",
                     d->saver.failure.message);
    else
        request->method->handle(request);
}

static size_t unsent(const struct connection *c)
{
    return arrlenu(c->outbox.data) + uv_stream_get_write_queue_size((const uv_stream_t *)&c->pipe);
}

static bool has_room(const struct connection *c)
{
    return !c->holds && arrlen(c->open) < OPEN_REQUESTS_MAX && c->queries < OPEN_QUERIES_MAX &&
           unsent(c) < UNSENT_MAX;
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

static bool serve(struct connection *c, bool between_ticks)
{
    struct server *server = &c->daemon->server;
    size_t served = 0;
    for (; served < BATCH_MAX && has_room(c); served++) {
        if (!c->next && (c->drained || !(c->next = parse_next(c))))
            break;
        if (must_wait(c->daemon, c->next->method, between_ticks)) {
            server->awaits_gap = true;
            break;
        }
        dispatch(c, TAKE(c->next));
    }
    server->stirred |= served == BATCH_MAX;
    if (c->drained && !c->reading && !c->ended)
        c->reading = stream_read(&c->pipe, on_read);
    return served;
}

bool server_serve(struct daemon *d, bool between_ticks)
{
    struct server *server = &d->server;
    if (!server->stirred && !(between_ticks && server->awaits_gap))
        return false;
    bool booted = d->run_state >= RUN_SERVING, served = false;
    server->stirred = !booted;
    server->awaits_gap &= !between_ticks;
    server->has_output = true;
    EACH (c, server->connections)
        if (booted || (*c)->ours)
            served |= serve(*c, between_ticks);
    return served;
}

static void on_sent(uv_stream_t *stream, int status)
{
    struct connection *c = stream->data;
    c->daemon->server.stirred = true;
    if (status < 0)
        drop(c);
}

static void flush(struct connection *c)
{
    if (arrlen(c->outbox.data)) {
        stream_send(&c->pipe, &c->outbox, on_sent);
        return;
    }
    bool all_taken = c->drained && !c->next, all_answered = !arrlen(c->open) && !unsent(c);
    if (c->ended && ((all_taken && all_answered) || ((all_taken || c->holds) && hung_up(c))))
        drop(c);
}

void server_flush(struct daemon *d)
{
    if (!d->server.has_output && !d->server.stirred)
        return;
    d->server.has_output = false;
    for (ptrdiff_t i = arrlen(d->server.connections) - 1; i >= 0; i--)
        flush(d->server.connections[i]);
}

void server_cancel_all(struct daemon *d)
{
    EACH (c, d->server.connections)
        cancel_requests((*c)->open);
}

/* A world on a socket of its own choosing leaves a link where svcctl looks. */
int server_open(struct daemon *d, struct error *err)
{
    struct server *server = &d->server;
    const char *chosen = d->options->socket, *variable = getenv("WORLDD_SOCKET");
    if (!chosen && d->options->batch)
        return 0;
    if (!chosen && variable && *variable)
        chosen = variable;

    SCOPED(memory) char *usual = NULL;
    int r = socket_default_path(d->state_folder, &usual, err);
    if (r < 0 && !chosen)
        return r;
    SCOPED(memory) char *path = chosen ? path_absolute(chosen) : xstrdup(usual);
    bool linked = usual && !same(usual, path);
    if (usual)
        unlink(usual); /* It is named after the state folder, whose lock this process holds. */
    int fd = socket_listen(path, err);
    if (fd < 0)
        return fd;
    if (linked && symlink(path, usual) == 0)
        server->link = TAKE(usual);
    server->path = TAKE(path);
    uv_pipe_init(&d->loop, &server->listener, 0);
    uv_pipe_open(&server->listener, fd);
    r = uv_listen((uv_stream_t *)&server->listener, SOMAXCONN, on_connection);
    return r < 0 ? error_set(err, r, "cannot listen on %s: %s", server->path, uv_strerror(r)) : 0;
}

void server_unlink(struct daemon *d)
{
    char *names[] = { TAKE(d->server.path), TAKE(d->server.link) };
    for (size_t i = 0; i < COUNT(names); i++) {
        if (names[i])
            unlink(names[i]);
        free(names[i]);
    }
}

void server_close(struct daemon *d)
{
    d->server.has_output = true;
    server_flush(d);
    while (arrlen(d->server.connections))
        drop(arrlast(d->server.connections));
}
