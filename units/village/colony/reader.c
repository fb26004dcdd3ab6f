/* Reads content files. Names come first, so that files may refer to each other in any order. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../valley.h"
#include "colony.h"
#include "rules/building.h"

enum { TYPES_MAX = 256, COUNT_MAX = 1000000 };
enum section { SECTION_BUILDING, SECTION_RESOURCE, SECTION_JOB, SECTION_START };

#define CHOICES(...) ((const char *const[]){ __VA_ARGS__, nullptr })
#define EACH_KEY(line, header) for (const wd_line *(line) = (header) + 1; (line)->key; (line)++)

struct names {
    const char *texts[TYPES_MAX + 1];
    const wd_line *lines[TYPES_MAX];
    size_t count;
};

struct reader {
    wd *w;
    struct content *content;
    struct start *start;
    /* Places are the words of enum goal, and then buildings and resources. */
    struct names places, jobs, goods, behaviours;
    /* Where goods are asked for. Something must give each. */
    struct names wanted;
};

static void *grow(wd *w, void *array, size_t *count, size_t size)
{
    char *grown = realloc(array, ++*count * size);
    if (!grown)
        wd_fail(w, "out of memory");
    memset(grown + (*count - 1) * size, 0, size);
    return grown;
}

#define APPEND(w, array, count) \
    ((array) = grow(w, array, &(count), sizeof *(array)), &(array)[(count) - 1])

static struct name read_name(wd *w, const wd_line *line, const char *text)
{
    struct name name;
    if (!name_make(&name, text, strlen(text)))
        wd_reject(w, line, "\"%.80s\" is not a name; use 1 to 23 letters, digits, - and _", text);
    return name;
}

/* Returns the line that had the name before, if any. */
static const wd_line *add_name(wd *w, struct names *names, const wd_line *line, const char *text)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcasecmp(names->texts[i], text) == 0)
            return names->lines[i];
    if (names->count == TYPES_MAX)
        wd_reject(w, line, "there can be at most %d such names", TYPES_MAX);
    names->lines[names->count] = line;
    names->texts[names->count++] = text;
    return nullptr;
}

static const char *const *read_words(wd *w, const wd_line *line, const char *text, size_t least,
                                     size_t most, const char *example)
{
    const char *const *words = wd_as_list(w, line, text, " \t");
    size_t count = 0;
    while (words[count])
        count++;
    if (count < least || count > most)
        wd_reject(w, line, "\"%.80s\" is not like \"%s\"", text, example);
    return words;
}

static double read_seconds(wd *w, const wd_line *line)
{
    double seconds = wd_as_seconds(w, line, line->value);
    if (!(seconds >= 0.1 && seconds <= 1e6))
        wd_reject(w, line, "give a time from 100ms to 11 days, such as 5s");
    return seconds;
}

static void read_amounts(wd *w, const wd_line *line, struct amounts *amounts, struct names *names)
{
    for (const char *const *part = wd_as_list(w, line, line->value, ","); *part; part++) {
        const char *const *words = read_words(w, line, *part, 2, 2, "2 wood, 1 ore");
        struct amount amount = { .count = (int)wd_as_integer(w, line, words[0], 1, COUNT_MAX) };
        amount.good = read_name(w, line, words[1]);
        for (int i = 0; i < amounts->count; i++)
            if (name_equal(&amounts->items[i].good, &amount.good))
                wd_reject(w, line, "it has %s twice", amount.good.text);
        if (amounts->count == AMOUNTS_MAX)
            wd_reject(w, line, "it can have at most %d", AMOUNTS_MAX);
        amounts->items[amounts->count++] = amount;
        if (names)
            add_name(w, names, line, words[1]);
    }
}

static struct amount read_product(struct reader *r, const wd_line *line)
{
    struct amounts amounts = {};
    read_amounts(r->w, line, &amounts, &r->goods);
    if (amounts.count != 1)
        wd_reject(r->w, line, "give one good, as in \"1 plank\"");
    if (r->goods.count > GOODS_MAX)
        wd_reject(r->w, line, "there can be at most %d goods", GOODS_MAX);
    return amounts.items[0];
}

static const struct behaviour *read_behaviour(struct reader *r, const wd_line *line,
                                              double *setting)
{
    const char *const *words = read_words(r->w, line, line->value, 1, 2, "shoot 50");
    *setting = words[1] ? wd_as_number(r->w, line, words[1]) : 0;
    return &r->content->behaviours[wd_as_choice(r->w, line, words[0], r->behaviours.texts)];
}

static void read_footprint(wd *w, const wd_line *line, struct building_type *type)
{
    const char *const *sides = wd_as_list(w, line, line->value, "xX \t");
    if (!sides[0] || !sides[1] || sides[2])
        wd_reject(w, line, "give its width and depth in metres, as in 8x6");
    type->width = (float)wd_as_integer(w, line, sides[0], 1, (int)FOOTPRINT_MAX);
    type->depth = (float)wd_as_integer(w, line, sides[1], 1, (int)FOOTPRINT_MAX);
}

static void check_building(wd *w, const wd_line *header, const struct building_type *type)
{
    const struct recipe *recipe = &type->recipe;
    if (!(type->width > 0))
        wd_reject(w, header, "%s needs a footprint, such as Footprint=8x6", type->name.text);
    if ((recipe->inputs.count || recipe->output.count || recipe->behaviour) !=
        (recipe->seconds > 0))
        wd_reject(w, header, "a recipe needs TimeSec=, and one of Inputs=, Output= and Behaviour=");
    if (type->hub && recipe->output.count)
        wd_reject(w, header,
                  "a hub cannot have an Output=, which would take room that haulers count on");
    if (recipe_needs(recipe, &recipe->output.good))
        wd_reject(w, header, "%s is both an input and the output", recipe->output.good.text);
    for (int i = -1; i < recipe->inputs.count; i++) {
        const struct amount *amount = i < 0 ? &recipe->output : &recipe->inputs.items[i];
        if (amount->count > type->capacity)
            wd_reject(w, header, "%d %s do not fit into Capacity=%d; raise that", amount->count,
                      amount->good.text, type->capacity);
    }
}

static void read_building(struct reader *r, const wd_line *header, struct building_type *type)
{
    enum { FOOTPRINT, WORKERS, CAPACITY, HUB, INPUTS, OUTPUT, TIME, BEHAVIOUR, COST, BUILD_TIME };
    wd *w = r->w;
    type->capacity = 10;
    type->construction.workers = 2;
    EACH_KEY(line, header)
    {
        switch (wd_as_choice(w, line, line->key,
                             CHOICES("Footprint", "Workers", "Capacity", "Hub", "Inputs", "Output",
                                     "TimeSec", "Behaviour", "Cost", "BuildSec"))) {
        case FOOTPRINT:
            read_footprint(w, line, type);
            break;
        case WORKERS:
            type->recipe.workers = (int)wd_as_integer(w, line, line->value, 0, 100);
            break;
        case CAPACITY:
            type->capacity = (int)wd_as_integer(w, line, line->value, 1, COUNT_MAX);
            break;
        case HUB:
            type->hub = wd_as_bool(w, line, line->value);
            break;
        case INPUTS:
            read_amounts(w, line, &type->recipe.inputs, &r->wanted);
            break;
        case OUTPUT:
            type->recipe.output = read_product(r, line);
            break;
        case TIME:
            type->recipe.seconds = read_seconds(w, line);
            break;
        case BEHAVIOUR:
            type->recipe.behaviour = read_behaviour(r, line, &type->recipe.setting);
            break;
        case COST:
            read_amounts(w, line, &type->construction.inputs, &r->wanted);
            break;
        default:
            type->construction.seconds = read_seconds(w, line);
        }
    }
    check_building(w, header, type);
}

static void read_resource(struct reader *r, const wd_line *header, struct resource_type *type)
{
    enum { YIELD, REGROW, CROP };
    type->regrow_seconds = INFINITY;
    EACH_KEY(line, header)
    {
        size_t key = wd_as_choice(r->w, line, line->key, CHOICES("Yield", "RegrowSec", "Crop"));
        if (key == YIELD)
            type->yield = read_product(r, line);
        else if (key == REGROW)
            type->regrow_seconds = wd_as_seconds(r->w, line, line->value);
        else
            type->crop = wd_as_bool(r->w, line, line->value);
    }
    if (!type->yield.count)
        wd_reject(r->w, header, "%s needs a yield, such as Yield=4 wood", type->name.text);
}

static void read_phase(struct reader *r, const wd_line *line, struct phase *phase)
{
    wd *w = r->w;
    if (phase->act == ACT_GO) {
        size_t place = wd_as_choice(w, line, line->value, r->places.texts);
        phase->name = read_name(w, line, line->value);
        phase->goal = place < GOAL_KIND                            ? (enum goal)place
                      : content_building(r->content, &phase->name) ? GOAL_KIND
                                                                   : GOAL_RESOURCE;
    } else if (phase->act == ACT_WORK) {
        phase->number = read_seconds(w, line);
    } else if (phase->act == ACT_PICK_UP) {
        const char *const *words = read_words(w, line, line->value, 1, 2, "4 wood");
        phase->count = (int)wd_as_integer(w, line, words[0], 1, COUNT_MAX);
        if (words[1]) {
            phase->name = read_name(w, line, words[1]);
            add_name(w, &r->wanted, line, words[1]);
        }
    } else if (phase->act == ACT_DO) {
        phase->name = read_name(w, line, read_behaviour(r, line, &phase->number)->name);
    } else if (*line->value) {
        wd_reject(w, line, "it takes no value, since it delivers what was picked up");
    }
}

/* Resources have been read by now. */
static void check_job(struct reader *r, const struct job *job, const wd_line *const *lines)
{
    int at;
    const char *wrong = job_check(job, &at);
    if (wrong)
        wd_reject(r->w, lines[at], "%s", wrong);
    const struct resource_type *source = nullptr;
    for (at = 0; at < job->phase_count; at++) {
        const struct phase *phase = &job->phases[at];
        source = phase->act == ACT_GO ? content_resource(r->content, &phase->name) : source;
        if (source && phase->act == ACT_PICK_UP && *phase->name.text &&
            !name_equal(&phase->name, &source->yield.good))
            wd_reject(r->w, lines[at], "a %s yields %s", source->name.text,
                      source->yield.good.text);
    }
}

static void read_job(struct reader *r, const wd_line *header, struct job *job)
{
    const wd_line *lines[PHASES_MAX] = { header };
    EACH_KEY(line, header)
    {
        size_t key = wd_as_choice(r->w, line, line->key,
                                  CHOICES("GoTo", "Work", "PickUp", "Deliver", "Do", "Priority"));
        if (key > ACT_DO) {
            job->level = (enum level)wd_as_choice(r->w, line, line->value, level_names);
            continue;
        }
        if (job->phase_count == PHASES_MAX)
            wd_reject(r->w, line, "a job has at most %d phases", PHASES_MAX);
        lines[job->phase_count] = line;
        job->phases[job->phase_count].act = (enum act)key;
        read_phase(r, line, &job->phases[job->phase_count++]);
    }
    check_job(r, job, lines);
}

const char *names_listed(const void *types, size_t count, size_t size)
{
    static char list[500];
    *list = 0;
    for (size_t i = 0, used = 0; i < count && used < sizeof list; i++)
        used += (size_t)snprintf(list + used, sizeof list - used, "%s%s", i ? ", " : "",
                                 (const char *)types + i * size);
    return list;
}

const char *priorities_check(const struct content *content, const char *text)
{
    static char why[600];
    struct priorities priorities;
    const char *wrong = strlen(text) < sizeof(PRIORITIES)
                            ? priorities_parse(text, &priorities)
                            : "the list can have at most 159 characters";
    for (int i = 0; !wrong && i < priorities.count; i++) {
        if (content_job(content, &priorities.items[i].job))
            continue;
        snprintf(why, sizeof why, "there is no job \"%s\"; choose from %s",
                 priorities.items[i].job.text,
                 names_listed(content->jobs, content->job_count, sizeof *content->jobs));
        return why;
    }
    return wrong;
}

static void read_founding(struct reader *r, const wd_line *line, enum stage stage)
{
    enum { EDGE = (VALLEY_SIZE - (int)FOOTPRINT_MAX - (int)STREET_WIDTH) / 2 };
    const char *const *words = read_words(r->w, line, line->value, 3, 3, "sawmill -16 0");
    struct founding made = { read_name(r->w, line, words[0]), { 0, 0 }, stage, line };
    made.offset.x = (float)wd_as_integer(r->w, line, words[1], -EDGE, EDGE);
    made.offset.y = (float)wd_as_integer(r->w, line, words[2], -EDGE, EDGE);
    const struct building_type *type = content_building(r->content, &made.kind);
    if (!type)
        wd_reject(r->w, line, "there is no building \"%s\"; choose from %s", made.kind.text,
                  names_listed(r->content->buildings, r->content->building_count, sizeof *type));
    for (size_t i = 0; i < r->start->building_count; i++) {
        const struct founding *f = &r->start->buildings[i];
        const struct building_type *other = content_building(r->content, &f->kind);
        if (building_crowds(
                &(struct building){ .at = f->offset, .width = other->width, .depth = other->depth },
                type, made.offset))
            wd_reject(r->w, line, "it must be %g metres from the %s of %s", STREET_WIDTH,
                      f->kind.text, f->line->origin);
    }
    *APPEND(r->w, r->start->buildings, r->start->building_count) = made;
}

static void read_deposits(struct reader *r, const wd_line *line)
{
    struct amounts *deposits = &r->start->deposits;
    read_amounts(r->w, line, deposits, nullptr);
    for (int i = 0; i < deposits->count; i++) {
        const struct resource_type *type = content_resource(r->content, &deposits->items[i].good);
        wd_as_choice(r->w, line, deposits->items[i].good.text, r->places.texts + GOAL_KIND);
        if (!type || type->crop)
            wd_reject(r->w, line, "%s is a %s", deposits->items[i].good.text,
                      type ? "crop" : "building");
    }
}

static void read_citizens(struct reader *r, const wd_line *line)
{
    const char *count =
        read_words(r->w, line, line->value, 1, SIZE_MAX, "4 woodcutter high, hauler low")[0];
    struct band band = { line->value + strcspn(line->value, " \t"),
                         (int)wd_as_integer(r->w, line, count, 0, COUNT_MAX) };
    band.priorities += strspn(band.priorities, " \t");
    const char *wrong = priorities_check(r->content, band.priorities);
    if (wrong)
        wd_reject(r->w, line, "%s", wrong);
    *APPEND(r->w, r->start->citizens, r->start->citizen_count) = band;
}

static void read_start(struct reader *r, const wd_line *header)
{
    enum { SITE, BUILDING, GOODS, DEPOSITS, CITIZENS };
    EACH_KEY(line, header)
    {
        size_t key = wd_as_choice(r->w, line, line->key,
                                  CHOICES("Site", "Building", "Goods", "Deposits", "Citizens"));
        if (key <= BUILDING)
            read_founding(r, line, key == SITE ? STAGE_SITE : STAGE_STANDING);
        else if (key == GOODS)
            read_amounts(r->w, line, &r->start->goods, &r->wanted);
        else if (key == DEPOSITS)
            read_deposits(r, line);
        else
            read_citizens(r, line);
    }
}

static enum section section_of(wd *w, const wd_line *header)
{
    return (enum section)wd_as_choice(w, header, header->section,
                                      CHOICES("Building", "Resource", "Job", "Start"));
}

static void declare(struct reader *r, const wd_line *header)
{
    struct content *c = r->content;
    enum section section = section_of(r->w, header);
    if (section == SECTION_START)
        return;
    if (!*header->name)
        wd_reject(r->w, header, "it needs a name, as in [%s bakery]", header->section);
    struct name name = read_name(r->w, header, header->name);
    const wd_line *first =
        add_name(r->w, section == SECTION_JOB ? &r->jobs : &r->places, header, header->name);
    if (first)
        wd_reject(r->w, header, "the name %s is taken by %s", name.text, first->origin);
    if (section == SECTION_BUILDING)
        APPEND(r->w, c->buildings, c->building_count)->name = name;
    else if (section == SECTION_RESOURCE)
        APPEND(r->w, c->resources, c->resource_count)->name = name;
    else
        APPEND(r->w, c->jobs, c->job_count)->name = name;
}

static void define(struct reader *r, const wd_line *header, enum section section, size_t index)
{
    if (section == SECTION_BUILDING)
        read_building(r, header, &r->content->buildings[index]);
    else if (section == SECTION_RESOURCE)
        read_resource(r, header, &r->content->resources[index]);
    else if (section == SECTION_JOB)
        read_job(r, header, &r->content->jobs[index]);
    else
        read_start(r, header);
}

void content_read(wd *w, struct content *content, struct start *start)
{
    static const wd_line built_in = { .origin = "a word of GoTo=" };
    static struct reader r;
    const wd_line **headers = nullptr;
    size_t count = 0;
    r = (struct reader){ .w = w, .content = content, .start = start };
    for (const char *const *word = goal_names; *word; word++)
        add_name(w, &r.places, &built_in, *word);
    for (size_t i = 0; i < content->behaviour_count; i++)
        add_name(w, &r.behaviours, &built_in, content->behaviours[i].name);
    const wd_file *file;
    for (size_t i = 0; (file = wd_asset_at(w, i)); i++) {
        for (const wd_line *line = wd_lines(w, file); line->origin; line++)
            if (!line->key)
                declare(&r, *APPEND(w, headers, count) = line);
    }
    for (enum section section = SECTION_BUILDING; section <= SECTION_START; section++)
        for (size_t i = 0, index = 0; i < count; i++)
            if (section_of(w, headers[i]) == section)
                define(&r, headers[i], section, index++);
    for (size_t i = 0; i < r.wanted.count; i++)
        wd_as_choice(w, r.wanted.lines[i], r.wanted.texts[i], r.goods.texts);
    free(headers);
}
