/* Runs the statements of users and services, within their limits. */
#include "base/text.h"
#include "store/db.h"

/* Nothing that the statement did can have caused these, and they may pass. */
static bool is_outage(int code)
{
    return code == SQLITE_BUSY || code == SQLITE_IOERR || code == SQLITE_CANTOPEN ||
           code == SQLITE_PROTOCOL || code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
}

static int statement_error(struct db *db, struct error *err)
{
    const char *message = sqlite3_errmsg(db->handle),
               *table = text_after(message, "no such table: ");
    int code = sqlite3_errcode(db->handle);
    if (code == SQLITE_INTERRUPT && !db->loan.strides)
        return error_set(err, -ETIME,
                         "it was stopped after %d million steps; add an index, or split the work",
                         BATCH_STEPS_MAX / 1000000);
    if (code == SQLITE_INTERRUPT)
        return error_set(err, -ETIME, "the statement was stopped; it may run for %s",
                         label_duration(db->loan.time_max).text);
    if (code == SQLITE_FULL)
        return error_set(err, -ENOSPC, "%s", message);
    if (is_outage(code) && sqlite3_extended_errcode(db->handle) != SQLITE_CORRUPT_VTAB)
        return db_error(db, err);
    if (db->loan.denied)
        return error_set(err, -EPERM, "%s", db->loan.denied);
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
        return error_invalid(err, "the statement's ? marks number %d, and its arguments %zu", count,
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

/* Leaves the map open. */
static int pack_rows(struct db *db, sqlite3_stmt *statement, struct pack *p, struct error *err)
{
    int code = sqlite3_step(statement), columns = sqlite3_column_count(statement);
    size_t most = db->loan.job->entity ? OUTCOME_SIZE_MAX : RESULT_SIZE_MAX;
    if (!columns)
        return code == SQLITE_DONE ? 0 : statement_error(db, err);
    pack_cleanup(p);
    pack_map(p, nullptr);
    pack_array(p, "columns");
    for (int i = 0; i < columns; i++)
        pack_text(p, nullptr, sqlite3_column_name(statement, i));
    pack_end(p);
    pack_array(p, "rows");
    for (; code == SQLITE_ROW; code = sqlite3_step(statement)) {
        pack_array(p, nullptr);
        for (int i = 0; i < columns && arrlenu(p->data) <= most; i++)
            pack_object(p, nullptr, column_value(statement, i));
        pack_end(p);
        if (arrlenu(p->data) > most)
            return error_set(err, -EFBIG, "the result is larger than %s; add a LIMIT",
                             label_size(most).text);
    }
    pack_end(p);
    return code == SQLITE_DONE ? 0 : statement_error(db, err);
}

static int prepare(struct db *db, const char *sql, sqlite3_stmt **out, struct error *err)
{
    SCOPED(statement) sqlite3_stmt *statement = nullptr;
    SCOPED(statement) sqlite3_stmt *second = nullptr;
    const char *rest;
    if ((*out = db_recall(db, sql)))
        return 0;
    if (sqlite3_prepare_v3(db->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, &rest) !=
        SQLITE_OK)
        return statement_error(db, err);
    if (!statement)
        return error_invalid(err, "there is no statement");
    if (sqlite3_prepare_v2(db->handle, rest, -1, &second, nullptr) != SQLITE_OK || second)
        return error_invalid(err, "give one statement at a time");
    db_remember(db, sql, *out = TAKE(statement));
    return 0;
}

static int run_one(struct db *db, msgpack_object given, struct pack *result, struct error *err)
{
    SCOPED(memory) char *sql = object_text(object_at(given, 0));
    SCOPED(cached) sqlite3_stmt *statement = nullptr;
    int r = prepare(db, sql ? sql : "", &statement, err);
    if (r < 0)
        return r;
    if (sqlite3_db_readonly(db->handle, "main") && !sqlite3_stmt_readonly(statement))
        return error_set(err, -EROFS,
                         db->author == AUTHOR_SERVICE
                             ? "wd_query only reads; put changes in a wd_batch"
                             : "only services may change tables; this runs queries such as SELECT");
    r = bind_all(statement, object_at(given, 1), err);
    return r < 0 ? r : pack_rows(db, statement, result, err);
}

int statements_run(struct db *db, msgpack_object statements, struct pack *result, struct error *err)
{
    sqlite3_set_last_insert_rowid(db->handle, 0);
    pack_map(result, nullptr);
    EACH_ITEM (given, statements) {
        int r = run_one(db, *given, result, err);
        if (r < 0 && object_count(statements) > 1)
            error_prefix(err, "statement %td", given - statements.via.array.ptr + 1);
        if (r < 0)
            return r;
    }
    if (!sqlite3_db_readonly(db->handle, "main")) {
        pack_uint(result, "changes", (uint64_t)loan_changes(db));
        pack_object(result, "rowid", object_from_int(sqlite3_last_insert_rowid(db->handle)));
    }
    pack_end(result);
    return 0;
}

int script_run(struct db *db, const char *sql, struct error *err)
{
    return sqlite3_exec(db->handle, sql, nullptr, nullptr, nullptr) == SQLITE_OK
               ? 0
               : statement_error(db, err);
}

int query_run(struct db *db, struct store_job *job, struct error *err)
{
    SCOPED(frame) struct frame request = {};
    int r = frame_parse(job->request.data, arrlenu(job->request.data), &request, err);
    if (r < 0 || (r = db_do(db, "BEGIN", err)) < 0)
        return r;
    if (!object_is_nil(object_get(request.root, "migration"))) {
        /* A reader answers for those that have run, so that a restart never waits for a save. */
        r = migration_due(db, job, request.root, err);
        return db_finish(db, r > 0 ? -EROFS : r, err);
    }
    if ((r = tables_refresh(db, err)) >= 0) {
        db_lend(db, job, request.root, QUERY_TIME_MAX);
        r = statements_run(db, object_get(request.root, "statements"), &job->result, err);
    }
    return db_finish(db, r, err);
}
