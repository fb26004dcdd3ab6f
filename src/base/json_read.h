/* From Jansson's values to msgpack's. Any thread. */
#pragma once

#include <jansson.h>

#include "base/pack.h"

/* A scalar, which points into `value`. A container gives nil. */
static inline msgpack_object object_from_json(const json_t *value)
{
    if (json_is_string(value))
        return object_from_text(json_string_value(value), json_string_length(value));
    if (json_is_integer(value))
        return object_from_int(json_integer_value(value));
    if (json_is_real(value))
        return object_from_real(json_real_value(value));
    if (json_is_boolean(value))
        return (msgpack_object){ MSGPACK_OBJECT_BOOLEAN, { .boolean = json_is_true(value) } };
    return OBJECT_NIL;
}
