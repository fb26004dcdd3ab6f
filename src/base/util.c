#include "base/util.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* These two of stb_ds shift bytes into the sign of an int, which harms no hash. */
__attribute__((no_sanitize("shift"))) static size_t stbds_siphash_bytes(void *p, size_t len,
                                                                        size_t seed);
/* NOLINTNEXTLINE(readability-redundant-declaration) */
__attribute__((no_sanitize("shift"))) size_t stbds_hash_bytes(void *p, size_t len, size_t seed);

/* Making a map's first index changes a global seed, so these two get a lock round them. */
static void *put_key(void *map, size_t size, void *key, size_t key_size, int mode);
static void *new_string_map(size_t size, int mode);
#define stbds_hmput_key put_key
#define stbds_shmode_func new_string_map
#define STB_DS_IMPLEMENTATION
#include <stb_ds.h>
#undef stbds_hmput_key
#undef stbds_shmode_func

static pthread_mutex_t seed_lock = PTHREAD_MUTEX_INITIALIZER;

void *stbds_hmput_key(void *map, size_t size, void *key, size_t key_size, int mode)
{
    if (map && stbds_header(STBDS_HASH_TO_ARR(map, size))->hash_table)
        return put_key(map, size, key, key_size, mode);
    pthread_mutex_lock(&seed_lock);
    map = put_key(map, size, key, key_size, mode);
    pthread_mutex_unlock(&seed_lock);
    return map;
}

void *stbds_shmode_func(size_t size, int mode)
{
    pthread_mutex_lock(&seed_lock);
    void *map = new_string_map(size, mode);
    pthread_mutex_unlock(&seed_lock);
    return map;
}

static void *or_abort(void *pointer)
{
    if (!pointer) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return pointer;
}

/* Random access to a large array on small pages spends as long on page tables as on data. */
static void *prefer_huge_pages(char *memory, size_t size)
{
    if (size >= 4 * MIB) {
        size_t lead = (uintptr_t)memory % (uintptr_t)getpagesize();
        madvise(memory - lead, size + lead, MADV_HUGEPAGE);
    }
    return memory;
}

void *xrealloc(void *old, size_t size)
{
    return prefer_huge_pages(or_abort(realloc(old, MAX(size, 1))), size);
}

void *xcalloc(size_t count, size_t size)
{
    return prefer_huge_pages(or_abort(calloc(MAX(count, 1), MAX(size, 1))), count * size);
}

void *xmemdup(const void *data, size_t size)
{
    return memcpy(xrealloc(nullptr, size), data, size);
}

char *xstrdup(const char *text)
{
    return or_abort(strdup(text));
}

char *xstrndup(const char *text, size_t size)
{
    return or_abort(strndup(size ? text : "", size));
}

char *xasprintf(const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    return or_abort(size < 0 ? nullptr : text);
}

void xreplace(char **slot, const char *text)
{
    char *copy = text ? xstrdup(text) : nullptr;
    free(*slot);
    *slot = copy;
}

void strings_free(char **strings)
{
    EACH (text, strings)
        free(*text);
    arrfree(strings);
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strings_sort(char **strings)
{
    if (strings)
        qsort(strings, arrlenu(strings), sizeof *strings, compare_strings);
}

bool strings_contain(char *const *strings, const char *text)
{
    EACH (item, strings)
        if (same(*item, text))
            return true;
    return false;
}

void strings_add(char ***strings, const char *text)
{
    if (!strings_contain(*strings, text))
        arrput(*strings, xstrdup(text));
}

void memory_cleanup(void *pointer)
{
    free(*(void **)pointer);
}

void array_cleanup(void *array)
{
    arrfree(*(char **)array);
}

void strings_cleanup(char ***strings)
{
    strings_free(*strings);
}

void fd_cleanup(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}
