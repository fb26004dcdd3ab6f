/* Runs a block of a world that does not fit the cache. Each strip of a column is stored as soon as
 * its last system has run, and the next block is prefetched in between, so that memory is kept
 * evenly busy. */
#include "base/cpu.h"
#include "worker/fused.h"

/* Ticks. A prime, so that a service with IntervalSec= is unlikely to keep step with it. */
enum { THOROUGH_EVERY = 17 };

/* Strips that go through the systems together. Work and memory overlap best with few, but narrower
 * vectors need two to pay for the calls. */
enum { PACE_WIDE = 1, PACE = 2 };

/* Prefetching goes through one column after another, since memory serves one straight run faster
 * than a dozen at once. */
INLINE void look_ahead(struct span *span, const struct span **later, size_t bursts)
{
    for (; bursts; bursts--) {
#pragma GCC unroll 4
        for (size_t i = 0; i < BURST; i += CACHE_LINE)
            __builtin_prefetch(span->at + i);
        span->at += BURST;
        if (span->at == span->end)
            *span = *(*later)++;
    }
}

size_t stream_rows(void)
{
    return (size_t)STRIP_ROWS * (cpu_simd() == SIMD_AVX512 ? PACE_WIDE : PACE);
}

INLINE void run_with(const struct trip *t, bool thorough, size_t pace, line_test *differ,
                     line_stream *stream)
{
    const struct lane *lane = t->lane;
    const struct call *calls = t->group->calls, *last = &arrlast(calls);
    const struct span *later = lane->spans + 1;
    struct span span = *lane->spans;
    wd *w = t->w;
    for (size_t strip = 0; strip * STRIP_ROWS < t->count; strip += pace) {
        wd_rows rows = { (int)MIN(t->count - strip * STRIP_ROWS, pace * STRIP_ROWS), w->order.dt };
        const uint64_t *present = (t->filled ? t->rows : &mask_all)->words + strip;
        struct relay *const *relay = lane->itinerary;
        for (const struct call *call = calls; call <= last; call++) {
            for (size_t left = call->loads; left; left--, relay++)
                for (size_t i = 0; i < pace; i++)
                    relay_load(*relay, strip + i, i, present[i], t->filler);
            running_system = call->system;
            call->body(w, rows, call->end);
            for (size_t left = call->stores; left; left--, relay++)
                relay_store(**relay, strip, pace, thorough, differ, stream);
            look_ahead(&span, &later, call->bursts);
        }
        EACH (mover, lane->movers)
            *mover->array += mover->stride;
    }
}

#ifdef __x86_64__
AVX2 __attribute__((flatten)) static void run_medium(const struct trip *t, bool thorough)
{
    run_with(t, thorough, PACE, differ_medium, stream_medium);
}

AVX512 __attribute__((flatten)) static void run_wide(const struct trip *t, bool thorough)
{
    run_with(t, thorough, PACE_WIDE, differ_wide, stream_wide);
}
#endif

/* Sparse columns must stay untouched. */
static void aim_spans(const struct trip *t)
{
    struct span *span = t->lane->spans;
    EACH (column, t->group->columns) {
        if (!column->dense)
            continue;
        const char *chunk = source_chunk(&t->next[column->use], column->bit);
        chunk = chunk ? chunk : source_chunk(&t->views[column->use], column->bit);
        *span++ = (struct span){ chunk + column->offset,
                                 chunk + column->offset + (size_t)column->size * BLOCK_ROWS };
    }
    /* The rounds' shares are rounded up, so they run on into this. */
    *span = (struct span){ t->lane->spans->at, nullptr };
}

void stream_block(const struct trip *t, uint32_t block)
{
    bool thorough = (t->w->order.tick + block / SWEEP_BLOCKS) % THOROUGH_EVERY == 0;
    aim_spans(t);
#ifdef __x86_64__
    if (cpu_simd() != SIMD_BASE) {
        (cpu_simd() == SIMD_AVX512 ? run_wide : run_medium)(t, thorough);
        return;
    }
#endif
    run_with(t, thorough, PACE, differ_narrow, stream_narrow);
}

void stream_plan(const struct trip *t)
{
    struct lane *lane = t->lane;
    struct group *g = t->group;
    size_t rounds = MAX(round_up(t->count, stream_rows()) / stream_rows(), 1),
           calls = arrlenu(g->calls);
    size_t bursts = t->count > BLOCK_ROWS / 4 ? (g->bytes / BURST + rounds - 1) / rounds : 0;
    while (arrlenu(lane->spans) <= arrlenu(g->columns))
        arrput(lane->spans, (struct span){});
    ARRAY_CLEAR(lane->itinerary);
    for (size_t i = 0; i < calls; i++) {
        size_t before = arrlenu(lane->itinerary);
        EACH (column, t->packed ? nullptr : g->columns)
            if (column->relayed && !column->carried && column->first_user == i)
                arrput(lane->itinerary, &column->relay);
        g->calls[i].loads = (uint16_t)(arrlenu(lane->itinerary) - before);
        EACH (column, t->packed ? nullptr : g->columns)
            if (column->relayed && column->last_writer == i)
                arrput(lane->itinerary, &column->relay);
        g->calls[i].stores = (uint16_t)(arrlenu(lane->itinerary) - before - g->calls[i].loads);
        g->calls[i].bursts = (uint32_t)(bursts * (i + 1) / calls - bursts * i / calls);
    }
}
