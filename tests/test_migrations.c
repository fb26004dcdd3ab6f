/* Changing the schema of a world that has data, and opening saves of earlier versions. */
#include "suite.h"

static const char first_schema[] =
    "[Component Crop]\nkind=enum(wheat, barley)\nsize=u8\nname=string(4)\nat=f32[2]\n";

static int start_first_schema(void)
{
    put("w/a.schema", "%s", first_schema);
    int pid = world_start("--paused");
    must("svcctl spawn --count 2 Crop.kind=barley Crop.size=200 Crop.name=rye Crop.at=0.5,2");
    return pid;
}

/* At boot, at a reload, and by migrate while it is stopped. */
enum { WAYS = 3 };

START_TEST(lossless_schema_changes_keep_the_data)
{
    int pid = start_first_schema();
    put("w/a.schema",
        "[Component Plant was=Crop]\nage=i8 default=-1\nat=f64[3] default=9\nheight=i32 was=size\n"
        "name=string(40)\nkind=enum(oats, barley, wheat)\n[Prefab oats]\nPlant=\n");
    if (_i == 1)
        ASSERT_HAS(must("svcctl daemon-reload"), "migrating the saved Plant");
    for (int boot = 0; boot < 2; boot++) {
        if (boot || _i != 1) {
            world_stop(pid);
            must(_i == 2 ? "svcctl migrate --units w" : ":");
            pid = world_start("--paused");
        }
        ck_assert_str_eq(must("svcctl --json get 1025"),
                         "{\"Plant\":{\"age\":-1,\"at\":[0.5,2,9],\"height\":200,\"name\":\"rye\","
                         "\"kind\":\"barley\"}}\n");
        ck_assert_int_eq(query_number("SELECT sum(height) FROM Plant"), 400);
        must("svcctl spawn --prefab oats");
    }
    world_stop(pid);
}
END_TEST

static const struct {
    const char *edit, *says, *left;
} losses[] = {
    { "/size/d", "the saved values of Crop.size would be lost", "\"name\":\"rye\"" },
    { "s/u8/i8 default=3/", "a.schema:3: Crop.size was saved as u8", "\"size\":3," },
    { "s/wheat, //", "was saved as enum(wheat, barley)", "\"kind\":\"barley\"" },
    { "s/f32.2./i16/", "Crop.at was saved as f32[2]", "\"at\":1}" },
    { "s/Component/Resource/", "was saved as a [Component]", "{}" },
};

START_TEST(a_loss_is_refused_at_boot_until_it_is_allowed)
{
    world_stop(start_first_schema());
    const char *before = must("cksum w/state/world.db");
    ASSERT_FAILS(1, losses[_i].says, "sed -i '%s' w/a.schema && worldd --units w --ticks 1",
                 losses[_i].edit);
    ASSERT_FAILS(1, "--allow-loss", "svcctl migrate --state w/state");
    ck_assert_str_eq(must("cksum w/state/world.db"), before);
    ASSERT_HAS(must("svcctl migrate --allow-loss --units w"), losses[_i].says);
    int pid = world_start("--paused");
    ASSERT_HAS(must("svcctl --json get 1025"), losses[_i].left);
    world_stop(pid);
}
END_TEST

START_TEST(a_loss_is_refused_while_running_and_backed_up_when_allowed)
{
    int pid = start_first_schema();
    const char *hash = world_hash();
    ASSERT_FAILS(1, losses[_i].says, "sed -i '%s' w/a.schema && svcctl daemon-reload",
                 losses[_i].edit);
    ASSERT_FAILS(1, "locked by another worldd", "svcctl migrate --allow-loss --units w");
    ck_assert_str_eq(world_hash(), hash);
    ASSERT_HAS(must("svcctl migrate --allow-loss"), "before-migrate-1.backup");
    ASSERT_HAS(must("svcctl --json get 1025"), losses[_i].left);
    world_stop(pid);
    must("svcctl check --units w && svcctl restore w/state/before-migrate-1.backup old && "
         "worldd --units old --ticks 0");
    ck_assert_str_eq(text_in(ctl("hash --state old/state"), "hash"), hash);
}
END_TEST

START_TEST(pending_events_timers_and_tasks_migrate)
{
    must("cat \"$SOURCE/tests/modules/events.schema\" >w/events.schema");
    put("w/world.conf", "[World]\nTickRate=1\n");
    put_unit("ringer", "courier", "AutoStart=yes\n[Config]\nRole=ring\nCount=3");
    put_unit("waker", "courier", "AutoStart=yes\n[Config]\nRole=wake\nCount=2");
    must("sed -i '/^AutoStart/a Writes=Spot' w/ringer.service w/waker.service");
    int pid = world_start("--paused");
    must("svcctl stop waker && svcctl emit Bell n=100");
    must("sed -i -e 's/^.Event Bell.$/&\\nfirst=f64 default=2/; s/^.Task Job.$/&\\nfirst=u8/' "
         "-e '1i [Event Early]' w/events.schema && svcctl daemon-reload");
    ck_assert_int_eq(query_number("SELECT CAST(sum(first) AS INTEGER) FROM Bell_held"), 6);
    must("svcctl step 2");
    ck_assert_int_eq(number_in(ctl("call Ping"), "reply"), 106);
    must("svcctl stop ringer && svcctl start waker && svcctl step 3");
    ck_assert_int_eq(number_in(ctl("call Ping"), "reply"), 106);
    world_stop(pid);
}
END_TEST

START_TEST(a_live_migration_misses_no_turn_and_keeps_programs_running)
{
    must("rmdir w && svcctl init w --example bank");
    put("w/idle.service", "[Service]\nExecStart=sleep 1000\nAutoStart=yes\n");
    int pid = world_start("--rate 1000");
    int64_t program = unit_number("idle", "pid");
    for (int i = 0; i < 5; i++) {
        must("sed -i 's/^.Component Purse.$/&\\nf%d=u8/; 1i [Event E%d]' w/bank.schema", i, i);
        int client = launch("exec svcctl call Transfer from=1024 to=1025 amount=1 >/dev/null");
        must("svcctl daemon-reload");
        ck_assert_int_eq(reap(client), 0);
    }
    must("svcctl pause");
    ck_assert_int_eq(unit_number("teller", "turns"), world_tick());
    ck_assert_int_eq(unit_number("idle", "pid"), program);
    ck_assert_int_eq(query_number("SELECT sum(gold) FROM (SELECT gold FROM Purse UNION ALL SELECT "
                                  "gold FROM Transit UNION ALL SELECT gold FROM vault)"),
                     1000000);
    world_stop(pid);
}
END_TEST

START_TEST(data_outlasts_a_broken_or_missing_schema_file)
{
    int pid = start_first_schema();
    put("w/a.schema", "[Component Crop\n");
    ASSERT_FAILS(1, "a.schema:1", "svcctl migrate --allow-loss");
    ASSERT_HAS(must("rm w/a.schema && svcctl migrate --allow-loss"), "keeping its saved");
    world_stop(pid);
    put("w/a.schema", "[Component Crop\n");
    pid = world_start("--paused");
    must("svcctl despawn 1024");
    world_stop(pid);
    put("w/a.schema", "%s", first_schema);
    pid = world_start("--paused");
    ck_assert_int_eq(query_number("SELECT sum(size) FROM Crop"), 200);
    world_stop(pid);
}
END_TEST

START_TEST(a_component_cannot_take_the_name_of_a_table)
{
    must("rmdir w && svcctl init w --example bank");
    int pid = world_start("--paused");
    put("w/more.schema", "[Component Vault]\n");
    ASSERT_FAILS(1, "more.schema:1: a service's SQL table is already named Vault",
                 "svcctl daemon-reload");
    must("svcctl step");
    world_stop(pid);
}
END_TEST

START_TEST(a_rename_happens_once_even_if_the_old_name_is_used_again)
{
    put("w/a.schema", "[Component A]\nhp=i32\nx=u8\ny=u8\n");
    int pid = world_start("--paused");
    must("svcctl spawn A.hp=7 A.x=1 A.y=2");
    world_stop(pid);
    put("w/a.schema", "[Component B was=A]\nmax=i32 was=hp\nhp=i32 default=3\nx=u8 was=y\ny=u8 "
                      "was=x\n[Component A]\n");
    for (int boot = 0; boot < 2; boot++) {
        pid = world_start("--paused");
        ck_assert_str_eq(must("svcctl --json get 1024"),
                         "{\"B\":{\"max\":7,\"hp\":3,\"x\":2,\"y\":1}}\n");
        world_stop(pid);
    }
}
END_TEST

/* tests/saves holds a save of each format, with its schema and what it must read as. */
START_TEST(the_save_of_format_1_opens_whole)
{
    must("mkdir w/state && cd \"$SOURCE/tests/saves\" && cat format-1.db "
         ">\"$OLDPWD/w/state/world.db\" "
         "&& cat format-1.schema >\"$OLDPWD/w/a.schema\"");
    put_unit("steward", "steward", "Writes=Outcome");
    int pid = world_start("--paused");
    ck_assert_str_eq(run("svcctl export").out, must("cat \"$SOURCE/tests/saves/format-1.jsonl\""));
    ck_assert_int_eq(query_number("SELECT sum(n) FROM t"), 1);
    ck_assert_int_eq(number_in(ctl("status"), "dead_letters"), 1);
    ck_assert_str_eq(must("svcctl spawn --key first All.name=first"), "1024\n");
    must("svcctl start steward && svcctl step 2");
    ck_assert_str_eq(must("svcctl sql --csv 'SELECT n, changes FROM Outcome'"),
                     "n,changes\n1,1\n2,1\n");
    world_stop(pid);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, lossless_schema_changes_keep_the_data, 0, WAYS);
    ADD_ROWS(tests, a_loss_is_refused_at_boot_until_it_is_allowed, losses);
    ADD_ROWS(tests, a_loss_is_refused_while_running_and_backed_up_when_allowed, losses);
    tcase_add_test(tests, pending_events_timers_and_tasks_migrate);
    tcase_add_test(tests, a_live_migration_misses_no_turn_and_keeps_programs_running);
    tcase_add_test(tests, data_outlasts_a_broken_or_missing_schema_file);
    tcase_add_test(tests, a_component_cannot_take_the_name_of_a_table);
    tcase_add_test(tests, a_rename_happens_once_even_if_the_old_name_is_used_again);
    tcase_add_test(tests, the_save_of_format_1_opens_whole);
}
