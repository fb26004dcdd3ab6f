/* From an idea to results: svcctl new, the tutorial, --watch and batch runs. */
#include "suite.h"

/* C, and then Lua. */
enum { LANGUAGES = 2 };

START_TEST(a_new_service_runs)
{
    put("w/world.conf", "[World]\n");
    int pid = world_start("--paused");
    must("svcctl new my-x %s && svcctl daemon-reload && svcctl start my-x && svcctl step 400",
         _i ? "--lua && test -s w/.luarc.json" : "&& make -s -C w CFLAGS='-Wall -Wextra -Werror'");
    WAIT_UNTIL(strstr(must("svcctl logs my-x"), "a mote fades"));
    must("svcctl get $(svcctl call MyXAdd height=3)");
    ASSERT_FAILS(1, "nothing is overwritten", "svcctl new my-x --units w");
    ASSERT_FAILS(1, "has a MyXMote already", "svcctl new my_x --units w");
    ASSERT_FAILS(2, "starts with a letter", "svcctl new ../x --units w");
    world_stop(pid);
}
END_TEST

/* Each block after a line that ends with `NAME`: goes into that file. */
START_TEST(the_tutorial_runs)
{
    must("cd w && awk '/^```$/ { on = 0 } on { print >to } /^```[a-z]/ { on = to != \"\" && named; "
         "named = 0 } "
         "match($0, /`[a-z.]+`:$/) { to = substr($0, RSTART + 1, RLENGTH - 3); named = 1 }' "
         "\"$SOURCE/docs/tutorial.md\"");
    must(_i ? "sed -i s/orchard.so/orchard.lua/ w/orchard.service"
            : "cp \"$BUILD/templates/world.mk\" w/Makefile && make -s -C w CFLAGS='-Wall -Wextra "
              "-Werror'");
    int pid = world_start("--paused");
    ASSERT_FAILS(1, "a tree needs a name", "svcctl call Plant");
    must("svcctl call Plant name=Bramley && svcctl step 1210 && svcctl restart orchard && svcctl "
         "step 600");
    ck_assert_str_eq(must("svcctl sql --csv 'SELECT tree, count(*), sum(apples) FROM basket'"),
                     "tree,count(*),sum(apples)\nBramley,3,15\n");
    world_stop(pid);
}
END_TEST

static void save_by_renaming(const char *name, const char *text)
{
    put("w/.swap", "%s\n", text);
    must("mv w/.swap w/%s", name);
}

static bool answers(const char *reply)
{
    return same(run("svcctl call Ask").out, reply);
}

static size_t times_logged(const char *text)
{
    size_t count = 0;
    for (const char *at = slurp("log", nullptr); (at = strstr(at, text)); at++)
        count++;
    return count;
}

#define SCRIPT(reply) \
    "local wd = require 'worldd' local a = " reply " wd.on('Ask', function(e) wd.reply(e, a) end)"

START_TEST(watch_reloads_what_is_saved_and_survives_a_broken_edit)
{
    put("w/a.schema", "[Event Ask]\n");
    put("w/x.service", "[Service]\nModule=x.lua\nAutoStart=yes\nAssets=data\n");
    put("w/data/a", "asset");
    put("w/x.lua", "broken from the start");
    put("w/other.service", "[Service]\nModule=other.lua\nAutoStart=yes\n");
    put("w/other.lua", "%s", "");
    int pid = world_start("--watch");
    int64_t other = unit_number("other", "pid");
    save_by_renaming("x.lua", SCRIPT("1"));
    WAIT_UNTIL(answers("1\n"));
    save_by_renaming("x.lua", "\n\nx = = 1");
    WAIT_UNTIL(times_logged("x.lua:3:"));
    ck_assert(answers("1\n"));
    save_by_renaming("x.lua", "print 'stuck' while true do end");
    WAIT_UNTIL(times_logged("stuck"));
    put("w/x.lua", SCRIPT("wd.asset 'data/a' .. wd.config_text('A', '')"));
    WAIT_UNTIL(answers("asset\n"));
    put("w/data/a", "edited");
    WAIT_UNTIL(answers("edited\n"));
    put("w/x.service.d/a.conf", "[Config]\nA=!\n");
    WAIT_UNTIL(answers("edited!\n"));
    put("w/lib/a.lua", "return 5");
    save_by_renaming("x.lua", SCRIPT("require 'lib.a'"));
    WAIT_UNTIL(answers("5\n"));
    put("w/lib/a.lua", "return 6");
    WAIT_UNTIL(answers("6\n"));
    ck_assert_int_eq(unit_number("other", "pid"), other);
    save_by_renaming("a.schema", "[Event Ask]\n[Compnent New]");
    WAIT_UNTIL(times_logged("a.schema:2:"));
    save_by_renaming("a.schema", "[Event Ask]\n[Component New]");
    WAIT_UNTIL(run("svcctl spawn New").status == 0);
    ck_assert(answers("6\n"));
    world_stop(pid);
}
END_TEST

START_TEST(watch_reloads_a_rebuilt_module)
{
    must("svcctl new x --units w && make -s -C w");
    int pid = world_start("--watch --set x.AutoStart=yes");
    must("sed -i 's/wd_reply(w, order, mote)/wd_reply(w, order, 42)/' w/x.c && make -s -B -C w");
    WAIT_UNTIL(same(must("svcctl call XAdd"), "42\n"));
    world_stop(pid);
}
END_TEST

static const char *hash_of_run(int run)
{
    return text_in(ctl("hash --state %d", run), "hash");
}

START_TEST(ten_runs_side_by_side_with_one_seed_give_one_hash)
{
    must("svcctl init w --example segregation && seq 0 10 | xargs -P 11 -I{} sh -c "
         "'worldd --units w --state {} --seed $(({} / 10 + 1)) --ticks 5 --set "
         "schelling.Agents=20000 --set schelling.WatchdogSec=1min'");
    for (int run = 1; run < 10; run++)
        ck_assert_str_eq(hash_of_run(run), hash_of_run(0));
    ck_assert_str_ne(hash_of_run(10), hash_of_run(0));
}
END_TEST

/* Those who want 30% alike end up with about 75%; those who want none stay mixed. */
START_TEST(the_manuals_sweep_finds_schellings_result)
{
    must("awk '/^```$/ { on = 0 } on; /^```sh$/ { on = !blocks++ }' \"$SOURCE/docs/batch.md\" | sh "
         "-e");
    ck_assert_str_eq(must("awk -F, 'NR > 1 { low = $1 ? 0.72 : 0.49; good += $4 > low && $4 < low "
                          "+ 0.06 && $3 < 100 } "
                          "END { print $1, NR, good }' sweep.csv"),
                     "0.3 9 8\n");
}
END_TEST

START_TEST(a_service_ends_a_batch_run_and_pauses_any_other)
{
    put("w/x.service", "[Service]\nModule=x.lua\nAutoStart=yes\n");
    put("w/x.lua", "local wd = require 'worldd' function wd.turn() if wd.tick() %% 7 == 0 then "
                   "wd.end_run() end end");
    must("worldd --units w --ticks 100");
    int pid = world_start("%s", "");
    WAIT_UNTIL(json_is_true(json_object_get(ctl("status"), "paused")));
    ck_assert_int_eq(world_tick(), 14);
    ck_assert_int_eq(number_in(ctl("step 3"), "tick"), 17);
    ck_assert_int_eq(number_in(ctl("step 100"), "tick"), 21);
    world_stop(pid);
    put("w/x.lua", "require('worldd').turn = function() error 'no' end");
    ASSERT_FAILS(1, "x.lua:1:", "worldd --units w --ticks infinity");
}
END_TEST

START_TEST(a_terminal_gets_a_progress_bar)
{
    put("w/world.conf", "[World]\n");
    int pid = launch("exec script -qfec 'echo $$ >pid; exec worldd --units w --ticks "
                     "100000000000000' screen >/dev/null </dev/null");
    WAIT_UNTIL(run("grep -q 'Ticking \\[' screen").status == 0);
    must("kill $(cat pid)");
    ck_assert_int_eq(reap(pid), 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_new_service_runs, 0, LANGUAGES);
    tcase_add_loop_test(tests, the_tutorial_runs, 0, LANGUAGES);
    tcase_add_test(tests, watch_reloads_what_is_saved_and_survives_a_broken_edit);
    tcase_add_test(tests, watch_reloads_a_rebuilt_module);
    tcase_add_test(tests, ten_runs_side_by_side_with_one_seed_give_one_hash);
    tcase_add_test(tests, the_manuals_sweep_finds_schellings_result);
    tcase_add_test(tests, a_service_ends_a_batch_run_and_pauses_any_other);
    tcase_add_test(tests, a_terminal_gets_a_progress_bar);
}
