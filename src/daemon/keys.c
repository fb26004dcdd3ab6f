/* Idempotency keys. The answer to a request with a key is saved together with its effect, and a
 * later request with the same key gets that answer and changes nothing. */
#include "base/hash.h"
#include "daemon/post.h"

enum { KEY_SIZE_MAX = 256, KEYS_KEPT = 1 << 20, REPEATS_MAX = 1024 };
constexpr uint64_t ANSWERS_SIZE_MAX = 128 * MIB;

/* As it is saved, with `size` bytes of the answer behind it. */
struct key_record {
    struct key_hash hash;
    uint64_t fingerprint;
    uint64_t sequence; /* Of its event, while a call is open. */
    uint32_t size;
    enum { KEY_OPEN, KEY_ANSWERED, KEY_FAILED } state;
};

struct key {
    struct key_record record;
    uint64_t number; /* Its first place in the log, or 0. */
    char *answer;
    struct request **repeats;
};

/* The order of a map's pairs does not count. */
static uint64_t fingerprint(msgpack_object value, uint64_t seed)
{
    uint64_t hash = seed + value.type;
    if (value.type == MSGPACK_OBJECT_STR || value.type == MSGPACK_OBJECT_BIN)
        return XXH3_64bits_withSeed(value.via.str.ptr, value.via.str.size, hash);
    EACH_PAIR (pair, value)
        hash += fingerprint(pair->val, fingerprint(pair->key, seed));
    EACH_ITEM (item, value)
        hash = fingerprint(*item, hash);
    double real = object_real(value);
    uint64_t scalar[] = { object_uint(value) + object_true(value), hash };
    return XXH3_64bits_withSeed(&real, sizeof real, XXH3_64bits(scalar, sizeof scalar));
}

static struct key *find(struct keys *keys, struct key_hash hash)
{
    return keys->map ? hmget(keys->map, hash) : nullptr;
}

static struct key *add(struct keys *keys, const struct key_record *record)
{
    struct key *key = xcalloc(1, sizeof *key);
    key->record = *record;
    hmput(keys->map, record->hash, key);
    return key;
}

static void key_free(struct key *key)
{
    arrfree(key->repeats);
    free(key->answer);
    free(key);
}

static void drop(struct keys *keys, struct key *key, const char *why)
{
    (void)hmdel(keys->map, key->record.hash);
    keys->bytes -= key->record.size;
    EACH (repeat, key->repeats)
        request_fail(*repeat, RPC_FAILED, "%s", why);
    key_free(key);
}

static void remember(struct keys *keys, struct key *key, const struct key_record *record,
                     const char *answer)
{
    keys->written++;
    keys->bytes += record->size - (uint64_t)key->record.size;
    key->record = *record;
    free(key->answer);
    key->answer = record->size ? xmemdup(answer, record->size) : nullptr;
    if (!key->number) {
        key->number = keys->written;
        arrput(keys->order, key);
    }
}

static void forget_oldest(struct keys *keys)
{
    while (arrlenu(keys->order) - keys->oldest > KEYS_KEPT || keys->bytes > ANSWERS_SIZE_MAX)
        drop(keys, keys->order[keys->oldest++], "its key is too old to be remembered");
    if (keys->oldest > KEYS_KEPT / 2) {
        arrdeln(keys->order, 0, keys->oldest);
        keys->oldest = 0;
    }
}

static void log_record(struct daemon *d, struct key *key, struct key_record record,
                       const char *answer)
{
    remember(&d->keys, key, &record, answer);
    char *at = arraddnptr(d->keys.log, sizeof record + record.size);
    memcpy(mempcpy(at, &record, sizeof record), answer ? answer : "", record.size);
    d->saver.owed = true;
}

static void repeat_answer(struct request *request, const struct key *key)
{
    size_t size = key->record.size;
    if (key->record.state == KEY_FAILED) {
        request_fail_when_saved(request, false, "%.*s", (int)size, key->answer);
        return;
    }
    bytes_add(&request->result.data, key->answer, size);
    request_reply_when_saved(request, false);
}

bool keys_intercept(struct request *request)
{
    struct keys *keys = &request->daemon->keys;
    msgpack_object given = request_get(request, "key");
    if (object_is_nil(given))
        return false;
    if (given.type != MSGPACK_OBJECT_STR || !given.via.str.size ||
        given.via.str.size > KEY_SIZE_MAX) {
        request_fail(request, RPC_BAD_REQUEST, "key must be a string of 1 to %d bytes",
                     KEY_SIZE_MAX);
        return true;
    }
    XXH128_hash_t hash = XXH3_128bits(given.via.str.ptr, given.via.str.size);
    const char *name = request->method->name;
    /* A stream to import has a new path each time. */
    bool named = same(name, "import") && !object_is_nil(request_get(request, "name"));
    uint64_t seed =
        XXH3_64bits(name, strlen(name)) + (named && object_true(request_get(request, "replace")));
    struct key_record record = {
        .hash = { hash.low64, hash.high64 },
        .fingerprint = fingerprint(named ? request_get(request, "name") : request->parameters, seed)
    };
    struct key *key = find(keys, record.hash);
    if (!key) {
        add(keys, &record);
        request->key = record.hash;
        request->keyed = true;
    } else if (key->record.fingerprint != record.fingerprint) {
        request_fail(request, RPC_FAILED,
                     "that key was used for a different request; give each its own");
    } else if (arrlen(key->repeats) == REPEATS_MAX) {
        request_fail(request, RPC_FAILED, "%d requests with that key are waiting already",
                     REPEATS_MAX);
    } else if (key->record.state == KEY_OPEN) {
        arrput(key->repeats, request);
    } else {
        repeat_answer(request, key);
    }
    return key;
}

static struct key *key_of(struct request *request)
{
    return request->keyed ? find(&request->daemon->keys, request->key) : nullptr;
}

void keys_note_call(struct request *request, uint64_t sequence)
{
    struct key *key = key_of(request);
    if (!key)
        return;
    struct key_record record = key->record;
    record.sequence = sequence;
    log_record(request->daemon, key, record, nullptr);
    forget_oldest(&request->daemon->keys);
}

void keys_note_answer(struct request *request, const char *failure)
{
    struct key *key = key_of(request);
    request->keyed = false;
    if (!key)
        return;
    struct key_record record = key->record;
    record.state = failure ? KEY_FAILED : KEY_ANSWERED;
    record.size = (uint32_t)(failure ? strlen(failure) : arrlenu(request->result.data));
    log_record(request->daemon, key, record, failure ? failure : request->result.data);
    SCOPED(array) struct request **repeats = TAKE(key->repeats);
    EACH (repeat, repeats)
        repeat_answer(*repeat, key);
    forget_oldest(&request->daemon->keys);
}

/* One that is in the log is an open call that a shutdown has cut off. It goes on at the next boot.
 */
void keys_note_refusal(struct request *request, const char *why)
{
    struct key *key = key_of(request);
    SCOPED(array) struct request **repeats = key ? TAKE(key->repeats) : nullptr;
    if (key && !key->number)
        drop(&request->daemon->keys, key, why);
    EACH (repeat, repeats)
        request_fail(*repeat, RPC_FAILED, "%s", why);
}

void keys_fill_ledger(struct daemon *d, struct ledger *ledger)
{
    struct keys *keys = &d->keys;
    keys->saving = arrlenu(keys->log);
    bytes_add(&ledger->keys, keys->log, keys->saving);
    ledger->keys_written = keys->written;
    ledger->keys_forgotten =
        keys->oldest < arrlenu(keys->order) ? keys->order[keys->oldest]->number - 1 : 0;
}

void keys_saved(struct daemon *d)
{
    if (d->keys.saving)
        arrdeln(d->keys.log, 0, d->keys.saving);
}

/* Returns the size of the record at `at` with its answer, or 0 at the end. */
static size_t read_record(const char *log, size_t at, struct key_record *record)
{
    if (arrlenu(log) - at < sizeof *record)
        return 0;
    memcpy(record, log + at, sizeof *record);
    return record->size <= arrlenu(log) - at - sizeof *record ? sizeof *record + record->size : 0;
}

void keys_recall(struct daemon *d, const struct ledger *ledger)
{
    struct keys *keys = &d->keys;
    struct key_record record;
    keys->written = ledger->keys_written;
    for (size_t at = 0, size; (size = read_record(ledger->keys, at, &record)); at += size)
        keys->written--;
    for (size_t at = 0, size; (size = read_record(ledger->keys, at, &record)); at += size) {
        struct key *key = find(keys, record.hash);
        remember(keys, key ? key : add(keys, &(struct key_record){ .hash = record.hash }), &record,
                 ledger->keys + at + sizeof record);
    }
    forget_oldest(keys);
    for (size_t i = keys->oldest; i < arrlenu(keys->order); i++)
        if (keys->order[i]->record.state == KEY_OPEN)
            calls_resume(d, keys->order[i]->record.sequence, keys->order[i]->record.hash);
}

void keys_cleanup(struct keys *keys)
{
    for (ptrdiff_t i = 0; i < hmlen(keys->map); i++)
        key_free(keys->map[i].value);
    hmfree(keys->map);
    arrfree(keys->order);
    arrfree(keys->log);
}
