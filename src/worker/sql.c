/* The SDK's SQL. Workers have no connection: statements go to the daemon's pool. */
#include <math.h>
#include <unistd.h>

#include "base/text.h"
#include "worker/worker.h"

void sql_release(wd *w)
{
    w->sql_serial++;
    frame_cleanup(&w->sql_reply);
    arrfree(w->sql_cells);
    arrfree(w->sql_text);
}

static void begin_request(wd *w, struct pack *p, const char *function, const char *sql)
{
    if (w->hook != HOOK_PROVISION && w->hook != HOOK_DEINIT)
        fail_wrong_hook(w, function, "wd_provision or wd_deinit");
    pack_map(p, NULL);
    pack_text(p, "sql", sql);
}

/* Frees the request. On failure returns false, with the reason in `err`. */
static bool exchange(wd *w, struct pack *request, struct error *err)
{
    pack_end(request);
    bool fits = arrlenu(request->data) <= CHANNEL_MESSAGE_MAX;
    if (fits)
        channel_send(request);
    pack_cleanup(request);
    if (!fits) {
        error_format(err, "the statement and its arguments exceed %s",
                     label_size(CHANNEL_MESSAGE_MAX).text);
        return false;
    }
    sql_release(w);
    if (inbox_receive(&w->inbox, FD_CHANNEL, &w->sql_reply, err) < 0)
        _exit(1);
    SCOPED(memory) char *why = object_text(object_get(w->sql_reply.root, "error"));
    if (why)
        error_format(err, "%s", why);
    return !why;
}

void wd_migrate(wd *w, int number, const char *statements)
{
    struct pack p = { 0 };
    struct error err;
    if (number < 1)
        worker_fail(w, OUTCOME_REFUSED, "wd_migrate: migrations are numbered from 1, not %d",
                    number);
    begin_request(w, &p, __func__, statements);
    pack_uint(&p, "migration", (uint64_t)number);
    if (!exchange(w, &p, &err))
        worker_fail(w, OUTCOME_FAILED, "migration %d: %s", number, err.message);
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

static wd_table read_table(wd *w)
{
    msgpack_object rows = object_get(w->sql_reply.root, "rows");
    size_t size = 1;
    EACH_ITEM (row, rows)
        EACH_ITEM (cell, *row)
            size += has_bytes(*cell) ? cell->via.str.size + 1 : 0;
    char *text = arraddnptr(w->sql_text, size);
    EACH_ITEM (row, rows)
        EACH_ITEM (cell, *row)
            arrput(w->sql_cells, to_value(*cell, &text));
    return (wd_table){ object_count(rows), object_count(object_get(w->sql_reply.root, "columns")),
                       w->sql_cells, w->sql_serial };
}

wd_table wd_sql_values(wd *w, size_t count, const wd_value *values)
{
    struct pack p = { 0 };
    struct error err, statement;
    if (!count || values[0].type != WD_TEXT)
        worker_fail(w, OUTCOME_REFUSED, "wd_sql: the first argument must be the statement");
    error_format(&statement, "%.200s", values[0].text);
    begin_request(w, &p, "wd_sql", values[0].text);
    pack_array(&p, "parameters");
    for (size_t i = 1; i < count; i++)
        pack_object(&p, NULL, value_object(values[i]));
    pack_end(&p);
    if (!exchange(w, &p, &err))
        worker_fail(w, OUTCOME_FAILED, "wd_sql: %s, in: %s", err.message, statement.message);
    return read_table(w);
}

wd_value wd_cell(wd *w, wd_table table, size_t row, size_t column)
{
    if (table.serial != w->sql_serial)
        worker_fail(w, OUTCOME_FAILED,
                    "wd_cell: the result is gone; copy what you need before the next wd_sql");
    if (row >= table.rows || column >= table.columns)
        worker_fail(w, OUTCOME_FAILED,
                    "wd_cell: there is no row %zu, column %zu in %zu rows of %zu columns", row,
                    column, table.rows, table.columns);
    return table.cells[row * table.columns + column];
}
