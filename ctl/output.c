/* Colour, values and aligned tables. */
#include <locale.h>
#include <unistd.h>
#include <wchar.h>

#include "base/json.h"
#include "ctl.h"

static bool use_colour(void)
{
    static int answer = -1;
    if (answer < 0) {
        const char *terminal = getenv("TERM"), *refusal = getenv("NO_COLOR");
        answer = isatty(STDOUT_FILENO) && !(refusal && *refusal) &&
                 !(terminal && same(terminal, "dumb"));
    }
    return answer;
}

static void print_coloured(enum colour colour, const char *safe)
{
    static const char *const codes[] = {
        [BOLD] = "1", [DIM] = "2", [RED] = "1;31", [GREEN] = "1;32", [YELLOW] = "1;33"
    };
    if (colour != PLAIN && use_colour())
        printf("\033[%sm%s\033[0m", codes[colour], safe);
    else
        fputs(safe, stdout);
}

void print_text(enum colour colour, const char *text)
{
    SCOPED(memory) char *safe = text_printable(text, strlen(text), "\t");
    print_coloured(colour, safe);
}

char *value_text(msgpack_object value)
{
    if (value.type == MSGPACK_OBJECT_STR)
        return text_printable(value.via.str.ptr, value.via.str.size, "");
    if (object_is_real(value))
        return xstrdup(label_real(value.via.f64, value.type == MSGPACK_OBJECT_FLOAT32).text);
    if (object_is_nil(value))
        return xstrdup("");
    struct text_buffer buffer;
    json_write(text_open(&buffer), value);
    return text_close(&buffer);
}

void print_value(enum colour colour, msgpack_object value)
{
    SCOPED(memory) char *text = value_text(value);
    print_coloured(colour, text);
}

void print_json(msgpack_object value)
{
    json_write(stdout, value);
    putchar('\n');
}

void print_packed_json(const struct pack *p)
{
    SCOPED(frame) struct frame frame = frame_from_pack(p);
    print_json(frame.root);
}

bool printed_json(const struct ctl *c)
{
    if (c->json)
        print_json(c->reply.result);
    return c->json;
}

struct label label_ago(usec_t wall_time)
{
    struct label label;
    usec_t now = clock_wall_usec(), age = now - MIN(wall_time, now);
    snprintf(label.text, sizeof label.text, "%.40s ago",
             age < USEC_PER_SEC ? "a moment"
                                : label_duration(age / USEC_PER_SEC * USEC_PER_SEC).text);
    return label;
}

void table_add(struct table *t, enum colour colour, bool right, char *text)
{
    arrput(t->cells, ((struct cell){ text, colour, right }));
}

void table_add_value(struct table *t, enum colour colour, msgpack_object value)
{
    bool number = value.type == MSGPACK_OBJECT_POSITIVE_INTEGER || object_real(value) != 0 ||
                  value.type == MSGPACK_OBJECT_FLOAT64;
    table_add(t, colour, number, value_text(value));
}

void table_add_titles(struct table *t, const char *titles)
{
    for (size_t size; *titles; titles += size + (titles[size] == ' ')) {
        size = strcspn(titles, " ");
        table_add(t, BOLD, false, xstrndup(titles, size));
    }
}

static size_t width_of(const char *text)
{
    static bool localised;
    size_t size = strlen(text), ascii = 0;
    while (ascii < size && (unsigned char)text[ascii] < 0x80)
        ascii++;
    if (ascii == size)
        return size;
    if (!localised)
        localised = setlocale(LC_CTYPE, "C.UTF-8");
    SCOPED(memory) wchar_t *wide = xcalloc(size + 1, sizeof *wide);
    int width = mbstowcs(wide, text, size) == (size_t)-1 ? -1 : wcswidth(wide, size);
    return width < 0 ? size : (size_t)width;
}

/* A very wide cell pushes only its own row out of line. */
enum { ALIGNED_WIDTH_MAX = 80 };

void table_print(struct table *t, size_t rows)
{
    SCOPED(memory) size_t *widths = xcalloc(t->columns, sizeof *widths);
    SCOPED(memory) bool *right = xcalloc(t->columns, sizeof *right);
    size_t count = t->columns ? MIN(arrlenu(t->cells) / t->columns, rows) * t->columns : 0;
    for (size_t i = 0; i < count; i++) {
        size_t width = width_of(t->cells[i].text);
        widths[i % t->columns] = MAX(widths[i % t->columns], MIN(width, ALIGNED_WIDTH_MAX));
        right[i % t->columns] |= t->cells[i].right;
    }
    for (size_t i = 0, owed = 0; i < count; i++) {
        size_t column = i % t->columns, width = width_of(t->cells[i].text);
        size_t padding = widths[column] - MIN(width, widths[column]);
        owed += right[column] ? padding : 0;
        if (width) {
            printf("%*s", (int)owed, "");
            print_coloured(t->cells[i].colour, t->cells[i].text);
            owed = 0;
        }
        owed += 2 + (right[column] ? 0 : padding);
        if (column + 1 == t->columns) {
            putchar('\n');
            owed = 0;
        }
    }
    EACH (cell, t->cells)
        free(cell->text);
    arrfree(t->cells);
}

void print_line(const char *text)
{
    print_text(PLAIN, text);
    putchar('\n');
}
