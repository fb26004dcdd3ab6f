/* Logging, and the ways in which a worker fails. */
#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unwind.h>

#include "base/file.h"
#include "base/log.h"
#include "worker/worker.h"

thread_local const struct system *running_system;

static wd *service;
static const struct link_map *module_map;

void channel_send(const struct pack *message)
{
    if (file_write_all(FD_CHANNEL, message->data, arrlenu(message->data)) < 0)
        _exit(1);
}

static void copy_text(char *to, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);
    memcpy(to, text, length);
    to[length] = 0;
}

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *argument)
{
    struct last_words *words = argument;
    int interrupted;
    uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
    /* All before the interrupted frame is the signal handler. */
    if (interrupted)
        words->frame_count = 0;
    if (!address || words->frame_count >= FRAMES_MAX)
        return _URC_END_OF_STACK;
    address -= !interrupted;

    Dl_info info;
    struct link_map *map;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    if (!dladdr1((void *)address, &info, (void **)&map, RTLD_DL_LINKMAP))
        return _URC_NO_REASON;
    if (map != module_map && !info.dli_sname)
        return _URC_NO_REASON;
    struct stack_frame *frame = &words->frames[words->frame_count++];
    frame->offset = map == module_map ? address - map->l_addr : 0;
    copy_text(frame->name, sizeof frame->name, info.dli_sname ? info.dli_sname : "");
    return _URC_NO_REASON;
}

/* Safe in a signal handler. The tick goes on as soon as the turn is finished, so that comes before
 * the slow and risky backtrace. */
static void leave_last_words(wd *w, enum outcome outcome, int signal, const char *message)
{
    static atomic_flag dying = ATOMIC_FLAG_INIT;
    static thread_local bool this_thread;
    if (this_thread)
        return;
    this_thread = true;
    while (atomic_flag_test_and_set(&dying))
        pause();

    struct last_words *words = &w->control->last_words;
    copy_text(words->message, sizeof words->message, message);
    copy_text(words->system, sizeof words->system,
              running_system ? running_system->declared->name : "");
    words->signal = signal;
    words->frame_count = 0;
    control_finish(w->control, w->ring, &(struct turn_result){ .outcome = outcome });
    if (!script_backtrace(words))
        _Unwind_Backtrace(note_frame, words);
}

static bool within(const void *address, const void *start, size_t size)
{
    return (uintptr_t)address - (uintptr_t)start < size;
}

static void on_crash(int signal, siginfo_t *info, void *context)
{
    (void)context;
    const wd *w = service;
    const char *cause = "";
    bool fault = (signal == SIGSEGV || signal == SIGBUS) && info->si_code > 0;
    if (fault && (within(info->si_addr, w->world.arena.base, w->world.arena.mapped) ||
                  within(info->si_addr, w->world.index, w->world.index_size)))
        cause = "it wrote to a read-only column, or read past the end of one";
    else if (fault && (within(info->si_addr, w->arena.base, w->arena.mapped) ||
                       within(info->si_addr, w->banks.base, w->banks.mapped)))
        cause = "it ran off the end of a column";
    else if (signal == SIGBUS && !module_map && !w->scripts)
        cause = "the module's file is cut short; build or copy it again";
    else if (errno == ENOMEM)
        cause = "an allocation had just failed; see MemoryMax=";
    leave_last_words(service, OUTCOME_CRASHED, signal, cause);
    raise(signal);
}

void crash_watch_thread(void)
{
    stack_t stack = { .ss_size = 128 * KIB };
    stack.ss_sp =
        mmap(nullptr, stack.ss_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack.ss_sp != MAP_FAILED)
        sigaltstack(&stack, nullptr);
}

void crash_watch(wd *w)
{
    static const int signals[] = { SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGTRAP, SIGSYS };
    struct sigaction action = { .sa_sigaction = on_crash,
                                .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND };
    service = w;
    crash_watch_thread();
    for (size_t i = 0; i < COUNT(signals); i++)
        sigaction(signals[i], &action, nullptr);
}

void crash_note_module(void *module)
{
    dlinfo(module, RTLD_DI_LINKMAP, (void *)&module_map);
}

[[noreturn]] static void fail(wd *w, enum outcome outcome, const struct error *err)
{
    script_raise(outcome, err);
    fflush(stdout);
    if (w->escape && gettid() == getpid()) {
        struct pack p = {};
        pack_map(&p, nullptr);
        pack_text(&p, "failed", err->message);
        pack_uint(&p, "outcome", outcome);
        pack_end(&p);
        channel_send(&p);
        pack_cleanup(&p);
        longjmp(*w->escape, 1);
    }
    leave_last_words(w, outcome, 0, err->message);
    _exit(1);
}

__attribute__((noinline, cold)) void worker_fail(wd *w, enum outcome outcome, const char *format,
                                                 ...)
{
    struct error err;
    FORMAT_INTO(&err, format);
    fail(w, outcome, &err);
}

void wd_fail(wd *w, const char *format, ...)
{
    struct error err;
    FORMAT_INTO(&err, format);
    fail(w, OUTCOME_FAILED, &err);
}

void wd_critical(wd *w, const char *format, ...)
{
    struct error err;
    FORMAT_INTO(&err, format);
    fail(w, OUTCOME_CRITICAL, &err);
}

void fail_wrong_hook(wd *w, const char *function, const char *where)
{
    worker_fail(w, OUTCOME_REFUSED, "%s cannot be called from %s%s; call it from %s", function,
                w->in_row_local ? "a WD_SYSTEM" : "wd_", w->in_row_local ? "" : hook_names[w->hook],
                where);
}

void fail_overrun(wd *w, const struct component *component, const struct field *f)
{
    worker_fail(w, OUTCOME_FAILED, "it wrote past the end of the column %s.%s", component->name,
                f->name);
}

void check_memory(wd *w)
{
    if (draft_starved(w->draft))
        worker_fail(w, OUTCOME_FAILED, "no memory for its changes; raise MemoryMax= in world.conf");
}

bool wd_cancelled(wd *w)
{
    return w->control->cancelled;
}

void wd_log(wd *w, const char *format, ...)
{
    struct error line;
    (void)w;
    FORMAT_INTO(&line, format);
    fprintf(stderr, "<%d>%s\n", LEVEL_INFO, line.message);
}

void wd_warn(wd *w, const char *format, ...)
{
    struct error line;
    (void)w;
    FORMAT_INTO(&line, format);
    fprintf(stderr, "<%d>%s\n", LEVEL_WARNING, line.message);
}
