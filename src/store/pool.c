/* The threads that run jobs: one for the writer, and one for each read-only connection. */
#include "store/db.h"

void store_job_cleanup(struct store_job *job)
{
    free(job->sql);
    free(job->service);
    pack_cleanup(&job->result);
}

static void push(struct store *s, struct queue *queue, struct store_job *job)
{
    pthread_mutex_lock(&s->lock);
    job->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = job;
    queue->last = job;
    pthread_cond_signal(&queue->filled);
    pthread_mutex_unlock(&s->lock);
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
    switch (job->type) {
    case JOB_SAVE:
        return save_run(s, job, &job->err);
    case JOB_QUERY:
    case JOB_SERVICE_SQL:
        return sql_run(db, job, &job->err);
    case JOB_MIGRATION:
        return migration_run(db, job, &job->err);
    case JOB_HASH:
        break;
    }
    return digest_run(db, &job->result, &job->err);
}

static void *serve(void *argument)
{
    const struct pool_thread *self = argument;
    struct store *s = self->store;
    for (struct store_job *job; (job = pop(s, self->queue, true));) {
        job->status = run_job(s, self->db, job);
        if (job->status < 0)
            pack_cleanup(&job->result);
        if (job->status == -EROFS && job->type != JOB_QUERY && self->queue == &s->reads) {
            push(s, &s->writes, job);
            continue;
        }
        push(s, &s->finished, job);
        s->wake(s->wake_context);
    }
    return NULL;
}

static int start_thread(struct store *s, struct db *db, struct queue *queue, struct error *err)
{
    struct pool_thread *made = arraddnptr(s->threads, 1);
    *made = (struct pool_thread){ .store = s, .db = db, .queue = queue };
    db->closing = &s->closing;
    errno = pthread_create(&made->thread, NULL, serve, made);
    if (!errno)
        return 0;
    (void)arrpop(s->threads);
    return error_errno(err, "cannot start a thread");
}

static int start_reader(struct store *s, struct error *err)
{
    struct db *db = xcalloc(1, sizeof *db);
    int r = db_open(db, s->path, SQLITE_OPEN_READONLY, err);
    if (r < 0 || (r = start_thread(s, db, &s->reads, err)) < 0) {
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
    pthread_mutex_init(&s->lock, NULL);
    pthread_cond_init(&s->writes.filled, NULL);
    pthread_cond_init(&s->reads.filled, NULL);
    pthread_cond_init(&s->finished.filled, NULL);
    arrsetcap(s->threads, (size_t)readers + 1); /* Threads point into it. */
    int r = writer_prepare(s, err);
    if (r >= 0)
        r = start_thread(s, &s->writer, &s->writes, err);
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
        pthread_join(thread->thread, NULL);
        if (thread->db != &s->writer) {
            db_close(thread->db);
            free(thread->db);
        }
    }
    arrfree(s->threads);
}

/* All but saves start on a reader, which passes on what turns out to write. */
void store_submit(struct store *s, struct store_job *job)
{
    push(s, job->type == JOB_SAVE ? &s->writes : &s->reads, job);
}

struct store_job *store_collect(struct store *s)
{
    return pop(s, &s->finished, false);
}

void store_run(struct store *s, struct store_job *job)
{
    job->status = run_job(s, &s->writer, job);
}
