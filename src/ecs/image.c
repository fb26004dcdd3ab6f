#include "ecs/image.h"

#include <sys/mman.h>

#include "base/text.h"
#include "ecs/rows.h"

constexpr size_t SLOTS_HEAD = sizeof(struct mask) + sizeof(uint64_t);
constexpr size_t GENERATIONS_SIZE = BLOCK_ROWS * sizeof(uint32_t);
constexpr size_t SLOTS_WITH_FLOOR = SLOTS_HEAD + GENERATIONS_SIZE + sizeof(uint32_t);

void image_cleanup(struct image *image)
{
    arrfree(image->blobs);
    if (image->data)
        munmap(image->data, image->capacity);
    *image = (struct image){};
}

static const uint32_t *generations_of(const struct world *w, uint32_t block)
{
    return &w->index->generations[(size_t)block * BLOCK_ROWS];
}

/* Blocks in which nothing has died leave their generations out. */
static size_t slots_size(const struct world *w, uint32_t block)
{
    if (w->index->slots[block].generation_floor)
        return SLOTS_WITH_FLOOR;
    return SLOTS_HEAD + (w->index->common_generations[block] ? GENERATIONS_SIZE : 0);
}

static void plan_blob(struct image *image, unsigned component, uint32_t block, size_t size)
{
    struct blob blob = { (uint16_t)component, (uint16_t)block, (uint32_t)size, image->size };
    arrput(image->blobs, blob);
    image->size += round_up(size, 64);
}

static uint64_t count_blocks(const struct block_set *set, uint32_t end)
{
    uint64_t count = 0;
    for (uint32_t word = 0; word * 64 < end; word++)
        count += (uint64_t)__builtin_popcountll(set->words[word]);
    return count;
}

static void plan(struct image *image, const struct world *w, uint64_t since)
{
    const struct world_index *index = w->index;
    image->total = count_blocks(&index->known, index->block_end);
    EACH_BIT (block, index->known.words, index->slots_stamp > since ? index->block_end : 0)
        if (index->slots[block].stamp > since)
            plan_blob(image, BLOB_SLOTS, block, slots_size(w, block));

    EACH (component, w->schema->components) {
        const struct table *table = &index->tables[(*component)->id];
        uint32_t end = is_queue(*component) ? table->block_end : index->block_end;
        image->total += count_blocks(&table->used, end);
        EACH_BIT (block, table->known.words, table->stamp > since ? end : 0) {
            const struct block *b = &table->blocks[block];
            size_t size = sizeof(struct mask) + (size_t)b->count * (*component)->row_size;
            if (block_stamp(w, b) > since)
                plan_blob(image, (*component)->id, block, b->count ? size : 0);
        }
    }
}

struct filling {
    const struct image *image;
    const struct world *world;
};

static void fill_slots(const struct world *w, const struct blob *blob, char *to)
{
    const struct slots *slots = &w->index->slots[blob->block];
    to = mempcpy(to, &slots->alive, sizeof slots->alive);
    to = mempcpy(to, &slots->kind, sizeof slots->kind);
    to =
        mempcpy(to, generations_of(w, blob->block), MIN(blob->size - SLOTS_HEAD, GENERATIONS_SIZE));
    if (blob->size == SLOTS_WITH_FLOOR)
        memcpy(to, &slots->generation_floor, sizeof slots->generation_floor);
}

static const char *chunk_of(const struct world *w, const struct blob *blob)
{
    return block_chunk(w, &w->index->tables[blob->component].blocks[blob->block]);
}

/* With `next`, the blob that is filled after this one, the copy bypasses the cache. */
static void fill_rows(const struct world *w, const struct blob *blob, char *to,
                      const struct blob *next)
{
    const struct component *component = w->schema->components[blob->component];
    const struct mask *present = world_rows(w, component, blob->block);
    const char *chunk = chunk_of(w, blob);
    to = mempcpy(to, present, sizeof *present);
    EACH (f, component->fields) {
        size_t size = (size_t)f->size * BLOCK_ROWS;
        if (next && present == &mask_all && !f->secret)
            memory_stream(to, chunk + f->column, size,
                          f < &arrlast(component->fields) ? chunk + f[1].column
                                                          : chunk_of(w, next));
        else
            size = rows_pack(to, chunk + f->column, present, f->size);
        if (f->secret)
            memset(to, 0, size);
        to += size;
    }
}

static void fill_blobs(void *context, size_t first, size_t end, unsigned member)
{
    const struct image *image = ((const struct filling *)context)->image;
    const struct world *w = ((const struct filling *)context)->world;
    (void)member;
    for (size_t i = first; i < end; i++) {
        const struct blob *blob = &image->blobs[i];
        char *to = image->data + blob->offset;
        const struct blob *next = MIN(blob + 1, &arrlast(image->blobs));
        if (blob->component == BLOB_SLOTS)
            fill_slots(w, blob, to);
        else if (blob->size)
            fill_rows(w, blob, to, image->size >= STREAM_FROM ? next : nullptr);
    }
    memory_fence();
}

static int make_room(struct image *image, struct error *err)
{
    size_t capacity = round_up(image->size + image->size / 4 + 1, 2 * MIB);
    /* One large save must not hold its memory for good. */
    if (image->size <= image->capacity && image->capacity <= 4 * capacity)
        return 0;
    void *data = image->data ? mremap(image->data, image->capacity, capacity, MREMAP_MAYMOVE)
                             : mmap(nullptr, capacity, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return error_errno(err, "no memory to copy %s for a save", label_size(image->size).text);
    /* Starting a worker would otherwise make every page fault again. */
    madvise(data, capacity, MADV_DONTFORK);
    if (capacity > 2 * MIB)
        madvise(data, capacity, MADV_HUGEPAGE);
    image->data = data;
    image->capacity = capacity;
    return 0;
}

int image_take(struct image *image, const struct world *w, uint64_t since, struct team *team,
               struct error *err)
{
    ARRAY_CLEAR(image->blobs);
    image->size = 0;
    plan(image, w, since);
    int r = make_room(image, err);
    if (r >= 0)
        team_run(team, fill_blobs, &(struct filling){ image, w }, arrlenu(image->blobs), 32);
    return r;
}

bool slots_blob_open(struct slots_blob *blob, const void *data, size_t size)
{
    if (size != SLOTS_HEAD && size != SLOTS_HEAD + GENERATIONS_SIZE && size != SLOTS_WITH_FLOOR)
        return false;
    *blob = (struct slots_blob){};
    memcpy(&blob->alive, data, sizeof blob->alive);
    memcpy(&blob->kind, (const char *)data + sizeof blob->alive, sizeof blob->kind);
    memcpy(blob->generations, (const char *)data + SLOTS_HEAD,
           MIN(size - SLOTS_HEAD, GENERATIONS_SIZE));
    if (size == SLOTS_WITH_FLOOR)
        memcpy(&blob->generation_floor, (const char *)data + SLOTS_HEAD + GENERATIONS_SIZE,
               sizeof blob->generation_floor);
    for (uint32_t row = 0; size > SLOTS_HEAD && row < BLOCK_ROWS; row++)
        if (blob->generations[row] > (uint32_t)GENERATION_END - bit_get(blob->alive.words, row))
            return false;
    return mask_empty(&blob->alive) == !blob->kind && blob->generation_floor <= GENERATION_END;
}

bool rows_blob_open(struct rows_blob *blob, const struct component *component, const void *data,
                    size_t size)
{
    if (size < sizeof blob->present)
        return false;
    memcpy(&blob->present, data, sizeof blob->present);
    blob->count = mask_count(&blob->present);
    if (!blob->count || size != sizeof blob->present + (size_t)blob->count * component->row_size)
        return false;
    const char *column = (const char *)data + sizeof blob->present;
    EACH (f, component->fields) {
        blob->columns[f - component->fields] = column;
        column += (size_t)blob->count * f->size;
    }
    return true;
}

void image_load_slots(struct world *w, uint32_t block, const struct slots_blob *blob,
                      uint64_t stamp)
{
    struct slots *slots = &w->index->slots[block];
    slots->alive = blob->alive;
    slots->kind = blob->kind;
    slots->generation_floor = blob->generation_floor;
    memcpy(&w->index->generations[(size_t)block * BLOCK_ROWS], blob->generations, GENERATIONS_SIZE);
    for (uint32_t row = 0; row < BLOCK_ROWS; row++)
        if (blob->generations[row] == GENERATION_END)
            bit_put(slots->spent.words, row, true);
    world_settle_generations(w, block);
    world_settle_slots(w, block, mask_count(&blob->alive), stamp);
}

static bool same_type(const struct field *a, const struct field *b)
{
    bool equal = a->type == b->type && a->size == b->size && a->element_size == b->element_size &&
                 arrlen(a->names) <= arrlen(b->names);
    EACH (name, a->names)
        equal = equal && b->names && same(*name, b->names[name - a->names]);
    return equal;
}

static void load_column(char *chunk, const struct field *f, const struct mask *present,
                        const struct field *source, const char *values)
{
    if (source && same_type(source, f)) {
        rows_unpack(chunk + f->column, values, present, f->size);
        return;
    }
    EACH_BIT (row, present->words, BLOCK_ROWS) {
        if (source) {
            field_convert(source, values, f, chunk + field_offset(f, row));
            values += source->size;
        } else {
            memcpy(chunk + field_offset(f, row), f->initial, f->size);
        }
    }
}

int image_load_rows(struct world *w, const struct component *component, uint32_t block,
                    const struct rows_blob *blob, const struct component *saved,
                    const struct field *const *sources, uint64_t stamp, struct error *err)
{

    bool resource = component->sort == SORT_RESOURCE;
    if (!is_queue(component) &&
        (resource != (block == 0) ||
         !mask_within(&blob->present, resource ? &mask_first : world_alive_rows(w, block))))
        return error_set(err, -EBADMSG, "it has rows of entities that do not exist");
    EACH (f, saved->fields)
        if (field_check(f, blob->columns[f - saved->fields], blob->count, err) < 0)
            return error_wrap(err, -EBADMSG, "%s", f->name);
    int r = world_reserve(w, component, block, err);
    if (r < 0)
        return r;

    struct block *b = &w->index->tables[component->id].blocks[block];
    EACH (f, component->fields) {
        const struct field *source = sources[f - component->fields];
        load_column(block_chunk(w, b), f, &blob->present, source,
                    source ? blob->columns[source - saved->fields] : nullptr);
    }
    b->values_stamp = stamp;
    world_set_rows(w, component, block, &blob->present, stamp);
    return 0;
}
