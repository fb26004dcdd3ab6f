/* Runs a WD_PASS: in slot order, one call for each run of adjacent rows, on the draft's own
 * columns, so that the body and the calls that it makes see each other's writes. */
#include "worker/worker.h"

/* Each lookup in a call checks all the rows whose keys that call can write. */
enum { KEY_RUN_MAX = 8 };

struct visit {
    wd *w;
    const struct system *system;
    bool metered, progressed;
    bool nested; /* Inside another pass, whose writes the draft has yet to hear of. */
    uint32_t block, run_max;
    struct mask rows; /* Still to visit, as of `reshapes`. */
    struct mask edges; /* Rows at which an optional component comes or goes. */
    uint64_t reshapes;
    char *columns[TERMS_MAX]; /* Row 0 of each term's column. */
    wd_entity ids[BLOCK_ROWS];
};

struct matched_block {
    uint32_t block;
    struct mask rows;
};

static char *column_of(wd *w, const wd_term *term, uint32_t block)
{
    const struct component *component = term_component(term);
    struct mask spare;
    if (draft_rows(w->draft, component, block, &spare) == &mask_none)
        return nullptr;
    uint64_t changed, bit = term_bit(term);
    char *chunk = (char *)draft_unchanged_chunk(w->draft, component, block, &changed);
    if ((changed | w->written_fields[component->id]) & bit)
        chunk = draft_edit_chunk(w->draft, component, block, &mask_none, 0);
    check_memory(w);
    return chunk + term_field(term)->column;
}

static void add_edges(struct mask *edges, const struct mask *has)
{
    uint64_t carry = 0;
    for (int i = 0; i < MASK_WORDS; i++) {
        edges->words[i] |= has->words[i] ^ (has->words[i] << 1 | carry);
        carry = has->words[i] >> 63;
    }
}

/* Looks at the block again, as the body may have changed which rows have what. */
static void survey(struct visit *v)
{
    struct mask spare;
    mask_and(&v->rows, match_rows(v->w, v->system, v->block, &spare));
    v->edges = mask_none;
    v->reshapes = v->w->reshapes;
    EACH_TERM (term, v->system) {
        if (term_field(term))
            v->columns[term - v->system->declared->terms] =
                column_of(v->w, term, term_on_rows(term) ? v->block : 0);
        if (term->access == WD_ACCESS_OPTIONAL && term_on_rows(term))
            add_edges(&v->edges, draft_rows(v->w->draft, term_component(term), v->block, &spare));
    }
}

static void *array_of(struct visit *v, const wd_term *term, uint32_t first, uint32_t end)
{
    if (term->access == WD_ACCESS_ID) {
        for (uint32_t row = first; row < end; row++)
            v->ids[row] = world_entity_at(&v->w->world, v->block, row);
        return &v->ids[first];
    }
    char *column = term_field(term) ? v->columns[term - v->system->declared->terms] : nullptr;
    if (!column || !term_on_rows(term))
        return column;
    if (term->access == WD_ACCESS_OPTIONAL &&
        !draft_has(v->w->draft, world_entity_at(&v->w->world, v->block, first),
                   term_component(term)))
        return nullptr;
    return column + (size_t)first * term_field(term)->size;
}

/* The start of the value that follows a run, or the gap behind the column. */
static uint64_t value_after(const struct visit *v, const wd_term *term, uint32_t end)
{
    size_t size = term_field(term)->size;
    const char *at = v->columns[term - v->system->declared->terms] + size * end;
    uint64_t value = 0;
    if (size >= sizeof value)
        memcpy(&value, at, sizeof value);
    else if (size >= 4)
        memcpy(&value, at, 4);
    else
        value = (uint8_t)*at;
    return value;
}

/* The body may have changed the next row through `w`, and then the draft knows of it. */
static void check_overrun(const struct visit *v, const wd_term *term, uint32_t end, uint64_t before)
{
    const struct component *component = term_component(term);
    const struct draft *draft = v->w->draft;
    if (value_after(v, term, end) == before)
        return;
    bool excused = end < BLOCK_ROWS &&
                   (v->nested || draft_row_written(draft, component, v->block, end) ||
                    (v->reshapes != v->w->reshapes &&
                     !draft_has(draft, world_entity_at(&v->w->world, v->block, end), component)));
    if (!excused)
        fail_overrun(v->w, component, term_field(term));
}

static bool writes_rows(const wd_term *term)
{
    return term->access == WD_ACCESS_WRITE && term_on_rows(term);
}

static bool writes_key(const wd *w, const wd_term *term)
{
    return writes_rows(term) && term_is_key(w, term);
}

static void call_body(struct visit *v, uint32_t first, uint32_t end)
{
    void *arrays[TERMS_MAX];
    uint64_t after[TERMS_MAX];
    const wd_term *terms = v->system->declared->terms;
    int count = v->system->declared->term_count;
    size_t outer = arrlenu(v->w->pointers.arrays);
    for (int i = 0; i < count; i++) {
        arrays[i] = array_of(v, &terms[i], first, end);
        after[i] = writes_rows(&terms[i]) ? value_after(v, &terms[i], end) : 0;
        if (v->run_max == KEY_RUN_MAX && writes_key(v->w, &terms[i]))
            pointers_add_array(
                v->w, (struct pointer){ &terms[i], arrays[i], v->block * BLOCK_ROWS + first,
                                        (end - first) * term_field(&terms[i])->size, 0 });
    }
    v->system->body(v->w, (wd_rows){ (int)(end - first), v->w->order.dt }, arrays + count);
    if (v->w->pointers.arrays)
        arrsetlen(v->w->pointers.arrays, outer);
    for (int i = 0; i < count; i++) {
        if (!writes_rows(&terms[i]))
            continue;
        check_overrun(v, &terms[i], end, after[i]);
        draft_note(v->w->draft, term_component(&terms[i]), v->block * BLOCK_ROWS + first,
                   end - first, term_bit(&terms[i]));
    }
    v->progressed = true;
}

static void mark_written(const struct visit *v, const struct mask *visited)
{
    EACH_TERM (term, v->system) {
        if (term->access != WD_ACCESS_WRITE)
            continue;
        const struct component *component = term_component(term);
        uint32_t block = term_on_rows(term) ? v->block : 0;
        struct mask spare, rows = *draft_rows(v->w->draft, component, block, &spare);
        if (block)
            mask_and(&rows, visited);
        draft_edit_chunk(v->w->draft, component, block, &rows, term_bit(term));
    }
}

/* Returns the row at which the budget ran out, or BLOCK_ROWS. */
static uint32_t visit_block(struct visit *v, uint32_t row)
{
    struct mask visited = mask_none;
    survey(v);
    while ((row = bit_find(v->rows.words, row, BLOCK_ROWS, true)) < BLOCK_ROWS) {
        uint32_t end = bit_find(v->rows.words, row, MIN(row + v->run_max, BLOCK_ROWS), false);
        end = bit_find(v->edges.words, row + 1, end, true);
        if (v->metered)
            end = row + (uint32_t)meter_take(v->w, end - row);
        if (end == row && v->progressed)
            break;
        end = MAX(end, row + 1);
        call_body(v, row, end);
        mask_add_range(&visited, row, end);
        row = end;
        if (v->reshapes != v->w->reshapes)
            survey(v);
    }
    if (!mask_empty(&visited))
        mark_written(v, &visited);
    return row;
}

/* A metered pass looks only as far ahead as it is likely to get. */
static struct matched_block *match_blocks(const wd *w, const struct system *system, uint32_t first,
                                          uint32_t end)
{
    struct matched_block *matched = nullptr;
    for (uint32_t word = first / 64; word * 64 < end; word++) {
        for (uint64_t bits = match_block_word(w, system, word); bits; bits &= bits - 1) {
            uint32_t block = word * 64 + (uint32_t)__builtin_ctzll(bits);
            struct mask spare;
            const struct mask *rows =
                block >= first && block < end ? match_rows(w, system, block, &spare) : &mask_none;
            if (!mask_empty(rows))
                arrput(matched, ((struct matched_block){ block, *rows }));
        }
    }
    return matched;
}

static uint32_t visit_blocks(struct visit *v, uint32_t slot, uint32_t end)
{
    SCOPED(array)
    struct matched_block *matched = match_blocks(v->w, v->system, slot / BLOCK_ROWS, end);
    EACH (next, matched) {
        v->block = next->block;
        v->rows = next->rows;
        uint32_t row = visit_block(v, next->block == slot / BLOCK_ROWS ? slot % BLOCK_ROWS : 0);
        if (row < BLOCK_ROWS)
            return next->block * BLOCK_ROWS + row;
    }
    return 0;
}

uint32_t pass_run(wd *w, const struct system *system, uint32_t slot, bool metered)
{
    if (!match_resources(w, system))
        return 0;
    const struct system *outer = running_system;
    uint64_t started = clock_nsec();
    struct visit v;
    v.w = w;
    v.system = running_system = system;
    v.metered = metered;
    v.progressed = false;
    v.nested = outer;
    v.run_max = BLOCK_ROWS;
    EACH_TERM (term, system)
        v.run_max = writes_key(w, term) ? KEY_RUN_MAX : v.run_max;

    uint32_t stop = 0, block_end = draft_block_end(w->draft);
    for (uint32_t ahead = metered ? 4 : BLOCKS; !stop && slot / BLOCK_ROWS < block_end;
         ahead *= 2) {
        uint32_t end = MIN(slot / BLOCK_ROWS + ahead, block_end);
        stop = visit_blocks(&v, slot, end);
        slot = end * BLOCK_ROWS;
    }
    running_system = outer;
    system_charge(w, system, clock_nsec() - started);
    return stop;
}
