/* Reads the world's folder again, beside the tick. */
#include "base/text.h"
#include "daemon/opening.h"
#include "daemon/request.h"

struct reading {
    uv_work_t work;
    struct daemon *daemon;
    struct request *request;
    void (*then)(struct request *request); /* Null for a daemon-reload. */
    uint64_t number;
    char **names;
    struct catalog catalog;
    char **notes;
    char *schema; /* Null if a schema file is wrong. */
    bool migrated; /* A migration waits for it. */
    int status;
    struct error err;
};

/* The settings are only checked, since the world was built on them. */
static void read_other_files(struct reading *reading)
{
    const struct daemon *d = reading->daemon;
    struct settings settings;
    struct error err;
    size_t problems = arrlenu(reading->catalog.problems);
    reading->schema = schema_on_disk(&reading->catalog);
    if (arrlenu(reading->catalog.problems) != problems)
        free(TAKE(reading->schema));
    if (settings_load(&settings, d->units_folder, &err) < 0)
        strings_add(&reading->catalog.problems, err.message);
    else if (!settings_equal(&settings, &d->file_settings))
        strings_add(&reading->notes,
                    "world.conf has changed; that takes effect when worldd restarts");
}

static void read_folder(uv_work_t *work)
{
    struct reading *reading = (struct reading *)work;
    if (!reading->then) {
        reading->status = catalog_load(&reading->catalog, &reading->err);
        read_other_files(reading);
    }
    EACH (name, reading->names)
        catalog_add(&reading->catalog, *name);
}

static void say_all(struct daemon *d, enum level level, const char *prefix, char *const *lines)
{
    EACH (line, lines)
        journal_say(d, nullptr, level, "%s%s", prefix, *line);
}

static void finish_full(struct reading *reading)
{
    struct daemon *d = reading->daemon;
    SCOPED(merge_report) struct merge_report report = {};
    SCOPED(pack) struct pack unasked = {};
    struct pack *p = reading->request ? &reading->request->result : &unasked;
    pack_map(p, nullptr);
    const char *refusal = reading->migrated ? migration_report(d, p) : nullptr;
    if (refusal)
        arrput(reading->catalog.problems, xasprintf("%s. The old schema stays in use.", refusal));
    d->last_load = reading->number;
    if (reading->status >= 0)
        services_merge(d, &reading->catalog, true, &report);
    else
        arrput(report.refused, xstrdup(reading->err.message));
    say_all(d, LEVEL_INFO, "added ", report.added);
    say_all(d, LEVEL_INFO, "changed ", report.changed);
    say_all(d, LEVEL_INFO, "removed ", report.removed);
    say_all(d, LEVEL_WARNING, "", reading->notes);
    pack_strings(p, "added", report.added);
    pack_strings(p, "changed", report.changed);
    pack_strings(p, "removed", report.removed);
    pack_strings(p, "refused", report.refused);
    pack_strings(p, "notes", reading->notes);
    if (reading->migrated) {
        migration_resume(d);
    } else if (reading->request) {
        pack_end(p);
        request_reply(reading->request);
    }
    watcher_survey(d);
}

static void read_all(struct daemon *d, struct request *request, bool migrated);

static void take_full(struct reading *reading)
{
    struct daemon *d = reading->daemon;
    bool changed =
        !reading->migrated && reading->schema && !same(reading->schema, d->declared_schema);
    if (reading->status >= 0 && reading->number < d->last_load) {
        read_all(d, reading->request, reading->migrated); /* A later reading overtook it. */
    } else if (changed && !d->migration && !d->import) {
        migration_begin(d, reading->request);
    } else {
        if (changed)
            arrput(reading->catalog.problems,
                   xstrdup("the schema has changed, but a migration or import is under way; reload "
                           "again after that"));
        finish_full(reading);
    }
}

static void on_read(uv_work_t *work, int status)
{
    struct reading *reading = (struct reading *)work;
    struct daemon *d = reading->daemon;
    (void)status;
    if (d->run_state >= RUN_STOPPING)
        reading->status = error_set(&reading->err, -ECANCELED, "the world is shutting down");

    if (reading->migrated || (reading->status >= 0 && !reading->then)) {
        take_full(reading);
    } else if (reading->status < 0 && reading->request) {
        request_fail(reading->request, RPC_FAILED, "%s", reading->err.message);
    } else if (reading->status < 0) {
        journal_say(d, nullptr, LEVEL_ERROR, "cannot reload: %s", reading->err.message);
    } else {
        SCOPED(merge_report) struct merge_report report = {};
        services_merge(d, &reading->catalog, false, &report);
        d->last_load = reading->catalog.units ? ++d->loads_begun : d->last_load;
        reading->then(reading->request);
    }
    catalog_cleanup(&reading->catalog);
    strings_free(reading->names);
    strings_free(reading->notes);
    free(reading->schema);
    free(reading);
}

static void begin(struct daemon *d, char *const *names, void (*then)(struct request *),
                  struct request *request, bool migrated)
{
    struct reading *reading = xcalloc(1, sizeof *reading);
    *reading = (struct reading){ .daemon = d,
                                 .request = request,
                                 .then = then,
                                 .number = ++d->loads_begun,
                                 .migrated = migrated };
    reading->catalog = (struct catalog){ d->units_folder, d->options->overrides, clock_wall_usec(),
                                         nullptr, nullptr };
    EACH (name, names)
        arrput(reading->names, xstrdup(*name));
    uv_queue_work(&d->loop, &reading->work, read_folder, on_read);
}

void reload_named(struct daemon *d, char *const *names, void (*then)(struct request *),
                  struct request *request)
{
    begin(d, names, then, request, false);
}

static void read_all(struct daemon *d, struct request *request, bool migrated)
{
    SCOPED(array) char **instances = nullptr;
    EACH (s, d->services)
        if (strchr((*s)->name, '@') &&
            ((*s)->held || wanted_keeps_instance(service_status(d, *s).wanted)))
            arrput(instances, (*s)->name);
    begin(d, instances, nullptr, request, migrated);
}

void reload_all(struct daemon *d, struct request *request)
{
    read_all(d, request, false);
}

void reload_after_migration(struct daemon *d, struct request *request)
{
    read_all(d, request, true);
}
