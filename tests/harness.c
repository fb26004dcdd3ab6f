#include "harness.h"

#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

static char *root;
static json_t **answers_given;

void harness_open(void)
{
    root = xasprintf("%s/worldd-test-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    if (!mkdtemp(root))
        abort();
    /* The last is where bootstrap unpacks nats-server. */
    SCOPED(memory)
    char *path =
        xasprintf("%s:%s:/usr/sbin:%s/build/tools/usr/sbin", BUILD_DIR, getenv("PATH"), SOURCE_DIR);
    setenv("PATH", path, true);
    setenv("BUILD", BUILD_DIR, true);
    setenv("SOURCE", SOURCE_DIR, true);
    unsetenv("NOTIFY_SOCKET");
}

void harness_close(void)
{
    setenv("ROOT", root, true);
    reap(launch("rm -rf \"$ROOT\""));
}

void scratch_enter(void)
{
    struct error err;
    SCOPED(memory) char *folder = xasprintf("%s/XXXXXX", root);
    if (!mkdtemp(folder) || chdir(folder) < 0 || folder_make("w", 0700, &err) < 0)
        give_up("cannot make a scratch folder: %s", strerror(errno));
    SCOPED(memory) char *socket = path_join(folder, "socket");
    setenv("WORLDD_SOCKET", socket, true);
    setenv("XDG_RUNTIME_DIR", folder, true);
}

void put_bytes(const char *path, const void *data, size_t size)
{
    struct error err;
    SCOPED(memory) char *parent = xstrdup(path);
    SCOPED(fd)
    int fd = folder_make(dirname(parent), 0700, &err) < 0
                 ? -1
                 : open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0700);
    if (fd < 0 || file_write_all(fd, data, size) < 0)
        give_up("cannot write %s", path);
}

void put(const char *path, const char *format, ...)
{
    SCOPED(memory) char *text = FORMATTED(format);
    put_bytes(path, text, strlen(text));
}

char *slurp(const char *path, size_t *size)
{
    struct error err;
    char *text;
    size_t unused;
    if (file_read(path, SIZE_MAX, &text, size ? size : &unused, &err) < 0)
        give_up("%s", err.message);
    return text;
}

int launch(const char *format, ...)
{
    SCOPED(memory) char *command = FORMATTED(format);
    pid_t pid;
    if (posix_spawn(&pid, "/bin/sh", nullptr, nullptr, (char *[]){ "sh", "-c", command, nullptr },
                    environ) != 0)
        give_up("cannot run %s", command);
    return pid;
}

int reap(int pid)
{
    int status;
    if (waitpid(pid, &status, 0) < 0)
        give_up("cannot wait for process %d", pid);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

struct outcome run(const char *format, ...)
{
    SCOPED(memory) char *command = FORMATTED(format);
    int status = reap(launch("exec </dev/null >.out 2>.err; %s", command));
    return (struct outcome){ status, slurp(".out", nullptr), slurp(".err", nullptr) };
}

char *must(const char *format, ...)
{
    SCOPED(memory) char *command = FORMATTED(format);
    struct outcome outcome = run("%s", command);
    if (outcome.status)
        give_up("%s: status %d: %.1500s", command, outcome.status, outcome.err);
    free(outcome.err);
    return outcome.out;
}

json_t *ctl(const char *format, ...)
{
    SCOPED(memory) char *arguments = FORMATTED(format);
    struct outcome outcome = run("exec svcctl --json %s", arguments);
    json_t *value = json_loads(outcome.out, JSON_REJECT_DUPLICATES, nullptr);
    if (!value)
        give_up("svcctl %s: status %d, and no JSON: %.500s%.1000s", arguments, outcome.status,
                outcome.out, outcome.err);
    free(outcome.out);
    free(outcome.err);
    arrput(answers_given, value);
    return value;
}

void ctl_forget(void)
{
    EACH (value, answers_given)
        json_decref(*value);
    ARRAY_CLEAR(answers_given);
}

int64_t number_in(const json_t *object, const char *key)
{
    if (!json_is_integer(json_object_get(object, key)))
        give_up("no number \"%s\" in %.1500s", key, json_dumps(object, 0));
    return json_integer_value(json_object_get(object, key));
}

const char *text_in(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (!json_is_string(value) && !json_is_null(value))
        give_up("no text \"%s\" in %.1500s", key, json_dumps(object, 0));
    return json_is_null(value) ? "" : json_string_value(value);
}

json_t *query(const char *format, ...)
{
    SCOPED(memory) char *sql = FORMATTED(format);
    setenv("QUERY", sql, true);
    json_t *row = json_array_get(ctl("sql \"$QUERY\""), 0);
    if (!row)
        give_up("no rows from %s", sql);
    return json_object_iter_value(json_object_iter(row));
}

int64_t query_number(const char *format, ...)
{
    SCOPED(memory) char *sql = FORMATTED(format);
    json_t *value = query("%s", sql);
    if (!json_is_integer(value))
        give_up("%s gave %s", sql, json_dumps(value, JSON_ENCODE_ANY));
    return json_integer_value(value);
}

const char *world_hash(void)
{
    return text_in(ctl("hash"), "hash");
}

void keep_waiting(usec_t started, const char *condition, int line)
{
    if (clock_usec() - started > 60 * USEC_PER_SEC)
        give_up("line %d: waited in vain for %s; the log ends:\n%s", line, condition,
                run("tail -n 8 log").out);
    usleep(1000);
}

static bool answers(int pid)
{
    int status;
    if (waitpid(pid, &status, WNOHANG) == pid)
        give_up("worldd exited: %.1500s", run("tail -n 8 log").out);
    return reap(launch("exec svcctl status >/dev/null 2>&1")) == 0;
}

int world_start(const char *format, ...)
{
    SCOPED(memory) char *arguments = FORMATTED(format);
    int pid = launch("exec worldd --units w %s %s </dev/null 2>>log",
                     file_exists("w/gateway.service") ? "--set gateway.Listen=127.0.0.1:0" : "",
                     arguments);
    WAIT_UNTIL(answers(pid));
    return pid;
}

void world_stop(int pid)
{
    kill(pid, SIGTERM);
    int status = reap(pid);
    if (status)
        give_up("worldd exited with %d: %.1500s", status, run("tail -n 20 log").out);
}

/* SplitMix64. */
uint64_t random_below(uint64_t *state, uint64_t limit)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return (z ^ z >> 31) % limit;
}

bool swarm_matches_baseline(long count)
{
    json_t *sums = json_array_get(
        ctl("sql 'SELECT steps, (SELECT sum(id) FROM Cell) cell_sum, (SELECT sum(hp) FROM "
            "Health) hp_sum, (SELECT sum(seed) FROM Brain) seed_sum FROM Swarm'"),
        0);
    json_t *expected = json_loads(must("\"$BUILD/tests/bench/swarm-baseline\" %ld %ld 1", count,
                                       (long)number_in(sums, "steps")),
                                  0, nullptr);
    json_object_del(sums, "steps");
    json_object_del(expected, "step_us");
    return json_equal(sums, expected);
}
