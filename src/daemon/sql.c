#include "daemon/sql.h"

#include <inttypes.h>

#include "daemon/post.h"
#include "ecs/parts.h"

/* Of SQL that no save holds yet. At half of either, a save is due at once. */
enum { QUEUE_BATCHES_MAX = 2 * TURN_BATCHES_MAX };
constexpr uint64_t QUEUE_BYTES_MAX = 64 * MIB;
/* A writer that is silent for this long may be locked out, which only a save finds out. */
constexpr usec_t PATIENCE = USEC_PER_SEC;

struct sql_call {
    struct store_job job;
    struct service *service;
    struct daemon *daemon;
    struct process *process; /* The one that blocks on it, until that exits. */
    enum { CALL_RUNNING, CALL_FINISHED, CALL_OVER, CALL_SAVING } state;
    size_t bytes;
};

static void call_free(struct sql_call *call)
{
    store_job_cleanup(&call->job);
    free(call);
}

static struct sql_call *call_new(struct daemon *d, struct service *s, enum job_type type,
                                 void (*done)(struct store_job *job))
{
    struct sql_call *call = xcalloc(1, sizeof *call);
    call->daemon = d;
    call->service = s;
    call->job.type = type;
    call->job.done = done;
    call->job.time = clock_wall_usec();
    call->job.service = xstrdup(s->name);
    return call;
}

static void count_bytes(struct sql_call *call, const struct pack *more)
{
    call->bytes += arrlenu(more->data);
    call->daemon->sql.bytes += arrlenu(more->data);
}

static void keep(struct sql_call *call)
{
    struct sql_queue *queue = &call->daemon->sql;
    arrput(queue->calls, call);
    count_bytes(call, &call->job.request);
    queue->undelivered += call->job.entity != 0;
    if (!queue->running++)
        queue->heard_at = clock_usec();
}

static void note_finished(struct sql_call *call)
{
    struct sql_queue *queue = &call->daemon->sql;
    call->state = CALL_FINISHED;
    count_bytes(call, &call->job.result);
    queue->running--;
    queue->heard_at = clock_usec();
    queue->batches += call->job.type == JOB_BATCH;
    queue->failures += call->job.status < 0;
    queue->arrived |= call->job.entity != 0;
}

static void on_turn_sql_done(struct store_job *job)
{
    note_finished((struct sql_call *)job);
}

static void submit_after_save(void *call, const struct error *failure)
{
    (void)failure;
    daemon_submit(((struct sql_call *)call)->daemon, call);
}

void sql_note_user(struct daemon *d, struct service *s)
{
    d->ticker.plan_stale |= !s->uses_sql;
    s->uses_sql = true;
}

static void take_record(struct daemon *d, struct service *s, const struct record *record)
{
    bool reads = record->kind == RECORD_QUERY;
    struct sql_call *call = call_new(d, s, reads ? JOB_QUERY : JOB_BATCH, on_turn_sql_done);
    size_t size = record->size - sizeof *record;
    bytes_add(&call->job.request.data, record_payload(record), size);
    call->job.entity = record->target;
    sql_note_user(d, s);
    keep(call);
    d->sql.unsaved |= !reads;
    s->sql_due_save = reads ? s->sql_due_save : d->saver.count + 1 + d->saver.running;
    /* Which save is the last depends on real time, so stepping reads one of this very tick. */
    if (reads && arrlen(d->ticker.steppers))
        saver_wait(d, true, submit_after_save, call);
    else
        daemon_submit(d, &call->job);
}

void sql_take_records(struct daemon *d, struct service *s, const char *records)
{
    EACH_RECORD (record, records, arrlenu(records))
        if (record->kind >= RECORD_BATCH)
            take_record(d, s, record);
}

void sql_take_revived(struct daemon *d, const char *records)
{
    const struct table *batches = &d->world.index->tables[BUILTIN_BATCH];
    EACH (s, d->services) {
        uint64_t realm = realm_of((*s)->name);
        EACH_BIT (block, batches->used.words, d->world.index->block_end) {
            if (kind_realm(d->world.index->slots[block].kind) == realm) {
                (*s)->wake_nsec = 0;
                sql_note_user(d, *s);
            }
        }
    }
    EACH_RECORD (record, records, arrlenu(records)) {
        struct service *s = record->kind >= RECORD_BATCH ? service_of(d, record->target) : nullptr;
        if (s)
            take_record(d, s, record);
    }
}

static void answer(struct sql_call *call, const struct pack *result)
{
    struct pack copy = {};
    if (!call->process)
        return;
    pack_nested(&copy, nullptr, result);
    call->process->sql = nullptr;
    stream_send(&TAKE(call->process)->channel, &copy, nullptr);
}

static void answer_when_saved(void *context, const struct error *failure)
{
    struct sql_call *call = context;
    SCOPED(pack) struct pack refusal = {};
    SCOPED(memory)
    char *why = failure ? xasprintf("it was done but is not saved: %s", failure->message) : nullptr;
    pack_map(&refusal, nullptr);
    pack_text(&refusal, "error", why);
    pack_end(&refusal);
    answer(call, failure ? &refusal : &call->job.result);
    call->state = CALL_OVER;
}

static void on_request_written(struct store_job *job)
{
    struct sql_call *call = (struct sql_call *)job;
    note_finished(call);
    call->daemon->saver.owed = true;
    if (job->status < 0)
        answer_when_saved(call, nullptr);
    else
        saver_wait(call->daemon, false, answer_when_saved, call);
}

/* What turns out to write goes on to the writer. */
static void on_request_read(struct store_job *job)
{
    struct sql_call *call = (struct sql_call *)job;
    if (job->status != -EROFS || !call->process) {
        answer(call, &job->result);
        call_free(call);
        return;
    }
    pack_cleanup(&job->result);
    job->type = JOB_BATCH;
    job->done = on_request_written;
    keep(call);
    daemon_submit(call->daemon, job);
}

void sql_take_request(struct process *p, msgpack_object request)
{
    struct daemon *d = p->daemon;
    struct sql_call *call = p->sql = call_new(d, p->service, JOB_QUERY, on_request_read);
    /* The instances of a template share its migrations. */
    SCOPED(memory) char *template = unit_name_template(p->service->name);
    if (template)
        xreplace(&call->job.service, template);
    call->process = p;
    pack_object(&call->job.request, nullptr, request);
    /* A service that warms a cache must find what its last worker wrote. */
    if (p->service->sql_due_save > d->saver.count && !d->saver.failing_since)
        saver_wait(d, true, submit_after_save, call);
    else
        daemon_submit(d, &call->job);
}

void sql_forget_process(struct process *p)
{
    if (p->sql) {
        p->sql->job.cancelled = p->sql->job.type == JOB_QUERY;
        p->sql->process = nullptr;
    }
}

void sql_recall(struct daemon *d, struct ledger *ledger)
{
    EACH (job, ledger->loaded_batches) {
        struct sql_call *call =
            call_new(d, service_add(d, job->service), job->type, on_turn_sql_done);
        call->job.entity = job->entity;
        call->job.request.data = TAKE(job->request.data);
        call->job.result.data = TAKE(job->result.data);
        keep(call);
        if (job->type == JOB_BATCH)
            note_finished(call);
        else
            saver_wait(d, true, submit_after_save, call);
    }
}

static const struct component *held_of(const struct daemon *d, const struct sql_call *call)
{
    entity_t e = call->job.entity;
    if (!world_has(&d->world, e, d->schema.components[BUILTIN_BATCH]) ||
        draft_realm(d->editor.draft, e) != realm_of(call->service->name))
        return nullptr;
    EACH (held, d->schema.components)
        if (schema_held_event(&d->schema, *held) && world_has(&d->world, e, *held))
            return *held;
    return nullptr;
}

static bool set_byte(struct daemon *d, entity_t e, const struct component *component, int field,
                     uint8_t value)
{
    uint8_t *place = draft_write(d->editor.draft, e, component, &component->fields[field]);
    if (place)
        *place = value;
    return place;
}

/* The row gets [outcome], or [outcome, request] if it failed, so that it can be tried again. */
static bool attach_outcome(struct daemon *d, const struct sql_call *call)
{
    const struct store_job *job = &call->job;
    const struct component *held = held_of(d, call);
    SCOPED(frame) struct frame outcome = {};
    SCOPED(pack) struct pack both = {};
    struct error unreadable;
    bool readable =
        frame_parse(job->result.data, arrlenu(job->result.data), &outcome, &unreadable) >= 0;
    SCOPED(memory) char *error = object_text(object_get(outcome.root, "error"));
    if (!held && error)
        journal_say(d, call->service, LEVEL_ERROR, "SQL that was despawned has failed: %s", error);
    if (!held || !readable)
        return true;
    pack_array(&both, nullptr);
    pack_nested(&both, nullptr, &job->result);
    if (error)
        pack_nested(&both, nullptr, &job->request);
    pack_end(&both);
    return parts_write(d->editor.draft, &d->schema, held, job->entity, both.data,
                       arrlenu(both.data)) &&
           set_byte(d, job->entity, d->schema.components[BUILTIN_BATCH], BATCH_STATE,
                    error ? BATCH_FAILED : BATCH_DONE);
}

static bool has_arrived(const struct sql_call *call)
{
    return call->job.entity && call->state == CALL_FINISHED;
}

static int attach_all(struct daemon *d, struct error *err)
{
    int r = editor_begin(&d->editor, ++d->stamp, err);
    for (size_t i = d->sql.first_open; r >= 0 && i < arrlenu(d->sql.calls); i++)
        if (has_arrived(d->sql.calls[i]) && !attach_outcome(d, d->sql.calls[i]))
            r = error_set(err, -ENOMEM, "the world has no room for them");
    return r < 0 ? r : commit_edit(d, nullptr, err);
}

void sql_deliver(struct daemon *d)
{
    struct sql_queue *queue = &d->sql;
    struct error err;
    /* Stepping takes them all together, so that they get the same slots every time. */
    if (!queue->arrived || (arrlen(d->ticker.steppers) && queue->running))
        return;
    bool failed = attach_all(d, &err) < 0;
    if (failed && !queue->blocked)
        journal_say(d, nullptr, LEVEL_ERROR, "outcomes of SQL have to wait: %s", err.message);
    queue->arrived = queue->blocked = failed;
    for (size_t i = queue->first_open; !failed && i < arrlenu(queue->calls); i++) {
        struct sql_call *call = queue->calls[i];
        if (has_arrived(call)) {
            call->state = CALL_OVER;
            call->service->wake_nsec = 0;
            sql_note_user(d, call->service);
            queue->undelivered--;
        }
        queue->first_open += i == queue->first_open && call->state >= CALL_OVER;
    }
}

static msgpack_object letter_request(const struct daemon *d, entity_t e,
                                     const struct component *held, struct frame *frame)
{
    SCOPED(array) char *parts = parts_read(&d->world, nullptr, held, e);
    struct error none;
    return frame_parse(parts, arrlenu(parts), frame, &none) < 0 ? OBJECT_NIL
                                                                : object_at(frame->root, 1);
}

bool sql_revive(struct daemon *d, entity_t e, const struct component *held, char **records)
{
    const struct component *batch = d->schema.components[BUILTIN_BATCH];
    SCOPED(frame) struct frame frame = {};
    msgpack_object request = letter_request(d, e, held, &frame);
    if (!frame.zone)
        return false;
    if (!draft_remove(d->editor.draft, e, d->schema.components[BUILTIN_LETTER]))
        return true;
    draft_add(d->editor.draft, e, batch);
    set_byte(d, e, held, HELD_ROLE, ROLE_BATCH);
    set_byte(d, e, batch, BATCH_STATE, object_is_nil(request) ? BATCH_DONE : BATCH_PENDING);
    if (object_is_nil(request))
        return true;
    SCOPED(pack) struct pack p = {};
    pack_object(&p, nullptr, request);
    record_init_packed(arraddnptr(*records, record_size_packed(&p)),
                       object_true(object_get(request, "reads")) ? RECORD_QUERY : RECORD_BATCH, e,
                       &p);
    return true;
}

void sql_pack_letter(const struct daemon *d, entity_t e, const struct component *held,
                     struct pack *p)
{
    SCOPED(frame) struct frame frame = {};
    msgpack_object statements = object_get(letter_request(d, e, held, &frame), "statements");
    if (!object_is_nil(statements))
        pack_object(p, "statements", statements);
}

void sql_fill_ledger(struct daemon *d, struct ledger *ledger)
{
    d->sql.unsaved = false;
    EACH (each, d->sql.calls) {
        struct sql_call *call = *each;
        if (call->state >= CALL_OVER)
            call->state = CALL_SAVING;
        else if (call->job.entity)
            arrput(ledger->batches, &call->job);
    }
}

void sql_saved(struct daemon *d)
{
    struct sql_queue *queue = &d->sql;
    size_t kept = 0;
    EACH (call, queue->calls) {
        if ((*call)->state == CALL_SAVING) {
            queue->bytes -= (*call)->bytes;
            call_free(*call);
        } else {
            queue->calls[kept++] = *call;
        }
    }
    if (queue->calls)
        arrsetlen(queue->calls, kept);
    queue->first_open = 0;
    queue->heard_at = clock_usec();
}

static bool filled_to(const struct daemon *d, unsigned part)
{
    return arrlenu(d->sql.calls) >= QUEUE_BATCHES_MAX / part ||
           d->sql.bytes >= QUEUE_BYTES_MAX / part;
}

/* A save frees only what has been delivered. */
usec_t sql_save_deadline(const struct daemon *d)
{
    if (filled_to(d, 2) && d->sql.first_open)
        return 0;
    return d->sql.running || filled_to(d, 2) ? d->sql.heard_at + PATIENCE : USEC_INFINITY;
}

bool sql_full(const struct daemon *d)
{
    return filled_to(d, 1);
}

bool sql_outstanding(const struct daemon *d)
{
    return d->sql.undelivered && !d->sql.blocked;
}

void sql_pack_figures(const struct daemon *d, struct pack *p)
{
    static const struct pool_figures closed;
    const struct pool_figures *pool = d->store ? store_figures(d->store) : &closed;
    pack_map(p, "pool");
    pack_uint(p, "readers", d->settings.sql_readers);
    pack_uint(p, "readers_busy", pool->readers_busy);
    pack_uint(p, "reads_waiting", pool->reads_waiting);
    pack_uint(p, "reads", pool->reads);
    pack_uint(p, "batches", d->sql.batches);
    pack_uint(p, "failures", d->sql.failures);
    pack_uint(p, "running", d->sql.running);
    pack_uint(p, "queued", arrlenu(d->sql.calls));
    pack_uint(p, "queued_bytes", d->sql.bytes);
    pack_bool(p, "full", sql_full(d));
    pack_uint(p, "replays", pool->replays);
    pack_uint(p, "statements_prepared", pool->statements_prepared);
    pack_uint(p, "statements_reused", pool->statements_reused);
    pack_uint(p, "log_bytes", pool->log_pages * STORE_PAGE_SIZE);
    pack_end(p);
}

void sql_cleanup(struct daemon *d)
{
    EACH (call, d->sql.calls)
        call_free(*call);
    arrfree(d->sql.calls);
}
