#include "unit/unit.h"

#include "base/file.h"
#include "base/frame.h"
#include "base/text.h"

#define SLOT(kind, c_type, member) DIRECTIVE_SLOT(kind, c_type, struct unit, member)

enum { LINES_MAX = 4096 };

static const char *const restart_names[] = {
    "no", "on-failure", "always", "on-success", "on-abnormal", "on-abort", "on-watchdog", nullptr,
};
static const char *const readiness_names[] = { "simple", "exec", "notify", nullptr };

const struct directive unit_directives[] = {
    { "Unit", "Description", SLOT(text, char *, description), .initial = "" },
    { "Unit", "Documentation", SLOT(links, char **, documentation) },
    { "Unit", "Requires", SLOT(units, char **, requires) },
    { "Unit", "Wants", SLOT(units, char **, wants) },
    { "Unit", "After", SLOT(units, char **, after) },
    { "Unit", "Before", SLOT(units, char **, before) },
    { "Unit", "Persistent", SLOT(flag, bool, persistent) },
    { "Unit", "Owned", SLOT(flag, bool, owned) },
    { "Unit", "StartLimitIntervalSec", SLOT(duration, usec_t, start_limit_interval),
      .initial = "10s" },
    { "Unit", "StartLimitBurst", SLOT(count, uint64_t, start_limit_burst), .initial = "5",
      .most = 1000000 },
    { "Service", "Module", SLOT(path, char *, module) },
    { "Service", "ExecStart", SLOT(command, char **, exec_start) },
    { "Service", "Type", SLOT(choice, unsigned, readiness), .choices = readiness_names },
    { "Service", "AutoStart", SLOT(flag, bool, auto_start) },
    { "Service", "Critical", SLOT(flag, bool, critical) },
    { "Service", "Writes", SLOT(words, char **, writes) },
    { "Service", "Resources", SLOT(words, char **, resources) },
    { "Service", "Assets", SLOT(words, char **, assets) },
    { "Service", "IntervalSec", SLOT(duration, usec_t, interval) },
    { "Service", "Budget", SLOT(budget, struct budget, budget), .initial = "infinity" },
    { "Service", "WatchdogSec", SLOT(timeout, usec_t, watchdog), .initial = "1s" },
    { "Service", "Restart", SLOT(choice, unsigned, restart), .initial = "on-failure",
      .choices = restart_names },
    { "Service", "RestartSec", SLOT(duration, usec_t, restart_delay), .initial = "100ms" },
    { "Service", "RestartMaxDelaySec", SLOT(timeout, usec_t, restart_max_delay),
      .initial = "infinity" },
    { "Service", "TimeoutStartSec", SLOT(timeout, usec_t, timeout_start), .initial = "90s" },
    { "Service", "TimeoutStopSec", SLOT(timeout, usec_t, timeout_stop), .initial = "10s" },
    { "Service", "MemoryMax", SLOT(size, uint64_t, memory_max), .initial = "infinity",
      .least = MIB },
    {},
};

struct unit *unit_new(const char *name)
{
    struct unit *u = xcalloc(1, sizeof *u);
    u->references = 1;
    u->name = xstrdup(name);
    directives_init(unit_directives, u);
    return u;
}

struct unit *unit_ref(struct unit *u)
{
    u->references++;
    return u;
}

static void setting_cleanup(struct setting *setting)
{
    free(setting->key);
    free(setting->value);
    free(setting->origin);
}

void unit_unref(struct unit *u)
{
    if (!u || --u->references)
        return;
    directives_cleanup(unit_directives, u);
    EACH (line, u->lines)
        setting_cleanup(line);
    EACH (line, u->config)
        setting_cleanup(line);
    arrfree(u->lines);
    arrfree(u->config);
    strings_free(u->files);
    free(u->error);
    free(u->name);
    free(u);
}

void unit_cleanup(struct unit **u)
{
    unit_unref(*u);
}

/* The suffix may be in lower case, in capitals, or capitalised. */
static char *find_unit_file(const char *folder, const char *name)
{
    SCOPED(memory) char *stem = unit_name_short(name);
    static const char *const suffixes[] = { UNIT_SUFFIX, ".SERVICE", ".Service" };
    for (size_t i = 0; i < COUNT(suffixes); i++) {
        SCOPED(memory) char *file = xasprintf("%s%s", stem, suffixes[i]);
        SCOPED(memory) char *path = path_join(folder, file);
        if (file_exists(path))
            return TAKE(path);
    }
    return nullptr;
}

static int compare_file_names(const void *a, const void *b)
{
    return strcmp(strrchr(*(char *const *)a, '/'), strrchr(*(char *const *)b, '/'));
}

/* A drop-in hides those of the same file name that are added later. */
static void add_drop_ins(const char *folder, const char *name, char ***drop_ins)
{
    SCOPED(memory) char *base = path_join(folder, name);
    SCOPED(memory) char *path = xasprintf("%s.d", base);
    SCOPED(strings) char **names = nullptr;
    struct error absent;
    if (folder_list(path, ".conf", &names, &absent) < 0)
        return;
    EACH (file, names) {
        char *drop_in = path_join(path, *file);
        bool hidden = false;
        EACH (other, *drop_ins)
            hidden = hidden || compare_file_names(other, &drop_in) == 0;
        if (hidden)
            free(drop_in);
        else
            arrput(*drop_ins, drop_in);
    }
}

void unit_find_files(const char *folder, const char *name, char ***files)
{
    SCOPED(memory) char *template = unit_name_template(name);
    char *file = find_unit_file(folder, name);
    if (!file && !(template && (file = find_unit_file(folder, template))))
        return;
    arrput(*files, file);

    SCOPED(array) char **drop_ins = nullptr;
    add_drop_ins(folder, name, &drop_ins);
    if (template)
        add_drop_ins(folder, template, &drop_ins);
    if (drop_ins)
        qsort(drop_ins, arrlenu(drop_ins), sizeof *drop_ins, compare_file_names);
    EACH (drop_in, drop_ins)
        arrput(*files, *drop_in);
}

static void set_config(struct unit *u, const char *key, const char *value, const char *origin)
{
    for (ptrdiff_t i = arrlen(u->config) - 1; i >= 0; i--) {
        if (same_nocase(u->config[i].key, key)) {
            setting_cleanup(&u->config[i]);
            arrdel(u->config, i);
        }
    }
    if (value)
        arrput(u->config, ((struct setting){ xstrdup(key), xstrdup(value), xstrdup(origin) }));
}

/* A null `d` stands for [Config]. */
static int assign(struct unit *u, const struct directive *d, const char *key, char *value,
                  const char *origin, struct error *err)
{
    if (arrlen(u->lines) + arrlen(u->config) >= LINES_MAX)
        return error_set(err, -E2BIG, "a unit has at most %d assignments", LINES_MAX);
    if (!d) {
        size_t size = strlen(value);
        bool quoted = size > 1 && *value == '"' && strchr(value + 1, '"') == value + size - 1;
        SCOPED(memory) char *bare = xstrndup(value + quoted, size - (quoted ? 2 : 0));
        set_config(u, key, *value ? bare : nullptr, origin);
        return 0;
    }
    arrput(u->lines, ((struct setting){ xstrdup(d->name), xstrdup(value), xstrdup(origin) }));
    return directive_assign(d, value, u, err);
}

static int check_section(const char *section, struct error *err)
{
    static const char *const sections[] = { "Unit", "Service", "Config" };
    struct guess guess = { .word = section };
    for (size_t i = 0; i < COUNT(sections); i++) {
        if (same_nocase(section, sections[i]))
            return 0;
        guess_offer(&guess, sections[i]);
    }
    if (same_nocase(section, "Install"))
        return error_invalid(
            err, "there is no [Install]; to start at boot, put AutoStart=yes in [Service]");
    return error_invalid(err,
                         "unknown section [%.80s]; a unit has [Unit], [Service] and [Config]%s",
                         section, guess.hint);
}

static int on_line(void *context, const struct ini_line *line, struct error *err)
{
    struct unit *u = context;
    if (!line->key)
        return check_section(line->section, err);
    const struct directive *d = nullptr;
    if (!same_nocase(line->section, "Config") &&
        !(d = directive_find(unit_directives, line->section, line->key, err)))
        return -EINVAL;

    SCOPED(memory) char *origin = xasprintf("%s:%u", line->path, line->number);
    SCOPED(memory) char *value = nullptr;
    int r = unit_name_expand(
        u->name, d && !d->type->free_text ? ini_strip_comment(line->value) : line->value, &value,
        err);
    return r < 0 ? error_wrap(err, r, "%.80s", line->key)
                 : assign(u, d, line->key, value, origin, err);
}

/* The dot between the unit and the key. Unit names may have dots, so it is the last one. */
static const char *override_dot(const char *override)
{
    const char *equals = strchr(override, '=');
    const char *dot = equals ? memrchr(override, '.', (size_t)(equals - override)) : nullptr;
    return dot && dot + 1 < equals ? dot : nullptr;
}

int unit_override_target(const char *override, char **name, struct error *err)
{
    const char *dot = override_dot(override);
    if (!dot || !utf8_valid(override, strlen(override)))
        return error_invalid(err, "\"%.80s\" is not UNIT.Key=VALUE", override);
    SCOPED(memory) char *typed = xstrndup(override, (size_t)(dot - override));
    return unit_name_complete(typed, name, err);
}

/* The key is a directive if there is one of that name, and otherwise goes in [Config]. */
static int apply_override(struct unit *u, const char *override, struct error *err)
{
    SCOPED(memory) char *name = nullptr;
    SCOPED(memory) char *template = unit_name_template(u->name);
    int r = unit_override_target(override, &name, err);
    if (r < 0 || !(same(name, u->name) || (template && same(name, template))))
        return r;
    SCOPED(memory) char *key = xstrdup(override_dot(override) + 1);
    SCOPED(memory) char *origin = xasprintf("--set %s", override);
    char *value = strchrnul(key, '=');
    *value++ = 0;
    r = assign(u, directive_find(unit_directives, nullptr, key, err), key, value, origin, err);
    return r < 0 ? error_wrap(err, r, "%s", origin) : 0;
}

static void check_combinations(struct unit *u)
{
    if (u->persistent && u->owned)
        unit_refuse(u, "Owned", nullptr,
                    "a unit cannot be both Owned= and Persistent=; remove one");
    if (u->module && u->exec_start)
        unit_refuse(u, "ExecStart", nullptr,
                    "a unit has Module= or ExecStart=, not both; remove one");
    if (u->module && !text_ends_with(u->module, ".so") && !text_ends_with(u->module, ".lua"))
        unit_refuse(u, "Module", nullptr,
                    "a module is a shared object or a script; name the built file, as in crops.so, "
                    "or crops.lua");
    if (u->writes && !u->module)
        unit_refuse(u, "Writes", nullptr,
                    "only a unit with Module= takes turns; add one, or remove Writes=");
    if (u->readiness != READY_SIMPLE && !u->exec_start)
        unit_refuse(u, "Type", nullptr, "Type= applies only to ExecStart=; remove it");
    if (u->interval == USEC_INFINITY)
        unit_refuse(u, "IntervalSec", nullptr, "the service would never run; give a duration");
}

struct unit *unit_load(const char *name, char *const *files, char *const *overrides)
{
    struct unit *u = unit_new(name);
    struct error err;
    int r = 0;
    EACH (file, files) {
        arrput(u->files, xstrdup(*file));
        struct error why;
        if (ini_read(*file, on_line, u, &why) < 0 && !u->error)
            u->error = xstrdup(why.message);
    }
    EACH (override, overrides)
        if (r >= 0)
            r = apply_override(u, *override, &err);
    if (r < 0 && !u->error)
        u->error = xstrdup(err.message);
    check_combinations(u);
    return u;
}

const char *unit_origin(const struct unit *u, const char *directive, const char *word)
{
    SCOPED(memory) char *stem = word ? unit_name_short(word) : nullptr;
    for (ptrdiff_t i = arrlen(u->lines) - 1; i >= 0; i--)
        if (same(u->lines[i].key, directive) && (!stem || strstr(u->lines[i].value, stem)))
            return u->lines[i].origin;
    return u->files ? u->files[0] : u->name;
}

void unit_refuse(struct unit *u, const char *directive, const char *word, const char *message)
{
    if (!u->error)
        u->error = xasprintf("%s: %s: %s", unit_origin(u, directive, word), directive, message);
}

void unit_pack(const struct unit *u, struct pack *p, const char *key)
{
    pack_map(p, key);
    pack_text(p, "Id", u->name);
    pack_strings(p, "Files", u->files);
    directives_pack(unit_directives, u, p);
    pack_map(p, "Config");
    EACH (setting, u->config)
        pack_text(p, setting->key, setting->value);
    pack_end(p);
    pack_end(p);
}

void unit_pack_dependencies(const struct unit *u, struct pack *p)
{
    pack_strings(p, "requires", u->requires);
    pack_strings(p, "wants", u->wants);
    pack_strings(p, "after", u->after);
    pack_strings(p, "before", u->before);
}

struct unit *unit_load_template(const char *name, char *const *files)
{
    SCOPED(memory) char *instance = xasprintf("%.*s@1" UNIT_SUFFIX, (int)strcspn(name, "@"), name);
    return unit_load(instance, files, nullptr);
}

static bool binds_process(const char *name)
{
    static const char *const names[] = { "Module", "ExecStart", "Type",  "Writes",
                                         "Assets", "MemoryMax", "Config" };
    for (size_t i = 0; i < COUNT(names); i++)
        if (same(name, names[i]))
            return true;
    return false;
}

static struct frame unit_frame(const struct unit *u)
{
    SCOPED(pack) struct pack p = {};
    unit_pack(u, &p, nullptr);
    return frame_from_pack(&p);
}

void unit_compare(const struct unit *a, const struct unit *b, bool process_only, char ***changed)
{
    SCOPED(frame) struct frame first = unit_frame(a);
    SCOPED(frame) struct frame second = unit_frame(b);
    EACH_PAIR (pair, first.root) {
        SCOPED(memory) char *key = object_text(pair->key);
        if (!same(key, "Files") && (!process_only || binds_process(key)) &&
            !msgpack_object_equal(pair->val, object_get(second.root, key)))
            strings_add(changed, key);
    }
}
