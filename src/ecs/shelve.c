/* A draft's side of the shelf (shelf.h): chunks that are changed in the open bank. */
#include "ecs/draft_private.h"
#include "ecs/relay.h"

static unsigned open_side(const struct draft *d)
{
    return d->rights.bank.offset > d->rights.bank.other;
}

static void find_place(struct draft *d, struct patch *patch, const struct component *component)
{
    /* Place 0 stands for none, so places start one line in. */
    if (patch->shelf || !patch->wants_shelf ||
        CACHE_LINE + d->shelf_next + component->chunk_size > d->rights.bank.size)
        return;
    patch->shelf = (uint32_t)(d->shelf_next / CACHE_LINE + 1);
    d->shelf_next += component->chunk_size;
    patch_forget_banks(patch);
}

/* Places go block by block, so that a sweep runs straight through the bank. */
void draft_begin_shelving(struct draft *d, bool afresh)
{
    bool placing = afresh || (d->rights.bank.size && d->tally.wanted > d->tally.filled);
    draft_sum_tallies(d);
    d->tally = (struct tally){};
    d->bank = nullptr;
    d->shelf_next = afresh ? 0 : d->shelf_next;
    for (uint32_t block = 0; placing && block < d->block_end; block++) {
        EACH (id, d->writable) {
            struct patch *patch = &d->tables[*id]->patches[block];
            patch->shelf = afresh ? 0 : patch->shelf;
            find_place(d, patch, d->world->schema->components[*id]);
        }
    }
}

/* Marks the lines of `fields` in which the open bank may differ from the published chunk. */
static void ready_lags(struct patch *patch, const struct component *component, unsigned side,
                       uint64_t fields)
{
    if (!patch->lags)
        patch->lags =
            xcalloc(lags_offset(component, component->fields + arrlen(component->fields)), 1);
    EACH_FIELD (f, component, fields & ~(patch->lagging_side == side ? patch->mapped : 0))
        memset(patch->lags + lags_offset(component, f),
               patch->stale[side] & component_field_bit(component, f) ? UINT8_MAX : 0,
               STRIPS * bursts_a_strip(f->size));
}

bool patch_shelve(struct draft *d, struct patch *patch, const struct component *component,
                  const struct block *b, const struct block_sweep *sweep)
{
    bool offered = sweep && sweep->filling != FILL_NEVER;
    bool expected = offered ? patch->dense
                            : patch->wants_shelf && patch->adjacent && patch->turn + 1 == d->turn;
    if (!b || !expected || !patch->shelf || !d->bank ||
        component_set_has(&d->world->index->watched, component->id))
        return false;

    unsigned side = open_side(d);
    char *chunk = patch->values = d->bank + patch_shelf_offset(patch);
    if (patch->stale[side] == UINT64_MAX)
        chunk_guard(chunk, component);
    EACH_FIELD (f, component,
                patch->stale[side] & component->all_fields & ~(offered ? sweep->fields : 0))
        memcpy(chunk + f->column, block_chunk(d->world, b) + f->column,
               (size_t)f->size * BLOCK_ROWS);

    uint64_t mapped = offered && sweep->filling == FILL_BY_RELAY ? sweep->fields : 0;
    if (mapped)
        ready_lags(patch, component, side, mapped);
    /* Strings are tidied after the lines were compared. */
    patch->mapped = mapped & ~patch->stale[!side] & ~component->checked_fields;
    patch->lagging_side = !side;
    return true;
}

/* A chunk that is mostly constant would take two more copies of itself for little gain. */
static bool mostly_written(const struct patch *patch, const struct component *component)
{
    uint32_t written = 0;
    EACH_FIELD (f, component, patch->fields)
        written += f->size;
    return draft_guards(component) && written * 4 >= component->row_size &&
           (patch->written == WRITTEN_ALL || mask_count(patch_written(patch)) > BLOCK_ROWS / 2);
}

static void count_patch(const struct draft *d, struct patch *patch,
                        const struct component *component, bool renewed, struct tally *tally)
{
    bool dense = patch->fields && mostly_written(patch, component) &&
                 !component_set_has(&d->world->index->watched, component->id);
    patch->wants_shelf = dense && patch->dense;
    patch->dense = dense;
    patch->counted = true;
    tally->wanted += patch->wants_shelf ? component->chunk_size : 0;
    tally->filled += patch->shelved ? component->chunk_size : 0;
    tally->renewed += renewed;
}

void patch_settle(struct draft *d, struct patch *patch, const struct component *component,
                  const struct block *b, struct tally *tally)
{
    bool written = patch->shelved || !mask_empty(patch_written(patch));
    bool renewed = patch->shelved && b->shelf == d->rights.bank.shelf;
    patch->synced = written ? d->stamp : b ? block_values_stamp(d->world, b) : 0;
    patch->cached = patch->whole && !patch->shelved;
    patch->stale[0] |= patch->fields;
    patch->stale[1] |= patch->fields;
    if (patch->shelved)
        patch->stale[open_side(d)] = 0;
    patch->implied = renewed && !patch->reshaped && !component->checked_fields &&
                     b->chunk == patch_shelf_offset(patch);
    if (!patch->counted)
        count_patch(d, patch, component, renewed, tally);
}

bool patch_renew(struct draft *d, struct patch *patch, const struct block *b,
                 const struct block_sweep *sweep)
{
    unsigned side = open_side(d);
    uint64_t mapped = sweep->filling == FILL_BY_RELAY ? sweep->fields : 0;
    if (!patch->implied || !patch->wants_shelf || patch->turn + 1 != d->turn || !d->bank ||
        patch->fields != sweep->fields || patch->stale[side] != sweep->fields ||
        patch->stale[!side] || patch->mapped != mapped || b->shelf != d->rights.bank.shelf ||
        b->chunk != patch_shelf_offset(patch) || patch->synced != block_values_stamp(d->world, b))
        return false;
    patch->values = d->bank + b->chunk;
    patch->turn = d->turn;
    patch->adjacent = true;
    patch->synced = d->stamp;
    patch->written = WRITTEN_NONE;
    patch->stale[side] = 0;
    patch->stale[!side] = sweep->fields;
    patch->lagging_side = !side;
    return true;
}

void draft_sum_tallies(struct draft *d)
{
    for (struct tally *part = d->tallies; part < d->tallies + d->members; part++) {
        d->tally.wanted += part->wanted;
        d->tally.filled += part->filled;
        d->tally.renewed += part->renewed;
        *part = (struct tally){};
    }
}

void draft_use_bank(struct draft *d, char *bank)
{
    d->bank = bank;
}
