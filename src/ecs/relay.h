/* Carries columns from the published world to the open bank, a strip at a time, with a stop on the
 * way at which they can be changed. It is for worlds that do not fit the cache. Any thread. */
#pragma once

#include "schema/schema.h"

/* Work and memory overlap best in strips this short. It is also one word of a mask. */
enum { STRIP_ROWS = 64, STRIPS = BLOCK_ROWS / STRIP_ROWS };
/* Lines are compared, stored and prefetched in bursts of so many. */
enum { BURST_LINES = 4, BURST = BURST_LINES * CACHE_LINE };

/* The three columns are aligned to cache lines. */
struct relay {
    const char *from;
    char *to;
    char *stop; /* Room for one strip. */
    /* A byte for each burst, with a bit for each line in which `to` may differ from `from`. */
    uint8_t *lags;
    size_t size; /* Of a row, which is also how many lines a strip has. */
};

struct span {
    const char *at, *end; /* A whole number of bursts apart. */
};

/* How far prefetching has got. It goes through one column after another, since memory serves one
 * straight run faster than a dozen at once. */
struct lookahead {
    struct span span;
    const struct span *later; /* These must outlast the block's strips. */
    size_t bursts; /* For each strip. */
};

/* Copies a strip of each column to its stop. Rows that `present` lacks become copies of the block's
 * row `filler`. */
void relays_load(const struct relay *relays, size_t count, size_t strip, uint64_t present,
                 size_t filler);
/* Streams the lines that `to` lacks from each stop, leaves in `lags` which have changed, and
 * prefetches. Call memory_fence before another thread reads them. */
void relays_store(const struct relay *relays, size_t count, size_t strip, struct lookahead *ahead);

static inline size_t bursts_a_strip(size_t row_size)
{
    return (row_size + BURST_LINES - 1) / BURST_LINES;
}

/* Where a field's lags start among those of its chunk. A field past the last gives their size. */
static inline size_t lags_offset(const struct component *component, const struct field *f)
{
    size_t offset = 0;
    for (const struct field *before = component->fields; before < f; before++)
        offset += STRIPS * bursts_a_strip(before->size);
    return offset;
}
