/* Churns entities at random, runs every kind of system over them, and holds the outcome to a plain
 * array. It fails its turn at the first difference. */
#include <stdlib.h>
#include <worldd.h>

WD_FIELDS(WD_WRITE(int32_t, Count, value), WD_WRITE(double, Extra, wide),
          WD_WRITE(uint8_t, Extra, small), WD_WRITE(int16_t[3], Extra, triple),
          WD_WRITE(uint64_t, Tally, turns));

static struct model {
    wd_entity id;
    bool extra, mark;
    int32_t value;
    double wide;
    uint8_t small;
    int16_t last;
} *models;
static int64_t population, churn, visited;

WD_SYSTEM(by_id, WD_ID(id), WD_WRITE(int32_t, Count, value), WD_READ(uint64_t, Tally, turns))
{
    for (int i = 0; i < rows.count; i++)
        value[i] = (value[i] + (int32_t)((id[i] + *turns) % 7)) % 10000;
}

WD_SYSTEM(by_extra, WD_WRITE(int32_t, Count, value), WD_OPTIONAL(uint8_t, Extra, small))
{
    for (int i = 0; i < rows.count; i++)
        value[i] += small ? small[i] : 100;
}

/* It would trap on a row that is not really there. */
WD_SYSTEM(unmarked, WD_WRITE(double, Extra, wide), WD_WRITE(uint8_t, Extra, small),
          WD_WRITE(int16_t[3], Extra, triple), WD_READ(int32_t, Count, value), WD_WITHOUT(Mark))
{
    for (int i = 0; i < rows.count; i++) {
        int share = 1000 / small[i];
        wide[i] += share;
        small[i] = (uint8_t)(value[i] % 9 + 1);
        triple[i][2] = (int16_t)value[i];
    }
}

WD_PASS(marked, WD_ID(id), WD_WRITE(int32_t, Count, value), WD_WITH(Mark),
        WD_OPTIONAL(double, Extra, wide))
{
    for (int i = 0; i < rows.count; i++) {
        value[i] += wide ? 1 : 2;
        visited += wd_get(w, id[i], Count, value) == value[i];
    }
}

static void advance(struct model *m, uint64_t turns)
{
    m->value = (m->value + (int32_t)((m->id + turns) % 7)) % 10000 + (m->extra ? m->small : 100);
    if (m->extra && !m->mark) {
        int share = 1000 / m->small;
        m->wide += share;
        m->small = (uint8_t)(m->value % 9 + 1);
        m->last = (int16_t)m->value;
    }
    m->value += !m->mark ? 0 : m->extra ? 1 : 2;
}

static void reset_extra(struct model *m, bool present)
{
    m->extra = present;
    m->wide = 2;
    m->small = 3;
    m->last = 0;
}

static void spawn(wd *w, struct model *m)
{
    bool extra = (m - models) * 3 < population * 2;
    *m = (struct model){ .id = wd_spawn(w, extra ? "Count Extra" : "Count") };
    reset_extra(m, extra);
}

static void disturb(wd *w, struct model *m)
{
    wd_entity old = m->id;
    switch (wd_random_below(w, 4)) {
    case 0:
        wd_despawn(w, old);
        spawn(w, m);
        if (wd_alive(w, old) || wd_set(w, old, Count, value, 1) || wd_add(w, old, "Mark") ||
            wd_despawn(w, old))
            wd_fail(w, "a dead entity answered");
        break;
    case 1:
        m->mark = !m->mark;
        (m->mark ? wd_add : wd_remove)(w, old, "Mark");
        break;
    case 2:
        reset_extra(m, !m->extra);
        (m->extra ? wd_add : wd_remove)(w, old, "Extra");
        break;
    default:
        m->value = (int32_t)wd_random_below(w, 1000);
        wd_set(w, old, Count, value, m->value);
    }
}

/* Checks the published values, so the commit is checked too. */
static void compare(wd *w, const struct model *m)
{
    const double *wide = wd_published(w, m->id, Extra, wide);
    bool equal = *wd_published(w, m->id, Count, value) == m->value &&
                 wd_get(w, m->id, Count, value) == m->value &&
                 wd_has(w, m->id, "Mark") == m->mark && !wide == !m->extra;
    if (!equal || (wide && (*wide != m->wide || *wd_published(w, m->id, Extra, small) != m->small ||
                            (*wd_published(w, m->id, Extra, triple))[2] != m->last)))
        wd_fail(w, "entity %llu differs from its model", (unsigned long long)m->id);
}

void wd_provision(wd *w)
{
    population = wd_config_integer(w, "Population", 1);
    churn = wd_config_integer(w, "Churn", 0);
    models = calloc((size_t)population, sizeof *models);
    wd_each(w, &by_id);
    wd_each(w, &by_extra);
    wd_each(w, &unmarked);
    wd_each(w, &marked);
}

void wd_populate(wd *w)
{
    for (int64_t i = 0; i < population; i++)
        spawn(w, &models[i]);
}

void wd_turn(wd *w)
{
    uint64_t turns = ++*wd_edit(w, WD_WORLD, Tally, turns);
    int64_t marks = 0;
    for (int64_t i = 0; i < population; i++) {
        compare(w, &models[i]);
        marks += models[i].mark;
    }
    if (visited != marks || wd_count(w, "Count Mark") != (size_t)marks)
        wd_fail(w, "the pass or the count missed rows");
    visited = 0;
    for (int64_t i = 0; turns % 8 > 4 && i < churn; i++)
        disturb(w, &models[wd_random_below(w, (uint64_t)population)]);
    for (int64_t i = 0; i < population; i++)
        advance(&models[i], turns);
}
