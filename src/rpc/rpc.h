/* msgpack-rpc over a Unix socket: the envelope, a blocking client, and where sockets live.
 * worldd-rpc(7) lists the methods. One thread per client. */
#pragma once

#include "base/frame.h"

enum { RPC_REQUEST, RPC_RESPONSE, RPC_NOTIFICATION };

constexpr uint64_t RPC_REQUEST_MAX = 4 * MIB;

/* An error is { code, message }, and these are the codes. */
#define RPC_BAD_REQUEST "bad-request"
#define RPC_NO_SUCH_UNIT "no-such-unit"
#define RPC_FAILED "failed"
#define RPC_REFUSED "refused" /* This and the next are for players. */
#define RPC_PENDING "pending"
#define RPC_DENIED "denied"
#define RPC_RATE_LIMITED "rate-limited"

/* How the status of a gateway begins. Its address follows. */
#define GATEWAY_STATUS "Serving "

/* Why a session ended. They are WebSocket's close codes. */
enum {
    CLOSE_MALFORMED = 1007,
    CLOSE_POLICY = 1008,
    CLOSE_TOO_LARGE = 1009,
    CLOSE_REFUSED = 4001,
    CLOSE_REPLACED,
    CLOSE_GONE,
    CLOSE_MOVED, /* Its reason is the new address, of up to ADDRESS_MAX bytes. */
};

enum { ADDRESS_MAX = 120 };

/* Appends a request. `parameters` holds one map, and may be null. */
void rpc_pack_request(struct pack *p, uint64_t id, const char *method,
                      const struct pack *parameters);
/* Appends a response. Give `result`, or else `code` and `message`. */
void rpc_pack_response(struct pack *p, msgpack_object id, const struct pack *result,
                       const char *code, const char *message);
/* Appends a notification, and leaves the map of its parameters open until rpc_end. */
void rpc_begin_notification(struct pack *p, const char *method);
void rpc_end(struct pack *p);

struct rpc_client {
    int fd;
    uint64_t last_id;
    struct inbox inbox;
};

struct rpc_reply {
    struct frame frame;
    msgpack_object result;
};

#define RPC_CLIENT(descriptor) \
    ((struct rpc_client){ .fd = (descriptor), .inbox.limit = SIZE_MAX / 2 })

void rpc_client_cleanup(struct rpc_client *client);
void rpc_reply_cleanup(struct rpc_reply *reply);

/* Sends a request and waits for its response. Returns 0, -ENOENT for an unknown unit, -EINVAL for a
 * bad request, -EIO for any other failure that the daemon reports, or -EPIPE if it went away. */
int rpc_call(struct rpc_client *client, const char *method, const struct pack *parameters,
             struct rpc_reply *reply, struct error *err) MUST_CHECK;

/* Its two halves. */
int rpc_send(struct rpc_client *client, const char *method, const struct pack *parameters,
             struct error *err) MUST_CHECK;
int rpc_receive(struct rpc_client *client, struct rpc_reply *reply, struct error *err) MUST_CHECK;

/* These return a descriptor. Paths may be longer than a socket address. */
int socket_connect(const char *path, struct error *err) MUST_CHECK;
/* Makes a socket that only its owner may use. Replaces a dead socket, but no other file. */
int socket_listen(const char *path, struct error *err) MUST_CHECK;
/* Connects to the user's one running world. */
int socket_discover(struct error *err) MUST_CHECK;
/* Where socket_discover looks for the world with this state folder. The caller frees *path. */
int socket_default_path(const char *state, char **path, struct error *err) MUST_CHECK;
