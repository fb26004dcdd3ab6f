/* Splits a loop across threads. One thread owns a team and takes part in its work. */
#pragma once

#include "base/util.h"

enum { TEAM_MAX = 64 };

struct team;

/* Handles items first to end - 1. `member` is below the team's size, and unique among the calls
 * that run at one time. */
typedef void team_job(void *context, size_t first, size_t end, unsigned member);

/* Helpers start on first use, and each calls `on_start`, which may be null. */
struct team *team_new(unsigned size, void (*on_start)(void));
void team_free(struct team *team);

/* How many of its threads are running, the owner included. */
unsigned team_threads(const struct team *team);
/* Gives the owner and the helpers a scheduling policy that has no priority. */
void team_set_policy(struct team *team, int policy);
/* How long helpers poll for the next job before they sleep. */
void team_set_spin(struct team *team, uint64_t nsec);

/* Runs `job` over `count` items in pieces that shrink towards `grain`, and returns when all are
 * done. Each member starts on the same share every time, to keep its cache, and then helps the
 * others. A null team, or a job of fewer than two pieces, runs on the caller alone. */
void team_run(struct team *team, team_job *job, void *context, size_t count, size_t grain);
/* Where a member's share starts, which is where that of the one before ends. */
static inline size_t team_share(size_t count, unsigned member, unsigned size)
{
    return count * member / size;
}

/* The cores that this process may use, at most TEAM_MAX. */
unsigned team_cores(void);
