/* The colony and the arena beside two steps of the swarm's baseline, at their usual size and at ten
 * times that. No budget defers any work, and each world's books are checked at the end. */
#include "bench.h"

enum { ROUNDS = 3, RECENT_TICKS = 1024 };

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
    double *p99 = NULL, *limit = NULL;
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

static void time_game(const struct game *game)
{
    double usual_mean = 0, usual_p99 = 0;
    for (int scale = 1; scale <= 10; scale *= 10) {
        double *mean = NULL, *p99 = NULL;
        scratch_enter();
        int pid = game->start(scale);
        for (int round = 0; round < (scale == 1 ? ROUNDS : 1); round++) {
            arrput(mean, step_usec(RECENT_TICKS));
            arrput(p99, p99_usec());
        }
        printf("%-7s %s\n        stepped: mean %s us, p99 %s us\n", game->name,
               json_string_value(query("%s", game->size)), spread(mean).text, spread(p99).text);
        if (scale == 1) {
            usual_mean = median(mean);
            usual_p99 = median(p99);
            time_real_ticks();
        } else {
            printf("        times the usual size's: mean %.1f, p99 %.1f\n",
                   median(mean) / usual_mean, median(p99) / usual_p99);
        }
        if (query_number("%s", game->wrong))
            give_up("the %s's books do not add up", game->name);
        world_stop(pid);
    }
}

void bench_main(void)
{
    putchar('\n');
    for (size_t i = 0; i < COUNT(games); i++)
        if (wants_part(games[i].name))
            time_game(&games[i]);
}
