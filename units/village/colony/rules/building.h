/* Buildings: where they may stand, what they store, and the one production system. Putting one up
 * is a recipe like any other. */
#pragma once

#include "land.h"

/* Footprints are at least this far apart, so no building can wall anything in. */
#define STREET_WIDTH 2.0f
#define FOOTPRINT_MAX 32.0f

/* A building with its content. */
struct premises {
    uint64_t id;
    struct building building;
    const struct building_type *type; /* Null for a heap, or if the content has lost it. */
    const struct recipe *recipe; /* What it does at this stage, or null. */
};

bool premises_load(const struct land *land, uint64_t id, struct premises *p);
bool premises_is_hub(const struct premises *p);
/* How many of the good it stores. That is 0 unless it is a hub or uses the good. */
int premises_capacity(const struct premises *p, const struct name *good);

struct box building_footprint(const struct building *b);
/* In the street, south of the middle. */
struct point building_door(const struct building *b);

bool building_crowds(const struct building *b, const struct building_type *type, struct point at);
/* The building that a new one would come too near to, or 0. */
uint64_t building_in_the_way(const struct land *land, const struct building_type *type,
                             struct point at);
/* One that costs nothing stands at once. */
uint64_t building_place(struct land *land, const struct building_type *type, struct point at,
                        enum stage stage);
/* What it held stays, as a heap. */
void building_demolish(struct land *land, uint64_t id);
uint64_t heap_make(struct land *land, struct point at, const struct inventory *goods);

/* Brings production up to now. Call it when it is due, and when goods or workers come or go. */
void building_advance(struct land *land, uint64_t id);
/* Says what it is doing, or why it is idle. Returns false if it is no building. */
bool building_explain(const struct land *land, uint64_t id, char *text, size_t size);
