#include "unit/settings.h"

#include "base/file.h"
#include "base/team.h"

#define SLOT(kind, c_type, member) DIRECTIVE_SLOT(kind, c_type, struct settings, member)

const struct directive settings_directives[] = {
    { "World", "TickRate", SLOT(real, double, tick_rate), .initial = "60", .most = 1000000 },
    { "World", "Seed", SLOT(count, uint64_t, seed) },
    { "World", "Threads", SLOT(count, uint64_t, threads), .most = TEAM_MAX },
    { "World", "SaveIntervalSec", SLOT(duration, usec_t, save_interval), .initial = "1s" },
    { "World", "SaveRateMax", SLOT(size, uint64_t, save_rate_max), .initial = "16M", .least = KIB },
    { "World", "UnsavedMaxSec", SLOT(timeout, usec_t, unsaved_max), .initial = "5min" },
    { "World", "SqlReaders", SLOT(count, uint64_t, sql_readers), .initial = "2", .least = 1,
      .most = 64 },
    { "World", "MemoryMax", SLOT(size, uint64_t, memory_max), .initial = "infinity", .least = MIB },
    { "World", "BacklogMax", SLOT(size, uint64_t, backlog_max), .initial = "64M", .least = KIB },
    {},
};

int settings_assign(struct settings *settings, const char *name, const char *value,
                    struct error *err)
{
    const struct directive *d = directive_find(settings_directives, nullptr, name, err);
    if (!d)
        return -EINVAL;
    SCOPED(memory) char *copy = xstrdup(value);
    if (same(d->name, "Seed"))
        settings->seed_given = *ini_strip_comment(copy);
    return directive_assign(d, copy, settings, err);
}

bool settings_equal(const struct settings *a, const struct settings *b)
{
    for (const struct directive *d = settings_directives; d->name; d++)
        if (memcmp((const char *)a + d->offset, (const char *)b + d->offset, d->type->size) != 0)
            return false;
    return true;
}

static int on_line(void *context, const struct ini_line *line, struct error *err)
{
    if (!same_nocase(line->section, "World"))
        return error_invalid(err, "unknown section [%.80s]; this file has only [World]",
                             line->section);
    return line->key ? settings_assign(context, line->key, line->value, err) : 0;
}

int settings_load(struct settings *settings, const char *folder, struct error *err)
{
    *settings = (struct settings){};
    directives_init(settings_directives, settings);
    SCOPED(strings) char **names = nullptr;
    int r = folder_list(folder, "world.conf", &names, err);
    EACH (name, names) {
        SCOPED(memory) char *path = path_join(folder, *name);
        if (r >= 0 && same_nocase(*name, "world.conf"))
            r = ini_read(path, on_line, settings, err);
    }
    return r;
}
