/* worldd --inspect PLACE: what svcctl starts to work on a save or a backup. It speaks RPC on
 * standard input, and shares svcctl's folder, output and signals. */
#include <signal.h>

#include "base/file.h"
#include "base/gauge.h"
#include "daemon/opening.h"
#include "daemon/request.h"

struct inspection {
    const char *place;
    msgpack_object name, parameters;
    struct store *store;
    struct pack *result;
};

static char *text_of(const struct inspection *in, const char *key)
{
    return object_text(object_get(in->parameters, key));
}

static int read_save(struct inspection *in, struct error *err)
{
    SCOPED(store_job) struct store_job job = {};
    int r = parameters_to_job(method_find(in->name, err), in->parameters, &job, err);
    if (r >= 0 && (r = store_run(in->store, &job)) < 0)
        *err = job.err;
    in->result->data = TAKE(job.result.data);
    return r;
}

/* Null if the schema files fit the save. Otherwise, those of their prefabs that do. */
static char *prefabs_unless_fitting(const struct inspection *in, const char *units)
{
    char *prefabs = nullptr;
    struct error unfit;
    for (int with_files = 1; with_files >= 0; with_files--) {
        SCOPED(store) struct store *store = nullptr;
        SCOPED(catalog) struct catalog catalog = { .folder = units };
        SCOPED(opening) struct opening o = OPENING_EMPTY;
        int r = store_open(&store, in->place, STORE_READ, &unfit);
        if (r >= 0)
            r = opening_match(&o, store, with_files ? &catalog : nullptr, &unfit);
        if (with_files && r >= 0 && !catalog.problems)
            break;
        if (!with_files && r >= 0) {
            catalog_load_prefabs(&catalog, &o.schema);
            SCOPED(memory) char *text = schema_text(&o.schema, true);
            prefabs = xstrdup(prefabs_in(text));
        }
    }
    return prefabs;
}

static int back_up(struct inspection *in, struct error *err)
{
    SCOPED(memory) char *file = text_of(in, "file");
    SCOPED(memory) char *units = text_of(in, "units");
    gauge_catch_signals();
    SCOPED(memory) char *prefabs = prefabs_unless_fitting(in, units);
    struct backup backup = { .file = file, .units = units, .prefabs = prefabs };
    int r = file ? store_backup(in->store, &backup, err)
                 : backup_beside(in->store, units, in->place, "before-import", prefabs, &file, err);
    SCOPED(pack) struct pack digest = backup.digest;
    SCOPED(frame) struct frame frame = digest.data ? frame_from_pack(&digest) : (struct frame){};
    pack_map(in->result, nullptr);
    pack_text(in->result, "file", file);
    pack_bool(in->result, "saved_schema", prefabs);
    pack_uint(in->result, "files", backup.files);
    pack_object(in->result, "tick", object_get(frame.root, "tick"));
    pack_object(in->result, "hash", object_get(frame.root, "hash"));
    pack_end(in->result);
    return r;
}

static int check(struct inspection *in, struct error *err)
{
    SCOPED(opening) struct opening o = OPENING_EMPTY;
    int r = opening_match(&o, in->store, nullptr, err);
    if (r < 0 || (r = opening_load(&o, in->store, memory_limit(UINT64_MAX), err)) < 0)
        return r;
    pack_map(in->result, nullptr);
    pack_uint(in->result, "tick", o.ledger.clock.tick);
    pack_uint(in->result, "entities", o.world.index->entities);
    pack_end(in->result);
    return store_check(in->store, err);
}

static int restore(struct inspection *in, struct error *err)
{
    SCOPED(memory) char *folder = text_of(in, "folder");
    int r = check(in, err);
    gauge_catch_signals();
    return r < 0 ? r : store_restore(in->store, folder, err);
}

static int export_to(struct inspection *in, const char *path, bool csv,
                     struct export_counts *counts, struct error *err)
{
    SCOPED(memory) char *draft = nullptr;
    gauge_catch_signals();
    int r = file_begin_draft(path, csv, &draft, err);
    if (r < 0)
        return r;
    FILE *out = csv ? nullptr : fopen(draft, "we");
    r = csv || out ? store_export(in->store, out, csv ? draft : nullptr, counts, err)
                   : error_errno(err, "cannot write %s", path);
    if (out)
        fclose(out);
    return file_end_draft(draft, path, r, err);
}

static int export(struct inspection *in, struct error *err)
{
    SCOPED(memory) char *path = text_of(in, "path");
    struct export_counts counts = {};
    int r = path ? export_to(in, path, object_true(object_get(in->parameters, "csv")), &counts, err)
                 : store_export(in->store, stdout, nullptr, &counts, err);
    /* As any filter does when its reader has had enough. */
    if (r == -EPIPE)
        kill(getppid(), SIGPIPE);
    pack_map(in->result, nullptr);
    pack_uint(in->result, "tick", counts.tick);
    pack_uint(in->result, "entities", counts.entities);
    pack_uint(in->result, "left_out", counts.left_out);
    pack_end(in->result);
    return r;
}

static int rewrite(struct store *store, struct opening *o, struct error *err)
{
    SCOPED(image) struct image image = {};
    int r = opening_load(o, store, memory_limit(UINT64_MAX), err);
    if (r < 0 || (r = image_take(&image, &o->world, STAMP_SAVED, nullptr, err)) < 0)
        return r;
    arrfree(o->ledger.keys);
    EACH (job, o->ledger.loaded_batches)
        arrput(o->ledger.batches, job);
    EACH (record, o->ledger.services) {
        struct component_set set = subscriptions_named(record->subscriptions, &o->schema);
        free(record->subscriptions);
        record->subscriptions = subscriptions_text(&set, &o->schema);
    }
    struct store_job job = { .type = JOB_SAVE, .image = &image, .ledger = &o->ledger };
    if ((r = store_run(store, &job)) < 0)
        *err = job.err;
    return r;
}

static int migrate(struct inspection *in, struct error *err)
{
    SCOPED(memory) char *units = text_of(in, "units");
    SCOPED(memory) char *backup = nullptr;
    SCOPED(catalog) struct catalog catalog = { .folder = units };
    SCOPED(opening) struct opening o = OPENING_EMPTY;
    o.report.allow_loss = object_true(object_get(in->parameters, "allow_loss"));
    int r = opening_match(&o, in->store, &catalog, err);
    if (r >= 0 && catalog.problems)
        r = error_invalid(err, "%s", catalog.problems[0]);
    SCOPED(memory)
    char *prefabs = r >= 0 && o.report.losses ? prefabs_unless_fitting(in, units) : nullptr;
    if (r >= 0 && o.report.losses)
        r = backup_beside(in->store, units, in->place, "before-migrate", prefabs, &backup, err);
    if (r >= 0)
        r = rewrite(in->store, &o, err);
    if (r == -EPERM)
        strings_free(TAKE(o.report.notes));
    pack_map(in->result, nullptr);
    opening_pack(&o, backup, in->result);
    pack_array(in->result, "refused");
    if (r == -EPERM)
        pack_text(in->result, nullptr, err->message);
    pack_end(in->result);
    pack_end(in->result);
    return r == -EPERM ? 0 : r;
}

static const struct {
    const char *name;
    int (*run)(struct inspection *in, struct error *err);
    enum store_mode mode;
} inspections[] = {
    { "sql", read_save, STORE_READ },    { "hash", read_save, STORE_READ },
    { "backup", back_up, STORE_READ },   { "restore", restore, STORE_READ },
    { "check", check, STORE_READ },      { "export", export, STORE_READ },
    { "migrate", migrate, STORE_WRITE },
};

static int answer(struct inspection *in, struct error *err)
{
    for (size_t i = 0; i < COUNT(inspections); i++) {
        if (!object_equals(in->name, inspections[i].name))
            continue;
        bool writes = inspections[i].mode != STORE_READ;
        SCOPED(fd) int lock = writes ? state_lock(in->place, err) : -1;
        SCOPED(store) struct store *store = nullptr;
        int r = writes && lock < 0 ? lock : store_open(&store, in->place, inspections[i].mode, err);
        in->store = store;
        return r < 0 ? r : inspections[i].run(in, err);
    }
    return error_invalid(err, "this needs a running world");
}

int inspect_serve(const char *place)
{
    SCOPED(inbox) struct inbox inbox = { .limit = RPC_REQUEST_MAX };
    SCOPED(frame) struct frame request = {};
    struct error err;
    gauge_enable();
    while (inbox_receive(&inbox, STDIN_FILENO, &request, &err) >= 0) {
        SCOPED(pack) struct pack result = {};
        SCOPED(pack) struct pack response = {};
        struct inspection in = { place, object_at(request.root, 2),
                                 object_at(object_at(request.root, 3), 0), nullptr, &result };
        bool failed = answer(&in, &err) < 0;
        rpc_pack_response(&response, object_at(request.root, 1), &result,
                          failed ? RPC_FAILED : nullptr, err.message);
        if (file_write_all(STDIN_FILENO, response.data, arrlenu(response.data)) < 0)
            return 1;
    }
    return 0;
}
