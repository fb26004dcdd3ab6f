/* Each wave is larger than the last. Enemies come up anywhere, and turrets fire at the nearest. */
#include <math.h>
#include <worldd.h>

WD_FIELDS(WD_WRITE(float, Position, x), WD_WRITE(float, Position, y), WD_WRITE(float, Velocity, x),
          WD_WRITE(float, Velocity, y), WD_WRITE(float, Turret, reload),
          WD_WRITE(float, Arena, side), WD_WRITE(int64_t, Arena, wave),
          WD_WRITE(int64_t, Arena, to_come), WD_WRITE(double, Arena, rest));

enum { AREA_AN_ENEMY = 400, ENEMY_SPEED = 4, TURRET_RANGE = 60, COUNT_MAX = 4000000 };
/* A turret misses by up to this share of the distance. */
#define SCATTER 0.15

static wd_space *enemies;
static int64_t most_enemies, turrets, first_wave;
static double shots_per_second, bullet_speed, rest_seconds;

static double either_way(wd *w, double most)
{
    return (2 * wd_random(w) - 1) * most;
}

static wd_entity spawn_at(wd *w, const char *prefab, double x, double y)
{
    wd_entity e = wd_spawn(w, prefab);
    wd_set(w, e, Position, x, (float)x);
    wd_set(w, e, Position, y, (float)y);
    return e;
}

static wd_entity spawn_anywhere(wd *w, const char *prefab)
{
    double side = wd_get(w, WD_WORLD, Arena, side), x = wd_random(w) * side;
    return spawn_at(w, prefab, x, wd_random(w) * side);
}

static void fire(wd *w, float x, float y, wd_entity enemy)
{
    double east = wd_get(w, enemy, Position, x) - x, north = wd_get(w, enemy, Position, y) - y;
    double miss = either_way(w, SCATTER), length = sqrt(east * east + north * north);
    double scale = length > 0 ? bullet_speed / length : 0;
    wd_entity bullet = spawn_at(w, "bullet", x, y);
    wd_set(w, bullet, Velocity, x, (float)((east - north * miss) * scale));
    wd_set(w, bullet, Velocity, y, (float)((north + east * miss) * scale));
}

WD_PASS(shoot, WD_WRITE(float, Turret, reload), WD_READ(float, Position, x),
        WD_READ(float, Position, y))
{
    for (int i = 0; i < rows.count; i++) {
        wd_entity enemy;
        if ((reload[i] -= (float)rows.dt) > 0)
            continue;
        reload[i] = fmaxf(reload[i] + (float)(1 / shots_per_second), 0);
        if (wd_nearest(w, enemies, x[i], y[i], TURRET_RANGE, &enemy, 1))
            fire(w, x[i], y[i], enemy);
    }
}

static void reinforce(wd *w)
{
    int64_t *to_come = wd_edit(w, WD_WORLD, Arena, to_come), alive = (int64_t)wd_count(w, "enemy");
    double *rest = wd_edit(w, WD_WORLD, Arena, rest);
    if (!alive && *to_come <= 0 && (*rest -= wd_dt(w)) <= 0) {
        *to_come = first_wave * ++*wd_edit(w, WD_WORLD, Arena, wave);
        *rest = rest_seconds;
    }
    for (; *to_come > 0 && alive < most_enemies; --*to_come, alive++) {
        wd_entity enemy = spawn_anywhere(w, "enemy");
        wd_set(w, enemy, Velocity, x, (float)either_way(w, ENEMY_SPEED));
        wd_set(w, enemy, Velocity, y, (float)either_way(w, ENEMY_SPEED));
    }
}

void wd_turn(wd *w)
{
    wd_run(w, &shoot);
    reinforce(w);
}

static int64_t read_count(wd *w, const char *key, int64_t fallback, int64_t most)
{
    int64_t count = wd_config_integer(w, key, fallback);
    if (count < 0 || count > most)
        wd_config_reject(w, key, "it is negative, or too large");
    return count;
}

void wd_provision(wd *w)
{
    most_enemies = read_count(w, "Enemies", 100, COUNT_MAX);
    turrets = read_count(w, "Turrets", 12, COUNT_MAX);
    first_wave = read_count(w, "FirstWave", most_enemies, INT32_MAX);
    bullet_speed = wd_config_number(w, "BulletSpeed", 60);
    if (!(bullet_speed > 0 && bullet_speed < 1e9))
        wd_config_reject(w, "BulletSpeed", "give metres a second, above 0");
    rest_seconds = wd_config_seconds(w, "RestSec", 3);
    if (!((shots_per_second = wd_config_number(w, "ShotsPerSec", 5)) > 0))
        wd_config_reject(w, "ShotsPerSec", "it must be above 0");
    enemies = wd_space_new(w, "Position.x", "Position.y", 32, "Enemy");
}

void wd_populate(wd *w)
{
    wd_set(w, WD_WORLD, Arena, side,
           sqrtf((float)((most_enemies ? most_enemies : 100) * AREA_AN_ENEMY)));
    for (int64_t i = 0; i < turrets; i++) {
        wd_entity turret = spawn_anywhere(w, "turret");
        wd_set(w, turret, Turret, reload, (float)(wd_random(w) / shots_per_second));
    }
}
