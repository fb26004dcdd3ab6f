/* A bullet hits the first enemy along the stretch that it flew in this tick, however long that is.
 */
#include <worldd.h>

WD_FIELDS(WD_WRITE(int32_t, Health, hp), WD_WRITE(int64_t, Score, hits),
          WD_WRITE(int64_t, Score, kills), WD_READ(wd_entity, Shot, by));

static wd_space *enemies;
static double radius;

static void hit(wd *w, wd_entity bullet, wd_entity enemy)
{
    wd_entity pilot = wd_get(w, bullet, Shot, by);
    wd_despawn(w, bullet);
    *wd_edit(w, WD_WORLD, Score, hits) += 1;
    int32_t *hp = wd_edit(w, enemy, Health, hp);
    if (*hp > 1) {
        --*hp;
    } else {
        wd_despawn(w, enemy);
        *wd_edit(w, WD_WORLD, Score, kills) += 1;
        if (pilot)
            wd_emit(w, "Kill", pilot);
    }
}

WD_PASS(collide, WD_ID(bullet), WD_WITH(Bullet), WD_READ(float, Position, x),
        WD_READ(float, Position, y), WD_READ(float, Velocity, x, vx),
        WD_READ(float, Velocity, y, vy))
{
    for (int i = 0; i < rows.count; i++) {
        wd_entity enemy;
        if (wd_on_segment(w, enemies, x[i] - vx[i] * rows.dt, y[i] - vy[i] * rows.dt, x[i], y[i],
                          radius, &enemy, 1))
            hit(w, bullet[i], enemy);
    }
}

void wd_provision(wd *w)
{
    radius = wd_config_number(w, "EnemyRadius", 0.5);
    if (!(radius > 0 && radius <= 1000))
        wd_config_reject(w, "EnemyRadius", "give metres, above 0 and up to 1000");
    enemies = wd_space_new(w, "Position.x", "Position.y", 8 * radius, "Enemy Health");
    wd_each(w, &collide);
}
