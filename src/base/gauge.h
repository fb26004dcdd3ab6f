/* Progress of long work, on standard error. Short work prints nothing. One thread. */
#pragma once

#include "base/clock.h"

/* Starts as {}. */
struct gauge {
    usec_t next_at;
    bool drawn;
};

/* Nothing is shown before this. */
void gauge_enable(void);
bool gauge_enabled(void);
/* Makes SIGINT, SIGTERM and SIGHUP end the work through gauge_show, so that it can clean up. */
void gauge_catch_signals(void);
/* Cheap enough to call for each block of work. A terminal gets a bar, and a log a line at times.
 * A total of UINT64_MAX is unknown. Returns whether to go on. */
bool gauge_show(struct gauge *gauge, const char *what, uint64_t done, uint64_t total);
void gauge_cleanup(struct gauge *gauge);
