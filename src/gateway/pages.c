/* HTTP: the dashboard's and the game's files, /healthz and /metrics. */
#include <sys/stat.h>

#include "base/file.h"
#include "gateway/gateway.h"

/* The daemon is asked for its status twice a second. */
constexpr usec_t SILENCE_MAX = 3 * USEC_PER_SEC;
#define TEXT "text/plain; charset=utf-8"
#define HEADERS \
    "x-content-type-options: nosniff\r\nreferrer-policy: no-referrer\r\n" \
    "cache-control: no-cache\r\n"
#define OWN_HEADERS \
    HEADERS "content-security-policy: default-src 'self'; img-src 'self' data:; " \
            "connect-src 'self' ws: wss:; base-uri 'none'; form-action 'none'; frame-ancestors " \
            "'none'\r\n"

struct page {
    char *bytes; /* The whole response, after LWS_PRE spare bytes; or null until there is one. */
    bool head, sent;
};

void page_cleanup(struct client *c)
{
    if (c->page)
        free(c->page->bytes);
    free(TAKE(c->page));
}

static char *response_text(const char *status, const char *headers, const char *body, bool head)
{
    return xasprintf("%*sHTTP/1.1 %s\r\ncontent-type: " TEXT "\r\ncontent-length: %zu\r\n"
                     "connection: close\r\n" OWN_HEADERS "%s\r\n%s",
                     LWS_PRE, "", status, strlen(body), headers, head ? "" : body);
}

static int send_response(struct client *c, char *bytes)
{
    return lws_write(c->wsi, (unsigned char *)bytes + LWS_PRE, strlen(bytes + LWS_PRE),
                     LWS_WRITE_HTTP_FINAL);
}

static int respond(struct client *c, const char *status, const char *headers, const char *body)
{
    c->page->bytes = response_text(status, headers, body, c->page->head);
    lws_callback_on_writable(c->wsi);
    return 0;
}

/* The next call comes when all of it has left, and closes. */
int page_write(struct client *c)
{
    if (!c->page || !c->page->bytes)
        return 0;
    if (c->page->sent || send_response(c, c->page->bytes) < 0)
        return -1;
    c->page->sent = true;
    lws_callback_on_writable(c->wsi);
    return 0;
}

static int serve_health(struct client *c)
{
    msgpack_object world = object_at(gateway.status.root, 3);
    SCOPED(memory) char *illness = object_text(object_get(world, "unhealthy"));
    if (object_is_nil(world) || clock_usec() - gateway.status_at > SILENCE_MAX)
        xreplace(&illness, "worldd is not answering");
    SCOPED(memory)
    char *body = xasprintf("%s\n", illness                                    ? illness
                                   : object_true(object_get(world, "paused")) ? "paused"
                                                                              : "ok");
    return respond(c, illness ? "503 Service Unavailable" : "200 OK", "", body);
}

static void take_units(uint64_t number, struct frame *response)
{
    struct client *c = client_find(number);
    if (!c || !c->page || c->page->bytes)
        return;
    SCOPED(memory)
    char *body = metrics_text(object_at(gateway.status.root, 3), object_at(response->root, 3));
    respond(c, "200 OK", "", body);
}

static int ask_for_token(struct client *c)
{
    return respond(
        c, "401 Unauthorized", "www-authenticate: Bearer\r\n",
        "Send Authorization: Bearer, with a token from svcctl token create --metrics.\n");
}

static void take_role(uint64_t number, struct frame *response)
{
    struct client *c = client_find(number);
    msgpack_object role = object_get(object_at(response->root, 3), "role");
    if (!c || !c->page || c->page->bytes)
        return;
    if (object_equals(role, "admin") || object_equals(role, "metrics")) {
        uplink_call("status", nullptr, gateway_take_status, 0);
        uplink_call("list", nullptr, take_units, number);
    } else if (object_is_nil(role)) {
        ask_for_token(c);
    } else {
        respond(c, "403 Forbidden", "", "A player's token cannot read the metrics.\n");
    }
}

static int serve_metrics(struct client *c)
{
    char header[256] = "";
    lws_hdr_copy(c->wsi, header, sizeof header, WSI_TOKEN_HTTP_AUTHORIZATION);
    const char *token = text_after(header, "Bearer ");
    if (!token)
        return ask_for_token(c);
    SCOPED(pack) struct pack p = {};
    pack_map(&p, nullptr);
    pack_text(&p, "token", token);
    pack_end(&p);
    uplink_call("token-check", &p, take_role, c->number);
    return 0;
}

static const char *type_of(const char *file)
{
    static const struct lws_protocol_vhost_options more[] = {
        { &more[1], nullptr, ".js", "text/javascript; charset=utf-8" },
        { &more[2], nullptr, ".mjs", "text/javascript; charset=utf-8" },
        { &more[3], nullptr, ".html", "text/html; charset=utf-8" },
        { nullptr, nullptr, ".wasm", "application/wasm" },
    };
    const char *type = lws_get_mimetype(file, &(struct lws_http_mount){ .extra_mimetypes = more });
    return type ? type : "application/octet-stream";
}

static int serve_file(struct client *c, const char *folder, const char *path, const char *headers)
{
    SCOPED(memory)
    char *wanted = xasprintf("%s%s%s", folder, path, text_ends_with(path, "/") ? "index.html" : "");
    SCOPED(memory) char *root = realpath(folder, nullptr);
    SCOPED(memory) char *file = realpath(wanted, nullptr);
    struct stat info;
    if (!root || !file || strstr(path, "/.") || !path_within(file, root) || stat(file, &info) < 0 ||
        !S_ISREG(info.st_mode) || access(file, R_OK) < 0)
        return respond(c, "404 Not Found", "", "There is no such page.\n");
    page_cleanup(c);
    int r = lws_serve_http_file(c->wsi, file, type_of(file), headers, (int)strlen(headers));
    return r < 0 || (r > 0 && lws_http_transaction_completed(c->wsi)) ? -1 : 0;
}

int page_request(struct client *c, const char *path)
{
    page_cleanup(c);
    c->page = xcalloc(1, sizeof *c->page);
    c->page->head = lws_hdr_total_length(c->wsi, WSI_TOKEN_HEAD_URI);
    lws_set_timeout(c->wsi, PENDING_TIMEOUT_HTTP_CONTENT, 15);
    const char *refusal = door_check_headers(c->wsi);
    if (refusal)
        return respond(c, "403 Forbidden", "", refusal);
    if (!c->page->head && !lws_hdr_total_length(c->wsi, WSI_TOKEN_GET_URI))
        return respond(c, "405 Method Not Allowed", "allow: GET, HEAD\r\n", "Use GET.\n");
    if (same(path, "/healthz"))
        return serve_health(c);
    if (same(path, "/metrics"))
        return serve_metrics(c);
    if (same(path, "/ws"))
        return respond(c, "426 Upgrade Required", "upgrade: websocket\r\n", "Use a WebSocket.\n");
    if (gateway.public_folder && same(path, "/play"))
        return respond(c, "308 Permanent Redirect", "location: play/\r\n", "");
    if (gateway.public_folder && strncmp(path, "/play/", strlen("/play/")) == 0)
        return serve_file(c, gateway.public_folder, path + strlen("/play"), HEADERS);
    /* The origin has been checked. */
    if (text_ends_with(path, ".mjs"))
        return serve_file(c, gateway.web_folder, path,
                          HEADERS "access-control-allow-origin: *\r\n");
    return serve_file(c, gateway.web_folder, path, OWN_HEADERS);
}

int page_confirm_upgrade(struct client *c, const char *protocol)
{
    char path[8] = "", argument[32];
    lws_hdr_copy(c->wsi, path, sizeof path, WSI_TOKEN_GET_URI);
    const char *format = lws_get_urlarg_by_name(c->wsi, "format=", argument, sizeof argument);
    const char *refusal = door_check_headers(c->wsi);
    c->binary = format && same(format, "msgpack");
    if (!refusal && same_nocase(protocol, "websocket") && same(path, "/ws") &&
        (!format || c->binary || same(format, "json")))
        return 0;
    SCOPED(memory)
    char *bytes = response_text(refusal ? "403 Forbidden" : "404 Not Found", "",
                                refusal ? refusal : "Use /ws or /ws?format=msgpack.\n", false);
    send_response(c, bytes);
    return -1;
}
