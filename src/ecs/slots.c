/* Spawning and despawning in a draft.
 *
 * Holes in blocks of the same kind go first, then leased empty blocks. Two services in a stage
 * never write the same component, so they never spawn the same kind or race for a hole. */
#include "ecs/draft_private.h"

void draft_reset_slots(struct draft *d)
{
    EACH (block, d->slot_blocks)
        free(TAKE(d->slots[*block]));
    ARRAY_CLEAR(d->slot_blocks);
    ARRAY_CLEAR(d->cursors);
    d->lease_block = d->lease_seen = 0;
}

static struct slot_patch *open_slots(struct draft *d, uint32_t block)
{
    if (!d->slots[block]) {
        d->slots[block] = xcalloc(1, sizeof(struct slot_patch));
        arrput(d->slot_blocks, block);
        draft_reach(d, block + 1);
    }
    return d->slots[block];
}

uint64_t draft_kind(const struct assignment *assignments)
{
    struct component_set seen = {};
    uint64_t kind = 0;
    EACH (item, assignments) {
        if (!component_set_has(&seen, item->component->id))
            kind += item->component->name_hash;
        component_set_add(&seen, item->component->id);
    }
    return kind | 1;
}

static uint32_t find_holes(const struct world_index *index, struct spawn_cursor *cursor)
{
    while (cursor->search_from < index->block_end) {
        uint32_t block = bit_find(index->full.words, cursor->search_from, index->block_end, false);
        cursor->search_from = block + 1;
        if (block < index->block_end && bit_get(index->occupied.words, block) &&
            index->slots[block].kind == cursor->kind)
            return block;
    }
    return 0;
}

static uint32_t take_leased(struct draft *d)
{
    const struct world_index *index = d->world->index;
    while (d->lease_block + 1 < BLOCKS) {
        uint32_t block = ++d->lease_block;
        if (!bit_get(index->occupied.words, block) && !bit_get(index->full.words, block) &&
            d->lease_seen++ % d->rights.lease_step == d->rights.lease_first)
            return block;
    }
    return 0;
}

/* draft_spawn_at may have been there first. */
static bool enter_block(struct draft *d, struct spawn_cursor *cursor, uint32_t block)
{
    struct slot_patch *slots = open_slots(d, block);
    if (slots->kind && slots->kind != cursor->kind)
        return false;
    slots->kind = cursor->kind;
    cursor->block = block;
    cursor->vacant = world_vacant_rows(d->world, block);
    mask_remove(&cursor->vacant, &slots->spawned);
    cursor->row = bit_find(cursor->vacant.words, 0, BLOCK_ROWS, true);
    return cursor->row < BLOCK_ROWS;
}

OUT_OF_LINE static bool next_block(struct draft *d, struct spawn_cursor *cursor)
{
    for (;;) {
        uint32_t block = find_holes(d->world->index, cursor);
        if (!block && !(block = take_leased(d)))
            return false;
        if (enter_block(d, cursor, block))
            return true;
    }
}

static struct spawn_cursor *cursor_of(struct draft *d, uint64_t kind)
{
    EACH (cursor, d->cursors)
        if (cursor->kind == kind)
            return cursor;
    arrput(d->cursors, ((struct spawn_cursor){ .kind = kind, .row = BLOCK_ROWS }));
    return &arrlast(d->cursors);
}

entity_t draft_spawn(struct draft *d, uint64_t kind)
{
    struct spawn_cursor *cursor = cursor_of(d, kind);
    if (cursor->row == BLOCK_ROWS && !next_block(d, cursor))
        return 0;
    uint32_t row = cursor->row;
    uint64_t later = cursor->vacant.words[row / 64] >> row % 64 >> 1;
    cursor->row = later ? row + 1 + (uint32_t)__builtin_ctzll(later)
                        : bit_find(cursor->vacant.words, row + 1, BLOCK_ROWS, true);
    bit_set(d->slots[cursor->block]->spawned.words, row);
    return world_entity_at(d->world, cursor->block, row);
}

void draft_spawn_at(struct draft *d, entity_t e, uint64_t kind)
{
    uint32_t block = entity_block(e);
    struct slot_patch *slots = open_slots(d, block);
    if (!slots->kind)
        slots->kind = bit_get(d->world->index->occupied.words, block)
                          ? d->world->index->slots[block].kind
                          : kind;
    bit_put(slots->spawned.words, entity_row(e), true);
}

bool draft_alive(const struct draft *d, entity_t e)
{
    uint32_t block = entity_block(e), row = entity_row(e);
    const struct slot_patch *slots = d->slots[block];
    if (slots && bit_get(slots->despawned.words, row))
        return false;
    if (slots && bit_get(slots->spawned.words, row))
        return world_entity_at(d->world, block, row) == e;
    return world_alive(d->world, e);
}

uint64_t draft_realm(const struct draft *d, entity_t e)
{
    const struct slot_patch *slots = d->slots[entity_block(e)];
    if (slots && slots->kind)
        return kind_realm(slots->kind);
    return bit_get(d->world->index->occupied.words, entity_block(e)) ? world_realm(d->world, e) : 0;
}

bool draft_may_despawn(const struct draft *d, entity_t e)
{
    if (draft_realm(d, e))
        return d->rights.owner || draft_realm(d, e) == d->rights.realm;
    if (d->rights.owner || !world_alive(d->world, e))
        return true;
    EACH (id, d->writable) {
        const struct component *component = d->world->schema->components[*id];
        if (world_has(d->world, e, component) || draft_has(d, e, component))
            return true;
    }
    return false;
}

bool draft_despawn(struct draft *d, entity_t e)
{
    if (!draft_alive(d, e))
        return false;
    struct slot_patch *slots = open_slots(d, entity_block(e));
    bit_set(slots->despawned.words, entity_row(e));
    d->epoch += !slots->despawns;
    slots->despawns = true;
    draft_note(d, nullptr, entity_slot(e), 1, 0);
    return true;
}
