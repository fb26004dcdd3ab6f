/* What a WebSocket client sends. Any thread. */
#pragma once

#include "base/frame.h"

/* Appends the message as msgpack to `p`, if it is exactly one value. */
int message_read(const char *data, size_t size, bool binary, struct pack *p, struct error *err)
    MUST_CHECK;
