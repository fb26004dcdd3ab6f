/* Pending events. Each type's are rows of its own table, used as a ring and tied to no entity, so
 * they are saved, migrated and queried as components are. Rows carry a sequence number that orders
 * them across types. Only the daemon changes a queue, while no turn runs. */
#pragma once

#include "ecs/world.h"
#include "schema/builtin.h"

/* An event on its way to a queue, with its payload packed behind it. */
struct record {
    uint32_t size; /* With the payload; a multiple of 8. */
    uint16_t component;
    uint16_t kind;
    entity_t target; /* For an answer, the sequence of the event that it answers. */
    uint64_t to; /* The realm of the one service that it is for, or 0. */
};

/* The payload of all but the two events is msgpack. */
enum record_kind {
    RECORD_EVENT,
    RECORD_FAR_EVENT, /* For the world of the last route. */
    RECORD_ANSWER, /* A value. */
    RECORD_REFUSAL, /* Text for the caller. */
    RECORD_FAILURE, /* Text that is for operators. */
    RECORD_ROUTE, /* A world's name. */
    RECORD_SEND, /* The ids of a group that goes there. */
    RECORD_BATCH, /* The request of a store job, as is the next. */
    RECORD_QUERY,
};
enum { TURN_BATCHES_MAX = 16384 };

/* Visits the records in `size` bytes. */
#define EACH_RECORD(item, data, bytes) \
    for (const struct record *(item) = (const struct record *)(data); \
         (size_t)((const char *)(item) - (const char *)(data)) < (bytes); \
         (item) = (const struct record *)((const char *)(item) + (item)->size))

static inline char *record_payload(const struct record *record)
{
    return (char *)(record + 1);
}

static inline uint32_t record_size(const struct component *event)
{
    return (uint32_t)sizeof(struct record) + event->packed_size;
}

/* Writes a record with the event's defaults into record_size bytes. */
struct record *record_init(void *memory, const struct component *event, entity_t target);
static inline size_t record_size_packed(const struct pack *payload)
{
    return round_up(sizeof(struct record) + arrlenu(payload->data), 8);
}

/* The same for the other kinds. */
void record_init_packed(void *memory, enum record_kind kind, uint64_t target,
                        const struct pack *payload);
/* Appends one to a growable array of bytes. It lasts until that grows again. */
struct record *records_add(char **records, const struct component *event, entity_t target);
/* Checks untrusted records, and returns how many are SQL. */
int records_check(const char *data, size_t size, const struct schema *schema, struct error *err)
    MUST_CHECK;

/* The most that a queue holds: about a million, or 64 MiB. */
uint64_t queue_capacity(const struct component *event);

/* Positions only rise while a queue is in use. Its rows are those from head up to tail. */
static inline const struct table *queue_of(const struct world *w, const struct component *event)
{
    return &w->index->tables[event->id];
}

static inline char *queue_value(const struct world *w, const struct component *event,
                                uint64_t position, const struct field *f)
{
    return w->arena.base + queue_of(w, event)->blocks[position / BLOCK_ROWS % BLOCKS].chunk +
           field_offset(f, (uint32_t)(position % BLOCK_ROWS));
}

static inline uint64_t queue_header(const struct world *w, const struct component *event,
                                    uint64_t position, int field)
{
    return *(const uint64_t *)queue_value(w, event, position, &event->fields[field]);
}

/* The position of the first event after `sequence`, or the tail. */
uint64_t queue_seek(const struct world *w, const struct component *event, uint64_t sequence);

/* Makes room for `count` more, so that pushing them cannot fail. queue_settle must follow. */
int queue_reserve(struct world *w, const struct component *event, uint64_t count, struct error *err)
    MUST_CHECK;
void queue_push(struct world *w, const struct component *event, const struct record *record,
                uint64_t sequence);
/* Drops the rows before `head`, and brings the table in step with the pushes since the last call.
 */
void queue_settle(struct world *w, const struct component *event, uint64_t head, uint64_t stamp);
/* Finds the ends of a queue that was just loaded. Returns false if its rows are not one run. */
bool queue_recover(struct world *w, const struct component *event);
