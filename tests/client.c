#include "client.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "gateway/message.h"

int gateway_port(void)
{
    const char *port = strrchr(text_in(ctl("status gateway"), "status"), ':');
    if (!port)
        give_up("the gateway is not up: %s", run("tail -n 8 log").out);
    return (int)strtol(port + 1, nullptr, 10);
}

int tcp_connect(int port)
{
    struct sockaddr_in address = { AF_INET, htons((uint16_t)port), { htonl(INADDR_LOOPBACK) }, {} };
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        give_up("cannot connect to port %d: %s", port, strerror(errno));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    return fd;
}

/* Reads up to the end of the headers. */
static char *exchange(int fd, const char *path, const char *headers)
{
    char *response = nullptr, byte;
    dprintf(fd, "GET %s HTTP/1.1\r\n%s%s\r\n", path,
            strstr(headers, "Host:") ? "" : "Host: localhost\r\n", headers);
    while ((arrlen(response) < 4 || memcmp(&arrlast(response) - 3, "\r\n\r\n", 4) != 0) &&
           read(fd, &byte, 1) == 1)
        arrput(response, byte);
    arrput(response, 0);
    return response;
}

char *http_get(int port, const char *path, const char *headers)
{
    SCOPED(fd) int fd = tcp_connect(port);
    char *head = exchange(fd, path, headers);
    const char *length = strcasestr(head, "content-length:");
    size_t size = length ? strtoul(strchr(length, ':') + 1, nullptr, 10) : 0;
    char *body = xcalloc(size + 1, 1);
    if (size && recv(fd, body, size, MSG_WAITALL) != (ssize_t)size)
        give_up("the body of %s is cut short", path);
    return xasprintf("%s%s", head, body);
}

static struct client *client_new(int fd, bool websocket)
{
    struct client c = { fd,
                        websocket,
                        .responses = json_object(),
                        .copies = json_object(),
                        .layouts = json_object(),
                        .notices = json_array() };
    return xmemdup(&c, sizeof c);
}

void client_close(struct client *c)
{
    json_t *values[] = { c->responses, c->copies, c->layouts, c->notices };
    for (size_t i = 0; i < COUNT(values); i++)
        json_decref(values[i]);
    close(c->fd);
    arrfree(c->bytes);
    arrfree(c->message);
    free(c->close_reason);
    free(c);
}

struct client *client_on_socket(void)
{
    struct error err;
    int fd = socket_connect("socket", &err);
    if (fd < 0)
        give_up("%s", err.message);
    return client_new(fd, false);
}

struct client *client_on_gateway(int port)
{
    int fd = tcp_connect(port);
    char *response = exchange(fd, "/ws?format=msgpack",
                              "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: "
                              "13\r\nSec-WebSocket-Key: d29ybGRkIHRlc3QgY2xpZQ==\r\n");
    if (!text_after(response, "HTTP/1.1 101"))
        give_up("no WebSocket: %s", response);
    return client_new(fd, true);
}

/* A mask of zeroes leaves the data as it is. */
void client_send(struct client *c, enum opcode opcode, const void *data, size_t size)
{
    SCOPED(array) uint8_t *bytes = nullptr;
    int width = size < 126 ? 0 : size <= UINT16_MAX ? 2 : 8;
    arrput(bytes, 0x80 | opcode);
    arrput(bytes, 0x80 | (width == 8 ? 127 : width ? 126 : size));
    for (int i = width - 1; i >= -4; i--)
        arrput(bytes, i < 0 ? 0 : (uint8_t)(size >> 8 * i));
    if (!c->websocket)
        ARRAY_CLEAR(bytes);
    memcpy(arraddnptr(bytes, size), data, size);
    send(c->fd, bytes, arrlenu(bytes), MSG_NOSIGNAL);
}

size_t websocket_frame(const char *bytes, size_t size, size_t *header)
{
    size_t length = size < 2 ? 0 : bytes[1] & 0x7f;
    *header = length == 127 ? 10 : length == 126 ? 4 : 2;
    if (size < *header)
        return 0;
    for (size_t i = 2; i < *header; i++)
        length = (i == 2 ? 0 : length << 8) | (uint8_t)bytes[i];
    return size < *header + length ? 0 : *header + length;
}

static const char *key_of(json_int_t number)
{
    static char text[24];
    snprintf(text, sizeof text, "%lld", number);
    return text;
}

static void apply_row(json_t *entity, const json_t *layout, const json_t *row)
{
    for (size_t i = 1; i < json_array_size(row); i += 2) {
        const json_t *type = json_array_get(layout, json_integer_value(json_array_get(row, i)));
        const json_t *values = json_array_get(row, i + 1);
        json_t *fields = json_object(), *value;
        size_t f;
        json_array_foreach(values, f, value) json_object_set(
            fields, json_string_value(json_array_get(json_object_get(type, "fields"), f)), value);
        json_object_set_new(entity, text_in(type, "name"), fields);
        if (json_is_null(values))
            json_object_del(entity, text_in(type, "name"));
    }
}

static json_t *copy_of(struct client *c, json_int_t subscription)
{
    if (!json_object_get(c->copies, key_of(subscription)))
        json_object_set_new(c->copies, key_of(subscription), json_object());
    return json_object_get(c->copies, key_of(subscription));
}

static void apply_update(struct client *c, const json_t *update)
{
    json_int_t subscription = number_in(update, "subscription");
    json_t *copy = copy_of(c, subscription), *item;
    size_t i;
    if (json_object_set(c->layouts, key_of(subscription), json_object_get(update, "layout")) == 0)
        json_object_clear(copy);
    const json_t *layout = json_object_get(c->layouts, key_of(subscription));
    json_array_foreach(json_object_get(update, "leave"), i,
                       item) if (json_object_del(copy, key_of(json_integer_value(item))) < 0)
        give_up("an entity left that had not entered");
    for (int entering = 1; entering >= 0; entering--) {
        json_array_foreach(json_object_get(update, entering ? "enter" : "change"), i, item)
        {
            const char *key = key_of(json_integer_value(json_array_get(item, 0)));
            if ((json_object_get(copy, key) != nullptr) == entering)
                give_up("entity %s entered twice, or changed before it entered", key);
            if (entering)
                json_object_set_new(copy, key, json_object());
            apply_row(json_object_get(copy, key), layout, item);
        }
    }
    c->updates += !json_is_true(json_object_get(update, "more"));
}

static void take_message(struct client *c, const char *bytes, size_t size)
{
    SCOPED(frame) struct frame frame = {};
    struct text_buffer buffer;
    struct error err;
    if (frame_parse(bytes, size, &frame, &err) < 0)
        give_up("%s", err.message);
    c->largest = MAX(c->largest, size);
    json_write(text_open(&buffer), frame.root);
    SCOPED(memory) char *text = text_close(&buffer);
    json_auto_t *message = json_loads(text, 0, nullptr);
    if (object_uint(object_at(frame.root, 0)) == RPC_RESPONSE)
        json_object_set(c->responses, key_of(json_integer_value(json_array_get(message, 1))),
                        message);
    else if (object_equals(object_at(frame.root, 1), "update"))
        apply_update(c, json_array_get(json_array_get(message, 2), 0));
    else
        json_array_append(c->notices, json_array_get(json_array_get(message, 2), 0));
}

static size_t take_frame(struct client *c, const char *bytes, size_t available)
{
    size_t header = 0, size = c->websocket ? websocket_frame(bytes, available, &header)
                                           : frame_measure(bytes, available);
    enum opcode opcode = size && c->websocket ? bytes[0] & 0x0f : WS_BINARY;
    if (size && opcode == WS_CLOSE) {
        c->close_code = (uint8_t)bytes[header] << 8 | (uint8_t)bytes[header + 1];
        c->close_reason = xstrndup(bytes + header + 2, size - header - 2);
    } else if (size && opcode == WS_PING) {
        client_send(c, WS_PONG, bytes + header, size - header);
    } else if (size) {
        memcpy(arraddnptr(c->message, size - header), bytes + header, size - header);
    }
    if (size && opcode < WS_CLOSE && (!c->websocket || bytes[0] & 0x80)) {
        take_message(c, c->message, arrlenu(c->message));
        ARRAY_CLEAR(c->message);
    }
    return size;
}

bool client_pump(struct client *c)
{
    static char buffer[MIB];
    ssize_t got = recv(c->fd, buffer, sizeof buffer, MSG_DONTWAIT);
    size_t done = 0;
    if (got > 0)
        memcpy(arraddnptr(c->bytes, got), buffer, (size_t)got);
    else if ((!got || errno != EAGAIN) && !c->close_code)
        c->close_code = -1;
    for (size_t size;
         c->bytes && (size = take_frame(c, c->bytes + done, arrlenu(c->bytes) - done));)
        done += size;
    if (c->bytes)
        arrdeln(c->bytes, 0, done);
    return true;
}

int64_t client_ask(struct client *c, const char *method, const char *parameters)
{
    SCOPED(memory) char *text = xasprintf("[0,%ld,'%s',[%s]]", ++c->last_id, method, parameters);
    SCOPED(pack) struct pack p = {};
    struct error err;
    for (char *s = text; (s = strchr(s, '\''));)
        *s = '"';
    if (message_read(text, strlen(text), false, &p, &err) < 0)
        give_up("%s: %s", text, err.message);
    client_send(c, WS_BINARY, p.data, arrlenu(p.data));
    return c->last_id;
}

json_t *client_await(struct client *c, int64_t id)
{
    WAIT_UNTIL(client_pump(c) && (json_object_get(c->responses, key_of(id)) || c->close_code));
    json_t *response = json_object_get(c->responses, key_of(id));
    if (!response)
        give_up("closed with %d: %s", c->close_code, c->close_reason ? c->close_reason : "");
    return response;
}

json_t *client_call(struct client *c, const char *method, const char *format, ...)
{
    json_t *response = client_await(c, client_ask(c, method, FORMATTED(format)));
    if (!json_is_null(json_array_get(response, 2)))
        give_up("%s: %s", method, text_in(json_array_get(response, 2), "message"));
    return json_array_get(response, 3);
}

char *client_refused(struct client *c, const char *method, const char *format, ...)
{
    json_t *response = client_await(c, client_ask(c, method, FORMATTED(format)));
    json_t *error = json_array_get(response, 2);
    if (json_is_null(error))
        give_up("%s was not refused: %s", method, json_dumps(response, 0));
    return xasprintf("%s: %s", text_in(error, "code"), text_in(error, "message"));
}

json_t *client_subscribe(struct client *c, const char *format, ...)
{
    json_int_t id = number_in(client_call(c, "subscribe", "%s", FORMATTED(format)), "subscription");
    WAIT_UNTIL(client_pump(c) && json_object_get(c->layouts, key_of(id)));
    return copy_of(c, id);
}

int64_t client_log_in(struct client *c, const char *token_options)
{
    const char *token = text_in(ctl("token create %s", token_options), "token");
    return json_integer_value(
        json_object_get(client_call(c, "login", "{'token':'%s'}", token), "entity"));
}

json_t *copy_from(const char *sql)
{
    json_t *copy = json_object(), *row;
    size_t i;
    setenv("QUERY", sql, true);
    json_t *rows = ctl("sql \"WITH r(entity, name, fields) AS ($QUERY) SELECT * FROM r\"");
    json_array_foreach(rows, i, row)
    {
        const char *key = key_of(number_in(row, "entity"));
        if (!json_object_get(copy, key))
            json_object_set_new(copy, key, json_object());
        json_object_set_new(json_object_get(copy, key), text_in(row, "name"),
                            json_loads(text_in(row, "fields"), 0, nullptr));
    }
    json_decref(rows);
    return copy;
}
