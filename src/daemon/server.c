/* The control socket: connections, their reads and writes, and back-pressure. */
#include <poll.h>

#include "base/file.h"
#include "base/text.h"
#include "daemon/connection.h"

enum { CONNECTIONS_MAX = 4096 };
/* Events for sessions cannot wait, so a gateway with this much unread is dropped. */
constexpr uint64_t CARRIED_MAX = 256 * MIB;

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

void connection_send(struct connection *c, const struct pack *message)
{
    c->daemon->server.has_output = true;
    if (is_session(c))
        session_wrap(c, message);
    else
        pack_nested(&c->outbox, nullptr, message);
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
        c->daemon->peers.bridge = nullptr;
    requests_abandon(c);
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
    struct connection *c = connection_new(d, nullptr);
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

size_t connection_unsent(const struct connection *c)
{
    return arrlenu(c->outbox.data) + uv_stream_get_write_queue_size((const uv_stream_t *)c->pipe);
}

static bool serve(struct connection *c, bool between_ticks)
{
    bool served = connection_serve(c, between_ticks);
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
    EACH (c, booted ? server->sessions : nullptr)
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
        journal_say(c->daemon, nullptr, LEVEL_WARNING, "dropping a gateway that has %s unread",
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
        requests_cancel((*c)->open);
        for (ptrdiff_t i = 0; i < hmlen((*c)->sessions); i++)
            requests_cancel((*c)->sessions[i].value->open);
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

    SCOPED(memory) char *usual = nullptr;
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
