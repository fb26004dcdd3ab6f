/* Finds a component's rows by a key that is worked out from their fields. A lookup is derived from
 * the world and lives in one process, so it is neither saved nor rolled back. One thread.
 *
 * It keeps only hashes, so it yields candidates: callers compare the real values. */
#pragma once

#include "ecs/draft.h"

struct lookup;

/* The key of a row, or 0 to leave the row out. `values` are its fields, as in `struct lookup_rule`.
 */
typedef uint64_t lookup_key(const void *context, const char *const *values);

struct lookup_rule {
    const struct component *component;
    const struct field *fields[2]; /* The second may be null. */
    lookup_key *key;
    const void *context;
    bool fixed; /* A row's key never changes, and it has the component from spawn to despawn. */
    /* A growable array of components that its rows must have too. It needs a draft. */
    const struct component **with;
};

/* With a draft it follows that draft's changes too; otherwise only the published world. */
struct lookup *lookup_new(const struct world *w, struct draft *d, const struct lookup_rule *rule);
void lookup_free(struct lookup *l);
/* The rule for a fixed entity field, which leaves out the rows in which that is 0. */
struct lookup_rule lookup_rule_by_entity(const struct component *component, int field);
/* The rule for any field, the key of a value under it, and whether two values count as the same. */
uint64_t lookup_value_key(const struct field *f, const char *value);
bool values_match(const struct field *f, const char *a, const char *b);

struct mask lookup_rows(const struct draft *d, const struct lookup_rule *rule, uint32_t block);
/* The first block from `block` on in which rows of the rule may have changed after a stamp, or
 * BLOCKS. */
uint32_t lookup_next_changed(const struct world *w, const struct lookup_rule *rule, uint64_t since,
                             uint32_t block);
/* Whether the note may add or remove rows of the rule, or change their keys. */
bool lookup_note_matters(const struct draft *d, const struct lookup_rule *rule,
                         const struct note *note);

/* Catches up with what has changed. Call it before the two below. */
void lookup_refresh(struct lookup *l);
/* Slots, in no particular order; 0 ends them. */
uint32_t lookup_first(const struct lookup *l, uint64_t key);
uint32_t lookup_next(const struct lookup *l, uint32_t slot);
size_t lookup_size(const struct lookup *l);

#define EACH_CANDIDATE(slot, l, key) \
    for (uint32_t(slot) = lookup_first(l, key); (slot); (slot) = lookup_next(l, slot))

/* Appends, in slot order, the entities whose field is `e`, by a rule from lookup_rule_by_entity. */
void lookup_entities(struct lookup *l, entity_t e, entity_t **found);
void entities_sort(entity_t *entities, size_t count);

struct field_index {
    const struct field *field;
    struct lookup *lookup;
};

/* The lookup by a field's value from a growable array, to which it is added if need be. */
struct lookup *lookup_by_value(struct field_index **all, const struct world *w, struct draft *d,
                               const struct component *component, const struct field *f);
