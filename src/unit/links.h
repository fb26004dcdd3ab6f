/* The dependencies among a set of units, as indexes into that set. Any thread; no I/O. */
#pragma once

#include "unit/unit.h"

/* Growable arrays of indexes. */
struct link {
    int *
        requires, *
                wants;
    int *after; /* All that it is ordered after, whichever directive said so. */
    char *error; /* A missing requirement or a cycle. Such a unit has no links. */
};

struct links {
    struct link *of; /* One per unit. */
    int *order; /* Every unit after those that it is ordered after; ties go by name. */
};

/* `units` is a growable array. A null in it is a unit that does not exist. */
void links_build(struct links *links, struct unit *const *units);
void links_cleanup(struct links *links);
