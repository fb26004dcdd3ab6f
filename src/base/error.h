/* Errors that carry a message for the user. A function that fails fills the caller's struct
 * error and returns a negative errno; callers add context and the edge reports it. Any thread. */
#pragma once

#include <stdarg.h>

#include "base/util.h"

struct error {
    char message[1024];
};

void error_vformat(struct error *err, const char *format, va_list args) PRINTF(2, 0);
void error_format(struct error *err, const char *format, ...) PRINTF(2, 3);
void error_prefix(struct error *err, const char *format, ...) PRINTF(2, 3);
int error_from_errno(struct error *err, const char *format, ...) PRINTF(2, 3);

static inline int error_code(int code)
{
    return code < 0 ? code : -EIO;
}

/* Each of these yields the negative code to return. They are macros so that the compiler sees
 * that. error_wrap puts "context: " in front; error_errno appends ": " and errno's text. */
#define error_set(err, code, ...) (error_format(err, __VA_ARGS__), error_code(code))
#define error_invalid(err, ...) error_set(err, -EINVAL, __VA_ARGS__)
#define error_wrap(err, code, ...) (error_prefix(err, __VA_ARGS__), error_code(code))
#define error_errno(err, ...) error_code(error_from_errno(err, __VA_ARGS__))
