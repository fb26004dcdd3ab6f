/* For the benchmark of the bridge: sends what the resource Trade asks for, and times what comes. */
#include <time.h>
#include <worldd.h>

enum { WAITS = 256 };

WD_FIELDS(WD_READ(int32_t, Trade, events), WD_READ(int32_t, Trade, entities),
          WD_READ(int32_t, Trade, every), WD_WRITE(int64_t, Trade, got),
          WD_WRITE(int64_t, Trade, sent), WD_WRITE(int64_t, Trade, disorders),
          WD_WRITE(int64_t[WAITS], Trade, waits), WD_WRITE(int64_t, Offer, number),
          WD_WRITE(int64_t, Offer, at), WD_WRITE(int64_t, Crate, number),
          WD_WRITE(int64_t, Crate, at));

static int64_t now_nsec(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void count(wd *w, int64_t number, int64_t at)
{
    int64_t got = (*wd_edit(w, WD_WORLD, Trade, got))++;
    if (number != got)
        ++*wd_edit(w, WD_WORLD, Trade, disorders);
    if (at)
        (*wd_edit(w, WD_WORLD, Trade, waits))[got % WAITS] = now_nsec() - at;
}

static void on_offer(wd *w, const wd_event *offer)
{
    count(w, wd_get(w, offer->id, Offer, number), wd_get(w, offer->id, Offer, at));
}

static void on_crate(wd *w, const wd_event *came)
{
    count(w, wd_get(w, came->target, Crate, number), wd_get(w, came->target, Crate, at));
    wd_despawn(w, came->target);
}

void wd_provision(wd *w)
{
    wd_on(w, "Offer", on_offer);
    wd_on(w, "EntityArrived", on_crate);
}

void wd_turn(wd *w)
{
    int32_t every = wd_get(w, WD_WORLD, Trade, every);
    if (wd_backlog_full(w, "east") || (every && wd_tick(w) % (uint64_t)every))
        return;
    int64_t at = every ? now_nsec() : 0;
    for (int i = wd_get(w, WD_WORLD, Trade, events); i > 0; i--) {
        wd_entity offer = wd_emit_to(w, "east", "Offer", 0);
        wd_set(w, offer, Offer, number, (*wd_edit(w, WD_WORLD, Trade, sent))++);
        wd_set(w, offer, Offer, at, at);
    }
    for (int i = wd_get(w, WD_WORLD, Trade, entities); i > 0; i--) {
        wd_entity crate = wd_spawn(w, "Crate Place");
        wd_set(w, crate, Crate, number, (*wd_edit(w, WD_WORLD, Trade, sent))++);
        wd_set(w, crate, Crate, at, at);
        wd_send(w, "east", &crate, 1);
    }
}
