/* worldd.h: all that a service module needs. worldd-sdk(3) is the guide.
 *
 *   cc -shared $(pkg-config --cflags worldd) crops.c -o crops.so
 *
 * A module runs in a process of its own. Its static variables last as long as that process; they
 * are not saved and not rolled back, so anything that matters belongs in components.
 *
 * Call these functions from the thread that called your hook. A mistake in a call, such as an
 * unknown name or the wrong hook, fails the service with a message that names the fix. */
#ifndef WORLDD_H
#define WORLDD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Changes when modules must be rebuilt. The daemon refuses a module built for another. */
#define WD_ABI 1

#define WD_API __attribute__((visibility("default")))
#define WD_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

/* The running service. */
typedef struct wd wd;

/* An entity's id. It is never 0, never reused, and exact as a double. */
typedef uint64_t wd_entity;

/* Stands for the entity when a resource is read or written. */
#define WD_WORLD ((wd_entity)0)

/* ---- Hooks ----
 * Define those that you need. Provision and deinit run beside the tick and cannot touch the world.
 * The others are turns: all that one does takes effect when it returns, or none of it. */

/* First, in every new process: read settings, use SQL, and call wd_each. */
WD_API void wd_provision(wd *w);
/* Once in a world's life, before the service first comes up. */
WD_API void wd_populate(wd *w);
/* Each time the service comes up. */
WD_API void wd_up(wd *w);
/* Every tick, before the systems given to wd_each. */
WD_API void wd_turn(wd *w);
/* When the service is stopped or reloaded while all that it requires is up. */
WD_API void wd_down(wd *w);
/* Last, unless the process died. It also follows a provision that failed or was cancelled. */
WD_API void wd_deinit(wd *w);

/* ---- Systems ----
 * A system is a loop over the entities that match its terms. Each term with a field becomes an
 * array of rows.count values, named after the field unless a fourth argument names it:
 *
 *   WD_SYSTEM(move, WD_WRITE(float, Position, x), WD_READ(float, Velocity, x, speed))
 *   {
 *       for (int i = 0; i < rows.count; i++)
 *           x[i] += speed[i] * (float)rows.dt;
 *   }
 *
 * C types: bool, int8_t to uint64_t, float, double, wd_entity, uint8_t for an enum, WD_STRING(N)
 * for string(N), and float[3] for f32[3]. A resource's field is a pointer to its one value.
 * Every term in the module is checked against the schema and Writes= at provision. */

typedef struct wd_rows {
    int count;
    double dt; /* As wd_dt. */
} wd_rows;

/* A row-local system: row i's results depend only on row i, resources and variables that do not
 * change meanwhile. Rows come in any order, on several threads, and consecutive systems share one
 * trip through memory. Takes 1 to 24 terms. */
#define WD_SYSTEM(name, ...) WD_SYSTEM_(name, __VA_ARGS__)

/* A system that may do anything: it gets `w`, and rows in a fixed order on one thread. It does not
 * visit entities that came to match after it began. One that stops matching is skipped, unless it
 * is among the rows of the current call. */
#define WD_PASS(name, ...) WD_PASS_(name, __VA_ARGS__)

/* Terms. Entities must have the component; WD_WRITE also needs it in the unit's Writes=. */
#define WD_READ(type, component, ...) WD_TERM_(READ, type, component, __VA_ARGS__, __VA_ARGS__, )
#define WD_WRITE(type, component, ...) WD_TERM_(WRITE, type, component, __VA_ARGS__, __VA_ARGS__, )
#define WD_WITH(component) WD_TERM_(WITH, char, component, , , )
/* Entities must lack the component. */
#define WD_WITHOUT(component) WD_TERM_(WITHOUT, char, component, , , )
/* A read-only array that is NULL in calls whose rows lack the component. */
#define WD_OPTIONAL(type, component, ...) \
    WD_TERM_(OPTIONAL, type, component, __VA_ARGS__, __VA_ARGS__, )
/* An array of the rows' entities. */
#define WD_ID(name) WD_TERM_(ID, wd_entity, , , name, )

/* UTF-8 text of at most `bytes` bytes, and its terminator. */
#define WD_STRING(bytes) char[(bytes) + 1]

typedef struct wd_system wd_system;

/* Runs the system every turn, in the order of these calls. Provision only. */
WD_API void wd_each(wd *w, wd_system *system);
/* Runs the system now. Turns only. */
WD_API void wd_run(wd *w, wd_system *system);
/* Runs a WD_PASS from where it last stopped until Budget= is used up; each row is an iteration,
 * and each call visits at least one. Returns true if it reached the last row, and then starts over
 * next time. It may visit entities that came to match meanwhile. The position is saved and rolled
 * back. Turns only; at most 16 passes a service. */
WD_API bool wd_resume(wd *w, wd_system *pass);
/* Counts one iteration, and returns true if the turn has used up its Budget=. Cheap enough for a
 * hot loop: `while (!wd_exhausted(w))` runs 500 times under Budget=500 iterations. Stepped and
 * batch runs ignore a Budget= that is a time, so the loop must also end when its work does. */
WD_API bool wd_exhausted(wd *w);

/* ---- Entities ----
 * Turns only. A turn sees its own changes at once. Given a dead entity, these do nothing and
 * return false, 0 or NULL. */

/* Returns a new entity. `what` names prefabs and components, separated by spaces, whose components
 * must all be in Writes=. A prefab wins over a component of exactly the same name. */
WD_API wd_entity wd_spawn(wd *w, const char *what);
/* The entity must have a component that is in Writes=. */
WD_API bool wd_despawn(wd *w, wd_entity e);
WD_API bool wd_alive(wd *w, wd_entity e);
/* Whether the entity has every component in `what`. */
WD_API bool wd_has(wd *w, wd_entity e, const char *what);
/* Adds prefabs and components as wd_spawn does. A component that the entity already has keeps its
 * values, except those that a prefab sets. */
WD_API bool wd_add(wd *w, wd_entity e, const char *what);
/* Returns whether the entity had any of the components, which must be in Writes=. */
WD_API bool wd_remove(wd *w, wd_entity e, const char *what);
/* How many entities have every component in `what`. */
WD_API size_t wd_count(wd *w, const char *what);

/* ---- Fields of one entity ----
 * Declare the fields once in a file, with WD_READ and WD_WRITE terms. Then use them in turns:
 *
 *   WD_FIELDS(WD_READ(float, Weather, rain), WD_WRITE(int32_t, Health, hp));
 *   wd_set(w, e, Health, hp, wd_get(w, WD_WORLD, Weather, rain) > 5 ? 0 : 10);
 *
 * Pointers last until the turn ends. They are NULL if the entity is dead or lacks the component. */
#define WD_FIELDS(...) WD_EACH_(WD_FIELD_, __VA_ARGS__) extern const int wd_abi

/* The value, or 0 if there is none. Not for arrays and strings. */
#define wd_get(w, e, component, field) \
    __extension__({ \
        const wd_type_##component##_##field *wd_found = wd_peek(w, e, component, field); \
        wd_found ? *wd_found : (wd_type_##component##_##field)0; \
    })
/* Sets the value and returns whether there was one to set. Not for arrays and strings. */
#define wd_set(w, e, component, field, value) \
    __extension__({ \
        wd_type_##component##_##field wd_new = (value), \
                                      *wd_place = wd_edit(w, e, component, field); \
        wd_place ? (*wd_place = wd_new, true) : false; \
    })
/* The same for a string. Text that does not fit fails the turn; it is never cut. */
#define wd_set_text(w, e, component, field, text) \
    wd_field_set_text(w, e, &wd_writable_##component##_##field, text)
/* A pointer for reading. It may miss later writes. */
#define wd_peek(w, e, component, field) \
    ((const wd_type_##component##_##field *)wd_field_read(w, e, &wd_field_##component##_##field))
/* A pointer for reading and writing. */
#define wd_edit(w, e, component, field) \
    ((wd_type_##component##_##field *)wd_field_write(w, e, &wd_writable_##component##_##field))
/* A pointer to the value as it was when the turn began. */
#define wd_published(w, e, component, field) \
    ((const wd_type_##component##_##field *)wd_field_published(w, e, \
                                                               &wd_field_##component##_##field))

/* The number of an enum's value, as in wd_enum(w, "Crop.kind", "wheat"). Any hook. */
WD_API uint8_t wd_enum(wd *w, const char *field, const char *name);

/* ---- Time and chance ---- Turns only. */

/* The number of this tick, from 1. In populate, up and down it is that of the last tick. */
WD_API uint64_t wd_tick(wd *w);
/* Seconds of world time at the end of that tick. */
WD_API double wd_time(wd *w);
/* Seconds of world time from one turn to the next: a tick, or IntervalSec= if that is longer. */
WD_API double wd_dt(wd *w);
/* The next value of the service's own stream, which follows from the world's seed and the unit's
 * name, and is saved and rolled back: 64 bits, a number in [0, 1), or one in [0, limit). */
WD_API uint64_t wd_random_bits(wd *w);
WD_API double wd_random(wd *w);
WD_API uint64_t wd_random_below(wd *w, uint64_t limit);

/* ---- Settings and assets ---- Any hook. */

/* A key of the unit's [Config], or `fallback` if it is not set. A value of the wrong form fails the
 * service, naming its file and line. Text lasts as long as the process. */
WD_API const char *wd_config_text(wd *w, const char *key, const char *fallback);
WD_API double wd_config_number(wd *w, const char *key, double fallback);
WD_API int64_t wd_config_integer(wd *w, const char *key, int64_t fallback);
WD_API bool wd_config_bool(wd *w, const char *key, bool fallback);
/* Reads a duration such as "1min 30s". */
WD_API double wd_config_seconds(wd *w, const char *key, double fallback);
/* Fails the service with the key's file and line, and `why`. It is not restarted. */
WD_API __attribute__((noreturn)) void wd_config_reject(wd *w, const char *key, const char *why);

/* The unit's name, such as "herd@north.service". */
WD_API const char *wd_name(wd *w);

/* A file of the unit's Assets=, as it was when the service was started or reloaded. It is
 * read-only, has a zero byte after `size`, and lasts as long as the process. */
typedef struct wd_file {
    const char *name, *data;
    size_t size;
} wd_file;

/* By its path from the world's folder. */
WD_API const wd_file *wd_asset(wd *w, const char *name);
/* In the order of Assets=, and by name within a folder or pattern. NULL past the last. */
WD_API const wd_file *wd_asset_at(wd *w, size_t index);

/* ---- Logging and failing ---- Any hook. */

/* Writes a line to the service's log, as stdout and stderr do. */
WD_API void wd_log(wd *w, const char *format, ...) WD_PRINTF(2);
WD_API void wd_warn(wd *w, const char *format, ...) WD_PRINTF(2);
/* Fails the service with this message and discards the turn. Restart= decides what follows. */
WD_API __attribute__((noreturn)) void wd_fail(wd *w, const char *format, ...) WD_PRINTF(2);
/* Like wd_fail, and also restarts every other service from the committed world. */
WD_API __attribute__((noreturn)) void wd_critical(wd *w, const char *format, ...) WD_PRINTF(2);
/* Whether the start was called off. A long provision should check, and return early. */
WD_API bool wd_cancelled(wd *w);

/* ---- SQL ---- Provision and deinit only; these block. A failed statement fails the service. */

typedef enum wd_sql_type { WD_NULL, WD_INTEGER, WD_REAL, WD_TEXT, WD_BLOB } wd_sql_type;

/* A number fills both `integer` and `real`. `text` is terminated, and "" for what is not text. */
typedef struct wd_value {
    wd_sql_type type;
    int64_t integer;
    double real;
    const char *text;
    size_t size;
} wd_value;

/* A result. It lasts until the next wd_sql, or the end of the hook. */
typedef struct wd_table {
    size_t rows, columns;
    const wd_value *cells;
    uint64_t serial;
} wd_table;

/* Runs `statements` as one transaction, unless this world has already had the service's migration
 * of this number. Number them from 1, call them in order, and never change one that has run: that
 * fails the service. */
WD_API void wd_migrate(wd *w, int number, const char *statements);
/* Runs one statement with up to 23 arguments bound to its ? marks: integers, floating point,
 * strings, NULL and wd_blob. Reads see the last save, and a write is durable when it returns. */
#define wd_sql(w, ...) \
    wd_sql_values(w, WD_COUNT_(__VA_ARGS__), (const wd_value[]){ WD_EACH_(WD_VALUE_, __VA_ARGS__) })
/* One value of a result; both count from 0. */
WD_API wd_value wd_cell(wd *w, wd_table table, size_t row, size_t column);

static inline wd_value wd_blob(const void *data, size_t size)
{
    return (wd_value){ .type = WD_BLOB, .text = (const char *)data, .size = size };
}

/* ---- What the macros above are made of. Modules do not use it directly. ---- */

enum { WD_STRIP = 256 }; /* The usual rows.count of a row-local system. */

typedef enum wd_access {
    WD_ACCESS_READ,
    WD_ACCESS_WRITE,
    WD_ACCESS_OPTIONAL,
    WD_ACCESS_WITH,
    WD_ACCESS_WITHOUT,
    WD_ACCESS_ID,
} wd_access;

typedef struct wd_term {
    wd_access access;
    int line;
    const char *component, *field;
    const char *element; /* The C type of one element. */
    size_t size;
    const char *file;
    const void *bound[2];
} wd_term;

/* `end` points past the system's arrays, one for each term. */
typedef void wd_body(wd *w, wd_rows rows, void *const *end);

struct wd_system {
    const char *name;
    bool row_local;
    int term_count;
    wd_term *terms;
    wd_body *bodies[3]; /* For any CPU, AVX2 and AVX-512. */
    void *bound;
};

WD_API void wd_declare_system(int abi, wd_system *system);
WD_API void wd_declare_field(int abi, wd_term *field);
WD_API const void *wd_field_read(wd *w, wd_entity e, const wd_term *field);
WD_API const void *wd_field_published(wd *w, wd_entity e, const wd_term *field);
WD_API void *wd_field_write(wd *w, wd_entity e, const wd_term *field);
WD_API bool wd_field_set_text(wd *w, wd_entity e, const wd_term *field, const char *text);
/* values[0] is the statement. */
WD_API wd_table wd_sql_values(wd *w, size_t count, const wd_value *values);

#ifndef WD_IMPLEMENTATION
WD_API __attribute__((weak)) const int wd_abi = WD_ABI;

/* Fused multiply-add rounds differently, and the same world must come out on every CPU. */
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#else
#pragma GCC optimize("fp-contract=off")
#endif
#endif

static inline wd_value wd_from_integer_(int64_t value)
{
    return (wd_value){ .type = WD_INTEGER, .integer = value };
}

static inline wd_value wd_from_real_(double value)
{
    return (wd_value){ .type = WD_REAL, .real = value };
}

static inline wd_value wd_from_text_(const char *text)
{
    return (wd_value){ .type = text ? WD_TEXT : WD_NULL,
                       .text = text,
                       .size = text ? __builtin_strlen(text) : 0 };
}

static inline wd_value wd_from_value_(wd_value value)
{
    return value;
}

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WD_VALUE_(n, value) _Generic((value), wd_value: wd_from_value_, \
    float: wd_from_real_, double: wd_from_real_, char *: wd_from_text_, \
    const char *: wd_from_text_, void *: wd_from_text_, default: wd_from_integer_)(value),

#define WD_TERM_(kind, type, component, field, name, ...) (kind, type, component, field, name, __LINE__)

#define WD_IS_(type, name) type *: name, type (*)[]: name
#define WD_ELEMENT_(type) _Generic((__typeof__(type) *)0, \
    WD_IS_(_Bool, "bool"), WD_IS_(float, "float"), WD_IS_(double, "double"), \
    WD_IS_(int8_t, "int8_t"), WD_IS_(int16_t, "int16_t"), WD_IS_(int32_t, "int32_t"), \
    WD_IS_(uint8_t, "uint8_t"), WD_IS_(uint16_t, "uint16_t"), WD_IS_(uint32_t, "uint32_t"), \
    WD_IS_(long, "int64_t"), WD_IS_(unsigned long, "uint64_t"), \
    WD_IS_(long long, "int64_t"), WD_IS_(unsigned long long, "uint64_t"), \
    char (*)[]: "char", char (*)[][WD_INNER_(type)]: "char", default: "")
#define WD_INNER_(type) sizeof(**__builtin_choose_expr( \
    __builtin_classify_type(*(__typeof__(type) *)0) == __builtin_classify_type((void *)0), \
    (__typeof__(type) *)0, (char (*)[1])0))

#define WD_DESCRIBE_(n, kind, type, component, field, name, line) \
    { WD_ACCESS_##kind, line, #component, #field, WD_ELEMENT_(type), sizeof(type), __FILE__, { 0 } }
#define WD_LIST_(n, term) WD_CALL_(WD_DESCRIBE_, n, WD_OPEN_ term),

/* Each kind of term keeps or drops a piece of text. */
#define WD_ARRAY_READ_(...) __VA_ARGS__
#define WD_ARRAY_WRITE_(...) __VA_ARGS__
#define WD_ARRAY_OPTIONAL_(...) __VA_ARGS__
#define WD_ARRAY_ID_(...) __VA_ARGS__
#define WD_ARRAY_WITH_(...)
#define WD_ARRAY_WITHOUT_(...)
#define WD_CONST_READ_ const
#define WD_CONST_WRITE_
#define WD_CONST_OPTIONAL_ const
#define WD_CONST_ID_ const
#define WD_WRITABLE_READ_(...)
#define WD_WRITABLE_WRITE_(...) __VA_ARGS__

#define WD_PARAMETER_(n, term) WD_CALL_(WD_PARAMETER_OF_, n, WD_OPEN_ term)
#define WD_PARAMETER_OF_(n, kind, type, component, field, name, line) \
    WD_ARRAY_##kind##_(, WD_CONST_##kind##_ __typeof__(type) *name)
#define WD_RESTRICTED_(n, term) WD_CALL_(WD_RESTRICTED_OF_, n, WD_OPEN_ term)
#define WD_RESTRICTED_OF_(n, kind, type, component, field, name, line) \
    WD_ARRAY_##kind##_(, WD_CONST_##kind##_ __typeof__(type) *__restrict name)
#define WD_ARGUMENT_(n, term) WD_CALL_(WD_ARGUMENT_OF_, n, WD_OPEN_ term)
#define WD_ARGUMENT_OF_(n, kind, ...) WD_ARRAY_##kind##_(, wd_end[-n])

#define WD_FIELD_(n, term) WD_CALL_(WD_FIELD_OF_, n, WD_OPEN_ term)
#define WD_FIELD_OF_(n, kind, type, component, field, name, line) \
    typedef __typeof__(type) wd_type_##component##_##field; \
    static wd_term wd_field_##component##_##field = \
        WD_DESCRIBE_(n, kind, type, component, field, name, line); \
    WD_WRITABLE_##kind##_(static wd_term wd_writable_##component##_##field \
        __attribute__((alias("wd_field_" #component "_" #field), unused));) \
    __attribute__((constructor)) static void wd_declare_##component##_##field(void) \
    { wd_declare_field(WD_ABI, &wd_field_##component##_##field); }

#define WD_REGISTER_(name, local, base, avx2, avx512, ...) \
    static wd_term wd_terms_##name[] = { WD_EACH_(WD_LIST_, __VA_ARGS__) }; \
    static wd_system name = { #name, local, WD_COUNT_(__VA_ARGS__), wd_terms_##name, \
                              { base, avx2, avx512 }, 0 }; \
    __attribute__((constructor)) static void wd_declare_##name(void) \
    { wd_declare_system(WD_ABI, &name); }

#ifdef __x86_64__
#define WD_AVX2_ __attribute__((target("avx2")))
#define WD_AVX512_ __attribute__((target("avx512f,avx512vl,avx512bw,avx512dq")))
#else
#define WD_AVX2_
#define WD_AVX512_
#endif

/* With a constant count the compiler drops the loop's remainder, and vectorises even at -O2. */
#define WD_VARIANT_(target, variant, name, ...) \
    target static void wd_##variant##_##name(wd *wd_self, wd_rows wd_all, void *const *wd_end) \
    { \
        (void)wd_self, (void)wd_end; \
        if (__builtin_expect(wd_all.count == WD_STRIP, 1)) \
            wd_body_##name((wd_rows){ WD_STRIP, wd_all.dt } WD_EACH_(WD_ARGUMENT_, __VA_ARGS__)); \
        else \
            wd_body_##name(wd_all WD_EACH_(WD_ARGUMENT_, __VA_ARGS__)); \
    }

#define WD_SYSTEM_(name, ...) \
    __attribute__((always_inline)) static inline void \
    wd_body_##name(wd_rows rows WD_EACH_(WD_RESTRICTED_, __VA_ARGS__)); \
    WD_VARIANT_(, base, name, __VA_ARGS__) \
    WD_VARIANT_(WD_AVX2_, avx2, name, __VA_ARGS__) \
    WD_VARIANT_(WD_AVX512_, avx512, name, __VA_ARGS__) \
    WD_REGISTER_(name, true, wd_base_##name, wd_avx2_##name, wd_avx512_##name, __VA_ARGS__) \
    static inline void wd_body_##name(wd_rows rows WD_EACH_(WD_RESTRICTED_, __VA_ARGS__))

#define WD_PASS_(name, ...) \
    static void wd_body_##name(wd *w, wd_rows rows WD_EACH_(WD_PARAMETER_, __VA_ARGS__)); \
    static void wd_base_##name(wd *wd_self, wd_rows wd_all, void *const *wd_end) \
    { (void)wd_end; wd_body_##name(wd_self, wd_all WD_EACH_(WD_ARGUMENT_, __VA_ARGS__)); } \
    WD_REGISTER_(name, false, wd_base_##name, wd_base_##name, wd_base_##name, __VA_ARGS__) \
    static void wd_body_##name(wd *w __attribute__((unused)), \
                               wd_rows rows WD_EACH_(WD_PARAMETER_, __VA_ARGS__))

/* WD_EACH_(m, a, b) gives m(2, a) m(1, b). */
#define WD_EACH_(m, ...) WD_PICK_(WD_EACH_, WD_COUNT_(__VA_ARGS__))(m, __VA_ARGS__)
#define WD_PICK_(name, n) WD_PASTE_(name, n)
#define WD_PASTE_(name, n) name##n##_
#define WD_CALL_(m, ...) m(__VA_ARGS__)
#define WD_OPEN_(...) __VA_ARGS__
#define WD_COUNT_(...) WD_25TH_(__VA_ARGS__, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, \
    12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define WD_25TH_(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, ...) y
#define WD_EACH_1_(m, t) m(1, t)
#define WD_EACH_2_(m, t, ...) m(2, t) WD_EACH_1_(m, __VA_ARGS__)
#define WD_EACH_3_(m, t, ...) m(3, t) WD_EACH_2_(m, __VA_ARGS__)
#define WD_EACH_4_(m, t, ...) m(4, t) WD_EACH_3_(m, __VA_ARGS__)
#define WD_EACH_5_(m, t, ...) m(5, t) WD_EACH_4_(m, __VA_ARGS__)
#define WD_EACH_6_(m, t, ...) m(6, t) WD_EACH_5_(m, __VA_ARGS__)
#define WD_EACH_7_(m, t, ...) m(7, t) WD_EACH_6_(m, __VA_ARGS__)
#define WD_EACH_8_(m, t, ...) m(8, t) WD_EACH_7_(m, __VA_ARGS__)
#define WD_EACH_9_(m, t, ...) m(9, t) WD_EACH_8_(m, __VA_ARGS__)
#define WD_EACH_10_(m, t, ...) m(10, t) WD_EACH_9_(m, __VA_ARGS__)
#define WD_EACH_11_(m, t, ...) m(11, t) WD_EACH_10_(m, __VA_ARGS__)
#define WD_EACH_12_(m, t, ...) m(12, t) WD_EACH_11_(m, __VA_ARGS__)
#define WD_EACH_13_(m, t, ...) m(13, t) WD_EACH_12_(m, __VA_ARGS__)
#define WD_EACH_14_(m, t, ...) m(14, t) WD_EACH_13_(m, __VA_ARGS__)
#define WD_EACH_15_(m, t, ...) m(15, t) WD_EACH_14_(m, __VA_ARGS__)
#define WD_EACH_16_(m, t, ...) m(16, t) WD_EACH_15_(m, __VA_ARGS__)
#define WD_EACH_17_(m, t, ...) m(17, t) WD_EACH_16_(m, __VA_ARGS__)
#define WD_EACH_18_(m, t, ...) m(18, t) WD_EACH_17_(m, __VA_ARGS__)
#define WD_EACH_19_(m, t, ...) m(19, t) WD_EACH_18_(m, __VA_ARGS__)
#define WD_EACH_20_(m, t, ...) m(20, t) WD_EACH_19_(m, __VA_ARGS__)
#define WD_EACH_21_(m, t, ...) m(21, t) WD_EACH_20_(m, __VA_ARGS__)
#define WD_EACH_22_(m, t, ...) m(22, t) WD_EACH_21_(m, __VA_ARGS__)
#define WD_EACH_23_(m, t, ...) m(23, t) WD_EACH_22_(m, __VA_ARGS__)
#define WD_EACH_24_(m, t, ...) m(24, t) WD_EACH_23_(m, __VA_ARGS__)
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

#endif
