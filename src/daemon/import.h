/* What a file to import holds, checked against the schema. import_read runs on any thread. */
#pragma once

#include "ecs/world.h"

#define NO_ID UINT64_MAX

/* One line of a file. */
struct incoming {
    entity_t id; /* Or NO_ID for a new entity. */
    uint64_t realm;
    size_t first, end; /* Its values. */
    uint32_t file, line;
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
    uint64_t time_nsec; /* The world's, when it was exported. */
    bool timed;
    _Atomic uint64_t bytes_read, bytes;
    _Atomic bool cancelled;
};

void cargo_cleanup(struct cargo *cargo);

/* Reads JSON Lines, or by its name a CSV file, or a folder of those. `name` is for messages. */
int import_read(struct cargo *cargo, const char *path, const char *name, struct error *err)
    MUST_CHECK;

/* Takes the value at *at, and moves past it. *field is NULL for a component alone. */
static inline char *cargo_next(const struct cargo *cargo, size_t *at,
                               const struct component **component, const struct field **field)
{
    struct incoming_value head;
    memcpy(&head, cargo->values + *at, sizeof head);
    *component = cargo->schema->components[head.component];
    *field = head.field == NO_FIELD ? NULL : &(*component)->fields[head.field];
    char *value = cargo->values + *at + sizeof head;
    *at += sizeof head + (*field ? (*field)->size : 0);
    return value;
}
