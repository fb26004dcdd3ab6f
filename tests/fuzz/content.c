/* The colony's side of the target for its content. Its names clash with those of worldd's headers.
 */

#include "units/village/colony/colony.h"

void read_colony(wd *w);

void read_colony(wd *w)
{
    static const struct behaviour behaviours[] = { { "shoot", nullptr, nullptr },
                                                   { "water", nullptr, nullptr } };
    struct content content = { .behaviours = behaviours, .behaviour_count = 2 };
    struct start start = {};
    content_read(w, &content, &start);
}
