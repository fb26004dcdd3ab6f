#include "unit/name.h"

#include <ctype.h>

#include "base/text.h"

enum { UNIT_NAME_MAX = 200 };

static size_t stem_size(const char *name)
{
    return strlen(name) - (text_ends_with(name, UNIT_SUFFIX) ? strlen(UNIT_SUFFIX) : 0);
}

int unit_name_complete(const char *text, char **name, struct error *err)
{
    size_t size = stem_size(text);
    bool valid = size && !strchr(".@-", text[0]) && strchr(text, '@') == strrchr(text, '@');
    for (size_t i = 0; i < size; i++)
        valid = valid && (isalnum((unsigned char)text[i]) || strchr(":-_.\\@", text[i]));
    if (!valid || size > UNIT_NAME_MAX)
        return error_invalid(err,
                             "\"%.80s\" is not a unit name; use up to %d ASCII letters, digits, "
                             "-, _, . and :",
                             text, UNIT_NAME_MAX);
    *name = xasprintf("%.*s" UNIT_SUFFIX, (int)size, text);
    return 0;
}

char *unit_name_short(const char *name)
{
    return xstrndup(name, stem_size(name));
}

bool unit_name_is_template(const char *name)
{
    return text_ends_with(name, "@" UNIT_SUFFIX);
}

char *unit_name_template(const char *name)
{
    const char *at = strchr(name, '@');
    if (!at || unit_name_is_template(name))
        return nullptr;
    return xasprintf("%.*s@" UNIT_SUFFIX, (int)(at - name), name);
}

/* Undoes systemd-escape: "-" is "/", and \xNN is a byte. */
static void write_unescaped(FILE *out, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        bool hex = i + 3 < size && text[i] == '\\' && text[i + 1] == 'x' &&
                   isxdigit((unsigned char)text[i + 2]) && isxdigit((unsigned char)text[i + 3]);
        if (hex) {
            fputc((int)strtol((char[]){ text[i + 2], text[i + 3], 0 }, nullptr, 16), out);
            i += 3;
        } else {
            fputc(text[i] == '-' ? '/' : text[i], out);
        }
    }
}

static bool write_specifier(FILE *out, const char *name, char letter)
{
    size_t stem = stem_size(name), prefix = MIN(strcspn(name, "@"), stem);
    const char *dash = memrchr(name, '-', prefix);
    size_t first = 0, end = prefix;
    switch (tolower(letter)) {
    case 'n':
        fwrite(name, 1, letter == 'n' ? strlen(name) : stem, out);
        return true;
    case 'i':
        first = MIN(prefix + 1, stem);
        end = stem;
        break;
    case 'j':
        first = dash ? (size_t)(dash + 1 - name) : 0;
        break;
    case 'p':
        break;
    default:
        return false;
    }
    if (isupper(letter))
        write_unescaped(out, name + first, end - first);
    else
        fwrite(name + first, 1, end - first, out);
    return true;
}

int unit_name_expand(const char *name, const char *text, char **expanded, struct error *err)
{
    struct text_buffer buffer;
    FILE *out = text_open(&buffer);
    char unknown = 0;
    for (const char *s = text; *s && !unknown; s++) {
        if (*s != '%' || (s[1] != '%' && !isalnum((unsigned char)s[1])))
            fputc(*s, out);
        else if (*++s == '%')
            fputc('%', out);
        else if (!write_specifier(out, name, *s))
            unknown = *s;
    }
    SCOPED(memory) char *result = text_close(&buffer);
    if (unknown)
        return error_invalid(err, "unknown specifier %%%c; write %%%% for a percent sign", unknown);
    utf8_repair(result);
    *expanded = TAKE(result);
    return 0;
}
