/* The daemon's standard error. A thread does the writing, so a slow reader never blocks a
 * caller: past LOG_BACKLOG_MAX bytes, lines are dropped and counted. Any thread. */
#pragma once

#include "base/util.h"

constexpr uint64_t LOG_BACKLOG_MAX = MIB;

/* The numbers are syslog's. */
enum level { LEVEL_ERROR = 3, LEVEL_WARNING = 4, LEVEL_INFO = 6 };

const char *level_name(enum level level);

void log_open(void);
/* Queues "source: text" as one line that is safe on a terminal. */
void log_write(enum level level, const char *source, const char *text);
/* Writes what is queued, waiting at most a second for the reader. */
void log_close(void);
