/* --watch. It watches folders and not files, since many editors save by renaming. Once they have
 * been quiet for a moment it reads the units again if those were touched, and then reloads each
 * service whose files are not the ones that it last started from. */
#include <libgen.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "daemon/request.h"

enum { QUIET_MSEC = 80, PATIENCE_MSEC = 500, DEPTH_MAX = 4, FOLDERS_MAX = 1024 };

struct watcher {
    uv_work_t work;
    uv_timer_t timer;
    struct daemon *daemon;
    uv_fs_event_t **watches;
    char **watched;
    uint64_t stirred_at; /* When the first change that is waiting came, in milliseconds. */
    bool units_touched, surveying;

    /* The survey's. */
    struct launch **launches;
    char **folders;
};

static void list_folders(struct watcher *w, const char *path, int depth)
{
    SCOPED(strings) char **names = nullptr;
    struct error unreadable;
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISDIR(status.st_mode) || arrlen(w->folders) == FOLDERS_MAX ||
        (depth && same(path, w->daemon->state_folder)))
        return;
    strings_add(&w->folders, path);
    EACH (name,
          depth == DEPTH_MAX || folder_list(path, "", &names, &unreadable) < 0 ? nullptr : names) {
        SCOPED(memory) char *inside = path_join(path, *name);
        list_folders(w, inside, depth + 1);
    }
}

static void survey(uv_work_t *work)
{
    struct watcher *w = (struct watcher *)work;
    struct error told_by_reload;
    list_folders(w, w->daemon->units_folder, 0);
    EACH (launch, w->launches) {
        (*launch)->survey = true;
        if (launch_load(*launch, w->daemon->units_folder, &told_by_reload) < 0 && !(*launch)->paths)
            continue;
        EACH (path, (*launch)->paths)
            list_folders(w, dirname(*path), DEPTH_MAX);
    }
}

static void on_quiet(uv_timer_t *timer);

static void on_change(uv_fs_event_t *handle, const char *name, int events, int status)
{
    struct watcher *w = handle->data;
    (void)events, (void)status;
    if (name && text_after(name, STORE_FILE))
        return;
    w->units_touched |= !name || strstr(name, UNIT_SUFFIX) || text_ends_with(name, ".schema") ||
                        text_ends_with(name, ".conf");
    if (!uv_is_active((uv_handle_t *)&w->timer))
        w->stirred_at = uv_now(handle->loop);
    if (uv_now(handle->loop) - w->stirred_at < PATIENCE_MSEC)
        uv_timer_start(&w->timer, on_quiet, QUIET_MSEC, 0);
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

/* The new watches begin before the old end, so that no change falls between. */
static void watch_folders(struct watcher *w)
{
    SCOPED(array) uv_fs_event_t **old = TAKE(w->watches);
    EACH (folder, w->folders) {
        uv_fs_event_t *watch = xcalloc(1, sizeof *watch);
        uv_fs_event_init(&w->daemon->loop, watch);
        watch->data = w;
        arrput(w->watches, watch);
        int r = uv_fs_event_start(watch, on_change, *folder, 0);
        if (r < 0 && r != UV_ENOENT)
            journal_say(w->daemon, nullptr, LEVEL_WARNING, "cannot watch %s: %s", *folder,
                        uv_strerror(r));
    }
    /* A new folder may have been filled before it was watched. */
    EACH (folder, w->folders) {
        if (!strings_contain(w->watched, *folder)) {
            w->units_touched = true;
            uv_timer_start(&w->timer, on_quiet, QUIET_MSEC, 0);
        }
    }
    if (arrlen(w->folders) == FOLDERS_MAX && arrlen(w->watched) < FOLDERS_MAX)
        journal_say(w->daemon, nullptr, LEVEL_WARNING, "watching only the first %d folders",
                    FOLDERS_MAX);
    strings_free(w->watched);
    w->watched = TAKE(w->folders);
    EACH (watch, old)
        uv_close((uv_handle_t *)*watch, free_handle);
}

static void reload_if_changed(struct daemon *d, const struct launch *launch)
{
    SCOPED(strings) char **changed = nullptr;
    struct service *s = service_find(d, launch->unit->name);
    struct status status = service_status(d, s);
    bool failed = !status.held && status.reason == REASON_FAILED && !status.by_hand;
    if (!s->tried || (!status.held && !failed))
        return;
    unit_compare(s->tried->unit, launch->unit, true, &changed);
    const struct process *current = s->running;
    bool known = current && current->control && current->launch == s->tried;
    if (!changed &&
        !launch_outdated(s->tried, launch, known ? current->control->scripts_used : nullptr))
        return;
    /* A provision that never ends must not hold up the edit that mends it. */
    for (int slot = 0; slot < 2; slot++) {
        struct process *p = s->processes[slot];
        if (p && p->control && !p->ready) {
            process_fail(p, &(struct failure){ .cause = CAUSE_REFUSED,
                                               .message = "its files were saved again" });
            process_kill(p, SIGKILL);
        }
    }
    const char *verb = failed ? "start" : status.state == STATE_UP ? "reload" : "restart";
    request_internally(d, object_from_string(verb), s->name);
}

static void on_surveyed(uv_work_t *work, int status)
{
    struct watcher *w = (struct watcher *)work;
    (void)status;
    w->surveying = false;
    if (w->daemon->run_state == RUN_SERVING)
        watch_folders(w);
    EACH (launch, w->launches) {
        if (w->daemon->run_state == RUN_SERVING)
            reload_if_changed(w->daemon, *launch);
        launch_unref(*launch);
    }
    arrfree(w->launches);
    strings_free(TAKE(w->folders));
}

void watcher_survey(struct daemon *d)
{
    struct watcher *w = d->watcher;
    if (!w || d->run_state != RUN_SERVING)
        return;
    if (w->surveying || d->migration) {
        uv_timer_start(&w->timer, on_quiet, QUIET_MSEC, 0);
        return;
    }
    w->surveying = true;
    EACH (s, d->services)
        if ((*s)->unit && !(*s)->unit->error)
            arrput(w->launches, launch_new((*s)->unit));
    uv_queue_work(&d->loop, &w->work, survey, on_surveyed);
}

static void on_quiet(uv_timer_t *timer)
{
    struct watcher *w = timer->data;
    struct daemon *d = w->daemon;
    if (w->units_touched && !d->migration && d->run_state == RUN_SERVING) {
        w->units_touched = false;
        reload_all(d, nullptr);
    } else {
        watcher_survey(d);
    }
}

void watcher_start(struct daemon *d)
{
    struct watcher *w = d->watcher = xcalloc(1, sizeof *w);
    w->daemon = d;
    uv_timer_init(&d->loop, &w->timer);
    w->timer.data = w;
    watcher_survey(d);
}

void watcher_cleanup(struct daemon *d)
{
    if (!d->watcher)
        return;
    EACH (watch, d->watcher->watches)
        free(*watch);
    arrfree(d->watcher->watches);
    strings_free(d->watcher->watched);
    free(d->watcher);
}
