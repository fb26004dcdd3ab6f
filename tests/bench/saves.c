/* Saving, loading and durable commands, each beside its peer. */
#include <signal.h>
#include <sqlite3.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench.h"
#include "rpc/rpc.h"

enum { ROUNDS = 5, ENTITIES = 1048576, COLUMNS = 13 };
enum { CLIENTS = 64, IN_FLIGHT = 40, PURSES = 1000, TICK_RATE = 1000 };

static double msec_since(usec_t start)
{
    return (double)(clock_usec() - start) / 1000;
}

/* ---- The tick on a slow disk ---- */

/* The bank and the swarm together, at 200 Hz. */
static double tick_p99_usec(int sync_msec)
{
    scratch_enter();
    must("svcctl init w --example bank && worldd --units w --ticks 1 2>&1 && cat "
         "\"$BUILD\"/examples/swarm/swarm.schema >w/swarm.schema && cp "
         "\"$BUILD\"/examples/swarm/swarm.s[eo]* w");
    int pid = launch("exec env %s FAULT_SYNC_MSEC=%d worldd --units w --rate 200 2>log",
                     FAULTY_DISK, sync_msec);
    WAIT_UNTIL(run("svcctl status").status == 0);
    json_t *before = ctl("status"), *after;
    while (number_in(after = ctl("status"), "tick") < number_in(before, "tick") + 1024)
        usleep(200000);
    if (number_in(after, "saves") < number_in(before, "saves") + 2 ||
        number_in(after, "slipped_ticks"))
        give_up("the world did not keep ticking and saving");
    kill(pid, SIGKILL);
    reap(pid);
    return (double)number_in(after, "tick_p99_nsec") / 1000;
}

/* ---- A million entities ---- */

static void execute(sqlite3 *db, const char *sql)
{
    if (sqlite3_exec(db, sql, nullptr, nullptr, nullptr) != SQLITE_OK)
        give_up("%s: %s", sql, sqlite3_errmsg(db));
}

/* The swarm's 13 fields, of which the first 7 are reals. */
static union cell {
    float real;
    int32_t integer;
} cells[ENTITIES][COLUMNS];

static sqlite3 *open_rows(void)
{
    sqlite3 *db;
    if (sqlite3_open_v2("rows.db", &db,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                        nullptr) != SQLITE_OK)
        give_up("cannot open rows.db");
    execute(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF;"
                "PRAGMA wal_autocheckpoint = 0;"
                "CREATE TABLE IF NOT EXISTS entity (id INTEGER PRIMARY KEY, a, b, c, d, e, f, g, h,"
                "  i, j, k, l, m)");
    return db;
}

/* Until it is durable, as for worldd: the checkpoint comes after. */
static double save_rows(int round)
{
    sqlite3 *db = open_rows();
    sqlite3_stmt *put;
    for (int row = 0; row < ENTITIES; row++)
        for (int column = 0; column < COLUMNS; column++)
            cells[row][column] = column < 7 ? (union cell){ .real = (float)(row + round) * 0.37f }
                                            : (union cell){ .integer = (row + round) % 100 };
    usec_t start = clock_usec();
    execute(db, "BEGIN");
    sqlite3_prepare_v2(db, "REPLACE INTO entity VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                       -1, &put, nullptr);
    for (int row = 0; row < ENTITIES; row++) {
        sqlite3_bind_int(put, 1, row);
        for (int column = 0; column < COLUMNS; column++)
            if (column < 7)
                sqlite3_bind_double(put, column + 2, cells[row][column].real);
            else
                sqlite3_bind_int(put, column + 2, cells[row][column].integer);
        if (sqlite3_step(put) != SQLITE_DONE || sqlite3_reset(put) != SQLITE_OK)
            give_up("cannot save a row");
    }
    sqlite3_finalize(put);
    execute(db, "COMMIT");
    double msec = msec_since(start);
    sqlite3_close(db);
    return msec;
}

static double load_rows(void)
{
    usec_t start = clock_usec();
    sqlite3 *db = open_rows();
    sqlite3_stmt *rows;
    union cell(*loaded)[COLUMNS] = malloc(sizeof cells);
    sqlite3_prepare_v2(db, "SELECT * FROM entity", -1, &rows, nullptr);
    while (loaded && sqlite3_step(rows) == SQLITE_ROW) {
        union cell *row = loaded[sqlite3_column_int(rows, 0)];
        for (int column = 0; column < COLUMNS; column++)
            if (column < 7)
                row[column].real = (float)sqlite3_column_double(rows, column + 1);
            else
                row[column].integer = sqlite3_column_int(rows, column + 1);
    }
    double msec = msec_since(start);
    if (!loaded || memcmp((char *)loaded, (char *)cells, sizeof cells) != 0)
        give_up("the rows did not come back");
    sqlite3_finalize(rows);
    sqlite3_close(db);
    free(loaded);
    return msec;
}

static void time_million(void)
{
    double *saves = nullptr, *loads = nullptr, *row_saves = nullptr, *row_loads = nullptr;
    scratch_enter();
    must("svcctl init w --example swarm && worldd --units w --ticks 1 --set swarm.Count=%d 2>&1",
         ENTITIES);
    save_rows(ROUNDS);
    for (int round = 0; round < ROUNDS; round++) {
        /* Both sides load twice. A virtual machine's host takes idle memory away, and getting that
         * back can take longer than the load. */
        world_stop(world_start("--paused"));
        int pid = world_start("--paused");
        arrput(loads, (double)number_in(ctl("status"), "load_usec") / 1000);
        /* A world that runs for months has saved before. */
        must("svcctl step && svcctl sql 'SELECT 1' && svcctl spawn Cell && svcctl step");
        arrput(saves, (double)number_in(ctl("status"), "last_save_usec") / 1000);
        world_stop(pid);
        arrput(row_saves, save_rows(round));
        load_rows();
        arrput(row_loads, load_rows());
    }
    print_pair("save 1M, ms; a row each", saves, row_saves, false);
    print_pair("load 1M, ms; a row each", loads, row_loads, false);
}

/* ---- Durable transfers ---- */

struct client {
    int fd;
    struct inbox inbox;
};

/* Each returns how many replies the bytes complete. */
static int count_worldd(struct client *c, const char *data, size_t size)
{
    SCOPED(frame) struct frame reply = {};
    struct error err;
    int count = 0;
    inbox_add(&c->inbox, data, size);
    for (; inbox_next(&c->inbox, &reply, &err) > 0; count++)
        if (!object_uint(object_get(object_at(reply.root, 3), "reply")))
            give_up("a transfer failed");
    return count;
}

static int count_redis(struct client *c, const char *data, size_t size)
{
    int count = 0;
    (void)c;
    for (size_t i = 0; i < size; i++) {
        count += data[i] == '\n';
        if (data[i] == '-')
            give_up("Redis refused a transfer");
    }
    return count;
}

/* `requests` holds one for each purse, which pays the next. */
static double drive(const char *socket, char *const *requests,
                    int (*count)(struct client *, const char *, size_t))
{
    static struct client clients[CLIENTS];
    struct error err;
    SCOPED(array) char *out = nullptr;
    SCOPED(fd) int poller = epoll_create1(0);
    long sent = 0, answered = 0;
    int ready = CLIENTS;
    struct epoll_event events[CLIENTS];
    for (int i = 0; i < CLIENTS; i++) {
        clients[i] = (struct client){ socket_connect(socket, &err), { .limit = MIB } };
        events[i] = (struct epoll_event){ EPOLLIN, { .ptr = &clients[i] } };
        epoll_ctl(poller, EPOLL_CTL_ADD, clients[i].fd, &events[i]);
    }
    usec_t start = clock_usec();
    for (bool first = true; first || answered < sent; first = false) {
        ready = first ? ready : epoll_wait(poller, events, CLIENTS, -1);
        for (int i = 0; i < ready; i++) {
            struct client *c = events[i].data.ptr;
            char in[16 * KIB];
            ssize_t size = first ? 0 : read(c->fd, in, sizeof in);
            if (!first && size <= 0)
                give_up("the server went away");
            int room = first ? IN_FLIGHT : count(c, in, (size_t)size);
            answered += first ? 0 : room;
            ARRAY_CLEAR(out);
            for (room = msec_since(start) < 1500 ? room : 0; room; room--) {
                const char *request = requests[sent++ % PURSES];
                memcpy(arraddnptr(out, arrlenu(request)), request, arrlenu(request));
            }
            if (arrlen(out) && write(c->fd, out, arrlenu(out)) != arrlen(out))
                give_up("cannot send");
        }
    }
    double thousands_a_second = (double)answered / msec_since(start);
    for (int i = 0; i < CLIENTS; i++)
        close(clients[i].fd);
    return thousands_a_second;
}

static char *worldd_request(int purse)
{
    struct pack fields = {}, request = {};
    pack_map(&fields, nullptr);
    pack_text(&fields, "event", "Transfer");
    pack_map(&fields, "fields");
    pack_uint(&fields, "from", 1024 + (uint64_t)purse);
    pack_uint(&fields, "to", 1024 + (uint64_t)(purse + 1) % PURSES);
    pack_uint(&fields, "amount", 1);
    pack_end(&fields);
    pack_end(&fields);
    rpc_pack_request(&request, (uint64_t)purse, "call", &fields);
    return request.data;
}

static char *redis_request(int purse, const char *script)
{
    char *text =
             xasprintf("*6\r\n$7\r\nEVALSHA\r\n$40\r\n%.40s\r\n$1\r\n2\r\n$4\r\n%d\r\n$4\r\n%d\r\n"
                       "$1\r\n1\r\n",
                       script, 1000 + purse, 1000 + (purse + 1) % PURSES),
         *request = nullptr;
    memcpy(arraddnptr(request, strlen(text)), text, strlen(text));
    return request;
}

static void time_transfers(void)
{
    static char *ours[PURSES], *theirs[PURSES];
    double *worldd = nullptr, *redis = nullptr;
    scratch_enter();
    if (run("command -v redis-server").status)
        give_up("install redis-server for this benchmark");
    int server =
        launch("exec redis-server --port 0 --unixsocket redis --appendonly yes --appendfsync "
               "always --save '' --auto-aof-rewrite-percentage 0 >/dev/null");
    WAIT_UNTIL(run("redis-cli -s redis ping").status == 0);
    must("seq 1000 1999 | sed 's/.*/SET & 1000/' | redis-cli -s redis");
    const char *script =
        must("redis-cli -s redis SCRIPT LOAD \"if tonumber(redis.call('GET', KEYS[1])) < "
             "tonumber(ARGV[1]) "
             "then return redis.error_reply('poor') end redis.call('INCRBY', KEYS[2], ARGV[1]) "
             "return redis.call('DECRBY', KEYS[1], ARGV[1])\"");
    must("svcctl init w --example bank");
    int pid = world_start("--rate %d --set teller.MovesPerTurn=0", TICK_RATE);
    for (int purse = 0; purse < PURSES; purse++) {
        ours[purse] = worldd_request(purse);
        theirs[purse] = redis_request(purse, script);
    }
    for (int round = 0; round < ROUNDS; round++) {
        must("svcctl pause");
        arrput(redis, drive("redis", theirs, count_redis));
        must("svcctl resume");
        arrput(worldd, drive("socket", ours, count_worldd));
    }
    if (query_number("SELECT sum(gold) FROM Purse") != 1000000)
        give_up("the purses do not add up");
    print_pair("1,000 transfers a second; Redis", worldd, redis, true);
    world_stop(pid);
    kill(server, SIGKILL);
    reap(server);
}

/* ---- A long life ---- */

static void time_long_life(void)
{
    scratch_enter();
    must("svcctl init w --example bank");
    printf("\n%9s  %-14s %s\n", "ticks", "world.db, KiB", "boot and exit, ms");
    for (int quarter = 1; quarter <= 4; quarter++) {
        double *boots = nullptr;
        struct stat status;
        must("worldd --units w --ticks 250000 2>&1");
        for (int i = 0; i < 9; i++)
            arrput(boots, time_program((char *[]){ "sh", "-c", "worldd --units w --ticks 0 2>&1",
                                                   nullptr }) /
                              1000);
        stat("w/state/world.db", &status);
        printf("%9d  %-14ld %s\n", quarter * 250000, (long)status.st_size / 1024,
               spread(boots).text);
    }
}

void bench_main(void)
{
    print_pair_titles();
    if (wants_part("million"))
        time_million();
    if (wants_part("transfers"))
        time_transfers();
    double *slow = nullptr, *fast = nullptr;
    for (int round = 0; wants_part("disk") && round < 3; round++) {
        arrput(slow, tick_p99_usec(1000));
        arrput(fast, tick_p99_usec(0));
    }
    if (slow)
        print_pair("tick's p99, us, 1 s syncs; no delay", slow, fast, false);
    if (wants_part("life"))
        time_long_life();
}
