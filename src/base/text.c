#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

/* The length of the character at `text`, or 0 if it is not well formed. */
static size_t utf8_length(const char *text, size_t size)
{
    const unsigned char *s = (const unsigned char *)text;
    if (s[0] < 0x80)
        return 1;
    size_t length = s[0] >= 0xf0 ? 4 : s[0] >= 0xe0 ? 3 : 2;
    if (s[0] < 0xc2 || s[0] > 0xf4 || length > size)
        return 0;
    uint32_t point = s[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((s[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (s[i] & 0x3fU);
    }
    static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
    bool surrogate = point >= 0xd800 && point < 0xe000;
    return point < least[length] || point > 0x10ffff || surrogate ? 0 : length;
}

bool utf8_valid(const char *text, size_t size)
{
    for (size_t at = 0, length; at < size; at += length)
        if (!(length = utf8_length(text + at, size - at)))
            return false;
    return true;
}

void utf8_repair(char *text)
{
    for (size_t at = 0, size = strlen(text); at < size;) {
        size_t length = utf8_length(text + at, size - at);
        if (!length)
            text[at] = '?';
        at += MAX(length, 1);
    }
}

char *text_trim(char *text)
{
    size_t size = strlen(text);
    while (size && strchr(WHITESPACE, text[size - 1]))
        text[--size] = 0;
    return text + strspn(text, WHITESPACE);
}

const char *text_after(const char *text, const char *prefix)
{
    size_t size = strlen(prefix);
    return strncasecmp(text, prefix, size) == 0 ? text + size : nullptr;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t size = strlen(text), tail = strlen(suffix);
    return size >= tail && same_nocase(text + size - tail, suffix);
}

/* Reads the escape whose backslash is at *cursor. An unknown one is a plain backslash. */
static char unescape(const char **cursor)
{
    static const char letters[] = "nrt\\\"' ", meanings[] = "\n\r\t\\\"' ";
    const char *s = *cursor + 1, *letter = *s ? strchr(letters, *s) : nullptr;
    if (letter) {
        *cursor = s;
        return meanings[letter - letters];
    }
    if (s[0] == 'x' && isxdigit((unsigned char)s[1]) && isxdigit((unsigned char)s[2])) {
        char byte = (char)strtol((char[]){ s[1], s[2], 0 }, nullptr, 16);
        if (byte) {
            *cursor = s + 2;
            return byte;
        }
    }
    return '\\';
}

int text_split(const char *text, const char *separators, char ***words, struct error *err)
{
    SCOPED(memory) char *word = xcalloc(strlen(text) + 1, 1);
    for (const char *s = text; *(s += strspn(s, separators));) {
        size_t size = 0;
        char quote = 0;
        for (; *s && (quote || !strchr(separators, *s)); s++) {
            if (*s == '\\')
                word[size++] = unescape(&s);
            else if (*s == quote)
                quote = 0;
            else if (!quote && (*s == '"' || *s == '\''))
                quote = *s;
            else
                word[size++] = *s;
        }
        if (quote)
            return error_invalid(err, "a quote is never closed; add the closing %c", quote);
        arrput(*words, xstrndup(word, size));
    }
    return 0;
}

void text_quote(FILE *out, const char *text, size_t size)
{
    fputc('"', out);
    for (size_t i = 0; i < size; i++) {
        unsigned char c = (unsigned char)text[i];
        if (c < ' ' || c == 0x7f)
            fprintf(out, "\\x%02x", c);
        else
            fprintf(out, c == '"' || c == '\\' ? "\\%c" : "%c", c);
    }
    fputc('"', out);
}

char *text_join(char *const *words, const char *separator)
{
    size_t size = 1;
    EACH (word, words)
        size += strlen(*word) + strlen(separator);
    char *joined = xcalloc(size, 1), *end = joined;
    EACH (word, words)
        end = stpcpy(stpcpy(end, word == words ? "" : separator), *word);
    return joined;
}

char *text_printable(const char *text, size_t size, const char *keep)
{
    char *copy = xcalloc(size + 1, 4), *end = copy;
    for (size_t at = 0; at < size;) {
        unsigned char c = (unsigned char)text[at];
        size_t length = utf8_length(text + at, size - at);
        bool c1 = length == 2 && c == 0xc2 && (unsigned char)text[at + 1] < 0xa0;
        bool control = (c < ' ' || c == 0x7f) && !(c && strchr(keep, c));
        if (length && !c1 && !control) {
            end = mempcpy(end, text + at, length);
            at += length;
        } else {
            end += c == '\n' ? sprintf(end, "\\n") : sprintf(end, "\\x%02x", c);
            at++;
        }
    }
    return copy;
}

FILE *text_open(struct text_buffer *buffer)
{
    buffer->stream = open_memstream(&buffer->data, &buffer->size);
    if (!buffer->stream)
        abort();
    return buffer->stream;
}

char *text_close(struct text_buffer *buffer)
{
    if (fclose(buffer->stream) != 0 || !buffer->data)
        abort();
    return buffer->data;
}

struct label label_real(double value, bool single)
{
    struct label label;
    for (int digits = single ? 6 : 15; digits <= 17; digits++) {
        snprintf(label.text, sizeof label.text, "%.*g", digits, value);
        double back = single ? strtof(label.text, nullptr) : strtod(label.text, nullptr);
        if (back == value || isnan(value))
            break;
    }
    return label;
}

struct scale {
    uint64_t size;
    const char *name;
};

static struct label label_scaled(uint64_t value, const struct scale *scale)
{
    struct label label = { "infinity" };
    while (scale->size > 1 && value < scale->size)
        scale++;
    double scaled = (double)value / (double)scale->size;
    if (value != UINT64_MAX)
        snprintf(label.text, sizeof label.text, scaled < 100 ? "%.3g%s" : "%.0f%s", scaled,
                 value ? scale->name : "");
    return label;
}

struct label label_duration(usec_t duration)
{
    static const struct scale scales[] = {
        { 86400 * USEC_PER_SEC, "d" }, { 3600 * USEC_PER_SEC, "h" }, { 60 * USEC_PER_SEC, "min" },
        { USEC_PER_SEC, "s" },         { USEC_PER_MSEC, "ms" },      { 1, "us" },
    };
    return label_scaled(duration, scales);
}

struct label label_nsec(uint64_t nsec)
{
    static const struct scale scales[] = { { NSEC_PER_USEC, "us" }, { 1, "ns" } };
    return nsec < 1000 * NSEC_PER_USEC ? label_scaled(nsec, scales)
                                       : label_duration(nsec / NSEC_PER_USEC);
}

struct label label_size(uint64_t bytes)
{
    static const struct scale scales[] = {
        { KIB * MIB, "G" }, { MIB, "M" }, { KIB, "K" }, { 1, "B" }
    };
    return label_scaled(bytes, scales);
}

enum { GUESS_MAX = 128 };

/* Edits between two words, ignoring case. Swapping neighbours counts as one. */
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
    uint8_t d[GUESS_MAX + 1][GUESS_MAX + 1];
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            if (!i || !j) {
                d[i][j] = (uint8_t)(i + j);
                continue;
            }
            int best = d[i - 1][j - 1] + (strncasecmp(a + i - 1, b + j - 1, 1) != 0);
            best = MIN(best, MIN(d[i - 1][j], d[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, d[i - 2][j - 2] + 1);
            d[i][j] = (uint8_t)best;
        }
    }
    return d[a_size][b_size];
}

void guess_offer(struct guess *guess, const char *candidate)
{
    size_t size = strlen(guess->word), other = strlen(candidate);
    if (size > GUESS_MAX || other > GUESS_MAX)
        return;
    size_t distance = edit_distance(guess->word, size, candidate, other);
    bool close =
        distance <= MIN(MAX(size / 3, 1), 3) || (size > 3 && text_after(candidate, guess->word));
    if (close && (!guess->hint[0] || distance < guess->distance)) {
        guess->distance = distance;
        snprintf(guess->hint, sizeof guess->hint, "; did you mean \"%s\"?", candidate);
    }
}
