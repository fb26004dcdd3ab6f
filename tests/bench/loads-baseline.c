/* Four loads as a program with no engine would run them, each on the arrays that suit it best.
 *
 *   mixed   four kinds of entity; half of all move, and half burn
 *   rare    one in a thousand has 256 bytes more, which change
 *   random  each takes a life from another, anywhere
 *   churn   all move and age, and a tenth die and are replaced
 *
 *   loads-baseline LOAD ENTITIES STEPS */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "../modules/loads.h"

static struct pair {
    float x, y;
} *places, *paces;
static int32_t *lives, *heats;
static uint32_t *targets, (*diaries)[DIARY_WORDS];
static uint32_t count, moving, burning, rare;

static void move(void)
{
    for (uint32_t i = 0; i < moving; i++)
        /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): no more move than there are. */
        places[i] = (struct pair){ places[i].x + paces[i].x, places[i].y + paces[i].y };
}

static void step_mixed(void)
{
    move();
    for (uint32_t i = 0; i < burning; i++)
        lives[i] -= heats[i];
}

static void step_rare(void)
{
    for (uint32_t i = 0; i < rare; i++)
        for (int word = 0; word < DIARY_WORDS; word++)
            diaries[i][word] += (uint32_t)places[targets[i]].x;
}

static void step_random(void)
{
    for (uint32_t i = 0; i < count; i++)
        lives[targets[i]]--;
}

static void step_churn(void)
{
    move();
    for (uint32_t i = 0; i < count; i++) {
        if (--lives[i] <= 0) {
            places[i] = (struct pair){ 0, 0 };
            paces[i] = (struct pair){ 1, 2 };
            lives[i] = LIFETIME;
        }
    }
}

static void populate(void (*step)(void))
{
    for (uint32_t i = 0; i < count; i++) {
        paces[i] = (struct pair){ 1, 2 };
        heats[i] = 1;
        moving += step == step_churn || pick(i, KINDS) % 2;
        burning += pick(i, KINDS) >= 2;
        lives[i] = step == step_churn ? 1 + (int32_t)pick(i, LIFETIME) : 0;
        if (step == step_random)
            targets[i] = pick(i, count);
        if (step == step_rare && pick(i, RARE_ONE_IN) == 0)
            places[targets[rare++] = i].x = 3;
    }
}

static void *array_of(size_t size)
{
    void *array = calloc(count, size);
    if (!array)
        exit(1);
    return array;
}

int main(int argc, char **argv)
{
    if (argc != 4 || !(count = (uint32_t)strtoul(argv[2], nullptr, 10)))
        return 2;
    void (*volatile step)(void) = !strcmp(argv[1], "mixed")    ? step_mixed
                                  : !strcmp(argv[1], "rare")   ? step_rare
                                  : !strcmp(argv[1], "random") ? step_random
                                                               : step_churn;
    long steps = strtol(argv[3], nullptr, 10);
    places = array_of(sizeof *places);
    paces = array_of(sizeof *paces);
    lives = array_of(sizeof *lives);
    heats = array_of(sizeof *heats);
    targets = array_of(sizeof *targets);
    diaries = array_of(sizeof *diaries);
    populate(step);

    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long i = 0; i < steps; i++)
        step();
    clock_gettime(CLOCK_MONOTONIC, &end);
    int64_t sum = 0;
    for (uint32_t i = 0; i < count; i++)
        sum += (int64_t)places[i].x + (int64_t)lives[i] * lives[i] +
               (i < rare ? diaries[i][DIARY_WORDS - 1] : 0);
    printf(
        "{\"step_us\": %.2f, \"sum\": %" PRId64 "}\n",
        ((double)(end.tv_sec - start.tv_sec) * 1e6 + (double)(end.tv_nsec - start.tv_nsec) / 1e3) /
            (double)steps,
        sum);
    return 0;
}
