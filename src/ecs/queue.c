#include "ecs/queue.h"

constexpr uint64_t RING = (uint64_t)BLOCKS * BLOCK_ROWS;

struct record *record_init(void *memory, const struct component *event, entity_t target)
{
    struct record *record = memory;
    *record = (struct record){ record_size(event), (uint16_t)event->id, RECORD_EVENT, target, 0 };
    if (event->packed_size == 8)
        memcpy(record_payload(record), event->packed_initial, 8);
    else
        memcpy(record_payload(record), event->packed_initial, event->packed_size);
    return record;
}

void record_init_packed(void *memory, enum record_kind kind, uint64_t target,
                        const struct pack *payload)
{
    struct record *record = memory;
    size_t size = record_size_packed(payload);
    memset((char *)memory + size - 8, 0, 8);
    *record = (struct record){ (uint32_t)size, 0, (uint16_t)kind, target, 0 };
    memcpy(record_payload(record), payload->data, arrlenu(payload->data));
}

struct record *records_add(char **records, const struct component *event, entity_t target)
{
    return record_init(arraddnptr(*records, record_size(event)), event, target);
}

static bool well_formed(const struct record *record, size_t left, const struct schema *schema)
{
    if (left < sizeof *record || record->size < sizeof *record || record->size > left ||
        record->size % 8)
        return false;
    if (record->kind > RECORD_FAR_EVENT)
        return record->kind <= RECORD_QUERY;
    const struct component *event = record->component < arrlen(schema->components)
                                        ? schema->components[record->component]
                                        : nullptr;
    return event && is_queue(event) && record->size == record_size(event) &&
           record->target <= type_infos[TYPE_ENTITY].most;
}

int records_check(const char *data, size_t size, const struct schema *schema, struct error *err)
{
    size_t batches = 0;
    EACH_RECORD (record, data, size) {
        if (!well_formed(record, size - (size_t)((const char *)record - data), schema) ||
            (batches += record->kind >= RECORD_BATCH) > TURN_BATCHES_MAX)
            return error_set(err, -EPROTO,
                             "its list of events is corrupt; look for a wild pointer");
        if (record->kind > RECORD_FAR_EVENT)
            continue;
        const struct component *event = schema->components[record->component];
        EACH_FIELD (f, event, event->checked_fields >> QUEUED_HEADER << QUEUED_HEADER)
            if (field_check(f, record_payload(record) + f->packed, 1, err) < 0)
                return error_wrap(err, -EINVAL, "%s.%s", event->name, f->name);
    }
    return (int)batches;
}

uint64_t queue_capacity(const struct component *event)
{
    return MIN(MIB, 64 * MIB / event->row_size);
}

uint64_t queue_seek(const struct world *w, const struct component *event, uint64_t sequence)
{
    uint64_t low = queue_of(w, event)->head, high = queue_of(w, event)->tail;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (queue_header(w, event, middle, QUEUED_SEQUENCE) <= sequence)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int queue_reserve(struct world *w, const struct component *event, uint64_t count, struct error *err)
{
    struct table *table = &w->index->tables[event->id];
    int r = 0;
    for (uint64_t at = table->tail; r >= 0 && at < table->tail + count;
         at = round_up(at + 1, BLOCK_ROWS)) {
        r = world_reserve(w, event, (uint32_t)(at / BLOCK_ROWS % BLOCKS), err);
        table->reserved = MAX(table->reserved, at + 1);
    }
    return r;
}

void queue_push(struct world *w, const struct component *event, const struct record *record,
                uint64_t sequence)
{
    struct table *table = &w->index->tables[event->id];
    char *chunk = w->arena.base + table->blocks[table->tail / BLOCK_ROWS % BLOCKS].chunk;
    uint32_t row = (uint32_t)(table->tail++ % BLOCK_ROWS);
    const uint64_t header[QUEUED_HEADER] = { sequence, record->target, record->to };
    for (int i = 0; i < QUEUED_HEADER; i++)
        ((uint64_t *)(chunk + event->fields[i].column))[row] = header[i];
    for (const struct field *f = event->fields + QUEUED_HEADER;
         f < event->fields + arrlen(event->fields); f++) {
        value_copy(chunk + field_offset(f, row), record_payload(record) + f->packed, f->size);
        if (f->type == TYPE_STRING)
            field_tidy_strings(f, chunk + field_offset(f, row), 1);
    }
}

static void settle_blocks(struct world *w, const struct component *event, uint64_t from,
                          uint64_t end, uint64_t stamp)
{
    struct table *table = &w->index->tables[event->id];
    for (uint64_t start = from / BLOCK_ROWS * BLOCK_ROWS; from < end && start < end;
         start += BLOCK_ROWS) {
        uint32_t block = (uint32_t)(start / BLOCK_ROWS % BLOCKS);
        uint64_t first = MAX(start, table->head), stop = MIN(start + BLOCK_ROWS, table->tail);
        struct mask rows = mask_none;
        if (first < stop)
            mask_add_range(&rows, (uint32_t)(first - start), (uint32_t)(stop - start));
        table->block_end = MAX(table->block_end, block + 1);
        if (table->blocks[block].chunk)
            world_set_rows(w, event, block, &rows, stamp);
    }
}

void queue_settle(struct world *w, const struct component *event, uint64_t head, uint64_t stamp)
{
    struct table *table = &w->index->tables[event->id];
    uint64_t old_head = table->head, old_tail = old_head + table->rows;
    table->head = head;
    settle_blocks(w, event, old_head, head, stamp);
    settle_blocks(w, event, old_tail, MAX(table->tail, table->reserved), stamp);
    table->reserved = 0;
    if (table->head == table->tail)
        table->head = table->tail = 0;
}

bool queue_recover(struct world *w, const struct component *event)
{
    struct table *table = &w->index->tables[event->id];
    uint64_t oldest = UINT64_MAX, last = 0;
    EACH_BIT (block, table->used.words, BLOCKS) {
        uint64_t position = (uint64_t)block * BLOCK_ROWS +
                            bit_find(table->present[block].words, 0, BLOCK_ROWS, true);
        table->block_end = block + 1;
        if (queue_header(w, event, position, QUEUED_SEQUENCE) < oldest) {
            oldest = queue_header(w, event, position, QUEUED_SEQUENCE);
            table->head = position;
        }
    }
    table->tail = table->head + table->rows;
    for (uint64_t at = table->head; at < table->tail; at++) {
        if (!bit_get(world_rows(w, event, (uint32_t)(at % RING / BLOCK_ROWS))->words,
                     (uint32_t)(at % BLOCK_ROWS)) ||
            queue_header(w, event, at, QUEUED_SEQUENCE) <= last)
            return false;
        last = queue_header(w, event, at, QUEUED_SEQUENCE);
    }
    return true;
}
