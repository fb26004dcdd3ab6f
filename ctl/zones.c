/* Verbs about other worlds. */
#include <inttypes.h>

#include "ctl.h"

void warn_of_delay(const struct ctl *c)
{
    SCOPED(memory) char *why = value_text(object_get(c->reply.result, "waiting"));
    if (*why)
        complain(0, "it is saved, and waits in the backlog: %s", why);
    else if (!object_count(object_get(c->reply.result, "worlds")))
        complain(0, "warning: this world has met no other yet, so none gets it");
}

int verb_send(struct ctl *c)
{
    SCOPED(pack) struct pack p = {};
    if (!c->options['t'])
        return complain_usage(c, "name the world with --to");
    pack_map(&p, nullptr);
    pack_text(&p, "world", c->options['t']);
    int status = pack_ids(c, "entities", &p);
    pack_key(c, &p);
    pack_end(&p);
    if (!status && !(status = call(c, "send", &p, EXIT_FAILURE)) && !printed_json(c))
        warn_of_delay(c);
    return status;
}

int verb_forget(struct ctl *c)
{
    SCOPED(pack) struct pack p = {};
    pack_map(&p, nullptr);
    pack_text(&p, "world", c->arguments[0]);
    pack_bool(&p, "force", c->options['O']);
    pack_end(&p);
    int status = call(c, "forget", &p, EXIT_FAILURE);
    if (!status && !printed_json(c))
        printf("Events and groups taken back: %" PRIu64 "\n",
               object_get_uint(c->reply.result, "returned"));
    return status;
}
