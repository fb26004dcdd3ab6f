/* Reading and writing libuv streams. Loop thread only. */
#pragma once

#include <uv.h>

#include "base/pack.h"

/* All reads share this buffer. */
uv_buf_t stream_buffer(void);
bool stream_read(uv_pipe_t *pipe, uv_read_cb on_read);
/* Takes over the message. `sent` may be null. */
void stream_send(uv_pipe_t *pipe, struct pack *message,
                 void (*sent)(uv_stream_t *stream, int status));
