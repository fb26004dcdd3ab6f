/* A client of the daemon's socket or of the gateway, which keeps copies of what it subscribes to.
 * It shares no code with either server but the framing. Values come and go as JSON. */
#pragma once

#include "harness.h"
#include "rpc/rpc.h"

struct client {
    int fd;
    bool websocket;
    char *bytes, *message; /* Read and not yet taken; the fragments so far. */
    int64_t last_id;
    json_t *responses; /* By id. */
    json_t *copies; /* By subscription, entity, component and field. */
    json_t *layouts, *notices;
    uint64_t updates, largest; /* The second is a size of a message. */
    int close_code; /* -1 if the connection ended with none. */
    char *close_reason;
};

/* Of the running gateway. */
int gateway_port(void);
int tcp_connect(int port);
/* Sends one HTTP request, and returns all of the response. */
char *http_get(int port, const char *path, const char *headers);

struct client *client_on_socket(void);
/* With replies in msgpack. */
struct client *client_on_gateway(int port);
void client_close(struct client *c);
/* Logs in with a new token. Returns the entity, for a player. */
int64_t client_log_in(struct client *c, const char *token_options);

enum opcode { WS_TEXT = 1, WS_BINARY, WS_CLOSE = 8, WS_PING, WS_PONG };
void client_send(struct client *c, enum opcode opcode, const void *data, size_t size);
/* Finds the WebSocket frame at the start of the bytes, and returns its size, or 0. */
size_t websocket_frame(const char *bytes, size_t size, size_t *header);
/* Takes in what has arrived, without waiting. Returns true, for use in a condition. */
bool client_pump(struct client *c);

/* The parameters are JSON, in which ' stands for ". These give the id, the result, and the error as
 * "code: message". */
int64_t client_ask(struct client *c, const char *method, const char *parameters);
json_t *client_call(struct client *c, const char *method, const char *format, ...) PRINTF(3, 4);
char *client_refused(struct client *c, const char *method, const char *format, ...) PRINTF(3, 4);
json_t *client_await(struct client *c, int64_t id);
/* Returns the copy once it has had an update. Pumping keeps it current. */
json_t *client_subscribe(struct client *c, const char *format, ...) PRINTF(2, 3);

/* What a copy should be: `sql` gives rows of an entity, a component's name and a JSON object. */
json_t *copy_from(const char *sql);
