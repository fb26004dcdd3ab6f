/* A priority queue of appointments, earliest first. Those that are added in order, as are those of
 * tasks and timers that share a period, bypass the heap and cost the same at any size. */
#pragma once

#include "base/util.h"

struct appointment {
    uint64_t due;
    uint32_t tie, slot;
};

/* Starts as {}. */
struct agenda {
    struct appointment *heap;
    struct appointment *line; /* In order, from `served` on. */
    size_t served;
};

void agenda_push(struct agenda *agenda, struct appointment entry);
/* Null if it is empty. */
const struct appointment *agenda_first(const struct agenda *agenda);
void agenda_pop(struct agenda *agenda);
/* Drops the entries for which `wanted` is false. */
void agenda_filter(struct agenda *agenda,
                   bool (*wanted)(const void *context, const struct appointment *entry),
                   const void *context);

static inline size_t agenda_size(const struct agenda *agenda)
{
    return arrlenu(agenda->heap) + arrlenu(agenda->line) - agenda->served;
}
