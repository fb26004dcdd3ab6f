/* Changes Spots at random, and fails unless every lookup agrees with a scan of them all. Turns
 * whose tick is a multiple of 11 crash at their end. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <worldd.h>

WD_FIELDS(WD_WRITE(float, Spot, x), WD_WRITE(float, Spot, y), WD_WRITE(int32_t, Spot, team),
          WD_WRITE(WD_STRING(8), Spot, name), WD_WRITE(int64_t, Checks, turns),
          WD_WRITE(int64_t, Checks, hits));

enum { MOST = 8192, SIDE = 200 };

static struct spot {
    wd_entity id;
    double x, y;
    int32_t team;
    char name[9];
} spots[MOST];
static size_t count;
static wd_entity found[MOST];
static wd_space *space, *flagged;

WD_PASS(scan, WD_ID(id), WD_READ(float, Spot, x), WD_READ(float, Spot, y),
        WD_READ(int32_t, Spot, team), WD_READ(WD_STRING(8), Spot, name))
{
    for (int i = 0; i < rows.count && count < MOST; i++, count++) {
        spots[count] = (struct spot){ id[i], x[i], y[i], team[i], "" };
        memcpy(spots[count].name, name[i], sizeof name[i]);
    }
}

WD_SYSTEM(drift, WD_WRITE(float, Spot, x), WD_READ(int32_t, Spot, team))
{
    for (int i = 0; i < rows.count; i++)
        x[i] += (float)(team[i] % 3 - 1);
}

/* Whole numbers, so that many lie exactly on an edge. */
static float anywhere(wd *w)
{
    return (float)wd_random_below(w, SIDE) - 0.5f * SIDE;
}

static void change(wd *w)
{
    wd_entity e = count ? spots[wd_random_below(w, count)].id : 0;
    uint64_t choice = wd_random_below(w, 8);
    char name[9];
    snprintf(name, sizeof name, "n%d", (int)wd_random_below(w, 30));
    if (choice == 0) {
        wd_despawn(w, e);
        return;
    }
    if (choice < 4 || !e)
        e = wd_spawn(w, "Spot");
    wd_set(w, e, Spot, x, anywhere(w));
    wd_set(w, e, Spot, y, anywhere(w));
    wd_set(w, e, Spot, team, (int32_t)wd_random_below(w, 12));
    wd_set_text(w, e, Spot, name, name);
}

static double squared(double x, double y)
{
    return x * x + y * y;
}

static int compare_ids(const void *a, const void *b)
{
    return (*(const wd_entity *)a > *(const wd_entity *)b) -
           (*(const wd_entity *)a < *(const wd_entity *)b);
}

static void agree(wd *w, const char *what, size_t got, const bool *wanted)
{
    size_t expected = 0;
    qsort(found, got, sizeof *found, compare_ids);
    for (size_t i = 0; i < count; i++) {
        expected += wanted[i];
        if (wanted[i] && !bsearch(&spots[i].id, found, got, sizeof *found, compare_ids))
            wd_fail(w, "MISMATCH: %s missed one", what);
    }
    if (got != expected)
        wd_fail(w, "MISMATCH: %s found %zu, not %zu", what, got, expected);
    *wd_edit(w, WD_WORLD, Checks, hits) += (int64_t)got;
}

#define AGREE(lookup, condition) \
    do { \
        static bool wanted[MOST]; \
        for (const struct spot *s = spots; s < spots + count; s++) \
            wanted[s - spots] = condition; \
        agree(w, #lookup, lookup, wanted); \
    } while (0)

static double from_segment(const struct spot *s, double x, double y, double dx, double dy)
{
    double along = ((s->x - x) * dx + (s->y - y) * dy) / squared(dx, dy);
    along = along < 0 ? 0 : along > 1 ? 1 : along;
    return squared(s->x - x - along * dx, s->y - y - along * dy);
}

static bool note_offer(void *offers, wd_entity e)
{
    found[(*(size_t *)offers)++] = e;
    return false;
}

static size_t offer_all(wd *w, double x, double y, double radius)
{
    size_t offers = 0;
    wd_nearest_where(w, flagged, x, y, radius, note_offer, &offers);
    if (wd_nearest(w, flagged, x, y, radius, &found[MOST - 1], 1) && found[0] != found[MOST - 1])
        wd_fail(w, "MISMATCH: wd_nearest_where is out of order");
    return offers;
}

static void check_nearest(wd *w, double x, double y)
{
    size_t got = wd_nearest(w, space, x, y, INFINITY, found, 5), nearer = 0;
    double last = 0;
    for (size_t i = 0; i < got; i++) {
        double next = squared(wd_get(w, found[i], Spot, x) - x, wd_get(w, found[i], Spot, y) - y);
        if (next < last)
            wd_fail(w, "MISMATCH: wd_nearest is out of order");
        last = next;
    }
    for (size_t i = 0; i < count; i++)
        nearer += squared(spots[i].x - x, spots[i].y - y) < last;
    if (got != (count < 5 ? count : 5) || (got && nearer >= got))
        wd_fail(w, "MISMATCH: wd_nearest missed one");
}

static void check(wd *w)
{
    double x = anywhere(w), y = anywhere(w), r = (double)wd_random_below(w, 60);
    double dx = anywhere(w) + 0.5, dy = anywhere(w);
    int32_t team = (int32_t)wd_random_below(w, 12);
    count = 0;
    wd_run(w, &scan);
    AGREE(wd_find(w, Spot, team, team, found, MOST), s->team == team);
    AGREE(wd_find(w, Spot, name, "n7", found, MOST), strcmp(s->name, "n7") == 0);
    AGREE(wd_in_radius(w, space, x, y, r, found, MOST), squared(s->x - x, s->y - y) <= r * r);
    AGREE(wd_in_box(w, space, x, y, x + r, y + 9, found, MOST),
          s->x >= x && s->x <= x + r && s->y >= y && s->y <= y + 9);
    AGREE(wd_on_segment(w, space, x, y, x + dx, y + dy, 3.21, found, MOST),
          from_segment(s, x, y, dx, dy) <= 3.21 * 3.21);
    AGREE(wd_in_radius(w, flagged, x, y, 2 * r, found, MOST),
          squared(s->x - x, s->y - y) <= 4 * r * r && wd_has(w, s->id, "Flag"));
    AGREE(offer_all(w, x, y, r), squared(s->x - x, s->y - y) <= r * r && wd_has(w, s->id, "Flag"));
    check_nearest(w, x, y);
}

static void search_often(wd *w)
{
    /* Many searches in a row go by the sorted grid, and a few do not. */
    for (uint64_t n = wd_random_below(w, 3) ? 0 : 100; n > 0; n--)
        wd_in_radius(w, space, 0, 0, 1, found, 0);
}

static void move_through(wd *w, float *x, int32_t *team)
{
    search_often(w);
    *x = anywhere(w);
    *team = (int32_t)wd_random_below(w, 12);
    if (!wd_in_box(w, space, *x, -SIDE, *x, SIDE, found, 0))
        wd_fail(w, "MISMATCH: a write through a pointer was missed");
    check(w);
}

WD_PASS(jump, WD_WRITE(float, Spot, x), WD_WRITE(int32_t, Spot, team))
{
    for (int i = 0; i < rows.count; i++)
        if (wd_random_below(w, count + 1) == 0)
            move_through(w, &x[i], &team[i]);
}

void wd_provision(wd *w)
{
    space = wd_space_new(w, "Spot.x", "Spot.y", wd_config_number(w, "Cell", 8), nullptr);
    flagged = wd_space_new(w, "Spot.x", "Spot.y", 8, "Flag");
}

void wd_turn(wd *w)
{
    for (int round = 0; round < 4; round++) {
        search_often(w);
        check(w);
        if (count)
            move_through(w, wd_edit(w, spots[0].id, Spot, x), wd_edit(w, spots[0].id, Spot, team));
        wd_run(w, &jump);
        for (uint64_t n = count ? wd_random_below(w, 9) : 0; n > 0; n--) {
            wd_entity e = spots[wd_random_below(w, count)].id;
            (n % 3 == 0 ? wd_remove : wd_add)(w, e, n % 4 ? "Flag" : "Spot");
            if (n == 5)
                wd_despawn(w, e);
        }
        check(w);
        for (uint64_t n = wd_random_below(w, 60); n > 0; n--)
            change(w);
        if (wd_random_below(w, 5) == 0)
            wd_run(w, &drift);
    }
    check(w);
    *wd_edit(w, WD_WORLD, Checks, turns) += 1;
    if (wd_tick(w) % 11 == 0)
        abort();
}
