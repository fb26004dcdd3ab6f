/* One SQLite connection, and its cache of statements. */
#include "store/db.h"

#include "base/text.h"

enum { STATEMENTS_KEPT = 512 };

int db_open(struct db *db, const char *path, int flags, struct error *err)
{
    *db = (struct db){ .path = path, .schema_version = -1 };
    if (sqlite3_open_v2(path, &db->handle, flags | SQLITE_OPEN_NOMUTEX, loan_vfs()) != SQLITE_OK)
        return db_error(db, err);
    sqlite3_busy_timeout(db->handle, 1000);
    sqlite3_limit(db->handle, SQLITE_LIMIT_LENGTH, RESULT_SIZE_MAX / 2);
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
    /* Otherwise a misspelt "column" silently becomes a string. */
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
    loan_install(db);
    return 0;
}

static void forget(struct statement_entry **cache)
{
    for (ptrdiff_t i = 0; i < shlen(*cache); i++)
        sqlite3_finalize((*cache)[i].value);
    shfree(*cache);
}

void db_forget_lent(struct db *db)
{
    forget(&db->cache[AUTHOR_USER]);
    forget(&db->cache[AUTHOR_SERVICE]);
}

/* Each author has a cache of its own, since a statement is authorized only as it is prepared. */
sqlite3_stmt *db_recall(struct db *db, const char *sql)
{
    struct statement_entry **cache = &db->cache[db->author];
    sqlite3_stmt *found = *cache ? shget(*cache, sql) : nullptr;
    if (db->figures && db->author != AUTHOR_WORLDD)
        ++*(found ? &db->figures->statements_reused : &db->figures->statements_prepared);
    return found;
}

void db_remember(struct db *db, const char *sql, sqlite3_stmt *statement)
{
    struct statement_entry **cache = &db->cache[db->author];
    if (shlen(*cache) == STATEMENTS_KEPT)
        forget(cache);
    if (!*cache)
        sh_new_strdup(*cache);
    shput(*cache, sql, statement);
}

void db_close(struct db *db)
{
    db_forget_lent(db);
    forget(&db->cache[AUTHOR_WORLDD]);
    loan_forget(db);
    sqlite3_close(TAKE(db->handle));
    saved_schema_cleanup(&db->saved);
}

int db_damaged(const struct db *db, struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    error_vformat(err, format, args);
    va_end(args);
    if (!text_ends_with(db->path, STORE_FILE))
        return error_set(err, -EBADMSG, "%s is damaged, or is no backup: %s", db->path,
                         err->message);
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
    return sqlite3_exec(db->handle, sql, nullptr, nullptr, nullptr) == SQLITE_OK
               ? 0
               : error_code(db_error(db, err));
}

/* A virtual table prepares worldd's statements in the middle of someone else's. */
int db_prepare(struct db *db, const char *sql, sqlite3_stmt **statement, struct error *err)
{
    enum author author = db->author;
    db->author = AUTHOR_WORLDD;
    int code = sqlite3_prepare_v2(db->handle, sql, -1, statement, nullptr);
    db->author = author;
    return code == SQLITE_OK ? 0 : error_code(db_error(db, err));
}

int db_cached(struct db *db, const char *sql, sqlite3_stmt **statement, struct error *err)
{
    if ((*statement = db_recall(db, sql)))
        return 0;
    int r = db_prepare(db, sql, statement, err);
    if (r >= 0)
        db_remember(db, sql, *statement);
    return r;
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
    SCOPED(cached) sqlite3_stmt *statement = nullptr;
    int r = db_cached(db, sql, &statement, err);
    if (r >= 0)
        r = db_step(db, statement, err);
    *value = r > 0 ? sqlite3_column_int64(statement, 0) : 0;
    return MIN(r, 0);
}

int db_do(struct db *db, const char *sql, struct error *err)
{
    int64_t unused;
    return db_integer(db, sql, &unused, err);
}

int db_finish(struct db *db, int status, struct error *err)
{
    db->author = AUTHOR_WORLDD;
    if (status >= 0)
        status = db_do(db, "COMMIT", err);
    if (!sqlite3_get_autocommit(db->handle))
        sqlite3_exec(db->handle, "ROLLBACK", nullptr, nullptr, nullptr);
    return status;
}

void statement_cleanup(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}

void cached_cleanup(sqlite3_stmt **statement)
{
    if (*statement) {
        sqlite3_reset(*statement);
        sqlite3_clear_bindings(*statement);
    }
}
