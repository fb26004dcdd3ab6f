/* The init verb: copies an example world. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "ctl.h"

static char *examples_folder(void)
{
    return path_of_support_file(PKGLIBDIR, "examples");
}

void list_examples(char ***names)
{
    SCOPED(memory) char *folder = examples_folder();
    struct error missing;
    if (folder_list(folder, "", names, &missing) < 0)
        complain(0, "the examples are not installed: %s", missing.message);
}

static int copy_tree(const char *from, const char *to, struct error *err);

static int copy_entry(const char *from, const char *to, struct error *err)
{
    struct stat status;
    if (stat(from, &status) == 0 && S_ISDIR(status.st_mode))
        return copy_tree(from, to, err);
    SCOPED(fd) int source = file_open(from, err);
    if (source < 0)
        return source;
    SCOPED(fd) int copy = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    /* Sources get an earlier time than modules, so that make finds those up to date. */
    const struct timespec times[2] = {
        { .tv_nsec = UTIME_OMIT }, { .tv_sec = time(nullptr) - (text_ends_with(to, ".so") ? 0 : 2) }
    };
    if (copy < 0 || file_copy_all(source, copy) < 0 || futimens(copy, times) < 0)
        return error_errno(err, "cannot write %s", to);
    return 0;
}

static int copy_tree(const char *from, const char *to, struct error *err)
{
    SCOPED(strings) char **names = nullptr;
    int r = folder_list(from, "", &names, err);
    if (r >= 0)
        r = folder_make(to, 0777, err);
    EACH (name, names) {
        SCOPED(memory) char *source = path_join(from, *name);
        SCOPED(memory) char *target = path_join(to, *name);
        if (r >= 0 && !same(*name, "state"))
            r = copy_entry(source, target, err);
    }
    return r;
}

int verb_init(struct ctl *c)
{
    SCOPED(strings) char **examples = nullptr;
    SCOPED(strings) char **present = nullptr;
    struct error err;
    const char *folder = c->arguments[0], *wanted = c->options['e'] ? c->options['e'] : "village",
               *example = nullptr;
    list_examples(&examples);
    EACH (name, examples)
        example = same_nocase(*name, wanted) ? *name : example;
    SCOPED(memory) char *list = text_join(examples, ", ");
    if (!example)
        return complain(EXIT_FAILURE, "there is no example \"%.80s\"; choose from %s", wanted,
                        list);
    if (!*folder)
        return complain_usage(c, "DIR is empty");
    if (file_exists(folder) && folder_list(folder, "", &present, &err) < 0)
        return complain(EXIT_FAILURE, "%s", err.message);
    if (present)
        return complain(EXIT_FAILURE, "%s is not empty; name a new folder", folder);

    SCOPED(memory) char *all = examples_folder();
    SCOPED(memory) char *source = path_join(all, example);
    if (copy_tree(source, folder, &err) < 0)
        return complain(EXIT_FAILURE, "%s", err.message);
    SCOPED(pack) struct pack p = {};
    pack_map(&p, nullptr);
    pack_text(&p, "folder", folder);
    pack_text(&p, "example", example);
    pack_end(&p);
    const char *quote = strchr(folder, ' ') ? "\"" : "";
    SCOPED(memory) char *script = path_join(source, "run");
    SCOPED(memory)
    char *advice = xasprintf("Made the %s world. Run it with: %s %s%s%s%s", example,
                             file_exists(script) ? "sh" : "worldd --units", quote, folder,
                             file_exists(script) ? "/run" : "", quote);
    if (c->json) {
        print_packed_json(&p);
    } else {
        print_line(advice);
    }
    return 0;
}
