#include <sys/socket.h>

#include "base/text.h"
#include "rpc/rpc.h"

void rpc_pack_request(struct pack *p, uint64_t id, const char *method,
                      const struct pack *parameters)
{
    pack_array(p, nullptr);
    pack_uint(p, nullptr, RPC_REQUEST);
    pack_uint(p, nullptr, id);
    pack_text(p, nullptr, method);
    pack_array(p, nullptr);
    if (parameters && parameters->data)
        pack_nested(p, nullptr, parameters);
    pack_end(p);
    pack_end(p);
}

void rpc_pack_response(struct pack *p, msgpack_object id, const struct pack *result,
                       const char *code, const char *message)
{
    pack_array(p, nullptr);
    pack_uint(p, nullptr, RPC_RESPONSE);
    pack_object(p, nullptr, id);
    if (code) {
        pack_map(p, nullptr);
        pack_text(p, "code", code);
        pack_text(p, "message", message);
        pack_end(p);
    }
    pack_object(p, nullptr, OBJECT_NIL);
    if (!code && result->data) {
        pack_nested(p, nullptr, result);
    } else if (!code) {
        pack_map(p, nullptr);
        pack_end(p);
    }
    pack_end(p);
}

void rpc_begin_notification(struct pack *p, const char *method)
{
    pack_array(p, nullptr);
    pack_uint(p, nullptr, RPC_NOTIFICATION);
    pack_text(p, nullptr, method);
    pack_array(p, nullptr);
    pack_map(p, nullptr);
}

void rpc_end(struct pack *p)
{
    for (int level = 0; level < 3; level++)
        pack_end(p);
}

void rpc_client_cleanup(struct rpc_client *client)
{
    fd_cleanup(&client->fd);
    client->fd = -1;
    inbox_cleanup(&client->inbox);
}

void rpc_reply_cleanup(struct rpc_reply *reply)
{
    frame_cleanup(&reply->frame);
    reply->result = OBJECT_NIL;
}

static int read_error(msgpack_object error, struct error *err)
{
    msgpack_object code = object_get(error, "code");
    SCOPED(memory) char *message = object_text(object_get(error, "message"));
    error_format(err, "%s", message ? message : "the reply is malformed");
    return object_equals(code, RPC_NO_SUCH_UNIT)  ? -ENOENT
           : object_equals(code, RPC_BAD_REQUEST) ? -EINVAL
                                                  : -EIO;
}

int rpc_send(struct rpc_client *client, const char *method, const struct pack *parameters,
             struct error *err)
{
    SCOPED(pack) struct pack request = {};
    rpc_pack_request(&request, ++client->last_id, method, parameters);
    size_t size = arrlenu(request.data);
    if (size > RPC_REQUEST_MAX)
        return error_invalid(err, "the request is larger than the limit of %s",
                             label_size(RPC_REQUEST_MAX).text);
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(client->fd, request.data + done, size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            break; /* The daemon may have said why. */
        done += (size_t)MAX(sent, 0);
    }
    return 0;
}

int rpc_receive(struct rpc_client *client, struct rpc_reply *reply, struct error *err)
{
    do {
        if (inbox_receive(&client->inbox, client->fd, &reply->frame, err) < 0)
            return error_set(err, -EPIPE, "worldd closed the connection before it replied");
    } while (object_uint(object_at(reply->frame.root, 0)) != RPC_RESPONSE);
    reply->result = object_at(reply->frame.root, 3);
    msgpack_object error = object_at(reply->frame.root, 2);
    return object_is_nil(error) ? 0 : read_error(error, err);
}

int rpc_call(struct rpc_client *client, const char *method, const struct pack *parameters,
             struct rpc_reply *reply, struct error *err)
{
    int r = rpc_send(client, method, parameters, err);
    return r < 0 ? r : rpc_receive(client, reply, err);
}
