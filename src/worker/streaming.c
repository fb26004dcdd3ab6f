/* Runs a block of a world that does not fit the cache. Each strip of a column is stored as soon as
 * its last system has run, and the next block is prefetched in between, so that memory is kept
 * evenly busy. */
#include "base/cpu.h"
#include "worker/fused.h"

/* Ticks. A prime, so that a service with IntervalSec= is unlikely to keep step with it. */
enum { THOROUGH_EVERY = 61 };
/* So many neighbours have the same tick. */
enum { THOROUGH_BLOCKS = 8 };

/* Strips that go through the systems together. Work and memory overlap best with few, but narrower
 * vectors need more to pay for the calls. */
enum { PACE_WIDE = 1, PACE = STRIPS_AT_ONCE };

INLINE void look_ahead(struct lookout *lookout, size_t bursts)
{
    for (; bursts; bursts--) {
        const char *burst = next_burst(lookout);
#pragma GCC unroll 4
        for (size_t i = 0; i < BURST; i += CACHE_LINE)
            __builtin_prefetch(burst + i);
    }
}

size_t stream_rows(void)
{
    return (size_t)STRIP_ROWS * (cpu_simd() == SIMD_AVX512 ? PACE_WIDE : PACE);
}

INLINE void run_with(const struct trip *t, size_t pace, struct manner manner)
{
    const struct lane *lane = t->lane;
    const struct call *calls = t->group->calls, *last = &arrlast(calls);
    struct lookout lookout = { *lane->spans, lane->spans + 1 };
    struct holes holes;
    wd *w = t->w;
    holes.filler = t->filler;
    for (size_t strip = 0; strip * STRIP_ROWS < t->count; strip += pace) {
        wd_rows rows = { (int)MIN(t->count - strip * STRIP_ROWS, pace * STRIP_ROWS), w->order.dt };
        const struct leg *leg = lane->itinerary;
        if (t->filled)
            holes_move(&holes, t->rows->words + strip, pace);
        for (const struct call *call = calls; call <= last; call++) {
            for (size_t left = call->loads; left; left--, leg++)
                relay_load(&leg->relay, strip, pace, t->filled ? &holes : nullptr);
            running_system = call->system;
            call->body(w, rows, call->end);
            for (size_t left = call->stores; left; left--, leg++)
                relay_store(leg->relay, strip, pace, &lookout, manner);
            look_ahead(&lookout, call->bursts);
        }
        EACH (mover, lane->movers)
            *mover->array += mover->stride;
    }
}

#ifdef __x86_64__
AVX2 __attribute__((flatten)) static void run_medium(const struct trip *t, bool thorough)
{
    run_with(t, PACE, (struct manner){ differ_medium, stream_medium, thorough });
}

AVX512 __attribute__((flatten)) static void run_wide(const struct trip *t, bool thorough)
{
    run_with(t, PACE_WIDE, (struct manner){ differ_wide, stream_wide, thorough });
}
#endif

static void aim_legs(const struct trip *t)
{
    EACH (leg, t->lane->itinerary) {
        const struct chunk_view *view = &t->views[leg->use];
        leg->relay.from = source_chunk(view, leg->bit) + leg->offset;
        if (!leg->stores)
            continue;
        leg->relay.to = view->chunk + leg->offset;
        leg->relay.lags = view->lags + leg->lags_offset;
        __builtin_prefetch(t->next[leg->use].lags);
        __builtin_prefetch(leg->relay.lags);
    }
}

/* Prefetching goes through one column after another, since memory serves one straight run faster
 * than a dozen at once. Sparse columns must stay untouched. */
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
    bool thorough = (t->w->order.tick + block / THOROUGH_BLOCKS) % THOROUGH_EVERY == 0;
    aim_legs(t);
    aim_spans(t);
#ifdef __x86_64__
    if (cpu_simd() != SIMD_BASE) {
        (cpu_simd() == SIMD_AVX512 ? run_wide : run_medium)(t, thorough);
        return;
    }
#endif
    run_with(t, PACE, (struct manner){ differ_narrow, stream_narrow, thorough });
}

static void add_leg(struct lane *lane, const struct column *column, bool stores)
{
    arrput(lane->itinerary, ((struct leg){ { .stop = column->start, .size = column->size },
                                           column->bit,
                                           column->offset,
                                           column->lags_offset,
                                           column->use,
                                           stores }));
}

/* Returns how many bursts its stores prefetch in each round. */
static size_t plan_legs(const struct trip *t, struct call *call)
{
    ptrdiff_t index = call - t->group->calls;
    size_t bursts = 0;
    call->loads = call->stores = 0;
    EACH (column, t->group->columns) {
        if (column->stops && !column->carried && column->first_user == index) {
            add_leg(t->lane, column, false);
            call->loads++;
        }
    }
    EACH (column, t->group->columns) {
        if (column->stops && column->written && column->last_writer == index) {
            add_leg(t->lane, column, true);
            call->stores++;
            bursts += column->size / BURST_LINES * (stream_rows() / STRIP_ROWS);
        }
    }
    return bursts;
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
    EACH (call, g->calls) {
        size_t done = plan_legs(t, call);
        bursts -= MIN(done, bursts);
    }
    for (size_t i = 0; i < calls; i++)
        g->calls[i].bursts = (uint32_t)(bursts * (i + 1) / calls - bursts * i / calls);
}
