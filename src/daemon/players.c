/* Logging in, and what services and players hear of each other. */
#include "daemon/players.h"

#include <inttypes.h>

#include "base/text.h"
#include "daemon/connection.h"
#include "daemon/peers.h"

/* Memos: the name of each entity that is connected. */
#define ONLINE "online/"

int player_check_name(msgpack_object name, struct error *err)
{
    SCOPED(memory) char *text = object_is_text(name) ? object_text(name) : nullptr;
    SCOPED(memory) char *printable = text ? text_printable(text, strlen(text), "") : nullptr;
    if (!text || !*text || strlen(text) > PLAYER_NAME_MAX || !same(text, printable))
        return error_invalid(err,
                             "a player's name is 1 to %d bytes of UTF-8, with no control "
                             "characters",
                             PLAYER_NAME_MAX);
    return 0;
}

struct connection *player_connection(struct daemon *d, entity_t e)
{
    return d->players.online ? hmget(d->players.online, e) : nullptr;
}

bool player_can_be(const struct daemon *d, entity_t e)
{
    return e && world_alive(&d->world, e) && !world_realm(&d->world, e);
}

bool players_address_valid(const char *address)
{
    return strlen(address) <= ADDRESS_MAX && utf8_valid(address, strlen(address)) &&
           (text_after(address, "ws://") || text_after(address, "wss://"));
}

char *players_address(const struct daemon *d)
{
    if (d->peers.address)
        return xstrdup(d->peers.address);
    EACH (s, d->services) {
        const struct process *p = (*s)->processes[service_status(d, *s).slot];
        const char *rest = p && p->status ? text_after(p->status, GATEWAY_STATUS "http") : nullptr;
        if (rest)
            return xasprintf("ws%sws", rest);
    }
    return nullptr;
}

static void announce(struct daemon *d, enum builtin type, entity_t e, const char *name)
{
    SCOPED(memory) char *key = xasprintf(ONLINE "%" PRIu64, e);
    SCOPED(pack) struct pack value = {};
    snprintf(record_payload(records_add(&d->post.own, d->schema.components[type], e)),
             PLAYER_NAME_MAX + 1, "%s", name);
    pack_text(&value, nullptr, name);
    memo_put(d, key, type == BUILTIN_PLAYER_CONNECTED ? &value : nullptr);
}

void players_leave(struct connection *c)
{
    struct daemon *d = c->daemon;
    if (!c->player)
        return;
    (void)hmdel(d->players.online, c->player);
    /* The event could not follow the memo into a save. The next boot sends it. */
    if (d->run_state < RUN_SAVING)
        arrput(d->players.departures, ((struct departure){ c->player, TAKE(c->name) }));
}

void players_recall(struct daemon *d)
{
    SCOPED(strings) char **keys = memo_keys(d, ONLINE);
    EACH (key, keys) {
        SCOPED(frame) struct frame name = memo_get(d, *key);
        SCOPED(memory) char *text = object_text(name.root);
        announce(d, BUILTIN_PLAYER_LEFT, strtoull(*key + strlen(ONLINE), nullptr, 10),
                 text ? text : "");
    }
    post_flush(d);
}

static void announce_departures(struct daemon *d)
{
    EACH (departure, d->players.departures) {
        announce(d, BUILTIN_PLAYER_LEFT, departure->entity, departure->name);
        free(departure->name);
    }
    arrfree(d->players.departures);
}

static void reply_to_login(struct request *request, const struct connection *c)
{
    pack_map(&request->result, nullptr);
    pack_text(&request->result, "role", c->player ? "player" : "admin");
    pack_text(&request->result, "name", c->name);
    pack_object(&request->result, "entity", c->player ? object_from_uint(c->player) : OBJECT_NIL);
    pack_end(&request->result);
}

static void connect_player(struct request *request, entity_t e)
{
    struct daemon *d = request->daemon;
    struct connection *c = request->connection, *before = player_connection(d, e);
    if (before)
        session_close(before, CLOSE_REPLACED, "this player has connected from somewhere else");
    announce_departures(d);
    announce(d, BUILTIN_PLAYER_CONNECTED, e, c->name);
    hmput(d->players.online, e, c);
    c->player = e;
    session_admit(c, STANDING_PLAYER);
    reply_to_login(request, c);
    request_reply_when_saved(request, false);
}

/* A name that has no living entity gets an empty one, for services to furnish. */
static int find_entity(struct daemon *d, const char *name, entity_t *e, struct error *err)
{
    SCOPED(account) struct account account = account_get(d, name);
    EACH (peer, account.world && account.landed ? d->peers.all : nullptr)
        if (same((*peer)->name, account.world))
            return error_set(err, -EREMOTE, "%s", (*peer)->address ? (*peer)->address : "");
    if (account.world)
        return error_set(err, -EAGAIN, "this player is on the way to another world");
    if (player_can_be(d, *e = account.entity))
        return 0;
    int r = editor_begin(&d->editor, ++d->stamp, err);
    if (r >= 0)
        *e = draft_spawn(d->editor.draft, draft_kind(nullptr));
    if (r < 0 || (r = commit_edit(d, nullptr, err)) < 0)
        return r;
    account_assign(d, name, *e);
    return 0;
}

static int ask_services(struct request *request, struct error *err)
{
    struct daemon *d = request->daemon;
    const struct component *event = d->schema.components[BUILTIN_PLAYER_LOGIN];
    const struct field *secret = &arrlast(event->fields);
    SCOPED(array) char *records = nullptr;
    char *payload = record_payload(records_add(&records, event, 0));
    msgpack_object given = request_get(request, "secret");
    snprintf(payload, PLAYER_NAME_MAX + 1, "%s", request->connection->name);
    if (!component_set_has(&d->post.listened, event->id))
        return error_set(err, -EACCES, "this world admits players only by token");
    if (!object_is_nil(given) && field_store(secret, given, payload + secret->packed, err) < 0)
        return error_set(err, -EACCES, "secret must be text of up to %u bytes", secret->size - 1);
    return calls_begin(request, records, err);
}

/* A service has admitted one who is no longer there, and may want to clear up. */
static void abandon(struct request *request, entity_t e)
{
    struct daemon *d = request->daemon;
    SCOPED(memory) char *name = object_text(request_get(request, "name"));
    if (name && player_can_be(d, e) && !player_connection(d, e))
        announce(d, BUILTIN_PLAYER_LEFT, e, name);
}

static void arrive(const struct arrival *arrival)
{
    struct request *request = arrival->request;
    struct daemon *d = request->daemon;
    const struct connection *c = request->connection;
    struct error err;
    entity_t e = arrival->entity;
    int r = 0;
    if (!c || d->saver.failing_since || d->run_state != RUN_SERVING)
        r = error_set(&err, -EAGAIN, "the world cannot take players just now");
    else if (c->token)
        r = find_entity(d, c->name, &e, &err);
    else if (!e && (r = ask_services(request, &err)) >= 0)
        return;
    else if (e && !player_can_be(d, e))
        r = error_set(&err, -EACCES, "PlayerLogin was answered with no living entity");
    if (r >= 0) {
        connect_player(request, e);
        return;
    }
    if (r == -ENOBUFS)
        error_format(&err, "the world is too busy just now");
    if (r == -EAGAIN && arrival->entity)
        abandon(request, arrival->entity);
    if (r == -EREMOTE)
        session_close(request->connection, CLOSE_MOVED, err.message);
    request_fail(request, r == -EACCES ? RPC_DENIED : RPC_FAILED, "%s", err.message);
}

void players_take_answer(struct request *request, msgpack_object answer)
{
    double real = object_real(answer);
    if (real >= 1 && real < 0x1p53)
        arrput(request->daemon->players.arrivals, ((struct arrival){ request, (entity_t)real }));
    else
        request_fail(request, RPC_DENIED, "no service admitted this player");
}

void method_login(struct request *request)
{
    struct connection *c = request->connection;
    msgpack_object token = request_get(request, "token"), name = request_get(request, "name");
    struct error err;
    if (c->tried_login) {
        request_fail(request, RPC_DENIED, "a connection has one try to log in");
        return;
    }
    c->tried_login = true;
    SCOPED(frame)
    struct frame grant =
        object_is_nil(token) ? (struct frame){} : token_find(c->daemon, token, &c->token);
    msgpack_object role = object_get(grant.root, "role");
    if ((c->expires = object_get_uint(grant.root, "expires")))
        c->daemon->players.first_expiry = MIN(c->daemon->players.first_expiry, c->expires);
    if (object_equals(role, "admin")) {
        session_admit(c, STANDING_ADMIN);
        reply_to_login(request, c);
        request_reply(request);
    } else if (c->token && !object_equals(role, "player")) {
        request_fail(request, RPC_DENIED, "%s",
                     object_is_nil(role) ? "the token is wrong, revoked or expired"
                                         : "this token is only for /metrics");
    } else if (!c->token && player_check_name(name, &err) < 0) {
        request_fail(request, RPC_DENIED, "give a token, or a name and a secret; %s", err.message);
    } else {
        c->name = object_text(c->token ? object_get(grant.root, "player") : name);
        request_hold(request);
        arrput(c->daemon->players.arrivals, ((struct arrival){ request, 0 }));
    }
}

void players_drop_dead(struct daemon *d)
{
    struct players *players = &d->players;
    for (ptrdiff_t i = hmlen(players->online) - 1;
         i >= 0 && players->stamp != d->world.index->slots_stamp; i--)
        if (!world_alive(&d->world, players->online[i].key) &&
            !players->online[i].value->travelling)
            session_close(players->online[i].value, CLOSE_GONE, "the player's entity is gone");
    players->stamp = d->world.index->slots_stamp;
}

bool players_advance(struct daemon *d)
{
    struct players *players = &d->players;
    if (migration_holds_world(d))
        return false;
    players_drop_dead(d);
    if (players->first_expiry != USEC_INFINITY && clock_wall_usec() >= players->first_expiry)
        sessions_revoke(d, nullptr);
    SCOPED(array) struct arrival *arrivals = TAKE(players->arrivals);
    bool moved = arrivals || players->departures;
    announce_departures(d);
    EACH (arrival, arrivals)
        arrive(arrival);
    post_flush(d);
    return moved;
}

usec_t players_deadline(const struct daemon *d)
{
    usec_t expiry = d->players.first_expiry;
    if (expiry == USEC_INFINITY || migration_holds_world(d))
        return USEC_INFINITY;
    return add_saturating(clock_usec(), expiry - MIN(expiry, clock_wall_usec()));
}

void players_tell(struct daemon *d, const struct record *record)
{
    const struct component *event = d->schema.components[record->component];
    struct connection *owner = player_connection(d, record->target);
    if (record->to || (event->visible == VISIBLE_OWNER && !owner))
        return;
    SCOPED(pack) struct pack p = {};
    rpc_begin_notification(&p, "event");
    record_pack(d, record, &p);
    rpc_end(&p);
    if (event->visible == VISIBLE_OWNER)
        connection_send(owner, &p);
    else
        sessions_tell_players(d, &p);
}

void players_cleanup(struct players *players)
{
    EACH (departure, players->departures)
        free(departure->name);
    arrfree(players->departures);
    arrfree(players->arrivals);
    hmfree(players->online);
}
