/* Listens, and decides who may connect. */
#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "base/parse.h"
#include "gateway/gateway.h"

/* Past this, a slow reader's news waits in the world and not in the kernel. */
enum { KERNEL_UNSENT_MAX = 32 * 1024 };

static struct {
    struct in6_addr key;
    struct visitor {
        uint64_t connections;
        struct bucket bucket;
    } value;
} *visitors;

static uv_poll_t listener;

bool bucket_take(struct bucket *bucket, uint64_t rate, usec_t now)
{
    double earned = (double)(now - bucket->at) / (double)USEC_PER_SEC * (double)rate;
    bucket->used = MAX(bucket->used - earned, 0);
    bucket->at = now;
    if (bucket->used + 1 > 2 * (double)rate)
        return false;
    bucket->used++;
    return true;
}

/* An IPv4 address or an IPv6 /64; nothing for loopback, where a proxy would be. */
static struct in6_addr network_of(const struct sockaddr_storage *address)
{
    struct in6_addr network = { .s6_addr = { [10] = 0xff, 0xff } };
    if (address->ss_family == AF_INET)
        memcpy(network.s6_addr + 12, &((const struct sockaddr_in *)address)->sin_addr, 4);
    else
        network = ((const struct sockaddr_in6 *)address)->sin6_addr;
    if (!IN6_IS_ADDR_V4MAPPED(&network) || network.s6_addr[12] == IN_LOOPBACKNET)
        memset(network.s6_addr + 8, 0, 8);
    return network;
}

static bool lets_in(struct in6_addr network)
{
    const struct settings *s = &gateway.settings;
    if (hmlenu(gateway.clients) >= s->connections)
        return false;
    if (IN6_IS_ADDR_UNSPECIFIED(&network))
        return true;
    struct visitor visitor = hmget(visitors, network);
    bool room = visitor.connections < s->address_connections &&
                bucket_take(&visitor.bucket, (s->address_connections + 1) / 2, clock_usec());
    visitor.connections += room;
    hmput(visitors, network, visitor);
    return room;
}

void door_leave(struct client *c)
{
    if (!IN6_IS_ADDR_UNSPECIFIED(&c->network))
        hmget(visitors, c->network).connections--;
    (void)hmdel(gateway.clients, c->number);
    free(c);
}

static void admit(int fd, const struct sockaddr_storage *address)
{
    static uint64_t last_number;
    struct in6_addr network = network_of(address);
    if (!lets_in(network)) {
        gateway.counts.refused++;
        close(fd);
        return;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){ KERNEL_UNSENT_MAX }, sizeof(int));
    struct client *c = xcalloc(1, sizeof *c);
    c->number = ++last_number;
    c->network = network;
    uv_ip_name((const struct sockaddr *)address, c->address, sizeof c->address);
    hmput(gateway.clients, c->number, c);
    if ((c->wsi = lws_adopt_socket_vhost(gateway.vhost, fd)))
        lws_set_opaque_user_data(c->wsi, c);
    else
        door_leave(c);
}

static void on_knock(uv_poll_t *poll, int status, int events)
{
    struct sockaddr_storage address = {};
    int listening = -1, fd = 0;
    (void)status, (void)events;
    uv_fileno((uv_handle_t *)poll, &listening);
    for (int left = 64; left && fd >= 0; left--) {
        fd = accept4(listening, (struct sockaddr *)&address, &(socklen_t){ sizeof address },
                     SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0)
            admit(fd, &address);
        else if (errno == EMFILE || errno == ENFILE)
            uv_poll_stop(poll); /* Until door_tidy. */
    }
}

void door_tidy(void)
{
    uv_poll_start(&listener, UV_READABLE, on_knock);
    for (ptrdiff_t i = hmlen(visitors) - 1; i >= 0; i--) {
        struct in6_addr network = visitors[i].key;
        if (!visitors[i].value.connections &&
            clock_usec() - visitors[i].value.bucket.at > 2 * USEC_PER_SEC)
            (void)hmdel(visitors, network);
    }
}

/* Cuts off the port, and an IPv6 address's brackets. The caller frees it. */
static char *host_of(const char *authority)
{
    return *authority == '[' ? xstrndup(authority + 1, strcspn(authority + 1, "]"))
                             : xstrndup(authority, strcspn(authority, ":"));
}

char *door_open(void)
{
    const char *given = gateway.settings.listen, *colon = strrchr(given, ':');
    SCOPED(memory) char *host = host_of(colon ? given : "127.0.0.1");
    struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found;
    struct error err;
    uint64_t number;
    if (parse_unsigned(colon ? colon + 1 : given, 0, UINT16_MAX, &number, &err) < 0 ||
        getaddrinfo(host, colon ? colon + 1 : given, &hints, &found) != 0)
        program_refuse("Listen: \"%s\" is not an address and a port, such as "
                       "127.0.0.1:7070 or [::]:7070",
                       given);
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_in6 bound = {}; /* Both families keep the port in one place. */
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
        bind(fd, found->ai_addr, found->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){ sizeof bound }) < 0)
        program_fail("cannot listen on %s: %s; change Listen= in [Config]", given, strerror(errno));
    freeaddrinfo(found);
    uv_poll_init(&gateway.loop, &listener, fd);
    door_tidy();
    bool anywhere = same(host, "0.0.0.0") || same(host, "::");
    const char *name = gateway.hosts && gateway.settings.key ? gateway.hosts[0]
                       : anywhere                            ? "localhost"
                                                             : host;
    return xasprintf(strchr(name, ':') ? "[%s]:%u" : "%s:%u", name, ntohs(bound.sin6_port));
}

static bool is_listed(char *const *list, const char *name)
{
    EACH (item, list)
        if (same_nocase(*item, name))
            return true;
    return false;
}

/* A page of another site can give its own name this address, but it cannot hide that name. */
const char *door_check_headers(struct lws *wsi)
{
    char authority[512] = "", origin[512] = "";
    struct in6_addr unused;
    lws_hdr_copy(wsi, authority, sizeof authority, WSI_TOKEN_HOST);
    SCOPED(memory) char *host = host_of(authority);
    SCOPED(memory) char *own = host_of(gateway.settings.listen);
    if (inet_pton(AF_INET, host, &unused) != 1 && inet_pton(AF_INET6, host, &unused) != 1 &&
        !same_nocase(host, "localhost") && !same_nocase(host, own) &&
        !is_listed(gateway.hosts, host))
        return "This host name is not in the gateway's Hosts=.";
    if (!lws_hdr_total_length(wsi, WSI_TOKEN_ORIGIN))
        return nullptr;
    lws_hdr_copy(wsi, origin, sizeof origin, WSI_TOKEN_ORIGIN);
    const char *secure = text_after(origin, "https://"),
               *rest = secure || gateway.settings.key ? secure : text_after(origin, "http://");
    if ((rest && same_nocase(rest, authority)) || is_listed(gateway.origins, origin))
        return nullptr;
    static struct bucket complaints;
    if (bucket_take(&complaints, 1, clock_usec()))
        fprintf(stderr, "refusing a page from %.100s, which is not in Origins=\n", origin);
    return "This origin is not in the gateway's Origins=.";
}
