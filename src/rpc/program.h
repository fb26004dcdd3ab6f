/* The life of an ExecStart= program that comes with worldd: its [Config], and what it tells its
 * supervisor. Main thread only. */
#pragma once

#include "rpc/rpc.h"

/* The sd_notify protocol. Any thread. */
void notify_manager(const char *state);

/* One of the three pointers is set. Text without a fallback is NULL unless it is given. */
struct program_setting {
    const char *name, *fallback;
    const char **text;
    uint64_t *count, *usec;
    uint64_t least, most;
};

/* Reads the settings, which end with an empty one, and refuses any others. Returns a connection to
 * the daemon; in a run that has no socket it says that it is ready, and waits to be stopped. */
struct rpc_client program_begin(const struct program_setting *settings);
/* The line that `svcctl status` shows. The first also reports that the program is ready. */
void program_status(const char *format, ...) PRINTF(1, 2);
__attribute__((noreturn)) void program_fail(const char *format, ...) PRINTF(1, 2);
