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
/* The time of a process and its children on a core, from the scheduler's own count. */
double family_cpu_nsec(int pid);

/* A row of medians, with the ratio taken in each round. */
void print_pair(const char *what, double *ours, double *theirs, bool more_is_better);
void print_pair_titles(void);
/* $PART picks one part of a benchmark. */
bool wants_part(const char *name);

/* Steps the world, and returns the time of one tick. */
double step_usec(long steps);
/* The time of a step, from what a peer printed. */
double peer_usec(const char *output);
double swarm_baseline_usec(long count, long steps, int threads);
/* On one core, where a pipe is at its fastest. */
double pipe_round_trip_nsec(void);
