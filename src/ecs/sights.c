/* Remembers, for each block, where a component's rows were last found. Calls on single entities
 * mostly wait for memory, and the fewer instructions each takes, the more of those waits overlap.
 */
#include "ecs/draft_private.h"

INLINE struct sight *sight_of(const struct draft *d, entity_t e, const struct component *component)
{
    struct sight *sight = draft_sight(d, component, entity_block(e));
    if (!sight || sight->epoch != d->epoch || !bit_get(sight->rows, entity_row(e)))
        return NULL;
    return generation_matches(d->world, e, sight->generation) ? sight : NULL;
}

const void *draft_read_again(const struct draft *d, entity_t e, const struct component *component,
                             const struct field *f)
{
    const struct sight *sight = sight_of(d, e, component);
    return sight ? sight->chunk + field_offset(f, entity_row(e)) : NULL;
}

void *draft_write_again(struct draft *d, entity_t e, const struct component *component,
                        const struct field *f)
{
    struct sight *sight = sight_of(d, e, component);
    if (!sight || !(sight->fields & component_field_bit(component, f)))
        return NULL;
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
        (open && !patch->whole ? patch_written(patch) : draft_present(d, patch, component, block))
            ->words;
    if (open && written && !component_set_has(&d->journaled, component->id)) {
        sight->fields |= component_field_bit(component, written);
        sight->written = patch_rows(patch)->written.words;
    }
}
