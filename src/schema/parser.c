/* Reads *.schema files. */
#include <ctype.h>

#include "base/ini.h"
#include "base/parse.h"
#include "base/text.h"
#include "schema/builtin.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

struct parser {
    const struct schema *schema;
    struct schema added; /* What this file declares. Its lists are in the order of the file. */
    struct component *component; /* The open section, in the pass that reads it. */
    struct prefab *prefab;
    bool stored;
};

static int check_name(const char *name, const char *also, struct error *err)
{
    bool valid = isalpha((unsigned char)name[0]);
    for (const char *s = name; *s; s++)
        valid = valid && (strchr(NAME_LETTERS, *s) || strchr(also, *s));
    if (!valid)
        return error_invalid(err,
                             "\"%.80s\" is not a name; start with a letter, and use only "
                             "ASCII letters, digits and _",
                             name);
    if (strlen(name) > NAME_SIZE_MAX)
        return error_invalid(err, "\"%.80s\" is longer than %d characters", name, NAME_SIZE_MAX);
    return 0;
}

static char *origin_of(const struct ini_line *line)
{
    return xasprintf("%s:%u", line->path, line->number);
}

/* Cuts the text between `open` at *cursor and `close`. Returns null if there is none. */
static char *take_bracketed(char **cursor, char open, char close)
{
    char *start = *cursor + strspn(*cursor, WHITESPACE);
    char *end = *start == open ? strchr(start, close) : nullptr;
    if (!end)
        return nullptr;
    *end = 0;
    *cursor = end + 1;
    return text_trim(start + 1);
}

static int parse_enum_names(struct field *f, const char *list, struct error *err)
{
    int r = text_split(list, WHITESPACE ",", &f->names, err);
    if (r >= 0 && (!f->names || arrlen(f->names) > ENUM_NAMES_MAX))
        return error_invalid(err, "an enum has 1 to %d names, as in enum(wheat, barley)",
                             ENUM_NAMES_MAX);
    for (ptrdiff_t i = 0; r >= 0 && i < arrlen(f->names); i++) {
        r = check_name(f->names[i], "-", err);
        for (ptrdiff_t j = 0; j < i; j++)
            if (same_nocase(f->names[i], f->names[j]))
                return error_invalid(err, "the enum has \"%s\" twice", f->names[i]);
    }
    return r;
}

static int find_type(const char *name, enum type *out, struct error *err)
{
    struct guess guess = { .word = name };
    for (enum type type = 0; type < TYPE_COUNT; type++) {
        if (same_nocase(name, type_infos[type].name)) {
            *out = type;
            return 0;
        }
        guess_offer(&guess, type_infos[type].name);
    }
    if (same_nocase(name, "all") || same_nocase(name, "owner"))
        return error_invalid(err,
                             "visible=%s belongs in the header, as in [Component Purse visible=%s]",
                             name, name);
    return error_invalid(err,
                         "\"%.80s\" is not a type (bool, i8 to i64, u8 to u64, f32, f64, entity, "
                         "enum(...) or string(N))%s",
                         name, guess.hint);
}

static int parse_type(struct field *f, char **cursor, struct error *err)
{
    SCOPED(memory) char *name = xstrndup(*cursor, strcspn(*cursor, WHITESPACE "(["));
    *cursor += strlen(name);
    int r = find_type(name, &f->type, err);
    if (r < 0)
        return r;

    uint64_t size = type_infos[f->type].size, length = 0;
    if (f->type == TYPE_ENUM || f->type == TYPE_STRING) {
        const char *inside = take_bracketed(cursor, '(', ')');
        if (!inside)
            return error_invalid(err, "write the type like %s",
                                 f->type == TYPE_ENUM ? "enum(wheat, barley)" : "string(32)");
        r = f->type == TYPE_ENUM ? parse_enum_names(f, inside, err)
                                 : parse_unsigned(inside, 1, RESOURCE_SIZE_MAX, &size, err);
        size += f->type == TYPE_STRING;
    }
    const char *count = take_bracketed(cursor, '[', ']');
    if (r >= 0 && count)
        r = parse_unsigned(count, 1, RESOURCE_SIZE_MAX, &length, err);
    f->element_size = (uint32_t)size;
    f->length = (uint32_t)length;
    f->size = (uint32_t)MIN(size * MAX(length, 1), RESOURCE_SIZE_MAX + 1);
    return r;
}

/* Splits options at white space, so that `a = b` and `a=b` both give the word "a=b". Quotes are
 * kept: what they mean depends on the field. */
static char **split_options(const char *text)
{
    char **words = nullptr;
    SCOPED(memory) char *word = xcalloc(strlen(text) + 1, 1);
    for (const char *s = text; *(s += strspn(s, WHITESPACE));) {
        size_t size = 0;
        for (char quote = 0; *s; s++) {
            if (!quote && strchr(WHITESPACE, *s)) {
                if (word[size - 1] != '=' && s[strspn(s, WHITESPACE)] != '=')
                    break;
                continue;
            }
            if (*s == '\\' && s[1])
                word[size++] = *s++;
            else if (*s == '"' || *s == '\'')
                quote = (char)(!quote ? *s : quote == *s ? 0 : quote);
            word[size++] = *s;
        }
        arrput(words, xstrndup(word, size));
    }
    return words;
}

/* Removes the quotes round a value, but not those round each element of an array of strings. */
static int unquote(const struct field *f, char **text, struct error *err)
{
    bool quoted = **text == '"' || **text == '\'';
    if (!quoted || (f->length && f->type == TYPE_STRING))
        return 0;
    SCOPED(strings) char **words = nullptr;
    int r = text_split(*text, "", &words, err);
    if (r >= 0)
        xreplace(text, words[0]);
    return r;
}

static int parse_field_options(struct field *f, const char *text, struct error *err)
{
    SCOPED(strings) char **words = split_options(text);
    SCOPED(memory) char *initial = nullptr;
    EACH (word, words) {
        const char *value;
        if (same_nocase(*word, "index")) {
            f->index = true;
        } else if ((value = text_after(*word, "was="))) {
            xreplace(&f->was, value);
        } else if ((value = text_after(*word, "default="))) {
            xreplace(&initial, value);
        } else if (initial && f->length) {
            SCOPED(memory) char *longer = xasprintf("%s %s", initial, *word);
            xreplace(&initial, longer);
        } else {
            return error_invalid(err,
                                 "unknown option \"%.80s\"; after the type come default=VALUE "
                                 "(in quotes if it has spaces), index and was=OLDNAME",
                                 *word);
        }
    }
    int r = f->was ? check_name(f->was, "", err) : 0;
    if (r < 0 || !initial)
        return r;
    if ((r = unquote(f, &initial, err)) < 0 || (r = field_parse(f, initial, f->initial, err)) < 0)
        return error_wrap(err, r, "default");
    return 0;
}

static int parse_field(struct component *component, const struct ini_line *line, bool stored,
                       struct error *err)
{
    int r = stored ? 0 : check_name(line->key, "", err);
    if (r < 0)
        return r;
    const struct field *twin = component_field(component, line->key, nullptr);
    if (twin)
        return error_invalid(err, "the field %s is already declared at %s", line->key,
                             twin->origin);
    if ((component->sort == SORT_COMPONENT || component->sort == SORT_TASK) &&
        same_nocase(line->key, "entity"))
        return error_invalid(err, "\"entity\" is the id's column in SQL; name the field otherwise");
    int most = stored || component->sort <= SORT_RESOURCE ? FIELDS_MAX : PAYLOAD_FIELDS_MAX,
        count = 0;
    EACH (other, component->fields)
        count += stored || !field_hidden(other);
    if (count == most)
        return error_invalid(err, "%s has more than %d fields; split it", component->name, most);

    arrput(component->fields,
           ((struct field){ .name = xstrdup(line->key), .origin = origin_of(line) }));
    struct field *f = &arrlast(component->fields);
    char *cursor = ini_strip_comment(line->value);
    if ((r = parse_type(f, &cursor, err)) < 0)
        return error_wrap(err, r, "%s", f->name);

    uint32_t limit = stored || component->sort == SORT_RESOURCE ? RESOURCE_SIZE_MAX : ROW_SIZE_MAX;
    component->row_size += f->size;
    if (component->row_size > limit)
        return error_invalid(err, "%s makes %s larger than the limit of %s; split it", f->name,
                             component->name, label_size(limit).text);
    f->initial = xcalloc(f->size, 1);
    r = parse_field_options(f, cursor, err);
    if (r >= 0 && f->index && (component->sort != SORT_COMPONENT || f->length))
        r = error_invalid(err, "index is for a component's fields, and not for arrays");
    return r < 0 ? error_wrap(err, r, "%s", f->name) : 0;
}

static int parse_section_option(struct component *component, const char *word, struct error *err)
{
    static const char *const allowed[] = {
        [SORT_COMPONENT] = "was=OLDNAME, visible=all and visible=owner",
        [SORT_RESOURCE] = "was=OLDNAME, visible=all and transient",
        [SORT_EVENT] = "was=OLDNAME, client, visible=all and visible=owner",
        [SORT_SIGNAL] = "was=OLDNAME",
        [SORT_TASK] = "was=OLDNAME",
        [SORT_HELD] = "was=OLDNAME",
    };
    const char *was = text_after(word, "was=");
    if (was) {
        xreplace(&component->was, was);
        return component->sort == SORT_HELD ? 0 : check_name(was, "", err);
    }
    if (component->sort <= SORT_EVENT && same_nocase(word, "visible=all"))
        component->visible = VISIBLE_ALL;
    else if ((component->sort == SORT_COMPONENT || component->sort == SORT_EVENT) &&
             same_nocase(word, "visible=owner"))
        component->visible = VISIBLE_OWNER;
    else if (component->sort == SORT_RESOURCE && same_nocase(word, "transient"))
        component->transient = true;
    else if (component->sort == SORT_EVENT && same_nocase(word, "client"))
        component->client = true;
    else
        return error_invalid(err, "unknown option \"%.80s\"; [%s] takes %s", word,
                             sort_names[component->sort], allowed[component->sort]);
    return component->client && component->visible
               ? error_invalid(err,
                               "players would see a client's event before a handler could refuse "
                               "it; have the handler send a second, visible one")
               : 0;
}

static int check_new_type(const struct parser *p, const char *name, struct error *err)
{
    if (!p->stored && (text_after(name, "worldd_") || text_after(name, "sqlite_") ||
                       text_ends_with(name, HELD_SUFFIX)))
        return error_invalid(err, "names like worldd_*, sqlite_* and *" HELD_SUFFIX
                                  " are reserved; choose another");
    struct component **lists[] = { p->schema->components, p->added.components };
    size_t total = 0;
    for (size_t i = 0; i < COUNT(lists); i++) {
        EACH (twin, lists[i]) {
            total += 1 + (!p->stored && lists[i] == p->added.components && is_queue(*twin));
            if (same_nocase((*twin)->name, name))
                return error_invalid(err, "%s is already declared at %s", name, (*twin)->origin);
        }
    }
    if (total + !p->stored >= COMPONENTS_MAX)
        return error_invalid(err,
                             "a world has at most %d declarations, and each event counts twice",
                             COMPONENTS_MAX);
    return p->stored ? 0 : check_name(name, "", err);
}

static int on_hidden_line(void *component, const struct ini_line *line, struct error *err)
{
    return line->key ? parse_field(component, line, true, err) : 0;
}

static int open_type(struct parser *p, const struct ini_line *line, struct error *err)
{
    SCOPED(strings) char **words = split_options(line->section);
    const char *keyword = words ? words[0] : "";
    p->component = nullptr;

    struct guess guess = { .word = keyword };
    enum sort sort = SORT_COMPONENT, last = p->stored ? SORT_HELD : SORT_TASK;
    for (; sort <= last && !same_nocase(keyword, sort_names[sort]); sort++)
        guess_offer(&guess, sort_names[sort]);
    guess_offer(&guess, "Prefab");
    if (sort > last && !same_nocase(keyword, "Prefab"))
        return error_invalid(
            err,
            "a section starts with Component, Resource, Event, Signal, Task or Prefab, as in "
            "[Component Crop]%s",
            guess.hint);
    if (arrlen(words) < 2)
        return error_invalid(err, "the section needs a name, as in [%s Name]", keyword);
    if (sort > last)
        return 0;

    int r = check_new_type(p, words[1], err);
    if (r < 0)
        return r;
    p->component = xcalloc(1, sizeof *p->component);
    *p->component =
        (struct component){ .name = xstrdup(words[1]), .origin = origin_of(line), .sort = sort };
    arrput(p->added.components, p->component);
    for (ptrdiff_t i = 2; r >= 0 && i < arrlen(words); i++)
        r = parse_section_option(p->component, words[i], err);
    SCOPED(memory) char *hidden = xasprintf("[x]\n%s", p->stored ? "" : hidden_fields_text(sort));
    return r < 0 ? r
                 : ini_parse(line->path, hidden, strlen(hidden), on_hidden_line, p->component, err);
}

static int on_type_line(void *context, const struct ini_line *line, struct error *err)
{
    struct parser *p = context;
    if (!line->key)
        return open_type(p, line, err);
    return p->component ? parse_field(p->component, line, p->stored, err) : 0;
}

static int parse_types(struct schema *schema, const char *path, const char *text, size_t size,
                       bool stored, struct error *err)
{
    struct parser p = { .schema = schema, .stored = stored };
    int r = ini_parse(path, text, size, on_type_line, &p, err);
    if (r >= 0) {
        EACH (component, p.added.components) {
            schema_adopt(schema, *component);
            if (!stored && is_queue(*component))
                schema_add_held(schema, *component);
        }
        arrfree(p.added.components);
    }
    schema_cleanup(&p.added);
    return r;
}

int schema_parse_types(struct schema *schema, const char *path, const char *text, size_t size,
                       struct error *err)
{
    return parse_types(schema, path, text, size, false, err);
}

int schema_parse_stored(struct schema *schema, const char *path, const char *text, size_t size,
                        struct error *err)
{
    return parse_types(schema, path, text, size, true, err);
}

static int open_prefab(struct parser *p, const struct ini_line *line, struct error *err)
{
    SCOPED(strings) char **words = split_options(line->section);
    p->prefab = nullptr;
    if (arrlen(words) < 2 || !same_nocase(words[0], "Prefab"))
        return 0;
    if (arrlen(words) > 2)
        return error_invalid(err, "[Prefab] takes one name and no options");
    const struct prefab *twin = schema_prefab(p->schema, words[1], nullptr);
    if (twin || (twin = schema_prefab(&p->added, words[1], nullptr)))
        return error_invalid(err, "the prefab %s is already declared at %s", words[1],
                             twin->origin);
    arrput(p->added.prefabs,
           ((struct prefab){ .name = xstrdup(words[1]), .origin = origin_of(line) }));
    p->prefab = &arrlast(p->added.prefabs);
    return check_name(words[1], "-", err);
}

/* `Component.field=value`, or `Component=` for one with its defaults. */
static int parse_prefab_line(struct parser *p, const struct ini_line *line, struct error *err)
{
    SCOPED(memory) char *name = xstrdup(line->key);
    SCOPED(memory) char *value = xstrdup(ini_strip_comment(line->value));
    char *field = strchr(name, '.');
    if (field)
        *field++ = 0;
    const struct component *component = schema_component(p->schema, name, err);
    const struct field *f = component && field ? component_field(component, field, err) : nullptr;
    if (!component || (field && !f))
        return -ENOENT;
    if (component->sort == SORT_RESOURCE)
        return error_invalid(err, "%s is a resource, and a prefab holds only components", name);

    bool yes = true;
    if (!f && *value && (parse_bool(value, &yes, err) < 0 || !yes))
        return error_invalid(err, "write %s.FIELD=value, or %s= to add it with its defaults", name,
                             name);
    int r = f ? unquote(f, &value, err) : 0;
    if (r < 0)
        return r;
    return assignments_add(&p->prefab->assignments, p->schema, name, field,
                           object_from_string(value), err);
}

static int on_prefab_line(void *context, const struct ini_line *line, struct error *err)
{
    struct parser *p = context;
    if (!line->key)
        return open_prefab(p, line, err);
    return p->prefab ? parse_prefab_line(p, line, err) : 0;
}

int schema_parse_prefabs(struct schema *schema, const char *path, const char *text, size_t size,
                         struct error *err)
{
    struct parser p = { .schema = schema };
    int r = ini_parse(path, text, size, on_prefab_line, &p, err);
    if (r >= 0) {
        EACH (prefab, p.added.prefabs)
            arrput(schema->prefabs, *prefab);
        arrfree(p.added.prefabs);
    }
    schema_cleanup(&p.added);
    return r;
}
