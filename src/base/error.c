#include "base/error.h"

#include <stdio.h>

#include "base/text.h"

void error_vformat(struct error *err, const char *format, va_list args)
{
    /* Through a copy, since an argument may be the old message. */
    struct error made;
    vsnprintf(made.message, sizeof made.message, format, args);
    utf8_repair(made.message);
    *err = made;
}

void error_format(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    error_vformat(err, format, args);
    va_end(args);
}

void error_prefix(struct error *err, const char *format, ...)
{
    struct error context;
    va_list args;
    va_start(args, format);
    error_vformat(&context, format, args);
    va_end(args);
    error_format(err, "%s: %s", context.message, err->message);
}

int error_from_errno(struct error *err, const char *format, ...)
{
    int code = errno;
    va_list args;
    va_start(args, format);
    error_vformat(err, format, args);
    va_end(args);
    error_format(err, "%s: %s", err->message, strerror(code));
    return -code;
}
