#include "turn/protocol.h"

#include <sys/eventfd.h>
#include <sys/mman.h>

constexpr uint64_t FENCE = 0xc2b2ae3d27d4eb4f;

const char *const hook_names[HOOK_COUNT] = { "provision", "populate", "up",    "turn",
                                             "handlers",  "down",     "deinit" };

struct control *control_map(int fd)
{
    void *control =
        mmap(nullptr, sizeof(struct control), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return control == MAP_FAILED ? nullptr : control;
}

void control_unmap(struct control *control)
{
    if (control)
        munmap(control, sizeof *control);
}

void control_order(struct control *control, uint32_t ring, const struct turn_order *order)
{
    control->order = *order;
    atomic_store_explicit(&control->daemon_asleep, false, memory_order_relaxed);
    bell_ring(&control->ordered, ring);
}

bool control_finished(struct control *control, uint32_t ring, bool sleeping)
{
    if (sleeping)
        control->daemon_asleep = true;
    return control->finished == ring;
}

uint32_t control_wait(struct control *control, uint32_t seen, struct turn_order *order)
{
    if (!seen)
        control->fence = FENCE;
    uint32_t ring = bell_wait(&control->ordered, seen, order->spin_nsec);
    *order = control->order;
    return ring;
}

bool control_intact(const struct control *control, uint32_t ring, const struct turn_order *order)
{
    return control->fence == FENCE && control->ordered.rings == ring &&
           !control->ordered.sleepers && control->finished == ring - 1 &&
           memcmp((const char *)&control->order, (const char *)order, sizeof *order) == 0;
}

void control_finish(struct control *control, uint32_t ring, const struct turn_result *result)
{
    control->result = *result;
    control->finished = ring;
    if (control->daemon_asleep || result->outcome != OUTCOME_DONE)
        eventfd_write(FD_DOORBELL, 1);
}
