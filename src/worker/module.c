/* Loads the module, and binds the terms that it declares to the schema. */
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include "base/cpu.h"
#include "base/hash.h"
#include "base/text.h"
#include "worker/worker.h"

/* Filled by the module's constructors while it loads. */
static wd_system **declared_systems;
static wd_term **declared_fields;
static int other_abi;

void wd_declare_system(int abi, wd_system *system)
{
    other_abi = abi == WD_ABI ? other_abi : abi;
    arrput(declared_systems, system);
}

void wd_declare_field(int abi, wd_term *field)
{
    other_abi = abi == WD_ABI ? other_abi : abi;
    arrput(declared_fields, field);
}

const char *writes_advice(wd *w, const struct component *component)
{
    static struct error advice;
    SCOPED(memory) char *origin = object_text(object_get(w->setup.root, "writes_origin"));
    error_format(&advice, "%s is not in the unit's Writes=; add Writes=%s to [Service] at %s",
                 component->name, component->name, origin);
    return advice.message;
}

static bool type_matches(const wd_term *term, const struct field *f)
{
    const char *wanted = f->type == TYPE_ENTITY ? "uint64_t" : type_infos[f->type].c_name;
    return same(term->element, wanted) && term->size == f->size;
}

static struct label c_type_of(const struct field *f)
{
    struct label label;
    char count[16] = "";
    if (f->length)
        snprintf(count, sizeof count, "[%u]", f->length);
    if (f->type != TYPE_STRING)
        snprintf(label.text, sizeof label.text, "%s%s", type_infos[f->type].c_name, count);
    else if (f->length)
        snprintf(label.text, sizeof label.text, "char%s[%u]", count, f->element_size);
    else
        snprintf(label.text, sizeof label.text, "WD_STRING(%u)", f->element_size - 1);
    return label;
}

static int bind_term(wd *w, wd_term *term, struct error *err)
{
    if (term->access == WD_ACCESS_ID)
        return 0;
    const struct component *component = schema_component(&w->schema, term->component, err);
    if (!(term->bound[0] = component))
        return -ENOENT;
    if (term_watches(term) && component->sort != SORT_COMPONENT)
        return error_invalid(err, "only components can be watched, and %s is declared as [%s]",
                             component->name, sort_names[component->sort]);
    if (term_watches(term))
        watch_component(w, component);
    if (term_watches(term) || term->access == WD_ACCESS_WITH || term->access == WD_ACCESS_WITHOUT)
        return 0;
    const struct field *f = component_field(component, term->field, err);
    if (!(term->bound[1] = f))
        return -ENOENT;
    if (term->element && !type_matches(term, f)) {
        SCOPED(memory) char *type = field_type_text(f);
        return error_invalid(err, "%s.%s is %s in the schema; change its type here to %s",
                             component->name, f->name, type, c_type_of(f).text);
    }
    if (term->access == WD_ACCESS_WRITE && component->sort <= SORT_RESOURCE &&
        !component_set_has(&w->rights.writes, component->id))
        return error_invalid(err, "%s", writes_advice(w, component));
    if (term->access == WD_ACCESS_WRITE)
        w->written_fields[component->id] |= component_field_bit(component, f);
    return 0;
}

void module_bind_field(wd *w, wd_term *term)
{
    struct error err;
    if (bind_term(w, term, &err) < 0)
        worker_fail(w, OUTCOME_REFUSED, "%s:%d: %s", term->file, term->line, err.message);
}

static const char *check_terms(const struct system *system)
{
    bool has_rows = false;
    EACH_TERM (term, system) {
        if (term_component(term) && term_component(term)->sort > SORT_RESOURCE)
            return "names an event or a task; reach their fields through WD_FIELDS";
        has_rows = has_rows || (term_required(term) && term_on_rows(term));
        EACH_TERM (other, system)
            if (term_required(term) && other->access == WD_ACCESS_WITHOUT &&
                term_component(other) == term_component(term))
                return "both needs a component and has WD_WITHOUT for it, so it matches nothing";
        if (term->access != WD_ACCESS_WRITE)
            continue;
        if (system->declared->row_local && !term_on_rows(term))
            return "writes a resource, which all rows share; make it a WD_PASS";
        EACH_TERM (other, system)
            if (other != term && term_field(other) == term_field(term))
                return "names a field that it writes twice; keep only the WD_WRITE";
    }
    return has_rows ? nullptr
                    : "names no component that its entities must have; add WD_WITH(Component)";
}

void module_bind_system(wd *w, wd_system *declared)
{
    struct system *system = xcalloc(1, sizeof *system);
    system->declared = declared;
    system->body = declared->bodies[cpu_simd()];
    system->carrier = declared->carriers[cpu_simd()];
    system->index = (unsigned)arrlen(w->systems);
    system->name_hash = (uint32_t)XXH3_64bits(declared->name, strlen(declared->name)) | 1;
    declared->bound = system;
    arrput(w->systems, system);

    for (int i = 0; i < declared->term_count; i++)
        module_bind_field(w, &declared->terms[i]);
    const char *problem =
        system->index < SYSTEMS_MAX ? check_terms(system) : "is past the limit of 256 systems";
    if (problem)
        worker_fail(w, OUTCOME_REFUSED, "%s:%d: %s %s", declared->terms->file,
                    declared->terms->line, declared->name, problem);
}

static void *open_module(wd *w, const char *name)
{
    /* Through the pid, so that a debugger finds the same file. */
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), FD_MODULE);
    void *module = dlopen(path, RTLD_NOW);
    if (!module) {
        const char *why = dlerror(), *rest = text_after(why, path);
        worker_fail(w, OUTCOME_REFUSED, "cannot load %s%s%s", name, rest ? "" : ": ",
                    rest ? rest : why);
    }
    crash_note_module(module);
    const int *abi = dlsym(module, "wd_abi");
    if (!abi)
        worker_fail(w, OUTCOME_REFUSED,
                    "%s is not a worldd module; its source must include <worldd.h>", name);
    if (*abi != WD_ABI || other_abi)
        worker_fail(w, OUTCOME_REFUSED,
                    "%s was built for ABI %d, and this worldd has ABI %d; rebuild it", name,
                    other_abi ? other_abi : *abi, WD_ABI);
    return module;
}

static int note_constants(struct dl_phdr_info *object, size_t size, void *context)
{
    wd *w = context;
    (void)size;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++) {
        uintptr_t start = object->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_LOAD && !(part->p_flags & PF_W) &&
            w->constants - start < part->p_memsz) {
            w->constants = start;
            w->constants_size = part->p_memsz;
            return 1;
        }
    }
    return 0;
}

void module_load(wd *w)
{
    static char *name;
    name = object_text(object_get(w->setup.root, "module"));
    void *module = open_module(w, name);
    w->constants = (uintptr_t)dlsym(module, "wd_abi");
    dl_iterate_phdr(note_constants, w);
    EACH (system, declared_systems)
        module_bind_system(w, *system);
    EACH (field, declared_fields)
        module_bind_field(w, *field);

    bool any = false;
    for (unsigned hook = 0; hook < HOOK_COUNT; hook++) {
        char symbol[32];
        snprintf(symbol, sizeof symbol, "wd_%s", hook_names[hook]);
        w->hooks[hook] = hook == HOOK_EVENTS ? nullptr : (void (*)(wd *))dlsym(module, symbol);
        any = any || w->hooks[hook];
    }
    w->gap = (void (*)(wd *, uint64_t))dlsym(module, "wd_gap");
    if (!any)
        worker_fail(w, OUTCOME_REFUSED, "%s has no hook; define wd_provision or wd_turn", name);
}
