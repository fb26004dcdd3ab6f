/* Sessions that are bound to an entity, and the tokens that admit them. Loop thread only. */
#pragma once

#include "daemon/post.h"

/* tokens.c: what a token grants, which is nil if it is not valid. The caller frees *key. */
struct frame token_find(struct daemon *d, msgpack_object token, char **key);

/* players.c */
int player_check_name(msgpack_object name, struct error *err) MUST_CHECK;
/* Makes an entity that of the tokens with this name. */
int player_assign(struct daemon *d, msgpack_object name, entity_t e, struct error *err) MUST_CHECK;
/* Goes on with a login whose PlayerLogin has been answered. */
void players_take_answer(struct request *request, msgpack_object answer);
/* Passes a visible event on. */
void players_tell(struct daemon *d, const struct record *record);
