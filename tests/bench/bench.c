#include "bench.h"

#include <fcntl.h>
#include <sched.h>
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
    if (posix_spawnp(&pid, arguments[0], &actions, nullptr, arguments, environ) != 0 ||
        reap(pid) != 0)
        give_up("%s failed", arguments[0]);
    double elapsed = (double)(clock_nsec() - started) / 1000;
    posix_spawn_file_actions_destroy(&actions);
    return elapsed;
}

int main(void)
{
    setvbuf(stdout, nullptr, _IOLBF, 0);
    harness_open();
    bench_main();
    harness_close();
    return 0;
}

double proportional_bytes(int64_t pid)
{
    return 1024 *
           strtod(must("awk '/^Pss:/ { print $2 }' /proc/%d/smaps_rollup", (int)pid), nullptr);
}

double family_cpu_nsec(int pid)
{
    return strtod(
        must(
            "for p in %d $(cat /proc/%d/task/*/children); do cat /proc/$p/task/*/schedstat; done | "
            "awk '{ sum += $1 } END { print sum }'",
            pid, pid),
        nullptr);
}

void print_pair(const char *what, double *ours, double *theirs, bool more_is_better)
{
    double *ratios = nullptr;
    for (ptrdiff_t i = 0; i < arrlen(ours); i++)
        arrput(ratios, more_is_better ? ours[i] / theirs[i] : theirs[i] / ours[i]);
    printf("%-42s %-26s %-26s %s\n", what, spread(ours).text, spread(theirs).text,
           spread(ratios).text);
}

void print_pair_titles(void)
{
    printf("\n%-42s %-26s %-26s %s\n", "what; and its peer", "worldd", "peer", "times as good");
}

bool wants_part(const char *name)
{
    const char *part = getenv("PART");
    return !part || same(part, name);
}

double step_usec(long steps)
{
    return (double)number_in(ctl("step %ld", steps), "elapsed_usec") / (double)steps;
}

double peer_usec(const char *output)
{
    return json_number_value(json_object_get(json_loads(output, 0, nullptr), "step_us"));
}

double swarm_baseline_usec(long count, long steps, int threads)
{
    return peer_usec(
        must("\"$BUILD/tests/bench/swarm-baseline\" %ld %ld %d", count, steps, threads));
}

double pipe_round_trip_nsec(void)
{
    enum { TRIPS = 20000 };
    int there[2], back[2];
    char byte = 0;
    cpu_set_t all, one = {};
    CPU_SET(sched_getcpu(), &one);
    if (pipe(there) < 0 || pipe(back) < 0 || sched_getaffinity(0, sizeof all, &all) < 0 ||
        sched_setaffinity(0, sizeof one, &one) < 0)
        give_up("cannot set up the pipes");
    int child = fork();
    usec_t start = clock_usec();
    for (int i = 0; i < TRIPS; i++)
        if (child ? write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1
                  : read(there[0], &byte, 1) != 1 || write(back[1], &byte, 1) != 1)
            give_up("the pipe broke");
    if (!child)
        _exit(0);
    double nsec = 1000.0 * (double)(clock_usec() - start) / TRIPS;
    reap(child);
    sched_setaffinity(0, sizeof all, &all);
    for (int end = 0; end < 2; end++) {
        close(there[end]);
        close(back[end]);
    }
    return nsec;
}
