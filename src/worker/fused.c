/* Runs consecutive row-local systems block by block, with the blocks split across threads. */
#include "worker/fused.h"
#include "ecs/rows.h"

/* In the first runs and then every so many, the systems are timed on one sweep, to learn their
 * shares. */
enum { WEIGH_FIRST = 8, WEIGH_EVERY = 64 };
/* Work that is worth taking from the shared counter at a time, and that is worth waking helpers
 * for. Without protection keys, closing the bank then has to interrupt their cores too. */
constexpr uint64_t PIECE_MIN_NSEC = 4 * NSEC_PER_USEC;
constexpr uint64_t SHARED_MIN_NSEC = 60 * NSEC_PER_USEC;
/* Fewer do not pay for the start of a sweep. */
enum { PIECE_MIN_BLOCKS = 8 };
/* Sharing inflates the time of short work, so that is timed on one thread now and then. */
constexpr uint64_t INFLATED_MAX_NSEC = 4 * SHARED_MIN_NSEC;
enum { ALONE_EVERY = 256, ALONE_RUNS = 3, STEADY_RISE = 32 };

struct batch {
    wd *w;
    struct system **systems;
    struct system **active; /* Those whose resources exist. */
    const struct component **components; /* All that their terms name. */
    bool streaming, watches;
    size_t weighed; /* The place in `blocks` that is timed, if any is. */
    uint16_t *blocks;
    struct lane *lanes;
    uint64_t runs, last_block_nsec;
    uint64_t block_nsec; /* The shorter of the last two, since one may have been interrupted. */
    uint64_t steady_nsec; /* Rises slowly, so that a noisy spell does not set off sharing. */
    uint64_t bytes; /* What its last run read. */
    uint64_t weights[SYSTEMS_MAX];
};

struct place {
    wd *w;
    struct lane *lane;
    struct sweep sweep; /* Of one block, with the rows of the lane's pending steps. */
    unsigned groups; /* How many have run on this block. */
};

void batch_add(wd *w, struct batch **batch, struct system *system)
{
    if (!*batch) {
        *batch = xcalloc(1, sizeof **batch);
        (*batch)->w = w;
        char *memory = xcalloc(w->threads + 1, sizeof(struct lane));
        (*batch)->lanes = (struct lane *)(memory + (0 - (uintptr_t)memory) % alignof(struct lane));
    }
    arrput((*batch)->systems, system);
    EACH_TERM (term, system) {
        (*batch)->watches |= term_watches(term);
        bool known = !term_on_rows(term);
        EACH (component, (*batch)->components)
            known |= *component == term_component(term);
        if (!known)
            arrput((*batch)->components, term_component(term));
    }
}

static void flush(struct place *p)
{
    if (!arrlen(p->lane->pending))
        return;
    p->lane->whole = group_find(p->w, p->lane);
    p->groups++;
    group_run(p->w, p->lane, p->lane->whole, &p->sweep);
    ARRAY_CLEAR(p->lane->pending);
}

static void queue_step(struct place *p, struct step step, const struct mask *rows)
{
    if (!mask_equal(*p->sweep.rows, rows)) {
        flush(p);
        if (rows != &mask_all)
            p->lane->pending_rows = *rows;
        *p->sweep.rows = rows == &mask_all ? rows : &p->lane->pending_rows;
    }
    arrput(p->lane->pending, step);
}

/* Splits the rows by the optional terms from `from` on, so that each call has one or lacks it. */
static void split_by_optionals(struct place *p, struct step step, const struct mask *rows, int from)
{
    const wd_system *declared = step.system->declared;
    for (int i = from; i < declared->term_count; i++) {
        const wd_term *term = &declared->terms[i];
        if (term->access != WD_ACCESS_OPTIONAL || !term_on_rows(term))
            continue;
        struct mask spare, with = *rows, without = *rows;
        mask_and(&with, draft_rows(p->w->draft, term_component(term), *p->sweep.blocks, &spare));
        mask_remove(&without, &with);
        if (mask_empty(&without))
            continue;
        bool mixed = !mask_empty(&with);
        if (mixed)
            split_by_optionals(p, step, &with, i + 1);
        step.absent |= (uint64_t)1 << i;
        split_by_optionals(p, step, mixed ? &without : rows, i + 1);
        return;
    }
    queue_step(p, step, rows);
}

/* If each component is on none of the block's rows or on the same ones, and those are most of them,
 * returns a bit for each of the second kind. Otherwise 0. */
static uint64_t shape_of(const struct batch *batch, struct sweep *sweep, size_t place,
                         uint32_t block)
{
    const struct mask **common = &sweep->rows[place];
    uint64_t shape = 1;
    *common = nullptr;
    if (batch->watches || arrlen(batch->components) > 63)
        return 0;
    EACH (component, batch->components) {
        struct mask spare;
        const struct mask *rows = draft_rows(batch->w->draft, *component, block,
                                             *common ? &spare : &sweep->own_rows[place]);
        if (rows != &mask_none && *common && !mask_equal(rows, *common))
            return 0;
        *common = *common || rows == &mask_none ? *common : rows;
        shape = shape << 1 | (rows != &mask_none);
    }
    return *common == &mask_all || (*common && mask_count(*common) > BLOCK_ROWS / 2) ? shape : 0;
}

static void match_and_run(const struct batch *batch, struct place *p)
{
    p->groups = 0;
    *p->sweep.rows = &mask_all;
    EACH (system, batch->active) {
        struct mask spare;
        const struct mask *rows = match_rows(p->w, *system, *p->sweep.blocks, &spare);
        if (!mask_empty(rows))
            split_by_optionals(p, (struct step){ *system, 0 }, rows, 0);
    }
    flush(p);
}

/* Most blocks are like the one before, and skip the matching. */
static void run_blocks(void *context, size_t first, size_t end, unsigned member)
{
    struct batch *batch = context;
    struct lane *lane = &batch->lanes[member];
    struct place p;
    lane->member = member;
    bank_follow(batch->w);
    p.w = batch->w;
    p.lane = lane;
    for (size_t i = first; i < end; i += p.sweep.count) {
        uint64_t shape = shape_of(batch, &p.sweep, 0, batch->blocks[i]);
        bool known = shape && shape == lane->whole_shape;
        size_t count = 1;
        while (known && count < SWEEP_BLOCKS && i + count < end &&
               shape_of(batch, &p.sweep, count, batch->blocks[i + count]) == shape)
            count++;
        lane->weights = batch->weighed - i < count ? batch->weights : nullptr;
        p.sweep.blocks = &batch->blocks[i];
        p.sweep.count = count;
        p.sweep.exact = known;
        p.sweep.later = arrlenu(batch->blocks) - i - count;
        p.sweep.streaming = batch->streaming && !lane->weights;
        if (known) {
            group_run(p.w, lane, lane->whole, &p.sweep);
        } else {
            match_and_run(batch, &p);
            lane->whole_shape = p.groups == 1 ? shape : 0;
        }
    }
    if (batch->streaming)
        memory_fence();
}

static void find_blocks(const wd *w, struct batch *batch)
{
    ARRAY_CLEAR(batch->active);
    ARRAY_CLEAR(batch->blocks);
    EACH (system, batch->systems)
        if (match_resources(w, *system))
            arrput(batch->active, *system);
    for (uint32_t word = 0; word * 64 < draft_block_end(w->draft); word++) {
        uint64_t bits = 0;
        EACH (system, batch->active)
            bits |= match_block_word(w, *system, word);
        for (; bits; bits &= bits - 1)
            arrput(batch->blocks, (uint16_t)(word * 64 + (uint32_t)__builtin_ctzll(bits)));
    }
}

/* Each thread then starts on the blocks that it had last, which are still in its own cache. */
static void reverse_shares(uint16_t *blocks, size_t count, unsigned threads)
{
    for (unsigned member = 0; member < threads; member++) {
        size_t end = team_share(count, member + 1, threads);
        for (size_t first = team_share(count, member, threads); first + 1 < end; first++) {
            uint16_t block = blocks[first];
            blocks[first] = blocks[--end];
            blocks[end] = block;
        }
    }
}

static void charge(wd *w, struct batch *batch, uint64_t nsec)
{
    double total = 0;
    EACH (system, batch->active)
        total += (double)batch->weights[(*system)->index] + 1;
    EACH (system, batch->active)
        system_charge(
            w, *system,
            (uint64_t)((double)nsec * ((double)batch->weights[(*system)->index] + 1) / total));
}

static void note_writes(wd *w, const struct batch *batch)
{
    EACH (system, w->indexes || w->spaces ? batch->active : nullptr)
        EACH_TERM (term, *system)
            EACH (block, term->access == WD_ACCESS_WRITE ? batch->blocks : nullptr)
                draft_note(w->draft, term_component(term), *block * BLOCK_ROWS, BLOCK_ROWS,
                           term_bit(term));
}

static bool worth_sharing(const struct batch *batch, size_t count)
{
    bool checking = batch->runs % ALONE_EVERY >= ALONE_EVERY - ALONE_RUNS;
    return !batch->runs || batch->block_nsec * count >= INFLATED_MAX_NSEC ||
           (!checking && batch->steady_nsec * count >= SHARED_MIN_NSEC);
}

void batch_run(wd *w, struct batch *batch)
{
    uint64_t started = clock_nsec();
    find_blocks(w, batch);
    size_t count = arrlenu(batch->blocks);
    if (!count)
        return;
    bool weighing = batch->runs < WEIGH_FIRST || batch->runs % WEIGH_EVERY == 0;
    batch->weighed = weighing ? (batch->runs * 0x9e3779b97f4a7c15 >> 40) % count : count;
    EACH (system, batch->systems) {
        batch->weights[(*system)->index] >>= weighing;
        (*system)->carries = (*system)->won_trial;
    }
    for (struct lane *lane = batch->lanes; lane < batch->lanes + w->threads; lane++) {
        groups_refresh(w, lane);
        lane->whole_shape = 0;
    }
    /* Streaming takes short strips, and a call into Lua costs more than they save. */
    batch->streaming = MAX(w->order.swept, batch->bytes) >= STREAM_FROM &&
                       batch->bytes >= STREAM_FROM / 16 && !w->scripts;
    unsigned threads = worth_sharing(batch, count) ? w->threads : 1;
    if (batch->runs % 2 && !batch->streaming && !w->scripts)
        reverse_shares(batch->blocks, count, threads);

    const struct system *outer = running_system;
    size_t grain = MAX(PIECE_MIN_NSEC / MAX(batch->block_nsec, 100), 1);
    grain = MAX(grain, MIN(count / threads / 8, PIECE_MIN_BLOCKS));
    w->shared |= threads > 1;
    w->in_turn = false;
    w->in_row_local = true;
    team_run(threads > 1 ? w->team : nullptr, run_blocks, batch, count, grain);
    w->in_turn = true;
    w->in_row_local = false;
    running_system = outer;

    batch->bytes = 0;
    for (struct lane *lane = batch->lanes; lane < batch->lanes + w->threads; lane++) {
        batch->bytes += lane->bytes;
        lane->bytes = 0;
    }
    w->swept += batch->bytes;
    note_writes(w, batch);
    uint64_t nsec = clock_nsec() - started;
    uint64_t block_nsec = nsec * threads / count;
    batch->block_nsec = batch->runs ? MIN(block_nsec, batch->last_block_nsec) : block_nsec;
    uint64_t steady_max = batch->steady_nsec + batch->steady_nsec / STEADY_RISE + 1;
    batch->steady_nsec = batch->runs ? MIN(block_nsec, steady_max) : block_nsec;
    batch->last_block_nsec = block_nsec;
    batch->runs++;
    charge(w, batch, nsec);
}
