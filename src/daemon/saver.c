/* Decides when to save, and who is waiting for it. One save runs at a time; whatever is asked for
 * meanwhile shares the next. */
#include <inttypes.h>

#include "base/text.h"
#include "daemon/sql.h"

constexpr usec_t RETRY_AFTER = USEC_PER_SEC;

static bool has_unsaved_ticks(const struct daemon *d)
{
    const struct saver *s = &d->saver;
    return d->ticker.in_tick || d->sql.unsaved ||
           d->ticker.clock.tick != (s->running ? s->ledger.clock.tick : s->saved_tick) ||
           d->world.index->stamp > (s->running ? s->taken_stamp : s->saved_stamp);
}

void saver_wait(struct daemon *d, bool ticks, save_callback *callback, void *context)
{
    struct saver *s = &d->saver;
    struct save_waiter waiter = { callback, context };
    if (s->owed || (ticks && has_unsaved_ticks(d)))
        arrput(s->waiting, waiter);
    else if (s->running && (ticks || s->running_owed))
        arrput(s->covered, waiter);
    else
        callback(context, nullptr);
}

void saver_hurry(struct daemon *d)
{
    d->saver.hurried = true;
}

static void note_failure(struct daemon *d)
{
    struct saver *s = &d->saver;
    if (!s->failing_since || !same(s->failure.message, s->job.err.message))
        journal_say(d, nullptr, LEVEL_ERROR, "cannot save, and will keep trying: %s",
                    s->job.err.message);
    s->failure = s->job.err;
    s->failing_since = s->failing_since ? s->failing_since : s->started_at;
    s->due_at = clock_usec() + RETRY_AFTER;
    s->owed |= s->running_owed || arrlen(d->sql.calls);
    if (clock_usec() - s->failing_since <= d->settings.unsaved_max)
        return;
    const char *why = "saves have failed for longer than UnsavedMaxSec=";
    tick_cancel_steps(d, nullptr, why);
    if (!d->ticker.paused) {
        journal_say(d, nullptr, LEVEL_ERROR,
                    "pausing until a save works: UnsavedMaxSec=%s has passed",
                    label_duration(d->settings.unsaved_max).text);
        tick_pause(d, why);
        s->paused_world = true;
    }
}

static void note_success(struct daemon *d)
{
    struct saver *s = &d->saver;
    if (s->failing_since)
        journal_say(d, nullptr, LEVEL_INFO, "saving works again");
    if (s->paused_world)
        tick_resume(d);
    s->paused_world = false;
    s->failing_since = 0;
    s->saved_stamp = s->taken_stamp;
    s->saved_tick = s->ledger.clock.tick;
    s->took = clock_usec() - s->started_at;
    s->count++;
    sql_saved(d);
    keys_saved(d);
    memos_saved(d);
    peers_saved(d);
    usec_t spacing =
        (usec_t)((double)s->image.size / (double)d->settings.save_rate_max * (double)USEC_PER_SEC);
    s->due_at = add_saturating(s->started_at, MAX(d->settings.save_interval, spacing));
}

static void on_saved(struct store_job *job)
{
    struct daemon *d = (struct daemon *)((char *)job - offsetof(struct daemon, saver.job));
    /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): the job lies inside the daemon. */
    struct saver *s = &d->saver;
    bool failed = job->status < 0;
    s->running = false;
    EACH (service, d->services) {
        (*service)->record_stale |= failed && (*service)->record_saving;
        (*service)->record_saving = false;
    }
    if (failed)
        note_failure(d);
    else
        note_success(d);
    SCOPED(array) struct save_waiter *covered = TAKE(s->covered);
    EACH (waiter, covered)
        waiter->callback(waiter->context, failed ? &s->failure : nullptr);
}

static void fill_ledger(struct daemon *d)
{
    struct ledger *ledger = &d->saver.ledger;
    ledger_cleanup(ledger);
    ledger->clock = d->ticker.clock;
    ledger->seed = d->seed;
    ledger->sequence = d->post.sequence;
    sql_fill_ledger(d, ledger);
    keys_fill_ledger(d, ledger);
    memos_fill_ledger(d, ledger);
    EACH (service, d->services) {
        struct service *s = *service;
        if (!s->record_stale)
            continue;
        struct service_record record = { xstrdup(s->name),
                                         xstrdup(wanted_names[service_status(d, s).wanted]),
                                         subscriptions_text(&s->subscriptions, &d->schema),
                                         s->populated,
                                         xmemdup(&s->progress, sizeof s->progress),
                                         sizeof s->progress };
        arrput(ledger->services, record);
        s->record_stale = false;
        s->record_saving = true;
    }
}

usec_t saver_deadline(const struct daemon *d)
{
    const struct saver *s = &d->saver;
    if (s->running || !d->store)
        return USEC_INFINITY;
    if (arrlen(s->waiting) || s->hurried)
        return 0;
    if (d->run_state >= RUN_SAVING)
        return USEC_INFINITY;
    return MIN(s->owed || has_unsaved_ticks(d) ? s->due_at : USEC_INFINITY,
               s->failing_since ? s->due_at : sql_save_deadline(d));
}

void saver_poll(struct daemon *d)
{
    struct saver *s = &d->saver;
    usec_t now = clock_usec();
    if (now < saver_deadline(d))
        return;
    peers_saving(d);
    s->running = true;
    s->hurried = false;
    s->running_owed = s->owed;
    s->owed = false;
    s->covered = TAKE(s->waiting);
    s->started_at = now;
    s->taken_stamp = d->stamp;
    fill_ledger(d);
    s->job = (struct store_job){
        .type = JOB_SAVE, .done = on_saved, .image = &s->image, .ledger = &s->ledger
    };
    s->job.status = image_take(&s->image, &d->world, s->saved_stamp, d->team, &s->job.err);
    s->copy_took = clock_usec() - now;
    if (s->job.status < 0)
        on_saved(&s->job);
    else
        daemon_submit(d, &s->job);
}

void saver_cleanup(struct saver *saver)
{
    image_cleanup(&saver->image);
    ledger_cleanup(&saver->ledger);
}
