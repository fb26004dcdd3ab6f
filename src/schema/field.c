#include "schema/field.h"

#include <inttypes.h>
#include <math.h>

#include "base/parse.h"
#include "base/text.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values and saves are little-endian");

const struct type_info type_infos[TYPE_COUNT] = {
    [TYPE_BOOL] = { "bool", "bool", "INTEGER", FAMILY_BOOL, 1, 0, 1 },
    [TYPE_I8] = { "i8", "int8_t", "INTEGER", FAMILY_INTEGER, 1, INT8_MIN, INT8_MAX },
    [TYPE_I16] = { "i16", "int16_t", "INTEGER", FAMILY_INTEGER, 2, INT16_MIN, INT16_MAX },
    [TYPE_I32] = { "i32", "int32_t", "INTEGER", FAMILY_INTEGER, 4, INT32_MIN, INT32_MAX },
    [TYPE_I64] = { "i64", "int64_t", "INTEGER", FAMILY_INTEGER, 8, INT64_MIN, INT64_MAX },
    [TYPE_U8] = { "u8", "uint8_t", "INTEGER", FAMILY_INTEGER, 1, 0, UINT8_MAX },
    [TYPE_U16] = { "u16", "uint16_t", "INTEGER", FAMILY_INTEGER, 2, 0, UINT16_MAX },
    [TYPE_U32] = { "u32", "uint32_t", "INTEGER", FAMILY_INTEGER, 4, 0, UINT32_MAX },
    [TYPE_U64] = { "u64", "uint64_t", "INTEGER", FAMILY_INTEGER, 8, 0, UINT64_MAX },
    /* The range of a real type is that of the integers that it holds exactly. */
    [TYPE_F32] = { "f32", "float", "REAL", FAMILY_REAL, 4, -(1LL << 24), 1ULL << 24 },
    [TYPE_F64] = { "f64", "double", "REAL", FAMILY_REAL, 8, -(1LL << 53), 1ULL << 53 },
    [TYPE_ENTITY] = { "entity", "wd_entity", "INTEGER", FAMILY_INTEGER, 8, 0, (1ULL << 53) - 1 },
    [TYPE_ENUM] = { "enum", "uint8_t", "TEXT", FAMILY_ENUM, 1, 0, 0 },
    [TYPE_STRING] = { "string", "char", "TEXT", FAMILY_STRING, 1, 0, 0 },
};

void field_cleanup(struct field *f)
{
    free(f->name);
    free(f->was);
    free(f->origin);
    free(f->initial);
    strings_free(f->names);
}

msgpack_object field_load(const struct field *f, const void *value, uint32_t element)
{
    const struct type_info *info = &type_infos[f->type];
    const char *at = (const char *)value + (size_t)element * f->element_size;
    union {
        uint64_t bits;
        float single;
        double real;
    } raw = {};
    memcpy(&raw, at, info->size);
    unsigned spare = 64 - 8 * info->size;

    switch (info->family) {
    case FAMILY_BOOL:
        return (msgpack_object){ MSGPACK_OBJECT_BOOLEAN, { .boolean = raw.bits } };
    case FAMILY_INTEGER:
        return info->least < 0 ? object_from_int((int64_t)(raw.bits << spare) >> spare)
                               : object_from_uint(raw.bits);
    case FAMILY_REAL:
        return spare ? (msgpack_object){ MSGPACK_OBJECT_FLOAT32, { .f64 = raw.single } }
                     : object_from_real(raw.real);
    case FAMILY_ENUM:
        if (raw.bits >= arrlenu(f->names))
            return OBJECT_NIL;
        return object_from_text(f->names[raw.bits], strlen(f->names[raw.bits]));
    case FAMILY_STRING:
        break;
    }
    return object_from_text(at, strnlen(at, f->element_size - 1));
}

static int wrong_type(const struct field *f, struct error *err)
{
    SCOPED(memory) char *type = field_type_text(f);
    return error_invalid(err, "the value must be of type %s", type);
}

static int store_bool(const struct field *f, msgpack_object from, const char *text, void *at,
                      struct error *err)
{
    if (text)
        return parse_bool(text, at, err);
    if (from.type != MSGPACK_OBJECT_BOOLEAN)
        return wrong_type(f, err);
    *(bool *)at = from.via.boolean;
    return 0;
}

static int store_integer(const struct field *f, msgpack_object from, const char *text, void *at,
                         struct error *err)
{
    const struct type_info *info = &type_infos[f->type];
    if (text) {
        int r = *text == '-' ? parse_signed(text, &from.via.i64, err)
                             : parse_unsigned(text, 0, UINT64_MAX, &from.via.u64, err);
        if (r < 0)
            return r;
        from = *text == '-' ? object_from_int(from.via.i64) : object_from_uint(from.via.u64);
    }
    bool negative = from.type == MSGPACK_OBJECT_NEGATIVE_INTEGER;
    if (!negative && from.type != MSGPACK_OBJECT_POSITIVE_INTEGER)
        return wrong_type(f, err);
    if (negative ? from.via.i64 < info->least : from.via.u64 > info->most)
        return error_set(err, -ERANGE,
                         "%s%" PRIu64 " is out of range; %s holds %" PRId64 " to %" PRIu64,
                         negative ? "-" : "", negative ? 0 - from.via.u64 : from.via.u64,
                         info->name, info->least, info->most);
    memcpy(at, &from.via.u64, info->size);
    return 0;
}

static int store_real(const struct field *f, msgpack_object from, const char *text, void *at,
                      struct error *err)
{
    double real = object_real(from);
    if (text) {
        int r = parse_real(text, &real, err);
        if (r < 0)
            return r;
    } else if (from.type != MSGPACK_OBJECT_FLOAT32 && from.type != MSGPACK_OBJECT_FLOAT64 &&
               from.type != MSGPACK_OBJECT_POSITIVE_INTEGER &&
               from.type != MSGPACK_OBJECT_NEGATIVE_INTEGER) {
        return wrong_type(f, err);
    }
    float single = (float)real;
    if (f->type == TYPE_F32 && isinf(single) && !isinf(real))
        return error_set(err, -ERANGE, "%g is out of range for f32; make the field f64", real);
    memcpy(at, f->type == TYPE_F32 ? (void *)&single : (void *)&real, f->element_size);
    return 0;
}

static int store_enum(const struct field *f, const char *text, void *at, struct error *err)
{
    EACH (name, f->names) {
        if (same_nocase(*name, text)) {
            *(uint8_t *)at = (uint8_t)(name - f->names);
            return 0;
        }
    }
    SCOPED(memory) char *names = text_join(f->names, ", ");
    return error_invalid(err, "\"%.80s\" is not one of %s", text, names);
}

static int store_string(const struct field *f, const char *text, void *at, struct error *err)
{
    size_t size = strlen(text);
    if (size >= f->element_size)
        return error_set(err, -ERANGE, "the text takes %zu bytes, and the field holds %u", size,
                         f->element_size - 1);
    if (!utf8_valid(text, size))
        return error_invalid(err, "the text is not UTF-8");
    memset(mempcpy(at, text, size), 0, f->element_size - size);
    return 0;
}

static int store_element(const struct field *f, msgpack_object from, void *value, size_t element,
                         struct error *err)
{
    char *at = (char *)value + element * f->element_size;
    SCOPED(memory) char *text = object_text(from);
    if (text && !object_is_text(from))
        return error_invalid(err, "the text has a zero byte in it");
    switch (type_infos[f->type].family) {
    case FAMILY_BOOL:
        return store_bool(f, from, text, at, err);
    case FAMILY_INTEGER:
        return store_integer(f, from, text, at, err);
    case FAMILY_REAL:
        return store_real(f, from, text, at, err);
    case FAMILY_ENUM:
        return text ? store_enum(f, text, at, err) : wrong_type(f, err);
    case FAMILY_STRING:
        break;
    }
    return text ? store_string(f, text, at, err) : wrong_type(f, err);
}

static int wrong_length(const struct field *f, size_t count, struct error *err)
{
    return error_invalid(err, "%zu values were given, and the array has %u", count, f->length);
}

/* "1,2,3", "1 2 3" or "[1, 2, 3]". A single value fills the array. */
static int parse_array(const struct field *f, const char *text, void *value, struct error *err)
{
    SCOPED(strings) char **words = nullptr;
    int r = text_split(text, WHITESPACE ",[]", &words, err);
    size_t count = arrlenu(words);
    if (r >= 0 && count != 1 && count != f->length)
        return wrong_length(f, count, err);
    for (size_t i = 0; r >= 0 && i < f->length; i++)
        r = store_element(f, object_from_text(words[i % count], strlen(words[i % count])), value, i,
                          err);
    return r;
}

int field_store(const struct field *f, msgpack_object from, void *value, struct error *err)
{
    if (!f->length)
        return store_element(f, from, value, 0, err);
    if (object_is_text(from)) {
        SCOPED(memory) char *text = object_text(from);
        return parse_array(f, text, value, err);
    }
    if (from.type != MSGPACK_OBJECT_ARRAY)
        return wrong_type(f, err);
    if (object_count(from) != f->length)
        return wrong_length(f, object_count(from), err);
    int r = 0;
    for (size_t i = 0; r >= 0 && i < f->length; i++)
        r = store_element(f, object_at(from, i), value, i, err);
    return r;
}

int field_parse(const struct field *f, const char *text, void *value, struct error *err)
{
    return field_store(f, object_from_string(text), value, err);
}

void field_pack(const struct field *f, const void *value, struct pack *p, const char *key)
{
    if (!f->length) {
        pack_object(p, key, field_load(f, value, 0));
        return;
    }
    pack_array(p, key);
    for (uint32_t i = 0; i < f->length; i++)
        pack_object(p, nullptr, field_load(f, value, i));
    pack_end(p);
}

void field_print(const struct field *f, const void *value, FILE *out)
{
    for (uint32_t i = 0; i < field_elements(f); i++) {
        msgpack_object element = field_load(f, value, i);
        fputs(i ? "," : "", out);
        if (f->type == TYPE_STRING)
            text_quote(out, element.via.str.ptr, element.via.str.size);
        else if (f->type == TYPE_ENUM)
            fprintf(out, "%.*s", (int)element.via.str.size, element.via.str.ptr);
        else if (type_infos[f->type].family == FAMILY_REAL)
            fputs(label_real(element.via.f64, f->type == TYPE_F32).text, out);
        else
            msgpack_object_print(out, element);
    }
}

void field_print_definition(const struct field *f, FILE *out)
{
    SCOPED(memory) char *type = field_type_text(f);
    fprintf(out, "%s=%s%s", f->name, type, f->index ? " index" : "");
    if (f->was)
        fprintf(out, " was=%s", f->was);
    if (f->initial[0] || memcmp(f->initial, f->initial + 1, f->size - 1) != 0) {
        fputs(" default=", out);
        field_print(f, f->initial, out);
    }
    fputc('\n', out);
}

char *field_type_text(const struct field *f)
{
    char suffix[16] = "";
    if (f->length)
        snprintf(suffix, sizeof suffix, "[%u]", f->length);
    if (f->type == TYPE_STRING)
        return xasprintf("string(%u)%s", f->element_size - 1, suffix);
    if (f->type != TYPE_ENUM)
        return xasprintf("%s%s", type_infos[f->type].name, suffix);
    SCOPED(memory) char *names = text_join(f->names, ", ");
    return xasprintf("enum(%s)%s", names, suffix);
}

bool field_needs_check(const struct field *f)
{
    return f->type == TYPE_BOOL || f->type >= TYPE_ENTITY;
}

static int check_strings(const struct field *f, const char *text, size_t count, struct error *err)
{
    for (; count; count--, text += f->element_size) {
        size_t size = strnlen(text, f->element_size);
        if (size == f->element_size)
            return error_invalid(err, "the text is longer than %u bytes", f->element_size - 1);
        if (!utf8_valid(text, size))
            return error_invalid(err, "the text is not UTF-8");
    }
    return 0;
}

int field_check(const struct field *f, const void *values, size_t count, struct error *err)
{
    const uint8_t *bytes = values;
    count *= field_elements(f);
    if (f->type == TYPE_STRING)
        return check_strings(f, values, count, err);

    uint64_t highest = 0;
    if (f->type == TYPE_ENTITY) {
        for (size_t i = 0; i < count; i++) {
            uint64_t id;
            memcpy(&id, bytes + i * sizeof id, sizeof id);
            highest = MAX(highest, id);
        }
    } else if (field_needs_check(f)) {
        uint8_t byte = 0;
        for (size_t i = 0; i < count; i++)
            byte = MAX(byte, bytes[i]);
        highest = byte;
    }
    /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): every type has an entry. */
    if (highest <= (f->type == TYPE_ENUM ? arrlenu(f->names) - 1 : type_infos[f->type].most))
        return 0;
    SCOPED(memory) char *type = field_type_text(f);
    return error_invalid(err, "%" PRIu64 " is not a value of %s", highest, type);
}

void field_tidy_strings(const struct field *f, void *values, size_t count)
{
    char *text = values;
    for (count *= field_elements(f); count; count--, text += f->element_size) {
        size_t size = strnlen(text, f->element_size);
        memset(text + size, 0, f->element_size - size);
    }
}

void field_mend(const struct field *f, void *values, size_t count)
{
    struct error unused;
    if (f->type == TYPE_STRING)
        field_tidy_strings(f, values, count);
    if (field_check(f, values, count, &unused) == 0)
        return;
    for (char *value = values; count; count--, value += f->size)
        if (field_check(f, value, 1, &unused) < 0)
            memcpy(value, f->initial, f->size);
}

bool field_widens(const struct field *from, const struct field *to)
{
    const struct type_info *old = &type_infos[from->type], *info = &type_infos[to->type];
    if (field_elements(from) > field_elements(to))
        return false;
    if (old->family == FAMILY_INTEGER)
        return (info->family == FAMILY_INTEGER || info->family == FAMILY_REAL) &&
               info->least <= old->least && info->most >= old->most;
    if (old->family != info->family)
        return false;

    struct error unused;
    uint8_t number;
    EACH (name, from->names)
        if (store_enum(to, *name, &number, &unused) < 0)
            return false;
    return to->element_size >= from->element_size;
}

void field_convert(const struct field *from, const void *old, const struct field *to, void *value)
{
    memcpy(value, to->initial, to->size);
    for (uint32_t i = 0; i < MIN(field_elements(from), field_elements(to)); i++) {
        struct error does_not_fit;
        msgpack_object element = field_load(from, old, i);
        if (type_infos[from->type].family == FAMILY_REAL &&
            type_infos[to->type].family == FAMILY_INTEGER && fabs(element.via.f64) < 0x1p63)
            element = object_from_int(llround(element.via.f64));
        store_element(to, element, value, i, &does_not_fit);
    }
}

int field_parse_element(const struct field *f, const char *text, void *value, struct error *err)
{
    struct field element = *f;
    element.length = 0;
    element.size = f->element_size;
    return field_parse(&element, text, value, err);
}
