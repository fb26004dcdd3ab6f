/* The targets for what comes over a socket. The daemon runs on a thread of this process. An input
 * is a message on each line, in JSON, or else msgpack. */
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/json.h"
#include "daemon/daemon.h"
#include "fuzz.h"
#include "gateway/message.h"
#include "rpc/rpc.h"

/* After this many inputs the world must shut down cleanly and open again. Then a new one is made.
 */
enum { WORLD_LIFE = 300, LAST_ID = 1 << 30 };

static struct {
    struct options options;
    struct daemon daemon;
    pthread_t thread;
    unsigned inputs;
    char *token;
} live;

static struct rpc_client connect_to_world(void)
{
    struct error err;
    int fd = socket_connect(live.options.socket, &err);
    REQUIRE(fd >= 0, err);
    return RPC_CLIENT(fd);
}

static void add_json(struct pack *p, const char *text)
{
    struct error err;
    REQUIRE(message_read(text, strlen(text), false, p, &err) >= 0, err);
}

/* Returns the last response, or nothing if the daemon has ended the connection. */
static struct frame converse(struct pack *requests, const char *last)
{
    SCOPED(rpc_client) struct rpc_client client = connect_to_world();
    SCOPED(memory) char *ending = xasprintf("[0,%d,%s]", LAST_ID, last);
    struct frame frame = {};
    struct error err;
    add_json(requests, ending);
    file_write_all(client.fd, requests->data, arrlenu(requests->data));
    shutdown(client.fd, SHUT_WR);
    while (inbox_receive(&client.inbox, client.fd, &frame, &err) >= 0) {
        struct text_buffer buffer;
        json_write(text_open(&buffer), frame.root);
        free(text_close(&buffer));
        if (object_uint(object_at(frame.root, 1)) == LAST_ID)
            return frame;
    }
    frame_cleanup(&frame);
    return (struct frame){};
}

static void *run_daemon(void *unused)
{
    struct error err = { "it did not stop cleanly" };
    REQUIRE(daemon_run(&live.daemon) == 0, err);
    daemon_close(&live.daemon);
    return unused;
}

static void open_world(void)
{
    struct error err;
    REQUIRE(daemon_open(&live.daemon, &live.options, &err) >= 0, err);
    pthread_create(&live.thread, nullptr, run_daemon, nullptr);
}

static void close_world(void)
{
    SCOPED(pack) struct pack none = {};
    struct frame reply = converse(&none, "\"shutdown\",[]");
    frame_cleanup(&reply);
    pthread_join(live.thread, nullptr);
}

static void end_world(void)
{
    close_world();
    open_world();
    close_world();
    folder_remove(live.options.state);
}

static void prepare_folder(void)
{
    static const char settings[] =
        "[World]\nThreads=1\nSqlReaders=1\nBacklogMax=64K\nMemoryMax=256M\n",
                      unit[] = "[Service]\nAutoStart=yes\n";
    signal(SIGPIPE, SIG_IGN);
    setenv("XDG_RUNTIME_DIR", fuzz_folder(), true);
    free(fuzz_file("a.schema", fuzz_schema_text, strlen(fuzz_schema_text)));
    free(fuzz_file("world.conf", settings, strlen(settings)));
    free(fuzz_file("a.service", unit, strlen(unit)));
    live.options = (struct options){ .units = fuzz_folder(),
                                     .state = path_join(fuzz_folder(), "state"),
                                     .socket = path_join(fuzz_folder(), "socket") };
    atexit(end_world);
}

static void keep_world(void)
{
    SCOPED(pack) struct pack p = {};
    if (live.inputs++ % WORLD_LIFE)
        return;
    if (live.options.units)
        end_world();
    else
        prepare_folder();
    open_world();
    add_json(&p, "[2,\"spawn\",[{\"prefab\":\"thing\",\"count\":20}]]");
    SCOPED(frame)
    struct frame made =
        converse(&p, "\"token-create\",[{\"role\":\"player\",\"player\":\"ann\",\"entity\":1024}]");
    free(live.token);
    live.token = object_text(object_get(object_at(made.root, 3), "token"));
    REQUIRE(live.token, (struct error){ "there is no token" });
}

/* What is meant to take long, to read files or to end the world is no parser's doing. */
static bool is_harmless(msgpack_object value)
{
    static const char *const methods[] = { "shutdown", "import", "sql", "session-data" };
    for (size_t i = 0; i < COUNT(methods); i++)
        if (object_equals(value, methods[i]))
            return false;
    EACH_ITEM (item, value)
        if (!is_harmless(*item))
            return false;
    return object_uint(object_get(value, "count")) < 100 && object_uint(value) != LAST_ID;
}

typedef void wrapper(struct pack *requests, const struct pack *message);

static void read_lines(struct pack *requests, const char *data, size_t size, wrapper *wrap)
{
    bool binary = size && *data != '[' && *data != '{';
    for (const char *end = data + size; data < end;) {
        const char *newline = binary ? nullptr : memchr(data, '\n', (size_t)(end - data));
        size_t length = (size_t)((newline ? newline : end) - data);
        SCOPED(pack) struct pack message = {};
        SCOPED(frame) struct frame frame = {};
        struct error err;
        if (binary && frame_measure(data, length))
            length = frame_measure(data, length);
        if (message_read(data, length, binary, &message, &err) >= 0 &&
            (frame_parse(message.data, arrlenu(message.data), &frame, &err) < 0 ||
             is_harmless(frame.root)))
            wrap(requests, &message);
        data += length + (newline != nullptr);
    }
}

/* Returns whether the connection has lasted. */
static bool send_lines(struct pack *requests, const char *data, size_t size, wrapper *wrap)
{
    read_lines(requests, data, size, wrap);
    SCOPED(frame) struct frame reply = converse(requests, "\"pause\",[]");
    return !object_is_nil(reply.root);
}

static void as_it_is(struct pack *requests, const struct pack *message)
{
    pack_nested(requests, nullptr, message);
}

/* However a stream is cut into reads, it gives the same frames. */
static size_t count_frames(const char *data, size_t size, size_t step)
{
    SCOPED(inbox) struct inbox inbox = { .limit = RPC_REQUEST_MAX };
    SCOPED(frame) struct frame frame = {};
    struct error err;
    size_t count = 0;
    int r = 0;
    for (size_t at = 0; r >= 0 && at < size; at += step) {
        inbox_add(&inbox, data + at, MIN(step, size - at));
        while ((r = inbox_next(&inbox, &frame, &err)) > 0)
            count++;
    }
    return count;
}

void fuzz_rpc(const char *data, size_t size)
{
    SCOPED(pack) struct pack requests = {};
    REQUIRE(count_frames(data, size, 3) == count_frames(data, size, size), (struct error){ "" });
    keep_world();
    send_lines(&requests, data, size, as_it_is);
}

/* A real worker writes the messages to its channel as it provisions. */
void fuzz_channel(const char *data, size_t size)
{
    static const char unit[] = "[Service]\nModule=b.lua\nRestart=no\nTimeoutStartSec=20s\n",
                      script[] = "local ffi, said = require 'ffi', io.open('said'):read '*a'\n"
                                 "ffi.cdef 'long write(int, const void *, size_t);'\n"
                                 "os.remove 'said' ffi.C.write(3, said, #said)\n"
                                 "if #said % 2 == 1 then require('worldd').sql 'SELECT 1' end\n";
    static const char *const commands[] = { "\"start\",[{\"units\":[\"b\"]}]", "\"step\",[]",
                                            "\"status\",[{\"unit\":\"b\"}]",
                                            "\"stop\",[{\"units\":[\"b\"]}]" };
    SCOPED(pack) struct pack said = {};
    keep_world();
    read_lines(&said, data, size, as_it_is);
    SCOPED(memory) char *path = fuzz_file("said", said.data, arrlenu(said.data));
    free(fuzz_file("b.service", unit, strlen(unit)));
    free(fuzz_file("b.lua", script, strlen(script)));
    for (size_t i = 0; i < COUNT(commands); i++) {
        SCOPED(pack) struct pack none = {};
        SCOPED(frame) struct frame reply = converse(&none, commands[i]);
        REQUIRE(object_is_nil(object_at(reply.root, 2)) ? !object_is_nil(reply.root) : !i,
                (struct error){ "a command failed" });
    }
    REQUIRE(!file_exists(path), (struct error){ "the script did not run" });
}

static void in_session(struct pack *requests, const struct pack *message)
{
    rpc_begin_notification(requests, "session-data");
    pack_uint(requests, "session", 1);
    pack_binary(requests, "data", message->data, arrlenu(message->data));
    rpc_end(requests);
}

void fuzz_gateway(const char *data, size_t size)
{
    SCOPED(pack) struct pack requests = {};
    SCOPED(pack) struct pack login = {};
    keep_world();
    SCOPED(memory) char *text = xasprintf("[0,1,\"login\",[{\"token\":\"%s\"}]]", live.token);
    add_json(&requests, "[2,\"carry\",[{\"update_rate\":1000}]]");
    add_json(&requests, "[2,\"session-open\",[{\"session\":1}]]");
    add_json(&login, text);
    if (size % 8)
        in_session(&requests, &login);
    send_lines(&requests, data, size, in_session);
}

/* An array is a parcel's items, and anything else a whole message. */
static void from_abroad(struct pack *requests, const struct pack *message)
{
    static uint64_t id;
    SCOPED(pack) struct pack parcel = {};
    SCOPED(frame) struct frame frame = {};
    struct error err;
    bool items = frame_parse(message->data, arrlenu(message->data), &frame, &err) > 0 &&
                 frame.root.type == MSGPACK_OBJECT_ARRAY;
    pack_map(&parcel, nullptr);
    pack_uint(&parcel, "worldd", 1);
    pack_text(&parcel, "kind", "parcel");
    pack_text(&parcel, "from", "east");
    pack_uint(&parcel, "id", ++id);
    pack_uint(&parcel, "for", live.daemon.started_at);
    pack_nested(&parcel, "items", message);
    pack_end(&parcel);
    rpc_begin_notification(requests, "deliver");
    pack_binary(requests, "data", (items ? &parcel : message)->data,
                arrlenu((items ? &parcel : message)->data));
    rpc_end(requests);
}

void fuzz_parcels(const char *data, size_t size)
{
    SCOPED(pack) struct pack requests = {};
    SCOPED(pack) struct pack hello = {};
    keep_world();
    add_json(&hello, "{\"worldd\":1,\"kind\":\"hello\",\"from\":\"east\"}");
    add_json(&requests, "[2,\"forget\",[{\"world\":\"east\",\"force\":true}]]");
    add_json(&requests, "[2,\"join\",[{\"world\":\"west\"}]]");
    from_abroad(&requests, &hello);
    REQUIRE(send_lines(&requests, data, size, from_abroad) && same(live.daemon.peers.name, "west"),
            (struct error){ "the bridge was not heard" });
}
