#include "base/frame.h"

#include <assert.h>
#include <unistd.h>

#include "base/text.h"

/* Holds a usual request, and is small enough for malloc's fastest path. */
enum { ZONE_SIZE = 960 };

/* What follows each type byte from 0xc0 to 0xdf: a count of `width` bytes, `fixed` more bytes,
 * and per unit of the count either one byte (children is 0) or that many values. */
static const struct shape {
    uint8_t width, fixed, children;
} shapes[32] = {
    [0x04] = { 1, 0, 0 }, { 2, 0, 0 }, { 4, 0, 0 }, /* bin */
    [0x07] = { 1, 1, 0 }, { 2, 1, 0 }, { 4, 1, 0 }, /* ext */
    [0x0a] = { 0, 4, 0 }, { 0, 8, 0 }, /* float */
    [0x0c] = { 0, 1, 0 }, { 0, 2, 0 }, { 0, 4, 0 }, { 0, 8, 0 }, /* uint */
    [0x10] = { 0, 1, 0 }, { 0, 2, 0 }, { 0, 4, 0 }, { 0, 8, 0 }, /* int */
    [0x14] = { 0, 2, 0 }, { 0, 3, 0 }, { 0, 5, 0 }, { 0, 9, 0 }, { 0, 17, 0 }, /* fixext */
    [0x19] = { 1, 0, 0 }, { 2, 0, 0 }, { 4, 0, 0 }, /* str */
    [0x1c] = { 2, 0, 1 }, { 4, 0, 1 }, /* array */
    [0x1e] = { 2, 0, 2 }, { 4, 0, 2 }, /* map */
};

/* Measures one value without its children. Returns false if its header is incomplete. */
static bool measure(const uint8_t *s, size_t available, uint64_t *size, uint64_t *children)
{
    *size = 1;
    *children = 0;
    if (s[0] < 0x80 || s[0] >= 0xe0)
        return true;
    if (s[0] < 0xa0) {
        *children = (uint64_t)(s[0] & 0x0f) * (s[0] < 0x90 ? 2 : 1);
        return true;
    }
    if (s[0] < 0xc0) {
        *size += s[0] & 0x1f;
        return true;
    }
    struct shape shape = shapes[s[0] - 0xc0];
    if (available <= shape.width)
        return false;
    uint64_t count = 0;
    for (int i = 1; i <= shape.width; i++)
        count = count << 8 | s[i];
    *size += shape.width + shape.fixed + (shape.children ? 0 : count);
    *children = count * shape.children;
    return true;
}

static int unpack(const char *data, size_t size, struct frame *frame, struct error *err)
{
    SCOPED(frame) struct frame made = { .zone = msgpack_zone_new(ZONE_SIZE) };
    char *copy = made.zone ? msgpack_zone_malloc(made.zone, size) : nullptr;
    if (!copy)
        return error_set(err, -ENOMEM, "no memory for a message of %zu bytes", size);
    memcpy(copy, data, size);
    if (msgpack_unpack(copy, size, nullptr, made.zone, &made.root) != MSGPACK_UNPACK_SUCCESS)
        return error_set(err, -EPROTO, "the message is not msgpack, or nests more than 32 deep");
    frame_cleanup(frame);
    *frame = (struct frame){ made.root, TAKE(made.zone) };
    return 1;
}

void frame_cleanup(struct frame *frame)
{
    if (frame->zone)
        msgpack_zone_free(frame->zone);
    *frame = (struct frame){};
}

struct frame frame_from_pack(const struct pack *p)
{
    struct frame frame = {};
    struct error err;
    assert(p->data && p->depth == 0);
    if (unpack(p->data, arrlenu(p->data), &frame, &err) < 0)
        abort();
    return frame;
}

struct frame frame_copy(msgpack_object value)
{
    SCOPED(pack) struct pack p = {};
    pack_object(&p, nullptr, value);
    return frame_from_pack(&p);
}

void inbox_cleanup(struct inbox *inbox)
{
    arrfree(inbox->data);
    *inbox = (struct inbox){ .limit = inbox->limit };
}

void inbox_add(struct inbox *inbox, const char *data, size_t size)
{
    if (inbox->start)
        arrdeln(inbox->data, 0, inbox->start);
    inbox->start = 0;
    bytes_add(&inbox->data, data, size);
}

/* Walks on through the next value. Returns 1 once `available` bytes hold all of it. */
static int scan(struct inbox *inbox, const char *data, size_t available, struct error *err)
{
    if (!inbox->scanned)
        inbox->missing = 1;
    while (inbox->missing) {
        uint64_t size, children;
        if (inbox->scanned >= available || !measure((const uint8_t *)data + inbox->scanned,
                                                    available - inbox->scanned, &size, &children))
            return 0;
        inbox->scanned += size;
        inbox->missing += children - 1;
        if (inbox->scanned + inbox->missing > inbox->limit)
            return error_set(err, -EMSGSIZE, "the message is larger than the limit of %s",
                             label_size(inbox->limit).text);
    }
    return inbox->scanned <= available;
}

size_t frame_measure(const char *data, size_t size)
{
    struct inbox whole = { .limit = size };
    struct error unused;
    return scan(&whole, data, size, &unused) > 0 ? whole.scanned : 0;
}

int frame_parse(const char *data, size_t size, struct frame *frame, struct error *err)
{
    size_t used = frame_measure(data, size);
    return used ? unpack(data, used, frame, err)
                : error_set(err, -EPROTO, "the message is cut short");
}

int inbox_next(struct inbox *inbox, struct frame *frame, struct error *err)
{
    size_t available = arrlenu(inbox->data) - inbox->start;
    if (!available) {
        inbox_cleanup(inbox);
        return 0;
    }
    const char *data = inbox->data + inbox->start;
    int r = scan(inbox, data, available, err);
    size_t size = inbox->scanned;
    if (r <= 0)
        return r;
    inbox->start += size;
    inbox->scanned = 0;
    return unpack(data, size, frame, err);
}

int inbox_receive(struct inbox *inbox, int fd, struct frame *frame, struct error *err)
{
    int r;
    while ((r = inbox_next(inbox, frame, err)) == 0) {
        char buffer[64 * KIB];
        ssize_t got = read(fd, buffer, sizeof buffer);
        if (got == 0 || (got < 0 && errno != EINTR))
            return error_set(err, -EPIPE, "the connection closed");
        inbox_add(inbox, buffer, (size_t)MAX(got, 0));
    }
    return MIN(r, 0);
}
