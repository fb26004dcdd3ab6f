/* A world's folder: its units and schemas. Any thread; reads files. */
#pragma once

#include "schema/schema.h"
#include "unit/unit.h"

enum { UNITS_MAX = 4096 };

/* Starts with `folder` and perhaps `overrides` set, which it does not own. */
struct catalog {
    const char *folder;
    char *const *overrides;
    usec_t read_at; /* For the caller: when it began, on the wall clock. */
    struct unit **units; /* Refused ones too, but no templates. */
    char **problems; /* Errors that belong to no unit. */
};

void catalog_cleanup(struct catalog *catalog);

/* Loads every unit in the folder, and the instances that they or their drop-in folders name. */
int catalog_load(struct catalog *catalog, struct error *err) MUST_CHECK;
/* Returns the unit, after loading it and the instances that it needs, or null if it has no file. */
struct unit *catalog_add(struct catalog *catalog, const char *name);

/* The two passes over *.schema. A file that fails is skipped, and becomes a problem. */
void catalog_load_types(struct catalog *catalog, struct schema *schema);
void catalog_load_prefabs(struct catalog *catalog, struct schema *schema);

/* Refuses the unit if its Writes= or Resources= name what the schema lacks. */
void unit_check_schema(struct unit *u, const struct schema *schema);
/* Adds the components of a list that passed that check. */
void component_set_add_named(struct component_set *set, char *const *names,
                             const struct schema *schema);

/* Whether it has any file that a world would. */
bool folder_is_world(const char *folder);
