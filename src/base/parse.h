/* Scalar values in systemd's spelling. Each parser takes the whole string or fails with a
 * message that quotes it, and changes its output only on success. Any thread. */
#pragma once

#include "base/clock.h"
#include "base/error.h"

int parse_bool(const char *text, bool *out, struct error *err) MUST_CHECK;
/* Decimal, or hexadecimal after 0x. */
int parse_signed(const char *text, int64_t *out, struct error *err) MUST_CHECK;
int parse_unsigned(const char *text, uint64_t least, uint64_t most, uint64_t *out,
                   struct error *err) MUST_CHECK;
int parse_real(const char *text, double *out, struct error *err) MUST_CHECK;
/* As systemd.time(7): "90", "1min 30s", "infinity". */
int parse_duration(const char *text, usec_t *out, struct error *err) MUST_CHECK;
/* Base 1024: "64M", "1G 256MB", "infinity". */
int parse_size(const char *text, uint64_t *out, struct error *err) MUST_CHECK;
