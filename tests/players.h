/* The world of modules/host.lua, for the tests of subscriptions and the gateway. */
#pragma once

#include "client.h"
#include "suite.h"

/* For copy_from. Places are whole numbers in these tests. */
#define POSITIONS \
    "SELECT entity, 'Position', json_object('x', CAST(x AS INT), 'y', CAST(y AS INT)) FROM " \
    "Position"
#define HEALTHS "SELECT entity, 'Health', json_object('hp', hp) FROM Health"

/* `gateway` continues that unit's [Config]; with null there is none. */
static inline int start_host(const char *gateway, const char *options)
{
    must("cd \"$SOURCE/tests/modules\" && cat players.schema >\"$OLDPWD/w/players.schema\" && "
         "cat host.lua >\"$OLDPWD/w/host.lua\"");
    put("w/host.service",
        "[Service]\nModule=host.lua\nAutoStart=yes\nWrites=Position Health Purse Secret\n");
    if (gateway)
        put("w/gateway.service",
            "[Service]\nExecStart=worldd-gateway\nType=notify\nAutoStart=yes\n[Config]\n%s\n",
            gateway);
    return world_start("%s", options);
}

static inline void await_copy(struct client *c, const json_t *copy, const char *sql)
{
    json_auto_t *expected = copy_from(sql);
    usec_t started = clock_usec();
    WAIT_UNTIL(client_pump(c) &&
               (json_equal(copy, expected) || clock_usec() - started > 30 * USEC_PER_SEC));
    ck_assert_msg(json_equal(copy, expected), "for %s\nit has %.700s\nand not %.700s", sql,
                  json_dumps(copy, JSON_SORT_KEYS), json_dumps(expected, JSON_SORT_KEYS));
}
