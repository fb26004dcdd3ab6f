#include "base/parse.h"

#include <inttypes.h>
#include <math.h>
#include <stdckdint.h>

#include "base/text.h"

#define DIGITS "0123456789"

/* Whether the first `size` bytes of `word` are one of the space-separated `names`. */
static bool among(const char *names, const char *word, size_t size)
{
    for (size_t length; *names; names += length + (names[length] == ' ')) {
        length = strcspn(names, " ");
        if (length == size && strncasecmp(names, word, size) == 0)
            return true;
    }
    return false;
}

int parse_bool(const char *text, bool *out, struct error *err)
{
    bool yes = among("1 yes y true t on", text, strlen(text));
    if (!yes && !among("0 no n false f off", text, strlen(text)))
        return error_invalid(err, "\"%.80s\" is not a boolean; write yes or no", text);
    *out = yes;
    return 0;
}

static int parse_magnitude(const char *text, uint64_t *out, struct error *err)
{
    const char *digits = text + (*text == '-' || *text == '+'), *hex = text_after(digits, "0x");
    if (hex)
        digits = hex;
    if (!*digits || digits[strspn(digits, hex ? DIGITS "abcdefABCDEF" : DIGITS)])
        return error_invalid(err, "\"%.80s\" is not a whole number", text);
    errno = 0;
    *out = strtoull(digits, nullptr, hex ? 16 : 10);
    return errno ? error_set(err, -ERANGE, "%.80s does not fit in 64 bits", text) : 0;
}

int parse_signed(const char *text, int64_t *out, struct error *err)
{
    uint64_t magnitude;
    int r = parse_magnitude(text, &magnitude, err);
    if (r < 0)
        return r;
    if (magnitude > (uint64_t)INT64_MAX + (*text == '-'))
        return error_set(err, -ERANGE, "%.80s does not fit in 64 bits", text);
    *out = (int64_t)(*text == '-' ? 0 - magnitude : magnitude);
    return 0;
}

int parse_unsigned(const char *text, uint64_t least, uint64_t most, uint64_t *out,
                   struct error *err)
{
    uint64_t value;
    int r = parse_magnitude(text, &value, err);
    if (r < 0)
        return r;
    if ((*text == '-' && value) || value < least || value > most)
        return error_set(err, -ERANGE, "%.80s is out of range; use %" PRIu64 " to %" PRIu64, text,
                         least, most);
    *out = value;
    return 0;
}

int parse_real(const char *text, double *out, struct error *err)
{
    char *end;
    errno = 0;
    double value = strtod(text, &end);
    if (end == text || *end)
        return error_invalid(err, "\"%.80s\" is not a number%s", text,
                             *end == ',' ? "; write it like 1234.5, with no comma" : "");
    if (errno && isinf(value))
        return error_set(err, -ERANGE, "%.80s is too large a number", text);
    *out = value;
    return 0;
}

struct suffix {
    const char *names;
    uint64_t factor;
};

struct quantity {
    const char *noun, *examples;
    uint64_t bare; /* The factor of a number with no suffix. */
    uint64_t capital_m; /* The one suffix whose letter case can matter. */
    struct suffix suffixes[10];
};

constexpr usec_t DAY = 86400 * USEC_PER_SEC;
constexpr usec_t YEAR = DAY * 1461 / 4;

static const struct quantity durations = {
    "duration",
    "500ms, 5s or 1min 30s",
    USEC_PER_SEC,
    YEAR / 12,
    { { "us usec \u00b5s \u03bcs", 1 },
      { "ms msec", USEC_PER_MSEC },
      { "s sec secs second seconds", USEC_PER_SEC },
      { "m min mins minute minutes", 60 * USEC_PER_SEC },
      { "h hr hrs hour hours", 3600 * USEC_PER_SEC },
      { "d day days", DAY },
      { "w week weeks", 7 * DAY },
      { "month months", YEAR / 12 },
      { "y year years", YEAR } },
};

static const struct quantity sizes = {
    "size",
    "512K, 64M or 2G",
    1,
    MIB,
    { { "b", 1 },
      { "k kb kib", KIB },
      { "m mb mib", MIB },
      { "g gb gib", KIB * MIB },
      { "t tb tib", MIB * MIB },
      { "p pb pib", KIB * MIB * MIB },
      { "e eb eib", MIB * MIB * MIB } },
};

static uint64_t find_factor(const struct quantity *quantity, const char *word, size_t size)
{
    if (size == 0)
        return quantity->bare;
    if (size == 1 && *word == 'M')
        return quantity->capital_m;
    for (const struct suffix *suffix = quantity->suffixes; suffix->names; suffix++)
        if (among(suffix->names, word, size))
            return suffix->factor;
    return 0;
}

/* Reads one number with its suffix. Returns false if there is none; overflow gives UINT64_MAX. */
static bool parse_term(const struct quantity *quantity, const char **cursor, uint64_t *out)
{
    const char *whole = *cursor + (**cursor == '+'), *point = whole + strspn(whole, DIGITS);
    size_t decimals = *point == '.' ? strspn(point + 1, DIGITS) : 0;
    const char *end = point + (decimals ? decimals + 1 : 0);
    if (end == whole || *end == '.')
        return false;

    const char *word = end + strspn(end, WHITESPACE);
    size_t size = strcspn(word, WHITESPACE DIGITS ".+");
    uint64_t factor = find_factor(quantity, word, size);
    if (!factor)
        return false;

    uint64_t fraction = 0;
    for (size_t i = decimals; i > 0; i--)
        fraction = (fraction + (uint64_t)(point[i] - '0') * factor) / 10;
    if (ckd_mul(out, strtoull(whole, nullptr, 10), factor))
        *out = UINT64_MAX;
    *out = add_saturating(*out, fraction);
    *cursor = word + size + strspn(word + size, WHITESPACE);
    return true;
}

static int parse_quantity(const struct quantity *quantity, const char *text, uint64_t *out,
                          struct error *err)
{
    if (same_nocase(text, "infinity")) {
        *out = UINT64_MAX;
        return 0;
    }
    uint64_t total = 0, term;
    const char *cursor = text;
    do {
        if (!parse_term(quantity, &cursor, &term))
            return error_invalid(err, "\"%.80s\" is not a %s; write it like %s", text,
                                 quantity->noun, quantity->examples);
        total = add_saturating(total, term);
    } while (*cursor);
    if (total == UINT64_MAX)
        return error_set(err, -ERANGE, "%.80s is too large; write infinity for no limit", text);
    *out = total;
    return 0;
}

int parse_duration(const char *text, usec_t *out, struct error *err)
{
    return parse_quantity(&durations, text, out, err);
}

int parse_size(const char *text, uint64_t *out, struct error *err)
{
    return parse_quantity(&sizes, text, out, err);
}
