/* world.db: opening it, loading the world, and the pool of connections that serves it after that.
 * docs/format.md describes the file.
 *
 * Call everything here from one thread. Jobs run on the pool's threads: one writer, which makes
 * every write and checkpoint, in order, and several readers, which see the last save. */
#pragma once

#include <stdio.h>

#include "base/clock.h"
#include "base/frame.h"
#include "ecs/image.h"

#define STORE_FILE "world.db"

struct service_record {
    char *name, *wanted;
    char *subscriptions; /* Names, separated by spaces. */
    bool populated;
    void *progress;
    size_t progress_size;
};

#define MEMO_OWNER "owner/" /* Followed by an entity, it holds the name of its player. */

/* A msgpack value that the daemon keeps under a name, as a growable array of bytes. */
struct memo {
    char *key, *value;
};

/* What a save holds besides blocks. */
struct ledger {
    struct world_clock clock;
    uint64_t seed, sequence;
    struct service_record *services;
    /* The SQL whose outcome is not in the world yet: to save, and as it was loaded. */
    const struct store_job **batches;
    struct store_job *loaded_batches;
    /* Idempotency keys, as a growable array of bytes: the new ones to save, or all that were
     * loaded. The counts are of all time. */
    char *keys;
    uint64_t keys_written, keys_forgotten;
    struct memo *memos; /* Those that have changed, with no value if they are gone; or all. */
};

void ledger_cleanup(struct ledger *ledger);

struct store;

enum store_mode { STORE_READ, STORE_WRITE, STORE_CREATE };

/* Opens the world.db in a folder, or with STORE_READ also a backup. A file that is damaged, foreign
 * or too new is refused and left as it is. To write, the caller must hold the folder's lock. */
int store_open(struct store **out, const char *place, enum store_mode mode, struct error *err)
    MUST_CHECK;
/* Waits for a save, and interrupts queries and batches. Collect them all first. */
void store_close(struct store *s);
void store_cleanup(struct store **s);

/* Starts as {}, or with `allow_loss`. */
struct schema_report {
    bool allow_loss;
    char **notes; /* A line for each difference that loses nothing. */
    char **losses;
};

void schema_report_cleanup(struct schema_report *report);

/* Matches the saved definitions with `schema`, and adds those that it lacks, so that their data is
 * kept. Fails with -EPERM if there are losses that are not allowed. Once for each store. */
int store_match_schema(struct store *s, struct schema *schema, struct schema_report *report,
                       struct error *err) MUST_CHECK;
/* Makes later saves follow the match that `side`, a store of the same file, has made. No save may
 * be running. */
void store_adopt_match(struct store *s, struct store *side);
/* Fills an empty world of that schema. Blocks that match the file get STAMP_SAVED, and those that
 * the next save must rewrite get STAMP_LOADED. */
enum { STAMP_SAVED = 1, STAMP_LOADED };
int store_load(struct store *s, struct world *w, struct ledger *ledger, struct error *err)
    MUST_CHECK;

enum job_type {
    JOB_SAVE,
    JOB_HASH,
    JOB_QUERY, /* On the last save. It fails with -EROFS if it would write. */
    /* All or nothing, and part of the next save. It is collected as soon as it has run, and is not
     * if saves keep failing. Unless it failed, its request must last until a later save works. */
    JOB_BATCH,
};

/* The caller owns a job, and must leave it and what it points to alone until it is collected. */
struct store_job {
    enum job_type type;
    void (*done)(struct store_job *job); /* For the caller's use. */
    _Atomic bool cancelled;

    const struct image *image;
    const struct ledger *ledger;

    /* { statements: [[sql, [parameter]]], seed } or { migration, script }. It is not trusted. */
    struct pack request;
    char *service; /* Null for a user's query. */
    uint64_t entity; /* What stands for it in the world, if it comes from a turn. */
    usec_t time; /* What it sees as now. */

    int status;
    struct error err;
    /* { columns, rows, changes, rowid } or { hash, tick }; for a service also { error }. */
    struct pack result;
    struct store_job *next;
};

void store_job_cleanup(struct store_job *job);

constexpr usec_t QUERY_TIME_MAX = 30 * USEC_PER_SEC;
constexpr usec_t WRITE_TIME_MAX = 10 * USEC_PER_SEC;
constexpr uint64_t RESULT_SIZE_MAX = 256 * MIB;
/* For what comes from a turn. */
constexpr uint64_t OUTCOME_SIZE_MAX = MIB;
enum { BATCH_STEPS_MAX = 20000000 };

struct pool_figures {
    _Atomic uint64_t readers_busy, reads_waiting, reads, replays, log_pages;
    _Atomic uint64_t statements_prepared, statements_reused;
};

#define STORE_PAGE_SIZE 8192

/* Starts the threads. They call `wake` when a job is ready to collect. */
int store_start(struct store *s, unsigned readers, void (*wake)(void *context), void *context,
                struct error *err) MUST_CHECK;
void store_submit(struct store *s, struct store_job *job);
/* A finished job, or null. */
struct store_job *store_collect(struct store *s);
const struct pool_figures *store_figures(const struct store *s);

/* The rest is for a store that was not started, and blocks. */

/* Runs any job but a batch, and returns its status. */
int store_run(struct store *s, struct store_job *job);
/* What store_load does not check: indexes, foreign keys and a backup's files. */
int store_check(struct store *s, struct error *err) MUST_CHECK;

struct backup {
    const char *file, *units;
    /* Unless null, the *.schema files are set aside for these and the save's own definitions. */
    const char *prefabs;

    uint64_t files;
    struct pack digest; /* As from JOB_HASH. */
};

/* Each appears whole or not at all, and overwrites nothing. */
int store_backup(struct store *s, struct backup *backup, struct error *err) MUST_CHECK;
int store_restore(struct store *s, const char *folder, struct error *err) MUST_CHECK;

struct export_counts {
    uint64_t tick, entities, left_out;
};

/* Writes JSON Lines to `out`, or else CSV files into `folder`. */
int store_export(struct store *s, FILE *out, const char *folder, struct export_counts *counts,
                 struct error *err) MUST_CHECK;
