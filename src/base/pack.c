#include "base/pack.h"

#include <assert.h>
#include <endian.h>

enum { FIXMAP = 0x80, FIXARRAY = 0x90, ARRAY32 = 0xdd, MAP32 = 0xdf, LONG_HEADER = 5 };

static int append(void *context, const char *data, size_t size)
{
    struct pack *p = context;
    /* Growing from nothing takes five steps to get this far. */
    if (!p->data)
        arrsetcap(p->data, 96);
    bytes_add(&p->data, data, size);
    return 0;
}

static void begin_value(struct pack *p, const char *key)
{
    if (p->depth)
        p->open[p->depth - 1].count++;
    if (key)
        msgpack_pack_str_with_body(&(msgpack_packer){ p, append }, key, strlen(key));
}

void pack_cleanup(struct pack *p)
{
    arrfree(p->data);
    p->depth = 0;
}

static void open_container(struct pack *p, const char *key, uint8_t type)
{
    assert(p->depth < PACK_DEPTH_MAX);
    begin_value(p, key);
    p->open[p->depth].at = arrlenu(p->data);
    p->open[p->depth++].count = 0;
    append(p, (char[LONG_HEADER]){ (char)type }, LONG_HEADER);
}

void pack_map(struct pack *p, const char *key)
{
    open_container(p, key, MAP32);
}

void pack_array(struct pack *p, const char *key)
{
    open_container(p, key, ARRAY32);
}

void pack_end(struct pack *p)
{
    assert(p->depth > 0);
    size_t at = p->open[--p->depth].at;
    uint32_t count = p->open[p->depth].count;
    if (count < 16 && arrlenu(p->data) - at < KIB) {
        p->data[at] = (char)(((uint8_t)p->data[at] == MAP32 ? FIXMAP : FIXARRAY) | count);
        arrdeln(p->data, at + 1, LONG_HEADER - 1);
    } else {
        count = htobe32(count);
        memcpy(p->data + at + 1, &count, sizeof count);
    }
}

void pack_object(struct pack *p, const char *key, msgpack_object value)
{
    begin_value(p, key);
    msgpack_pack_object(&(msgpack_packer){ p, append }, value);
}

void pack_text(struct pack *p, const char *key, const char *text)
{
    pack_object(p, key, text ? object_from_string(text) : OBJECT_NIL);
}

void pack_strings(struct pack *p, const char *key, char *const *strings)
{
    pack_array(p, key);
    EACH (text, strings)
        pack_text(p, nullptr, *text);
    pack_end(p);
}

void pack_uint(struct pack *p, const char *key, uint64_t value)
{
    pack_object(p, key, object_from_uint(value));
}

void pack_real(struct pack *p, const char *key, double value)
{
    pack_object(p, key, object_from_real(value));
}

void pack_bool(struct pack *p, const char *key, bool value)
{
    pack_object(p, key, (msgpack_object){ MSGPACK_OBJECT_BOOLEAN, { .boolean = value } });
}

void pack_limit(struct pack *p, const char *key, uint64_t value)
{
    if (value == UINT64_MAX)
        pack_text(p, key, "infinity");
    else
        pack_uint(p, key, value);
}

void pack_nested(struct pack *p, const char *key, const struct pack *other)
{
    assert(other->depth == 0 && other->data);
    begin_value(p, key);
    append(p, other->data, arrlenu(other->data));
}

void pack_items(struct pack *p, const char *key, const char *bytes, uint32_t count)
{
    begin_value(p, key);
    msgpack_pack_array(&(msgpack_packer){ p, append }, count);
    append(p, bytes, arrlenu(bytes));
}

void pack_binary(struct pack *p, const char *key, const void *data, size_t size)
{
    pack_object(p, key,
                (msgpack_object){ MSGPACK_OBJECT_BIN, { .bin = { (uint32_t)size, data } } });
}

msgpack_object object_from_text(const char *text, size_t size)
{
    return (msgpack_object){ MSGPACK_OBJECT_STR, { .str = { (uint32_t)size, text } } };
}

msgpack_object object_from_int(int64_t value)
{
    return (msgpack_object){ value < 0 ? MSGPACK_OBJECT_NEGATIVE_INTEGER
                                       : MSGPACK_OBJECT_POSITIVE_INTEGER,
                             { .i64 = value } };
}

msgpack_object object_from_uint(uint64_t value)
{
    return (msgpack_object){ MSGPACK_OBJECT_POSITIVE_INTEGER, { .u64 = value } };
}

msgpack_object object_from_real(double value)
{
    return (msgpack_object){ MSGPACK_OBJECT_FLOAT64, { .f64 = value } };
}

msgpack_object object_get(msgpack_object map, const char *key)
{
    EACH_PAIR (pair, map)
        if (object_equals(pair->key, key))
            return pair->val;
    return OBJECT_NIL;
}

msgpack_object object_at(msgpack_object array, size_t index)
{
    bool present = array.type == MSGPACK_OBJECT_ARRAY && index < array.via.array.size;
    return present ? array.via.array.ptr[index] : OBJECT_NIL;
}

size_t object_count(msgpack_object array_or_map)
{
    if (array_or_map.type == MSGPACK_OBJECT_MAP)
        return array_or_map.via.map.size;
    return array_or_map.type == MSGPACK_OBJECT_ARRAY ? array_or_map.via.array.size : 0;
}

uint64_t object_uint(msgpack_object value)
{
    return value.type == MSGPACK_OBJECT_POSITIVE_INTEGER ? value.via.u64 : 0;
}

double object_real(msgpack_object value)
{
    if (object_is_real(value))
        return value.via.f64;
    if (value.type == MSGPACK_OBJECT_NEGATIVE_INTEGER)
        return (double)value.via.i64;
    return (double)object_uint(value);
}

bool object_true(msgpack_object value)
{
    return value.type == MSGPACK_OBJECT_BOOLEAN && value.via.boolean;
}

bool object_equals(msgpack_object value, const char *text)
{
    msgpack_object_str s = value.via.str;
    return value.type == MSGPACK_OBJECT_STR && (s.size ? *s.ptr : 0) == *text &&
           s.size == strlen(text) && (!s.size || memcmp(s.ptr, text, s.size) == 0);
}

bool object_is_text(msgpack_object value)
{
    return value.type == MSGPACK_OBJECT_STR &&
           (!value.via.str.size || !memchr(value.via.str.ptr, 0, value.via.str.size));
}

char *object_text(msgpack_object value)
{
    return value.type == MSGPACK_OBJECT_STR ? xstrndup(value.via.str.ptr, value.via.str.size)
                                            : nullptr;
}
