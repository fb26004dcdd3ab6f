/* What passes between this world and others. Loop thread only.
 *
 * Events and entities leave as items, in parcels. A parcel is saved with the turn that filled it,
 * goes to the bridge only then, and is kept until the other world says that it has saved the
 * effects. So the bridge and the broker may lose, repeat and reorder what they carry.
 * docs/zones.md has the messages. */
#pragma once

#include "daemon/post.h"

#define MEMO_WORLD_NAME "world"
/* In place of a unit's name, this begins that of the world for which a dead letter was meant. */
#define LETTER_TO_WORLD "world "

/* A parcel's events must fit into the smallest inbox. */
enum { PARCEL_ITEMS_MAX = 512 };

/* If both ends refuse for this reason, the first by name gives way. */
#define REFUSAL_OF_RETURNS "too much is waiting to go back"

struct marks {
    uint64_t sealed, received; /* Parcel ids. */
    uint64_t offered; /* No later parcel can have gone out. */
    bool known; /* It has been heard from. */
};

struct peer {
    char name[WORLD_NAME_MAX + 1];
    char *address; /* Where its players connect, or null. */
    bool full, stale;
    bool answered; /* Since the boot. Until then nothing goes to it. */
    uint64_t boot; /* Its own latest, as far as is known. */
    struct marks now, saving, saved;

    struct parcel {
        uint64_t id;
        uint32_t size, items;
    } *parcels;
    char *open; /* The items of the next parcel. */
    uint32_t open_items;
    uint64_t items, bytes;
    size_t flying; /* The first so many parcels have gone to the bridge. */
    uint64_t flying_bytes;

    bool owes_receipt, owes_answer, silent;
    usec_t ask_at;
    char *refusal, *refused; /* Why this world takes no more from it, and why it takes no more. */
};

/* peers.c */

/* Another world by its name; it is made if need be. Null if the name is bad, or too many are in
 * use.
 */
struct peer *peer_to(struct daemon *d, msgpack_object name, struct error *err);
void peer_add(struct daemon *d, struct peer *peer, const char *item, size_t size);
/* Ends each parcel that is being filled. */
void peers_seal(struct daemon *d);
/* A parcel's packed items, as a growable array. */
const char *peer_parcel(struct daemon *d, const struct peer *peer, size_t index);
/* Gives the parcels that were never offered ids after this one. */
void peer_renumber(struct daemon *d, struct peer *peer, uint64_t after);
/* Drops the parcels up to an id. */
void peer_drop(struct daemon *d, struct peer *peer, uint64_t through);
void peer_remove(struct daemon *d, struct peer *peer);

/* It was only named. */
static inline bool peer_unused(const struct peer *peer)
{
    return !peer->now.known && !peer->items;
}

/* exchange.c */
/* Has it start again from its oldest parcel. */
void peer_go_back(struct peer *peer);

/* methods_zones.c: why its backlog is not draining, or null. */
const char *peer_obstacle(const struct daemon *d, const struct peer *peer);

/* dispatch.c: one transaction on the editor's draft, with the events and items that it gives. */
struct dispatch {
    struct daemon *daemon;
    struct draft *draft;
    const char *refusal; /* In a second try: why no entity may move. */
    char *records;
    bool revives; /* Some of them may be SQL from dead letters. */
    struct pack items;
    struct label_of_item {
        struct peer *peer;
        size_t end;
    } *labels;
    struct traveller {
        struct peer *peer;
        entity_t entity;
        enum { LEAVES, ARRIVES, RETURNS, HAS_LANDED } news;
        msgpack_object papers;
    } *travellers;
    uint64_t letters, failures, lost;
    struct error first_failure;
    entity_t *rows; /* The tasks, timers and waits that it has spawned. */
};

typedef int dispatch_work(struct dispatch *x, const void *context, struct error *err);

/* Commits all of the work or none. If the world has no room, the work is tried again with a
 * refusal. */
int dispatch_run(struct daemon *d, dispatch_work *work, const void *context, struct error *err)
    MUST_CHECK;
/* Addresses what was added to x->items since the last call. A null peer takes it back. */
void dispatch_item(struct dispatch *x, struct peer *peer);
/* Sends SendFailed for an entity, or for an event, of which it also makes a dead letter. `event`
 * is null if its fields are no longer readable. */
void dispatch_fail_entity(struct dispatch *x, const char *world, entity_t e, entity_t was,
                          const char *why);
void dispatch_fail_event(struct dispatch *x, const char *world, const char *type,
                         const struct record *event, const char *why);

/* departures.c */

/* Keeps a committed turn's sends until its stage is over, and then carries them out. */
void departures_note(struct daemon *d, const char *records, const struct component_set *writes);
void departures_run(struct daemon *d);
/* Sends an event for a request, and adds to its open result. */
int departures_emit(struct request *request, const struct record *event, struct error *err)
    MUST_CHECK;
/* Sends a dead letter again. */
int departures_retry(struct dispatch *x, const char *world, const struct record *event,
                     struct error *err) MUST_CHECK;

/* arrivals.c */

/* A world's own items may also be taken back, if need be without what the schema no longer fits. */
enum taking { TAKE_IN, TAKE_BACK, TAKE_BACK_ANYHOW };

/* Takes all of a parcel's items, or none. */
int arrivals_take(struct daemon *d, struct peer *peer, msgpack_object items, enum taking taking,
                  struct error *err) MUST_CHECK;

/* passports.c: the players among entities that move. */

/* Adds to an entity's open map who plays it, if anyone does. */
bool passport_pack(struct daemon *d, entity_t e, struct pack *p);
int passport_check(struct daemon *d, msgpack_object papers, struct error *err) MUST_CHECK;
/* After the commit. */
void passport_stamp(struct daemon *d, const struct traveller *traveller);
