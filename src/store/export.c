/* Writes a save's entities as JSON Lines, or as CSV for each component. docs/data.md has both. */
#include <inttypes.h>

#include "base/csv.h"
#include "base/file.h"
#include "base/gauge.h"
#include "base/json.h"
#include "base/text.h"
#include "store/db.h"

/* One component, read in step with the entities. */
struct reader {
    const struct component *component;
    sqlite3_stmt *blocks;
    bool more;
    struct block_row row;
    struct rows_blob blob;
    uint32_t index; /* Of the next row in the blob. */
    FILE *csv;
};

struct export {
    struct db *db;
    FILE *out;
    struct reader *readers;
    const struct ledger *ledger;
    struct export_counts *counts;
};

static void export_cleanup(struct export *x)
{
    EACH (reader, x->readers) {
        sqlite3_finalize(reader->blocks);
        if (reader->csv)
            fclose(reader->csv);
    }
    arrfree(x->readers);
}

static int next_block(struct export *x, struct reader *reader, struct error *err)
{
    int r = blocks_next_rows(x->db, reader->blocks, reader->component, &reader->row, &reader->blob,
                             err);
    reader->more = r > 0;
    reader->index = 0;
    return r;
}

static bool has_row(const struct reader *reader, entity_t e)
{
    return reader->more && reader->row.block == entity_block(e) &&
           bit_get(reader->blob.present.words, entity_row(e));
}

static const char *value_of(const struct reader *reader, const struct field *f)
{
    return reader->blob.columns[f - reader->component->fields] + (size_t)reader->index * f->size;
}

/* Many readers of JSON take a large integer for a real, and "-0" for an integer. */
static void write_scalar(FILE *out, msgpack_object value)
{
    bool real = object_is_real(value);
    if (real && value.via.u64 == (uint64_t)1 << 63)
        fputs("-0.0", out);
    else if (object_uint(value) > (uint64_t)1 << 53)
        fprintf(out, "\"%" PRIu64 "\"", value.via.u64);
    else if (value.type == MSGPACK_OBJECT_NEGATIVE_INTEGER && value.via.i64 < -((int64_t)1 << 53))
        fprintf(out, "\"%" PRId64 "\"", value.via.i64);
    else
        json_write(out, value);
}

static void write_fields(FILE *out, const struct reader *reader)
{
    fprintf(out, "\"%s\":{", reader->component->name);
    EACH (f, reader->component->fields) {
        fputs_unlocked(f == reader->component->fields ? "\"" : ",\"", out);
        fputs_unlocked(f->name, out);
        fputs_unlocked(f->length ? "\":[" : "\":", out);
        for (uint32_t i = 0; i < field_elements(f); i++) {
            fputs_unlocked(i ? "," : "", out);
            write_scalar(out, field_load(f, value_of(reader, f), i));
        }
        fputs_unlocked(f->length ? "]" : "", out);
    }
    putc_unlocked('}', out);
}

static const char *service_of(const struct export *x, uint64_t realm)
{
    EACH (record, realm ? x->ledger->services : nullptr)
        if (realm_of(record->name) == realm)
            return record->name;
    return nullptr;
}

/* SQL on its way, and dead letters, make sense only beside the world's tables. */
static bool is_left_out(const struct export *x, entity_t e, uint64_t realm)
{
    bool left_out = realm && (!x->out || !service_of(x, realm));
    EACH (reader, realm ? x->readers : nullptr)
        left_out |= text_after(reader->component->name, "worldd_") && has_row(reader, e);
    return left_out;
}

static int compare_memos(const void *key, const void *memo)
{
    return strcmp(key, ((const struct memo *)memo)->key);
}

static void write_player(const struct export *x, entity_t e)
{
    struct label key;
    struct error unreadable;
    SCOPED(frame) struct frame name = {};
    snprintf(key.text, sizeof key.text, MEMO_OWNER "%" PRIu64, e);
    const struct memo *memo =
        bsearch(key.text, x->ledger->memos, arrlenu(x->ledger->memos), sizeof *memo, compare_memos);
    if (memo && frame_parse(memo->value, arrlenu(memo->value), &name, &unreadable) > 0) {
        fputs(",\"player\":", x->out);
        json_write(x->out, name.root);
    }
}

static void write_line(struct export *x, entity_t e, uint64_t realm)
{
    const char *service = service_of(x, realm), *separator = "";
    if (e)
        fprintf(x->out, "{\"entity\":%" PRIu64, e);
    else
        fputs("{\"entity\":\"world\"", x->out);
    if (service) {
        fputs(",\"service\":", x->out);
        json_write(x->out, object_from_string(service));
    }
    if (x->ledger->memos)
        write_player(x, e);
    fputs(",\"components\":{", x->out);
    EACH (reader, x->readers) {
        if (has_row(reader, e)) {
            fputs(separator, x->out);
            write_fields(x->out, reader);
            separator = ",";
        }
    }
    fputs("}}\n", x->out);
}

static void write_csv_row(const struct reader *reader, entity_t e)
{
    if (e)
        fprintf(reader->csv, "%" PRIu64, e);
    else
        fputs("world", reader->csv);
    EACH (f, reader->component->fields) {
        putc_unlocked(',', reader->csv);
        if (!f->length) {
            csv_write_cell(reader->csv, field_load(f, value_of(reader, f), 0));
            continue;
        }
        struct text_buffer buffer;
        FILE *cell = text_open(&buffer);
        fputc('[', cell);
        field_print(f, value_of(reader, f), cell);
        fputc(']', cell);
        SCOPED(memory) char *text = text_close(&buffer);
        csv_write_cell(reader->csv, object_from_string(text));
    }
    putc_unlocked('\n', reader->csv);
}

static int write_block(struct export *x, uint32_t block, const struct slots_blob *slots,
                       struct error *err)
{
    uint64_t realm = kind_realm(slots->kind);
    EACH_BIT (row, slots->alive.words, BLOCK_ROWS) {
        entity_t e = entity_make(slots->generations[row], block, row);
        bool wanted = !is_left_out(x, e, realm);
        *(wanted ? &x->counts->entities : &x->counts->left_out) += block != 0;
        if (wanted && x->out)
            write_line(x, e, realm);
        EACH (reader, x->readers) {
            if (reader->csv && has_row(reader, e))
                write_csv_row(reader, e);
            reader->index += has_row(reader, e);
        }
    }
    int r = 0;
    EACH (reader, x->readers)
        if (r >= 0 && reader->more && reader->row.block == block)
            r = next_block(x, reader, err);
    return r >= 0 && x->out && ferror(x->out) ? error_errno(err, "cannot write the export") : r;
}

static int open_csv(struct reader *reader, const char *folder, struct error *err)
{
    SCOPED(memory) char *path = xasprintf("%s/%s.csv", folder, reader->component->name);
    if (!(reader->csv = fopen(path, "wxe")))
        return error_errno(err, "cannot create %s", path);
    fputs("entity", reader->csv);
    EACH (f, reader->component->fields)
        fprintf(reader->csv, ",%s", f->name);
    fputc('\n', reader->csv);
    return 0;
}

static int open_readers(struct export *x, const char *folder, struct error *err)
{
    int r = 0;
    EACH (component, x->db->saved.schema.components) {
        if (r < 0 || is_queue(*component))
            continue;
        arrput(x->readers, ((struct reader){ .component = *component }));
        struct reader *reader = &arrlast(x->readers);
        r = blocks_select(x->db, &reader->blocks, x->db->saved.numbers[(*component)->id], 0,
                          BLOCKS - 1, err);
        if (r >= 0)
            r = next_block(x, reader, err);
        if (r >= 0 && folder && !is_private(*component))
            r = open_csv(reader, folder, err);
    }
    return r;
}

static int write_all(struct export *x, const char *folder, struct error *err)
{
    SCOPED(statement) sqlite3_stmt *blocks = nullptr;
    SCOPED(gauge) struct gauge gauge = {};
    struct slots_blob slots = { .alive = mask_first };
    struct block_row row = {};
    int64_t last;
    int r = db_integer(x->db, "SELECT max(key) FROM worldd_blocks WHERE key < 16384", &last, err);
    if (r < 0 || (r = open_readers(x, folder, err)) < 0 ||
        (r = blocks_select(x->db, &blocks, SLOTS_NUMBER, 0, BLOCKS - 1, err)) < 0)
        return r;
    while ((r = write_block(x, row.block, &slots, err)) >= 0 &&
           (r = blocks_next_slots(x->db, blocks, &row, &slots, err)) > 0)
        if (!gauge_show(&gauge, "Exporting", row.block, (uint64_t)last))
            return error_set(err, -EINTR, "interrupted");
    EACH (reader, r < 0 ? nullptr : x->readers)
        if (reader->csv && (ferror(reader->csv) | fclose(TAKE(reader->csv))))
            return error_errno(err, "cannot write %s.csv", reader->component->name);
    return r;
}

static int export_save(struct db *db, FILE *out, const char *folder, struct export_counts *counts,
                       struct error *err)
{
    SCOPED(ledger) struct ledger ledger = {};
    SCOPED(export) struct export x = { db, out, nullptr, &ledger, counts };
    uint64_t blocks;
    int r = tables_refresh(db, err);
    if (r < 0 || (r = ledger_read(db, &ledger, &blocks, err)) < 0)
        return r;
    counts->tick = ledger.clock.tick;
    if (out)
        fprintf(out, "{\"worldd\":1,\"tick\":%" PRIu64 ",\"time_nsec\":\"%" PRIu64 "\"}\n",
                ledger.clock.tick, tick_time_nsec(&ledger.clock, ledger.clock.tick));
    r = write_all(&x, folder, err);
    return r >= 0 && out && fflush(out) != 0 ? error_errno(err, "cannot write the export") : r;
}

int store_export(struct store *s, FILE *out, const char *folder, struct export_counts *counts,
                 struct error *err)
{
    int r = db_do(&s->writer, "BEGIN", err);
    return r < 0 ? r
                 : db_finish(&s->writer, export_save(&s->writer, out, folder, counts, err), err);
}
