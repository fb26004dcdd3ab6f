#include "ecs/arena.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

enum { PAGE = 4096 };

/* An arena smaller than this makes do with small pages. */
constexpr uint64_t SMALL_ARENA = HUGE_PAGE / 4;

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

/* This works even where huge pages are turned off for shared memory, but needs a page to start
 * from. */
bool memory_make_huge(int fd, uint64_t offset, void *address)
{
    if (fallocate(fd, 0, (off_t)(offset + HUGE_PAGE - PAGE), PAGE) < 0)
        return false;
    for (int attempt = 0; attempt < 3; attempt++)
        if (madvise(address, HUGE_PAGE, MADV_COLLAPSE) == 0)
            return true;
    return false;
}

void memory_release(int fd, uint64_t offset, uint64_t size)
{
    fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)size);
}

static int map(struct arena *arena, int fd, uint64_t size, int access, struct error *err)
{
    /* Huge pages need an aligned address. */
    char *space = mmap(nullptr, size + HUGE_PAGE, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    size_t skip = (0 - (uintptr_t)space) % HUGE_PAGE;
    if (space == MAP_FAILED || mmap(space + skip, size, access,
                                    MAP_SHARED | MAP_FIXED | MAP_NORESERVE, fd, 0) == MAP_FAILED)
        return error_errno(err, "cannot map %s of shared memory (lower MemoryMax= in world.conf)",
                           label_size(size).text);
    munmap(space, skip);
    munmap(space + skip + size, HUGE_PAGE - skip);
    if (arena->base)
        munmap(arena->base, arena->mapped);
    arena->base = space + skip;
    arena->mapped = size;
    /* A core dump would allocate every page that it reads. */
    madvise(arena->base, size, MADV_DONTDUMP);
    return 0;
}

int arena_create(struct arena *arena, int fd, uint64_t limit, uint64_t spare, struct error *err)
{
    *arena = (struct arena){ .fd = fd, .limit = limit, .next = CACHE_LINE, .stop = limit };
    return map(arena, fd, limit + spare, PROT_READ | PROT_WRITE, err);
}

int arena_view(struct arena *arena, int fd, uint64_t limit, uint64_t spare, int access,
               struct error *err)
{
    *arena = (struct arena){ .fd = -1, .limit = limit };
    return map(arena, fd, limit + spare, access, err);
}

int arena_follow(struct arena *arena, struct error *err)
{
    struct stat status;
    if (fstat(arena->fd, &status) < 0)
        return error_errno(err, "cannot read a draft");
    uint64_t size = (uint64_t)status.st_size;
    int r =
        size > arena->mapped ? map(arena, arena->fd, round_up(size * 2, PAGE), PROT_READ, err) : 0;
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
    arrfree(arena->extents);
    *arena = ARENA_CLOSED;
}

/* Sparse places take whole pages, so that freeing one returns all of its memory. */
static uint64_t alignment(bool sparse)
{
    return sparse ? PAGE : CACHE_LINE;
}

static struct free_list *free_list(struct arena *arena, uint64_t size, bool sparse)
{
    EACH (list, arena->free_lists)
        if (list->size == (size | sparse))
            return list;
    arrput(arena->free_lists, ((struct free_list){ .size = size | sparse }));
    return &arrlast(arena->free_lists);
}

static bool extend(struct arena *arena, uint64_t size)
{
    if (size > arena->size && ftruncate(arena->fd, (off_t)size) < 0)
        return false;
    arena->size = MAX(arena->size, size);
    while (arrlenu(arena->extents) * HUGE_PAGE < size)
        arrput(arena->extents, 0);
    return true;
}

/* Reserving turns a shortage into an error here, not a fault at first touch. */
static bool reserve(struct arena *arena, uint64_t offset, uint64_t end)
{
    bool small = end <= SMALL_ARENA;
    uint64_t old_size = arena->size;
    if (!extend(arena, round_up(end, small ? 16 * (uint64_t)PAGE : HUGE_PAGE)))
        return false;
    for (uint64_t at = offset / HUGE_PAGE * HUGE_PAGE; at < end; at += HUGE_PAGE) {
        uint64_t stop = MIN(at + HUGE_PAGE, arena->size);
        if (arena->extents[at / HUGE_PAGE] && stop <= old_size)
            continue;
        if ((small || !memory_make_huge(arena->fd, at, arena->base + at)) &&
            fallocate(arena->fd, 0, (off_t)at, (off_t)(stop - at)) < 0)
            return false;
    }
    return true;
}

static void count_use(struct arena *arena, uint64_t offset, uint64_t end, bool taken)
{
    for (uint64_t stop; offset < end; offset = stop) {
        uint32_t *extent = &arena->extents[offset / HUGE_PAGE];
        stop = MIN(end, round_up(offset + 1, HUGE_PAGE));
        *extent += (uint32_t)(taken ? stop - offset : offset - stop);
        arena->used += taken ? stop - offset : offset - stop;
        /* The first and the newest are where a small world comes and goes. */
        if (!*extent && offset >= HUGE_PAGE && (arena->next - 1) / HUGE_PAGE != offset / HUGE_PAGE)
            memory_release(arena->fd, offset / HUGE_PAGE * HUGE_PAGE, HUGE_PAGE);
    }
}

/* Goes on from the first run of empty huge pages that is long enough, whatever they held before. */
static bool recycle(struct arena *arena, uint64_t size)
{
    uint64_t start = PAGE, end = 0;
    for (; end < arena->limit; end += HUGE_PAGE) {
        if (end / HUGE_PAGE >= arrlenu(arena->extents) || !arena->extents[end / HUGE_PAGE])
            continue;
        if (start + size <= end)
            break;
        start = end + HUGE_PAGE;
    }
    if (start + size > MIN(end, arena->limit))
        return false;
    arena->next = start;
    arena->stop = MIN(end, arena->limit);
    EACH (list, arena->free_lists)
        for (ptrdiff_t i = arrlen(list->offsets) - 1; i >= 0; i--)
            if (list->offsets[i] < end &&
                list->offsets[i] + list->size / CACHE_LINE * CACHE_LINE > start)
                arrdelswap(list->offsets, i);
    return true;
}

uint64_t arena_alloc(struct arena *arena, uint64_t size, bool sparse)
{
    size = round_up(size, alignment(sparse));
    struct free_list *list = free_list(arena, size, sparse);
    bool reused = arrlen(list->offsets);
    if (!reused && round_up(arena->next, alignment(sparse)) + size > arena->stop &&
        !recycle(arena, size))
        return 0;
    uint64_t offset = reused ? arrlast(list->offsets) : round_up(arena->next, alignment(sparse));
    if (!(sparse ? extend(arena, offset + size) : reserve(arena, offset, offset + size)))
        return 0;
    if (reused)
        (void)arrpop(list->offsets);
    else
        arena->next = offset + size;
    if (sparse)
        memory_release(arena->fd, offset, size);
    count_use(arena, offset, offset + size, true);
    return offset;
}

void arena_free(struct arena *arena, uint64_t offset, uint64_t size, bool sparse)
{
    size = round_up(size, alignment(sparse));
    if (sparse)
        memory_release(arena->fd, offset, size);
    count_use(arena, offset, offset + size, false);
    struct free_list *list = free_list(arena, size, sparse);
    arrput(list->offsets, offset);
}
