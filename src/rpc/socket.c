#include <fcntl.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "rpc/rpc.h"

/* An address holds only 107 bytes, so a longer path goes through a descriptor of its folder. */
static int reach(int fd, const char *path, bool binding)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    const char *slash = strrchr(path, '/');
    SCOPED(fd) int folder = -1;
    int size = snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    if (size >= (int)sizeof address.sun_path && slash) {
        SCOPED(memory) char *name = xstrndup(path, (size_t)(slash + 1 - path));
        if ((folder = open(name, O_PATH | O_CLOEXEC)) < 0)
            return -1;
        size = snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d%s", folder,
                        slash);
    }
    if (size >= (int)sizeof address.sun_path || size == 0) {
        errno = size ? ENAMETOOLONG : ENOENT;
        return -1;
    }
    const struct sockaddr *any = (const struct sockaddr *)&address;
    return binding ? bind(fd, any, sizeof address) : connect(fd, any, sizeof address);
}

int socket_connect(const char *path, struct error *err)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && reach(fd, path, false) == 0)
        return fd;
    int r = errno == ENOENT || errno == ECONNREFUSED
                ? error_set(err, -ECONNREFUSED, "no world is running at %s; start worldd", path)
                : error_errno(err, "cannot connect to %s", path);
    fd_cleanup(&fd);
    return r;
}

int socket_listen(const char *path, struct error *err)
{
    struct stat status;
    if (lstat(path, &status) == 0) {
        if (!S_ISSOCK(status.st_mode) && !(S_ISLNK(status.st_mode) && !file_exists(path)))
            return error_set(err, -EEXIST, "%s exists and is not a socket; choose another --socket",
                             path);
        SCOPED(fd) int other = socket_connect(path, err);
        if (other != -ECONNREFUSED)
            return error_set(err, -EADDRINUSE,
                             "another program listens on %s; choose another --socket", path);
        unlink(path);
    }
    /* Linux gives the file the mode of the socket, so it is never open to others. */
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && fchmod(fd, 0600) == 0 && reach(fd, path, true) == 0 &&
        listen(fd, SOMAXCONN) == 0)
        return fd;
    int r = error_errno(err, "cannot listen on %s", path);
    fd_cleanup(&fd);
    return r;
}

static int runtime_folder(char **out, struct error *err)
{
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    SCOPED(memory)
    char *folder = runtime && *runtime == '/' && access(runtime, W_OK) == 0
                       ? path_join(runtime, "worldd")
                       : xasprintf("/tmp/worldd-%u", geteuid());
    struct stat status;
    if ((mkdir(folder, 0700) < 0 && errno != EEXIST) || lstat(folder, &status) < 0)
        return error_errno(err, "cannot create %s", folder);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077))
        return error_set(err, -EPERM,
                         "%s is not a folder that only you can use; remove it, or pass --socket",
                         folder);
    *out = TAKE(folder);
    return 0;
}

int socket_default_path(const char *state, char **path, struct error *err)
{
    SCOPED(memory) char *folder = nullptr;
    int r = runtime_folder(&folder, err);
    if (r >= 0)
        *path = xasprintf("%s/%016" PRIx64 ".sock", folder, XXH3_64bits(state, strlen(state)));
    return r;
}

int socket_discover(struct error *err)
{
    SCOPED(memory) char *folder = nullptr;
    SCOPED(strings) char **names = nullptr;
    SCOPED(strings) char **running = nullptr;
    int r = runtime_folder(&folder, err), found = -1;
    if (r < 0 || (r = folder_list(folder, ".sock", &names, err)) < 0)
        return r;
    EACH (name, names) {
        SCOPED(memory) char *link = path_join(folder, *name);
        SCOPED(memory) char *path = realpath(link, nullptr);
        int fd = path && !strings_contain(running, path) ? socket_connect(path, err) : -1;
        if (fd < 0)
            continue;
        fd_cleanup(&found);
        found = fd;
        strings_add(&running, path);
    }
    if (arrlen(running) == 1)
        return found;
    fd_cleanup(&found);
    if (!running)
        return error_set(err, -ECONNREFUSED,
                         "no world is running; start worldd, or give its socket with --socket");
    SCOPED(memory) char *list = text_join(running, "\n  ");
    return error_invalid(
        err, "%td worlds are running; choose one with --socket or $WORLDD_SOCKET:\n  %s",
        arrlen(running), list);
}
