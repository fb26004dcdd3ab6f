#include "daemon/opening.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "schema/builtin.h"

void opening_cleanup(struct opening *o)
{
    world_close(&o->world);
    ledger_cleanup(&o->ledger);
    schema_report_cleanup(&o->report);
    schema_cleanup(&o->schema);
    free(o->declared);
    *o = OPENING_EMPTY;
}

char *schema_on_disk(struct catalog *catalog)
{
    SCOPED(schema) struct schema schema = {};
    catalog_load_types(catalog, &schema);
    catalog_load_prefabs(catalog, &schema);
    return schema_text(&schema, true);
}

int opening_match(struct opening *o, struct store *store, struct catalog *catalog,
                  struct error *err)
{
    if (!catalog) {
        schema_add_builtins(&o->schema);
        return store_match_schema(store, &o->schema, &o->report, err);
    }
    SCOPED(catalog) struct catalog apart = { .folder = catalog->folder };
    o->declared = schema_on_disk(&apart);
    catalog_load_types(catalog, &o->schema);
    int r = store_match_schema(store, &o->schema, &o->report, err);
    if (r >= 0)
        catalog_load_prefabs(catalog, &o->schema);
    return r;
}

int opening_load(struct opening *o, struct store *store, uint64_t memory_max, struct error *err)
{
    int r = world_create(&o->world, &o->schema, memory_max, err);
    return r < 0 ? r : store_load(store, &o->world, &o->ledger, err);
}

const char *prefabs_in(const char *schema_text)
{
    const char *first = strstr(schema_text, "\n[Prefab ");
    return first ? first : "";
}

int backup_beside(struct store *store, const char *units, const char *state, const char *why,
                  const char *prefabs, char **path, struct error *err)
{
    for (int number = 1; !*path || file_exists(*path); number++) {
        free(*path);
        *path = xasprintf("%s/%s-%d.backup", state, why, number);
    }
    struct backup backup = { *path, units, prefabs, 0, {} };
    int r = store_backup(store, &backup, err);
    pack_cleanup(&backup.digest);
    if (r < 0)
        free(TAKE(*path));
    return r < 0 ? error_wrap(err, r, "nothing was changed, since the backup failed") : 0;
}

void opening_pack(const struct opening *o, const char *backup, struct pack *p)
{
    pack_strings(p, "migrated", o->report.notes);
    pack_strings(p, "losses", o->report.losses);
    pack_text(p, "backup", backup);
}

uint64_t memory_limit(uint64_t wanted)
{
    struct rlimit space;
    uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    getrlimit(RLIMIT_AS, &space);
    return round_up(wanted != UINT64_MAX ? wanted : MIN(machine, space.rlim_cur / 8), 64 * KIB);
}

int state_lock(const char *folder, struct error *err)
{
    SCOPED(memory) char *path = path_join(folder, "lock");
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(err, "%s", path);
    /* Unlike flock, this kind is not inherited by a worker that is being forked as the daemon dies.
     */
    struct flock lock = { .l_type = F_WRLCK };
    if (fcntl(fd, F_SETLK, &lock) == 0)
        return fd;
    int r = fcntl(fd, F_GETLK, &lock) < 0
                ? error_errno(err, "cannot lock %s", path)
                : error_set(err, -EBUSY,
                            "%s is locked by another worldd (pid %d); stop that one, or choose "
                            "another --state",
                            folder, lock.l_pid);
    close(fd);
    return r;
}
