/* Field types. Every interface reads a field as msgpack scalars with field_load and writes it
 * with field_store, so parsing, printing, RPC, SQL and migration share one set of rules.
 * Any thread. Values need no alignment. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/pack.h"

enum type {
    TYPE_BOOL,
    TYPE_I8,
    TYPE_I16,
    TYPE_I32,
    TYPE_I64,
    TYPE_U8,
    TYPE_U16,
    TYPE_U32,
    TYPE_U64,
    TYPE_F32,
    TYPE_F64,
    TYPE_ENTITY,
    TYPE_ENUM,
    TYPE_STRING,
    TYPE_COUNT,
};

enum family { FAMILY_BOOL, FAMILY_INTEGER, FAMILY_REAL, FAMILY_ENUM, FAMILY_STRING };

struct type_info {
    const char *name;
    const char *c_name; /* What a module binds it as. */
    const char *sql_name;
    enum family family;
    uint32_t size;
    int64_t least;
    uint64_t most;
};

extern const struct type_info type_infos[TYPE_COUNT];

enum { ENUM_NAMES_MAX = 256 };

struct field {
    char *name, *was;
    char *origin; /* "file:line" */
    enum type type;
    char **names; /* An enum's values. */
    uint32_t element_size; /* A string(N) takes N + 1 bytes: it is always terminated. */
    uint32_t length; /* Of an array, or 0 for a scalar. */
    uint32_t size;
    uint32_t column; /* Where its column starts in a chunk. */
    uint32_t packed; /* Where it is in an event's payload. */
    bool index;
    bool secret; /* Its values are neither saved nor shown. */
    char *initial; /* `size` bytes. */
};

void field_cleanup(struct field *f);

static inline uint32_t field_elements(const struct field *f)
{
    return MAX(f->length, 1);
}

/* Worldd's own, which users neither declare nor see. */
static inline bool field_hidden(const struct field *f)
{
    return f->name[0] == '_';
}

/* memcpy and memcmp, with the usual sizes inline. */
static inline void value_copy(void *to, const void *from, size_t size)
{
    if (size == 4)
        memcpy(to, from, 4);
    else if (size == 8)
        memcpy(to, from, 8);
    else if (size == 1)
        memcpy(to, from, 1);
    else
        memcpy(to, from, size);
}

static inline bool value_equal(const void *a, const void *b, size_t size)
{
    return (size == 4 ? memcmp(a, b, 4) : size == 8 ? memcmp(a, b, 8) : memcmp(a, b, size)) == 0;
}

/* One element of the field at `value`. Strings point into `value` or `f`. */
msgpack_object field_load(const struct field *f, const void *value, uint32_t element);
/* Sets the whole field from a value of its type, or from text as a user would type it. Nothing
 * is ever cut or wrapped to fit. On failure part of an array may have been written. */
int field_store(const struct field *f, msgpack_object from, void *value, struct error *err)
    MUST_CHECK;
int field_parse(const struct field *f, const char *text, void *value, struct error *err) MUST_CHECK;
/* The same for one element of an array. */
int field_parse_element(const struct field *f, const char *text, void *value, struct error *err)
    MUST_CHECK;
void field_pack(const struct field *f, const void *value, struct pack *p, const char *key);
/* Writes the value as words that text_split and then field_parse read back. */
void field_print(const struct field *f, const void *value, FILE *out);
/* Writes its line of a schema. */
void field_print_definition(const struct field *f, FILE *out);
/* The type as a schema spells it. The caller frees it. */
char *field_type_text(const struct field *f);

/* Whether some bit patterns are not values of this field. */
bool field_needs_check(const struct field *f);
/* Checks `count` consecutive values that a service wrote. */
int field_check(const struct field *f, const void *values, size_t count, struct error *err)
    MUST_CHECK;
/* Zeroes what follows each terminator in `count` strings, so that equal text has equal bytes. */
void field_tidy_strings(const struct field *f, void *values, size_t count);
/* Does that too, and resets any value that fails field_check. */
void field_mend(const struct field *f, void *values, size_t count);

/* Whether every value of `from` is also a value of `to`. */
bool field_widens(const struct field *from, const struct field *to);
/* Converts a value, rounding if it must. Elements that `from` lacks, or that do not fit, take their
 * default. */
void field_convert(const struct field *from, const void *old, const struct field *to, void *value);
