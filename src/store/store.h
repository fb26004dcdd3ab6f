/* world.db: opening it, loading the world, and the pool of connections that serves it after that.
 * docs/format.md describes the file.
 *
 * Call everything here from one thread. Jobs run on the pool's threads: one writer, which makes
 * every write and checkpoint, in order, and several readers, which see the last save. */
#pragma once

#include "base/clock.h"
#include "base/frame.h"
#include "ecs/image.h"

#define STORE_FILE "world.db"

/* World time is a whole number of ticks after an epoch, so that it gathers no rounding. */
struct world_clock {
    uint64_t tick;
    uint64_t epoch_tick, epoch_nsec;
    double rate;
};

struct service_record {
    char *name, *wanted;
    char *subscriptions; /* Names, separated by spaces. */
    bool populated;
    void *progress;
    size_t progress_size;
};

/* What a save holds besides blocks. */
struct ledger {
    struct world_clock clock;
    uint64_t seed, sequence;
    struct service_record *services;
};

void ledger_cleanup(struct ledger *ledger);

struct store;

/* Opens the folder's world.db, or with `create` makes one if there is none. A file that is damaged,
 * foreign or too new is refused and left as it is. The caller holds the folder's lock. */
int store_open(struct store **out, const char *folder, bool create, struct error *err) MUST_CHECK;
/* Waits for the writer's jobs, and interrupts the readers'. Collect them all first. */
void store_close(struct store *s);

/* Matches the saved definitions with `schema`, and adds those that it lacks, so that their data is
 * kept. Fails if a change would lose data. Appends a line to `notes` for each difference. */
int store_match_schema(struct store *s, struct schema *schema, char ***notes, struct error *err)
    MUST_CHECK;
/* Fills an empty world of that schema. Blocks that match the file get STAMP_SAVED, and those that
 * the next save must rewrite get STAMP_LOADED. */
enum { STAMP_SAVED = 1, STAMP_LOADED };
int store_load(struct store *s, struct world *w, struct ledger *ledger, struct error *err)
    MUST_CHECK;

enum job_type {
    JOB_SAVE,
    JOB_QUERY, /* Read-only SQL. */
    JOB_SERVICE_SQL, /* May also write the services' tables. */
    JOB_MIGRATION,
    JOB_HASH,
};

/* The caller owns a job, and must leave it and what it points to alone until it is collected. */
struct store_job {
    enum job_type type;
    void (*done)(struct store_job *job); /* For the caller's use. */
    _Atomic bool cancelled;

    const struct image *image;
    const struct ledger *ledger;

    char *sql, *service;
    msgpack_object parameters; /* An array. */
    uint64_t migration;

    int status;
    struct error err;
    struct pack result; /* { columns, rows } or { hash, tick } */
    struct store_job *next;
};

void store_job_cleanup(struct store_job *job);

#define QUERY_TIME_MAX (30 * USEC_PER_SEC)
#define WRITE_TIME_MAX (10 * USEC_PER_SEC)
#define RESULT_SIZE_MAX (256 * MIB)

/* Starts the threads. They call `wake` when a job is ready to collect. */
int store_start(struct store *s, unsigned readers, void (*wake)(void *context), void *context,
                struct error *err) MUST_CHECK;
void store_submit(struct store *s, struct store_job *job);
/* A finished job, or NULL. */
struct store_job *store_collect(struct store *s);
/* Runs a job that only reads, now, on a store that was not started. */
void store_run(struct store *s, struct store_job *job);
