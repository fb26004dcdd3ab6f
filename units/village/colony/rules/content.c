#include "content.h"

#include <ctype.h>
#include <string.h>

const char *const goal_names[] = { "hub", "site", "building", "anywhere", nullptr };
const char *const level_names[] = { "never", "low", "normal", "high", nullptr };

bool name_make(struct name *name, const char *text, size_t length)
{
    *name = (struct name){};
    if (!length || length >= NAME_SIZE)
        return false;
    for (size_t i = 0; i < length; i++) {
        name->text[i] = (char)tolower((unsigned char)text[i]);
        if (!isalnum((unsigned char)text[i]) && text[i] != '_' && text[i] != '-')
            return false;
    }
    return true;
}

bool name_equal(const struct name *a, const struct name *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

/* Each type starts with its name. */
static const void *find(const void *types, size_t count, size_t size, const struct name *name)
{
    for (const char *type = types; count--; type += size)
        if (name_equal((const struct name *)type, name))
            return type;
    return nullptr;
}

const struct building_type *content_building(const struct content *c, const struct name *name)
{
    return find(c->buildings, c->building_count, sizeof *c->buildings, name);
}

const struct resource_type *content_resource(const struct content *c, const struct name *name)
{
    return find(c->resources, c->resource_count, sizeof *c->resources, name);
}

const struct job *content_job(const struct content *c, const struct name *name)
{
    return find(c->jobs, c->job_count, sizeof *c->jobs, name);
}

const struct behaviour *content_behaviour(const struct content *c, const struct name *name)
{
    for (size_t i = 0; i < c->behaviour_count; i++)
        if (strcmp(c->behaviours[i].name, name->text) == 0)
            return &c->behaviours[i];
    return nullptr;
}

const char *job_check(const struct job *job, int *phase)
{
    int laden_since = -1;
    enum goal goal = GOAL_ANYWHERE;
    *phase = 0;
    if (job->phase_count < 2 || job->phases[0].act != ACT_GO)
        return "a job starts with GoTo=, and then does something there";
    for (; *phase < job->phase_count; ++*phase) {
        const struct phase *p = &job->phases[*phase];
        if (p->act == ACT_PICK_UP && laden_since >= 0)
            return "a citizen carries one good at a time; put Deliver= before this";
        if (p->act == ACT_DELIVER && laden_since < 0)
            return "there is nothing to deliver; put PickUp= before this";
        if (p->act == ACT_DELIVER && goal == GOAL_RESOURCE)
            return "a resource stores nothing; put GoTo=hub, or a building, before this";
        goal = p->act == ACT_GO ? p->goal : goal;
        laden_since = p->act == ACT_PICK_UP ? *phase : p->act == ACT_DELIVER ? -1 : laden_since;
    }
    *phase = laden_since;
    return laden_since < 0 ? nullptr : "this load is never delivered; add GoTo= and Deliver=";
}

static bool take_word(const char **text, struct name *word)
{
    *text += strspn(*text, " ");
    size_t length = strcspn(*text, " ,");
    bool valid = name_make(word, *text, length);
    *text += length;
    *text += strspn(*text, " ");
    return valid;
}

static bool take_level(const char **text, enum level *level)
{
    struct name word;
    *level = LEVEL_NORMAL;
    if (!**text || **text == ',')
        return true;
    take_word(text, &word);
    for (*level = LEVEL_NEVER; level_names[*level]; ++*level)
        if (strcmp(level_names[*level], word.text) == 0)
            return !**text || **text == ',';
    return false;
}

const char *priorities_parse(const char *text, struct priorities *p)
{
    for (p->count = 0; *(text += strspn(text, " ,")); p->count++) {
        if (p->count == PRIORITIES_MAX)
            return "a list holds at most 16 jobs";
        if (!take_word(&text, &p->items[p->count].job) ||
            !take_level(&text, &p->items[p->count].level))
            return "give each job and then high, normal, low or never, as in \"builder high, "
                   "hauler low\"";
        for (int i = 0; i < p->count; i++)
            if (name_equal(&p->items[i].job, &p->items[p->count].job))
                return "the list has a job twice";
    }
    return nullptr;
}
