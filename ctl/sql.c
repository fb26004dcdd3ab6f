/* The sql verb, and its three forms of output. */
#include <inttypes.h>
#include <unistd.h>

#include "base/csv.h"
#include "base/json.h"
#include "base/parse.h"
#include "ctl.h"

/* A join repeats names, and an object would keep only one of each: the second "x" becomes "x:2". */
static char **unique_names(msgpack_object columns)
{
    char **names = nullptr;
    EACH_ITEM (column, columns) {
        SCOPED(memory) char *base = object_text(*column);
        char *name = xstrdup(base ? base : "");
        for (int n = 2; strings_contain(names, name); n++) {
            free(name);
            name = xasprintf("%s:%d", base ? base : "", n);
        }
        utf8_repair(name);
        arrput(names, name);
    }
    return names;
}

static void print_objects(char *const *names, msgpack_object rows)
{
    putchar('[');
    EACH_ITEM (row, rows) {
        fputs(row == rows.via.array.ptr ? "{" : ",\n{", stdout);
        EACH (name, names) {
            fputs(name == names ? "" : ",", stdout);
            json_write(stdout, object_from_string(*name));
            putchar(':');
            json_write(stdout, object_at(*row, (size_t)(name - names)));
        }
        putchar('}');
    }
    puts("]");
}

static void print_csv_cell(msgpack_object value, bool terminal)
{
    SCOPED(memory)
    char *safe = terminal && value.type == MSGPACK_OBJECT_STR
                     ? text_printable(value.via.str.ptr, value.via.str.size, "\n\t")
                     : nullptr;
    csv_write_cell(stdout, safe ? object_from_string(safe) : value);
}

static void print_csv_row(msgpack_object row, bool terminal)
{
    EACH_ITEM (value, row) {
        fputs(value == row.via.array.ptr ? "" : ",", stdout);
        print_csv_cell(*value, terminal);
    }
    putchar('\n');
}

static void print_table(msgpack_object columns, msgpack_object rows)
{
    struct table t = { .columns = object_count(columns) };
    EACH_ITEM (column, columns)
        table_add_value(&t, BOLD, *column);
    EACH_ITEM (row, rows)
        EACH_ITEM (value, *row)
            table_add_value(&t, PLAIN, *value);
    table_print(&t, SIZE_MAX);
}

/* A plain decimal is a number; "007" and "0x10" stay text. */
static msgpack_object typed_value(const char *text)
{
    struct error unused;
    int64_t integer;
    double real;
    SCOPED(memory)
    char *again =
        parse_signed(text, &integer, &unused) < 0 ? nullptr : xasprintf("%" PRId64, integer);
    if (again && same(again, text))
        return object_from_int(integer);
    bool decimal = strchr(text, '.') && !text[strspn(text, "-0123456789.")];
    if (decimal && parse_real(text, &real, &unused) >= 0)
        return object_from_real(real);
    return object_from_string(text);
}

int verb_sql(struct ctl *c)
{
    if (c->json && c->options['C'])
        return complain_usage(c, "choose --json or --csv");
    SCOPED(pack) struct pack p = {};
    pack_map(&p, nullptr);
    pack_text(&p, "query", c->arguments[0]);
    pack_array(&p, "parameters");
    for (int i = 1; i < c->count; i++)
        pack_object(&p, nullptr, typed_value(c->arguments[i]));
    pack_end(&p);
    pack_end(&p);
    int status = call(c, "sql", &p, EXIT_FAILURE);
    if (status)
        return c->count > 1 && !strpbrk(c->arguments[0], " \n")
                   ? complain(status, "put the whole query in quotes")
                   : status;

    msgpack_object columns = object_get(c->reply.result, "columns"),
                   rows = object_get(c->reply.result, "rows");
    if (c->json) {
        SCOPED(strings) char **names = unique_names(columns);
        print_objects(names, rows);
    } else if (c->options['C']) {
        bool terminal = isatty(STDOUT_FILENO);
        print_csv_row(columns, terminal);
        EACH_ITEM (row, rows)
            print_csv_row(*row, terminal);
    } else {
        print_table(columns, rows);
    }
    return 0;
}
