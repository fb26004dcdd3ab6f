/* worldd --inspect DIR: what `svcctl --state DIR` talks to. It only reads. */
#include "base/file.h"
#include "daemon/request.h"

static int answer(const char *folder, msgpack_object request, struct store_job *job)
{
    struct store *store = NULL;
    msgpack_object parameters = object_at(request, 3);
    const struct method *method = method_find(object_at(request, 2), &job->err);
    if (!method)
        return -EINVAL;
    if (method->handle != method_read_save)
        return error_invalid(&job->err, "%s needs a running world", method->name);
    int r = method_check(method, &parameters, &job->err);
    if (r < 0 || (r = parameters_to_job(method, parameters, job, &job->err)) < 0 ||
        (r = store_open(&store, folder, false, &job->err)) < 0)
        return r;
    store_run(store, job);
    store_close(store);
    return job->status;
}

int inspect_serve(const char *folder)
{
    SCOPED(inbox) struct inbox inbox = { .limit = RPC_REQUEST_MAX };
    SCOPED(frame) struct frame request = { 0 };
    struct error err;
    while (inbox_receive(&inbox, STDIN_FILENO, &request, &err) >= 0) {
        SCOPED(store_job) struct store_job job = { 0 };
        SCOPED(pack) struct pack response = { 0 };
        bool failed = answer(folder, request.root, &job) < 0;
        response_pack(&response, object_at(request.root, 1), &job.result,
                      failed ? RPC_FAILED : NULL, job.err.message);
        if (file_write_all(STDIN_FILENO, response.data, arrlenu(response.data)) < 0)
            return 1;
    }
    return 0;
}
