/* Checks a world's files without a daemon, for verify and edit. */
#include "base/file.h"
#include "base/text.h"
#include "ctl.h"
#include "unit/catalog.h"
#include "unit/links.h"
#include "unit/settings.h"

static void refuse_module(const char *folder, struct unit *u)
{
    SCOPED(strings) char **files = nullptr;
    struct guess guess = { .word = u->module };
    struct error err;
    bool script = text_ends_with(u->module, ".lua");
    EACH (file, folder_list(folder, script ? ".lua" : ".so", &files, &err) < 0 ? nullptr : files)
        guess_offer(&guess, *file);
    const char *advice = script ? "; correct the name" : "; build it, or correct the name";
    SCOPED(memory)
    char *why = xasprintf("there is no %s%s", u->module, *guess.hint ? guess.hint : advice);
    unit_refuse(u, "Module", nullptr, why);
}

static void check_paths(const char *folder, struct unit *u)
{
    SCOPED(memory) char *module = u->module ? path_join(folder, u->module) : nullptr;
    SCOPED(memory)
    char *program = u->exec_start && strchr(u->exec_start[0], '/')
                        ? path_join(folder, u->exec_start[0])
                        : nullptr;
    if (module && !file_exists(module))
        refuse_module(folder, u);
    if (program && !file_exists(program))
        unit_refuse(u, "ExecStart", nullptr, "there is no such program");
    EACH (asset, u->assets) {
        SCOPED(memory) char *path = path_join(folder, *asset);
        SCOPED(memory) char *why = xasprintf("there is no %s", path);
        if (!strpbrk(*asset, "*?[") && !file_exists(path))
            unit_refuse(u, "Assets", *asset, why);
    }
}

static void check_templates(const char *folder, char ***errors)
{
    SCOPED(strings) char **templates = nullptr;
    struct error err;
    if (folder_list(folder, "@" UNIT_SUFFIX, &templates, &err) < 0)
        return;
    EACH (template, templates) {
        SCOPED(strings) char **files = nullptr;
        unit_find_files(folder, *template, &files);
        SCOPED(unit) struct unit *u = unit_load_template(*template, files);
        if (u->error)
            strings_add(errors, u->error);
    }
}

static void replace_unit(struct catalog *catalog, struct unit *u)
{
    EACH (old, catalog->units) {
        if (same((*old)->name, u->name)) {
            unit_unref(*old);
            *old = unit_ref(u);
        }
    }
    EACH (name, u->requires)
        catalog_add(catalog, *name);
}

void check_folder(const char *folder, const char *only, struct unit *edited, char ***errors)
{
    SCOPED(catalog) struct catalog catalog = { .folder = folder };
    SCOPED(schema) struct schema schema = {};
    SCOPED(links) struct links links;
    struct settings settings;
    struct error err;
    if (catalog_load(&catalog, &err) < 0 || (!only && settings_load(&settings, folder, &err) < 0))
        strings_add(errors, err.message);
    if (only)
        catalog_add(&catalog, only);
    if (edited)
        replace_unit(&catalog, edited);
    ptrdiff_t unit_problems = arrlen(catalog.problems);
    catalog_load_types(&catalog, &schema);
    bool types_refused = arrlen(catalog.problems) > unit_problems;
    catalog_load_prefabs(&catalog, &schema);
    if (!only || unit_name_is_template(only))
        check_templates(folder, errors);
    for (ptrdiff_t i = 0; !only && i < arrlen(catalog.problems); i++)
        strings_add(errors, catalog.problems[i]);

    links_build(&links, catalog.units);
    EACH (u, catalog.units) {
        const char *link_error = links.of[u - catalog.units].error;
        if (only && !same(only, (*u)->name))
            continue;
        /* All that a refused file declares would be reported as missing. */
        if (only || !types_refused)
            unit_check_schema(*u, &schema);
        if (!edited)
            check_paths(folder, *u);
        if ((*u)->error || link_error)
            strings_add(errors, link_error ? link_error : (*u)->error);
    }
}

int verb_verify(struct ctl *c)
{
    SCOPED(memory) char *folder = nullptr;
    SCOPED(strings) char **errors = nullptr;
    int status = find_folder(c, &folder);
    if (!status && !c->count)
        check_folder(folder, nullptr, nullptr, &errors);
    for (int i = 0; !status && i < c->count; i++) {
        SCOPED(memory) char *name = nullptr;
        SCOPED(strings) char **files = nullptr;
        if (!(status = find_unit_files(folder, c->arguments[i], &name, &files)))
            check_folder(folder, name, nullptr, &errors);
    }
    if (status)
        return status;
    SCOPED(pack) struct pack json = {};
    pack_map(&json, nullptr);
    pack_strings(&json, "errors", errors);
    pack_end(&json);
    if (c->json)
        print_packed_json(&json);
    else if (!errors)
        puts("No errors.");
    EACH (error, errors)
        status = complain(EXIT_FAILURE, "%s", *error);
    return status;
}
