/* What holds while a connection runs someone else's statements: what they may touch, how long they
 * may take, and a time and chance of their own, so that running them again gives the same. */
#include "base/hash.h"
#include "base/text.h"
#include "store/db.h"

/* Steps of SQLite's machine between two looks at the limits. */
enum { STRIDE = 10000 };

static sqlite3_vfs vfs, *system_vfs;
static thread_local const struct db *lent;

static const char own_tables[] = "tables named worldd_* are worldd's own";

static const char *check_change(const struct db *db, const char *name)
{
    if (text_after(name, "worldd_"))
        return own_tables;
    if (schema_component(&db->saved.schema, name, nullptr))
        return "a component has that name, and names ignore case; SQL cannot change components";
    return nullptr;
}

static bool pragma_only_reads(const char *name, const char *value)
{
    /* FTS5 and R-tree tables ask for these. */
    if (!value && (same_nocase(name, "data_version") || same_nocase(name, "page_size")))
        return true;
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
        return pragma_only_reads(first, second) ? nullptr : "this PRAGMA is not allowed";
    case SQLITE_CREATE_TEMP_TABLE:
    case SQLITE_CREATE_TEMP_VIEW:
    case SQLITE_CREATE_TEMP_INDEX:
    case SQLITE_CREATE_TEMP_TRIGGER:
        return "connections are shared, so TEMP objects are not allowed; use WITH";
    case SQLITE_READ:
        return db->author == AUTHOR_SERVICE && text_after(first, "worldd_") ? own_tables : nullptr;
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
        return nullptr;
    }
}

/* Installed once, since setting an authorizer expires every prepared statement. */
static int authorize(void *context, int action, const char *first, const char *second,
                     const char *database, const char *trigger)
{
    struct db *db = context;
    (void)database, (void)trigger;
    const char *why =
        db->author == AUTHOR_WORLDD ? nullptr : check_action(db, action, first, second);
    if (why)
        db->loan.denied = why;
    return why ? SQLITE_DENY : SQLITE_OK;
}

static int check_progress(void *context)
{
    struct db *db = context;
    struct loan *loan = &db->loan;
    if (db->author == AUTHOR_WORLDD || loan->time_max == USEC_INFINITY)
        return false;
    loan->strides -= loan->strides > 0;
    return !loan->strides || loan->job->cancelled || (db->closing && *db->closing) ||
           clock_usec() - loan->started_at > loan->time_max;
}

static uint64_t draw(sqlite3_context *context)
{
    struct loan *loan = &((struct db *)sqlite3_user_data(context))->loan;
    return XXH3_64bits_withSeed(&loan->seed, sizeof loan->seed, loan->draws++);
}

static void sql_random(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count, (void)arguments;
    /* abs() of the least integer is an error. */
    sqlite3_result_int64(context, MAX((int64_t)draw(context), -INT64_MAX));
}

static void sql_randomblob(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count;
    uint64_t size = (uint64_t)MAX(sqlite3_value_int64(arguments[0]), 1);
    uint64_t *words = size <= RESULT_SIZE_MAX ? sqlite3_malloc64(round_up(size, 8)) : nullptr;
    for (uint64_t i = 0; words && i * 8 < size; i++)
        words[i] = draw(context);
    if (words)
        sqlite3_result_blob64(context, words, size, sqlite3_free);
    else
        sqlite3_result_error_toobig(context);
}

int64_t loan_changes(const struct db *db)
{
    return sqlite3_total_changes64(db->handle) - db->loan.changes_before;
}

/* Both count from the start of the batch, since a replay leaves out those that failed. */
static void sql_total_changes(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count, (void)arguments;
    sqlite3_result_int64(context, loan_changes(sqlite3_user_data(context)));
}

static void sql_changes(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    const struct db *db = sqlite3_user_data(context);
    (void)count, (void)arguments;
    sqlite3_result_int64(context, loan_changes(db) ? sqlite3_changes64(db->handle) : 0);
}

static int current_time(sqlite3_vfs *unused, sqlite3_int64 *julian_msec)
{
    static const sqlite3_int64 unix_epoch = 210866760000000;
    (void)unused;
    if (!lent || lent->author == AUTHOR_WORLDD)
        return system_vfs->xCurrentTimeInt64(system_vfs, julian_msec);
    *julian_msec = unix_epoch + (sqlite3_int64)(lent->loan.job->time / USEC_PER_MSEC);
    return SQLITE_OK;
}

static void register_vfs(void)
{
    vfs = *(system_vfs = sqlite3_vfs_find(nullptr));
    vfs.zName = "worldd";
    vfs.xCurrentTimeInt64 = current_time;
    sqlite3_vfs_register(&vfs, false);
}

const char *loan_vfs(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_vfs);
    return vfs.zName;
}

void loan_install(struct db *db)
{
    int flags = SQLITE_UTF8 | SQLITE_INNOCUOUS;
    sqlite3_set_authorizer(db->handle, authorize, db);
    sqlite3_progress_handler(db->handle, STRIDE, check_progress, db);
    sqlite3_create_function(db->handle, "random", 0, flags, db, sql_random, nullptr, nullptr);
    sqlite3_create_function(db->handle, "changes", 0, flags, db, sql_changes, nullptr, nullptr);
    sqlite3_create_function(db->handle, "total_changes", 0, flags, db, sql_total_changes, nullptr,
                            nullptr);
    sqlite3_create_function(db->handle, "randomblob", 1, flags, db, sql_randomblob, nullptr,
                            nullptr);
}

void db_lend(struct db *db, const struct store_job *job, msgpack_object request, usec_t time_max)
{
    msgpack_object seed = object_get(request, "seed");
    db->author = job->service ? AUTHOR_SERVICE : AUTHOR_USER;
    db->loan = (struct loan){ .job = job,
                              .started_at = clock_usec(),
                              .time_max = time_max,
                              .changes_before = sqlite3_total_changes64(db->handle),
                              .strides = job->entity ? BATCH_STEPS_MAX / STRIDE : UINT64_MAX,
                              .seed = object_is_nil(seed) ? job->time : object_uint(seed) };
    lent = db;
}

void loan_forget(const struct db *db)
{
    lent = lent == db ? nullptr : lent;
}
