/* Settings, and the loop. */
#include <unistd.h>

#include "base/file.h"
#include "gateway/gateway.h"

struct gateway gateway;

static const struct program_setting settings[] = {
    { "Listen", "127.0.0.1:7070", .text = &gateway.settings.listen },
    { "Hosts", "", .text = &gateway.settings.hosts },
    { "Origins", "", .text = &gateway.settings.origins },
    { "Certificate", nullptr, .text = &gateway.settings.certificate },
    { "Key", nullptr, .text = &gateway.settings.key },
    { "Public", nullptr, .text = &gateway.settings.public },
    { "Sight", nullptr, .text = &gateway.settings.sight },
    { "Position", "", .text = &gateway.settings.position },
    { "Room", nullptr, .text = &gateway.settings.room },
    { "UpdateRate", "10", .count = &gateway.settings.update_rate, .least = 1, .most = 1000 },
    { "Connections", "10000", .count = &gateway.settings.connections, .least = 1, .most = 60000 },
    { "AddressConnections", "64", .count = &gateway.settings.address_connections, .least = 1,
      .most = 60000 },
    { "MessageRate", "60", .count = &gateway.settings.message_rate, .least = 1, .most = 1000000 },
    { "MessageBytes", "16K", .size = &gateway.settings.message_size, .least = 2048,
      .most = 128 * KIB },
    { "LoginSec", "10s", .usec = &gateway.settings.login_time, .least = 100 * USEC_PER_MSEC,
      .most = 3600 * USEC_PER_SEC },
    { "StallSec", "30s", .usec = &gateway.settings.stall_time, .least = 100 * USEC_PER_MSEC,
      .most = 3600 * USEC_PER_SEC },
    {},
};

static void read_origins(void)
{
    gateway.origins = program_list("Origins", gateway.settings.origins);
    EACH (origin, gateway.origins) {
        char *host = strstr(*origin, "://"), *slash = host ? strchrnul(host + 3, '/') : nullptr;
        if (!host || strchr(host, '*') || (*slash && slash[1]))
            program_refuse("Origins: \"%.80s\" is not like https://game.example or "
                           "http://localhost:5173",
                           *origin);
        *slash = 0;
    }
}

static void give_rules(struct rpc_client *daemon)
{
    SCOPED(strings) char **position = program_list("Position", gateway.settings.position);
    SCOPED(pack) struct pack p = {};
    SCOPED(rpc_reply) struct rpc_reply reply = {};
    struct error err;
    pack_map(&p, nullptr);
    pack_text(&p, "sight", gateway.settings.sight);
    pack_text(&p, "room", gateway.settings.room);
    pack_uint(&p, "update_rate", gateway.settings.update_rate);
    if (position)
        pack_strings(&p, "position", position);
    pack_end(&p);
    if (rpc_call(daemon, "carry", &p, &reply, &err) < 0)
        program_refuse("%s", err.message);
}

static void find_public_folder(struct rpc_client *daemon)
{
    static const char *const private[] = { "folder", "state_folder" };
    SCOPED(rpc_reply) struct rpc_reply reply = {};
    struct error err;
    if (!(gateway.public_folder = realpath(gateway.settings.public, nullptr)))
        program_refuse("Public: %s: %s", gateway.settings.public, strerror(errno));
    if (rpc_call(daemon, "status", nullptr, &reply, &err) < 0)
        program_fail("%s", err.message);
    for (size_t i = 0; i < COUNT(private); i++) {
        SCOPED(memory) char *folder = object_text(object_get(reply.result, private[i]));
        if (path_within(folder, gateway.public_folder))
            program_refuse("Public: that would publish %s; name a folder of its own", folder);
    }
}

static int on_event(struct lws *wsi, enum lws_callback_reasons reason, void *user, void *in,
                    size_t size)
{
    struct client *c = wsi ? lws_get_opaque_user_data(wsi) : nullptr;
    switch (c ? reason : LWS_CALLBACK_USER) {
    case LWS_CALLBACK_HTTP:
        return page_request(c, in);
    case LWS_CALLBACK_HTTP_WRITEABLE:
        return page_write(c);
    case LWS_CALLBACK_HTTP_CONFIRM_UPGRADE:
        return page_confirm_upgrade(c, in);
    case LWS_CALLBACK_ESTABLISHED:
    case LWS_CALLBACK_RECEIVE:
    case LWS_CALLBACK_SERVER_WRITEABLE:
    case LWS_CALLBACK_TIMER:
    case LWS_CALLBACK_CLOSED:
        return socket_callback(c, reason, in, size);
    case LWS_CALLBACK_WSI_DESTROY:
        lws_set_opaque_user_data(wsi, nullptr);
        socket_cleanup(c);
        page_cleanup(c);
        door_leave(c);
        return 0;
    default:
        return lws_callback_http_dummy(wsi, reason, user, in, size);
    }
}

static void log_line(int level, const char *line)
{
    (void)level;
    fputs(line, stderr);
}

static void start_server(void)
{
    static const struct lws_protocols protocols[] = {
        { .name = "worldd", .callback = on_event, .tx_packet_size = 128 * KIB }, {}
    };
    static const lws_retry_bo_t pings = { .secs_since_valid_ping = 60,
                                          .secs_since_valid_hangup = 120 };
    static void *loops[] = { &gateway.loop };
    const struct settings *s = &gateway.settings;
    if (!s->certificate != !s->key)
        program_refuse("TLS needs both Certificate and Key");
    struct lws_context_creation_info info = {
        .port = CONTEXT_PORT_NO_LISTEN_SERVER,
        .protocols = protocols,
        .options = LWS_SERVER_OPTION_LIBUV | LWS_SERVER_OPTION_EXPLICIT_VHOSTS |
                   LWS_SERVER_OPTION_VALIDATE_UTF8 | LWS_SERVER_OPTION_UV_NO_SIGSEGV_SIGFPE_SPIN |
                   (s->key ? LWS_SERVER_OPTION_DO_SSL_GLOBAL_INIT : 0),
        .foreign_loops = loops,
        .ssl_cert_filepath = s->certificate,
        .ssl_private_key_filepath = s->key,
        .alpn = "http/1.1",
        .max_http_header_data = 16 * KIB,
        .retry_and_idle_policy = &pings,
        .gid = -1,
        .uid = -1,
    };
    lws_set_log_level(LLL_ERR, log_line);
    struct lws_context *context = lws_create_context(&info);
    if (!context)
        program_fail("libwebsockets did not start; is its libuv plugin (libwebsockets-evlib-uv) "
                     "installed?");
    const char *files[] = { s->certificate, s->key };
    for (size_t i = 0; s->key && i < COUNT(files); i++)
        if (access(files[i], R_OK) < 0)
            program_refuse("%s: %s: %s", i ? "Key" : "Certificate", files[i], strerror(errno));
    if (!(gateway.vhost = lws_create_vhost(context, &info)))
        program_refuse("Certificate and Key must be PEM files that match");
    /* From here on it would only tell of clients' mistakes. */
    lws_set_log_level(0, nullptr);
}

void gateway_take_status(uint64_t unused, struct frame *response)
{
    (void)unused;
    frame_cleanup(&gateway.status);
    gateway.status = (struct frame){ response->root, TAKE(response->zone) };
    gateway.status_at = clock_usec();
}

static void on_timer(uv_timer_t *timer)
{
    static usec_t asked_at;
    usec_t now = clock_usec();
    (void)timer;
    if (gateway.status_at >= asked_at) {
        asked_at = now;
        uplink_call("status", nullptr, gateway_take_status, 0);
    }
    for (ptrdiff_t i = hmlen(gateway.clients) - 1; i >= 0; i--)
        socket_check(gateway.clients[i].value, now);
    door_tidy();
}

static void on_signal(uv_signal_t *handle, int signal)
{
    (void)signal;
    uv_stop(handle->loop);
}

int main(void)
{
    static uv_timer_t timer;
    static uv_signal_t stop;
    struct rpc_client daemon = program_begin(settings);
    gateway.hosts = program_list("Hosts", gateway.settings.hosts);
    read_origins();
    gateway.web_folder = path_of_support_file(PKGLIBDIR, "web");
    give_rules(&daemon);
    if (gateway.settings.public)
        find_public_folder(&daemon);

    uv_loop_init(&gateway.loop);
    uplink_open(&daemon);
    start_server();
    SCOPED(memory) char *address = door_open();
    uv_timer_init(&gateway.loop, &timer);
    uv_timer_start(&timer, on_timer, 0, 500);
    uv_signal_init(&gateway.loop, &stop);
    uv_signal_start(&stop, on_signal, SIGTERM);
    program_status(GATEWAY_STATUS "%s://%s/", gateway.settings.key ? "https" : "http", address);
    uv_run(&gateway.loop, UV_RUN_DEFAULT);
    return 0;
}
