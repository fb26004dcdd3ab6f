/* Tokens. Each is a memo under its SHA-256, so the token itself is kept nowhere. */
#include <inttypes.h>
#include <sha2.h>
#include <sys/random.h>

#include "base/text.h"
#include "daemon/connection.h"
#include "daemon/players.h"

#define PREFIX "token/"
enum { TOKEN_BYTES = 24, ID_SIZE = 12 };

static char *key_of(msgpack_object token)
{
    char digest[SHA256_DIGEST_STRING_LENGTH];
    bool text = token.type == MSGPACK_OBJECT_STR && token.via.str.size;
    SHA256Data((const uint8_t *)(text ? token.via.str.ptr : ""), text ? token.via.str.size : 0,
               digest);
    return xasprintf(PREFIX "%s", digest);
}

static bool has_expired(msgpack_object grant)
{
    uint64_t expires = object_get_uint(grant, "expires");
    return expires && expires <= clock_wall_usec();
}

struct frame token_find(struct daemon *d, msgpack_object token, char **key)
{
    *key = key_of(token);
    struct frame grant = memo_get(d, *key);
    if (has_expired(grant.root))
        frame_cleanup(&grant);
    return grant;
}

static void pack_grant(struct pack *p, const char *key, msgpack_object grant)
{
    pack_object(p, "id", object_from_text(key + strlen(PREFIX), ID_SIZE));
    EACH_PAIR (pair, grant) {
        SCOPED(memory) char *name = object_text(pair->key);
        pack_object(p, name, pair->val);
    }
}

static void forget_expired(struct daemon *d)
{
    SCOPED(strings) char **keys = memo_keys(d, PREFIX);
    EACH (key, keys) {
        SCOPED(frame) struct frame grant = memo_get(d, *key);
        if (has_expired(grant.root))
            memo_put(d, *key, nullptr);
    }
}

/* A player's tokens are managed where the player is, and travel from there. */
static int check_present(struct daemon *d, msgpack_object player, struct error *err)
{
    SCOPED(memory) char *name = object_text(player);
    SCOPED(account) struct account account = name ? account_get(d, name) : (struct account){};
    return account.world
               ? error_set(err, -EREMOTE, "%s %s the world %s; do this there", name,
                           account.landed ? "has moved to" : "is on the way to", account.world)
               : 0;
}

static void add_to_account(struct request *request, const char *key)
{
    SCOPED(memory) char *name = object_text(request_get(request, "player"));
    entity_t e = object_uint(request_get(request, "entity"));
    if (!name)
        return;
    SCOPED(account) struct account account = account_get(request->daemon, name);
    strings_add(&account.tokens, key);
    account_put(request->daemon, name, &account);
    if (e)
        account_assign(request->daemon, name, e);
}

void token_adopt(struct daemon *d, const char *name, msgpack_object key, msgpack_object grant,
                 char ***keys)
{
    SCOPED(memory) char *text = object_text(key);
    SCOPED(pack) struct pack p = {};
    if (!text || strncmp(text, PREFIX, strlen(PREFIX)) != 0 ||
        strlen(text) != strlen(PREFIX) + SHA256_DIGEST_STRING_LENGTH - 1 ||
        !object_equals(object_get(grant, "role"), "player") ||
        !object_equals(object_get(grant, "player"), name))
        return;
    pack_object(&p, nullptr, grant);
    memo_put(d, text, &p);
    strings_add(keys, text);
}

static int read_grant(struct request *request, struct pack *grant, struct error *err)
{
    msgpack_object role = request_get(request, "role"), name = request_get(request, "player");
    uint64_t lifetime = 0, entity = 0;
    bool player = object_equals(role, "player");
    if (!player && !object_equals(role, "admin") && !object_equals(role, "metrics"))
        return error_invalid(err, "role must be admin, metrics or player");
    if (parameter_count(request->parameters, "lifetime", 1, INT64_MAX / 2, &lifetime, err) < 0 ||
        parameter_count(request->parameters, "entity", 1, UINT64_MAX, &entity, err) < 0 ||
        (player && player_check_name(name, err) < 0))
        return -EINVAL;
    if (!player && (entity || !object_is_nil(name)))
        return error_invalid(err, "only a player's token has a name or an entity");
    if (entity && !player_can_be(request->daemon, entity))
        return error_set(err, -ENOENT, "there is no entity %" PRIu64, entity);
    if (!entity && check_present(request->daemon, name, err) < 0)
        return -EREMOTE;
    pack_map(grant, nullptr);
    pack_object(grant, "role", role);
    pack_object(grant, "player", name);
    pack_uint(grant, "created", clock_wall_usec());
    pack_object(grant, "expires",
                lifetime ? object_from_uint(clock_wall_usec() + lifetime) : OBJECT_NIL);
    pack_end(grant);
    return 0;
}

void method_token_create(struct request *request)
{
    struct daemon *d = request->daemon;
    SCOPED(pack) struct pack grant = {};
    struct error err;
    uint8_t bytes[TOKEN_BYTES];
    char token[2 * TOKEN_BYTES + 1];
    int r = getrandom(bytes, sizeof bytes, 0) == sizeof bytes
                ? read_grant(request, &grant, &err)
                : error_errno(&err, "cannot get random bytes");
    if (r < 0) {
        request_fail(request, r == -EINVAL ? RPC_BAD_REQUEST : RPC_FAILED, "%s", err.message);
        return;
    }
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(token + 2 * i, 3, "%02x", bytes[i]);
    /* Each look at them all is paid for by many new ones. */
    if (!d->players.tokens_until_sweep--) {
        forget_expired(d);
        accounts_forget_unused(d);
        d->players.tokens_until_sweep = shlenu(d->memos.map) / 8;
    }
    SCOPED(memory) char *key = key_of(object_from_string(token));
    SCOPED(frame) struct frame made = frame_from_pack(&grant);
    memo_put(d, key, &grant);
    add_to_account(request, key);
    pack_map(&request->result, nullptr);
    pack_text(&request->result, "token", token);
    pack_grant(&request->result, key, made.root);
    pack_end(&request->result);
    request_reply_when_saved(request, false);
}

void method_token_list(struct request *request)
{
    SCOPED(strings) char **keys = memo_keys(request->daemon, PREFIX);
    pack_array(&request->result, nullptr);
    EACH (key, keys) {
        SCOPED(frame) struct frame grant = memo_get(request->daemon, *key);
        if (has_expired(grant.root))
            continue;
        pack_map(&request->result, nullptr);
        pack_grant(&request->result, *key, grant.root);
        pack_end(&request->result);
    }
    pack_end(&request->result);
    request_reply(request);
}

void method_token_check(struct request *request)
{
    SCOPED(memory) char *key = nullptr;
    SCOPED(frame)
    struct frame grant = token_find(request->daemon, request_get(request, "token"), &key);
    pack_map(&request->result, nullptr);
    pack_object(&request->result, "role", object_get(grant.root, "role"));
    pack_end(&request->result);
    request_reply(request);
}

/* It works while saves fail, since a stolen token cannot wait for a disk. */
void method_token_revoke(struct request *request)
{
    struct daemon *d = request->daemon;
    msgpack_object token = request_get(request, "token");
    SCOPED(memory) char *player = object_text(request_get(request, "player"));
    SCOPED(memory) char *whole = key_of(token);
    SCOPED(strings) char **keys = memo_keys(d, PREFIX);
    struct error err = { "no token matches; svcctl token list shows them" };
    uint64_t count = 0;
    EACH (key, keys) {
        SCOPED(frame) struct frame grant = memo_get(d, *key);
        SCOPED(memory) char *id = xstrndup(*key + strlen(PREFIX), ID_SIZE);
        msgpack_object name = object_get(grant.root, "player");
        if (!same(*key, whole) && !object_equals(token, id) &&
            !(player && object_equals(name, player)))
            continue;
        if (check_present(d, name, &err) < 0)
            break;
        memo_put(d, *key, nullptr);
        sessions_revoke(d, *key);
        count++;
    }
    if (!count) {
        request_fail(request, RPC_FAILED, "%s", err.message);
        return;
    }
    pack_map(&request->result, nullptr);
    pack_uint(&request->result, "revoked", count);
    request_reply_saved_or_not(request, false);
}
