/* Backups, checks, exports and imports. */
#include "suite.h"

static const char schema[] =
    "[Component Item]\nname=string(12)\nowner=entity\nbig=u64\nlow=i64\n"
    "real=f32[3]\nwide=f64\nflag=bool\nkind=enum(a, b)\nwords=string(4)[2]\n"
    "[Component Tag]\n[Resource Score]\npoints=i32\n";

static int start_items(void)
{
    put("w/a.schema", "%s", schema);
    int pid = world_start("--paused");
    must("svcctl spawn --count 1500 Item && svcctl despawn 1025 1026 && svcctl spawn "
         "Item.owner=1026 "
         "Item.big=18446744073709551615 Item.low=-9223372036854775808 Item.real=nan,-0,0.1 "
         "Item.wide=1e300 Item.flag=yes Item.kind=b \"Item.words='a,b' '\\\"'\" && "
         "svcctl set 1024 Tag Item.owner=16778241 'Item.name==1+1,\"\n\u00e9 ' && "
         "svcctl set 1027 \"Item.name='-x\" && svcctl set world Score.points=-4");
    return pid;
}

static int start_afresh(int pid)
{
    world_stop(pid);
    must("rm -r w/state");
    return world_start("--paused");
}

static const char *const round_trips[][2] = {
    { "svcctl export >e", "svcctl import e" },
    { "svcctl export e", "cat e | svcctl import -" },
    { "svcctl export --csv e", "svcctl import e" },
    { "svcctl export | sed '1s/^/\\xef\\xbb\\xbf/; s/$/\\r\\n/' >e", "svcctl import e" },
};

START_TEST(an_export_comes_back_with_its_ids_and_references)
{
    int pid = start_items();
    const char *hash = world_hash();
    must("%s", round_trips[_i][0]);
    pid = start_afresh(pid);
    for (int again = 0; again < 2; again++) {
        must("%s", round_trips[_i][1]);
        ck_assert_str_eq(world_hash(), hash);
    }
    /* 1026 is dead and referred to, so no later entity may get that id. */
    must("svcctl spawn --count 2000 Item");
    ASSERT_FAILS(1, "no entity 1026", "svcctl get 1026");
    world_stop(pid);
}
END_TEST

START_TEST(a_spreadsheet_can_edit_and_add_rows)
{
    int pid = start_items();
    put("item.CSV",
        "\xef\xbb\xbfKind,Entity,flag,name,\r\nB,1030,TRUE,\"x, y\",\r\n\r\n,,,new,\r\n,,,,\r\n");
    json_t *counts = ctl("import item.CSV");
    ck_assert_int_eq(number_in(counts, "created"), 1);
    ck_assert_int_eq(number_in(counts, "updated"), 1);
    ck_assert_str_eq(
        must("svcctl sql --csv \"SELECT kind, flag, name FROM Item WHERE entity = 1030 "
             "OR name = 'new' ORDER BY name\""),
        "kind,flag,name\na,0,new\nb,1,\"x, y\"\n");
    world_stop(pid);
}
END_TEST

#define GOOD "{\"entity\":1030,\"components\":{\"Tag\":{}}}\n"

static const struct {
    const char *name, *text, *says;
} wrong_files[] = {
    { "e", GOOD "{\"components\":{\"Itme\":{}}}",
      "e:2: no schema declares \"Itme\"; did you mean" },
    { "e", GOOD "{\"components\":{\"Item\":{\"name\":\"far too long a name\"}}}",
      "e:2: Item.name" },
    { "e", GOOD "{\"components\":{\"Item\":{\"big\":-1}}}", "out of range" },
    { "e", GOOD "{\"components\":{\"Item\":{", "e:2:" },
    { "e", GOOD "{\"id\":1}", "unexpected \"id\"" },
    { "e", GOOD "{\"entity\":5}", "must be an id from an export" },
    { "e", GOOD "{\"entity\":1025}", "--replace" },
    { "e", GOOD "{\"entity\":16778246}", "an earlier line's" },
    { "e", GOOD "{\"entity\":1030,\"components\":{\"Score\":{}}}", "is a resource" },
    { "e", "[" GOOD, "one whole JSON object" },
    { "e", "{\"worldd\":2}", "later worldd" },
    { "Item.csv", "entity;name\n1030;x\n", "Item.csv:1: the columns are separated by semicolons" },
    { "Item.csv", "entity,name\n1030,x\n1031\n", "Item.csv:3: it has 1 cells" },
    { "Item.csv", "entity,name\n1030,\"x\n", "never closed" },
    { "Item.csv", "1030,x\n", "the first line names the columns" },
    { "stuff.csv", "entity\n", "named after its component" },
};

START_TEST(a_wrong_file_is_named_and_imports_nothing)
{
    int pid = start_items();
    const char *hash = world_hash();
    for (size_t i = 0; i < COUNT(wrong_files); i++) {
        put(wrong_files[i].name, "%s", wrong_files[i].text);
        ASSERT_FAILS(1, wrong_files[i].says, "svcctl import %s", wrong_files[i].name);
    }
    ASSERT_FAILS(1, "svcctl restore", "svcctl backup b && svcctl import b");
    ASSERT_FAILS(1, "running world's state", "svcctl import w/state/world.db");
    ASSERT_FAILS(1, "is empty", "svcctl import --replace /dev/null");
    ASSERT_FAILS(1, "UTF-16", "svcctl export | iconv -t UTF-16 | svcctl import -");
    ASSERT_FAILS(1, "longer than 16M", "head -c 20000000 /dev/zero | tr '\\0' x | svcctl import -");
    ck_assert_str_eq(world_hash(), hash);
    world_stop(pid);
}
END_TEST

START_TEST(replacing_backs_up_first)
{
    int pid = start_items();
    const char *first = world_hash();
    must("svcctl export e && svcctl despawn 1024 && svcctl spawn Item && svcctl spawn Tag");
    const char *second = world_hash();
    ASSERT_FAILS(1, "another entity has had the place of 1024", "svcctl import e");
    must("svcctl import --replace e && svcctl restore w/state/before-import-1.backup old");
    ck_assert_str_eq(world_hash(), first);
    ck_assert_str_eq(text_in(ctl("hash --state old/state"), "hash"), second);
    world_stop(pid);
}
END_TEST

START_TEST(ids_stay_unique_after_old_ones_came_back)
{
    int pid = start_items();
    must("svcctl export e && svcctl despawn 1024");
    const char *later = must("svcctl spawn Item");
    must("svcctl import --replace e");
    world_stop(pid);
    pid = world_start("--paused");
    ck_assert_str_ne(must("svcctl despawn 1024 && svcctl spawn Item"), later);
    world_stop(pid);
}
END_TEST

START_TEST(a_replacement_that_does_not_fit_leaves_the_world)
{
    put("w/world.conf", "[World]\nMemoryMax=2M\n");
    int pid = start_items();
    const char *hash = world_hash();
    ASSERT_FAILS(
        1, "Nothing was imported",
        "yes '{\"components\":{\"Item\":{}}}' | head -n 60000 | svcctl import --replace -");
    ck_assert_str_eq(world_hash(), hash);
    for (int again = 0; again < 2; again++)
        must("echo '{\"components\":{\"Tag\":{}}}' | svcctl import - --key k");
    ASSERT_FAILS(1, "different request",
                 "echo '{\"components\":{}}' | svcctl import - --key k --replace");
    ck_assert_int_eq(query_number("SELECT count(*) FROM Tag"), 2);
    world_stop(pid);
}
END_TEST

START_TEST(a_backup_starts_even_if_the_schema_files_would_not)
{
    int pid = start_items();
    const char *hash = world_hash();
    must("sed -i s/low=i64/low=i8/ w/a.schema && printf '[Prefab thing]\\nTag=\\n' >>w/a.schema && "
         "svcctl backup b");
    world_stop(pid);
    must("mv w old && svcctl restore b w && cmp old/a.schema w/a.schema.new");
    pid = world_start("--paused");
    ck_assert_str_eq(world_hash(), hash);
    must("svcctl spawn --prefab thing");
    world_stop(pid);
}
END_TEST

START_TEST(timers_and_tasks_are_exported_with_the_time_that_they_have_left)
{
    must("cat \"$SOURCE/tests/modules/events.schema\" >w/events.schema");
    put("w/world.conf", "[World]\nTickRate=1\n");
    put_unit("ringer", "courier", "AutoStart=yes\nWrites=Spot\n[Config]\nRole=ring\nCount=3");
    int pid = world_start("--paused");
    must("svcctl step 50 && svcctl export e && sed -i s/Count=3/Count=0/ w/ringer.service");
    pid = start_afresh(pid);
    must("svcctl step 7 && svcctl import e && svcctl step 10");
    ck_assert_int_eq(number_in(ctl("call Ping"), "reply"), 30);
    world_stop(pid);
}
END_TEST

START_TEST(a_backup_holds_the_files_and_overwrites_nothing)
{
    int pid = start_items();
    put("w/maps/north.txt", "hills");
    must("head -c 5000000 /dev/urandom >w/large && : >w/empty && svcctl backup w/one");
    json_t *backup = ctl("backup w/two");
    ck_assert_str_eq(text_in(backup, "hash"), world_hash());
    ASSERT_FAILS(1, "w/two exists", "svcctl backup w/two");
    ASSERT_FAILS(1, "cannot create nowhere/b", "svcctl backup nowhere/b");
    ASSERT_FAILS(1, "w is not empty", "svcctl restore w/two w");
    ASSERT_FAILS(1, "not a backup", "svcctl restore w/state/world.db r");
    must("mkdir 'r r' && svcctl restore w/two 'r r/' && mv w/one w/two . && diff -r -x state w 'r "
         "r'");
    world_stop(pid);
    ck_assert_str_eq(text_in(ctl("hash --state 'r r/state'"), "hash"), text_in(backup, "hash"));
    ck_assert_str_eq(text_in(ctl("backup --state w/state three"), "hash"), text_in(backup, "hash"));
}
END_TEST

static const char *const damages[][2] = {
    { "UPDATE worldd_blocks SET data = zeroblob(length(data)) WHERE key > 16384",
      "fails its checksum" },
    { "UPDATE worldd_files SET data = 'x'", "its copy of \"a.schema\" is wrong" },
    { "UPDATE worldd_files SET name = '../out'", "its copy of \"../out\" is wrong" },
};

START_TEST(a_damaged_backup_restores_nothing)
{
    world_stop(start_items());
    must("svcctl backup --units w b && svcctl check b && svcctl check --state w/state");
    outside_close(outside_connection_to("b", damages[_i][0]));
    ASSERT_FAILS(1, damages[_i][1], "svcctl check b");
    ASSERT_FAILS(1, damages[_i][1], "svcctl restore b r");
    ck_assert_str_eq(must("ls -A | grep -E '^(r|out|.worldd.*)$' || :"), "");
}
END_TEST

START_TEST(a_backup_restores_with_odd_folders_and_tables)
{
    put("w/State/map", "kept");
    put("w/t.service", "[Service]\nModule=t.lua\nAutoStart=yes\n");
    put("w/t.lua",
        "require('worldd').migrate(1, 'CREATE TABLE a (x); CREATE TABLE b (y REFERENCES a (x))')");
    int pid = start_items();
    must("svcctl sql 'SELECT * FROM b'");
    must("svcctl backup b && svcctl restore b again && grep -q kept again/State/map");
    world_stop(pid);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_backup_restores_with_odd_folders_and_tables);
    ADD_ROWS(tests, an_export_comes_back_with_its_ids_and_references, round_trips);
    tcase_add_test(tests, a_spreadsheet_can_edit_and_add_rows);
    tcase_add_test(tests, a_wrong_file_is_named_and_imports_nothing);
    tcase_add_test(tests, replacing_backs_up_first);
    tcase_add_test(tests, ids_stay_unique_after_old_ones_came_back);
    tcase_add_test(tests, a_replacement_that_does_not_fit_leaves_the_world);
    tcase_add_test(tests, a_backup_starts_even_if_the_schema_files_would_not);
    tcase_add_test(tests, timers_and_tasks_are_exported_with_the_time_that_they_have_left);
    tcase_add_test(tests, a_backup_holds_the_files_and_overwrites_nothing);
    ADD_ROWS(tests, a_damaged_backup_restores_nothing, damages);
}
