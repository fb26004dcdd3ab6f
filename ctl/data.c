/* Verbs that back up, check, migrate, export and import a world. */
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/gauge.h"
#include "ctl.h"

struct places {
    char *units, *state;
};

static void places_cleanup(struct places *places)
{
    free(places->units);
    free(places->state);
}

static bool is_stopped(const struct ctl *c)
{
    return c->options['u'] || c->options['s'];
}

/* A running world is saved first. If it cannot be, its last save will do. */
static int find_places(struct ctl *c, struct places *places)
{
    const char *units = c->options['u'], *state = c->options['s'];
    if (is_stopped(c)) {
        places->units = units ? xstrdup(units) : path_join(state, "..");
        places->state = state ? xstrdup(state) : path_join(units, "state");
        return 0;
    }
    int status = call(c, "status", nullptr, EXIT_FAILURE);
    if (status)
        return status;
    places->units = object_text(object_get(c->reply.result, "folder"));
    places->state = object_text(object_get(c->reply.result, "state_folder"));
    if (!call_quietly(c, "save"))
        complain(0, "warning: the world cannot be saved now, so this is its last save");
    return 0;
}

static void tell(const char *format, ...) PRINTF(1, 2);

static void tell(const char *format, ...)
{
    struct error line;
    va_list args;
    va_start(args, format);
    error_vformat(&line, format, args);
    va_end(args);
    print_line(line.message);
}

/* With no file, the backup goes into the state folder. */
static int back_up(struct ctl *c, const char *file)
{
    SCOPED(places) struct places places = {};
    SCOPED(strings) char **schemas = nullptr;
    SCOPED(pack) struct pack p = {};
    struct error err;
    int status = find_places(c, &places);
    if (status)
        return status;
    if (is_stopped(c) && !c->options['u'] &&
        (folder_list(places.units, ".service", &schemas, &err) < 0 ||
         folder_list(places.units, ".schema", &schemas, &err) < 0 || !schemas))
        return complain(EXIT_FAILURE, "%s is not in a world's folder; name that with --units",
                        places.state);
    pack_map(&p, nullptr);
    pack_text(&p, "file", file);
    pack_text(&p, "units", places.units);
    pack_end(&p);
    return inspect(c, places.state, "backup", &p);
}

int verb_backup(struct ctl *c)
{
    int status = back_up(c, c->arguments[0]);
    SCOPED(memory) char *hash = status ? nullptr : value_text(object_get(c->reply.result, "hash"));
    if (!status && !printed_json(c))
        tell("Backed up tick %" PRIu64 " and %" PRIu64 " files to %s; its hash is %s",
             object_get_uint(c->reply.result, "tick"), object_get_uint(c->reply.result, "files"),
             c->arguments[0], hash);
    if (!status && object_true(object_get(c->reply.result, "saved_schema")))
        complain(0, "the schema files do not fit the save, so the backup has its definitions in "
                    "saved.schema, and those files as *.schema.new");
    return status;
}

int verb_restore(struct ctl *c)
{
    SCOPED(pack) struct pack p = {};
    pack_map(&p, nullptr);
    pack_text(&p, "folder", c->arguments[1]);
    pack_end(&p);
    int status = inspect(c, c->arguments[0], "restore", &p);
    if (!status && !printed_json(c))
        tell("Restored tick %" PRIu64 ". Run it with: worldd --units %s",
             object_get_uint(c->reply.result, "tick"), c->arguments[1]);
    return status;
}

int verb_check(struct ctl *c)
{
    SCOPED(places) struct places places = {};
    int status = c->count ? 0 : find_places(c, &places);
    if (!status)
        status = inspect(c, c->count ? c->arguments[0] : places.state, "check", nullptr);
    if (!status && !printed_json(c))
        tell("The save is sound: tick %" PRIu64 ", %" PRIu64 " entities",
             object_get_uint(c->reply.result, "tick"),
             object_get_uint(c->reply.result, "entities"));
    return status;
}

int verb_export(struct ctl *c)
{
    SCOPED(places) struct places places = {};
    SCOPED(pack) struct pack p = {};
    const char *path = c->count && !same(c->arguments[0], "-") ? c->arguments[0] : nullptr;
    if (c->options['C'] && !path)
        return complain_usage(c, "--csv writes a file for each component; name a new folder");
    if (path && !c->options['C'] && text_ends_with(path, ".csv"))
        return complain_usage(c, "for CSV, pass --csv and a folder, or use svcctl sql --csv");
    if (path && !c->options['C'] && file_exists(path))
        return complain(EXIT_FAILURE, "%s exists; choose another name, or remove it first", path);
    pack_map(&p, nullptr);
    pack_text(&p, "path", path);
    pack_bool(&p, "csv", c->options['C']);
    pack_end(&p);
    int status = find_places(c, &places);
    if (status || (status = inspect(c, places.state, "export", &p)))
        return status;
    if (object_get_uint(c->reply.result, "left_out"))
        complain(0, "left out %" PRIu64 " rows of services' %s; a backup holds everything",
                 object_get_uint(c->reply.result, "left_out"),
                 c->options['C'] ? "tasks, timers, SQL and dead letters" : "SQL and dead letters");
    if (path && !printed_json(c))
        tell("Exported %" PRIu64 " entities of tick %" PRIu64 " to %s",
             object_get_uint(c->reply.result, "entities"), object_get_uint(c->reply.result, "tick"),
             path);
    return 0;
}

/* The daemon reads by path, so a stream is put where it can find it. */
static int find_source(const char *given, char **path, struct error *err)
{
    struct stat status;
    bool is_input = same(given, "-");
    if (!is_input && stat(given, &status) < 0)
        return error_errno(err, "%s", given);
    if (!is_input && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) &&
        (*path = realpath(given, nullptr)))
        return 0;
    SCOPED(fd) int from = is_input ? dup(STDIN_FILENO) : open(given, O_RDONLY | O_CLOEXEC);
    int copy = memfd_make("import", 0, err);
    char buffer[64 * KIB];
    ssize_t size = 0;
    while (copy >= 0 && (size = read(from, buffer, sizeof buffer)) > 0 &&
           file_write_all(copy, buffer, (size_t)size) == 0)
        continue;
    if (copy < 0 || size)
        return copy < 0 ? copy : error_errno(err, "cannot read %s", given);
    *path = xasprintf("/proc/%d/fd/%d", getpid(), copy);
    return 0;
}

static void watch_import(struct ctl *c)
{
    SCOPED(gauge) struct gauge gauge = {};
    struct ctl watcher = *c;
    watcher.client = RPC_CLIENT(-1);
    watcher.reply = (struct rpc_reply){};
    gauge_enable();
    while (!poll(&(struct pollfd){ c->client.fd, POLLIN, 0 }, 1, 100) &&
           call_quietly(&watcher, "status")) {
        msgpack_object progress = object_get(watcher.reply.result, "importing");
        if (!object_is_nil(progress))
            gauge_show(&gauge, "Importing", object_get_uint(progress, "bytes_read"),
                       object_get_uint(progress, "bytes"));
    }
    rpc_client_cleanup(&watcher.client);
    rpc_reply_cleanup(&watcher.reply);
}

int verb_import(struct ctl *c)
{
    SCOPED(memory) char *path = nullptr;
    SCOPED(memory) char *backup = nullptr;
    SCOPED(pack) struct pack p = {};
    struct error err;
    if (find_source(c->arguments[0], &path, &err) < 0)
        return complain(EXIT_FAILURE, "%s", err.message);
    int status = c->options['R'] ? back_up(c, nullptr) : 0;
    if (status)
        return status;
    if (c->options['R'] && (backup = object_text(object_get(c->reply.result, "file"))))
        complain(0, "the world as it is now is backed up in %s", backup);
    pack_map(&p, nullptr);
    pack_text(&p, "path", path);
    pack_text(&p, "name", same(c->arguments[0], "-") ? "standard input" : c->arguments[0]);
    pack_bool(&p, "replace", c->options['R']);
    pack_key(c, &p);
    pack_end(&p);
    c->while_waiting = watch_import;
    status = call(c, "import", &p, EXIT_FAILURE);
    if (!status && !printed_json(c))
        tell("Entities: %" PRIu64 " created, %" PRIu64 " updated, %" PRIu64 " removed",
             object_get_uint(c->reply.result, "created"),
             object_get_uint(c->reply.result, "updated"),
             object_get_uint(c->reply.result, "removed"));
    if (!status && !c->json && object_get_uint(c->reply.result, "tasks_and_timers_removed"))
        tell("Rows of tasks and timers: %" PRIu64 " removed; only JSON Lines brings such rows back",
             object_get_uint(c->reply.result, "tasks_and_timers_removed"));
    return status;
}

static int try_migration(struct ctl *c, bool allow_loss)
{
    SCOPED(places) struct places places = {};
    SCOPED(pack) struct pack p = {};
    int status = is_stopped(c) ? find_places(c, &places) : 0;
    pack_map(&p, nullptr);
    pack_bool(&p, "allow_loss", allow_loss);
    if (places.units)
        pack_text(&p, "units", places.units);
    pack_end(&p);
    return status         ? status
           : places.state ? inspect(c, places.state, "migrate", &p)
                          : call(c, "migrate", &p, EXIT_FAILURE);
}

/* The first try allows no loss, so that what is at stake is shown before anything is done. */
int verb_migrate(struct ctl *c)
{
    int status = try_migration(c, false);
    msgpack_object losses = status ? OBJECT_NIL : object_get(c->reply.result, "losses");
    if (object_count(losses) && c->options['L']) {
        EACH_ITEM (loss, c->json ? OBJECT_NIL : losses) {
            print_value(YELLOW, *loss);
            putchar('\n');
        }
        fflush(stdout);
        status = try_migration(c, true);
    }
    if (status)
        return status;
    SCOPED(memory) char *backup = object_text(object_get(c->reply.result, "backup"));
    if (backup && !c->json)
        tell("The world as it was is in %s", backup);
    return print_reload(c);
}
