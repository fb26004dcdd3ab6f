/* What passes between worlds, with the test as the bridge and no broker. */
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent.h"
#include "base/file.h"
#include "players.h"
#include "zones.h"

static struct zone {
    const char *name;
    int pid;
    struct rpc_client bridge;
} zones[] = { { .name = "west" }, { .name = "east" }, { .name = "north" } };

#define WEST (&zones[0])
#define EAST (&zones[1])
#define NORTH (&zones[2])

static uint64_t mischief; /* A seed, or 0 for a bridge that does its job. */

static void join(struct zone *z)
{
    SCOPED(pack) struct pack p = {};
    struct error err;
    pack_map(&p, nullptr);
    pack_text(&p, "world", z->name);
    pack_end(&p);
    ASSERT_OK(rpc_send(&z->bridge, "join", &p, &err), err);
}

static void attach(struct zone *z, int pid)
{
    struct error err;
    z->pid = pid;
    z->bridge = RPC_CLIENT(socket_connect("socket", &err));
    join(z);
    WAIT_UNTIL(!*text_in(ctl("status"), "bridge_waiting") && *text_in(ctl("status"), "world"));
}

static void hand_over(struct zone *to, msgpack_object data)
{
    SCOPED(pack) struct pack p = {};
    rpc_begin_notification(&p, "deliver");
    pack_object(&p, "data", data);
    rpc_end(&p);
    ck_assert_int_eq(file_write_all(to->bridge.fd, p.data, arrlenu(p.data)), 0);
}

/* With mischief a message may be lost, or come again long after. */
static void carry(struct zone *from, msgpack_object post)
{
    static struct {
        struct zone *to;
        struct frame data;
    } *old;
    for (struct zone *to = zones; to < zones + COUNT(zones); to++) {
        msgpack_object name = object_get(post, "world"), data = object_get(post, "data");
        if (!to->pid || (object_is_nil(name) ? to == from : !object_equals(name, to->name)))
            continue;
        if (!mischief || random_below(&mischief, 5))
            hand_over(to, data);
        if (!mischief)
            continue;
        arrput(old, ((typeof(*old)){ to, frame_copy(data) }));
        size_t again = random_below(&mischief, arrlenu(old));
        hand_over(old[again].to, old[again].data.root);
    }
}

static bool shuttle(void)
{
    static char buffer[MIB];
    for (struct zone *z = zones; z < zones + COUNT(zones); z++) {
        SCOPED(frame) struct frame frame = {};
        struct error err;
        ssize_t got = z->pid ? recv(z->bridge.fd, buffer, sizeof buffer, MSG_DONTWAIT) : 0;
        if (got > 0)
            inbox_add(&z->bridge.inbox, buffer, (size_t)got);
        while (got > 0 && inbox_next(&z->bridge.inbox, &frame, &err) > 0)
            if (object_equals(object_at(frame.root, 1), "post"))
                carry(z, object_at(object_at(frame.root, 2), 0));
    }
    return true;
}

static bool is_drained(void)
{
    for (int pass = 0; pass < 2; pass++)
        for (struct zone *z = zones; z < zones + COUNT(zones); z++)
            if (z->pid && zone_backlog(z->name))
                return false;
    return true;
}

/* Carries until nothing is under way, and goes to a zone. */
static void drain(const struct zone *then)
{
    WAIT_UNTIL(shuttle() && is_drained());
    zone_enter(then->name);
}

static void open_zone(struct zone *z, const char *schema, const char *settings)
{
    zone_enter(z->name);
    put("w/more.schema", "[Component Leash]\nto=entity\nothers=entity[2]\n%s", schema);
    must("cat \"$SOURCE/tests/modules/events.schema\" >w/events.schema");
    put("w/world.conf", "[World]\nTickRate=1\n%s", settings);
    put_unit("agent", "agent",
             "Writes=Notes Spot\nAutoStart=yes\nRestartSec=0\n[Config]\nTravels=yes");
    attach(z, world_start("--paused"));
}

static void open_both(const char *west, const char *east)
{
    open_zone(EAST, east, "");
    open_zone(WEST, west, "");
    WAIT_UNTIL(shuttle() && zone_knows("east", "west") && zone_knows("west", "east"));
}

static void close_zone(struct zone *z, int signal)
{
    zone_enter(z->name);
    if (signal == SIGTERM)
        world_stop(z->pid);
    else
        ck_assert(kill(z->pid, signal) == 0 && reap(z->pid) == 128 + signal);
    rpc_client_cleanup(&z->bridge);
    z->pid = 0;
}

static void close_all(void)
{
    for (struct zone *z = zones; z < zones + COUNT(zones); z++)
        if (z->pid)
            close_zone(z, SIGTERM);
}

static json_t *first_world(void)
{
    return json_array_get(json_object_get(ctl("status"), "worlds"), 0);
}

START_TEST(events_go_to_one_world_or_to_all_others)
{
    open_zone(NORTH, "", "");
    open_both("[Event Local]\n", "");
    WAIT_UNTIL(shuttle() && zone_knows("west", "north"));
    must("svcctl emit Ping n=1 --world East && svcctl emit Local --world all && "
         "svcctl emit Ping n=2 --world all && svcctl emit Ping n=3 --world west");
    DO("tell n=4");
    const char *expected[] = { "ping3@0 ", "ping1@1 ping2@1 ping4@1 ", "ping2@1 " };
    for (size_t i = 0; i < COUNT(zones); i++) {
        drain(&zones[i]);
        must("svcctl step");
        ASSERT_NOTES(expected[i]);
    }
    ASSERT_FAILS(1, "1 to 63 letters", "svcctl emit Ping --world 'a b'");
    ASSERT_FAILS(1, "stay in their world", "svcctl emit ServiceRequest --world east");
    ASSERT_FAILS(1, "only an [Event]", "svcctl emit Poke --to 1024 --world east");
    close_all();
}
END_TEST

START_TEST(events_arrive_once_and_in_order_over_a_bad_bridge)
{
    enum { ROUNDS = 30, EACH_ROUND = 700 };
    open_both("", "");
    mischief = 11;
    for (int round = 0; round < ROUNDS; round++) {
        zone_enter("west");
        DO("count n=%d", EACH_ROUND);
        shuttle();
        struct zone *victim = &zones[random_below(&mischief, 2)];
        if (round % 3 == 0) {
            close_zone(victim, SIGKILL);
            attach(victim, world_start("--paused"));
        }
    }
    drain(EAST);
    must("svcctl step");
    ck_assert_int_eq(query_number("SELECT pings FROM Notes"), (long)ROUNDS * EACH_ROUND);
    ASSERT_NOTES("");
    close_all();
}
END_TEST

START_TEST(nothing_leaves_before_it_is_saved_or_from_a_failed_turn)
{
    open_both("", "");
    long spot = spawn_spot();
    put("crash", "x");
    DO("send a=%ld", spot);
    drain(EAST);
    ck_assert_int_eq(query_number("SELECT count(*) FROM Spot"), 1);

    zone_enter("west");
    struct sqlite3 *lock = outside_connection("BEGIN IMMEDIATE");
    ASSERT_FAILS(1, "is not saved", "svcctl emit Ping n=7 --world east");
    shuttle();
    close_zone(WEST, SIGKILL);
    outside_close(lock);
    attach(WEST, world_start("--paused"));
    must("svcctl emit Ping n=8 --world east");
    drain(EAST);
    must("svcctl step");
    ASSERT_NOTES("came0@1 ping8@1 ");
    close_all();
}
END_TEST

START_TEST(a_group_keeps_its_references_and_maps_fields_by_name)
{
    open_both("[Component Kit]\na=i8\nold=f32\nkind=enum(x, y)\n",
              "[Component Kit]\nkind=enum(y, z, x)\nextra=i32 default=9\nnew=f64 was=old\na=i64\n");
    zone_enter("east");
    must("svcctl spawn --count 5 Leash");
    zone_enter("west");
    long stays = spawn_spot(), dog = strtol(must("svcctl spawn Spot.name=dog"), nullptr, 10);
    long owner = strtol(must("svcctl spawn Kit.a=-3 Kit.old=0.5 Kit.kind=y Leash.to=%ld "
                             "Leash.others=%ld,%ld",
                             dog, stays, dog),
                        nullptr, 10);
    must("svcctl send %ld %ld %ld --to east --key k", owner, dog, dog);
    must("svcctl send %ld %ld %ld --to east --key k", owner, dog, dog);
    ck_assert_int_eq(number_in(ctl("status"), "entities"), 1);
    drain(EAST);
    dog = query_number("SELECT entity FROM Spot WHERE name = 'dog'");
    ck_assert_str_eq(
        json_dumps(ctl("get %ld", query_number("SELECT entity FROM Kit")), JSON_COMPACT),
        xasprintf("{\"Leash\":{\"to\":%ld,\"others\":[0,%ld]},\"Kit\":{\"kind\":\"y\","
                  "\"extra\":9,\"new\":0.5,\"a\":-3}}",
                  dog, dog));
    ASSERT_FAILS(1, "there is no entity 77; nothing was sent", "svcctl send %ld 77 --to west", dog);
    ASSERT_FAILS(1, "the name of this world", "svcctl send %ld --to east", dog);
    ASSERT_FAILS(1, "not to all", "svcctl send %ld --to all", dog);
    close_all();
}
END_TEST

START_TEST(tasks_timers_and_waits_go_along)
{
    open_both("", "");
    long spot = spawn_spot(), left_behind = DO("nap n=50");
    DO("every n=4 b=%ld", spot);
    DO("nap n=5 b=%ld", spot);
    DO("hear a=%ld b=%ld", spot, spot);
    DO("join a=%ld b=%ld", left_behind, spot);
    must("svcctl step 2");
    zone_enter("east");
    must("svcctl step 100");
    zone_enter("west");
    DO("send a=%ld", spot);
    ck_assert_int_eq(number_in(ctl("status"), "tasks_and_timers"), 1);
    drain(EAST);
    if (_i)
        must("svcctl restart agent");
    must("svcctl step 6 && svcctl emit Bell n=9 --to %ld && svcctl step",
         query_number("SELECT entity FROM Spot"));
    ASSERT_NOTES(
        _i ? "end0@100 outcome3@100 came0@101 bell4@102 end-1@104 bell4@106 end0@107 heard9@107 "
           : "end0@101 outcome3@101 came0@101 bell4@102 end-1@104 bell4@106 end0@107 heard9@107 ");
    close_all();
}
END_TEST

static const struct {
    const char *east, *spawn, *in_east, *reason;
} refusals[] = {
    { "", "Kit", "", "the schema there has no Kit" },
    { "[Component Kit]\n", "Kit", "", "Kit there has no field a" },
    { "[Component Kit]\na=u8\n", "Kit.a=300", "", "Kit.a: 300 is out of range" },
    { "[Resource Kit]\na=i32\n", "Kit", "", "Kit is declared as [Resource]" },
    { "", "", "svcctl stop agent && rm w/agent.service && svcctl daemon-reload",
      "there is no agent.service" },
    { "", "",
      "cc -shared -fPIC -DRENAMED -I\"$SOURCE/src/sdk\" \"$SOURCE/tests/modules/agent.c\" -o "
      "w/a.so "
      "&& sed -i 's/^Module=.*/Module=a.so/' w/agent.service && svcctl daemon-reload && "
      "svcctl restart agent",
      "lacks the step" },
};

START_TEST(what_cannot_be_taken_comes_back)
{
    open_both("[Component Kit]\na=i32\n", refusals[_i].east);
    zone_enter("east");
    must("%s\n:", refusals[_i].in_east);
    zone_enter("west");
    long stays = spawn_spot();
    long sent =
        strtol(must("svcctl spawn Leash.to=%ld %s", stays, refusals[_i].spawn), nullptr, 10);
    DO("nap n=3 b=%ld", sent);
    must("svcctl step && svcctl send %ld --to east", sent);
    drain(EAST);
    ck_assert_int_eq(number_in(ctl("status"), "entities"), 0);
    zone_enter("west");
    ck_assert_int_eq(query_number("SELECT \"to\" FROM Leash"), stays);
    ck_assert_int_eq(query_number("SELECT was FROM SendFailed"), sent);
    ASSERT_HAS(json_string_value(query("SELECT reason FROM SendFailed")), refusals[_i].reason);
    must("svcctl step 3");
    ASSERT_NOTES("back1@2 end-1@4 ");
    close_all();
}
END_TEST

START_TEST(an_event_that_comes_back_is_a_dead_letter)
{
    open_both("[Event Gift]\ngold=i32\n", "");
    must("svcctl emit Gift gold=5 --world east");
    drain(WEST);
    json_t *letter = json_array_get(ctl("dead-letters"), 0);
    ck_assert_str_eq(text_in(letter, "service"), "world east");
    ck_assert_str_eq(text_in(letter, "error"), "the schema there has no Gift");

    zone_enter("east");
    put("w/gift.schema", "[Event Gift]\ngold=i64\n");
    must("svcctl daemon-reload");
    zone_enter("west");
    must("svcctl retry %ld", number_in(letter, "id"));
    drain(WEST);
    letter = json_array_get(ctl("dead-letters"), 0);
    ck_assert_str_eq(text_in(letter, "error"), "no service there handles Gift");
    ck_assert_int_eq(number_in(json_object_get(letter, "fields"), "gold"), 5);
    close_all();
}
END_TEST

START_TEST(a_backlog_is_bounded_and_shown)
{
    open_zone(WEST, "", "BacklogMax=2K\n");
    long spot = spawn_spot();
    DO("count n=100");
    ck_assert_int_eq(DO("full"), 1);
    ASSERT_HAS(must("svcctl status"), "100 for east, in ");
    ASSERT_HAS(must("svcctl status"), "(full): no world of that name has been seen yet");
    ASSERT_FAILS(1, "has reached BacklogMax=2K", "svcctl emit Ping --world east");
    ASSERT_FAILS(1, "has reached BacklogMax=2K", "svcctl send %ld --to east", spot);
    DO("send a=%ld", spot);
    DO("tell n=5");
    must("svcctl get %ld", spot);
    ck_assert_int_eq(number_in(ctl("status"), "dead_letters"), 1);
    ck_assert_int_eq(number_in(ctl("status"), "failed_sends"), 2);

    open_zone(EAST, "", "");
    drain(WEST);
    ck_assert_int_eq(DO("full"), 0);
    must("svcctl retry %ld", number_in(json_array_get(ctl("dead-letters"), 0), "id"));
    drain(EAST);
    must("svcctl step");
    ck_assert_int_eq(query_number("SELECT pings FROM Notes"), 101);
    close_all();
}
END_TEST

START_TEST(returns_in_both_directions_do_not_wait_for_each_other)
{
    open_zone(EAST, "[Event E]\n", "BacklogMax=1K\n");
    open_zone(WEST, "[Event W]\n", "BacklogMax=1K\n");
    WAIT_UNTIL(shuttle() && zone_knows("east", "west") && zone_knows("west", "east"));
    int sent[2] = {};
    for (int i = 0; i < 2; i++) {
        zone_enter(zones[i].name);
        must("seq 40 | xargs -P40 -I{} svcctl emit %s --world %s || true", i ? "E" : "W",
             zones[!i].name);
        sent[i] = (int)zone_backlog(zones[i].name);
    }
    for (int i = 0; i < 2; i++) {
        drain(&zones[i]);
        ck_assert_int_eq(number_in(ctl("status"), "dead_letters"), sent[i]);
    }
    close_all();
}
END_TEST

START_TEST(what_no_longer_fits_at_home_waits)
{
    open_both("[Component Kit]\na=i32\n", "");
    must("svcctl send $(svcctl spawn Kit.a=300) --to east");
    must("sed -i s/a=i32/a=u8/ w/more.schema && svcctl daemon-reload");
    WAIT_UNTIL(shuttle() && strstr(text_in(first_world(), "refusing"), "300 is out of range"));
    must("sed -i s/a=u8/a=i16/ w/more.schema && svcctl daemon-reload");
    drain(WEST);
    ck_assert_int_eq(query_number("SELECT a FROM Kit"), 300);
    close_all();
}
END_TEST

START_TEST(a_receiver_that_cannot_save_says_so)
{
    open_both("", "");
    zone_enter("east");
    struct sqlite3 *lock = outside_connection("BEGIN IMMEDIATE");
    ASSERT_FAILS(1, "is not saved", "svcctl spawn Flag");
    zone_enter("west");
    must("svcctl emit Ping n=1 --world east");
    WAIT_UNTIL(shuttle() && same(text_in(first_world(), "waiting"), "it cannot save"));
    outside_close(lock);
    drain(EAST);
    must("svcctl step");
    ASSERT_NOTES("ping1@1 ");
    close_all();
}
END_TEST

START_TEST(a_world_whose_ids_are_behind_is_still_heard)
{
    open_zone(EAST, "", "");
    for (int parcel = 0; parcel < 2; parcel++) {
        SCOPED(pack) struct pack p = {};
        pack_map(&p, nullptr);
        pack_uint(&p, "worldd", 1);
        pack_text(&p, "kind", parcel ? "parcel" : "ask");
        pack_text(&p, "from", "west");
        pack_uint(&p, "for", (uint64_t)number_in(ctl("status"), "since"));
        pack_uint(&p, "id", 2 * clock_wall_usec());
        pack_end(&p);
        hand_over(EAST, (msgpack_object){ MSGPACK_OBJECT_BIN,
                                          { .bin = { (uint32_t)arrlen(p.data), p.data } } });
    }
    WAIT_UNTIL(zone_knows("east", "west"));
    open_zone(WEST, "", "");
    must("svcctl emit Ping n=1 --world east");
    close_zone(WEST, SIGTERM);
    attach(WEST, world_start("--paused"));
    must("svcctl emit Ping n=2 --world east");
    drain(EAST);
    must("svcctl step");
    ASSERT_NOTES("ping1@1 ping2@1 ");
    close_all();
}
END_TEST

START_TEST(what_was_sent_to_its_own_name_before_it_had_one_arrives)
{
    open_zone(WEST, "", "");
    close_zone(WEST, SIGTERM);
    must("rm -r w/state");
    int pid = world_start("--paused");
    must("svcctl emit Ping n=1 --world west");
    attach(WEST, pid);
    must("svcctl step");
    ASSERT_NOTES("ping1@1 ");
    close_all();
}
END_TEST

START_TEST(what_is_too_large_is_refused)
{
    open_both("[Event Huge]\na=enum(a_rather_long_name)[60000]\n[Component "
              "Big]\na=enum(a_rather_long_name)[60000]\n",
              "");
    ASSERT_FAILS(1, "an event takes at most 512K", "svcctl emit Huge --world east");
    ASSERT_FAILS(1, "a group takes at most 512K", "svcctl send $(svcctl spawn Big) --to east");
    ck_assert_int_eq(zone_backlog("west"), 0);
    close_all();
}
END_TEST

START_TEST(a_full_inbox_holds_the_sender_back)
{
    open_both("", "");
    zone_enter("east");
    DO("flood n=1048");
    must("svcctl stop agent");
    int room = 0;
    while (run("svcctl emit Bulk").status == 0)
        ck_assert_int_lt(room++, 2000);
    zone_enter("west");
    must("svcctl emit Bulk --world east");
    WAIT_UNTIL(shuttle() &&
               strstr(text_in(first_world(), "waiting"), "inbox of agent.service is full"));
    zone_enter("east");
    must("svcctl start agent && svcctl step");
    drain(EAST);
    must("svcctl step");
    ck_assert_int_eq(query_number("SELECT bulks FROM Notes"), 1048 + room + 1);
    close_all();
}
END_TEST

START_TEST(a_mistyped_world_gives_everything_back)
{
    open_both("", "");
    struct outcome sent = run("svcctl send %ld --to eats", spawn_spot());
    ASSERT_HAS(sent.err, "no world of that name has been seen yet");
    must("svcctl emit Ping --world eats");
    ck_assert_int_eq(number_in(ctl("forget eats"), "returned"), 2);
    ck_assert_int_eq(query_number("SELECT count(*) FROM Spot"), 1);
    ck_assert_int_eq(number_in(ctl("status"), "dead_letters"), 1);
    ASSERT_FAILS(1, "no dealings with eats", "svcctl forget eats");
    ASSERT_FAILS(1, "add --force", "svcctl forget east");
    must("svcctl forget east --force");
    ASSERT_HAS(run("svcctl emit Ping --world all").err, "has met no other");
    close_all();
}
END_TEST

/* Neither end may take what is new for a repeat, or wait for what the other no longer has. */
START_TEST(a_world_that_begins_anew_is_heard_and_told)
{
    open_both("", "");
    must("svcctl emit Ping n=1 --world east");
    drain(WEST);
    close_zone(&zones[_i], SIGTERM);
    must("rm -r w/state");
    attach(&zones[_i], world_start("--paused"));
    zone_enter("west");
    must("svcctl emit Ping n=2 --world east");
    drain(EAST);
    must("svcctl step");
    ASSERT_NOTES(_i ? "ping2@1 " : "ping1@1 ping2@1 ");
    close_all();
}
END_TEST

START_TEST(a_parcel_from_before_a_restore_is_not_taken)
{
    struct frame frame = {};
    struct error err;
    open_both("", "");
    must("svcctl emit Ping n=1 --world east");
    drain(WEST);
    long spot = spawn_spot();
    must("svcctl backup kept && svcctl send %ld --to east", spot);
    do
        ASSERT_OK(inbox_receive(&WEST->bridge.inbox, WEST->bridge.fd, &frame, &err), err);
    while (!object_true(object_get(object_at(object_at(frame.root, 2), 0), "stored")));
    close_zone(EAST, SIGKILL);
    close_zone(WEST, SIGTERM);
    must("rm -r w && svcctl restore kept w");
    attach(WEST, world_start("--paused"));
    zone_enter("east");
    attach(EAST, world_start("--paused"));
    carry(WEST, object_at(object_at(frame.root, 2), 0));
    zone_enter("west");
    must("svcctl emit Ping n=2 --world east");
    drain(EAST);
    ck_assert_int_eq(query_number("SELECT count(*) FROM Spot"), 0);
    close_all();
}
END_TEST

START_TEST(a_world_that_is_renamed_gets_what_waited_for_its_new_name)
{
    open_both("", "");
    must("svcctl emit Ping n=1 --world north && svcctl emit Ping n=2 --world east");
    WAIT_UNTIL(shuttle() && zone_backlog("west") == 1);
    close_zone(WEST, SIGTERM);
    attach(WEST, world_start("--paused"));
    close_zone(EAST, SIGTERM);
    must("cp -R . ../north");
    zone_enter("north");
    attach(NORTH, world_start("--paused"));
    drain(NORTH);
    must("svcctl step");
    ASSERT_NOTES("ping2@1 ping1@1 ");
    close_all();
}
END_TEST

START_TEST(a_world_keeps_its_name_while_it_has_a_backlog)
{
    open_both("", "");
    must("svcctl emit Ping --world east");
    ASSERT_HAS(client_refused(client_on_socket(), "join", "{'world':'west'}"), "a bridge already");
    close_zone(WEST, SIGTERM);
    int pid = world_start("--paused");
    ASSERT_HAS(text_in(first_world(), "waiting"), "no bridge is running");
    ASSERT_HAS(client_refused(client_on_socket(), "join", "{'world':'north'}"),
               "cannot become north");
    world_stop(pid);
    close_all();
}
END_TEST

static struct client *log_in(const struct zone *z, const char *token)
{
    zone_enter(z->name);
    struct client *c = client_on_gateway(gateway_port());
    client_ask(c, "login", xasprintf("{'token':'%s'}", token));
    WAIT_UNTIL(client_pump(c) && (c->close_code || json_object_size(c->responses)));
    return c;
}

static void await_move(struct client *c, const struct zone *to)
{
    WAIT_UNTIL(shuttle() && client_pump(c) && c->close_code);
    zone_enter(to->name);
    ck_assert_int_eq(c->close_code, CLOSE_MOVED);
    ck_assert_str_eq(c->close_reason, xasprintf("ws://127.0.0.1:%d/ws", gateway_port()));
}

static int64_t entity_of(struct client *c)
{
    return number_in(json_array_get(json_object_get(c->responses, "1"), 3), "entity");
}

START_TEST(a_player_follows_its_entity)
{
    for (struct zone *z = WEST; z <= EAST; z++) {
        zone_enter(z->name);
        put("w/odd.schema", "%s", z == WEST ? "[Component Odd]\n" : "");
        attach(z, start_host("", ""));
    }
    zone_enter("west");
    const char *token = text_in(ctl("token create --player ann"), "token"),
               *lost = text_in(ctl("token create --player ann"), "token");
    struct client *c = log_in(WEST, token);
    must("svcctl set %ld Health.hp=77 Odd && svcctl send %ld --to east", entity_of(c),
         entity_of(c));
    ASSERT_HAS(json_dumps(log_in(WEST, token)->responses, 0), "on the way");
    WAIT_UNTIL(shuttle() && client_pump(c) && c->close_code);
    ck_assert_int_eq(c->close_code, CLOSE_GONE);

    c = log_in(WEST, token);
    must("svcctl remove %ld Odd && svcctl send %ld --to east", entity_of(c), entity_of(c));
    await_move(c, EAST);
    await_move(log_in(WEST, token), EAST);
    c = log_in(EAST, token);
    ck_assert_int_eq(query_number("SELECT hp FROM Health WHERE entity = %ld", entity_of(c)), 77);
    must("svcctl token revoke %s", lost);
    zone_enter("west");
    ASSERT_FAILS(1, "ann has moved to the world east", "svcctl token revoke --player ann");

    zone_enter("east");
    must("svcctl send %ld --to west", entity_of(c));
    await_move(c, WEST);
    ASSERT_HAS(json_dumps(log_in(WEST, lost)->responses, 0), "revoked");
    c = log_in(WEST, token);
    ck_assert_int_eq(query_number("SELECT hp FROM Health WHERE entity = %ld", entity_of(c)), 77);
    close_all();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, events_go_to_one_world_or_to_all_others);
    tcase_add_test(tests, events_arrive_once_and_in_order_over_a_bad_bridge);
    tcase_add_test(tests, nothing_leaves_before_it_is_saved_or_from_a_failed_turn);
    tcase_add_test(tests, a_group_keeps_its_references_and_maps_fields_by_name);
    tcase_add_loop_test(tests, tasks_timers_and_waits_go_along, 0, 2);
    ADD_ROWS(tests, what_cannot_be_taken_comes_back, refusals);
    tcase_add_test(tests, an_event_that_comes_back_is_a_dead_letter);
    tcase_add_test(tests, a_backlog_is_bounded_and_shown);
    tcase_add_test(tests, returns_in_both_directions_do_not_wait_for_each_other);
    tcase_add_test(tests, what_no_longer_fits_at_home_waits);
    tcase_add_test(tests, a_receiver_that_cannot_save_says_so);
    tcase_add_test(tests, a_world_whose_ids_are_behind_is_still_heard);
    tcase_add_test(tests, what_was_sent_to_its_own_name_before_it_had_one_arrives);
    tcase_add_test(tests, what_is_too_large_is_refused);
    tcase_add_test(tests, a_full_inbox_holds_the_sender_back);
    tcase_add_test(tests, a_mistyped_world_gives_everything_back);
    tcase_add_loop_test(tests, a_world_that_begins_anew_is_heard_and_told, 0, 2);
    tcase_add_test(tests, a_parcel_from_before_a_restore_is_not_taken);
    tcase_add_test(tests, a_world_that_is_renamed_gets_what_waited_for_its_new_name);
    tcase_add_test(tests, a_world_keeps_its_name_while_it_has_a_backlog);
    tcase_add_test(tests, a_player_follows_its_entity);
}
