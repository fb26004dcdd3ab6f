/* Performs what the lifecycle machine decides. */
#include "base/text.h"
#include "daemon/post.h"
#include "daemon/sql.h"

struct lifecycle *supervise_lifecycle(struct daemon *d)
{
    d->lifecycle_stale = true;
    lifecycle_set_time(d->lifecycle, tick_moment(d));
    return d->lifecycle;
}

void supervise_hook_done(struct process *p)
{
    p->ready = true;
    lifecycle_hook_done(supervise_lifecycle(p->daemon), p->service->node, p->slot);
}

void supervise_release(struct process *p)
{
    struct service *s = p->service;
    s->processes[p->slot] = nullptr;
    arrput(p->daemon->old_shelves, p->shelf);
    if (s->running == p)
        s->running = nullptr;
    lifecycle_exited(supervise_lifecycle(p->daemon), s->node, p->slot);
    process_unref(p);
}

void supervise_queue_hook(struct daemon *d, struct process *p, enum hook hook, bool first)
{
    p->references++;
    p->next_hook = hook;
    size_t at = first ? 0 : arrlenu(d->hooks);
    arrins(d->hooks, at, p);
}

void supervise_turn_done(struct process *p)
{
    struct service *s = p->service;
    if (p->hook == HOOK_EVENTS)
        return;
    if (p->hook == HOOK_UP && !p->control)
        post_subscribe(p->daemon, s, &(struct component_set){});
    if (p->hook == HOOK_POPULATE) {
        s->populated = s->record_stale = p->daemon->saver.owed = true;
        supervise_queue_hook(p->daemon, p, HOOK_UP, true);
        return;
    }
    if (p->hook == HOOK_UP && s->proven != p->launch) {
        launch_unref(s->proven);
        s->proven = p->launch;
        s->proven->references++;
    }
    supervise_hook_done(p);
}

static void announce(struct daemon *d, struct service *s)
{
    struct status status = service_status(d, s);
    SCOPED(memory) char *why = lifecycle_explain(d->lifecycle, s->node);
    s->changed_at = clock_wall_usec();
    post_announce(d, s);
    if (status.state == STATE_UP)
        journal_say(d, s, LEVEL_INFO, "up");
    else if (status.restart_in != USEC_INFINITY)
        journal_say(d, s, LEVEL_INFO, "restarting in %s", label_duration(status.restart_in).text);
    else if (status.reason == REASON_STOPPED && d->run_state != RUN_BOOTING)
        journal_say(d, s, LEVEL_INFO, "stopped");
    else if (status.reason == REASON_DEPENDENCY ||
             (status.reason == REASON_FAILED && !s->unit->error))
        journal_say(d, s,
                    status.broken || status.reason == REASON_FAILED ? LEVEL_ERROR : LEVEL_INFO,
                    "down: %s", why);
}

void supervise_pause_if_critical(struct daemon *d, const struct service *s)
{
    if (!s->broken || !s->unit || !s->unit->critical || d->run_state != RUN_SERVING)
        return;
    SCOPED(memory)
    char *reason =
        xasprintf("%s is Critical= and has failed; mend and start it, then svcctl resume", s->name);
    journal_say(d, nullptr, LEVEL_ERROR, "saving and pausing: %s", reason);
    tick_pause(d, reason);
    d->saver.owed = true;
    d->saver.due_at = 0;
}

/* A restart uses the files that last worked, unless the unit has been changed since. */
static void provision(struct daemon *d, struct service *s, const struct action *action)
{
    SCOPED(strings) char **changed = nullptr;
    if (action->automatic && s->proven)
        unit_compare(s->proven->unit, s->unit, true, &changed);
    bool reuse = action->automatic && s->proven && !changed;
    process_start(d, s, action->slot, reuse ? s->proven : nullptr);
}

static void perform(struct daemon *d, const struct action *action)
{
    struct service *s = d->services[action->node];
    struct process *p = s->processes[action->slot];
    switch (action->type) {
    case ACTION_PROVISION:
        provision(d, s, action);
        break;
    case ACTION_UP:
        supervise_queue_hook(
            d, p, !s->populated && process_has_hook(p, HOOK_POPULATE) ? HOOK_POPULATE : HOOK_UP,
            false);
        break;
    case ACTION_DOWN:
        supervise_queue_hook(d, p, HOOK_DOWN, false);
        break;
    case ACTION_CANCEL:
        process_cancel(p);
        break;
    case ACTION_DEINIT:
        process_deinit(p);
        break;
    case ACTION_KILL:
        process_kill(p, SIGKILL);
        break;
    case ACTION_REPORT:
        process_note_failure(p, action->text);
        break;
    case ACTION_REPLY:
        command_job_done(action->job, s, action->text);
        break;
    case ACTION_CHANGED:
        announce(d, s);
        break;
    case ACTION_REMEMBER:
        s->record_stale = d->saver.owed = true;
        break;
    }
}

static void follow_statuses(struct daemon *d)
{
    EACH (service, d->services) {
        struct service *s = *service;
        struct status status = service_status(d, s);
        struct process *running = status.runnable ? s->processes[status.slot] : nullptr;
        d->ticker.plan_stale |= running != s->running;
        d->holds_stale |= status.held != s->held;
        s->running = running;
        s->held = status.held;
        s->stopping = status.state == STATE_STOPPING;
        if (status.broken != s->broken) {
            s->broken = status.broken;
            supervise_pause_if_critical(d, s);
        }
        if (!status.held)
            launch_unref(TAKE(s->proven));
    }
    d->lifecycle_due = lifecycle_deadline(d->lifecycle);
    d->restarts_pending = lifecycle_busy(d->lifecycle, true);
}

bool supervise_step(struct daemon *d)
{
    if (d->run_state == RUN_OPENING)
        return false;
    if (!d->lifecycle_stale) {
        struct moment now = tick_moment(d);
        if (now.real < d->lifecycle_due.real && now.paced < d->lifecycle_due.paced)
            return false;
    }
    struct action *actions = lifecycle_step(supervise_lifecycle(d));
    d->lifecycle_stale = false;
    EACH (action, actions)
        perform(d, action);
    actions_free(actions);
    follow_statuses(d);
    return true;
}

static struct component_set held_resources(const struct daemon *d)
{
    struct component_set held = {};
    EACH (s, d->services) {
        const struct unit *units[] = { (*s)->unit, (*s)->proven ? (*s)->proven->unit : nullptr };
        for (size_t i = 0; (*s)->held && i < COUNT(units) && units[i]; i++) {
            component_set_add_named(&held, units[i]->resources, &d->schema);
            component_set_add_named(&held, units[i]->writes, &d->schema);
        }
    }
    return held;
}

/* A transient resource exists while a service holds it. A shutdown is not a release. */
static int settle_transients(struct daemon *d, struct error *err)
{
    SCOPED(array) const struct component **transients = nullptr;
    EACH (component, d->schema.components)
        if ((*component)->transient)
            arrput(transients, *component);
    if (!transients || d->run_state >= RUN_STOPPING)
        return 0;

    struct component_set held = held_resources(d);
    int r = editor_begin(&d->editor, ++d->stamp, err);
    EACH (resource, transients) {
        bool wanted = component_set_has(&held, (*resource)->id);
        if (r >= 0 && wanted != world_has(&d->world, ENTITY_WORLD, *resource))
            d->saver.owed |=
                (wanted ? draft_add : draft_remove)(d->editor.draft, ENTITY_WORLD, *resource);
    }
    return r < 0 ? r : commit_edit(d, nullptr, err);
}

static void run_hook(struct daemon *d, struct process *p)
{
    if (p->failed || p->exited) {
        /* The lifecycle hears of it, and expects no more of this hook. */
    } else if (process_has_hook(p, p->next_hook)) {
        stage_begin(d, &p, 1, p->next_hook);
    } else {
        p->hook = p->next_hook;
        supervise_turn_done(p);
    }
    process_unref(p);
}

bool supervise_between_ticks(struct daemon *d)
{
    struct error err;
    if (d->run_state == RUN_OPENING || migration_froze_world(d))
        return false;
    if (d->holds_stale && settle_transients(d, &err) < 0)
        journal_say(d, nullptr, LEVEL_ERROR, "cannot create a transient resource: %s", err.message);
    if (d->holds_stale)
        post_count_listeners(d);
    d->holds_stale = false;
    post_flush(d);
    while (arrlen(d->old_shelves))
        shelf_close((struct shelf[]){ arrpop(d->old_shelves) }, &d->world);

    SCOPED(array) struct request **settled = TAKE(d->settled);
    EACH (request, settled)
        command_finish(*request);
    calls_settle(d);
    sql_deliver(d);
    if (!arrlen(d->hooks))
        return false;
    struct process *p = d->hooks[0];
    arrdel(d->hooks, 0);
    run_hook(d, p);
    return true;
}

struct service *supervise_missing_critical(const struct daemon *d)
{
    EACH (s, d->services) {
        struct status status = service_status(d, *s);
        if ((*s)->unit && (*s)->unit->critical &&
            ((status.broken && !status.by_hand) || status.state == STATE_STARTING))
            return *s;
    }
    return nullptr;
}
