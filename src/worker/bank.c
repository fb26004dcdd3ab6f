/* Write access to the bank that a turn fills, and to no other part of the published world.
 *
 * Where the CPU has protection keys, both banks stay mapped, each under its own key, and a register
 * of each thread says which is open. Otherwise the mappings change, which takes microseconds. So
 * they do for a module with threads of its own, whose registers are out of reach. */
#include <sys/mman.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>

#include "base/cpu.h"
#include "worker/worker.h"

void bank_set_up(wd *w)
{
    /* A child would keep its access after the bank is published. */
    madvise(w->banks.base, w->banks.mapped, MADV_DONTFORK);
    for (size_t side = 0; side < COUNT(w->bank_keys); side++)
        w->bank_keys[side] = cpu_simd() == SIMD_BASE ? -1 : pkey_alloc(0, PKEY_DISABLE_ACCESS);
}

char *bank_address(const wd *w, uint64_t offset)
{
    return w->banks.base + (offset - w->world.arena.limit);
}

/* A key of -1 leaves theirs to the pages. */
static void protect(wd *w, uint64_t offset, uint64_t size, int access, int key)
{
    if (size && pkey_mprotect(bank_address(w, offset - offset % HUGE_PAGE),
                              round_up(size, HUGE_PAGE), access, key) < 0)
        worker_fail(w, OUTCOME_FAILED, "cannot protect the published world: %s", strerror(errno));
}

static bool module_has_threads(const wd *w)
{
    struct stat tasks;
    return !__libc_single_threaded &&
           (fstat(w->tasks_fd, &tasks) < 0 || tasks.st_nlink != team_threads(w->team) + 2);
}

static void drop_keys(wd *w)
{
    protect(w, w->keyed.offset, w->keyed.size, PROT_NONE, 0);
    protect(w, w->keyed.other, w->keyed.size, PROT_NONE, 0);
    w->keyed = (struct bank_grant){};
}

static bool is_keyed(const wd *w, struct bank_grant bank)
{
    return w->keyed.size == bank.size &&
           MIN(w->keyed.offset, w->keyed.other) == MIN(bank.offset, bank.other);
}

void bank_follow(const wd *w)
{
    for (size_t side = 0; w->keyed.size && side < COUNT(w->bank_keys); side++) {
        bool open = w->unlocked.size && side == (w->unlocked.offset > w->unlocked.other);
        pkey_set(w->bank_keys[side], open ? 0 : PKEY_DISABLE_ACCESS);
    }
}

void bank_close(wd *w)
{
    if (!w->keyed.size)
        protect(w, w->unlocked.offset, w->unlocked.size, PROT_NONE, -1);
    else if (module_has_threads(w))
        drop_keys(w);
    w->unlocked = (struct bank_grant){};
    bank_follow(w);
}

void bank_open(wd *w, struct bank_grant bank)
{
    if (bank.size && w->bank_keys[1] >= 0 && !is_keyed(w, bank)) {
        drop_keys(w);
        w->keyed = module_has_threads(w) ? w->keyed : bank;
        protect(w, MIN(bank.offset, bank.other), w->keyed.size, PROT_READ | PROT_WRITE,
                w->bank_keys[0]);
        protect(w, MAX(bank.offset, bank.other), w->keyed.size, PROT_READ | PROT_WRITE,
                w->bank_keys[1]);
    }
    if (!w->keyed.size)
        protect(w, bank.offset, bank.size, PROT_READ | PROT_WRITE, -1);
    w->unlocked = bank;
    bank_follow(w);
}
