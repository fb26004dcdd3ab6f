/* Indexes, grids and change queries, and the example of docs/events.md. */
#include "suite.h"

START_TEST(lookups_match_a_scan_through_failed_turns_and_commands)
{
    must("cat \"$SOURCE/tests/modules/events.schema\" >w/events.schema");
    put_unit("finder", "finder",
             xasprintf("Writes=Spot Flag Checks\nAutoStart=yes\nRestartSec=0\nWatchdogSec=20s\n"
                       "[Unit]\nStartLimitBurst=100\n[Config]\nCell=%s",
                       (const char *[]){ "8", "0.7", "500" }[_i]));
    int pid = world_start("--paused --seed %d", _i + 1);
    must("svcctl step 30 && svcctl spawn --count 1500 Spot.team=3 Spot.name=n7 Spot.x=2");
    must("svcctl step 20");
    must("svcctl set %ld Spot.team=5 Spot.x=-40 && svcctl step 15",
         query_number("SELECT min(entity) FROM Spot"));
    ASSERT_LACKS(slurp("log", nullptr), "MISMATCH");
    ck_assert_int_eq(query_number("SELECT turns FROM Checks"), 60);
    ck_assert_int_gt(query_number("SELECT hits FROM Checks"), 10000);
    world_stop(pid);
}
END_TEST

static void build_module(const char *name)
{
    must("cc -Wall -Wextra -Werror -shared -fPIC -I\"$SOURCE/src/sdk\" w/%s.c -o w/%s.so", name,
         name);
}

START_TEST(change_queries_see_each_change_once_even_from_while_the_service_was_down)
{
    must("cat \"$SOURCE/tests/modules/events.schema\" >w/events.schema");
    put("w/eye.service", "[Service]\nModule=eye.so\nWrites=Checks\nAutoStart=yes\n");
    put("w/eye.c", "%s",
        "#include <worldd.h>\n"
        "WD_FIELDS(WD_WRITE(int64_t, Checks, hits));\n"
        "#define HITS *wd_edit(w, WD_WORLD, Checks, hits)\n"
        "WD_PASS(added, WD_ADDED(Spot)) { HITS += 100 * rows.count; }\n"
        "WD_PASS(changed, WD_CHANGED(Spot)) { HITS += 10 * rows.count; }\n"
        "void wd_turn(wd *w) { HITS += (int64_t)wd_removed(w, \"Spot\", NULL, 0); }\n"
        "static void pong(wd *w, const wd_event *ping) { wd_reply(w, ping, 1); }\n"
        "void wd_provision(wd *w) {\n"
        "    wd_on(w, \"Ping\", pong);\n"
        "    wd_watch(w, \"Spot\"); wd_each(w, &added); wd_each(w, &changed);\n"
        "}\n");
    build_module("eye");
    static const struct {
        const char *script;
        int hits;
    } rounds[] = {
        { "svcctl spawn Spot --count 3 >ids", 330 },
        { "true", 0 },
        { "svcctl set $1 Spot.x=1 && svcctl set $1 Spot.x=2", 10 },
        { "svcctl set $1 Spot.x=2", 0 },
        { "svcctl stop eye && svcctl set $2 Spot.y=1 && svcctl remove $1 Spot && svcctl step 2 &&"
          "svcctl start eye",
          11 },
        { "svcctl set $1 Spot && svcctl despawn $3", 111 },
        { "svcctl spawn Spot && svcctl call Ping && svcctl restart eye", 110 },
    };
    int pid = world_start("--paused");
    for (size_t i = 0; i < COUNT(rounds); i++) {
        must("touch ids; set -- $(cat ids); svcctl set world Checks.hits=0 && %s && svcctl step 3",
             rounds[i].script);
        ck_assert_int_eq(query_number("SELECT hits FROM Checks"), rounds[i].hits);
    }
    world_stop(pid);
}
END_TEST

START_TEST(a_pass_over_changes_cannot_be_resumed)
{
    must("cat \"$SOURCE/tests/modules/events.schema\" >w/events.schema");
    put("w/eye.service", "[Service]\nModule=eye.so\nAutoStart=yes\nRestart=no\n");
    put("w/eye.c", "%s",
        "#include <worldd.h>\n"
        "WD_PASS(added, WD_ADDED(Spot)) { wd_log(w, \"%d\", rows.count); }\n"
        "void wd_turn(wd *w) { wd_resume(w, &added); }\n");
    build_module("eye");
    int pid = world_start("--paused");
    must("svcctl step");
    ASSERT_HAS(unit_error("eye"), "eye.c:2: a change lasts one turn");
    world_stop(pid);
}
END_TEST

START_TEST(the_manuals_inn_runs)
{
    must("awk '/^```$/ { to = \"\" } to { print >to } /^```c$/ { to = \"w/inn.c\" }"
         "/^```ini$/ { to = n++ ? \"w/inn.service\" : \"w/inn.schema\" }' "
         "\"$SOURCE/docs/events.md\"");
    put("w/world.conf", "[World]\nTickRate=1\n");
    build_module("inn");
    int pid = world_start("--paused");
    int64_t ada = number_in(ctl("call Arrive name=Ada x=20"), "reply");
    ASSERT_FAILS(1, "Ada is here already", "svcctl call Arrive name=Ada");
    ck_assert_int_eq(number_in(ctl("call Near x=22"), "reply"), ada);
    ck_assert_int_eq(number_in(ctl("call Near x=2"), "reply"), 0);
    must("svcctl step 3 && svcctl emit Order --to %ld --name bar mugs=2 && svcctl step 3600", ada);
    ck_assert_int_eq(query_number("SELECT mugs FROM Guest"), 3);
    must("svcctl despawn %ld && svcctl step 2", ada);
    WAIT_UNTIL(strstr(must("svcctl logs inn"), "1 gone"));
    world_stop(pid);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, lookups_match_a_scan_through_failed_turns_and_commands, 0, 3);
    tcase_add_test(tests, change_queries_see_each_change_once_even_from_while_the_service_was_down);
    tcase_add_test(tests, a_pass_over_changes_cannot_be_resumed);
    tcase_add_test(tests, the_manuals_inn_runs);
}
