/* The list-dependencies verb. */
#include "ctl.h"
#include "unit/catalog.h"

static const struct {
    const char *key, *note, *style;
} edges[] = {
    { "requires", "", "" },
    { "wants", " (wanted)", " [style=dashed]" },
    { "after", nullptr, " [style=dotted, color=gray]" },
};

enum { HOLDING_EDGES = 2 };

struct graph {
    msgpack_object units; /* As `list` gives them. */
    bool reverse;
    char **shown;
};

static msgpack_object find(const struct graph *g, const char *name)
{
    EACH_ITEM (unit, g->units)
        if (object_equals(object_get(*unit, "name"), name))
            return *unit;
    return OBJECT_NIL;
}

static bool names(msgpack_object unit, const char *key, const char *name)
{
    EACH_ITEM (item, object_get(unit, key))
        if (object_equals(*item, name))
            return true;
    return false;
}

/* Before= is the other unit's After=. */
static void neighbours(const struct graph *g, const char *name, size_t edge, char ***out)
{
    const char *key = edges[edge].key, *mirror = edge == HOLDING_EDGES ? "before" : "";
    EACH_ITEM (item, object_get(find(g, name), g->reverse ? mirror : key))
        arrput(*out, object_text(*item));
    EACH_ITEM (unit, g->units)
        if (names(*unit, g->reverse ? key : mirror, name))
            arrput(*out, object_text(object_get(*unit, "name")));
}

static void print_tree(struct graph *g, const char *name, const char *note, const char *indent)
{
    msgpack_object unit = find(g, name);
    SCOPED(strings) char **next = nullptr;
    neighbours(g, name, 0, &next);
    ptrdiff_t required = arrlen(next);
    neighbours(g, name, 1, &next);
    bool repeated = next && strings_contain(g->shown, name);
    strings_add(&g->shown, name);

    SCOPED(memory) char *state = object_is_nil(unit) ? xstrdup("not found") : unit_state_text(unit);
    print_text(PLAIN, name);
    printf("%s%s", note, *state ? "  " : "");
    print_text(object_is_nil(unit) ? RED : unit_colour(unit), state);
    puts(repeated ? "  (see above)" : "");
    for (ptrdiff_t i = 0; !repeated && i < arrlen(next); i++) {
        bool last = i + 1 == arrlen(next);
        SCOPED(memory) char *deeper = xasprintf("%s%s", indent, last ? "  " : "\u2502 ");
        printf("%s%s", indent, last ? "\u2514\u2500" : "\u251c\u2500");
        print_tree(g, next[i], edges[i >= required].note, deeper);
    }
}

/* Visits all that the units in g->shown lead to, for --dot or --json. */
static void walk(struct graph *g, struct pack *json)
{
    for (ptrdiff_t at = 0; at < arrlen(g->shown); at++) {
        const char *name = g->shown[at];
        if (json) {
            pack_map(json, name);
        } else {
            text_quote(stdout, name, strlen(name));
            puts(";");
        }
        for (size_t edge = 0; edge < COUNT(edges); edge++) {
            SCOPED(strings) char **next = nullptr;
            neighbours(g, name, edge, &next);
            if (json)
                pack_strings(json, edges[edge].key, next);
            EACH (other, next) {
                if (edge < HOLDING_EDGES)
                    strings_add(&g->shown, *other);
                if (json)
                    continue;
                const char *from = g->reverse ? *other : name, *to = g->reverse ? name : *other;
                text_quote(stdout, from, strlen(from));
                fputs(" -> ", stdout);
                text_quote(stdout, to, strlen(to));
                printf("%s;\n", edges[edge].style);
            }
        }
        if (json)
            pack_end(json);
    }
}

static int list_offline(struct ctl *c, const char *name)
{
    SCOPED(catalog) struct catalog catalog = { .folder = c->options['u'] };
    SCOPED(pack) struct pack p = {};
    struct error err;
    if (catalog_load(&catalog, &err) < 0)
        return complain(EXIT_FAILURE, "%s", err.message);
    if (name && !catalog_add(&catalog, name))
        return complain(EXIT_UNKNOWN_UNIT, "there is no unit %s in %s", name, catalog.folder);
    pack_array(&p, nullptr);
    EACH (u, catalog.units) {
        pack_map(&p, nullptr);
        pack_text(&p, "name", (*u)->name);
        unit_pack_dependencies(*u, &p);
        pack_end(&p);
        if ((*u)->error)
            complain(0, "warning: %s", (*u)->error);
    }
    pack_end(&p);
    c->reply.frame = frame_from_pack(&p);
    c->reply.result = c->reply.frame.root;
    return 0;
}

static void print_forest(struct graph *g, char *const *roots)
{
    /* First those that nothing leads to; then whatever only a cycle reaches. */
    for (int round = 0; round < 2; round++) {
        EACH (root, roots) {
            SCOPED(strings) char **holders = nullptr;
            struct graph back = { g->units, !g->reverse, nullptr };
            for (size_t edge = 0; round == 0 && edge < HOLDING_EDGES; edge++)
                neighbours(&back, *root, edge, &holders);
            if (!holders && !strings_contain(g->shown, *root))
                print_tree(g, *root, "", "");
        }
    }
}

int verb_list_dependencies(struct ctl *c)
{
    SCOPED(memory) char *name = nullptr;
    SCOPED(strings) char **roots = nullptr;
    struct error err;
    if (c->count && unit_name_complete(c->arguments[0], &name, &err) < 0)
        return complain(EXIT_UNKNOWN_UNIT, "%s", err.message);
    int status = works_offline(c) ? list_offline(c, name)
                 : name           ? call_for_unit(c, "status", name)
                                  : 0;
    if (status || (!c->options['u'] && (status = call(c, "list", nullptr, EXIT_FAILURE))))
        return status;

    struct graph g = { c->reply.result, c->options['r'], nullptr };
    EACH_ITEM (unit, g.units)
        if (!name || object_equals(object_get(*unit, "name"), name))
            arrput(roots, object_text(object_get(*unit, "name")));
    SCOPED(pack) struct pack json = {};
    if (c->options['d']) {
        g.shown = TAKE(roots);
        puts("digraph world {");
        walk(&g, nullptr);
        puts("}");
    } else if (c->json) {
        g.shown = TAKE(roots);
        pack_map(&json, nullptr);
        walk(&g, &json);
        pack_end(&json);
        print_packed_json(&json);
    } else {
        print_forest(&g, roots);
    }
    strings_free(g.shown);
    return 0;
}
