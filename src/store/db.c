/* One SQLite connection, and the limits on what others' statements may do through it. */
#include "store/db.h"

#include "base/text.h"

static const char *check_change(const struct db *db, const char *name)
{
    if (text_after(name, "worldd_"))
        return "tables named worldd_* are worldd's own";
    if (schema_component(&db->saved.schema, name, NULL))
        return "a component has that name, and names ignore case; SQL cannot change components";
    return NULL;
}

static bool pragma_only_reads(const char *name)
{
    static const char *const names[] = { "table_info",      "table_xinfo", "table_list",
                                         "index_list",      "index_info",  "foreign_key_list",
                                         "integrity_check", "quick_check" };
    for (size_t i = 0; i < COUNT(names); i++)
        if (same_nocase(name, names[i]))
            return true;
    return false;
}

static const char *check_action(const struct db *db, int action, const char *first,
                                const char *second)
{
    switch (action) {
    case SQLITE_TRANSACTION:
    case SQLITE_SAVEPOINT:
        return "worldd controls transactions; remove BEGIN, COMMIT and SAVEPOINT";
    case SQLITE_ATTACH:
    case SQLITE_DETACH:
        return "a world has one database, so ATTACH and VACUUM are not allowed";
    case SQLITE_PRAGMA:
        return pragma_only_reads(first) ? NULL : "this PRAGMA is not allowed";
    case SQLITE_CREATE_TEMP_TABLE:
    case SQLITE_CREATE_TEMP_VIEW:
    case SQLITE_CREATE_TEMP_INDEX:
    case SQLITE_CREATE_TEMP_TRIGGER:
        return "connections are shared, so TEMP objects are not allowed; use WITH";
    case SQLITE_INSERT:
    case SQLITE_UPDATE:
    case SQLITE_DELETE:
    case SQLITE_CREATE_TABLE:
    case SQLITE_CREATE_VIEW:
    case SQLITE_CREATE_VTABLE:
    case SQLITE_DROP_TABLE:
        return check_change(db, first);
    case SQLITE_ALTER_TABLE:
    case SQLITE_CREATE_INDEX:
    case SQLITE_CREATE_TRIGGER:
        return check_change(db, second);
    default:
        return NULL;
    }
}

/* Installed once, since setting an authorizer expires every prepared statement. */
static int authorize(void *context, int action, const char *first, const char *second,
                     const char *database, const char *trigger)
{
    struct db *db = context;
    (void)database, (void)trigger;
    const char *why = db->author == AUTHOR_WORLDD ? NULL : check_action(db, action, first, second);
    if (why)
        db->denied = why;
    return why ? SQLITE_DENY : SQLITE_OK;
}

static int check_progress(void *context)
{
    const struct db *db = context;
    return db->author != AUTHOR_WORLDD &&
           (db->job->cancelled || (db->closing && *db->closing) || clock_usec() > db->deadline);
}

int db_open(struct db *db, const char *path, int flags, struct error *err)
{
    *db = (struct db){ .path = path, .schema_version = -1 };
    if (sqlite3_open_v2(path, &db->handle, flags | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        return db_error(db, err);
    sqlite3_busy_timeout(db->handle, 1000);
    sqlite3_limit(db->handle, SQLITE_LIMIT_LENGTH, RESULT_SIZE_MAX / 2);
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    /* Otherwise a misspelt "column" silently becomes a string. */
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    sqlite3_set_authorizer(db->handle, authorize, db);
    sqlite3_progress_handler(db->handle, 10000, check_progress, db);
    return 0;
}

void db_close(struct db *db)
{
    sqlite3_close(TAKE(db->handle));
    saved_schema_cleanup(&db->saved);
}

int db_damaged(const struct db *db, struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    error_vformat(err, format, args);
    va_end(args);
    return error_set(err, -EBADMSG,
                     "%s is damaged: %s. It was left as it is; restore it from a backup, "
                     "or move its folder away to start a new world",
                     db->path, err->message);
}

int db_error(const struct db *db, struct error *err)
{
    int code = sqlite3_errcode(db->handle), cause = sqlite3_system_errno(db->handle);
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
        return db_damaged(db, err, "%s", sqlite3_errmsg(db->handle));
    bool system = cause && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN);
    return error_set(err, -EIO, "%s: %s%s%s", db->path, sqlite3_errmsg(db->handle),
                     system ? ": " : "", system ? strerror(cause) : "");
}

int db_exec(struct db *db, const char *sql, struct error *err)
{
    return sqlite3_exec(db->handle, sql, NULL, NULL, NULL) == SQLITE_OK
               ? 0
               : error_code(db_error(db, err));
}

int db_prepare(struct db *db, const char *sql, sqlite3_stmt **statement, struct error *err)
{
    return sqlite3_prepare_v2(db->handle, sql, -1, statement, NULL) == SQLITE_OK
               ? 0
               : error_code(db_error(db, err));
}

int db_step(struct db *db, sqlite3_stmt *statement, struct error *err)
{
    int code = sqlite3_step(statement);
    return code == SQLITE_ROW ? 1 : code == SQLITE_DONE ? 0 : error_code(db_error(db, err));
}

int db_run(struct db *db, sqlite3_stmt *statement, struct error *err)
{
    int r = db_step(db, statement, err);
    sqlite3_reset(statement);
    return MIN(r, 0);
}

int db_integer(struct db *db, const char *sql, int64_t *value, struct error *err)
{
    SCOPED(statement) sqlite3_stmt *statement = NULL;
    int r = db_prepare(db, sql, &statement, err);
    if (r >= 0)
        r = db_step(db, statement, err);
    *value = r > 0 ? sqlite3_column_int64(statement, 0) : 0;
    return MIN(r, 0);
}

int db_finish(struct db *db, int status, struct error *err)
{
    db->author = AUTHOR_WORLDD;
    if (status >= 0)
        status = db_exec(db, "COMMIT", err);
    if (!sqlite3_get_autocommit(db->handle))
        sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
    return status;
}

void statement_cleanup(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}
