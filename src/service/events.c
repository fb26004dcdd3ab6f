/* What commands, hooks and failures do to a service's record. */
#include "base/text.h"
#include "service/machine.h"

/* Uptime after which a failure counts as the first, if RestartMaxDelaySec= is not shorter. */
constexpr usec_t HEALTHY_UPTIME = 10 * USEC_PER_SEC;
/* How long a failed worker has to leave its last words. */
constexpr usec_t DYING_TIME = USEC_PER_SEC;

struct lifecycle *lifecycle_new(void)
{
    struct lifecycle *l = xcalloc(1, sizeof *l);
    l->batch = 1;
    return l;
}

void lifecycle_free(struct lifecycle *l)
{
    if (!l)
        return;
    EACH (n, l->nodes) {
        unit_unref(n->unit);
        free(n->error);
    }
    EACH (job, l->jobs)
        free(job->error);
    arrfree(l->nodes);
    arrfree(l->jobs);
    actions_free(l->actions);
    links_cleanup(&l->links);
    free(l);
}

void actions_free(struct action *actions)
{
    EACH (action, actions)
        free(action->text);
    arrfree(actions);
}

void lifecycle_define(struct lifecycle *l, struct unit *const *units)
{
    while (arrlen(l->nodes) < arrlen(units))
        arrput(l->nodes, (struct node){ .reason = REASON_NEVER_STARTED });
    EACH (n, l->nodes) {
        struct unit *old = n->unit, *unit = units[n - l->nodes];
        n->unit = unit ? unit_ref(unit) : nullptr;
        unit_unref(old);
    }
    links_cleanup(&l->links);
    links_build(&l->links, units);
}

const struct links *lifecycle_links(const struct lifecycle *l)
{
    return &l->links;
}

void lifecycle_hold_back(struct lifecycle *l, int node, bool held_back)
{
    l->nodes[node].held_back = held_back;
}

void lifecycle_recall(struct lifecycle *l, int node, enum wanted wanted)
{
    struct node *n = &l->nodes[node];
    n->wanted = wanted;
    n->ever_started = wanted != WANTED_DEFAULT;
    n->failed = wanted == WANTED_FAILED;
    if (n->failed)
        xreplace(&n->error, "failed by hand");
}

void lifecycle_set_time(struct lifecycle *l, struct moment now)
{
    l->now = now;
}

void lifecycle_shut_down(struct lifecycle *l)
{
    l->shutting_down = true;
}

void emit(struct lifecycle *l, struct action action)
{
    arrput(l->actions, action);
}

void set_wanted(struct lifecycle *l, int node, enum wanted wanted)
{
    if (l->nodes[node].wanted != wanted)
        emit(l, (struct action){ .type = ACTION_REMEMBER, .node = node });
    l->nodes[node].wanted = wanted;
}

static void forgive(struct node *n)
{
    n->failed = n->parked = n->restarting = false;
    n->restart_at = n->window_restarts = n->streak = 0;
    n->failed_now = 0;
    xreplace(&n->error, nullptr);
}

/* Starting a unit gives everything that it depends on another chance. */
static void revive(struct lifecycle *l, int node)
{
    SCOPED(memory) bool *reached = xcalloc(arrlenu(l->nodes), sizeof *reached);
    reached[node] = true;
    for (ptrdiff_t i = arrlen(l->links.order) - 1; i >= 0; i--) {
        int at = l->links.order[i];
        struct node *n = &l->nodes[at];
        if (!reached[at])
            continue;
        if (n->failed || n->parked || n->restart_at || (at == node && n->restarting)) {
            forgive(n);
            n->batch = l->batch;
        }
        if (at != node && (n->wanted == WANTED_STOPPED || n->wanted == WANTED_FAILED))
            set_wanted(l, at, WANTED_HELD);
        EACH (other, l->links.of[at].requires)
            reached[*other] = true;
        EACH (other, l->links.of[at].wants)
            reached[*other] = true;
    }
}

static void reset_failed(struct lifecycle *l, int node)
{
    struct node *n = &l->nodes[node];
    n->window_restarts = n->streak = n->restarts = 0;
    if (!n->failed)
        return;
    forgive(n);
    n->parked = true;
    if (n->wanted == WANTED_FAILED)
        set_wanted(l, node, WANTED_STOPPED);
}

static void take_down(struct lifecycle *l, int node, enum wanted wanted, const char *message)
{
    struct node *n = &l->nodes[node];
    forgive(n);
    set_wanted(l, node, wanted);
    n->must_stop = true;
    n->failed = wanted == WANTED_FAILED;
    if (n->failed)
        n->error = xasprintf("failed by hand%s%s", message ? ": " : "", message ? message : "");
}

/* Whether it would run by itself, with nothing holding it down. */
static bool in_service(const struct node *n)
{
    return n->desired && !n->failed && !n->parked && n->wanted != WANTED_STOPPED;
}

static void apply_command(struct lifecycle *l, struct job *job, const char *message)
{
    struct node *n = &l->nodes[job->node];
    switch (job->verb) {
    case VERB_START:
    case VERB_RESTART:
        if (job->verb == VERB_START || !in_service(n))
            set_wanted(l, job->node, WANTED_STARTED);
        n->must_stop |= job->verb == VERB_RESTART;
        revive(l, job->node);
        break;
    case VERB_STOP:
    case VERB_FAIL:
        take_down(l, job->node, job->verb == VERB_STOP ? WANTED_STOPPED : WANTED_FAILED, message);
        break;
    case VERB_RELOAD:
        n->reload_wanted = true;
        return;
    case VERB_RESET_FAILED:
    case VERB_COUNT:
        reset_failed(l, job->node);
        job->done = true;
        return;
    }
    n->batch = l->batch;
}

void lifecycle_command(struct lifecycle *l, int node, enum verb verb, const char *message,
                       void *owner)
{
    struct job job = { .owner = owner, .node = node, .verb = verb, .batch = l->batch };
    bool starts = verb_starts(verb);
    /* There is nothing to swap with, and restarts by itself would never read the new files. */
    if (verb == VERB_RELOAD && l->nodes[node].restarting)
        job.verb = VERB_RESTART;
    const char *refusal = l->shutting_down ? "the world is shutting down"
                          : starts         ? node_refusal(l, node)
                                           : nullptr;
    if (refusal) {
        job.done = true;
        job.error = xstrdup(refusal);
    } else {
        apply_command(l, &job, message);
    }
    arrput(l->jobs, job);
}

void finish_reload(struct lifecycle *l, int node, const char *error)
{
    l->nodes[node].reloading = false;
    EACH (job, l->jobs) {
        if (job->node == node && job->begun && !job->done) {
            job->done = true;
            xreplace(&job->error, error);
        }
    }
}

static void came_up(struct lifecycle *l, int node, int slot)
{
    struct node *n = &l->nodes[node];
    bool replaces = slot != n->current || spare_slot(n)->phase == PHASE_NONE ||
                    spare_slot(n)->phase == PHASE_DYING;
    n->current = slot;
    n->up_since = l->now.paced;
    n->restarting = false;
    if (n->reloading && replaces)
        finish_reload(l, node, nullptr);
    if (n->unit->persistent && n->held && !leaving(n) && in_service(n))
        set_wanted(l, node, WANTED_STARTED);
}

void lifecycle_hook_done(struct lifecycle *l, int node, int slot)
{
    struct slot *s = &l->nodes[node].slots[slot];
    switch (s->phase) {
    case PHASE_PROVISIONING:
        *s = (struct slot){ s->cancelled ? PHASE_SPENT : PHASE_READY, false, USEC_INFINITY };
        break;
    case PHASE_UPPING:
        s->phase = PHASE_UP;
        came_up(l, node, slot);
        break;
    case PHASE_DOWNING:
        s->phase = PHASE_READY;
        break;
    case PHASE_DYING: /* The answer raced with a timeout. */
    case PHASE_NONE:
    case PHASE_READY:
    case PHASE_UP:
    case PHASE_SPENT:
    case PHASE_DEINIT:
        break;
    }
}

static bool policy_restarts(enum restart_policy policy, enum cause cause)
{
    if (cause == CAUSE_REFUSED || cause == CAUSE_CRITICAL)
        return cause == CAUSE_CRITICAL;
    switch (policy) {
    case RESTART_ALWAYS:
        return true;
    case RESTART_ON_FAILURE:
        return cause != CAUSE_SUCCESS;
    case RESTART_ON_SUCCESS:
        return cause == CAUSE_SUCCESS;
    case RESTART_ON_ABNORMAL:
        return cause != CAUSE_SUCCESS && cause != CAUSE_ERROR;
    case RESTART_ON_ABORT:
        return cause == CAUSE_SIGNAL;
    case RESTART_ON_WATCHDOG:
        return cause == CAUSE_WATCHDOG;
    case RESTART_NO:
        break;
    }
    return false;
}

static bool within_start_limit(struct node *n, usec_t now)
{
    const struct unit *u = n->unit;
    if (!u->start_limit_interval || !u->start_limit_burst)
        return true;
    if (!n->window_restarts || now - n->window_start > u->start_limit_interval) {
        n->window_start = now;
        n->window_restarts = 0;
    }
    return n->window_restarts++ < u->start_limit_burst;
}

static usec_t doubled(usec_t delay, unsigned times, usec_t most)
{
    while (times-- && delay < most)
        delay = add_saturating(delay, delay);
    return MIN(delay, most);
}

/* A hang is too slow to reach the start limit, so its delay grows whatever the unit says, and the
 * world spends ever less of its time waiting. */
static usec_t restart_delay(const struct node *n, usec_t cost)
{
    const struct unit *u = n->unit;
    usec_t delay = u->restart_delay;
    if (u->restart_max_delay != USEC_INFINITY)
        delay = doubled(delay, MIN(n->streak, 64), MAX(u->restart_max_delay, delay));
    return MAX(delay, doubled(cost + cost / 4, MIN(n->streak, 6), USEC_INFINITY));
}

void lifecycle_restart_modules(struct lifecycle *l)
{
    EACH (n, l->nodes) {
        if (!has_workers(n) || leaving(n) || !n->unit->module)
            continue;
        n->must_stop = n->restarting = true;
        n->batch = l->batch;
    }
}

static void decide_restart(struct lifecycle *l, int node, const struct failure *failure,
                           bool was_up)
{
    struct node *n = &l->nodes[node];
    n->failed_now = node + 1;
    n->batch = 0;
    if (was_up && l->now.paced - n->up_since >= MIN(HEALTHY_UPTIME, n->unit->restart_max_delay))
        n->streak = 0;

    if (!policy_restarts(n->unit->restart, failure->cause)) {
        *(failure->cause == CAUSE_SUCCESS ? &n->parked : &n->failed) = true;
    } else if (!failure->blamed && !within_start_limit(n, l->now.paced)) {
        SCOPED(memory)
        char *why = xasprintf("%s; gave up after %llu restarts in %s (StartLimitBurst=)",
                              failure->message, (unsigned long long)n->unit->start_limit_burst,
                              label_duration(n->unit->start_limit_interval).text);
        xreplace(&n->error, why);
        n->failed = true;
    } else {
        if (failure->cause == CAUSE_CRITICAL)
            lifecycle_restart_modules(l);
        n->restart_at = MAX(add_saturating(l->now.paced, restart_delay(n, failure->cost)), 1);
        n->restarting = true;
        n->must_stop = false;
        n->streak += !failure->blamed || failure->cost;
    }
}

void lifecycle_failed(struct lifecycle *l, int node, int slot, const struct failure *failure)
{
    struct node *n = &l->nodes[node];
    struct slot *s = &n->slots[slot];
    struct slot before = *s;
    if (before.phase == PHASE_NONE || before.phase == PHASE_DYING)
        return;
    if (failure->alive && before.phase == PHASE_PROVISIONING)
        *s = (struct slot){ PHASE_SPENT, false, USEC_INFINITY };
    else
        *s = (struct slot){ PHASE_DYING, false, l->now.real + DYING_TIME };

    if (before.phase == PHASE_SPENT || before.cancelled ||
        (before.phase == PHASE_DEINIT && n->error))
        return;
    if (slot != n->current) {
        if (n->reloading)
            finish_reload(l, node, failure->message);
        return;
    }
    if (!n->failed)
        xreplace(&n->error, failure->message);
    enum phase other = spare_slot(n)->phase;
    if (n->must_stop || !in_service(n) || before.phase == PHASE_DEINIT)
        return;
    if (n->reloading &&
        (other == PHASE_PROVISIONING || other == PHASE_READY || other == PHASE_UPPING)) {
        n->current = !slot; /* Its replacement is already on the way. */
        return;
    }
    if (n->reloading)
        finish_reload(l, node, failure->message);
    decide_restart(l, node, failure, before.phase == PHASE_UP);
}

void lifecycle_exited(struct lifecycle *l, int node, int slot)
{
    l->nodes[node].slots[slot] = (struct slot){ .phase = PHASE_NONE };
}
