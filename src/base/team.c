#include "base/team.h"

#include <pthread.h>
#include <sched.h>

#include "base/bell.h"
#include "base/clock.h"

enum { OPEN = 1 << 30 };
/* Pieces shrink as a share runs out, so that they are few and yet all members end together. */
enum { PIECES_LEFT = 3 };
/* Taking over work moves its data to another cache, and back next time, so a member that is done
 * gives those that are at work this long to finish. */
constexpr uint64_t PATIENCE_NSEC = 40 * NSEC_PER_USEC;

struct member {
    alignas(64) _Atomic size_t next;
    size_t start, end;
    struct team *team;
    pthread_t thread;
};

struct team {
    struct member members[TEAM_MAX];
    unsigned size, started;
    void (*on_start)(void);
    struct bell bell;
    _Atomic uint64_t spin_nsec;
    /* OPEN while helpers may join, plus the number that have. The owner waits only for those, so
     * a helper that wakes late delays nobody. */
    _Atomic unsigned gate;
    _Atomic bool quitting;
    team_job *job;
    void *context;
    size_t grain;
};

static void work(struct team *team, unsigned self)
{
    uint64_t patient_until = 0;
    for (unsigned i = 0; i < team->size; i++) {
        struct member *share = &team->members[(self + i) % team->size];
        if (i == 1)
            patient_until = clock_nsec() + PATIENCE_NSEC;
        for (size_t next; i && (next = share->next) > share->start && next < share->end &&
                          clock_nsec() < patient_until;)
            continue;
        for (size_t first; (first = share->next) < share->end;) {
            size_t size = MAX(team->grain, (share->end - first) / PIECES_LEFT);
            if (atomic_compare_exchange_weak(&share->next, &first, first + size))
                team->job(team->context, first, MIN(first + size, share->end), self);
        }
    }
}

static bool join(struct team *team)
{
    unsigned gate = team->gate;
    while (gate & OPEN)
        if (atomic_compare_exchange_weak(&team->gate, &gate, gate + 1))
            return true;
    return false;
}

static void *help(void *argument)
{
    struct member *member = argument;
    struct team *team = member->team;
    if (team->on_start)
        team->on_start();
    for (uint32_t seen = 0; !team->quitting;) {
        seen = bell_wait(&team->bell, seen, team->spin_nsec);
        if (join(team)) {
            work(team, (unsigned)(member - team->members));
            team->gate--;
        }
    }
    return nullptr;
}

struct team *team_new(unsigned size, void (*on_start)(void))
{
    struct team *team = aligned_alloc(alignof(struct team), sizeof *team);
    if (team)
        *team = (struct team){ .size = size, .started = 1, .on_start = on_start };
    return team;
}

void team_free(struct team *team)
{
    if (!team)
        return;
    team->quitting = true;
    bell_ring(&team->bell, team->bell.rings + 1);
    for (unsigned i = 1; i < team->started; i++)
        pthread_join(team->members[i].thread, nullptr);
    free(team);
}

unsigned team_threads(const struct team *team)
{
    return team ? team->started : 1;
}

void team_set_policy(struct team *team, int policy)
{
    for (unsigned i = 0; i < team_threads(team); i++)
        pthread_setschedparam(i ? team->members[i].thread : pthread_self(), policy,
                              &(struct sched_param){});
}

void team_set_spin(struct team *team, uint64_t nsec)
{
    if (team)
        atomic_store_explicit(&team->spin_nsec, nsec, memory_order_relaxed);
}

/* The share of a helper that cannot start falls to the others. */
static void start_helpers(struct team *team)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, MIB);
    for (; team->started < team->size; team->started++) {
        struct member *member = &team->members[team->started];
        member->team = team;
        if (pthread_create(&member->thread, &attributes, help, member) != 0)
            break;
    }
    pthread_attr_destroy(&attributes);
}

void team_run(struct team *team, team_job *job, void *context, size_t count, size_t grain)
{
    if (!team || team->size == 1 || count / 2 < grain) {
        job(context, 0, count, 0);
        return;
    }
    if (team->started < team->size)
        start_helpers(team);
    team->job = job;
    team->context = context;
    team->grain = grain;
    for (unsigned i = 0; i < team->size; i++) {
        team->members[i].next = team->members[i].start = team_share(count, i, team->size);
        team->members[i].end = team_share(count, i + 1, team->size);
    }
    team->gate = OPEN;
    bell_ring(&team->bell, team->bell.rings + 1);
    work(team, 0);
    team->gate -= OPEN;
    while (team->gate)
        sched_yield();
}

unsigned team_cores(void)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) < 0)
        return 1;
    return (unsigned)MIN(CPU_COUNT(&cores), TEAM_MAX);
}
