/* The threads that run jobs: one for the writer, and one for each read-only connection. */
#include "store/db.h"

/* Past this many pages, the log is folded into the file. */
enum { LOG_PAGES_MAX = 1000 };

void store_job_cleanup(struct store_job *job)
{
    free(job->service);
    pack_cleanup(&job->request);
    pack_cleanup(&job->result);
}

static void push(struct store *s, struct queue *queue, struct store_job *job)
{
    pthread_mutex_lock(&s->lock);
    job->next = nullptr;
    *(queue->first ? &queue->last->next : &queue->first) = job;
    queue->last = job;
    pthread_mutex_unlock(&s->lock);
    pthread_cond_signal(&queue->filled);
}

static struct store_job *pop(struct store *s, struct queue *queue, bool wait)
{
    pthread_mutex_lock(&s->lock);
    while (wait && !queue->first && !s->closing)
        pthread_cond_wait(&queue->filled, &s->lock);
    struct store_job *job = queue->first;
    if (job)
        queue->first = job->next;
    pthread_mutex_unlock(&s->lock);
    return job;
}

static int run_job(struct store *s, struct db *db, struct store_job *job)
{
    if (job->cancelled)
        return error_set(&job->err, -ECANCELED, "cancelled");
    return job->type == JOB_SAVE   ? save_run(s, job, &job->err)
           : job->type == JOB_HASH ? digest_run(db, &job->result, &job->err)
                                   : query_run(db, job, &job->err);
}

void pool_finish(struct store *s, struct store_job *job)
{
    if (job->status < 0)
        pack_cleanup(&job->result);
    if (job->service && !job->result.data) {
        pack_map(&job->result, nullptr);
        pack_text(&job->result, "error", job->status < 0 ? job->err.message : nullptr);
        pack_end(&job->result);
    }
    push(s, &s->finished, job);
    s->wake(s->wake_context);
}

static void *serve_reads(void *argument)
{
    const struct pool_thread *self = argument;
    struct store *s = self->store;
    for (struct store_job *job; (job = pop(s, &s->reads, true));) {
        s->figures.reads_waiting--;
        s->figures.readers_busy++;
        job->status = run_job(s, self->db, job);
        s->figures.readers_busy--;
        s->figures.reads++;
        pool_finish(s, job);
    }
    return nullptr;
}

static int note_log_size(void *store, sqlite3 *handle, const char *name, int pages)
{
    (void)handle, (void)name;
    ((struct store *)store)->figures.log_pages = (uint64_t)pages;
    return SQLITE_OK;
}

/* One that fails, or that a reader holds back, is tried again after the next save. Readers that are
 * never idle would hold back all, so now and then a long log waits for them. */
static void checkpoint(struct store *s, usec_t *quiet_until)
{
    bool waits = s->figures.log_pages > 8 * (uint64_t)LOG_PAGES_MAX &&
                 clock_allows(quiet_until, 5 * USEC_PER_SEC);
    if (s->figures.log_pages > LOG_PAGES_MAX)
        sqlite3_wal_checkpoint_v2(s->writer.handle, nullptr,
                                  waits ? SQLITE_CHECKPOINT_RESTART : SQLITE_CHECKPOINT_PASSIVE,
                                  nullptr, nullptr);
}

/* The checkpoint follows the answer, since a save is durable without it. */
static void *serve_writes(void *argument)
{
    struct store *s = ((const struct pool_thread *)argument)->store;
    usec_t quiet_until = 0;
    sqlite3_wal_hook(s->writer.handle, note_log_size, s);
    for (struct store_job *job; (job = pop(s, &s->writes, true));) {
        if (job->type == JOB_BATCH) {
            batches_add(s, job);
            continue;
        }
        job->status = run_job(s, &s->writer, job);
        pool_finish(s, job);
        checkpoint(s, &quiet_until);
    }
    return nullptr;
}

static int start_thread(struct store *s, struct db *db, void *(*serve)(void *), struct error *err)
{
    struct pool_thread *made = arraddnptr(s->threads, 1);
    *made = (struct pool_thread){ .store = s, .db = db };
    db->closing = &s->closing;
    db->figures = &s->figures;
    errno = pthread_create(&made->thread, nullptr, serve, made);
    if (!errno)
        return 0;
    (void)arrpop(s->threads);
    return error_errno(err, "cannot start a thread");
}

static int start_reader(struct store *s, struct error *err)
{
    struct db *db = xcalloc(1, sizeof *db);
    int r = db_open(db, s->path, SQLITE_OPEN_READONLY, err);
    if (r < 0 || (r = start_thread(s, db, serve_reads, err)) < 0) {
        db_close(db);
        free(db);
    }
    return r;
}

int store_start(struct store *s, unsigned readers, void (*wake)(void *context), void *context,
                struct error *err)
{
    s->wake = wake;
    s->wake_context = context;
    pthread_mutex_init(&s->lock, nullptr);
    pthread_cond_init(&s->writes.filled, nullptr);
    pthread_cond_init(&s->reads.filled, nullptr);
    pthread_cond_init(&s->finished.filled, nullptr);
    arrsetcap(s->threads, (size_t)readers + 1); /* Threads point into it. */
    int r = writer_prepare(s, err);
    if (r >= 0)
        r = start_thread(s, &s->writer, serve_writes, err);
    while (r >= 0 && readers--)
        r = start_reader(s, err);
    return r;
}

void pool_stop(struct store *s)
{
    if (!s->threads)
        return;
    pthread_mutex_lock(&s->lock);
    s->closing = true;
    pthread_cond_broadcast(&s->writes.filled);
    pthread_cond_broadcast(&s->reads.filled);
    pthread_mutex_unlock(&s->lock);
    EACH (thread, s->threads) {
        pthread_join(thread->thread, nullptr);
        if (thread->db != &s->writer) {
            db_close(thread->db);
            free(thread->db);
        }
    }
    arrfree(s->threads);
}

void store_submit(struct store *s, struct store_job *job)
{
    bool writes = job->type == JOB_SAVE || job->type == JOB_BATCH;
    s->figures.reads_waiting += !writes;
    push(s, writes ? &s->writes : &s->reads, job);
}

struct store_job *store_collect(struct store *s)
{
    return pop(s, &s->finished, false);
}

const struct pool_figures *store_figures(const struct store *s)
{
    return &s->figures;
}

int store_run(struct store *s, struct store_job *job)
{
    job->status = job->type == JOB_SAVE ? writer_prepare(s, &job->err) : 0;
    return job->status = job->status < 0 ? job->status : run_job(s, &s->writer, job);
}
