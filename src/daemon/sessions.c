/* RPC methods for gateways, which carry the messages of many clients. A gateway decides nothing
 * about what a client may do: each session has a standing here, and starts with none. */
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "daemon/connection.h"
#include "view/filter.h"

enum { SESSIONS_MAX = 1 << 20 };
constexpr uint64_t PLAYER_BACKLOG_MAX = 256 * KIB;

static struct pack *begin_notice(const struct connection *c, const char *method)
{
    rpc_begin_notification(&c->carrier->outbox, method);
    pack_uint(&c->carrier->outbox, "session", c->number);
    c->daemon->server.has_output = true;
    return &c->carrier->outbox;
}

void session_wrap(const struct connection *c, const struct pack *message)
{
    struct pack *p = begin_notice(c, "session-data");
    pack_binary(p, "data", message->data, arrlenu(message->data));
    rpc_end(p);
}

void session_admit(struct connection *c, enum standing standing)
{
    struct pack *p = begin_notice(c, "session-admitted");
    pack_bool(p, "admin", standing == STANDING_ADMIN);
    rpc_end(p);
    c->standing = standing;
}

void session_close(struct connection *c, int code, const char *reason)
{
    struct pack *p = begin_notice(c, "session-close");
    pack_uint(p, "code", (uint64_t)code);
    pack_text(p, "reason", reason);
    rpc_end(p);
    connection_close(c);
}

void session_forget(struct connection *c)
{
    players_leave(c);
    (void)hmdel(c->carrier->sessions, c->number);
}

void sessions_revoke(struct daemon *d, const char *token)
{
    usec_t now = clock_wall_usec();
    d->players.first_expiry = USEC_INFINITY;
    EACH (carrier, d->server.connections) {
        for (ptrdiff_t i = hmlen((*carrier)->sessions) - 1; i >= 0; i--) {
            struct connection *c = (*carrier)->sessions[i].value;
            if (token && c->token && same(c->token, token))
                session_close(c, CLOSE_REFUSED, "the token was revoked");
            else if (c->expires && c->expires <= now)
                session_close(c, CLOSE_REFUSED, "the token has expired");
            else if (c->expires)
                d->players.first_expiry = MIN(d->players.first_expiry, c->expires);
        }
    }
}

void sessions_tell_players(struct daemon *d, const struct pack *message)
{
    EACH (carrier, d->server.connections) {
        if (!hmlen((*carrier)->sessions))
            continue;
        rpc_begin_notification(&(*carrier)->outbox, "players-data");
        pack_binary(&(*carrier)->outbox, "data", message->data, arrlenu(message->data));
        rpc_end(&(*carrier)->outbox);
        d->server.has_output = true;
    }
}

/* Sight that has a limit keeps it, whatever becomes of the schema. */
static struct frame settle_rules(msgpack_object given, const struct horizon *horizon)
{
    SCOPED(pack) struct pack p = {};
    pack_map(&p, nullptr);
    if (object_is_nil(object_get(given, "sight")) && isfinite(horizon->sight))
        pack_text(&p, "sight", label_real(horizon->sight, false).text);
    EACH_PAIR (pair, given) {
        SCOPED(memory) char *key = object_text(pair->key);
        if (!object_is_nil(pair->val))
            pack_object(&p, key, pair->val);
    }
    pack_end(&p);
    return frame_from_pack(&p);
}

void method_carry(struct request *request)
{
    struct horizon horizon;
    struct error err;
    uint64_t rate = 0;
    if (horizon_read(&horizon, &request->daemon->schema, request->parameters, &err) < 0 ||
        parameter_count(request->parameters, "update_rate", 1, UPDATE_RATE_MAX, &rate, &err) < 0) {
        request_fail(request, RPC_BAD_REQUEST, "%s", err.message);
        return;
    }
    frame_cleanup(&request->connection->rules);
    request->connection->rules = settle_rules(request->parameters, &horizon);
    request_reply(request);
}

static void take_data(struct connection *c, msgpack_object data)
{
    size_t most = c->standing == STANDING_ADMIN ? 2 * RPC_REQUEST_MAX : PLAYER_BACKLOG_MAX;
    if (data.type != MSGPACK_OBJECT_BIN ||
        arrlenu(c->inbox.data) - c->inbox.start + data.via.bin.size > most) {
        session_close(c, CLOSE_POLICY, "too much was sent at once");
        return;
    }
    inbox_add(&c->inbox, data.via.bin.ptr, data.via.bin.size);
    c->drained = false;
    if (!c->stirred)
        arrput(c->daemon->server.sessions, c);
    c->stirred = true;
}

/* A session that this side has closed may still be named for a moment. */
void method_session(struct request *request)
{
    struct connection *carrier = request->connection;
    uint64_t number = object_uint(request_get(request, "session"));
    struct connection *c = carrier->sessions ? hmget(carrier->sessions, number) : nullptr;
    enum session_verb verb = (enum session_verb)request->method->variant;
    if (verb == SESSION_OPEN && (c || hmlen(carrier->sessions) == SESSIONS_MAX)) {
        request_fail(request, RPC_FAILED, "session %" PRIu64 " is open already, or too many are",
                     number);
        return;
    }
    if (verb == SESSION_OPEN) {
        c = connection_new(request->daemon, carrier);
        c->number = number;
        hmput(carrier->sessions, number, c);
    } else if (c && verb == SESSION_DATA) {
        take_data(c, request_get(request, "data"));
    } else if (c && verb == SESSION_HOLD) {
        c->held = object_true(request_get(request, "held"));
    } else if (c && c->stirred && !c->holds) {
        c->ended = true;
        c->held = false;
    } else if (c) {
        connection_close(c);
    }
    request_reply(request);
}
