/* Verbs about events and dead letters. */
#include <inttypes.h>

#include "base/parse.h"
#include "ctl.h"

int verb_emit(struct ctl *c)
{
    SCOPED(pack) struct pack p = {};
    struct error err;
    uint64_t target = 0;
    if (c->options['t'] && parse_unsigned(c->options['t'], 1, UINT64_MAX, &target, &err) < 0)
        return complain_usage(c, "--to: %s", err.message);
    pack_map(&p, nullptr);
    pack_text(&p, "event", c->arguments[0]);
    pack_uint(&p, "target", target);
    pack_text(&p, "name", c->options['N']);
    if (c->options['w'])
        pack_text(&p, "world", c->options['w']);
    pack_map(&p, "fields");
    for (int i = 1; i < c->count; i++) {
        const char *equals = strchr(c->arguments[i], '=');
        if (!equals)
            return complain_usage(c, "\"%.80s\" is not field=value", c->arguments[i]);
        SCOPED(memory) char *field = xstrndup(c->arguments[i], (size_t)(equals - c->arguments[i]));
        pack_text(&p, field, equals + 1);
    }
    pack_end(&p);
    pack_key(c, &p);
    pack_end(&p);
    int status = call(c, c->verb->name, &p, EXIT_FAILURE);
    if (status || printed_json(c))
        return status;
    msgpack_object reply = object_get(c->reply.result, "reply");
    print_value(PLAIN, reply);
    fputs(object_is_nil(reply) ? "" : "\n", stdout);
    if (same(c->verb->name, "emit") && !object_true(object_get(c->reply.result, "queued")))
        complain(0, "warning: no service handles %s", c->arguments[0]);
    if (c->options['w'])
        warn_of_delay(c);
    return 0;
}

/* As it would be typed after `svcctl emit`. */
static char *event_text(msgpack_object event)
{
    static const char *const labels[][2] = { { "event", "" },
                                             { "target", " --to " },
                                             { "name", " --name " } };
    struct text_buffer buffer;
    FILE *out = text_open(&buffer);
    for (size_t i = 0; i < COUNT(labels); i++) {
        SCOPED(memory) char *text = value_text(object_get(event, labels[i][0]));
        fprintf(out, "%s%s", *text ? labels[i][1] : "", text);
    }
    EACH_PAIR (field, object_get(event, "fields")) {
        SCOPED(memory) char *name = value_text(field->key);
        SCOPED(memory) char *value = value_text(field->val);
        fprintf(out, " %s=%s", name, value);
    }
    msgpack_object statements = object_get(event, "statements");
    SCOPED(memory) char *sql = value_text(object_at(object_at(statements, 0), 0));
    if (*sql)
        fprintf(out, " (%s%s)", sql, object_count(statements) > 1 ? "; ..." : "");
    return text_close(&buffer);
}

static void warn_missed(const struct ctl *c)
{
    uint64_t missed = object_get_uint(c->reply.result, "missed");
    if (missed)
        complain(0, "%" PRIu64 " more events are not shown", missed);
}

static int follow_events(struct ctl *c)
{
    for (msgpack_object after = OBJECT_NIL;; after = object_get(c->reply.result, "cursor")) {
        SCOPED(pack) struct pack p = {};
        pack_map(&p, nullptr);
        pack_bool(&p, "follow", true);
        pack_object(&p, "after", after);
        pack_end(&p);
        int status = call(c, "events", &p, EXIT_FAILURE);
        if (status)
            return status;
        EACH_ITEM (event, object_get(c->reply.result, "events")) {
            SCOPED(memory) char *text = event_text(*event);
            if (c->json)
                print_json(*event);
            else
                printf("[%" PRIu64 "] %s\n", object_get_uint(*event, "tick"), text);
        }
        warn_missed(c);
        if (fflush(stdout) != 0)
            return EXIT_FAILURE;
    }
}

int verb_events(struct ctl *c)
{
    int status = c->options['f'] ? follow_events(c) : call(c, "events", nullptr, EXIT_FAILURE);
    if (status)
        return status;
    msgpack_object events = object_get(c->reply.result, "events");
    struct table t = { .columns = 2 };
    table_add_titles(&t, "EVENT FOR");
    EACH_ITEM (event, c->json ? OBJECT_NIL : events) {
        SCOPED(strings) char **names = nullptr;
        EACH_ITEM (name, object_get(*event, "for"))
            arrput(names, value_text(*name));
        table_add(&t, PLAIN, false, event_text(*event));
        table_add(&t, PLAIN, false, text_join(names, " "));
    }
    table_print(&t, c->json ? 0 : SIZE_MAX);
    if (c->json)
        print_json(events);
    warn_missed(c);
    return 0;
}

int verb_dead_letters(struct ctl *c)
{
    int status = call(c, "dead-letters", nullptr, EXIT_FAILURE);
    if (status || printed_json(c))
        return status;
    struct table t = { .columns = 5 };
    table_add_titles(&t, "ID TICK UNIT EVENT ERROR");
    EACH_ITEM (letter, c->reply.result) {
        table_add_value(&t, PLAIN, object_get(*letter, "id"));
        table_add_value(&t, PLAIN, object_get(*letter, "tick"));
        table_add_value(&t, PLAIN, object_get(*letter, "service"));
        table_add(&t, PLAIN, false, event_text(*letter));
        table_add_value(&t, RED, object_get(*letter, "error"));
    }
    table_print(&t, SIZE_MAX);
    return 0;
}
