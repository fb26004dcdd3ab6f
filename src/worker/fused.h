/* What the parts of running row-local systems share. fused.c matches blocks, groups.c plans each
 * run of systems that select the same rows, strips.c lays such a group out and runs it, and
 * streaming.c has the loop for large worlds. */
#pragma once

#include "ecs/relay.h"
#include "worker/worker.h"

/* One block's values flush the first-level cache, so the bookkeeping for this many is done at once.
 */
enum { SWEEP_BLOCKS = 64 };

struct step {
    const struct system *system;
    uint64_t absent; /* A bit for each optional term that these rows lack. */
};

struct group {
    struct step *steps;
    /* The components that it touches, in the order of their chunks, with a bit for each field. */
    struct use {
        const struct component *component;
        uint64_t fields, written;
    } *uses;
    /* The distinct columns; a null field is the entities' ids. */
    struct column {
        const struct field *field;
        char *start, *origin; /* The second is the published one, if a carrier may read it. */
        uint64_t hidden; /* What a canary covers for now. */
        uint64_t bit;
        uint32_t offset, size, lags_offset;
        uint32_t length; /* From `start` to its canary. */
        uint16_t use;
        uint16_t first_user, first_writer, last_writer; /* Calls. */
        bool written, dense;
        bool relayed, carried, in_place; /* In the present block. */
        bool stops; /* There, it passes through scratch a few strips at a time. */
    } *columns;
    /* For each step, the pointers that wd_body describes. */
    char **arrays;
    struct call {
        wd_body *body;
        void *const *end;
        const struct system *system;
        /* It is the first to write its columns, and has no resource or absent term. */
        bool may_carry;
        /* In the present block: that, the relays before and after it, and what it prefetches. */
        bool can_carry;
        uint16_t loads, stores;
        uint32_t bursts;
    } *calls;
    /* The arrays that are columns. */
    struct binding {
        uint16_t call, column;
        uint8_t back; /* From the call's `end`. */
        bool writes;
    } *bindings;
    size_t bytes; /* What it reads of one block. */
    bool sparse; /* One of its columns is. */
};

/* One thread's working state. */
struct lane {
    alignas(64) struct group *groups; /* Those that it has met lately. */
    unsigned member;
    struct step *pending;
    struct mask pending_rows;
    /* The last block's only group, and the shape that gave it, if it had one. */
    struct group *whole;
    uint64_t whole_shape;
    size_t bytes; /* What its systems have read in this run. */
    uint64_t *weights; /* If set, each system is timed into it, by index. */

    char *scratch;
    size_t scratch_size;
    struct chunk_view *views; /* For each block of a sweep and the one after, one for each use. */
    /* What each call loads and then stores. */
    struct leg {
        struct relay relay;
        uint64_t bit;
        uint32_t offset, lags_offset;
        uint16_t use;
        bool stores;
    } *itinerary;
    struct span *spans; /* The columns of the next block. */
    /* The arrays that differ from block to block, and from strip to strip. */
    struct mover {
        char **array;
        char *const *start;
        size_t stride;
    } *movers;
};

/* Blocks in which the same systems match. */
struct sweep {
    const uint16_t *blocks;
    size_t count, later; /* So many more follow them in `blocks`. */
    const struct mask *rows[SWEEP_BLOCKS];
    struct mask own_rows[SWEEP_BLOCKS]; /* For blocks in which the turn has despawned some. */
    /* In each, these are over half of the rows, and the others have none of the components. */
    bool exact;
    bool streaming;
};

/* A sweep, at one of its blocks. */
struct trip {
    wd *w;
    struct lane *lane;
    struct group *group;
    const struct mask *rows;
    uint32_t first, count;
    uint32_t filler; /* The row whose copies fill the holes. */
    bool packed, filled, streaming, guarded;
    bool all_stop; /* Every written column does, so the same canaries serve all of the blocks. */
    const struct chunk_view *views, *next;
    char *spare; /* Room for a whole column. */
};

/* Where the field's values are before the systems run. */
static inline char *source_chunk(const struct chunk_view *view, uint64_t field_bit)
{
    return view->changed & field_bit && !view->unfilled ? view->chunk : (char *)view->published;
}

/* The group of the lane's pending steps. It lasts until the next call. */
struct group *group_find(wd *w, struct lane *lane);
/* Forgets what the lane's groups assumed about resources. */
void groups_refresh(wd *w, struct lane *lane);
void group_run(wd *w, struct lane *lane, struct group *g, const struct sweep *sweep);

/* How many rows go through the systems together, in a world that does not fit the cache. */
size_t stream_rows(void);
/* The first is for each new layout, and the second for each block. */
void stream_plan(const struct trip *t);
void stream_block(const struct trip *t, uint32_t block);
