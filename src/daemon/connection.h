/* Whoever sends requests: a client of the socket, or a session, whose messages a gateway carries
 * over its own connection. Loop thread only. */
#pragma once

#include "daemon/request.h"

struct connection {
    struct daemon *daemon;
    struct connection
        *carrier; /* The socket that its messages pass through, which may be itself. */
    enum standing standing;
    struct inbox inbox;
    struct request *next; /* Parsed, and waiting for its moment. */
    struct request **open;
    size_t holds, queries;
    bool drained, ended, closed;
    struct subscription **subscriptions;
    uint64_t subscriptions_made;

    /* For a socket. */
    uv_pipe_t *pipe;
    struct pack outbox;
    bool reading, ours;
    struct {
        uint64_t key;
        struct connection *value;
    } *sessions;
    struct frame rules; /* The parameters of `carry`. */
    struct feed {
        struct subscription **all; /* Its own and its sessions'. */
        size_t cursor;
        usec_t due, next_due; /* Of this sweep over them, and of the next. */
        usec_t stalled_since;
        size_t stalled_size;
    } feed;

    /* For a session. */
    uint64_t number;
    bool held; /* Its gateway has too much for it already. */
    bool stirred, tried_login;
    bool travelling; /* Its entity is on the way to another world. */
    char *token; /* The key of its memo, or null. */
    usec_t expires; /* On the wall clock, or 0. */
    char *name;
    entity_t player;
};

static inline bool is_session(const struct connection *c)
{
    return c->carrier != c;
}

/* server.c */
struct connection *connection_new(struct daemon *d, struct connection *carrier) NEVER_NULL;
/* Sends one message, which stays the caller's. */
void connection_send(struct connection *c, const struct pack *message);
/* For a socket. One that has only finished sending has not, and still gets its replies. */
bool connection_hung_up(struct connection *c);
size_t connection_unsent(const struct connection *c);
/* Writes what the socket will take now. */
void connection_flush(struct connection *c);
/* Calls off all that it has under way. Its memory lasts until the pump ends. */
void connection_close(struct connection *c);

/* requests.c */
/* Handles those of its requests that may run now. Returns whether there were any. */
bool connection_serve(struct connection *c, bool between_ticks);
/* Calls off those that can be. */
void requests_cancel(struct request *const *requests);
/* The same for a connection that is closing; the rest go on without it. */
void requests_abandon(struct connection *c);

/* sessions.c */
void session_wrap(const struct connection *c, const struct pack *message);
/* Tells the gateway why, which ends the session, and what its client should make of it. */
void session_close(struct connection *c, int code, const char *reason);
void session_admit(struct connection *c, enum standing standing);
void session_forget(struct connection *c);
/* Ends those with this token, which may be null, and those whose tokens have expired. */
void sessions_revoke(struct daemon *d, const char *token);
void sessions_tell_players(struct daemon *d, const struct pack *message);

/* players.c */
void players_leave(struct connection *c);

/* subscriptions.c */
void subscriptions_end(struct connection *c);
