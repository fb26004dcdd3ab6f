/* What one subscriber has been told of the world, and so what to tell it next. A view keeps a hash
 * of each value that it sent, and no queue: however late an update is asked for, it is one step
 * from there to the present. Daemon's loop thread only, while no turn runs. */
#pragma once

#include "view/atlas.h"

struct view;

/* Takes over the filter. */
struct view *view_new(struct atlas *atlas, struct filter *filter) NEVER_NULL;
void view_free(struct view *v);

/* Adds `enter`, `change`, `leave` and `more` to the open map, and the first time also `layout`.
 * Returns false if there was nothing to tell. */
bool view_update(struct view *v, struct pack *p);
/* Whether the last update left some for the next. */
bool view_has_more(const struct view *v);
