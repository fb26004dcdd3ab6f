/* The limits of docs/limits.md that no test of their own feature passes. Each refusal must come
 * within a cap on time and memory. With FULL=1 in the environment, one that takes 4 GiB runs too.
 */
#include <netinet/in.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "players.h"

#define CAPPED "timeout 60 "
#define VERIFY "; " CAPPED "svcctl verify --units w"
#define FIELDS(header, count) "{ echo '" header "'; seq -f f%g=u8 " #count "; } >w/a.schema" VERIFY

static void assert_within_cap(void)
{
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    ck_assert_int_lt(usage.ru_maxrss * 1024, 1536 * MIB);
}

static const char *const files[][2] = {
    { "seq -f '[Component C%g]' 1001 >w/a.schema" VERIFY, "at most 1024 declarations" },
    { FIELDS("[Component A]", 65), "more than 64 fields" },
    { FIELDS("[Event A]", 49), "more than 48 fields" },
    { "printf '[Component A]\\na=u8[65536]\\nb=u8' >w/a.schema" VERIFY, "limit of 64K" },
    { "printf '[Resource A]\\na=u64[131072]\\nb=u8' >w/a.schema" VERIFY, "limit of 1M" },
    { "printf '[Component A%063d]' 0 >w/a.schema" VERIFY, "longer than 63 characters" },
    { "for i in $(seq 4097); do echo '[Unit]' >w/u$i.service; done" VERIFY, "at most 4096 units" },
    { "{ echo '[Config]'; seq -f K%g=1 4097; } >w/a.service" VERIFY, "at most 4096 assignments" },
    { "printf '[Unit]\\nAfter=%s' \"$(seq -s ' ' -f u%g 4097)\" >w/a.service" VERIFY,
      "more than 4096 entries" },
    { "printf '[World]\\nThreads=65' >w/world.conf" VERIFY, "to 64" },
    { "mkdir w/d && cd w && (cd d && seq 1025 | xargs touch) && : >a.lua && "
      "printf '[Service]\\nModule=a.lua\\nAssets=d\\nAutoStart=yes' >a.service && " CAPPED
      "worldd --ticks 1",
      "at most 1024 files" },
};

START_TEST(files_past_a_limit_are_refused)
{
    ASSERT_FAILS(1, files[_i][1], "%s", files[_i][0]);
    assert_within_cap();
}
END_TEST

static void put_script(const char *script)
{
    put("w/a.schema", "[Component A]\nn=i32\n[Event Small]\n[Event Large]\nload=u64[8000]\n"
                      "[Signal Poke]\n[Task Job]\n");
    put("w/a.service",
        "[Service]\nModule=a.lua\nAutoStart=yes\nWrites=A\nRestart=no\nWatchdogSec=60s");
    put("w/a.lua", "local wd = require 'worldd'\n%s\n", script);
}

#define TURN(code) "function wd.turn() " code " end"
#define STEP(code) "wd.step('Job.go', function(task) " code " end) function wd.populate() "

static const char *const turns[][2] = {
    { "for i = 1, 257 do wd.pass('p' .. i, { wd.with 'A' }, print) end", "limit of 256 systems" },
    { "local terms = {} for i = 1, 25 do terms[i] = wd.with 'A' end wd.pass('p', terms, print)",
      "24 terms" },
    { "local all = {} for i = 1, 17 do all[i] = wd.pass('p' .. i, { wd.with 'A' }, print) "
      "end " TURN("for _, pass in ipairs(all) do wd.resume(pass) end"),
      "at most 16 passes" },
    { TURN("for _ = 1, 4200 do wd.emit 'Large' end"), "at most 256M of events" },
    { TURN("wd.signal('Poke', wd.spawn 'A', ('x'):rep(32))"), "longer than 31 bytes" },
    { STEP("for i = 1, 33 do wd.await_event('Small', i) end") "wd.start 'Job.go' end",
      "at most 32 things" },
    { TURN("wd.batch() wd.queue('SELECT ?', ('x'):rep(2^24))"), "at most 16M" },
    { "wd.on('Small', function(event) wd.reply(event, ('x'):rep(2^24 + 1)) end) " TURN(
          "wd.emit 'Small'"),
      "a reply can take at most 16M" },
    { TURN("for _ = 1, 16385 do wd.batch() end"), "at most 16384 batches" },
};

START_TEST(a_turn_past_a_limit_fails)
{
    put_script(turns[_i][0]);
    ASSERT_FAILS(1, turns[_i][1], CAPPED "worldd --units w --ticks 2");
    assert_within_cap();
}
END_TEST

static const struct {
    const char *script, *query;
    int64_t kept;
} bounds[] = {
    { STEP("return wd.error 'no'") "for _ = 1, 1100 do wd.start 'Job.go' end end", "dead_letters",
      1000 },
    { TURN("for i = 1, wd.tick() == 1 and 1030 or 0 do wd.emit_to('w' .. i, 'Small') end"),
      "backlog", 1024 },
    { TURN("for _ = 1, wd.tick() == 2 and 10050 or 100 do wd.emit_to('far', 'Small') end"),
      "dead_letters", 10000 },
};

START_TEST(what_is_kept_is_bounded)
{
    put_script(bounds[_i].script);
    put("w/world.conf", "[World]\nBacklogMax=1K");
    int pid = world_start("--paused");
    must(CAPPED "svcctl step 1200");
    ck_assert_int_eq(number_in(ctl("status"), bounds[_i].query), bounds[_i].kept);
    world_stop(pid);
    assert_within_cap();
}
END_TEST

START_TEST(a_flood_of_dead_letters_spares_those_of_other_types)
{
    put_script("wd.on('Small', function() error 'no' end) " STEP(
        "return wd.error 'no'") "end "
                                "wd.on('Large', function() for _ = 1, 1100 do wd.start 'Job.go' "
                                "end end)");
    must("sed -i s/Restart=no/RestartSec=0/ w/a.service");
    int pid = world_start("--paused");
    ASSERT_FAILS(1, "twice", "svcctl call Small");
    must("svcctl call Large && svcctl step 1200");
    ck_assert_int_eq(number_in(ctl("status"), "dead_letters"), 1000);
    ck_assert_int_eq(query_number("SELECT count(*) FROM Small_held"), 1);
    world_stop(pid);
}
END_TEST

START_TEST(commands_past_a_limit_are_refused)
{
    put_script("");
    int pid = world_start("--paused");
    ASSERT_FAILS(1, "at most 16776192 entities",
                 "svcctl spawn A && " CAPPED "svcctl spawn --count 16776192");
    ASSERT_FAILS(1, "larger than 256M",
                 CAPPED
                 "svcctl sql 'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
                 "SELECT zeroblob(1000000) FROM n'");
    put("w/m@.service", "[Unit]");
    must(CAPPED "svcctl stop $(seq -f m@%%g 4096)");
    ASSERT_FAILS(1, "remembers at most 8192 units", CAPPED "svcctl stop $(seq -f m@x%%g 4096)");
    ck_assert_int_eq(number_in(ctl("status"), "entities"), 1);
    world_stop(pid);
    assert_within_cap();
}
END_TEST

START_TEST(the_log_and_the_failures_keep_the_newest)
{
    put_script("function wd.up() io.write(('x'):rep(1030), '\\n') io.flush() end");
    int pid = world_start("--paused");
    WAIT_UNTIL(strstr(must("svcctl logs a"), ": xxxxxx\n"));
    put("w/a.lua", "error 'no'");
    for (int i = 0; i < 350; i++)
        ck_assert_int_eq(run("svcctl restart a").status, 1);
    ck_assert_uint_eq(json_array_size(json_object_get(ctl("status a"), "deaths")), 8);
    ck_assert_str_eq(must("svcctl logs a -n 5000 | wc -l"), "1000\n");
    world_stop(pid);
}
END_TEST

START_TEST(connections_past_the_limit_are_closed)
{
    struct rlimit files_max;
    getrlimit(RLIMIT_NOFILE, &files_max);
    files_max.rlim_cur = files_max.rlim_max;
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &files_max), 0);
    put_script("");
    int pid = world_start("--paused");
    struct client *first = client_on_socket();
    for (int i = 1; i < 4096; i++)
        client_on_socket();
    ASSERT_FAILS(1, "closed the connection", "svcctl status");
    client_call(first, "status", "{}");
    close(first->fd);
    WAIT_UNTIL(run("svcctl status").status == 0);
    world_stop(pid);
}
END_TEST

/* Each Blare sends every player 3.4 MiB. */
static int start_noise(const char *gateway)
{
    put("w/noise.schema",
        "[Event Noise visible=all]\nload=u64[8000] default=9000000000\n[Event Blare]\n");
    put("w/noise.service", "[Service]\nModule=noise.lua\nAutoStart=yes\n");
    put("w/noise.lua", "local wd = require 'worldd'\n"
                       "wd.on('Blare', function() for _ = 1, 50 do wd.emit 'Noise' end end)");
    return start_host(gateway, "");
}

static struct client *join(const char *token_options)
{
    struct client *c = client_on_gateway(gateway_port());
    client_log_in(c, token_options);
    return c;
}

static void await_restart(void)
{
    WAIT_UNTIL(number_in(ctl("status gateway"), "restarts") && unit_is("gateway", "up"));
    join("--player ann");
}

START_TEST(a_player_has_eight_subscriptions_and_may_leave_only_so_much_unread)
{
    int pid = start_noise("");
    struct client *c = join("--player ann");
    for (int i = 0; i < 8; i++)
        client_call(c, "subscribe", "{}");
    ASSERT_HAS(client_refused(c, "subscribe", "{}"), "at most 8");
    for (int sent = 0; number_in(ctl("status"), "players"); sent++) {
        ck_assert_int_lt(sent, 100);
        must("svcctl call Blare");
    }
    WAIT_UNTIL(strstr(must("svcctl logs gateway"), "it has left too much unread"));
    world_stop(pid);
    assert_within_cap();
}
END_TEST

START_TEST(players_together_may_leave_only_so_much_unread)
{
    int pid = start_noise("StallSec=1h");
    for (int i = 0; i < 48; i++)
        join(xasprintf("--player p%d", i));
    /* That is less than each may leave alone. */
    must("for _ in 1 2 3 4; do svcctl call Blare; done");
    WAIT_UNTIL(strstr(must("svcctl logs gateway"), "it has left too much unread"));
    ck_assert_int_gt(number_in(ctl("status"), "players"), 24);
    world_stop(pid);
    assert_within_cap();
}
END_TEST

START_TEST(a_gateway_that_reads_nothing_is_restarted)
{
    int pid = start_noise(""), stopped = (int)number_in(ctl("status gateway"), "pid");
    join("--player ann");
    kill(stopped, SIGSTOP);
    for (int sent = 0; number_in(ctl("status"), "players"); sent++) {
        ck_assert_int_lt(sent, 100);
        must("svcctl call Blare");
    }
    ASSERT_HAS(slurp("log", nullptr), "dropping a gateway that has 256M unread");
    kill(stopped, SIGCONT);
    await_restart();
    world_stop(pid);
    assert_within_cap();
}
END_TEST

START_TEST(a_gateway_that_is_not_read_restarts)
{
    SCOPED(pack) struct pack large = {};
    int pid = start_host("", "");
    struct client *c = join("--admin");
    rpc_begin_notification(&large, "status");
    pack_text(&large, "padding", xasprintf("%1000000s", ""));
    rpc_end(&large);
    kill(pid, SIGSTOP);
    for (int i = 0; i < 320; i++)
        client_send(c, WS_BINARY, large.data, arrlenu(large.data));
    WAIT_UNTIL(client_pump(c) && c->close_code);
    kill(pid, SIGCONT);
    await_restart();
    ASSERT_HAS(must("svcctl logs gateway"), "worldd has left 256M unread");
    world_stop(pid);
    assert_within_cap();
}
END_TEST

/* From 127.0.0.`host`. Returns the connection if the gateway answers on it, or -1. */
static int visit(int port, uint32_t host)
{
    static const char request[] = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n";
    struct sockaddr_in from = { AF_INET, 0, { htonl(INADDR_LOOPBACK - 1 + host) }, {} },
                       to = { AF_INET, htons((uint16_t)port), { htonl(INADDR_LOOPBACK) }, {} };
    SCOPED(fd) int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert(bind(fd, (struct sockaddr *)&from, sizeof from) == 0 &&
              connect(fd, (struct sockaddr *)&to, sizeof to) == 0);
    send(fd, request, strlen(request), MSG_NOSIGNAL);
    return read(fd, &(char){}, 1) == 1 ? dup(fd) : -1;
}

START_TEST(one_address_may_have_only_so_many_connections)
{
    put("w/gateway.service",
        "[Service]\nExecStart=env LD_PRELOAD=strangers.so \"LD_LIBRARY_PATH=%s/tests/modules\" "
        "ASAN_OPTIONS=verify_asan_link_order=0 worldd-gateway\nType=notify\nAutoStart=yes\n"
        "[Config]\nAddressConnections=2\n",
        BUILD_DIR);
    int pid = start_host(nullptr, ""), port = gateway_port(), first = visit(port, 2);
    ck_assert(first >= 0 && visit(port, 2) >= 0);
    ck_assert_int_eq(visit(port, 2), -1);
    ck_assert_int_ge(visit(port, 3), 0);
    for (int i = 0; i < 4; i++)
        ck_assert_int_ge(visit(port, 1), 0);
    close(first);
    WAIT_UNTIL(visit(port, 2) >= 0);
    world_stop(pid);
}
END_TEST

static void send_keyed(struct client *c, long first, long count)
{
    SCOPED(pack) struct pack p = {};
    for (long i = first; i < first + count; i++) {
        rpc_begin_notification(&p, "emit");
        pack_text(&p, "event", "Small");
        pack_text(&p, "key", label_real((double)i, false).text);
        rpc_end(&p);
    }
    ck_assert_int_eq(file_write_all(c->fd, p.data, arrlenu(p.data)), 0);
    client_call(c, "save", "{}");
}

START_TEST(the_oldest_key_is_forgotten)
{
    put_script("");
    int pid = world_start("--paused");
    struct client *c = client_on_socket();
    must("svcctl spawn A --key first");
    for (long i = 0; i < 16; i++)
        send_keyed(c, i << 16, (1 << 16) - !i);
    must("svcctl spawn A --key first");
    ck_assert_int_eq(number_in(ctl("status"), "entities"), 1);
    send_keyed(c, -1, 1);
    must("svcctl spawn A --key first");
    ck_assert_int_eq(number_in(ctl("status"), "entities"), 2);
    world_stop(pid);
    assert_within_cap();
}
END_TEST

START_TEST(ticks_slip_after_a_long_stall_and_the_statement_cache_starts_over)
{
    put_script("for i = 1, 600 do assert(wd.sql('SELECT ' .. i)[1][1] == i) end\n"
               "function wd.turn() local from = os.clock() "
               "while wd.tick() == 5 and os.clock() - from < 0.5 do end end");
    int pid = world_start("%s", "");
    ASSERT_STATE("a", "up", "");
    WAIT_UNTIL(number_in(ctl("status"), "slipped_ticks") > 0);
    world_stop(pid);
}
END_TEST

START_TEST(a_retry_does_not_push_events_out_of_a_full_inbox)
{
    put_script("wd.on('Large', function() error 'no' end) "
               "function wd.down() for _ = 1, 1100 do wd.emit 'Large' end end");
    must("sed -i s/Restart=no/RestartSec=0/ w/a.service");
    int pid = world_start("--paused");
    ASSERT_FAILS(1, "twice", "svcctl call Large");
    WAIT_UNTIL(unit_is("a", "up"));
    must("svcctl stop a");
    ASSERT_FAILS(1, "is full", "svcctl retry %ld",
                 number_in(json_array_get(ctl("dead-letters"), 0), "id"));
    ck_assert_int_eq(number_in(ctl("status"), "dead_letters"), 1);
    world_stop(pid);
}
END_TEST

START_TEST(a_budget_collapses_only_the_next_signals)
{
    put_script("wd.on('Poke', function(event) if event._name == 'twice' then print 'seen' end end) "
               "function wd.turn() if wd.tick() == 1 then "
               "local e = wd.spawn 'A' wd.signal('Poke', e, 'twice') "
               "for i = 1, wd.config_integer('Between', 0) do wd.signal('Poke', e, 'n' .. i) end "
               "wd.signal('Poke', e, 'twice') end end");
    must("printf '\\nBudget=9000 iterations\\n[Config]\\nBetween=%d' >>w/a.service", 16382 + _i);
    ck_assert_int_eq(strtol(must("worldd --units w --ticks 5 2>&1 | grep -c seen"), nullptr, 10),
                     1 + _i);
}
END_TEST

START_TEST(a_task_keeps_reading_only_so_many_signals)
{
    put_script("local count, step, seen, e = wd.config_integer('Count', 0), 0, 0\n" STEP(
        "step = step + 1 seen = seen + (wd.awaited(1) and 1 or 0) "
        "if step == 2 * count + 2 then return print('seen ' .. seen) end "
        "for i = 1, step == count + 1 and count or 0 do wd.signal('Poke', e, 'n' .. i) end "
        "if step ~= count + 1 then wd.await_signal('Poke', e, 'n' .. step % (count + 1)) end "
        "wd.timeout(0.02) return 'go'") "e = wd.spawn 'A' wd.start 'Job.go' end");
    must("printf '\\n[Config]\\nCount=%d' >>w/a.service", 64 + _i);
    ASSERT_HAS(must("worldd --units w --ticks 500 2>&1"), "seen 64\n");
}
END_TEST

START_TEST(an_import_past_its_limit_is_refused)
{
    put("w/a.schema", "[Component Page]\ntext=string(65000)\n");
    int pid = world_start("--paused");
    must("yes '{\"components\":{\"Page\":{\"text\":\"x\"}}}' | head -n 67000 >pages.jsonl");
    ASSERT_FAILS(1, "at most 4G of values", CAPPED "svcctl import pages.jsonl");
    ck_assert_int_eq(number_in(ctl("status"), "entities"), 0);
    world_stop(pid);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_budget_collapses_only_the_next_signals, 0, 2);
    tcase_add_test(tests, a_retry_does_not_push_events_out_of_a_full_inbox);
    ADD_ROWS(tests, files_past_a_limit_are_refused, files);
    ADD_ROWS(tests, a_turn_past_a_limit_fails, turns);
    ADD_ROWS(tests, what_is_kept_is_bounded, bounds);
    tcase_add_test(tests, a_flood_of_dead_letters_spares_those_of_other_types);
    tcase_add_test(tests, commands_past_a_limit_are_refused);
    tcase_add_test(tests, the_log_and_the_failures_keep_the_newest);
    tcase_add_test(tests, a_player_has_eight_subscriptions_and_may_leave_only_so_much_unread);
    tcase_add_test(tests, players_together_may_leave_only_so_much_unread);
    tcase_add_test(tests, a_gateway_that_reads_nothing_is_restarted);
    tcase_add_test(tests, a_gateway_that_is_not_read_restarts);
    tcase_add_test(tests, one_address_may_have_only_so_many_connections);
    tcase_add_test(tests, the_oldest_key_is_forgotten);
    tcase_add_test(tests, ticks_slip_after_a_long_stall_and_the_statement_cache_starts_over);
    tcase_add_test(tests, connections_past_the_limit_are_closed);
    tcase_add_loop_test(tests, a_task_keeps_reading_only_so_many_signals, 0, 2);
    if (getenv("FULL"))
        tcase_add_test(tests, an_import_past_its_limit_is_refused);
}
