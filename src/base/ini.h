/* The syntax of every text file in a world, as in systemd.syntax(7). Any thread. */
#pragma once

#include "base/error.h"

constexpr uint64_t INI_FILE_MAX = MIB;

/* A section header (key is null) or an assignment. The strings last only for the call, and the
 * handler may change `value` in place. */
struct ini_line {
    const char *path;
    unsigned number;
    const char *section, *key;
    char *value;
};

typedef int ini_handler(void *context, const struct ini_line *line, struct error *err);

/* Calls `handler` for each line and stops at the first error, to which it adds "path:line: ".
 * Sections and keys that start with "X-" are skipped. */
int ini_parse(const char *path, const char *text, size_t size, ini_handler *handler, void *context,
              struct error *err) MUST_CHECK;
/* The same for a file, but it reads on after an error, and reports the first. */
int ini_read(const char *path, ini_handler *handler, void *context, struct error *err) MUST_CHECK;

/* Cuts a trailing " # comment" or " ; comment" that is outside quotes, in place. */
char *ini_strip_comment(char *value);
/* The same, and then a pair of quotes round what is left. */
char *ini_bare_value(char *value);
