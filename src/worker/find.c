/* Finding entities by a field that has `index`. */
#include "ecs/lookup.h"
#include "worker/worker.h"

size_t hand_over(const entity_t *all, wd_entity *found, size_t most)
{
    if (arrlen(all) && most)
        memcpy(found, all, MIN(arrlenu(all), most) * sizeof *found);
    return arrlenu(all);
}

static struct lookup *lookup_of(wd *w, const wd_term *term)
{
    const struct field *f = term_field(term);
    if (!f->index)
        worker_fail(w, OUTCOME_REFUSED,
                    "wd_find: %s.%s has no index; add `index` after its type in the schema",
                    term->component, f->name);
    return lookup_by_value(&w->indexes, &w->world, w->draft, term_component(term), f);
}

/* Numbers come as int64_t or double whatever their field's type. */
static int store_key(const struct field *f, wd_value value, char *key, struct error *err)
{
    if (value.type == WD_INTEGER && (f->type == TYPE_ENUM || f->type == TYPE_BOOL)) {
        *key = (char)value.integer;
        return value.integer == (uint8_t)value.integer ? 0 : -ERANGE;
    }
    bool natural = value.type == WD_INTEGER && f->type == TYPE_U64;
    return field_store(f, natural ? object_from_uint((uint64_t)value.integer) : value_object(value),
                       key, err);
}

size_t wd_field_find(wd *w, const wd_term *term, wd_value value, wd_entity *found, size_t most)
{
    static entity_t *all;
    static char key[ROW_SIZE_MAX];
    struct error err;
    need_turn(w, "wd_find");
    struct lookup *lookup = lookup_of(w, term);
    const struct field *f = term_field(term);
    int r = store_key(f, value, key, &err);
    if (r == -ERANGE)
        return 0; /* No row can hold it. */
    if (r < 0)
        worker_fail(w, OUTCOME_FAILED, "wd_find: %s.%s: %s", term->component, f->name, err.message);

    ARRAY_CLEAR(all);
    pointers_check(w);
    lookup_refresh(lookup);
    EACH_CANDIDATE (slot, lookup, lookup_value_key(f, key)) {
        entity_t e = world_entity_in(&w->world, slot);
        const char *held = draft_read(w->draft, e, term_component(term), f);
        if (held && values_match(f, held, key))
            arrput(all, e);
    }
    entities_sort(all, most ? arrlenu(all) : 0);
    return hand_over(all, found, most);
}
