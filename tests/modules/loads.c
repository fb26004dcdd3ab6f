/* The loads of the benchmark `engine`, on Count= entities. tests/bench/loads-baseline.c describes
 * the first four. In each turn, Role= does this:
 *
 *   mixed, rare, random, churn
 *   cycle   one of: spawn all, get at random, add to each, remove from each, despawn all
 *   alive   checks each id
 *   few     changes the same ten, which lie all over the world
 *   any     changes ten others
 *   holes   despawns a tenth of the swarm, and spawns into those holes in every other turn */
#include "loads.h"

#include <stdlib.h>
#include <string.h>
#include <worldd.h>

WD_FIELDS(WD_WRITE(float, Place, x), WD_WRITE(int32_t, Life, left),
          WD_WRITE(wd_entity, Foe, target), WD_WRITE(int64_t, Sum, value));

static const char *role;
static uint32_t count;
static wd_entity *ids;
static int64_t sum;

static bool is(const char *name)
{
    return strcmp(role, name) == 0;
}

WD_SYSTEM(move, WD_WRITE(float, Place, x), WD_WRITE(float, Place, y), WD_READ(float, Pace, x, vx),
          WD_READ(float, Pace, y, vy))
{
    for (int i = 0; i < rows.count; i++) {
        x[i] += vx[i];
        y[i] += vy[i];
    }
}

WD_SYSTEM(burn, WD_WRITE(int32_t, Life, left), WD_READ(int32_t, Burning, heat))
{
    for (int i = 0; i < rows.count; i++)
        left[i] -= heat[i];
}

WD_SYSTEM(age, WD_WRITE(int32_t, Life, left))
{
    for (int i = 0; i < rows.count; i++)
        left[i]--;
}

WD_SYSTEM(note, WD_WRITE(uint32_t[DIARY_WORDS], Diary, words), WD_READ(float, Place, x))
{
    for (int i = 0; i < rows.count; i++)
        for (int word = 0; word < DIARY_WORDS; word++)
            words[i][word] += (uint32_t)x[i];
}

WD_PASS(strike, WD_READ(wd_entity, Foe, target))
{
    for (int i = 0; i < rows.count; i++)
        --*wd_edit(w, target[i], Life, left);
}

WD_PASS(renew, WD_ID(id), WD_READ(int32_t, Life, left))
{
    for (int i = 0; i < rows.count; i++) {
        if (left[i] <= 0) {
            wd_despawn(w, id[i]);
            wd_set(w, wd_spawn(w, "Place Pace Life"), Life, left, LIFETIME);
        }
    }
}

WD_PASS(add_places, WD_READ(float, Place, x))
{
    for (int i = 0; i < rows.count; i++)
        sum += (int64_t)x[i];
}

WD_PASS(add_lives, WD_READ(int32_t, Life, left))
{
    for (int i = 0; i < rows.count; i++)
        sum += (int64_t)left[i] * left[i];
}

WD_PASS(add_diaries, WD_READ(uint32_t[DIARY_WORDS], Diary, words))
{
    for (int i = 0; i < rows.count; i++)
        sum += words[i][DIARY_WORDS - 1];
}

static void cycle(wd *w)
{
    uint64_t phase = wd_tick(w) % 5;
    for (uint32_t i = 0; phase == 1 && i < count; i++)
        ids[i] = wd_spawn(w, "Place Pace");
    for (uint32_t i = 0; phase == 2 && i < count * GETS_EACH; i++)
        sum += 1 + (int64_t)wd_get(w, ids[pick(i, count)], Place, x);
    for (uint32_t i = 0; phase == 3 && i < count; i++)
        sum += wd_add(w, ids[i], "Life");
    for (uint32_t i = 0; phase == 4 && i < count; i++)
        sum += wd_remove(w, ids[i], "Life");
    for (uint32_t i = 0; phase == 0 && i < count; i++)
        sum += wd_despawn(w, ids[i]);
}

static void make_holes(wd *w)
{
    uint32_t made = 0;
    if (wd_tick(w) % 2 == 0) {
        for (uint32_t i = 0; i < count; i++)
            if (pick(i, 10) == 0)
                ids[made++] = wd_spawn(w, "agent");
        return;
    }
    /* The swarm's first entities have consecutive ids. */
    for (uint32_t i = 0; i < count; i++)
        if (pick(i, 10) == 0)
            wd_despawn(w, wd_tick(w) == 1 ? 1024 + i : ids[made++]);
}

static void check_ids(wd *w)
{
    for (uint32_t i = 0; i < count; i++)
        sum += wd_alive(w, ids[i]);
}

static uint64_t stride;

/* The ids are consecutive. Looking them up would be a cache miss that is not worldd's. */
static void change_few(wd *w)
{
    uint64_t first = wd_tick(w) * stride;
    for (uint64_t i = 0; i < 10; i++)
        *wd_edit(w, ids[0] + pick(first + i, count), Place, x) += 1;
}

static void (*turn)(wd *w);

void wd_turn(wd *w)
{
    if (turn)
        turn(w);
}

void wd_provision(wd *w)
{
    role = wd_config_text(w, "Role", "");
    count = (uint32_t)wd_config_integer(w, "Count", 0);
    ids = calloc(count + 1, sizeof *ids);
    stride = is("any") ? 10 : 0;
    turn = is("cycle")              ? cycle
           : is("few") || is("any") ? change_few
           : is("alive")            ? check_ids
           : is("holes")            ? make_holes
                                    : nullptr;
    if (is("mixed") || is("churn"))
        wd_each(w, &move);
    if (is("mixed"))
        wd_each(w, &burn);
    if (is("rare"))
        wd_each(w, &note);
    if (is("random"))
        wd_each(w, &strike);
    if (is("churn")) {
        wd_each(w, &age);
        wd_each(w, &renew);
    }
}

void wd_populate(wd *w)
{
    static const char *const kinds[KINDS] = { "Place", "Place Pace", "Place Life Burning",
                                              "Place Pace Life Burning" };
    const char *what = is("random") ? "Foe Life" : is("churn") ? "Place Pace Life" : "Place";
    for (uint32_t i = 0; !is("cycle") && !is("holes") && i < count; i++) {
        ids[i] = wd_spawn(w, is("mixed") ? kinds[pick(i, KINDS)] : what);
        if (is("churn"))
            wd_set(w, ids[i], Life, left, 1 + (int32_t)pick(i, LIFETIME));
        if (is("rare") && pick(i, RARE_ONE_IN) == 0 && wd_add(w, ids[i], "Diary"))
            wd_set(w, ids[i], Place, x, 3);
    }
    for (uint32_t i = 0; is("random") && i < count; i++)
        wd_set(w, ids[i], Foe, target, ids[pick(i, count)]);
}

void wd_down(wd *w)
{
    wd_run(w, &add_places);
    wd_run(w, &add_lives);
    wd_run(w, &add_diaries);
    wd_set(w, WD_WORLD, Sum, value, sum);
}
