/* What `svcctl logs` shows. Each service has its own ring, so a flood pushes out no other's lines.
 */
#include <inttypes.h>

#include "base/text.h"
#include "daemon/service.h"

enum { LINES_KEPT = 1000, OUTPUT_BURST = 500, OUTPUT_PER_SECOND = 100 };

static void add_line(struct daemon *d, struct service *s, enum level level, char *text)
{
    struct journal *journal = s ? &s->journal : &d->journal;
    struct journal_line line = { ++d->journal_sequence,
                                 d->ticker.clock.tick + d->ticker.in_tick,
                                 clock_wall_usec(),
                                 level,
                                 s ? s->short_name : "worldd",
                                 text };
    log_write(level, line.source, text);
    if (arrlen(journal->lines) < LINES_KEPT) {
        arrput(journal->lines, line);
        return;
    }
    free(journal->lines[journal->oldest].text);
    journal->lines[journal->oldest] = line;
    journal->oldest = (journal->oldest + 1) % LINES_KEPT;
}

void journal_say(struct daemon *d, struct service *s, enum level level, const char *format, ...)
{
    struct error line;
    va_list args;
    va_start(args, format);
    error_vformat(&line, format, args);
    va_end(args);
    add_line(d, s, level, xstrdup(line.message));
}

static bool admit(struct daemon *d, struct journal *journal)
{
    /* The loop's clock is coarse, and free to read for each line of a flood. */
    usec_t now = uv_now(&d->loop) * USEC_PER_MSEC;
    double earned = (double)(now - journal->counted_at) * OUTPUT_PER_SECOND / (double)USEC_PER_SEC;
    journal->allowance =
        journal->counted_at ? MIN(journal->allowance + earned, OUTPUT_BURST) : OUTPUT_BURST;
    journal->counted_at = now;
    if (journal->allowance >= 1 && !journal->unreported) {
        journal->allowance--;
        return true;
    }
    if (!journal->unreported++)
        d->journal_due = MIN(d->journal_due ? d->journal_due : USEC_INFINITY,
                             journal->report_at = now + USEC_PER_SEC);
    journal->dropped++;
    return false;
}

void journal_output(struct daemon *d, struct service *s, const char *line, size_t size)
{
    if (!admit(d, &s->journal))
        return;
    /* As in sd-daemon(3), a line may start with its level. */
    enum level level = LEVEL_INFO;
    if (size >= 3 && line[0] == '<' && line[1] >= '0' && line[1] <= '7' && line[2] == '>') {
        level = line[1] <= '3' ? LEVEL_ERROR : line[1] == '4' ? LEVEL_WARNING : LEVEL_INFO;
        line += 3;
        size -= 3;
    }
    add_line(d, s, level, text_printable(line, size, "\t"));
}

usec_t journal_poll(struct daemon *d, usec_t now)
{
    if (!d->journal_due || now < d->journal_due)
        return d->journal_due ? d->journal_due : USEC_INFINITY;
    usec_t next = USEC_INFINITY;
    EACH (s, d->services) {
        struct journal *journal = &(*s)->journal;
        if (journal->unreported && now >= journal->report_at) {
            journal_say(d, *s, LEVEL_WARNING,
                        "dropped %" PRIu64 " lines; a service may log %d a second",
                        journal->unreported, OUTPUT_PER_SECOND);
            journal->unreported = 0;
        }
        next = MIN(next, journal->unreported ? journal->report_at : USEC_INFINITY);
    }
    d->journal_due = next == USEC_INFINITY ? 0 : next;
    return next;
}

static void collect(const struct journal *journal, uint64_t after, size_t count,
                    const struct journal_line ***lines)
{
    size_t kept = arrlenu(journal->lines);
    for (size_t back = 1; back <= MIN(kept, count); back++) {
        const struct journal_line *line = &journal->lines[(journal->oldest + kept - back) % kept];
        if (line->sequence <= after)
            break;
        arrput(*lines, line);
    }
}

static int compare_lines(const void *a, const void *b)
{
    return (*(struct journal_line *const *)a)->sequence <
                   (*(struct journal_line *const *)b)->sequence
               ? -1
               : 1;
}

size_t journal_pack(struct daemon *d, struct service *const *only, uint64_t after, size_t count,
                    struct pack *p)
{
    SCOPED(array) const struct journal_line **lines = nullptr;
    struct service *const *services = only ? only : d->services;
    if (!only)
        collect(&d->journal, after, count, &lines);
    EACH (s, services)
        collect(&(*s)->journal, after, count, &lines);
    size_t total = arrlenu(lines);
    if (lines)
        qsort(lines, total, sizeof(void *), compare_lines);
    for (size_t i = total - MIN(total, count); i < total; i++) {
        pack_map(p, nullptr);
        pack_uint(p, "sequence", lines[i]->sequence);
        pack_uint(p, "time", lines[i]->time);
        pack_uint(p, "tick", lines[i]->tick);
        pack_text(p, "unit", lines[i]->source);
        pack_text(p, "level", level_name(lines[i]->level));
        pack_text(p, "message", lines[i]->text);
        pack_end(p);
    }
    return MIN(total, count);
}

void journal_cleanup(struct journal *journal)
{
    EACH (line, journal->lines)
        free(line->text);
    arrfree(journal->lines);
}
