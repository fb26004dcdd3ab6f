#include "base/gauge.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/util.h"

static bool enabled;
static volatile sig_atomic_t interrupted;

void gauge_enable(void)
{
    enabled = true;
}

bool gauge_enabled(void)
{
    return enabled;
}

static void interrupt(int signal)
{
    interrupted = signal;
}

void gauge_catch_signals(void)
{
    signal(SIGINT, interrupt);
    signal(SIGTERM, interrupt);
    signal(SIGHUP, interrupt);
}

bool gauge_show(struct gauge *gauge, const char *what, uint64_t done, uint64_t total)
{
    static const char bar[] = "##############################";
    usec_t now = clock_usec();
    if (!gauge->next_at)
        gauge->next_at = now + USEC_PER_SEC / 2;
    if (!enabled || interrupted || now < gauge->next_at)
        return !interrupted;
    int width = (int)sizeof bar - 1;
    double share = (double)MIN(done, total) / (double)MAX(total, 1);
    gauge->drawn = isatty(STDERR_FILENO);
    gauge->next_at = now + (gauge->drawn ? USEC_PER_SEC / 10 : 5 * USEC_PER_SEC);
    if (total == UINT64_MAX)
        fprintf(stderr, gauge->drawn ? "\r\033[K%s: %" PRIu64 : "%s: %" PRIu64 "\n", what, done);
    else if (gauge->drawn)
        fprintf(stderr, "\r\033[K%s [%-*.*s] %.0f%%", what, width, (int)(share * width), bar,
                100 * share);
    else
        fprintf(stderr, "%s: %.0f%%\n", what, 100 * share);
    return true;
}

void gauge_cleanup(struct gauge *gauge)
{
    if (gauge->drawn)
        fputs("\r\033[K", stderr);
    *gauge = (struct gauge){};
}
