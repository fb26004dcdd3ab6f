/* The SDK's calls on single entities. */
#include <inttypes.h>

#include "base/text.h"
#include "worker/worker.h"

/* Names are expected to be constants; a service that makes them up must not grow without end. */
enum { BUNDLES_MAX = 65536 };

/* Such a call is a few nanoseconds of work, spread over many small functions. */
#define HOT __attribute__((flatten))

/* A prefab and a component may differ only in case, and then the exact spelling decides. */
static void add_word(wd *w, struct bundle *bundle, const char *word, const char *function)
{
    struct error no_prefab, no_component;
    const struct prefab *prefab = schema_prefab(&w->schema, word, &no_prefab);
    const struct component *component = schema_component(&w->schema, word, &no_component);
    if (prefab && (!component || same(prefab->name, word) || !same(component->name, word))) {
        assignments_extend(&bundle->assignments, prefab->assignments);
    } else if (component && component->sort > SORT_RESOURCE) {
        worker_fail(w, OUTCOME_REFUSED, "%s: %s is declared as [%s], not as a component", function,
                    component->name, sort_names[component->sort]);
    } else if (component) {
        arrput(bundle->assignments, ((struct assignment){ .component = component }));
    } else {
        const char *hint = strstr(no_prefab.message, "; did");
        hint = hint ? hint : strstr(no_component.message, "; did");
        worker_fail(w, OUTCOME_REFUSED, "%s: no schema declares a prefab or component \"%.80s\"%s",
                    function, word, hint ? hint : "");
    }
}

static struct bundle *parse_bundle(wd *w, const char *what, const char *function)
{
    struct error err;
    SCOPED(strings) char **words = nullptr;
    struct bundle *bundle = xcalloc(1, sizeof *bundle);
    if (text_split(what, WHITESPACE ",", &words, &err) < 0)
        worker_fail(w, OUTCOME_REFUSED, "%s: %s", function, err.message);
    EACH (word, words)
        add_word(w, bundle, *word, function);
    if (!bundle->assignments)
        worker_fail(w, OUTCOME_REFUSED, "%s: \"%.80s\" has no components", function, what);

    struct component_set seen = {};
    EACH (item, bundle->assignments) {
        const struct component *component = item->component;
        if (!component_set_has(&seen, component->id))
            arrput(bundle->components, component);
        component_set_add(&seen, component->id);
        if (!component_set_has(&w->rights.writes, component->id))
            bundle->foreign = component;
        if (component->sort == SORT_RESOURCE)
            bundle->resource = component;
    }
    bundle->stencil.assignments = bundle->assignments;
    bundle->kind = draft_kind(bundle->assignments);
    return bundle;
}

OUT_OF_LINE static struct bundle_memo look_up_bundle(wd *w, const char *what, const char *function)
{
    ptrdiff_t at = shgeti(w->bundles, what);
    if (at < 0) {
        if (shlen(w->bundles) == BUNDLES_MAX)
            worker_fail(w, OUTCOME_FAILED, "%s: more than %d different lists of names", function,
                        BUNDLES_MAX);
        struct bundle_entry entry = { xstrdup(what), parse_bundle(w, what, function) };
        shputs(w->bundles, entry);
        at = shgeti(w->bundles, what);
    }
    return (struct bundle_memo){ w->bundles[at].key, what, w->bundles[at].value };
}

static struct bundle *find_bundle(wd *w, const char *what, const char *function)
{
    need_turn(w, function);
    struct bundle_memo *memo = &w->memos[((uintptr_t)what * 0x9e3779b97f4a7c15) >> 60];
    if (!memo->text || !still_says(w, what, memo->given, memo->text))
        *memo = look_up_bundle(w, what, function);
    return memo->bundle;
}

static struct bundle *writable_bundle(wd *w, const char *what, const char *function)
{
    struct bundle *bundle = find_bundle(w, what, function);
    if (bundle->resource)
        worker_fail(w, OUTCOME_REFUSED, "%s: %s is a resource, and entities have only components",
                    function, bundle->resource->name);
    if (bundle->foreign)
        worker_fail(w, OUTCOME_REFUSED, "%s(\"%.80s\"): %s", function, what,
                    writes_advice(w, bundle->foreign));
    w->reshapes++;
    return bundle;
}

const struct component **bundle_components(wd *w, const char *what, const char *function)
{
    return parse_bundle(w, what, function)->components;
}

entity_t spawn_or_fail(wd *w, uint64_t kind)
{
    entity_t e = draft_spawn(w->draft, kind);
    if (!e)
        worker_fail(w, OUTCOME_FAILED,
                    "no slot is left; a world holds at most %" PRIu64
                    " entities, tasks and timers, and a stage's services share the free ones",
                    ENTITIES_MAX);
    return e;
}

HOT wd_entity wd_spawn(wd *w, const char *what)
{
    struct bundle *bundle = writable_bundle(w, what, __func__);
    entity_t e = spawn_or_fail(w, bundle->kind);
    if (!draft_stencil(w->draft, e, &bundle->stencil))
        check_memory(w);
    return e;
}

HOT bool wd_despawn(wd *w, wd_entity e)
{
    need_turn(w, __func__);
    if (draft_realm(w->draft, e))
        return wd_cancel(w, e);
    if (draft_alive(w->draft, e) && !draft_may_despawn(w->draft, e))
        worker_fail(w, OUTCOME_FAILED,
                    "wd_despawn: entity %" PRIu64 " has no component that is in the "
                    "unit's Writes=; add one of its components there",
                    e);
    w->reshapes++;
    return draft_despawn(w->draft, e);
}

bool wd_alive(wd *w, wd_entity e)
{
    need_turn(w, __func__);
    return draft_alive(w->draft, e);
}

bool wd_has(wd *w, wd_entity e, const char *what)
{
    const struct bundle *bundle = find_bundle(w, what, __func__);
    EACH (component, bundle->components)
        if (!draft_has(w->draft, e, *component))
            return false;
    return true;
}

HOT bool wd_add(wd *w, wd_entity e, const char *what)
{
    struct bundle *bundle = writable_bundle(w, what, __func__);
    if (draft_alive(w->draft, e) && !draft_realm(w->draft, e) &&
        draft_stencil(w->draft, e, &bundle->stencil))
        return true;
    check_memory(w);
    return false;
}

HOT bool wd_remove(wd *w, wd_entity e, const char *what)
{
    const struct bundle *bundle = writable_bundle(w, what, __func__);
    bool had = false;
    EACH (component, bundle->components)
        had |= draft_remove(w->draft, e, *component);
    check_memory(w);
    return had;
}

size_t wd_count(wd *w, const char *what)
{
    const struct bundle *bundle = find_bundle(w, what, __func__);
    size_t count = 0;
    for (uint32_t word = 0; word * 64 < draft_block_end(w->draft); word++) {
        for (uint64_t bits = draft_block_word(w->draft, bundle->components[0], word); bits;
             bits &= bits - 1) {
            struct mask spare, rows = mask_all;
            EACH (component, bundle->components)
                mask_and(&rows, draft_rows(w->draft, *component,
                                           word * 64 + (uint32_t)__builtin_ctzll(bits), &spare));
            count += mask_count(&rows);
        }
    }
    return count;
}

static void explain_absence(wd *w, wd_entity e, const wd_term *field)
{
    check_memory(w);
    if (e && term_component(field)->sort == SORT_RESOURCE)
        worker_fail(w, OUTCOME_REFUSED, "%s is a resource; give WD_WORLD in place of an entity",
                    term_component(field)->name);
}

HOT OUT_OF_LINE static const void *read_field(wd *w, wd_entity e, const wd_term *field)
{
    need_turn(w, "wd_get");
    if (is_queue(term_component(field)))
        return event_value(w, e, term_component(field), term_field(field), false);
    const void *value = draft_read(w->draft, e, term_component(field), term_field(field));
    if (value)
        draft_remember(w->draft, e, term_component(field), nullptr);
    else
        explain_absence(w, e, field);
    return value;
}

HOT const void *wd_field_read(wd *w, wd_entity e, const wd_term *field)
{
    const void *value =
        w->in_turn ? draft_read_again(w->draft, e, term_component(field), term_field(field))
                   : nullptr;
    return value ? value : read_field(w, e, field);
}

const void *wd_field_published(wd *w, wd_entity e, const wd_term *field)
{
    need_turn(w, "wd_published");
    return world_read(&w->world, e, term_component(field), term_field(field));
}

HOT OUT_OF_LINE static void *write_field(wd *w, wd_entity e, const wd_term *field)
{
    need_turn(w, "wd_set");
    if (is_queue(term_component(field)))
        return event_value(w, e, term_component(field), term_field(field), true);
    if (is_private(term_component(field)) && draft_realm(w->draft, e) != w->rights.realm &&
        draft_has(w->draft, e, term_component(field)))
        worker_fail(w, OUTCOME_FAILED,
                    "task %" PRIu64 " is another service's, so only that one can change it", e);
    void *value = draft_write(w->draft, e, term_component(field), term_field(field));
    if (!value)
        explain_absence(w, e, field);
    else if (term_is_key(w, field))
        pointers_add_edit(
            w, (struct pointer){ field, value, entity_slot(e), term_field(field)->size, 0 });
    else
        draft_remember(w->draft, e, term_component(field), term_field(field));
    return value;
}

HOT void *wd_field_write(wd *w, wd_entity e, const wd_term *field)
{
    void *value = w->in_turn
                      ? draft_write_again(w->draft, e, term_component(field), term_field(field))
                      : nullptr;
    return value ? value : write_field(w, e, field);
}

bool wd_field_set_text(wd *w, wd_entity e, const wd_term *field, const char *text)
{
    struct error err;
    void *value = wd_field_write(w, e, field);
    if (value && field_parse(term_field(field), text, value, &err) < 0)
        worker_fail(w, OUTCOME_FAILED, "wd_set_text: %s.%s: %s", field->component, field->field,
                    err.message);
    return value;
}

static int find_enum(wd *w, const char *path, const char *name, uint8_t *number, struct error *err)
{
    const struct component *component;
    const struct field *f = schema_field(&w->schema, path, &component, err);
    if (!f)
        return -ENOENT;
    if (f->type != TYPE_ENUM)
        return error_invalid(err, "%s is not an enum", path);
    return field_parse_element(f, name, number, err);
}

uint8_t wd_enum(wd *w, const char *field, const char *name)
{
    struct error err;
    uint8_t number;
    if (find_enum(w, field, name, &number, &err) < 0)
        worker_fail(w, OUTCOME_REFUSED, "wd_enum(\"%.80s\"): %s", field, err.message);
    return number;
}
