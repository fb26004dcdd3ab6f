/* Unit files and world.conf, as svcctl reads them with no daemon. */
#include "suite.h"

static json_t *cases(void)
{
    return json_load_file(SOURCE_DIR "/tests/unit-syntax.json", 0, nullptr);
}

static bool same_in_any_order(const json_t *a, const json_t *b)
{
    if (!json_is_array(a) || !json_is_array(b))
        return json_equal(a, b);
    size_t found = 0;
    for (size_t i = 0; i < json_array_size(a); i++)
        for (size_t j = 0; j < json_array_size(b); j++)
            found += json_equal(json_array_get(a, i), json_array_get(b, j));
    return found == json_array_size(a) && found == json_array_size(b);
}

START_TEST(systemd_syntax)
{
    json_t *row = json_array_get(cases(), (size_t)_i);
    put("w/x.service", "%s", text_in(row, "file"));
    if (json_object_get(row, "error")) {
        struct outcome outcome = run("svcctl --json show x --units w");
        const char *place = strstr(outcome.err, "x.service:");
        ck_assert_msg(outcome.status == 1 && place && strtol(place + 10, nullptr, 10) > 0, "%s: %s",
                      text_in(row, "name"), outcome.err);
        return;
    }
    json_t *value = json_object_get(ctl("show x --units w"), text_in(row, "key"));
    ck_assert_msg(same_in_any_order(value, json_object_get(row, "expect")), "%s: got %s",
                  text_in(row, "name"), json_dumps(value, JSON_ENCODE_ANY));
}
END_TEST

static const struct {
    const char *text, *says;
} mistakes[] = {
    { "[Service]\nRestartsec=soon", "x.service:2: RestartSec: \"soon\" is not a duration" },
    { "[Service]\nWatchdog=1s", "did you mean \"WatchdogSec\"" },
    { "[Service]\nRequires=a", "belongs in [Unit]" },
    { "[Install]", "AutoStart=yes" },
    { "[Servce]", "did you mean \"Service\"" },
    { "[Unit]\nOwned=yes\nPersistent=yes", "x.service:2: Owned" },
    { "[Service]\nModule=a.so\nExecStart=/bin/true", "not both" },
    { "[Service]\nModule=a.c", "shared object" },
    { "[Service]\nBudget=lots", "500 iterations" },
    { "[Service]\nMemoryMax=64", "add a unit" },
    { "[Unit]\nWants=../x", "not a unit name" },
    { "[Unit]\nDescription=caf\xe9", "x.service:2: this line is not UTF-8" },
    { "[Service]\nRestart\xc2\xa0=no", "no-break space" },
    { "[Unit\n", "must end with ]" },
};

START_TEST(mistakes_name_their_line)
{
    put("w/x.service", "%s", mistakes[_i].text);
    ASSERT_FAILS(1, mistakes[_i].says, "svcctl show x --units w");
}
END_TEST

START_TEST(files_that_are_not_text_are_named)
{
    put_bytes("w/wide.service", "\xff\xfe[\0U\0", 6);
    must("mkfifo w/pipe.service; head -c 2000000 /dev/zero | tr '\\0' '#' >w/big.service");
    struct outcome outcome = run("svcctl verify --units w");
    ck_assert_int_eq(outcome.status, 1);
    ASSERT_HAS(outcome.err, "wide.service:1: the file is UTF-16");
    ASSERT_HAS(outcome.err, "pipe.service is not a regular file");
    ASSERT_HAS(outcome.err, "big.service is larger than the limit");
}
END_TEST

START_TEST(drop_ins_and_templates_merge_in_order)
{
    put("w/big-herd@.service",
        "[Unit]\nDescription=%%i|%%I|%%p|%%j|%%n|%%N\nWants=sky\n[Config]\nA=1\nB=1\nC=1\n");
    put("w/big-herd@.service.d/10-all.conf", "[Config]\na=2\nB=2\n");
    put("w/big-herd@.service.d/20-same.conf", "[Config]\nD=hidden\n");
    put("w/big-herd@a-b.service.d/20-same.conf",
        "[Config]\nB=3\nC=\n[Unit]\nWants=\nWants=sea@%%i\n");
    json_t *unit = ctl("show big-herd@a-b --units w");
    ck_assert_str_eq(text_in(unit, "Description"),
                     "a-b|a/b|big-herd|herd|big-herd@a-b.service|big-herd@a-b");
    ck_assert_str_eq(json_dumps(json_object_get(unit, "Config"), JSON_COMPACT),
                     "{\"a\":\"2\",\"B\":\"3\"}");
    ck_assert_str_eq(json_dumps(json_object_get(unit, "Wants"), 0), "[\"sea@a-b.service\"]");
    ASSERT_HAS(must("svcctl cat big-herd@a-b --units w"),
               "# w/big-herd@.service.d/10-all.conf\n[Config]\na=2");
}
END_TEST

START_TEST(verify_reports_every_kind_of_error)
{
    put("w/world.conf", "[World]\nTickRate=0\n");
    put("w/a.service", "[Unit]\nRequires=b\n");
    put("w/b.service", "[Unit]\nAfter=a\n");
    put("w/c.service", "[Unit]\nRequires=weathr\n");
    put("w/weather.service", "[Service]\nModule=none.so\n");
    put("w/d.service", "[Service]\nModule=none.so\nWrites=Nothing\n");
    put("w/t@.service", "[Service]\nRestart=maybe\n");
    put("w/orchard.service", "[Service]\nModule=orchad.lua\n");
    put("w/orchard.lua", "\n");
    put("w/fine.service", "[Unit]\nWants=absent\n");
    put("w/x.schema", "[Component A]\nx=int\n");
    const char *errors = run("svcctl verify --units w").err;
    ASSERT_HAS(errors, "world.conf:2: TickRate");
    ASSERT_HAS(errors, "a.service:2: dependency cycle: a.service -> b.service -> a.service");
    ASSERT_HAS(errors,
               "c.service:2: Requires: there is no unit weathr.service; did you mean \"weather\"?");
    ASSERT_HAS(errors, "weather.service:2: Module: there is no none.so; build it");
    ASSERT_HAS(errors, "there is no orchad.lua; did you mean \"orchard.lua\"?");
    ASSERT_HAS(errors, "t@.service:2: Restart");
    ASSERT_HAS(errors, "x.schema:2");
    ck_assert_ptr_null(strstr(errors, "Writes"));
    must("svcctl verify fine --units w");
    ASSERT_HAS(run("cd w && rm x.schema && svcctl verify").err, "d.service:3: Writes");
}
END_TEST

START_TEST(world_conf_reads_as_people_save_it)
{
    put("w/World.conf", "\xef\xbb\xbf[world]\r\n  tickrate = 25 Hz  # "
                        "slow\r\nSEED=\t\"9\"\r\nSaveRateMax=1 mb\r\n");
    int pid = world_start("--paused");
    json_t *status = ctl("status");
    ck_assert_int_eq(number_in(status, "tick_rate"), 25);
    ck_assert_int_eq(number_in(status, "seed"), 9);
    world_stop(pid);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, systemd_syntax, 0, (int)MAX(json_array_size(cases()), 1));
    ADD_ROWS(tests, mistakes_name_their_line, mistakes);
    tcase_add_test(tests, files_that_are_not_text_are_named);
    tcase_add_test(tests, drop_ins_and_templates_merge_in_order);
    tcase_add_test(tests, verify_reports_every_kind_of_error);
    tcase_add_test(tests, world_conf_reads_as_people_save_it);
}
