/* The table of services, and how a fresh reading of the unit files changes it. */
#include "base/text.h"
#include "daemon/service.h"

struct service *service_find(const struct daemon *d, const char *name)
{
    EACH (s, d->services)
        if (same((*s)->name, name))
            return *s;
    return nullptr;
}

struct service *service_of(const struct daemon *d, entity_t e)
{
    uint64_t realm = world_realm(&d->world, e);
    EACH (s, realm ? d->services : nullptr)
        if (realm_of((*s)->name) == realm)
            return *s;
    return nullptr;
}

struct service *service_add(struct daemon *d, const char *name)
{
    struct service *s = service_find(d, name);
    if (s)
        return s;
    s = xcalloc(1, sizeof *s);
    s->name = xstrdup(name);
    s->short_name = unit_name_short(name);
    s->node = (int)arrlen(d->services);
    arrput(d->services, s);
    return s;
}

void service_free(struct service *s)
{
    launch_unref(s->tried);
    EACH (death, s->deaths)
        death_cleanup(death);
    arrfree(s->deaths);
    arrfree(s->steps);
    journal_cleanup(&s->journal);
    launch_unref(s->proven);
    unit_unref(s->unit);
    free(s->refusal);
    free(s->verdict);
    free(s->short_name);
    free(s->name);
    free(s);
}

/* The definitions that a merge is about to install, by node. */
struct merge {
    struct daemon *d;
    struct unit **units;
    bool *offered; /* The catalog has a file for it. */
};

static bool is_sound(const struct daemon *d, const struct service *s)
{
    const struct links *links = lifecycle_links(d->lifecycle);
    return s->unit && !s->unit->error && !links->of[s->node].error;
}

static bool differs(const struct unit *a, const struct unit *b)
{
    SCOPED(strings) char **changed = nullptr;
    unit_compare(a, b, false, &changed);
    return changed || a->error || b->error;
}

static void offer(struct merge *m, struct service *s, struct unit *u, usec_t read_at)
{
    unit_check_schema(u, &m->d->schema);
    xreplace(&s->refusal, u->error);
    m->offered[s->node] = true;
    s->gone = false;
    if (u->error && is_sound(m->d, s))
        return;
    s->loaded_at = read_at;
    m->units[s->node] = u;
}

/* A refused unit has no links, so it can close no cycle. */
static bool refuse_newcomers(struct merge *m, const struct links *links)
{
    bool refused = false;
    EACH (s, m->d->services) {
        struct unit *u = m->units[(*s)->node];
        if (links->of[(*s)->node].error && !is_sound(m->d, *s) && !u->error) {
            u->error = xstrdup(links->of[(*s)->node].error);
            xreplace(&(*s)->refusal, u->error);
            refused = true;
        }
    }
    return refused;
}

/* A sound definition is kept when its successor has a missing requirement or closes a cycle, and so
 * is a unit whose removal would break a sound one. That can mend or break others, so it repeats. */
static bool keep_sound_links(struct merge *m)
{
    SCOPED(links) struct links links;
    bool kept = false;
    links_build(&links, m->units);
    EACH (service, m->d->services) {
        struct service *s = *service;
        const char *error = links.of[s->node].error;
        if (!error || !is_sound(m->d, s))
            continue;
        if (m->offered[s->node] && !s->refusal)
            xreplace(&s->refusal, error);
        if (m->units[s->node] != s->unit && differs(m->units[s->node], s->unit)) {
            m->units[s->node] = s->unit;
            kept = true;
            continue;
        }
        kept |= refuse_newcomers(m, &links);
        EACH (other, lifecycle_links(m->d->lifecycle)->of[s->node].requires) {
            kept |= !m->units[*other];
            m->units[*other] = m->units[*other] ? m->units[*other] : m->d->services[*other]->unit;
        }
    }
    return kept;
}

static void report_service(struct merge *m, const struct service *s, struct unit *old,
                           struct merge_report *report)
{
    struct daemon *d = m->d;
    const char *refusal =
        s->refusal ? s->refusal : lifecycle_links(d->lifecycle)->of[s->node].error;
    SCOPED(strings) char **changed = nullptr;
    if (old && s->unit)
        unit_compare(old, s->unit, false, &changed);
    if (!m->offered[s->node]) {
        if (old && !s->provisional && !strchr(s->name, '@'))
            arrput(report->removed, xstrdup(s->name));
    } else if (refusal) {
        arrput(report->refused,
               xasprintf("%s%s", refusal, is_sound(d, s) ? "; keeping the definition in use" : ""));
    } else if (!old) {
        arrput(report->added, xstrdup(s->name));
    } else if (changed || old->error) {
        SCOPED(memory) char *list = text_join(changed, ", ");
        arrput(report->changed, xasprintf("%s: %s", s->name, changed ? list : "mended"));
    }
}

void merge_report_cleanup(struct merge_report *report)
{
    strings_free(report->added);
    strings_free(report->changed);
    strings_free(report->removed);
    strings_free(report->refused);
}

static void install(struct merge *m, bool full, struct merge_report *report)
{
    struct daemon *d = m->d;
    lifecycle_define(supervise_lifecycle(d), m->units);
    EACH (service, d->services) {
        struct service *s = *service;
        SCOPED(unit) struct unit *old = s->unit;
        s->unit = m->units[s->node] ? unit_ref(m->units[s->node]) : nullptr;
        lifecycle_hold_back(d->lifecycle, s->node, s->provisional);
        if (full)
            s->gone = !m->offered[s->node] && s->unit;
        if (full)
            report_service(m, s, old, report);
    }
    d->ticker.plan_stale = d->holds_stale = true;
}

void services_merge(struct daemon *d, struct catalog *catalog, bool full,
                    struct merge_report *report)
{
    struct merge m = { .d = d };
    EACH (u, catalog->units)
        service_add(d, (*u)->name);
    SCOPED(memory) bool *offered = m.offered = xcalloc(arrlenu(d->services), sizeof *offered);
    arrsetcap(m.units, arrlenu(d->services) + 1);
    EACH (s, d->services)
        arrput(m.units, full && !(*s)->held ? nullptr : (*s)->unit);
    EACH (u, catalog->units) {
        struct service *s = service_find(d, (*u)->name);
        m.units[s->node] = s->unit;
        if (!full && !service_unloaded(s))
            continue;
        s->provisional = !full;
        offer(&m, s, *u, catalog->read_at);
    }
    while (keep_sound_links(&m))
        continue;
    install(&m, full, report);
    arrfree(m.units);

    EACH (problem, catalog->problems)
        arrput(report->refused, xstrdup(*problem));
    if (full) {
        strings_free(d->problems);
        d->problems = TAKE(catalog->problems);
    }
    EACH (refusal, report->refused)
        journal_say(d, nullptr, LEVEL_ERROR, "%s", *refusal);
}
