/* Turns the addresses that a dying worker left into functions, files and lines. */
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/text.h"
#include "daemon/service.h"

/* Only the module itself is read: the default would search the disk and the network. */
static int no_separate_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                            const char *file, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)checksum,
        (void)found;
    return -1;
}

/* dwfl_module_addrdie needs an index that clang does not write. */
static Dwarf_Die *unit_at(Dwfl_Module *module, Dwarf_Addr address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = nullptr;
    while ((unit = dwfl_module_nextcu(module, unit, bias)) &&
           dwarf_haspc(unit, address - *bias) <= 0)
        continue;
    return unit;
}

/* The innermost function, even if it was inlined. */
static const char *function_at(Dwfl_Module *module, Dwarf_Addr address)
{
    Dwarf_Addr bias;
    Dwarf_Die *unit = unit_at(module, address, &bias);
    SCOPED(memory) Dwarf_Die *scopes = nullptr;
    int count = unit ? dwarf_getscopes(unit, address - bias, &scopes) : 0;
    for (int i = 0; i < count; i++) {
        int tag = dwarf_tag(&scopes[i]);
        if ((tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) &&
            dwarf_diename(&scopes[i]))
            return dwarf_diename(&scopes[i]);
    }
    return dwfl_module_addrname(module, address);
}

/* Null for the glue that WD_PASS generates. */
static char *describe(Dwfl_Module *module, const struct stack_frame *frame)
{
    if (!frame->offset)
        return xstrdup(frame->name);
    const char *name = module ? function_at(module, frame->offset) : nullptr;
    Dwarf_Addr bias;
    Dwarf_Die *unit = module ? unit_at(module, frame->offset, &bias) : nullptr;
    Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, frame->offset - bias) : nullptr;
    int number = 0;
    const char *file =
        line && dwarf_lineno(line, &number) == 0 ? dwarf_linesrc(line, nullptr, nullptr) : nullptr;
    if (!name)
        name = *frame->name ? frame->name : "?";
    if (file && text_after(name, "wd_base_"))
        return nullptr;
    if (text_after(name, "wd_body_"))
        name = text_after(name, "wd_body_");
    if (file)
        return xasprintf("%s (%s:%d)", name, file, number);
    return xasprintf("%s (+0x%" PRIx64 "; build the module with -g for lines)", name,
                     frame->offset);
}

void backtrace_describe(int module_fd, const struct last_words *words, char ***lines)
{
    static const Dwfl_Callbacks callbacks = { .find_debuginfo = no_separate_file };
    /* libdw is not safe on two threads at once. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    Dwfl *session = dwfl_begin(&callbacks);
    int fd = fcntl(module_fd, F_DUPFD_CLOEXEC, 0);
    Dwfl_Module *module =
        session && fd >= 0 ? dwfl_report_elf(session, "module", "module", fd, 0, true) : nullptr;
    if (module)
        dwfl_report_end(session, nullptr, nullptr);
    else
        fd_cleanup(&fd);

    for (uint32_t i = 0; i < words->frame_count; i++) {
        SCOPED(memory) char *line = describe(module, &words->frames[i]);
        if (line && !text_after(line, "__libc_start") && !same(line, "_start") &&
            !(*lines && same(arrlast(*lines), line))) {
            utf8_repair(line);
            arrput(*lines, TAKE(line));
        }
    }
    dwfl_end(session);
    pthread_mutex_unlock(&lock);
}
