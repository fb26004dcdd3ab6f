/* Reads the last save into an empty world. */
#include <inttypes.h>

#include "ecs/queue.h"
#include "store/db.h"

void ledger_cleanup(struct ledger *ledger)
{
    EACH (record, ledger->services) {
        free(record->name);
        free(record->wanted);
        free(record->subscriptions);
        free(record->progress);
    }
    arrfree(ledger->services);
}

static int check_structure(struct db *db, struct error *err)
{
    SCOPED(statement) sqlite3_stmt *check = NULL;
    int r = db_prepare(db, "PRAGMA quick_check(1)", &check, err);
    if (r < 0 || (r = db_step(db, check, err)) < 0)
        return r;
    const char *verdict = r ? (const char *)sqlite3_column_text(check, 0) : NULL;
    if (verdict && same(verdict, "ok"))
        return 0;
    const char *detail = verdict ? strrchr(verdict, '\n') : NULL;
    return db_damaged(db, err, "%s",
                      detail    ? detail + 1
                      : verdict ? verdict
                                : "it cannot be checked");
}

static int load_services(struct db *db, struct ledger *ledger, struct error *err)
{
    SCOPED(statement) sqlite3_stmt *rows = NULL;
    int r = db_prepare(
        db, "SELECT name, wanted, populated, progress, subscriptions FROM worldd_services", &rows,
        err);
    while (r >= 0 && (r = db_step(db, rows, err)) > 0) {
        const char *name = (const char *)sqlite3_column_text(rows, 0);
        const char *wanted = (const char *)sqlite3_column_text(rows, 1);
        const void *progress = sqlite3_column_blob(rows, 3);
        size_t size = (size_t)sqlite3_column_bytes(rows, 3);
        const char *subscriptions = (const char *)sqlite3_column_text(rows, 4);
        if (!name || !wanted || !subscriptions)
            return db_damaged(db, err, "a service's record is incomplete");
        struct service_record record = { xstrdup(name),
                                         xstrdup(wanted),
                                         xstrdup(subscriptions),
                                         sqlite3_column_int(rows, 2),
                                         xmemdup(size ? progress : "", size),
                                         size };
        arrput(ledger->services, record);
    }
    return r;
}

static int load_header(struct db *db, struct ledger *ledger, uint64_t *blocks, struct error *err)
{
    SCOPED(statement) sqlite3_stmt *row = NULL;
    int r = db_prepare(
        db, "SELECT tick, epoch_tick, epoch_nsec, rate, seed, blocks, sequence FROM worldd_world",
        &row, err);
    if (r < 0 || (r = db_step(db, row, err)) <= 0)
        return r < 0 ? r : db_damaged(db, err, "worldd_world is empty");
    ledger->clock = (struct world_clock){
        .tick = (uint64_t)sqlite3_column_int64(row, 0),
        .epoch_tick = (uint64_t)sqlite3_column_int64(row, 1),
        .epoch_nsec = (uint64_t)sqlite3_column_int64(row, 2),
        .rate = sqlite3_column_double(row, 3),
    };
    ledger->seed = (uint64_t)sqlite3_column_int64(row, 4);
    ledger->sequence = (uint64_t)sqlite3_column_int64(row, 6);
    *blocks = (uint64_t)sqlite3_column_int64(row, 5);
    if (ledger->clock.epoch_tick > ledger->clock.tick ||
        (ledger->clock.tick && !(ledger->clock.rate > 0)))
        return db_damaged(db, err, "the world's clock is impossible");
    return 0;
}

static int load_slots(struct db *db, struct world *w, uint64_t *loaded, struct error *err)
{
    SCOPED(statement) sqlite3_stmt *rows = NULL;
    struct block_row row;
    struct slots_blob blob;
    int r = blocks_select(db, &rows, SLOTS_NUMBER, 0, BLOCKS - 1, err);
    while (r >= 0 && (r = blocks_next_slots(db, rows, &row, &blob, err)) > 0) {
        image_load_slots(w, row.block, &blob, STAMP_SAVED);
        ++*loaded;
    }
    return r;
}

static int load_component(struct db *db, struct world *w, const struct component *component,
                          const struct placement *placement, uint64_t *loaded, struct error *err)
{
    SCOPED(statement) sqlite3_stmt *rows = NULL;
    struct block_row row;
    struct rows_blob blob;
    int r = blocks_select(db, &rows, placement->number, 0, BLOCKS - 1, err);
    while (r >= 0 && (r = blocks_next_rows(db, rows, placement->saved, &row, &blob, err)) > 0) {
        r = image_load_rows(w, component, row.block, &blob, placement->saved, placement->sources,
                            placement->changed ? STAMP_LOADED : STAMP_SAVED, err);
        if (r == -EBADMSG)
            return db_damaged(db, err, "block %u of %s: %s", row.block, component->name,
                              err->message);
        ++*loaded;
    }
    return r;
}

static int load_all(struct store *s, struct world *w, struct ledger *ledger, struct error *err)
{
    struct db *db = &s->writer;
    uint64_t expected = 0, loaded = 0;
    int r = check_structure(db, err);
    if (r < 0 || (r = load_header(db, ledger, &expected, err)) < 0 ||
        (r = load_services(db, ledger, err)) < 0)
        return r;
    r = load_slots(db, w, &loaded, err);
    EACH (component, w->schema->components) {
        const struct placement *placement = &s->placements[(*component)->id];
        if (r >= 0 && placement->saved)
            r = load_component(db, w, *component, placement, &loaded, err);
        if (r >= 0 && is_queue(*component) && !queue_recover(w, *component))
            return db_damaged(db, err, "the pending %s events are out of order",
                              (*component)->name);
    }
    if (r >= 0 && loaded != expected)
        return db_damaged(db, err, "it has %" PRIu64 " blocks, and its last save had %" PRIu64,
                          loaded, expected);
    return r;
}

int store_load(struct store *s, struct world *w, struct ledger *ledger, struct error *err)
{
    int r = db_exec(&s->writer, "BEGIN", err);
    return r < 0 ? r : db_finish(&s->writer, load_all(s, w, ledger, err), err);
}
