#include "base/json.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

/* Also escapes DEL and the C1 controls, which a terminal would obey. */
static void write_string(FILE *out, msgpack_object_str text)
{
    const unsigned char *s = (const unsigned char *)text.ptr;
    putc_unlocked('"', out);
    for (uint32_t i = 0; i < text.size; i++) {
        bool c1 = s[i] == 0xc2 && i + 1 < text.size && s[i + 1] < 0xa0;
        if (s[i] == '"' || s[i] == '\\' || s[i] == '\n')
            fprintf(out, "\\%c", s[i] == '\n' ? 'n' : s[i]);
        else if (c1 || s[i] < ' ' || s[i] == 0x7f)
            fprintf(out, "\\u%04x", s[i += c1]);
        else
            putc_unlocked(s[i], out);
    }
    putc_unlocked('"', out);
}

static void write_real(FILE *out, double value, bool single)
{
    if (isfinite(value))
        fputs(label_real(value, single).text, out);
    else
        fputs(isnan(value) ? "\"nan\"" : value < 0 ? "\"-inf\"" : "\"inf\"", out);
}

static void write_container(FILE *out, msgpack_object value)
{
    bool map = value.type == MSGPACK_OBJECT_MAP;
    putc_unlocked(map ? '{' : '[', out);
    for (size_t i = 0; i < object_count(value); i++) {
        if (i)
            putc_unlocked(',', out);
        if (map) {
            json_write(out, value.via.map.ptr[i].key);
            putc_unlocked(':', out);
        }
        json_write(out, map ? value.via.map.ptr[i].val : value.via.array.ptr[i]);
    }
    putc_unlocked(map ? '}' : ']', out);
}

void json_write(FILE *out, msgpack_object value)
{
    switch (value.type) {
    case MSGPACK_OBJECT_BOOLEAN:
        fputs(value.via.boolean ? "true" : "false", out);
        break;
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        fprintf(out, "%" PRIu64, value.via.u64);
        break;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        fprintf(out, "%" PRId64, value.via.i64);
        break;
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        write_real(out, value.via.f64, value.type == MSGPACK_OBJECT_FLOAT32);
        break;
    case MSGPACK_OBJECT_STR:
        write_string(out, value.via.str);
        break;
    case MSGPACK_OBJECT_BIN:
        putc_unlocked('"', out);
        for (uint32_t i = 0; i < value.via.bin.size; i++)
            fprintf(out, "%02x", (unsigned char)value.via.bin.ptr[i]);
        putc_unlocked('"', out);
        break;
    case MSGPACK_OBJECT_ARRAY:
    case MSGPACK_OBJECT_MAP:
        write_container(out, value);
        break;
    case MSGPACK_OBJECT_NIL:
    case MSGPACK_OBJECT_EXT:
        fputs("null", out);
        break;
    }
}
