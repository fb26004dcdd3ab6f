/* What the parts of the store share. A struct db belongs to one thread at a time. */
#pragma once

#include <pthread.h>
#include <sqlite3.h>

#include "store/store.h"

/* worldd_blocks' key is the component's number in the file, then the block. */
enum { BLOCK_KEY_BITS = 14, SLOTS_NUMBER = 0 };
static_assert(1 << BLOCK_KEY_BITS == BLOCKS, "a key has room for every block");

/* Whose statements a connection is running. */
enum author { AUTHOR_WORLDD, AUTHOR_USER, AUTHOR_SERVICE, AUTHOR_COUNT };

#define OWN_TABLES \
    "'worldd_world', 'worldd_components', 'worldd_blocks', 'worldd_services', " \
    "'worldd_migrations', 'worldd_batches', 'worldd_keys', 'worldd_memos'"

/* The components that the file holds. */
struct saved_schema {
    struct schema schema;
    int64_t *numbers; /* By component id. */
};

struct db {
    sqlite3 *handle;
    const char *path;
    enum author author;
    struct loan {
        const struct store_job *job;
        const char *denied; /* Why the authorizer last refused. */
        usec_t started_at, time_max;
        uint64_t strides; /* What is left of its steps. */
        uint64_t seed, draws;
        int64_t changes_before;
    } loan;
    const _Atomic bool *closing;
    struct pool_figures *figures; /* Or null. */
    struct statement_entry {
        char *key;
        sqlite3_stmt *value;
    } *cache[AUTHOR_COUNT];

    /* The virtual tables, which follow worldd_components. */
    struct saved_schema saved;
    int64_t schema_version;
};

/* How a component of the running schema is stored. */
struct placement {
    int64_t number;
    const struct component *saved; /* Null if it is new. */
    const struct field **sources; /* For each field, the saved one. */
    bool changed; /* Its blobs and definition must be rewritten. */
    int64_t dropped_blocks; /* Saved ones that are of no use to it. */
    char *name, *definition;
};

struct queue {
    struct store_job *first, *last;
    pthread_cond_t filled;
};

struct pool_thread {
    struct store *store;
    struct db *db;
    pthread_t thread;
};

struct store {
    char *path;
    struct db writer;
    struct saved_schema saved;
    struct placement *placements; /* By component id. */
    bool schema_unsaved;

    /* The batches since the last save that have not failed. The first `answered` have an outcome,
     * and the open transaction holds the first `applied`. */
    struct store_job **unsaved;
    size_t answered, applied;
    bool stalled;
    int64_t checked_version; /* Of SQLite's schema, when its names were last checked. */
    struct pool_figures figures;

    pthread_mutex_t lock;
    struct queue writes, reads, finished;
    struct pool_thread *threads;
    _Atomic bool closing;
    void (*wake)(void *context);
    void *wake_context;
};

/* db.c */
int db_open(struct db *db, const char *path, int flags, struct error *err) MUST_CHECK;
void db_close(struct db *db);
/* The connection's last error, naming the file. */
int db_error(const struct db *db, struct error *err);
int db_damaged(const struct db *db, struct error *err, const char *format, ...) PRINTF(3, 4);
int db_exec(struct db *db, const char *sql, struct error *err) MUST_CHECK;
int db_prepare(struct db *db, const char *sql, sqlite3_stmt **statement, struct error *err)
    MUST_CHECK;
/* The same from the cache. Hold it with SCOPED(cached), which resets it. */
int db_cached(struct db *db, const char *sql, sqlite3_stmt **statement, struct error *err)
    MUST_CHECK;
void cached_cleanup(sqlite3_stmt **statement);
/* The present author's cache. */
sqlite3_stmt *db_recall(struct db *db, const char *sql);
void db_remember(struct db *db, const char *sql, sqlite3_stmt *statement);
void db_forget_lent(struct db *db);
/* Runs one cached statement. */
int db_do(struct db *db, const char *sql, struct error *err) MUST_CHECK;
/* Returns 1 for a row and 0 at the end. */
int db_step(struct db *db, sqlite3_stmt *statement, struct error *err) MUST_CHECK;
/* Steps a statement that returns nothing, and resets it. */
int db_run(struct db *db, sqlite3_stmt *statement, struct error *err) MUST_CHECK;
/* The first column of the first row, or 0. */
int db_integer(struct db *db, const char *sql, int64_t *value, struct error *err) MUST_CHECK;
/* Commits if `status` is no error and rolls back otherwise. Returns the outcome. */
int db_finish(struct db *db, int status, struct error *err);
void statement_cleanup(sqlite3_stmt **statement);

/* blocks.c */
struct block_row {
    uint32_t block;
    const void *data;
    size_t size;
};

uint64_t block_checksum(int64_t key, const void *data, size_t size);
/* Selects a component's blocks from `first` to `last`, in order. */
int blocks_select(struct db *db, sqlite3_stmt **statement, int64_t number, uint32_t first,
                  uint32_t last, struct error *err) MUST_CHECK;
/* These return 1 with the next block, verified, or 0 at the end. A rows_blob lasts until the next.
 */
int blocks_next_slots(struct db *db, sqlite3_stmt *statement, struct block_row *row,
                      struct slots_blob *blob, struct error *err) MUST_CHECK;
int blocks_next_rows(struct db *db, sqlite3_stmt *statement, const struct component *component,
                     struct block_row *row, struct rows_blob *blob, struct error *err) MUST_CHECK;

/* definitions.c */
int saved_schema_read(struct db *db, struct saved_schema *saved, struct error *err) MUST_CHECK;
void saved_schema_cleanup(struct saved_schema *saved);
void match_cleanup(struct store *s);

/* ledger.c */
int ledger_write(struct db *db, const struct ledger *ledger, uint64_t blocks, struct error *err)
    MUST_CHECK;
int ledger_read(struct db *db, struct ledger *ledger, uint64_t *blocks, struct error *err)
    MUST_CHECK;

/* loan.c */
const char *loan_vfs(void);
void loan_install(struct db *db);
/* Rows changed since it was lent. */
int64_t loan_changes(const struct db *db);
void loan_forget(const struct db *db);
/* Lasts until `author` is set back. With no limit on time there is none on steps. */
void db_lend(struct db *db, const struct store_job *job, msgpack_object request, usec_t time_max);

/* statement.c, on a connection that is lent. -EIO and -EBADMSG are no fault of the statement's. */
int statements_run(struct db *db, msgpack_object statements, struct pack *result, struct error *err)
    MUST_CHECK;
int script_run(struct db *db, const char *sql, struct error *err) MUST_CHECK;

/* migrations.c. The first returns 1 if it has yet to run, and 0 if it has. */
int migration_due(struct db *db, const struct store_job *job, msgpack_object request,
                  struct error *err) MUST_CHECK;
int migration_note(struct db *db, const struct store_job *job, msgpack_object request,
                   struct error *err) MUST_CHECK;

/* backup.c: writes a backup's files into the folder, or with null only checks them. Returns 1, or 0
 * for a save that is no backup. */
int backup_unpack(struct db *db, const char *folder, struct error *err) MUST_CHECK;

/* batches.c. Writer thread only. */
void batches_add(struct store *s, struct store_job *job);
/* Leaves a transaction open that holds every batch so far, or, on failure, none open. */
int batches_catch_up(struct store *s, struct error *err);
/* Says how that transaction ended. */
void batches_settle(struct store *s, bool saved);

/* The jobs: save.c, statement.c and digest.c. */
int save_run(struct store *s, const struct store_job *job, struct error *err) MUST_CHECK;
int query_run(struct db *db, struct store_job *job, struct error *err) MUST_CHECK;
int digest_run(struct db *db, struct pack *result, struct error *err) MUST_CHECK;

/* tables.c: makes each saved component a virtual table. Call it inside a transaction. */
int tables_refresh(struct db *db, struct error *err) MUST_CHECK;

/* open.c: until this, nothing has written to the file. */
int writer_prepare(struct store *s, struct error *err) MUST_CHECK;

/* pool.c */
/* Hands a job back. */
void pool_finish(struct store *s, struct store_job *job);
void pool_stop(struct store *s);

/* Visits every block of entities, and returns how many there are. */
typedef void slots_visitor(void *context, uint32_t block, const struct slots_blob *blob);
int blocks_each_slots(struct db *db, slots_visitor *visit, void *context, struct error *err)
    MUST_CHECK;

static inline int64_t block_key(int64_t number, uint32_t block)
{
    return number << BLOCK_KEY_BITS | block;
}
