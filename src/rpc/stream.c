#include "rpc/stream.h"

struct sending {
    uv_write_t write;
    char *data;
    void (*sent)(uv_stream_t *stream, int status);
};

/* It is larger than a pipe, so libuv goes back to the loop after each read of one, and a flood of
 * output cannot hold up the tick. A socket is read up to 32 times in a row. */
uv_buf_t stream_buffer(void)
{
    static char space[65 * KIB];
    return uv_buf_init(space, sizeof space);
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    (void)handle, (void)suggested;
    *buffer = stream_buffer();
}

bool stream_read(uv_pipe_t *pipe, uv_read_cb on_read)
{
    return uv_read_start((uv_stream_t *)pipe, lend_buffer, on_read) == 0;
}

static void on_written(uv_write_t *write, int status)
{
    SCOPED(memory) struct sending *sending = (struct sending *)write;
    arrfree(sending->data);
    if (sending->sent)
        sending->sent(write->handle, status);
}

void stream_send(uv_pipe_t *pipe, struct pack *message,
                 void (*sent)(uv_stream_t *stream, int status))
{
    struct sending *sending = xcalloc(1, sizeof *sending);
    *sending = (struct sending){ .write.handle = (uv_stream_t *)pipe,
                                 .data = TAKE(message->data),
                                 .sent = sent };
    uv_buf_t buffer = uv_buf_init(sending->data, (unsigned)arrlen(sending->data));
    int r = uv_write(&sending->write, sending->write.handle, &buffer, 1, on_written);
    if (r < 0)
        on_written(&sending->write, r);
}
