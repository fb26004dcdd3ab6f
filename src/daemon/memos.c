/* Small values that the daemon keeps for itself, by name. They are saved with the world, and are no
 * part of it. */
#include "daemon/daemon.h"

static char *copy_bytes(const char *bytes)
{
    char *copy = nullptr;
    bytes_add(&copy, bytes, arrlenu(bytes));
    return copy;
}

static void store(struct memos *memos, const char *key, char *bytes)
{
    if (!memos->map)
        sh_new_strdup(memos->map);
    char *old = shget(memos->map, key);
    arrfree(old);
    if (bytes)
        shput(memos->map, key, bytes);
    else
        (void)shdel(memos->map, key);
}

void memo_put(struct daemon *d, const char *key, const struct pack *value)
{
    arrput(d->memos.changed, xstrdup(key));
    store(&d->memos, key, value ? copy_bytes(value->data) : nullptr);
    d->saver.owed = true;
}

const char *memo_bytes(struct daemon *d, const char *key)
{
    return d->memos.map ? shget(d->memos.map, key) : nullptr;
}

struct frame memo_get(struct daemon *d, const char *key)
{
    struct frame frame = {};
    struct error unused;
    const char *bytes = memo_bytes(d, key);
    return bytes && frame_parse(bytes, arrlenu(bytes), &frame, &unused) > 0 ? frame
                                                                            : (struct frame){};
}

char **memo_keys(const struct daemon *d, const char *prefix)
{
    char **keys = nullptr;
    for (ptrdiff_t i = 0; i < shlen(d->memos.map); i++)
        if (strncmp(d->memos.map[i].key, prefix, strlen(prefix)) == 0)
            arrput(keys, xstrdup(d->memos.map[i].key));
    strings_sort(keys);
    return keys;
}

void memos_fill_ledger(struct daemon *d, struct ledger *ledger)
{
    struct memos *memos = &d->memos;
    size_t kept = 0;
    strings_sort(memos->changed);
    EACH (key, memos->changed) {
        if (kept && same(*key, memos->changed[kept - 1])) {
            free(*key);
            continue;
        }
        memos->changed[kept++] = *key;
        arrput(ledger->memos, ((struct memo){ xstrdup(*key), copy_bytes(memo_bytes(d, *key)) }));
    }
    if (memos->changed)
        arrsetlen(memos->changed, kept);
    memos->saving = kept;
}

void memos_saved(struct daemon *d)
{
    for (size_t i = 0; i < d->memos.saving; i++)
        free(d->memos.changed[i]);
    if (d->memos.saving)
        arrdeln(d->memos.changed, 0, d->memos.saving);
}

void memos_recall(struct daemon *d, struct ledger *ledger)
{
    EACH (memo, ledger->memos)
        store(&d->memos, memo->key, TAKE(memo->value));
}

void memos_cleanup(struct memos *memos)
{
    for (ptrdiff_t i = 0; i < shlen(memos->map); i++)
        arrfree(memos->map[i].value);
    shfree(memos->map);
    strings_free(memos->changed);
}
