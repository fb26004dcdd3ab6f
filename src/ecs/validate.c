/* Reads a change list out of a draft and checks that it is one that the draft could make. */
#include <inttypes.h>

#include "ecs/changes.h"

void changes_cleanup(struct changes *changes)
{
    arrfree(changes->entries);
    arrfree(changes->masks);
}

static int corrupt(struct error *err, const char *what)
{
    return error_set(err, -EPROTO, "its list of changes is corrupt (%s); look for a wild pointer",
                     what);
}

static bool inside(uint64_t total, uint64_t offset, uint64_t size)
{
    return offset % 64 == 0 && offset <= total && size <= total - offset;
}

int changes_read(struct changes *changes, const struct arena *source, struct change_place place,
                 struct error *err)
{
    size_t entries = place.count * sizeof(struct change), masks = place.masks * sizeof(struct mask);
    if (!inside(source->size, place.offset, entries + masks) ||
        place.masks > 2 * (uint64_t)place.count)
        return corrupt(err, "out of bounds");
    changes->source = source;
    changes->flip = MIN(place.flip, FLIP_ALL);
    ARRAY_CLEAR(changes->entries);
    ARRAY_CLEAR(changes->masks);
    if (entries)
        memcpy(arraddnptr(changes->entries, place.count), source->base + place.offset, entries);
    if (masks)
        memcpy(arraddnptr(changes->masks, place.masks), source->base + place.offset + entries,
               masks);
    EACH (change, changes->entries) {
        uint32_t row = change->written - MASK_OF_ROW;
        if (row >= BLOCK_ROWS)
            continue;
        change->written = (uint32_t)arrlen(changes->masks) + MASK_LISTED;
        arrput(changes->masks, mask_none);
        bit_set(arrlast(changes->masks).words, row);
    }
    return 0;
}

static uint32_t rank(const struct change *change)
{
    return change->component == CHANGE_SLOTS ? change->block
                                             : (change->block + 1U) << 16 | change->component;
}

static int compare_ranks(const void *a, const void *b)
{
    return (rank(a) > rank(b)) - (rank(a) < rank(b));
}

const struct change *changes_find(const struct changes *changes, unsigned component, uint32_t block)
{
    const struct change key = { .component = (uint16_t)component, .block = (uint16_t)block };
    return changes->entries ? bsearch(&key, changes->entries, arrlenu(changes->entries), sizeof key,
                                      compare_ranks)
                            : nullptr;
}

static int check_shape(const struct changes *changes, const struct world *w, struct error *err)
{
    size_t masks = arrlenu(changes->masks) + MASK_LISTED;
    EACH (change, changes->entries) {
        bool known =
            change->component == CHANGE_SLOTS || change->component < arrlen(w->schema->components);
        if (!known || change->block >= BLOCKS || change->present >= masks ||
            change->written >= masks)
            return corrupt(err, "an unknown component, block or mask");
        if (change > changes->entries && rank(change - 1) >= rank(change))
            return corrupt(err, "out of order");
        if (change->component != CHANGE_SLOTS)
            __builtin_prefetch(&w->index->tables[change->component].blocks[change->block], 1);
    }
    return 0;
}

static bool leased(const struct world *w, const struct rights *rights, uint32_t block)
{
    const struct world_index *index = w->index;
    uint32_t before = 0;
    for (uint32_t word = 0; rights->lease_step > 1 && word <= block / 64; word++) {
        uint64_t empty = ~(index->occupied.words[word] | index->full.words[word]);
        if (word == block / 64)
            empty &= ((uint64_t)1 << block % 64) - 1;
        before += (uint32_t)__builtin_popcountll(empty);
    }
    return before % rights->lease_step == rights->lease_first;
}

/* The rows that have, before or after the list, a component that the draft may write. */
static struct mask rows_in_reach(const struct changes *changes, const struct world *w,
                                 const struct rights *rights, uint16_t block)
{
    struct mask rows = mask_none;
    EACH_BIT (id, rights->writes.bits, (uint32_t)arrlen(w->schema->components)) {
        const struct change *change = changes_find(changes, id, block);
        mask_or(&rows, world_rows(w, w->schema->components[id], block));
        if (change)
            mask_or(&rows, changes_mask(changes, change->present));
    }
    return rows;
}

static int check_slots(const struct changes *changes, const struct change *change,
                       const struct world *w, const struct rights *rights, struct error *err)
{
    const struct slots *slots = &w->index->slots[change->block];
    const struct mask *spawned = changes_mask(changes, change->spawned);
    if (change->block == 0)
        return corrupt(err, "an entity in the world's own block");
    if (change->spawned != MASK_NONE) {
        struct mask vacant = world_vacant_rows(w, change->block);
        bool allowed = slots->kind ? slots->kind == change->kind : leased(w, rights, change->block);
        allowed &=
            rights->owner || !kind_realm(change->kind) || kind_realm(change->kind) == rights->realm;
        if (!allowed || !change->kind || !mask_within(spawned, &vacant))
            return corrupt(err, "a spawn outside its lease");
    }
    if (change->despawned != MASK_NONE) {
        struct mask allowed =
            rights->owner || (rights->realm && kind_realm(slots->kind) == rights->realm)
                ? mask_all
                : rows_in_reach(changes, w, rights, change->block);
        mask_and(&allowed, &slots->alive);
        mask_or(&allowed, spawned);
        if (!mask_within(changes_mask(changes, change->despawned), &allowed))
            return corrupt(err, "a despawn outside its Writes=");
    }
    return 0;
}

static int check_values(const char *chunk, const struct component *component, uint64_t fields,
                        const struct mask *rows, struct error *err)
{
    EACH_FIELD (f, component, fields & component->checked_fields) {
        EACH_RUN (first, end, rows) {
            int r = field_check(f, chunk + field_offset(f, first), end - first, err);
            if (r < 0)
                return error_wrap(err, r, "%s.%s", component->name, f->name);
        }
    }
    return 0;
}

static bool may_write(const struct changes *changes, const struct change *change,
                      const struct world *w, const struct rights *rights)
{
    const struct component *component = w->schema->components[change->component];
    if (!is_private(component))
        return component_set_has(&rights->writes, component->id);
    const struct change *slots = changes_find(changes, CHANGE_SLOTS, change->block);
    uint64_t kind =
        slots && slots->spawned != MASK_NONE ? slots->kind : w->index->slots[change->block].kind;
    return kind_realm(kind) && (rights->owner || kind_realm(kind) == rights->realm);
}

static int check_rows(struct changes *changes, const struct change *change, const struct world *w,
                      const struct rights *rights, struct error *err)
{
    const struct component *component = w->schema->components[change->component];
    const struct mask *present = changes_mask(changes, change->present);
    const struct mask *written = changes_mask(changes, change->written);
    const struct mask *before = world_rows(w, component, change->block);
    bool resource = component->sort == SORT_RESOURCE;

    if (!may_write(changes, change, w, rights))
        return corrupt(err, "a write outside its Writes=");
    if (resource != (change->block == 0) || (resource && !mask_within(present, &mask_first)) ||
        (resource && !rights->owner && !mask_equal(present, before)))
        return corrupt(err, "a misplaced resource");
    if (!mask_within(written, present) || (change->fields & ~component->all_fields) ||
        !inside(change->shelved ? rights->bank.size : changes->source->size, change->chunk,
                component_chunk_size(component)))
        return corrupt(err, "values out of bounds");
    if (!mask_within(present, before)) {
        struct mask added = *present;
        mask_remove(&added, before);
        if (!mask_within(&added, written) || change->fields != component->all_fields)
            return corrupt(err, "a new row with no values");
    }
    if (change->shelved) {
        if (resource || component_sparse(component) || !change->chunk || changes->flip == FLIP_NONE)
            return corrupt(err, "a chunk that cannot be shelved");
        return check_values(w->arena.base + rights->bank.offset + change->chunk, component,
                            UINT64_MAX, present, err);
    }
    if (change->written != MASK_NONE) {
        uint32_t rows = mask_count(written);
        EACH_FIELD (f, component, change->fields)
            changes->bytes += (uint64_t)rows * f->size;
    }
    return check_values(changes->source->base + change->chunk, component, change->fields, written,
                        err);
}

/* Chunks whose values need checking must be listed, even in a flip of all. */
static int check_flip(const struct changes *changes, const struct world *w, struct error *err)
{
    uint32_t listed = 0;
    EACH (change, changes->entries) {
        if (change->component == CHANGE_SLOTS || !change->shelved)
            continue;
        const struct component *component = w->schema->components[change->component];
        const struct block *b = world_block(w, component, change->block);
        listed += component->checked_fields && b && b->shelf == changes->shelf;
    }
    if (!changes->shelf ||
        (changes->flip == FLIP_ALL && listed != w->index->shelves[changes->shelf].checked_chunks))
        return corrupt(err, "a flip of chunks that are not there");
    return 0;
}

int changes_validate(struct changes *changes, const struct world *w, const struct rights *rights,
                     struct error *err)
{
    changes->bytes = 0;
    changes->shelf = rights->bank.shelf;
    changes->bank = rights->bank.offset;
    int r = check_shape(changes, w, err);
    if (r >= 0 && changes->flip != FLIP_NONE)
        r = check_flip(changes, w, err);
    EACH (change, changes->entries) {
        if (r < 0)
            break;
        r = change->component == CHANGE_SLOTS ? check_slots(changes, change, w, rights, err)
                                              : check_rows(changes, change, w, rights, err);
    }
    return r;
}
