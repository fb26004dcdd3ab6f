/* WebSockets. Each is a session of the daemon, which is told to hold its updates whenever the
 * client has yet to take the last. */
#include "base/json.h"
#include "gateway/gateway.h"
#include "gateway/message.h"

constexpr uint64_t FRAGMENT_SIZE = 64 * KIB;
constexpr uint64_t ADMIN_MESSAGE_MAX = MIB;
/* Replies and events cannot be held. This much of them may wait, besides the largest message. */
constexpr uint64_t QUEUED_MAX = 16 * MIB;
/* Once all clients together have so much waiting, each may have only the second. */
constexpr uint64_t ALL_QUEUED_MAX = 512 * MIB;
constexpr uint64_t QUEUED_SHARE = 256 * KIB;
enum { CLOSE_SECONDS = 5, REASON_MAX = ADDRESS_MAX };

static size_t all_queued;

static void hold(struct client *c, bool held)
{
    if (held)
        lws_callback_on_writable(c->wsi);
    if (c->held == held || !c->session)
        return;
    c->held = held;
    c->moved_at = clock_usec();
    struct pack *p = uplink_notify(c, "session-hold");
    pack_bool(p, "held", held);
    rpc_end(p);
}

static void end_session(struct client *c)
{
    if (!c->session)
        return;
    c->session = false;
    gateway.counts.sessions--;
    rpc_end(uplink_notify(c, "session-close"));
}

static void empty_queue(struct client *c)
{
    EACH (message, c->queue)
        arrfree(message->bytes);
    arrfree(c->queue);
    all_queued -= c->queued;
    c->queued = c->largest = 0;
}

void socket_close(struct client *c, int code, const char *reason)
{
    if (!c->session)
        return;
    end_session(c);
    c->close_code = code;
    utf8_repair(c->close_reason = xstrndup(reason, REASON_MAX));
    lws_callback_on_writable(c->wsi);
    lws_set_timeout(c->wsi, PENDING_TIMEOUT_USER_OK, CLOSE_SECONDS);
}

static void drop(struct client *c, int code, const char *reason)
{
    fprintf(stderr, "dropping a client at %s: %s\n", c->address, reason);
    gateway.counts.dropped++;
    empty_queue(c);
    socket_close(c, code, reason);
}

/* The bytes before the fragment are overwritten. */
static bool write_fragment(struct client *c, struct outgoing *message)
{
    size_t left = arrlenu(message->bytes) - LWS_PRE - message->sent,
           size = MIN(left, FRAGMENT_SIZE);
    int flags = lws_write_ws_flags(c->binary ? LWS_WRITE_BINARY : LWS_WRITE_TEXT, !message->sent,
                                   size == left);
    unsigned char *start = (unsigned char *)message->bytes + LWS_PRE + message->sent;
    message->sent += size;
    gateway.counts.sent_bytes += size;
    if (lws_write(c->wsi, start, size, (enum lws_write_protocol)flags) < 0) {
        end_session(c);
        lws_set_timeout(c->wsi, PENDING_TIMEOUT_USER_OK, LWS_TO_KILL_ASYNC);
    }
    return size == left;
}

static void append_json(char **bytes, const char *message, size_t size)
{
    SCOPED(frame) struct frame frame = {};
    struct text_buffer buffer;
    struct error unused;
    FILE *out = text_open(&buffer);
    json_write(out, frame_parse(message, size, &frame, &unused) > 0 ? frame.root : OBJECT_NIL);
    SCOPED(memory) char *text = text_close(&buffer);
    utf8_repair(text);
    bytes_add(bytes, text, buffer.size);
}

/* Waiting to be told that a socket is writable would cost two more system calls a message. */
void socket_deliver(struct client *c, const char *message, size_t size)
{
    static char *bytes;
    arrsetlen(bytes, LWS_PRE);
    if (c->binary)
        bytes_add(&bytes, message, size);
    else
        append_json(&bytes, message, size);
    gateway.counts.sent++;
    size = arrlenu(bytes);
    if (!c->held && size <= FRAGMENT_SIZE) {
        write_fragment(c, &(struct outgoing){ bytes, 0 });
        hold(c, lws_partial_buffered(c->wsi));
        return;
    }
    arrput(c->queue, (struct outgoing){});
    bytes_add(&arrlast(c->queue).bytes, bytes, size);
    if (size > FRAGMENT_SIZE)
        arrfree(bytes);
    c->largest = MAX(c->largest, size);
    all_queued += size;
    if ((c->queued += size) >
        (all_queued > ALL_QUEUED_MAX ? QUEUED_SHARE : QUEUED_MAX) + c->largest)
        drop(c, CLOSE_POLICY, "it has left too much unread");
    else
        hold(c, true);
}

static void on_writable(struct client *c)
{
    size_t done = 0;
    c->moved_at = clock_usec();
    for (int left = 16; left && done < arrlenu(c->queue) && !lws_partial_buffered(c->wsi); left--) {
        if (write_fragment(c, &c->queue[done])) {
            c->queued -= arrlenu(c->queue[done].bytes);
            all_queued -= arrlenu(c->queue[done].bytes);
            arrfree(c->queue[done].bytes);
            done++;
        }
    }
    if (done)
        arrdeln(c->queue, 0, done);
    if (!arrlen(c->queue))
        empty_queue(c);
    bool behind = c->queue || lws_partial_buffered(c->wsi);
    hold(c, behind);
    /* With libuv, a debug build of libwebsockets such as Debian's sends no reason if this callback
     * closes the connection. It does if a timer's does. */
    if (!behind && c->close_code)
        lws_set_timer_usecs(c->wsi, 1);
}

static void refuse_for_rate(struct client *c, const struct pack *message)
{
    SCOPED(frame) struct frame frame = {};
    SCOPED(pack) struct pack response = {};
    struct error err;
    gateway.counts.limited++;
    if (++c->refused > 10 * gateway.settings.message_rate) {
        drop(c, CLOSE_POLICY, "it keeps sending faster than the limit");
        return;
    }
    if (frame_parse(message->data, arrlenu(message->data), &frame, &err) < 0 ||
        object_count(frame.root) != 4)
        return;
    error_format(&err, "the limit is %llu messages a second",
                 (unsigned long long)gateway.settings.message_rate);
    rpc_pack_response(&response, object_from_uint(object_uint(object_at(frame.root, 1))), nullptr,
                      RPC_RATE_LIMITED, err.message);
    socket_deliver(c, response.data, arrlenu(response.data));
}

static void take_message(struct client *c, const char *data, size_t size)
{
    SCOPED(pack) struct pack message = {};
    struct error err;
    gateway.counts.received++;
    if (message_read(data, size, lws_frame_is_binary(c->wsi), &message, &err) < 0) {
        socket_close(c, CLOSE_MALFORMED, err.message);
    } else if (!c->admin && !bucket_take(&c->bucket, gateway.settings.message_rate, clock_usec())) {
        refuse_for_rate(c, &message);
    } else {
        struct pack *p = uplink_notify(c, "session-data");
        pack_binary(p, "data", message.data, arrlenu(message.data));
        rpc_end(p);
        c->refused -= c->refused > 0;
    }
}

static void on_receive(struct client *c, const char *data, size_t size)
{
    size_t most = c->admin ? ADMIN_MESSAGE_MAX : gateway.settings.message_size;
    if (arrlenu(c->incoming) + size + lws_remaining_packet_payload(c->wsi) > most) {
        SCOPED(memory) char *why = xasprintf("a message may have at most %zu bytes", most);
        socket_close(c, CLOSE_TOO_LARGE, why);
        return;
    }
    bytes_add(&c->incoming, data, size);
    if (!lws_is_final_fragment(c->wsi))
        return;
    take_message(c, c->incoming, arrlenu(c->incoming));
    arrfree(c->incoming);
}

int socket_callback(struct client *c, enum lws_callback_reasons reason, const char *in, size_t size)
{
    if (reason == LWS_CALLBACK_ESTABLISHED) {
        c->session = true;
        c->opened_at = clock_usec();
        gateway.counts.sessions++;
        rpc_end(uplink_notify(c, "session-open"));
    } else if (reason == LWS_CALLBACK_CLOSED) {
        end_session(c);
    } else if (reason == LWS_CALLBACK_RECEIVE && c->session) {
        on_receive(c, in, size);
    } else if (reason == LWS_CALLBACK_SERVER_WRITEABLE) {
        on_writable(c);
    } else if (reason == LWS_CALLBACK_TIMER) {
        lws_close_reason(c->wsi, (enum lws_close_status)c->close_code,
                         (unsigned char *)c->close_reason, strlen(c->close_reason));
        return -1;
    }
    return 0;
}

void socket_check(struct client *c, usec_t now)
{
    if (c->session && !c->admitted && now > c->opened_at + gateway.settings.login_time)
        socket_close(c, CLOSE_POLICY, "it did not log in in time");
    else if (c->session && c->held && now > c->moved_at + gateway.settings.stall_time)
        drop(c, CLOSE_POLICY, "it has stopped reading");
}

void socket_cleanup(struct client *c)
{
    end_session(c);
    empty_queue(c);
    arrfree(c->incoming);
    free(c->close_reason);
}
