/* RPC requests and the table of methods. Loop thread only.
 *
 * A handler must end its request exactly once, now or later, with request_reply or a variant. */
#pragma once

#include "daemon/service.h"
#include "rpc/rpc.h"

/* Each may do what those after it may, but for logging in. */
enum standing { STANDING_SOCKET, STANDING_ADMIN, STANDING_PLAYER, STANDING_NONE };
enum session_verb { SESSION_OPEN, SESSION_DATA, SESSION_HOLD, SESSION_CLOSE };
enum { UPDATE_RATE_MAX = 1000 };

struct method {
    const char *name;
    void (*handle)(struct request *request);
    const char *parameters; /* The names that it takes, each between spaces. */
    enum {
        ANY_TIME,
        BETWEEN_TICKS,
        READS_WORLD, /* Between ticks, or while a turn is stuck. */
        CHANGES_WORLD, /* Between ticks, and not while saves fail. */
    } when;
    int variant; /* For handlers that serve several methods. */
    enum standing needs;
};

struct request {
    struct daemon *daemon;
    struct connection *connection; /* Null once the client has gone. */
    const struct method *method;
    struct frame frame;
    msgpack_object id, parameters;
    bool notification, internal, keyed;
    entity_t player; /* Who sent it, or 0. */
    bool untrusted; /* Its errors must tell nothing of the server. */
    struct key_hash key;
    size_t place; /* Among its connection's open requests. */
    struct pack result;

    void (*on_hangup)(struct request *request);
    bool holds_connection;

    struct query {
        struct store_job job;
        struct request *request;
    } *query;
    struct service **services;
    void (*with_units)(struct request *request);
    size_t jobs_left;
    char **errors;
    const char *error_code; /* For request_fail_when_saved, in place of RPC_FAILED. */
};

/* Null if there is none, with a message unless `err` is null. */
const struct method *method_find(msgpack_object name, struct error *err);
/* Turns the request's parameters into a map whose keys the method knows. */
int method_check(const struct method *method, msgpack_object *parameters, struct error *err)
    MUST_CHECK;

/* Sends request->result, or an empty map, and frees the request. */
void request_reply(struct request *request);
void request_fail(struct request *request, const char *code, const char *format, ...) PRINTF(3, 4);
/* Replies once a save holds the changes; see saver_wait. */
void request_reply_when_saved(struct request *request, bool ticks);
/* Fails once a save holds the part that was done. */
void request_fail_when_saved(struct request *request, bool ticks, const char *format, ...)
    PRINTF(3, 4);
/* As request_reply_when_saved, for what must work on a failing disk: the reply then gets "unsaved"
 * with the reason. request->result must be an open map. */
void request_reply_saved_or_not(struct request *request, bool ticks);
/* Why saves fail, as far as its sender may know. */
const char *request_save_failure(const struct request *request);
/* Makes the client's later requests wait, until the release or the reply. */
void request_hold(struct request *request);
void request_release(struct request *request);

/* Gives a unit command on a service's behalf. A failure goes to the log. */
void request_internally(struct daemon *d, msgpack_object method, const char *unit);

static inline msgpack_object request_get(const struct request *request, const char *name)
{
    return object_get(request->parameters, name);
}

/* Reads a whole number, if the parameter was given. */
int parameter_count(msgpack_object parameters, const char *name, uint64_t least, uint64_t most,
                    uint64_t *value, struct error *err) MUST_CHECK;
/* Fills a job from the parameters of `sql` or `hash`. */
int parameters_to_job(const struct method *method, msgpack_object parameters, struct store_job *job,
                      struct error *err) MUST_CHECK;

/* keys.c. The first returns true if it has taken the request over, as a repeat or a mistake. The
 * others say what became of one that it has not: it is a call that waits for its handler; it has
 * changed the world, and has its result or this failure; or it has changed nothing. */
bool keys_intercept(struct request *request);
void keys_note_call(struct request *request, uint64_t sequence);
void keys_note_answer(struct request *request, const char *failure);
void keys_note_refusal(struct request *request, const char *why);

/* import.c */
void method_import(struct request *request);

/* calls.c, methods_events.c, methods_letters.c */
void method_emit(struct request *request);
void method_events(struct request *request);
void method_dead_letters(struct request *request);
void method_take_letters(struct request *request);

/* methods_units.c */
void method_command(struct request *request);
void method_show(struct request *request);
void method_daemon_reload(struct request *request);
void method_logs(struct request *request);
/* One unit of a command is settled; and all of them are. */
void command_job_done(struct request *request, struct service *s, const char *error);
void command_finish(struct request *request);
void logs_wake_readers(struct daemon *d);
/* Fills request->services from the parameter "units" or "unit", loading units that are new, and
 * then calls `then`. An unknown unit fails the request. */
void request_find_units(struct request *request, void (*then)(struct request *request));

/* methods_status.c */
void method_status(struct request *request);
void method_list(struct request *request);
void status_pack_unit(struct daemon *d, struct service *s, bool detailed, struct pack *p);

/* methods_entities.c */
/* Adds a map of its components, with their `hidden` fields or without. */
void entity_pack(const struct world *w, entity_t e, bool hidden, struct pack *p, const char *key);
void method_spawn(struct request *request);
void method_get(struct request *request);
void method_set(struct request *request);
void method_remove(struct request *request);
void method_despawn(struct request *request);
void method_schema(struct request *request);

/* methods_world.c */
void method_pause(struct request *request);
void method_resume(struct request *request);
void method_step(struct request *request);
void method_save(struct request *request);
void method_read_save(struct request *request);
void method_shutdown(struct request *request);

/* sessions.c, players.c, tokens.c, subscriptions.c */
void method_carry(struct request *request);
void method_session(struct request *request);
void method_login(struct request *request);
void method_token_create(struct request *request);
void method_token_list(struct request *request);
void method_token_check(struct request *request);
void method_token_revoke(struct request *request);
void method_subscribe(struct request *request);
void method_unsubscribe(struct request *request);

/* departures.c, exchange.c, methods_zones.c */
void method_send(struct request *request);
void method_forget(struct request *request);
void method_join(struct request *request);
void method_deliver(struct request *request);
