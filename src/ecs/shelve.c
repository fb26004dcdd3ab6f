/* A draft's side of the shelf (shelf.h): copying finished chunks into the open bank. */
#include <sys/mman.h>

#include "ecs/draft_private.h"
#include "ecs/rows.h"

static bool protect_bank(struct draft *d, int access)
{
    return mprotect(d->world->arena.base + d->rights.bank.offset, d->rights.bank.size, access) == 0;
}

void draft_begin_shelving(struct draft *d, bool afresh)
{
    d->shelf_wanted = d->shelf_filled = 0;
    if (!afresh)
        return;
    d->shelf_next = 0;
    EACH (id, d->writable)
        for (uint32_t block = 0; block < d->capacity; block++)
            d->tables[*id]->patches[block].shelf = 0;
}

void draft_unlock_bank(struct draft *d)
{
    if (d->rights.bank.size && !d->bank_unlocked)
        d->bank_unlocked = protect_bank(d, PROT_READ | PROT_WRITE);
}

bool draft_lock_bank(struct draft *d)
{
    d->bank_unlocked = d->bank_unlocked && !protect_bank(d, PROT_READ);
    return !d->bank_unlocked;
}

/* A chunk that is mostly constant would take two more copies of itself for little gain. */
static bool worth_shelving(const struct patch *patch, const struct component *component)
{
    uint32_t written = 0;
    EACH_FIELD (f, component, patch->fields)
        written += f->size;
    return written * 4 >= component->row_size && !component_sparse(component);
}

static bool find_place(struct draft *d, struct patch *patch, const struct component *component)
{
    if (!patch->shelf) {
        if (__atomic_load_n(&d->shelf_next, __ATOMIC_RELAXED) + component->chunk_size > d->rights.bank.size)
            return false;
        patch->shelf = (uint32_t)(__atomic_fetch_add(&d->shelf_next, component->chunk_size, __ATOMIC_RELAXED) / 64 + 1);
        patch->stale[0] = patch->stale[1] = UINT64_MAX;
    }
    return patch_shelf_offset(patch) + component->chunk_size <= d->rights.bank.size;
}

bool draft_shelve(struct draft *d, const struct component *component, uint32_t block, const char *next)
{
    struct patch *patch = draft_patch(d, component, block);
    /* The last turn's count of edits says whether this one is the last. */
    if (patch->edits != patch->last_edits || patch->edits == EDITS_UNKNOWN || !worth_shelving(patch, component))
        return false;
    patch->shelvable = true;
    if (!d->bank_unlocked || !find_place(d, patch, component))
        return false;

    const char *from = d->arena->base + patch->chunk;
    char *to = d->world->arena.base + d->rights.bank.offset + patch_shelf_offset(patch);
    uint64_t fields = (patch->fields | patch->stale[d->rights.bank.side]) & component->all_fields;
    if (!next && fields == component->all_fields) {
        memcpy(to, from, component->chunk_size);
        fields = 0;
    }
    EACH_FIELD (f, component, fields) {
        if (next)
            rows_stream(to + f->column, from + f->column, f->size, next + f->column);
        else
            memcpy(to + f->column, from + f->column, (size_t)f->size * BLOCK_ROWS);
    }
    return patch->shelved = true;
}
