/* The gateway's HTTP side, its settings and its guards. */
#include <signal.h>
#include <unistd.h>

#include "players.h"

#define UPGRADE \
    "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n" \
    "Sec-WebSocket-Key: d29ybGRkIHRlc3QgY2xpZQ==\r\n"

START_TEST(requests_are_judged_by_path_host_and_origin)
{
    static const char *const cases[][3] = {
        { "/", "", "content-security-policy: default-src 'self'" },
        { "/worldd.mjs", "", "text/javascript" },
        { "/play/", "", "<p>mine" },
        { "/play", "", " 308 " },
        { "/nothing", "", " 404 " },
        { "/play/../w/host.lua", "", " 404 " },
        { "/play/%2e%2e/host.lua", "", " 404 " },
        { "/play/.hidden", "", " 404 " },
        { "/play/link", "", " 404 " },
        { "/", "Host: [::1]:80\r\n", " 200 " },
        { "/", "Host: GAME.test:7070\r\n", " 200 " },
        { "/", "Host: other.test\r\n", "Hosts=" },
        { "/ws", "", " 426 " },
        { "/ws", UPGRADE, " 101 " },
        { "/ws?format=xml", UPGRADE, " 404 " },
        { "/elsewhere", UPGRADE, " 404 " },
        { "/ws", UPGRADE "Origin: http://localhost\r\n", " 101 " },
        { "/ws", UPGRADE "Origin: https://site.test\r\n", " 101 " },
        { "/ws", UPGRADE "Origin: http://localhost:81\r\n", "Origins=" },
        { "/ws", UPGRADE "Origin: null\r\n", " 403 " },
        { "/ws", UPGRADE "Host: other.test\r\nOrigin: http://other.test\r\n", " 403 " },
    };
    put("w/public/index.html", "<p>mine");
    put("w/public/.hidden", "x");
    must("ln -s ../host.lua w/public/link");
    int pid = start_host("Public=public\nHosts=game.test\nOrigins=https://site.test", "");
    int port = gateway_port();
    for (size_t i = 0; i < COUNT(cases); i++)
        ASSERT_HAS(xasprintf("%s %s%s", cases[i][0], cases[i][1],
                             http_get(port, cases[i][0], cases[i][1])),
                   cases[i][2]);
    ASSERT_HAS(must("svcctl dashboard"), xasprintf("http://127.0.0.1:%d/#token=", port));
    must("svcctl stop gateway");
    ASSERT_FAILS(1, "no gateway is running", "svcctl dashboard");
    world_stop(pid);
}
END_TEST

static char *metrics_for(int port, const char *token_options)
{
    const char *token = text_in(ctl("token create %s", token_options), "token");
    return http_get(port, "/metrics", xasprintf("Authorization: Bearer %s\r\n", token));
}

START_TEST(metrics_need_a_token)
{
    put("w/a\\x2db.service", "[Service]\nAutoStart=yes\n");
    int pid = start_host("", "--paused"), port = gateway_port();
    must("svcctl spawn --count 7 Health; svcctl step 3");
    ASSERT_HAS(http_get(port, "/metrics", ""), " 401 ");
    ASSERT_HAS(http_get(port, "/metrics", "Authorization: Bearer x\r\n"), " 401 ");
    ASSERT_HAS(metrics_for(port, "--player ann"), " 403 ");
    ASSERT_HAS(metrics_for(port, "--admin"), "\nworldd_entities 7\n");
    char *text = metrics_for(port, "--metrics");
    ASSERT_HAS(text, "# TYPE worldd_ticks_total counter\nworldd_ticks_total 3\n");
    ASSERT_HAS(text, "\nworldd_unit_up{unit=\"a\\\\x2db.service\"} 1\n");
    ASSERT_HAS(client_refused(client_on_gateway(port), "login", "{'token':'%s'}",
                              text_in(ctl("token create --metrics"), "token")),
               "denied");
    world_stop(pid);
}
END_TEST

static bool health_is(int port, const char *status, const char *text)
{
    char *response = http_get(port, "/healthz", "");
    return strstr(response, status) && strstr(response, text);
}

START_TEST(health_follows_ticks_and_saves)
{
    int pid = start_host("", "--set host.Restless=yes --set host.WatchdogSec=1min");
    int port = gateway_port(), worker = (int)unit_number("host", "pid");
    WAIT_UNTIL(health_is(port, " 200 ", "ok"));
    kill(worker, SIGSTOP);
    WAIT_UNTIL(health_is(port, " 503 ", "a tick is not finishing"));
    kill(worker, SIGCONT);
    kill(pid, SIGSTOP);
    WAIT_UNTIL(health_is(port, " 503 ", "not answering"));
    kill(pid, SIGCONT);
    WAIT_UNTIL(health_is(port, " 200 ", "ok"));
    struct sqlite3 *lock = outside_connection("BEGIN IMMEDIATE");
    WAIT_UNTIL(health_is(port, " 503 ", "save"));
    outside_close(lock);
    must("svcctl pause");
    WAIT_UNTIL(health_is(port, " 200 ", "paused"));
    world_stop(pid);
}
END_TEST

START_TEST(connections_are_limited)
{
    int pid = start_host("Connections=2", ""), port = gateway_port();
    struct client *first = client_on_gateway(port);
    client_on_gateway(port);
    ck_assert_int_eq(read(tcp_connect(port), &(char){}, 1), 0);
    close(first->fd);
    signal(SIGPIPE, SIG_IGN);
    WAIT_UNTIL(strstr(http_get(port, "/", ""), " 200 "));
    world_stop(pid);
}
END_TEST

START_TEST(it_serves_tls)
{
    must("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost "
         "-keyout w/key.pem -out w/cert.pem");
    int pid = start_host("Certificate=cert.pem\nKey=key.pem", "");
    ASSERT_HAS(must("svcctl dashboard"), "https://");
    ASSERT_HAS(
        run("printf 'GET /ws HTTP/1.1\\r\\nHost: localhost\\r\\n\\r\\n' | openssl s_client -quiet "
            "-verify_return_error -CAfile w/cert.pem -connect 127.0.0.1:%d",
            gateway_port())
            .out,
        "Use a WebSocket");
    world_stop(pid);
}
END_TEST

static const char *const wrong_settings[][2] = {
    { "Lisen=1", "did you mean \"Listen\"" },
    { "UpdateRate=fast", "[Config] UpdateRate" },
    { "StallSec=0", "[Config] StallSec: give a time" },
    { "Sight=Eyes.rang", "did you mean \"range\"" },
    { "Sight=5\nPosition=Health.hp Health.hp", "f32 or f64" },
    { "Room=Health.hp", "has no index" },
    { "Public=.", "that would publish" },
    { "Public=nowhere", "No such file" },
    { "Key=host.lua", "both Certificate and Key" },
    { "Key=host.lua\nCertificate=host.lua", "PEM files" },
};

START_TEST(a_wrong_setting_is_named)
{
    int pid = start_host(wrong_settings[_i][0], "--set gateway.Restart=no");
    ASSERT_HAS(unit_error("gateway"), wrong_settings[_i][1]);
    ASSERT_STATE("host", "up", "");
    world_stop(pid);
}
END_TEST

START_TEST(a_port_in_use_is_named_and_batch_runs_need_none)
{
    int pid = start_host("", ""), port = gateway_port();
    put("w/second.service",
        "[Service]\nExecStart=worldd-gateway\nType=notify\n[Config]\nListen=%d\n", port);
    ASSERT_FAILS(1, "Address already in use", "svcctl start second");
    must("worldd --units w --state other --ticks 5 --set gateway.Listen=%d", port);
    world_stop(pid);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, requests_are_judged_by_path_host_and_origin);
    tcase_add_test(tests, metrics_need_a_token);
    tcase_add_test(tests, health_follows_ticks_and_saves);
    tcase_add_test(tests, connections_are_limited);
    tcase_add_test(tests, it_serves_tls);
    ADD_ROWS(tests, a_wrong_setting_is_named, wrong_settings);
    tcase_add_test(tests, a_port_in_use_is_named_and_batch_runs_need_none);
}
