/* The loads of the benchmark `events`. In each turn, Role= does Count= of something:
 *
 *   send   sends events, which `receive` adds up
 *   sleep  nothing, while that many tasks sleep
 *   wake   runs tasks that sleep for a tick
 *   find   makes 10,000 lookups among that many Spots, by an index
 *   near   the same by a radius */
#include <string.h>
#include <worldd.h>

WD_FIELDS(WD_WRITE(int32_t, Bell, n), WD_WRITE(int32_t, Spot, team), WD_WRITE(float, Spot, x),
          WD_WRITE(float, Spot, y));

enum { WIDTH = 1000, LOOKUPS = 10000 };

static const char *role;
static int64_t count, total;
static wd_space *space;

static bool is(const char *name)
{
    return strcmp(role, name) == 0;
}

static void on_bell(wd *w, const wd_event *event)
{
    total += wd_get(w, event->id, Bell, n);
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
    if (is("send"))
        return;
    wd_on(w, "Bell", on_bell);
    wd_on(w, "Ping", on_ping);
    wd_step(w, "Job.rest", rest);
    wd_step(w, "Job.work", work);
    if (is("near"))
        space = wd_space_new(w, "Spot.x", "Spot.y", 2, NULL);
}

void wd_populate(wd *w)
{
    for (int64_t i = 0; i < count && (is("sleep") || is("wake")); i++)
        wd_start(w, is("sleep") ? "Job.rest" : "Job.work", 0);
    for (int64_t i = 0; i < count && (is("find") || is("near")); i++) {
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
        int64_t pick = (int64_t)wd_random_below(w, (uint64_t)count);
        int64_t row = pick / WIDTH;
        total += space
                     ? wd_in_radius(w, space, (double)(pick % WIDTH), (double)row, 2, found, 16) > 0
                     : wd_find(w, Spot, team, pick, found, 16) > 0;
    }
}
