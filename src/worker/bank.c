/* Write access to the bank that a turn fills, and to no other part of the published world.
 *
 * Where the CPU has protection keys, both banks stay mapped, each under its own key, and a register
 * of each thread says which is open. Otherwise the mappings change, which takes microseconds. So
 * they do for a module with threads of its own, whose registers are out of reach. */
#include <sys/mman.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>

#include "worker/worker.h"

void bank_take_keys(wd *w)
{
    for (size_t side = 0; side < COUNT(w->bank_keys); side++)
        w->bank_keys[side] = pkey_alloc(0, PKEY_DISABLE_ACCESS);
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

/* Opening what had no access at all needs no TLB flush, so this costs other cores only one. */
static void map_bank(wd *w, struct bank_grant bank)
{
    if (w->unlocked.size == bank.size && w->unlocked.offset == bank.offset)
        return;
    protect(w, w->unlocked.offset, w->unlocked.size, PROT_NONE, -1);
    protect(w, bank.offset, bank.size, PROT_READ | PROT_WRITE, -1);
    w->unlocked = bank;
}

void bank_close(wd *w)
{
    if (!w->keyed.size)
        map_bank(w, (struct bank_grant){});
    w->unlocked = (struct bank_grant){};
    bank_follow(w);
}

void bank_open(wd *w, struct bank_grant bank)
{
    if (!bank.size) {
        bank_close(w);
        return;
    }
    if (w->bank_keys[1] >= 0 && !is_keyed(w, bank)) {
        bank_close(w);
        drop_keys(w);
        w->keyed = module_has_threads(w) ? w->keyed : bank;
        protect(w, MIN(bank.offset, bank.other), w->keyed.size, PROT_READ | PROT_WRITE,
                w->bank_keys[0]);
        protect(w, MAX(bank.offset, bank.other), w->keyed.size, PROT_READ | PROT_WRITE,
                w->bank_keys[1]);
    }
    if (!w->keyed.size)
        map_bank(w, bank);
    w->unlocked = bank;
    bank_follow(w);
}

struct finishing {
    wd *w;
    const struct turn_result *result;
};

/* Part 1 readies the bank that the next turn is likely to get. */
static void finish_parts(void *context, size_t first, size_t end, unsigned member)
{
    const struct finishing *f = context;
    struct bank_grant next = f->w->rights.bank;
    (void)member;
    next.offset = f->result->changes.flip == FLIP_NONE ? next.offset : next.other;
    if (first == 0)
        control_finish(f->w->control, f->w->ring, f->result);
    if (end == 2)
        map_bank(f->w, next);
}

/* The bank must be closed before the module runs again. Unless that has threads of its own,
 * mappings can change while the daemon wakes and commits. */
void bank_finish_turn(wd *w, const struct turn_result *result)
{
    bool threads = (w->rights.bank.size || w->keyed.size) && module_has_threads(w);
    if (w->rights.bank.size && w->bank_keys[1] < 0 && !threads) {
        team_run(w->shared ? w->team : nullptr, finish_parts, &(struct finishing){ w, result }, 2,
                 1);
        return;
    }
    bank_close(w);
    if (threads)
        drop_keys(w);
    control_finish(w->control, w->ring, result);
}
