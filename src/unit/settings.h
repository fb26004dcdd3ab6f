/* world.conf. Any thread. */
#pragma once

#include "unit/directive.h"

struct settings {
    double tick_rate;
    uint64_t seed;
    bool seed_given;
    uint64_t threads; /* 0 for one a core. */
    usec_t save_interval;
    uint64_t save_rate_max;
    usec_t unsaved_max;
    uint64_t sql_readers;
    uint64_t memory_max, backlog_max;
};

extern const struct directive settings_directives[];

/* Sets the defaults, then reads the folder's world.conf if it has one. */
int settings_load(struct settings *settings, const char *folder, struct error *err) MUST_CHECK;
bool settings_equal(const struct settings *a, const struct settings *b);
int settings_assign(struct settings *settings, const char *name, const char *value,
                    struct error *err) MUST_CHECK;
