#include "unit/catalog.h"

#include "base/file.h"
#include "base/text.h"
#include "schema/builtin.h"

void catalog_cleanup(struct catalog *catalog)
{
    EACH (u, catalog->units)
        unit_unref(*u);
    arrfree(catalog->units);
    strings_free(TAKE(catalog->problems));
}

static struct unit *load_one(struct catalog *catalog, const char *name)
{
    EACH (u, catalog->units)
        if (same((*u)->name, name))
            return *u;
    SCOPED(strings) char **files = nullptr;
    if (!unit_name_is_template(name))
        unit_find_files(catalog->folder, name, &files);
    if (!files)
        return nullptr;
    if (arrlen(catalog->units) == UNITS_MAX) {
        SCOPED(memory)
        char *problem = xasprintf("%s: a world has at most %d units, so the rest are "
                                  "not loaded",
                                  catalog->folder, UNITS_MAX);
        strings_add(&catalog->problems, problem);
        return nullptr;
    }
    struct unit *u = unit_load(name, files, catalog->overrides);
    arrput(catalog->units, u);
    return u;
}

struct unit *catalog_add(struct catalog *catalog, const char *name)
{
    ptrdiff_t next = arrlen(catalog->units);
    struct unit *added = load_one(catalog, name);
    for (; next < arrlen(catalog->units); next++) {
        const struct unit *u = catalog->units[next];
        EACH (other, u->requires)
            load_one(catalog, *other);
        EACH (other, u->wants)
            load_one(catalog, *other);
    }
    return added;
}

static void add_file(struct catalog *catalog, const char *file)
{
    SCOPED(memory) char *name = nullptr;
    SCOPED(memory) char *path = path_join(catalog->folder, file);
    struct error err;
    if (unit_name_complete(file, &name, &err) < 0)
        arrput(catalog->problems, xasprintf("%s: %s", path, err.message));
    else if (!catalog_add(catalog, name) && !unit_name_is_template(name) &&
             arrlen(catalog->units) < UNITS_MAX)
        arrput(catalog->problems, xasprintf("%s: there is no unit file %s", path, name));
}

int catalog_load(struct catalog *catalog, struct error *err)
{
    SCOPED(strings) char **files = nullptr;
    int r = folder_list(catalog->folder, "", &files, err);
    EACH (file, files) {
        if (text_ends_with(*file, UNIT_SUFFIX ".d") && strchr(*file, '@'))
            (*file)[strlen(*file) - strlen(".d")] = 0;
        if (text_ends_with(*file, UNIT_SUFFIX))
            add_file(catalog, *file);
    }
    return r;
}

typedef int schema_pass(struct schema *schema, const char *path, const char *text, size_t size,
                        struct error *err);

static bool has_problem(const struct catalog *catalog, const char *path)
{
    EACH (problem, catalog->problems)
        if (strncmp(*problem, path, strlen(path)) == 0 && strchr(": ", (*problem)[strlen(path)]))
            return true;
    return false;
}

static void load_schemas(struct catalog *catalog, struct schema *schema, schema_pass *pass)
{
    SCOPED(strings) char **files = nullptr;
    struct error err;
    if (folder_list(catalog->folder, ".schema", &files, &err) < 0)
        strings_add(&catalog->problems, err.message);
    EACH (file, files) {
        SCOPED(memory) char *path = path_join(catalog->folder, *file);
        SCOPED(memory) char *text = nullptr;
        size_t size;
        if (!has_problem(catalog, path) && (file_read(path, INI_FILE_MAX, &text, &size, &err) < 0 ||
                                            pass(schema, path, text, size, &err) < 0))
            strings_add(&catalog->problems, err.message);
    }
}

void catalog_load_types(struct catalog *catalog, struct schema *schema)
{
    schema_add_builtins(schema);
    load_schemas(catalog, schema, schema_parse_types);
}

void catalog_load_prefabs(struct catalog *catalog, struct schema *schema)
{
    load_schemas(catalog, schema, schema_parse_prefabs);
}

void unit_check_schema(struct unit *u, const struct schema *schema)
{
    struct error err;
    EACH (name, u->writes) {
        const struct component *component = schema_component(schema, *name, &err);
        if (component && component->sort > SORT_RESOURCE)
            error_format(&err, "%s is no component, and any service may use it; remove it here",
                         *name);
        if (!component || component->sort > SORT_RESOURCE)
            unit_refuse(u, "Writes", *name, err.message);
    }
    EACH (name, u->resources) {
        const struct component *resource = schema_component(schema, *name, &err);
        if (resource && resource->sort != SORT_RESOURCE)
            error_format(&err, "%s is not a resource; services may read it without asking", *name);
        if (!resource || resource->sort != SORT_RESOURCE)
            unit_refuse(u, "Resources", *name, err.message);
    }
}

void component_set_add_named(struct component_set *set, char *const *names,
                             const struct schema *schema)
{
    EACH (name, names) {
        const struct component *component = schema_component(schema, *name, nullptr);
        if (component)
            component_set_add(set, component->id);
    }
}

bool folder_is_world(const char *folder)
{
    SCOPED(strings) char **files = nullptr;
    struct error unreadable;
    bool world = false;
    EACH (file, folder_list(folder, "", &files, &unreadable) < 0 ? nullptr : files)
        world |= text_ends_with(*file, UNIT_SUFFIX) || text_ends_with(*file, ".schema") ||
                 same_nocase(*file, "world.conf") || same(*file, "state");
    return world;
}
