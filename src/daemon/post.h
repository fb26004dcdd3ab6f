/* Events in the daemon: who gets them, and who is waiting for an answer. Loop thread only; whatever
 * changes the world here runs while no turn does. */
#pragma once

#include "daemon/request.h"
#include "ecs/lookup.h"
#include "ecs/queue.h"

/* post.c */

/* Whether so many events from outside fit into the inboxes. */
int post_check_room(struct daemon *d, const struct component *event, uint64_t count,
                    struct error *err) MUST_CHECK;
/* The same for the events among records. */
int post_check_records(struct daemon *d, const char *records, struct error *err) MUST_CHECK;
/* Makes room for records, so that post_deliver cannot fail. */
int post_reserve(struct daemon *d, const char *records, struct error *err) MUST_CHECK;
/* Queues the events among them for their subscribers, and passes on the answers. Undo a reservation
 * by giving it null. */
void post_deliver(struct daemon *d, const char *records, uint64_t stamp);
/* Sends the daemon's own events, from d->post.own. What does not fit in memory becomes a gap. */
void post_flush(struct daemon *d);
/* Drops the events that every subscriber is done with. A unit whose file is gone stays one until an
 * inbox is half full, since it may come back. */
void post_trim(struct daemon *d);
void post_subscribe(struct daemon *d, struct service *s, const struct component_set *subscriptions);
/* Call it when units come or go. */
void post_count_listeners(struct daemon *d);
/* Whether the service has events to see. If not, its cursor catches up. */
bool post_pending(struct daemon *d, struct service *s);
/* The subscriber furthest behind on this type, or null if there is none. */
struct service *post_laggard(const struct daemon *d, const struct component *event);
void post_announce(struct daemon *d, const struct service *s);

void post_cleanup(struct post *post);

static inline bool subscribes(const struct service *s, unsigned id)
{
    return component_set_has(&s->subscriptions, id);
}

/* commit.c */

/* Applies a validated list together with its records, which may be null, or neither. */
int commit_changes(struct daemon *d, const struct changes *changes, const char *records,
                   uint64_t stamp, struct error *err) MUST_CHECK;
/* Appends the tasks, timers and waits that belong to the owners themselves. */
void commit_find_owned(struct daemon *d, const entity_t *owners, size_t count, entity_t **owned);
/* Despawns the tasks, timers and waits of the entities that commits have despawned. */
void commit_cascade(struct daemon *d);
/* Seals and commits the editor's transaction, with records, which may be null, and all that
 * follows. */
int commit_edit(struct daemon *d, const char *records, struct error *err) MUST_CHECK;

/* calls.c */

/* Sends the one event in `records`, and answers the request when its handler has. */
int calls_begin(struct request *request, const char *records, struct error *err) MUST_CHECK;
void calls_answer(struct daemon *d, const struct record *record);
/* Ends the calls that no handler will answer any more. Between ticks only. */
void calls_settle(struct daemon *d);
void calls_fail_dropped(struct daemon *d, const struct component *event, uint64_t through);
/* Takes up a call with a key that was open at the last save, so that its answer is kept. */
void calls_resume(struct daemon *d, uint64_t sequence, struct key_hash key);
/* After the schema has changed. */
void calls_find_types(struct daemon *d);
/* Ends those that are open at shutdown. */
void calls_cut_off(struct daemon *d);

/* methods_events.c */

/* Adds an event to the open map, given where each field of its payload is. */
void event_pack(const struct component *event, entity_t target, const char *const *values,
                struct pack *p);
/* Adds an event that is being sent to the open map. */
void record_pack(const struct daemon *d, const struct record *record, struct pack *p);
/* Shows an event to those who follow them. */
void followers_show(struct daemon *d, const struct record *record);
void followers_wake(struct daemon *d);
