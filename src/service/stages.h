/* Splits the services that take turns into stages. Pure; any thread. */
#pragma once

#include "schema/schema.h"
#include "unit/links.h"

/* Sets stages[i] for each unit whose writes[i] is not null, and returns the number of stages.
 * A service comes after all that it is ordered after, even through units that take no turn, and
 * after earlier ones in links->order that write one of its components. */
int stages_assign(const struct links *links, const struct component_set *const *writes,
                  int *stages);
