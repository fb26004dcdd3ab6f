#include "base/csv.h"

#include "base/json.h"
#include "base/text.h"

/* Apostrophes that the text has already do not count, so that the added one can be told apart. */
static bool is_formula(const char *text, size_t size)
{
    size_t at = 0;
    while (at < size && text[at] == '\'')
        at++;
    return at < size && text[at] && strchr("=+-@\t\r", text[at]);
}

static void write_text(FILE *out, const char *text, size_t size)
{
    bool formula = is_formula(text, size), quoted = formula || !size;
    for (size_t i = 0; i < size; i++)
        quoted |= strchr(",;\"\r\n\t", text[i]) != nullptr;
    quoted = quoted || text[0] == ' ' || text[size - 1] == ' ';
    fputs(formula ? "\"'" : quoted ? "\"" : "", out);
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '"')
            putc_unlocked('"', out);
        putc_unlocked(text[i], out);
    }
    fputs(quoted ? "\"" : "", out);
}

void csv_write_cell(FILE *out, msgpack_object value)
{
    if (value.type == MSGPACK_OBJECT_STR) {
        write_text(out, value.via.str.ptr, value.via.str.size);
    } else if (object_is_real(value)) {
        fputs(label_real(value.via.f64, value.type == MSGPACK_OBJECT_FLOAT32).text, out);
    } else if (!object_is_nil(value)) {
        json_write(out, value);
    }
}

msgpack_object csv_cell_text(const char *cell, size_t size)
{
    bool guarded = size && *cell == '\'' && is_formula(cell, size);
    return object_from_text(size ? cell + guarded : "", size - guarded);
}
