#include "zones.h"

#include <netinet/in.h>
#include <unistd.h>

#include "base/file.h"

void zone_enter(const char *name)
{
    struct error err;
    SCOPED(memory) char *folder = path_join(getenv("XDG_RUNTIME_DIR"), name ? name : ".");
    SCOPED(memory) char *socket = path_join(folder, "socket");
    if (folder_make(folder, 0700, &err) < 0 || chdir(folder) < 0)
        give_up("cannot enter %s", folder);
    setenv("WORLDD_SOCKET", socket, true);
}

int64_t zone_backlog(const char *name)
{
    zone_enter(name);
    return number_in(ctl("status"), "backlog");
}

bool zone_knows(const char *name, const char *other)
{
    zone_enter(name);
    const json_t *worlds = json_object_get(ctl("status"), "worlds");
    for (size_t i = 0; i < json_array_size(worlds); i++)
        if (same(text_in(json_array_get(worlds, i), "name"), other))
            return json_is_true(json_object_get(json_array_get(worlds, i), "known"));
    return false;
}

static bool is_listening(int port)
{
    struct sockaddr_in address = { AF_INET, htons((uint16_t)port), { htonl(INADDR_LOOPBACK) }, {} };
    SCOPED(fd) int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
}

static bool is_free(int port)
{
    struct sockaddr_in address = { AF_INET, htons((uint16_t)port), { htonl(INADDR_LOOPBACK) }, {} };
    SCOPED(fd) int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return bind(fd, (struct sockaddr *)&address, sizeof address) == 0;
}

int spare_port(void)
{
    static int last;
    last = last ? last : 10000 + getpid() % 4000 * 5;
    while (!is_free(++last))
        continue;
    return last;
}

int broker_start(int port, const char *options)
{
    int pid = launch("cd \"$XDG_RUNTIME_DIR\" && exec nats-server --addr 127.0.0.1 --port %d "
                     "--jetstream --store_dir broker %s </dev/null 2>>broker.log",
                     port, options);
    WAIT_UNTIL(is_listening(port));
    return pid;
}

void put_bridge(const char *name, int port, const char *more)
{
    put("w/bridge.service",
        "[Unit]\nStartLimitIntervalSec=0\n[Service]\nExecStart=worldd-bridge\nType=notify\n"
        "AutoStart=yes\nRestartMaxDelaySec=100ms\n[Config]\nWorld=%s\nUrl=nats://"
        "127.0.0.1:%d\n%s\n",
        name, port, more);
}
