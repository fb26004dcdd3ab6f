/* Sessions that are bound to an entity, and the tokens that admit them. Loop thread only. */
#pragma once

#include "daemon/post.h"

/* tokens.c: what a token grants, which is nil if it is not valid. The caller frees *key. */
struct frame token_find(struct daemon *d, msgpack_object token, char **key);

/* Takes over a player's token from another world, and adds its key to the list. */
void token_adopt(struct daemon *d, const char *name, msgpack_object key, msgpack_object grant,
                 char ***keys);

/* accounts.c */
struct account {
    entity_t entity; /* The one that it had, if it is away. */
    char **tokens; /* The keys of their memos. */
    char *world; /* Where it has gone, or null. */
    bool landed; /* That world has saved its arrival. */
};

void account_cleanup(struct account *account);
struct account account_get(struct daemon *d, const char *name);
void account_put(struct daemon *d, const char *name, const struct account *account);
/* The name that has this entity, or null. The caller frees it. */
char *account_of(struct daemon *d, entity_t e);
void account_assign(struct daemon *d, const char *name, entity_t e);
/* Those that are in a world, or with null here, are left with no entity, and the first with no
 * tokens. */
void accounts_release(struct daemon *d, const char *world);
/* Those with no token and no entity, here or elsewhere. */
void accounts_forget_unused(struct daemon *d);

/* players.c */
int player_check_name(msgpack_object name, struct error *err) MUST_CHECK;
bool player_can_be(const struct daemon *d, entity_t e);
/* Null if nobody is logged in as the entity. */
struct connection *player_connection(struct daemon *d, entity_t e);
/* Ends the sessions whose entities are gone. */
void players_drop_dead(struct daemon *d);
/* Where players connect to this world, or null. The caller frees it. */
char *players_address(const struct daemon *d);
bool players_address_valid(const char *address);
/* Goes on with a login whose PlayerLogin has been answered. */
void players_take_answer(struct request *request, msgpack_object answer);
/* Passes a visible event on. */
void players_tell(struct daemon *d, const struct record *record);
