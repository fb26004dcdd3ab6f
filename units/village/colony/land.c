/* The rules' view of the land, answered from components. */
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "colony.h"
#include "rules/building.h"

WD_FIELDS(WD_WRITE(NAME, Building, kind), WD_WRITE(uint8_t, Building, stage),
          WD_WRITE(float, Building, width), WD_WRITE(float, Building, depth),
          WD_WRITE(double, Production, progress), WD_WRITE(double, Production, since),
          WD_WRITE(float, Production, pace), WD_WRITE(double, Production, due));
WD_FIELDS(WD_WRITE(wd_entity, Step, citizen), WD_WRITE(wd_entity, Step, target),
          WD_WRITE(wd_entity, Step, next), WD_WRITE(uint8_t, Step, act), WD_WRITE(NAME, Step, name),
          WD_WRITE(int32_t, Step, count), WD_WRITE(double, Step, number),
          WD_WRITE(bool, Step, begun));
WD_FIELDS(WD_WRITE(wd_entity, Stock, holder), WD_WRITE(NAME, Stock, good),
          WD_WRITE(int32_t, Stock, count), WD_WRITE(NAME, Ledger, good),
          WD_WRITE(int64_t, Ledger, gathered), WD_WRITE(int64_t, Ledger, made),
          WD_WRITE(int64_t, Ledger, used), WD_WRITE(int64_t, Ledger, stolen));
WD_FIELDS(WD_READ(NAME, Deposit, kind), WD_WRITE(int32_t, Depletion, taken),
          WD_WRITE(double, Depletion, regrows), WD_WRITE(double, Crop, growth),
          WD_READ(double, Ripe, since));
WD_FIELDS(WD_READ(PRIORITIES, Citizen, priorities), WD_WRITE(NAME, Work, job),
          WD_WRITE(wd_entity, Work, step), WD_WRITE(NAME, Work, good),
          WD_WRITE(int32_t, Work, load), WD_WRITE(double, Work, due));

enum { FEW = 64 };

struct colony colony;

static wd *service(const struct land *land)
{
    return ((const struct colony *)land)->w;
}

static struct name name_in(const char (*field)[NAME_SIZE])
{
    struct name name = {};
    if (field)
        memcpy(name.text, *field, NAME_SIZE);
    return name;
}

static void put_name(char (*field)[NAME_SIZE], const struct name *name)
{
    memcpy(*field, name->text, NAME_SIZE);
}

wd_entity spawn_at(wd *w, const char *prefab, struct point at)
{
    wd_entity e = wd_spawn(w, prefab);
    wd_set(w, e, Position, x, at.x);
    wd_set(w, e, Position, y, at.y);
    wd_set(w, e, Heading, x, at.x);
    wd_set(w, e, Heading, y, at.y);
    return e;
}

static bool get_building(const struct land *land, uint64_t e, struct building *b)
{
    wd *w = service(land);
    const char (*kind)[NAME_SIZE] = wd_peek(w, e, Building, kind);
    if (kind)
        *b = (struct building){ name_in(kind),
                                wd_get(w, e, Building, stage),
                                position_of(w, e),
                                wd_get(w, e, Building, width),
                                wd_get(w, e, Building, depth),
                                wd_get(w, e, Production, progress),
                                wd_get(w, e, Production, since),
                                wd_get(w, e, Production, due),
                                wd_get(w, e, Production, pace) };
    return kind;
}

/* Only a new building's place and size are written, so that its lookups stay current. */
static uint64_t put_building(struct land *land, uint64_t e, const struct building *b)
{
    wd *w = service(land);
    if (!e) {
        e = spawn_at(w, "building", b->at);
        put_name(wd_edit(w, e, Building, kind), &b->kind);
        wd_set(w, e, Building, width, b->width);
        wd_set(w, e, Building, depth, b->depth);
    }
    if (wd_get(w, e, Building, stage) != (uint8_t)b->stage)
        wd_set(w, e, Building, stage, (uint8_t)b->stage);
    wd_set(w, e, Production, progress, b->progress);
    wd_set(w, e, Production, since, b->since);
    wd_set(w, e, Production, pace, b->pace);
    wd_set(w, e, Production, due, b->due);
    return e;
}

static bool get_deposit(const struct land *land, uint64_t e, struct deposit *d)
{
    wd *w = service(land);
    const char (*kind)[NAME_SIZE] = wd_peek(w, e, Deposit, kind);
    if (!kind && !wd_peek(w, e, Ripe, since))
        return false;
    *d = (struct deposit){ name_in(kind), position_of(w, e), wd_get(w, e, Depletion, taken),
                           wd_get(w, e, Depletion, regrows) };
    return true;
}

static void put_deposit(struct land *land, uint64_t e, const struct deposit *d)
{
    wd *w = service(land);
    if (wd_set(w, e, Crop, growth, 0))
        wd_remove(w, e, "Ripe");
    wd_set(w, e, Depletion, taken, d->taken);
    wd_set(w, e, Depletion, regrows, d->regrows);
}

static bool get_step(const struct land *land, uint64_t e, struct step *s)
{
    wd *w = service(land);
    wd_entity citizen = wd_get(w, e, Step, citizen);
    if (!citizen)
        return false;
    *s = (struct step){ citizen,
                        wd_get(w, e, Step, target),
                        wd_get(w, e, Step, next),
                        wd_get(w, e, Step, act),
                        name_in(wd_peek(w, e, Step, name)),
                        wd_get(w, e, Step, count),
                        wd_get(w, e, Step, number),
                        wd_get(w, e, Step, begun) };
    return true;
}

static uint64_t put_step(struct land *land, uint64_t e, const struct step *s)
{
    wd *w = service(land);
    if (!e) {
        e = wd_spawn(w, "Step");
        wd_set(w, e, Step, citizen, s->citizen);
        wd_set(w, e, Step, target, s->target);
        wd_set(w, e, Step, next, s->next);
        wd_set(w, e, Step, act, (uint8_t)s->act);
        put_name(wd_edit(w, e, Step, name), &s->name);
        wd_set(w, e, Step, count, s->count);
        wd_set(w, e, Step, number, s->number);
    }
    wd_set(w, e, Step, begun, s->begun);
    return e;
}

static size_t find_stock(wd *w, uint64_t holder, wd_entity rows[GOODS_MAX])
{
    size_t count = wd_find(w, Stock, holder, holder, rows, GOODS_MAX);
    return count < GOODS_MAX ? count : GOODS_MAX;
}

static void get_inventory(const struct land *land, uint64_t holder, struct inventory *goods)
{
    wd *w = service(land);
    wd_entity rows[GOODS_MAX];
    goods->count = 0;
    for (size_t i = 0, count = find_stock(w, holder, rows); i < count; i++) {
        struct name good = name_in(wd_peek(w, rows[i], Stock, good));
        inventory_put(goods, &good, wd_get(w, rows[i], Stock, count), INT_MAX);
    }
}

static void put_inventory(struct land *land, uint64_t holder, const struct inventory *goods)
{
    wd *w = service(land);
    wd_entity rows[GOODS_MAX];
    size_t had = find_stock(w, holder, rows);
    for (size_t i = 0; i < (size_t)goods->count; i++) {
        if (i >= had) {
            rows[i] = wd_spawn(w, "Stock");
            wd_set(w, rows[i], Stock, holder, holder);
        }
        put_name(wd_edit(w, rows[i], Stock, good), &goods->items[i].good);
        wd_set(w, rows[i], Stock, count, goods->items[i].count);
    }
    for (size_t i = (size_t)goods->count; i < had; i++)
        wd_despawn(w, rows[i]);
}

static void each_near(const struct land *land, enum sort sort, struct point at, float radius,
                      land_visitor *visit, void *context)
{
    wd_nearest_where(service(land), colony.spaces[sort], at.x, at.y, radius, visit, context);
}

/* Evaluates `lookup` with `found` and `most`, again if that was too few, and visits all. */
#define VISIT_ALL(w, lookup, visit, context) \
    do { \
        wd_entity few[FEW], *found = few; \
        size_t most = FEW, count = (lookup); \
        if (count > most && !(found = calloc(most = count, sizeof *found))) \
            wd_fail(w, "out of memory"); \
        count = found == few ? count : (lookup); \
        for (size_t i = 0; i < count && !(visit)(context, found[i]);) \
            i++; \
        if (found != few) \
            free(found); \
    } while (0)

static void each_along(const struct land *land, struct point from, struct point to,
                       land_visitor *visit, void *context)
{
    wd *w = service(land);
    VISIT_ALL(w,
              wd_on_segment(w, colony.spaces[SORT_BUILDING], from.x, from.y, to.x, to.y,
                            0.71 * FOOTPRINT_MAX, found, most),
              visit, context);
}

static void each_claim(const struct land *land, uint64_t target, land_visitor *visit, void *context)
{
    wd *w = service(land);
    VISIT_ALL(w, wd_find(w, Step, target, target, found, most), visit, context);
}

static void remove_entity(struct land *land, uint64_t e)
{
    wd_despawn(service(land), e);
}

static void record(struct land *land, enum entry entry, const struct name *good, int count)
{
    wd *w = service(land);
    wd_entity row;
    if (!wd_find(w, Ledger, good, good->text, &row, 1)) {
        row = wd_spawn(w, "Ledger");
        put_name(wd_edit(w, row, Ledger, good), good);
    }
    *(entry == ENTRY_GATHERED ? wd_edit(w, row, Ledger, gathered)
      : entry == ENTRY_MADE   ? wd_edit(w, row, Ledger, made)
      : entry == ENTRY_USED   ? wd_edit(w, row, Ledger, used)
                              : wd_edit(w, row, Ledger, stolen)) += count;
}

bool citizen_load(wd *w, wd_entity e, struct citizen *c)
{
    if (!wd_has(w, e, "citizen"))
        return false;
    *c = (struct citizen){ e,
                           position_of(w, e),
                           { wd_get(w, e, Heading, x), wd_get(w, e, Heading, y) },
                           *wd_peek(w, e, Citizen, priorities),
                           name_in(wd_peek(w, e, Work, job)),
                           wd_get(w, e, Work, step),
                           { name_in(wd_peek(w, e, Work, good)), wd_get(w, e, Work, load) },
                           wd_get(w, e, Work, due) };
    return true;
}

void citizen_store(wd *w, const struct citizen *c)
{
    if (isnan(wd_get(w, c->id, Position, x) + wd_get(w, c->id, Position, y))) {
        wd_set(w, c->id, Position, x, c->at.x);
        wd_set(w, c->id, Position, y, c->at.y);
    }
    wd_set(w, c->id, Heading, x, c->heading.x);
    wd_set(w, c->id, Heading, y, c->heading.y);
    put_name(wd_edit(w, c->id, Work, job), &c->job);
    wd_set(w, c->id, Work, step, c->step);
    put_name(wd_edit(w, c->id, Work, good), &c->load.good);
    wd_set(w, c->id, Work, load, c->load.count);
    wd_set(w, c->id, Work, due, c->due);
}

WD_PASS(drop_steps, WD_ID(step), WD_READ(wd_entity, Step, citizen))
{
    for (int i = 0; i < rows.count; i++)
        if (!wd_peek(w, citizen[i], Work, step))
            wd_despawn(w, step[i]);
}

WD_PASS(drop_stock, WD_ID(stock), WD_READ(wd_entity, Stock, holder), WD_READ(NAME, Stock, good),
        WD_READ(int32_t, Stock, count))
{
    for (int i = 0; i < rows.count; i++) {
        struct name name = name_in(&good[i]);
        if (!wd_peek(w, holder[i], Building, kind)) {
            record(&colony.land, ENTRY_STOLEN, &name, count[i]);
            wd_despawn(w, stock[i]);
        }
    }
}

void land_tidy(wd *w)
{
    wd_entity gone[FEW];
    size_t buildings = wd_removed(w, "Building", gone, FEW);
    bool stranded = buildings > FEW;
    for (size_t i = 0; !stranded && i < buildings; i++)
        stranded = wd_find(w, Stock, holder, gone[i], nullptr, 0);
    if (stranded)
        wd_run(w, &drop_stock);
    if (wd_removed(w, "Citizen", nullptr, 0))
        wd_run(w, &drop_steps);
}

void land_provision(wd *w, const struct content *content)
{
    double reach = wd_config_number(w, "Reach", 190);
    if (!(reach > 0 && reach <= 1e5))
        wd_config_reject(w, "Reach", "give metres, above 0 and up to 100000");
    colony.w = w;
    wd_watch(w, "Building");
    wd_watch(w, "Citizen");
    colony.land = (struct land){ .content = content,
                                 .reach = (float)reach,
                                 .building = get_building,
                                 .deposit = get_deposit,
                                 .step = get_step,
                                 .inventory = get_inventory,
                                 .each_near = each_near,
                                 .each_along = each_along,
                                 .each_claim = each_claim,
                                 .put_building = put_building,
                                 .put_step = put_step,
                                 .put_deposit = put_deposit,
                                 .put_inventory = put_inventory,
                                 .remove = remove_entity,
                                 .record = record };
    colony.spaces[SORT_BUILDING] = wd_space_new(w, "Position.x", "Position.y", 96, "Building");
    colony.spaces[SORT_DEPOSIT] = wd_space_new(w, "Position.x", "Position.y", 96, "Deposit");
    colony.spaces[SORT_CROP] = wd_space_new(w, "Position.x", "Position.y", 64, "Ripe");
}

struct land *land_now(wd *w)
{
    colony.land.now = wd_time(w);
    return &colony.land;
}
