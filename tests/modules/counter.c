/* Adds 1 to each Count in every turn, and at tick At= commits the crime in Crime= half way through.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <worldd.h>

WD_FIELDS(WD_WRITE(uint64_t, Tally, turns), WD_WRITE(uint64_t, Tally, drawn),
          WD_WRITE(int32_t, Count, value), WD_READ(int32_t, Fixed, value),
          WD_WRITE(uint8_t, Label, mood), WD_WRITE(WD_STRING(8), Label, text));

static const char *crime;
static int64_t at, rows_total;
static bool armed;
static volatile int forever = 1;
static int *volatile nowhere;
static void *volatile kept;
static volatile int32_t *last_column;
static wd_entity first;

static bool is(const char *name)
{
    return armed && strcmp(crime, name) == 0;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int descend(const volatile char *above)
{
    volatile char frame[256] = { *above };
    return forever ? descend(frame) + frame[1] : 0;
}

/* Fills every writable mapping whose name has `name` in it. */
static void scribble(const char *name, int byte)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[512];
    while (maps && fgets(line, sizeof line, maps)) {
        char *start, *end, access[8];
        if (sscanf(line, "%p-%p %7s", (void **)&start, (void **)&end, access) == 3 &&
            access[1] == 'w' && strstr(line, name))
            memset(start, byte, (size_t)(end - start));
    }
    if (maps)
        fclose(maps);
}

static void crash_somehow(void)
{
    if (is("segfault"))
        *nowhere = 1; /* The line of the crash. */
    if (is("abort"))
        abort();
    if (is("exit"))
        exit(0);
    if (is("kill"))
        raise(SIGKILL);
    if (is("overflow"))
        descend("");
    if (is("scribble-all"))
        scribble("/memfd:worldd-", 0xa5);
    while (is("loop") && forever)
        continue;
}

WD_SYSTEM(count, WD_ID(id), WD_WRITE(int32_t, Count, value), WD_READ(int32_t, Fixed, value, fixed))
{
    for (int i = 0; i < rows.count; i++) {
        value[i]++;
        if (!armed || id[i] != first + (uint64_t)rows_total / 2)
            continue;
        crash_somehow();
        if (is("read-only"))
            ((volatile int32_t *)fixed)[i] = 0;
        for (size_t past = 0; is("run-off") && forever; past++)
            ((volatile int32_t *)value)[past] = -1;
    }
    if (is("one-too-far"))
        ((volatile int32_t *)value)[rows.count] = -1;
    if (id[rows.count - 1] != first + (uint64_t)rows_total - 1)
        return;
    if (is("last-turn"))
        last_column[rows.count - 1] = -1;
    last_column = value;
}

WD_PASS(find_first, WD_ID(id), WD_WITH(Count))
{
    first = first && rows.count ? first : id[0];
}

WD_PASS(overreach, WD_WRITE(int32_t, Count, value))
{
    if (rows.count < 1000)
        ((volatile int32_t *)value)[rows.count] += 5;
}

static void *sleep_forever(void *unused)
{
    while (forever)
        pause();
    return unused;
}

void wd_provision(wd *w)
{
    pthread_t thread;
    crime = wd_config_text(w, "Crime", "");
    at = wd_config_integer(w, "At", 0);
    rows_total = wd_config_integer(w, "Rows", 0);
    if (wd_config_bool(w, "Thread", false))
        pthread_create(&thread, nullptr, sleep_forever, nullptr);
    wd_each(w, &count);
}

void wd_up(wd *w)
{
    wd_run(w, &find_first);
}

static void misuse_sdk(wd *w)
{
    if (is("pass-too-far"))
        wd_run(w, &overreach);
    if (is("fail"))
        wd_fail(w, "gave up at %d", (int)wd_tick(w));
    if (is("critical"))
        wd_critical(w, "all is lost");
    if (is("bad-enum"))
        wd_set(w, wd_spawn(w, "Label"), Label, mood, 2);
    if (is("long-text"))
        wd_set_text(w, wd_spawn(w, "Label"), Label, text, "nine long");
    if (is("raw-text"))
        memset(wd_edit(w, wd_spawn(w, "Label"), Label, text), 'x', 9);
    if (is("foreign-spawn"))
        wd_spawn(w, "counter");
    if (is("unknown-name"))
        wd_spawn(w, "Lable");
    if (is("sql-in-turn"))
        wd_sql(w, "SELECT 1");
    while (is("eat-memory") && forever)
        kept = memset(malloc(1 << 20), 1, 1 << 20); /* NOLINT(clang-analyzer-unix.Malloc) */
}

void wd_turn(wd *w)
{
    armed = at < 0 || wd_tick(w) == (uint64_t)at;
    ++*wd_edit(w, WD_WORLD, Tally, turns);
    *wd_edit(w, WD_WORLD, Tally, drawn) += wd_random_below(w, 1000);
    if (armed) {
        wd_spawn(w, "Count");
        wd_despawn(w, first + 1);
        wd_add(w, first + 2, "Label");
    }
    misuse_sdk(w);
    if (is("scribble") || is("scribble-zero"))
        scribble("worldd-control", is("scribble") ? 0xff : 0);
}
