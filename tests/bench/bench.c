#include "bench.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

void give_up(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    reap(launch("svcctl shutdown >/dev/null 2>&1"));
    exit(1);
}

static int compare_samples(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double median(double *samples)
{
    if (!samples)
        give_up("no samples");
    qsort(samples, arrlenu(samples), sizeof *samples, compare_samples);
    return samples[arrlen(samples) / 2];
}

struct label spread(double *samples)
{
    struct label label;
    double middle = median(samples);
    int digits = middle < 10 ? 2 : middle < 100 ? 1 : 0;
    snprintf(label.text, sizeof label.text, "%.*f (%.*f to %.*f)", digits, middle, digits,
             samples[0], digits, arrlast(samples));
    return label;
}

double time_program(char *const *arguments)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t pid;
    uint64_t started = clock_nsec();
    if (posix_spawnp(&pid, arguments[0], &actions, NULL, arguments, environ) != 0 || reap(pid) != 0)
        give_up("%s failed", arguments[0]);
    double elapsed = (double)(clock_nsec() - started) / 1000;
    posix_spawn_file_actions_destroy(&actions);
    return elapsed;
}

int main(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    harness_open();
    bench_main();
    harness_close();
    return 0;
}

double proportional_bytes(int64_t pid)
{
    return 1024 * strtod(must("awk '/^Pss:/ { print $2 }' /proc/%d/smaps_rollup", (int)pid), NULL);
}
