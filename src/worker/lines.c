/* Assets in the syntax of unit files, and the values on their lines. */
#include <inttypes.h>
#include <math.h>

#include "base/ini.h"
#include "base/parse.h"
#include "base/text.h"
#include "worker/worker.h"

/* Modules may hold what these functions return for as long as the process lasts. */
static void *keep(wd *w, void *memory)
{
    arrput(w->kept, memory);
    return memory;
}

struct listing {
    wd *w;
    wd_line *lines;
    const char *section, *name;
};

static int list_line(void *context, const struct ini_line *line, struct error *err)
{
    struct listing *l = context;
    (void)err;
    if (!line->key) {
        char *section = keep(l->w, xstrdup(line->section));
        char *gap = section + strcspn(section, WHITESPACE);
        l->section = section;
        l->name = *gap ? text_trim(gap + 1) : "";
        *gap = 0;
    }
    wd_line made = { keep(l->w, xasprintf("%s:%u", line->path, line->number)), l->section, l->name,
                     line->key ? keep(l->w, xstrdup(line->key)) : nullptr,
                     line->key ? keep(l->w, xstrdup(ini_bare_value(line->value))) : nullptr };
    arrput(l->lines, made);
    return 0;
}

const wd_line *wd_lines(wd *w, const wd_file *file)
{
    struct error err;
    struct listing l = { .w = w };
    need_provision(w, __func__);
    if (file->size > INI_FILE_MAX)
        worker_fail(w, OUTCOME_REFUSED, "%s is larger than %s; split it", file->name,
                    label_size(INI_FILE_MAX).text);
    if (ini_parse(file->name, file->data, file->size, list_line, &l, &err) < 0)
        worker_fail(w, OUTCOME_REFUSED, "%s", err.message);
    arrput(l.lines, (wd_line){});
    SCOPED(array) wd_line *lines = l.lines;
    return keep(w, xmemdup(lines, arrlenu(lines) * sizeof *lines));
}

void wd_reject(wd *w, const wd_line *line, const char *format, ...)
{
    struct error why;
    FORMAT_INTO(&why, format);
    worker_fail(w, OUTCOME_REFUSED, "%s: %s%s%s", line->origin, line->key ? line->key : "",
                line->key ? ": " : "", why.message);
}

double wd_as_number(wd *w, const wd_line *line, const char *text)
{
    struct error err;
    double number;
    if (parse_real(text, &number, &err) < 0)
        wd_reject(w, line, "%s", err.message);
    if (isnan(number))
        wd_reject(w, line, "NaN is not a number");
    return number;
}

int64_t wd_as_integer(wd *w, const wd_line *line, const char *text, int64_t least, int64_t most)
{
    struct error err;
    int64_t number;
    if (parse_signed(text, &number, &err) < 0)
        wd_reject(w, line, "%s", err.message);
    if (number < least || number > most)
        wd_reject(w, line, "%" PRId64 " is out of range; give %" PRId64 " to %" PRId64, number,
                  least, most);
    return number;
}

bool wd_as_bool(wd *w, const wd_line *line, const char *text)
{
    struct error err;
    bool value;
    if (parse_bool(text, &value, &err) < 0)
        wd_reject(w, line, "%s", err.message);
    return value;
}

double wd_as_seconds(wd *w, const wd_line *line, const char *text)
{
    struct error err;
    usec_t duration;
    if (parse_duration(text, &duration, &err) < 0)
        wd_reject(w, line, "%s", err.message);
    return duration == USEC_INFINITY ? (double)INFINITY : (double)duration / (double)USEC_PER_SEC;
}

size_t wd_as_choice(wd *w, const wd_line *line, const char *text, const char *const *names)
{
    SCOPED(array) char **all = nullptr;
    struct guess guess = { .word = text };
    for (size_t i = 0; names[i]; i++) {
        if (same_nocase(names[i], text))
            return i;
        guess_offer(&guess, names[i]);
        arrput(all, (char *)names[i]);
    }
    char *list = keep(w, text_join(all, ", "));
    arrfree(all);
    wd_reject(w,
              &(wd_line){ .origin = line->origin, .key = text == line->key ? nullptr : line->key },
              "\"%.80s\" is unknown%s%.600s", text, *guess.hint ? guess.hint : "; choose from ",
              *guess.hint ? "" : list);
}

const char *const *wd_as_list(wd *w, const wd_line *line, const char *text, const char *separators)
{
    SCOPED(array) char **words = nullptr;
    struct error err;
    need_provision(w, __func__);
    if (text_split(text, separators, &words, &err) < 0)
        wd_reject(w, line, "%s", err.message);
    EACH (word, words)
        *word = text_trim(keep(w, *word));
    arrput(words, nullptr);
    return keep(w, xmemdup(words, arrlenu(words) * sizeof *words));
}
