/* The edit verb. The user edits a hidden draft, which replaces the real file only once it is sound.
 */
#include <fcntl.h>
#include <libgen.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "ctl.h"
#include "unit/unit.h"

struct session {
    char *folder, *name;
    char **files;
    char *target, *draft;
};

static void session_cleanup(struct session *s)
{
    free(s->folder);
    free(s->name);
    strings_free(s->files);
    free(s->target);
    free(s->draft);
}

static int start_draft(const struct session *s, struct error *err)
{
    static const char skeleton[] = "# What you set here overrides the unit file. For example:\n"
                                   "#   [Service]\n#   RestartSec=1s\n";
    struct stat status = { .st_mode = 0666 };
    SCOPED(fd) int from = stat(s->target, &status) == 0 ? file_open(s->target, err) : -ENOENT;
    if (from < 0 && from != -ENOENT)
        return from;
    SCOPED(fd)
    int to =
        open(s->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, (status.st_mode & 0666) | 0600);
    if (to < 0 ||
        (from >= 0 ? file_copy_all(from, to) : file_write_all(to, skeleton, strlen(skeleton))) < 0)
        return error_errno(err, "cannot write %s", s->draft);
    return 0;
}

static int run_editor(const char *path, struct error *err)
{
    /* The variable may hold arguments, so the shell splits it; the path goes in as an argument. */
    char *arguments[] = { "sh", "-c",         "eval \"${VISUAL:-${EDITOR:-vi}}\" '\"$1\"'",
                          "sh", (char *)path, nullptr };
    pid_t pid;
    int status = 0;
    errno = posix_spawn(&pid, "/bin/sh", nullptr, nullptr, arguments, environ);
    if (errno || waitpid(pid, &status, 0) < 0)
        return error_errno(err, "cannot run the editor");
    return status ? error_set(err, -EIO, "the editor failed; set $EDITOR to one that works") : 0;
}

static void check_draft(struct session *s, char ***errors)
{
    /* Drop-ins go by name, and an instance's hides its template's. */
    const char *base = strrchr(s->target, '/');
    ptrdiff_t at = !same(s->files[0], s->target);
    while (at && at < arrlen(s->files) && strcmp(strrchr(s->files[at], '/'), base) < 0)
        at++;
    if (at && (at == arrlen(s->files) || !same(strrchr(s->files[at], '/'), base)))
        arrins(s->files, at, nullptr);
    xreplace(&s->files[at], s->draft);

    bool template = unit_name_is_template(s->name);
    SCOPED(unit)
    struct unit *u =
        template ? unit_load_template(s->name, s->files) : unit_load(s->name, s->files, nullptr);
    if (u->error)
        strings_add(errors, u->error);
    else if (!template)
        check_folder(s->folder, s->name, u, errors);
}

static int install(const struct session *s, struct error *err)
{
    SCOPED(memory) char *real = realpath(s->target, nullptr);
    SCOPED(memory) char *parent = xstrdup(s->target);
    SCOPED(fd) int fd = file_open(s->draft, err);
    int r = fd < 0 ? fd : folder_make(dirname(parent), 0777, err);
    if (r >= 0 && (fsync(fd) < 0 || rename(s->draft, real ? real : s->target) < 0))
        return error_errno(err, "cannot install %s", s->target);
    return r;
}

int verb_edit(struct ctl *c)
{
    SCOPED(session) struct session s = {};
    SCOPED(strings) char **errors = nullptr;
    struct error err;
    int status = find_folder(c, &s.folder);
    if (status || (status = find_unit_files(s.folder, c->arguments[0], &s.name, &s.files)))
        return status;
    SCOPED(memory) char *base = path_join(s.folder, s.name);
    SCOPED(memory)
    char *hidden = xasprintf(".%s.%s", s.name, c->options['F'] ? "draft" : "override.draft");
    s.target = c->options['F'] ? xstrdup(s.files[0]) : xasprintf("%s.d/override.conf", base);
    s.draft = path_join(s.folder, hidden);

    if (file_exists(s.draft))
        complain(0, "going on from the draft %s", s.draft);
    else if (start_draft(&s, &err) < 0)
        return complain(EXIT_FAILURE, "%s", err.message);
    if (run_editor(s.draft, &err) < 0)
        strings_add(&errors, err.message);
    else
        check_draft(&s, &errors);
    if (!errors && install(&s, &err) < 0)
        strings_add(&errors, err.message);
    EACH (error, errors)
        complain(0, "%s", *error);
    if (errors)
        return complain(
            EXIT_FAILURE,
            "nothing was installed. Your draft is kept in %s; run the same command to go on",
            s.draft);
    rpc_reply_cleanup(&c->reply);
    /* The edit has worked, even if the reload refuses some other unit. */
    if (!c->options['u'])
        return verb_daemon_reload(c) && object_is_nil(c->reply.result);
    fputs(c->json ? "{}\n" : "", stdout);
    return 0;
}
