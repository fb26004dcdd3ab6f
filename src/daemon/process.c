/* Starts and signals the process of a service. */
#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "daemon/service.h"

void process_unref(struct process *p)
{
    if (--p->references)
        return;
    control_unmap(p->control);
    arena_close(&p->draft);
    changes_cleanup(&p->changes);
    arrfree(p->records);
    inbox_cleanup(&p->inbox);
    strings_free(p->systems);
    arrfree(p->steps);
    strings_free(p->warnings);
    free(p->status);
    launch_unref(p->launch);
    fd_cleanup(&p->notify);
    free(p);
}

static void on_closed(uv_handle_t *handle)
{
    process_unref(handle->data);
}

static void close_handles(struct process *p)
{
    uv_handle_t *handles[] = { (uv_handle_t *)&p->handle, (uv_handle_t *)&p->channel,
                               (uv_handle_t *)&p->output, (uv_handle_t *)&p->notify_poll };
    for (size_t i = 0; i < COUNT(handles); i++) {
        if (handles[i]->data) {
            p->references++;
            uv_close(handles[i], on_closed);
        }
    }
}

static void on_process_exit(uv_process_t *handle, int64_t status, int signal)
{
    struct process *p = handle->data;
    /* Whatever it started goes with it. */
    kill(-p->pid, SIGKILL);
    p->exited = true;
    channel_drain(p);
    for (int left = 64; left && p->notify >= 0 && notify_read(p->notify, &p->status) >= 0;)
        left--;
    close_handles(p);
    process_exited(p, (int)status, signal);
}

static void on_notify(uv_poll_t *handle, int status, int events)
{
    struct process *p = handle->data;
    (void)status, (void)events;
    if (notify_read(p->notify, &p->status) > 0 && !p->ready)
        supervise_hook_done(p);
}

/* All that a child gets. The descriptors in `owned` are closed once it has them. */
struct plan {
    char **arguments, **environment;
    uv_stdio_container_t *stdio;
    int *owned;
};

static void plan_cleanup(struct plan *plan)
{
    strings_free(plan->arguments);
    strings_free(plan->environment);
    EACH (fd, plan->owned)
        close(*fd);
    arrfree(plan->owned);
    arrfree(plan->stdio);
}

static void pass_fd(struct plan *plan, int fd)
{
    arrput(plan->stdio, ((uv_stdio_container_t){ UV_INHERIT_FD, { .fd = fd } }));
}

static int pass_pipes(struct process *p, struct plan *plan, struct error *err)
{
    int output[2], channel[2];
    if (pipe2(output, O_CLOEXEC) < 0)
        return error_errno(err, "cannot create a pipe");
    arrput(plan->owned, output[1]);
    uv_pipe_init(&p->daemon->loop, &p->output, 0);
    uv_pipe_open(&p->output, output[0]);
    p->output.data = p;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) < 0)
        return error_errno(err, "cannot create a socket");
    arrput(plan->owned, channel[1]);
    uv_pipe_init(&p->daemon->loop, &p->channel, 0);
    uv_pipe_open(&p->channel, channel[0]);
    p->channel.data = p;

    arrput(plan->stdio, (uv_stdio_container_t){ .flags = UV_IGNORE });
    pass_fd(plan, output[1]);
    pass_fd(plan, output[1]);
    pass_fd(plan, channel[1]);
    return 0;
}

static int plan_module(struct process *p, struct plan *plan, struct error *err)
{
    struct daemon *d = p->daemon;
    int control = memfd_make("worldd-control", sizeof(struct control), err);
    if (control < 0)
        return control;
    arrput(plan->owned, control);
    if (!(p->control = control_map(control)))
        return error_errno(err, "cannot map a control block");
    int draft = memfd_make("worldd-draft", 0, err);
    if (draft < 0)
        return draft;
    p->draft.fd = draft;
    p->rights.realm = realm_of(p->service->name);
    component_set_add_named(&p->rights.writes, process_unit(p)->writes, &d->schema);

    const int fds[] = { control,           d->doorbell,         d->world.index_fd,
                        d->world.arena.fd, d->world.shelves_fd, draft };
    static_assert(COUNT(fds) == FD_MODULE - FD_CONTROL, "in the order of protocol.h");
    for (size_t i = 0; i < COUNT(fds); i++)
        pass_fd(plan, fds[i]);
    EACH (copy, p->launch->copies)
        pass_fd(plan, copy_fd(*copy));
    arrput(plan->arguments, xstrdup(p->service->short_name));
    return 0;
}

static char *config_variable(const struct setting *setting)
{
    char *variable = xasprintf("WORLDD_CONFIG_%s=%s", setting->key, setting->value);
    for (char *s = variable; *s != '='; s++)
        *s = (char)(isalnum((unsigned char)*s) ? toupper((unsigned char)*s) : '_');
    return variable;
}

/* In the world's folder, among worldd's own, or else on the PATH. */
static char *find_program(const struct daemon *d, const char *name)
{
    SCOPED(memory) char *beside = path_join(d->units_folder, name);
    if (file_exists(beside))
        return TAKE(beside);
    SCOPED(memory) char *own = path_of_support_file(PKGLIBEXECDIR, name);
    return text_after(name, "worldd-") && file_exists(own) ? TAKE(own) : xstrdup(name);
}

static int plan_program(struct process *p, struct plan *plan, struct error *err)
{
    struct daemon *d = p->daemon;
    const struct unit *u = process_unit(p);
    arrput(plan->arguments, xstrdup("--exec"));
    arrput(plan->arguments, xasprintf("%" PRIu64, u->memory_max));
    EACH (word, u->exec_start)
        arrput(plan->arguments, word == u->exec_start ? find_program(d, *word) : xstrdup(*word));

    arrput(plan->environment, xasprintf("WORLDD_UNIT=%s", u->name));
    if (d->server.path)
        arrput(plan->environment, xasprintf("WORLDD_SOCKET=%s", d->server.path));
    EACH (setting, u->config)
        arrput(plan->environment, config_variable(setting));
    if (u->readiness != READY_NOTIFY)
        return 0;

    SCOPED(memory) char *address = nullptr;
    if ((p->notify = notify_listen(&address, err)) < 0)
        return p->notify;
    arrput(plan->environment, xasprintf("NOTIFY_SOCKET=%s", address));
    uv_poll_init(&d->loop, &p->notify_poll, p->notify);
    p->notify_poll.data = p;
    uv_poll_start(&p->notify_poll, UV_READABLE, on_notify);
    return 0;
}

static void inherit_environment(struct plan *plan)
{
    static const char *const ours[] = { "NOTIFY_SOCKET=", "WORLDD_SOCKET=", "WORLDD_PID=",
                                        "WORLDD_UNIT=", "WORLDD_CONFIG_" };
    for (char **variable = environ; *variable; variable++) {
        bool keep = true;
        for (size_t i = 0; i < COUNT(ours); i++)
            keep = keep && !text_after(*variable, ours[i]);
        if (keep)
            arrput(plan->environment, xstrdup(*variable));
    }
    arrput(plan->environment, xasprintf("WORLDD_PID=%d", getpid()));
}

static int spawn(struct process *p, struct error *err)
{
    struct daemon *d = p->daemon;
    SCOPED(plan) struct plan plan = {};
    arrput(plan.arguments, xstrdup("worldd-worker"));
    inherit_environment(&plan);
    int r = pass_pipes(p, &plan, err);
    if (r < 0 || (r = process_unit(p)->module ? plan_module(p, &plan, err)
                                              : plan_program(p, &plan, err)) < 0)
        return r;
    arrput(plan.arguments, nullptr);
    arrput(plan.environment, nullptr);

    SCOPED(memory) char *program = xasprintf("/proc/self/fd/%d", (int)arrlen(plan.stdio));
    pass_fd(&plan, d->worker_program);
    uv_process_options_t options = {
        .exit_cb = on_process_exit,
        .file = program,
        .args = plan.arguments,
        .env = plan.environment,
        .cwd = d->units_folder,
        .stdio = plan.stdio,
        .stdio_count = (int)arrlen(plan.stdio),
    };
    r = uv_spawn(&d->loop, &p->handle, &options);
    p->handle.data = p;
    if (r < 0)
        return error_set(err, r, "cannot start a process: %s", uv_strerror(r));
    p->pid = p->handle.pid;
    channel_open(p);
    return 0;
}

/* For a process that never ran. */
static void give_up(struct process *p, enum cause cause, const char *message)
{
    p->exited = true;
    close_handles(p);
    if (message)
        process_fail(p, &(struct failure){ .cause = cause, .message = message });
    supervise_release(p);
}

static void run(struct process *p)
{
    struct error err;
    if (!process_unit(p)->module && !process_unit(p)->exec_start)
        supervise_hook_done(p);
    else if (spawn(p, &err) < 0)
        give_up(p, CAUSE_ERROR, err.message);
}

static void note_tried(struct process *p)
{
    if (!p->daemon->options->watch)
        return;
    launch_unref(p->service->tried);
    p->service->tried = p->launch;
    p->launch->references++;
}

struct loading {
    uv_work_t work;
    struct process *process;
    int status;
    struct error err;
};

static void load_files(uv_work_t *work)
{
    struct loading *loading = (struct loading *)work;
    loading->status = launch_load(loading->process->launch, loading->process->daemon->units_folder,
                                  &loading->err);
}

static void on_loaded(uv_work_t *work, int status)
{
    SCOPED(memory) struct loading *loading = (struct loading *)work;
    struct process *p = loading->process;
    (void)status;
    note_tried(p);
    if (!p->exited && loading->status < 0)
        give_up(p, CAUSE_REFUSED, loading->err.message);
    else if (!p->exited)
        run(p);
    process_unref(p);
}

static void load_and_run(struct process *p)
{
    if (!process_unit(p)->module && !process_unit(p)->assets) {
        note_tried(p);
        run(p);
        return;
    }
    struct loading *loading = xcalloc(1, sizeof *loading);
    loading->process = p;
    p->references++;
    uv_queue_work(&p->daemon->loop, &loading->work, load_files, on_loaded);
}

void process_start(struct daemon *d, struct service *s, int slot, struct launch *proven)
{
    struct process *p = s->processes[slot] = xcalloc(1, sizeof *p);
    *p = (struct process){ .daemon = d,
                           .service = s,
                           .slot = slot,
                           .references = 1,
                           .notify = -1,
                           .draft = ARENA_CLOSED,
                           .inbox.limit = CHANNEL_MESSAGE_MAX };
    p->launch = proven ? proven : launch_new(s->unit);
    p->launch->references += proven != nullptr;
    p->deferred = process_unit(p)->module && migration_defers_modules(d);
    if (!p->deferred)
        (proven ? run : load_and_run)(p);
}

/* From the files on disk, which are those that go with the new schema. */
void process_start_deferred(struct process *p)
{
    if (!p->deferred)
        return;
    p->deferred = false;
    launch_unref(p->launch);
    p->launch = launch_new(p->service->unit);
    load_and_run(p);
}

void process_kill(struct process *p, int signal)
{
    if (p->pid && !p->exited)
        kill(p->pid, signal);
    else if (!p->exited)
        give_up(p, CAUSE_SIGNAL, nullptr);
}

void process_cancel(struct process *p)
{
    if (!p->pid)
        give_up(p, CAUSE_SIGNAL, nullptr);
    else if (p->control)
        p->control->cancelled = true;
    else if (!p->ready)
        supervise_hook_done(p);
}

void process_deinit(struct process *p)
{
    p->deinit_wanted = p->in_turn || p->turn_done;
    if (p->deinit_wanted || p->exited)
        return;
    p->hook = HOOK_DEINIT;
    if (p->control)
        control_order(p->control, ++p->ring, &(struct turn_order){ .hook = HOOK_DEINIT });
    else if (!p->pid || kill(-p->pid, SIGTERM) < 0)
        process_kill(p, SIGTERM);
}
