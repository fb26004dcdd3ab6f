/* The hash of a save: the ids of its entities, and every component's values. It ignores the tick,
 * the order of declarations, and whatever lies in rows that are not in use. */
#include <inttypes.h>

#include "base/hash.h"
#include "store/db.h"

static int add_entities(struct db *db, XXH3_state_t *state, struct error *err)
{
    SCOPED(statement) sqlite3_stmt *rows = NULL;
    struct block_row row;
    struct slots_blob blob;
    int r = blocks_select(db, &rows, SLOTS_NUMBER, 0, BLOCKS - 1, err);
    while (r >= 0 && (r = blocks_next_slots(db, rows, &row, &blob, err)) > 0) {
        entity_t ids[BLOCK_ROWS];
        size_t count = 0;
        EACH_BIT (slot, blob.alive.words, BLOCK_ROWS)
            ids[count++] = entity_make(blob.generations[slot], row.block, slot);
        XXH3_128bits_update(state, ids, count * sizeof *ids);
    }
    return r;
}

static int add_component(struct db *db, const struct component *component, XXH3_state_t *state,
                         struct error *err)
{
    SCOPED(statement) sqlite3_stmt *rows = NULL;
    struct block_row row;
    struct rows_blob blob;
    int r = blocks_select(db, &rows, db->saved.numbers[component->id], 0, BLOCKS - 1, err);
    while (r >= 0 && (r = blocks_next_rows(db, rows, component, &row, &blob, err)) > 0) {
        uint64_t head[] = { component->name_hash, row.block, row.size };
        XXH3_128bits_update(state, head, sizeof head);
        XXH3_128bits_update(state, row.data, row.size);
    }
    return r;
}

static int add_all(struct db *db, XXH3_state_t *state, struct error *err)
{
    SCOPED(strings) char **names = NULL;
    int r = tables_refresh(db, err);
    EACH (component, db->saved.schema.components)
        arrput(names, xstrdup((*component)->name));
    strings_sort(names);
    if (r >= 0)
        r = add_entities(db, state, err);
    EACH (name, names)
        if (r >= 0)
            r = add_component(db, schema_component(&db->saved.schema, *name, NULL), state, err);
    return r;
}

int digest_run(struct db *db, struct pack *result, struct error *err)
{
    XXH3_state_t state;
    int64_t tick = 0;
    XXH3_128bits_reset(&state);
    int r = db_exec(db, "BEGIN", err);
    if (r >= 0)
        r = db_integer(db, "SELECT tick FROM worldd_world", &tick, err);
    if (r >= 0)
        r = add_all(db, &state, err);
    if ((r = db_finish(db, r, err)) < 0)
        return r;

    XXH128_hash_t hash = XXH3_128bits_digest(&state);
    SCOPED(memory) char *text = xasprintf("%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    pack_map(result, NULL);
    pack_text(result, "hash", text);
    pack_uint(result, "tick", (uint64_t)tick);
    pack_end(result);
    return 0;
}
