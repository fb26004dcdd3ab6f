#include "citizen.h"

#include <math.h>
#include <stdio.h>

#include "building.h"
#include "path.h"
#include "scheduler.h"

#define IDLE_SECONDS 1.5

enum result { STEP_DONE, STEP_GOES_ON, STEP_FAILED };

static bool find_target(const struct land *land, uint64_t target, struct point *at,
                        struct name *kind)
{
    struct building building;
    struct deposit deposit;
    if (land->building(land, target, &building)) {
        *at = building_door(&building);
        *kind = building.stage == STAGE_HEAP ? (struct name){ "heap" } : building.kind;
    } else if (land->deposit(land, target, &deposit)) {
        *at = deposit.at;
        *kind = *deposit.kind.text ? deposit.kind : (struct name){ "crop" };
    } else {
        return false;
    }
    return true;
}

static enum result go(struct land *land, struct citizen *c, struct point there)
{
    if (isnan(c->at.x + c->at.y))
        c->at = there;
    c->heading = c->at;
    if (c->at.x == there.x && c->at.y == there.y)
        return STEP_DONE;
    c->heading = path_next(land, c->at, there);
    return STEP_GOES_ON;
}

static enum result work(struct land *land, struct citizen *c, struct step *step)
{
    step->begun = !step->begun;
    land->put_step(land, c->step, step);
    building_advance(land, step->target);
    c->due = land->now + (step->begun ? step->number : 0);
    return step->begun ? STEP_GOES_ON : STEP_DONE;
}

static const struct resource_type *type_of(const struct content *content,
                                           const struct deposit *deposit, const struct name *good)
{
    for (const struct resource_type *type = content->resources;
         type < content->resources + content->resource_count; type++)
        if (name_equal(&type->yield.good, good) &&
            (type->crop ? !*deposit->kind.text : name_equal(&type->name, &deposit->kind)))
            return type;
    return nullptr;
}

static int gather(struct land *land, const struct step *step, struct deposit *deposit)
{
    const struct resource_type *type = type_of(land->content, deposit, &step->name);
    int left = type ? deposit_left(land, type, deposit) : 0,
        count = left < step->count ? left : step->count;
    if (count <= 0)
        return 0;
    deposit->taken = type->yield.count - left + count;
    deposit->regrows = land->now + type->regrow_seconds;
    if (count == left && !type->crop && isinf(type->regrow_seconds))
        land->remove(land, step->target);
    else
        land->put_deposit(land, step->target, deposit);
    land->record(land, ENTRY_GATHERED, &step->name, count);
    return count;
}

static enum result pick_up(struct land *land, struct citizen *c, const struct step *step)
{
    struct deposit deposit;
    struct inventory goods;
    if (c->load.count)
        return STEP_FAILED;
    c->load.good = step->name;
    if (land->deposit(land, step->target, &deposit)) {
        c->load.count = gather(land, step, &deposit);
    } else {
        land->inventory(land, step->target, &goods);
        c->load.count = inventory_take(&goods, &step->name, step->count);
        land->put_inventory(land, step->target, &goods);
        building_advance(land, step->target);
    }
    return c->load.count ? STEP_DONE : STEP_FAILED;
}

static enum result deliver(struct land *land, struct citizen *c, const struct step *step)
{
    struct premises premises;
    struct inventory goods;
    if (!premises_load(land, step->target, &premises))
        return STEP_FAILED;
    land->inventory(land, step->target, &goods);
    c->load.count -= inventory_put(&goods, &c->load.good, c->load.count,
                                   premises_capacity(&premises, &c->load.good));
    land->put_inventory(land, step->target, &goods);
    building_advance(land, step->target);
    return c->load.count ? STEP_FAILED : STEP_DONE;
}

static enum result behave(struct land *land, const struct step *step)
{
    const struct behaviour *behaviour = content_behaviour(land->content, &step->name);
    if (!behaviour || (behaviour->hold && behaviour->hold(land, step->target, step->number)))
        return STEP_DONE;
    behaviour->act(land, step->target, step->number);
    return STEP_DONE;
}

static enum result run_step(struct land *land, struct citizen *c, struct step *step)
{
    struct point there;
    struct name kind;
    /* A behaviour may follow the harvest or the last pick of its target. */
    if (step->act != ACT_DO && !find_target(land, step->target, &there, &kind))
        return STEP_FAILED;
    switch (step->act) {
    case ACT_GO:
        return go(land, c, there);
    case ACT_WORK:
        return work(land, c, step);
    case ACT_PICK_UP:
        return pick_up(land, c, step);
    case ACT_DELIVER:
        return deliver(land, c, step);
    case ACT_DO:
        break;
    }
    return behave(land, step);
}

/* Gives up its claims. What it carries is left for a hauler, so nobody is stuck with a load. */
static void end_job(struct land *land, struct citizen *c)
{
    for (struct step step; land->step(land, c->step, &step); c->step = step.next)
        land->remove(land, c->step);
    if (c->load.count > 0)
        heap_make(land, c->at, &(struct inventory){ 1, { c->load } });
    c->step = 0;
    c->job = (struct name){};
    c->load = (struct amount){};
}

static void begin_job(struct land *land, struct citizen *c)
{
    struct plan plan;
    if (!schedule(land, c, &plan, nullptr, 0))
        return;
    c->job = plan.job->name;
    for (int i = plan.job->phase_count - 1; i >= 0; i--) {
        plan.steps[i].next = c->step;
        c->step = land->put_step(land, 0, &plan.steps[i]);
    }
}

void citizen_advance(struct land *land, struct citizen *c)
{
    bool fresh = !c->step;
    if (fresh)
        begin_job(land, c);
    for (struct step step; land->step(land, c->step, &step); c->step = step.next) {
        enum result result = run_step(land, c, &step);
        if (result == STEP_GOES_ON)
            return;
        if (result == STEP_FAILED)
            break;
        land->remove(land, c->step);
    }
    end_job(land, c);
    /* No job was found, or one that took no time. */
    if (fresh)
        c->due = look_again(land, c->id, IDLE_SECONDS);
}

void citizen_explain(const struct land *land, const struct citizen *c, char *text, size_t size)
{
    struct step step;
    struct plan plan;
    struct point at;
    struct name kind = { "what is gone:" };
    char why[800];
    if (land->step(land, c->step, &step)) {
        find_target(land, step.target, &at, &kind);
        snprintf(text, size, "%s: %s %s %llu", c->job.text,
                 step.act == ACT_GO ? "going to" : "working at", kind.text,
                 (unsigned long long)step.target);
    } else if (schedule(land, c, &plan, why, sizeof why)) {
        snprintf(text, size, "%s: about to start", plan.job->name.text);
    } else {
        snprintf(text, size, "idle: %s", why);
    }
}
