#include "building.h"

#include <math.h>
#include <stdio.h>

#define IDLE_SECONDS 0.5

bool premises_load(const struct land *land, uint64_t id, struct premises *p)
{
    p->id = id;
    if (!land->building(land, id, &p->building))
        return false;
    enum stage stage = p->building.stage;
    p->type = stage == STAGE_HEAP ? nullptr : content_building(land->content, &p->building.kind);
    p->recipe = !p->type                      ? nullptr
                : stage == STAGE_SITE         ? &p->type->construction
                : p->type->recipe.seconds > 0 ? &p->type->recipe
                                              : nullptr;
    return true;
}

bool premises_is_hub(const struct premises *p)
{
    return p->type && p->type->hub && p->building.stage == STAGE_STANDING;
}

int premises_capacity(const struct premises *p, const struct name *good)
{
    int needed = p->recipe ? recipe_needs(p->recipe, good) : 0;
    if (p->building.stage == STAGE_SITE)
        return needed;
    return needed || premises_is_hub(p) ? p->type->capacity : 0;
}

struct box building_footprint(const struct building *b)
{
    return (struct box){ { b->at.x - b->width / 2, b->at.y - b->depth / 2 },
                         { b->at.x + b->width / 2, b->at.y + b->depth / 2 } };
}

struct point building_door(const struct building *b)
{
    float out = b->stage == STAGE_HEAP ? 0 : b->depth / 2 + STREET_WIDTH / 2;
    return (struct point){ b->at.x, b->at.y - out };
}

bool building_crowds(const struct building *b, const struct building_type *type, struct point at)
{
    return b->stage != STAGE_HEAP &&
           fabsf(b->at.x - at.x) < (b->width + type->width) / 2 + STREET_WIDTH &&
           fabsf(b->at.y - at.y) < (b->depth + type->depth) / 2 + STREET_WIDTH;
}

struct survey {
    const struct land *land;
    const struct building_type *type;
    struct point at;
    uint64_t in_the_way;
};

static bool is_in_the_way(void *context, uint64_t id)
{
    struct survey *s = context;
    struct building b;
    if (s->land->building(s->land, id, &b) && building_crowds(&b, s->type, s->at))
        s->in_the_way = id;
    return s->in_the_way;
}

uint64_t building_in_the_way(const struct land *land, const struct building_type *type,
                             struct point at)
{
    struct survey s = { land, type, at, 0 };
    land->each_near(land, SORT_BUILDING, at, 1.5f * (FOOTPRINT_MAX + STREET_WIDTH), is_in_the_way,
                    &s);
    return s.in_the_way;
}

uint64_t building_place(struct land *land, const struct building_type *type, struct point at,
                        enum stage stage)
{
    bool free = !type->construction.inputs.count && !(type->construction.seconds > 0);
    return land->put_building(land, 0,
                              &(struct building){ .kind = type->name,
                                                  .stage = free ? STAGE_STANDING : stage,
                                                  .at = at,
                                                  .width = type->width,
                                                  .depth = type->depth,
                                                  .due = land->now });
}

uint64_t heap_make(struct land *land, struct point at, const struct inventory *goods)
{
    if (inventory_empty(goods))
        return 0;
    uint64_t heap =
        land->put_building(land, 0, &(struct building){ .stage = STAGE_HEAP, .at = at });
    land->put_inventory(land, heap, goods);
    return heap;
}

void building_demolish(struct land *land, uint64_t id)
{
    struct building b;
    struct inventory goods;
    if (!land->building(land, id, &b))
        return;
    land->inventory(land, id, &goods);
    land->put_inventory(land, id, &(struct inventory){});
    land->remove(land, id);
    heap_make(land, building_door(&b), &goods);
}

struct roll_call {
    const struct land *land;
    int present;
};

static bool count_worker(void *context, uint64_t id)
{
    struct roll_call *call = context;
    struct step step;
    call->present += call->land->step(call->land, id, &step) && step.act == ACT_WORK && step.begun;
    return false;
}

/* How fast it can work. At 0, one of the other members says why. */
struct prospect {
    int pace;
    const struct amount *obstacle;
    const char *hold;
};

static struct prospect prospect_of(const struct land *land, const struct premises *p,
                                   const struct inventory *goods)
{
    const struct recipe *recipe = p->recipe;
    struct prospect found = { 0, recipe_obstacle(recipe, goods, p->type->capacity), nullptr };
    if (found.obstacle || (recipe->behaviour && recipe->behaviour->hold &&
                           (found.hold = recipe->behaviour->hold(land, p->id, recipe->setting))))
        return found;
    struct roll_call call = { land, 0 };
    if (recipe->workers)
        land->each_claim(land, p->id, count_worker, &call);
    found.pace = !recipe->workers                 ? 1
                 : call.present < recipe->workers ? call.present
                                                  : recipe->workers;
    found.hold = found.pace ? nullptr : "nobody is working here";
    return found;
}

static void finish_batch(struct land *land, struct premises *p, struct inventory *goods)
{
    const struct recipe *recipe = p->recipe;
    if (!recipe_run(recipe, goods, p->type->capacity))
        return;
    land->put_inventory(land, p->id, goods);
    for (int i = 0; i < recipe->inputs.count; i++)
        land->record(land, ENTRY_USED, &recipe->inputs.items[i].good,
                     recipe->inputs.items[i].count);
    if (recipe->output.count)
        land->record(land, ENTRY_MADE, &recipe->output.good, recipe->output.count);
    p->building.progress = 0;
    p->building.stage = STAGE_STANDING;
    if (recipe->behaviour)
        recipe->behaviour->act(land, p->id, recipe->setting);
}

void building_advance(struct land *land, uint64_t id)
{
    struct premises p;
    struct inventory goods;
    if (!premises_load(land, id, &p))
        return;
    struct building *b = &p.building;
    const struct recipe *recipe = p.recipe;
    enum stage stage = b->stage;
    if (recipe || stage == STAGE_HEAP)
        land->inventory(land, id, &goods);
    if (stage == STAGE_HEAP && inventory_empty(&goods)) {
        building_demolish(land, id);
        return;
    }
    b->progress = fmax(b->progress + (land->now - b->since) * b->pace, 0);
    b->since = land->now;
    /* A worker who has just left has still earned the batch. */
    if (recipe && is_due(recipe->seconds, b->progress) &&
        (!recipe->behaviour || !recipe->behaviour->hold ||
         !recipe->behaviour->hold(land, id, recipe->setting)))
        finish_batch(land, &p, &goods);
    b->pace = recipe && b->stage == stage ? (float)prospect_of(land, &p, &goods).pace : 0;
    b->due = recipe && b->pace > 0 ? land->now + (recipe->seconds - b->progress) / b->pace
                                   : look_again(land, id, IDLE_SECONDS);
    land->put_building(land, id, b);
}

static void explain_recipe(const struct land *land, const struct premises *p, char *text,
                           size_t size)
{
    struct inventory goods;
    const struct building *b = &p->building;
    land->inventory(land, p->id, &goods);
    struct prospect prospect = prospect_of(land, p, &goods);
    const struct amount *obstacle = prospect.obstacle;
    if (obstacle == &p->recipe->output)
        snprintf(text, size, "idle: its store of %s is full", obstacle->good.text);
    else if (obstacle)
        snprintf(text, size, "idle: it needs %d %s and has %d", obstacle->count,
                 obstacle->good.text, inventory_count(&goods, &obstacle->good));
    else if (prospect.hold)
        snprintf(text, size, "idle: %s", prospect.hold);
    else
        snprintf(text, size, "%s: %.1f of %g seconds done",
                 b->stage == STAGE_SITE ? "being built" : "working",
                 b->progress + (land->now - b->since) * b->pace, p->recipe->seconds);
}

bool building_explain(const struct land *land, uint64_t id, char *text, size_t size)
{
    struct premises p;
    if (!premises_load(land, id, &p))
        return false;
    if (p.recipe)
        explain_recipe(land, &p, text, size);
    else if (p.type)
        snprintf(text, size, "idle: a %s has no recipe", p.type->name.text);
    else if (p.building.stage == STAGE_HEAP)
        snprintf(text, size, "idle: it is a heap of goods, waiting for a hauler");
    else
        snprintf(text, size, "idle: no content file has [Building %s]", p.building.kind.text);
    return true;
}
