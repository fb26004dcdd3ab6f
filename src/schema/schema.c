#include "schema/schema.h"

#include <ctype.h>

#include "base/hash.h"
#include "base/text.h"

const char *const sort_names[3] = { "Component", "Resource", "Event" };

void component_free(struct component *component)
{
    if (!component)
        return;
    EACH (f, component->fields)
        field_cleanup(f);
    arrfree(component->fields);
    free(component->name);
    free(component->was);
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
    EACH (event, schema->events)
        component_free(*event);
    arrfree(schema->prefabs);
    arrfree(schema->components);
    arrfree(schema->events);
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

    struct component ***list =
        component->sort == SORT_EVENT ? &schema->events : &schema->components;
    component->id = (unsigned)arrlen(*list);
    arrput(*list, component);
}

struct component *schema_component(const struct schema *schema, const char *name, struct error *err)
{
    EACH (component, schema->components)
        if (same_nocase((*component)->name, name))
            return *component;
    if (err) {
        struct guess guess = { .word = name };
        EACH (component, schema->components)
            guess_offer(&guess, (*component)->name);
        error_format(err, "no schema declares a component or resource \"%.80s\"%s", name,
                     guess.hint);
    }
    return NULL;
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
    return NULL;
}

const struct field *component_field(const struct component *component, const char *name,
                                    struct error *err)
{
    EACH (f, component->fields)
        if (same_nocase(f->name, name))
            return f;
    if (err) {
        struct guess guess = { .word = name };
        EACH (f, component->fields)
            guess_offer(&guess, f->name);
        error_format(err, "%s has no field \"%.80s\"%s", component->name, name, guess.hint);
    }
    return NULL;
}

int assignments_add(struct assignment **assignments, const struct schema *schema,
                    const char *component, const char *field, msgpack_object value,
                    struct error *err)
{
    struct assignment made = { .component = schema_component(schema, component, err) };
    if (!made.component || (field && !(made.field = component_field(made.component, field, err))))
        return -ENOENT;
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

static bool all_zero(const char *bytes, size_t size)
{
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static void print_component(const struct component *component, FILE *out)
{
    static const char *const visibilities[] = { "", " visible=owner", " visible=all" };
    fprintf(out, "[%s %s%s%s%s%s%s]\n", sort_names[component->sort], component->name,
            component->was ? " was=" : "", component->was ? component->was : "",
            component->transient ? " transient" : "", component->client ? " client" : "",
            visibilities[component->visible]);
    EACH (f, component->fields) {
        SCOPED(memory) char *type = field_type_text(f);
        fprintf(out, "%s=%s%s", f->name, type, f->index ? " index" : "");
        if (f->was)
            fprintf(out, " was=%s", f->was);
        if (!all_zero(f->initial, f->size)) {
            fputs(" default=", out);
            field_print(f, f->initial, out);
        }
        fputc('\n', out);
    }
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
    print_component(component, text_open(&buffer));
    return text_close(&buffer);
}

char *schema_text(const struct schema *schema)
{
    struct text_buffer buffer;
    FILE *out = text_open(&buffer);
    EACH (component, schema->components)
        print_component(*component, out);
    EACH (event, schema->events)
        print_component(*event, out);
    EACH (prefab, schema->prefabs)
        print_prefab(prefab, out);
    return text_close(&buffer);
}
