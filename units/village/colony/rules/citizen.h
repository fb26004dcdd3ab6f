/* The one executor of jobs. A job under way ends as it was planned, whatever content comes. */
#pragma once

#include "land.h"

/* Does what comes next. Call it when the citizen is at its `heading` and is `due`. */
void citizen_advance(struct land *land, struct citizen *citizen);
/* Says what it is doing, or why it is idle. */
void citizen_explain(const struct land *land, const struct citizen *citizen, char *text,
                     size_t size);
