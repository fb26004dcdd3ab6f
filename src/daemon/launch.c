/* Private copies of modules and assets. Overwriting a mapped file would crash its user, so workers
 * map sealed copies in memory. Holders of the same version of a file share one. */
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "daemon/service.h"

struct copy {
    pthread_mutex_t filling;
    unsigned references;
    struct stat source;
    int fd;
};

static pthread_mutex_t copies_lock = PTHREAD_MUTEX_INITIALIZER;
static struct copy **copies;

int copy_fd(const struct copy *copy)
{
    return copy->fd;
}

static bool same_version(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

static struct copy *copy_hold(const struct stat *source)
{
    struct copy *found = nullptr;
    pthread_mutex_lock(&copies_lock);
    EACH (copy, copies)
        if (same_version(&(*copy)->source, source))
            found = *copy;
    if (!found) {
        found = xcalloc(1, sizeof *found);
        *found = (struct copy){ PTHREAD_MUTEX_INITIALIZER, 0, *source, -1 };
        arrput(copies, found);
    }
    found->references++;
    pthread_mutex_unlock(&copies_lock);
    return found;
}

static void copy_release(struct copy *copy)
{
    pthread_mutex_lock(&copies_lock);
    bool last = --copy->references == 0;
    for (ptrdiff_t i = arrlen(copies) - 1; last && i >= 0; i--)
        if (copies[i] == copy)
            arrdelswap(copies, i);
    pthread_mutex_unlock(&copies_lock);
    if (last) {
        fd_cleanup(&copy->fd);
        free(copy);
    }
}

static int copy_fill(struct copy *copy, int from, const char *path, struct error *err)
{
    const char *name = strrchr(path, '/') + 1;
    int fd = memfd_make(strlen(name) < 200 ? name : "file", 0, err);
    if (fd < 0)
        return fd;
    struct stat after;
    int r = 0;
    if (file_copy_all(from, fd) < 0 || file_write_all(fd, "", 1) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW) < 0 || fstat(from, &after) < 0)
        r = error_errno(err, "cannot copy %s", path);
    else if (!same_version(&after, &copy->source))
        r = error_set(err, -EAGAIN, "%s changed while it was being read; try again", path);
    if (r < 0)
        close(fd);
    else
        copy->fd = fd;
    return r;
}

static int add_file(struct launch *launch, const char *path, struct error *err)
{
    struct stat source;
    SCOPED(fd) int from = file_open(path, err);
    if (from < 0)
        return from;
    if (fstat(from, &source) < 0)
        return error_errno(err, "%s", path);
    const uint64_t version[] = { source.st_ino, (uint64_t)source.st_size,
                                 (uint64_t)source.st_ctim.tv_sec,
                                 (uint64_t)source.st_ctim.tv_nsec };
    arrput(launch->versions, XXH3_64bits(version, sizeof version));
    arrput(launch->paths, xstrdup(path));
    if (launch->survey)
        return 0;
    struct copy *copy = copy_hold(&source);
    arrput(launch->copies, copy);
    pthread_mutex_lock(&copy->filling);
    int r = copy->fd < 0 ? copy_fill(copy, from, path, err) : 0;
    pthread_mutex_unlock(&copy->filling);
    return r;
}

/* `names` is the list of assets or of scripts. */
static int add_asset(struct launch *launch, char ***names, const char *folder, const char *name,
                     int depth, struct error *err)
{
    SCOPED(memory) char *path = path_join(folder, name);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
        SCOPED(strings) char **files = nullptr;
        int r = depth < 16 ? folder_list(path, "", &files, err)
                           : error_invalid(err, "%s nests more than 16 deep", path);
        EACH (file, files) {
            SCOPED(memory) char *inner = path_join(name, *file);
            if (r >= 0 && !text_ends_with(*file, "~"))
                r = add_asset(launch, names, folder, inner, depth + 1, err);
        }
        return r;
    }
    if (strings_contain(*names, name))
        return 0;
    if (arrlen(launch->asset_names) + arrlen(launch->script_names) == ASSETS_MAX)
        return error_set(err, -E2BIG, "a unit holds at most %d files; pack them into fewer",
                         ASSETS_MAX);
    arrput(*names, xstrdup(name));
    return add_file(launch, path, err);
}

static int add_matches(struct launch *launch, char ***names, const char *folder,
                       const char *pattern, struct error *err)
{
    struct text_buffer buffer;
    FILE *out = text_open(&buffer);
    SCOPED(memory) char *prefix = *pattern == '/' ? xstrdup("") : path_join(folder, "");
    for (const char *s = prefix; *s; s++)
        fprintf(out, strchr("*?[\\", *s) ? "\\%c" : "%c", *s);
    fputs(pattern, out);
    SCOPED(memory) char *full = text_close(&buffer);

    glob_t found = {};
    bool none = glob(full, 0, nullptr, &found);
    int r = none && names == &launch->asset_names
                ? error_set(err, -ENOENT, "no file matches %s", pattern)
                : 0;
    for (size_t i = 0; r >= 0 && i < found.gl_pathc; i++)
        if (names == &launch->asset_names || file_exists(found.gl_pathv[i]))
            r = add_asset(launch, names, folder, found.gl_pathv[i] + strlen(prefix), 0, err);
    globfree(&found);
    return r;
}

/* What `require` can find: the scripts in the module's folder, and two levels below. */
static int add_scripts(struct launch *launch, const char *folder, const char *module,
                       struct error *err)
{
    static const char *const patterns[] = { "*.lua", "*/*.lua", "*/*/*.lua" };
    const char *slash = strrchr(module, '/');
    int r = add_asset(launch, &launch->script_names, folder, module, 0, err);
    for (size_t i = 0; r >= 0 && i < COUNT(patterns); i++) {
        SCOPED(memory)
        char *pattern =
            xasprintf("%.*s%s", slash ? (int)(slash + 1 - module) : 0, module, patterns[i]);
        r = add_matches(launch, &launch->script_names, folder, pattern, err);
    }
    return r;
}

int launch_load(struct launch *launch, const char *folder, struct error *err)
{
    const struct unit *u = launch->unit;
    launch->taken_at = clock_wall_usec();
    SCOPED(memory) char *module = u->module ? path_join(folder, u->module) : nullptr;
    int r = !module                          ? 0
            : text_ends_with(module, ".lua") ? add_scripts(launch, folder, u->module, err)
                                             : add_file(launch, module, err);
    if (r == -ENOENT && !file_exists(module))
        error_format(err, "there is no %s; build it, or correct the name", module);
    if (r < 0)
        return error_wrap(err, r, "%s: Module", unit_origin(u, "Module", nullptr));
    EACH (asset, u->assets) {
        r = strpbrk(*asset, "*?[")
                ? add_matches(launch, &launch->asset_names, folder, *asset, err)
                : add_asset(launch, &launch->asset_names, folder, *asset, 0, err);
        if (r < 0)
            return error_wrap(err, r, "%s: Assets", unit_origin(u, "Assets", *asset));
    }
    return 0;
}

bool launch_outdated(const struct launch *old, const struct launch *fresh, const uint64_t *used)
{
    bool outdated = arrlen(old->asset_names) != arrlen(fresh->asset_names) ||
                    (!used && arrlen(old->paths) != arrlen(fresh->paths));
    for (ptrdiff_t i = 0; !outdated && i < arrlen(old->versions); i++) {
        outdated = !used || !i || i >= arrlen(old->script_names) || bit_get(used, (uint32_t)i);
        EACH (version, fresh->versions)
            outdated &= *version != old->versions[i];
    }
    return outdated;
}

struct launch *launch_new(struct unit *u)
{
    struct launch *launch = xcalloc(1, sizeof *launch);
    launch->references = 1;
    launch->unit = unit_ref(u);
    return launch;
}

void launch_unref(struct launch *launch)
{
    if (!launch || --launch->references)
        return;
    EACH (copy, launch->copies)
        copy_release(*copy);
    arrfree(launch->copies);
    arrfree(launch->versions);
    strings_free(launch->script_names);
    strings_free(launch->asset_names);
    strings_free(launch->paths);
    unit_unref(launch->unit);
    free(launch);
}
