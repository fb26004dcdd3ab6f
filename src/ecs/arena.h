/* A growing file in memory, from which one process allocates and which others read. Places in it
 * are offsets, and 0 is none. One thread at a time. */
#pragma once

#include "base/error.h"

struct arena {
    char *base;
    int fd;
    uint64_t mapped, size; /* Addresses reserved, and how many of them the file backs. */
    uint64_t next;
    struct free_list {
        uint64_t size, *offsets;
    } *free_lists;
};

#define ARENA_CLOSED ((struct arena){ .fd = -1 })

/* Takes over `fd`, an empty memfd, and allocates from it up to `limit` bytes. Addresses never
 * move, and those past the end of the file fault. */
int arena_create(struct arena *arena, int fd, uint64_t limit, struct error *err) MUST_CHECK;
/* Maps another process's arena read-only, for up to `limit` bytes. Does not keep `fd`. */
int arena_view(struct arena *arena, int fd, uint64_t limit, struct error *err) MUST_CHECK;
/* Maps as much of another process's arena as it has by now; `base` may move. */
int arena_follow(struct arena *arena, struct error *err) MUST_CHECK;
void arena_close(struct arena *arena);

/* Returns 0 when the limit is reached or memory is short. The bytes are arbitrary. Pages of a
 * sparse allocation cost nothing until touched; others are reserved now. */
uint64_t arena_alloc(struct arena *arena, uint64_t size, bool sparse);
void arena_free(struct arena *arena, uint64_t offset, uint64_t size, bool sparse);
