/* Gives a running world the schema that is on disk. The modules stop, the world is saved and read
 * back as at boot, and they start again. No tick passes meanwhile, and clients stay connected. */
#include "base/text.h"
#include "daemon/opening.h"
#include "daemon/post.h"

struct migration {
    uv_work_t work;
    struct daemon *daemon;
    struct request *request; /* Or null. */
    enum { TRYING, STOPPING, CONVERTING, MERGING, RESUMING } phase;
    bool allow_loss, stopped, converted;
    struct store *side;
    struct opening opening;
    char *prefabs, *backup;
    int status;
    struct error err;
};

bool migration_holds_world(const struct daemon *d)
{
    return d->migration && d->migration->phase != TRYING;
}

bool migration_froze_world(const struct daemon *d)
{
    return d->migration && d->migration->phase == CONVERTING;
}

bool migration_defers_modules(const struct daemon *d)
{
    return migration_holds_world(d) && d->migration->phase != RESUMING;
}

static void convert(uv_work_t *work)
{
    struct migration *m = (struct migration *)work;
    const struct daemon *d = m->daemon;
    SCOPED(catalog) struct catalog catalog = { .folder = d->units_folder };
    store_close(TAKE(m->side));
    opening_cleanup(&m->opening);
    m->opening.report.allow_loss = m->allow_loss;
    int r = store_open(&m->side, d->state_folder, STORE_READ, &m->err);
    if (r >= 0)
        r = opening_match(&m->opening, m->side, &catalog, &m->err);
    if (r >= 0 && catalog.problems)
        r = error_invalid(&m->err, "%s", catalog.problems[0]);
    if (r >= 0 && m->phase == CONVERTING && m->opening.report.losses)
        r = backup_beside(m->side, d->units_folder, d->state_folder, "before-migrate", m->prefabs,
                          &m->backup, &m->err);
    if (r >= 0 && m->phase == CONVERTING)
        r = opening_load(&m->opening, m->side, d->settings.memory_max, &m->err);
    m->status = r;
}

/* The units are read again in any case: against the new schema, or still against the old. */
static void merge_units(void *migration, const struct error *failure)
{
    struct migration *m = migration;
    (void)failure;
    store_close(TAKE(m->side));
    m->phase = m->phase == TRYING ? TRYING : MERGING;
    reload_after_migration(m->daemon, m->request);
}

static void take_new_world(struct migration *m)
{
    struct daemon *d = m->daemon;
    EACH (loss, m->opening.report.losses)
        journal_say(d, nullptr, LEVEL_WARNING, "accepted: %s", *loss);
    store_adopt_match(d->store, m->side);
    daemon_adopt(d, &m->opening);
    calls_find_types(d);
    journal_say(d, nullptr, LEVEL_INFO, "the new schema is in use");
    m->phase = MERGING;
    d->saver.owed = true;
    saver_wait(d, true, merge_units, m);
}

static void on_converted(uv_work_t *work, int status)
{
    struct migration *m = (struct migration *)work;
    struct daemon *d = m->daemon;
    (void)status;
    if (m->status >= 0 && m->phase == TRYING && d->run_state >= RUN_STOPPING)
        m->status = error_set(&m->err, -ECANCELED, "the world is shutting down");
    if (m->status < 0) {
        merge_units(m, nullptr);
    } else if (m->phase == TRYING) {
        m->phase = STOPPING;
        m->stopped = true;
        lifecycle_restart_modules(supervise_lifecycle(d));
    } else {
        m->converted = true;
    }
}

static void convert_save(void *migration, const struct error *failure)
{
    struct migration *m = migration;
    if (!failure) {
        uv_queue_work(&m->daemon->loop, &m->work, convert, on_converted);
        return;
    }
    m->status = error_set(
        &m->err, -EIO, "the schema waits for a daemon-reload at which the world can be saved: %s",
        failure->message);
    merge_units(m, nullptr);
}

void migration_begin(struct daemon *d, struct request *request)
{
    struct migration *m = d->migration = xcalloc(1, sizeof *m);
    *m = (struct migration){ .daemon = d,
                             .request = request,
                             .allow_loss =
                                 request && object_true(request_get(request, "allow_loss")),
                             .opening = OPENING_EMPTY,
                             .prefabs = xstrdup(prefabs_in(d->schema_text)) };
    saver_wait(d, true, convert_save, m);
}

const char *migration_report(struct daemon *d, struct pack *p)
{
    const struct migration *m = d->migration;
    if (m->status < 0)
        strings_free(TAKE(d->migration->opening.report.notes));
    opening_pack(&m->opening, m->backup, p);
    return m->status < 0 ? m->err.message : nullptr;
}

void migration_resume(struct daemon *d)
{
    d->migration->phase = RESUMING;
    EACH (s, d->services)
        for (int slot = 0; slot < 2; slot++)
            if ((*s)->processes[slot])
                process_start_deferred((*s)->processes[slot]);
    d->lifecycle_stale = true;
}

static bool modules_gone(const struct daemon *d)
{
    EACH (s, d->services)
        for (int slot = 0; slot < 2; slot++)
            if ((*s)->processes[slot] && !(*s)->processes[slot]->deferred &&
                process_unit((*s)->processes[slot])->module)
                return false;
    return true;
}

static void finish(struct daemon *d)
{
    struct migration *m = TAKE(d->migration);
    d->server.stirred = true;
    if (m->stopped && !d->ticker.paused)
        tick_resume(d);
    if (m->request)
        request_reply_saved_or_not(m->request, false);
    opening_cleanup(&m->opening);
    free(m->prefabs);
    free(m->backup);
    free(m);
}

bool migration_advance(struct daemon *d)
{
    struct migration *m = d->migration;
    if (!m || d->lifecycle_stale)
        return false;
    if (m->phase == STOPPING && modules_gone(d)) {
        m->phase = CONVERTING;
        saver_wait(d, true, convert_save, m);
        return true;
    }
    if (m->phase == CONVERTING && m->converted && !d->saver.running) {
        take_new_world(m);
        return true;
    }
    if (m->phase != RESUMING || (m->stopped && lifecycle_busy(d->lifecycle, true)))
        return false;
    finish(d);
    return true;
}
