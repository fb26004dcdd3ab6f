#include "base/ini.h"

#include "base/file.h"
#include "base/text.h"

#define BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

struct parser {
    struct ini_line line;
    char *section;
    ini_handler *handler;
    void *context;
    bool persistent;
};

char *ini_strip_comment(char *value)
{
    char quote = 0;
    for (char *s = value; *s; s++) {
        if (*s == '\\' && s[1]) {
            s++;
        } else if (quote) {
            quote = (char)(*s == quote ? 0 : quote);
        } else if ((*s == '"' || *s == '\'') && strchr(s + 1, *s)) {
            quote = *s;
        } else if ((*s == '#' || *s == ';') && (s == value || strchr(WHITESPACE, s[-1]))) {
            *s = 0;
            break;
        }
    }
    return text_trim(value);
}

char *ini_bare_value(char *value)
{
    value = ini_strip_comment(value);
    size_t size = strlen(value);
    if (size < 2 || !strchr("\"'", value[0]) || strchr(value + 1, value[0]) != value + size - 1)
        return value;
    value[size - 1] = 0;
    return value + 1;
}

static int parse_header(struct parser *p, char *text, struct error *err)
{
    text = ini_strip_comment(text);
    if (!text_ends_with(text, "]"))
        return error_invalid(err, "a section header must end with ]");
    text[strlen(text) - 1] = 0;
    xreplace(&p->section, text_trim(text + 1));
    p->line.section = p->section;
    p->line.key = p->line.value = nullptr;
    return 0;
}

static int parse_assignment(struct parser *p, char *text, struct error *err)
{
    char *equals = strchr(text, '=');
    if (!equals || equals == text)
        return error_invalid(err, "\"%.80s\" is not Key=value; start a comment with #", text);
    *equals = 0;
    p->line.key = text_trim(text);
    p->line.value = text_trim(equals + 1);
    if (!p->section)
        return error_invalid(err, "%.80s= comes before any section; put a [Section] line above it",
                             p->line.key);
    return 0;
}

static int parse_line(struct parser *p, char *text, struct error *err)
{
    if (!utf8_valid(text, strlen(text)))
        return error_invalid(err, "this line is not UTF-8; save the file as UTF-8");
    text = text_trim(text);
    if (!*text)
        return 0;

    bool odd_space = strstr(text, NO_BREAK_SPACE);
    int r = *text == '[' ? parse_header(p, text, err) : parse_assignment(p, text, err);
    if (r >= 0 && !text_after(p->section, "X-") && !(p->line.key && text_after(p->line.key, "X-")))
        r = p->handler(p->context, &p->line, err);
    if (r < 0 && odd_space)
        error_format(err, "%s (the line has a no-break space; retype its spaces)", err->message);
    return r;
}

static bool continues(const char *line, size_t size)
{
    size_t backslashes = 0;
    while (backslashes < size && line[size - 1 - backslashes] == '\\')
        backslashes++;
    return backslashes % 2;
}

static int parse_lines(struct parser *p, const char *s, struct error *err)
{
    SCOPED(memory) char *joined = xcalloc(strlen(s) + 1, 1);
    size_t length = 0;
    int status = 0;
    for (unsigned number = 1; *s || length; number++) {
        const char *line = s;
        size_t size = strcspn(s, "\r\n");
        s += size;
        s += s[0] == '\r' && s[1] == '\n' ? 2 : s[0] != 0;

        char first = line[strspn(line, " \t")];
        if (first == '#' || first == ';')
            continue;
        if (!length)
            p->line.number = number;
        memcpy(joined + length, line, size);
        length += size;
        if (continues(line, size)) {
            joined[length - 1] = ' ';
            continue;
        }
        joined[length] = 0;
        length = 0;
        struct error why;
        int r = parse_line(p, joined, &why);
        if (r < 0 && status == 0) {
            *err = why;
            status = error_wrap(err, r, "%s:%u", p->line.path, p->line.number);
        }
        if (r < 0 && !p->persistent)
            break;
    }
    return status;
}

static int parse(const char *path, const char *text, size_t size, struct parser p,
                 struct error *err)
{
    const char *zero = memchr(text, 0, size);
    unsigned line = 1;
    for (const char *s = text; zero && s < zero; s++)
        line += *s == '\n';
    if (zero)
        return error_invalid(err,
                             "%s:%u: the file is UTF-16, or has a zero byte; save it as UTF-8 text",
                             path, line);

    SCOPED(memory) char *copy = xstrndup(text, size);
    p.line.path = path;
    int r = parse_lines(&p, text_after(copy, BOM) ? copy + strlen(BOM) : copy, err);
    free(p.section);
    return r;
}

int ini_parse(const char *path, const char *text, size_t size, ini_handler *handler, void *context,
              struct error *err)
{
    return parse(path, text, size, (struct parser){ .handler = handler, .context = context }, err);
}

int ini_read(const char *path, ini_handler *handler, void *context, struct error *err)
{
    SCOPED(memory) char *text = nullptr;
    size_t size;
    int r = file_read(path, INI_FILE_MAX, &text, &size, err);
    return r < 0 ? r
                 : parse(path, text, size,
                         (struct parser){
                             .handler = handler, .context = context, .persistent = true },
                         err);
}
