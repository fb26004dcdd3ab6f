/* Components as read-only virtual tables over the saved blobs. */
#include <inttypes.h>

#include "base/json.h"
#include "base/text.h"
#include "store/db.h"

struct source {
    struct db *db;
    const struct component *component;
};

struct table_handle {
    sqlite3_vtab base;
    struct source source;
};

struct cursor_handle {
    sqlite3_vtab_cursor base;
    struct source source;
    sqlite3_stmt *blocks, *slots;
    uint32_t block, row, index; /* `index` counts the block's present rows before `row`. */
    bool ended, single;
    uint32_t slots_block; /* Whose generations are loaded, or 0. */
    struct rows_blob rows;
    struct slots_blob generations;
};

static bool has_entity_column(const struct component *component)
{
    return (component->sort != SORT_RESOURCE && !is_queue(component)) || !component->fields;
}

static int table_connect(sqlite3 *handle, void *context, int count, const char *const *arguments,
                         sqlite3_vtab **out, char **message)
{
    const struct source *source = context;
    (void)count, (void)arguments, (void)message;
    struct text_buffer buffer;
    FILE *sql = text_open(&buffer);
    bool entity = has_entity_column(source->component);
    fprintf(sql, "CREATE TABLE x(%s", entity ? "entity INTEGER" : "");
    EACH (f, source->component->fields)
        fprintf(sql, "%s\"%s\" %s", entity || f > source->component->fields ? ", " : "", f->name,
                f->length ? "TEXT" : type_infos[f->type].sql_name);
    fputc(')', sql);
    SCOPED(memory) char *declaration = text_close(&buffer);
    int code = sqlite3_declare_vtab(handle, declaration);
    if (code != SQLITE_OK)
        return code;
    sqlite3_vtab_config(handle, SQLITE_VTAB_INNOCUOUS);
    struct table_handle *table = xcalloc(1, sizeof *table);
    table->source = *source;
    *out = &table->base;
    return SQLITE_OK;
}

static int table_disconnect(sqlite3_vtab *table)
{
    free(table);
    return SQLITE_OK;
}

/* SQLite checks the constraint again, so the lookup only has to find the slot. */
static int table_plan(sqlite3_vtab *table, sqlite3_index_info *info)
{
    const struct component *component = ((struct table_handle *)table)->source.component;
    info->estimatedRows = component->sort == SORT_RESOURCE ? 1 : 100000;
    for (int i = 0;
         component->sort != SORT_RESOURCE && !is_queue(component) && i < info->nConstraint; i++) {
        const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
        if (constraint->usable && constraint->iColumn == 0 &&
            constraint->op == SQLITE_INDEX_CONSTRAINT_EQ) {
            info->aConstraintUsage[i].argvIndex = 1;
            info->estimatedRows = 1;
            break;
        }
    }
    info->estimatedCost = (double)info->estimatedRows;
    return SQLITE_OK;
}

static int cursor_open(sqlite3_vtab *table, sqlite3_vtab_cursor **out)
{
    struct cursor_handle *c = xcalloc(1, sizeof *c);
    c->source = ((struct table_handle *)table)->source;
    *out = &c->base;
    return SQLITE_OK;
}

static int cursor_close(sqlite3_vtab_cursor *base)
{
    struct cursor_handle *c = (struct cursor_handle *)base;
    sqlite3_finalize(c->blocks);
    sqlite3_finalize(c->slots);
    free(c);
    return SQLITE_OK;
}

static int cursor_fail(struct cursor_handle *c, const struct error *err)
{
    if (sqlite3_errcode(c->source.db->handle) == SQLITE_INTERRUPT)
        return SQLITE_INTERRUPT;
    sqlite3_free(c->base.pVtab->zErrMsg);
    c->base.pVtab->zErrMsg = sqlite3_mprintf("%s", err->message);
    return SQLITE_ERROR;
}

static int next_block(struct cursor_handle *c)
{
    struct block_row row = {};
    struct error err;
    int r = blocks_next_rows(c->source.db, c->blocks, c->source.component, &row, &c->rows, &err);
    c->ended = r <= 0;
    c->block = r > 0 ? row.block : 0;
    c->row = bit_find(c->rows.present.words, 0, BLOCK_ROWS, true);
    c->index = 0;
    return r < 0 ? cursor_fail(c, &err) : SQLITE_OK;
}

static int seek_blocks(struct cursor_handle *c, uint32_t first, uint32_t last)
{
    struct error err;
    struct db *db = c->source.db;
    if (blocks_select(db, &c->blocks, db->saved.numbers[c->source.component->id], first, last,
                      &err) < 0)
        return cursor_fail(c, &err);
    return next_block(c);
}

/* A join looks up entities of one block after another, so the block is kept. */
static int seek_entity(struct cursor_handle *c, entity_t e)
{
    uint32_t block = entity_block(e);
    int code = block && block == c->block ? SQLITE_OK : seek_blocks(c, block, block);
    c->row = entity_row(e);
    c->ended = !c->block || !bit_get(c->rows.present.words, c->row);
    c->index = (uint32_t)__builtin_popcountll(c->rows.present.words[c->row / 64] &
                                              (((uint64_t)1 << c->row % 64) - 1));
    for (uint32_t word = 0; word < c->row / 64; word++)
        c->index += (uint32_t)__builtin_popcountll(c->rows.present.words[word]);
    return code;
}

static int cursor_filter(sqlite3_vtab_cursor *base, int plan, const char *name, int count,
                         sqlite3_value **values)
{
    struct cursor_handle *c = (struct cursor_handle *)base;
    (void)plan, (void)name;
    c->single = count;
    if (!count)
        return seek_blocks(c, 0, BLOCKS - 1);
    sqlite3_value_numeric_type(values[0]);
    return seek_entity(c, (entity_t)sqlite3_value_int64(values[0]));
}

static int cursor_next(sqlite3_vtab_cursor *base)
{
    struct cursor_handle *c = (struct cursor_handle *)base;
    c->ended = c->single;
    if (c->single)
        return SQLITE_OK;
    if (++c->index == c->rows.count)
        return next_block(c);
    c->row = bit_find(c->rows.present.words, c->row + 1, BLOCK_ROWS, true);
    return SQLITE_OK;
}

static int cursor_ended(sqlite3_vtab_cursor *base)
{
    return ((struct cursor_handle *)base)->ended;
}

static int result_entity(struct cursor_handle *c, sqlite3_context *context)
{
    struct error err;
    struct block_row row;
    struct db *db = c->source.db;
    if (c->slots_block != c->block) {
        int r = blocks_select(db, &c->slots, SLOTS_NUMBER, c->block, c->block, &err);
        if (r >= 0 && (r = blocks_next_slots(db, c->slots, &row, &c->generations, &err)) == 0)
            r = db_damaged(db, &err, "block %u of the entities is missing", c->block);
        if (r < 0)
            return cursor_fail(c, &err);
        c->slots_block = c->block;
    }
    sqlite3_result_int64(
        context, (int64_t)entity_make(c->generations.generations[c->row], c->block, c->row));
    return SQLITE_OK;
}

static void result_array(sqlite3_context *context, const struct field *f, const void *value)
{
    struct text_buffer buffer;
    FILE *out = text_open(&buffer);
    for (uint32_t i = 0; i < f->length; i++) {
        fputc(i ? ',' : '[', out);
        json_write(out, field_load(f, value, i));
    }
    fputc(']', out);
    sqlite3_result_text(context, text_close(&buffer), -1, free);
}

static void result_scalar(sqlite3_context *context, msgpack_object value)
{
    if (value.type == MSGPACK_OBJECT_STR)
        sqlite3_result_text(context, value.via.str.ptr, (int)value.via.str.size, SQLITE_TRANSIENT);
    else if (value.type == MSGPACK_OBJECT_BOOLEAN)
        sqlite3_result_int(context, value.via.boolean);
    else if (object_is_real(value))
        sqlite3_result_double(context, value.via.f64);
    else if (object_uint(value) >
             INT64_MAX) /* SQL's integers are signed, and a real would round. */
        sqlite3_result_text(context, xasprintf("%" PRIu64, value.via.u64), -1, free);
    else if (!object_is_nil(value))
        sqlite3_result_int64(context, value.via.i64);
}

static int cursor_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
    struct cursor_handle *c = (struct cursor_handle *)base;
    column -= has_entity_column(c->source.component);
    if (column < 0)
        return result_entity(c, context);
    const struct field *f = &c->source.component->fields[column];
    const char *value = c->rows.columns[column] + (size_t)c->index * f->size;
    if (f->length)
        result_array(context, f, value);
    else
        result_scalar(context, field_load(f, value, 0));
    return SQLITE_OK;
}

static int cursor_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    const struct cursor_handle *c = (struct cursor_handle *)base;
    *rowid = (int64_t)entity_make(0, c->block, c->row);
    return SQLITE_OK;
}

/* With no xCreate, each module is by itself a table of the same name. */
static const sqlite3_module module = {
    .xConnect = table_connect,
    .xBestIndex = table_plan,
    .xDisconnect = table_disconnect,
    .xOpen = cursor_open,
    .xClose = cursor_close,
    .xFilter = cursor_filter,
    .xNext = cursor_next,
    .xEof = cursor_ended,
    .xColumn = cursor_column,
    .xRowid = cursor_rowid,
};

int tables_refresh(struct db *db, struct error *err)
{
    int64_t version;
    int r = db_integer(db, "SELECT schema_version FROM worldd_world", &version, err);
    if (r < 0 || version == db->schema_version)
        return r;
    db_forget_lent(db);
    db->schema_version = -1;
    EACH (component, db->saved.schema.components)
        sqlite3_create_module(db->handle, (*component)->name, nullptr, nullptr);
    saved_schema_cleanup(&db->saved);
    if ((r = saved_schema_read(db, &db->saved, err)) < 0)
        return r;
    EACH (component, db->saved.schema.components) {
        struct source *source = xmemdup(&(struct source){ db, *component }, sizeof *source);
        if (sqlite3_create_module_v2(db->handle, (*component)->name, &module, source, free) !=
            SQLITE_OK)
            return db_error(db, err);
    }
    db->schema_version = version;
    return 0;
}
