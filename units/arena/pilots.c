/* A player's entity is a pilot while it is connected. Players say only what they want, and what
 * comes of it is decided here. */
#include <math.h>
#include <worldd.h>

WD_FIELDS(WD_WRITE(float, Position, x), WD_WRITE(float, Position, y), WD_WRITE(float, Velocity, x),
          WD_WRITE(float, Velocity, y), WD_WRITE(WD_STRING(63), Pilot, name),
          WD_WRITE(int32_t, Pilot, kills), WD_WRITE(bool, Pilot, guest), WD_WRITE(float, Gun, heat),
          WD_WRITE(wd_entity, Shot, by), WD_READ(float, Arena, side), WD_READ(float, Steer, x),
          WD_READ(float, Steer, y), WD_READ(float, Fire, angle),
          WD_READ(WD_STRING(63), PlayerConnected, name));

enum { PILOT_SPEED = 18, BULLET_SPEED = 70 };
#define HEAT_A_SHOT 0.08F
#define COOLING_A_SECOND 0.35F

static bool guests;

static void admit_guest(wd *w, const wd_event *login)
{
    if (!guests) {
        wd_refuse(w, login, "this arena takes no guests; ask for a token");
        return;
    }
    wd_entity pilot = wd_spawn(w, "Pilot");
    wd_set(w, pilot, Pilot, guest, true);
    wd_reply(w, login, pilot);
}

static void take_off(wd *w, const wd_event *connected)
{
    wd_entity pilot = connected->target;
    double side = wd_get(w, WD_WORLD, Arena, side);
    wd_add(w, pilot, "Pilot Gun Position Velocity");
    wd_set_text(w, pilot, Pilot, name, *wd_peek(w, connected->id, PlayerConnected, name));
    wd_set(w, pilot, Position, x, (float)(side / 2 + 20 * wd_random(w) - 10));
    wd_set(w, pilot, Position, y, (float)(side / 2 + 20 * wd_random(w) - 10));
}

static void land(wd *w, const wd_event *left)
{
    if (wd_get(w, left->target, Pilot, guest))
        wd_despawn(w, left->target);
    else
        wd_remove(w, left->target, "Position Velocity");
}

static void steer(wd *w, const wd_event *order)
{
    double x = wd_get(w, order->id, Steer, x), y = wd_get(w, order->id, Steer, y);
    double length = fmax(hypot(x, y), 1);
    if (!isfinite(x + y)) {
        wd_refuse(w, order, "that is no direction");
        return;
    }
    wd_set(w, order->target, Velocity, x, (float)(PILOT_SPEED * x / length));
    wd_set(w, order->target, Velocity, y, (float)(PILOT_SPEED * y / length));
}

static void fire(wd *w, const wd_event *order)
{
    float angle = wd_get(w, order->id, Fire, angle), *heat = wd_edit(w, order->target, Gun, heat);
    if (!heat || !isfinite(angle) || !wd_has(w, order->target, "Position")) {
        wd_refuse(w, order, "that shot cannot be fired");
    } else if (*heat + HEAT_A_SHOT > 1) {
        wd_refuse(w, order, "the gun is too hot");
    } else {
        *heat += HEAT_A_SHOT;
        wd_entity bullet = wd_spawn(w, "bullet Shot");
        wd_set(w, bullet, Shot, by, order->target);
        wd_set(w, bullet, Position, x, wd_get(w, order->target, Position, x));
        wd_set(w, bullet, Position, y, wd_get(w, order->target, Position, y));
        wd_set(w, bullet, Velocity, x, BULLET_SPEED * cosf(angle));
        wd_set(w, bullet, Velocity, y, BULLET_SPEED * sinf(angle));
    }
}

static void count_kill(wd *w, const wd_event *kill)
{
    wd_set(w, kill->target, Pilot, kills, wd_get(w, kill->target, Pilot, kills) + 1);
}

WD_SYSTEM(fly, WD_WRITE(float, Gun, heat), WD_WRITE(float, Position, x),
          WD_WRITE(float, Position, y), WD_READ(float, Arena, side))
{
    for (int i = 0; i < rows.count; i++) {
        heat[i] = fmaxf(heat[i] - COOLING_A_SECOND * (float)rows.dt, 0);
        x[i] = fminf(fmaxf(x[i], 0), *side);
        y[i] = fminf(fmaxf(y[i], 0), *side);
    }
}

void wd_provision(wd *w)
{
    guests = wd_config_bool(w, "Guests", false);
    wd_on(w, "PlayerLogin", admit_guest);
    wd_on(w, "PlayerConnected", take_off);
    wd_on(w, "PlayerLeft", land);
    wd_on(w, "Steer", steer);
    wd_on(w, "Fire", fire);
    wd_on(w, "Kill", count_kill);
    wd_each(w, &fly);
}
