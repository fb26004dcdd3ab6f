/* Ways round footprints. */
#pragma once

#include "land.h"

bool path_holds(struct box box, struct point p);
/* The share of the way at which it enters the box, or a negative number if it does not. A box that
 * holds either end is no obstacle. */
float path_enters(struct box box, struct point from, struct point to);
/* Where to walk next, in a straight line that crosses no footprint. Ask again from there. The work
 * of one call is bounded, however large the town. */
struct point path_next(const struct land *land, struct point from, struct point to);
