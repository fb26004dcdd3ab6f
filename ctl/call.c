/* Reaching the daemon. */
#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "ctl.h"
#include "unit/catalog.h"

/* Only worldd can read a save, so it is started to work on one. */
static int start_inspector(const char *state, struct error *err)
{
    SCOPED(memory) char *program = path_of_support_file(BINDIR, "worldd");
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_errno(err, "cannot create a socket");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, pair[1], STDIN_FILENO);
    int code = posix_spawn(nullptr, program, &actions, nullptr,
                           (char *[]){ "worldd", "--inspect", (char *)state, nullptr }, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(pair[1]);
    if (!code)
        return pair[0];
    close(pair[0]);
    return error_set(err, -code, "cannot run %s: %s", program, strerror(code));
}

static int connect_once(struct ctl *c, struct error *err)
{
    const char *path = c->options['S'] ? c->options['S'] : getenv("WORLDD_SOCKET");
    if (c->client.fd >= 0)
        return 0;
    if (c->options['s'])
        return c->client.fd = start_inspector(c->options['s'], err);
    return c->client.fd = path && *path ? socket_connect(path, err) : socket_discover(err);
}

int call(struct ctl *c, const char *method, const struct pack *parameters, int unknown)
{
    struct error err;
    if (connect_once(c, &err) < 0)
        return complain(EXIT_FAILURE, "%s%s", err.message,
                        strchr(c->verb->options, 'u')
                            ? ". For a world that is not running, pass --units DIR"
                            : "");
    int r = rpc_send(&c->client, method, parameters, &err);
    if (r >= 0 && c->while_waiting)
        c->while_waiting(c);
    if (r >= 0)
        r = rpc_receive(&c->client, &c->reply, &err);
    if (r < 0) {
        SCOPED(memory)
        char *whole = r == -EPIPE
                          ? nullptr
                          : object_text(object_get(object_at(c->reply.frame.root, 2), "message"));
        return complain(r == -ENOENT   ? unknown
                        : r == -EINVAL ? EXIT_USAGE
                                       : EXIT_FAILURE,
                        "%s", whole ? whole : err.message);
    }
    SCOPED(memory)
    char *unsaved =
        same(method, "get") ? nullptr : object_text(object_get(c->reply.result, "unsaved"));
    return unsaved ? complain(0, "warning: done, but not saved: %s", unsaved) : 0;
}

int inspect(struct ctl *c, const char *place, const char *method, const struct pack *parameters)
{
    struct error err;
    struct rpc_client daemon = c->client;
    c->client = RPC_CLIENT(start_inspector(place, &err));
    int status = c->client.fd < 0 ? complain(EXIT_FAILURE, "%s", err.message)
                                  : call(c, method, parameters, EXIT_FAILURE);
    rpc_client_cleanup(&c->client);
    c->client = daemon;
    return status;
}

void pack_key(const struct ctl *c, struct pack *p)
{
    if (c->options['k'])
        pack_text(p, "key", c->options['k']);
}

int call_for_unit(struct ctl *c, const char *method, const char *unit)
{
    SCOPED(pack) struct pack p = {};
    pack_map(&p, nullptr);
    pack_text(&p, "unit", unit);
    pack_end(&p);
    return call(c, method, &p, EXIT_UNKNOWN_UNIT);
}

bool call_quietly(struct ctl *c, const char *method)
{
    struct error err;
    return connect_once(c, &err) >= 0 &&
           rpc_call(&c->client, method, nullptr, &c->reply, &err) >= 0;
}

bool works_offline(struct ctl *c)
{
    struct error err;
    if (!c->options['u'] && !c->options['S'] && connect_once(c, &err) == -ECONNREFUSED &&
        folder_is_world(".")) {
        complain(0, "no world is running, so this goes by the current folder");
        c->options['u'] = ".";
    }
    return c->options['u'];
}

int find_folder(struct ctl *c, char **folder)
{
    SCOPED(strings) char **names = nullptr;
    struct error err;
    int status = works_offline(c) ? 0 : call(c, "status", nullptr, EXIT_FAILURE);
    if (status)
        return status;
    *folder = c->options['u'] ? xstrdup(c->options['u'])
                              : object_text(object_get(c->reply.result, "folder"));
    if (!*folder)
        return complain(EXIT_FAILURE, "the daemon did not name its folder");
    return folder_list(*folder, ".schema", &names, &err) < 0
               ? complain(EXIT_FAILURE, "%s", err.message)
               : 0;
}
