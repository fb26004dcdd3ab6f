/* Spends its budget on a resumed pass that adds 1 to each Count; Tally.turns counts its laps, and
 * Tally.drawn is wd_dt in ms. With Loop=N it runs a loop of up to N rounds, and Tally.drawn is
 * those. */
#include <worldd.h>

WD_FIELDS(WD_WRITE(uint64_t, Tally, turns), WD_WRITE(uint64_t, Tally, drawn));

static int64_t loop_limit;

WD_PASS(visit, WD_WRITE(int32_t, Count, value))
{
    for (int i = 0; i < rows.count; i++)
        value[i]++;
}

void wd_provision(wd *w)
{
    loop_limit = wd_config_integer(w, "Loop", 0);
}

void wd_turn(wd *w)
{
    int64_t rounds = 0;
    while (rounds < loop_limit && !wd_exhausted(w))
        rounds++;
    wd_set(w, WD_WORLD, Tally, drawn,
           loop_limit ? (uint64_t)rounds : (uint64_t)(wd_dt(w) * 1000 + 0.5));
    if (!loop_limit)
        *wd_edit(w, WD_WORLD, Tally, turns) += wd_resume(w, &visit);
}
