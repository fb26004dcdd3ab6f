/* What fused.c and strips.c share: a group is consecutive row-local systems that select the same
 * rows of a block, laid out so that running it takes a few additions for each strip. */
#pragma once

#include "worker/worker.h"

struct step {
    const struct system *system;
    uint64_t absent; /* A bit for each optional term that these rows lack. */
};

struct group {
    struct step *steps;
    /* The components that it touches, with a bit for each field. */
    struct use {
        const struct component *component;
        uint64_t fields, written;
        char *chunk;
        const char *next; /* The next block's, to prefetch. */
        bool shelved; /* In the last block. */
    } *uses;
    /* The distinct columns; a NULL field is the entities' ids. */
    struct column {
        size_t use;
        const struct field *field;
        bool written;
        char *start;
        uint64_t hidden; /* See guard_set. */
    } *columns;
    /* One of each for every term of every step. */
    int *sources; /* The column, or -1 if the pointer is the same for all rows. */
    char **arrays;
    size_t *strides;
    struct call {
        wd_body *body;
        void *const *end;
        const struct system *system;
    } *calls;
    /* The stretches of each chunk that it reads, and where they are in the next block. */
    struct stretch {
        size_t use, offset, size;
        bool written;
        const char *next;
    } *stretches;
    bool has_ids;
    size_t lines, prefetch_lines; /* Their size in cache lines, in all and for this block. */
};

/* One thread's working state. */
struct lane {
    _Alignas(64) struct group *groups; /* Those that it has met lately. */
    struct step *pending;
    struct mask pending_rows;
    /* The last block's only group, and the shape that gave it, if it had no holes. */
    struct group *whole;
    uint64_t whole_shape;
    size_t lines; /* How many cache lines its systems have read in this run. */
    char *scratch;
    size_t scratch_size;
    uint64_t *weights; /* If set, each system is timed into it, by index. */
};

/* The group of the lane's pending steps. It lasts until the next call. */
struct group *group_find(wd *w, struct lane *lane);
/* `next` is the block to prefetch, or 0. */
void group_run(wd *w, struct lane *lane, struct group *g, const struct mask *rows, uint32_t block, uint32_t next);
/* Forgets what the lane's groups assumed about resources. */
void groups_refresh(wd *w, struct lane *lane);
