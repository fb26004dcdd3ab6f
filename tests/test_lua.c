/* Lua modules. test_isolation.c has their failed turns. */
#include "suite.h"

static int start_tour(void)
{
    must("cd \"$SOURCE/tests/modules\" && cat test.schema events.schema >\"$OLDPWD/w/a.schema\" && "
         "cat tour.lua >\"$OLDPWD/w/tour.lua\"");
    put("w/lib/more.lua", "\xef\xbb\xbfreturn 'more'\r\n");
    put("w/a.conf", "[A b]\nkey=1, two\n");
    put("w/world.conf", "[World]\nTickRate=4\n");
    put("w/tour.service",
        "[Service]\nModule=tour.lua\nAutoStart=yes\nAssets=a.conf\nRestartSec=0\nWatchdogSec=20s\n"
        "Writes=Count Fixed Mark Label Extra Tally Notes Spot\n[Config]\nB=no\nC=1min 30s\n");
    return world_start("--paused");
}

static const char *const parts[] = { "fields", "columns", "lookups", "events",
                                     "tasks",  "jobs",    "sql",     "settings" };

START_TEST(a_part_of_the_api_works)
{
    int pid = start_tour();
    must("svcctl emit Do op=%s && svcctl step 40", parts[_i]);
    ck_assert_str_eq(unit_error("tour"), "");
    ck_assert_str_eq(json_string_value(query("SELECT text FROM Notes")), parts[_i]);
    ck_assert_int_eq(number_in(ctl("status"), "tasks_and_timers"), 0);
    ck_assert_str_eq(text_in(ctl("call Ping text=hi"), "reply"), "hi");
    world_stop(pid);
}
END_TEST

static char *place_of(const char *script, const char *comment)
{
    return xasprintf("%s:%s", script,
                     must("grep -n '%s' \"$SOURCE/tests/modules/%s\" | cut -d: -f1 | tr -d '\\n'",
                          comment, script));
}

START_TEST(coroutines_end_with_their_worker_and_scripts_stay_as_they_were)
{
    int pid = start_tour();
    must("svcctl emit Do op=forever && svcctl step 2 && echo 'not Lua' >w/lib/more.lua");
    ck_assert_int_eq(number_in(ctl("status"), "tasks_and_timers"), 1);
    ASSERT_FAILS(1, "lib/more.lua:2: '=' expected",
                 "echo >w/lib/more.lua && echo 'no Lua' >>w/lib/more.lua && svcctl reload tour");
    must("svcctl emit Do op=wrong && svcctl step 4");
    ck_assert_int_eq(unit_number("tour", "restarts"), 1);
    ASSERT_HAS(must("svcctl status tour"), place_of("tour.lua", "line in the coroutine"));
    ck_assert_int_eq(number_in(ctl("status"), "tasks_and_timers"), 0);
    ck_assert_int_eq(query_number("SELECT pings FROM Notes"), 2);
    world_stop(pid);
}
END_TEST

START_TEST(an_event_whose_coroutine_fails_at_once_becomes_a_dead_letter)
{
    int pid = start_tour();
    must("svcctl emit Do op=poison && svcctl step 5 && svcctl is-active tour");
    ASSERT_HAS(must("svcctl dead-letters"), "at once");
    world_stop(pid);
}
END_TEST

static const char *const traced[][2] = { { "error", "line of the error" },
                                         { "long-text", "line of the mistake" } };

START_TEST(an_error_shows_its_file_and_line_even_from_compiled_code)
{
    put_test_schema();
    put("w/counter.service",
        "[Service]\nModule=%s/tests/modules/counter.lua\nWrites=Count Tally Label "
        "Extra\nRestart=no\n"
        "[Config]\nCrime=%s\nAt=1\nRows=10",
        SOURCE_DIR, traced[_i][0]);
    int pid = world_start("--paused");
    must("svcctl spawn --prefab counter --count 10 && svcctl start counter && svcctl step");
    WAIT_UNTIL(unit_is("counter", "down"));
    ASSERT_HAS(unit_error("counter"), place_of("counter.lua", traced[_i][1]));
    ASSERT_HAS(must("svcctl logs counter | grep -c '  at .*counter.lua:'"), _i ? "2" : "3");
    world_stop(pid);
}
END_TEST

static const char *const wrong_scripts[][2] = {
    { "x = = 1", "x.lua:2: unexpected symbol" },
    { "function wd.tunr() end", "x.lua:2: wd.tunr is no hook; they are populate" },
    { "wd.spwan 'Count'", "x.lua:2: there is no wd.spwan" },
    { "wd.spawn 'Count'", "x.lua:2: wd.spawn cannot be called from the script's top level" },
    { "require 'absent'", "there is no absent.lua beside the module" },
    { "wd.system('s', { wd.read 'Cuont.value' }, print)",
      "x.lua:2: no schema declares \"Cuont\"; did you mean" },
    { "wd.system('s', { wd.write 'Fixed.value' }, print)", "add Writes=Fixed" },
    { "wd.system('s', { wd.read 'Count' }, print)", "\"Count\" is not like \"Crop.growth\"" },
    { "wd.system('s', { 'Count.value' }, print)", "term 1 is not like" },
    { "wd.each(print)", "give what wd.system or wd.pass returned" },
    { "wd.watch()", "x.lua:2: a name is needed here, not nil" },
    { "wd.get(1.5, 'Count')", "x.lua:2: an entity is needed here, not 1.5" },
    { "function wd.tick() end", "the script has replaced wd.tick" },
    { "error {}", "x.lua:2: an error that is not a string" },
    { "require('worldd.async').sleep(1)", "only code that async.spawn started can wait" },
};

START_TEST(a_wrong_script_is_named_and_deinit_still_runs)
{
    put_test_schema();
    put("w/x.service", "[Service]\nModule=x.lua\nWrites=Count\n");
    int pid = world_start("--paused");
    for (size_t i = 0; i < COUNT(wrong_scripts); i++) {
        put("w/x.lua",
            "local wd = require 'worldd' function wd.deinit() io.open('ended', 'w') end\n%s",
            wrong_scripts[i][0]);
        ASSERT_FAILS(1, wrong_scripts[i][1], "svcctl start x");
    }
    WAIT_UNTIL(run("test -e w/ended").status == 0);
    ASSERT_FAILS(1, "UTF-16", "echo 'x = 1' | iconv -t UTF-16 >w/x.lua && svcctl start x");
    world_stop(pid);
}
END_TEST

START_TEST(the_swarm_in_lua_has_the_baselines_sums)
{
    must("svcctl init w --example swarm");
    int pid = world_start("--paused --set swarm.Module=swarm.lua --set swarm.Count=20000 --set "
                          "swarm.WatchdogSec=20s");
    must("svcctl step 700");
    ck_assert(swarm_matches_baseline(20000));
    world_stop(pid);
}
END_TEST

/* Lua has math.random, and its enums are strings. */
START_TEST(lua_has_every_function_of_the_header)
{
    ck_assert_str_eq(
        must("cd \"$SOURCE/src\" && grep -oP '^WD_API.*?\\K\\bwd_\\w+(?=\\()' sdk/worldd.h | "
             "grep -vE "
             "'_(provision|populate|up|turn|gap|down|deinit|random_bits|enum|cell|declare_.*|field_"
             "set_text)$' | "
             "while read -r name; do cat lua/worldd.lua lua/worldd/*.lua worker/natives.c | grep "
             "-qw $name || echo $name; done"),
        "");
}
END_TEST

START_TEST(an_element_of_an_array_is_set_alone_and_any_key_is_found)
{
    put("w/a.schema", "[Component C]\nnames=string(7)[3]\nkey=u64 index\n");
    put("w/a.service", "[Service]\nModule=a.lua\nAutoStart=yes\nWrites=C\n");
    put("w/a.lua", "%s",
        "local wd = require 'worldd'\nfunction wd.populate()\n"
        "local a, b = wd.spawn 'C', wd.spawn 'C'\n"
        "wd.set(b, 'C.names', { 'x', 'y', 'z' })\n"
        "wd.set(a, 'C.names', { 'a b', '', 'c' })\n"
        "wd.set(b, 'C.key', 0xf000000000000001ULL)\n"
        "for _, e in ipairs { a, wd.find('C.key', wd.get(b, 'C.key'))[1] } do\n"
        "print('<' .. table.concat(wd.get(e, 'C.names'), '/') .. '>') end end");
    const char *log = must("worldd --units w --ticks 1 2>&1");
    ASSERT_HAS(log, "<a b//c>");
    ASSERT_HAS(log, "<x/y/z>");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, an_element_of_an_array_is_set_alone_and_any_key_is_found);
    ADD_ROWS(tests, a_part_of_the_api_works, parts);
    tcase_add_test(tests, coroutines_end_with_their_worker_and_scripts_stay_as_they_were);
    tcase_add_test(tests, an_event_whose_coroutine_fails_at_once_becomes_a_dead_letter);
    ADD_ROWS(tests, an_error_shows_its_file_and_line_even_from_compiled_code, traced);
    tcase_add_test(tests, a_wrong_script_is_named_and_deinit_still_runs);
    tcase_add_test(tests, the_swarm_in_lua_has_the_baselines_sums);
    tcase_add_test(tests, lua_has_every_function_of_the_header);
}
