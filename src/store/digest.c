/* The hash of a save: the ids of its entities, every component's values, and its pending events. It
 * ignores the tick, the order of declarations, and whatever lies in rows that are not in use. */
#include <inttypes.h>
#include <math.h>

#include "base/hash.h"
#include "schema/builtin.h"
#include "store/db.h"

struct queued {
    uint64_t sequence, hash;
};

static int compare_queued(const void *a, const void *b)
{
    return ((const struct queued *)a)->sequence < ((const struct queued *)b)->sequence ? -1 : 1;
}

static void add_entities(void *state, uint32_t block, const struct slots_blob *blob)
{
    entity_t ids[BLOCK_ROWS];
    size_t count = 0;
    EACH_BIT (slot, blob->alive.words, BLOCK_ROWS)
        ids[count++] = entity_make(blob->generations[slot], block, slot);
    XXH3_128bits_update(state, ids, count * sizeof *ids);
}

/* Which NaN a calculation gives depends on the CPU, and on the order of the operands that the
 * compiler chose. So all count as one. */
static void unify_nans(const struct field *f, char *values, size_t size)
{
    for (char *at = values; f->type == TYPE_F32 && at < values + size; at += sizeof(float))
        if (isnan(*(float *)at))
            *(float *)at = NAN;
    for (char *at = values; f->type == TYPE_F64 && at < values + size; at += sizeof(double))
        if (isnan(*(double *)at))
            *(double *)at = NAN;
}

static int add_component(struct db *db, const struct component *component, XXH3_state_t *state,
                         struct error *err)
{
    SCOPED(statement) sqlite3_stmt *rows = nullptr;
    SCOPED(array) char *column = nullptr;
    struct block_row row;
    struct rows_blob blob;
    int r = blocks_select(db, &rows, db->saved.numbers[component->id], 0, BLOCKS - 1, err);
    while (r >= 0 && (r = blocks_next_rows(db, rows, component, &row, &blob, err)) > 0) {
        uint64_t head[] = { component->name_hash, row.block, row.size };
        XXH3_128bits_update(state, head, sizeof head);
        XXH3_128bits_update(state, &blob.present, sizeof blob.present);
        EACH (f, component->fields) {
            size_t size = (size_t)blob.count * f->size;
            ARRAY_CLEAR(column);
            unify_nans(f, bytes_add(&column, blob.columns[f - component->fields], size), size);
            XXH3_128bits_update(state, column, size);
        }
    }
    return r;
}

/* Neither where an event lies in its ring nor its sequence number is part of the world. Its order
 * among those of its type is. */
static int add_queue(struct db *db, const struct component *event, XXH3_state_t *state,
                     struct error *err)
{
    SCOPED(statement) sqlite3_stmt *rows = nullptr;
    SCOPED(array) struct queued *events = nullptr;
    struct block_row row;
    struct rows_blob blob;
    int r = blocks_select(db, &rows, db->saved.numbers[event->id], 0, BLOCKS - 1, err);
    while (r >= 0 && (r = blocks_next_rows(db, rows, event, &row, &blob, err)) > 0) {
        for (size_t i = 0; i < blob.count; i++) {
            struct queued queued = { .hash = event->name_hash };
            memcpy(&queued.sequence, blob.columns[QUEUED_SEQUENCE] + i * sizeof queued.sequence,
                   sizeof queued.sequence);
            for (ptrdiff_t f = QUEUED_TARGET; f < arrlen(event->fields); f++)
                queued.hash = XXH3_64bits_withSeed(blob.columns[f] + i * event->fields[f].size,
                                                   event->fields[f].size, queued.hash);
            arrput(events, queued);
        }
    }
    if (events)
        qsort(events, arrlenu(events), sizeof *events, compare_queued);
    EACH (queued, events)
        XXH3_128bits_update(state, &queued->hash, sizeof queued->hash);
    return r;
}

static int add_all(struct db *db, XXH3_state_t *state, struct error *err)
{
    SCOPED(strings) char **names = nullptr;
    int r = tables_refresh(db, err);
    EACH (component, db->saved.schema.components)
        arrput(names, xstrdup((*component)->name));
    strings_sort(names);
    if (r >= 0)
        r = blocks_each_slots(db, add_entities, state, err);
    EACH (name, names) {
        const struct component *component = schema_component(&db->saved.schema, *name, nullptr);
        if (r >= 0)
            r = (is_queue(component) ? add_queue : add_component)(db, component, state, err);
    }
    return MIN(r, 0);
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
    pack_map(result, nullptr);
    pack_text(result, "hash", text);
    pack_uint(result, "tick", (uint64_t)tick);
    pack_end(result);
    return 0;
}
