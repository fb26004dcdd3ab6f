/* Copies Tally.turns, as it reads it, to Seen.turns. */
#include <worldd.h>

WD_FIELDS(WD_READ(uint64_t, Tally, turns), WD_WRITE(uint64_t, Seen, turns));

void wd_turn(wd *w)
{
    wd_set(w, WD_WORLD, Seen, turns, wd_get(w, WD_WORLD, Tally, turns));
}
