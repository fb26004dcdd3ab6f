/* The control socket: connections, the order of their requests, and back-pressure. */
#include <poll.h>

#include "base/file.h"
#include "base/text.h"
#include "daemon/connection.h"

/* Past these, a client's further requests are left unread until it catches up. */
enum { OPEN_REQUESTS_MAX = 1024, OPEN_QUERIES_MAX = 4, CONNECTIONS_MAX = 4096 };
#define UNSENT_MAX (4 * MIB)
/* Events for sessions cannot wait, so a gateway with this much unread is dropped. */
#define CARRIED_MAX (256 * MIB)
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
    SCOPED(pack) struct pack wrapped = { 0 };
    rpc_pack_response(is_session(c) ? &wrapped : &c->outbox, id, result, code, message);
    if (is_session(c))
        session_wrap(c, &wrapped);
}

void connection_send(struct connection *c, const struct pack *message)
{
    c->daemon->server.has_output = true;
    if (is_session(c))
        session_wrap(c, message);
    else
        pack_nested(&c->outbox, NULL, message);
}

/* A notification has no response in which to tell of a mistake. */
static void note_unheard_failure(const struct connection *c, const char *message)
{
    struct players *players = &c->daemon->players;
    if (clock_usec() < players->quiet_until)
        return;
    players->quiet_until = clock_usec() + 10 * USEC_PER_SEC;
    journal_say(c->daemon, NULL, LEVEL_WARNING, "ignoring a message from the player %s: %s",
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
        journal_say(request->daemon, NULL, LEVEL_WARNING, "%s", message);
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

struct connection *connection_new(struct daemon *d, struct connection *carrier)
{
    struct connection *c = xcalloc(1, sizeof *c);
    *c = (struct connection){ .daemon = d,
                              .carrier = carrier ? carrier : c,
                              .standing = carrier ? STANDING_NONE : STANDING_SOCKET,
                              .inbox.limit = RPC_REQUEST_MAX };
    return c;
}

static void connection_free(struct connection *c)
{
    inbox_cleanup(&c->inbox);
    pack_cleanup(&c->outbox);
    frame_cleanup(&c->rules);
    hmfree(c->sessions);
    arrfree(c->feed.all);
    free(c->token);
    free(c->name);
    free(c->pipe);
    free(c);
}

static void on_closed(uv_handle_t *handle)
{
    connection_free(handle->data);
}

void connection_close(struct connection *c)
{
    struct server *server = &c->daemon->server;
    if (c->closed)
        return;
    c->closed = server->stirred = true;
    while (hmlen(c->sessions))
        connection_close(c->sessions[hmlen(c->sessions) - 1].value);
    subscriptions_end(c);
    if (c == c->daemon->peers.bridge)
        c->daemon->peers.bridge = NULL;
    SCOPED(array) struct request **open = TAKE(c->open);
    EACH (request, open)
        (*request)->connection = NULL;
    cancel_requests(open);
    if (c->next)
        request_free(TAKE(c->next));
    if (is_session(c)) {
        session_forget(c);
        arrput(server->closed, c);
        return;
    }
    for (ptrdiff_t i = arrlen(server->connections) - 1; i >= 0; i--)
        if (server->connections[i] == c)
            arrdel(server->connections, i);
    uv_close((uv_handle_t *)c->pipe, on_closed);
}

bool connection_hung_up(struct connection *c)
{
    struct pollfd state = { .fd = -1 };
    uv_fileno((uv_handle_t *)c->pipe, &state.fd);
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
    uv_fileno((uv_handle_t *)c->pipe, &fd);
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
    struct connection *c = connection_new(d, NULL);
    uv_pipe_init(&d->loop, c->pipe = xcalloc(1, sizeof *c->pipe), 0);
    c->pipe->data = c;
    arrput(d->server.connections, c);
    if (uv_accept(listener, (uv_stream_t *)c->pipe) < 0 ||
        arrlen(d->server.connections) > CONNECTIONS_MAX) {
        connection_close(c);
        return;
    }
    c->ours = d->run_state == RUN_BOOTING && comes_from_unit(c);
    c->reading = stream_read(c->pipe, on_read);
}

/* Answers a stream that cannot be read further, and ends it. */
static void refuse_stream(struct connection *c, const char *why)
{
    respond(c, OBJECT_NIL, NULL, RPC_BAD_REQUEST, why);
    if (is_session(c)) {
        session_close(c, CLOSE_MALFORMED, why);
        return;
    }
    uv_read_stop((uv_stream_t *)c->pipe);
    inbox_cleanup(&c->inbox);
    c->reading = false;
    c->ended = true;
    cancel_requests(c->open);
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
        r = error_invalid(&err, "a request is the array [0, id, method, parameters]");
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

static const char *refusal(const struct connection *c, const struct method *method)
{
    if (method->needs == STANDING_NONE && c->standing != STANDING_NONE)
        return "is only for a session that has not logged in";
    if (c->standing <= method->needs)
        return NULL;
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

size_t connection_unsent(const struct connection *c)
{
    return arrlenu(c->outbox.data) + uv_stream_get_write_queue_size((const uv_stream_t *)c->pipe);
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

static bool serve(struct connection *c, bool between_ticks)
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
    if (c->pipe && c->drained && !c->reading && !c->ended)
        c->reading = stream_read(c->pipe, on_read);
    return served;
}

static void forget_idle_sessions(struct server *server)
{
    size_t kept = 0;
    EACH (c, server->sessions)
        if (((*c)->stirred = !(*c)->closed && (!(*c)->drained || (*c)->next)))
            server->sessions[kept++] = *c;
    if (server->sessions)
        arrsetlen(server->sessions, kept);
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
    EACH (c, booted ? server->sessions : NULL)
        served |= serve(*c, between_ticks);
    forget_idle_sessions(server);
    return served;
}

static void on_sent(uv_stream_t *stream, int status)
{
    struct connection *c = stream->data;
    c->daemon->server.stirred = true;
    if (status < 0)
        connection_close(c);
}

/* A subscriber's buffer is filled again soon, so it is kept if the socket takes all of it. */
void connection_flush(struct connection *c)
{
    uv_buf_t all = uv_buf_init(c->outbox.data, (unsigned)arrlen(c->outbox.data));
    int sent = arrlen(c->feed.all) ? uv_try_write((uv_stream_t *)c->pipe, &all, 1) : 0;
    c->daemon->server.stirred |= sent > 0;
    if (sent > 0)
        arrdeln(c->outbox.data, 0, sent);
    if (arrlen(c->outbox.data))
        stream_send(c->pipe, &c->outbox, on_sent);
}

static void flush(struct connection *c)
{
    if (hmlen(c->sessions) && connection_unsent(c) > CARRIED_MAX) {
        journal_say(c->daemon, NULL, LEVEL_WARNING, "dropping a gateway that has %s unread",
                    label_size(CARRIED_MAX).text);
        connection_close(c);
        return;
    }
    if (arrlen(c->outbox.data)) {
        connection_flush(c);
        return;
    }
    bool all_taken = c->drained && !c->next,
         all_answered = !arrlen(c->open) && !connection_unsent(c);
    if (c->ended &&
        ((all_taken && all_answered) || ((all_taken || c->holds) && connection_hung_up(c))))
        connection_close(c);
}

void server_flush(struct daemon *d)
{
    if (!d->server.has_output && !d->server.stirred)
        return;
    d->server.has_output = false;
    for (ptrdiff_t i = arrlen(d->server.connections) - 1; i >= 0; i--)
        flush(d->server.connections[i]);
    forget_idle_sessions(&d->server);
    while (arrlen(d->server.closed))
        connection_free(arrpop(d->server.closed));
}

void server_cancel_all(struct daemon *d)
{
    EACH (c, d->server.connections) {
        cancel_requests((*c)->open);
        for (ptrdiff_t i = 0; i < hmlen((*c)->sessions); i++)
            cancel_requests((*c)->sessions[i].value->open);
    }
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
        connection_close(arrlast(d->server.connections));
    server_flush(d);
    arrfree(d->server.connections);
    arrfree(d->server.sessions);
    arrfree(d->server.closed);
    arrfree(d->server.log_readers);
}
