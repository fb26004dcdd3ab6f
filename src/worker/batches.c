/* SQL in turns. A batch is a held event, as a timer is, that fires once the daemon has given it its
 * outcome. So an outcome waits for its service for as long as that takes, and is never dropped. */
#include <inttypes.h>

#include "base/hash.h"
#include "base/text.h"
#include "ecs/parts.h"
#include "worker/events.h"

void batches_close(wd *w)
{
    struct open_batch *open = &w->reactor->open_batch;
    if (!open->row)
        return;
    pack_end(&open->request);
    pack_end(&open->request);
    outbox_add_packed(w, open->reads ? RECORD_QUERY : RECORD_BATCH, open->row, &open->request);
    ARRAY_CLEAR(open->request.data);
    open->row = 0;
}

static entity_t open_batch(wd *w, const char *type, entity_t target, bool reads,
                           const char *function)
{
    need_turn(w, function);
    struct reactor *r = w->reactor;
    const struct component *event = event_type(w, type ? type : "SqlDone", SORT_EVENT, function),
                           *held = schema_held(&w->schema, event),
                           *batch = w->schema.components[BUILTIN_BATCH];
    if (type && !r->handlers[event->id])
        worker_fail(w, OUTCOME_REFUSED, "%s: %s has no handler here; call wd_on in wd_provision",
                    function, event->name);
    if (++r->batches > TURN_BATCHES_MAX)
        worker_fail(w, OUTCOME_FAILED,
                    "a turn can begin at most %d batches; put more statements in each",
                    TURN_BATCHES_MAX);
    batches_close(w);
    entity_t row = private_spawn(w, batch, 0);
    if (!draft_add(w->draft, row, held))
        check_memory(w);
    uint64_t order = w->progress.timers++, position[] = { w->stream, order };
    EDIT_ROW(w, entity_t, row, held, HELD_TARGET) = target;
    EDIT_ROW(w, uint8_t, row, held, HELD_ROLE) = ROLE_BATCH;
    EDIT_ROW(w, uint64_t, row, batch, BATCH_ORDER) = order;

    r->open_batch.row = row;
    r->open_batch.reads = reads;
    pack_map(&r->open_batch.request, nullptr);
    pack_uint(&r->open_batch.request, "seed", XXH3_64bits_withSeed(position, sizeof position, 1));
    pack_bool(&r->open_batch.request, "reads", reads);
    pack_array(&r->open_batch.request, "statements");
    return row;
}

wd_entity wd_batch(wd *w, const char *type, wd_entity target)
{
    return open_batch(w, type, target, false, __func__);
}

static void add_statement(wd *w, size_t count, const wd_value *values, const char *function)
{
    struct pack *request = &w->reactor->open_batch.request;
    pack_statement(w, request, count, values, function);
    if (arrlenu(request->data) > CHANNEL_MESSAGE_MAX)
        worker_fail(w, OUTCOME_FAILED, "%s: a batch with its arguments can take at most %s",
                    function, label_size(CHANNEL_MESSAGE_MAX).text);
}

void wd_queue_values(wd *w, size_t count, const wd_value *values)
{
    need_turn(w, "wd_queue");
    if (!w->reactor->open_batch.row)
        worker_fail(w, OUTCOME_REFUSED,
                    "wd_queue: call wd_batch first, in the same handler, step or hook");
    add_statement(w, count, values, "wd_queue");
}

wd_entity wd_query_values(wd *w, const char *type, wd_entity target, size_t count,
                          const wd_value *values)
{
    entity_t row = open_batch(w, type, target, true, "wd_query");
    add_statement(w, count, values, "wd_query");
    batches_close(w);
    return row;
}

int wd_await_sql(wd *w, wd_entity batch)
{
    struct stepping *s = need_step(w, __func__);
    const struct component *held = private_type(w, batch);
    if (!batch || (draft_alive(w->draft, batch) && !(held && held->sort == SORT_HELD)))
        worker_fail(w, OUTCOME_FAILED,
                    "wd_await_sql: %" PRIu64 " is not from this service's wd_batch or wd_query",
                    batch);
    return waits_wish(w, s, w->schema.components[BUILTIN_SQL_DONE], batch, "");
}

static wd_result read_outcome(wd *w, const char *parts)
{
    SCOPED(frame) struct frame frame = {};
    struct error unreadable;
    if (frame_parse(parts, arrlenu(parts), &frame, &unreadable) < 0)
        return sql_result(
            w, OBJECT_NIL,
            "its outcome was handled before this wait began, or left out of an export");
    return sql_result(w, object_at(frame.root, 0), nullptr);
}

wd_result wd_outcome(wd *w, const wd_event *event)
{
    need_turn(w, __func__);
    const struct component *held = event ? private_type(w, event->id) : nullptr;
    if (!held || held->sort != SORT_HELD ||
        (held->id != BUILTIN_SQL_DONE + 1 &&
         ROW(w, uint8_t, event->id, held, HELD_ROLE) != ROLE_BATCH))
        worker_fail(w, OUTCOME_FAILED, "wd_outcome: %s",
                    event ? "this event is not the outcome of a wd_batch or wd_query"
                          : "the event is NULL, so that wait is not over");
    SCOPED(array) char *parts = parts_read(&w->world, w->draft, held, event->id);
    return read_outcome(w, parts);
}

static void fail_unhandled(wd *w, const struct component *held, entity_t row, const char *parts)
{
    struct error why;
    error_format(&why, "its SQL failed, and nothing handles the outcome: %s",
                 read_outcome(w, parts).error);
    bury_row(w, row, held, why.message);
    snprintf(w->control->last_words.message, sizeof w->control->last_words.message,
             "%.900s; see svcctl dead-letters", why.message);
    w->reactor->halted = w->reactor->fails = true;
}

static void handle_outcome(wd *w, entity_t row)
{
    const struct component *held = private_type(w, row),
                           *batch = w->schema.components[BUILTIN_BATCH];
    wd_handler *handler = w->reactor->handlers[schema_held_event(&w->schema, held)->id];
    bool failed = ROW(w, uint8_t, row, batch, BATCH_STATE) == BATCH_FAILED;
    bool condemned = handler && !take_up(w, SUBJECT_ROW | row);
    wd_event event = held_event(w, row, held);
    if (handler && !condemned)
        handler(w, &event);
    put_down(w);

    draft_remove(w->draft, row, batch);
    SCOPED(array)
    char *parts = failed || w->reactor->by_target[BUILTIN_SQL_DONE]
                      ? parts_read(&w->world, w->draft, held, row)
                      : nullptr;
    const struct component *done = w->schema.components[BUILTIN_SQL_DONE];
    bool awaited = w->reactor->by_target[done->id] &&
                   waits_deliver(w, done, &(wd_event){ row, row, done->name, "", 0 }, parts);
    if (condemned) {
        bury_row(w, row, held, w->control->verdict);
    } else if (failed && !handler && !awaited) {
        fail_unhandled(w, held, row, parts);
    } else {
        parts_drop(w->draft, &w->schema, held, row);
        draft_despawn(w->draft, row);
    }
}

static struct arrival {
    uint64_t order;
    entity_t row;
} *arrivals;

static void note_arrival(wd *w, const struct component *batch, entity_t row)
{
    if (ROW(w, uint8_t, row, batch, BATCH_STATE) != BATCH_PENDING)
        arrput(arrivals, ((struct arrival){ ROW(w, uint64_t, row, batch, BATCH_ORDER), row }));
}

bool batches_arrived(wd *w)
{
    ARRAY_CLEAR(arrivals);
    if (w->world.index->tables[BUILTIN_BATCH].rows)
        private_each(w, w->schema.components[BUILTIN_BATCH], note_arrival);
    return arrlen(arrivals);
}

static int compare_arrivals(const void *a, const void *b)
{
    return ((const struct arrival *)a)->order < ((const struct arrival *)b)->order ? -1 : 1;
}

void batches_run(wd *w)
{
    w->reactor->outcomes_left = false;
    if (!batches_arrived(w))
        return;
    qsort(arrivals, arrlenu(arrivals), sizeof *arrivals, compare_arrivals);
    EACH (arrival, arrivals)
        if (!(w->reactor->outcomes_left = w->reactor->spent || w->reactor->halted))
            handle_outcome(w, arrival->row);
}
