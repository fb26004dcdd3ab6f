/* Players who each see about 100 of 100,000 walkers, ten times a second, beside a bare server that
 * sends as many bytes. worldd's CPU is that of the daemon, the worker and the gateway. */
#include <math.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "../client.h"
#include "bench.h"

enum { ROUNDS = 5, ROUND_SECONDS = 4, ENTITIES = 100000, SEEN = 100, SIGHT = 100, RATE = 10 };
constexpr usec_t COMMAND_EVERY = 20 * USEC_PER_MSEC;

struct crowd {
    int epoll;
    struct client **clients;
    usec_t *asked_at;
    double updates, bytes, *latencies;
};

/* It only counts, so that the cores are left to the servers. */
static void skim(struct crowd *crowd, size_t number)
{
    static char buffer[64 * KIB];
    assert(number < arrlenu(crowd->clients));
    struct client *c = crowd->clients[number];
    ssize_t got = read(c->fd, buffer, sizeof buffer);
    size_t done = 0;
    if (got <= 0)
        give_up("a client was dropped");
    memcpy(arraddnptr(c->bytes, got), buffer, (size_t)got);
    for (size_t size, header;
         (size = websocket_frame(c->bytes + done, arrlenu(c->bytes) - done, &header));
         done += size) {
        const char *message = c->bytes + done + header;
        if ((c->bytes[done] & 0x0f) == WS_PING) {
            client_send(c, WS_PONG, message, size - header);
        } else if (message[1] != RPC_RESPONSE) {
            crowd->updates++;
            crowd->bytes += (double)(size - header);
        } else if (crowd->asked_at[number]) {
            arrput(crowd->latencies, (double)(clock_usec() - crowd->asked_at[number]) / 1000);
        }
    }
    arrdeln(c->bytes, 0, done);
}

/* It naps between batches, as a reader on another machine would cost the server no wake-ups. */
static void listen_for(struct crowd *crowd, usec_t time, bool commands)
{
    static size_t asker;
    struct epoll_event events[512];
    crowd->updates = crowd->bytes = 0;
    for (usec_t end = clock_usec() + time, next = 0; clock_usec() < end;) {
        if (commands && clock_usec() > next) {
            asker = (asker + 97) % arrlenu(crowd->clients);
            next = (crowd->asked_at[asker] = clock_usec()) + COMMAND_EVERY;
            client_ask(crowd->clients[asker], "call", "{'event':'Turn'}");
        }
        int count = epoll_wait(crowd->epoll, events, COUNT(events), 0);
        for (int i = 0; i < count; i++)
            skim(crowd, events[i].data.u64);
        if (count < (int)COUNT(events))
            usleep(300);
    }
}

static struct crowd gather(int port, size_t count, bool players)
{
    struct crowd crowd = { epoll_create1(EPOLL_CLOEXEC),
                           .asked_at = xcalloc(count, sizeof(usec_t)) };
    for (size_t i = 0; i < count; i++) {
        arrput(crowd.clients, client_on_gateway(port));
        struct epoll_event event = { EPOLLIN, { .u64 = i } };
        epoll_ctl(crowd.epoll, EPOLL_CTL_ADD, crowd.clients[i]->fd, &event);
        if (players)
            client_ask(crowd.clients[i], "login", "{'name':'walker'}");
    }
    EACH (c, players ? crowd.clients : nullptr)
        client_ask(*c, "subscribe", "{'components':['Position']}");
    listen_for(&crowd, 2 * USEC_PER_SEC, false);
    return crowd;
}

/* Percent of a core, for RATE updates a second to each. */
static double load_of(struct crowd *crowd, int pid)
{
    listen_for(crowd, USEC_PER_SEC / 2, false);
    double before = family_cpu_nsec(pid);
    listen_for(crowd, ROUND_SECONDS * USEC_PER_SEC, false);
    return (family_cpu_nsec(pid) - before) / 1e7 / crowd->updates * RATE *
           (double)arrlen(crowd->clients);
}

static void check_a_copy(int port)
{
    struct client *c = client_on_gateway(port);
    must("svcctl pause");
    int64_t e = number_in(client_call(c, "login", "{'name':'checker'}"), "entity");
    json_t *copy = client_subscribe(c, "{'components':['Position']}");
    if ((int64_t)json_object_size(copy) !=
        query_number(
            "SELECT count(*) FROM Position, (SELECT x px, y py FROM Position WHERE entity = %ld) "
            "WHERE (x - px) * (x - px) + (y - py) * (y - py) <= %d",
            e, SIGHT * SIGHT))
        give_up("a player's copy is wrong");
}

static int start_bare(double size, int *port)
{
    put("port", "%s", "");
    int pid = launch("exec \"$BUILD/tests/bench/bare-server\" %.0f >port", size);
    WAIT_UNTIL((*port = (int)strtol(slurp("port", nullptr), nullptr, 10)));
    return pid;
}

static void time_players(size_t count)
{
    double *ours = nullptr, *theirs = nullptr, *rates = nullptr;
    scratch_enter();
    put("w/crowd.schema", "[Component Position visible=all]\nx=f32\ny=f32\n[Component Velocity]\n"
                          "x=f32\ny=f32\n[Event Turn client]\n");
    put("w/crowd.service",
        "[Service]\nModule=%s/tests/modules/crowd.so\nAutoStart=yes\nWrites=Position "
        "Velocity\n[Config]\nWalkers=%zu\nSide=%g\n",
        BUILD_DIR, ENTITIES - count, SIGHT * sqrt(M_PI * ENTITIES / SEEN));
    put("w/gateway.service", "[Service]\nExecStart=worldd-gateway\nType=notify\nAutoStart=yes\n");
    int pid = world_start("%s", ""), port = gateway_port(), bare_port;
    struct crowd players = gather(port, count, true);
    listen_for(&players, USEC_PER_SEC, false);
    double size = players.bytes / players.updates;
    must("svcctl pause");
    int bare = start_bare(size, &bare_port);
    struct crowd listeners = gather(bare_port, count, false);
    for (int round = 0; round < ROUNDS; round++) {
        kill(bare, SIGCONT);
        arrput(theirs, load_of(&listeners, bare));
        kill(bare, SIGSTOP);
        must("svcctl resume");
        arrput(ours, load_of(&players, pid));
        arrput(rates, players.updates / (double)count / ROUND_SECONDS);
        must("svcctl pause");
    }
    kill(bare, SIGKILL);
    reap(bare);
    print_pair(xasprintf("%zu players, %% of a core; a bare server", count), ours, theirs, false);
    json_t *status = ctl("status");
    printf("    %s updates a second of %.0f bytes; tick p99 %.1f ms, %ld slipped\n",
           spread(rates).text, size, (double)number_in(status, "tick_p99_nsec") / 1e6,
           number_in(status, "slipped_ticks"));
    must("svcctl resume");
    listen_for(&players, 8 * USEC_PER_SEC, true);
    double middle = median(players.latencies);
    printf("    a saved command, 50 a second: median %.1f ms, p99 %.1f ms; %ld ticks slipped\n",
           middle, players.latencies[arrlen(players.latencies) * 99 / 100],
           number_in(ctl("status"), "slipped_ticks"));
    check_a_copy(port);
    world_stop(pid);
    for (size_t i = 0; i < count; i++) {
        close(players.clients[i]->fd);
        close(listeners.clients[i]->fd);
    }
}

void bench_main(void)
{
    static const char *const counts[] = { "500", "5000" };
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 16384, 16384 }) < 0)
        give_up("this needs ulimit -n 16384");
    print_pair_titles();
    for (size_t i = 0; i < COUNT(counts); i++)
        if (wants_part(counts[i]))
            time_players(strtoul(counts[i], nullptr, 10));
}
