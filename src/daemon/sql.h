/* Services' SQL on its way through the pool and back into the world. Loop thread only. */
#pragma once

#include "daemon/service.h"

/* Queues the batches and queries among a committed turn's records. */
void sql_take_records(struct daemon *d, struct service *s, const char *records);
/* Runs what a worker asks for in provision or deinit, and answers it. */
void sql_take_request(struct process *p, msgpack_object request);
void sql_forget_process(struct process *p);
/* Takes over the batches that a save was loaded with. */
void sql_recall(struct daemon *d, struct ledger *ledger);
/* Puts the outcomes that have come into the world. Between ticks only. */
void sql_deliver(struct daemon *d);
void sql_note_user(struct daemon *d, struct service *s);

/* Makes a dead letter a batch again if it was one, in the editor's open transaction. If it has to
 * run again, that is appended to `records`, for the second once the transaction is committed. */
bool sql_revive(struct daemon *d, entity_t e, const struct component *held, char **records);
void sql_take_revived(struct daemon *d, const char *records);
/* Adds the statements of a dead letter that is a failed batch to the open map. */
void sql_pack_letter(const struct daemon *d, entity_t e, const struct component *held,
                     struct pack *p);

/* For the saver: what a save must hold, that it has worked, and when one is needed at the latest.
 */
void sql_fill_ledger(struct daemon *d, struct ledger *ledger);
void sql_saved(struct daemon *d);
usec_t sql_save_deadline(const struct daemon *d);

/* At the queue's bound, services that use SQL skip turns. */
bool sql_full(const struct daemon *d);
/* Whether an outcome has yet to reach the world. */
bool sql_outstanding(const struct daemon *d);
void sql_pack_figures(const struct daemon *d, struct pack *p);
/* Once the store is closed. */
void sql_cleanup(struct daemon *d);
