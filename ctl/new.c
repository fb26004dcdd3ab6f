/* The new verb: writes a service from the templates. */
#include <ctype.h>
#include <fcntl.h>

#include "base/file.h"
#include "ctl.h"
#include "schema/builtin.h"
#include "unit/catalog.h"

struct scaffold {
    const char *folder, *name, *module_suffix;
    char *type; /* The name as a schema's: "tax-office" gives "TaxOffice". */
    char **written;
};

static char *type_name(const char *name)
{
    char *type = xstrdup(name), *to = type;
    for (const char *s = name; *s; s++)
        if (isalnum((unsigned char)*s))
            *to++ = (char)(s == name || !isalnum((unsigned char)s[-1]) ? toupper((unsigned char)*s)
                                                                       : *s);
    *to = 0;
    return type;
}

static char *fill_in(const struct scaffold *s, const char *text)
{
    const char *const words[][2] = { { "@NAME@", s->name },
                                     { "@TYPE@", s->type },
                                     { "@SUFFIX@", s->module_suffix } };
    struct text_buffer buffer;
    FILE *out = text_open(&buffer);
    while (*text) {
        size_t i = 0;
        while (i < COUNT(words) && !text_after(text, words[i][0]))
            i++;
        fprintf(out, "%.*s", i < COUNT(words) ? INT32_MAX : 1,
                i < COUNT(words) ? words[i][1] : text);
        text += i < COUNT(words) ? strlen(words[i][0]) : 1;
    }
    return text_close(&buffer);
}

/* It leaves a file that exists. */
static int write_file(struct scaffold *s, const char *name, const char *text, struct error *err)
{
    SCOPED(memory) char *path = path_join(s->folder, name);
    if (file_exists(path))
        return 0;
    SCOPED(fd) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0 || file_write_all(fd, text, strlen(text)) < 0)
        return error_errno(err, "cannot write %s", path);
    strings_add(&s->written, name);
    return 0;
}

static int write_template(struct scaffold *s, const char *template, const char *name,
                          struct error *err)
{
    SCOPED(memory) char *folder = path_of_support_file(PKGLIBDIR, "templates");
    SCOPED(memory) char *path = path_join(folder, template);
    SCOPED(memory) char *text = nullptr;
    size_t size;
    int r = file_read(path, MIB, &text, &size, err);
    SCOPED(memory) char *filled = r < 0 ? nullptr : fill_in(s, text);
    SCOPED(memory) char *target = fill_in(s, name);
    return r < 0 ? r : write_file(s, target, filled, err);
}

static int check_free(const struct scaffold *s, struct error *err)
{
    static const char *const suffixes[] = { ".service", ".schema", ".c", ".so", ".lua" },
                             *const types[] = { "Mote", "Add" };
    SCOPED(catalog) struct catalog catalog = { .folder = s->folder };
    SCOPED(schema) struct schema schema = {};
    catalog_load_types(&catalog, &schema);
    for (size_t i = 0; i < COUNT(suffixes); i++) {
        SCOPED(memory) char *path = xasprintf("%s/%s%s", s->folder, s->name, suffixes[i]);
        if (file_exists(path))
            return error_set(err, -EEXIST,
                             "%s exists, and nothing is overwritten; choose another name", path);
    }
    for (size_t i = 0; i < COUNT(types); i++) {
        SCOPED(memory) char *type = xasprintf("%s%s", s->type, types[i]);
        if (schema_component(&schema, type, nullptr))
            return error_set(err, -EEXIST, "the world has a %s already; choose another name", type);
    }
    return 0;
}

static int write_all(struct scaffold *s, bool lua, struct error *err)
{
    int r = check_free(s, err);
    if (r < 0 || (r = folder_make(s->folder, 0777, err)) < 0 ||
        (r = write_template(s, "NAME.schema", "@NAME@.schema", err)) < 0 ||
        (r = write_template(s, lua ? "NAME.lua.in" : "NAME.c.in", lua ? "@NAME@.lua" : "@NAME@.c",
                            err)) < 0 ||
        (r = write_template(s, "NAME.service", "@NAME@.service", err)) < 0)
        return r;
    return lua ? write_file(
                     s, ".luarc.json",
                     "{\n  \"runtime.version\": \"LuaJIT\",\n  \"workspace.library\": [\"" LUADIR
                     "\"]\n}\n",
                     err)
               : write_template(s, "world.mk", "Makefile", err);
}

static void tell_next_steps(const struct scaffold *s, bool lua)
{
    SCOPED(memory) char *files = text_join(s->written, ", ");
    SCOPED(memory)
    char *make =
        same(s->folder, ".") ? xstrdup("make && ") : xasprintf("make -C '%s' && ", s->folder);
    SCOPED(memory)
    char *wrote = xasprintf("Wrote %s in %s. With worldd running there:", files,
                            same(s->folder, ".") ? "this folder" : s->folder);
    SCOPED(memory)
    char *next = xasprintf("  %ssvcctl daemon-reload && svcctl start %s && svcctl logs -f %s",
                           lua ? "" : make, s->name, s->name);
    print_line(wrote);
    print_line(next);
}

int verb_new(struct ctl *c)
{
    struct error err;
    bool lua = c->options['l'];
    const char *given = c->arguments[0];
    SCOPED(memory) char *name = unit_name_short(given);
    if (!isalpha((unsigned char)*name) || strlen(name) > 40 || text_after(name, "worldd") ||
        name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_")])
        return complain_usage(c, "NAME has up to 40 letters, digits, - and _, and starts with a "
                                 "letter but not with worldd");
    SCOPED(memory)
    char *running = !c->options['u'] && !folder_is_world(".") && call_quietly(c, "status")
                        ? object_text(object_get(c->reply.result, "folder"))
                        : nullptr;
    SCOPED(memory) char *type = type_name(name);
    struct scaffold s = { c->options['u'] ? c->options['u']
                          : running       ? running
                                          : ".",
                          name, lua ? "lua" : "so", type, nullptr };
    int r = write_all(&s, lua, &err);
    SCOPED(strings) char **written = s.written;
    if (r < 0)
        return complain(EXIT_FAILURE, "%s", err.message);
    SCOPED(pack) struct pack p = {};
    pack_map(&p, nullptr);
    pack_text(&p, "folder", s.folder);
    pack_strings(&p, "files", written);
    pack_end(&p);
    if (c->json)
        print_packed_json(&p);
    else
        tell_next_steps(&s, lua);
    return 0;
}
