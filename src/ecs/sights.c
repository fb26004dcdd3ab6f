/* Shortcuts for calls on single entities: each remembers what the long way found for another entity
 * of the block. Such calls mostly wait for memory, and the fewer instructions each takes, the more
 * of those waits overlap. */
#include "ecs/draft_private.h"

INLINE struct sight *sight_of(const struct draft *d, entity_t e, const struct component *component)
{
    struct sight *sight = draft_sight(d, component, entity_block(e));
    if (!sight || sight->epoch != d->epoch || !bit_get(sight->rows, entity_row(e)))
        return nullptr;
    return generation_matches(d->world, e, sight->generation) ? sight : nullptr;
}

const void *draft_read_again(const struct draft *d, entity_t e, const struct component *component,
                             const struct field *f)
{
    const struct sight *sight = sight_of(d, e, component);
    return sight ? sight->chunk + field_offset(f, entity_row(e)) : nullptr;
}

void *draft_write_again(struct draft *d, entity_t e, const struct component *component,
                        const struct field *f)
{
    struct sight *sight = sight_of(d, e, component);
    if (!sight || !(sight->fields & component_field_bit(component, f)))
        return nullptr;
    bit_set(sight->written, entity_row(e));
    return sight->chunk + field_offset(f, entity_row(e));
}

static struct sight *make_sight(struct draft *d, const struct component *component, uint32_t block)
{
    struct sights *sights = &d->sights[component->id];
    if (block >= sights->count) {
        free(sights->of);
        *sights = (struct sights){ xcalloc(d->capacity, sizeof *sights->of), d->capacity };
    }
    return &sights->of[block];
}

void draft_remember(struct draft *d, entity_t e, const struct component *component,
                    const struct field *written)
{
    uint32_t block = entity_block(e);
    struct patch *patch = draft_patch(d, component, block);
    bool open = patch_open(d, patch);
    if ((d->slots[block] && d->slots[block]->despawns) ||
        (open && !patch->whole && patch->written != WRITTEN_SOME))
        return;
    struct sight *sight = make_sight(d, component, block);
    sight->fields = sight->epoch == d->epoch ? sight->fields : 0;
    sight->epoch = d->epoch;
    sight->generation = d->world->index->common_generations[block];
    sight->chunk =
        open ? patch->values : block_chunk(d->world, world_block(d->world, component, block));
    sight->rows =
        (open && !patch->whole ? patch_written(patch) : draft_present(d, component, block))->words;
    if (open && written && !component_set_has(&d->journaled, component->id)) {
        sight->fields |= component_field_bit(component, written);
        sight->written = patch_rows(patch)->written.words;
    }
}

static void cut_values(struct stencil *stencil, const struct component *component, char *chunk)
{
    EACH (f, component->fields) {
        struct stencil_value cut = { chunk + f->column, f->initial, f->size };
        EACH (item, stencil->assignments)
            cut.value = item->field == f ? item->value : cut.value;
        arrput(stencil->values, cut);
    }
}

static void cut_stencil(struct draft *d, struct stencil *stencil)
{
    struct component_set seen = {};
    ARRAY_CLEAR(stencil->masks);
    ARRAY_CLEAR(stencil->values);
    EACH (item, stencil->assignments) {
        const struct component *component = item->component;
        const struct patch *patch = draft_patch(d, component, stencil->block);
        if (!patch_open(d, patch) || !patch->adding ||
            component_set_has(&d->journaled, component->id))
            return;
        if (component_set_has(&seen, component->id))
            continue;
        component_set_add(&seen, component->id);
        arrput(stencil->masks, patch->rows);
        cut_values(stencil, component, patch->values);
    }
    stencil->epoch = d->epoch;
}

/* Cutting waits for the second entity in a row, so that scattered ones do not pay for it. */
OUT_OF_LINE static bool assign_and_cut(struct draft *d, entity_t e, struct stencil *stencil)
{
    if (!draft_assign(d, e, stencil->assignments))
        return false;
    if (stencil->block != entity_block(e))
        stencil->epoch = 0;
    else if (stencil->epoch != d->epoch)
        cut_stencil(d, stencil);
    stencil->block = entity_block(e);
    return true;
}

bool draft_stencil(struct draft *d, entity_t e, struct stencil *stencil)
{
    size_t row = entity_row(e), word = row / 64;
    uint64_t bit = (uint64_t)1 << row % 64, had = 0;
    if (stencil->epoch != d->epoch || stencil->block != entity_block(e))
        return assign_and_cut(d, e, stencil);
    EACH (rows, stencil->masks)
        had |= (*rows)->present.words[word];
    if (had & bit)
        return assign_and_cut(d, e, stencil);
    EACH (rows, stencil->masks) {
        (*rows)->present.words[word] |= bit;
        (*rows)->written.words[word] |= bit;
    }
    EACH (cut, stencil->values)
        value_copy(cut->column + row * cut->size, cut->value, cut->size);
    return true;
}
