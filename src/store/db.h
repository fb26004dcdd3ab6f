/* What the parts of the store share. A struct db belongs to one thread at a time. */
#pragma once

#include <pthread.h>
#include <sqlite3.h>

#include "store/store.h"

/* worldd_blocks' key is the component's number in the file, then the block. */
enum { BLOCK_KEY_BITS = 14, SLOTS_NUMBER = 0 };
_Static_assert(1 << BLOCK_KEY_BITS == BLOCKS, "a key has room for every block");

/* Whose statements a connection is running. */
enum author { AUTHOR_WORLDD, AUTHOR_OTHER };

/* The components that the file holds. */
struct saved_schema {
    struct schema schema;
    int64_t *numbers; /* By component id. */
};

struct db {
    sqlite3 *handle;
    const char *path;
    enum author author;
    const char *denied; /* Why the authorizer last refused. */
    const struct store_job *job;
    const _Atomic bool *closing;
    usec_t deadline;

    /* The virtual tables, which follow worldd_components. */
    struct saved_schema saved;
    int64_t schema_version;
};

/* How a component of the running schema is stored. */
struct placement {
    int64_t number;
    const struct component *saved; /* NULL if it is new. */
    const struct field **sources; /* For each field, the saved one. */
    bool changed; /* Its blobs and definition must be rewritten. */
    char *name, *definition;
};

struct queue {
    struct store_job *first, *last;
    pthread_cond_t filled;
};

struct pool_thread {
    struct store *store;
    struct db *db;
    struct queue *queue;
    pthread_t thread;
};

struct store {
    char *path;
    struct db writer;
    struct saved_schema saved;
    struct placement *placements; /* By component id. */
    bool schema_unsaved;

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
/* Returns 1 for a row and 0 at the end. */
int db_step(struct db *db, sqlite3_stmt *statement, struct error *err) MUST_CHECK;
/* Steps a statement that returns nothing, and resets it. */
int db_run(struct db *db, sqlite3_stmt *statement, struct error *err) MUST_CHECK;
/* The first column of the first row, or 0. */
int db_integer(struct db *db, const char *sql, int64_t *value, struct error *err) MUST_CHECK;
/* Commits if `status` is no error and rolls back otherwise. Returns the outcome. */
int db_finish(struct db *db, int status, struct error *err) MUST_CHECK;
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

/* The jobs: save.c, query.c and digest.c. A reader returns -EROFS for what needs the writer. */
int save_run(struct store *s, const struct store_job *job, struct error *err) MUST_CHECK;
int sql_run(struct db *db, struct store_job *job, struct error *err) MUST_CHECK;
int migration_run(struct db *db, const struct store_job *job, struct error *err) MUST_CHECK;
int digest_run(struct db *db, struct pack *result, struct error *err) MUST_CHECK;

/* tables.c: makes each saved component a virtual table. Call it inside a transaction. */
int tables_refresh(struct db *db, struct error *err) MUST_CHECK;

/* open.c: until this, nothing has written to the file. */
int writer_prepare(struct store *s, struct error *err) MUST_CHECK;

/* pool.c */
void pool_stop(struct store *s);
