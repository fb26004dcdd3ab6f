/* Writes one save as one transaction. Writer thread only. */
#include "store/db.h"

static int save_definitions(struct store *s, struct error *err)
{
    struct db *db = &s->writer;
    SCOPED(statement) sqlite3_stmt *put = NULL;
    int r = db_exec(db,
                    "DELETE FROM worldd_components;"
                    "UPDATE worldd_world SET schema_version = schema_version + 1",
                    err);
    if (r >= 0)
        r = db_prepare(db, "INSERT INTO worldd_components VALUES (?, ?, ?, ?)", &put, err);
    EACH (placement, s->placements) {
        if (r < 0)
            break;
        const char *text = placement->definition;
        sqlite3_bind_int64(put, 1, placement->number);
        sqlite3_bind_text(put, 2, placement->name, -1, SQLITE_STATIC);
        sqlite3_bind_text(put, 3, text, -1, SQLITE_STATIC);
        sqlite3_bind_int64(put, 4, (int64_t)block_checksum(placement->number, text, strlen(text)));
        r = db_run(db, put, err);
    }
    return r;
}

static int save_blocks(struct store *s, const struct image *image, struct error *err)
{
    struct db *db = &s->writer;
    SCOPED(statement) sqlite3_stmt *put = NULL;
    SCOPED(statement) sqlite3_stmt *drop = NULL;
    /* An update of the same size overwrites in place, and skips the pages that are unchanged. */
    int r = db_prepare(db,
                       "INSERT INTO worldd_blocks VALUES (?1, ?2, ?3) "
                       "ON CONFLICT (key) DO UPDATE SET checksum = ?2, data = ?3",
                       &put, err);
    if (r >= 0)
        r = db_prepare(db, "DELETE FROM worldd_blocks WHERE key = ?", &drop, err);
    EACH (blob, image->blobs) {
        if (r < 0)
            break;
        int64_t number =
            blob->component == BLOB_SLOTS ? SLOTS_NUMBER : s->placements[blob->component].number;
        int64_t key = number << BLOCK_KEY_BITS | blob->block;
        sqlite3_stmt *statement = blob->size ? put : drop;
        sqlite3_bind_int64(statement, 1, key);
        if (blob->size) {
            const char *data = image->data + blob->offset;
            sqlite3_bind_int64(put, 2, (int64_t)block_checksum(key, data, blob->size));
            sqlite3_bind_blob64(put, 3, data, blob->size, SQLITE_STATIC);
        }
        r = db_run(db, statement, err);
    }
    return r;
}

static int save_services(struct db *db, const struct ledger *ledger, struct error *err)
{
    SCOPED(statement) sqlite3_stmt *put = NULL;
    int r = ledger->services
                ? db_prepare(db, "REPLACE INTO worldd_services VALUES (?, ?, ?, ?, ?)", &put, err)
                : 0;
    EACH (record, ledger->services) {
        if (r < 0)
            break;
        sqlite3_bind_text(put, 1, record->name, -1, SQLITE_STATIC);
        sqlite3_bind_text(put, 2, record->wanted, -1, SQLITE_STATIC);
        sqlite3_bind_int(put, 3, record->populated);
        sqlite3_bind_text(put, 5, record->subscriptions, -1, SQLITE_STATIC);
        sqlite3_bind_blob64(put, 4, record->progress, record->progress_size, SQLITE_STATIC);
        r = db_run(db, put, err);
    }
    return r;
}

static int save_header(struct db *db, const struct ledger *ledger, uint64_t blocks,
                       struct error *err)
{
    SCOPED(statement) sqlite3_stmt *put = NULL;
    int r =
        db_prepare(db,
                   "UPDATE worldd_world SET tick = ?, epoch_tick = ?, epoch_nsec = ?, rate = ?, "
                   "seed = ?, blocks = ?, sequence = ?",
                   &put, err);
    if (r < 0)
        return r;
    sqlite3_bind_int64(put, 1, (int64_t)ledger->clock.tick);
    sqlite3_bind_int64(put, 2, (int64_t)ledger->clock.epoch_tick);
    sqlite3_bind_int64(put, 3, (int64_t)ledger->clock.epoch_nsec);
    sqlite3_bind_double(put, 4, ledger->clock.rate);
    sqlite3_bind_int64(put, 5, (int64_t)ledger->seed);
    sqlite3_bind_int64(put, 6, (int64_t)blocks);
    sqlite3_bind_int64(put, 7, (int64_t)ledger->sequence);
    return db_run(db, put, err);
}

int save_run(struct store *s, const struct store_job *job, struct error *err)
{
    struct db *db = &s->writer;
    int r = db_exec(db, "BEGIN IMMEDIATE", err);
    if (r >= 0 && s->schema_unsaved)
        r = save_definitions(s, err);
    if (r >= 0)
        r = save_blocks(s, job->image, err);
    if (r >= 0)
        r = save_services(db, job->ledger, err);
    if (r >= 0)
        r = save_header(db, job->ledger, job->image->total, err);
    int moved = 0;
    sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    if (r >= 0 && moved)
        r = error_set(err, -ENOENT, "%s has been deleted or moved; put it back", s->path);
    r = db_finish(db, r, err);
    if (r >= 0)
        s->schema_unsaved = false;
    return r;
}
