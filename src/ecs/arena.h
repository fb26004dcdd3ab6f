/* A growing file in memory, from which one process allocates and which others read. Places in it
 * are offsets, and 0 is none. One thread at a time. */
#pragma once

#include "base/error.h"

constexpr uint64_t HUGE_PAGE = 2 * MIB;

struct arena {
    char *base;
    int fd;
    uint64_t mapped, limit; /* Addresses reserved, and how many of them it may allocate. */
    uint64_t size; /* Of the file. */
    uint64_t next, stop; /* The stretch that new places are cut from. */
    uint64_t used;
    uint32_t *extents; /* Bytes in use in each huge page. One with none holds no memory. */
    struct free_list {
        uint64_t size, *offsets;
    } *free_lists;
};

#define ARENA_CLOSED ((struct arena){ .fd = -1 })

/* Takes over `fd`, an empty memfd, and allocates from it up to `limit` bytes. Addresses never
 * move, and those past the end of the file fault. `spare` more addresses follow, for the caller. */
int arena_create(struct arena *arena, int fd, uint64_t limit, uint64_t spare, struct error *err)
    MUST_CHECK;
/* The same for another process's arena, with mmap's `access`. Does not keep `fd`. */
int arena_view(struct arena *arena, int fd, uint64_t limit, uint64_t spare, int access,
               struct error *err) MUST_CHECK;
/* Maps as much of another process's arena as it has by now; `base` may move. */
int arena_follow(struct arena *arena, struct error *err) MUST_CHECK;
void arena_close(struct arena *arena);

/* Returns 0 when the limit is reached or memory is short. The bytes are arbitrary. Pages of a
 * sparse allocation cost nothing until touched; others are reserved now. */
uint64_t arena_alloc(struct arena *arena, uint64_t size, bool sparse);
void arena_free(struct arena *arena, uint64_t offset, uint64_t size, bool sparse);

/* Backs one aligned stretch of a memfd, which is mapped at `address`, with a huge page. Returns
 * false if the kernel cannot. */
bool memory_make_huge(int fd, uint64_t offset, void *address);
void memory_release(int fd, uint64_t offset, uint64_t size);
