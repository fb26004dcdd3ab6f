/* The swarm: a benchmark workload. Each turn is one step of seven row-local systems. */
#include <string.h>
#include <worldd.h>

#define DT 0.016f /* Fixed, so that the answer does not depend on the tick rate. */

WD_FIELDS(WD_WRITE(uint64_t, Swarm, steps));

static int64_t count, placed;
static bool counts_steps;

WD_SYSTEM(think, WD_WRITE(uint32_t, Brain, seed), WD_WRITE(float, Brain, timer))
{
    for (int i = 0; i < rows.count; i++) {
        uint32_t next = seed[i];
        next ^= next << 13;
        next ^= next >> 17;
        next ^= next << 5;
        seed[i] = next;
        timer[i] = (timer[i] <= 0 ? 1.0f : timer[i]) - DT;
    }
}

WD_SYSTEM(steer, WD_WRITE(float, Velocity, x), WD_WRITE(float, Velocity, y),
          WD_READ(uint32_t, Brain, seed), WD_READ(float, Brain, timer))
{
    for (int i = 0; i < rows.count; i++) {
        float new_x = (float)(int32_t)(seed[i] & 255) / 128.0f - 1, old_x = x[i];
        float new_y = (float)(int32_t)(seed[i] >> 8 & 255) / 128.0f - 1, old_y = y[i];
        x[i] = timer[i] <= 0 ? new_x : old_x;
        y[i] = timer[i] <= 0 ? new_y : old_y;
    }
}

WD_SYSTEM(move, WD_WRITE(float, Position, x), WD_WRITE(float, Position, y),
          WD_READ(float, Velocity, x, speed_x), WD_READ(float, Velocity, y, speed_y))
{
    for (int i = 0; i < rows.count; i++) {
        x[i] += speed_x[i] * DT;
        y[i] += speed_y[i] * DT;
    }
}

WD_SYSTEM(locate, WD_WRITE(int32_t, Cell, id), WD_READ(float, Position, x),
          WD_READ(float, Position, y))
{
    for (int i = 0; i < rows.count; i++)
        id[i] = ((int32_t)x[i] >> 4) + ((int32_t)y[i] >> 4) * 256;
}

WD_SYSTEM(tire, WD_WRITE(float, Needs, food), WD_WRITE(float, Needs, rest))
{
    for (int i = 0; i < rows.count; i++) {
        float less_food = food[i] - DT, less_rest = rest[i] - DT * 0.5f;
        food[i] = less_food < 0 ? 100 : less_food;
        rest[i] = less_rest < 0 ? 100 : less_rest;
    }
}

WD_SYSTEM(hurt, WD_WRITE(int32_t, Health, hp), WD_READ(int32_t, Combat, attack),
          WD_READ(int32_t, Combat, defence))
{
    for (int i = 0; i < rows.count; i++) {
        int32_t damage = attack[i] - defence[i];
        hp[i] -= damage > 0 ? damage : 0;
    }
}

WD_SYSTEM(heal, WD_WRITE(int32_t, Health, hp), WD_READ(int32_t, Health, max),
          WD_READ(float, Needs, food))
{
    for (int i = 0; i < rows.count; i++) {
        int32_t most = max[i], healed = hp[i] + (food[i] > 50);
        hp[i] = healed <= 0 || healed > most ? most : healed;
    }
}

WD_PASS(place, WD_WRITE(float, Position, x), WD_WRITE(float, Position, y),
        WD_WRITE(int32_t, Combat, attack), WD_WRITE(int32_t, Combat, defence),
        WD_WRITE(float, Needs, food), WD_WRITE(float, Needs, rest), WD_WRITE(uint32_t, Brain, seed),
        WD_WRITE(float, Brain, timer))
{
    for (int i = 0; i < rows.count; i++) {
        int32_t n = (int32_t)placed++, line = n / 4096;
        x[i] = (float)(n % 4096);
        y[i] = (float)line;
        attack[i] = n % 7;
        defence[i] = n % 5;
        food[i] = (float)(n % 100);
        rest[i] = (float)(n % 77);
        seed[i] = (uint32_t)n + 1;
        timer[i] = (float)(n % 60) * DT;
    }
}

void wd_provision(wd *w)
{
    count = wd_config_integer(w, "Count", 131072);
    if (count < 0 || count > 16000000)
        wd_config_reject(w, "Count", "use 0 to 16000000");
    /* For running the systems as services of their own. */
    const char *only = wd_config_text(w, "Only", nullptr);
    wd_system *systems[] = { &think, &steer, &move, &locate, &tire, &hurt, &heal };
    for (size_t i = 0; i < sizeof systems / sizeof(wd_system *); i++)
        if (!only || strcmp(only, systems[i]->name) == 0)
            wd_each(w, systems[i]);
    counts_steps = !only || strcmp(only, think.name) == 0;
}

void wd_populate(wd *w)
{
    for (int64_t i = 0; i < count; i++)
        wd_spawn(w, "agent");
    if (count)
        wd_run(w, &place);
}

void wd_turn(wd *w)
{
    *wd_edit(w, WD_WORLD, Swarm, steps) += counts_steps;
}
