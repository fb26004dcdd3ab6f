/* Players whose entities move. Their tokens go with them, and the world that they left tells them
 * where to connect once the other has saved their arrival. */
#include "base/text.h"
#include "daemon/connection.h"
#include "daemon/peers.h"
#include "daemon/players.h"

bool passport_pack(struct daemon *d, entity_t e, struct pack *p)
{
    SCOPED(memory) char *name = d->memos.map ? account_of(d, e) : nullptr;
    if (!name && !player_connection(d, e))
        return false;
    SCOPED(account) struct account account = name ? account_get(d, name) : (struct account){};
    pack_map(p, "player");
    pack_text(p, "name", name);
    pack_map(p, "tokens");
    EACH (key, account.tokens) {
        SCOPED(frame) struct frame grant = memo_get(d, *key);
        pack_object(p, *key, grant.root);
    }
    pack_end(p);
    pack_end(p);
    return true;
}

int passport_check(struct daemon *d, msgpack_object papers, struct error *err)
{
    msgpack_object given = object_get(papers, "name");
    if (object_is_nil(given))
        return 0;
    if (player_check_name(given, err) < 0)
        return -EINVAL;
    SCOPED(memory) char *name = object_text(given);
    SCOPED(account) struct account account = account_get(d, name);
    return !account.world && account.entity && world_alive(&d->world, account.entity)
               ? error_invalid(err, "it has a player named %s already", name)
               : 0;
}

static void leave(struct daemon *d, const struct traveller *t)
{
    SCOPED(memory) char *name = account_of(d, t->entity);
    struct connection *c = player_connection(d, t->entity);
    if (c)
        c->travelling = true;
    if (!name)
        return;
    SCOPED(account) struct account account = account_get(d, name);
    xreplace(&account.world, t->peer->name);
    account_put(d, name, &account);
}

static void point_the_way(struct daemon *d, const struct traveller *t)
{
    SCOPED(memory) char *name = account_of(d, t->entity);
    struct connection *c = player_connection(d, t->entity);
    if (c && c->travelling)
        session_close(c, CLOSE_MOVED, t->peer->address ? t->peer->address : "");
    SCOPED(account) struct account account = name ? account_get(d, name) : (struct account){};
    if (!account.world || !same(account.world, t->peer->name))
        return;
    account.landed = true;
    account_put(d, name, &account);
}

/* Tokens that were revoked while it was away must not work again here. */
static void settle_in(struct daemon *d, const struct traveller *t)
{
    msgpack_object papers = object_get(t->papers, "player");
    SCOPED(memory) char *name = object_text(object_get(papers, "name"));
    if (!name)
        return;
    SCOPED(account) struct account account = account_get(d, name);
    EACH (key, account.world ? account.tokens : nullptr)
        memo_put(d, *key, nullptr);
    EACH_PAIR (token, object_get(papers, "tokens"))
        token_adopt(d, name, token->key, token->val, &account.tokens);
    account_put(d, name, &account);
    account_assign(d, name, t->entity);
}

void passport_stamp(struct daemon *d, const struct traveller *t)
{
    struct connection *c =
        t->news == RETURNS ? player_connection(d, object_get_uint(t->papers, "entity")) : nullptr;
    if (c && c->travelling)
        session_close(c, CLOSE_GONE, "the player's entity has come back; log in again");
    if (t->news == LEAVES)
        leave(d, t);
    else if (t->news == HAS_LANDED)
        point_the_way(d, t);
    else
        settle_in(d, t);
}
