/* Verbs about the gateway's tokens. */
#include "base/parse.h"
#include "ctl.h"

static int create(struct ctl *c, const char *role, const char *expires)
{
    SCOPED(pack) struct pack p = {};
    struct error err;
    uint64_t entity = 0, lifetime = USEC_INFINITY;
    if (c->options['t'] && parse_unsigned(c->options['t'], 1, UINT64_MAX, &entity, &err) < 0)
        return complain_usage(c, "--to: %s", err.message);
    if (expires && parse_duration(expires, &lifetime, &err) < 0)
        return complain_usage(c, "--expires: %s", err.message);
    pack_map(&p, nullptr);
    pack_text(&p, "role", role);
    pack_text(&p, "player", c->options['P']);
    if (entity)
        pack_uint(&p, "entity", entity);
    if (lifetime != USEC_INFINITY)
        pack_uint(&p, "lifetime", lifetime);
    pack_end(&p);
    return call(c, "token-create", &p, EXIT_FAILURE);
}

static int token_create(struct ctl *c)
{
    if (!!c->options['A'] + !!c->options['M'] + !!c->options['P'] != 1)
        return complain_usage(c, "give one of --admin, --metrics and --player NAME");
    int status = create(c,
                        c->options['A']   ? "admin"
                        : c->options['M'] ? "metrics"
                                          : "player",
                        c->options['E']);
    if (!status && !printed_json(c)) {
        print_value(PLAIN, object_get(c->reply.result, "token"));
        putchar('\n');
    }
    return status;
}

static char *date_text(msgpack_object usec)
{
    char text[32] = "never";
    struct tm local;
    time_t seconds = (time_t)(object_uint(usec) / USEC_PER_SEC);
    if (seconds && localtime_r(&seconds, &local))
        strftime(text, sizeof text, "%F %R", &local);
    return xstrdup(text);
}

static int token_list(struct ctl *c)
{
    int status = call(c, "token-list", nullptr, EXIT_FAILURE);
    if (status || printed_json(c))
        return status;
    struct table t = { .columns = 5 };
    table_add_titles(&t, "ID ROLE CREATED EXPIRES PLAYER");
    EACH_ITEM (token, c->reply.result) {
        table_add_value(&t, PLAIN, object_get(*token, "id"));
        table_add_value(&t, PLAIN, object_get(*token, "role"));
        table_add(&t, PLAIN, false, date_text(object_get(*token, "created")));
        table_add(&t, PLAIN, false, date_text(object_get(*token, "expires")));
        table_add_value(&t, PLAIN, object_get(*token, "player"));
    }
    table_print(&t, SIZE_MAX);
    return 0;
}

static int token_revoke(struct ctl *c)
{
    SCOPED(pack) struct pack p = {};
    if (c->count < 2 && !c->options['P'])
        return complain_usage(c, "give the token, its id, or --player NAME");
    pack_map(&p, nullptr);
    pack_text(&p, "token", c->count > 1 ? c->arguments[1] : nullptr);
    pack_text(&p, "player", c->options['P']);
    pack_end(&p);
    int status = call(c, "token-revoke", &p, EXIT_FAILURE);
    if (!status)
        printed_json(c);
    return status;
}

int verb_token(struct ctl *c)
{
    if (same(c->arguments[0], "revoke"))
        return token_revoke(c);
    if (c->count == 1 && same(c->arguments[0], "create"))
        return token_create(c);
    if (c->count == 1 && same(c->arguments[0], "list"))
        return token_list(c);
    return complain_usage(c, "say create, list or revoke; only revoke takes a token");
}

int verb_dashboard(struct ctl *c)
{
    SCOPED(memory) char *address = nullptr;
    int status = call(c, "list", nullptr, EXIT_FAILURE);
    EACH_ITEM (unit, status ? OBJECT_NIL : c->reply.result) {
        SCOPED(memory) char *said = object_text(object_get(*unit, "status"));
        if (!address && said && text_after(said, GATEWAY_STATUS "http"))
            address = xstrdup(text_after(said, GATEWAY_STATUS));
    }
    if (!status && !address)
        return complain(EXIT_FAILURE, "no gateway is running; try svcctl start gateway, and see "
                                      "worldd-gateway(8) for its unit");
    if (status || (status = create(c, "admin", c->options['E'] ? c->options['E'] : "1d")))
        return status;
    SCOPED(memory) char *token = object_text(object_get(c->reply.result, "token"));
    SCOPED(memory) char *link = xasprintf("%s#token=%s", address, token);
    SCOPED(pack) struct pack p = {};
    pack_map(&p, nullptr);
    pack_text(&p, "url", link);
    pack_text(&p, "address", address);
    pack_text(&p, "token", token);
    pack_end(&p);
    if (c->json) {
        print_packed_json(&p);
    } else {
        print_line(link);
    }
    return 0;
}
