/* For the benchmark `gateway`: walkers on a square whose edges meet. Anyone may log in as one. */
#include <worldd.h>

WD_FIELDS(WD_WRITE(float, Position, x), WD_WRITE(float, Position, y), WD_WRITE(float, Velocity, x),
          WD_WRITE(float, Velocity, y));

static float side;

WD_SYSTEM(walk, WD_WRITE(float, Position, x), WD_WRITE(float, Position, y),
          WD_READ(float, Velocity, x, vx), WD_READ(float, Velocity, y, vy))
{
    for (int i = 0; i < rows.count; i++) {
        float east = x[i] + vx[i] * (float)rows.dt, north = y[i] + vy[i] * (float)rows.dt;
        x[i] = east < 0 ? east + side : east > side ? east - side : east;
        y[i] = north < 0 ? north + side : north > side ? north - side : north;
    }
}

static wd_entity spawn_walker(wd *w)
{
    wd_entity e = wd_spawn(w, "Position Velocity");
    wd_set(w, e, Position, x, (float)wd_random(w) * side);
    wd_set(w, e, Position, y, (float)wd_random(w) * side);
    wd_set(w, e, Velocity, x, (float)wd_random(w) * 10 - 5);
    wd_set(w, e, Velocity, y, (float)wd_random(w) * 10 - 5);
    return e;
}

static void admit(wd *w, const wd_event *login)
{
    wd_reply(w, login, spawn_walker(w));
}

static void turn_round(wd *w, const wd_event *order)
{
    *wd_edit(w, order->target, Velocity, x) *= -1;
    wd_reply(w, order, order->target);
}

void wd_provision(wd *w)
{
    side = (float)wd_config_number(w, "Side", 1);
    wd_on(w, "PlayerLogin", admit);
    wd_on(w, "Turn", turn_round);
    wd_each(w, &walk);
}

void wd_populate(wd *w)
{
    for (int64_t left = wd_config_integer(w, "Walkers", 0); left > 0; left--)
        spawn_walker(w);
}
