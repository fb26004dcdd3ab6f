/* The colony and the arena beside two steps of the swarm's baseline, at their usual size and at ten
 * times that. No budget defers any work, and each world's books are checked at the end. */
#include <unistd.h>

#include "bench.h"

enum { ROUNDS = 3, SCALING_ROUNDS = 7, RECENT_TICKS = 1024 };

struct game {
    const char *name, *size; /* The second is a query. */
    int (*start)(int scale);
    const char *wrong; /* A query that counts faults. */
};

static int start_colony(int scale)
{
    must("svcctl init w");
    int pid = world_start("--paused --set colony.Hamlets=%d --set colony.Budget=infinity "
                          "--set colony.WatchdogSec=1min",
                          500 * scale);
    must("svcctl step 2000");
    return pid;
}

static int start_arena(int scale)
{
    must("svcctl init w --example arena");
    int pid = world_start("--paused --set waves.Enemies=%d --set waves.FirstWave=2000000000 "
                          "--set waves.Turrets=%d --set waves.WatchdogSec=1min",
                          10000 * scale, 15500 * scale);
    must("svcctl step 240");
    return pid;
}

static const struct game games[] = {
    { "colony", "SELECT count(*) || ' citizens, ' || sum(step > 0) || ' at work' FROM Work",
      start_colony,
      "SELECT abs((SELECT sum(gathered + made - used - stolen) FROM Ledger) - "
      "(SELECT sum(count) FROM Stock) - (SELECT sum(load) FROM Work))" },
    { "arena",
      "SELECT count(*) || ' bullets, ' || (SELECT count(*) FROM Enemy) || ' enemies' FROM Bullet",
      start_arena, "SELECT abs(hits - 3 * kills - (SELECT sum(3 - hp) FROM Health)) FROM Score" },
};

static double p99_usec(void)
{
    return (double)number_in(ctl("status"), "tick_p99_nsec") / 1000;
}

static void time_real_ticks(void)
{
    double *p99 = nullptr, *limit = nullptr;
    for (int round = 0; round < ROUNDS; round++) {
        arrput(limit, 2 * swarm_baseline_usec(1048576, 200, 1));
        int64_t from = number_in(ctl("resume"), "tick");
        /* Asking how far it is would take a core from it. */
        while (must("sleep 3") && number_in(ctl("status"), "tick") < from + RECENT_TICKS)
            continue;
        must("svcctl pause");
        arrput(p99, p99_usec());
    }
    printf("        at 60 Hz: p99 %s us; two steps of the baseline %s us\n", spread(p99).text,
           spread(limit).text);
}

struct running {
    int pid;
    char *folder;
    double *means;
};

static void turn_to(const struct running *world)
{
    if (!world->folder || chdir(world->folder) < 0)
        give_up("cannot enter a world's folder");
    setenv("WORLDD_SOCKET", xasprintf("%s/socket", world->folder), true);
}

static void time_game(const struct game *game)
{
    struct running worlds[2];
    double *ratios = nullptr;
    for (int large = 0; large < 2; large++) {
        scratch_enter();
        worlds[large] =
            (struct running){ game->start(large ? 10 : 1), getcwd(nullptr, 0), nullptr };
    }
    for (int round = 0; round < SCALING_ROUNDS; round++) {
        for (int large = 0; large < 2; large++) {
            turn_to(&worlds[large]);
            arrput(worlds[large].means, step_usec(large ? 120 : 600));
        }
        arrput(ratios, arrlast(worlds[1].means) / arrlast(worlds[0].means));
    }
    for (int large = 1; large >= 0; large--) {
        turn_to(&worlds[large]);
        printf("%-7s %s\n        stepped: mean %s us\n", game->name,
               json_string_value(query("%s", game->size)), spread(worlds[large].means).text);
        if (large)
            printf("        times the usual size's: %s\n", spread(ratios).text);
        else
            time_real_ticks();
        if (query_number("%s", game->wrong))
            give_up("the %s's books do not add up", game->name);
        world_stop(worlds[large].pid);
    }
}

void bench_main(void)
{
    putchar('\n');
    for (size_t i = 0; i < COUNT(games); i++)
        if (wants_part(games[i].name))
            time_game(&games[i]);
}
