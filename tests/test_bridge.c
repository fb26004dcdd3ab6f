/* The bridge, with a real nats-server. With FULL=1 in the environment, the banks run for longer. */
#include <signal.h>

#include "invariants.h"
#include "suite.h"
#include "zones.h"

static const char *const names[] = { "west", "east" };

static void kill_now(int pid)
{
    ck_assert_int_eq(kill(pid, SIGKILL), 0);
    reap(pid);
}

static bool bridge_says(const char *part)
{
    return strstr(text_in(ctl("status bridge"), "status"), part);
}

static int start_bank(int number, int port)
{
    zone_enter(names[number]);
    must("svcctl init w --example bank");
    put("w/world.conf", "[World]\nTickRate=200\n");
    put("w/teller.service.d/x.conf", "[Config]\nPurses=100\n");
    put_bridge(names[number], port, "");
    put("w/serial.schema", "[Component Serial]\nn=i32\ntrips=i32\n");
    put("w/porter.service",
        "[Unit]\nAfter=teller.service\n[Service]\nModule=porter.lua\nAutoStart=yes\nWrites=Serial\n"
        "[Config]\nOther=%s\nFirst=%d\n",
        names[!number], number * 100);
    must("cat \"$SOURCE/tests/modules/porter.lua\" >w/porter.lua");
    return world_start("%s", "");
}

static int64_t in_both(const char *sql)
{
    int64_t sum = 0;
    for (size_t i = 0; i < COUNT(names); i++)
        sum += IN(names[i]) ? query_number("%s", sql) : 0;
    return sum;
}

START_TEST(two_banks_keep_their_gold_through_kills_and_a_wiped_broker)
{
    int port = spare_port(), broker = broker_start(port, ""), rounds = getenv("FULL") ? 300 : 20;
    int banks[] = { start_bank(0, port), start_bank(1, port) };
    uint64_t seed = 3, order = 0;
    for (int round = 0; round < rounds; round++) {
        /* Each of the five dies once in five rounds, at a moment when purses are moving. */
        order = round % 5 ? order : random_below(&seed, 5);
        int victim = (int)((order + 2 * (uint64_t)round) % 5);
        zone_enter(names[victim % 2]);
        const char *arrivals = "SELECT coalesce(sum(trips * n), 0) FROM Serial";
        int64_t before = query_number("%s", arrivals);
        int64_t until = world_tick() + (int64_t)random_below(&seed, 40);
        WAIT_UNTIL(world_tick() >= until && query_number("%s", arrivals) != before);
        if (victim < 2) {
            kill_now(banks[victim]);
            banks[victim] = world_start("%s", "");
        } else if (victim < 4) {
            WAIT_UNTIL(unit_is("bridge", "up"));
            kill((int)unit_number("bridge", "pid"), SIGKILL);
        } else {
            kill_now(broker);
            if (round / 5 == rounds / 10)
                must("rm -r ../broker");
            broker = broker_start(port, "");
        }
    }
    for (size_t i = 0; i < COUNT(names); i++)
        must("svcctl --socket ../%s/socket stop porter", names[i]);
    WAIT_UNTIL(!zone_backlog("west") && !zone_backlog("east"));
    ck_assert_int_eq(in_both(BANK_TOTAL), 2000000);
    ck_assert_int_eq(in_both("SELECT count(*) FROM Serial"), 200);
    ck_assert_int_gt(in_both("SELECT coalesce(sum(trips), 0) FROM Serial"), 200);
    ck_assert_str_eq(must("for zone in west east; do svcctl --socket ../$zone/socket sql --csv "
                          "'SELECT n FROM Serial' | tail -n +2; done | sort -u | wc -l"),
                     "200\n");
    for (size_t i = 0; i < COUNT(names); i++)
        world_stop(IN(names[i]) ? banks[i] : 0);
    kill_now(broker);
}
END_TEST

START_TEST(worlds_tick_and_say_why_while_the_broker_is_away)
{
    int port = spare_port(), banks[] = { start_bank(0, port), start_bank(1, port) };
    const char *why =
        xasprintf("waiting for the broker at nats://127.0.0.1:%d: it is unreachable", port);
    for (size_t i = 0; i < COUNT(names); i++) {
        zone_enter(names[i]);
        int64_t tick = world_tick();
        WAIT_UNTIL(world_tick() > tick + 10 && strstr(must("svcctl status"), why));
        ASSERT_HAS(must("svcctl status bridge"), why);
        ASSERT_HAS(must("svcctl logs bridge"), why);
        must("svcctl stop porter");
        ck_assert_int_gt(zone_backlog(names[i]), 0);
    }
    int broker = broker_start(port, "");
    WAIT_UNTIL(!zone_backlog("west") && !zone_backlog("east"));
    ck_assert_int_eq(in_both(BANK_TOTAL), 2000000);
    for (size_t i = 0; i < COUNT(names); i++)
        world_stop(IN(names[i]) ? banks[i] : 0);
    kill_now(broker);
}
END_TEST

START_TEST(two_worlds_cannot_share_a_name)
{
    int port = spare_port(), broker = broker_start(port, ""), pids[2];
    for (size_t i = 0; i < COUNT(pids); i++) {
        zone_enter(names[i]);
        put_bridge("same", port, "");
        pids[i] = world_start("%s", "");
        ck_assert(bridge_says(i ? "another world is connected as same" : "Connected"));
    }
    world_stop(pids[0]);
    WAIT_UNTIL(bridge_says("Connected"));
    world_stop(pids[1]);
    kill_now(broker);
}
END_TEST

#define TLS "--tls --tlscert cert.pem --tlskey key.pem"

static const struct {
    const char *broker, *settings, *said;
} doors[] = {
    { "--user ann --pass sesame", "User=ann\nPasswordFile=../secret", "Connected" },
    { "--user ann --pass sesame", "Url=nats://ann:sesame@127.0.0.1:PORT", "Connected" },
    { "--user ann --pass other", "Url=nats://ann:sesame@127.0.0.1:PORT", "Authorization" },
    { "--auth sesame", "TokenFile=../secret", "Connected" },
    { "--auth sesame", "", "Authorization" },
    { TLS, "Url=tls://localhost:PORT\nAuthority=../cert.pem", "Connected" },
    { TLS, "Url=tls://localhost:PORT", "self-signed" },
    { TLS, "Url=tls://127.0.0.1:PORT\nAuthority=../cert.pem", "mismatch" },
    { TLS " --tlsverify --tlscacert cert.pem",
      "Url=tls://localhost:PORT\nAuthority=../cert.pem\nCertificate=../cert.pem\nKey=../key.pem",
      "Connected" },
    { "", "Url=tls://127.0.0.1:PORT", "not available" },
};

START_TEST(credentials_and_tls)
{
    must("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem "
         "-out cert.pem -subj /CN=localhost -addext subjectAltName=DNS:localhost");
    put("secret", "sesame\r\n");
    int port = spare_port(), broker = broker_start(port, doors[_i].broker);
    put_bridge("west", port, doors[_i].settings);
    must("sed -i s/PORT/%d/ w/bridge.service", port);
    int pid = world_start("%s", "");
    ASSERT_HAS(text_in(ctl("status bridge"), "status"), doors[_i].said);
    ASSERT_LACKS(must("svcctl status; svcctl status bridge; cat log"), "sesame");
    world_stop(pid);
    kill_now(broker);
}
END_TEST

static const char *const mistakes[][2] = {
    { "World=", "World: give this world a name" },
    { "World=a.b", "World: a world's name is" },
    { "Url=http://127.0.0.1", "Url: an address is like" },
    { "Cluster=a>b", "Cluster: a name is" },
    { "Address=example.org", "Address: give up to 120 bytes" },
    { "User=ann", "User and PasswordFile go together" },
    { "Authority=missing.pem", "Authority: missing.pem: No such file" },
};

START_TEST(a_wrong_setting_is_named_and_not_tried_again)
{
    put_bridge("west", spare_port(), mistakes[_i][0]);
    int pid = world_start("%s", "");
    ASSERT_STATE("bridge", "down", "failed");
    ASSERT_HAS(unit_error("bridge"), mistakes[_i][1]);
    ck_assert_int_eq(unit_number("bridge", "restarts"), 0);
    world_stop(pid);
}
END_TEST

START_TEST(the_example_runs_two_zones)
{
    must("rmdir w && svcctl init w --example zones");
    int pid =
        launch("BROKER_PORT=%d WEST_PORT=0 EAST_PORT=0 exec sh w/run >out 2>log", spare_port());
    for (size_t i = 0; i < COUNT(names); i++) {
        setenv("WORLDD_SOCKET", xasprintf("w/state/%s.socket", names[i]), true);
        WAIT_UNTIL(run("svcctl step 600").status == 0);
    }
    WAIT_UNTIL(query_number("SELECT greetings FROM Zone") > 0);
    ck_assert_int_eq(
        query_number("SELECT count(*) FROM Shepherd WHERE dog NOT IN (SELECT entity FROM Dog)"), 0);
    ck_assert_int_eq(unit_number("herd", "restarts"), 0);
    kill(pid, SIGTERM);
    reap(pid);
    ASSERT_HAS(slurp("w/state/east.log", nullptr), "saved at tick");
}
END_TEST

void add_tests(TCase *tests)
{
    /* Automake's status for a test that is skipped. */
    if (reap(launch("command -v nats-server >/dev/null")) != 0) {
        harness_close();
        exit(77);
    }
    tcase_add_test(tests, two_banks_keep_their_gold_through_kills_and_a_wiped_broker);
    tcase_add_test(tests, worlds_tick_and_say_why_while_the_broker_is_away);
    tcase_add_test(tests, two_worlds_cannot_share_a_name);
    ADD_ROWS(tests, credentials_and_tls, doors);
    ADD_ROWS(tests, a_wrong_setting_is_named_and_not_tried_again, mistakes);
    tcase_add_test(tests, the_example_runs_two_zones);
}
