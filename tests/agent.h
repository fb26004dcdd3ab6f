/* A paused world, at one tick a second, with the module `agent`. */
#pragma once

#include "suite.h"

/* `more` continues the [Service] section. */
static inline int agent_start(const char *more)
{
    must("cat \"$SOURCE/tests/modules/events.schema\" >w/events.schema");
    put("w/world.conf", "[World]\nTickRate=1\n");
    put_unit("agent", "agent",
             xasprintf("Writes=Notes\nAutoStart=yes\nRestartSec=0\nWatchdogSec=20s\n%s", more));
    return world_start("--paused");
}

/* Returns the id or the truth that the agent replies with. */
#define DO(format, ...) number_in(ctl("call Do op=" format __VA_OPT__(, ) __VA_ARGS__), "reply")
#define ASSERT_NOTES(expected) \
    ck_assert_str_eq(json_string_value(query("SELECT text FROM Notes")), expected)

static inline long spawn_spot(void)
{
    return strtol(must("svcctl spawn Spot"), nullptr, 10);
}
