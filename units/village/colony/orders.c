/* What `svcctl call` can ask of the colony. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../valley.h"
#include "colony.h"
#include "rules/building.h"
#include "rules/citizen.h"

WD_FIELDS(WD_READ(WD_STRING(63), Place, kind), WD_READ(float, Place, x), WD_READ(float, Place, y),
          WD_READ(wd_entity, Demolish, building), WD_READ(PRIORITIES, Recruit, priorities),
          WD_READ(float, Recruit, x), WD_READ(float, Recruit, y),
          WD_READ(wd_entity, SetPriorities, citizen),
          WD_READ(PRIORITIES, SetPriorities, priorities), WD_WRITE(PRIORITIES, Citizen, priorities),
          WD_READ(wd_entity, Why, entity));

static bool refuse_place(wd *w, const wd_event *order, struct point at, float width, float depth)
{
    float side = (float)colony.hamlets_across * VALLEY_SIZE;
    if (at.x >= width / 2 && at.x <= side - width / 2 && at.y >= depth / 2 &&
        at.y <= side - depth / 2)
        return false;
    wd_refuse(w, order, "x and y put it outside the land, which is %g metres square", side);
    return true;
}

static void place(wd *w, const wd_event *order)
{
    struct land *land = land_now(w);
    struct name name;
    struct point at = { wd_get(w, order->id, Place, x), wd_get(w, order->id, Place, y) };
    const char *kind = *wd_peek(w, order->id, Place, kind);
    const struct building_type *type =
        name_make(&name, kind, strlen(kind)) ? content_building(land->content, &name) : nullptr;
    if (!type)
        wd_refuse(
            w, order, "there is no kind of building \"%s\"; choose from %s", kind,
            names_listed(land->content->buildings, land->content->building_count, sizeof *type));
    if (!type || refuse_place(w, order, at, type->width, type->depth))
        return;
    wd_entity other = building_in_the_way(land, type, at);
    if (other) {
        wd_refuse(w, order, "building %llu is in the way; footprints must be %g metres apart",
                  (unsigned long long)other, STREET_WIDTH);
        return;
    }
    wd_entity site = settle_building(w, type, at, STAGE_SITE);
    walkers_reconsider(w, site);
    wd_reply(w, order, site);
}

static void demolish(wd *w, const wd_event *order)
{
    struct land *land = land_now(w);
    struct building b;
    wd_entity e = wd_get(w, order->id, Demolish, building);
    if (!land->building(land, e, &b))
        wd_refuse(w, order, "%llu is not a building", (unsigned long long)e);
    else if (b.stage == STAGE_HEAP)
        wd_refuse(w, order, "that is a heap of goods, which goes once haulers have cleared it");
    else
        building_demolish(land, e);
}

static bool refuse_priorities(wd *w, const wd_event *order, const char *text)
{
    const char *wrong = priorities_check(colony.land.content, text);
    if (wrong)
        wd_refuse(w, order, "priorities: %s", wrong);
    return wrong;
}

static void recruit(wd *w, const wd_event *order)
{
    struct point at = { wd_get(w, order->id, Recruit, x), wd_get(w, order->id, Recruit, y) };
    const char *text = *wd_peek(w, order->id, Recruit, priorities);
    if (!refuse_priorities(w, order, text) && !refuse_place(w, order, at, 0, 0))
        wd_reply(w, order, settle_citizen(w, text, at));
}

static void set_priorities(wd *w, const wd_event *order)
{
    wd_entity e = wd_get(w, order->id, SetPriorities, citizen);
    const char *text = *wd_peek(w, order->id, SetPriorities, priorities);
    if (!refuse_priorities(w, order, text) && !wd_set_text(w, e, Citizen, priorities, text))
        wd_refuse(w, order, "%llu is not a citizen", (unsigned long long)e);
}

static void why(wd *w, const wd_event *order)
{
    char text[900];
    struct citizen citizen;
    wd_entity e = wd_get(w, order->id, Why, entity);
    if (citizen_load(w, e, &citizen)) {
        citizen_explain(land_now(w), &citizen, text, sizeof text);
    } else if (!building_explain(land_now(w), e, text, sizeof text)) {
        wd_refuse(w, order, "%llu is neither a citizen nor a building", (unsigned long long)e);
        return;
    }
    wd_reply(w, order, text);
}

static void print_amounts(FILE *out, const struct amount *amounts, int count)
{
    for (int i = 0; i < count; i++)
        fprintf(out, "%s%d %s", i ? ", " : "", amounts[i].count, amounts[i].good.text);
    fputs(count ? "" : "nothing", out);
}

/* A line each, such as "sawmill: 2 wood -> 1 plank in 5s". */
static void list_recipes(wd *w, const wd_event *order)
{
    const struct content *content = land_now(w)->content;
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        wd_fail(w, "out of memory");
    for (size_t i = 0; i < content->building_count; i++) {
        const struct recipe *recipe = &content->buildings[i].recipe;
        if (!recipe->seconds)
            continue;
        fprintf(out, "%s%s: ", ftell(out) ? "\n" : "", content->buildings[i].name.text);
        print_amounts(out, recipe->inputs.items, recipe->inputs.count);
        fputs(" -> ", out);
        print_amounts(out, &recipe->output, recipe->output.count > 0);
        fprintf(out, " in %gs", recipe->seconds);
    }
    fclose(out);
    wd_reply(w, order, text);
    free(text);
}

void orders_provision(wd *w)
{
    wd_on(w, "Place", place);
    wd_on(w, "Demolish", demolish);
    wd_on(w, "Recruit", recruit);
    wd_on(w, "SetPriorities", set_priorities);
    wd_on(w, "Why", why);
    wd_on(w, "Recipes", list_recipes);
}
