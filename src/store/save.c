/* Writes one save, and commits it with the batches that came before it. Writer thread only. */
#include <fcntl.h>

#include "store/db.h"

/* The disk is set to work after each such part of a save, so that the final sync has little left.
 */
constexpr uint64_t WRITE_BEHIND = 4 * MIB;

/* Unlike the database's, the log's descriptors hold no locks. */
static void write_behind(const struct store *s)
{
    SCOPED(memory) char *path = xasprintf("%s-wal", s->path);
    SCOPED(fd) int log = open(path, O_RDONLY | O_CLOEXEC);
    sync_file_range(log, 0, 0, SYNC_FILE_RANGE_WRITE);
}

static int save_definitions(struct store *s, struct error *err)
{
    struct db *db = &s->writer;
    SCOPED(statement) sqlite3_stmt *put = nullptr;
    SCOPED(statement) sqlite3_stmt *drop = nullptr;
    int r = db_exec(db,
                    "DELETE FROM worldd_components;"
                    "UPDATE worldd_world SET schema_version = schema_version + 1",
                    err);
    if (r < 0 ||
        (r = db_prepare(db, "INSERT INTO worldd_components VALUES (?, ?, ?, ?)", &put, err)) < 0)
        return r;
    r = db_prepare(db, "DELETE FROM worldd_blocks WHERE key BETWEEN ? AND ?", &drop, err);
    EACH (placement, s->placements) {
        const char *text = placement->definition;
        sqlite3_bind_int64(put, 1, placement->number);
        sqlite3_bind_text(put, 2, placement->name, -1, SQLITE_STATIC);
        sqlite3_bind_text(put, 3, text, -1, SQLITE_STATIC);
        sqlite3_bind_int64(put, 4, (int64_t)block_checksum(placement->number, text, strlen(text)));
        if (r >= 0)
            r = db_run(db, put, err);
        if (r >= 0 && placement->dropped_blocks) {
            sqlite3_bind_int64(drop, 1, block_key(placement->number, 0));
            sqlite3_bind_int64(drop, 2, block_key(placement->number, BLOCKS - 1));
            r = db_run(db, drop, err);
        }
    }
    return r;
}

static int save_blocks(struct store *s, const struct image *image, struct error *err)
{
    struct db *db = &s->writer;
    SCOPED(cached) sqlite3_stmt *put = nullptr;
    SCOPED(cached) sqlite3_stmt *drop = nullptr;
    /* An update of the same size overwrites in place, and skips the pages that are unchanged. */
    int r = db_cached(db,
                      "INSERT INTO worldd_blocks VALUES (?1, ?2, ?3) "
                      "ON CONFLICT (key) DO UPDATE SET checksum = ?2, data = ?3",
                      &put, err);
    if (r >= 0)
        r = db_cached(db, "DELETE FROM worldd_blocks WHERE key = ?", &drop, err);
    EACH (blob, image->blobs) {
        if (r < 0)
            break;
        int64_t number =
            blob->component == BLOB_SLOTS ? SLOTS_NUMBER : s->placements[blob->component].number;
        int64_t key = block_key(number, blob->block);
        sqlite3_stmt *statement = blob->size ? put : drop;
        sqlite3_bind_int64(statement, 1, key);
        if (blob->size) {
            const char *data = image->data + blob->offset;
            sqlite3_bind_int64(put, 2, (int64_t)block_checksum(key, data, blob->size));
            sqlite3_bind_blob64(put, 3, data, blob->size, SQLITE_STATIC);
        }
        r = db_run(db, statement, err);
        if ((blob->offset + blob->size) / WRITE_BEHIND != blob->offset / WRITE_BEHIND)
            write_behind(s);
    }
    return r;
}

static int check_in_place(struct store *s, struct error *err)
{
    int moved = 0;
    sqlite3_file_control(s->writer.handle, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return moved ? error_set(err, -ENOENT, "%s has been deleted or moved; put it back", s->path)
                 : 0;
}

int save_run(struct store *s, const struct store_job *job, struct error *err)
{
    struct db *db = &s->writer;
    int r = batches_catch_up(s, err);
    if (r < 0)
        return r;
    if (s->schema_unsaved)
        r = save_definitions(s, err);
    if (r >= 0)
        r = save_blocks(s, job->image, err);
    if (r >= 0)
        r = ledger_write(db, job->ledger, job->image->total, err);
    r = db_finish(db, r < 0 ? r : check_in_place(s, err), err);
    s->schema_unsaved &= r < 0;
    batches_settle(s, r >= 0);
    return r;
}
