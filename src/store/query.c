/* Runs the SQL of users and services. */
#include <inttypes.h>

#include "base/text.h"
#include "store/db.h"

static int statement_error(struct db *db, usec_t limit, struct error *err)
{
    const char *message = sqlite3_errmsg(db->handle),
               *table = text_after(message, "no such table: ");
    int code = sqlite3_errcode(db->handle);
    if (code == SQLITE_INTERRUPT)
        return error_set(err, -ETIME, "the statement was stopped; it may run for %s",
                         label_duration(limit).text);
    if (db->denied)
        return error_set(err, -EPERM, "%s", db->denied);
    if (strstr(message, "may not be modified"))
        return error_set(err, -EPERM, "%s; change components with svcctl set, or in a turn",
                         message);
    struct guess guess = { .word = table };
    EACH (component, db->saved.schema.components)
        if (table)
            guess_offer(&guess, (*component)->name);
    return error_invalid(err, "%s%s", message, guess.hint);
}

static int bind_value(sqlite3_stmt *statement, int at, msgpack_object value)
{
    switch (value.type) {
    case MSGPACK_OBJECT_NIL:
        return sqlite3_bind_null(statement, at);
    case MSGPACK_OBJECT_BOOLEAN:
        return sqlite3_bind_int(statement, at, value.via.boolean);
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        return value.via.u64 > INT64_MAX ? SQLITE_RANGE
                                         : sqlite3_bind_int64(statement, at, value.via.i64);
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        return sqlite3_bind_int64(statement, at, value.via.i64);
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        return sqlite3_bind_double(statement, at, value.via.f64);
    case MSGPACK_OBJECT_STR:
        return sqlite3_bind_text64(statement, at, value.via.str.size ? value.via.str.ptr : "",
                                   value.via.str.size, SQLITE_STATIC, SQLITE_UTF8);
    case MSGPACK_OBJECT_BIN:
        return sqlite3_bind_blob64(statement, at, value.via.bin.size ? value.via.bin.ptr : "",
                                   value.via.bin.size, SQLITE_STATIC);
    default:
        return SQLITE_MISMATCH;
    }
}

static int bind_all(sqlite3_stmt *statement, msgpack_object parameters, struct error *err)
{
    int count = sqlite3_bind_parameter_count(statement);
    if ((size_t)count != object_count(parameters))
        return error_invalid(err, "the statement has %d parameters, and %zu were given", count,
                             object_count(parameters));
    for (int i = 0; i < count; i++)
        if (bind_value(statement, i + 1, object_at(parameters, (size_t)i)) != SQLITE_OK)
            return error_invalid(err, "parameter %d is not a value that SQL can hold", i + 1);
    return 0;
}

static msgpack_object column_value(sqlite3_stmt *statement, int column)
{
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_INTEGER)
        return object_from_int(sqlite3_column_int64(statement, column));
    if (type == SQLITE_FLOAT)
        return object_from_real(sqlite3_column_double(statement, column));
    if (type == SQLITE_NULL)
        return OBJECT_NIL;
    const char *bytes = sqlite3_column_blob(statement, column);
    msgpack_object value =
        object_from_text(bytes ? bytes : "", (size_t)sqlite3_column_bytes(statement, column));
    if (type == SQLITE_BLOB || !utf8_valid(value.via.str.ptr, value.via.str.size))
        value.type = MSGPACK_OBJECT_BIN;
    return value;
}

static int pack_rows(struct db *db, sqlite3_stmt *statement, usec_t limit, struct pack *p,
                     struct error *err)
{
    int code = sqlite3_step(statement), columns = sqlite3_column_count(statement);
    pack_map(p, NULL);
    pack_array(p, "columns");
    for (int i = 0; i < columns; i++)
        pack_text(p, NULL, sqlite3_column_name(statement, i));
    pack_end(p);
    pack_array(p, "rows");
    for (; code == SQLITE_ROW; code = sqlite3_step(statement)) {
        pack_array(p, NULL);
        for (int i = 0; i < columns && arrlenu(p->data) <= RESULT_SIZE_MAX; i++)
            pack_object(p, NULL, column_value(statement, i));
        pack_end(p);
        if (arrlenu(p->data) > RESULT_SIZE_MAX)
            return error_set(err, -EFBIG, "the result is larger than %s; add a LIMIT",
                             label_size(RESULT_SIZE_MAX).text);
    }
    pack_end(p);
    pack_end(p);
    return code == SQLITE_DONE ? 0 : statement_error(db, limit, err);
}

static void lend(struct db *db, const struct store_job *job, usec_t limit)
{
    db->author = AUTHOR_OTHER;
    db->job = job;
    db->denied = NULL;
    db->deadline = clock_usec() + limit;
}

static int run_statement(struct db *db, struct store_job *job, bool writer, struct error *err)
{
    SCOPED(statement) sqlite3_stmt *statement = NULL;
    SCOPED(statement) sqlite3_stmt *second = NULL;
    usec_t limit = writer ? WRITE_TIME_MAX : QUERY_TIME_MAX;
    const char *rest;
    lend(db, job, limit);
    if (sqlite3_prepare_v2(db->handle, job->sql, -1, &statement, &rest) != SQLITE_OK)
        return statement_error(db, limit, err);
    if (!statement)
        return error_invalid(err, "there is no statement");
    if (sqlite3_prepare_v2(db->handle, rest, -1, &second, NULL) != SQLITE_OK || second)
        return error_invalid(err, "give one statement at a time");
    if (!writer && !sqlite3_stmt_readonly(statement))
        return error_set(err, -EROFS,
                         "only services may change tables; this runs queries such as SELECT");
    int r = bind_all(statement, job->parameters, err);
    return r < 0 ? r : pack_rows(db, statement, limit, &job->result, err);
}

/* What the authorizer is not shown: a foreign key's parent, and the new name in ALTER TABLE. */
static int check_table_names(struct db *db, struct error *err)
{
    static const char sql[] = "SELECT count(*) FROM sqlite_schema WHERE type IN ('table', 'view') "
                              "AND name COLLATE NOCASE IN "
                              "(SELECT name FROM worldd_components)";
    static const char references[] =
        "SELECT count(*) FROM sqlite_schema s, pragma_foreign_key_list(s.name) k "
        "WHERE s.type = 'table' AND k.\"table\" LIKE 'worldd!_%' ESCAPE '!'";
    int64_t clashes;
    db->author = AUTHOR_WORLDD;
    int r = db_integer(db, references, &clashes, err);
    if (r < 0 || clashes)
        return r < 0 ? r : error_invalid(err, "a foreign key may not refer to worldd's own tables");
    r = db_integer(db, sql, &clashes, err);
    return r >= 0 && clashes
               ? error_invalid(err, "a component has that table's name, and names ignore case")
               : r;
}

/* A deferred constraint fails the commit, and that is the statement's fault, not the file's. */
static int finish_write(struct db *db, int status, struct error *err)
{
    int violations, unused;
    sqlite3_db_status(db->handle, SQLITE_DBSTATUS_DEFERRED_FKS, &violations, &unused, 0);
    if (status >= 0)
        status = violations ? error_invalid(err, "FOREIGN KEY constraint failed")
                            : check_table_names(db, err);
    return db_finish(db, status, err);
}

int sql_run(struct db *db, struct store_job *job, struct error *err)
{
    bool writer = !sqlite3_db_readonly(db->handle, "main");
    int r = db_exec(db, writer ? "BEGIN IMMEDIATE" : "BEGIN", err);
    if (r >= 0)
        r = tables_refresh(db, err);
    if (r >= 0)
        r = run_statement(db, job, writer, err);
    return writer ? finish_write(db, r, err) : db_finish(db, r, err);
}

/* White space does not count, so that the source may be reformatted. */
static int64_t fingerprint(const char *sql)
{
    SCOPED(memory) char *dense = xstrdup(sql);
    size_t size = 0;
    for (; *sql; sql++)
        if (!strchr(WHITESPACE, *sql))
            dense[size++] = *sql;
    return (int64_t)block_checksum(0, dense, size);
}

/* Finds the last that has run, and fails if the job's has run with other statements. */
static int last_migration(struct db *db, const struct store_job *job, int64_t *last,
                          struct error *err)
{
    SCOPED(statement) sqlite3_stmt *row = NULL;
    int r = db_prepare(db,
                       "SELECT max(number), sum(number = ? AND checksum != ?) FROM "
                       "worldd_migrations WHERE service = ?",
                       &row, err);
    if (r < 0)
        return r;
    sqlite3_bind_int64(row, 1, (int64_t)job->migration);
    sqlite3_bind_int64(row, 2, fingerprint(job->sql));
    sqlite3_bind_text(row, 3, job->service, -1, SQLITE_STATIC);
    r = db_step(db, row, err);
    *last = r > 0 ? sqlite3_column_int64(row, 0) : 0;
    if (r > 0 && sqlite3_column_int(row, 1))
        return error_invalid(
            err,
            "it has changed since it ran; put it back, and make the change in migration %" PRId64,
            *last + 1);
    return MIN(r, 0);
}

static int migrate(struct db *db, const struct store_job *job, struct error *err)
{
    SCOPED(statement) sqlite3_stmt *note = NULL;
    int r = tables_refresh(db, err);
    if (r < 0 ||
        (r = db_prepare(db, "INSERT INTO worldd_migrations VALUES (?, ?, ?)", &note, err)) < 0)
        return r;
    sqlite3_bind_text(note, 1, job->service, -1, SQLITE_STATIC);
    sqlite3_bind_int64(note, 2, (int64_t)job->migration);
    sqlite3_bind_int64(note, 3, fingerprint(job->sql));
    if ((r = db_run(db, note, err)) < 0)
        return r;
    lend(db, job, WRITE_TIME_MAX);
    return sqlite3_exec(db->handle, job->sql, NULL, NULL, NULL) == SQLITE_OK
               ? 0
               : statement_error(db, WRITE_TIME_MAX, err);
}

int migration_run(struct db *db, const struct store_job *job, struct error *err)
{
    int64_t last;
    int r = last_migration(db, job, &last, err);
    if (r < 0 || job->migration <= (uint64_t)last)
        return r;
    if (job->migration != (uint64_t)last + 1)
        return error_invalid(
            err, "migration %" PRId64 " has not run; number them 1, 2, 3 and call them in order",
            last + 1);
    /* A reader answers for those that have run, so that a restart never waits for a save. */
    if (sqlite3_db_readonly(db->handle, "main"))
        return -EROFS;
    r = db_exec(db, "BEGIN IMMEDIATE", err);
    return r < 0 ? r : finish_write(db, migrate(db, job, err), err);
}
