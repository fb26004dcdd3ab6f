/* For LD_PRELOAD: a connection from 127.0.0.N seems to come from 192.0.2.N, for N above 1. */
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-redundant-declaration): glibc has it only under _GNU_SOURCE. */
__attribute__((visibility("default"))) int accept4(int listener, struct sockaddr *peer,
                                                   socklen_t *size, int flags);

int accept4(int listener, struct sockaddr *peer, socklen_t *size, int flags)
{
    int fd = (int)syscall(SYS_accept4, listener, peer, size, flags);
    struct in_addr *host = fd >= 0 && peer && peer->sa_family == AF_INET
                               ? &((struct sockaddr_in *)peer)->sin_addr
                               : nullptr;
    if (host && ntohl(host->s_addr) > INADDR_LOOPBACK)
        host->s_addr = htonl(0xc0000200 | (ntohl(host->s_addr) & 0xff));
    return fd;
}
