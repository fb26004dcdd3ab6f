/* How a process failed: the message, the record, and the backtrace. */
#include <inttypes.h>
#include <sysexits.h>

#include "base/text.h"
#include "daemon/service.h"

void death_cleanup(struct death *death)
{
    free(death->message);
    free(death->system);
    strings_free(death->backtrace);
}

static struct death *death_of(const struct process *p)
{
    EACH (death, p->service->deaths)
        if (death->number == p->death)
            return death;
    return nullptr;
}

void process_note_failure(struct process *p, const char *message)
{
    struct daemon *d = p->daemon;
    struct service *s = p->service;
    bool in_hook =
        p->control && (p->in_turn || !p->ready || p->hook == HOOK_DEINIT || p->turn_done);
    p->in_turn = false;
    if (p->failed)
        return;
    p->failed = true;
    if (arrlen(s->deaths) == DEATHS_KEPT) {
        death_cleanup(&s->deaths[0]);
        arrdel(s->deaths, 0);
    }
    struct death death = { .number = p->death = ++s->failures,
                           .tick = d->ticker.clock.tick + d->ticker.in_tick,
                           .time = clock_wall_usec(),
                           .pid = p->pid,
                           .hook = in_hook ? hook_names[p->hook] : nullptr,
                           .message = xstrdup(message) };
    arrput(s->deaths, death);
    if (in_hook && p->hook == HOOK_TURN)
        journal_say(d, s, LEVEL_ERROR, "failed at tick %" PRIu64 ", and the turn was discarded: %s",
                    death.tick, message);
    else
        journal_say(d, s, LEVEL_ERROR, "failed%s%s: %s", in_hook ? " in " : "",
                    in_hook ? death.hook : "", message);
}

/* What fails a turn twice is condemned, and the next worker makes a dead letter of it. Among many
 * that may be at fault, the next turns find it by halving. Returns whether this failure brings that
 * nearer. */
static bool take_blame(struct service *s, struct blame blame, const char *message)
{
    uint64_t before = s->suspect;
    if (!blame.subject || blame.subject == s->condemned)
        return false;
    if (blame.others) {
        bool fewer = !s->doubted || blame.others + 1 < s->doubted;
        s->doubted = blame.others + 1;
        return fewer;
    }
    if (blame.subject == before) {
        SCOPED(memory) char *verdict = xasprintf("it failed %s twice: %s", s->name, message);
        s->condemned = blame.subject;
        xreplace(&s->verdict, verdict);
    }
    s->suspect = blame.subject;
    return !before || before == blame.subject;
}

void process_fail(struct process *p, const struct failure *failure)
{
    struct error message;
    struct failure clean = *failure;
    error_format(&message, "%s", failure->message);
    clean.message = message.message;
    if (!p->failed && (p->in_turn || p->refused))
        clean.blamed =
            take_blame(p->service, p->refused ? p->result.blame : p->control->blame, clean.message);
    if (failure->cause != CAUSE_SUCCESS)
        process_note_failure(p, clean.message);
    lifecycle_failed(supervise_lifecycle(p->daemon), p->service->node, p->slot, &clean);
}

enum cause outcome_cause(uint64_t outcome)
{
    switch (outcome) {
    case OUTCOME_REFUSED:
        return CAUSE_REFUSED;
    case OUTCOME_CRITICAL:
        return CAUSE_CRITICAL;
    case OUTCOME_CRASHED:
        return CAUSE_SIGNAL;
    default:
        return CAUSE_ERROR;
    }
}

static struct last_words read_last_words(const struct process *p)
{
    struct last_words words = p->control->last_words;
    words.message[sizeof words.message - 1] = words.system[sizeof words.system - 1] = 0;
    words.frame_count = MIN(words.frame_count, FRAMES_MAX);
    utf8_repair(words.system);
    for (uint32_t i = 0; i < words.frame_count; i++)
        words.frames[i].name[sizeof words.frames[i].name - 1] = 0;
    return words;
}

static struct label signal_name(int signal)
{
    struct label label;
    const char *name = sigabbrev_np(signal);
    if (name)
        snprintf(label.text, sizeof label.text, "SIG%s (%s)", name, sigdescr_np(signal));
    else
        snprintf(label.text, sizeof label.text, "signal %d", signal);
    return label;
}

void process_fail_as_told(struct process *p, enum outcome outcome)
{
    struct last_words words = read_last_words(p);
    struct error why;
    if (outcome == OUTCOME_CRASHED)
        error_format(&why, "killed by %s%s%s%s%s", signal_name(words.signal).text,
                     *words.system ? " in system " : "", words.system, *words.message ? ": " : "",
                     words.message);
    else if (outcome > OUTCOME_DONE && outcome < OUTCOME_CRASHED)
        error_format(&why, "%s", words.message);
    else
        error_format(&why, "it overwrote its control block; look for a wild pointer");
    /* By the time that turns run, a restart may well get past whatever was refused. */
    enum cause cause =
        outcome == OUTCOME_REFUSED && (p->hook == HOOK_TURN || p->hook == HOOK_EVENTS)
            ? CAUSE_ERROR
            : outcome_cause(outcome);
    process_fail(p, &(struct failure){ .cause = cause, .message = why.message });
}

static bool left_last_words(const struct process *p)
{
    uint32_t outcome = p->control ? p->control->result.outcome : 0;
    return outcome > OUTCOME_DONE && outcome <= OUTCOME_CRASHED;
}

static void explain_exit(struct process *p, int status, int signal)
{
    bool asked =
        p->hook == HOOK_DEINIT && (signal ? signal == SIGTERM && !p->control
                                          : !status || (status == 128 + SIGTERM && !p->control));
    struct error why;
    struct failure failure = { .cause = signal ? CAUSE_SIGNAL : CAUSE_ERROR,
                               .message = why.message };
    if (asked)
        return;
    if (left_last_words(p)) {
        process_fail_as_told(p, p->control->result.outcome);
        return;
    }
    if (signal)
        error_format(&why, "killed by %s", signal_name(signal).text);
    else
        error_format(&why, "exited with status %d%s%s", status, p->status ? ": " : "",
                     p->status ? p->status : "");
    if (!signal && !status && !p->control && p->ready)
        failure.cause = CAUSE_SUCCESS;
    if (!signal && status == EX_CONFIG && !p->control)
        failure.cause = CAUSE_REFUSED;
    process_fail(p, &failure);
}

struct autopsy {
    uv_work_t work;
    struct process *process;
    struct last_words words;
    char **lines;
};

static void read_symbols(uv_work_t *work)
{
    struct autopsy *autopsy = (struct autopsy *)work;
    backtrace_describe(copy_fd(autopsy->process->launch->copies[0]), &autopsy->words,
                       &autopsy->lines);
}

static void on_symbols_read(uv_work_t *work, int status)
{
    SCOPED(memory) struct autopsy *autopsy = (struct autopsy *)work;
    struct process *p = autopsy->process;
    struct death *death = death_of(p);
    (void)status;
    EACH (line, autopsy->lines)
        journal_say(p->daemon, p->service, LEVEL_ERROR, "  at %s", *line);
    if (death)
        death->backtrace = TAKE(autopsy->lines);
    strings_free(autopsy->lines);
    supervise_release(p);
}

void process_exited(struct process *p, int status, int signal)
{
    explain_exit(p, status, signal);
    struct death *death = death_of(p);
    if (death)
        death->signal = signal;
    if (!death || !left_last_words(p)) {
        supervise_release(p);
        return;
    }
    struct autopsy *autopsy = xcalloc(1, sizeof *autopsy);
    autopsy->process = p;
    autopsy->words = read_last_words(p);
    if (*autopsy->words.system)
        death->system = xstrdup(autopsy->words.system);
    uv_queue_work(&p->daemon->loop, &autopsy->work, read_symbols, on_symbols_read);
}
