/* Verbs that tell the daemon what to do with units, and the log. */
#include "base/parse.h"
#include "ctl.h"

static void pack_units(const struct ctl *c, struct pack *p)
{
    pack_array(p, "units");
    for (int i = 0; i < c->count; i++)
        pack_text(p, nullptr, c->arguments[i]);
    pack_end(p);
}

int verb_job(struct ctl *c)
{
    SCOPED(pack) struct pack p = {};
    pack_map(&p, nullptr);
    pack_units(c, &p);
    if (c->options['m'])
        pack_text(&p, "message", c->options['m']);
    pack_end(&p);
    int status = call(c, c->verb->name, &p, EXIT_UNKNOWN_JOB_UNIT);
    if (status)
        return status;
    printed_json(c);
    EACH_ITEM (unit, object_get(c->reply.result, "units")) {
        SCOPED(strings) char **definitions = nullptr;
        SCOPED(strings) char **held = nullptr;
        if (!object_equals(object_get(*unit, "state"), "up"))
            continue;
        find_changed_files(*unit, &definitions, &held);
        EACH (file, definitions)
            complain(
                0,
                "warning: %s has changed on disk, and is not in effect; run svcctl daemon-reload",
                *file);
        EACH_ITEM (warning, object_get(*unit, "warnings")) {
            SCOPED(memory) char *text = value_text(*warning);
            complain(0, "warning: %s", text);
        }
    }
    return 0;
}

int verb_is(struct ctl *c)
{
    SCOPED(pack) struct pack json = {};
    bool asks_active = same(c->verb->name, "is-active"), any = false;
    if (c->count > 1)
        pack_array(&json, nullptr);
    for (int i = 0; i < c->count; i++) {
        int status = call_for_unit(c, "status", c->arguments[i]);
        if (status)
            return status;
        msgpack_object unit = c->reply.result;
        bool failed = object_equals(object_get(unit, "reason"), "failed");
        any |= asks_active ? object_equals(object_get(unit, "state"), "up") : failed;
        pack_object(&json, nullptr, unit);
        if (!c->json) {
            print_value(PLAIN, object_get(unit, failed ? "reason" : "state"));
            putchar('\n');
        }
    }
    if (c->count > 1)
        pack_end(&json);
    if (c->json)
        print_packed_json(&json);
    return any ? 0 : asks_active ? EXIT_NOT_ACTIVE : EXIT_FAILURE;
}

static int fetch_logs(struct ctl *c, uint64_t after, uint64_t lines, bool wait)
{
    SCOPED(pack) struct pack p = {};
    pack_map(&p, nullptr);
    pack_units(c, &p);
    pack_uint(&p, "after", after);
    pack_uint(&p, "lines", lines);
    pack_bool(&p, "wait", wait);
    pack_end(&p);
    return call(c, "logs", &p, EXIT_UNKNOWN_UNIT);
}

int verb_logs(struct ctl *c)
{
    enum { LINES_MAX = 10000 };
    struct error err;
    bool follow = c->options['f'];
    uint64_t lines = follow ? 10 : LINES_MAX;
    if (c->options['n'] && parse_unsigned(c->options['n'], 0, UINT64_MAX, &lines, &err) < 0)
        return complain_usage(c, "--lines: %s", err.message);
    int status = fetch_logs(c, 0, MIN(lines, LINES_MAX), false);
    if (!status && c->json && !follow) {
        print_json(object_get(c->reply.result, "lines"));
        return 0;
    }
    while (!status) {
        EACH_ITEM (line, object_get(c->reply.result, "lines"))
            (c->json ? print_json : print_log_line)(*line);
        if (!follow || fflush(stdout) != 0)
            break;
        status = fetch_logs(c, object_get_uint(c->reply.result, "cursor"), LINES_MAX, true);
    }
    return status;
}

int print_reload(struct ctl *c)
{
    static const char *const kinds[][2] = { { "migrated", "" },
                                            { "added", "added   " },
                                            { "changed", "changed " },
                                            { "removed", "removed " } };
    int status = 0;
    size_t said = printed_json(c);
    for (size_t i = 0; i < COUNT(kinds) && !c->json; i++) {
        EACH_ITEM (line, object_get(c->reply.result, kinds[i][0])) {
            said++;
            fputs(kinds[i][1], stdout);
            print_value(PLAIN, *line);
            putchar('\n');
        }
    }
    EACH_ITEM (line, object_get(c->reply.result, "notes")) {
        SCOPED(memory) char *text = value_text(*line);
        complain(0, "warning: %s", text);
    }
    EACH_ITEM (line, object_get(c->reply.result, "refused")) {
        SCOPED(memory) char *text = object_text(*line);
        status = complain(EXIT_FAILURE, "%s", text ? text : "");
    }
    if (!status && !c->json && !object_is_nil(object_get(c->reply.result, "migrated")))
        puts("The world has the new schema.");
    else if (!said && !status)
        puts("No unit has changed.");
    return status;
}

int verb_daemon_reload(struct ctl *c)
{
    int status = call(c, "daemon-reload", nullptr, EXIT_FAILURE);
    return status ? status : print_reload(c);
}
