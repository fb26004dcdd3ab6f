#include "ecs/arena.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

enum { LINE = 64, PAGE = 4096 };

static int map(struct arena *arena, int fd, uint64_t size, int access, struct error *err)
{
    void *base = arena->base ? mremap(arena->base, arena->mapped, size, MREMAP_MAYMOVE)
                             : mmap(NULL, size, access, MAP_SHARED | MAP_NORESERVE, fd, 0);
    if (base == MAP_FAILED)
        return error_errno(err, "cannot map %s of shared memory (lower MemoryMax= in world.conf)",
                           label_size(size).text);
    /* A core dump would allocate every page that it reads. */
    madvise(base, size, MADV_DONTDUMP);
    arena->base = base;
    arena->mapped = size;
    return 0;
}

int arena_create(struct arena *arena, int fd, uint64_t limit, struct error *err)
{
    *arena = (struct arena){ .fd = fd, .next = LINE };
    return map(arena, fd, limit, PROT_READ | PROT_WRITE, err);
}

int arena_view(struct arena *arena, int fd, uint64_t limit, struct error *err)
{
    *arena = ARENA_CLOSED;
    return map(arena, fd, limit, PROT_READ, err);
}

int arena_follow(struct arena *arena, struct error *err)
{
    struct stat status;
    if (fstat(arena->fd, &status) < 0)
        return error_errno(err, "cannot read a draft");
    uint64_t size = (uint64_t)status.st_size;
    int r = size > arena->mapped ? map(arena, arena->fd, size * 2, PROT_READ, err) : 0;
    if (r >= 0)
        arena->size = size;
    return r;
}

void arena_close(struct arena *arena)
{
    if (arena->base)
        munmap(arena->base, arena->mapped);
    fd_cleanup(&arena->fd);
    EACH (list, arena->free_lists)
        arrfree(list->offsets);
    arrfree(arena->free_lists);
    *arena = ARENA_CLOSED;
}

/* Sparse places take whole pages, so that freeing one returns all of its memory. */
static struct free_list *free_list(struct arena *arena, uint64_t size, bool sparse)
{
    size = round_up(size, sparse ? PAGE : LINE) | sparse;
    EACH (list, arena->free_lists)
        if (list->size == size)
            return list;
    arrput(arena->free_lists, ((struct free_list){ .size = size }));
    return &arrlast(arena->free_lists);
}

uint64_t arena_alloc(struct arena *arena, uint64_t size, bool sparse)
{
    struct free_list *list = free_list(arena, size, sparse);
    if (arrlen(list->offsets))
        return arrpop(list->offsets);

    uint64_t step = sparse ? PAGE : LINE;
    uint64_t offset = round_up(arena->next, step), end = offset + round_up(size, step);
    if (end > arena->mapped)
        return 0;
    if (end > arena->size) {
        /* Reserving turns a shortage into an error here, not a fault at first touch. */
        uint64_t ahead = sparse ? 0 : MIN(arena->size / 8, MIB);
        uint64_t grown = round_up(MIN(end + ahead, arena->mapped), PAGE);
        int r = sparse ? ftruncate(arena->fd, (off_t)grown)
                       : fallocate(arena->fd, 0, (off_t)arena->size, (off_t)(grown - arena->size));
        if (r < 0)
            return 0;
        if (!sparse)
            madvise(arena->base + arena->size, grown - arena->size, MADV_POPULATE_WRITE);
        arena->size = grown;
    }
    arena->next = end;
    return offset;
}

void arena_free(struct arena *arena, uint64_t offset, uint64_t size, bool sparse)
{
    if (sparse)
        fallocate(arena->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
                  (off_t)round_up(size, PAGE));
    struct free_list *list = free_list(arena, size, sparse);
    arrput(list->offsets, offset);
}
