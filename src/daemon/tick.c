/* When ticks happen, and which services take turns in which stage. */
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "daemon/post.h"
#include "daemon/sql.h"
#include "service/stages.h"

/* After a stall, this much time is made up by ticking flat out. The rest is lost, and counted. */
constexpr uint64_t CATCH_UP_NSEC = NSEC_PER_SEC / 4;
constexpr usec_t SLIP_REPORT_EVERY = 10 * USEC_PER_SEC;

void tick_set_rate(struct world_clock *clock, double rate)
{
    if (rate != clock->rate)
        *clock = (struct world_clock){ clock->tick, clock->tick, tick_time_nsec(clock, clock->tick),
                                       rate };
}

struct moment tick_moment(struct daemon *d)
{
    struct ticker *t = &d->ticker;
    usec_t now = clock_usec();
    if (!arrlen(t->steppers))
        t->paced += now - t->paced_at;
    t->paced_at = now;
    return (struct moment){ now, t->paced };
}

static void anchor(struct ticker *t)
{
    t->anchor_nsec = clock_nsec();
    t->anchor_tick = t->clock.tick;
}

/* A save that works again ends only the pause that failed saves began. */
static void set_paused(struct daemon *d, const char *reason)
{
    d->ticker.paused = true;
    d->saver.paused_world = false;
    xreplace(&d->ticker.pause_reason, reason);
}

void tick_pause(struct daemon *d, const char *reason)
{
    set_paused(d, reason);
    tick_cancel_steps(d, nullptr, reason ? reason : "the world was paused");
}

static void stop_running(struct daemon *d)
{
    EACH (stepper, d->ticker.steppers)
        stepper->left = 0;
    set_paused(d, "a service ended the run");
    /* A batch run that has yet to begin looks at this. */
    d->ticker.run_ended = d->options->batch;
}

void tick_end_run(struct daemon *d, struct service *s)
{
    struct ticker *t = &d->ticker;
    journal_say(d, s, LEVEL_INFO,
                d->options->batch ? "ends the run" : "ends the run, so the world pauses");
    t->run_ended = true;
    if (!t->in_tick)
        stop_running(d);
}

void tick_resume(struct daemon *d)
{
    d->ticker.paused = false;
    anchor(&d->ticker);
}

static struct stepper take_stepper(struct daemon *d, ptrdiff_t index)
{
    struct ticker *t = &d->ticker;
    struct stepper stepper = t->steppers[index];
    tick_moment(d);
    arrdel(t->steppers, index);
    anchor(t);
    if (stepper.request) {
        stepper.request->on_hangup = nullptr;
        request_release(stepper.request);
    }
    return stepper;
}

static bool answer_steppers(struct daemon *d)
{
    struct ticker *t = &d->ticker;
    size_t before = arrlenu(t->steppers);
    while (arrlen(t->steppers) && !t->steppers[0].left && !sql_outstanding(d)) {
        struct stepper stepper = take_stepper(d, 0);
        if (arrlen(t->steppers))
            t->steppers[0].started_nsec = clock_nsec();
        if (!stepper.request)
            continue;
        struct pack *p = &stepper.request->result;
        pack_map(p, nullptr);
        pack_uint(p, "tick", t->clock.tick);
        pack_uint(p, "elapsed_usec", (clock_nsec() - stepper.started_nsec) / NSEC_PER_USEC);
        pack_end(p);
        request_reply_when_saved(stepper.request, true);
    }
    return arrlenu(t->steppers) != before;
}

void tick_step(struct daemon *d, uint64_t count, struct request *request)
{
    tick_moment(d);
    arrput(d->ticker.steppers, ((struct stepper){ request, count, clock_nsec() }));
    answer_steppers(d);
}

void tick_cancel_steps(struct daemon *d, const struct request *request, const char *why)
{
    for (ptrdiff_t i = arrlen(d->ticker.steppers) - 1; i >= 0; i--) {
        if (request && d->ticker.steppers[i].request != request)
            continue;
        struct stepper stepper = take_stepper(d, i);
        if (stepper.request)
            request_fail_when_saved(stepper.request, true, "stepping ended at tick %" PRIu64 ": %s",
                                    d->ticker.clock.tick, why);
        else
            d->exit_status = 1;
    }
    answer_steppers(d);
}

uint64_t tick_deadline(const struct daemon *d)
{
    const struct ticker *t = &d->ticker;
    if (t->paused || arrlen(t->steppers) || migration_holds_world(d))
        return UINT64_MAX;
    return t->flat_out
               ? 0
               : t->anchor_nsec + ticks_nsec(t->clock.tick + 1 - t->anchor_tick, t->clock.rate);
}

static void note_slip(struct daemon *d, uint64_t excess_nsec)
{
    struct ticker *t = &d->ticker;
    uint64_t lost = (uint64_t)((double)excess_nsec * t->clock.rate / (double)NSEC_PER_SEC);
    t->anchor_nsec += ticks_nsec(lost, t->clock.rate);
    t->slipped += lost;
    if (lost && clock_allows(&t->quiet_until, SLIP_REPORT_EVERY)) {
        journal_say(d, nullptr, LEVEL_WARNING,
                    "the tick has slipped behind the clock, by %" PRIu64 " ticks in all; "
                    "svcctl top shows where the time goes",
                    t->slipped);
    }
}

/* The process that would take the service's turn, or null. */
static struct process *turn_taker(const struct service *s)
{
    struct process *p = s->running;
    return p && !p->failed && p->control &&
                   (s->uses_sql || process_has_hook(p, HOOK_TURN) ||
                    process_has_hook(p, HOOK_EVENTS))
               ? p
               : nullptr;
}

static int compare_plan(const void *a, const void *b)
{
    const struct service *first = *(struct service *const *)a,
                         *second = *(struct service *const *)b;
    return first->stage != second->stage ? first->stage - second->stage
                                         : strcmp(first->name, second->name);
}

static void make_plan(struct daemon *d)
{
    struct ticker *t = &d->ticker;
    size_t count = arrlenu(d->services);
    SCOPED(memory) const struct component_set **writes = xcalloc(count, sizeof(void *));
    SCOPED(memory) int *stages = xcalloc(count, sizeof *stages);
    ARRAY_CLEAR(t->plan);
    EACH (s, d->services) {
        const struct process *p = turn_taker(*s);
        writes[(*s)->node] = p ? &p->rights.writes : nullptr;
        if (p)
            arrput(t->plan, *s);
    }
    stages_assign(lifecycle_links(d->lifecycle), writes, stages);
    EACH (s, t->plan)
        (*s)->stage = stages[(*s)->node];
    if (t->plan)
        qsort(t->plan, arrlenu(t->plan), sizeof(void *), compare_plan);
    t->plan_stale = false;
}

bool tick_begin(struct daemon *d)
{
    struct ticker *t = &d->ticker;
    uint64_t now = clock_nsec(), deadline = tick_deadline(d);
    if (answer_steppers(d))
        return true;
    /* Stepping waits for restarts and SQL, so that the outcome does not depend on how long they
     * take. */
    if (arrlen(t->steppers) ? d->restarts_pending || d->internal_requests || sql_outstanding(d) ||
                                  sql_full(d) || migration_holds_world(d)
                            : now < deadline)
        return false;
    if (!arrlen(t->steppers) && !t->flat_out && now - deadline > CATCH_UP_NSEC)
        note_slip(d, now - deadline - CATCH_UP_NSEC);
    if (t->plan_stale)
        make_plan(d);
    t->in_tick = true;
    t->next_in_plan = 0;
    t->started_nsec = now;
    t->due_nsec = arrlen(t->steppers) || t->flat_out ? now : deadline;
    return true;
}

/* Counted in world time, so the same ticks are due whenever the service was started. */
static bool is_due(const struct world_clock *clock, usec_t interval)
{
    return !interval || tick_time_nsec(clock, clock->tick) / NSEC_PER_USEC / interval !=
                            tick_time_nsec(clock, clock->tick + 1) / NSEC_PER_USEC / interval;
}

static bool has_work(struct daemon *d, const struct process *p)
{
    const struct world_clock *clock = &d->ticker.clock;
    if (p->service->uses_sql && sql_full(d) && !arrlen(d->ticker.steppers))
        return false;
    return process_has_hook(p, HOOK_TURN) || post_pending(d, p->service) ||
           p->service->wake_nsec <= tick_time_nsec(clock, clock->tick + 1) + NSEC_PER_USEC;
}

static void count_step(struct daemon *d)
{
    struct ticker *t = &d->ticker;
    t->paced += (tick_time_nsec(&t->clock, t->clock.tick) / NSEC_PER_USEC) -
                (tick_time_nsec(&t->clock, t->clock.tick - 1) / NSEC_PER_USEC);
    t->steppers[0].left -= t->steppers[0].left != 0;
    /* The service that was to end the run may be the one that is gone. */
    EACH (s, d->options->ticks == UINT64_MAX ? d->services : nullptr)
        t->run_ended |= (*s)->broken;
    if (d->options->batch && !t->steppers[0].request)
        gauge_show(&t->gauge, "Ticking", d->options->ticks - t->steppers[0].left,
                   d->options->ticks);
}

static void end_tick(struct daemon *d)
{
    struct ticker *t = &d->ticker;
    t->in_tick = false;
    t->clock.tick++;
    t->last_swept = t->swept;
    t->swept = 0;
    post_trim(d);
    uint64_t now = clock_nsec();
    t->busy_nsec += t->last_nsec = now - t->started_nsec;
    t->recent_nsec[t->clock.tick % RECENT_TICKS] = now - t->due_nsec;
    if (arrlen(t->steppers))
        count_step(d);
    if (t->run_ended)
        stop_running(d);
    answer_steppers(d);
}

bool tick_continue(struct daemon *d)
{
    struct ticker *t = &d->ticker;
    ARRAY_CLEAR(t->due);
    post_flush(d);
    for (; t->next_in_plan < arrlenu(t->plan); t->next_in_plan++) {
        struct service *s = t->plan[t->next_in_plan];
        if (arrlen(t->due) && s->stage != t->due[0]->service->stage)
            break;
        /* Leases do not depend on who is woken, which differs after a restart. */
        bool opens_stage = !t->next_in_plan || t->plan[t->next_in_plan - 1]->stage != s->stage;
        s->lease = opens_stage ? 0 : t->leases;
        t->leases = s->lease + 1;
        struct process *p = turn_taker(s);
        if (p && is_due(&t->clock, s->unit->interval) && has_work(d, p))
            arrput(t->due, p);
    }
    if (arrlen(t->due))
        stage_begin(d, t->due, arrlenu(t->due), HOOK_TURN);
    else
        end_tick(d);
    return true;
}

uint64_t tick_p99_nsec(const struct daemon *d)
{
    uint64_t longest[RECENT_TICKS / 100 + 1] = {};
    size_t count = 0;
    for (size_t i = 0; i < RECENT_TICKS; i++) {
        uint64_t nsec = d->ticker.recent_nsec[i];
        count += nsec != 0;
        for (size_t place = 0; nsec > longest[COUNT(longest) - 1] && place < COUNT(longest);
             place++) {
            uint64_t shorter = MIN(nsec, longest[place]);
            longest[place] = MAX(nsec, longest[place]);
            nsec = shorter;
        }
    }
    return longest[count / 100];
}
