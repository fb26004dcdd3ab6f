/* The writer's open transaction, which gathers services' batches until a save commits it.
 *
 * Each batch runs in a savepoint. Some errors lose the whole transaction all the same, so the
 * batches that worked are kept until they are saved, and run again with the same time and chance.
 */
#include "store/db.h"

/* What the authorizer is not shown: a foreign key's parent, and the new name in ALTER TABLE. */
static int check_table_names(struct db *db, struct error *err)
{
    static const char names[] =
        "SELECT count(*) FROM sqlite_schema WHERE type IN ('table', 'view') "
        "AND name COLLATE NOCASE IN (SELECT name FROM worldd_components) "
        "OR name LIKE 'pragma!_%' ESCAPE '!' "
        "OR name LIKE 'worldd!_%' ESCAPE '!' AND name NOT IN (" OWN_TABLES ")";
    static const char references[] =
        "SELECT count(*) FROM sqlite_schema s, pragma_foreign_key_list(s.name) k "
        "WHERE s.type = 'table' AND k.\"table\" LIKE 'worldd!_%' ESCAPE '!'";
    int64_t clashes;
    int r = db_integer(db, names, &clashes, err);
    if (r < 0 || clashes)
        return r < 0 ? r
                     : error_invalid(err, "a component has that name, or worldd or SQLite does, "
                                          "and names ignore case");
    r = db_integer(db, references, &clashes, err);
    return r >= 0 && clashes
               ? error_invalid(err, "a foreign key may not refer to worldd's own tables")
               : r;
}

/* A deferred violation would make every later commit fail, so it counts now. */
static int check_aftermath(struct store *s, struct error *err)
{
    struct db *db = &s->writer;
    int violations, unused;
    int64_t version;
    sqlite3_db_status(db->handle, SQLITE_DBSTATUS_DEFERRED_FKS, &violations, &unused, 0);
    if (violations)
        return error_invalid(err, "FOREIGN KEY constraint failed");
    int r = db_integer(db, "PRAGMA schema_version", &version, err);
    if (r >= 0 && version != s->checked_version && (r = check_table_names(db, err)) >= 0)
        s->checked_version = version;
    return r;
}

static int run_request(struct db *db, const struct store_job *job, bool replay,
                       msgpack_object request, struct pack *result, struct error *err)
{
    SCOPED(memory) char *script = object_text(object_get(request, "script"));
    int r = script ? migration_due(db, job, request, err) : 1;
    if (r <= 0 || (script && (r = migration_note(db, job, request, err)) < 0))
        return r;
    db_lend(db, job, request, replay ? USEC_INFINITY : WRITE_TIME_MAX);
    r = script ? script_run(db, script, err)
               : statements_run(db, object_get(request, "statements"), result, err);
    db->author = AUTHOR_WORLDD;
    return r;
}

static int apply(struct store *s, const struct store_job *job, bool replay, struct pack *result,
                 struct error *err)
{
    struct db *db = &s->writer;
    SCOPED(frame) struct frame request = {};
    struct error second;
    int r = frame_parse(job->request.data, arrlenu(job->request.data), &request, err);
    if (r < 0 || (r = db_do(db, "SAVEPOINT batch", err)) < 0)
        return r;
    r = run_request(db, job, replay, request.root, result, err);
    if (r >= 0)
        r = check_aftermath(s, err);
    if (r >= 0)
        return db_do(db, "RELEASE batch", err);
    if (sqlite3_get_autocommit(db->handle) || db_do(db, "ROLLBACK TO batch", &second) < 0 ||
        db_do(db, "RELEASE batch", &second) < 0)
        db_finish(db, r, &second);
    return r;
}

static int replay_next(struct store *s, struct error *err)
{
    SCOPED(pack) struct pack result = {};
    const struct store_job *job = s->unsaved[s->applied];
    int r = apply(s, job, true, &result, err);
    s->applied += r >= 0;
    if (r < 0 && r != -EIO && r != -EBADMSG && r != -ENOSPC)
        error_prefix(err,
                     "SQL of %s that had worked now fails; if another program has changed "
                     "%s, undo that, or restart worldd to go back to the last save",
                     job->service, s->path);
    return r;
}

static int run_next(struct store *s, struct error *err)
{
    struct store_job *job = s->unsaved[s->applied];
    job->status = apply(s, job, false, &job->result, &job->err);
    /* Damage does not pass, so it fails the batch that meets it, and holds up no save. */
    if (job->status == -EIO) {
        pack_cleanup(&job->result);
        *err = job->err;
        return job->status;
    }
    if (job->status < 0)
        arrdel(s->unsaved, s->applied);
    else
        s->answered = ++s->applied;
    pool_finish(s, job);
    return 0;
}

static int begin(struct store *s, struct error *err)
{
    int r = db_do(&s->writer, "BEGIN IMMEDIATE", err);
    s->figures.replays += r >= 0 && s->answered;
    s->applied = 0;
    s->checked_version = s->answered ? -1 : s->checked_version;
    return r < 0 ? r : tables_refresh(&s->writer, err);
}

int batches_catch_up(struct store *s, struct error *err)
{
    int r = 0;
    while (r >= 0) {
        if (sqlite3_get_autocommit(s->writer.handle))
            r = begin(s, err);
        else if (s->applied == arrlenu(s->unsaved))
            break;
        else
            r = s->applied < s->answered ? replay_next(s, err) : run_next(s, err);
    }
    s->stalled = r < 0;
    return r < 0 ? db_finish(&s->writer, r, err) : 0;
}

/* After an outage, only a save tries again, so that a lock is not waited for once a batch. */
void batches_add(struct store *s, struct store_job *job)
{
    struct error told_by_next_save;
    arrput(s->unsaved, job);
    if (!s->stalled)
        batches_catch_up(s, &told_by_next_save);
}

void batches_settle(struct store *s, bool saved)
{
    s->stalled = !saved && s->answered < arrlenu(s->unsaved);
    if (saved) {
        ARRAY_CLEAR(s->unsaved);
        s->answered = 0;
    }
}
