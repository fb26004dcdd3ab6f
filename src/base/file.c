#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

static struct stat *protected;

void file_protect(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0)
        arrput(protected, status);
}

int file_open(const char *path, struct error *err)
{
    struct stat status;
    EACH (each, protected && stat(path, &status) == 0 ? protected : nullptr)
        if (each->st_dev == status.st_dev && each->st_ino == status.st_ino)
            return error_set(err, -EDEADLK, "%s is part of the running world's state", path);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return error_errno(err, "%s", path);
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        return fd;
    close(fd);
    return error_invalid(err, "%s is not a regular file", path);
}

int file_read(const char *path, size_t limit, char **text, size_t *size, struct error *err)
{
    SCOPED(fd) int fd = file_open(path, err);
    if (fd < 0)
        return fd;

    SCOPED(memory) char *data = nullptr;
    size_t used = 0;
    for (size_t room = 4 * KIB;; room = MAX(room, used)) {
        data = xrealloc(data, used + room + 1);
        ssize_t got = read(fd, data + used, room);
        if (got < 0)
            return error_errno(err, "%s", path);
        if (got == 0)
            break;
        used += (size_t)got;
        if (used > limit)
            return error_set(err, -EFBIG, "%s is larger than the limit of %s", path,
                             label_size(limit).text);
    }
    data[used] = 0;
    *text = TAKE(data);
    *size = used;
    return 0;
}

int file_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t wrote = write(fd, (const char *)data + done, size - done);
        if (wrote < 0 && errno != EINTR)
            return -1;
        done += (size_t)MAX(wrote, 0);
    }
    return 0;
}

int file_copy_all(int from, int to)
{
    ssize_t sent;
    do
        sent = sendfile(to, from, nullptr, 64 * MIB);
    while (sent > 0);
    return (int)sent;
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

usec_t file_changed_at(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return 0;
    return (usec_t)status.st_ctim.tv_sec * USEC_PER_SEC +
           (usec_t)status.st_ctim.tv_nsec / NSEC_PER_USEC;
}

int folder_list(const char *folder, const char *suffix, char ***names, struct error *err)
{
    DIR *dir = opendir(folder);
    if (!dir)
        return error_errno(err, "%s", folder);
    for (struct dirent *entry; (entry = readdir(dir));)
        if (entry->d_name[0] != '.' && text_ends_with(entry->d_name, suffix))
            arrput(*names, xstrdup(entry->d_name));
    closedir(dir);
    strings_sort(*names);
    return 0;
}

int folder_make(const char *path, mode_t mode, struct error *err)
{
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        SCOPED(memory) char *part = xstrndup(path, (size_t)(end - path));
        if (mkdir(part, *end ? 0777 : mode) < 0 && errno != EEXIST)
            return error_errno(err, "cannot create %s", part);
    }
    return 0;
}

int folder_sync(const char *path, struct error *err)
{
    SCOPED(fd) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 || fsync(fd) < 0 ? error_errno(err, "cannot sync %s", path) : 0;
}

int file_rename_new(const char *from, const char *to)
{
    int r = renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE);
    if (r == 0 || errno != EINVAL)
        return r;
    /* Some file systems lack the flag. */
    if (!file_exists(to))
        return rename(from, to);
    errno = EEXIST;
    return -1;
}

int file_begin_draft(const char *path, bool folder, char **draft, struct error *err)
{
    SCOPED(memory) char *parent = xstrdup(path);
    SCOPED(memory) char *name = xasprintf("%s/.worldd-%d", dirname(parent), getpid());
    SCOPED(fd) int fd = folder ? -1 : open(name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (folder ? mkdir(name, 0777) < 0 : fd < 0)
        return error_errno(err, "cannot create %s", path);
    *draft = TAKE(name);
    return 0;
}

static int sync_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    SCOPED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -1 : fsync(fd);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

void folder_remove(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

int file_end_draft(const char *draft, const char *path, int status, struct error *err)
{
    SCOPED(memory) char *parent = xstrdup(draft);
    struct stat made;
    if (status >= 0 &&
        (nftw(draft, sync_entry, 16, FTW_DEPTH | FTW_PHYS) < 0 || stat(draft, &made) < 0 ||
         (S_ISDIR(made.st_mode) ? rename(draft, path) : file_rename_new(draft, path)) < 0))
        status = error_errno(err, "cannot create %s", path);
    if (status < 0)
        folder_remove(draft);
    return status < 0 ? status : folder_sync(dirname(parent), err);
}

char *path_join(const char *folder, const char *name)
{
    if (name[0] == '/' || same(folder, "."))
        return xstrdup(name);
    return xasprintf("%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", name);
}

char *path_absolute(const char *path)
{
    SCOPED(memory) char *here = getcwd(nullptr, 0);
    return path_join(here ? here : ".", path);
}

bool path_within(const char *path, const char *folder)
{
    size_t size = same(folder, "/") ? 0 : strlen(folder);
    return strncmp(path, folder, size) == 0 && (!path[size] || path[size] == '/');
}

char *path_of_support_file(const char *installed, const char *name)
{
    SCOPED(memory) char *program = realpath("/proc/self/exe", nullptr);
    const char *folder = program ? dirname(program) : installed;
    SCOPED(memory) char *mark = path_join(folder, "config.status");
    return path_join(file_exists(mark) ? folder : installed, name);
}

int memfd_make(const char *name, uint64_t size, struct error *err)
{
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && ftruncate(fd, (off_t)size) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
        return fd;
    int r = error_errno(err, "cannot create %s of shared memory%s", label_size(size).text,
                        errno == EFBIG ? " (raise ulimit -f)" : "");
    fd_cleanup(&fd);
    return r;
}
