/* Chooses a citizen's next job. It only asks the land, and changes nothing. */
#pragma once

#include "land.h"

/* A job with a target for every phase, and goods and room that nobody else has claimed. */
struct plan {
    const struct job *job;
    struct step steps[PHASES_MAX];
};

/* Plans the first job, by priority, that can be done from start to end. If `why` is not null, it
 * gets the reason against each job before that one. */
bool schedule(const struct land *land, const struct citizen *citizen, struct plan *plan, char *why,
              size_t size);

/* What can be taken from a deposit now. */
int deposit_left(const struct land *land, const struct resource_type *type,
                 const struct deposit *deposit);
