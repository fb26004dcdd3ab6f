/* RPC methods that describe the world and its services. They answer even in the middle of a tick.
 */
#include "base/file.h"
#include "base/text.h"
#include "daemon/post.h"
#include "daemon/sql.h"

constexpr usec_t TICK_LATE = 3 * USEC_PER_SEC;
constexpr usec_t SAVE_LATE = 10 * USEC_PER_SEC;

static void pack_optional(struct pack *p, const char *key, bool present, uint64_t value)
{
    pack_object(p, key, present ? object_from_uint(value) : OBJECT_NIL);
}

/* What MemoryMax= limits: resident memory that is not shared. */
static uint64_t private_memory(int pid)
{
    SCOPED(memory) char *path = xasprintf("/proc/%d/statm", pid);
    SCOPED(memory) char *text = nullptr;
    struct error unused;
    size_t size;
    if (file_read(path, KIB, &text, &size, &unused) < 0)
        return 0;
    char *cursor = strchrnul(text, ' ');
    uint64_t resident = strtoull(cursor, &cursor, 10), shared = strtoull(cursor, nullptr, 10);
    return (resident - MIN(shared, resident)) * (uint64_t)getpagesize();
}

static usec_t turn_age(const struct daemon *d, const struct process *p)
{
    bool running = p && p->in_turn && !control_finished(p->control, p->ring, false);
    return running ? (clock_nsec() - d->stage.started_nsec) / NSEC_PER_USEC : 0;
}

static void pack_deaths(const struct service *s, struct pack *p)
{
    pack_array(p, "deaths");
    EACH (death, s->deaths) {
        SCOPED(memory)
        char *signal =
            sigabbrev_np(death->signal) ? xasprintf("SIG%s", sigabbrev_np(death->signal)) : nullptr;
        pack_map(p, nullptr);
        pack_uint(p, "time", death->time);
        pack_uint(p, "tick", death->tick);
        pack_optional(p, "pid", death->pid, (uint64_t)death->pid);
        pack_text(p, "signal", signal);
        pack_text(p, "hook", death->hook);
        pack_text(p, "system", death->system);
        pack_text(p, "message", death->message);
        pack_strings(p, "backtrace", death->backtrace);
        pack_end(p);
    }
    pack_end(p);
}

static void pack_work(const struct daemon *d, const struct service *s,
                      const struct process *process, struct pack *p)
{
    pack_uint(p, "turns", s->turns);
    pack_uint(p, "turn_nsec", s->turn_nsec);
    pack_uint(p, "longest_turn_nsec", s->longest_nsec);
    pack_optional(p, "in_turn_usec", turn_age(d, process), turn_age(d, process));
    directive_budget.pack(&(struct directive){ .name = "budget" }, &s->unit->budget, p);
    pack_uint(p, "overruns", s->overruns);
    pack_optional(p, "memory", process && process->pid,
                  process && process->pid ? private_memory(process->pid) : 0);
    pack_uint(p, "lost_events", s->lost_events);
    pack_uint(p, "dropped_lines", s->journal.dropped);
    pack_array(p, "systems");
    for (ptrdiff_t i = 0; process && i < arrlen(process->systems); i++) {
        pack_map(p, nullptr);
        pack_text(p, "name", process->systems[i]);
        pack_uint(p, "nsec", process->control->system_nsec[i]);
        pack_end(p);
    }
    pack_end(p);
}

/* Whether files have changed since is for the client to see, as the loop must not wait for a disk.
 */
static void pack_sources(const struct daemon *d, const struct service *s,
                         const struct process *process, struct pack *p)
{
    const struct launch *launch = process && process->ready ? process->launch : nullptr;
    SCOPED(strings) char **changed = nullptr;
    if (launch && launch->unit != s->unit)
        unit_compare(launch->unit, s->unit, true, &changed);
    pack_text(p, "folder", d->units_folder);
    pack_strings(p, "files", s->unit->files);
    pack_uint(p, "loaded_at", s->loaded_at);
    pack_strings(p, "held_files", launch ? launch->paths : nullptr);
    pack_uint(p, "held_at", launch ? launch->taken_at : 0);
    pack_strings(p, "awaiting_reload", changed);
    pack_array(p, "warnings");
    if (s->gone)
        pack_text(p, nullptr, "its unit file is gone");
    if (s->refusal && !s->unit->error)
        pack_text(p, nullptr, s->refusal);
    for (ptrdiff_t i = 0; process && i < arrlen(process->warnings); i++)
        pack_text(p, nullptr, process->warnings[i]);
    pack_end(p);
}

void status_pack_unit(struct daemon *d, struct service *s, bool detailed, struct pack *p)
{
    struct status status = service_status(d, s);
    const struct process *process = s->processes[status.slot];
    SCOPED(memory) char *error = lifecycle_explain(d->lifecycle, s->node);
    if (process && (process->exited || process->failed))
        process = nullptr;

    pack_map(p, nullptr);
    pack_text(p, "name", s->name);
    pack_text(p, "state", state_names[status.state]);
    pack_text(p, "reason", reason_names[status.reason]);
    pack_text(p, "error", status.state == STATE_UP ? nullptr : error);
    pack_optional(p, "pid", process && process->pid, process ? (uint64_t)process->pid : 0);
    pack_uint(p, "restarts", status.restarts);
    pack_text(p, "description", s->unit->description);
    pack_text(p, "status", process ? process->status : nullptr);
    pack_text(p, "wanted", wanted_names[status.wanted]);
    pack_optional(p, "since", s->changed_at, s->changed_at);
    pack_optional(p, "restart_in_usec", status.restart_in != USEC_INFINITY, status.restart_in);
    pack_bool(p, "waiting", status.state == STATE_UP && !status.runnable);
    pack_bool(p, "reloading", status.reloading);
    unit_pack_dependencies(s->unit, p);
    pack_work(d, s, process, p);
    pack_sources(d, s, process, p);
    if (detailed) {
        SCOPED(array) struct service **only = nullptr;
        arrput(only, s);
        pack_deaths(s, p);
        pack_array(p, "log");
        journal_pack(d, only, 0, 10, p);
        pack_end(p);
    }
    pack_end(p);
}

static void pack_service_summary(const struct daemon *d, struct pack *p)
{
    uint64_t units = 0, up = 0, lost = 0;
    SCOPED(array) char **failed = nullptr;
    SCOPED(array) char **slow = nullptr;
    SCOPED(array) char **flooding = nullptr;
    EACH (service, d->services) {
        const struct service *s = *service;
        struct status status = service_status(d, s);
        units += service_listed(s);
        lost += s->lost_events;
        up += status.state == STATE_UP;
        if (service_listed(s) && status.reason == REASON_FAILED)
            arrput(failed, s->name);
        if (turn_age(d, s->processes[0]) > SLOW_TURN || turn_age(d, s->processes[1]) > SLOW_TURN)
            arrput(slow, s->name);
        if (s->journal.dropped && clock_usec() < s->journal.report_at + USEC_PER_SEC)
            arrput(flooding, s->name);
    }
    pack_uint(p, "units", units);
    pack_uint(p, "units_up", up);
    pack_uint(p, "lost_events", lost);
    pack_strings(p, "failed", failed);
    pack_strings(p, "waiting_for", slow);
    pack_strings(p, "flooding", flooding);
}

/* Anyone may read these, through /healthz. */
static const char *find_illness(const struct daemon *d)
{
    if (d->saver.failing_since)
        return "saves are failing";
    if (d->saver.running && clock_usec() - d->saver.started_at > SAVE_LATE + 2 * d->saver.took)
        return "a save is not finishing";
    if (d->ticker.in_tick && clock_nsec() - d->ticker.started_nsec > TICK_LATE * NSEC_PER_USEC)
        return "a tick is not finishing";
    return d->ticker.paused && d->ticker.pause_reason ? "the world has paused itself" : nullptr;
}

static void pack_world(const struct daemon *d, struct pack *p)
{
    const struct ticker *t = &d->ticker;
    const struct table *tables = d->world.index->tables;
    pack_map(p, nullptr);
    pack_uint(p, "pid", (uint64_t)getpid());
    pack_uint(p, "tick", t->clock.tick);
    pack_uint(p, "saved_tick", d->saver.saved_tick);
    pack_bool(p, "paused", t->paused);
    pack_text(p, "paused_because", t->paused ? t->pause_reason : nullptr);
    pack_bool(p, "degraded", d->saver.failing_since);
    pack_text(p, "unhealthy", find_illness(d));
    pack_uint(p, "entities", d->world.index->entities);
    pack_uint(p, "players", hmlenu(d->players.online));
    pack_uint(p, "subscriptions", d->subscriptions);
    pack_uint(p, "dead_letters", tables[BUILTIN_LETTER].rows);
    pack_uint(p, "tasks_and_timers",
              d->world.index->private_entities - tables[BUILTIN_LETTER].rows -
                  tables[BUILTIN_BATCH].rows - tables[BUILTIN_PART].rows);
    pack_text(p, "save_error", d->saver.failing_since ? d->saver.failure.message : nullptr);
    pack_uint(p, "saves", d->saver.count);
    pack_uint(p, "last_save_usec", d->saver.took);
    pack_uint(p, "save_copy_usec", d->saver.copy_took);
    pack_real(p, "time", (double)tick_time_nsec(&t->clock, t->clock.tick) / (double)NSEC_PER_SEC);
    pack_real(p, "tick_rate", t->clock.rate);
    pack_uint(p, "tick_nsec", t->busy_nsec);
    pack_uint(p, "tick_p99_nsec", tick_p99_nsec(d));
    pack_uint(p, "load_usec", d->load_time);
    pack_uint(p, "slipped_ticks", t->slipped);
    pack_uint(p, "memory", d->world.arena.used + d->world.shelved);
    pack_uint(p, "threads", d->settings.threads);
    pack_uint(p, "seed", d->seed);
    pack_uint(p, "since", d->started_at);
    pack_text(p, "folder", d->units_folder);
    pack_text(p, "state_folder", d->state_folder);
    pack_text(p, "version", PACKAGE_VERSION);
    pack_strings(p, "problems", d->problems);
    pack_bool(p, "migrating", d->migration);
    import_pack_progress(d, p);
    sql_pack_figures(d, p);
    peers_pack_status(d, p);
    pack_service_summary(d, p);
    pack_end(p);
}

static void describe(struct request *request)
{
    /* A unit that was loaded for this request has no state until the lifecycle has seen it. */
    supervise_step(request->daemon);
    if (request->services)
        status_pack_unit(request->daemon, request->services[0], true, &request->result);
    else
        pack_world(request->daemon, &request->result);
    request_reply(request);
}

void method_status(struct request *request)
{
    request_find_units(request, describe);
}

static int compare_services(const void *a, const void *b)
{
    return strcmp((*(struct service *const *)a)->name, (*(struct service *const *)b)->name);
}

void method_list(struct request *request)
{
    struct daemon *d = request->daemon;
    EACH (s, d->services)
        if (service_listed(*s))
            arrput(request->services, *s);
    if (request->services)
        qsort(request->services, arrlenu(request->services), sizeof(void *), compare_services);
    pack_array(&request->result, nullptr);
    EACH (s, request->services)
        status_pack_unit(d, *s, false, &request->result);
    pack_end(&request->result);
    request_reply(request);
}
