/* The life of an ExecStart= program that comes with worldd: its [Config], and what it tells its
 * supervisor. Main thread only. */
#pragma once

#include <sysexits.h>

#include "rpc/rpc.h"

/* The sd_notify protocol. Any thread. */
void notify_manager(const char *state);

/* One of the pointers is set. Text without a fallback is null unless it is given. */
struct program_setting {
    const char *name, *fallback;
    const char **text;
    uint64_t *count, *size, *usec;
    uint64_t least, most;
};

/* Reads the settings, which end with an empty one, and refuses any others. Returns a connection to
 * the daemon; in a run that has no socket it says that it is ready, and waits to be stopped. */
struct rpc_client program_begin(const struct program_setting *settings);
/* A setting's words, as a list of strings. */
char **program_list(const char *setting, const char *text);

/* The line that `svcctl status` shows. The first also reports that the program is ready. After a
 * refusal of its settings it is not restarted. */
void program_status(const char *format, ...) PRINTF(1, 2);
[[noreturn]] void program_exit(int status, const char *format, ...) PRINTF(2, 3);
#define program_fail(...) program_exit(1, __VA_ARGS__)
#define program_refuse(...) program_exit(EX_CONFIG, "[Config] " __VA_ARGS__)
