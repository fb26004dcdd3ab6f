/* Publishes a validated change list. */
#include "ecs/changes.h"
#include "ecs/rows.h"

/* The least that one thread copies between looks at the shared counter. */
constexpr uint64_t PIECE = 128 * KIB;
enum { CHANGES_AHEAD = 12, FEW_ROWS = 8 };

struct copy {
    const struct changes *changes;
    struct world *world;
};

static struct block *block_of(struct world *w, const struct change *change)
{
    return &w->index->tables[change->component].blocks[change->block];
}

static void release_unused(const struct changes *changes, struct world *w, uint64_t stamp)
{
    EACH (change, changes->entries) {
        if (change->component == CHANGE_SLOTS)
            continue;
        const struct block *b = block_of(w, change);
        if (b->chunk && !b->count)
            world_set_rows(w, w->schema->components[change->component], change->block, &mask_none,
                           stamp);
    }
}

/* Component by component, so that each one's chunks lie together, and so are freed together. */
static int reserve(const struct changes *changes, struct world *w, uint64_t stamp,
                   struct error *err)
{
    struct component_set lacking = {};
    EACH (change, changes->entries)
        if (change->component != CHANGE_SLOTS && !change->shelved && !block_of(w, change)->chunk)
            component_set_add(&lacking, change->component);
    int r = 0;
    EACH_BIT (id, lacking.bits, (uint32_t)arrlen(w->schema->components))
        EACH (change, changes->entries)
            if (r >= 0 && change->component == id && !change->shelved)
                r = world_reserve(w, w->schema->components[id], change->block, err);
    if (r < 0)
        release_unused(changes, w, stamp);
    return r;
}

/* The values were checked in the worker's memory, where a stray thread may have changed them since.
 */
static inline void mend_values(char *chunk, const struct component *component, uint64_t fields,
                               const struct mask *rows)
{
    EACH_FIELD (f, component, fields & component->checked_fields)
        EACH_RUN (first, end, rows)
            field_mend(f, chunk + field_offset(f, first), end - first);
}

static bool is_copied(const struct change *change)
{
    return change->component != CHANGE_SLOTS && change->written != MASK_NONE && !change->shelved;
}

/* The source of the column that is copied after field `f` of `change`. */
static const char *next_column(const struct copy *copy, const struct change *change,
                               const struct field *f)
{
    const struct component *component = copy->world->schema->components[change->component];
    uint64_t later = change->fields & ~(component_field_bit(component, f) * 2 - 1);
    if (!later && change < &arrlast(copy->changes->entries) && !change[1].shelved) {
        component = copy->world->schema->components[(++change)->component];
        later = change->fields;
    }
    return copy->changes->source->base + change->chunk +
           (later ? component->fields[__builtin_ctzll(later)].column : 0);
}

static void copy_change(const struct copy *copy, const struct change *change)
{
    const struct component *component = copy->world->schema->components[change->component];
    const struct mask *written = changes_mask(copy->changes, change->written);
    const char *from = copy->changes->source->base + change->chunk;
    char *to = block_chunk(copy->world, block_of(copy->world, change));
    bool stream = written == &mask_all && copy->changes->bytes >= STREAM_FROM;
    bool few = mask_count(written) <= FEW_ROWS;

    EACH_BIT (row, written->words, few ? BLOCK_ROWS : 0)
        EACH_FIELD (f, component, change->fields)
            value_copy(to + field_offset(f, row), from + field_offset(f, row), f->size);
    EACH_FIELD (f, component, few ? 0 : change->fields) {
        if (stream)
            memory_stream(to + f->column, from + f->column, (size_t)f->size * BLOCK_ROWS,
                          next_column(copy, change, f));
        else
            rows_copy(to + f->column, from + f->column, written, f->size);
    }
    mend_values(to, component, change->fields, written);
}

/* Scattered rows each miss the cache, and this way those waits overlap. */
static void prefetch_first_row(const struct copy *copy, const struct change *change)
{
    if (!is_copied(change) || change->written == MASK_ALL)
        return;
    const struct component *component = copy->world->schema->components[change->component];
    const char *to = block_chunk(copy->world, block_of(copy->world, change));
    uint32_t row =
        bit_find(changes_mask(copy->changes, change->written)->words, 0, BLOCK_ROWS, true);
    EACH_FIELD (f, component, change->fields) {
        __builtin_prefetch(copy->changes->source->base + change->chunk + field_offset(f, row));
        __builtin_prefetch(to + field_offset(f, row), 1);
    }
}

static void copy_changes(void *context, size_t first, size_t end, unsigned member)
{
    const struct copy *copy = context;
    (void)member;
    for (size_t i = first, ahead = first; i < end; i++) {
        for (; ahead < MIN(i + CHANGES_AHEAD, end); ahead++)
            prefetch_first_row(copy, &copy->changes->entries[ahead]);
        if (is_copied(&copy->changes->entries[i]))
            copy_change(copy, &copy->changes->entries[i]);
    }
    memory_fence();
}

static void spawn(struct world *w, const struct change *change, const struct mask *rows,
                  uint64_t stamp)
{
    struct slots *slots = &w->index->slots[change->block];
    struct mask born = *rows;
    mask_remove(&born, &slots->alive);
    mask_or(&slots->alive, &born);
    slots->kind = change->kind;
    world_settle_slots(w, change->block, mask_count(&born), stamp);
}

static void set_rows(struct world *w, const struct changes *changes, const struct change *change,
                     uint64_t stamp)
{
    const struct mask *present = changes_mask(changes, change->present);
    const struct component *component = w->schema->components[change->component];
    struct block *b = block_of(w, change);
    struct mask living;
    if (change->shelved) {
        block_shelve(w, component, b, changes->shelf, change->chunk);
        mend_values(block_chunk(w, b), component, UINT64_MAX, present);
    }
    /* A full block of this component has no dead rows. */
    if (change->block && b->count < BLOCK_ROWS) {
        living = *present;
        mask_and(&living, world_alive_rows(w, change->block));
        present = &living;
    }
    if (change->written != MASK_NONE)
        b->values_stamp = stamp;
    world_set_rows(w, component, change->block, present, stamp);
}

static void despawn(struct world *w, uint32_t block, const struct mask *rows, uint64_t stamp)
{
    struct slots *slots = &w->index->slots[block];
    struct mask dying = *rows;
    mask_and(&dying, &slots->alive);
    EACH (component, w->schema->components) {
        const struct mask *present = world_rows(w, *component, block);
        if (present == &mask_none || is_queue(*component))
            continue;
        struct mask left = *present;
        mask_remove(&left, &dying);
        if (!mask_equal(&left, present))
            world_set_rows(w, *component, block, &left, stamp);
    }
    EACH_BIT (row, dying.words, BLOCK_ROWS) {
        uint32_t *generation = &w->index->generations[block * BLOCK_ROWS + row];
        *generation = MAX(*generation + 1, slots->generation_floor);
        if (*generation == GENERATION_END)
            bit_put(slots->spent.words, row, true);
    }
    mask_remove(&slots->alive, &dying);
    world_settle_generations(w, block);
    world_settle_slots(w, block, -(int64_t)mask_count(&dying), stamp);
}

static bool is_shelved(const void *changes, unsigned component, uint32_t block)
{
    const struct change *change = changes_find(changes, component, block);
    return change && change->shelved;
}

int changes_apply(const struct changes *changes, struct world *w, uint64_t stamp, struct team *team,
                  struct error *err)
{
    size_t count = arrlenu(changes->entries);
    if (changes_empty(changes))
        return 0;
    if (changes->flip == FLIP_LISTED && !shelf_evacuate(w, changes->shelf, is_shelved, changes))
        return error_set(err, -ENOMEM, "no memory for its changes; raise MemoryMax= in world.conf");
    int r = reserve(changes, w, stamp, err);
    if (r < 0)
        return r;
    if (changes->flip != FLIP_NONE)
        shelf_flip(w, changes->shelf, stamp);

    size_t grain = MAX(count * PIECE / MAX(changes->bytes, 1), 1);
    if (changes->bytes)
        team_run(team, copy_changes, &(struct copy){ changes, w }, count, grain);

    EACH (change, changes->entries) {
        if (change->component != CHANGE_SLOTS)
            set_rows(w, changes, change, stamp);
        else if (change->spawned != MASK_NONE)
            spawn(w, change, changes_mask(changes, change->spawned), stamp);
    }
    EACH (change, changes->entries) {
        if (change->component != CHANGE_SLOTS)
            break;
        if (change->despawned != MASK_NONE)
            despawn(w, change->block, changes_mask(changes, change->despawned), stamp);
    }
    return 0;
}
