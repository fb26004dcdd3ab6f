#include "schema/schema.h"

#include "base/hash.h"
#include "base/text.h"
#include "schema/builtin.h"

const char *const sort_names[SORT_HELD + 1] = { "Component", "Resource", "Event",
                                                "Signal",    "Task",     "Held" };

static void component_free(struct component *component)
{
    if (!component)
        return;
    EACH (f, component->fields)
        field_cleanup(f);
    arrfree(component->fields);
    free(component->name);
    free(component->was);
    free(component->packed_initial);
    free(component->origin);
    free(component);
}

void schema_cleanup(struct schema *schema)
{
    EACH (prefab, schema->prefabs) {
        free(prefab->name);
        free(prefab->origin);
        assignments_cleanup(&prefab->assignments);
    }
    EACH (component, schema->components)
        component_free(*component);

    arrfree(schema->prefabs);
    arrfree(schema->components);
}

/* As a C struct of the same fields would be. */
static void pack_payload(struct component *event)
{
    char *initial = event->packed_initial =
        xcalloc(event->row_size + 8 * arrlenu(event->fields), 1);
    uint32_t size = 0;
    for (ptrdiff_t i = QUEUED_HEADER; i < arrlen(event->fields); i++) {
        struct field *f = &event->fields[i];
        f->packed = (uint32_t)round_up(size, type_infos[f->type].size);
        memcpy(initial + f->packed, f->initial, f->size);
        size = f->packed + f->size;
    }
    event->packed_size = (uint32_t)round_up(size, 8);
}

const struct field *schema_field(const struct schema *schema, const char *path,
                                 const struct component **component, struct error *err)
{
    SCOPED(memory) char *owner = xstrndup(path, strcspn(path, "."));
    const char *rest = path + strlen(owner);
    *component = schema_component(schema, owner, err);
    return *component ? component_field(*component, rest + (*rest == '.'), err) : nullptr;
}

void schema_adopt(struct schema *schema, struct component *component)
{
    component->chunk_size = 0;
    EACH (f, component->fields) {
        f->column = component->chunk_size;
        component->chunk_size +=
            (uint32_t)round_up((uint64_t)f->size * component_rows(component), 64) + COLUMN_GAP;
        component->all_fields |= component_field_bit(component, f);
        if (field_needs_check(f))
            component->checked_fields |= component_field_bit(component, f);
    }
    component->name_hash = XXH3_64bits(component->name, strlen(component->name));

    if (is_queue(component))
        pack_payload(component);
    component->id = (unsigned)arrlen(schema->components);
    arrput(schema->components, component);
}

struct component *schema_component(const struct schema *schema, const char *name, struct error *err)
{
    EACH (component, schema->components)
        if (same_nocase((*component)->name, name))
            return *component;
    if (err) {
        struct guess guess = { .word = name };
        EACH (component, schema->components)
            if (!is_internal(*component))
                guess_offer(&guess, (*component)->name);
        error_format(err, "no schema declares \"%.80s\"%s", name, guess.hint);
    }
    return nullptr;
}

const struct prefab *schema_prefab(const struct schema *schema, const char *name, struct error *err)
{
    EACH (prefab, schema->prefabs)
        if (same_nocase(prefab->name, name))
            return prefab;
    if (err) {
        struct guess guess = { .word = name };
        EACH (prefab, schema->prefabs)
            guess_offer(&guess, prefab->name);
        error_format(err, "no schema declares a prefab \"%.80s\"%s", name, guess.hint);
    }
    return nullptr;
}

const struct field *component_field(const struct component *component, const char *name,
                                    struct error *err)
{
    EACH (f, component->fields)
        if (same_nocase(f->name, name) && !(err && field_hidden(f)))
            return f;
    if (err) {
        struct guess guess = { .word = name };
        EACH (f, component->fields)
            if (!field_hidden(f))
                guess_offer(&guess, f->name);
        error_format(err, "%s has no field \"%.80s\"%s", component->name, name, guess.hint);
    }
    return nullptr;
}

int assignments_add(struct assignment **assignments, const struct schema *schema,
                    const char *component, const char *field, msgpack_object value,
                    struct error *err)
{
    struct assignment made = { .component = schema_component(schema, component, err) };
    if (!made.component || (field && !(made.field = component_field(made.component, field, err))))
        return -ENOENT;
    if (made.component->sort != SORT_COMPONENT && made.component->sort != SORT_RESOURCE)
        return error_invalid(err, "%s is declared as [%s], not as a component",
                             made.component->name, sort_names[made.component->sort]);
    if (made.field) {
        SCOPED(memory) char *bytes = xcalloc(made.field->size, 1);
        int r = field_store(made.field, value, bytes, err);
        if (r < 0)
            return error_wrap(err, r, "%s.%s", made.component->name, made.field->name);
        made.value = TAKE(bytes);
    }
    arrput(*assignments, made);
    return 0;
}

void assignments_extend(struct assignment **assignments, const struct assignment *more)
{
    EACH (item, more) {
        struct assignment copy = *item;
        if (copy.field)
            copy.value = xmemdup(copy.value, copy.field->size);
        arrput(*assignments, copy);
    }
}

void assignments_cleanup(struct assignment **assignments)
{
    EACH (item, *assignments)
        free(item->value);
    arrfree(*assignments);
}

static void print_component(const struct component *component, bool stored, FILE *out)
{
    static const char *const visibilities[] = { "", " visible=owner", " visible=all" };
    fprintf(out, "[%s %s%s%s%s%s%s]\n", sort_names[component->sort], component->name,
            component->was ? " was=" : "", component->was ? component->was : "",
            component->transient ? " transient" : "", component->client ? " client" : "",
            visibilities[component->visible]);
    EACH (f, component->fields)
        if (stored || !field_hidden(f))
            field_print_definition(f, out);
}

static void print_prefab(const struct prefab *prefab, FILE *out)
{
    fprintf(out, "[Prefab %s]\n", prefab->name);
    EACH (item, prefab->assignments) {
        fputs(item->component->name, out);
        fprintf(out, "%s%s=", item->field ? "." : "", item->field ? item->field->name : "");
        if (item->field)
            field_print(item->field, item->value, out);
        fputc('\n', out);
    }
}

char *component_text(const struct component *component)
{
    struct text_buffer buffer;
    print_component(component, true, text_open(&buffer));
    return text_close(&buffer);
}

char *schema_text(const struct schema *schema, bool stored)
{
    struct text_buffer buffer;
    FILE *out = text_open(&buffer);
    EACH (component, schema->components)
        if (stored || !is_internal(*component))
            print_component(*component, stored, out);
    EACH (prefab, schema->prefabs)
        print_prefab(prefab, out);
    return text_close(&buffer);
}

char *schema_text_declared(const struct schema *schema)
{
    SCOPED(schema) struct schema builtins = {};
    struct text_buffer buffer;
    FILE *out = text_open(&buffer);
    schema_add_builtins(&builtins);
    EACH (component, schema->components)
        if (!is_internal(*component) && !schema_component(&builtins, (*component)->name, nullptr))
            print_component(*component, false, out);
    return text_close(&buffer);
}
