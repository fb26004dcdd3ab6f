/* Entities on their way into a world, from a file or another world, checked against the schema.
 * One thread at a time. */
#pragma once

#include "ecs/draft.h"

constexpr entity_t NO_ID = UINT64_MAX;

/* One entity, or one line of a file. */
struct incoming {
    entity_t id; /* Or NO_ID for a new entity. */
    uint64_t realm;
    size_t first, end; /* Its values. */
    uint32_t file, line; /* From another world, the second is its place in the group. */
};

/* In `values`, followed by the field's bytes. */
struct incoming_value {
    uint16_t component, field;
};

enum { NO_FIELD = UINT16_MAX };

/* Starts with only `schema` set. */
struct cargo {
    const struct schema *schema;
    char **files;
    struct incoming *lines;
    char *values;
    struct cargo_player {
        entity_t entity;
        char *name;
    } *players;
    uint64_t time_nsec; /* Of the world that it left, when it did. */
    bool timed;
    _Atomic uint64_t bytes_read, bytes;
    _Atomic bool cancelled;
};

void cargo_cleanup(struct cargo *cargo);

/* Appends a field's value, or with a null field the component itself, which must come first. */
int cargo_add(struct cargo *cargo, const struct component *component, const struct field *f,
              msgpack_object value, struct error *err);
/* Adds a line that has the values from line.first on. */
int cargo_end_line(struct cargo *cargo, struct incoming line, struct error *err) MUST_CHECK;

/* What to spawn the line as. */
uint64_t cargo_kind(const struct cargo *cargo, const struct incoming *line);
/* Gives `e` the line's components. Timers and tasks keep the time that they had left. */
void cargo_put(const struct cargo *cargo, const struct incoming *line, struct draft *draft,
               entity_t e, uint64_t now_nsec);

/* import_read.c: reads JSON Lines, or by its name a CSV file, or a folder of those. `name` is for
 * messages. */
int import_read(struct cargo *cargo, const char *path, const char *name, struct error *err)
    MUST_CHECK;

/* Takes the value at *at, and moves past it. *field is null for a component alone. */
static inline char *cargo_next(const struct cargo *cargo, size_t *at,
                               const struct component **component, const struct field **field)
{
    struct incoming_value head;
    memcpy(&head, cargo->values + *at, sizeof head);
    *component = cargo->schema->components[head.component];
    *field = head.field == NO_FIELD ? nullptr : &(*component)->fields[head.field];
    char *value = cargo->values + *at + sizeof head;
    *at += sizeof head + (*field ? (*field)->size : 0);
    return value;
}
