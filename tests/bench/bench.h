/* What the benchmarks share. Each defines bench_main. Samples are growable arrays. */
#pragma once

#include "../harness.h"

void bench_main(void);

double median(double *samples);
/* Such as "12.5 (11.9 to 14)": the median, and the least and greatest. */
struct label spread(double *samples);
/* Runs a program directly, with no shell, and returns the microseconds that it took. */
double time_program(char *const *arguments);
/* A process's memory. Shared pages count once, split among the processes that map them. */
double proportional_bytes(int64_t pid);
