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
    } *uses;
    /* The distinct columns; a NULL field is the entities' ids. */
    struct column {
        size_t use;
        const struct field *field;
        bool written;
        char *start;
        uint64_t beyond; /* What lay just past the rows before the systems ran. */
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
    /* The stretches of each chunk to prefetch for the next block. */
    struct stretch {
        size_t use, offset, size;
        const char *next;
    } *stretches;
};

/* One thread's working state. */
struct lane {
    _Alignas(64) struct group *groups; /* Those that it has met lately. */
    struct step *pending;
    struct mask pending_rows;
    char *scratch;
    size_t scratch_size;
    uint64_t *weights; /* If set, each system is timed into it, by index. */
};

/* Runs the lane's pending steps on `rows` of `block`. `next` is the block to prefetch, or 0. */
void strips_run(wd *w, struct lane *lane, const struct mask *rows, uint32_t block, uint32_t next);
/* Forgets what the lane's groups assumed about resources. */
void strips_refresh(wd *w, struct lane *lane);
