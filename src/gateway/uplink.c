/* The one connection to the daemon, which carries every session. */
#include "gateway/gateway.h"
#include "rpc/stream.h"

/* Past this the daemon is not reading, and the gateway starts over. */
constexpr uint64_t UNSENT_MAX = 256 * MIB;

static struct {
    uv_pipe_t pipe;
    uv_prepare_t flusher;
    struct inbox inbox;
    struct pack outbox;
    uint64_t last_id;
    struct {
        uint64_t key;
        struct waiter {
            void (*answer)(uint64_t context, struct frame *response);
            uint64_t context;
        } value;
    } *waiters;
} uplink;

struct pack *uplink_notify(const struct client *c, const char *method)
{
    rpc_begin_notification(&uplink.outbox, method);
    pack_uint(&uplink.outbox, "session", c->number);
    return &uplink.outbox;
}

void uplink_call(const char *method, const struct pack *parameters,
                 void (*answer)(uint64_t context, struct frame *response), uint64_t context)
{
    uint64_t id = ++uplink.last_id;
    rpc_pack_request(&uplink.outbox, id, method, parameters);
    hmput(uplink.waiters, id, ((struct waiter){ answer, context }));
}

static void tell_players(msgpack_object_bin data)
{
    for (ptrdiff_t i = 0; i < hmlen(gateway.clients); i++) {
        struct client *c = gateway.clients[i].value;
        if (c->session && c->admitted && !c->admin)
            socket_deliver(c, data.ptr, data.size);
    }
}

static void take_notice(msgpack_object method, msgpack_object notice)
{
    struct client *c = client_find(object_get_uint(notice, "session"));
    msgpack_object_bin data = object_get(notice, "data").via.bin;
    if (!c && object_equals(method, "players-data"))
        tell_players(data);
    if (!c || !c->session)
        return;
    if (object_equals(method, "session-data")) {
        socket_deliver(c, data.ptr, data.size);
    } else if (object_equals(method, "session-admitted")) {
        c->admitted = true;
        c->admin = object_true(object_get(notice, "admin"));
    } else if (object_equals(method, "session-close")) {
        SCOPED(memory) char *reason = object_text(object_get(notice, "reason"));
        socket_close(c, (int)object_get_uint(notice, "code"), reason);
    }
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer)
{
    SCOPED(frame) struct frame frame = {};
    struct error err = { "worldd closed the connection" };
    int r = size < 0 ? -EPIPE : 0;
    (void)stream;
    inbox_add(&uplink.inbox, buffer->base, (size_t)MAX(size, 0));
    while (r >= 0 && (r = inbox_next(&uplink.inbox, &frame, &err)) > 0) {
        uint64_t id = object_uint(object_at(frame.root, 1));
        struct waiter waiter = id ? hmget(uplink.waiters, id) : (struct waiter){};
        if (!waiter.answer) {
            take_notice(object_at(frame.root, 1), object_at(object_at(frame.root, 2), 0));
            continue;
        }
        (void)hmdel(uplink.waiters, id);
        waiter.answer(waiter.context, &frame);
    }
    if (r < 0)
        program_fail("%s", err.message);
}

static void flush(uv_prepare_t *handle)
{
    (void)handle;
    if (uv_stream_get_write_queue_size((uv_stream_t *)&uplink.pipe) > UNSENT_MAX)
        program_fail("worldd has left %s unread", label_size(UNSENT_MAX).text);
    if (arrlen(uplink.outbox.data))
        stream_send(&uplink.pipe, &uplink.outbox, nullptr);
}

void uplink_open(struct rpc_client *daemon)
{
    uplink.inbox = daemon->inbox;
    uv_pipe_init(&gateway.loop, &uplink.pipe, 0);
    uv_pipe_open(&uplink.pipe, daemon->fd);
    stream_read(&uplink.pipe, on_read);
    uv_prepare_init(&gateway.loop, &uplink.flusher);
    uv_prepare_start(&uplink.flusher, flush);
}
