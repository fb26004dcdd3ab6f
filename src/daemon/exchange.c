/* Parcels and receipts, to and from the bridge. */
#include "base/text.h"
#include "daemon/connection.h"
#include "daemon/peers.h"
#include "daemon/players.h"

enum { PROTOCOL = 1, WINDOW_PARCELS = 256 };
/* What may be on its way to one world. It is also what that world takes in between two ticks. */
constexpr uint64_t WINDOW_SIZE = MIB;
/* With no receipt for this long, it asks for one. */
constexpr usec_t PATIENCE = USEC_PER_SEC;

static bool is_joined(const struct daemon *d)
{
    return d->peers.bridge && !d->peers.trouble && d->run_state == RUN_SERVING;
}

static struct pack begin_message(const struct daemon *d, const char *kind)
{
    struct pack p = {};
    pack_map(&p, nullptr);
    pack_uint(&p, "worldd", PROTOCOL);
    pack_text(&p, "kind", kind);
    pack_text(&p, "from", d->peers.name);
    SCOPED(memory) char *address = players_address(d);
    pack_text(&p, "address", address);
    pack_uint(&p, "boot", d->started_at);
    return p;
}

/* To every world if the peer is null. */
static void post(struct daemon *d, const struct peer *peer, bool stored, struct pack *message)
{
    struct pack *p = &d->peers.bridge->outbox;
    pack_end(message);
    rpc_begin_notification(p, "post");
    pack_text(p, "world", peer ? peer->name : nullptr);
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

static void post_receipt(struct daemon *d, struct peer *peer, bool answer)
{
    SCOPED(pack) struct pack p = begin_message(d, answer ? "answer" : "receipt");
    pack_uint(&p, "for", peer->boot);
    pack_uint(&p, "through", peer->saved.received);
    pack_text(&p, "refusal", peer->refusal);
    post(d, peer, false, &p);
    peer->owes_receipt = false;
    peer->owes_answer &= !answer;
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
        post_receipt(d, peer, peer->owes_answer && !unsaved);
    while (has_room(peer) && peer->saved.known && peer->flying < arrlenu(peer->parcels) &&
           peer->parcels[peer->flying].id <= peer->saved.offered &&
           connection_unsent(d->peers.bridge) < WINDOW_SIZE)
        post_parcel(d, peer);
    if (awaits_word(peer) && now >= peer->ask_at) {
        SCOPED(pack) struct pack p = begin_message(d, "ask");
        post(d, peer, false, &p);
        peer->ask_at = now + PATIENCE;
        peer->silent = true;
    }
    return peer->now.received != peer->saving.received || peer->now.known != peer->saving.known ||
           (has_room(peer) && (peer->open_items || peer->now.sealed != peer->saving.offered));
}

usec_t peers_serve(struct daemon *d)
{
    if (!is_joined(d))
        return USEC_INFINITY;
    usec_t now = clock_usec(), next = USEC_INFINITY;
    bool hurry = false;
    if (d->peers.owes_hello) {
        SCOPED(pack) struct pack p = begin_message(d, "hello");
        post(d, nullptr, false, &p);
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

void peer_go_back(struct peer *peer)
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
    uint64_t through = MIN(object_get_uint(message, "through"), INT64_MAX);
    SCOPED(memory) char *refused = object_text(object_get(message, "refusal"));
    if ((!peer->answered && !answer) || object_get_uint(message, "for") != d->started_at)
        return;
    /* One of the two was restored or renamed, and the other would take what is new for a repeat. */
    if (!peer->answered && through > peer->now.offered)
        peer_renumber(d, peer, through);
    peer->answered = true;
    note_reason(&peer->refused, refused);
    peer_drop(d, peer, MIN(through, peer->saved.offered));
    if (arrlenu(peer->parcels) < before)
        peer->ask_at = clock_usec() + PATIENCE;
    else if (answer && peer->silent)
        peer_go_back(peer);
    peer->silent = false;
    peers_settle(d);
}

/* One that comes too early is dropped, and is sent again after the next answer. So is one from
 * before the boot: both worlds may have been restored since, and then it was never sent. */
static void take_parcel(struct daemon *d, struct peer *peer, msgpack_object message)
{
    uint64_t id = object_get_uint(message, "id");
    struct error err;
    peer->owes_receipt |= id <= peer->saved.received;
    if (object_get_uint(message, "for") != d->started_at || id <= peer->now.received ||
        object_get_uint(message, "after") > peer->now.received)
        return;
    if (d->saver.failing_since) {
        error_format(&err, "it cannot save");
    } else if (arrivals_take(d, peer, object_get(message, "items"), TAKE_IN, &err) >= 0) {
        peer->now.received = id;
        peer->stale = d->saver.owed = true;
        note_reason(&peer->refusal, nullptr);
        return;
    }
    if (!peer->refusal)
        journal_say(d, nullptr, LEVEL_WARNING, "what %s has sent must wait: %s", peer->name,
                    err.message);
    note_reason(&peer->refusal, err.message);
    peer->owes_receipt = true;
}

static int take_message(struct daemon *d, msgpack_object message, struct error *err)
{
    msgpack_object kind = object_get(message, "kind");
    if (object_get_uint(message, "worldd") != PROTOCOL)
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
    uint64_t boot = object_get_uint(message, "boot");
    if (boot != peer->boot && object_equals(kind, "parcel"))
        return 0;
    if (boot != peer->boot)
        peer_go_back(peer);
    peer->boot = boot;
    if (object_equals(kind, "parcel"))
        take_parcel(d, peer, message);
    else if (object_equals(kind, "receipt") || object_equals(kind, "answer"))
        take_receipt(d, peer, message, object_equals(kind, "answer"));
    else
        peer->owes_answer = true;
    /* A world that has only now connected may have missed anything. */
    if (object_equals(kind, "hello")) {
        peer->ask_at = 0;
        peer_go_back(peer);
    }
    return 0;
}

void method_deliver(struct request *request)
{
    msgpack_object data = request_get(request, "data");
    SCOPED(frame) struct frame message = {};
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
