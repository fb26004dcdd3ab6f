/* Macros and allocation helpers that every module uses. Any thread.
 *
 * The x* allocators and the growable arrays (stb_ds) abort when memory runs out. Use them for
 * bookkeeping only: memory whose size follows the world or a user's input is checked. */
#pragma once

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define INLINE static inline __attribute__((always_inline))
#define OUT_OF_LINE __attribute__((noinline))
#define NEVER_NULL __attribute__((returns_nonnull))

enum { CACHE_LINE = 64 };

constexpr uint64_t KIB = 1 << 10;
constexpr uint64_t MIB = 1 << 20;

/* SCOPED(x) calls x_cleanup(&variable) when the variable leaves scope. TAKE moves a pointer out. */
#define SCOPED(kind) __attribute__((cleanup(kind##_cleanup)))
#define TAKE(pointer) \
    __extension__({ \
        auto taken_ = (pointer); \
        (pointer) = nullptr; \
        taken_; \
    })

void *xrealloc(void *old, size_t size) NEVER_NULL;
void *xcalloc(size_t count, size_t size) NEVER_NULL;
void *xmemdup(const void *data, size_t size) NEVER_NULL;
char *xstrdup(const char *text) NEVER_NULL;
char *xstrndup(const char *text, size_t size) NEVER_NULL;
char *xasprintf(const char *format, ...) PRINTF(1, 2) NEVER_NULL;

/* Frees *slot and stores a copy of `text`, which may be null. */
void xreplace(char **slot, const char *text);

#define STBDS_REALLOC(context, pointer, size) xrealloc(pointer, size)
#define STBDS_FREE(context, pointer) free(pointer)
#include <stb_ds.h>

/* Visits each element of a growable array, which must not grow meanwhile, through a pointer. */
#define EACH(item, array) \
    for (typeof((array) + 0)(item) = (array), \
                          item##_end = (item) ? (item) + arrlen(item) : nullptr; \
         (item) != item##_end; (item)++)

/* Empties a growable array and keeps its memory. */
#define ARRAY_CLEAR(array) ((array) ? (void)(stbds_header(array)->length = 0) : (void)0)

/* Appends to a growable array of bytes. Returns the copy, or null if there was nothing to add. */
static inline void *bytes_add(char **bytes, const void *data, size_t size)
{
    return size ? memcpy(arraddnptr(*bytes, size), data, size) : nullptr;
}

/* A list of strings is a growable array that owns them. */
void strings_free(char **strings);
void strings_sort(char **strings);
bool strings_contain(char *const *strings, const char *text);
/* Appends a copy of `text` unless the list has it. */
void strings_add(char ***strings, const char *text);

void memory_cleanup(void *pointer);
void array_cleanup(void *array);
void strings_cleanup(char ***strings);
void fd_cleanup(const int *fd);

static inline bool same(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool same_nocase(const char *a, const char *b)
{
    return strcasecmp(a, b) == 0;
}

static inline uint64_t round_up(uint64_t value, uint64_t step)
{
    return (value + step - 1) / step * step;
}

/* Stops at UINT64_MAX, which stands for infinity in times and sizes. */
static inline uint64_t add_saturating(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}
