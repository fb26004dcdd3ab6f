/* Takes turns, and does nothing in them. */
#include <worldd.h>

void wd_turn(wd *w)
{
    (void)w;
}
