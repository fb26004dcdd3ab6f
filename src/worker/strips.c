/* Runs a group of row-local systems: each strip of rows goes through all of them while it is in the
 * cache. Systems only ever see the values of rows that match: a few holes are filled with copies of
 * such a row, and otherwise the rows are packed first.
 *
 * A column that has a place in the bank is read from the published world and ends up there. In a
 * world that fits the cache a strip is the whole block, and the column is carried over by the first
 * system that writes it, or else copied, and then changed in place. In a larger one it is relayed.
 */
#include "ecs/rows.h"
#include "worker/fused.h"

enum { TRIALS_MAX = 8 };

static uint64_t time_body(const struct trip *t, const struct call *call, wd_body *body, int count)
{
    uint64_t started = clock_nsec();
    body(t->w, (wd_rows){ count, t->w->order.dt }, call->end);
    return clock_nsec() - started;
}

/* A carrier repeats for each row what the system does outside its loop, unless the compiler can
 * hoist that. So it may be far slower, and gets a strip before it gets the block. */
static void hold_trial(const struct trip *t, const struct call *call)
{
    struct system *system = call->system->declared->bound;
    uint64_t started = clock_nsec();
    EACH (column, t->group->columns)
        if (column->written && column->first_writer == call - t->group->calls)
            memcpy(column->start, column->origin, (size_t)column->size * BLOCK_ROWS);
    uint64_t plain = clock_nsec() - started + time_body(t, call, system->body, BLOCK_ROWS);
    system->trials++;
    system->won_trial = time_body(t, call, system->carrier, STRIP_ROWS) < plain &&
                        time_body(t, call, system->carrier, BLOCK_ROWS) < plain + plain / 4;
}

static void weigh_call(const struct trip *t, const struct call *call)
{
    const struct system *system = call->system;
    t->lane->weights[system->index] += time_body(t, call, call->body, (int)t->count);
    if (call->can_carry && !system->won_trial && system->trials < TRIALS_MAX)
        hold_trial(t, call);
}

static void run_block(const struct trip *t, uint32_t block)
{
    EACH (mover, t->lane->movers)
        *mover->array = *mover->start;
    if (t->streaming)
        stream_block(t, block);
    EACH (call, t->streaming ? nullptr : t->group->calls) {
        running_system = call->system;
        if (t->lane->weights)
            weigh_call(t, call);
        else
            call->body(t->w, (wd_rows){ (int)t->count, t->w->order.dt }, call->end);
    }
    running_system = nullptr;
}

/* How many of the column's rows lie in scratch at one time. */
static size_t scratch_rows(const struct trip *t, const struct column *column)
{
    if (column->stops)
        return stream_rows();
    return t->packed || !column->field || (t->filled && !column->written) ? t->count : 0;
}

static size_t scratch_size(const struct trip *t, const struct column *column)
{
    size_t size = column->size * scratch_rows(t, column);
    return size ? round_up(size, CACHE_LINE) + COLUMN_GAP : 0;
}

static char *reserve_scratch(struct lane *lane, size_t size)
{
    if (size + CACHE_LINE > lane->scratch_size) {
        lane->scratch_size = size + CACHE_LINE;
        lane->scratch = xrealloc(lane->scratch, lane->scratch_size);
    }
    return lane->scratch + (0 - (uintptr_t)lane->scratch) % CACHE_LINE;
}

static void place_columns(struct trip *t)
{
    size_t size = 0, widest = 0;
    t->all_stop = true;
    EACH (column, t->group->columns) {
        column->relayed = column->written && t->views[column->use].lags;
        column->stops = column->written ? column->relayed && !t->packed
                                        : column->field && t->filled && t->streaming;
        t->all_stop &= column->stops || !column->written;
        size += scratch_size(t, column);
        widest = MAX(widest, column->relayed && t->packed ? column->size : 0);
    }
    t->spare = reserve_scratch(t->lane, size + widest * BLOCK_ROWS);
    EACH (column, t->group->columns) {
        column->start = t->spare;
        column->in_place = !scratch_size(t, column);
        column->length =
            (uint32_t)(column->size * (column->in_place ? t->count : scratch_rows(t, column)));
        t->spare += scratch_size(t, column);
        if (!column->in_place)
            memcpy(column->start + column->length, &(uint64_t){ CANARY }, sizeof(uint64_t));
    }
}

static void choose_bodies(const struct trip *t)
{
    struct group *g = t->group;
    EACH (call, g->calls)
        call->can_carry = call->may_carry && t->guarded && !t->filled;
    EACH (column, g->columns)
        if (column->written)
            g->calls[column->first_writer].can_carry &= t->views[column->use].unfilled;
    EACH (call, g->calls)
        call->body =
            call->can_carry && call->system->carries ? call->system->carrier : call->system->body;
    EACH (column, g->columns)
        column->carried = column->written && g->calls[column->first_writer].body !=
                                                 g->calls[column->first_writer].system->body;
}

static void add_mover(const struct trip *t, char **array, const struct column *column,
                      char *const *start)
{
    arrput(t->lane->movers, ((struct mover){ array, start, column->size * stream_rows() }));
}

static void bind_array(const struct trip *t, const struct binding *binding)
{
    const struct column *column = &t->group->columns[binding->column];
    const struct call *call = &t->group->calls[binding->call];
    char **end = (char **)call->end;
    bool early = column->carried && binding->call < column->first_writer;
    if (column->stops && !early)
        end[-binding->back] = column->start;
    else
        add_mover(t, end - binding->back, column, early ? &column->origin : &column->start);
    if (binding->writes && call->can_carry)
        add_mover(t, end + binding->back - 1, column, &column->origin);
}

/* Works out what holds for each block in which the same chunks go to the bank. */
static void lay_out(struct trip *t)
{
    struct group *g = t->group;
    place_columns(t);
    choose_bodies(t);
    ARRAY_CLEAR(t->lane->movers);
    EACH (binding, g->bindings)
        bind_array(t, binding);
    if (t->streaming)
        stream_plan(t);
}

static bool layout_fits(const struct trip *t)
{
    for (ptrdiff_t i = 0; i < arrlen(t->group->uses); i++)
        if (t->views[i].unfilled != t->views[i - arrlen(t->group->uses)].unfilled)
            return false;
    return true;
}

static void list_ids(const struct trip *t, uint32_t block, wd_entity *id)
{
    for (uint32_t row = 0; t->filled && row < BLOCK_ROWS; row++)
        id[row] =
            world_entity_at(&t->w->world, block, bit_get(t->rows->words, row) ? row : t->filler);
    EACH_RUN (row, end, t->filled ? &mask_none : t->rows)
        while (row < end)
            *id++ = world_entity_at(&t->w->world, block, row++);
}

/* A chunk has canaries only behind whole columns. Elsewhere one stands in for the next word. */
static bool borrows_canary(const struct trip *t, const struct column *column)
{
    return column->written && column->in_place && !t->guarded;
}

/* The commonest case: nothing is packed or filled, and every chunk has its canaries. */
static void open_whole_columns(const struct trip *t)
{
    EACH (column, t->group->columns) {
        const struct chunk_view *view = &t->views[column->use];
        if (column->relayed) {
            column->origin = (char *)view->published + column->offset;
        } else if (column->written && view->unfilled) {
            column->origin = (char *)view->published + column->offset;
            column->start = view->chunk + column->offset;
            if (!column->carried)
                memcpy(column->start, column->origin, column->length);
        } else if (column->field) {
            column->start = source_chunk(view, column->bit) + column->offset;
        }
    }
}

static void open_columns(const struct trip *t)
{
    EACH (column, t->group->columns) {
        if (!column->field || column->stops)
            continue;
        const struct chunk_view *view = &t->views[column->use];
        char *source = source_chunk(view, column->bit) + column->offset;
        if (t->filled) {
            column->start = column->written ? view->chunk + column->offset : column->start;
            rows_fill(column->start, source, t->rows->words, BLOCK_ROWS, column->size,
                      source + (size_t)column->size * t->filler);
            continue;
        }
        if (column->written && view->unfilled && !column->relayed)
            source =
                memcpy(view->chunk + column->offset, source, (size_t)column->size * BLOCK_ROWS);
        if (column->in_place)
            column->start = source + (size_t)column->size * t->first;
        else if (t->packed)
            rows_pack(column->start, source, t->rows, column->size);
        if (borrows_canary(t, column)) {
            memcpy(&column->hidden, column->start + column->length, sizeof column->hidden);
            memcpy(column->start + column->length, &(uint64_t){ CANARY }, sizeof column->hidden);
        }
    }
}

/* The rows that did not match go along unchanged. */
static void unpack_relay(const struct trip *t, const struct column *column)
{
    const struct chunk_view *view = &t->views[column->use];
    struct relay relay = { view->published + column->offset, view->chunk + column->offset, t->spare,
                           view->lags + column->lags_offset, column->size };
    memcpy(t->spare, relay.from, relay.size * BLOCK_ROWS);
    rows_unpack(t->spare, column->start, t->rows, column->size);
    relay_store(relay, 0, STRIPS, &(struct lookout){ .span.at = t->spare },
                (struct manner){ differ_narrow, stream_narrow, true });
}

static void check_canaries(const struct trip *t)
{
    EACH (column, t->group->columns)
        if (column->written && memcmp(column->start + column->length, &(uint64_t){ CANARY },
                                      sizeof column->hidden) != 0)
            fail_overrun(t->w, t->group->uses[column->use].component, column->field);
}

static void close_columns(const struct trip *t)
{
    EACH (column, t->group->columns) {
        if (!column->written)
            continue;
        if (borrows_canary(t, column))
            memcpy(column->start + column->length, &column->hidden, sizeof column->hidden);
        if (t->packed && column->relayed)
            unpack_relay(t, column);
        else if (t->packed)
            rows_unpack(t->views[column->use].chunk + column->offset, column->start, t->rows,
                        column->size);
    }
}

/* With one more, for prefetching, that has only the published chunks. */
static void view_chunks(const struct trip *t, const struct sweep *sweep)
{
    size_t uses = arrlenu(t->group->uses);
    bool most = sweep->exact || t->count == BLOCK_ROWS || (t->packed && t->count > BLOCK_ROWS / 2);
    enum filling filling = !most ? FILL_NEVER : t->streaming ? FILL_BY_RELAY : FILL_BY_COPY;
    arrsetlen(t->lane->views, (sweep->count + 1) * uses + 1);
    EACH (use, t->group->uses) {
        struct chunk_view *view = t->lane->views + (use - t->group->uses);
        struct block_sweep request = { use->component, sweep->rows, use->written, filling,
                                       t->lane->member };
        if (!draft_sweep(t->w->draft, &request, sweep->blocks, sweep->count, view, uses))
            check_memory(t->w);
        const struct block *next =
            t->streaming && sweep->later
                ? world_block(&t->w->world, use->component, sweep->blocks[sweep->count])
                : nullptr;
        view[sweep->count * uses] =
            (struct chunk_view){ .published = next ? block_chunk(&t->w->world, next) : nullptr };
    }
}

/* Scripts tend to count in their systems whatever the contract says, so they see no copies. */
static void take_rows(struct trip *t, const struct mask *rows, bool exact)
{
    t->rows = rows;
    t->filled = rows != &mask_all && exact && !t->group->sparse && !t->w->scripts;
    t->filler = bit_find(rows->words, 0, BLOCK_ROWS, true);
    t->first = t->filled ? 0 : t->filler;
    t->count = rows == &mask_all || t->filled ? BLOCK_ROWS : mask_count(rows);
    t->packed = t->count < BLOCK_ROWS && (exact || bit_find(rows->words, t->first, BLOCK_ROWS,
                                                            false) != t->first + t->count);
    t->guarded = t->count == BLOCK_ROWS;
    EACH (use, t->group->uses)
        t->guarded &= draft_guards(use->component);
}

void group_run(wd *w, struct lane *lane, struct group *g, const struct sweep *sweep)
{
    struct trip t = { .w = w, .lane = lane, .group = g, .streaming = sweep->streaming };
    take_rows(&t, *sweep->rows, sweep->exact);
    view_chunks(&t, sweep);
    for (size_t i = 0; i < sweep->count; i++) {
        bool was_filled = t.filled, was_packed = t.packed;
        t.views = lane->views + i * arrlenu(g->uses);
        t.next = t.views + arrlen(g->uses);
        if (i && sweep->rows[i] != t.rows)
            take_rows(&t, sweep->rows[i], sweep->exact);
        if (!i || t.filled != was_filled || t.packed || was_packed || !layout_fits(&t)) {
            if (t.all_stop)
                check_canaries(&t);
            lay_out(&t);
        }
        if (g->columns && !arrlast(g->columns).field)
            list_ids(&t, sweep->blocks[i], (wd_entity *)arrlast(g->columns).start);
        if (t.guarded && !t.filled)
            open_whole_columns(&t);
        else
            open_columns(&t);
        run_block(&t, sweep->blocks[i]);
        if (!t.all_stop)
            check_canaries(&t);
        if (!t.guarded)
            close_columns(&t);
    }
    if (t.all_stop)
        check_canaries(&t);
    lane->bytes += g->bytes * sweep->count;
}
