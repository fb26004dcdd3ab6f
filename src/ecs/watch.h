/* What a change list is about to do, for those who follow the world. Call these after the list is
 * validated and before it is applied. Daemon's loop thread only. */
#pragma once

#include "ecs/changes.h"
#include "ecs/queue.h"

/* Appends a worldd_Change record for what happens to each watched component. A write that leaves a
 * value as it was is no change. */
void changes_describe(const struct changes *changes, const struct world *w, char **records);
/* Appends the entities that it despawns. */
void changes_list_dying(const struct changes *changes, const struct world *w, entity_t **dying);
/* Appends the owners of the tasks, timers and waits that it adds. */
void changes_list_owners(const struct changes *changes, const struct world *w, entity_t **owners);
struct record *records_add_change(char **records, const struct world *w,
                                  const struct component *component, enum change_kind kind,
                                  entity_t first, uint64_t rows);
