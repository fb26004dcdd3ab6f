/* Finds the entities that pass a filter, with grids and lookups that all views share. Daemon's loop
 * thread only, while no turn runs. */
#pragma once

#include "view/filter.h"

/* Starts as { .world }. */
struct atlas {
    const struct world *world;
    struct chart **charts;
    struct field_index *indexes;
    entity_t *found;
};

/* It can be used again afterwards. */
void atlas_cleanup(struct atlas *atlas);

/* Whether the filter is only by components, so that each block can be worked out alone. */
bool filter_is_plain(const struct filter *f);
/* These fill atlas->found, and leave it to the caller to test for the components that are shown.
 * The first returns how many it looked at. The second is not for a plain filter. */
size_t atlas_list_block(struct atlas *atlas, const struct filter *f, uint32_t block);
void atlas_search(struct atlas *atlas, const struct filter *f);
