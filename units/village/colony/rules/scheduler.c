/* A job is planned stop by stop: each GoTo= takes the nearest place at which the phases up to the
 * next can be done, and from which the rest of the job can. */
#include "scheduler.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "building.h"

enum { BATCHES_FORESEEN = 100, DEAD_ENDS_MAX = 4 * GOODS_MAX + PHASES_MAX };

/* What a citizen would have in hand. */
struct cargo {
    struct amount load;
    int picked_at;
    bool from_hub;
};

/* A stop that has no place for this cargo. */
struct dead_end {
    int phase;
    struct cargo cargo;
    bool seen;
};

struct planner {
    const struct land *land;
    const struct citizen *citizen;
    struct plan *plan;
    struct dead_end dead_ends[DEAD_ENDS_MAX], furthest;
    int dead_end_count;
};

/* A place as it will be, once all who have claims on it have been there. */
struct stop {
    struct planner *planner;
    int phase;
    struct cargo cargo;
    bool found, seen; /* The second says that there is such a place at all. */
    bool picky, passed_over;
    struct premises premises;
    struct inventory goods, coming, going;
    int workers, claims;
};

static bool plan_stop(struct planner *p, int phase, struct cargo cargo);

static const struct phase *phase_at(const struct planner *p, int phase)
{
    static const struct phase end = { .act = ACT_GO };
    return phase < p->plan->job->phase_count ? &p->plan->job->phases[phase] : &end;
}

static int least(int a, int b)
{
    return a < b ? a : b;
}

static void add_claim(struct stop *s, const struct step *step)
{
    s->claims++;
    s->workers += step->act == ACT_WORK;
    if (step->act == ACT_PICK_UP || step->act == ACT_DELIVER)
        inventory_put(step->act == ACT_DELIVER ? &s->coming : &s->going, &step->name, step->count,
                      INT_MAX);
}

static bool note_claim(void *context, uint64_t id)
{
    struct stop *s = context;
    struct step step;
    if (s->planner->land->step(s->planner->land, id, &step))
        add_claim(s, &step);
    return false;
}

static void count_claims(struct stop *s, uint64_t target)
{
    const struct planner *p = s->planner;
    s->coming.count = s->going.count = s->workers = s->claims = 0;
    p->land->each_claim(p->land, target, note_claim, s);
    for (int i = 0; i < s->phase; i++)
        if (p->plan->steps[i].target == target)
            add_claim(s, &p->plan->steps[i]);
}

static struct step *draft_step(struct planner *p, int phase, uint64_t target)
{
    const struct phase *given = phase_at(p, phase);
    struct step *step = &p->plan->steps[phase];
    *step = (struct step){
        .citizen = p->citizen->id, .target = target, .act = given->act, .number = given->number
    };
    if (given->act == ACT_DO)
        step->name = given->name;
    return step;
}

int deposit_left(const struct land *land, const struct resource_type *type,
                 const struct deposit *deposit)
{
    int left = type->yield.count - deposit->taken;
    return left > 0 ? left : is_due(deposit->regrows, land->now) ? type->yield.count : 0;
}

static bool try_deposit(void *context, uint64_t id)
{
    struct stop *s = context;
    struct planner *p = s->planner;
    const struct resource_type *type =
        content_resource(p->land->content, &phase_at(p, s->phase)->name);
    struct deposit deposit;
    if (!p->land->deposit(p->land, id, &deposit) ||
        (!type->crop && !name_equal(&deposit.kind, &type->name)))
        return false;
    int left = deposit_left(p->land, type, &deposit), phase = s->phase;
    if (left)
        count_claims(s, id);
    if (!left || s->claims)
        return false;
    struct cargo cargo = s->cargo;
    do {
        struct step *step = draft_step(p, phase, id);
        if (step->act == ACT_PICK_UP) {
            cargo = (struct cargo){ { type->yield.good, least(left, phase_at(p, phase)->count) },
                                    phase,
                                    false };
            step->name = cargo.load.good;
            step->count = cargo.load.count;
        }
    } while (phase_at(p, ++phase)->act != ACT_GO);
    s->found = plan_stop(p, phase, cargo);
    /* One further off would meet the same trouble. */
    return true;
}

static bool try_phases(struct stop *s, int phase, struct cargo cargo);

static bool try_pick_up(struct stop *s, int phase)
{
    const struct phase *given = phase_at(s->planner, phase);
    const struct premises *premises = &s->premises;
    bool hub = premises_is_hub(premises);
    for (int i = 0; i < s->goods.count; i++) {
        struct amount spare = s->goods.items[i];
        spare.count = least(spare.count - inventory_count(&s->going, &spare.good), given->count);
        if (spare.count <= 0 || (*given->name.text && !name_equal(&given->name, &spare.good)) ||
            (!hub && premises_capacity(premises, &spare.good)))
            continue;
        struct step *step = draft_step(s->planner, phase, premises->id);
        step->name = spare.good;
        step->count = spare.count;
        if (try_phases(s, phase + 1, (struct cargo){ spare, phase, hub }))
            return true;
    }
    return false;
}

/* A workshop is not worth a trip while it is over half full and can go on. */
static int room_for(const struct stop *s, const struct name *good, bool to_work)
{
    const struct premises *p = &s->premises;
    int capacity = premises_capacity(p, good),
        room = inventory_room(&s->goods, good, capacity - inventory_count(&s->coming, good));
    bool stocked = p->building.stage == STAGE_STANDING && !premises_is_hub(p) && p->recipe &&
                   room * 2 < capacity && capacity - room >= recipe_needs(p->recipe, good);
    return stocked && !to_work ? 0 : room;
}

static bool try_deliver(struct stop *s, int phase, struct cargo cargo)
{
    struct planner *p = s->planner;
    const struct name *good = &cargo.load.good;
    int count = least(cargo.load.count, room_for(s, good, phase_at(p, phase + 1)->act == ACT_WORK));
    if (!count || (cargo.from_hub && premises_is_hub(&s->premises)))
        return false;
    struct step *step = draft_step(p, phase, s->premises.id);
    step->name = *good;
    step->count = p->plan->steps[cargo.picked_at].count = count;
    inventory_put(&s->goods, good, count, INT_MAX);
    bool found = try_phases(s, phase + 1, (struct cargo){});
    inventory_take(&s->goods, good, count);
    return found;
}

/* Later phases may count on what the work makes. */
static bool try_work(struct stop *s, int phase, struct cargo cargo)
{
    const struct recipe *recipe = s->premises.recipe;
    const struct step *step = draft_step(s->planner, phase, s->premises.id);
    enum goal goal = phase_at(s->planner, s->phase)->goal;
    if (!recipe || !recipe->workers)
        return (goal == GOAL_HUB || goal == GOAL_KIND) && try_phases(s, phase + 1, cargo);
    int capacity = s->premises.type->capacity;
    if (s->workers >= recipe->workers || recipe_obstacle(recipe, &s->goods, capacity))
        return false;
    struct inventory before = s->goods;
    for (int batch = 1; batch <= BATCHES_FORESEEN && recipe->output.count &&
                        is_due(batch * recipe->seconds, step->number) &&
                        recipe_run(recipe, &s->goods, capacity);)
        batch++;
    bool found = try_phases(s, phase + 1, cargo);
    s->goods = before;
    return found;
}

static bool try_phases(struct stop *s, int phase, struct cargo cargo)
{
    switch (phase_at(s->planner, phase)->act) {
    case ACT_PICK_UP:
        return try_pick_up(s, phase);
    case ACT_DELIVER:
        return try_deliver(s, phase, cargo);
    case ACT_WORK:
        return try_work(s, phase, cargo);
    case ACT_DO:
        draft_step(s->planner, phase, s->premises.id);
        return try_phases(s, phase + 1, cargo);
    case ACT_GO:
        break;
    }
    return plan_stop(s->planner, phase, cargo);
}

static bool is_goal(const struct phase *go, const struct premises *p)
{
    switch (go->goal) {
    case GOAL_HUB:
        return premises_is_hub(p);
    case GOAL_SITE:
        return p->building.stage == STAGE_SITE;
    case GOAL_BUILDING:
        return p->building.stage == STAGE_STANDING;
    case GOAL_KIND:
        return p->building.stage == STAGE_STANDING && name_equal(&p->building.kind, &go->name);
    case GOAL_ANYWHERE:
    case GOAL_RESOURCE:
        break;
    }
    return true;
}

/* If the nearest always won, those further off would never get a good that is scarce. */
static bool loses_toss(const struct planner *p, uint64_t id)
{
    uint64_t mixed =
        ((uint64_t)(p->land->now * 1000) + id * 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9;
    return (mixed ^ mixed >> 31) * 0x94d049bb133111eb >> 63;
}

static bool try_building(void *context, uint64_t id)
{
    struct stop *s = context;
    struct planner *p = s->planner;
    bool delivers = phase_at(p, s->phase + 1)->act == ACT_DELIVER;
    if (!premises_load(p->land, id, &s->premises) || !is_goal(phase_at(p, s->phase), &s->premises))
        return false;
    s->seen = true;
    if (delivers && !premises_capacity(&s->premises, &s->cargo.load.good))
        return false;
    if (delivers && s->picky && !premises_is_hub(&s->premises) && loses_toss(p, id)) {
        s->passed_over = true;
        return false;
    }
    p->land->inventory(p->land, id, &s->goods);
    count_claims(s, id);
    draft_step(p, s->phase, id);
    return s->found = try_phases(s, s->phase + 1, s->cargo);
}

/* Its count is the largest load that has failed there, or -1. Null if the list is full. */
static struct dead_end *dead_end_of(struct planner *p, int phase, const struct cargo *cargo)
{
    struct dead_end *end = p->dead_ends;
    for (; end < p->dead_ends + p->dead_end_count; end++)
        if (end->phase == phase && end->cargo.from_hub == cargo->from_hub &&
            name_equal(&end->cargo.load.good, &cargo->load.good))
            return end;
    if (p->dead_end_count == DEAD_ENDS_MAX)
        return nullptr;
    p->dead_end_count++;
    *end = (struct dead_end){ phase, *cargo, false };
    end->cargo.load.count = -1;
    return end;
}

static bool plan_stop(struct planner *p, int phase, struct cargo cargo)
{
    if (phase == p->plan->job->phase_count)
        return true;
    /* Giving up once the list is full bounds the work of one choice. */
    struct dead_end *end = dead_end_of(p, phase, &cargo);
    if (!end || end->cargo.load.count >= cargo.load.count)
        return false;
    const struct phase *go = phase_at(p, phase);
    struct stop s;
    s.planner = p;
    s.phase = phase;
    s.cargo = cargo;
    s.found = s.seen = s.passed_over = false;
    s.picky = true;
    enum sort sort = go->goal != GOAL_RESOURCE                             ? SORT_BUILDING
                     : content_resource(p->land->content, &go->name)->crop ? SORT_CROP
                                                                           : SORT_DEPOSIT;
    p->land->each_near(p->land, sort, p->citizen->at, p->land->reach,
                       sort == SORT_BUILDING ? try_building : try_deposit, &s);
    s.picky = false;
    if (!s.found && s.passed_over)
        p->land->each_near(p->land, sort, p->citizen->at, p->land->reach, try_building, &s);
    if (!s.found)
        end->cargo.load.count = cargo.load.count;
    if (!s.found && phase >= p->furthest.phase)
        p->furthest = (struct dead_end){ phase, cargo, s.seen };
    return s.found;
}

static void add_reason(char *why, size_t size, const struct name *job, const char *reason)
{
    size_t used = strlen(why);
    snprintf(why + used, size - used, "%s%s: %s", used ? "; " : "", job->text, reason);
}

static void explain(const struct planner *p, char *why, size_t size)
{
    const struct phase *go = phase_at(p, p->furthest.phase),
                       *then = phase_at(p, p->furthest.phase + 1);
    const char *lack = "is there", *good = "";
    if (go->goal == GOAL_RESOURCE) {
        lack = "is ready and unclaimed";
    } else if (!p->furthest.seen) {
        lack = "exists";
    } else if (then->act == ACT_WORK) {
        lack = "has a free slot and work to do";
    } else if (then->act == ACT_PICK_UP) {
        lack = "can spare ";
        good = *then->name.text ? then->name.text : "anything";
    } else if (then->act == ACT_DELIVER) {
        lack = phase_at(p, p->furthest.phase + 2)->act == ACT_WORK ? "has room and work for "
               : p->furthest.cargo.from_hub                        ? "but a hub has room for "
                                                                   : "has room for ";
        good = p->furthest.cargo.load.good.text;
    }
    char reason[160];
    snprintf(reason, sizeof reason, "no %s within %g m %s%s",
             go->goal == GOAL_ANYWHERE ? "place"
             : go->goal < GOAL_KIND    ? goal_names[go->goal]
                                       : go->name.text,
             p->land->reach, lack, good);
    add_reason(why, size, &p->plan->job->name, reason);
}

static bool try_job(struct planner *p, const struct job *job, char *why, size_t size)
{
    p->plan->job = job;
    p->dead_end_count = 0;
    p->furthest = (struct dead_end){};
    if (plan_stop(p, 0, (struct cargo){}))
        return true;
    if (why)
        explain(p, why, size);
    return false;
}

static bool is_listed(const struct priorities *priorities, const struct job *job)
{
    for (int i = 0; i < priorities->count; i++)
        if (name_equal(&priorities->items[i].job, &job->name))
            return true;
    return false;
}

bool schedule(const struct land *land, const struct citizen *citizen, struct plan *plan, char *why,
              size_t size)
{
    const struct content *content = land->content;
    struct planner p;
    struct priorities priorities;
    p.land = land;
    p.citizen = citizen;
    p.plan = plan;
    const char *wrong = priorities_parse(citizen->priorities, &priorities);
    if (why)
        snprintf(why, size, "%s%s", wrong ? "its priorities are wrong: " : "", wrong ? wrong : "");
    for (enum level level = LEVEL_HIGH; !wrong && level > LEVEL_NEVER; level--) {
        for (int i = 0; i < priorities.count; i++) {
            const struct job *job = priorities.items[i].level == level
                                        ? content_job(content, &priorities.items[i].job)
                                        : nullptr;
            if (job && try_job(&p, job, why, size))
                return true;
            if (!job && why && priorities.items[i].level == level)
                add_reason(why, size, &priorities.items[i].job, "the content has no such job");
        }
        for (const struct job *job = content->jobs; job < content->jobs + content->job_count; job++)
            if (job->level == level && !is_listed(&priorities, job) && try_job(&p, job, why, size))
                return true;
    }
    if (why && !*why)
        snprintf(why, size, "its priorities allow no job");
    return false;
}
