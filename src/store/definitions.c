/* The component definitions in the file, and how they map onto the running schema. */
#include "base/hash.h"
#include "base/text.h"
#include "schema/builtin.h"
#include "store/db.h"

void saved_schema_cleanup(struct saved_schema *saved)
{
    schema_cleanup(&saved->schema);
    arrfree(saved->numbers);
}

static int add_saved(struct db *db, struct saved_schema *saved, sqlite3_stmt *row,
                     struct error *err)
{
    int64_t number = sqlite3_column_int64(row, 0);
    const char *text = (const char *)sqlite3_column_text(row, 1);
    if (!text || number <= SLOTS_NUMBER || number > INT32_MAX ||
        block_checksum(number, text, strlen(text)) != (uint64_t)sqlite3_column_int64(row, 2))
        return db_damaged(db, err, "the definition of component number %lld fails its checksum",
                          (long long)number);
    if (schema_parse_stored(&saved->schema, STORE_FILE, text, strlen(text), err) < 0)
        return db_damaged(db, err, "%s", err->message);
    arrput(saved->numbers, number);
    if (arrlen(saved->numbers) != arrlen(saved->schema.components))
        return db_damaged(db, err, "a definition does not hold one component");
    return 0;
}

int saved_schema_read(struct db *db, struct saved_schema *saved, struct error *err)
{
    SCOPED(statement) sqlite3_stmt *rows = nullptr;
    int r =
        db_prepare(db, "SELECT number, definition, checksum FROM worldd_components ORDER BY number",
                   &rows, err);
    while (r >= 0 && (r = db_step(db, rows, err)) > 0)
        r = add_saved(db, saved, rows, err);
    return r;
}

/* A `was=` may stay in the schema after its work: it is saved with the definition, to show that. */
static bool rename_due(const char *was, const char *saved_was)
{
    return was && !(saved_was && same_nocase(was, saved_was));
}

static const struct component *renamed_from(const struct store *s,
                                            const struct component *component)
{
    const struct component *namesake = schema_component(&s->saved.schema, component->name, nullptr);
    return rename_due(component->was, namesake ? namesake->was : nullptr)
               ? schema_component(&s->saved.schema, component->was, nullptr)
               : nullptr;
}

/* One whose name another has taken with `was=` is new. */
static const struct component *find_saved(const struct store *s, const struct schema *schema,
                                          const struct component *component)
{
    const struct component *renamed = renamed_from(s, component),
                           *namesake = schema_component(&s->saved.schema, component->name, nullptr);
    EACH (other, renamed || !namesake ? nullptr : schema->components)
        if (renamed_from(s, *other) == namesake)
            return nullptr;
    return renamed ? renamed : namesake;
}

static const struct field *field_renamed_from(const struct component *saved, const struct field *f)
{
    const struct field *namesake = component_field(saved, f->name, nullptr);
    return rename_due(f->was, namesake ? namesake->was : nullptr)
               ? component_field(saved, f->was, nullptr)
               : nullptr;
}

static const struct field *find_source(const struct component *saved,
                                       const struct component *component, const struct field *f)
{
    const struct field *renamed = field_renamed_from(saved, f),
                       *namesake = component_field(saved, f->name, nullptr);
    EACH (other, renamed || !namesake ? nullptr : component->fields)
        if (field_renamed_from(saved, other) == namesake)
            return nullptr;
    return renamed ? renamed : namesake;
}

/* An event's held table repeats its fields, and so would its losses. */
static void add_loss(struct schema_report *report, char *loss)
{
    SCOPED(memory) char *text = loss;
    char *suffix = strstr(text, HELD_SUFFIX ".");
    if (suffix)
        memmove(suffix, suffix + strlen(HELD_SUFFIX), strlen(suffix + strlen(HELD_SUFFIX)) + 1);
    strings_add(&report->losses, text);
}

static void map_fields(struct placement *placement, const struct component *component,
                       struct schema_report *report)
{
    const struct component *saved = placement->saved;
    uint64_t kept = 0;
    EACH (f, component->fields) {
        const struct field *source = find_source(saved, component, f);
        arrput(placement->sources, source);
        kept |= source ? component_field_bit(saved, source) : 0;
        SCOPED(memory) char *type = source ? field_type_text(source) : nullptr;
        if (source && !field_widens(source, f))
            add_loss(report,
                     xasprintf("%s: %s.%s was saved as %s; values would be rounded, and those that "
                               "do not fit would become the default",
                               f->origin, component->name, f->name, type));
    }
    EACH_FIELD (f, saved, saved->all_fields & ~kept) {
        SCOPED(memory) char *type = field_type_text(f);
        add_loss(report,
                 xasprintf("%s: the saved values of %s.%s would be lost, unless %s=%s is "
                           "put back or its successor has was=%s",
                           component->origin, component->name, f->name, f->name, type, f->name));
    }
}

static int count_blocks(struct store *s, int64_t number, int64_t *count, struct error *err)
{
    SCOPED(cached) sqlite3_stmt *row = nullptr;
    int r = db_cached(&s->writer, "SELECT count(*) FROM worldd_blocks WHERE key BETWEEN ? AND ?",
                      &row, err);
    if (r < 0)
        return r;
    sqlite3_bind_int64(row, 1, block_key(number, 0));
    sqlite3_bind_int64(row, 2, block_key(number, BLOCKS - 1));
    r = db_step(&s->writer, row, err);
    *count = sqlite3_column_int64(row, 0);
    return MIN(r, 0);
}

static int check_name_free(struct store *s, const struct component *component, struct error *err)
{
    SCOPED(cached) sqlite3_stmt *row = nullptr;
    int r = db_cached(&s->writer,
                      "SELECT 1 FROM sqlite_schema WHERE type IN ('table', 'view') "
                      "AND name = ? COLLATE NOCASE",
                      &row, err);
    if (r < 0)
        return r;
    sqlite3_bind_text(row, 1, component->name, -1, SQLITE_STATIC);
    if ((r = db_step(&s->writer, row, err)) > 0)
        return error_invalid(
            err,
            "%s: a service's SQL table is already named %s, and names ignore case; "
            "rename the component",
            component->origin, component->name);
    return r;
}

/* A component with no saved rows has nothing to lose, so it may change in any way. */
static int place(struct store *s, const struct schema *schema, const struct component *component,
                 int64_t *next_number, struct schema_report *report, struct error *err)
{
    const struct component *saved = find_saved(s, schema, component);
    struct placement made = { .name = xstrdup(component->name),
                              .definition = component_text(component),
                              .changed = true };
    made.number = saved ? s->saved.numbers[saved->id] : (*next_number)++;
    arrput(s->placements, made);
    struct placement *placement = &arrlast(s->placements);

    int64_t blocks = 0;
    int r = saved ? count_blocks(s, made.number, &blocks, err) : 0;
    if (saved) {
        SCOPED(memory) char *old = component_text(saved);
        placement->changed = !same(old, placement->definition);
    }
    s->schema_unsaved |= placement->changed;
    if (r >= 0 && placement->changed)
        r = check_name_free(s, component, err);
    if (r < 0 || !blocks)
        return r;
    if (saved->sort != component->sort) {
        placement->dropped_blocks = blocks;
        add_loss(report, xasprintf("%s: %s was saved as a [%s], and all of that would be lost",
                                   component->origin, component->name, sort_names[saved->sort]));
        return 0;
    }
    placement->saved = saved;
    if (placement->changed && !is_internal(component))
        arrput(report->notes,
               xasprintf("migrating the saved %s to its new definition", component->name));
    map_fields(placement, component, report);
    return 0;
}

static int keep_orphans(struct store *s, struct schema *schema, struct schema_report *report,
                        struct error *err)
{
    struct component_set claimed = {};
    EACH (component, schema->components) {
        const struct component *saved = find_saved(s, schema, *component);
        if (saved && component_set_has(&claimed, saved->id))
            return error_invalid(err, "%s: another component is also was=%s", (*component)->origin,
                                 saved->name);
        if (saved)
            component_set_add(&claimed, saved->id);
    }
    EACH (saved, s->saved.schema.components) {
        int64_t blocks = 0;
        if (component_set_has(&claimed, (*saved)->id))
            continue;
        int r = count_blocks(s, s->saved.numbers[(*saved)->id], &blocks, err);
        const struct component *taker = schema_component(schema, (*saved)->name, nullptr);
        if (r >= 0 && blocks && taker)
            return error_invalid(err,
                                 "%s: the saved %s would be lost to was=%s; choose another name",
                                 taker->origin, (*saved)->name, taker->was);
        s->schema_unsaved |= !blocks;
        SCOPED(memory) char *text = component_text(*saved);
        if (r < 0 ||
            (blocks && (r = schema_parse_stored(schema, s->path, text, strlen(text), err)) < 0))
            return r;
        if (blocks && !is_internal(*saved))
            arrput(report->notes,
                   xasprintf(
                       "no schema file declares %s; %s. If it has a new name, add was=%s to that",
                       (*saved)->name,
                       is_queue(*saved)
                           ? "a service that starts with no handler for it drops those that wait"
                           : "keeping its saved definition and data",
                       (*saved)->name));
    }
    return 0;
}

int store_match_schema(struct store *s, struct schema *schema, struct schema_report *report,
                       struct error *err)
{
    int64_t next_number = SLOTS_NUMBER + 1;
    EACH (number, s->saved.numbers)
        next_number = *number + 1;
    int r = keep_orphans(s, schema, report, err);
    EACH (component, schema->components)
        if (r >= 0)
            r = place(s, schema, *component, &next_number, report, err);
    if (r < 0 || !report->losses || report->allow_loss)
        return r;
    SCOPED(memory) char *losses = text_join(report->losses, ". ");
    return error_set(
        err, -EPERM,
        "%.800s. Change the schema back, or accept that with svcctl migrate --allow-loss, "
        "which backs up first",
        losses);
}

void schema_report_cleanup(struct schema_report *report)
{
    strings_free(TAKE(report->notes));
    strings_free(TAKE(report->losses));
}

void match_cleanup(struct store *s)
{
    saved_schema_cleanup(&s->saved);
    EACH (placement, s->placements) {
        arrfree(placement->sources);
        free(placement->name);
        free(placement->definition);
    }
    arrfree(s->placements);
}

void store_adopt_match(struct store *s, struct store *side)
{
    match_cleanup(s);
    s->saved = side->saved;
    side->saved = (struct saved_schema){};
    s->placements = TAKE(side->placements);
    s->schema_unsaved = side->schema_unsaved;
}
