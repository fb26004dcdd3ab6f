/* The sd_notify protocol, from ExecStart= programs. */
#include <sys/socket.h>
#include <sys/un.h>

#include "base/text.h"
#include "daemon/daemon.h"

int notify_listen(char **address, struct error *err)
{
    struct sockaddr_un name = { .sun_family = AF_UNIX };
    socklen_t size = sizeof name;
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), on = 1;
    /* Binding to no name picks a free abstract one, which leaves no file behind. */
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &on, sizeof on) < 0 ||
        bind(fd, (struct sockaddr *)&name, sizeof name.sun_family) < 0 ||
        getsockname(fd, (struct sockaddr *)&name, &size) < 0) {
        int r = error_errno(err, "cannot create a socket for Type=notify");
        fd_cleanup(&fd);
        return r;
    }
    *address = xasprintf("@%s", name.sun_path + 1);
    return fd;
}

int notify_read(int fd, char **status)
{
    char text[4096] = "\n";
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(struct ucred))];
    } control;
    struct iovec part = { text + 1, sizeof text - 3 };
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control
    };
    ssize_t size = recvmsg(fd, &message, 0);
    const struct cmsghdr *header = size > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
    if (!header || header->cmsg_type != SCM_CREDENTIALS)
        return -EAGAIN;
    struct ucred sender;
    memcpy(&sender, CMSG_DATA(header), sizeof sender);
    text[size + 1] = '\n';
    /* Any user can reach an abstract socket. */
    if (sender.uid != geteuid())
        return false;
    const char *line = strstr(text, "\nSTATUS=");
    if (line) {
        line += strlen("\nSTATUS=");
        free(*status);
        utf8_repair(*status = xstrndup(line, strcspn(line, "\n")));
    }
    return strstr(text, "\nREADY=1\n") != nullptr;
}
