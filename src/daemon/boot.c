/* Opens a world: settings, lock, schema, save and units. Nothing is written until all of it has
 * been read and found sound. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/text.h"
#include "daemon/opening.h"
#include "daemon/post.h"
#include "daemon/sql.h"

static int read_settings(struct daemon *d, struct error *err)
{
    const struct options *options = d->options;
    struct settings *settings = &d->settings;
    if (!(d->units_folder = realpath(options->units, nullptr)))
        return error_errno(err, "--units %s", options->units);
    d->ticker.flat_out = options->rate && same_nocase(options->rate, "max");
    d->ticker.paused = options->paused || options->batch;

    int r = settings_load(settings, d->units_folder, err);
    d->file_settings = *settings;
    if (r >= 0 && options->rate && !d->ticker.flat_out)
        r = settings_assign(settings, "TickRate", options->rate, err);
    if (r >= 0 && options->threads)
        r = settings_assign(settings, "Threads", options->threads, err);
    if (r >= 0 && options->seed)
        r = settings_assign(settings, "Seed", options->seed, err);
    if (!settings->threads)
        settings->threads = d->cores;
    settings->memory_max = memory_limit(settings->memory_max);
    return r;
}

static int check_folder(const struct daemon *d, struct catalog *catalog, struct error *err)
{
    int r = 0;
    if (!d->options->state && !folder_is_world(d->units_folder))
        return error_invalid(
            err,
            "%s has no *.service, *.schema or world.conf; name a world's folder with "
            "--units, or make one with svcctl init DIR",
            d->units_folder);
    EACH (override, d->options->overrides) {
        SCOPED(memory) char *name = nullptr;
        if (r < 0 || (r = unit_override_target(*override, &name, err)) < 0)
            return r;
        SCOPED(strings) char **found = nullptr;
        unit_find_files(d->units_folder, name, &found);
        if (!found)
            return error_invalid(err, "--set %s: there is no unit %s", *override, name);
        const struct unit *u = catalog_add(catalog, name);
        if (u && u->error && text_after(u->error, "--set "))
            return error_invalid(err, "%s", u->error);
    }
    return r;
}

static int lock_state(struct daemon *d, struct error *err)
{
    SCOPED(memory)
    char *folder =
        d->options->state ? xstrdup(d->options->state) : path_join(d->units_folder, "state");
    int r = folder_make(folder, 0700, err);
    if (r < 0)
        return r;
    if (!(d->state_folder = realpath(folder, nullptr)))
        return error_errno(err, "%s", folder);
    return d->lock = state_lock(d->state_folder, err);
}

static int add_resources(struct daemon *d, struct error *err)
{
    int r = editor_begin(&d->editor, ++d->stamp, err);
    EACH (component, d->schema.components)
        if (r >= 0 && (*component)->sort == SORT_RESOURCE && !(*component)->transient)
            draft_add(d->editor.draft, ENTITY_WORLD, *component);
    return r < 0 ? r : commit_edit(d, nullptr, err);
}

static enum wanted wanted_named(const char *name)
{
    enum wanted wanted = WANTED_COUNT - 1;
    while (wanted != WANTED_DEFAULT && !same(name, wanted_names[wanted]))
        wanted--;
    return wanted;
}

struct component_set subscriptions_named(const char *text, const struct schema *schema)
{
    struct component_set set = {};
    SCOPED(strings) char **names = nullptr;
    struct error unused;
    EACH (component, text_split(text, " ", &names, &unused) < 0 ? nullptr : schema->components)
        EACH (name, is_queue(*component) || (*component)->sort == SORT_COMPONENT ? names : nullptr)
            if (same_nocase(*name, (*component)->name) ||
                ((*component)->was && same_nocase(*name, (*component)->was)))
                component_set_add(&set, (*component)->id);
    return set;
}

char *subscriptions_text(const struct component_set *set, const struct schema *schema)
{
    SCOPED(array) char **names = nullptr;
    EACH_BIT (id, set->bits, (uint32_t)arrlen(schema->components))
        arrput(names, schema->components[id]->name);
    return text_join(names, " ");
}

static void drop_world(struct daemon *d)
{
    subscriptions_drop_views(d);
    for (size_t id = 0; id < COMPONENTS_MAX; id++)
        lookup_free(TAKE(d->post.by_owner[id]));
    arrfree(d->old_shelves);
    editor_close(&d->editor);
    world_close(&d->world);
    schema_cleanup(&d->schema);
    free(d->schema_text);
    free(d->declared_schema);
}

void daemon_adopt(struct daemon *d, struct opening *o)
{
    struct error err;
    EACH (s, d->services) {
        SCOPED(memory) char *names = subscriptions_text(&(*s)->subscriptions, &d->schema);
        (*s)->subscriptions = subscriptions_named(names, &o->schema);
        (*s)->record_stale = true;
        launch_unref(TAKE((*s)->proven));
    }
    drop_world(d);
    d->schema = o->schema;
    d->world = o->world;
    d->world.schema = &d->schema;
    o->schema = (struct schema){};
    o->world = WORLD_CLOSED;
    d->declared_schema = TAKE(o->declared);
    d->schema_text = schema_text(&d->schema, true);
    EACH (note, o->report.notes)
        journal_say(d, nullptr, LEVEL_WARNING, "%s", *note);

    d->stamp = MAX(d->stamp, STAMP_LOADED);
    d->saver.saved_stamp = STAMP_SAVED;
    d->post.pending = (struct component_set){};
    EACH (component, d->schema.components)
        if (is_queue(*component))
            component_set_add(&d->post.pending, (*component)->id);
    post_count_listeners(d);
    peers_settle(d);
    d->holds_stale = true;
    if (add_resources(d, &err) < 0)
        journal_say(d, nullptr, LEVEL_ERROR, "cannot create the resources: %s", err.message);
}

static void recall_services(struct daemon *d, struct catalog *catalog, const struct ledger *ledger)
{
    EACH (record, ledger->services) {
        struct service *s = service_add(d, record->name);
        s->subscriptions = subscriptions_named(record->subscriptions, &d->schema);
        s->populated = record->populated;
        memcpy(&s->progress, record->progress, MIN(record->progress_size, sizeof s->progress));
        if (wanted_keeps_instance(wanted_named(record->wanted)))
            catalog_add(catalog, record->name);
    }
    SCOPED(merge_report) struct merge_report report = {};
    services_merge(d, catalog, true, &report);
    EACH (record, ledger->services)
        lifecycle_recall(d->lifecycle, service_find(d, record->name)->node,
                         wanted_named(record->wanted));
}

static int load_world(struct daemon *d, struct catalog *catalog, struct error *err)
{
    SCOPED(opening) struct opening o = OPENING_EMPTY;
    usec_t started = clock_usec();
    int r = store_open(&d->store, d->state_folder, STORE_CREATE, err);
    static const char *const locked[] = { "lock", STORE_FILE, STORE_FILE "-shm" };
    for (size_t i = 0; i < COUNT(locked); i++) {
        SCOPED(memory) char *path = path_join(d->state_folder, locked[i]);
        file_protect(path);
    }
    if (r >= 0 && (r = opening_match(&o, d->store, catalog, err)) == -EPERM)
        return error_set(err, r, "%s; add --units %s", err->message, d->options->units);
    if (r < 0 || (r = opening_load(&o, d->store, d->settings.memory_max, err)) < 0)
        return r;
    daemon_adopt(d, &o);
    d->saver.saved_tick = o.ledger.clock.tick;
    d->seed = d->settings.seed_given ? d->settings.seed : o.ledger.seed;
    d->ticker.clock = o.ledger.clock;
    tick_set_rate(&d->ticker.clock, d->settings.tick_rate);
    d->post.sequence = o.ledger.sequence;
    /* Services' SQL must find the components, so a save goes before anything else. */
    d->saver.owed = true;
    sql_recall(d, &o.ledger);
    recall_services(d, catalog, &o.ledger);
    post_count_listeners(d);
    keys_recall(d, &o.ledger);
    memos_recall(d, &o.ledger);
    players_recall(d);
    peers_recall(d);
    d->load_time = clock_usec() - started;
    return 0;
}

/* The descriptor keeps workers at this version even if worldd is upgraded while it runs. */
static int open_worker_program(struct daemon *d, struct error *err)
{
    SCOPED(memory) char *path = path_of_support_file(PKGLIBEXECDIR, "worldd-worker");
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = MAX(files.rlim_cur, MIN(files.rlim_max, 65536));
        setrlimit(RLIMIT_NOFILE, &files);
    }
    d->worker_program = open(path, O_PATH | O_CLOEXEC);
    return d->worker_program < 0 ? error_errno(err, "worldd is not fully installed: %s", path) : 0;
}

int daemon_open(struct daemon *d, const struct options *options, struct error *err)
{
    *d = (struct daemon){ .options = options,
                          .world = WORLD_CLOSED,
                          .editor = EDITOR_CLOSED(&d->world),
                          .atlas.world = &d->world,
                          .timer = -1,
                          .doorbell = -1,
                          .lock = -1,
                          .worker_program = -1 };
    d->started_at = clock_wall_usec();
    d->lifecycle = lifecycle_new();
    d->cores = team_cores();
    int r = uv_loop_init(&d->loop);
    if (r < 0)
        return error_set(err, r, "cannot start the event loop: %s", uv_strerror(r));
    if ((r = read_settings(d, err)) < 0)
        return r;
    d->team = team_new((unsigned)d->settings.threads, nullptr);

    SCOPED(catalog)
    struct catalog catalog = { .folder = d->units_folder,
                               .overrides = options->overrides,
                               .read_at = clock_wall_usec() };
    if ((r = catalog_load(&catalog, err)) < 0 || (r = check_folder(d, &catalog, err)) < 0 ||
        (r = open_worker_program(d, err)) < 0 || (r = lock_state(d, err)) < 0 ||
        (r = server_open(d, err)) < 0)
        return r;
    return load_world(d, &catalog, err);
}

void daemon_close_world(struct daemon *d)
{
    store_close(TAKE(d->store));
    server_unlink(d);
    fd_cleanup(&d->lock);
    d->lock = -1;
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, nullptr);
}

void daemon_close(struct daemon *d)
{
    daemon_close_world(d);
    server_close(d);
    uv_walk(&d->loop, close_handle, nullptr);
    uv_run(&d->loop, UV_RUN_DEFAULT);
    uv_loop_close(&d->loop);

    watcher_cleanup(d);
    lifecycle_free(d->lifecycle);
    EACH (s, d->services)
        service_free(*s);
    saver_cleanup(&d->saver);
    journal_cleanup(&d->journal);
    sql_cleanup(d);
    keys_cleanup(&d->keys);
    memos_cleanup(&d->memos);
    players_cleanup(&d->players);
    peers_cleanup(&d->peers);
    team_free(d->team);
    drop_world(d);
    post_cleanup(&d->post);
    strings_free(d->problems);
    arrfree(d->services);
    arrfree(d->hooks);
    arrfree(d->settled);
    arrfree(d->stage.turns);
    arrfree(d->ticker.plan);
    arrfree(d->ticker.due);
    arrfree(d->ticker.steppers);
    free(d->ticker.pause_reason);
    free(d->units_folder);
    free(d->state_folder);
}
