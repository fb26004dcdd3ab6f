/* Runs the real programs, for tests and benchmarks. Each test has a scratch folder as its current
 * folder, with the world in "w". Memory is not freed: a test is one short process. */
#pragma once

#include <jansson.h>

#include "base/text.h"

/* Ends the test or benchmark. Each defines its own. */
[[noreturn]] void give_up(const char *format, ...) PRINTF(1, 2);

/* The text of a function's format and the arguments after it. */
#define FORMATTED(format) \
    __extension__({ \
        char *text_; \
        va_list args_; \
        va_start(args_, format); \
        if (vasprintf(&text_, format, args_) < 0) \
            abort(); \
        va_end(args_); \
        text_; \
    })

/* Makes the folder that scratch folders go in, and removes it at exit. */
void harness_open(void);
void harness_close(void);
/* Moves into a new scratch folder with an empty "w". */
void scratch_enter(void);

/* Writes a file, and the folders that lead to it. */
void put(const char *path, const char *format, ...) PRINTF(2, 3);
void put_bytes(const char *path, const void *data, size_t size);
char *slurp(const char *path, size_t *size);

struct outcome {
    int status; /* The exit status, or 128 + the signal. */
    char *out, *err;
};

/* Runs a shell command with the build's programs on the PATH. $BUILD and $SOURCE name the trees. */
struct outcome run(const char *format, ...) PRINTF(1, 2);
/* The same for a command that must succeed. Returns its output. */
char *must(const char *format, ...) PRINTF(1, 2);
/* Starts one and returns its pid. */
int launch(const char *format, ...) PRINTF(1, 2);
int reap(int pid);

/* Runs `svcctl --json ...`, which must print JSON. */
json_t *ctl(const char *format, ...) PRINTF(1, 2);
/* Frees all that it has returned, for a program that runs for long. */
void ctl_forget(void);
int64_t number_in(const json_t *object, const char *key);
/* "" for null. */
const char *text_in(const json_t *object, const char *key);
/* The first column of the first row. */
json_t *query(const char *format, ...) PRINTF(1, 2);
int64_t query_number(const char *format, ...) PRINTF(1, 2);
const char *world_hash(void);

/* Starts worldd on "w", logging to "log", and returns its pid once it answers. Its gateway
 * takes any free port. */
int world_start(const char *format, ...) PRINTF(1, 2);
/* Sends SIGTERM, and expects a clean exit. */
void world_stop(int pid);

/* For `env`: gives worldd the disk of modules/faults.c. */
#define FAULTY_DISK \
    "LD_LIBRARY_PATH=\"$BUILD/tests/modules\" LD_PRELOAD=faults.so " \
    "ASAN_OPTIONS=verify_asan_link_order=0"

/* Polls until the condition holds, for at most a minute. */
#define WAIT_UNTIL(condition) \
    for (usec_t started_ = clock_usec(); !(condition);) \
    keep_waiting(started_, #condition, __LINE__)
void keep_waiting(usec_t started, const char *condition, int line);

/* A seeded generator. */
uint64_t random_below(uint64_t *state, uint64_t limit);

/* Whether the running swarm has the baseline's sums for its number of steps. */
bool swarm_matches_baseline(long count);
