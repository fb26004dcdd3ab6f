/* worldd-gateway: HTTP and WebSocket in front of the daemon's socket. One thread. It guards the
 * door and carries messages; the daemon decides what each client may do. */
#pragma once

#include <libwebsockets.h>
#include <uv.h>

#include "base/text.h"
#include "rpc/program.h"

struct settings {
    const char *listen, *hosts, *origins, *certificate, *key, *public;
    const char *sight, *position, *room;
    uint64_t update_rate, connections, address_connections, message_rate, message_size;
    usec_t login_time, stall_time;
};

/* So many a second, with twice that in a burst. Starts as {}. */
struct bucket {
    double used;
    usec_t at;
};

struct page;

/* One TCP connection. */
struct client {
    struct lws *wsi;
    uint64_t number;
    struct in6_addr network; /* What it counts against, unless it is on loopback. */
    char address[INET6_ADDRSTRLEN];
    struct page *page; /* The HTTP response that it waits for, or null. */

    /* For a WebSocket. */
    bool session, binary, admitted, admin, held;
    usec_t opened_at, moved_at;
    struct bucket bucket;
    uint64_t refused; /* Messages over the rate, less those within it since. */
    char *incoming;
    struct outgoing {
        char *bytes; /* A growable array that starts with LWS_PRE spare bytes. */
        size_t sent;
    } *queue;
    size_t queued, largest;
    int close_code; /* Not 0 once it is to be closed. */
    char *close_reason;
};

struct gateway {
    uv_loop_t loop;
    struct settings settings;
    char **hosts, **origins;
    char *web_folder, *public_folder;
    struct lws_vhost *vhost;
    struct {
        uint64_t key;
        struct client *value;
    } *clients;
    struct frame status; /* The daemon's last, as a response. */
    usec_t status_at;
    struct {
        uint64_t sessions, refused, dropped, limited, received, sent, sent_bytes;
    } counts;
};

extern struct gateway gateway;

static inline struct client *client_find(uint64_t number)
{
    return gateway.clients ? hmget(gateway.clients, number) : nullptr;
}

/* main.c: an answer for uplink_call. */
void gateway_take_status(uint64_t unused, struct frame *response);

/* door.c: who may connect. */
/* Returns the address that it listens at, which the caller frees. */
char *door_open(void);
void door_leave(struct client *c);
/* Why the request's Host or Origin is refused, or null. */
const char *door_check_headers(struct lws *wsi);
void door_tidy(void);
bool bucket_take(struct bucket *bucket, uint64_t rate, usec_t now);

/* uplink.c: the connection to the daemon. */
void uplink_open(struct rpc_client *daemon);
/* Begins a notification about a client's session, to be ended with rpc_end. */
struct pack *uplink_notify(const struct client *c, const char *method);
/* `answer` gets the response, which it may take. `parameters` may be null. */
void uplink_call(const char *method, const struct pack *parameters,
                 void (*answer)(uint64_t context, struct frame *response), uint64_t context);

/* sockets.c: WebSockets. */
int socket_callback(struct client *c, enum lws_callback_reasons reason, const char *in,
                    size_t size);
void socket_deliver(struct client *c, const char *message, size_t size);
void socket_close(struct client *c, int code, const char *reason);
/* Closes it if it has not logged in, or has not read, in time. */
void socket_check(struct client *c, usec_t now);
void socket_cleanup(struct client *c);

/* pages.c: HTTP. Each returns what libwebsockets' callback should. */
int page_request(struct client *c, const char *path);
int page_confirm_upgrade(struct client *c, const char *protocol);
int page_write(struct client *c);
void page_cleanup(struct client *c);

/* metrics.c: Prometheus text, from the results of status and list. The caller frees it. */
char *metrics_text(msgpack_object world, msgpack_object units);
