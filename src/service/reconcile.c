/* The step: works out which services should run, and moves each one hook closer to that. */
#include "base/text.h"
#include "service/machine.h"

const char *node_refusal(const struct lifecycle *l, int node)
{
    const struct unit *u = l->nodes[node].unit;
    return !u ? "its unit file is gone" : u->error ? u->error : l->links.of[node].error;
}

static bool asked_for(const struct node *n)
{
    return n->wanted == WANTED_STARTED ||
           (n->wanted == WANTED_DEFAULT && n->unit && n->unit->auto_start && !n->held_back);
}

static void find_viable(struct lifecycle *l)
{
    EACH (at, l->links.order) {
        struct node *n = &l->nodes[*at];
        n->viable =
            !node_refusal(l, *at) && !n->failed && !n->parked && n->wanted != WANTED_STOPPED;
        EACH (other, l->links.of[*at].requires)
            n->viable = n->viable && l->nodes[*other].viable;
        n->was_held = n->held;
        n->held = n->sought = n->later_leaving = false;
    }
}

static void hold(struct lifecycle *l, const struct node *holder, const int *dependencies)
{
    EACH (other, dependencies) {
        l->nodes[*other].held |= holder->desired;
        l->nodes[*other].sought |= holder->sought;
    }
}

/* Dependents come first here, so a node's holders are all known when it is reached. */
static void find_desired(struct lifecycle *l)
{
    for (ptrdiff_t i = arrlen(l->links.order) - 1; i >= 0; i--) {
        int at = l->links.order[i];
        struct node *n = &l->nodes[at];
        if (n->unit && n->unit->owned && n->was_held && !n->held && n->viable && !l->shutting_down)
            set_wanted(l, at, WANTED_HELD);

        bool desired = n->viable && (asked_for(n) || n->held) && !l->shutting_down;
        if (desired != n->desired)
            n->batch = l->batch;
        n->desired = desired;
        n->sought = (n->sought || asked_for(n)) && n->wanted != WANTED_STOPPED && !n->parked;
        if (!desired) {
            n->restart_at = 0;
            n->restarting = n->reload_wanted = false;
        }
        if (!has_workers(n))
            n->must_stop = false;
        hold(l, n, l->links.of[at].requires);
        hold(l, n, l->links.of[at].wants);
        EACH (other, l->links.of[at].after)
            l->nodes[*other].later_leaving |= n->later_leaving || leaving(n);
    }
}

static void begin(struct lifecycle *l, int node, struct slot *s, enum phase phase,
                  enum action_type type, usec_t timeout)
{
    struct node *n = &l->nodes[node];
    *s = (struct slot){ phase, false, add_saturating(l->now.real, timeout) };
    emit(l, (struct action){ .type = type,
                             .node = node,
                             .slot = (int)(s - n->slots),
                             .automatic = n->restarting && s == current_slot(n) });
}

static bool in_hook(const struct slot *s)
{
    return s->phase != PHASE_NONE && s->phase != PHASE_READY && s->phase != PHASE_UP &&
           s->phase != PHASE_SPENT && s->phase != PHASE_DYING;
}

static void time_out(struct lifecycle *l, int node, int slot)
{
    struct node *n = &l->nodes[node];
    struct slot *s = &n->slots[slot];
    if (s->phase == PHASE_NONE || l->now.real < s->deadline)
        return;
    if (s->phase != PHASE_DYING) {
        bool starting = s->phase == PHASE_PROVISIONING && !s->cancelled;
        char *text = xasprintf(
            "it did not %s within %s=%s", starting ? "start" : "stop",
            starting ? "TimeoutStartSec" : "TimeoutStopSec",
            label_duration(starting ? n->unit->timeout_start : n->unit->timeout_stop).text);
        lifecycle_failed(l, node, slot,
                         &(struct failure){ .cause = CAUSE_TIMEOUT, .message = text });
        emit(l, (struct action){ .type = ACTION_REPORT, .node = node, .slot = slot, .text = text });
    }
    begin(l, node, s, PHASE_DYING, ACTION_KILL, USEC_INFINITY);
}

/* Takes a worker one step towards its end. The down hook is a turn, so it needs the requirements.
 */
static void retire(struct lifecycle *l, int node, struct slot *s, bool requirements_up)
{
    struct node *n = &l->nodes[node];
    if (s->phase == PHASE_PROVISIONING && !s->cancelled) {
        begin(l, node, s, PHASE_PROVISIONING, ACTION_CANCEL, n->unit->timeout_stop);
        s->cancelled = true;
    }
    if (in_hook(&n->slots[0]) || in_hook(&n->slots[1]))
        return;
    if (s->phase == PHASE_UP && requirements_up)
        begin(l, node, s, PHASE_DOWNING, ACTION_DOWN, USEC_INFINITY);
    else if (s->phase == PHASE_UP || s->phase == PHASE_READY || s->phase == PHASE_SPENT)
        begin(l, node, s, PHASE_DEINIT, ACTION_DEINIT, n->unit->timeout_stop);
}

/* What a node's dependencies allow. */
struct outlook {
    bool runnable, up, steady, busy;
};

static struct outlook look_back(struct lifecycle *l, int node)
{
    struct outlook outlook = { true, true, true, false };
    struct node *n = &l->nodes[node];
    EACH (at, l->links.of[node].requires) {
        const struct node *other = &l->nodes[*at];
        outlook.runnable &= other->runnable;
        outlook.up &= other->up;
        outlook.steady &= other->steady;
        if (!n->failed_now)
            n->failed_now = other->failed_now;
    }
    EACH (at, l->links.of[node].after)
        outlook.busy |= l->nodes[*at].busy;
    return outlook;
}

/* Up turns can spawn, so their order must not depend on whose provision ends first. */
static bool first_in_batch(const struct lifecycle *l, int node)
{
    for (const int *at = l->links.order; *at != node; at++) {
        const struct node *other = &l->nodes[*at];
        if (other->busy && other->desired && other->batch == l->nodes[node].batch)
            return false;
    }
    return true;
}

static void begin_reload(struct lifecycle *l, int node)
{
    struct node *n = &l->nodes[node];
    n->reload_wanted = false;
    n->reloading = true;
    EACH (job, l->jobs)
        job->begun |= job->node == node && job->verb == VERB_RELOAD;
    begin(l, node, spare_slot(n), PHASE_PROVISIONING, ACTION_PROVISION, n->unit->timeout_start);
}

static void start(struct lifecycle *l, int node)
{
    struct node *n = &l->nodes[node];
    if (n->restart_at) {
        n->restart_at = 0;
        n->restarts++;
        n->batch = l->batch;
    } else if (!n->restarting) {
        xreplace(&n->error, nullptr);
    }
    n->ever_started = true;
    begin(l, node, current_slot(n), PHASE_PROVISIONING, ACTION_PROVISION, n->unit->timeout_start);
}

/* A reload provisions the spare beside the current worker, then runs down on the old and up on the
 * new. If the new one fails, the old one is left READY and so comes up again. */
static void advance_running(struct lifecycle *l, int node, struct outlook outlook)
{
    struct node *n = &l->nodes[node];
    struct slot *current = current_slot(n), *spare = spare_slot(n);
    bool swapping = n->reloading && spare->phase == PHASE_READY;
    bool returning = current->phase == PHASE_READY && spare->phase != PHASE_NONE;
    if (in_hook(current) || in_hook(spare))
        return;

    if (current->phase == PHASE_READY && outlook.up &&
        (returning || (outlook.steady && first_in_batch(l, node))))
        begin(l, node, swapping ? spare : current, PHASE_UPPING, ACTION_UP, USEC_INFINITY);
    else if (swapping && current->phase == PHASE_UP && outlook.up)
        begin(l, node, current, PHASE_DOWNING, ACTION_DOWN, USEC_INFINITY);
    else if (!swapping && spare->phase != PHASE_NONE)
        retire(l, node, spare, false);
    else if (current->phase == PHASE_SPENT)
        retire(l, node, current, false);
    else if (current->phase == PHASE_UP && spare->phase == PHASE_NONE && n->reload_wanted)
        begin_reload(l, node);
    else if (!has_workers(n) && outlook.steady && !outlook.busy && n->restart_at <= l->now.paced)
        start(l, node);
}

static void advance_leaving(struct lifecycle *l, int node, struct outlook outlook)
{
    struct node *n = &l->nodes[node];
    if (n->reloading)
        finish_reload(l, node, "it was stopped before the reload finished");
    if (spare_slot(n)->phase != PHASE_NONE)
        retire(l, node, spare_slot(n), false);
    if (!n->later_leaving || current_slot(n)->phase == PHASE_PROVISIONING)
        retire(l, node, current_slot(n), outlook.up);
    n->must_stop |= current_slot(n)->phase != PHASE_UP;
}

static void advance(struct lifecycle *l, int node)
{
    struct node *n = &l->nodes[node];
    struct outlook outlook = look_back(l, node);
    if (leaving(n))
        advance_leaving(l, node, outlook);
    else if (n->desired)
        advance_running(l, node, outlook);

    enum phase phase = current_slot(n)->phase;
    bool waiting = n->desired && !n->restart_at && (phase == PHASE_NONE || phase == PHASE_READY);
    n->runnable = (phase == PHASE_UP || phase == PHASE_DOWNING) && outlook.runnable;
    n->up = phase == PHASE_UP && outlook.up;
    n->steady = n->up && outlook.steady && !leaving(n);
    n->busy = leaving(n) || phase == PHASE_PROVISIONING || phase == PHASE_UPPING ||
              (waiting && (outlook.busy || outlook.steady)) ||
              (n->desired && !n->restart_at && phase > PHASE_UP && !n->reloading);
}

struct action *lifecycle_step(struct lifecycle *l)
{
    for (int node = 0; node < arrlen(l->nodes); node++) {
        time_out(l, node, 0);
        time_out(l, node, 1);
    }
    find_viable(l);
    find_desired(l);
    EACH (job, l->jobs)
        if ((job->verb == VERB_STOP || job->verb == VERB_FAIL) &&
            !has_workers(&l->nodes[job->node]))
            job->done = true;
    EACH (at, l->links.order)
        advance(l, *at);
    report_changes(l);
    EACH (n, l->nodes)
        n->failed_now = 0;
    l->batch++;
    return TAKE(l->actions);
}

struct moment lifecycle_deadline(const struct lifecycle *l)
{
    struct moment next = { USEC_INFINITY, USEC_INFINITY };
    EACH (n, l->nodes) {
        for (int slot = 0; slot < 2; slot++)
            if (n->slots[slot].phase != PHASE_NONE)
                next.real = MIN(next.real, n->slots[slot].deadline);
        if (n->restart_at > l->now.paced)
            next.paced = MIN(next.paced, n->restart_at);
    }
    return next;
}
