/* Reads the last save into an empty world. */
#include <inttypes.h>

#include "ecs/queue.h"
#include "store/db.h"

/* `sql` gives "ok", or else the first fault. */
static int check_structure(struct db *db, const char *sql, struct error *err)
{
    SCOPED(statement) sqlite3_stmt *check = nullptr;
    int r = db_prepare(db, sql, &check, err);
    if (r < 0 || (r = db_step(db, check, err)) < 0)
        return r;
    const char *verdict = r ? (const char *)sqlite3_column_text(check, 0) : nullptr;
    if (verdict && same(verdict, "ok"))
        return 0;
    const char *detail = verdict ? strrchr(verdict, '\n') : nullptr;
    return db_damaged(db, err, "%s",
                      detail    ? detail + 1
                      : verdict ? verdict
                                : "it cannot be checked");
}

/* Loading reads all of worldd_blocks and its checksums anyway. sqlite_schema stands for the list of
 * free pages too. */
static int check_other_tables(struct db *db, struct error *err)
{
    SCOPED(statement) sqlite3_stmt *pragmas = nullptr;
    int r = db_prepare(db,
                       "SELECT printf('PRAGMA quick_check(\"%w\")', name) FROM (SELECT name FROM "
                       "sqlite_schema WHERE type = 'table' AND name != 'worldd_blocks' "
                       "UNION SELECT 'sqlite_schema')",
                       &pragmas, err);
    while (r >= 0 && (r = db_step(db, pragmas, err)) > 0)
        r = check_structure(db, (const char *)sqlite3_column_text(pragmas, 0), err);
    return r;
}

static void load_slots(void *w, uint32_t block, const struct slots_blob *blob)
{
    image_load_slots(w, block, blob, STAMP_SAVED);
}

static int load_component(struct db *db, struct world *w, const struct component *component,
                          const struct placement *placement, uint64_t *loaded, struct error *err)
{
    SCOPED(statement) sqlite3_stmt *rows = nullptr;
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
    int r = check_other_tables(db, err);
    if (r < 0 || (r = ledger_read(db, ledger, &expected, err)) < 0)
        return r;
    EACH (placement, s->placements)
        loaded += (uint64_t)placement->dropped_blocks;
    r = blocks_each_slots(db, load_slots, w, err);
    loaded += (uint64_t)MAX(r, 0);
    r = MIN(r, 0);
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

int store_check(struct store *s, struct error *err)
{
    int64_t orphans;
    int r = check_structure(&s->writer, "PRAGMA integrity_check(1)", err);
    if (r >= 0 && (r = backup_unpack(&s->writer, nullptr, err)) >= 0)
        r = db_integer(&s->writer, "SELECT count(*) FROM pragma_foreign_key_check", &orphans, err);
    /* That is a mistake in how a service declared a table, and no damage. */
    if (r == -EBADMSG && strstr(err->message, "foreign key mismatch"))
        return 0;
    return r >= 0 && orphans
               ? db_damaged(&s->writer, err, "%" PRId64 " rows of services break a foreign key",
                            orphans)
               : r;
}
