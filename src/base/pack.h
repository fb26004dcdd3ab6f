/* Building msgpack values, and looking into unpacked ones. One thread per struct pack.
 *
 * Every pack_* call adds one value to the open container. Inside a map, `key` names the value;
 * elsewhere it is null. Containers count their own elements. */
#pragma once

#include <msgpack.h>

#include "base/util.h"

enum { PACK_DEPTH_MAX = 16 };

/* Starts as {}. */
struct pack {
    char *data; /* A growable array. */
    int depth;
    struct {
        size_t at;
        uint32_t count;
    } open[PACK_DEPTH_MAX];
};

void pack_cleanup(struct pack *p);

void pack_map(struct pack *p, const char *key);
void pack_array(struct pack *p, const char *key);
/* Closes the innermost container. */
void pack_end(struct pack *p);

void pack_object(struct pack *p, const char *key, msgpack_object value);
/* Null gives nil. */
void pack_text(struct pack *p, const char *key, const char *text);
void pack_strings(struct pack *p, const char *key, char *const *strings);
void pack_uint(struct pack *p, const char *key, uint64_t value);
void pack_real(struct pack *p, const char *key, double value);
void pack_bool(struct pack *p, const char *key, bool value);
/* A time or size: a number, or "infinity" for UINT64_MAX. */
void pack_limit(struct pack *p, const char *key, uint64_t value);
/* Adds the one complete value that `other` holds. */
void pack_nested(struct pack *p, const char *key, const struct pack *other);
/* Adds an array of `count` values that a growable array of bytes holds. */
void pack_items(struct pack *p, const char *key, const char *bytes, uint32_t count);
void pack_binary(struct pack *p, const char *key, const void *data, size_t size);

#define OBJECT_NIL ((msgpack_object){ .type = MSGPACK_OBJECT_NIL, .via = {} })

/* A string object that points at `text`. */
msgpack_object object_from_text(const char *text, size_t size);
msgpack_object object_from_int(int64_t value);
msgpack_object object_from_uint(uint64_t value);
msgpack_object object_from_real(double value);

/* These accept any object: what is missing or of another type reads as nil, 0 or false. */
msgpack_object object_get(msgpack_object map, const char *key);
msgpack_object object_at(msgpack_object array, size_t index);
size_t object_count(msgpack_object array_or_map);
uint64_t object_uint(msgpack_object value);
double object_real(msgpack_object value);
bool object_true(msgpack_object value);
bool object_equals(msgpack_object value, const char *text);
/* Whether it is a string with no zero byte. */
bool object_is_text(msgpack_object value);
/* A terminated copy of a string, or null for anything else. The caller frees it. */
char *object_text(msgpack_object value);

static inline bool object_is_nil(msgpack_object value)
{
    return value.type == MSGPACK_OBJECT_NIL;
}

/* Visits the elements of an array, or the pairs of a map, through a pointer. */
#define EACH_ITEM(item, object) EACH_IN_(msgpack_object, MSGPACK_OBJECT_ARRAY, array, item, object)
#define EACH_PAIR(pair, object) EACH_IN_(msgpack_object_kv, MSGPACK_OBJECT_MAP, map, pair, object)
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_IN_(c_type, tag, member, item, object) \
    for (const c_type *item##_end, *item = __extension__({ \
             msgpack_object item##_of = (object); \
             const c_type *item##_first = item##_of.type == tag && item##_of.via.member.size \
                                              ? item##_of.via.member.ptr \
                                              : nullptr; \
             item##_end = item##_first ? item##_first + item##_of.via.member.size : nullptr; \
             item##_first; \
         }); \
         item != item##_end; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline uint64_t object_get_uint(msgpack_object map, const char *key)
{
    return object_uint(object_get(map, key));
}

static inline bool object_is_real(msgpack_object value)
{
    return value.type == MSGPACK_OBJECT_FLOAT32 || value.type == MSGPACK_OBJECT_FLOAT64;
}

static inline msgpack_object object_from_string(const char *text)
{
    return object_from_text(text, strlen(text));
}
