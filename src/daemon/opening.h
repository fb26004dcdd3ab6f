/* A save, read into a world of the schema that is on disk now: at boot, for a migration, or for a
 * check. Any one thread; it blocks. */
#pragma once

#include "store/store.h"
#include "unit/catalog.h"

/* Starts as OPENING_EMPTY, and must not move. */
struct opening {
    struct schema schema;
    char *declared; /* As from schema_on_disk. */
    struct schema_report report;
    struct world world;
    struct ledger ledger;
};

#define OPENING_EMPTY ((struct opening){ .world = WORLD_CLOSED })

void opening_cleanup(struct opening *o);

/* What the folder's schema files declare, as text to compare. The caller frees it. */
char *schema_on_disk(struct catalog *catalog);

/* With no catalog, the schema is the saved one. */
int opening_match(struct opening *o, struct store *store, struct catalog *catalog,
                  struct error *err) MUST_CHECK;
int opening_load(struct opening *o, struct store *store, uint64_t memory_max, struct error *err)
    MUST_CHECK;
/* The end of what schema_text gives. */
const char *prefabs_in(const char *schema_text);
/* Backs up into the state folder, under a name that starts with `why`. With `prefabs`, the backup
 * gets the saved definitions in place of the schema files. The caller frees *path. */
int backup_beside(struct store *store, const char *units, const char *state, const char *why,
                  const char *prefabs, char **path, struct error *err) MUST_CHECK;
/* Adds { migrated, losses, backup } to the open map. */
void opening_pack(const struct opening *o, const char *backup, struct pack *p);

/* Address space is reserved for MemoryMax=, so it cannot stay infinite. */
uint64_t memory_limit(uint64_t wanted);
/* Returns a descriptor that holds the state folder's lock. */
int state_lock(const char *folder, struct error *err) MUST_CHECK;
