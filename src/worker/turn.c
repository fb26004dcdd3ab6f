/* One turn: what runs in it, its budget, its clock and its random stream. */
#include <sched.h>
#include <unistd.h>

#include "base/hash.h"
#include "worker/worker.h"

/* The most iterations between two looks at the clock. */
enum { FUEL_MAX = 64 };
/* In world time. Copies in the draft that go unused for this long are freed. */
constexpr uint64_t TIDY_EVERY_NSEC = 10 * NSEC_PER_SEC;
/* A service with nothing to do is woken for that only if its draft is larger than this. */
constexpr uint64_t TIDY_FROM = MIB;

void wd_each(wd *w, wd_system *declared)
{
    need_provision(w, __func__);
    if (!declared->row_local || !w->activities || !arrlast(w->activities).batch)
        arrput(w->activities,
               ((struct activity){ declared->row_local ? nullptr : declared->bound, nullptr }));
    if (declared->row_local)
        batch_add(w, &arrlast(w->activities).batch, declared->bound);
}

void wd_run(wd *w, wd_system *declared)
{
    struct system *system = declared->bound;
    need_turn(w, __func__);
    if (!declared->row_local) {
        pass_run(w, system, 0, false);
        return;
    }
    if (!system->alone)
        batch_add(w, &system->alone, system);
    batch_run(w, system->alone);
}

/* The cursor of a pass that the module no longer has is free. */
static bool cursor_free(const wd *w, const struct cursor *cursor)
{
    EACH (system, w->systems)
        if ((*system)->name_hash == cursor->pass)
            return false;
    return true;
}

static struct cursor *cursor_of(wd *w, const struct system *system)
{
    struct cursor *cursors = w->progress.cursors;
    for (size_t i = 0; i < CURSORS_MAX; i++)
        if (cursors[i].pass == system->name_hash)
            return &cursors[i];
    for (size_t i = 0; i < CURSORS_MAX; i++) {
        if (cursor_free(w, &cursors[i])) {
            cursors[i] = (struct cursor){ system->name_hash, 0 };
            return &cursors[i];
        }
    }
    worker_fail(w, OUTCOME_REFUSED, "a service can resume at most %d passes; split it",
                CURSORS_MAX);
}

bool wd_resume(wd *w, wd_system *pass)
{
    need_turn(w, __func__);
    if (pass->row_local)
        worker_fail(w, OUTCOME_REFUSED, "%s:%d: wd_resume needs rows in order; make %s a WD_PASS",
                    pass->terms->file, pass->terms->line, pass->name);
    for (const wd_term *term = pass->terms; term < pass->terms + pass->term_count; term++)
        if (term_watches(term))
            worker_fail(w, OUTCOME_REFUSED,
                        "%s:%d: a change lasts one turn, so wd_resume would miss some; run %s "
                        "with wd_each, and start a task for what is slow",
                        term->file, term->line, pass->name);
    struct cursor *cursor = cursor_of(w, pass->bound);
    cursor->slot = pass_run(w, pass->bound, cursor->slot, true);
    return cursor->slot == 0;
}

/* Grants the iterations that should fit in a quarter of the time left, going by the last grant. */
static void refuel(wd *w)
{
    struct meter *m = &w->meter;
    uint64_t grant = w->order.budget_iterations - m->used;
    if (w->order.budget_time != USEC_INFINITY) {
        uint64_t now = clock_nsec(), spent = (now - m->started) / NSEC_PER_USEC;
        uint64_t left = w->order.budget_time - MIN(spent, w->order.budget_time);
        uint64_t fitting =
            MIN(left, USEC_PER_SEC) * NSEC_PER_USEC / 4 * m->granted / MAX(now - m->checked_at, 1);
        grant = left ? MIN(MAX(fitting, 1), MIN(m->granted * 2 + 1, FUEL_MAX)) : 0;
        m->checked_at = now;
    }
    m->fuel = m->granted = grant;
    m->used += grant;
}

uint64_t meter_take(wd *w, uint64_t wanted)
{
    if (!w->meter.fuel)
        refuel(w);
    wanted = MIN(wanted, w->meter.fuel);
    w->meter.fuel -= wanted;
    return wanted;
}

bool meter_count(wd *w)
{
    meter_take(w, 1);
    if (!w->meter.fuel)
        refuel(w);
    return !w->meter.fuel;
}

bool wd_exhausted(wd *w)
{
    need_turn(w, __func__);
    return !meter_take(w, 1);
}

uint64_t wd_tick(wd *w)
{
    need_turn(w, __func__);
    return w->order.tick;
}

double wd_time(wd *w)
{
    need_turn(w, __func__);
    return (double)w->order.time_nsec / (double)NSEC_PER_SEC;
}

double wd_dt(wd *w)
{
    need_turn(w, __func__);
    return w->order.dt;
}

void wd_end_run(wd *w)
{
    need_turn(w, __func__);
    w->ends_run = true;
}

/* Counter-based, so that one saved number is the whole state. */
uint64_t wd_random_bits(wd *w)
{
    need_turn(w, "wd_random");
    uint64_t position[2] = { w->stream, w->progress.draws++ };
    return XXH3_64bits(position, sizeof position);
}

double wd_random(wd *w)
{
    return (double)(wd_random_bits(w) >> 11) * 0x1p-53;
}

uint64_t wd_random_below(wd *w, uint64_t limit)
{
    if (!limit)
        worker_fail(w, OUTCOME_FAILED, "wd_random_below needs a limit of at least 1");
    uint64_t bits;
    do
        bits = wd_random_bits(w);
    while (bits < (0 - limit) % limit);
    return bits % limit;
}

static void run_hook(wd *w)
{
    reactor_begin(w);
    if (w->hook == HOOK_TURN || w->hook == HOOK_EVENTS)
        reactor_run(w);
    if (w->hooks[w->hook])
        w->hooks[w->hook](w);
    if (w->hook != HOOK_TURN)
        return;
    EACH (activity, w->activities) {
        if (activity->pass)
            pass_run(w, activity->pass, 0, false);
        else
            batch_run(w, activity->batch);
    }
    watch_clear(w);
}

/* In a crowd, a worker that takes the daemon's core as it wakes only delays the waking of the rest.
 * A policy that the user chose stays. */
static void follow_crowd(wd *w)
{
    if (w->crowded == !!w->order.crowded)
        return;
    w->crowded = !w->crowded;
    if (sched_getscheduler(getppid()) == SCHED_OTHER &&
        sched_getscheduler(0) == (w->crowded ? SCHED_OTHER : SCHED_BATCH))
        team_set_policy(w->team, w->crowded ? SCHED_BATCH : SCHED_OTHER);
}

void turn_run(wd *w)
{
    struct turn_result result = { .outcome = OUTCOME_DONE };
    struct error err;
    w->meter = (struct meter){ .started = clock_nsec() };
    w->progress = w->order.progress;
    w->rights.lease_first = w->order.lease_first;
    w->rights.lease_step = MAX(w->order.lease_step, 1);
    w->rights.bank = w->order.bank;
    /* A flip would make the daemon move whatever this hook does not write off the shelf. */
    bank_open(w, w->hook == HOOK_TURN ? w->rights.bank : (struct bank_grant){});
    follow_crowd(w);
    team_set_spin(w->team, w->order.spin_nsec);
    draft_begin(w->draft, &w->rights, w->order.stamp);
    if (w->unlocked.size)
        draft_use_bank(w->draft, bank_address(w, w->unlocked.offset));
    if (w->order.time_nsec >= w->tidy_nsec) {
        draft_release_idle(w->draft);
        outbox_release(w);
        w->tidy_nsec = w->order.time_nsec + TIDY_EVERY_NSEC;
    }

    errno = 0;
    w->pointers.edit_count = 0;
    w->swept = 0;
    w->shared = false;
    w->in_turn = true;
    run_hook(w);
    w->in_turn = false;

    if (!control_intact(w->control, w->ring, &w->order))
        worker_fail(w, OUTCOME_FAILED, "it overwrote its control block; look for a wild pointer");
    if (draft_seal(w->draft, &result.changes, &err) < 0) {
        w->control->blame = reactor_blame(w);
        worker_fail(w, OUTCOME_FAILED, "%s", err.message);
    }
    reactor_seal(w, &result);
    if (draft_copies_size(w->draft) > TIDY_FROM)
        result.wake_nsec = MIN(result.wake_nsec, w->tidy_nsec);
    result.ends_run = w->ends_run;
    w->ends_run = false;
    result.progress = w->progress;
    result.draft_size = w->arena.size;
    result.swept = w->swept;
    result.shared = w->shared;
    result.nsec = clock_nsec() - w->meter.started;
    bank_close(w);
    control_finish(w->control, w->ring, &result);
}
