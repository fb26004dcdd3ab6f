/* The unit's [Config] and Assets=. */
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/ini.h"
#include "base/text.h"
#include "worker/worker.h"

static wd_file map_file(wd *w, char *name, int fd)
{
    struct stat status;
    void *data = fstat(fd, &status) < 0
                     ? MAP_FAILED
                     : mmap(nullptr, (size_t)status.st_size, PROT_READ, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED)
        worker_fail(w, OUTCOME_FAILED, "cannot map %s: %s", name, strerror(errno));
    close(fd);
    /* The daemon's copy ends with a zero byte. */
    return (wd_file){ name, data, (size_t)status.st_size - 1 };
}

void config_load(wd *w)
{
    EACH_ITEM (item, object_get(w->setup.root, "config")) {
        struct config_entry entry = { object_text(object_at(*item, 0)),
                                      object_text(object_at(*item, 1)),
                                      object_text(object_at(*item, 2)), false };
        arrput(w->config, entry);
    }
    int fd = FD_MODULE;
    EACH_ITEM (name, object_get(w->setup.root, "scripts"))
        arrput(w->scripts, map_file(w, object_text(*name), fd++));
    fd = MAX(fd, FD_ASSETS);
    EACH_ITEM (name, object_get(w->setup.root, "assets"))
        arrput(w->assets, map_file(w, object_text(*name), fd++));
}

static struct config_entry *find(wd *w, const char *key)
{
    if (w->hook == HOOK_PROVISION && arrlen(w->asked) < 256)
        strings_add(&w->asked, key);
    EACH (entry, w->config) {
        if (same_nocase(entry->key, key)) {
            entry->read = true;
            return entry;
        }
    }
    return nullptr;
}

void wd_config_reject(wd *w, const char *key, const char *why)
{
    const struct config_entry *entry = find(w, key);
    if (!entry)
        worker_fail(w, OUTCOME_REFUSED, "%s: %s; set it in the unit's [Config]", key, why);
    worker_fail(w, OUTCOME_REFUSED, "%s: %s: %s", entry->origin, entry->key, why);
}

const char *wd_config_text(wd *w, const char *key, const char *fallback)
{
    const struct config_entry *entry = find(w, key);
    return entry ? entry->value : fallback;
}

/* The key's line, with its value bare of a comment or quotes. It lasts until the next call. */
static const wd_line *line_of(wd *w, const char *key)
{
    static char *copy;
    static wd_line line;
    const struct config_entry *entry = find(w, key);
    if (!entry)
        return nullptr;
    xreplace(&copy, entry->value);
    line = (wd_line){ entry->origin, "Config", "", entry->key, ini_bare_value(copy) };
    return *line.value ? &line : nullptr;
}

double wd_config_number(wd *w, const char *key, double fallback)
{
    const wd_line *line = line_of(w, key);
    return line ? wd_as_number(w, line, line->value) : fallback;
}

int64_t wd_config_integer(wd *w, const char *key, int64_t fallback)
{
    const wd_line *line = line_of(w, key);
    return line ? wd_as_integer(w, line, line->value, INT64_MIN, INT64_MAX) : fallback;
}

bool wd_config_bool(wd *w, const char *key, bool fallback)
{
    const wd_line *line = line_of(w, key);
    return line ? wd_as_bool(w, line, line->value) : fallback;
}

double wd_config_seconds(wd *w, const char *key, double fallback)
{
    const wd_line *line = line_of(w, key);
    return line ? wd_as_seconds(w, line, line->value) : fallback;
}

const char *wd_name(wd *w)
{
    return w->name;
}

const wd_file *wd_asset_at(wd *w, size_t index)
{
    return index < arrlenu(w->assets) ? &w->assets[index] : nullptr;
}

const wd_file *wd_asset(wd *w, const char *name)
{
    EACH (asset, w->assets)
        if (same(asset->name, name))
            return asset;
    worker_fail(w, OUTCOME_REFUSED,
                "wd_asset: the unit does not hold \"%.200s\"; add it to Assets=", name);
}
