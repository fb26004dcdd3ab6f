/* Verbs about the world's clock and its entities. */
#include <inttypes.h>

#include "base/parse.h"
#include "ctl.h"
#include "schema/schema.h"

int verb_clock(struct ctl *c)
{
    SCOPED(pack) struct pack p = {};
    struct error err;
    uint64_t count;
    if (c->count) {
        if (parse_unsigned(c->arguments[0], 0, UINT64_MAX, &count, &err) < 0)
            return complain_usage(c, "%s", err.message);
        pack_map(&p, nullptr);
        pack_uint(&p, "count", count);
        pack_end(&p);
    }
    int status = call(c, c->verb->name, &p, EXIT_FAILURE);
    if (!status && !printed_json(c))
        printf("tick %" PRIu64 "\n", object_get_uint(c->reply.result, "tick"));
    return status;
}

int verb_shutdown(struct ctl *c)
{
    struct error closed;
    int status = verb_clock(c);
    /* The connection closes as the daemon exits. */
    while (!status && inbox_receive(&c->client.inbox, c->client.fd, &c->reply.frame, &closed) >= 0)
        continue;
    return status;
}

static int pack_entity(const struct ctl *c, const char *text, bool or_world, struct pack *p,
                       const char *key)
{
    struct error err;
    uint64_t id;
    if (or_world && same_nocase(text, "world"))
        pack_text(p, key, "world");
    else if (parse_unsigned(text, 0, UINT64_MAX, &id, &err) < 0)
        return complain_usage(c, "\"%.80s\" is not an entity's id%s", text,
                              or_world ? "; for resources, use \"world\"" : "");
    else
        pack_uint(p, key, id);
    return 0;
}

/* Values go as text, which the daemon reads by each field's type. */
static int pack_components(const struct ctl *c, int first, struct pack *p)
{
    pack_map(p, "components");
    for (int i = first; i < c->count; i++) {
        SCOPED(memory) char *component = xstrdup(c->arguments[i]);
        char *value = strchr(component, '=');
        if (value)
            *value++ = 0;
        char *field = strchr(component, '.');
        if (field)
            *field++ = 0;
        if (!field != !value)
            return complain_usage(c, "\"%.80s\" is not Component.field=value or Component",
                                  c->arguments[i]);
        pack_map(p, component);
        if (field)
            pack_text(p, field, value);
        pack_end(p);
    }
    pack_end(p);
    return 0;
}

/* Closes the parameters and calls the verb's method, unless `status` is already a failure. */
static int finish_call(struct ctl *c, struct pack *p, int status)
{
    if (status)
        return status;
    pack_key(c, p);
    pack_end(p);
    status = call(c, c->verb->name, p, EXIT_FAILURE);
    if (!status)
        printed_json(c);
    return status;
}

int verb_spawn(struct ctl *c)
{
    SCOPED(pack) struct pack p = {};
    struct error err;
    uint64_t count = 1;
    if (c->options['c'] &&
        parse_unsigned(c->options['c'], 1, (1 << 24) - BLOCK_ROWS, &count, &err) < 0)
        return complain_usage(c, "--count: %s", err.message);
    pack_map(&p, nullptr);
    pack_text(&p, "prefab", c->options['p']);
    pack_uint(&p, "count", count);
    int status = finish_call(c, &p, pack_components(c, 0, &p));
    EACH_ITEM (id, status || c->json ? OBJECT_NIL : object_get(c->reply.result, "entities"))
        printf("%" PRIu64 "\n", object_uint(*id));
    return status;
}

int verb_get(struct ctl *c)
{
    SCOPED(pack) struct pack p = {};
    pack_map(&p, nullptr);
    int status = finish_call(c, &p, pack_entity(c, c->arguments[0], true, &p, "entity"));
    if (status || c->json)
        return status;
    struct table t = { .columns = 2 };
    EACH_PAIR (component, c->reply.result) {
        SCOPED(memory) char *name = value_text(component->key);
        if (!object_count(component->val)) {
            table_add(&t, BOLD, false, xstrdup(name));
            table_add(&t, PLAIN, false, xstrdup(""));
        }
        EACH_PAIR (field, component->val) {
            SCOPED(memory) char *field_name = value_text(field->key);
            table_add(&t, BOLD, false, xasprintf("%s.%s", name, field_name));
            table_add(&t, PLAIN, false, value_text(field->val));
        }
    }
    table_print(&t, SIZE_MAX);
    return 0;
}

int verb_set(struct ctl *c)
{
    SCOPED(pack) struct pack p = {};
    pack_map(&p, nullptr);
    int status = pack_entity(c, c->arguments[0], true, &p, "entity");
    return finish_call(c, &p, status ? status : pack_components(c, 1, &p));
}

int verb_remove(struct ctl *c)
{
    SCOPED(pack) struct pack p = {};
    pack_map(&p, nullptr);
    pack_array(&p, "components");
    for (int i = 1; i < c->count; i++)
        pack_text(&p, nullptr, c->arguments[i]);
    pack_end(&p);
    return finish_call(c, &p, pack_entity(c, c->arguments[0], false, &p, "entity"));
}

int pack_ids(struct ctl *c, const char *key, struct pack *p)
{
    int status = 0;
    pack_array(p, key);
    for (int i = 0; !status && i < c->count; i++)
        status = pack_entity(c, c->arguments[i], false, p, nullptr);
    pack_end(p);
    return status;
}

int verb_with_ids(struct ctl *c)
{
    SCOPED(pack) struct pack p = {};
    pack_map(&p, nullptr);
    return finish_call(c, &p,
                       pack_ids(c, same(c->verb->name, "despawn") ? "entities" : "letters", &p));
}

int verb_schema(struct ctl *c)
{
    int status = call(c, "schema", nullptr, EXIT_FAILURE);
    if (status || printed_json(c))
        return status;
    msgpack_object text = object_get(c->reply.result, "text");
    SCOPED(memory) char *safe = text_printable(text.via.str.ptr, text.via.str.size, "\n");
    fputs(safe, stdout);
    return 0;
}

int verb_hash(struct ctl *c)
{
    int status = call(c, "hash", nullptr, EXIT_FAILURE);
    if (status || printed_json(c))
        return status;
    print_value(PLAIN, object_get(c->reply.result, "hash"));
    printf("  tick %" PRIu64 "\n", object_get_uint(c->reply.result, "tick"));
    return 0;
}
