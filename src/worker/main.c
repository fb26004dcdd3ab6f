/* worldd-worker: started by worldd, once for each service.
 *
 *   worldd-worker NAME                          runs a module; see turn/protocol.h
 *   worldd-worker --exec MEMORY PROGRAM ARG...  becomes an ExecStart= program */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/hash.h"
#include "worker/worker.h"

/* Takes the process out of the terminal's reach, so that Ctrl-C stops services in order, and
 * ties it to the daemon's life. */
static void follow_daemon(void)
{
    const char *daemon = getenv("WORLDD_PID");
    if (!daemon) {
        fputs("worldd-worker is started by worldd, not by hand\n", stderr);
        exit(2);
    }
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != strtol(daemon, nullptr, 10))
        exit(1);
}

static void limit_memory(uint64_t bytes)
{
#ifdef __SANITIZE_ADDRESS__
    bytes = UINT64_MAX; /* The sanitizer's shadow alone is past any limit. */
#endif
    if (bytes != UINT64_MAX)
        setrlimit(RLIMIT_DATA, &(struct rlimit){ bytes, bytes });
    /* When the machine runs out, the kernel should take a worker and not the daemon. */
    FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (score) {
        fputs("1000", score);
        fclose(score);
    }
}

/* The daemon's death reaches only its own child, so a watcher ends the rest of the process group.
 * It notices when nothing reads the output any more, and is nobody's child. */
static void watch_over_group(void)
{
    pid_t middle = fork();
    if (middle != 0) {
        waitpid(middle, nullptr, 0);
        return;
    }
    if (fork() != 0)
        _exit(0);
    signal(SIGTERM, SIG_IGN);
    close_range(FD_CHANNEL, ~0U, 0);
    while (poll(&(struct pollfd){ .fd = STDOUT_FILENO }, 1, -1) < 0)
        continue;
    kill(0, SIGKILL);
}

static int become_program(char **arguments)
{
    watch_over_group();
    limit_memory(strtoull(arguments[0], nullptr, 10));
    execvp(arguments[1], arguments + 1);
    dprintf(FD_CHANNEL, "cannot run %s: %s", arguments[1], strerror(errno));
    return 127;
}

static int open_world(wd *w, struct error *err)
{
    msgpack_object setup = w->setup.root;
    SCOPED(memory) char *text = object_text(object_get(setup, "schema"));
    uint64_t world_max = object_get_uint(setup, "world_max");
    int r = schema_parse_stored(&w->schema, "schema", text, strlen(text), err);
    if (r < 0 || (r = schema_parse_prefabs(&w->schema, "schema", text, strlen(text), err)) < 0 ||
        (r = world_view(&w->world, &w->schema, FD_INDEX, FD_WORLD, FD_SHELVES, world_max, err)) <
            0 ||
        (r = arena_view(&w->banks, FD_SHELVES, world_max, 0, PROT_NONE, err)) < 0 ||
        (r = arena_create(&w->arena, FD_DRAFT, world_max, 0, err)) < 0)
        return r;
    /* These could write the published world. */
    close(FD_INDEX);
    close(FD_WORLD);
    close(FD_SHELVES);
    w->draft = draft_new(&w->world, &w->arena, w->threads);
    EACH_ITEM (id, object_get(setup, "writes"))
        component_set_add(&w->rights.writes, (unsigned)object_uint(*id));
    return 0;
}

static void set_up(wd *w)
{
    struct error err;
    msgpack_object setup = w->setup.root;
    w->name = object_text(object_get(setup, "name"));
    w->stream = XXH3_64bits_withSeed(w->name, strlen(w->name), object_get_uint(setup, "seed"));
    w->rights.realm = realm_of(w->name);
    w->reactor = reactor_new();
    config_load(w);
    /* A Lua state is for one thread. */
    w->threads = w->scripts ? 1 : (unsigned)object_get_uint(setup, "threads");
    w->tasks_fd = open("/proc/self/task", O_PATH | O_CLOEXEC);
    w->team = team_new(w->threads, crash_watch_thread);
    if (open_world(w, &err) < 0)
        worker_fail(w, OUTCOME_FAILED, "%s", err.message);
    bank_set_up(w);
    limit_memory(object_get_uint(setup, "memory_max"));
    (w->scripts ? script_load : module_load)(w);
}

static void report_ready(wd *w)
{
    SCOPED(pack) struct pack p = {};
    /* As it comes up it subscribes, and looks for outcomes that its last worker left. */
    uint64_t hooks = 1U << HOOK_UP | (w->activities ? 1U << HOOK_TURN : 0);
    hooks |= reactor_active(w) ? 1U << HOOK_EVENTS : 0;
    for (unsigned hook = 0; hook < HOOK_COUNT; hook++)
        hooks |= w->hooks[hook] ? 1U << hook : 0;
    pack_map(&p, nullptr);
    pack_bool(&p, "ready", true);
    pack_uint(&p, "hooks", hooks);
    pack_array(&p, "systems");
    EACH (system, w->systems)
        pack_text(&p, nullptr, (*system)->declared->name);
    pack_end(&p);
    reactor_pack_steps(w, &p);
    pack_strings(&p, "asked", w->asked);
    pack_array(&p, "unread");
    EACH (entry, w->config)
        if (!entry->read)
            pack_text(&p, nullptr, entry->key);
    pack_end(&p);
    pack_end(&p);
    channel_send(&p);
}

/* After a failure the worker lives on, to be told to deinit. */
static void provision(wd *w)
{
    static jmp_buf escape;
    w->escape = &escape;
    if (setjmp(escape) == 0) {
        set_up(w);
        if (w->hooks[HOOK_PROVISION])
            w->hooks[HOOK_PROVISION](w);
        report_ready(w);
    }
    w->escape = nullptr;
    sql_release(w);
}

int main(int argc, char **argv)
{
    static wd service = { .inbox.limit = SIZE_MAX / 2 };
    wd *w = &service;
    struct error err;

    follow_daemon();
    close_range(FD_CHANNEL, ~0U, CLOSE_RANGE_CLOEXEC);
    if (argc > 3 && same(argv[1], "--exec"))
        return become_program(argv + 2);

    prctl(PR_SET_NAME, argv[argc - 1]);
    /* Lets its user attach gdb where Yama allows that only to ancestors. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    setvbuf(stdout, nullptr, _IOLBF, 0);
    w->control = control_map(FD_CONTROL);
    if (!w->control || inbox_receive(&w->inbox, FD_CHANNEL, &w->setup, &err) < 0)
        return 1;
    close(FD_CONTROL);
    crash_watch(w);
    provision(w);

    for (;;) {
        w->ring = control_wait(w->control, w->ring, &w->order);
        w->hook = MIN(w->order.hook, HOOK_DEINIT);
        if (w->hook == HOOK_DEINIT)
            break;
        turn_run(w);
    }
    if (w->draft)
        bank_close(w);
    if (w->hooks[HOOK_DEINIT])
        w->hooks[HOOK_DEINIT](w);
    return 0;
}
