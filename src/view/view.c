#include "view/view.h"

#include <assert.h>

#include "base/hash.h"

/* An update by blocks stops at the block that takes it past either. */
constexpr uint64_t UPDATE_SIZE = 256 * KIB;
enum { UPDATE_ENTITIES = 32768 };
/* A search that finds more gives way to going by blocks, until the view has shrunk to a quarter. */
enum { SEARCH_MAX = 16384 };
/* The most that msgpack takes for a number or a header. */
enum { SCALAR_MAX = 9 };

/* An entity's entry is a head and then, for each component that it was sent with, a mark. A head is
 * its id and the count of marks. A mark is a hash, with the component's place in the filter. */
enum { ID_BITS = 53, PLACE_MASK = COMPONENTS_MAX - 1 };
constexpr uint64_t ID_MASK = ((uint64_t)1 << ID_BITS) - 1;
constexpr uint64_t STAYED = (uint64_t)1 << 63;

struct page {
    uint64_t stamp;
    uint64_t *entries;
};

struct view {
    struct atlas *atlas;
    struct filter filter;
    /* The resources; then a page for each block, or one for all that a search finds. */
    struct page *pages;
    bool by_blocks;
    uint64_t stamp; /* As of the start of the last sweep over the pages. */
    uint32_t next_page; /* Of a sweep that is under way, or 0. */
    size_t row_size_max;
    bool introduced;
};

enum { ENTER, CHANGE, LEAVE, LISTS };

static struct {
    struct list {
        char *bytes;
        uint32_t count;
    } lists[LISTS];
    uint64_t *entries;
    uint32_t *table; /* Open-addressed by id: places in the old entries, counted from 1. */
} scratch;

struct view *view_new(struct atlas *atlas, struct filter *filter)
{
    struct view *v = xcalloc(1, sizeof *v);
    *v = (struct view){ .atlas = atlas, .filter = *filter, .row_size_max = 2UL * SCALAR_MAX };
    EACH (shown, filter->shown) {
        v->row_size_max += 2UL * SCALAR_MAX;
        EACH (f, shown->component->fields)
            v->row_size_max +=
                SCALAR_MAX + (size_t)field_elements(f) *
                                 (SCALAR_MAX + (f->names ? NAME_SIZE_MAX : f->element_size));
    }
    v->by_blocks = filter_is_plain(filter);
    *filter = (struct filter){};
    return v;
}

void view_free(struct view *v)
{
    if (!v)
        return;
    EACH (page, v->pages)
        arrfree(page->entries);
    arrfree(v->pages);
    filter_cleanup(&v->filter);
    free(v);
}

static inline uint32_t count_marks(const uint64_t *entry)
{
    return entry[0] >> ID_BITS & PLACE_MASK;
}

#define EACH_ENTRY(entry, entries) \
    for (uint64_t *(entry) = (entries); (entry) && (entry) < (entries) + arrlen(entries); \
         (entry) += 1 + count_marks(entry))

static inline uint32_t *probe(uint64_t *entries, entity_t e)
{
    size_t size = arrlenu(scratch.table), at = (e * 0x9e3779b97f4a7c15 >> 32) & (size - 1);
    while (scratch.table[at] && (entries[scratch.table[at] - 1] & ID_MASK) != e)
        at = (at + 1) & (size - 1);
    return &scratch.table[at];
}

static void index_entries(uint64_t *entries)
{
    size_t size = (size_t)4 << (63 - __builtin_clzll(arrlenu(entries) | 1));
    arrsetlen(scratch.table, size);
    memset(scratch.table, 0, size * sizeof *scratch.table);
    EACH_ENTRY(entry, entries)
    *probe(entries, *entry & ID_MASK) = (uint32_t)(entry - entries) + 1;
}

/* The room must have been made. */
static inline int append(void *cursor, const char *data, size_t size)
{
    *(char **)cursor = (char *)memcpy(*(char **)cursor, data, size) + size;
    return 0;
}

#define AT(cursor) (&(msgpack_packer){ cursor, append })

static inline char *list_begin(struct list *list, size_t most)
{
    arrsetcap(list->bytes, arrlenu(list->bytes) + most);
    assert(list->bytes);
    list->count++;
    return list->bytes + arrlenu(list->bytes);
}

static inline void list_end(struct list *list, const char *cursor)
{
    stbds_header(list->bytes)->length = (size_t)(cursor - list->bytes);
}

static inline uint64_t bits_of(const char *value, size_t size)
{
    return size == 4   ? *(const uint32_t *)value
           : size == 1 ? *(const uint8_t *)value
                       : XXH3_64bits(value, size);
}

static inline uint64_t hash_row(const struct component *component, const char *chunk, uint32_t row)
{
    uint64_t hash = 0;
    EACH (f, component->fields) {
        hash = (hash ^ bits_of(chunk + field_offset(f, row), f->size)) * 0xbf58476d1ce4e5b9;
        hash = (hash ^ hash >> 32) * 0x94d049bb133111eb;
        hash ^= hash >> 29;
    }
    return hash & ~(uint64_t)PLACE_MASK;
}

__attribute__((noinline)) static char *put_field(char *cursor, const struct field *f,
                                                 const char *value)
{
    if (f->length)
        msgpack_pack_array(AT(&cursor), f->length);
    for (uint32_t i = 0; i < field_elements(f); i++)
        msgpack_pack_object(AT(&cursor), field_load(f, value, i));
    return cursor;
}

static inline void put_values(char **cursor, const struct component *component, const char *chunk,
                              uint32_t row)
{
    msgpack_pack_array(AT(cursor), arrlenu(component->fields));
    EACH (f, component->fields) {
        const char *value = chunk + field_offset(f, row);
        if (f->type == TYPE_F32 && !f->length)
            msgpack_pack_float(AT(cursor), *(const float *)value);
        else
            *cursor = put_field(*cursor, f, value);
    }
}

/* What is to be sent of one entity. */
struct news {
    uint32_t count;
    struct {
        uint32_t place;
        const char *chunk; /* Null if the component is gone. */
    } items[COMPONENTS_MAX];
};

static inline void put_row(struct list *list, const struct view *v, entity_t e,
                           const struct news *news)
{
    char *cursor = list_begin(list, v->row_size_max);
    msgpack_pack_array(AT(&cursor), 1 + 2 * (size_t)news->count);
    msgpack_pack_uint64(AT(&cursor), e);
    for (uint32_t i = 0; i < news->count; i++) {
        msgpack_pack_uint32(AT(&cursor), news->items[i].place);
        if (news->items[i].chunk)
            put_values(&cursor, v->filter.shown[news->items[i].place].component,
                       news->items[i].chunk, entity_row(e));
        else
            msgpack_pack_nil(AT(&cursor));
    }
    list_end(list, cursor);
}

/* Writes the entity's new entry, given the old one or null. Returns its length, which is 0 if the
 * entity is not in the view. */
static inline uint32_t compare(const struct view *v, uint64_t since, entity_t e,
                               const uint64_t *old, uint64_t *entry, struct news *news)
{
    const struct world *w = v->atlas->world;
    const struct filter *f = &v->filter;
    uint32_t block = entity_block(e), row = entity_row(e), marks = 0, place = 0, next = 1;
    uint32_t old_end = old ? 1 + count_marks(old) : 0;
    news->count = 0;
    for (const struct named_field *shown = f->shown; place < arrlenu(f->shown); place++, shown++) {
        const struct block *b = world_block(w, shown->component, block);
        bool had = next < old_end && (old[next] & PLACE_MASK) == place;
        bool has = b && bit_get(world_rows(w, shown->component, block)->words, row) &&
                   (!shown->owned || player_owns(w, f->player, e, shown));
        if (!has && shown->required && e != ENTITY_WORLD)
            return 0;
        const char *chunk = has ? block_chunk(w, b) : nullptr;
        if (has)
            entry[++marks] = had && block_stamp(w, b) <= since
                                 ? old[next]
                                 : hash_row(shown->component, chunk, row) | place;
        if (has != had || (has && entry[marks] != old[next])) {
            news->items[news->count].place = place;
            news->items[news->count++].chunk = chunk;
        }
        next += had;
    }
    entry[0] = e | (uint64_t)marks << ID_BITS;
    return marks ? 1 + marks : 0;
}

/* Brings a page in step with the entities that the atlas has found. */
__attribute__((flatten)) static void update_page(struct view *v, struct page *page)
{
    static struct news news;
    size_t length = 0;
    index_entries(page->entries);
    EACH (e, v->atlas->found) {
        uint32_t place = *probe(page->entries, *e);
        uint64_t *old = place ? &page->entries[place - 1] : nullptr;
        arrsetlen(scratch.entries, length + 1 + arrlenu(v->filter.shown));
        uint32_t added = compare(v, page->stamp, *e, old, scratch.entries + length, &news);
        length += added;
        if (added && old)
            *old |= STAYED;
        if (added && news.count)
            put_row(&scratch.lists[old ? CHANGE : ENTER], v, *e, &news);
    }
    EACH_ENTRY(entry, page->entries)
    {
        if (*entry & STAYED)
            continue;
        char *cursor = list_begin(&scratch.lists[LEAVE], SCALAR_MAX);
        msgpack_pack_uint64(AT(&cursor), *entry & ID_MASK);
        list_end(&scratch.lists[LEAVE], cursor);
    }
    if (arrcap(page->entries) > 4 * length)
        arrfree(page->entries);
    ARRAY_CLEAR(page->entries);
    if (length)
        memcpy(arraddnptr(page->entries, length), scratch.entries, length * sizeof(uint64_t));
    page->stamp = v->atlas->world->index->stamp;
}

/* Those that a search finds lie anywhere in memory, so their first fields are all asked for at
 * once. */
static void search(struct view *v, const struct page *page)
{
    enum { FEW = 512, FIELDS = 3 };
    const struct world *w = v->atlas->world;
    for (size_t i = 0; i < MIN(arrlenu(page->entries), FEW);
         i += CACHE_LINE / sizeof *page->entries)
        __builtin_prefetch(page->entries + i, 1);
    atlas_search(v->atlas, &v->filter);
    const struct component *first = v->filter.shown ? v->filter.shown->component : nullptr;
    EACH (e, first && arrlen(v->atlas->found) < FEW ? v->atlas->found : nullptr) {
        const struct block *b = world_block(w, first, entity_block(*e));
        for (ptrdiff_t i = 0; b && i < MIN(arrlen(first->fields), FIELDS); i++)
            __builtin_prefetch(block_chunk(w, b) + field_offset(&first->fields[i], entity_row(*e)));
    }
}

static bool block_changed(const struct view *v, uint32_t block)
{
    const struct world *w = v->atlas->world;
    EACH (input, v->filter.inputs) {
        const struct table *table = &w->index->tables[(*input)->id];
        if (bit_get(table->known.words, block) &&
            block_stamp(w, &table->blocks[block]) > v->pages[block].stamp)
            return true;
    }
    return false;
}

static bool is_stale(const struct view *v)
{
    EACH (input, v->filter.inputs)
        if (v->atlas->world->index->tables[(*input)->id].stamp > v->stamp)
            return true;
    return false;
}

static void regroup(struct view *v, bool by_blocks)
{
    SCOPED(array) struct page *old = TAKE(v->pages);
    size_t count = by_blocks ? MAX(v->atlas->world->index->block_end, 2) : 2;
    v->by_blocks = by_blocks;
    arrput(v->pages, old[0]);
    while (arrlenu(v->pages) < count)
        arrput(v->pages, (struct page){});
    for (size_t i = 1; i < arrlenu(old); i++) {
        EACH_ENTRY(entry, old[i].entries)
        {
            struct page *page = &v->pages[by_blocks ? entity_block(*entry & ID_MASK) : 1];
            size_t length = 1 + count_marks(entry);
            memcpy(arraddnptr(page->entries, length), entry, length * sizeof *entry);
        }
        arrfree(old[i].entries);
    }
}

static size_t count_shown(const struct view *v)
{
    static struct news news;
    uint64_t entry[1 + COMPONENTS_MAX];
    size_t count = 0;
    for (size_t i = 0; i < arrlenu(v->atlas->found) && count <= SEARCH_MAX; i++)
        count += compare(v, 0, v->atlas->found[i], nullptr, entry, &news) != 0;
    return count;
}

static bool has_shrunk(const struct view *v)
{
    size_t words = 0;
    EACH (page, v->pages)
        words += arrlenu(page->entries);
    return words < SEARCH_MAX / 2;
}

static size_t size_so_far(void)
{
    return arrlenu(scratch.lists[ENTER].bytes) + arrlenu(scratch.lists[CHANGE].bytes);
}

static void sweep_blocks(struct view *v)
{
    bool plain = filter_is_plain(&v->filter);
    size_t end = v->atlas->world->index->block_end, visited = 0;
    while (arrlenu(v->pages) < end)
        arrput(v->pages, (struct page){});
    for (; v->next_page < end; v->next_page++) {
        if (visited > UPDATE_ENTITIES || size_so_far() > UPDATE_SIZE)
            return;
        if (plain && !block_changed(v, v->next_page))
            continue;
        visited += atlas_list_block(v->atlas, &v->filter, v->next_page);
        update_page(v, &v->pages[v->next_page]);
    }
    v->next_page = 0;
    if (!plain && has_shrunk(v))
        regroup(v, false);
}

static void begin_sweep(struct view *v)
{
    while (arrlen(v->pages) < 2)
        arrput(v->pages, (struct page){});
    v->stamp = v->atlas->world->index->stamp;
    if (block_changed(v, 0)) {
        ARRAY_CLEAR(v->atlas->found);
        arrput(v->atlas->found, ENTITY_WORLD);
        update_page(v, v->pages);
    }
    if (!v->by_blocks)
        search(v, &v->pages[1]);
    if (!v->by_blocks && arrlen(v->atlas->found) > SEARCH_MAX && count_shown(v) > SEARCH_MAX)
        regroup(v, true);
    if (v->by_blocks)
        v->next_page = 1;
    else
        update_page(v, &v->pages[1]);
}

static void pack_layout(const struct view *v, struct pack *p)
{
    pack_array(p, "layout");
    EACH (shown, v->filter.shown) {
        pack_map(p, nullptr);
        pack_text(p, "name", shown->component->name);
        pack_array(p, "fields");
        EACH (f, shown->component->fields)
            pack_text(p, nullptr, f->name);
        pack_end(p);
        pack_end(p);
    }
    pack_end(p);
}

bool view_update(struct view *v, struct pack *p)
{
    static const char *const names[LISTS] = { "enter", "change", "leave" };
    bool first = !v->introduced, continued = v->next_page, news = false;
    if (!first && !continued && !is_stale(v))
        return false;
    if (first)
        pack_layout(v, p);
    v->introduced = true;
    if (!continued)
        begin_sweep(v);
    if (v->next_page)
        sweep_blocks(v);
    for (struct list *list = scratch.lists; list < scratch.lists + LISTS; list++) {
        news |= list->count;
        pack_items(p, names[list - scratch.lists], list->bytes, list->count);
        list->count = 0;
        ARRAY_CLEAR(list->bytes);
    }
    pack_bool(p, "more", v->next_page);
    return first || news || (continued && !v->next_page);
}

bool view_has_more(const struct view *v)
{
    return v->next_page;
}
