/* The target for the colony's content: a worker that is provisioning a module with one asset. A
 * rejection ends a real worker, so here it jumps back. */
#include <setjmp.h>

#include "fuzz.h"
#include "worker/worker.h"

void read_colony(wd *w);

static jmp_buf rejected;
static wd_file asset;

void worker_fail(wd *w, enum outcome outcome, const char *format, ...)
{
    (void)w, (void)outcome, (void)format;
    longjmp(rejected, 1);
}

void wd_fail(wd *w, const char *format, ...)
{
    worker_fail(w, OUTCOME_FAILED, "%s", format);
}

void wd_declare_field(int abi, wd_term *field)
{
    (void)abi, (void)field;
}

void fail_wrong_hook(wd *w, const char *function, const char *where)
{
    (void)w, (void)function, (void)where;
    abort();
}

const wd_file *wd_asset_at(wd *w, size_t index)
{
    (void)w;
    return index ? nullptr : &asset;
}

void fuzz_content(const char *data, size_t size)
{
    static wd worker = { .hook = HOOK_PROVISION };
    SCOPED(memory) char *text = memcpy(xcalloc(size + 1, 1), data, size);
    asset = (wd_file){ "a.conf", text, size };
    if (!setjmp(rejected))
        read_colony(&worker);
    EACH (kept, worker.kept)
        free(*kept);
    arrfree(worker.kept);
}
