/* Subscriptions, on the daemon's socket. */
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "players.h"

static void change_at_random(struct client *c, uint64_t *seed, int64_t **entities, int64_t anchor)
{
    ck_assert_ptr_nonnull(*entities);
    size_t pick = random_below(seed, arrlenu(*entities));
    int64_t e = (*entities)[pick];
    long x = (long)random_below(seed, 200) - 100, y = (long)random_below(seed, 200) - 100;
    switch (random_below(seed, 8)) {
    case 0:
        if (e != anchor) {
            client_ask(c, "despawn", xasprintf("{'entities':[%ld]}", e));
            json_t *made = client_call(c, "spawn", "{'prefab':'thing'}");
            (*entities)[pick] =
                json_integer_value(json_array_get(json_object_get(made, "entities"), 0));
        }
        break;
    case 1:
        client_ask(
            c, "remove",
            xasprintf("{'entity':%ld,'components':['%s']}", e, x % 2 ? "Health" : "Position"));
        break;
    case 2:
        client_ask(c, "set",
                   xasprintf("{'entity':%ld,'components':{'Health':{'hp':%ld}}}", e, x % 3));
        break;
    case 3:
        client_ask(
            c, "set",
            xasprintf("{'entity':%ld,'components':{'Place':{'room':'r%ld'}}}", e, labs(x) % 3));
        break;
    case 4:
        client_ask(c, "set", xasprintf("{'entity':'world','components':{'News':{'day':%ld}}}", x));
        break;
    default:
        client_ask(c, "set",
                   xasprintf("{'entity':%ld,'components':{'Position':{'x':%ld,'y':%ld}}}",
                             x % 5 ? e : anchor, x, y));
    }
}

#define AND_HEALTHS(where) \
    POSITIONS " WHERE " where " UNION ALL " HEALTHS \
              " WHERE entity IN (SELECT entity FROM Position WHERE " where ")"

START_TEST(copies_equal_the_world)
{
    uint64_t seed = 9;
    int64_t *entities = nullptr;
    int pid = start_host(nullptr, "--paused");
    struct client *c = client_on_socket();
    json_t *made = json_object_get(ctl("spawn --prefab thing --count 2500"), "entities");
    for (size_t i = 0; i < 2500; i += 25)
        arrput(entities, json_integer_value(json_array_get(made, i)));
    must("svcctl emit Hurt; svcctl step");
    struct {
        const char *filter, *sql;
    } views[] = {
        { "'components':['Position','Health']",
          POSITIONS " WHERE entity IN (SELECT entity FROM Health) UNION ALL " HEALTHS
                    " WHERE entity IN (SELECT entity FROM Position)" },
        { "'optional':['Health','News','position']", POSITIONS
          " UNION ALL " HEALTHS " UNION ALL SELECT 0, 'News', json_object('day', day) FROM News" },
        { "'components':['Health'],'where':{'Place.room':'r1'}",
          HEALTHS " WHERE entity IN (SELECT entity FROM Place WHERE room = 'r1')" },
        { "'components':['Position'],'optional':['Health'],'near':{'x':50,'y':50,'radius':60}",
          AND_HEALTHS("(x - 50) * (x - 50) + (y - 50) * (y - 50) <= 3600") },
        { xasprintf("'components':['Position'],'near':{'entity':%ld,'radius':40}", entities[0]),
          xasprintf(POSITIONS ", (SELECT x ax, y ay FROM Position WHERE entity = %ld) "
                              "WHERE (x - ax) * (x - ax) + (y - ay) * (y - ay) <= 1600",
                    entities[0]) },
        { "'components':['Position'],'where':{'Place.room':'r0'},'near':{'x':0,'y':0,'radius':80}",
          POSITIONS " WHERE x * x + y * y <= 6400 AND entity IN (SELECT entity FROM Place WHERE "
                    "room = 'r0')" },
    };
    /* With many of them, areas are found by the grid. */
    json_t *copies[COUNT(views)];
    for (int repeat = 0; repeat < (_i ? 5 : 1); repeat++)
        for (size_t i = 0; i < COUNT(views); i++)
            copies[i] = client_subscribe(c, "{%s,'rate':100}", views[i].filter);
    for (int round = 0; round < 12; round++) {
        for (int n = 0; n < 40; n++)
            change_at_random(c, &seed, &entities, entities[0]);
        client_call(c, "save", "{}");
        for (size_t i = 0; i < COUNT(views); i++)
            await_copy(c, copies[i], views[i].sql);
    }
    world_stop(pid);
}
END_TEST

START_TEST(an_update_has_only_what_changed)
{
    int pid = start_host(nullptr, "--paused");
    struct client *c = client_on_socket();
    must("svcctl spawn --prefab thing --count 3000");
    json_t *copy = client_subscribe(c, "{'components':['Position','Health']}");
    await_copy(c, copy, POSITIONS " UNION ALL " HEALTHS);
    must("svcctl set 2000 Health.hp=7 Position.x=0");
    struct inbox inbox = { .limit = MIB };
    struct frame frame = {};
    struct error err;
    ASSERT_OK(inbox_receive(&inbox, c->fd, &frame, &err), err);
    msgpack_object update = object_at(object_at(frame.root, 2), 0);
    msgpack_object row = object_at(object_get(update, "change"), 0);
    ck_assert_uint_eq(object_count(object_get(update, "change")), 1);
    ck_assert_uint_eq(object_count(row), 3);
    ck_assert_uint_eq(object_uint(object_at(row, 0)), 2000);
    ck_assert_uint_eq(object_uint(object_at(object_at(row, 2), 0)), 7);
    client_call(c, "unsubscribe", "{'subscription':1}");
    ck_assert_int_eq(number_in(ctl("status"), "subscriptions"), 0);
    world_stop(pid);
}
END_TEST

START_TEST(a_slow_reader_gets_the_latest_and_one_that_never_reads_is_dropped)
{
    int pid = start_host(nullptr, "--set host.Restless=yes");
    struct client *slow = client_on_socket(), *deaf = client_on_socket();
    must("svcctl spawn --prefab thing --count 30000");
    client_ask(deaf, "subscribe", "{'components':['Health'],'rate':1000}");
    json_t *copy = client_subscribe(slow, "{'components':['Health'],'rate':1000}");
    int64_t from = world_tick();
    WAIT_UNTIL(world_tick() > from + 120);
    must("svcctl pause");
    await_copy(slow, copy, HEALTHS);
    ck_assert_uint_lt(slow->updates, 10);
    WAIT_UNTIL(poll(&(struct pollfd){ deaf->fd, 0, 0 }, 1, 1000) > 0);
    ASSERT_HAS(must("svcctl logs"), "dropping a subscriber that has read nothing");
    ck_assert_int_eq(number_in(ctl("status"), "subscriptions"), 1);
    world_stop(pid);
}
END_TEST

START_TEST(a_change_between_the_parts_of_an_update_is_sent)
{
    int pid = start_host(nullptr, "--paused");
    struct client *c = client_on_socket();
    must("svcctl spawn Health --count 150000");
    client_ask(c, "subscribe", "{'components':['Health']}");
    WAIT_UNTIL(poll(&(struct pollfd){ c->fd, POLLIN, 0 }, 1, 1000) > 0);
    must("svcctl status && svcctl set 1024 Health.hp=7");
    WAIT_UNTIL(client_pump(c) && c->updates == 2);
    ck_assert_str_eq(
        json_dumps(json_object_get(json_object_get(c->copies, "1"), "1024"), JSON_COMPACT),
        "{\"Health\":{\"hp\":7}}");
    world_stop(pid);
}
END_TEST

START_TEST(a_subscriber_may_vanish_in_the_middle_of_a_sweep)
{
    int pid = start_host(nullptr, "--paused");
    struct client *c = client_on_socket();
    for (int i = 0; i < 3; i++)
        client_ask(c, "subscribe", "{'components':['Health'],'rate':1000}");
    WAIT_UNTIL(number_in(ctl("status"), "subscriptions") == 3);
    kill(pid, SIGSTOP);
    client_ask(c, "spawn", "{'prefab':'thing','count':30000}");
    close(c->fd);
    kill(pid, SIGCONT);
    WAIT_UNTIL(number_in(ctl("status"), "subscriptions") == 0);
    world_stop(pid);
}
END_TEST

START_TEST(subscriptions_follow_a_change_of_schema)
{
    int pid = start_host(nullptr, "");
    struct client *c = client_on_socket();
    must("svcctl spawn --prefab thing --count 3 Eyes");
    json_t *copy = client_subscribe(c, "{'components':['Health'],'near':{'x':0,'y':0,'radius':1}}");
    client_subscribe(c, "{'components':['Eyes']}");
    must("sed -i 's/^hp=i32/&\\nmost=i8 default=9/; s/Component Eyes/Component Sight was=Eyes/' "
         "w/players.schema && svcctl daemon-reload");
    await_copy(c, copy, "SELECT entity, 'Health', json_object('hp', hp, 'most', 9) FROM Health");
    WAIT_UNTIL(client_pump(c) && json_array_size(c->notices));
    ck_assert_int_eq(number_in(json_array_get(c->notices, 0), "subscription"), 2);
    ASSERT_HAS(text_in(json_array_get(c->notices, 0), "reason"), "Eyes");
    world_stop(pid);
}
END_TEST

START_TEST(a_wrong_filter_is_named)
{
    static const char *const cases[][2] = {
        { "{'components':['Helth']}", "did you mean \"Health\"" },
        { "{'components':'Health'}", "components must be an array" },
        { "{'optional':['Walk']}", "\"Walk\" is not a component or resource" },
        { "{'where':{'Health.hp':1}}", "Health.hp has no index" },
        { "{'where':{'Purse.gold':'much'}}", "where: " },
        { "{'where':[]}", "must map one field" },
        { "{'near':{'x':1,'radius':2}}", "near: it takes a radius" },
        { "{'near':{'x':1,'y':1,'radius':-2}}", "near: it takes a radius" },
        { "{'near':{'x':1,'y':1,'radius':2,'position':['Health.hp','Health.hp']}}", "f32 or f64" },
        { "{'rate':0}", "rate must be a whole number from 1 to 1000" },
    };
    int pid = start_host(nullptr, "");
    struct client *c = client_on_socket();
    for (size_t i = 0; i < COUNT(cases); i++)
        ASSERT_HAS(client_refused(c, "subscribe", "%s", cases[i][0]), cases[i][1]);
    for (int i = 0; i < 64; i++)
        client_ask(c, "subscribe", "{}");
    ASSERT_HAS(client_refused(c, "subscribe", "{}"), "at most 64 subscriptions");
    ASSERT_HAS(client_refused(c, "unsubscribe", "{'subscription':99}"), "no subscription 99");
    world_stop(pid);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, copies_equal_the_world, 0, 2);
    tcase_add_test(tests, an_update_has_only_what_changed);
    tcase_add_test(tests, a_slow_reader_gets_the_latest_and_one_that_never_reads_is_dropped);
    tcase_add_test(tests, a_change_between_the_parts_of_an_update_is_sent);
    tcase_add_test(tests, a_subscriber_may_vanish_in_the_middle_of_a_sweep);
    tcase_add_test(tests, subscriptions_follow_a_change_of_schema);
    tcase_add_test(tests, a_wrong_filter_is_named);
}
