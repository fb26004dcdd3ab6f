/* Blocks as blobs: what a save stores. docs/format.md gives the layout.
 *
 * image_take and image_load_* need the world to themselves; the rest is for any thread. */
#pragma once

#include "base/team.h"
#include "ecs/world.h"

/* The component of blobs that hold entities themselves. */
enum { BLOB_SLOTS = UINT16_MAX };

struct blob {
    uint16_t component, block;
    uint32_t size; /* 0 if the block no longer has rows. */
    uint64_t offset;
};

/* A copy of the blocks that changed. Starts as {}; reusing it keeps its memory warm. */
struct image {
    struct blob *blobs;
    char *data;
    size_t size, capacity;
    uint64_t total; /* How many blobs the whole world has. */
};

void image_cleanup(struct image *image);
/* Copies every block whose stamp is after `since`. `team` may be null. */
int image_take(struct image *image, const struct world *w, uint64_t since, struct team *team,
               struct error *err) MUST_CHECK;

/* A checked look into a blob, which must outlive it. */
struct slots_blob {
    struct mask alive;
    uint64_t kind;
    uint32_t generations[BLOCK_ROWS], generation_floor;
};

struct rows_blob {
    struct mask present;
    uint32_t count;
    const char *columns[FIELDS_MAX]; /* `count` values each. */
};

/* Both return false if the blob has the wrong shape. */
bool slots_blob_open(struct slots_blob *blob, const void *data, size_t size);
bool rows_blob_open(struct rows_blob *blob, const struct component *component, const void *data,
                    size_t size);

/* Load all slots before any rows. */
void image_load_slots(struct world *w, uint32_t block, const struct slots_blob *blob,
                      uint64_t stamp);
/* `saved` is the definition that the blob was written with, and sources[i] is the field of it that
 * becomes field i of `component`, or null for a new field. */
int image_load_rows(struct world *w, const struct component *component, uint32_t block,
                    const struct rows_blob *blob, const struct component *saved,
                    const struct field *const *sources, uint64_t stamp, struct error *err)
    MUST_CHECK;
