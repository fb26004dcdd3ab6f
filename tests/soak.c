/* Runs every example flat out, side by side, and disturbs them at random. It fails if an invariant
 * breaks or a resource keeps growing. $MINUTES says for how long. */
#include <signal.h>
#include <unistd.h>

#include "bench/bench.h"
#include "client.h"
#include "invariants.h"
#include "zones.h"

enum { SWARM_COUNT = 2000, SHEPHERDS = 40, TIMED_TICKS = 300 };
enum measure { MEMORY, DESCRIPTORS, PROCESSES, DISK, TICK, MEASURES };

/* The last quarter's median may be this many times the second's, and this much more. */
static const struct {
    const char *name;
    double times, more;
} levels[MEASURES] = {
    { "memory, MiB", 1.1, 4 }, { "descriptors", 1, 4 },      { "processes", 1, 1 },
    { "disk, MiB", 1.1, 1 },   { "tick, % of new", 1.5, 5 },
};

static struct world {
    const char *name, *example, *units, *options;
    bool mortal; /* Its daemon is killed too. It follows a twin whose daemon is not. */
    int pid;
    double *samples[MEASURES];
    int64_t tick;
    uint64_t kills;
} worlds[] = {
    { .name = "village", "village", "weather crops colony gateway", "" },
    { .name = "arena",
      "arena",
      "movement collision waves pilots gateway",
      "--set pilots.Guests=yes" },
    { .name = "bank", "bank", "teller", "" },
    { .name = "mortal", "bank", "teller", "", true },
    { .name = "swarm", "swarm", "swarm", "--set swarm.Count=2000" },
    { .name = "town",
      "segregation",
      "schelling",
      "--set schelling.Agents=2000 --set schelling.Wanted=0.9" },
    { .name = "west", "zones", "herd bridge gateway", "" },
    { .name = "east",
      "zones",
      "herd bridge gateway",
      "--set herd.Side=1 --set herd.Neighbour=west",
      true },
};

#define EACH_WORLD(w) for (struct world * (w) = worlds; (w) < worlds + COUNT(worlds); (w)++)

static uint64_t seed = 1, disturbances;
static int broker;

/* A run that fails must not leave its worlds ticking flat out. */
static void end_all(void)
{
    EACH_WORLD (w)
        if (w->pid)
            kill(w->pid, SIGKILL);
    kill(broker, SIGKILL);
}

static void boot(struct world *w)
{
    w->pid = world_start("--rate max --threads 1 %s", w->options);
    w->tick = number_in(ctl("status"), "tick");
    must("svcctl start %s", w->units);
}

static bool unit_runs(const char *unit)
{
    return run("svcctl is-active %s", unit).status == 0;
}

/* Some clients leave politely, some at once, and some with updates unread. */
static void churn_clients(const struct world *w)
{
    bool gateway = strstr(w->units, "gateway");
    int port = gateway ? gateway_port() : 0;
    for (int i = 0; i < 8; i++) {
        struct client *c = gateway && i % 2 ? client_on_gateway(port) : client_on_socket();
        if (c->websocket && same(w->name, "arena"))
            client_ask(c, "login", "{'name':'guest'}");
        else if (c->websocket)
            client_log_in(c, "--admin --expires 1min");
        client_ask(c, "subscribe", "{}");
        client_ask(c, "logs", "{'wait':true,'after':1e9}");
        client_ask(c, "events", "{'follow':true}");
        if (random_below(&seed, 2))
            client_await(c, client_ask(c, "status", "{}"));
        client_close(c);
    }
}

static void disturb(struct world *w)
{
    SCOPED(strings) char **units = nullptr;
    struct error err;
    if (text_split(w->units, " ", &units, &err) < 0 || !units)
        give_up("%s has no units", w->name);
    const char *unit = units[random_below(&seed, arrlenu(units))];
    uint64_t choice = random_below(&seed, 8);
    if (choice < 3) {
        must("svcctl %s %s", (const char *[]){ "stop", "restart", "reload" }[choice], unit);
    } else if (choice < 5) {
        int pid = (int)number_in(ctl("status %s", unit), "pid");
        w->kills++;
        kill(pid, choice == 3 ? SIGKILL : SIGSEGV);
        WAIT_UNTIL(unit_runs(unit) &&
                   json_integer_value(json_object_get(ctl("status %s", unit), "pid")) != pid);
    } else if (choice == 5 && w->mortal) {
        kill(w->pid, SIGKILL);
        reap(w->pid);
        boot(w);
    } else if (choice == 5) {
        must("svcctl daemon-reload");
    } else {
        churn_clients(w);
    }
    must("svcctl start %s && svcctl reset-failed", w->units);
    disturbances++;
}

static void check_invariants(const struct world *w)
{
    const char *fault = nullptr;
    if (same(w->example, "village"))
        fault = colony_fault();
    else if (same(w->example, "bank") && query_number(BANK_TOTAL) != 1000000)
        fault = "the bank's total";
    else if (same(w->example, "arena") && query_number("SELECT count(*) > 100 FROM Enemy"))
        fault = "the most enemies";
    else if (same(w->example, "segregation") &&
             query_number("SELECT count(DISTINCT x * 1000 + y) FROM Agent") != 2000)
        fault = "an agent in each house";
    else if (same(w->example, "zones") &&
             query_number(
                 "SELECT count(*) FROM Shepherd WHERE dog NOT IN (SELECT entity FROM Dog)"))
        fault = "a dog for each shepherd";
    if (fault)
        give_up("%s has broken an invariant: %s", w->name, fault);
}

static double count_of(const char *command, int pid)
{
    return strtod(must("family=\"%d $(cat /proc/%d/task/*/children)\"; %s", pid, pid, command),
                  nullptr);
}

static void sample(struct world *w)
{
    json_t *status;
    WAIT_UNTIL(number_in(status = ctl("status"), "tick") > w->tick + 10);
    w->tick = number_in(status, "tick");
    double values[TICK] = {
        count_of("for p in $family; do cat /proc/$p/smaps_rollup; done 2>/dev/null | "
                 "awk '/^Pss_(Anon|Shmem):/ { kib += $2 } END { print kib / 1024 }'",
                 w->pid),
        count_of("for p in $family; do ls /proc/$p/fd; done 2>/dev/null | wc -l", w->pid),
        count_of("echo $family | wc -w", w->pid),
        count_of("du -sk w/state | awk '{ print $1 / 1024 }'", w->pid),
    };
    for (int m = 0; m < TICK; m++) {
        if (!(values[m] > 0))
            give_up("%s cannot be measured in %s", levels[m].name, w->name);
        arrput(w->samples[m], values[m]);
    }
    if (number_in(status, "failed_sends") || number_in(status, "lost_sends") ||
        number_in(status, "lost_events"))
        give_up("%s has lost something: %s", w->name, must("svcctl status"));
    check_invariants(w);
}

static void tell_all(const char *verb)
{
    EACH_WORLD (w) {
        zone_enter(w->name);
        must("svcctl %s", verb);
    }
}

static double new_world_tick_usec(const struct world *w)
{
    zone_enter("new");
    must("rm -r w log; svcctl init w --example %s && rm -f w/bridge.service w/gateway.service",
         w->example);
    int pid = world_start("--paused --threads 1 %s", w->options);
    must("svcctl start $(basename -a w/*.service) && svcctl step 100");
    double usec = step_usec(TIMED_TICKS);
    world_stop(pid);
    return usec;
}

/* One at a time, or the wait for a core would drown the tick. A shared machine's speed can halve
 * within minutes, so each is timed beside a new world of its example. */
static void time_ticks(void)
{
    tell_all("pause");
    EACH_WORLD (w) {
        zone_enter(w->name);
        double usec = step_usec(TIMED_TICKS);
        arrput(w->samples[TICK], 100 * usec / new_world_tick_usec(w));
    }
    tell_all("resume");
}

static double median_of_quarter(const double *samples, size_t quarter)
{
    SCOPED(array) double *part = nullptr;
    for (size_t i = arrlenu(samples) * quarter / 4; i < arrlenu(samples) * (quarter + 1) / 4; i++)
        arrput(part, samples[i]);
    return median(part);
}

static bool report(void)
{
    bool level = true;
    printf("%llu disturbances. The medians of the second and the last quarter:\n%-8s %11s",
           (unsigned long long)disturbances, "", "ticks");
    for (int m = 0; m < MEASURES; m++)
        printf(" %17s", levels[m].name);
    EACH_WORLD (w) {
        printf("\n%-8s %11lld", w->name, (long long)w->tick);
        for (int m = 0; m < MEASURES; m++) {
            double early = median_of_quarter(w->samples[m], 1),
                   late = median_of_quarter(w->samples[m], 3);
            /* A daemon that has just booted may not have reached its usual size. */
            double usual = w->mortal && m == MEMORY
                               ? MAX(early, median_of_quarter(w[-1].samples[m], 1))
                               : early;
            bool grows = late > usual * levels[m].times + levels[m].more;
            printf(" %8.1f %7.1f%c", early, late, grows ? '!' : ' ');
            level &= !grows;
        }
    }
    putchar('\n');
    return level;
}

static void check_at_rest(void)
{
    int64_t shepherds = 0;
    tell_all("pause");
    WAIT_UNTIL(!zone_backlog("west") && !zone_backlog("east"));
    EACH_WORLD (w) {
        zone_enter(w->name);
        shepherds += same(w->example, "zones") ? query_number("SELECT count(*) FROM Shepherd") : 0;
        if (same(w->example, "zones") && !query_number("SELECT greetings FROM Zone"))
            give_up("no shepherd has left %s", w->name);
        if (strtoull(run("grep -c ' failed[ :]' log").out, nullptr, 10) > w->kills)
            give_up("%s has had failures of its own: %s", w->name,
                    must("grep ' failed[ :]' log | cut -c1-99 | sort | uniq -c"));
        if (same(w->example, "swarm") && !swarm_matches_baseline(SWARM_COUNT))
            give_up("the swarm differs from the baseline");
        if (number_in(ctl("status"), "dead_letters"))
            give_up("%s has dead letters: %s", w->name, must("svcctl dead-letters"));
        world_stop(w->pid);
        w->pid = 0;
        must("svcctl check --units w");
    }
    if (shepherds != SHEPHERDS)
        give_up("there are %lld shepherds", (long long)shepherds);
}

void bench_main(void)
{
    const char *given = getenv("MINUTES");
    double minutes = given ? strtod(given, nullptr) : 30;
    scratch_enter();
    int port = spare_port();
    broker = broker_start(port, "");
    atexit(end_all);
    EACH_WORLD (w) {
        zone_enter(w->name);
        must("svcctl init w --example %s", w->example);
        if (same(w->example, "zones"))
            put_bridge(w->name, port, "");
        boot(w);
    }
    for (usec_t end = clock_usec() + (usec_t)(minutes * 60e6); clock_usec() < end;) {
        EACH_WORLD (w) {
            zone_enter(w->name);
            disturb(w);
            sample(w);
            ctl_forget();
        }
        if (disturbances % (10 * COUNT(worlds)) == 0)
            time_ticks();
        if (!random_below(&seed, 20)) {
            kill(broker, SIGKILL);
            reap(broker);
            broker = broker_start(port, "");
        }
    }
    check_at_rest();
    if (!report())
        give_up("what is marked has grown");
}
