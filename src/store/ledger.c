/* Writes and reads what a save holds besides blocks. */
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
    arrfree(ledger->batches);
    EACH (job, ledger->loaded_batches)
        store_job_cleanup(job);
    arrfree(ledger->loaded_batches);
    arrfree(ledger->keys);
    EACH (memo, ledger->memos) {
        free(memo->key);
        arrfree(memo->value);
    }
    arrfree(ledger->memos);
}

static int save_services(struct db *db, const struct ledger *ledger, struct error *err)
{
    SCOPED(cached) sqlite3_stmt *put = nullptr;
    int r = ledger->services
                ? db_cached(db, "REPLACE INTO worldd_services VALUES (?, ?, ?, ?, ?)", &put, err)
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
    SCOPED(cached) sqlite3_stmt *put = nullptr;
    int r = db_cached(db,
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

static void bind_bytes(sqlite3_stmt *statement, int at, const char *bytes)
{
    sqlite3_bind_blob64(statement, at, bytes, arrlenu(bytes), SQLITE_STATIC);
}

/* A query may be running on a reader, so its result is not looked at. */
static int save_batches(struct db *db, const struct ledger *ledger, struct error *err)
{
    SCOPED(cached) sqlite3_stmt *put = nullptr;
    /* Without the condition, even an empty table's page is written. */
    int r = db_do(db, "DELETE FROM worldd_batches WHERE entity", err);
    if (r >= 0)
        r = db_cached(db, "INSERT INTO worldd_batches VALUES (?, ?, ?, ?)", &put, err);
    EACH (batch, r < 0 ? nullptr : ledger->batches) {
        const struct store_job *job = *batch;
        sqlite3_bind_int64(put, 1, (int64_t)job->entity);
        sqlite3_bind_text(put, 2, job->service, -1, SQLITE_STATIC);
        bind_bytes(put, 3, job->request.data);
        bind_bytes(put, 4, job->type == JOB_BATCH ? job->result.data : nullptr);
        if ((r = db_run(db, put, err)) < 0)
            break;
    }
    return r;
}

static int save_keys(struct db *db, const struct ledger *ledger, struct error *err)
{
    SCOPED(cached) sqlite3_stmt *put = nullptr;
    SCOPED(cached) sqlite3_stmt *drop = nullptr;
    if (!arrlen(ledger->keys))
        return 0;
    int r = db_cached(db, "REPLACE INTO worldd_keys VALUES (?, ?, ?)", &put, err);
    if (r < 0 || (r = db_cached(db, "DELETE FROM worldd_keys WHERE number <= ?", &drop, err)) < 0)
        return r;
    sqlite3_bind_int64(drop, 1, (int64_t)ledger->keys_forgotten);
    sqlite3_bind_int64(put, 1, (int64_t)ledger->keys_written);
    sqlite3_bind_int64(put, 2,
                       (int64_t)block_checksum((int64_t)ledger->keys_written, ledger->keys,
                                               arrlenu(ledger->keys)));
    bind_bytes(put, 3, ledger->keys);
    r = db_run(db, drop, err);
    return r < 0 ? r : db_run(db, put, err);
}

static int64_t memo_checksum(const struct memo *memo)
{
    return (int64_t)block_checksum((int64_t)block_checksum(0, memo->key, strlen(memo->key)),
                                   memo->value, arrlenu(memo->value));
}

static int save_memo(struct db *db, const struct memo *memo, struct error *err)
{
    SCOPED(cached) sqlite3_stmt *put = nullptr;
    int r = db_cached(db,
                      memo->value ? "REPLACE INTO worldd_memos VALUES (?, ?, ?)"
                                  : "DELETE FROM worldd_memos WHERE key = ?",
                      &put, err);
    if (r < 0)
        return r;
    sqlite3_bind_text(put, 1, memo->key, -1, SQLITE_STATIC);
    if (memo->value) {
        sqlite3_bind_int64(put, 2, memo_checksum(memo));
        bind_bytes(put, 3, memo->value);
    }
    return db_run(db, put, err);
}

int ledger_write(struct db *db, const struct ledger *ledger, uint64_t blocks, struct error *err)
{
    int r = save_services(db, ledger, err);
    EACH (memo, ledger->memos)
        r = r < 0 ? r : save_memo(db, memo, err);
    if (r < 0 || (r = save_batches(db, ledger, err)) < 0 || (r = save_keys(db, ledger, err)) < 0)
        return r;
    return save_header(db, ledger, blocks, err);
}

static int load_services(struct db *db, struct ledger *ledger, struct error *err)
{
    SCOPED(statement) sqlite3_stmt *rows = nullptr;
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
    SCOPED(statement) sqlite3_stmt *row = nullptr;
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

static void append_column(char **bytes, sqlite3_stmt *row, int column)
{
    const void *data = sqlite3_column_blob(row, column);
    size_t size = (size_t)sqlite3_column_bytes(row, column);
    bytes_add(bytes, data, size);
}

static int load_batches(struct db *db, struct ledger *ledger, struct error *err)
{
    SCOPED(statement) sqlite3_stmt *rows = nullptr;
    int r = db_prepare(
        db, "SELECT entity, service, request, outcome FROM worldd_batches ORDER BY rowid", &rows,
        err);
    while (r >= 0 && (r = db_step(db, rows, err)) > 0) {
        const char *service = (const char *)sqlite3_column_text(rows, 1);
        struct store_job *job = memset(arraddnptr(ledger->loaded_batches, 1), 0, sizeof *job);
        job->entity = (uint64_t)sqlite3_column_int64(rows, 0);
        job->service = xstrdup(service ? service : "");
        append_column(&job->request.data, rows, 2);
        append_column(&job->result.data, rows, 3);
        job->type = job->result.data ? JOB_BATCH : JOB_QUERY;
    }
    return r;
}

static int load_keys(struct db *db, struct ledger *ledger, struct error *err)
{
    SCOPED(statement) sqlite3_stmt *rows = nullptr;
    int r = db_prepare(db, "SELECT number, checksum, data FROM worldd_keys ORDER BY number", &rows,
                       err);
    while (r >= 0 && (r = db_step(db, rows, err)) > 0) {
        size_t before = arrlenu(ledger->keys);
        int64_t number = sqlite3_column_int64(rows, 0);
        append_column(&ledger->keys, rows, 2);
        if (!ledger->keys ||
            block_checksum(number, ledger->keys + before, arrlenu(ledger->keys) - before) !=
                (uint64_t)sqlite3_column_int64(rows, 1))
            return db_damaged(db, err, "its idempotency keys fail their checksum");
        ledger->keys_written = (uint64_t)number;
    }
    return r;
}

static int load_memos(struct db *db, struct ledger *ledger, struct error *err)
{
    SCOPED(statement) sqlite3_stmt *rows = nullptr;
    int r =
        db_prepare(db, "SELECT key, checksum, value FROM worldd_memos ORDER BY key", &rows, err);
    while (r >= 0 && (r = db_step(db, rows, err)) > 0) {
        const char *key = (const char *)sqlite3_column_text(rows, 0);
        arrput(ledger->memos, ((struct memo){ xstrdup(key ? key : ""), nullptr }));
        struct memo *memo = &arrlast(ledger->memos);
        append_column(&memo->value, rows, 2);
        if (!memo->value || memo_checksum(memo) != sqlite3_column_int64(rows, 1))
            return db_damaged(db, err, "a row of worldd_memos fails its checksum");
    }
    return r;
}

int ledger_read(struct db *db, struct ledger *ledger, uint64_t *blocks, struct error *err)
{
    int r = load_header(db, ledger, blocks, err);
    if (r < 0 || (r = load_services(db, ledger, err)) < 0 ||
        (r = load_batches(db, ledger, err)) < 0 || (r = load_memos(db, ledger, err)) < 0)
        return r;
    return load_keys(db, ledger, err);
}
