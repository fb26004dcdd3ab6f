/* The worker: the process that runs one service's module, and the implementation of worldd.h.
 * All of it runs on the main thread, except row-local systems, the end of a turn and the crash
 * handler. */
#pragma once

#include <setjmp.h>

#define WD_IMPLEMENTATION
#include <worldd.h>

#include "base/frame.h"
#include "ecs/draft.h"
#include "turn/protocol.h"

enum { TERMS_MAX = 24, EDITS_FOLLOWED = 16 };

/* A wd_system whose terms have been checked. */
struct system {
    const wd_system *declared;
    wd_body *body;
    /* Its carrier (worldd.h) is used once it has won a trial against a copy and the body. */
    wd_body *carrier;
    bool carries, won_trial;
    uint8_t trials;
    unsigned index;
    uint32_t name_hash;
    struct batch *alone; /* For wd_run on a row-local system. */
};

/* One thing that a turn runs: a pass, or row-local systems fused. */
struct activity {
    struct system *pass;
    struct batch *batch;
};

/* What a `what` string stands for. */
struct bundle {
    struct assignment *assignments;
    struct stencil stencil;
    const struct component **components; /* Each once. */
    uint64_t kind;
    const struct component *foreign,
        *resource; /* One outside Writes=, and one that is a resource. */
};

struct config_entry {
    char *key, *value, *origin;
    bool read;
};

/* Values that a lookup goes by, and that the module can write. See pointers.c. */
struct pointer {
    const wd_term *term;
    const char *at;
    uint32_t slot, size;
    uint64_t hash;
};

struct wd {
    struct frame setup;
    struct inbox inbox;
    struct control *control;
    char *name;
    uint64_t stream; /* The key of its random stream. */
    struct config_entry *config;
    char **asked; /* The keys that provision looked for. */
    wd_file *assets;
    wd_file *scripts; /* For a Lua module: that, and then what it can require. */
    void **kept; /* Memory that lasts as long as the process, listed so that it is no leak. */

    struct schema schema;
    struct world world;
    struct arena arena;
    struct draft *draft;
    struct rights rights;
    struct bank_grant unlocked, keyed; /* The second has both of its banks under `bank_keys`. */
    int bank_keys[2]; /* -1 if there are none to be had. */
    struct arena banks; /* A second mapping of the shelves, with no access outside `unlocked`. */
    struct team *team;
    unsigned threads;
    int tasks_fd; /* /proc/self/task */

    uintptr_t constants, constants_size; /* The read-only part of the module. */
    void (*hooks[HOOK_COUNT])(wd *w);
    struct system **systems;
    struct activity *activities;
    uint64_t written_fields[COMPONENTS_MAX]; /* Those that any of its terms writes. */
    struct bundle_entry {
        char *key;
        struct bundle *value;
    } *bundles;
    struct bundle_memo {
        const char *text, *given;
        struct bundle *bundle;
    } memos[16];

    enum hook hook;
    bool in_turn, in_row_local, ends_run;
    jmp_buf *escape; /* Where a failed provision goes on. */
    uint32_t ring;
    struct turn_order order;
    struct progress progress;
    uint64_t tidy_nsec;
    bool crowded;
    bool shared; /* Helpers were woken in this turn. */
    uint64_t swept; /* The bytes that row-local systems have read in this turn. */
    uint64_t reshapes; /* Counts spawns, despawns, adds and removes, so that passes notice them. */

    struct meter {
        uint64_t started, checked_at;
        uint64_t used; /* Iterations granted so far. */
        uint64_t fuel, granted; /* How many of the last grant are left, and its size. */
    } meter;

    struct reactor *reactor;
    void (*gap)(wd *w, uint64_t count);
    struct watch **watches;
    struct field_index *indexes;
    wd_space **spaces;
    uint64_t space_fields[COMPONENTS_MAX];
    struct {
        struct pointer edits[EDITS_FOLLOWED],
            *arrays; /* The latest, and those of running passes. */
        size_t edit_count;
    } pointers;

    uint64_t sql_serial;
    void **sql_memory; /* What results point into. */
};

static inline const struct component *term_component(const wd_term *term)
{
    return term->bound[0];
}

static inline const struct field *term_field(const wd_term *term)
{
    return term->bound[1];
}

static inline uint64_t term_bit(const wd_term *term)
{
    return component_field_bit(term_component(term), term_field(term));
}

static inline bool term_is_key(const wd *w, const wd_term *term)
{
    return term_field(term)->index || w->space_fields[term_component(term)->id] & term_bit(term);
}

/* Whether `given` still says `text`, as it did at the address `before`. A literal cannot change. */
static inline bool still_says(const wd *w, const char *given, const char *before, const char *text)
{
    return (given == before && (uintptr_t)given - w->constants < w->constants_size) ||
           same(given, text);
}

/* fail.c */

/* The system that this thread is in, for crash reports. */
extern thread_local const struct system *running_system;

void crash_watch(wd *w);
void crash_watch_thread(void);
void crash_note_module(void *module);
[[noreturn]] void worker_fail(wd *w, enum outcome outcome, const char *format, ...) PRINTF(3, 4);
[[noreturn]] void fail_wrong_hook(wd *w, const char *function, const char *where);
[[noreturn]] void fail_overrun(wd *w, const struct component *component, const struct field *f);
/* Fails the turn if the draft ran out of memory. */
void check_memory(wd *w);
void channel_send(const struct pack *message);

static inline void need_turn(wd *w, const char *function)
{
    if (__builtin_expect(!w->in_turn, 0))
        fail_wrong_hook(w, function, "wd_populate, wd_up, wd_turn, wd_down or a WD_PASS");
}

static inline void need_provision(wd *w, const char *function)
{
    if (w->hook != HOOK_PROVISION)
        fail_wrong_hook(w, function, "wd_provision");
}

#define FORMAT_INTO(err, format) \
    do { \
        va_list args; \
        va_start(args, format); \
        error_vformat(err, format, args); \
        va_end(args); \
    } while (0)

/* entities.c */

entity_t spawn_or_fail(wd *w, uint64_t kind);
const struct component **bundle_components(wd *w, const char *what, const char *function);

/* reactor.c, outbox.c: the reactor runs handlers, timers and tasks; see events.h. */

struct reactor *reactor_new(void);
bool reactor_active(const wd *w);
void reactor_pack_steps(const wd *w, struct pack *p);
void reactor_begin(wd *w);
void reactor_run(wd *w);
/* For a fault that shows only when the changes are checked. */
struct blame reactor_blame(const wd *w);
void reactor_seal(wd *w, struct turn_result *result);
/* Frees what a burst of events took. Not while any wait in the outbox. */
void outbox_release(wd *w);
/* A field of an event that is being sent, delivered or held; or null. */
void *event_value(wd *w, entity_t id, const struct component *event, const struct field *f,
                  bool writing);

/* watch.c, find.c, pointers.c */

void pointers_add_edit(wd *w, struct pointer pointer);
void pointers_add_array(wd *w, struct pointer pointer);
/* Tells the draft of what has been written through them. */
void pointers_check(wd *w);

void watch_component(wd *w, const struct component *component);
/* Forgets the changes that a turn has been shown. */
void watch_clear(wd *w);
uint64_t watch_block_word(const wd *w, const wd_term *term, uint32_t word);
const struct mask *watch_rows(const wd *w, const wd_term *term, uint32_t block);
/* Copies up to `most` of a growable array, and returns its length. */
size_t hand_over(const entity_t *all, wd_entity *found, size_t most);

/* module.c */

void module_load(wd *w);
/* These check terms against the schema, or fail. */
void module_bind_field(wd *w, wd_term *term);
void module_bind_system(wd *w, wd_system *declared);
/* The advice for a write outside Writes=. */
const char *writes_advice(wd *w, const struct component *component);

/* script.c */

void script_load(wd *w);
/* If Lua is running, makes the failure an error there, and does not return. */
void script_raise(enum outcome outcome, const struct error *why);
/* For a script, sets the frames and returns true. Safe in a signal handler. */
bool script_backtrace(struct last_words *words);

/* match.c */

/* One word of the set of blocks in which rows may match. */
uint64_t match_block_word(const wd *w, const struct system *system, uint32_t word);
/* The rows of the block that match; the result may be `spare`. */
const struct mask *match_rows(const wd *w, const struct system *system, uint32_t block,
                              struct mask *spare);
/* Whether every resource that the system needs exists. */
bool match_resources(const wd *w, const struct system *system);

static inline bool term_watches(const wd_term *term)
{
    return term->access == WD_ACCESS_ADDED || term->access == WD_ACCESS_CHANGED;
}

static inline bool term_required(const wd_term *term)
{
    return term_watches(term) || term->access == WD_ACCESS_READ ||
           term->access == WD_ACCESS_WRITE || term->access == WD_ACCESS_WITH;
}

static inline bool term_on_rows(const wd_term *term)
{
    return term_component(term) && term_component(term)->sort == SORT_COMPONENT;
}

#define EACH_TERM(term, system) \
    for (const wd_term *(term) = (system)->declared->terms; \
         (term) < (system)->declared->terms + (system)->declared->term_count; (term)++)

/* fused.c, pass.c */

/* Appends a row-local system to *batch, which may be null. */
void batch_add(wd *w, struct batch **batch, struct system *system);
void batch_run(wd *w, struct batch *batch);
/* Runs from `slot` on. With `metered`, stops when the budget is used up and returns the slot at
 * which to go on; otherwise, and at the end, returns 0. */
uint32_t pass_run(wd *w, const struct system *system, uint32_t slot, bool metered);

/* turn.c */

void turn_run(wd *w);
/* Takes up to `wanted` iterations from the budget, and returns how many it got. */
uint64_t meter_take(wd *w, uint64_t wanted);

/* Counts an iteration that has been done, and returns whether the budget is used up. */
bool meter_count(wd *w);

static inline void system_charge(wd *w, const struct system *system, uint64_t nsec)
{
    _Atomic uint64_t *total = &w->control->system_nsec[system->index];
    atomic_store_explicit(total, atomic_load_explicit(total, memory_order_relaxed) + nsec,
                          memory_order_relaxed);
}

/* config.c, sql.c */

void config_load(wd *w);
void sql_release(wd *w);
/* Adds [sql, [arguments]] to the open array. */
void pack_statement(wd *w, struct pack *p, size_t count, const wd_value *values,
                    const char *function);
/* Reads a store job's result. `error`, unless null, stands in for it. */
wd_result sql_result(wd *w, msgpack_object outcome, const char *error);
msgpack_object value_object(wd_value value);

/* bank.c */

void bank_set_up(wd *w);
char *bank_address(const wd *w, uint64_t offset);
/* Makes `bank`, which may be none, the only writable part of the published world. Close it before
 * the daemon hears that the turn is over. */
void bank_open(wd *w, struct bank_grant bank);
void bank_close(wd *w);
/* For the team's threads, before they run the module: gives them the access that the turn has. */
void bank_follow(const wd *w);
