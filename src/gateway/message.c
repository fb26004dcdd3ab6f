#include "gateway/message.h"

#include "base/json_read.h"

static int pack_json(struct pack *p, const char *key, json_t *value, struct error *err)
{
    if (!json_is_object(value) && !json_is_array(value)) {
        pack_object(p, key, object_from_json(value));
        return 0;
    }
    if (p->depth == PACK_DEPTH_MAX)
        return error_invalid(err, "the message nests more than %d deep", PACK_DEPTH_MAX);
    json_t *item;
    int r = 0;
    (json_is_array(value) ? pack_array : pack_map)(p, key);
    for (size_t i = 0; r >= 0 && (item = json_array_get(value, i)); i++)
        r = pack_json(p, nullptr, item, err);
    json_object_foreach (value, key, item)
        r = r < 0 ? r : pack_json(p, key, item, err);
    pack_end(p);
    return r;
}

int message_read(const char *data, size_t size, bool binary, struct pack *p, struct error *err)
{
    if (!binary) {
        json_error_t why;
        json_auto_t *root = json_loadb(size ? data : "", size, JSON_REJECT_DUPLICATES, &why);
        return root ? pack_json(p, nullptr, root, err)
                    : error_invalid(err, "a text message must be JSON: %s", why.text);
    }
    /* A second request in the same message would pass the rate limit by. */
    if (!size || frame_measure(data, size) != size)
        return error_invalid(err, "a binary message must be one msgpack value");
    bytes_add(&p->data, data, size);
    return 0;
}
