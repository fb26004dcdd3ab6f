/* The table of RPC methods, and what their handlers share. worldd-rpc(7) documents each. */
#include <inttypes.h>

#include "base/text.h"
#include "daemon/request.h"

static const struct method methods[] = {
    { "session-data", method_session, " session data ", ANY_TIME, SESSION_DATA, STANDING_SOCKET },
    { "status", method_status, " unit ", ANY_TIME, 0, STANDING_ADMIN },
    { "list", method_list, " ", ANY_TIME, 0, STANDING_ADMIN },
    { "show", method_show, " unit ", ANY_TIME, 0, STANDING_ADMIN },
    { "logs", method_logs, " units after lines wait ", ANY_TIME, 0, STANDING_ADMIN },
    { "start", method_command, " units ", ANY_TIME, VERB_START, STANDING_ADMIN },
    { "stop", method_command, " units ", ANY_TIME, VERB_STOP, STANDING_ADMIN },
    { "restart", method_command, " units ", ANY_TIME, VERB_RESTART, STANDING_ADMIN },
    { "reload", method_command, " units ", ANY_TIME, VERB_RELOAD, STANDING_ADMIN },
    { "fail", method_command, " units message ", ANY_TIME, VERB_FAIL, STANDING_ADMIN },
    { "reset-failed", method_command, " units ", ANY_TIME, VERB_RESET_FAILED, STANDING_ADMIN },
    { "daemon-reload", method_daemon_reload, " ", ANY_TIME, 0, STANDING_ADMIN },
    { "migrate", method_daemon_reload, " allow_loss ", ANY_TIME, 0, STANDING_ADMIN },
    { "pause", method_pause, " ", BETWEEN_TICKS, 0, STANDING_ADMIN },
    { "resume", method_resume, " ", BETWEEN_TICKS, 0, STANDING_ADMIN },
    { "step", method_step, " count ", CHANGES_WORLD, 0, STANDING_ADMIN },
    { "spawn", method_spawn, " prefab count components key ", CHANGES_WORLD, 0, STANDING_ADMIN },
    { "get", method_get, " entity ", READS_WORLD, 0, STANDING_ADMIN },
    { "set", method_set, " entity components key ", CHANGES_WORLD, 0, STANDING_ADMIN },
    { "remove", method_remove, " entity components key ", CHANGES_WORLD, 0, STANDING_ADMIN },
    { "despawn", method_despawn, " entities key ", CHANGES_WORLD, 0, STANDING_ADMIN },
    { "emit", method_emit, " event target name fields world key ", CHANGES_WORLD, false,
      STANDING_PLAYER },
    { "call", method_emit, " event target name fields key ", CHANGES_WORLD, true, STANDING_PLAYER },
    { "events", method_events, " follow after ", READS_WORLD, 0, STANDING_ADMIN },
    { "dead-letters", method_dead_letters, " ", READS_WORLD, 0, STANDING_ADMIN },
    { "retry", method_take_letters, " letters key ", CHANGES_WORLD, true, STANDING_ADMIN },
    { "discard", method_take_letters, " letters key ", CHANGES_WORLD, false, STANDING_ADMIN },
    { "import", method_import, " path name replace key ", CHANGES_WORLD, 0, STANDING_ADMIN },
    { "schema", method_schema, " ", ANY_TIME, 0, STANDING_ADMIN },
    { "sql", method_read_save, " query parameters ", ANY_TIME, JOB_QUERY, STANDING_ADMIN },
    { "hash", method_read_save, " ", ANY_TIME, JOB_HASH, STANDING_ADMIN },
    { "save", method_save, " ", BETWEEN_TICKS, 0, STANDING_ADMIN },
    { "shutdown", method_shutdown, " ", ANY_TIME, 0, STANDING_ADMIN },
    { "subscribe", method_subscribe, " components optional where near rate ", ANY_TIME, 0,
      STANDING_PLAYER },
    { "unsubscribe", method_unsubscribe, " subscription ", ANY_TIME, 0, STANDING_PLAYER },
    { "token-create", method_token_create, " role player entity lifetime ", CHANGES_WORLD, 0,
      STANDING_ADMIN },
    { "token-list", method_token_list, " ", ANY_TIME, 0, STANDING_ADMIN },
    { "token-check", method_token_check, " token ", ANY_TIME, 0, STANDING_ADMIN },
    { "token-revoke", method_token_revoke, " token player ", ANY_TIME, 0, STANDING_ADMIN },
    { "login", method_login, " token name secret ", ANY_TIME, 0, STANDING_NONE },
    { "send", method_send, " entities world key ", CHANGES_WORLD, 0, STANDING_ADMIN },
    { "forget", method_forget, " world force ", CHANGES_WORLD, 0, STANDING_ADMIN },
    { "join", method_join, " world address trouble ", BETWEEN_TICKS, 0, STANDING_SOCKET },
    { "deliver", method_deliver, " data ", BETWEEN_TICKS, 0, STANDING_SOCKET },
    { "carry", method_carry, " sight position room update_rate ", ANY_TIME, 0, STANDING_SOCKET },
    { "session-open", method_session, " session ", ANY_TIME, SESSION_OPEN, STANDING_SOCKET },
    { "session-hold", method_session, " session held ", ANY_TIME, SESSION_HOLD, STANDING_SOCKET },
    { "session-close", method_session, " session ", ANY_TIME, SESSION_CLOSE, STANDING_SOCKET },
};

const struct method *method_find(msgpack_object name, struct error *err)
{
    for (size_t i = 0; i < COUNT(methods); i++)
        if (object_equals(name, methods[i].name))
            return &methods[i];
    if (!err)
        return nullptr;
    SCOPED(memory) char *text = object_text(name);
    struct guess guess = { .word = text ? text : "" };
    for (size_t i = 0; i < COUNT(methods); i++)
        guess_offer(&guess, methods[i].name);
    error_format(err, "unknown method \"%.80s\"%s", guess.word, guess.hint);
    return nullptr;
}

static bool takes(const struct method *method, msgpack_object key)
{
    for (const char *name = method->parameters + 1, *end; *name; name = end + 1) {
        end = strchr(name, ' ');
        if (key.type == MSGPACK_OBJECT_STR && key.via.str.size == end - name &&
            memcmp(name, key.via.str.ptr, key.via.str.size) == 0)
            return true;
    }
    return false;
}

int method_check(const struct method *method, msgpack_object *parameters, struct error *err)
{
    if (parameters->type == MSGPACK_OBJECT_ARRAY && object_count(*parameters) <= 1)
        *parameters = object_at(*parameters, 0);
    if (parameters->type != MSGPACK_OBJECT_MAP && !object_is_nil(*parameters))
        return error_invalid(err, "%s: the parameters are an array that is empty or holds one map",
                             method->name);
    EACH_PAIR (pair, *parameters) {
        if (takes(method, pair->key))
            continue;
        SCOPED(memory) char *key = object_text(pair->key);
        size_t size = strlen(method->parameters);
        return error_invalid(err, "%s has no parameter \"%.80s\"; it takes%.*s", method->name,
                             key ? key : "", size > 1 ? (int)size - 1 : 5,
                             size > 1 ? method->parameters : " none");
    }
    return 0;
}

int parameter_count(msgpack_object parameters, const char *name, uint64_t least, uint64_t most,
                    uint64_t *value, struct error *err)
{
    msgpack_object given = object_get(parameters, name);
    if (object_is_nil(given))
        return 0;
    if (given.type != MSGPACK_OBJECT_POSITIVE_INTEGER || given.via.u64 < least ||
        given.via.u64 > most)
        return error_invalid(err, "%s must be a whole number from %" PRIu64 " to %" PRIu64, name,
                             least, most);
    *value = given.via.u64;
    return 0;
}

int parameters_to_job(const struct method *method, msgpack_object parameters, struct store_job *job,
                      struct error *err)
{
    msgpack_object query = object_get(parameters, "query");
    msgpack_object values = object_get(parameters, "parameters");
    job->type = (enum job_type)method->variant;
    job->time = clock_wall_usec();
    if (job->type == JOB_QUERY && !object_is_text(query))
        return error_invalid(err, "query must be a string");
    if (!object_is_nil(values) && values.type != MSGPACK_OBJECT_ARRAY)
        return error_invalid(err, "parameters must be an array");
    msgpack_object statement[] = { query, values };
    pack_map(&job->request, nullptr);
    pack_array(&job->request, "statements");
    pack_object(&job->request, nullptr,
                (msgpack_object){ MSGPACK_OBJECT_ARRAY, { .array = { 2, statement } } });
    pack_end(&job->request);
    pack_end(&job->request);
    return 0;
}

void request_internally(struct daemon *d, msgpack_object method, const char *unit)
{
    SCOPED(pack) struct pack p = {};
    pack_map(&p, nullptr);
    pack_array(&p, "units");
    pack_text(&p, nullptr, unit);
    pack_end(&p);
    pack_end(&p);
    struct request *request = xcalloc(1, sizeof *request);
    *request = (struct request){ .daemon = d, .frame = frame_from_pack(&p), .internal = true };
    request->method = method_find(method, nullptr);
    request->parameters = request->frame.root;
    d->internal_requests++;
    method_command(request);
}
