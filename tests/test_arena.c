/* The example world `arena`. */
#include "suite.h"

#define DT (1.0 / 60)

struct body {
    int64_t id;
    float x, y, vx, vy, life;
    int hp;
};

static float real_in(const json_t *row, const char *key)
{
    return (float)json_number_value(json_object_get(row, key));
}

/* In slot order, which is that of a pass. */
static struct body *bodies(const char *table, const char *more)
{
    struct body *all = nullptr;
    size_t i;
    json_t *row, *rows = ctl("sql 'SELECT entity, p.x, p.y, v.x vx, v.y vy, %s FROM %s JOIN "
                             "Position p USING (entity) "
                             "JOIN Velocity v USING (entity) ORDER BY entity %% 16777216'",
                             more, table);
    json_array_foreach(rows, i, row)
        arrput(all, ((struct body){ number_in(row, "entity"), real_in(row, "x"), real_in(row, "y"),
                                    real_in(row, "vx"), real_in(row, "vy"), real_in(row, "life"),
                                    (int)real_in(row, "hp") }));
    return all;
}

/* Whether the enemy is within half a metre of the last stretch of the bullet. */
static bool touches(const struct body *b, const struct body *e, double *along)
{
    double dx = b->vx * DT, dy = b->vy * DT, ex = e->x - (b->x - dx), ey = e->y - (b->y - dy);
    double length = dx * dx + dy * dy, cross = ex * dy - ey * dx;
    *along = ex * dx + ey * dy;
    return *along < 0        ? ex * ex + ey * ey <= 0.25
           : *along > length ? (ex - dx) * (ex - dx) + (ey - dy) * (ey - dy) <= 0.25
                             : cross * cross <= 0.25 * length;
}

static void fly(struct body *b)
{
    b->x += b->vx * (float)DT;
    b->y += b->vy * (float)DT;
}

/* A bullet's hp is 0 while it exists, and an enemy's is above 0. Returns the hits. */
static int tick_by_brute_force(struct body *bullets, struct body *enemies, float side)
{
    int hits = 0;
    EACH (e, enemies) {
        e->vx *= (e->x < 0 && e->vx < 0) || (e->x > side && e->vx > 0) ? -1 : 1;
        e->vy *= (e->y < 0 && e->vy < 0) || (e->y > side && e->vy > 0) ? -1 : 1;
        fly(e);
    }
    EACH (b, bullets) {
        struct body *first = nullptr;
        double least = 0, along;
        b->hp = b->life > 0 ? b->hp : -1;
        b->life -= (float)DT;
        fly(b);
        EACH (e, b->hp ? nullptr : enemies) {
            if (e->hp > 0 && touches(b, e, &along) && (!first || along < least)) {
                first = e;
                least = along;
            }
        }
        if (first) {
            first->hp--;
            b->hp = -1;
            hits++;
        }
    }
    return hits;
}

static void assert_survivors(const struct body *expected, int least_hp, const struct body *got)
{
    ptrdiff_t count = 0;
    EACH (body, expected) {
        if (body->hp < least_hp)
            continue;
        ck_assert_int_lt(count, arrlen(got));
        ck_assert_int_eq(got[count].id, body->id);
        ck_assert_int_eq(got[count].hp, body->hp);
        ck_assert(got[count++].x == body->x);
    }
    ck_assert_int_eq(count, arrlen(got));
}

/* The second flies 50 metres in a tick. */
static const int bullet_speeds[] = { 60, 3000 };

START_TEST(hits_equal_those_of_brute_force)
{
    must("svcctl init w --example arena");
    int pid = world_start(
        "--paused --set waves.Enemies=1500 --set waves.FirstWave=100000 --set waves.Turrets=1500 "
        "--set waves.BulletSpeed=%d",
        bullet_speeds[_i]);
    must("svcctl step 130 && svcctl stop waves");
    struct body *bullets = bodies("Bullet", "life"), *enemies = bodies("Health", "hp");
    int64_t hits = query_number("SELECT hits FROM Score"), before = hits;
    float side = (float)json_number_value(query("SELECT side FROM Arena"));
    for (int tick = 0; tick < 15; tick++)
        hits += tick_by_brute_force(bullets, enemies, side);
    must("svcctl step 15");
    ck_assert_int_gt(hits, before + 50);
    ck_assert_int_eq(query_number("SELECT hits FROM Score"), hits);
    assert_survivors(bullets, 0, bodies("Bullet", "life"));
    assert_survivors(enemies, 1, bodies("Health", "hp"));
    must("svcctl step 110");
    ck_assert_int_eq(query_number("SELECT count(*) FROM Bullet"), 0);
    world_stop(pid);
}
END_TEST

START_TEST(a_bullet_hits_only_the_first_enemy_however_fast_it_is)
{
    must("svcctl init w --example arena");
    int pid = world_start("--paused --set waves.AutoStart=no");
    must("for x in 150 50 100; do svcctl spawn --prefab enemy Position.x=$x Position.y=9; done && "
         "svcctl spawn --prefab bullet --count 4 Position.y=9 Velocity.x=1e6 && svcctl step");
    ck_assert_str_eq(
        must("svcctl sql --csv 'SELECT x, hp FROM Position JOIN Health USING (entity)'"),
        "x,hp\n150,3\n100,2\n");
    ck_assert_int_eq(query_number("SELECT count(*) FROM Bullet"), 0);
    world_stop(pid);
}
END_TEST

START_TEST(a_wave_ends_and_a_larger_one_comes)
{
    must("svcctl init w --example arena && worldd --units w --ticks 3000 --set waves.FirstWave=3 "
         "--set waves.Turrets=100");
    json_t *row = json_array_get(ctl("sql --state w/state 'SELECT wave, to_come + kills + (SELECT "
                                     "count(*) FROM Enemy) enemies FROM Arena, Score'"),
                                 0);
    int64_t wave = number_in(row, "wave");
    ck_assert_int_gt(wave, 2);
    ck_assert_int_eq(number_in(row, "enemies"), 3 * wave * (wave + 1) / 2);
}
END_TEST

static const char *const worlds[][2] = {
    { "arena", "--ticks 200 --set waves.Enemies=3000 --set waves.Turrets=6000" },
    { "village", "--ticks 900 --set colony.Hamlets=250" },
};

START_TEST(a_world_has_one_hash_on_any_number_of_threads)
{
    const char *first = nullptr;
    must("svcctl init w --example %s", worlds[_i][0]);
    for (int threads = 1; threads <= 4; threads *= 2) {
        must("rm -rf w/state && worldd --units w --seed 1 --threads %d %s", threads, worlds[_i][1]);
        const char *hash = text_in(ctl("hash --state w/state"), "hash");
        first = first ? first : hash;
        ck_assert_str_eq(hash, first);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(tests, hits_equal_those_of_brute_force, bullet_speeds);
    tcase_add_test(tests, a_bullet_hits_only_the_first_enemy_however_fast_it_is);
    tcase_add_test(tests, a_wave_ends_and_a_larger_one_comes);
    ADD_ROWS(tests, a_world_has_one_hash_on_any_number_of_threads, worlds);
}
