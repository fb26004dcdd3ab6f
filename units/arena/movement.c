/* Bullets fly straight until their life is over. Enemies turn back at the walls. */
#include <math.h>
#include <worldd.h>

WD_PASS(expire, WD_ID(bullet), WD_READ(float, Bullet, life))
{
    for (int i = 0; i < rows.count; i++)
        if (!(life[i] > 0))
            wd_despawn(w, bullet[i]);
}

WD_SYSTEM(age, WD_WRITE(float, Bullet, life))
{
    for (int i = 0; i < rows.count; i++)
        life[i] -= (float)rows.dt;
}

WD_SYSTEM(turn_back, WD_WITH(Enemy), WD_WRITE(float, Velocity, x, vx),
          WD_WRITE(float, Velocity, y, vy), WD_READ(float, Position, x),
          WD_READ(float, Position, y), WD_READ(float, Arena, side))
{
    for (int i = 0; i < rows.count; i++) {
        vx[i] = x[i] < 0 ? fabsf(vx[i]) : x[i] > *side ? -fabsf(vx[i]) : vx[i];
        vy[i] = y[i] < 0 ? fabsf(vy[i]) : y[i] > *side ? -fabsf(vy[i]) : vy[i];
    }
}

WD_SYSTEM(move, WD_WRITE(float, Position, x), WD_WRITE(float, Position, y),
          WD_READ(float, Velocity, x, vx), WD_READ(float, Velocity, y, vy))
{
    for (int i = 0; i < rows.count; i++) {
        x[i] += vx[i] * (float)rows.dt;
        y[i] += vy[i] * (float)rows.dt;
    }
}

/* A bullet expires at the start of the tick after its last, so that its last stretch can hit. */
void wd_provision(wd *w)
{
    wd_each(w, &expire);
    wd_each(w, &age);
    wd_each(w, &turn_back);
    wd_each(w, &move);
}
