/* Cuts a stream of untrusted bytes into msgpack values. A value is unpacked only once all of it
 * has arrived, because msgpack-c allocates whatever count a header claims. One thread per inbox. */
#pragma once

#include "base/error.h"
#include "base/pack.h"

/* One value, which owns all that `root` points to. Starts as {}. */
struct frame {
    msgpack_object root;
    msgpack_zone *zone;
};

void frame_cleanup(struct frame *frame);
/* Unpacks a value that this process packed. */
struct frame frame_from_pack(const struct pack *p);
struct frame frame_copy(msgpack_object value);
/* The size of the untrusted value that `data` starts with, or 0 if it is cut short. */
size_t frame_measure(const char *data, size_t size);
/* Unpacks the untrusted value that `data` starts with. */
int frame_parse(const char *data, size_t size, struct frame *frame, struct error *err) MUST_CHECK;

/* Starts as { .limit = the largest frame in bytes }. */
struct inbox {
    size_t limit;
    char *data;
    size_t start, scanned; /* The next frame's first byte, and how much of it has been walked. */
    uint64_t missing; /* Values that it still lacks. */
};

void inbox_cleanup(struct inbox *inbox);
void inbox_add(struct inbox *inbox, const char *data, size_t size);
/* Returns 1 with the next frame, or 0 if more bytes are needed. After an error the stream cannot
 * be read further. */
int inbox_next(struct inbox *inbox, struct frame *frame, struct error *err) MUST_CHECK;
/* Blocks on `fd` until it has the next frame. Returns 0, or -EPIPE at the end of the stream. */
int inbox_receive(struct inbox *inbox, int fd, struct frame *frame, struct error *err) MUST_CHECK;
