/* Tables of directives. One row drives parsing, the default and `svcctl show`. Any thread. */
#pragma once

#include "base/clock.h"
#include "base/ini.h"
#include "base/pack.h"

struct directive;

struct directive_type {
    /* A list's parser gets one word at a time. */
    int (*parse)(const struct directive *d, const char *text, void *slot, struct error *err);
    void (*pack)(const struct directive *d, const void *slot, struct pack *p);
    size_t size;
    enum { STORE_PLAIN, STORE_TEXT, STORE_LIST } store;
    const char *separators; /* Between a list's words. */
    bool free_text; /* A # or ; is part of the value. */
    bool replaces; /* A list that each assignment starts anew. */
};

/* A table ends with a row of zeroes. */
struct directive {
    const char *section, *name;
    const struct directive_type *type;
    size_t offset;
    const char *initial; /* Null leaves it zero. */
    uint64_t least, most; /* For numbers; a `most` of 0 sets no bound. */
    const char *const *choices;
};

struct budget {
    usec_t time;
    uint64_t iterations; /* Both are UINT64_MAX when there is no limit. */
};

extern const struct directive_type directive_text, directive_path, directive_flag, directive_count,
    directive_real, directive_duration, directive_timeout, directive_size, directive_choice,
    directive_budget, directive_words, directive_links, directive_command, directive_units;

/* The type and offset of a row. A member of the wrong C type does not compile. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DIRECTIVE_SLOT(kind, c_type, owner, member) \
    .type = &directive_##kind, \
    .offset = _Generic(((owner *)0)->member, c_type: offsetof(owner, member))
/* NOLINTEND(bugprone-macro-parentheses) */

void directives_init(const struct directive *table, void *target);
void directives_cleanup(const struct directive *table, void *target);
/* Returns null with the likely fix in `err`. */
const struct directive *directive_find(const struct directive *table, const char *section,
                                       const char *name, struct error *err);
/* An empty value restores the default. `value` may be changed in place. */
int directive_assign(const struct directive *d, char *value, void *target, struct error *err)
    MUST_CHECK;
/* Adds each directive to the open map. */
void directives_pack(const struct directive *table, const void *target, struct pack *p);
