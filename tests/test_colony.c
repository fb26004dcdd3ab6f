/* The village's colony, end to end. test_rules.c has its rules. */
#include <signal.h>

#include "invariants.h"
#include "suite.h"

static int start_village(const char *options)
{
    must("test -e w/colony.so || svcctl init w");
    return world_start(
        "--paused --seed 1 --set colony.RestartSec=0 --set colony.StartLimitIntervalSec=0 %s",
        options);
}

static void put_manuals_bakery(void)
{
    must("awk '/^```$/ { on = 0 } on; /^```ini$/ { on = 1 }' \"$SOURCE/docs/games.md\" "
         ">w/content/bakery.conf");
}

static int64_t ledger(const char *column, const char *good)
{
    return query_number("SELECT coalesce(sum(%s), 0) FROM Ledger WHERE good = '%s'", column, good);
}

static const char *why(int64_t e)
{
    return text_in(ctl("call Why entity=%ld", e), "reply");
}

static int64_t building_of(const char *kind)
{
    return query_number("SELECT coalesce(min(entity), 0) FROM Building WHERE kind = '%s'", kind);
}

START_TEST(the_manuals_bakery_and_baker_need_no_compiler)
{
    int pid = start_village("");
    ASSERT_FAILS(1, "choose from storehouse, sawmill", "svcctl call Place kind=bakery x=100 y=128");
    put_manuals_bakery();
    must("svcctl reload colony && svcctl call Place kind=bakery x=100 y=128");
    int64_t bakers = 0;
    for (int round = 0; round < 100 && (!bakers || !ledger("made", "bread")); round++) {
        must("svcctl step 400");
        bakers += query_number("SELECT count(*) FROM Work WHERE job = 'baker'");
    }
    ck_assert_int_gt(bakers, 0);
    ck_assert_int_gt(ledger("made", "bread"), 0);
    world_stop(pid);
}
END_TEST

static const char *const wrong_content[][2] = {
    { "[Buliding x]", "x.conf:1: \"Buliding\" is unknown; did you mean \"Building\"?" },
    { "[Building]", "x.conf:1: it needs a name" },
    { "[Building Sawmill]", "x.conf:1: the name sawmill is taken by content/buildings.conf:8" },
    { "[Building x]", "x.conf:1: x needs a footprint" },
    { "[Building x]\nFotprint=2x2",
      "x.conf:2: \"Fotprint\" is unknown; did you mean \"Footprint\"?" },
    { "[Building x]\nFootprint=2x200", "x.conf:2: Footprint: 200 is out of range" },
    { "[Building x]\nFootprint=2x2\nInputs=2 wod\nTimeSec=1",
      "x.conf:3: Inputs: \"wod\" is unknown; did you mean \"wood\"?" },
    { "[Building x]\nFootprint=2x2\nInputs=2 wood 1 ore",
      "x.conf:3: Inputs: \"2 wood 1 ore\" is not like" },
    { "[Building x]\nFootprint=2x2\nInputs=2 wood", "a recipe needs TimeSec=" },
    { "[Building x]\nFootprint=2x2\nInputs=20 wood\nTimeSec=1", "do not fit into Capacity=10" },
    { "[Building x]\nFootprint=2x2\nTimeSec=soon", "x.conf:3: TimeSec: \"soon\"" },
    { "[Building x]\nFootprint=2x2\nBehaviour=dance",
      "x.conf:3: Behaviour: \"dance\" is unknown; choose from shoot, water" },
    { "[Job x]\nWork=1s\nWork=1s", "x.conf:2: Work: a job starts with GoTo=" },
    { "[Job x]\nGoTo=tre", "x.conf:2: GoTo: \"tre\" is unknown; did you mean \"tree\"?" },
    { "[Job x]\nGoTo=tree\nPickUp=1\nGoTo=hub", "x.conf:3: PickUp: this load is never delivered" },
    { "[Job x]\nGoTo=tree\nPickUp=1 ore\nGoTo=hub\nDeliver=",
      "x.conf:3: PickUp: a tree yields wood" },
    { "[Start]\nBuilding=mill 3 0", "from the" },
    { "[Start]\nCitizens=2 minor", "x.conf:2: Citizens: there is no job \"minor\"" },
    { "Footprint=2x2", "x.conf:1: Footprint= comes before any section" },
};

START_TEST(wrong_content_is_named_and_the_running_content_stays)
{
    int pid = start_village("");
    int64_t worker = unit_number("colony", "pid");
    for (size_t i = 0; i < COUNT(wrong_content); i++) {
        put("w/content/x.conf", "%s\n", wrong_content[i][0]);
        ASSERT_FAILS(1, wrong_content[i][1], "svcctl reload colony");
    }
    ck_assert_int_eq(unit_number("colony", "pid"), worker);
    kill((pid_t)worker, SIGKILL);
    WAIT_UNTIL(unit_number("colony", "restarts") > 0 && unit_is("colony", "up"));
    must("svcctl step 3000");
    ck_assert_int_gt(ledger("made", "plank"), 0);
    put("w/content/x.conf", "\xef\xbb\xbf[building WELL]  \r\nfootprint = 2 X 2 # "
                            "small\r\nOUTPUT=1 Water\r\ntimesec=1s\r\n");
    must("svcctl reload colony && svcctl call Place kind=Well x=90 y=90 && svcctl step 200");
    ck_assert_int_eq(ledger("made", "water"), 3);
    world_stop(pid);
}
END_TEST

START_TEST(orders_are_carried_out_or_refused_and_idlers_say_why)
{
    int pid = start_village("");
    ASSERT_FAILS(1, "is in the way", "svcctl call Place kind=mill x=137 y=128");
    ASSERT_FAILS(1, "outside the land", "svcctl call Place kind=mill x=nan");
    ASSERT_FAILS(1, "is not a building", "svcctl call Demolish building=5");
    ASSERT_FAILS(1, "there is no job \"bilder\"", "svcctl call Recruit priorities=bilder");
    ASSERT_FAILS(1, "high, normal, low or never", "svcctl call Recruit 'priorities=miner first'");
    ASSERT_FAILS(1, "is not a citizen", "svcctl call SetPriorities citizen=5");
    ASSERT_FAILS(1, "neither", "svcctl call Why entity=5");
    ck_assert_str_eq(why(building_of("sawmill")), "idle: it needs 2 wood and has 0");
    ck_assert_str_eq(why(building_of("fletcher")), "idle: it needs 4 plank and has 0");

    int64_t citizen = number_in(ctl("call Recruit 'priorities=farmer, builder high'"), "reply");
    ck_assert_str_eq(why(citizen),
                     "idle: builder: no site within 190 m has a free slot and work to do; "
                     "farmer: no crop within 190 m is ready and unclaimed");
    must("svcctl call SetPriorities citizen=%ld priorities=MINER && svcctl step 250", citizen);
    ASSERT_HAS(why(citizen), "miner: going to rock");
    must("svcctl call Demolish building=%ld", building_of("storehouse"));
    ASSERT_HAS(why(building_of("")), "heap");
    must("svcctl step 2000");
    ck_assert_str_eq(why(citizen), "idle: miner: no hub within 190 m exists");
    must("svcctl step 6000 && svcctl call Place kind=storehouse x=128 y=128 && svcctl step 6000");
    ck_assert_str_eq(why(building_of("storehouse")), "idle: a storehouse has no recipe");
    world_stop(pid);
}
END_TEST

START_TEST(a_watchtower_shoots_the_raiders_who_would_steal)
{
    int pid = start_village("--set colony.RaidSec=infinity");
    must("svcctl step 1500");
    ck_assert_str_eq(why(building_of("watchtower")), "idle: no raider is in range");
    must("svcctl call Raid && svcctl step 3500");
    ck_assert_int_eq(query_number("SELECT shot FROM Raids"), 3);
    ck_assert_int_eq(ledger("used", "arrow"), 6);
    ck_assert_int_eq(query_number("SELECT sum(stolen) FROM Ledger"), 0);
    must("svcctl call Demolish building=%ld && svcctl call Raid && svcctl step 3500",
         building_of("watchtower"));
    ck_assert_int_eq(query_number("SELECT sum(stolen) FROM Ledger"), 15);
    world_stop(pid);
}
END_TEST

static void rebuild_one(uint64_t *seed)
{
    json_t *all = ctl("sql \"SELECT entity, kind, x, y FROM Building JOIN Position USING (entity) "
                      "WHERE stage = 'standing' "
                      "AND kind NOT IN ('storehouse', 'bakery')\"");
    json_t *one = json_array_get(all, random_below(seed, json_array_size(all)));
    must("svcctl call Demolish building=%ld && svcctl call Place kind=%s x=%g y=%g",
         number_in(one, "entity"), text_in(one, "kind"),
         json_number_value(json_object_get(one, "x")),
         json_number_value(json_object_get(one, "y")));
}

/* Kills land while it is stepping. */
static int disturb(int pid, int round, uint64_t *seed)
{
    if (round % 4 == 0)
        rebuild_one(seed);
    if (round % 8 == 1)
        put_manuals_bakery();
    if (round % 4 == 1)
        must("%s svcctl reload colony", round % 8 == 1 ? "" : "rm w/content/bakery.conf &&");
    if (round == 1)
        must("svcctl call Place kind=bakery x=100 y=128");
    int64_t from = world_tick(), victim = round % 4 == 2 ? unit_number("colony", "pid") : pid;
    int stepper = launch("svcctl step 2500 >/dev/null 2>&1");
    WAIT_UNTIL(world_tick() > from + 100);
    if (round % 4 >= 2)
        kill((pid_t)victim, round % 4 == 2 ? SIGSEGV : SIGKILL);
    reap(stepper);
    if (round % 4 == 3 && reap(pid))
        return start_village("");
    WAIT_UNTIL(unit_is("colony", "up"));
    return pid;
}

START_TEST(goods_are_conserved_whatever_happens)
{
    uint64_t seed = 1;
    int pid = start_village("");
    must("svcctl step 5000");
    for (int round = 0; world_tick() < 100000; round++) {
        pid = disturb(pid, round, &seed);
        ck_assert_pstr_eq(colony_fault(), nullptr);
    }
    must("svcctl step 5000");
    ck_assert_int_gt(ledger("made", "arrow"), 64);
    int64_t tools = ledger("made", "tool"), planks = ledger("made", "plank");
    must("svcctl step 8000");
    ck_assert_int_gt(ledger("made", "tool"), tools);
    ck_assert_int_gt(ledger("made", "plank"), planks);
    ck_assert_int_gt(ledger("made", "flour"), 0);
    ck_assert_pstr_eq(colony_fault(), nullptr);
    world_stop(pid);
}
END_TEST

START_TEST(a_chain_of_full_stores_starts_again_when_one_good_is_used)
{
    must("svcctl init w && sed -i 's/^Capacity=60/Capacity=4/' w/content/buildings.conf");
    int pid = start_village("--set colony.RaidSec=infinity --set crops.AutoStart=no");
    must("svcctl call Demolish building=%ld && svcctl step 48000", building_of("market"));
    ck_assert_str_eq(why(building_of("smithy")), "idle: its store of tool is full");
    int64_t tools = ledger("made", "tool"), ore = ledger("gathered", "ore");
    must("svcctl call Place kind=market x=128 y=108 && svcctl step 15000");
    ck_assert_int_gt(ledger("made", "tool"), tools + 5);
    ck_assert_int_gt(ledger("gathered", "ore"), ore);
    world_stop(pid);
}
END_TEST

START_TEST(walkers_keep_out_of_footprints_even_new_ones)
{
    int pid = start_village("--set colony.Hamlets=4");
    for (int round = 0; round < 40; round++) {
        /* Whoever is where a site is placed walks out of it. */
        if (round % 4 == 0)
            must("svcctl call Place kind=storehouse x=%d y=%d && svcctl step 200",
                 60 + 14 * (round / 4), 100 - 4 * (round % 8));
        must("svcctl step 23");
        ck_assert_int_eq(query_number("SELECT count(*) FROM Work JOIN Position w USING (entity), "
                                      "Building b JOIN Position p ON p.entity = b.entity "
                                      "WHERE step AND abs(w.x - p.x) < width / 2 - 0.01 AND "
                                      "abs(w.y - p.y) < depth / 2 - 0.01"),
                         0);
    }
    world_stop(pid);
}
END_TEST

START_TEST(it_goes_on_after_meddling_from_outside)
{
    int pid = start_village("");
    must("svcctl step 1200");
    int64_t gone = query_number("SELECT entity FROM Work WHERE step AND NOT load"),
            lost = query_number("SELECT entity FROM Work WHERE step AND entity != %ld", gone);
    must("svcctl despawn %ld %ld && svcctl set %ld Heading.x=nan && svcctl set %ld "
         "Production.progress=nan Production.due=nan && svcctl step 3000",
         gone, building_of("watchtower"), lost, building_of("sawmill"));
    ck_assert_pstr_eq(colony_fault(), nullptr);
    ck_assert_int_eq(query_number("SELECT count(*) FROM Step WHERE citizen = %ld", gone), 0);
    ck_assert_int_eq(query_number("SELECT count(*) FROM Position WHERE x IS NULL"), 0);
    ck_assert_int_gt(ledger("made", "plank"), 2);
    world_stop(pid);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, it_goes_on_after_meddling_from_outside);
    tcase_add_test(tests, the_manuals_bakery_and_baker_need_no_compiler);
    tcase_add_test(tests, wrong_content_is_named_and_the_running_content_stays);
    tcase_add_test(tests, orders_are_carried_out_or_refused_and_idlers_say_why);
    tcase_add_test(tests, a_watchtower_shoots_the_raiders_who_would_steal);
    tcase_add_test(tests, goods_are_conserved_whatever_happens);
    tcase_add_test(tests, a_chain_of_full_stores_starts_again_when_one_good_is_used);
    tcase_add_test(tests, walkers_keep_out_of_footprints_even_new_ones);
}
