/* The targets for files that people write. */
#include "daemon/cargo.h"
#include "fuzz.h"
#include "unit/catalog.h"
#include "unit/settings.h"

static void require_named(const char *message, const char *file)
{
    if (!strstr(message, file))
        fuzz_fail(__FILE__, __LINE__, "an error must name its file", message);
}

void fuzz_units(const char *data, size_t size)
{
    SCOPED(strings) char **files = nullptr;
    SCOPED(pack) struct pack shown = {};
    SCOPED(memory) char *conf = fuzz_file("world.conf", data, size);
    struct settings settings;
    struct error err;
    arrput(files, fuzz_file("a@.service", data, size));
    SCOPED(unit) struct unit *u = unit_load("a@b.service", files, nullptr);
    unit_check_schema(u, fuzz_schema());
    if (u->error)
        require_named(u->error, "a@.service");
    unit_pack(u, &shown, nullptr);
    if (settings_load(&settings, fuzz_folder(), &err) < 0)
        require_named(err.message, conf);
}

/* What is accepted must come back from its text, which is how workers and saves get it. */
void fuzz_schemas(const char *data, size_t size)
{
    SCOPED(schema) struct schema schema = {};
    SCOPED(schema) struct schema again = {};
    struct error err;
    schema_add_builtins(&schema);
    if (schema_parse_types(&schema, "a.schema", data, size, &err) < 0 ||
        schema_parse_prefabs(&schema, "a.schema", data, size, &err) < 0) {
        require_named(err.message, "a.schema");
        return;
    }
    SCOPED(memory) char *text = schema_text(&schema, true);
    REQUIRE(schema_parse_stored(&again, "stored", text, strlen(text), &err) >= 0, err);
    REQUIRE(schema_parse_prefabs(&again, "stored", text, strlen(text), &err) >= 0, err);
    SCOPED(memory) char *second = schema_text(&again, true);
    REQUIRE(same(text, second), (struct error){ "the text has changed" });
}

void fuzz_imports(const char *data, size_t size)
{
    const char *name = size && *data == '{' ? "a.jsonl" : "Kit.csv";
    SCOPED(memory) char *path = fuzz_file(name, data, size);
    SCOPED(cargo) struct cargo cargo = { .schema = fuzz_schema() };
    struct error err;
    if (import_read(&cargo, path, name, &err) < 0) {
        require_named(err.message, name);
        return;
    }
    SCOPED(plot) struct plot plot;
    plot_open(&plot);
    REQUIRE(editor_begin(&plot.editor, 2, &err) >= 0, err);
    EACH (line, cargo.lines)
        cargo_put(&cargo, line, plot.editor.draft,
                  line->id ? draft_spawn(plot.editor.draft, cargo_kind(&cargo, line)) : 0, 5);
    REQUIRE(editor_seal(&plot.editor, &err) >= 0, err);
    REQUIRE(changes_apply(&plot.editor.changes, &plot.world, 2, nullptr, &err) >= 0, err);
    require_loadable(&plot.world);
}
