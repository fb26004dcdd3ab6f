/* Goods in one place, and the recipes that change them. No count ever goes below 0. */
#pragma once

#include "content.h"

enum { GOODS_MAX = 64 };

struct inventory {
    int count;
    struct amount items[GOODS_MAX]; /* An item may have run out, but keeps its place. */
};

int inventory_count(const struct inventory *inventory, const struct name *good);
/* How many more of the good fit. */
int inventory_room(const struct inventory *inventory, const struct name *good, int capacity);
/* These move as many of `most` as are there, or fit, and return how many that was. */
int inventory_take(struct inventory *from, const struct name *good, int most);
int inventory_put(struct inventory *to, const struct name *good, int most, int capacity);
bool inventory_empty(const struct inventory *inventory);

/* How many of the good one batch takes. */
int recipe_needs(const struct recipe *recipe, const struct name *good);
/* The input that is short, or the output if that has no room, or null. */
const struct amount *recipe_obstacle(const struct recipe *recipe, const struct inventory *inventory,
                                     int capacity);
/* Makes one batch, or returns false and changes nothing. */
bool recipe_run(const struct recipe *recipe, struct inventory *inventory, int capacity);
