/* The backlog for each other world, and how it is saved. */
#include "daemon/peers.h"

#include <inttypes.h>

#include "base/text.h"

/* Memos: each peer's marks, and each parcel's items. */
#define PEER "peer/"
#define PARCEL "parcel/"

enum { PARCEL_OVERHEAD = 128 };
constexpr uint64_t PARCEL_SIZE = 64 * KIB;

static struct peer *add_peer(struct daemon *d, const char *name)
{
    struct peer *peer = xcalloc(1, sizeof *peer);
    snprintf(peer->name, sizeof peer->name, "%s", name);
    peer->stale = true;
    arrput(d->peers.all, peer);
    return peer;
}

struct peer *peer_to(struct daemon *d, msgpack_object name, struct error *err)
{
    char text[WORLD_NAME_MAX + 1];
    if (world_name_read(name, false, text, err) < 0)
        return nullptr;
    EACH (peer, d->peers.all)
        if (same((*peer)->name, text))
            return *peer;
    if (same(text, d->peers.name))
        error_format(err, "%s is the name of this world", text);
    else if (arrlen(d->peers.all) == PEERS_MAX)
        error_format(err, "a world deals with at most %d others; see svcctl forget", PEERS_MAX);
    else
        return add_peer(d, text);
    return nullptr;
}

static struct label key_of(const struct peer *peer, uint64_t id)
{
    struct label key;
    snprintf(key.text, sizeof key.text, PARCEL "%s/%016" PRIx64, peer->name, id);
    return key;
}

/* Ids follow the clock, so that a world that was restored or begun anew seldom has to renumber. */
static void seal(struct daemon *d, struct peer *peer)
{
    if (!peer->open_items)
        return;
    struct parcel parcel = { MAX(peer->now.sealed + 1, clock_wall_usec()),
                             (uint32_t)arrlen(peer->open) + PARCEL_OVERHEAD, peer->open_items };
    SCOPED(pack) struct pack p = {};
    pack_items(&p, nullptr, peer->open, peer->open_items);
    memo_put(d, key_of(peer, parcel.id).text, &p);
    arrput(peer->parcels, parcel);
    peer->now.sealed = parcel.id;
    peer->bytes += PARCEL_OVERHEAD;
    peer->open_items = 0;
    peer->stale = true;
    arrfree(peer->open);
}

void peer_add(struct daemon *d, struct peer *peer, const char *item, size_t size)
{
    if (peer->open_items == PARCEL_ITEMS_MAX || arrlenu(peer->open) + size > PARCEL_SIZE)
        seal(d, peer);
    bytes_add(&peer->open, item, size);
    peer->open_items++;
    peer->items++;
    peer->bytes += size;
    d->saver.owed = true;
}

const char *peer_parcel(struct daemon *d, const struct peer *peer, size_t index)
{
    return memo_bytes(d, key_of(peer, peer->parcels[index].id).text);
}

void peer_renumber(struct daemon *d, struct peer *peer, uint64_t after)
{
    peer->now.sealed = MAX(peer->now.sealed, after);
    peer->stale = d->saver.owed = true;
    EACH (parcel, peer->parcels) {
        if (parcel->id <= peer->now.offered)
            continue;
        struct label old = key_of(peer, parcel->id);
        parcel->id = ++peer->now.sealed;
        memo_put(d, key_of(peer, parcel->id).text,
                 &(struct pack){ .data = (char *)memo_bytes(d, old.text) });
        memo_put(d, old.text, nullptr);
    }
}

void peer_drop(struct daemon *d, struct peer *peer, uint64_t through)
{
    size_t count = 0;
    for (; count < arrlenu(peer->parcels) && peer->parcels[count].id <= through; count++) {
        const struct parcel *parcel = &peer->parcels[count];
        memo_put(d, key_of(peer, parcel->id).text, nullptr);
        peer->items -= parcel->items;
        peer->bytes -= parcel->size;
        peer->flying_bytes -= count < peer->flying ? parcel->size : 0;
    }
    peer->flying -= MIN(count, peer->flying);
    if (count)
        arrdeln(peer->parcels, 0, count);
}

void peers_settle(struct daemon *d)
{
    struct abroad *abroad = &d->world.index->abroad;
    memcpy(abroad->name, d->peers.name, sizeof abroad->name);
    abroad->full_count = 0;
    EACH (each, d->peers.all) {
        struct peer *peer = *each;
        bool full = peer->bytes >= d->settings.backlog_max;
        if (full && !peer->full && clock_allows(&d->peers.quiet_until, 60 * USEC_PER_SEC)) {
            journal_say(d, nullptr, LEVEL_WARNING, "the backlog for %s has reached BacklogMax=%s",
                        peer->name, label_size(d->settings.backlog_max).text);
        }
        if ((peer->full = full))
            memcpy(abroad->full[abroad->full_count++], peer->name, sizeof peer->name);
    }
}

static void peer_free(struct peer *peer)
{
    arrfree(peer->parcels);
    arrfree(peer->open);
    free(peer->address);
    free(peer->refusal);
    free(peer->refused);
    free(peer);
}

void peer_remove(struct daemon *d, struct peer *peer)
{
    SCOPED(memory) char *key = xasprintf(PEER "%s", peer->name);
    memo_put(d, key, nullptr);
    for (ptrdiff_t i = arrlen(d->peers.all) - 1; i >= 0; i--)
        if (d->peers.all[i] == peer)
            arrdel(d->peers.all, i);
    peer_free(peer);
}

void peers_seal(struct daemon *d)
{
    EACH (each, d->peers.all) {
        struct peer *peer = *each;
        seal(d, peer);
        if (peer->answered && peer->now.offered != peer->now.sealed) {
            peer->now.offered = peer->now.sealed;
            peer->stale = true;
        }
        if (!peer->stale)
            continue;
        SCOPED(memory) char *key = xasprintf(PEER "%s", peer->name);
        SCOPED(pack) struct pack p = {};
        pack_map(&p, nullptr);
        pack_bool(&p, "known", peer->now.known);
        pack_text(&p, "address", peer->address);
        pack_uint(&p, "sealed", peer->now.sealed);
        pack_uint(&p, "offered", peer->now.offered);
        pack_uint(&p, "received", peer->now.received);
        pack_end(&p);
        memo_put(d, key, &p);
        peer->stale = false;
    }
}

void peers_saving(struct daemon *d)
{
    for (ptrdiff_t i = arrlen(d->peers.all) - 1; i >= 0; i--)
        if (peer_unused(d->peers.all[i]))
            peer_remove(d, d->peers.all[i]);
    peers_seal(d);
    EACH (peer, d->peers.all)
        (*peer)->saving = (*peer)->now;
}

void peers_saved(struct daemon *d)
{
    EACH (peer, d->peers.all) {
        (*peer)->owes_receipt |= (*peer)->saved.received != (*peer)->saving.received;
        (*peer)->saved = (*peer)->saving;
    }
}

static void recall_parcels(struct daemon *d, struct peer *peer)
{
    SCOPED(memory) char *prefix = xasprintf(PARCEL "%s/", peer->name);
    SCOPED(strings) char **keys = memo_keys(d, prefix);
    EACH (key, keys) {
        SCOPED(frame) struct frame items = memo_get(d, *key);
        struct parcel parcel = { strtoull(*key + strlen(prefix), nullptr, 16),
                                 (uint32_t)arrlen(memo_bytes(d, *key)) + PARCEL_OVERHEAD,
                                 (uint32_t)object_count(items.root) };
        arrput(peer->parcels, parcel);
        peer->items += parcel.items;
        peer->bytes += parcel.size;
    }
}

void peers_recall(struct daemon *d)
{
    SCOPED(strings) char **keys = memo_keys(d, PEER);
    SCOPED(frame) struct frame name = memo_get(d, MEMO_WORLD_NAME);
    struct error unnamed;
    if (world_name_read(name.root, false, d->peers.name, &unnamed) < 0)
        d->peers.name[0] = 0;
    for (size_t i = 0; i < MIN(arrlenu(keys), PEERS_MAX); i++) {
        SCOPED(frame) struct frame memo = memo_get(d, keys[i]);
        struct peer *peer = add_peer(d, keys[i] + strlen(PEER));
        peer->address = object_text(object_get(memo.root, "address"));
        peer->now = peer->saving = peer->saved = (struct marks){
            object_get_uint(memo.root, "sealed"), object_get_uint(memo.root, "received"),
            object_get_uint(memo.root, "offered"), object_true(object_get(memo.root, "known"))
        };
        peer->stale = false;
        recall_parcels(d, peer);
    }
    peers_settle(d);
}

void peers_cleanup(struct peers *peers)
{
    EACH (peer, peers->all)
        peer_free(*peer);
    arrfree(peers->all);
    arrfree(peers->departures);
    free(peers->address);
    free(peers->trouble);
}
