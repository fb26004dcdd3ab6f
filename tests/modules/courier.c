/* The loads of the benchmark `events`. In each turn, Role= does Count= of something:
 *
 *   send     sends events, which `receive` adds up
 *   signal   the same with signals, each to another entity
 *   sleep    nothing, while that many tasks sleep; `heavy` tasks have more fields
 *   wake     runs tasks that sleep for a tick
 *   ring     handles timers that repeat each tick
 *   find     makes 10,000 lookups among that many Spots, by an index
 *   near     the same by a radius
 *
 * With Order=random, lookups are of random Spots, and otherwise of each in turn. */
#include <string.h>
#include <worldd.h>

WD_FIELDS(WD_WRITE(int32_t, Bell, n), WD_WRITE(int32_t, Poke, n), WD_WRITE(int32_t, Spot, team),
          WD_WRITE(float, Spot, x), WD_WRITE(float, Spot, y));

enum { WIDTH = 1000, LOOKUPS = 10000 };

static const char *role;
static int64_t count, total;
static wd_space *space;
static bool at_random;

static bool is(const char *name)
{
    return strcmp(role, name) == 0;
}

static void on_bell(wd *w, const wd_event *event)
{
    total += wd_get(w, event->id, Bell, n);
}

static void on_poke(wd *w, const wd_event *event)
{
    total += wd_get(w, event->id, Poke, n);
}

WD_PASS(poke, WD_ID(id), WD_WITH(Spot))
{
    for (int i = 0; i < rows.count; i++)
        wd_set(w, wd_signal(w, "Poke", id[i], "left"), Poke, n, 1);
}

static void on_ping(wd *w, const wd_event *event)
{
    wd_reply(w, event, total);
}

static wd_next rest(wd *w, const wd_task *task)
{
    wd_sleep(w, 1e6 + (double)(task->id % 1000));
    return wd_first("rest");
}

static wd_next work(wd *w, const wd_task *task)
{
    total += task->fired < 0;
    wd_sleep(w, wd_dt(w));
    return wd_first("work");
}

void wd_provision(wd *w)
{
    role = wd_config_text(w, "Role", "");
    count = wd_config_integer(w, "Count", 0);
    at_random = strcmp(wd_config_text(w, "Order", ""), "random") == 0;
    if (is("signal"))
        wd_each(w, &poke);
    if (is("send") || is("signal"))
        return;
    wd_on(w, "Poke", on_poke);
    wd_step(w, "Heavy.rest", rest);
    wd_on(w, "Bell", on_bell);
    wd_on(w, "Ping", on_ping);
    wd_step(w, "Job.rest", rest);
    wd_step(w, "Job.work", work);
    if (is("near"))
        space = wd_space_new(w, "Spot.x", "Spot.y", 2, nullptr);
}

void wd_populate(wd *w)
{
    const char *step = is("sleep") ? "Job.rest" : is("wake") ? "Job.work" : "Heavy.rest";
    for (int64_t i = 0; i < count && (is("sleep") || is("wake") || is("heavy")); i++)
        wd_start(w, step, 0);
    for (int64_t i = 0; i < count && is("ring"); i++)
        wd_set(w, wd_timer(w, "Bell", 0, wd_dt(w), wd_dt(w)), Bell, n, 1);
    for (int64_t i = 0; i < count && (is("find") || is("near") || is("signal")); i++) {
        wd_entity spot = wd_spawn(w, "Spot");
        int64_t row = i / WIDTH;
        wd_set(w, spot, Spot, team, (int32_t)i);
        wd_set(w, spot, Spot, x, (float)(i % WIDTH));
        wd_set(w, spot, Spot, y, (float)row);
    }
}

void wd_turn(wd *w)
{
    int64_t sends = is("send") ? count : 0, finds = space || is("find") ? LOOKUPS : 0;
    wd_entity found[16];
    for (int64_t i = 0; i < sends; i++)
        wd_set(w, wd_emit(w, "Bell", 0), Bell, n, 1);
    for (int64_t i = 0; i < finds; i++) {
        int64_t pick = at_random ? (int64_t)wd_random_below(w, (uint64_t)count) : total % count;
        int64_t row = pick / WIDTH;
        total += space
                     ? wd_in_radius(w, space, (double)(pick % WIDTH), (double)row, 2, found, 16) > 0
                     : wd_find(w, Spot, team, pick, found, 16) > 0;
    }
}
