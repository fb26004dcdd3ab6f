/* libwebsockets and nothing else: ten times a second it writes the same bytes to every client, as
 * directly as the gateway does. It prints its port.
 *
 *   bare-server BYTES */
#include <libwebsockets.h>
#include <uv.h>

#include "base/util.h"

static struct lws **clients;
static unsigned char *message;
static size_t message_size;

static int on_event(struct lws *wsi, enum lws_callback_reasons reason, void *user, void *in,
                    size_t size)
{
    if (reason == LWS_CALLBACK_ESTABLISHED)
        arrput(clients, wsi);
    else if (reason == LWS_CALLBACK_CLOSED)
        exit(0);
    return lws_callback_http_dummy(wsi, reason, user, in, size);
}

static void on_timer(uv_timer_t *timer)
{
    (void)timer;
    EACH (wsi, clients)
        if (!lws_partial_buffered(*wsi))
            lws_write(*wsi, message + LWS_PRE, message_size, LWS_WRITE_BINARY);
}

int main(int argc, char **argv)
{
    static const struct lws_protocols protocols[] = {
        { .name = "bare", .callback = on_event, .tx_packet_size = 128 * KIB }, {}
    };
    static uv_timer_t timer;
    void *loops[] = { uv_default_loop() };
    struct lws_context_creation_info info = {
        .iface = "127.0.0.1",
        .protocols = protocols,
        .options = LWS_SERVER_OPTION_LIBUV | LWS_SERVER_OPTION_DISABLE_IPV6,
        .foreign_loops = loops,
        .gid = -1,
        .uid = -1,
    };
    message_size = strtoul(argv[argc - 1], nullptr, 10);
    message = xcalloc(LWS_PRE + message_size, 1);
    lws_set_log_level(LLL_ERR, nullptr);
    struct lws_context *context = lws_create_context(&info);
    if (!context)
        return 1;
    printf("%d\n", lws_get_vhost_listen_port(lws_get_vhost_by_name(context, "default")));
    fflush(stdout);
    uv_timer_init(loops[0], &timer);
    uv_timer_start(&timer, on_timer, 100, 100);
    return uv_run(loops[0], UV_RUN_DEFAULT);
}
