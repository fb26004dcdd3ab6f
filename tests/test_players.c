/* What players can do through the gateway, and what they cannot. */
#include <signal.h>
#include <unistd.h>

#include "players.h"

static struct client *join(const char *name, int64_t *entity)
{
    struct client *c = client_on_gateway(gateway_port());
    *entity = client_log_in(c, xasprintf("--player %s", name));
    client_call(c, "call", "{'event':'Walk'}");
    return c;
}

static void await_close(struct client *c, int code, const char *reason)
{
    WAIT_UNTIL(client_pump(c) && c->close_code);
    ck_assert_int_eq(c->close_code, code);
    ASSERT_HAS(c->close_reason, reason);
}

static void await_trace(const char *expected)
{
    WAIT_UNTIL(strlen(run("cat trace").out) > strlen(expected));
    ck_assert_str_eq(take_trace(), expected);
}

START_TEST(a_player_cannot_read_a_private_component)
{
    int64_t ann_id, bob_id;
    int pid = start_host("", "");
    struct client *ann = join("ann", &ann_id);
    join("bob", &bob_id);
    must("svcctl spawn Purse.gold=3 Purse.owner=%ld Secret; svcctl spawn Purse.gold=10 "
         "Purse.owner=%ld",
         ann_id, bob_id);
    const char *own = xasprintf("SELECT entity, 'Purse', json_object('gold', gold, 'owner', owner) "
                                "FROM Purse WHERE %ld IN (entity, owner)",
                                ann_id);
    await_copy(ann, client_subscribe(ann, "{}"),
               xasprintf(POSITIONS " UNION ALL %s UNION ALL SELECT 0, 'News', '{\"day\":0}'", own));
    /* Nor can it tell who has one, or what is in it, by what matches. */
    await_copy(ann, client_subscribe(ann, "{'components':['Purse']}"), own);
    await_copy(ann, client_subscribe(ann, "{'optional':['Position'],'where':{'Purse.gold':10}}"),
               xasprintf(POSITIONS " WHERE entity = %ld", ann_id));
    static const char *const filters[] = { "'components':['Secret']", "'optional':['Plot']",
                                           "'where':{'Secret.plan':'bob'}",
                                           "'components':['Secrt']" };
    for (size_t i = 0; i < COUNT(filters); i++)
        ck_assert(text_ends_with(client_refused(ann, "subscribe", "{%s}", filters[i]),
                                 "is not a component or resource that players can see"));
    ASSERT_HAS(client_refused(ann, "get", "{'entity':%ld}", bob_id), "denied");
    world_stop(pid);
}
END_TEST

START_TEST(a_player_cannot_send_an_unmarked_event)
{
    int64_t id;
    int pid = start_host("", "");
    struct client *ann = join("ann", &id);
    static const char *const events[] = { "Grant", "ServiceRequest", "PlayerLeft", "Shout",
                                          "Grnt" };
    for (size_t i = 0; i < 2 * COUNT(events); i++)
        ck_assert_str_eq(
            client_refused(ann, i % 2 ? "emit" : "call", "{'event':'%s'}", events[i / 2]),
            xasprintf("denied: \"%s\" is not an event that players may send", events[i / 2]));
    ck_assert_int_eq(query_number("SELECT gold FROM Purse"), 10);
    ASSERT_HAS(client_refused(ann, "call", "{'event':'Walk','fields':{'x':-1}}"),
               "refused: there is a wall");
    world_stop(pid);
}
END_TEST

START_TEST(a_player_cannot_pose_as_another)
{
    int64_t ann_id, bob_id;
    int pid = start_host("", "");
    struct client *ann = join("ann", &ann_id);
    join("bob", &bob_id);
    ck_assert_int_eq(
        number_in(client_call(ann, "call", "{'event':'Walk','fields':{'x':5}}"), "reply"), ann_id);
    ASSERT_HAS(
        client_refused(ann, "call", "{'event':'Walk','target':%ld,'fields':{'x':9}}", bob_id),
        "denied");
    ASSERT_HAS(
        client_refused(ann, "call", "{'event':'Walk','fields':{'x':9,'_target':%ld}}", bob_id),
        "_target");
    ASSERT_HAS(client_refused(ann, "call", "{'event':'Walk','key':'k'}"), "denied");
    ASSERT_HAS(client_refused(ann, "login", "{'name':'bob'}"), "denied");
    ASSERT_HAS(client_refused(client_on_gateway(gateway_port()), "login", "{'name':'bob'}"),
               "only by token");
    ck_assert_int_eq(query_number("SELECT CAST(x AS INT) FROM Position WHERE entity = %ld", bob_id),
                     0);
    world_stop(pid);
}
END_TEST

START_TEST(a_player_cannot_call_an_admin_method)
{
    int64_t id;
    char **methods = nullptr;
    struct error err;
    int pid = start_host("", "");
    struct client *ann = join("ann", &id), *stranger = client_on_gateway(gateway_port()),
                  *admin = client_on_gateway(gateway_port());
    client_log_in(admin, "--admin");
    ASSERT_OK(text_split(
                  must("grep -oP '{ \"\\K[a-z-]+(?=\", method_)' \"$SOURCE/src/daemon/methods.c\""),
                  "\n", &methods, &err),
              err);
    ck_assert_int_gt(arrlen(methods), 40);
    EACH (method, methods) {
        if (!strstr(" emit call subscribe unsubscribe ", xasprintf(" %s ", *method)))
            ASSERT_HAS(client_refused(ann, *method, "{}"), "denied: ");
        if (!same(*method, "login"))
            ASSERT_HAS(client_refused(stranger, *method, "{}"), "denied: ");
    }
    ck_assert_int_eq(number_in(client_call(admin, "status", "{}"), "players"), 1);
    ASSERT_HAS(client_refused(admin, "session-open", "{}"), "only for clients of the socket");
    world_stop(pid);
}
END_TEST

static const struct {
    const char *config, *setup, *seen;
} horizons[] = {
    { "", "", "0 30 100 nowhere" },
    { "Sight=50", "", "0 30 nowhere" },
    { "Sight=infinity", "", "0 30 100 101 nowhere" },
    { "Sight=Eyes.range", "svcctl set $ME Eyes.range=30", "0 30 nowhere" },
    { "Sight=Eyes.range", "", "0 nowhere" },
    { "Sight=50", "svcctl remove $ME Position", "nowhere" },
    { "Sight=infinity\nRoom=Place.room", "svcctl set $ME Place.room=hall", "0 100 101 nowhere" },
    { "Room=Place.room", "", "0 nowhere" },
};

START_TEST(the_server_decides_how_far_a_player_sees)
{
    int64_t id;
    int pid = start_host(horizons[_i].config, "");
    struct client *ann = join("ann", &id);
    must("set -e; ME=%ld; svcctl set $ME Health; svcctl spawn Health.hp=30 Position.x=30 "
         "Place.room=attic; "
         "svcctl spawn Health.hp=100 Position.y=100 Place.room=hall; svcctl spawn Health.hp=101 "
         "Position.x=101; "
         "svcctl spawn Health.hp=-1; %s",
         id, horizons[_i].setup);
    const char *seen = xasprintf(HEALTHS " WHERE instr(' %s ', iif(entity IN (SELECT entity FROM "
                                         "Position), ' ' || hp || ' ', 'nowhere'))",
                                 horizons[_i].seen);
    await_copy(ann, client_subscribe(ann, "{'components':['Health']}"), seen);
    await_copy(
        ann, client_subscribe(ann, "{'components':['Health'],'near':{'x':101,'y':0,'radius':1e9}}"),
        xasprintf("%s AND entity IN (SELECT entity FROM Position)", seen));
    await_copy(ann,
               client_subscribe(ann, "{'components':['Health'],'where':{'Place.room':'attic'}}"),
               xasprintf("%s AND hp = 30", seen));
    world_stop(pid);
}
END_TEST

START_TEST(a_service_can_send_to_one_player_or_to_all)
{
    int64_t ann_id, bob_id;
    int pid = start_host("", "");
    struct client *ann = join("ann", &ann_id), *bob = join("bob", &bob_id);
    must("svcctl call Grant --to %ld gold=5", ann_id);
    WAIT_UNTIL(client_pump(ann) && client_pump(bob) && json_array_size(ann->notices) == 2 &&
               json_array_size(bob->notices));
    ck_assert_str_eq(text_in(json_object_get(json_array_get(ann->notices, 0), "fields"), "text"),
                     "for you");
    ck_assert_str_eq(text_in(json_array_get(bob->notices, 0), "event"), "Shout");
    world_stop(pid);
}
END_TEST

START_TEST(services_hear_of_each_arrival_and_departure)
{
    int64_t id, again;
    int pid = start_host("", "");
    close(join("ann", &id)->fd);
    await_trace("connected:ann left:ann");
    struct client *first = join("ann", &again);
    ck_assert_int_eq(again, id);
    join("ann", &again);
    await_close(first, CLOSE_REPLACED, "somewhere else");
    await_trace("connected:ann left:ann connected:ann");
    kill((int)unit_number("gateway", "pid"), SIGKILL);
    await_trace("left:ann");

    WAIT_UNTIL(unit_is("gateway", "up"));
    join("ann", &again);
    kill(pid, SIGKILL);
    reap(pid);
    pid = world_start("%s", "");
    await_trace("connected:ann left:ann");
    struct client *last = join("ann", &again);
    ck_assert_int_eq(again, id);
    must("svcctl despawn %ld", id);
    await_close(last, CLOSE_GONE, "entity is gone");
    join("ann", &again);
    ck_assert_int_ne(again, id);
    world_stop(pid);
}
END_TEST

START_TEST(tokens_are_hashed_durable_and_revocable)
{
    int pid = start_host("", "");
    int64_t e =
        json_integer_value(json_array_get(json_object_get(ctl("spawn Health"), "entities"), 0));
    json_t *made = ctl("token create --player 'Zoë <b>' --to %ld", e);
    const char *token = text_in(made, "token");
    const char *brief = text_in(ctl("token create --admin --expires 1ms"), "token");
    kill(pid, SIGKILL);
    reap(pid);
    ASSERT_FAILS(1, "", "grep -rl %s w/state log", token);
    pid = world_start("%s", "");
    ASSERT_HAS(must("svcctl token list"), "Zoë <b>");
    ASSERT_LACKS(must("svcctl --json token list"), token);
    ASSERT_HAS(client_refused(client_on_gateway(gateway_port()), "login", "{'token':'%s'}", brief),
               "expired");
    struct client *c = client_on_gateway(gateway_port());
    ck_assert_int_eq(number_in(client_call(c, "login", "{'token':'%s'}", token), "entity"), e);
    must("svcctl token revoke %s",
         (const char *[]){ token, text_in(made, "id"), "--player 'Zoë <b>'" }[_i]);
    await_close(c, CLOSE_REFUSED, "revoked");
    c = client_on_gateway(gateway_port());
    ASSERT_HAS(client_refused(c, "login", "{'token':'%s'}", token), "denied");
    ASSERT_HAS(client_refused(c, "login", "{'token':'x'}"), "one try");
    ASSERT_FAILS(1, "no token matches", "svcctl token revoke %s", token);
    ASSERT_FAILS(2, "one of --admin", "svcctl token create");
    ASSERT_FAILS(2, "control characters", "svcctl token create --player \"$(printf 'a\\033b')\"");
    world_stop(pid);
}
END_TEST

START_TEST(a_service_can_admit_players_and_their_secrets_are_not_saved)
{
    int pid = start_host("", "--set host.Logins=yes");
    int port = gateway_port();
    ASSERT_HAS(client_refused(client_on_gateway(port), "login", "{'name':'eve','secret':'guess'}"),
               "denied: wrong password");
    ASSERT_HAS(client_refused(client_on_gateway(port), "login", "{'name':'ignored'}"), "denied");
    json_t *me =
        client_call(client_on_gateway(port), "login", "{'name':'ali','secret':'open sesame'}");
    await_trace("connected:ali");
    ck_assert_int_eq(query_number("SELECT entity FROM Secret WHERE plan = 'ali'"),
                     number_in(me, "entity"));
    /* A second subscriber that is down keeps the event queued. */
    put("w/absent.service", "[Service]\nModule=host.lua\nWrites=Health\n[Config]\nLogins=yes\n");
    must("svcctl start absent && svcctl stop absent");
    client_refused(client_on_gateway(port), "login", "{'name':'cassim','secret':'open barley'}");
    ASSERT_HAS(must("svcctl events"), "cassim");
    ASSERT_LACKS(must("svcctl events"), "barley");
    world_stop(pid);
    must("grep -rl cassim w/state");
    ASSERT_FAILS(1, "", "grep -rl 'open barley' w/state log");
}
END_TEST

START_TEST(nothing_waits_for_a_service_that_is_down)
{
    int64_t id;
    int pid = start_host("", "--set host.Logins=yes");
    struct client *ann = join("ann", &id);
    must("svcctl stop host");
    ck_assert_str_eq(client_refused(ann, "call", "{'event':'Walk'}"),
                     "failed: the world cannot handle this just now");
    ASSERT_HAS(client_refused(client_on_gateway(gateway_port()), "login", "{'name':'zoe'}"),
               "failed");
    ck_assert_uint_eq(json_array_size(ctl("events")), 0);
    world_stop(pid);
}
END_TEST

START_TEST(what_is_sent_before_leaving_counts)
{
    int64_t id;
    int pid = start_host("", "");
    for (int x = 1; x <= 10; x++) {
        struct client *c = join("ann", &id);
        const char *last =
            xasprintf("[2,\"emit\",[{\"event\":\"Walk\",\"fields\":{\"x\":%d}}]]", x);
        client_send(c, WS_TEXT, last, strlen(last));
        client_send(c, WS_CLOSE, "\x03\xe8", 2);
        WAIT_UNTIL(query_number("SELECT CAST(x AS INT) FROM Position") == x);
    }
    world_stop(pid);
}
END_TEST

START_TEST(a_connection_ends_with_its_token)
{
    int pid = start_host("", "");
    struct client *c = client_on_gateway(gateway_port());
    client_log_in(c, "--admin --expires 2s");
    await_close(c, CLOSE_REFUSED, "expired");
    world_stop(pid);
}
END_TEST

START_TEST(sight_never_loses_its_limit)
{
    int64_t id;
    int pid = start_host("", "");
    struct client *ann = join("ann", &id);
    must("svcctl spawn Health Position.x=5000");
    json_t *copy = client_subscribe(ann, "{'components':['Health']}");
    must("svcctl stop host && sed -i 's/Component Position/Component At was=Position/; "
         "/^Position=/d; "
         "/^Writes/d' w/players.schema w/host.service && svcctl daemon-reload");
    WAIT_UNTIL(client_pump(ann) && json_array_size(ann->notices));
    ASSERT_HAS(text_in(json_array_get(ann->notices, 0), "reason"), "rules of sight");
    ck_assert_uint_eq(json_object_size(copy), 0);
    put("w/grid.schema", "[Component Position]\nx=i32\ny=i32\n");
    must("sed -i 's/ was=Position//' w/players.schema && svcctl daemon-reload");
    ASSERT_FAILS(1, "set Position=, or Sight=infinity", "svcctl restart gateway");
    world_stop(pid);
}
END_TEST

START_TEST(an_import_gives_players_their_own_entities_and_no_others)
{
    int64_t id, again;
    int pid = start_host("", "");
    struct client *ann = join("ann", &id);
    must("svcctl export >all && svcctl import --replace all");
    await_close(ann, CLOSE_GONE, "entity is gone");
    ann = join("ann", &again);
    ck_assert_int_eq(again, id);
    must("sed -i 's/\"player\":\"ann\",//' all && svcctl import --replace all");
    await_close(ann, CLOSE_GONE, "entity is gone");
    join("ann", &again);
    ck_assert_int_ne(again, id);
    world_stop(pid);
}
END_TEST

START_TEST(players_stay_through_a_crash_and_a_reload)
{
    int64_t ann_id, bob_id;
    int pid = start_host("", "--set host.Restless=yes");
    must("svcctl spawn --prefab thing --count 200");
    struct client *ann = join("ann", &ann_id), *bob = join("bob", &bob_id);
    json_t *copies[] = { client_subscribe(ann, "{'optional':['Position','Health']}"),
                         client_subscribe(bob, "{'optional':['Position','Health']}") };
    ck_assert_str_eq(client_refused(ann, "call", "{'event':'Crash'}"),
                     "failed: the world could not handle it");
    client_call(bob, "call", "{'event':'Walk','fields':{'x':3}}");
    ck_assert_int_eq(unit_number("host", "restarts"), 2);
    must("svcctl reload host");
    client_call(ann, "call", "{'event':'Walk','fields':{'y':4}}");
    must("svcctl pause");
    await_copy(ann, copies[0], POSITIONS " UNION ALL " HEALTHS);
    await_copy(bob, copies[1], POSITIONS " UNION ALL " HEALTHS);
    ck_assert_str_eq(take_trace(), "connected:ann connected:bob");
    world_stop(pid);
}
END_TEST

START_TEST(a_burst_does_not_drop_a_healthy_client)
{
    int64_t id;
    int pid = start_host(_i ? "Sight=infinity" : "", "");
    struct client *ann = join("ann", &id);
    json_t *copy = client_subscribe(ann, "{'components':['Health']}");
    must("svcctl spawn --prefab thing --count 50000");
    await_copy(ann, copy, HEALTHS);
    must("svcctl call Hurt");
    await_copy(ann, copy, HEALTHS);
    ck_assert_uint_eq(json_object_size(copy), 50000);
    ck_assert_uint_lt(ann->largest, 300 * KIB);
    /* The view changes its way of working as it shrinks and grows. */
    for (int x = 500; x >= 0; x -= 500) {
        client_call(ann, "call", "{'event':'Walk','fields':{'x':%d}}", x);
        await_copy(ann, copy, x && !_i ? HEALTHS " WHERE 0" : HEALTHS);
    }
    world_stop(pid);
}
END_TEST

static long resident_kib(int64_t pid)
{
    return strtol(must("awk '/^RssAnon/ { print $2 }' /proc/%ld/status", pid), nullptr, 10);
}

static long metric(int port, const char *bearer, const char *name)
{
    const char *line = strstr(http_get(port, "/metrics", bearer), xasprintf("\nworldd_%s ", name));
    return line ? strtol(strchr(line, ' '), nullptr, 10) : -1;
}

START_TEST(one_who_is_admitted_too_late_is_said_to_have_left)
{
    int pid = start_host("", "--set host.Logins=yes --set host.WatchdogSec=2min");
    int port = gateway_port();
    const char *bearer =
        xasprintf("Authorization: Bearer %s\r\n", text_in(ctl("token create --metrics"), "token"));
    struct client *c = client_on_gateway(port);
    client_ask(c, "login", "{'name':'slow','secret':'open sesame'}");
    await_trace("asked:slow");
    close(c->fd);
    /* The metrics go by way of the daemon, behind the news that the client has gone. */
    WAIT_UNTIL(metric(port, bearer, "gateway_websockets") == 0);
    metric(port, bearer, "gateway_websockets");
    put("go", "x");
    await_trace("left:slow");
    world_stop(pid);
}
END_TEST

START_TEST(clients_that_never_read_cost_no_memory_and_harm_nobody)
{
    enum { DEAF = 200 };
    int64_t id;
    setenv("ASAN_OPTIONS", "quarantine_size_mb=1", true);
    int pid = start_host("UpdateRate=60", "--set host.Restless=yes"), port = gateway_port();
    const char *bearer =
        xasprintf("Authorization: Bearer %s\r\n", text_in(ctl("token create --metrics"), "token"));
    must("svcctl spawn --prefab thing --count 2000");
    for (int i = 0; i < DEAF; i++) {
        struct client *deaf = client_on_gateway(port);
        client_log_in(deaf, xasprintf("--player deaf%d", i));
        client_ask(deaf, "subscribe", "{'components':['Health']}");
    }
    /* Each takes a few updates before its buffers are full. */
    long sent = -1, before = 0;
    for (int64_t tick; sent != before; sent = metric(port, bearer, "gateway_sent_total")) {
        before = sent;
        tick = world_tick();
        WAIT_UNTIL(world_tick() > tick + 30);
        before -= before < 0;
    }
    before = resident_kib(pid) + resident_kib(unit_number("gateway", "pid"));
    struct client *ann = join("ann", &id);
    json_t *copy = client_subscribe(ann, "{'components':['Health']}");
    WAIT_UNTIL(client_pump(ann) && ann->updates > 120);
    /* A queue of those updates would be 400 MB. */
    ck_assert_int_lt(resident_kib(pid) + resident_kib(unit_number("gateway", "pid")) - before,
                     8192);
    ck_assert_int_eq(number_in(ctl("status"), "players"), DEAF + 1);
    must("svcctl pause");
    await_copy(ann, copy, HEALTHS);
    world_stop(pid);
}
END_TEST

START_TEST(one_that_never_reads_is_dropped_with_a_reason)
{
    int64_t id;
    int pid = start_host("StallSec=200ms\nUpdateRate=60", "--set host.Restless=yes");
    must("svcctl spawn --prefab thing --count 20000");
    struct client *deaf = join("deaf", &id);
    client_ask(deaf, "subscribe", "{'components':['Health']}");
    await_trace("connected:deaf left:deaf");
    await_close(deaf, CLOSE_POLICY, "it has stopped reading");
    ASSERT_HAS(must("svcctl logs gateway"), "127.0.0.1: it has stopped reading");
    world_stop(pid);
}
END_TEST

START_TEST(messages_are_limited_in_rate_size_and_form)
{
    int64_t id;
    int pid = start_host("MessageRate=5\nLoginSec=1s", "");
    struct client *c = join("ann", &id), *idle = client_on_gateway(gateway_port());
    for (int i = 0; i < 30; i++)
        client_ask(c, "emit", "{'event':'Walk'}");
    ASSERT_HAS(client_refused(c, "emit", "{'event':'Walk'}"), "rate-limited: the limit is 5");
    /* One at a time, since input that meets a closed socket resets it, and the reason may be lost.
     */
    for (int i = 0; i < 1000 && !c->close_code; i++) {
        const char *key = xasprintf("%ld", client_ask(c, "emit", "{'event':'Walk'}"));
        WAIT_UNTIL(client_pump(c) && (json_object_get(c->responses, key) || c->close_code));
    }
    await_close(c, CLOSE_POLICY, "faster than the limit");

    client_send(c = join("ann", &id), WS_TEXT, memset(xcalloc(20000, 1), ' ', 20000), 20000);
    await_close(c, CLOSE_TOO_LARGE, "16384 bytes");
    client_send(c = join("ann", &id), WS_TEXT, "[0,1,", 5);
    await_close(c, CLOSE_MALFORMED, "must be JSON");
    client_send(c = join("ann", &id), WS_TEXT, "{}", 2);
    await_close(c, CLOSE_MALFORMED, "a request is the array");
    client_send(c = join("ann", &id), WS_BINARY, "\x90\x90", 2);
    await_close(c, CLOSE_MALFORMED, "one msgpack value");
    await_close(idle, CLOSE_POLICY, "log in");
    ck_assert_int_eq(unit_number("gateway", "restarts"), 0);
    world_stop(pid);
}
END_TEST

START_TEST(expired_tokens_and_empty_accounts_are_forgotten)
{
    static const char memos[] = "SELECT count(*) FROM worldd_memos";
    int pid = start_host("", "");
    must("for i in $(seq 40); do svcctl token create --player kept$i; done");
    int64_t kept = query_number(memos);
    must("for i in $(seq 100); do svcctl token create --player p$i --expires 1us; done");
    ck_assert_int_ge(query_number(memos), kept);
    ck_assert_int_lt(query_number(memos), kept + 40);
    world_stop(pid);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, expired_tokens_and_empty_accounts_are_forgotten);
    tcase_add_test(tests, a_player_cannot_read_a_private_component);
    tcase_add_test(tests, a_player_cannot_send_an_unmarked_event);
    tcase_add_test(tests, a_player_cannot_pose_as_another);
    tcase_add_test(tests, a_player_cannot_call_an_admin_method);
    ADD_ROWS(tests, the_server_decides_how_far_a_player_sees, horizons);
    tcase_add_test(tests, a_service_can_send_to_one_player_or_to_all);
    tcase_add_test(tests, services_hear_of_each_arrival_and_departure);
    tcase_add_loop_test(tests, tokens_are_hashed_durable_and_revocable, 0, 3);
    tcase_add_test(tests, a_service_can_admit_players_and_their_secrets_are_not_saved);
    tcase_add_test(tests, nothing_waits_for_a_service_that_is_down);
    tcase_add_test(tests, one_who_is_admitted_too_late_is_said_to_have_left);
    tcase_add_test(tests, what_is_sent_before_leaving_counts);
    tcase_add_test(tests, a_connection_ends_with_its_token);
    tcase_add_test(tests, sight_never_loses_its_limit);
    tcase_add_test(tests, an_import_gives_players_their_own_entities_and_no_others);
    tcase_add_test(tests, players_stay_through_a_crash_and_a_reload);
    tcase_add_loop_test(tests, a_burst_does_not_drop_a_healthy_client, 0, 2);
    tcase_add_test(tests, clients_that_never_read_cost_no_memory_and_harm_nobody);
    tcase_add_test(tests, one_that_never_reads_is_dropped_with_a_reason);
    tcase_add_test(tests, messages_are_limited_in_rate_size_and_form);
}
