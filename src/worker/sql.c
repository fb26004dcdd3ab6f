/* SQL that blocks, and the values of all SQL. Workers have no connection: statements go to the
 * daemon's pool. */
#include <math.h>
#include <unistd.h>

#include "base/text.h"
#include "worker/worker.h"

void sql_release(wd *w)
{
    w->sql_serial++;
    EACH (memory, w->sql_memory)
        free(*memory);
    ARRAY_CLEAR(w->sql_memory);
}

msgpack_object value_object(wd_value value)
{
    uint32_t size = (uint32_t)MIN(value.size, CHANNEL_MESSAGE_MAX);
    switch (value.type) {
    case WD_INTEGER:
        return object_from_int(value.integer);
    case WD_REAL:
        return object_from_real(value.real);
    case WD_TEXT:
        return object_from_text(value.text, size);
    case WD_BLOB:
        return (msgpack_object){ MSGPACK_OBJECT_BIN, { .bin = { size, value.text } } };
    case WD_NULL:
        break;
    }
    return OBJECT_NIL;
}

static bool has_bytes(msgpack_object cell)
{
    return cell.type == MSGPACK_OBJECT_STR || cell.type == MSGPACK_OBJECT_BIN;
}

/* Bytes are copied to *text, so as to terminate them. */
static wd_value to_value(msgpack_object cell, char **text)
{
    wd_value value = { .type = WD_NULL, .real = object_real(cell), .text = "" };
    if (has_bytes(cell)) {
        value.type = cell.type == MSGPACK_OBJECT_STR ? WD_TEXT : WD_BLOB;
        value.size = cell.via.str.size;
        value.text = *text;
        if (value.size)
            memcpy(*text, cell.via.str.ptr, value.size);
        (*text)[value.size] = 0;
        *text += value.size + 1;
    } else if (cell.type == MSGPACK_OBJECT_FLOAT64) {
        value.type = WD_REAL;
        value.integer = fabs(value.real) < 0x1p63 ? (int64_t)value.real
                        : value.real < 0          ? INT64_MIN
                                                  : INT64_MAX;
    } else if (!object_is_nil(cell)) {
        value.type = WD_INTEGER;
        value.integer = cell.via.i64;
    }
    return value;
}

static void *keep(wd *w, void *memory)
{
    arrput(w->sql_memory, memory);
    return memory;
}

static wd_table read_table(wd *w, msgpack_object outcome)
{
    msgpack_object rows = object_get(outcome, "rows");
    size_t size = 0, columns = object_count(object_get(outcome, "columns"));
    const char **names = keep(w, xcalloc(columns + 1, sizeof *names));
    for (size_t column = 0; column < columns; column++)
        names[column] = keep(w, object_text(object_at(object_get(outcome, "columns"), column)));
    if (!object_count(rows))
        return (wd_table){ 0, columns, nullptr, names, w->sql_serial };
    EACH_ITEM (row, rows)
        EACH_ITEM (cell, *row)
            size += has_bytes(*cell) ? cell->via.str.size + 1 : 0;
    char *text = keep(w, xrealloc(nullptr, size));
    wd_value *cells = keep(w, xcalloc(object_count(rows) * columns, sizeof *cells)), *cell = cells;
    EACH_ITEM (row, rows)
        for (size_t column = 0; column < columns; column++)
            *cell++ = to_value(object_at(*row, column), &text);
    return (wd_table){ object_count(rows), columns, cells, names, w->sql_serial };
}

wd_result sql_result(wd *w, msgpack_object outcome, const char *error)
{
    char *told = object_text(object_get(outcome, "error"));
    return (wd_result){ told ? keep(w, told) : error, (int64_t)object_get_uint(outcome, "changes"),
                        object_get(outcome, "rowid").via.i64, read_table(w, outcome) };
}

void pack_statement(wd *w, struct pack *p, size_t count, const wd_value *values,
                    const char *function)
{
    if (!count || values[0].type != WD_TEXT)
        worker_fail(w, OUTCOME_REFUSED, "%s: the statement must be a string", function);
    pack_array(p, nullptr);
    pack_object(p, nullptr, value_object(values[0]));
    pack_array(p, nullptr);
    for (size_t i = 1; i < count; i++)
        pack_object(p, nullptr, value_object(values[i]));
    pack_end(p);
    pack_end(p);
}

static void need_blocking_hook(wd *w, const char *function)
{
    if (w->hook != HOOK_PROVISION && w->hook != HOOK_DEINIT)
        fail_wrong_hook(w, function,
                        "wd_provision or wd_deinit (in a turn, use wd_batch or wd_query)");
}

/* Closes and frees the request. */
static wd_result exchange(wd *w, struct pack *request)
{
    SCOPED(frame) struct frame reply = {};
    struct error closed;
    pack_end(request);
    bool fits = arrlenu(request->data) <= CHANNEL_MESSAGE_MAX;
    if (fits)
        channel_send(request);
    pack_cleanup(request);
    sql_release(w);
    if (!fits)
        return (wd_result){ .error = keep(w, xasprintf("the statement and its arguments exceed %s",
                                                       label_size(CHANNEL_MESSAGE_MAX).text)) };
    if (inbox_receive(&w->inbox, FD_CHANNEL, &reply, &closed) < 0)
        _exit(1);
    return sql_result(w, reply.root, nullptr);
}

void wd_migrate(wd *w, int number, const char *statements)
{
    struct pack p = {};
    need_blocking_hook(w, __func__);
    if (number < 1)
        worker_fail(w, OUTCOME_REFUSED, "wd_migrate: migrations are numbered from 1, not %d",
                    number);
    pack_map(&p, nullptr);
    pack_uint(&p, "migration", (uint64_t)number);
    pack_text(&p, "script", statements);
    const char *error = exchange(w, &p).error;
    if (error)
        worker_fail(w, OUTCOME_FAILED, "migration %d: %s", number, error);
}

wd_table wd_sql_values(wd *w, size_t count, const wd_value *values)
{
    struct pack p = {};
    struct error statement;
    need_blocking_hook(w, "wd_sql");
    pack_map(&p, nullptr);
    pack_array(&p, "statements");
    pack_statement(w, &p, count, values, "wd_sql");
    pack_end(&p);
    error_format(&statement, "%.200s", values[0].text);
    wd_result result = exchange(w, &p);
    if (result.error)
        worker_fail(w, OUTCOME_FAILED, "wd_sql: %s, in: %s", result.error, statement.message);
    return result.table;
}

wd_value wd_cell(wd *w, wd_table table, size_t row, size_t column)
{
    if (table.serial != w->sql_serial)
        worker_fail(
            w, OUTCOME_FAILED,
            "wd_cell: the result is gone; copy what you need before the next wd_sql or turn");
    if (row >= table.rows || column >= table.columns)
        worker_fail(w, OUTCOME_FAILED,
                    "wd_cell: there is no row %zu, column %zu in %zu rows of %zu columns", row,
                    column, table.rows, table.columns);
    return table.cells[row * table.columns + column];
}
