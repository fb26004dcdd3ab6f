/* The bank through kills, power cuts, failing calls, a full disk and outside locks. With FULL=1 in
 * the environment, each runs at full length. */
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "invariants.h"
#include "rpc/rpc.h"
#include "suite.h"

static int length(int usual, int full)
{
    return getenv("FULL") ? full : usual;
}

/* Each Mark stands for one command. */
static void put_bank(void)
{
    must("rmdir w && svcctl init w --example bank");
    put("w/world.conf", "[World]\nTickRate=500\nSaveIntervalSec=10ms\n");
    put("w/mark.schema", "[Component Mark]\nn=i16\n");
    put("w/teller.service.d/x.conf", "[Config]\nPurses=50\n");
}

static int64_t saved_number(const char *sql)
{
    setenv("QUERY", sql, true);
    json_t *row = json_array_get(ctl("sql --state w/state \"$QUERY\""), 0);
    return json_integer_value(json_object_iter_value(json_object_iter(row)));
}

static bool has_ended(int pid)
{
    siginfo_t info = {};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid;
}

/* The commands of one client: `acknowledged` of them were answered, and the next may have been
 * applied. */
static int acknowledged;

static bool send_next(void)
{
    bool answered = run("svcctl spawn --key %d Mark.n=%d", acknowledged, acknowledged).status == 0;
    acknowledged += answered;
    return answered;
}

static void check_save(void)
{
    ck_assert_int_eq(saved_number(BANK_TOTAL), 1000000);
    ck_assert_int_eq(
        saved_number(xasprintf("SELECT count(DISTINCT n) FROM Mark WHERE n < %d", acknowledged)),
        acknowledged);
    ck_assert_int_eq(saved_number("SELECT count(*) - count(DISTINCT n) FROM Mark"), 0);
}

START_TEST(the_bank_survives_kill_9)
{
    uint64_t seed = 5;
    put_bank();
    must("worldd --units w --ticks 1");
    for (int round = 0; round < length(25, 500); round++) {
        int pid = launch("exec worldd --units w </dev/null 2>>log");
        /* Or on a slow machine every kill could come during the boot. */
        if (round % 2)
            WAIT_UNTIL(send_next());
        /* The moment is what is random here, so this sleep waits for nothing. */
        int killer = launch("sleep 0.%03d; kill -9 %d", (int)random_below(&seed, 90), pid);
        while (!has_ended(pid))
            send_next();
        reap(killer);
        reap(pid);
        check_save();
    }
    ck_assert_int_gt(acknowledged, 0);
    ck_assert_int_gt(saved_number("SELECT gold FROM vault"), 0);
}
END_TEST

/* Recovers a log, migrates at boot and while running, and takes commands. Returns whether the fault
 * was reached. */
static bool live_through_fault(const char *fault, int at)
{
    must("rm -rf w/state faulted && cp -r crashed w/state");
    put("w/mark.schema", "[Component Mark]\nn=i32\n");
    int pid = launch("exec env %s FAULT=%s FAULT_AT=%d worldd --units w --paused </dev/null 2>>log",
                     FAULTY_DISK, fault, at);
    WAIT_UNTIL(has_ended(pid) || run("svcctl status").status == 0);
    acknowledged = 1;
    for (int i = 0; i < 3; i++) {
        /* After a failed save it takes no changes until the next one. */
        if (!send_next() && run("svcctl save").status == 0)
            send_next();
        if (i == 1)
            put("w/mark.schema", "[Component Mark]\nmore=u8\nn=i64\n");
        run(i == 1 ? "svcctl daemon-reload" : "svcctl step 2");
    }
    kill(pid, SIGTERM);
    ck_assert_int_ne(reap(pid), 128 + SIGSEGV);
    check_save();
    must("svcctl check --units w && worldd --units w --ticks 3");
    check_save();
    return access("faulted", F_OK) == 0;
}

static const char *const faults[] = { "fail", "power" };

START_TEST(the_bank_survives_a_fault_at_each_call)
{
    put_bank();
    put("w/world.conf", "[World]\nSaveIntervalSec=1h\n");
    int pid = world_start("--paused");
    must("svcctl step 20");
    ck_assert(send_next());
    kill(pid, SIGKILL);
    reap(pid);
    must("cp -r w/state crashed");
    int at = 1, stride = length(11, 1);
    while (live_through_fault(faults[_i], at))
        at += stride;
    ck_assert_int_gt(at, 100);
    printf("%s: %d calls\n", faults[_i], at);
}
END_TEST

START_TEST(a_call_with_a_key_is_answered_once_through_kill_9)
{
    static const char transfer[] = "call Transfer from=1024 to=1025 amount=7 --key once";
    put_bank();
    put("w/teller.service.d/y.conf", "[Config]\nMovesPerTurn=0\n");
    int pid = world_start("--rate 0.01");
    int client = launch("exec svcctl %s 2>/dev/null", transfer);
    WAIT_UNTIL(query_number("SELECT count(*) FROM Transfer") == 1);
    kill(pid, SIGKILL);
    reap(pid);
    ck_assert_int_eq(reap(client), 1);
    for (int boot = 0; boot < 2; boot++) {
        pid = world_start("%s", "");
        ck_assert_int_eq(number_in(ctl("%s", transfer), "reply"), 19993);
        ck_assert_int_eq(query_number("SELECT gold FROM Purse WHERE entity = 1025"), 20007);
        world_stop(pid);
    }
}
END_TEST

START_TEST(a_key_repeats_refusals_by_handlers_but_not_mistakes)
{
    put_bank();
    int pid = world_start("--paused");
    for (int i = 0; i < 2; i++) {
        ASSERT_FAILS(1, "to is not a purse",
                     "svcctl call Transfer from=1024 to=1074 amount=1 --key a");
        ck_assert_int_eq(run("svcctl set 1074 Purse --key b").status, !i);
        must("svcctl spawn Purse --key c");
    }
    ck_assert_int_eq(query_number("SELECT count(*) FROM Purse"), 51);
    ASSERT_FAILS(1, "different request", "svcctl spawn Mark --key c");
    ASSERT_FAILS(2, "1 to 256 bytes", "svcctl spawn Mark --key %0257d", 1);
    world_stop(pid);
}
END_TEST

START_TEST(pipelined_commands_share_saves)
{
    struct error err;
    struct rpc_reply reply = {};
    put_bank();
    int pid = world_start("--paused");
    struct rpc_client client = RPC_CLIENT(socket_connect(getenv("WORLDD_SOCKET"), &err));
    int64_t saves = number_in(ctl("status"), "saves");
    struct pack all = {};
    for (uint64_t id = 1; id <= 500; id++)
        rpc_pack_request(&all, id, "spawn", nullptr);
    ck_assert_int_eq(write(client.fd, all.data, arrlenu(all.data)), arrlen(all.data));
    for (int i = 0; i < 500; i++)
        ASSERT_OK(rpc_receive(&client, &reply, &err), err);
    ck_assert_int_le(number_in(ctl("status"), "saves") - saves, 5);
    kill(pid, SIGKILL);
    reap(pid);
    ck_assert_int_eq(number_in(ctl("check --units w"), "entities"), 550);
}
END_TEST

static bool degraded(void)
{
    return json_is_true(json_object_get(ctl("status"), "degraded"));
}

START_TEST(a_full_disk_acknowledges_nothing_and_heals)
{
    put_bank();
    int pid = launch("exec env %s worldd --units w </dev/null 2>>log", FAULTY_DISK);
    WAIT_UNTIL(send_next());
    must("touch full");
    ck_assert(!send_next() && degraded());
    ASSERT_HAS(must("svcctl status"), "disk is full");
    int64_t turns = unit_number("teller", "turns");
    WAIT_UNTIL(unit_number("teller", "turns") > turns + 50);
    ck_assert(!send_next());
    ck_assert_int_eq(query_number(BANK_TOTAL), 1000000);
    must("rm full");
    WAIT_UNTIL(!degraded());
    ck_assert(send_next());
    world_stop(pid);
    check_save();
    ck_assert_int_eq(saved_number("SELECT count(*) FROM Mark"), 2);
}
END_TEST

static const char *const locks[] = { "BEGIN; SELECT count(*) FROM worldd_blocks",
                                     "BEGIN EXCLUSIVE" };

START_TEST(an_outside_lock_does_not_stall_the_world)
{
    put_bank();
    put("w/world.conf", "[World]\nSaveIntervalSec=100ms\n");
    int pid = world_start("--paused");
    must("svcctl save");
    struct sqlite3 *holder = outside_connection(locks[_i]);
    must("svcctl resume");
    WAIT_UNTIL(degraded() == (_i == 1));
    for (int step = 0; step < length(1, 60); step++) {
        int64_t turns = unit_number("teller", "turns");
        WAIT_UNTIL(unit_number("teller", "turns") >= turns + 60);
        ck_assert_int_eq(query_number(BANK_TOTAL), 1000000);
    }
    ck_assert(send_next() == (_i == 0));
    outside_close(holder);
    WAIT_UNTIL(send_next());
    world_stop(pid);
    check_save();
}
END_TEST

START_TEST(a_backup_under_load_restores_to_the_hash_of_its_tick)
{
    put_bank();
    int pid = world_start("--paused");
    int stepper = launch("exec svcctl step 100000000 2>/dev/null");
    WAIT_UNTIL(world_tick() > 100);
    json_t *backup = ctl("backup b");
    must("svcctl pause");
    reap(stepper);
    ck_assert_int_gt(world_tick(), number_in(backup, "tick"));
    world_stop(pid);
    /* A world that is run to that tick is the reference. Both settle the SQL that is on its way. */
    must("svcctl restore b r && rm -r w/state && worldd --units w --ticks %ld",
         (long)number_in(backup, "tick"));
    ck_assert_str_eq(text_in(ctl("hash --state r/state"), "hash"), text_in(backup, "hash"));
    must("worldd --units r --ticks 0");
    ck_assert(json_equal(ctl("hash --state r/state"), ctl("hash --state w/state")));
}
END_TEST

START_TEST(disk_use_levels_off_under_churn)
{
    int64_t sizes[4];
    put_bank();
    for (size_t i = 0; i < COUNT(sizes); i++) {
        struct stat status;
        must("worldd --units w --ticks %d", length(2000, 250000));
        ck_assert_int_eq(stat("w/state/world.db", &status), 0);
        sizes[i] = status.st_size;
    }
    ck_assert_int_le(sizes[3], sizes[0] + 64 * 1024L);
    ck_assert_int_eq(saved_number(BANK_TOTAL), 1000000);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_set_timeout(tests, length(120, 900));
    tcase_add_test(tests, the_bank_survives_kill_9);
    ADD_ROWS(tests, the_bank_survives_a_fault_at_each_call, faults);
    tcase_add_test(tests, a_call_with_a_key_is_answered_once_through_kill_9);
    tcase_add_test(tests, a_key_repeats_refusals_by_handlers_but_not_mistakes);
    tcase_add_test(tests, pipelined_commands_share_saves);
    tcase_add_test(tests, a_full_disk_acknowledges_nothing_and_heals);
    ADD_ROWS(tests, an_outside_lock_does_not_stall_the_world, locks);
    tcase_add_test(tests, a_backup_under_load_restores_to_the_hash_of_its_tick);
    tcase_add_test(tests, disk_use_levels_off_under_churn);
}
