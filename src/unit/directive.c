#include "unit/directive.h"

#include <assert.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/parse.h"
#include "base/text.h"
#include "unit/name.h"

static int read_text(const struct directive *d, const char *text, void *slot, struct error *err)
{
    (void)d, (void)err;
    xreplace(slot, text);
    return 0;
}

static void show_text(const struct directive *d, const void *slot, struct pack *p)
{
    pack_text(p, d->name, *(char *const *)slot);
}

static int read_bool(const struct directive *d, const char *text, void *slot, struct error *err)
{
    (void)d;
    return parse_bool(text, slot, err);
}

static void show_bool(const struct directive *d, const void *slot, struct pack *p)
{
    pack_bool(p, d->name, *(const bool *)slot);
}

static int read_count(const struct directive *d, const char *text, void *slot, struct error *err)
{
    return parse_unsigned(text, d->least, d->most ? d->most : UINT64_MAX, slot, err);
}

static void show_count(const struct directive *d, const void *slot, struct pack *p)
{
    pack_uint(p, d->name, *(const uint64_t *)slot);
}

static int read_real(const struct directive *d, const char *text, void *slot, struct error *err)
{
    SCOPED(memory)
    char *number = xstrndup(text, strlen(text) - (text_ends_with(text, "Hz") ? 2 : 0));
    double value;
    int r = parse_real(text_trim(number), &value, err);
    if (r < 0)
        return r;
    if (!(value >= 0.001 && value <= (double)d->most))
        return error_set(err, -ERANGE, "%.80s is out of range; use 0.001 to %" PRIu64, text,
                         d->most);
    *(double *)slot = value;
    return 0;
}

static void show_real(const struct directive *d, const void *slot, struct pack *p)
{
    pack_real(p, d->name, *(const double *)slot);
}

static int read_duration(const struct directive *d, const char *text, void *slot, struct error *err)
{
    (void)d;
    return parse_duration(text, slot, err);
}

static int read_timeout(const struct directive *d, const char *text, void *slot, struct error *err)
{
    int r = read_duration(d, text, slot, err);
    if (r >= 0 && *(usec_t *)slot == 0)
        *(usec_t *)slot = USEC_INFINITY;
    return r;
}

static void show_limit(const struct directive *d, const void *slot, struct pack *p)
{
    pack_limit(p, d->name, *(const uint64_t *)slot);
}

static int read_size(const struct directive *d, const char *text, void *slot, struct error *err)
{
    uint64_t size;
    if (text_ends_with(text, "%")) {
        SCOPED(memory) char *number = xstrndup(text, strlen(text) - 1);
        double percent;
        if (parse_real(text_trim(number), &percent, err) < 0 || !(percent > 0 && percent <= 100))
            return error_invalid(err, "\"%.80s\" is not a share of memory from 0%% to 100%%", text);
        size =
            (uint64_t)((double)sysconf(_SC_PHYS_PAGES) * percent / 100) * (uint64_t)getpagesize();
    } else if (parse_size(text, &size, err) < 0) {
        return -EINVAL;
    }
    if (size < d->least)
        return error_set(err, -ERANGE, "%.80s is %s, and the least is %s; add a unit, as in 64M",
                         text, label_size(size).text, label_size(d->least).text);
    *(uint64_t *)slot = size;
    return 0;
}

static int read_choice(const struct directive *d, const char *text, void *slot, struct error *err)
{
    SCOPED(strings) char **names = nullptr;
    for (unsigned i = 0; d->choices[i]; i++) {
        if (same_nocase(text, d->choices[i])) {
            *(unsigned *)slot = i;
            return 0;
        }
        strings_add(&names, d->choices[i]);
    }
    SCOPED(memory) char *list = text_join(names, ", ");
    return error_invalid(err, "\"%.80s\" is not one of %s", text, list);
}

static void show_choice(const struct directive *d, const void *slot, struct pack *p)
{
    pack_text(p, d->name, d->choices[*(const unsigned *)slot]);
}

static int read_budget(const struct directive *d, const char *text, void *slot, struct error *err)
{
    struct budget budget = { UINT64_MAX, UINT64_MAX };
    const char *word = strcasestr(text, "iteration");
    bool counted = word && (same_nocase(word, "iteration") || same_nocase(word, "iterations"));
    SCOPED(memory) char *number = xstrndup(text, counted ? (size_t)(word - text) : 0);
    if ((counted ? parse_unsigned(text_trim(number), 1, UINT64_MAX - 1, &budget.iterations, err)
                 : read_timeout(d, text, &budget.time, err)) < 0)
        return error_invalid(
            err, "\"%.80s\" is not a budget; write it like 2ms, 500 iterations or infinity", text);
    *(struct budget *)slot = budget;
    return 0;
}

static void show_budget(const struct directive *d, const void *slot, struct pack *p)
{
    const struct budget *budget = slot;
    SCOPED(memory) char *text = xasprintf("%" PRIu64 " iterations", budget->iterations);
    if (budget->iterations == UINT64_MAX)
        pack_limit(p, d->name, budget->time);
    else
        pack_text(p, d->name, text);
}

static int read_word(const struct directive *d, const char *text, void *slot, struct error *err)
{
    char ***list = slot;
    if (arrlen(*list) >= 4096)
        return error_set(err, -E2BIG, "the list has more than 4096 entries");
    if (d->type->replaces)
        arrput(*list, xstrdup(text));
    else
        strings_add(list, text);
    return 0;
}

static int read_unit(const struct directive *d, const char *text, void *slot, struct error *err)
{
    SCOPED(memory) char *name = nullptr;
    int r = unit_name_complete(text, &name, err);
    return r < 0 ? r : read_word(d, name, slot, err);
}

static void show_list(const struct directive *d, const void *slot, struct pack *p)
{
    pack_strings(p, d->name, *(char **const *)slot);
}

#define PLAIN(read, show, c_type) { .parse = (read), .pack = (show), .size = sizeof(c_type) }
#define LIST(read, between) \
    .parse = (read), .pack = show_list, .size = sizeof(char **), .store = STORE_LIST, \
    .separators = (between)

const struct directive_type directive_flag = PLAIN(read_bool, show_bool, bool);
const struct directive_type directive_count = PLAIN(read_count, show_count, uint64_t);
const struct directive_type directive_real = PLAIN(read_real, show_real, double);
const struct directive_type directive_duration = PLAIN(read_duration, show_limit, usec_t);
const struct directive_type directive_timeout = PLAIN(read_timeout, show_limit, usec_t);
const struct directive_type directive_size = PLAIN(read_size, show_limit, uint64_t);
const struct directive_type directive_choice = PLAIN(read_choice, show_choice, unsigned);
const struct directive_type directive_budget = PLAIN(read_budget, show_budget, struct budget);
const struct directive_type directive_words = { LIST(read_word, WHITESPACE ",") };
const struct directive_type directive_links = { LIST(read_word, WHITESPACE) };
const struct directive_type directive_units = { LIST(read_unit, WHITESPACE ",") };
const struct directive_type directive_command = { LIST(read_word, WHITESPACE), .free_text = true,
                                                  .replaces = true };
const struct directive_type directive_text = {
    .parse = read_text,
    .pack = show_text,
    .size = sizeof(char *),
    .store = STORE_TEXT,
    .free_text = true,
};
const struct directive_type directive_path = {
    .parse = read_text,
    .pack = show_text,
    .size = sizeof(char *),
    .store = STORE_TEXT,
};

static void clear(const struct directive *d, void *target)
{
    void *slot = (char *)target + d->offset;
    if (d->type->store == STORE_TEXT)
        free(*(char **)slot);
    else if (d->type->store == STORE_LIST)
        strings_free(*(char ***)slot);
    memset(slot, 0, d->type->size);
}

static void reset(const struct directive *d, void *target)
{
    struct error err;
    clear(d, target);
    int r = d->initial ? d->type->parse(d, d->initial, (char *)target + d->offset, &err) : 0;
    assert(r == 0);
}

void directives_init(const struct directive *table, void *target)
{
    for (const struct directive *d = table; d->name; d++)
        reset(d, target);
}

void directives_cleanup(const struct directive *table, void *target)
{
    for (const struct directive *d = table; d->name; d++)
        clear(d, target);
}

const struct directive *directive_find(const struct directive *table, const char *section,
                                       const char *name, struct error *err)
{
    struct guess guess = { .word = name };
    for (const struct directive *d = table; d->name; d++) {
        if (!same_nocase(d->name, name))
            continue;
        if (!section || same_nocase(d->section, section))
            return d;
        error_format(err, "%s= belongs in [%s]; move it there", d->name, d->section);
        return nullptr;
    }
    for (const struct directive *d = table; d->name; d++)
        guess_offer(&guess, d->name);
    error_format(err, "unknown directive %.80s=%s", name, guess.hint);
    return nullptr;
}

static int assign_words(const struct directive *d, const char *value, void *slot, struct error *err)
{
    SCOPED(strings) char **words = nullptr;
    int r = text_split(value, d->type->separators, &words, err);
    EACH (word, words)
        if (r >= 0)
            r = d->type->parse(d, *word, slot, err);
    return r;
}

int directive_assign(const struct directive *d, char *value, void *target, struct error *err)
{
    if (!d->type->free_text)
        value = d->type->store == STORE_LIST ? ini_strip_comment(value) : ini_bare_value(value);
    if (!*value || d->type->replaces)
        reset(d, target);
    if (!*value)
        return 0;
    void *slot = (char *)target + d->offset;
    int r = d->type->store == STORE_LIST ? assign_words(d, value, slot, err)
                                         : d->type->parse(d, value, slot, err);
    return r < 0 ? error_wrap(err, r, "%s", d->name) : 0;
}

void directives_pack(const struct directive *table, const void *target, struct pack *p)
{
    for (const struct directive *d = table; d->name; d++)
        d->type->pack(d, (const char *)target + d->offset, p);
}
