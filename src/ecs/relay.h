/* Carries columns from the published world to the open bank, a piece at a time, with a stop on the
 * way at which they can be changed. It is for worlds that do not fit the cache. Any thread. */
#pragma once

#include "schema/schema.h"

/* All of these are aligned to cache lines. */
struct relay {
    const char *from;
    char *to;
    char *stop; /* Room for one piece. */
    uint8_t *lags; /* A bit for each line, which says whether `to` may differ from `from`. */
    const char *next; /* A column as long, to prefetch. */
    size_t size; /* Of a piece. */
};

/* How far prefetching has got. It goes through one column after another, since memory serves one
 * straight run faster than a dozen at once. Starts as { pieces in a column }. */
struct lookahead {
    size_t pieces, relay, offset;
};

/* Copies a piece of each column to its stop. */
void relays_load(const struct relay *relays, size_t count, size_t piece);
/* Streams the lines that `to` lacks from each stop, and leaves in `lags` which have changed. Call
 * memory_fence before another thread reads them. */
void relays_store(const struct relay *relays, size_t count, size_t piece, struct lookahead *ahead);

/* Where a field's bits start among those of its chunk. A field past the last gives their size. */
static inline size_t lags_offset(const struct component *component, const struct field *f)
{
    size_t index = (size_t)(f - component->fields);
    return (index < arrlenu(component->fields) ? f->column : component->chunk_size) / CACHE_LINE /
               8 +
           index;
}
