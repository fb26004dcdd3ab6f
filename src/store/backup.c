/* A backup is a copy of world.db with one more table, which holds the world's files. */
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/gauge.h"
#include "base/text.h"
#include "store/db.h"

enum { PAGES_A_STEP = 1024, DEPTH_MAX = 16 };
constexpr uint64_t PART_SIZE = 4 * MIB;

/* The source stays in one read transaction, so later saves do not make the copy start over. */
static int copy_pages(struct db *from, struct db *to, const char *what, struct error *err)
{
    SCOPED(gauge) struct gauge gauge = {};
    int r = db_exec(from, "BEGIN; SELECT 1 FROM worldd_world", err);
    sqlite3_backup *copy =
        r < 0 ? nullptr : sqlite3_backup_init(to->handle, "main", from->handle, "main");
    int code = SQLITE_ERROR;
    while (copy && (code = sqlite3_backup_step(copy, PAGES_A_STEP)) == SQLITE_OK) {
        uint64_t total = (uint64_t)sqlite3_backup_pagecount(copy);
        if (!gauge_show(&gauge, what, total - (uint64_t)sqlite3_backup_remaining(copy), total))
            break;
    }
    sqlite3_backup_finish(copy);
    if (r >= 0 && code != SQLITE_DONE)
        r = error_set(err, -EIO, "cannot copy %s to %s: %s", from->path, to->path,
                      sqlite3_errstr(code == SQLITE_OK ? SQLITE_INTERRUPT : code));
    return db_finish(from, r, err);
}

/* It needs no journal, since it counts only once it is synced and renamed. */
static int open_copy(struct db *from, struct db *to, const char *path, const char *what,
                     struct error *err)
{
    int r = db_open(to, path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, err);
    if (r < 0 ||
        (r = db_exec(to, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF", err)) < 0 ||
        (r = copy_pages(from, to, what, err)) < 0)
        return r;
    return db_exec(to, "PRAGMA journal_mode = MEMORY; DROP TABLE IF EXISTS worldd_files", err);
}

struct packing {
    struct db *db;
    sqlite3_stmt *put;
    const struct backup *backup;
    struct stat state;
    uint64_t files;
};

static int put_part(struct packing *p, const char *name, mode_t mode, const void *data, size_t size,
                    struct error *err)
{
    sqlite3_bind_text(p->put, 1, name, -1, SQLITE_STATIC);
    sqlite3_bind_int(p->put, 2, (int)(mode & 0777));
    sqlite3_bind_blob64(p->put, 3, data, size, SQLITE_STATIC);
    sqlite3_bind_int64(p->put, 4, (int64_t)block_checksum(0, data, size));
    return db_run(p->db, p->put, err);
}

/* Backups that are kept in the world's folder must not go into each other. */
static bool is_save(const char *start, size_t size)
{
    return size > 72 && memcmp(start, "SQLite format 3", 16) == 0 &&
           memcmp(start + 68, "Wrld", 4) == 0;
}

static int put_file(struct packing *p, const char *path, const char *name, mode_t mode,
                    struct error *err)
{
    SCOPED(memory) char *part = xrealloc(nullptr, PART_SIZE);
    SCOPED(fd) int fd = file_open(path, err);
    if (fd == -EDEADLK)
        return 0;
    int r = MIN(fd, 0);
    for (bool first = true; r >= 0; first = false) {
        ssize_t size = read(fd, part, PART_SIZE);
        if (size < 0)
            return error_errno(err, "cannot read %s", path);
        if (first ? is_save(part, (size_t)size) : !size)
            break;
        p->files += first;
        r = put_part(p, name, mode, part, (size_t)size, err);
    }
    return r;
}

static int put_folder(struct packing *p, const char *inside, int depth, struct error *err)
{
    SCOPED(strings) char **names = nullptr;
    SCOPED(memory) char *folder = path_join(p->backup->units, inside);
    int r = depth > DEPTH_MAX
                ? error_invalid(err, "%s is more than %d folders deep; is a link circular?", folder,
                                DEPTH_MAX)
                : folder_list(folder, "", &names, err);
    EACH (each, r < 0 ? nullptr : names) {
        SCOPED(memory) char *name = xasprintf("%s%s%s", inside, depth ? "/" : "", *each);
        SCOPED(memory) char *path = path_join(p->backup->units, name);
        struct stat status;
        if (stat(path, &status) < 0 || same(name, "state") || text_after(*each, STORE_FILE "-") ||
            (status.st_dev == p->state.st_dev && status.st_ino == p->state.st_ino))
            continue;
        for (bool taken = !depth && p->backup->prefabs && text_ends_with(name, ".schema"); taken;
             taken = strings_contain(names, name)) {
            SCOPED(memory) char *longer = xasprintf("%s.new", name);
            xreplace(&name, longer);
        }
        r = S_ISDIR(status.st_mode)   ? put_folder(p, name, depth + 1, err)
            : S_ISREG(status.st_mode) ? put_file(p, path, name, status.st_mode, err)
                                      : 0;
        if (r < 0)
            break;
    }
    return r;
}

static int put_schema(struct packing *p, const struct schema *saved, struct error *err)
{
    SCOPED(memory) char *types = schema_text_declared(saved);
    SCOPED(memory) char *text = xasprintf("%s%s", types, p->backup->prefabs);
    p->files++;
    return put_part(p, "saved.schema", 0644, text, strlen(text), err);
}

static int put_files(struct store *s, struct db *db, struct backup *backup, struct error *err)
{
    SCOPED(statement) sqlite3_stmt *put = nullptr;
    SCOPED(memory) char *state = xstrdup(s->path);
    int r = db_exec(db,
                    "BEGIN; CREATE TABLE worldd_files (name TEXT NOT NULL, mode INTEGER NOT NULL,"
                    "  data BLOB NOT NULL, checksum INTEGER NOT NULL)",
                    err);
    if (r >= 0)
        r = db_prepare(db, "INSERT INTO worldd_files VALUES (?, ?, ?, ?)", &put, err);
    struct packing p = { .db = db, .put = put, .backup = backup };
    if (r >= 0 && stat(dirname(state), &p.state) < 0)
        r = error_errno(err, "%s", s->path);
    if (r >= 0)
        r = put_folder(&p, "", 0, err);
    if (r >= 0 && backup->prefabs)
        r = put_schema(&p, &s->saved.schema, err);
    backup->files = p.files;
    return db_finish(db, r, err);
}

int store_backup(struct store *s, struct backup *backup, struct error *err)
{
    SCOPED(memory) char *draft = nullptr;
    struct db copy = {};
    if (file_exists(backup->file))
        return error_set(err, -EEXIST, "%s exists; choose another name, or remove it first",
                         backup->file);
    int r = file_begin_draft(backup->file, false, &draft, err);
    if (r < 0)
        return r;
    r = open_copy(&s->writer, &copy, draft, "Backing up", err);
    if (r >= 0)
        r = put_files(s, &copy, backup, err);
    /* Hashing the copy also tests each of its checksums. */
    if (r >= 0)
        r = digest_run(&copy, &backup->digest, err);
    db_close(&copy);
    return file_end_draft(draft, backup->file, r, err);
}

static bool stays_inside(const char *name)
{
    SCOPED(memory) char *slashed = xasprintf("/%s/", name ? name : "");
    return !strstr(slashed, "//") && !strstr(slashed, "/.") &&
           strncmp(slashed, "/state/", strlen("/state/")) != 0;
}

/* With no folder it only checks. */
static int restore_part(struct db *db, sqlite3_stmt *row, const char *folder, struct error *err)
{
    const char *name = (const char *)sqlite3_column_text(row, 0);
    const void *data = sqlite3_column_blob(row, 2);
    size_t size = (size_t)sqlite3_column_bytes(row, 2);
    if (!stays_inside(name) ||
        block_checksum(0, data, size) != (uint64_t)sqlite3_column_int64(row, 3))
        return error_set(err, -EBADMSG, "%s is damaged: its copy of \"%.200s\" is wrong", db->path,
                         name ? name : "");
    if (!folder)
        return 0;
    SCOPED(memory) char *path = path_join(folder, name);
    SCOPED(memory) char *parent = xstrdup(path);
    int r = folder_make(dirname(parent), 0777, err);
    if (r < 0)
        return r;
    mode_t mode = (mode_t)(sqlite3_column_int(row, 1) & 0777) | 0600;
    SCOPED(fd) int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, mode);
    return fd < 0 || file_write_all(fd, data, size) < 0 ? error_errno(err, "cannot write %s", path)
                                                        : 0;
}

int backup_unpack(struct db *db, const char *folder, struct error *err)
{
    SCOPED(statement) sqlite3_stmt *rows = nullptr;
    int64_t is_backup;
    int r = db_integer(db, "SELECT count(*) FROM sqlite_schema WHERE name = 'worldd_files'",
                       &is_backup, err);
    if (r < 0 || !is_backup)
        return r;
    r = db_prepare(db, "SELECT name, mode, data, checksum FROM worldd_files ORDER BY rowid", &rows,
                   err);
    while (r >= 0 && (r = db_step(db, rows, err)) > 0)
        r = restore_part(db, rows, folder, err);
    return r < 0 ? r : 1;
}

static int restore_into(struct db *db, const char *folder, struct error *err)
{
    SCOPED(memory) char *state = path_join(folder, "state");
    SCOPED(memory) char *path = path_join(state, STORE_FILE);
    struct db copy = {};
    int r = backup_unpack(db, folder, err);
    if (!r)
        return error_invalid(err, "%s is a save and not a backup; it lacks the world's files",
                             db->path);
    if (r >= 0 && (r = folder_make(state, 0700, err)) >= 0)
        r = open_copy(db, &copy, path, "Restoring", err);
    db_close(&copy);
    return r;
}

int store_restore(struct store *s, const char *folder, struct error *err)
{
    SCOPED(strings) char **present = nullptr;
    SCOPED(memory) char *draft = nullptr;
    int r = file_exists(folder) ? folder_list(folder, "", &present, err) : 0;
    if (r < 0)
        return r;
    if (present)
        return error_set(err, -EEXIST,
                         "%s is not empty, and nothing is overwritten; name a new folder", folder);
    if ((r = file_begin_draft(folder, true, &draft, err)) < 0)
        return r;
    return file_end_draft(draft, folder, restore_into(&s->writer, draft, err), err);
}
