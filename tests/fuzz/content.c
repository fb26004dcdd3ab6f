/* The colony's side of the target for its content. Its names clash with those of worldd's headers.
 */

#include "units/village/colony/colony.h"

void read_colony(wd *w);

void read_colony(wd *w)
{
    static const struct behaviour behaviours[] = { { "shoot", NULL, NULL },
                                                   { "water", NULL, NULL } };
    struct content content = { .behaviours = behaviours, .behaviour_count = 2 };
    struct start start = { 0 };
    content_read(w, &content, &start);
}
