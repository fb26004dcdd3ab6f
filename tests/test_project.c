/* Rules of the source tree, and the manual's coverage. */
#include "suite.h"
#include "unit/settings.h"
#include "unit/unit.h"

START_TEST(folders_include_only_what_they_may)
{
    must("\"$SOURCE/tests/check-includes\" \"$SOURCE\"");
    put("w/src/ecs/a.c", "#include \"base/util.h\"\n#include <sqlite3.h>\n");
    put("w/ctl/b.c", "#include \"ecs/world.h\"\n");
    put("w/units/c.c", "#include <worldd.h>\n");
    struct outcome outcome = run("\"$SOURCE/tests/check-includes\" w");
    ck_assert_int_eq(outcome.status, 1);
    ck_assert_str_eq(outcome.err, "src/ecs/a.c:2: ecs may not include <sqlite3.h>\nctl/b.c:1: ctl "
                                  "may not include \"ecs/world.h\"\n");
}
END_TEST

static char *manual(const char *page)
{
    return must("tr -d '\\\\' <\"$SOURCE/man/%s.scd\"", page);
}

static void assert_documented(const char *page, const char *command, size_t least)
{
    const char *text = manual(page);
    char **names = nullptr;
    struct error err;
    ASSERT_OK(text_split(must("%s", command), "\n", &names, &err), err);
    ck_assert_uint_ge(arrlenu(names), least);
    EACH (name, names)
        ck_assert_msg(strstr(text, xasprintf("*%s*", *name)), "%s lacks %s", page, *name);
}

START_TEST(the_manual_has_every_name)
{
    for (const struct directive *d = unit_directives; d->name; d++)
        ASSERT_HAS(manual("worldd.service.5"), xasprintf("*%s=*", d->name));
    for (const struct directive *d = settings_directives; d->name; d++)
        ASSERT_HAS(manual("world.conf.5"), xasprintf("*%s=*", d->name));
    assert_documented("svcctl.1", "svcctl complete", 30);
    assert_documented("worldd.1", "worldd --help | grep -oE -- '--[a-z]+'", 10);
    assert_documented("worldd-rpc.7",
                      "grep -oP '{ \"\\K[a-z-]+(?=\", method_)' \"$SOURCE/src/daemon/methods.c\"",
                      20);
    assert_documented(
        "worldd-gateway.8",
        "grep -oP '{ \"\\K[A-Z]\\w+(?=\", )' \"$SOURCE/src/gateway/main.c\" | sed 's/$/=/'", 15);
    assert_documented(
        "worldd-bridge.8",
        "grep -oP '{ \"\\K[A-Z]\\w+(?=\", )' \"$SOURCE/src/bridge/main.c\" | sed 's/$/=/'", 10);
    assert_documented("worldd-lua.3",
                      "cat \"$SOURCE/src/lua/worldd.lua\" \"$SOURCE/src/lua/worldd/async.lua\" | "
                      "grep -v '^ *--' | grep -oP '(^|^function |, )\\K(wd|async)\\.\\w+'",
                      70);
    assert_documented(
        "worldd-sdk.3",
        "sed '/What the macros above/,$d' \"$SOURCE/src/sdk/worldd.h\" | "
        "grep -oP '^(WD_API.*?|#define |static inline \\w+ )\\K\\b(wd|WD)_(?!PRINTF)\\w+(?=\\()'",
        50);
}
END_TEST

START_TEST(every_verb_has_help)
{
    ck_assert_str_eq(
        must("for verb in $(svcctl complete | grep -v ^-); do "
             "svcctl $verb --help | grep -q \"^Usage: svcctl $verb\" || echo $verb; done"),
        "");
}
END_TEST

START_TEST(the_chart_shows_the_figures)
{
    must("\"$SOURCE/tests/bench/chart\" | cmp - \"$SOURCE/docs/speed.svg\"");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_chart_shows_the_figures);
    tcase_add_test(tests, folders_include_only_what_they_may);
    tcase_add_test(tests, the_manual_has_every_name);
    tcase_add_test(tests, every_verb_has_help);
}
