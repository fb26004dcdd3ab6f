#include "unit/links.h"

#include "base/text.h"

struct named {
    const char *name;
    int index;
};

struct builder {
    struct links *links;
    struct unit *const *units;
    struct named *sorted;
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct named *)a)->name, ((const struct named *)b)->name);
}

static int find(const struct builder *b, const char *name)
{
    const struct named *found = bsearch(&(struct named){ name, 0 }, b->sorted, arrlenu(b->sorted),
                                        sizeof *found, compare_names);
    return found ? found->index : -1;
}

static void refuse_missing(const struct builder *b, int index, const char *name)
{
    SCOPED(memory) char *stem = unit_name_short(name);
    struct guess guess = { .word = stem };
    EACH (other, b->sorted) {
        SCOPED(memory) char *candidate = unit_name_short(other->name);
        guess_offer(&guess, candidate);
    }
    if (!b->links->of[index].error)
        b->links->of[index].error =
            xasprintf("%s: Requires: there is no unit %s%s",
                      unit_origin(b->units[index], "Requires", name), name, guess.hint);
}

static void resolve(const struct builder *b, int index)
{
    const struct unit *u = b->units[index];
    struct link *link = &b->links->of[index];
    int other;
    EACH (name, u->requires) {
        if ((other = find(b, *name)) < 0) {
            refuse_missing(b, index, *name);
            continue;
        }
        arrput(link->requires, other);
        arrput(link->after, other);
    }
    EACH (name, u->wants) {
        if ((other = find(b, *name)) >= 0) {
            arrput(link->wants, other);
            arrput(link->after, other);
        }
    }
    EACH (name, u->after)
        if ((other = find(b, *name)) >= 0)
            arrput(link->after, other);
    EACH (name, u->before)
        if ((other = find(b, *name)) >= 0)
            arrput(b->links->of[other].after, index);
}

static void unlink_unit(struct link *link)
{
    arrfree(link->requires);
    arrfree(link->wants);
    arrfree(link->after);
}

/* Where the ordering of `later` after `earlier` was written. */
static const char *edge_origin(const struct unit *later, const struct unit *earlier)
{
    if (strings_contain(later->requires, earlier->name))
        return unit_origin(later, "Requires", earlier->name);
    if (strings_contain(later->wants, earlier->name))
        return unit_origin(later, "Wants", earlier->name);
    if (strings_contain(later->after, earlier->name))
        return unit_origin(later, "After", earlier->name);
    return unit_origin(earlier, "Before", later->name);
}

/* Every unit that is not placed waits for another that is not, so following them must loop. */
static void break_cycle(const struct builder *b, const bool *placed, int start)
{
    SCOPED(array) int *path = nullptr;
    SCOPED(memory) int *position = xcalloc(arrlenu(b->units), sizeof *position);
    int at = start;
    do {
        arrput(path, at);
        position[at] = (int)arrlen(path);
        const int *next = b->links->of[at].after;
        while (placed[*next])
            next++;
        at = *next;
    } while (!position[at]);
    const int *cycle = path + position[at] - 1;
    size_t length = arrlenu(path) + 1 - (size_t)position[at];
    for (size_t i = 0; i < length; i++) {
        SCOPED(array) char **names = nullptr;
        for (size_t step = 0; step <= MIN(length, 20); step++)
            arrput(names, b->units[cycle[(i + step) % length]]->name);
        SCOPED(memory) char *text = text_join(names, " -> ");
        struct link *link = &b->links->of[cycle[i]];
        link->error = xasprintf("%s: dependency cycle: %s%s; remove one of these dependencies",
                                edge_origin(b->units[cycle[i]], b->units[cycle[(i + 1) % length]]),
                                text, length > 20 ? " -> ..." : "");
        unlink_unit(link);
    }
}

static bool can_place(const struct link *link, const bool *placed)
{
    EACH (other, link->after)
        if (!placed[*other])
            return false;
    return true;
}

static void sort_units(const struct builder *b)
{
    SCOPED(memory) bool *placed = xcalloc(arrlenu(b->units), sizeof *placed);
    size_t count = arrlenu(b->sorted);
    for (size_t first = 0; first < count;) {
        size_t at = first;
        while (at < count && (placed[b->sorted[at].index] ||
                              !can_place(&b->links->of[b->sorted[at].index], placed)))
            at++;
        if (at == count) {
            break_cycle(b, placed, b->sorted[first].index);
            continue;
        }
        placed[b->sorted[at].index] = true;
        arrput(b->links->order, b->sorted[at].index);
        while (first < count && placed[b->sorted[first].index])
            first++;
    }
}

void links_build(struct links *links, struct unit *const *units)
{
    struct builder b = { links, units, nullptr };
    *links = (struct links){};
    for (int i = 0; i < arrlen(units); i++) {
        arrput(links->of, (struct link){});
        if (units[i])
            arrput(b.sorted, ((struct named){ units[i]->name, i }));
        else
            arrput(links->order, i);
    }
    if (!b.sorted)
        return;
    qsort(b.sorted, arrlenu(b.sorted), sizeof *b.sorted, compare_names);
    EACH (named, b.sorted)
        if (!units[named->index]->error)
            resolve(&b, named->index);
    EACH (link, links->of)
        if (link->error)
            unlink_unit(link);
    sort_units(&b);
    arrfree(b.sorted);
}

void links_cleanup(struct links *links)
{
    EACH (link, links->of) {
        unlink_unit(link);
        free(link->error);
    }
    arrfree(links->of);
    arrfree(links->order);
}
