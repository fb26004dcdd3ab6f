/* The numbered migrations of services' tables. */
#include <inttypes.h>

#include "base/text.h"
#include "store/db.h"

/* White space does not count, so that the source may be reformatted. */
static int64_t fingerprint(msgpack_object request)
{
    SCOPED(memory) char *sql = object_text(object_get(request, "script"));
    size_t size = 0;
    for (const char *s = sql; s && *s; s++)
        if (!strchr(WHITESPACE, *s))
            sql[size++] = *s;
    return (int64_t)block_checksum(0, sql, size);
}

static int prepare_for(struct db *db, const char *sql, const struct store_job *job,
                       msgpack_object request, sqlite3_stmt **statement, struct error *err)
{
    int r = db_prepare(db, sql, statement, err);
    if (r < 0)
        return r;
    sqlite3_bind_text(*statement, 1, job->service, -1, SQLITE_STATIC);
    sqlite3_bind_int64(*statement, 2, (int64_t)object_get_uint(request, "migration"));
    sqlite3_bind_int64(*statement, 3, fingerprint(request));
    return 0;
}

int migration_due(struct db *db, const struct store_job *job, msgpack_object request,
                  struct error *err)
{
    SCOPED(statement) sqlite3_stmt *row = nullptr;
    int r = prepare_for(db,
                        "SELECT max(number), sum(number = ?2 AND checksum != ?3) "
                        "FROM worldd_migrations WHERE service = ?1",
                        job, request, &row, err);
    if (r < 0 || (r = db_step(db, row, err)) < 0)
        return r;
    uint64_t next = (uint64_t)sqlite3_column_int64(row, 0) + 1,
             number = object_get_uint(request, "migration");
    if (sqlite3_column_int(row, 1))
        return error_invalid(
            err,
            "it has changed since it ran; put it back, and make the change in migration %" PRIu64,
            next);
    if (number > next)
        return error_invalid(
            err, "migration %" PRIu64 " has not run; number them 1, 2, 3 and call them in order",
            next);
    return number == next;
}

int migration_note(struct db *db, const struct store_job *job, msgpack_object request,
                   struct error *err)
{
    SCOPED(statement) sqlite3_stmt *note = nullptr;
    int r =
        prepare_for(db, "INSERT INTO worldd_migrations VALUES (?, ?, ?)", job, request, &note, err);
    return r < 0 ? r : db_run(db, note, err);
}
