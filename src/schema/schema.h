/* What a world can hold: components, resources, events and prefabs. A schema is built by one
 * thread and may then be read by any. Names match in any letter case, as they do in SQL. */
#pragma once

#include "schema/field.h"

enum {
    COMPONENTS_MAX = 1024,
    FIELDS_MAX = 64,
    PAYLOAD_FIELDS_MAX = 48, /* For the sorts that have hidden fields too. */
    NAME_SIZE_MAX = 63,
    ROW_SIZE_MAX = 64 * 1024,
    RESOURCE_SIZE_MAX = 1024 * 1024,
    /* A chunk holds one component's fields for one block of rows, column after column. */
    BLOCK_ROWS = 1024,
    /* Follows each column. It keeps columns out of each other's cache sets, and gives room for
     * the canary that catches overruns. */
    COLUMN_GAP = 64,
};

/* Every sort is a table of rows, and is called a component here. builtin.h has the last. */
enum sort { SORT_COMPONENT, SORT_RESOURCE, SORT_EVENT, SORT_SIGNAL, SORT_TASK, SORT_HELD };
enum visibility { VISIBLE_NONE, VISIBLE_OWNER, VISIBLE_ALL };

extern const char *const sort_names[SORT_HELD + 1];

struct component {
    char *name, *was;
    char *origin; /* "file:line" */
    enum sort sort;
    enum visibility visible;
    bool transient, client;
    unsigned id; /* Its place in the schema. */
    struct field *fields;
    uint32_t row_size, chunk_size;
    uint64_t all_fields, checked_fields; /* A bit per field. */
    uint64_t name_hash;
    uint32_t packed_size; /* Of an event's payload, with these defaults. */
    char *packed_initial;
};

/* Gives an entity a component if it lacks it, and then sets `field`, unless that is null. */
struct assignment {
    const struct component *component;
    const struct field *field;
    char *value;
};

struct prefab {
    char *name, *origin;
    struct assignment *assignments;
};

/* Starts as {}. */
struct schema {
    struct component **components;
    struct prefab *prefabs;
};

struct component_set {
    uint64_t bits[COMPONENTS_MAX / 64];
};

void schema_cleanup(struct schema *schema);

/* Reading takes two passes over each file, so that prefabs can name any file's components. A pass
 * that fails adds nothing. */
int schema_parse_types(struct schema *schema, const char *path, const char *text, size_t size,
                       struct error *err) MUST_CHECK;
/* For text that worldd wrote, which spells out hidden fields and tables. */
int schema_parse_stored(struct schema *schema, const char *path, const char *text, size_t size,
                        struct error *err) MUST_CHECK;
int schema_parse_prefabs(struct schema *schema, const char *path, const char *text, size_t size,
                         struct error *err) MUST_CHECK;

/* Text that parses back to the same definitions, in the same order; a component's is stored text.
 * The caller frees it. */
char *schema_text(const struct schema *schema, bool stored);
char *component_text(const struct component *component);
/* The types that a user's file would declare. */
char *schema_text_declared(const struct schema *schema);

/* Lookups return null if there is no such name, and then say so in `err` unless it is null. With
 * `err`, the name is a user's, and hidden fields are not found. */
struct component *schema_component(const struct schema *schema, const char *name,
                                   struct error *err);
const struct prefab *schema_prefab(const struct schema *schema, const char *name,
                                   struct error *err);
const struct field *component_field(const struct component *component, const char *name,
                                    struct error *err);
/* By a name such as "Position.x". */
const struct field *schema_field(const struct schema *schema, const char *path,
                                 const struct component **component, struct error *err);

/* Lays out a component whose fields are complete, and gives it to the schema. */
void schema_adopt(struct schema *schema, struct component *component);

/* Appends to a growable array of assignments. `field` may be null, and then `value` is unused. */
int assignments_add(struct assignment **assignments, const struct schema *schema,
                    const char *component, const char *field, msgpack_object value,
                    struct error *err) MUST_CHECK;
void assignments_extend(struct assignment **assignments, const struct assignment *more);
void assignments_cleanup(struct assignment **assignments);

static inline bool is_queue(const struct component *component)
{
    return component->sort == SORT_EVENT || component->sort == SORT_SIGNAL;
}

/* Its rows are entities that belong to one service, and that queries do not see. */
static inline bool is_private(const struct component *component)
{
    return component->sort == SORT_TASK || component->sort == SORT_HELD;
}

/* A private row that goes when its owner is despawned. */
static inline bool has_owner(const struct component *component)
{
    return is_private(component) && component->fields && field_hidden(component->fields);
}

static inline bool is_internal(const struct component *component)
{
    return component->sort == SORT_HELD || strncmp(component->name, "worldd_", 7) == 0;
}

static inline uint32_t component_rows(const struct component *component)
{
    return component->sort == SORT_RESOURCE ? 1 : BLOCK_ROWS;
}

static inline uint64_t component_field_bit(const struct component *component, const struct field *f)
{
    return (uint64_t)1 << (f - component->fields);
}

static inline void component_set_add(struct component_set *set, unsigned id)
{
    set->bits[id / 64] |= (uint64_t)1 << id % 64;
}

static inline bool component_set_has(const struct component_set *set, unsigned id)
{
    return set->bits[id / 64] >> id % 64 & 1;
}

static inline void component_set_join(struct component_set *set, const struct component_set *more)
{
    for (size_t i = 0; i < COUNT(set->bits); i++)
        set->bits[i] |= more->bits[i];
}

static inline bool component_sets_meet(const struct component_set *a, const struct component_set *b)
{
    uint64_t common = 0;
    for (size_t i = 0; i < COUNT(a->bits); i++)
        common |= a->bits[i] & b->bits[i];
    return common;
}
