/* RPC methods that name units. */
#include "base/text.h"
#include "daemon/request.h"

static int read_names(const struct request *request, char ***names, struct error *err)
{
    msgpack_object one = request_get(request, "unit"), list = request_get(request, "units");
    if (!object_is_nil(one))
        list = (msgpack_object){ MSGPACK_OBJECT_ARRAY, { .array = { 1, &one } } };
    if ((!object_is_nil(list) && list.type != MSGPACK_OBJECT_ARRAY) ||
        object_count(list) > UNITS_MAX)
        return error_invalid(err, "units must be an array of at most %d names", UNITS_MAX);
    EACH_ITEM (item, list) {
        SCOPED(memory) char *typed = object_text(*item);
        SCOPED(memory) char *name = nullptr;
        if (!object_is_text(*item))
            return error_invalid(err, "a unit's name must be a string");
        if (unit_name_complete(typed, &name, err) < 0)
            return -ENOENT;
        if (unit_name_is_template(name))
            return error_set(err, -ENOENT, "%s is a template; name an instance, as in %.*s@one",
                             name, (int)strcspn(name, "@"), name);
        strings_add(names, name);
    }
    return 0;
}

static void fail_unknown(struct request *request, const char *name)
{
    SCOPED(memory) char *typed = unit_name_short(name);
    struct guess guess = { .word = typed };
    EACH (s, request->daemon->services)
        if (service_listed(*s))
            guess_offer(&guess, (*s)->short_name);
    request_fail(request, RPC_NO_SUCH_UNIT, "there is no unit %s%s", name, guess.hint);
}

static void find_units(struct request *request, bool may_load);

static void find_loaded_units(struct request *request)
{
    request_release(request);
    find_units(request, false);
}

static void find_units(struct request *request, bool may_load)
{
    SCOPED(strings) char **names = nullptr;
    struct error err;
    int r = read_names(request, &names, &err);
    if (r < 0) {
        request_fail(request, r == -ENOENT ? RPC_NO_SUCH_UNIT : RPC_BAD_REQUEST, "%s", err.message);
        return;
    }
    arrfree(request->services);
    EACH (name, names) {
        struct service *s = service_find(request->daemon, *name);
        if (may_load ? !service_unloaded(s) : s && s->unit && (s->held || !s->gone)) {
            arrput(request->services, s);
        } else if (may_load &&
                   arrlen(request->daemon->services) + arrlen(names) <= 2L * UNITS_MAX) {
            request_hold(request);
            reload_named(request->daemon, names, find_loaded_units, request);
            return;
        } else if (may_load) {
            request_fail(request, RPC_FAILED,
                         "a world remembers at most %d units, stopped instances included; use the "
                         "names of instances again",
                         2 * UNITS_MAX);
            return;
        } else {
            fail_unknown(request, *name);
            return;
        }
    }
    request->with_units(request);
}

void request_find_units(struct request *request, void (*then)(struct request *request))
{
    request->with_units = then;
    find_units(request, true);
}

void command_job_done(struct request *request, struct service *s, const char *error)
{
    enum verb verb = (enum verb)request->method->variant;
    if (error)
        arrput(request->errors, xasprintf("cannot %s %s: %s", verb_names[verb], s->name, error));
    else if (verb == VERB_RELOAD)
        journal_say(request->daemon, s, LEVEL_INFO, "reloaded");
    if (--request->jobs_left == 0)
        arrput(request->daemon->settled, request);
}

void command_finish(struct request *request)
{
    /* Nobody waits for the answer, and stepping waits for the request. */
    if (request->internal) {
        if (request->errors)
            request_fail(request, RPC_FAILED, "%s", request->errors[0]);
        else
            request_reply(request);
        return;
    }
    if (request->errors) {
        SCOPED(memory) char *last = arrpop(request->errors);
        request_fail_when_saved(request, false, "%s", last);
        return;
    }
    pack_map(&request->result, nullptr);
    pack_array(&request->result, "units");
    EACH (s, request->services)
        if ((*s)->unit)
            status_pack_unit(request->daemon, *s, false, &request->result);
    pack_end(&request->result);
    request_reply_saved_or_not(request, false);
}

static void give_command(struct request *request)
{
    struct daemon *d = request->daemon;
    enum verb verb = (enum verb)request->method->variant;
    SCOPED(memory) char *given = object_text(request_get(request, "message"));
    struct error message;
    error_format(&message, "%.500s", given ? given : "");
    if (!request->services && verb != VERB_RESET_FAILED) {
        request_fail(request, RPC_BAD_REQUEST, "units must name at least one unit");
        return;
    }
    bool all = !request->services;
    EACH (s, d->services)
        if (all && service_listed(*s))
            arrput(request->services, *s);

    request->jobs_left = arrlenu(request->services) + 1;
    EACH (service, request->services) {
        struct service *s = *service;
        /* Two copies of a program would fight over its ports and files. */
        bool restarts = verb == VERB_RELOAD && s->unit->exec_start && s->held;
        s->provisional &= verb != VERB_START && verb != VERB_RESTART;
        if (s->gone && verb_starts(verb))
            command_job_done(request, s, "its unit file is gone");
        else if (s->provisional && !s->held && verb != VERB_RELOAD && strchr(s->name, '@'))
            command_job_done(request, s, nullptr); /* A mistyped instance must not come to exist. */
        else
            lifecycle_command(supervise_lifecycle(d), s->node, restarts ? VERB_RESTART : verb,
                              given ? message.message : nullptr, request);
    }
    if (--request->jobs_left == 0)
        arrput(d->settled, request);
}

void method_command(struct request *request)
{
    request_find_units(request, give_command);
}

static void show(struct request *request)
{
    if (!request->services) {
        request_fail(request, RPC_BAD_REQUEST, "unit must name a unit");
        return;
    }
    const struct unit *u = request->services[0]->unit;
    if (u->error) {
        request_fail(request, RPC_FAILED, "%s", u->error);
        return;
    }
    unit_pack(u, &request->result, nullptr);
    request_reply(request);
}

void method_show(struct request *request)
{
    request_find_units(request, show);
}

void method_daemon_reload(struct request *request)
{
    request_hold(request);
    reload_all(request->daemon, request);
}

static void forget_reader(struct request *request)
{
    struct server *server = &request->daemon->server;
    for (ptrdiff_t i = arrlen(server->log_readers) - 1; i >= 0; i--)
        if (server->log_readers[i] == request)
            arrdel(server->log_readers, i);
    request_fail(request, RPC_FAILED, "the world is shutting down");
}

static void read_logs(struct request *request)
{
    struct daemon *d = request->daemon;
    struct pack *p = &request->result;
    struct error err;
    uint64_t after = 0, lines = 10000;
    if (parameter_count(request->parameters, "after", 0, UINT64_MAX, &after, &err) < 0 ||
        parameter_count(request->parameters, "lines", 0, 10000, &lines, &err) < 0) {
        request_fail(request, RPC_BAD_REQUEST, "%s", err.message);
        return;
    }
    pack_map(p, nullptr);
    pack_uint(p, "cursor", d->journal_sequence);
    pack_array(p, "lines");
    size_t found = journal_pack(d, request->services, after, lines, p);
    pack_end(p);
    pack_end(p);
    if (found || !object_true(request_get(request, "wait"))) {
        request_reply(request);
        return;
    }
    pack_cleanup(p);
    request->on_hangup = forget_reader;
    arrput(d->server.log_readers, request);
}

void method_logs(struct request *request)
{
    request_find_units(request, read_logs);
}

void logs_wake_readers(struct daemon *d)
{
    if (d->journal_announced == d->journal_sequence)
        return;
    d->journal_announced = d->journal_sequence;
    SCOPED(array) struct request **readers = TAKE(d->server.log_readers);
    EACH (request, readers)
        read_logs(*request);
}
