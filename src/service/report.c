/* How services stand: their states, why they are down, and the replies to commands. */
#include "base/text.h"
#include "service/machine.h"

const char *const verb_names[VERB_COUNT] = { "start",  "stop", "restart",
                                             "reload", "fail", "reset-failed" };
const char *const state_names[4] = { "down", "starting", "up", "stopping" };
const char *const reason_names[5] = { nullptr, "never-started", "stopped", "failed", "dependency" };
const char *const wanted_names[WANTED_COUNT] = { "default", "started", "stopped", "held",
                                                 "failed" };

static enum state state_of(const struct node *n)
{
    enum phase phase = n->slots[n->current].phase;
    if (leaving(n))
        return STATE_STOPPING;
    if (!n->desired)
        return STATE_DOWN;
    bool swapping = n->state == STATE_UP && n->slots[!n->current].phase != PHASE_NONE &&
                    phase >= PHASE_READY && phase <= PHASE_DOWNING;
    return phase == PHASE_UP || swapping ? STATE_UP : STATE_STARTING;
}

static enum reason reason_of(const struct lifecycle *l, int node)
{
    const struct node *n = &l->nodes[node];
    if (n->failed || node_refusal(l, node))
        return REASON_FAILED;
    if (n->parked || n->wanted == WANTED_STOPPED)
        return REASON_STOPPED;
    if (n->sought && !n->viable)
        return REASON_DEPENDENCY;
    return n->ever_started ? REASON_STOPPED : REASON_NEVER_STARTED;
}

/* The requirement that keeps the node down, or -1. */
static int blocker_of(const struct lifecycle *l, int node)
{
    if (reason_of(l, node) != REASON_DEPENDENCY)
        return -1;
    EACH (other, l->links.of[node].requires)
        if (!l->nodes[*other].viable)
            return *other;
    return -1;
}

static const char *own_error(const struct lifecycle *l, int node)
{
    return node_refusal(l, node) ? node_refusal(l, node) : l->nodes[node].error;
}

char *lifecycle_explain(const struct lifecycle *l, int node)
{
    int blocker = l->nodes[node].desired ? -1 : blocker_of(l, node);
    if (blocker < 0)
        return own_error(l, node) ? xstrdup(own_error(l, node)) : nullptr;

    struct text_buffer buffer;
    FILE *out = text_open(&buffer);
    for (; blocker >= 0; node = blocker, blocker = blocker_of(l, node))
        fprintf(out, "requires %s, which ", l->nodes[blocker].unit->name);
    if (reason_of(l, node) == REASON_FAILED)
        fprintf(out, "failed: %s", own_error(l, node));
    else
        fputs("is stopped", out);
    return text_close(&buffer);
}

struct status lifecycle_status(const struct lifecycle *l, int node)
{
    const struct node *n = &l->nodes[node];
    int root = node;
    for (int blocker; (blocker = blocker_of(l, root)) >= 0;)
        root = blocker;
    return (struct status){
        .state = n->state,
        .reason = n->reason,
        .wanted = n->wanted,
        .slot = n->current,
        .runnable = n->runnable,
        .held = n->desired || has_workers(n),
        .broken = (n->sought || n->failed) && !n->desired && reason_of(l, root) == REASON_FAILED,
        .by_hand = l->nodes[root].wanted == WANTED_FAILED,
        .reloading = n->reloading,
        .restarts = n->restarts,
        .restart_in =
            n->restart_at ? n->restart_at - MIN(n->restart_at, l->now.paced) : USEC_INFINITY,
    };
}

bool lifecycle_busy(const struct lifecycle *l, bool automatic)
{
    EACH (n, l->nodes) {
        bool due = n->restart_at && n->restart_at <= l->now.paced && has_workers(n);
        if (automatic ? (leaving(n) || (n->restarting && (n->busy || due))) && n->unit->module
                      : n->busy)
            return true;
    }
    return false;
}

static char *start_failure(const struct lifecycle *l, int node)
{
    const struct node *n = &l->nodes[node];
    if (l->shutting_down)
        return xstrdup("the world is shutting down");
    if (n->desired) {
        const struct node *culprit = &l->nodes[n->failed_now - 1];
        if (culprit == n)
            return xstrdup(n->error);
        return xasprintf("requires %s, which failed: %s", culprit->unit->name, culprit->error);
    }
    char *why = lifecycle_explain(l, node);
    return why ? why : xstrdup("it was stopped before it came up");
}

static void judge(struct lifecycle *l, struct job *job)
{
    const struct node *n = &l->nodes[job->node];
    if (job->verb == VERB_RELOAD) {
        job->done = !n->desired || (n->failed_now == job->node + 1 && !n->reloading);
        if (job->done)
            job->error = n->desired ? start_failure(l, job->node)
                                    : xstrdup("it is not running; start it instead");
    } else if (job->verb == VERB_START || job->verb == VERB_RESTART) {
        job->done = n->steady || !n->desired || n->failed_now;
        if (job->done && !n->steady)
            job->error = start_failure(l, job->node);
    }
}

static bool batch_busy(const struct lifecycle *l, uint64_t batch)
{
    EACH (n, l->nodes)
        if (n->busy && n->batch == batch)
            return true;
    return false;
}

static void answer_jobs(struct lifecycle *l)
{
    ptrdiff_t kept = 0;
    EACH (job, l->jobs) {
        if (!job->done)
            judge(l, job);
        /* A start that failed for good is over once its worker is gone. */
        const struct node *n = &l->nodes[job->node];
        bool waits = job->error ? n->failed && leaving(n) : batch_busy(l, job->batch);
        if (job->done && !waits)
            emit(l, (struct action){ .type = ACTION_REPLY,
                                     .node = job->node,
                                     .job = job->owner,
                                     .text = job->error });
        else
            l->jobs[kept++] = *job;
    }
    if (l->jobs)
        arrsetlen(l->jobs, (size_t)kept);
}

void report_changes(struct lifecycle *l)
{
    EACH (at, l->links.order) {
        struct node *n = &l->nodes[*at];
        enum state state = state_of(n);
        enum reason reason = state == STATE_DOWN ? reason_of(l, *at) : REASON_NONE;
        if (n->unit && (state != n->state || reason != n->reason))
            emit(l, (struct action){ .type = ACTION_CHANGED, .node = *at });
        n->state = state;
        n->reason = reason;
    }
    answer_jobs(l);
}
