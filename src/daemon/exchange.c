/* Parcels and receipts, to and from the bridge, and the RPC methods about other worlds. */
#include <inttypes.h>

#include "base/text.h"
#include "daemon/connection.h"
#include "daemon/peers.h"
#include "daemon/players.h"

enum { PROTOCOL = 1, WINDOW_PARCELS = 256 };
/* What may be on its way to one world. It is also what that world takes in between two ticks. */
#define WINDOW_SIZE MIB
/* With no receipt for this long, it asks for one. */
#define PATIENCE USEC_PER_SEC

static bool is_joined(const struct daemon *d)
{
    return d->peers.bridge && !d->peers.trouble && d->run_state == RUN_SERVING;
}

static struct pack begin_message(const struct daemon *d, const char *kind)
{
    struct pack p = { 0 };
    pack_map(&p, NULL);
    pack_uint(&p, "worldd", PROTOCOL);
    pack_text(&p, "kind", kind);
    pack_text(&p, "from", d->peers.name);
    SCOPED(memory) char *address = players_address(d);
    pack_text(&p, "address", address);
    pack_uint(&p, "boot", d->started_at);
    return p;
}

/* To every world if the peer is NULL. */
static void post(struct daemon *d, const struct peer *peer, bool stored, struct pack *message)
{
    struct pack *p = &d->peers.bridge->outbox;
    pack_end(message);
    rpc_begin_notification(p, "post");
    pack_text(p, "world", peer ? peer->name : NULL);
    pack_bool(p, "stored", stored);
    pack_binary(p, "data", message->data, arrlenu(message->data));
    rpc_end(p);
    d->server.has_output = true;
}

static void post_parcel(struct daemon *d, struct peer *peer)
{
    SCOPED(pack) struct pack p = begin_message(d, "parcel");
    pack_uint(&p, "id", peer->parcels[peer->flying].id);
    pack_uint(&p, "for", peer->boot);
    pack_uint(&p, "after", peer->flying ? peer->parcels[peer->flying - 1].id : 0);
    pack_nested(&p, "items", &(struct pack){ .data = (char *)peer_parcel(d, peer, peer->flying) });
    post(d, peer, true, &p);
    if (!peer->flying)
        peer->ask_at = clock_usec() + PATIENCE;
    peer->flying_bytes += peer->parcels[peer->flying++].size;
}

static void post_receipt(struct daemon *d, struct peer *peer)
{
    SCOPED(pack) struct pack p = begin_message(d, peer->owes_answer ? "answer" : "receipt");
    pack_uint(&p, "through", peer->saved.received);
    pack_text(&p, "refusal", peer->refusal);
    post(d, peer, false, &p);
    peer->owes_receipt = peer->owes_answer = false;
}

static bool has_room(const struct peer *peer)
{
    return peer->answered && peer->flying < WINDOW_PARCELS && peer->flying_bytes < WINDOW_SIZE;
}

static bool awaits_word(const struct peer *peer)
{
    return peer->flying || (!peer->answered && peer->items);
}

/* Returns whether something waits for a save. */
static bool serve_peer(struct daemon *d, struct peer *peer, usec_t now)
{
    bool unsaved = peer->now.received != peer->saved.received && !d->saver.failing_since;
    if (peer->owes_receipt || (peer->owes_answer && !unsaved))
        post_receipt(d, peer);
    while (has_room(peer) && peer->saved.known && peer->flying < arrlenu(peer->parcels) &&
           peer->parcels[peer->flying].id <= peer->saved.sealed &&
           connection_unsent(d->peers.bridge) < WINDOW_SIZE)
        post_parcel(d, peer);
    if (awaits_word(peer) && now >= peer->ask_at) {
        SCOPED(pack) struct pack p = begin_message(d, "ask");
        post(d, peer, false, &p);
        peer->ask_at = now + PATIENCE;
        peer->silent = true;
    }
    return peer->now.received != peer->saving.received || peer->now.known != peer->saving.known ||
           (has_room(peer) && (peer->open_items || peer->now.sealed != peer->saving.sealed));
}

usec_t peers_serve(struct daemon *d)
{
    if (!is_joined(d))
        return USEC_INFINITY;
    usec_t now = clock_usec(), next = USEC_INFINITY;
    bool hurry = false;
    if (d->peers.owes_hello) {
        SCOPED(pack) struct pack p = begin_message(d, "hello");
        post(d, NULL, false, &p);
        d->peers.owes_hello = false;
    }
    EACH (peer, d->peers.all) {
        hurry |= serve_peer(d, *peer, now);
        next = awaits_word(*peer) ? MIN(next, (*peer)->ask_at) : next;
    }
    if (hurry && !d->saver.failing_since)
        saver_hurry(d);
    return next;
}

static void go_back(struct peer *peer)
{
    peer->flying = peer->flying_bytes = 0;
}

static void note_reason(char **kept, const char *reason)
{
    xreplace(kept, reason);
    if (*kept)
        utf8_repair(*kept);
}

static void take_receipt(struct daemon *d, struct peer *peer, msgpack_object message, bool answer)
{
    size_t before = arrlenu(peer->parcels);
    uint64_t through = MIN(object_uint(object_get(message, "through")), INT64_MAX);
    SCOPED(memory) char *refused = object_text(object_get(message, "refusal"));
    if (!peer->answered && !answer)
        return;
    /* This world has gone back in time, and the other would take what is new for a repeat. */
    if (!peer->answered && through > peer->sealed_at_boot)
        peer_renumber(d, peer, through);
    peer->answered = true;
    note_reason(&peer->refused, refused);
    peer_drop(d, peer, MIN(through, peer->saved.sealed));
    if (arrlenu(peer->parcels) < before)
        peer->ask_at = clock_usec() + PATIENCE;
    else if (answer && peer->silent)
        go_back(peer);
    if (answer && peer->boot != object_uint(object_get(message, "boot"))) {
        peer->boot = object_uint(object_get(message, "boot"));
        go_back(peer);
    }
    peer->silent = false;
    peers_settle(d);
}

/* One that comes too early is dropped, and is sent again after the next answer. So is one from
 * before the boot: both worlds may have been restored since, and then it was never sent. */
static void take_parcel(struct daemon *d, struct peer *peer, msgpack_object message)
{
    uint64_t id = object_uint(object_get(message, "id"));
    struct error err;
    peer->owes_receipt |= id <= peer->saved.received;
    if (object_uint(object_get(message, "for")) != d->started_at || id <= peer->now.received ||
        object_uint(object_get(message, "after")) > peer->now.received)
        return;
    if (d->saver.failing_since) {
        error_format(&err, "it cannot save");
    } else if (arrivals_take(d, peer, object_get(message, "items"), TAKE_IN, &err) >= 0) {
        peer->now.received = id;
        peer->stale = d->saver.owed = true;
        note_reason(&peer->refusal, NULL);
        return;
    }
    if (!peer->refusal)
        journal_say(d, NULL, LEVEL_WARNING, "what %s has sent must wait: %s", peer->name,
                    err.message);
    note_reason(&peer->refusal, err.message);
    peer->owes_receipt = true;
}

static int take_message(struct daemon *d, msgpack_object message, struct error *err)
{
    msgpack_object kind = object_get(message, "kind");
    if (object_uint(object_get(message, "worldd")) != PROTOCOL)
        return error_invalid(err, "the message is not from this version of worldd");
    struct peer *peer = peer_to(d, object_get(message, "from"), err);
    if (!peer)
        return -EINVAL;
    SCOPED(memory) char *address = object_text(object_get(message, "address"));
    bool moved = address && players_address_valid(address) &&
                 !(peer->address && same(address, peer->address));
    if (moved)
        xreplace(&peer->address, address);
    if (moved || !peer->now.known)
        peer->stale = d->saver.owed = peer->now.known = true;
    if (object_equals(kind, "parcel"))
        take_parcel(d, peer, message);
    else if (object_equals(kind, "receipt") || object_equals(kind, "answer"))
        take_receipt(d, peer, message, object_equals(kind, "answer"));
    else
        peer->owes_answer = true;
    /* A world that has only now connected may have missed anything. */
    if (object_equals(kind, "hello")) {
        peer->ask_at = 0;
        peer->boot = object_uint(object_get(message, "boot"));
        go_back(peer);
    }
    return 0;
}

void method_deliver(struct request *request)
{
    msgpack_object data = request_get(request, "data");
    SCOPED(frame) struct frame message = { 0 };
    struct error err = { "data must be a whole message, as binary" };
    if (request->connection != request->daemon->peers.bridge)
        request_fail(request, RPC_FAILED, "deliver is for the bridge, once it has joined");
    else if (data.type != MSGPACK_OBJECT_BIN ||
             frame_parse(data.via.bin.ptr, data.via.bin.size, &message, &err) <= 0 ||
             take_message(request->daemon, message.root, &err) < 0)
        request_fail(request, RPC_BAD_REQUEST, "%s", err.message);
    else
        request_reply(request);
}

static int take_backlog(struct daemon *d, struct peer *peer, enum taking taking, struct error *err)
{
    while (peer->items) {
        if (!arrlen(peer->parcels))
            peers_seal(d);
        const char *bytes = peer_parcel(d, peer, 0);
        SCOPED(frame) struct frame items = { 0 };
        if (frame_parse(bytes, arrlenu(bytes), &items, err) < 0 ||
            arrivals_take(d, peer, items.root, taking, err) < 0)
            return -EIO;
        peer_drop(d, peer, peer->parcels[0].id);
    }
    return 0;
}

/* Under a new name, what was sent under the old would count as new. */
static int take_name(struct daemon *d, const char *name, struct error *err)
{
    if (same(name, d->peers.name))
        return 0;
    EACH (peer, d->peers.all)
        if ((*peer)->items && (*peer)->now.known)
            return error_invalid(err,
                                 "this world cannot become %s while it has a backlog for %s; keep "
                                 "its name until that has drained, or see svcctl forget",
                                 name, (*peer)->name);
    /* A world that did not know its name may have sent to itself. */
    struct peer *self = peer_to(d, object_from_text(name, strlen(name)), err);
    if (!self || take_backlog(d, self, TAKE_IN, err) < 0)
        return -EIO;
    peer_remove(d, self);
    SCOPED(pack) struct pack p = { 0 };
    pack_text(&p, NULL, name);
    memo_put(d, MEMO_WORLD_NAME, &p);
    snprintf(d->peers.name, sizeof d->peers.name, "%s", name);
    peers_settle(d);
    return 0;
}

static int join(struct request *request, struct error *err)
{
    struct peers *peers = &request->daemon->peers;
    char name[WORLD_NAME_MAX + 1];
    SCOPED(memory) char *address = object_text(request_get(request, "address"));
    SCOPED(memory) char *trouble = object_text(request_get(request, "trouble"));
    if (peers->bridge && peers->bridge != request->connection && !connection_hung_up(peers->bridge))
        return error_set(err, -EBUSY, "this world has a bridge already");
    if (address && !players_address_valid(address))
        return error_invalid(err, "Address: give up to %d bytes, like wss://example.org/ws",
                             ADDRESS_MAX);
    if (world_name_read(request_get(request, "world"), false, name, err) < 0 ||
        take_name(request->daemon, name, err) < 0)
        return error_wrap(err, -EINVAL, "World");
    peers->bridge = request->connection;
    peers->owes_hello = true;
    note_reason(&peers->address, address);
    note_reason(&peers->trouble, trouble);
    EACH (peer, peers->all)
        go_back(*peer);
    return 0;
}

void method_join(struct request *request)
{
    struct error err;
    int r = join(request, &err);
    if (r < 0) {
        request_fail(request, r == -EBUSY ? RPC_FAILED : RPC_BAD_REQUEST, "%s", err.message);
        return;
    }
    pack_map(&request->result, NULL);
    pack_text(&request->result, "world", request->daemon->peers.name);
    pack_end(&request->result);
    request_reply(request);
}

void method_forget(struct request *request)
{
    struct daemon *d = request->daemon;
    struct error err;
    struct peer *peer = peer_to(d, request_get(request, "world"), &err);
    uint64_t items = peer ? peer->items : 0;
    bool force = object_true(request_get(request, "force"));
    int r = peer ? 0 : -EINVAL;
    if (peer && peer_unused(peer)) {
        r = error_invalid(&err, "this world has had no dealings with %s", peer->name);
    } else if (peer && peer->now.known && !force) {
        r = error_invalid(&err,
                          "%s has been connected, and if it comes back, what was under way may "
                          "take effect twice; if it is gone for good, add --force",
                          peer->name);
    } else if (peer &&
               (r = take_backlog(d, peer, force ? TAKE_BACK_ANYHOW : TAKE_BACK, &err)) >= 0) {
        accounts_release(d, peer->name);
        peer_remove(d, peer);
    }
    peers_settle(d);
    if (r < 0) {
        request_fail(request, RPC_FAILED, "%s", err.message);
        return;
    }
    pack_map(&request->result, NULL);
    pack_uint(&request->result, "returned", items);
    pack_end(&request->result);
    request_reply_when_saved(request, false);
}

static const char *bridge_trouble(const struct daemon *d)
{
    return d->peers.bridge ? d->peers.trouble : "no bridge is running; see svcctl list";
}

const char *peer_obstacle(const struct daemon *d, const struct peer *peer)
{
    return bridge_trouble(d)  ? bridge_trouble(d)
           : !peer->now.known ? "no world of that name has been seen yet"
           : peer->refused    ? peer->refused
           : peer->silent     ? "it does not answer"
                              : NULL;
}

void peers_pack_status(const struct daemon *d, struct pack *p)
{
    uint64_t backlog = 0;
    pack_text(p, "world", *d->peers.name ? d->peers.name : NULL);
    pack_text(p, "bridge_waiting",
              *d->peers.name || arrlen(d->peers.all) ? bridge_trouble(d) : NULL);
    pack_array(p, "worlds");
    EACH (each, d->peers.all) {
        const struct peer *peer = *each;
        if (peer_unused(peer))
            continue;
        backlog += peer->items;
        pack_map(p, NULL);
        pack_text(p, "name", peer->name);
        pack_bool(p, "known", peer->now.known);
        pack_uint(p, "backlog", peer->items);
        pack_uint(p, "backlog_bytes", peer->bytes);
        pack_bool(p, "full", peer->full);
        pack_text(p, "waiting", peer->items ? peer_obstacle(d, peer) : NULL);
        pack_text(p, "refusing", peer->refusal);
        pack_end(p);
    }
    pack_end(p);
    pack_uint(p, "backlog", backlog);
    pack_uint(p, "failed_sends", d->peers.failures);
    pack_uint(p, "lost_sends", d->peers.lost);
    pack_uint(p, "backlog_max", d->settings.backlog_max);
}
