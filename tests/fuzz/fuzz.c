/* What the targets share. */
#include "fuzz.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "ecs/image.h"

const char fuzz_schema_text[] =
    "[Component Position visible=all]\nx=f32\ny=f32\n"
    "[Component Kit visible=owner]\nowner=entity index\nname=string(7) index\nkind=enum(a, b)\n"
    "on=bool\nsmall=i8 default=3\nlarge=u64\nlist=f64[2]\nfriends=entity[2]\n"
    "[Component Tag]\n[Component Wide]\ntext=string(200)\n"
    "[Resource Sky visible=all]\nrain=f32\n[Resource Cache transient]\nn=i32\n"
    "[Event Walk client]\nx=f32\nsay=string(9)\n[Event Shout visible=all]\nkind=enum(a, b)\n"
    "[Signal Poke]\nn=i16\n[Task Job]\nwith=entity\n[Prefab thing]\nPosition.x=1\nKit.kind=b\n";

void fuzz_fail(const char *file, int line, const char *what, const char *why)
{
    printf("%s:%d: %s: %s\n", file, line, what, why);
    fflush(stdout);
    abort();
}

static void remove_folder(void)
{
    folder_remove(fuzz_folder());
}

const char *fuzz_folder(void)
{
    static char *folder;
    if (folder)
        return folder;
    folder = xasprintf("%s/worldd-fuzz-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    if (!mkdtemp(folder))
        abort();
    atexit(remove_folder);
    return folder;
}

char *fuzz_file(const char *name, const char *data, size_t size)
{
    char *path = path_join(fuzz_folder(), name);
    SCOPED(fd) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || file_write_all(fd, data, size) < 0)
        abort();
    return path;
}

const struct schema *fuzz_schema(void)
{
    static struct schema schema;
    struct error err;
    size_t size = strlen(fuzz_schema_text);
    if (schema.components)
        return &schema;
    schema_add_builtins(&schema);
    REQUIRE(schema_parse_types(&schema, "schema", fuzz_schema_text, size, &err) >= 0, err);
    REQUIRE(schema_parse_prefabs(&schema, "schema", fuzz_schema_text, size, &err) >= 0, err);
    return &schema;
}

void plot_open(struct plot *plot)
{
    const struct assignment *thing = fuzz_schema()->prefabs[0].assignments;
    struct error err;
    plot->editor = EDITOR_CLOSED(&plot->world);
    REQUIRE(world_create(&plot->world, fuzz_schema(), 64 * MIB, &err) >= 0, err);
    REQUIRE(editor_begin(&plot->editor, 1, &err) >= 0, err);
    for (int i = 0; i < 20; i++)
        draft_assign(plot->editor.draft, draft_spawn(plot->editor.draft, draft_kind(thing)), thing);
    draft_add(plot->editor.draft, ENTITY_WORLD, schema_component(fuzz_schema(), "Sky", nullptr));
    REQUIRE(editor_seal(&plot->editor, &err) >= 0, err);
    REQUIRE(changes_apply(&plot->editor.changes, &plot->world, 1, nullptr, &err) >= 0, err);
}

void plot_cleanup(struct plot *plot)
{
    editor_close(&plot->editor);
    world_close(&plot->world);
}

static void load_blob(struct world *w, const struct blob *blob, const char *data)
{
    struct error err = { "it has the wrong shape" };
    struct slots_blob slots;
    struct rows_blob rows;
    const struct field *sources[FIELDS_MAX];
    if (blob->component == BLOB_SLOTS) {
        REQUIRE(slots_blob_open(&slots, data, blob->size), err);
        image_load_slots(w, blob->block, &slots, 1);
        return;
    }
    const struct component *component = w->schema->components[blob->component];
    EACH (f, component->fields)
        sources[f - component->fields] = f;
    REQUIRE(rows_blob_open(&rows, component, data, blob->size), err);
    REQUIRE(image_load_rows(w, component, blob->block, &rows, component, sources, 1, &err) >= 0,
            err);
}

void require_loadable(const struct world *w)
{
    static struct image image;
    struct world copy;
    struct error err;
    REQUIRE(image_take(&image, w, 0, nullptr, &err) >= 0, err);
    REQUIRE(world_create(&copy, w->schema, 1024 * MIB, &err) >= 0, err);
    for (int slots = 1; slots >= 0; slots--)
        EACH (blob, image.blobs)
            if (blob->size && (blob->component == BLOB_SLOTS) == slots)
                load_blob(&copy, blob, image.data + blob->offset);
    REQUIRE(copy.index->entities == w->index->entities, (struct error){ "" });
    world_close(&copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct {
        const char *name;
        fuzz_target *run;
    } targets[] = {
        { "units", fuzz_units },     { "schemas", fuzz_schemas }, { "imports", fuzz_imports },
        { "content", fuzz_content }, { "worker", fuzz_worker },   { "blobs", fuzz_blobs },
        { "rpc", fuzz_rpc },         { "gateway", fuzz_gateway }, { "parcels", fuzz_parcels },
        { "channel", fuzz_channel },
    };
    const char *wanted = getenv("TARGET");
    for (size_t i = 0; wanted && i < COUNT(targets); i++) {
        if (same(targets[i].name, wanted)) {
            targets[i].run((const char *)data, size);
            return 0;
        }
    }
    fuzz_fail(__FILE__, __LINE__, "TARGET", "set it to the name of a folder of tests/fuzz/cases");
}
