/* The command lines of svcctl and worldd. */
#include "suite.h"

static const struct {
    const char *command;
    int status;
    const char *says;
} mistakes[] = {
    { "svcctl strat a", 2, "did you mean \"start\"" },
    { "svcctl start", 2, "too few arguments" },
    { "svcctl list --count 3", 2, "does not take --count" },
    { "svcctl step -- -1", 2, "out of range" },
    { "svcctl get first", 2, "not an entity's id" },
    { "svcctl set 1024 value=3", 2, "is not Component.field=value" },
    { "svcctl status idle", 3, "" },
    { "svcctl is-active idle", 3, "" },
    { "svcctl is-failed idle", 1, "" },
    { "svcctl status idel", 4, "did you mean \"idle\"" },
    { "svcctl is-active other", 4, "no unit other.service" },
    { "svcctl show other --units w", 4, "no unit other.service" },
    { "svcctl start idle other", 5, "no unit other.service" },
    { "svcctl get 5", 1, "there is no entity 5" },
    { "svcctl despawn 1024 5", 1, "none were despawned" },
    { "svcctl remove 1024 Mark", 1, "has no Mark" },
    { "svcctl set 1024 Count.value=1 Extra.small=256", 1, "Extra.small: 256 is out of range" },
    { "svcctl set 1024 Tally.turns=1", 1, "is a resource" },
    { "svcctl spawn --prefab conter", 1, "did you mean \"counter\"" },
    { "svcctl spawn --count 99999999999", 2, "out of range" },
    { "svcctl init w", 1, "not empty" },
    { "svcctl init x --example city", 1, "choose from" },
    { "svcctl hash --state nowhere", 1, "nowhere: No such file" },
    { "svcctl list >/dev/full", 1, "cannot write" },
    { "worldd --rate fast", 2, "--rate" },
    { "worldd --threads 1000", 2, "out of range" },
    { "worldd w", 2, "--units" },
    { "worldd --set idle", 2, "UNIT.Key=VALUE" },
    { "worldd --units w --set other.X=1", 1, "no unit other.service" },
    { "worldd --units w --set idle.RestartSec=soon", 1, "not a duration" },
    { "worldd --units nowhere", 1, "nowhere" },
    { "worldd", 1, "svcctl init" },
};

START_TEST(mistakes_get_the_right_status_and_change_nothing)
{
    put_test_schema();
    put("w/idle.service", "[Unit]\n");
    int pid = world_start("--paused");
    must("svcctl spawn Count");
    const char *before = world_hash();
    for (size_t i = 0; i < COUNT(mistakes); i++) {
        struct outcome outcome = run("%s", mistakes[i].command);
        ck_assert_msg(outcome.status == mistakes[i].status && strstr(outcome.err, mistakes[i].says),
                      "%s: status %d: %s", mistakes[i].command, outcome.status, outcome.err);
    }
    ck_assert_str_eq(world_hash(), before);
    ASSERT_STATE("idle", "down", "never-started");
    world_stop(pid);
}
END_TEST

START_TEST(entities_are_made_read_changed_and_destroyed)
{
    put_test_schema();
    int pid = world_start("--paused");
    ck_assert_str_eq(must("svcctl --json spawn --prefab counter --count 2 fixed.VALUE=-3 Mark"),
                     "{\"entities\":[1024,1025]}\n");
    must("svcctl set 1025 'Label.text=a=b c' Extra.triple=1,2,3 && svcctl remove 1025 Count && "
         "svcctl despawn 1024");
    ck_assert_str_eq(must("svcctl --json get 1025"),
                     "{\"Fixed\":{\"value\":-3},\"Mark\":{},\"Label\":{\"text\":\"a=b c\","
                     "\"mood\":\"calm\"},\"Extra\":{\"wide\":2,\"small\":3,\"triple\":[1,2,3]}}\n");
    ASSERT_HAS(must("svcctl set world Tally.turns=18446744073709551615 && svcctl get world"),
               "Tally.turns  18446744073709551615\n");
    ck_assert_str_eq(must("svcctl spawn --prefab counter Mark"), "16778240\n");
    ASSERT_FAILS(1, "no entity 1024", "svcctl get 1024");
    world_stop(pid);
}
END_TEST

START_TEST(colour_is_for_terminals_only)
{
    must("svcctl init w");
    int pid = world_start("--paused");
    ASSERT_LACKS(must("svcctl list"), "\033");
    ASSERT_HAS(must("NO_COLOR= TERM=xterm script -qec 'svcctl list' /dev/null"),
               "\033[1;32mup\033[0m");
    ASSERT_LACKS(must("NO_COLOR=1 TERM=xterm script -qec 'svcctl list' /dev/null"), "\033");
    world_stop(pid);
}
END_TEST

START_TEST(dependencies_print_as_a_tree_and_a_graph)
{
    put("w/top.service", "[Unit]\nRequires=left\nWants=right absent\n");
    put("w/left.service", "[Unit]\nRequires=base\nBefore=right\n");
    put("w/right.service", "[Unit]\nRequires=base\n");
    put("w/base.service", "[Unit]\n");
    ck_assert_str_eq(must("svcctl list-dependencies --units w"),
                     "top.service\n├─left.service\n│ └─base.service\n├─right.service (wanted)\n│ "
                     "└─base.service\n"
                     "└─absent.service (wanted)  not found\n");
    ASSERT_HAS(must("svcctl list-dependencies --units w --dot"),
               "\"right.service\" -> \"left.service\" [style=dotted");
    int pid = world_start("--paused");
    ck_assert_str_eq(must("svcctl start left && svcctl list-dependencies --reverse left"),
                     "left.service  up\n└─top.service  down (never-started)\n");
    world_stop(pid);
}
END_TEST

START_TEST(shells_complete_verbs_options_and_units)
{
    must("svcctl init w");
    int pid = world_start("--paused");
    put("bash", ". \"$SOURCE/ctl/completion/bash/svcctl\"\nCOMP_WORDS=(\"$@\"); COMP_CWORD=$(($# - "
                "1))\n_svcctl svcctl\necho \"${COMPREPLY[@]}\"\n");
    put("zsh", "words=(\"$@\"); CURRENT=$#; PREFIX=$words[-1]\ncompadd() { shift; echo "
               "${(M)@:#$PREFIX*} }\n"
               "f() { . \"$SOURCE/ctl/completion/zsh/_svcctl\" }\nf\n");
    const char *shell = _i ? "zsh -f zsh" : "bash bash";
    ck_assert_str_eq(must("%s svcctl --json sta", shell), "status start\n");
    ck_assert_str_eq(must("%s svcctl restart we", shell), "weather\n");
    ck_assert_str_eq(must("%s svcctl logs --f", shell), "--follow\n");
    ck_assert_str_eq(must("%s svcctl init x --example sw", shell), "swarm\n");
    world_stop(pid);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, mistakes_get_the_right_status_and_change_nothing);
    tcase_add_test(tests, entities_are_made_read_changed_and_destroyed);
    tcase_add_test(tests, colour_is_for_terminals_only);
    tcase_add_test(tests, dependencies_print_as_a_tree_and_a_graph);
    tcase_add_loop_test(tests, shells_complete_verbs_options_and_units, 0, 2);
}
