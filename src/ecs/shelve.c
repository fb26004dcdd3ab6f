/* A draft's side of the shelf (shelf.h): finding swept chunks a place in the open bank. */
#include <sys/mman.h>

#include "ecs/draft_private.h"

static char *window_of(const struct draft *d)
{
    return d->arena->base + d->arena->limit + HUGE_PAGE;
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

/* Mapping one bank over the other closes the first and opens the second with one TLB flush. */
bool draft_unlock_bank(struct draft *d, struct bank_grant bank)
{
    const struct world *w = d->world;
    if (d->unlocked.size == bank.size && d->unlocked.offset == bank.offset)
        return true;
    if (d->unlocked.size > bank.size &&
        mmap(window_of(d), d->unlocked.size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) == MAP_FAILED)
        return false;
    d->unlocked = bank;
    return !bank.size || mmap(window_of(d), bank.size, PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_FIXED | MAP_POPULATE, w->shelves_fd,
                              (off_t)(bank.offset - w->arena.limit)) != MAP_FAILED;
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
        /* Place 0 stands for none, so places start one line in. */
        if (__atomic_load_n(&d->shelf_next, __ATOMIC_RELAXED) + component->chunk_size >
            d->rights.bank.size)
            return false;
        patch->shelf =
            (uint32_t)(__atomic_fetch_add(&d->shelf_next, component->chunk_size, __ATOMIC_RELAXED) /
                           64 +
                       1);
        patch->stale[0] = patch->stale[1] = UINT64_MAX;
    }
    return patch_shelf_offset(patch) + component->chunk_size <= d->rights.bank.size;
}

struct shelving draft_shelve(struct draft *d, const struct component *component, uint32_t block)
{
    struct patch *patch = draft_patch(d, component, block);
    /* The last turn's count of edits says whether this one is the last. */
    if (patch->edits != patch->last_edits || patch->edits == EDITS_UNKNOWN ||
        component_set_has(&d->world->index->watched, component->id) ||
        !worth_shelving(patch, component))
        return (struct shelving){ 0 };
    patch->shelvable = true;
    if (!d->unlocked.size || !find_place(d, patch, component))
        return (struct shelving){ 0 };

    patch->shelved = true;
    uint64_t fields = (patch->fields | patch->stale[draft_bank_side(d)]) & component->all_fields;
    const struct field *first = &component->fields[__builtin_ctzll(fields)],
                       *last = &component->fields[63 - __builtin_clzll(fields)];
    return (struct shelving){
        .to = window_of(d) + patch_shelf_offset(patch) + first->column,
        .offset = first->column,
        .size = (uint32_t)field_offset(last, BLOCK_ROWS) + COLUMN_GAP - first->column,
    };
}
