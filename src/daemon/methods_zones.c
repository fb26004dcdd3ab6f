/* RPC methods that name this world, give up on another, and describe the backlogs. */
#include "base/text.h"
#include "daemon/connection.h"
#include "daemon/peers.h"
#include "daemon/players.h"

static int take_backlog(struct daemon *d, struct peer *peer, enum taking taking, struct error *err)
{
    while (peer->items) {
        if (!arrlen(peer->parcels))
            peers_seal(d);
        const char *bytes = peer_parcel(d, peer, 0);
        SCOPED(frame) struct frame items = {};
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
    struct peer *self = peer_to(d, object_from_string(name), err);
    if (!self || take_backlog(d, self, TAKE_IN, err) < 0)
        return -EIO;
    peer_remove(d, self);
    SCOPED(pack) struct pack p = {};
    pack_text(&p, nullptr, name);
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
    int r = world_name_read(request_get(request, "world"), false, name, err);
    if (r < 0 || (r = take_name(request->daemon, name, err)) < 0)
        return error_wrap(err, r, "World");
    peers->bridge = request->connection;
    peers->owes_hello = true;
    xreplace(&peers->address, address);
    if (trouble)
        utf8_repair(trouble);
    xreplace(&peers->trouble, trouble);
    EACH (peer, peers->all)
        peer_go_back(*peer);
    return 0;
}

void method_join(struct request *request)
{
    struct error err;
    int r = join(request, &err);
    if (r < 0) {
        request_fail(request, r == -EINVAL ? RPC_BAD_REQUEST : RPC_FAILED, "%s", err.message);
        return;
    }
    pack_map(&request->result, nullptr);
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
    pack_map(&request->result, nullptr);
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
                              : nullptr;
}

void peers_pack_status(const struct daemon *d, struct pack *p)
{
    uint64_t backlog = 0;
    pack_text(p, "world", *d->peers.name ? d->peers.name : nullptr);
    pack_text(p, "bridge_waiting",
              *d->peers.name || arrlen(d->peers.all) ? bridge_trouble(d) : nullptr);
    pack_array(p, "worlds");
    EACH (each, d->peers.all) {
        const struct peer *peer = *each;
        if (peer_unused(peer))
            continue;
        backlog += peer->items;
        pack_map(p, nullptr);
        pack_text(p, "name", peer->name);
        pack_bool(p, "known", peer->now.known);
        pack_uint(p, "backlog", peer->items);
        pack_uint(p, "backlog_bytes", peer->bytes);
        pack_bool(p, "full", peer->full);
        pack_text(p, "waiting", peer->items ? peer_obstacle(d, peer) : nullptr);
        pack_text(p, "refusing", peer->refusal);
        pack_end(p);
    }
    pack_end(p);
    pack_uint(p, "backlog", backlog);
    pack_uint(p, "failed_sends", d->peers.failures);
    pack_uint(p, "lost_sends", d->peers.lost);
    pack_uint(p, "backlog_max", d->settings.backlog_max);
}
