/* Reads the files that export writes, and those that people write like them. */
#include <csv.h>
#include <sys/stat.h>

#include "base/csv.h"
#include "base/file.h"
#include "base/json_read.h"
#include "base/parse.h"
#include "base/text.h"
#include "daemon/cargo.h"
#include "daemon/players.h"

constexpr uint64_t LINE_SIZE_MAX = 16 * MIB;

struct reading {
    struct cargo *cargo;
    uint32_t line;
    struct incoming now;
    const char *player;

    /* For CSV. A null column is the entity's. */
    struct csv_parser parser;
    const struct component *component;
    const struct field **columns;
    bool past_header, row_has_text;
    size_t cell, untitled; /* The second counts columns at the end, as spreadsheets leave them. */
    int status;
    struct error *err;
};

static void begin_line(struct reading *in)
{
    in->now = (struct incoming){ .id = NO_ID,
                                 .first = arrlenu(in->cargo->values),
                                 .file = (uint32_t)arrlen(in->cargo->files) - 1,
                                 .line = in->line };
}

static int read_id(struct reading *in, msgpack_object value, struct error *err)
{
    SCOPED(memory) char *text = object_text(value);
    uint64_t id = object_uint(value);
    if (text && same_nocase(text, "world"))
        in->now.id = ENTITY_WORLD;
    else if ((text && parse_unsigned(text, 0, UINT64_MAX, &id, err) < 0) || !entity_block(id) ||
             id > type_infos[TYPE_ENTITY].most)
        return error_invalid(err, "entity must be an id from an export, or \"world\"; leave it out "
                                  "for a new entity");
    else
        in->now.id = id;
    return 0;
}

/* `items` holds an array's elements. */
static msgpack_object from_json(const json_t *value, msgpack_object **items)
{
    if (!json_is_array(value) || !items)
        return object_from_json(value);
    for (size_t i = 0; i < json_array_size(value); i++)
        arrput(*items, from_json(json_array_get(value, i), nullptr));
    return (msgpack_object){ MSGPACK_OBJECT_ARRAY,
                             { .array = { (uint32_t)arrlen(*items), *items } } };
}

static int read_component(struct reading *in, const char *name, json_t *fields, struct error *err)
{
    const struct component *component = schema_component(in->cargo->schema, name, err);
    if (!component)
        return -ENOENT;
    if (!json_is_object(fields))
        return error_invalid(err, "%s must be an object of fields, such as {}", component->name);
    int r = cargo_add(in->cargo, component, nullptr, OBJECT_NIL, err);
    json_t *value;
    json_object_foreach (fields, name, value) {
        SCOPED(array) msgpack_object *items = nullptr;
        const struct field *f = component_field(component, name, nullptr);
        if (!f && !(f = component_field(component, name, err)))
            return -ENOENT;
        if ((r = cargo_add(in->cargo, component, f, from_json(value, &items), err)) < 0)
            break;
    }
    return r;
}

static int read_header(struct reading *in, const json_t *root, struct error *err)
{
    const char *time = json_string_value(json_object_get(root, "time_nsec"));
    if (json_integer_value(json_object_get(root, "worldd")) != 1)
        return error_invalid(err, "this export is from a later worldd; upgrade");
    in->cargo->timed = time;
    return time ? parse_unsigned(time, 0, UINT64_MAX, &in->cargo->time_nsec, err) : 0;
}

static int read_member(struct reading *in, const char *key, json_t *value, struct error *err)
{
    if (same_nocase(key, "entity"))
        return json_is_null(value) ? 0 : read_id(in, from_json(value, nullptr), err);
    if (same_nocase(key, "service") && json_is_string(value)) {
        in->now.realm = realm_of(json_string_value(value));
        return 0;
    }
    if (same_nocase(key, "player")) {
        in->player = json_string_value(value);
        return player_check_name(object_from_json(value), err);
    }
    if (!same_nocase(key, "components") || !json_is_object(value))
        return error_invalid(err,
                             "unexpected \"%.80s\"; a line is like "
                             "{\"entity\":1024,\"components\":{\"Crop\":{\"growth\":1}}}",
                             key);
    int r = 0;
    json_t *fields;
    json_object_foreach (value, key, fields) {
        if ((r = read_component(in, key, fields, err)) < 0)
            break;
    }
    return r;
}

static int read_json(struct reading *in, const char *text, size_t size, struct error *err)
{
    json_error_t why;
    /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): strspn stops at the terminator. */
    if (!text[strspn(text, WHITESPACE)] && strlen(text) == size)
        return 0;
    json_auto_t *root = json_loadb(text, size, JSON_REJECT_DUPLICATES, &why);
    if (!json_is_object(root))
        return error_invalid(err,
                             "%s; each line must be one whole JSON object, unless the file's "
                             "name ends in .csv",
                             root ? "this is an array" : why.text);
    if (json_object_get(root, "worldd"))
        return read_header(in, root, err);
    const char *key;
    json_t *value;
    begin_line(in);
    in->player = nullptr;
    json_object_foreach (root, key, value) {
        if (read_member(in, key, value, err) < 0)
            return -EINVAL;
    }
    if (in->player && (in->now.id == NO_ID || in->now.id == ENTITY_WORLD || in->now.realm))
        return error_invalid(err, "a line with a player needs an entity's id");
    if (in->player)
        arrput(in->cargo->players, ((struct cargo_player){ in->now.id, xstrdup(in->player) }));
    return cargo_end_line(in->cargo, in->now, err);
}

static int read_title(struct reading *in, msgpack_object cell, struct error *err)
{
    SCOPED(memory) char *title = object_text(cell);
    const struct field *f = nullptr;
    if (!*title || in->untitled) {
        in->untitled++;
        return *title ? error_invalid(err, "the column before %s has no name", title) : 0;
    }
    if (strpbrk(title, ";\t"))
        return error_invalid(err, "the columns are separated by %s; save the file with commas",
                             strchr(title, ';') ? "semicolons" : "tabs");
    if (!same_nocase(title, "entity") || component_field(in->component, title, nullptr))
        if (!(f = component_field(in->component, title, err)))
            return error_set(err, -ENOENT, "the first line names the columns, and %s",
                             err->message);
    EACH (column, in->columns)
        if (*column == f)
            return error_invalid(err, "the column %s is there twice", title);
    arrput(in->columns, f);
    return 0;
}

/* An empty cell leaves the value as it is, unless that is text. */
static int read_cell(struct reading *in, msgpack_object cell, struct error *err)
{
    if (!in->past_header)
        return read_title(in, cell, err);
    if (in->cell >= arrlenu(in->columns))
        return cell.via.str.size
                   ? error_invalid(err,
                                   "it has more cells than the first line; quote text with commas")
                   : 0;
    in->row_has_text |= cell.via.str.size > 0;
    const struct field *f = in->columns[in->cell];
    if (!in->cell) {
        begin_line(in);
        in->now.id = in->component->sort == SORT_RESOURCE ? ENTITY_WORLD : NO_ID;
        cargo_add(in->cargo, in->component, nullptr, OBJECT_NIL, err);
    }
    if (!cell.via.str.size && !(f && f->type == TYPE_STRING && !f->length))
        return 0;
    return f ? cargo_add(in->cargo, in->component, f, cell, err) : read_id(in, cell, err);
}

static void on_cell(void *text, size_t size, void *reading)
{
    struct reading *in = reading;
    if (in->status >= 0)
        in->status = read_cell(in, csv_cell_text(text, size), in->err);
    in->cell++;
}

static void on_row(int terminator, void *reading)
{
    struct reading *in = reading;
    (void)terminator;
    if (in->status >= 0 && in->past_header && !in->row_has_text && in->cargo->values)
        arrsetlen(in->cargo->values, in->now.first);
    if (in->status >= 0 && in->row_has_text)
        in->status = in->cell >= arrlenu(in->columns)
                         ? cargo_end_line(in->cargo, in->now, in->err)
                         : error_invalid(in->err, "it has %zu cells, and the first line has %zu",
                                         in->cell, arrlenu(in->columns));
    in->past_header = true;
    in->row_has_text = false;
    in->cell = 0;
}

/* With no text, it ends the file. */
static int read_csv(struct reading *in, const char *text, size_t size, struct error *err)
{
    bool parsed = text ? csv_parse(&in->parser, text, size, on_cell, on_row, in) == size
                       : csv_fini(&in->parser, on_cell, on_row, in) == 0;
    if (in->status >= 0 && (!parsed || csv_get_buffer_size(&in->parser) > LINE_SIZE_MAX))
        return error_invalid(err, "a quote is out of place or never closed; inside quotes, write "
                                  "it twice");
    return in->status;
}

static int read_lines(struct reading *in, FILE *file, struct error *err)
{
    SCOPED(memory) char *text = xrealloc(nullptr, LINE_SIZE_MAX + 1);
    int r = 0;
    for (off_t at = 0; r >= 0 && fgets(text, LINE_SIZE_MAX + 1, file);) {
        size_t size = (size_t)(ftello(file) - at);
        size_t mark = !at && strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
        at += (off_t)size;
        in->cargo->bytes_read += size;
        in->line++;
        if (in->cargo->cancelled)
            return error_set(err, -ECANCELED, "cancelled");
        if (in->line == 1 && same(text, "SQLite format 3"))
            return error_invalid(err, "it is a save or a backup; svcctl restore takes a backup");
        if (memchr(text, 0, size))
            return error_invalid(err, "it has zero bytes, as UTF-16 does; save the file as UTF-8");
        if (size == LINE_SIZE_MAX)
            return error_invalid(err, "the line is longer than %s", label_size(LINE_SIZE_MAX).text);
        r = (in->component ? read_csv : read_json)(in, text + mark, size - mark, err);
    }
    if (r >= 0 && ferror(file))
        return error_errno(err, "cannot read it");
    return r >= 0 && in->component ? read_csv(in, nullptr, 0, err) : r;
}

static int read_file(struct cargo *cargo, const char *path, const char *name, struct error *err)
{
    struct reading in = { .cargo = cargo, .err = err };
    const char *slash = strrchr(name, '/'), *base = slash ? slash + 1 : name;
    SCOPED(memory) char *stem = xstrndup(base, strcspn(base, "."));
    if (text_ends_with(name, ".csv") &&
        !(in.component = schema_component(cargo->schema, stem, err)))
        return error_set(err, -ENOENT, "%s: a CSV file is named after its component, and %s", name,
                         err->message);
    int fd = file_open(path, err);
    FILE *file = fd < 0 ? nullptr : fdopen(fd, "r");
    if (!file)
        return error_code(fd);
    arrput(cargo->files, xstrdup(name));
    csv_init(&in.parser, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_blk_size(&in.parser, MIB);
    int r = read_lines(&in, file, err);
    csv_free(&in.parser);
    arrfree(in.columns);
    fclose(file);
    return r < 0 ? error_wrap(err, r, "%s:%u", name, in.line) : 0;
}

static void count_size(struct cargo *cargo, const char *path)
{
    struct stat status;
    cargo->bytes += stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
}

int import_read(struct cargo *cargo, const char *path, const char *name, struct error *err)
{
    SCOPED(strings) char **files = nullptr;
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISDIR(status.st_mode)) {
        count_size(cargo, path);
        return read_file(cargo, path, name, err);
    }
    int r = folder_list(path, ".csv", &files, err);
    if (r >= 0 && !files)
        return error_invalid(err, "%s has no *.csv files", name);
    EACH (file, files) {
        SCOPED(memory) char *inside = path_join(path, *file);
        count_size(cargo, inside);
    }
    EACH (file, files) {
        SCOPED(memory) char *inside = path_join(path, *file);
        SCOPED(memory) char *shown = path_join(name, *file);
        if (r >= 0)
            r = read_file(cargo, inside, shown, err);
    }
    return r;
}
