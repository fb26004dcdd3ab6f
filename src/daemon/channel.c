/* What a process writes to the daemon: its output, and a worker's messages. */
#include "base/text.h"
#include "daemon/sql.h"

static void send_setup(struct process *p)
{
    const struct daemon *d = p->daemon;
    const struct unit *u = process_unit(p);
    struct pack m = {};
    pack_map(&m, nullptr);
    pack_text(&m, "name", u->name);
    pack_text(&m, "schema", d->schema_text);
    pack_uint(&m, "seed", d->seed);
    pack_uint(&m, "threads", d->settings.threads);
    pack_uint(&m, "world_max", d->world.arena.limit);
    pack_uint(&m, "memory_max", u->memory_max);
    pack_text(&m, "module", u->module);
    pack_text(&m, "writes_origin", unit_origin(u, u->writes ? "Writes" : "Module", nullptr));
    pack_strings(&m, "scripts", p->launch->script_names);
    pack_strings(&m, "assets", p->launch->asset_names);
    pack_array(&m, "writes");
    EACH_BIT (id, p->rights.writes.bits, COMPONENTS_MAX)
        pack_uint(&m, nullptr, id);
    pack_end(&m);
    pack_array(&m, "config");
    EACH (setting, u->config) {
        pack_array(&m, nullptr);
        pack_text(&m, nullptr, setting->key);
        pack_text(&m, nullptr, setting->value);
        pack_text(&m, nullptr, setting->origin);
        pack_end(&m);
    }
    pack_end(&m);
    pack_end(&m);
    stream_send(&p->channel, &m, nullptr);
}

static void warn_unread(struct process *p, msgpack_object keys, char *const *asked)
{
    EACH (setting, process_unit(p)->config) {
        EACH_ITEM (key, keys) {
            if (!object_equals(*key, setting->key))
                continue;
            struct guess guess = { .word = setting->key };
            EACH (known, asked)
                guess_offer(&guess, *known);
            char *warning = xasprintf("%s: the service did not read %s= in its provision%s",
                                      setting->origin, setting->key, guess.hint);
            journal_say(p->daemon, p->service, LEVEL_WARNING, "%s", warning);
            arrput(p->warnings, warning);
        }
    }
}

static void read_names(msgpack_object names, char ***out)
{
    EACH_ITEM (name, names) {
        if (object_is_text(*name) && arrlen(*out) < SYSTEMS_MAX) {
            arrput(*out, xstrndup(name->via.str.ptr, MIN(name->via.str.size, 128)));
            utf8_repair(arrlast(*out));
        }
    }
}

static void take_ready(struct process *p, msgpack_object message)
{
    p->hooks = (unsigned)object_get_uint(message, "hooks");
    read_names(object_get(message, "systems"), &p->systems);
    EACH_ITEM (step, object_get(message, "steps"))
        arrput(p->steps, object_uint(*step));
    SCOPED(strings) char **asked = nullptr;
    read_names(object_get(message, "asked"), &asked);
    if (!p->control->cancelled)
        warn_unread(p, object_get(message, "unread"), asked);
    supervise_hook_done(p);
}

static void take_failure(struct process *p, msgpack_object message)
{
    SCOPED(memory) char *why = object_text(object_get(message, "failed"));
    struct failure failure = { .cause = outcome_cause(object_get_uint(message, "outcome")),
                               .message = why,
                               .alive = true };
    process_fail(p, &failure);
}

static bool take_message(struct process *p, const struct frame *message)
{
    bool provisioning = !p->ready && !p->failed;
    bool sql = object_is_text(object_get(message->root, "script")) ||
               object_count(object_get(message->root, "statements"));
    if (sql && !p->sql && (provisioning || p->hook == HOOK_DEINIT))
        sql_take_request(p, message->root);
    else if (provisioning && object_true(object_get(message->root, "ready")))
        take_ready(p, message->root);
    else if (provisioning && object_is_text(object_get(message->root, "failed")))
        take_failure(p, message->root);
    else
        return false;
    return true;
}

static void take_messages(struct process *p, const char *data, size_t size)
{
    SCOPED(frame) struct frame message = {};
    struct error err;
    int r;
    inbox_add(&p->inbox, data, size);
    while ((r = inbox_next(&p->inbox, &message, &err)) > 0 && take_message(p, &message))
        continue;
    if (r == 0)
        return;
    uv_read_stop((uv_stream_t *)&p->channel);
    process_fail(p, &(struct failure){ .cause = CAUSE_ERROR,
                                       .message = "it wrote to descriptor 3, which is worldd's" });
    process_kill(p, SIGKILL);
}

/* A program's channel closes when exec succeeds, and carries the reason when it fails. */
static void take_channel(struct process *p, const char *data, ssize_t size)
{
    if (p->control && size > 0) {
        take_messages(p, data, (size_t)size);
    } else if (size > 0) {
        SCOPED(memory)
        char *why = xasprintf("%s: ExecStart: %.*s",
                              unit_origin(process_unit(p), "ExecStart", nullptr), (int)size, data);
        process_fail(p, &(struct failure){ .cause = CAUSE_REFUSED, .message = why });
    } else if (!p->control && !p->ready && !p->failed &&
               process_unit(p)->readiness != READY_NOTIFY) {
        supervise_hook_done(p);
    }
}

static void take_output(struct process *p, const char *data, size_t size)
{
    while (size) {
        const char *newline = memchr(data, '\n', size);
        size_t length = newline ? (size_t)(newline - data) : size;
        size_t taken = MIN(length, sizeof p->line - p->line_size);
        memcpy(p->line + p->line_size, data, taken);
        p->line_size += taken;
        bool ended = newline && taken == length;
        if (ended || taken < length) {
            journal_output(p->daemon, p->service, p->line, p->line_size);
            p->line_size = 0;
        }
        data += taken + ended;
        size -= taken + ended;
    }
}

static void take(struct process *p, const uv_pipe_t *from, ssize_t size)
{
    if (from == &p->channel)
        take_channel(p, stream_buffer().base, size);
    else if (size > 0)
        take_output(p, stream_buffer().base, (size_t)size);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer)
{
    (void)buffer;
    if (size)
        take(stream->data, (uv_pipe_t *)stream, size);
}

void channel_open(struct process *p)
{
    stream_read(&p->output, on_read);
    stream_read(&p->channel, on_read);
    if (p->control)
        send_setup(p);
}

void channel_drain(struct process *p)
{
    uv_pipe_t *pipes[] = { &p->output, &p->channel };
    for (size_t i = 0; i < COUNT(pipes); i++) {
        int fd = -1;
        uv_fileno((uv_handle_t *)pipes[i], &fd);
        ssize_t size = read(fd, stream_buffer().base, stream_buffer().len);
        if (size >= 0)
            take(p, pipes[i], size);
    }
    if (p->line_size)
        journal_output(p->daemon, p->service, p->line, p->line_size);
    sql_forget_process(p);
}
