/* Creating, checking and closing world.db. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "store/db.h"

#define APPLICATION_ID 1467116644 /* "Wrld" */
#define FORMAT_VERSION 1
#define TEXT_OF(number) #number
#define PRAGMA(name, macro) "PRAGMA " #name " = " TEXT_OF(macro) ";"
#define IDENTIFY PRAGMA(application_id, APPLICATION_ID) PRAGMA(user_version, FORMAT_VERSION)

/* clang-format off */
static const char create_sql[] =
    PRAGMA(page_size, STORE_PAGE_SIZE) "PRAGMA synchronous = FULL; BEGIN;" IDENTIFY
    "CREATE TABLE worldd_world (tick INTEGER NOT NULL, epoch_tick INTEGER NOT NULL,"
    "  epoch_nsec INTEGER NOT NULL, rate REAL NOT NULL, seed INTEGER NOT NULL,"
    "  blocks INTEGER NOT NULL, schema_version INTEGER NOT NULL, sequence INTEGER NOT NULL);"
    "INSERT INTO worldd_world VALUES (0, 0, 0, 0, 0, 0, 0, 0);"
    "CREATE TABLE worldd_components (number INTEGER PRIMARY KEY, name TEXT NOT NULL,"
    "  definition TEXT NOT NULL, checksum INTEGER NOT NULL);"
    "CREATE TABLE worldd_blocks (key INTEGER PRIMARY KEY, checksum INTEGER NOT NULL,"
    "  data BLOB NOT NULL);"
    "CREATE TABLE worldd_services (name TEXT PRIMARY KEY, wanted TEXT NOT NULL,"
    "  populated INTEGER NOT NULL, progress BLOB NOT NULL, subscriptions TEXT NOT NULL)"
    "  WITHOUT ROWID;"
    "CREATE TABLE worldd_migrations (service TEXT NOT NULL, number INTEGER NOT NULL,"
    "  checksum INTEGER NOT NULL, PRIMARY KEY (service, number)) WITHOUT ROWID;"
    "CREATE TABLE worldd_batches (entity INTEGER NOT NULL, service TEXT NOT NULL,"
    "  request BLOB NOT NULL, outcome BLOB);"
    "CREATE TABLE worldd_keys (number INTEGER PRIMARY KEY, checksum INTEGER NOT NULL,"
    "  data BLOB NOT NULL);"
    "CREATE TABLE worldd_memos (key TEXT PRIMARY KEY, checksum INTEGER NOT NULL,"
    "  value BLOB NOT NULL);"
    "COMMIT;";
/* clang-format on */

/* Only FULL is durable in WAL mode. */
static const char writer_sql[] = "PRAGMA journal_mode = WAL;"
                                 "PRAGMA synchronous = FULL;"
                                 "PRAGMA secure_delete = OFF;"
                                 "PRAGMA foreign_keys = ON;"
                                 "PRAGMA journal_size_limit = 67108864;";

/* The file appears whole or not at all, so an empty world.db is always a damaged one. */
static int create_file(const char *folder, const char *path, struct error *err)
{
    SCOPED(memory) char *log = xasprintf("%s-wal", path);
    SCOPED(memory) char *draft = xasprintf("%s.new", path);
    SCOPED(memory) char *journal = xasprintf("%s.new-journal", path);
    if (file_exists(log))
        return error_set(err, -EBADMSG,
                         "%s is missing, though %s is there; put it back, or remove both "
                         "to start a new world",
                         path, log);
    unlink(draft);
    unlink(journal);

    struct db db;
    int r = db_open(&db, draft, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, err);
    if (r >= 0)
        r = db_exec(&db, create_sql, err);
    db_close(&db);
    if (r >= 0 && file_rename_new(draft, path) < 0)
        return error_errno(err, "cannot create %s", path);
    return r < 0 ? r : folder_sync(folder, err);
}

static int check_file(struct db *db, struct error *err)
{
    int64_t id, version;
    int r = db_integer(db, "PRAGMA application_id", &id, err);
    if (r < 0 || (r = db_integer(db, "PRAGMA user_version", &version, err)) < 0)
        return r;
    if (id != APPLICATION_ID)
        return db_damaged(db, err, "it is not a worldd database");
    if (version != FORMAT_VERSION)
        return error_set(err, -ENOTSUP,
                         "%s has format %" PRId64 ", and this worldd reads format %d; "
                         "upgrade worldd",
                         db->path, version, FORMAT_VERSION);
    return 0;
}

int store_open(struct store **out, const char *place, enum store_mode mode, struct error *err)
{
    struct store *s = xcalloc(1, sizeof *s);
    struct stat status;
    bool backup = mode == STORE_READ && stat(place, &status) == 0 && S_ISREG(status.st_mode);
    s->path = backup ? xstrdup(place) : path_join(place, STORE_FILE);
    int r = 0;
    if (!file_exists(s->path))
        r = mode == STORE_CREATE ? create_file(place, s->path, err)
                                 : error_errno(err, "%s", file_exists(place) ? s->path : place);
    /* SQLite would delete the log of an empty file. */
    if (r >= 0 && stat(s->path, &status) == 0 && status.st_size == 0)
        r = db_damaged(&(struct db){ .path = s->path }, err, "it is empty");
    if (r >= 0)
        r = db_open(&s->writer, s->path,
                    mode == STORE_READ ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE, err);
    if (r >= 0)
        r = check_file(&s->writer, err);
    if (r >= 0)
        r = saved_schema_read(&s->writer, &s->saved, err);
    if (r < 0) {
        store_close(s);
        return r;
    }
    *out = s;
    return 0;
}

int writer_prepare(struct store *s, struct error *err)
{
    sqlite3_db_config(s->writer.handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
    int r = db_exec(&s->writer, writer_sql, err);
    /* Readers cannot create the log, and this first read does. */
    return r < 0 ? r : db_exec(&s->writer, "SELECT 1 FROM worldd_world", err);
}

void store_close(struct store *s)
{
    if (!s)
        return;
    pool_stop(s);
    db_close(&s->writer);
    match_cleanup(s);
    arrfree(s->unsaved);
    free(s->path);
    free(s);
}

void store_cleanup(struct store **s)
{
    store_close(*s);
}
