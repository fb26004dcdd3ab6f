/* What the daemon remembers of each player who has tokens. */
#include <inttypes.h>

#include "base/text.h"
#include "daemon/players.h"

#define ACCOUNT "player/"

static char *key_of_owner(entity_t e)
{
    return xasprintf(MEMO_OWNER "%" PRIu64, e);
}

void account_cleanup(struct account *account)
{
    strings_free(account->tokens);
    free(account->world);
}

struct account account_get(struct daemon *d, const char *name)
{
    SCOPED(memory) char *key = xasprintf(ACCOUNT "%s", name);
    SCOPED(frame) struct frame memo = memo_get(d, key);
    struct account account = { .entity = object_get_uint(memo.root, "entity"),
                               .world = object_text(object_get(memo.root, "world")),
                               .landed = object_true(object_get(memo.root, "landed")) };
    EACH_ITEM (item, object_get(memo.root, "tokens")) {
        SCOPED(memory) char *token = object_text(*item);
        if (token && memo_bytes(d, token))
            arrput(account.tokens, TAKE(token));
    }
    return account;
}

char *account_of(struct daemon *d, entity_t e)
{
    SCOPED(memory) char *key = key_of_owner(e);
    SCOPED(frame) struct frame memo = memo_get(d, key);
    return object_text(memo.root);
}

void account_put(struct daemon *d, const char *name, const struct account *account)
{
    SCOPED(account) struct account before = account_get(d, name);
    SCOPED(memory) char *key = xasprintf(ACCOUNT "%s", name);
    SCOPED(memory) char *old = key_of_owner(before.entity);
    SCOPED(memory) char *old_owner = account_of(d, before.entity);
    SCOPED(memory) char *new = key_of_owner(account->entity);
    SCOPED(pack) struct pack p = {};
    if (old_owner && same(old_owner, name))
        memo_put(d, old, nullptr);
    pack_text(&p, nullptr, name);
    if (account->entity)
        memo_put(d, new, &p);
    ARRAY_CLEAR(p.data);
    pack_map(&p, nullptr);
    pack_uint(&p, "entity", account->entity);
    pack_strings(&p, "tokens", account->tokens);
    pack_text(&p, "world", account->world);
    pack_bool(&p, "landed", account->landed);
    pack_end(&p);
    memo_put(d, key, &p);
}

void account_assign(struct daemon *d, const char *name, entity_t e)
{
    SCOPED(account) struct account account = account_get(d, name);
    account.entity = e;
    xreplace(&account.world, nullptr);
    account.landed = false;
    account_put(d, name, &account);
}

void accounts_release(struct daemon *d, const char *world)
{
    SCOPED(strings) char **keys = memo_keys(d, ACCOUNT);
    EACH (key, keys) {
        SCOPED(account) struct account account = account_get(d, *key + strlen(ACCOUNT));
        if (world ? !account.world || !same(account.world, world) : account.world != nullptr)
            continue;
        /* They may have been revoked there. */
        EACH (token, world ? account.tokens : nullptr)
            memo_put(d, *token, nullptr);
        account_assign(d, *key + strlen(ACCOUNT), 0);
    }
}

void accounts_forget_unused(struct daemon *d)
{
    SCOPED(strings) char **keys = memo_keys(d, ACCOUNT);
    EACH (key, keys) {
        SCOPED(account) struct account account = account_get(d, *key + strlen(ACCOUNT));
        if (account.tokens || account.world || player_can_be(d, account.entity))
            continue;
        account_assign(d, *key + strlen(ACCOUNT), 0);
        memo_put(d, *key, nullptr);
    }
}
