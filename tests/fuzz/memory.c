/* The targets for binary data: what a worker hands over, and the blobs of a save. */
#include "ecs/image.h"
#include "ecs/queue.h"
#include "ecs/watch.h"
#include "fuzz.h"

struct input {
    const uint8_t *at, *end;
};

static uint8_t next(struct input *in)
{
    return in->at < in->end ? *in->at++ : 0;
}

/* A byte stands for a small number, or for one at the top of the range. */
static uint64_t next_number(struct input *in)
{
    uint8_t byte = next(in);
    return byte < 240 ? byte : UINT64_MAX - (255 - byte);
}

static struct mask next_mask(struct input *in)
{
    struct mask mask = mask_none;
    uint32_t first = next(in), count = next(in);
    if (count)
        mask_add_range(&mask, first, count == 255 ? BLOCK_ROWS : first + count);
    return mask;
}

static void fill(char *memory, size_t size, struct input in)
{
    size_t length = MIN((size_t)(in.end - in.at), size);
    memcpy(memory, in.at, length);
    for (; length && length < size; length *= 2)
        memcpy(memory + length, memory, MIN(length, size - length));
}

static struct change next_change(struct input *in, const struct world *w, uint64_t realm)
{
    struct change change = { .component = (uint16_t)next_number(in) };
    change.block = (uint16_t)next_number(in);
    change.present = (uint32_t)next_number(in);
    change.written = (uint32_t)next_number(in);
    uint64_t number = next_number(in), kinds[] = { w->index->slots[1].kind, realm | 2, number };
    bool known = change.component < arrlen(w->schema->components);
    change.fields = !known   ? kinds[number % COUNT(kinds)]
                    : number ? number
                             : w->schema->components[change.component]->all_fields;
    change.chunk = next_number(in) * 2048;
    change.shelved = change.chunk == 2048;
    return change;
}

static void try_records(struct world *w, struct input in)
{
    size_t size = (size_t)(in.end - in.at);
    SCOPED(memory) char *records = memcpy(xcalloc(size + !size, 1), in.at, size);
    struct error err;
    if (records_check(records, size, w->schema, &err) < 0)
        return;
    EACH_RECORD (record, records, size) {
        if (record->kind != RECORD_EVENT)
            continue;
        const struct component *event = w->schema->components[record->component];
        REQUIRE(queue_reserve(w, event, 1, &err) >= 0, err);
        queue_push(w, event, record, queue_of(w, event)->tail + 1);
        queue_settle(w, event, 0, 3);
    }
}

void fuzz_worker(const char *data, size_t size)
{
    enum { DRAFT_SIZE = 512 * 1024, LIST_SIZE = 4096 };
    struct input in = { (const uint8_t *)data, (const uint8_t *)data + size };
    SCOPED(memory) char *memory = xcalloc(DRAFT_SIZE, 1);
    SCOPED(changes) struct changes changes = {};
    SCOPED(plot) struct plot plot;
    struct arena draft = { .base = memory, .size = DRAFT_SIZE };
    struct rights rights = { .lease_step = 2, .realm = realm_of("a.service") };
    struct change_place place = { .offset = DRAFT_SIZE - LIST_SIZE, .count = next(&in) % 16 };
    struct error err;
    plot_open(&plot);
    place.masks = next(&in) % 16;
    place.flip = next(&in) == 255;
    EACH (component, plot.world.schema->components)
        if ((*component)->sort <= SORT_RESOURCE && !same((*component)->name, "Position"))
            component_set_add(&rights.writes, (*component)->id);
    struct change *entries = (struct change *)(memory + place.offset);
    for (uint32_t i = 0; i < place.count; i++)
        entries[i] = next_change(&in, &plot.world, rights.realm);
    for (uint32_t i = 0; i < place.masks; i++)
        memcpy((char *)(entries + place.count) + i * sizeof(struct mask),
               (struct mask[]){ next_mask(&in) }, sizeof(struct mask));
    fill(memory, place.offset, in);

    if (changes_read(&changes, &draft, place, &err) >= 0 &&
        changes_validate(&changes, &plot.world, &rights, &err) >= 0) {
        SCOPED(array) entity_t *touched = nullptr;
        SCOPED(array) char *news = nullptr;
        plot.world.index->watched = rights.writes;
        changes_describe(&changes, &plot.world, &news);
        changes_list_dying(&changes, &plot.world, &touched);
        changes_list_owners(&changes, &plot.world, &touched);
        REQUIRE(changes_apply(&changes, &plot.world, 2, nullptr, &err) >= 0, err);
    }
    try_records(&plot.world, in);
    require_loadable(&plot.world);
}

/* Unless it is to be taken as it is, a blob gets the size that its mask asks for. Any definition
 * may be loaded as any other, as at a migration. */
static bool load_next_blob(struct world *w, struct input *in)
{
    size_t count = MAX(arrlenu(w->schema->components), 1);
    const struct component *saved = w->schema->components[next(in) % count],
                           *component = w->schema->components[next(in) % count];
    uint32_t block = next(in) % 4, form = next(in);
    struct mask mask = next_mask(in);
    size_t size = form % 4 == 1   ? (size_t)(in->end - in->at)
                  : form % 4 == 2 ? sizeof mask + 8 + (form & 4 ? 4096 : 0) + (form & 8 ? 4 : 0)
                                  : sizeof mask + (size_t)mask_count(&mask) * saved->row_size;
    SCOPED(memory) char *data = xcalloc(size + !size, 1);
    const struct field *sources[FIELDS_MAX] = {};
    struct slots_blob slots;
    struct rows_blob rows;
    struct error err;
    fill(data, size, (struct input){ in->at, in->at + MIN(form / 16, in->end - in->at) });
    memcpy(data, &mask, MIN(size, sizeof mask));
    if (form % 4 == 2 && block > 1 && !w->index->slots[block].kind &&
        slots_blob_open(&slots, data, size))
        image_load_slots(w, block, &slots, 2);
    for (ptrdiff_t i = 0; saved->fields && i < arrlen(component->fields); i++)
        sources[i] = &saved->fields[(i + form / 16) % arrlen(saved->fields)];
    if (!rows_blob_open(&rows, saved, data, size) || world_block(w, component, block))
        return true;
    return image_load_rows(w, component, block, &rows, saved, sources, 2, &err) >= 0;
}

void fuzz_blobs(const char *data, size_t size)
{
    struct input in = { (const uint8_t *)data, (const uint8_t *)data + size };
    SCOPED(plot) struct plot plot;
    bool whole = true;
    plot_open(&plot);
    for (int left = 8; left && whole && in.at < in.end; left--)
        whole = load_next_blob(&plot.world, &in);
    EACH (component, plot.world.schema->components)
        whole &= !is_queue(*component) || queue_recover(&plot.world, *component);
    if (whole)
        require_loadable(&plot.world);
}
