/* Writes msgpack values as JSON. Any thread.
 *
 * JSON libraries round 64-bit unsigned integers and print 0.1f with seventeen digits, so this
 * does it directly. NaN and the infinities become the strings "nan", "inf" and "-inf", which
 * fields accept back, and binary data becomes a string of hexadecimal digits. */
#pragma once

#include <stdio.h>

#include "base/pack.h"

void json_write(FILE *out, msgpack_object value);
