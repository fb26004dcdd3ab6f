/* Lookups learn of a write when its pointer is handed out. A module may keep the pointer and write
 * again after a lookup, so each lookup first checks what is behind the pointers that are out. */
#include "base/hash.h"
#include "worker/worker.h"

static inline uint64_t hash_behind(const struct pointer *p)
{
    uint64_t value = 0;
    if (p->size > sizeof value)
        return XXH3_64bits(p->at, p->size);
    value_copy(&value, p->at, p->size);
    return value;
}

static inline void check(wd *w, struct pointer *p)
{
    uint64_t hash = hash_behind(p);
    if (hash != p->hash)
        draft_note(w->draft, term_component(p->term), p->slot, p->size / term_field(p->term)->size,
                   term_bit(p->term));
    p->hash = hash;
}

void pointers_add_edit(wd *w, struct pointer pointer)
{
    struct pointer *place = &w->pointers.edits[w->pointers.edit_count % EDITS_FOLLOWED];
    if (w->pointers.edit_count++ >= EDITS_FOLLOWED)
        check(w, place);
    pointer.hash = hash_behind(&pointer);
    *place = pointer;
}

void pointers_add_array(wd *w, struct pointer pointer)
{
    pointer.hash = hash_behind(&pointer);
    arrput(w->pointers.arrays, pointer);
}

void pointers_check(wd *w)
{
    for (size_t i = 0; i < MIN(w->pointers.edit_count, EDITS_FOLLOWED); i++)
        check(w, &w->pointers.edits[i]);
    EACH (array, w->pointers.arrays)
        check(w, array);
}
