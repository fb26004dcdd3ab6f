/* Systems over fields of many sizes, with no resource, so that they can carry their rows to the
 * bank. Its down hook checks every row against the same steps taken on plain structs.
 * Holes= despawns some rows, and leaves a column only read. OverrunAt= writes past a column. */
#include <stdlib.h>
#include <string.h>
#include <worldd.h>

typedef int16_t triple[3];

WD_FIELDS(WD_WRITE(int32_t, Count, value), WD_WRITE(double, Extra, wide),
          WD_READ(uint8_t, Extra, small), WD_READ(triple, Extra, triple),
          WD_READ(uint8_t, Label, mood), WD_READ(WD_STRING(8), Label, text));

static struct model {
    wd_entity id;
    int32_t value;
    double wide;
    uint8_t small, mood;
    triple three;
    char letter;
} *models;
static int64_t population, overrun_at;
static bool holes, overruns;
static volatile int slow;

/* It reads what a later system writes. */
WD_SYSTEM(grow, WD_WRITE(double, Extra, wide), WD_READ(int32_t, Count, value))
{
    for (int i = 0; i < rows.count; i++)
        wide[i] += value[i] % 5;
}

/* The rows that are gone have a negative value. */
WD_SYSTEM(lean, WD_READ(double, Extra, wide), WD_WRITE(int32_t, Count, value))
{
    for (int i = 0; i < rows.count; i++) {
        if (wide[i] < 0)
            abort();
        value[i] += (int32_t)wide[i];
    }
}

/* Its name is like one that the macros make for the system above. */
WD_SYSTEM(base_grow, WD_ID(id), WD_WRITE(int32_t, Count, value))
{
    for (int i = 0; i < rows.count; i++)
        if (id[i] % 128 < 40)
            value[i] += 3;
}

/* A term hides the name of its own type. */
#pragma GCC diagnostic ignored "-Wshadow"
WD_SYSTEM(rotate, WD_WRITE(triple, Extra, triple), WD_WRITE(uint8_t, Extra, small),
          WD_READ(int32_t, Count, value))
{
    for (int i = 0; i < rows.count; i++) {
        int16_t *one = &triple[i][small[i]++ % 3];
        *one = (int16_t)(*one + value[i] % 11);
    }
}

/* What it does before its loop makes its carrier lose. */
WD_SYSTEM(label, WD_WRITE(uint8_t, Label, mood), WD_WRITE(WD_STRING(8), Label, text),
          WD_READ(uint8_t, Extra, small))
{
    for (int i = 0; i < 100; i++)
        (void)slow;
    for (int i = 0; i < rows.count; i++) {
        mood[i] ^= small[i] % 2;
        text[i][0] = (char)('a' + small[i] % 26);
    }
}

WD_SYSTEM(again, WD_WRITE(int32_t, Count, value))
{
    for (int i = 0; i < rows.count; i++)
        value[i] ^= 1;
    if (overruns)
        ((volatile int32_t *)value)[rows.count] = -1;
}

static void advance(struct model *m)
{
    if (holes)
        m->value += (int32_t)m->wide;
    else
        m->wide += m->value % 5;
    m->value += m->id % 128 < 40 ? 3 : 0;
    int16_t *one = &m->three[m->small++ % 3];
    *one = (int16_t)(*one + m->value % 11);
    m->mood ^= m->small % 2;
    m->letter = (char)('a' + m->small % 26);
    m->value ^= 1;
}

void wd_provision(wd *w)
{
    holes = wd_config_integer(w, "Holes", 0);
    overrun_at = wd_config_integer(w, "OverrunAt", -1);
    wd_system *systems[] = { holes ? &lean : &grow, &base_grow, &rotate, &label, &again };
    population = wd_config_integer(w, "Population", 0);
    models = calloc((size_t)population + 1, sizeof *models);
    for (size_t i = 0; i < sizeof systems / sizeof(wd_system *); i++)
        wd_each(w, systems[i]);
}

void wd_populate(wd *w)
{
    for (int32_t i = 0; i < population; i++) {
        models[i] = (struct model){ wd_spawn(w, "Count Extra Label"), i, .wide = 2, .small = 3 };
        wd_set(w, models[i].id, Count, value, i);
        if (holes)
            wd_set(w, models[i].id, Extra, wide, models[i].wide = i % 9 - 1);
    }
    for (const struct model *m = models; m < models + population; m++)
        if (m->wide < 0)
            wd_despawn(w, m->id);
}

void wd_turn(wd *w)
{
    struct model *any = &models[wd_random_below(w, (uint64_t)population)];
    overruns = (int64_t)wd_tick(w) == overrun_at;
    if (wd_tick(w) % 3 == 0 && any->wide >= 0)
        wd_set(w, any->id, Count, value, any->value += 1000);
    for (struct model *m = models; m < models + population; m++)
        advance(m);
}

void wd_down(wd *w)
{
    for (const struct model *m = models; m < models + population; m++)
        if (m->wide >= 0 &&
            (wd_get(w, m->id, Count, value) != m->value ||
             wd_get(w, m->id, Extra, wide) != m->wide ||
             wd_get(w, m->id, Extra, small) != m->small ||
             wd_get(w, m->id, Label, mood) != m->mood ||
             memcmp(wd_peek(w, m->id, Extra, triple), m->three, sizeof m->three) != 0 ||
             **wd_peek(w, m->id, Label, text) != m->letter))
            wd_fail(w, "entity %ld differs from its model", (long)m->id);
    wd_log(w, "checked %ld", (long)population);
}
