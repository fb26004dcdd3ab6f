/* Reading worldd_blocks. */
#include "store/db.h"

/* The library's own XXH3 uses the widest vectors that the CPU has. */
#include <xxhash.h>
#ifdef HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#endif

uint64_t block_checksum(int64_t key, const void *data, size_t size)
{
    return XXH3_64bits_withSeed(data, size, (uint64_t)key);
}

int blocks_select(struct db *db, sqlite3_stmt **statement, int64_t number, uint32_t first,
                  uint32_t last, struct error *err)
{
    static const char sql[] = "SELECT key, checksum, data FROM main.worldd_blocks "
                              "WHERE key BETWEEN ? AND ? ORDER BY key";
    int r = *statement ? 0 : db_prepare(db, sql, statement, err);
    if (r < 0)
        return r;
    sqlite3_reset(*statement);
    sqlite3_bind_int64(*statement, 1, block_key(number, first));
    sqlite3_bind_int64(*statement, 2, block_key(number, last));
    return 0;
}

static int next_block(struct db *db, sqlite3_stmt *statement, const char *owner,
                      struct block_row *row, struct error *err)
{
    int r = db_step(db, statement, err);
    if (r <= 0)
        return r;
    int64_t key = sqlite3_column_int64(statement, 0);
    row->block = (uint32_t)(key & (BLOCKS - 1));
    row->data = sqlite3_column_blob(statement, 2);
    row->size = (size_t)sqlite3_column_bytes(statement, 2);
    if (!row->data ||
        block_checksum(key, row->data, row->size) != (uint64_t)sqlite3_column_int64(statement, 1))
        return error_code(
            db_damaged(db, err, "block %u of %s fails its checksum", row->block, owner));
    return 1;
}

int blocks_next_slots(struct db *db, sqlite3_stmt *statement, struct block_row *row,
                      struct slots_blob *blob, struct error *err)
{
    int r = next_block(db, statement, "the entities", row, err);
    if (r > 0 && (!row->block || !slots_blob_open(blob, row->data, row->size)))
        return error_code(db_damaged(db, err, "block %u of the entities is malformed", row->block));
    return r;
}

int blocks_each_slots(struct db *db, slots_visitor *visit, void *context, struct error *err)
{
    SCOPED(statement) sqlite3_stmt *rows = nullptr;
    struct block_row row;
    struct slots_blob blob;
    int count = 0, r = blocks_select(db, &rows, SLOTS_NUMBER, 0, BLOCKS - 1, err);
    for (; r >= 0 && (r = blocks_next_slots(db, rows, &row, &blob, err)) > 0; count++)
        visit(context, row.block, &blob);
    return r < 0 ? r : count;
}

int blocks_next_rows(struct db *db, sqlite3_stmt *statement, const struct component *component,
                     struct block_row *row, struct rows_blob *blob, struct error *err)
{
    int r = next_block(db, statement, component->name, row, err);
    if (r > 0 && !rows_blob_open(blob, component, row->data, row->size))
        return error_code(db_damaged(db, err, "block %u of %s does not fit its definition",
                                     row->block, component->name));
    return r;
}
