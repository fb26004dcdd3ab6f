/* A faulty disk, as an SQLite VFS for LD_PRELOAD. Calls that read, write, sync or truncate world.db
 * and its log are counted from 1.
 *
 *   FAULT_AT=N        call N fails, and makes the file "faulted"
 *   FAULT=power       the power goes then instead: each write that was not synced is kept, lost or
 *                     torn, as FAULT_SEED decides, and the process is killed
 *   FAULT_SYNC_MSEC=N each sync takes that much longer
 *
 * The disk is full for as long as the file "full" exists. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SECTOR = 512 };

struct file {
    sqlite3_file base;
    bool is_log;
    sqlite3_file *real;
};

struct write {
    sqlite3_file *real;
    sqlite3_int64 offset, old_size;
    int size;
    char *before, *after;
};

static sqlite3_vfs vfs, *system_vfs;
static sqlite3_io_methods methods;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long calls, fault_at, sync_msec;
static bool power;
static struct unsynced {
    struct write *writes;
    size_t count;
} unsynced[2];

static long setting(const char *name)
{
    const char *value = getenv(name);
    return value ? strtol(value, nullptr, 10) : 0;
}

static void forget(struct unsynced *list)
{
    while (list->count) {
        free(list->writes[--list->count].before);
        free(list->writes[list->count].after);
    }
}

static void redo_some(const struct write *w)
{
    long fate = random() % 4;
    for (int at = 0; fate && at < w->size; at += SECTOR)
        if (fate > 1 || random() % 2)
            w->real->pMethods->xWrite(w->real, w->after + at,
                                      w->size - at < SECTOR ? w->size - at : SECTOR,
                                      w->offset + at);
}

static void cut_power(void)
{
    srandom((unsigned)(setting("FAULT_SEED") + calls));
    for (const struct unsynced *list = unsynced; list < unsynced + 2; list++) {
        for (size_t i = list->count; i--;) {
            const struct write *w = &list->writes[i];
            w->real->pMethods->xWrite(w->real, w->before, w->size, w->offset);
            if (w->offset + w->size > w->old_size)
                w->real->pMethods->xTruncate(w->real, w->old_size);
        }
        for (size_t i = 0, all_lost = random() % 4 == 0; !all_lost && i < list->count; i++)
            redo_some(&list->writes[i]);
    }
    kill(getpid(), SIGKILL);
}

/* Takes the lock, and returns whether this call fails. */
static bool begin_call(void)
{
    pthread_mutex_lock(&lock);
    if (++calls != fault_at)
        return false;
    close(creat("faulted", 0600));
    if (power)
        cut_power();
    return true;
}

static int end_call(int code)
{
    pthread_mutex_unlock(&lock);
    return code;
}

static sqlite3_file *real(sqlite3_file *file)
{
    return ((struct file *)file)->real;
}

#define REAL(method, ...) real(file)->pMethods->method(real(file) __VA_OPT__(, ) __VA_ARGS__)

static void note_write(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    struct unsynced *list = &unsynced[((struct file *)file)->is_log];
    struct write w = { real(file), offset, 0, size, malloc((size_t)size), malloc((size_t)size) };
    struct write *more = realloc(list->writes, (list->count + 1) * sizeof w);
    if (!more || !w.before || !w.after)
        abort();
    REAL(xFileSize, &w.old_size);
    REAL(xRead, w.before, size, offset);
    memcpy(w.after, data, (size_t)size);
    list->writes = more;
    list->writes[list->count++] = w;
}

static int file_write(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    bool fails = begin_call();
    if (power)
        note_write(file, data, size, offset);
    if (!fails && !sync_msec && access("full", F_OK) == 0)
        return end_call(SQLITE_FULL);
    /* A write that fails may still have done a part. */
    int code = REAL(xWrite, data, fails ? size / 2 : size, offset);
    return end_call(fails ? SQLITE_IOERR_WRITE : code);
}

static int file_read(sqlite3_file *file, void *data, int size, sqlite3_int64 offset)
{
    return end_call(begin_call() ? SQLITE_IOERR_READ : REAL(xRead, data, size, offset));
}

static int file_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    return end_call(begin_call() ? SQLITE_IOERR_TRUNCATE : REAL(xTruncate, size));
}

static int file_sync(sqlite3_file *file, int flags)
{
    usleep((useconds_t)sync_msec * 1000);
    if (begin_call())
        return end_call(SQLITE_IOERR_FSYNC);
    forget(&unsynced[((struct file *)file)->is_log]);
    return end_call(REAL(xSync, flags));
}

/* A closed file's writes can no longer be taken back. */
static int file_close(sqlite3_file *file)
{
    struct unsynced *list = &unsynced[((struct file *)file)->is_log];
    pthread_mutex_lock(&lock);
    if (list->count && list->writes->real == real(file))
        forget(list);
    return end_call(REAL(xClose));
}

#define PASS_ON(name, method, parameters, ...) \
    static int name parameters \
    { \
        return REAL(method __VA_OPT__(, ) __VA_ARGS__); \
    }

PASS_ON(file_size, xFileSize, (sqlite3_file * file, sqlite3_int64 *size), size)
PASS_ON(file_lock, xLock, (sqlite3_file * file, int level), level)
PASS_ON(file_unlock, xUnlock, (sqlite3_file * file, int level), level)
PASS_ON(file_reserved, xCheckReservedLock, (sqlite3_file * file, int *held), held)
PASS_ON(file_control, xFileControl, (sqlite3_file * file, int what, void *data), what, data)
PASS_ON(file_sector, xSectorSize, (sqlite3_file * file))
PASS_ON(file_traits, xDeviceCharacteristics, (sqlite3_file * file))
PASS_ON(shm_map, xShmMap, (sqlite3_file * file, int a, int b, int c, void volatile **d), a, b, c, d)
PASS_ON(shm_lock, xShmLock, (sqlite3_file * file, int a, int b, int c), a, b, c)
PASS_ON(shm_unmap, xShmUnmap, (sqlite3_file * file, int erase), erase)

static void shm_barrier(sqlite3_file *file)
{
    REAL(xShmBarrier);
}

static int open_file(sqlite3_vfs *unused, const char *name, sqlite3_file *file, int flags, int *got)
{
    struct file *ours = (struct file *)file;
    const char *base = name ? strrchr(name, '/') : nullptr;
    (void)unused;
    if (!base || (strcmp(base, "/world.db") != 0 && strcmp(base, "/world.db-wal") != 0))
        return system_vfs->xOpen(system_vfs, name, file, flags, got);
    *ours = (struct file){ .is_log = flags & SQLITE_OPEN_WAL, .real = (sqlite3_file *)(ours + 1) };
    int code = system_vfs->xOpen(system_vfs, name, ours->real, flags, got);
    file->pMethods = code == SQLITE_OK ? &methods : nullptr;
    return code;
}

__attribute__((constructor)) static void install(void)
{
    const char *fault = getenv("FAULT");
    fault_at = setting("FAULT_AT");
    sync_msec = setting("FAULT_SYNC_MSEC");
    power = fault && strcmp(fault, "power") == 0;
    methods = (sqlite3_io_methods){
        2,         file_close,  file_read,     file_write,   file_truncate, file_sync,   file_size,
        file_lock, file_unlock, file_reserved, file_control, file_sector,   file_traits, shm_map,
        shm_lock,  shm_barrier, shm_unmap,     nullptr,      nullptr
    };
    vfs = *(system_vfs = sqlite3_vfs_find(nullptr));
    vfs.zName = "faults";
    vfs.szOsFile += (int)sizeof(struct file);
    vfs.xOpen = open_file;
    sqlite3_vfs_register(&vfs, true);
    unsetenv("LD_PRELOAD");
}
