#include "ecs/lookup.h"

#include "base/hash.h"

enum { KEY_RUN = 256 };

/* A hash table whose chains run through the rows' own entries. */
struct entry {
    uint32_t hash; /* 0 if the row is left out. */
    uint32_t next, previous;
};

struct page {
    struct mask known; /* The rows that had the component at the last look. */
    struct entry *entries; /* Made for the first row that is not left out. */
};

struct lookup {
    const struct world *world;
    struct draft *draft;
    struct lookup_rule rule;
    uint64_t stamp, transaction;
    size_t noted; /* How much of the draft's journal it has read. */
    uint32_t *heads;
    size_t head_count, size;
    struct page **pages;
};

/* Keys that are close, as ids and cells often are, stay close in the table. */
static uint32_t hash_of(uint64_t key)
{
    uint64_t run = key / KEY_RUN;
    run = (run ^ run >> 32) * 0x9e3779b97f4a7c15;
    run = (run ^ run >> 29) * 0xbf58476d1ce4e5b9 >> 32;
    return key ? (uint32_t)(run + key % KEY_RUN) | 1U << 31 : 0;
}

static struct entry *entry_of(const struct lookup *l, uint32_t slot)
{
    return &l->pages[slot / BLOCK_ROWS]->entries[slot % BLOCK_ROWS];
}

static uint32_t *head_of(const struct lookup *l, uint32_t hash)
{
    return &l->heads[hash & (l->head_count - 1)];
}

static void link_entry(struct lookup *l, uint32_t slot, uint32_t hash)
{
    uint32_t *head = head_of(l, hash);
    *entry_of(l, slot) = (struct entry){ hash, *head, 0 };
    if (*head)
        entry_of(l, *head)->previous = slot;
    *head = slot;
}

static void grow(struct lookup *l)
{
    free(l->heads);
    l->head_count *= 2;
    l->heads = xcalloc(l->head_count, sizeof *l->heads);
    EACH (page, l->pages)
        for (uint32_t row = 0; *page && (*page)->entries && row < BLOCK_ROWS; row++)
            if ((*page)->entries[row].hash)
                link_entry(l, (uint32_t)(page - l->pages) * BLOCK_ROWS + row,
                           (*page)->entries[row].hash);
}

static void set_hash(struct lookup *l, struct page *page, uint32_t slot, uint32_t hash)
{
    struct entry old = page->entries ? page->entries[slot % BLOCK_ROWS] : (struct entry){};
    if (old.hash == hash)
        return;
    if (!page->entries)
        page->entries = xcalloc(BLOCK_ROWS, sizeof *page->entries);
    if (old.hash) {
        *(old.previous ? &entry_of(l, old.previous)->next : head_of(l, old.hash)) = old.next;
        if (old.next)
            entry_of(l, old.next)->previous = old.previous;
        entry_of(l, slot)->hash = 0;
        l->size--;
    }
    if (hash) {
        if (++l->size > l->head_count / 2)
            grow(l);
        link_entry(l, slot, hash);
    }
}

static struct page *page_of(struct lookup *l, uint32_t block)
{
    while (arrlenu(l->pages) <= block)
        arrput(l->pages, nullptr);
    if (!l->pages[block])
        l->pages[block] = xcalloc(1, sizeof(struct page));
    return l->pages[block];
}

struct mask lookup_rows(const struct draft *d, const struct lookup_rule *rule, uint32_t block)
{
    struct mask spare, rows = *draft_rows(d, rule->component, block, &spare);
    EACH (component, rule->with)
        mask_and(&rows, draft_rows(d, *component, block, &spare));
    return rows;
}

static void refresh_block(struct lookup *l, uint32_t block)
{
    const struct lookup_rule *rule = &l->rule;
    struct page *page = page_of(l, block);
    struct mask gone = page->known;
    struct mask rows = l->draft ? lookup_rows(l->draft, rule, block)
                                : *world_rows(l->world, rule->component, block);
    mask_remove(&gone, &rows);
    EACH_BIT (row, gone.words, BLOCK_ROWS)
        set_hash(l, page, block * BLOCK_ROWS + row, 0);

    struct mask fresh = rows;
    /* Its rows change far more often than they come and go. */
    if (rule->fixed && l->world->index->slots[block].stamp <= l->stamp)
        mask_remove(&fresh, &page->known);
    page->known = rows;
    if (mask_empty(&fresh))
        return;
    const char *chunk = l->draft
                            ? draft_chunk(l->draft, rule->component, block)
                            : block_chunk(l->world, world_block(l->world, rule->component, block));
    EACH_RUN (row, end, &fresh) {
        for (; row < end; row++) {
            const char *values[] = { chunk + field_offset(rule->fields[0], row),
                                     rule->fields[1] ? chunk + field_offset(rule->fields[1], row)
                                                     : nullptr };
            set_hash(l, page, block * BLOCK_ROWS + row, hash_of(rule->key(rule->context, values)));
        }
    }
}

static void refresh_slot(struct lookup *l, uint32_t slot)
{
    const struct lookup_rule *rule = &l->rule;
    entity_t e = world_entity_in(l->world, slot);
    const char *values[2] = { draft_read(l->draft, e, rule->component, rule->fields[0]) };
    EACH (component, rule->with)
        values[0] = draft_has(l->draft, e, *component) ? values[0] : nullptr;
    if (values[0] && rule->fields[1])
        values[1] = draft_read(l->draft, e, rule->component, rule->fields[1]);
    struct page *page = page_of(l, slot / BLOCK_ROWS);
    bit_put(page->known.words, slot % BLOCK_ROWS, values[0]);
    set_hash(l, page, slot, values[0] ? hash_of(rule->key(rule->context, values)) : 0);
}

uint32_t lookup_next_changed(const struct world *w, const struct lookup_rule *rule, uint64_t since,
                             uint32_t block)
{
    const struct table *tables = w->index->tables, *own = &tables[rule->component->id];
    const uint64_t *known = (rule->with ? &tables[rule->with[0]->id] : own)->known.words;
    uint64_t latest = own->stamp;
    EACH (component, rule->with)
        latest = MAX(latest, tables[(*component)->id].stamp);
    uint32_t end = latest > since ? w->index->block_end : 0;
    for (; block < end && (block = bit_find(known, block, end, true)) < end; block++) {
        bool changed = block_stamp(w, &own->blocks[block]) > since;
        EACH (component, rule->with)
            changed |= block_stamp(w, &tables[(*component)->id].blocks[block]) > since;
        if (changed)
            return block;
    }
    return BLOCKS;
}

static void refresh_published(struct lookup *l)
{
    for (uint32_t block = 0;
         (block = lookup_next_changed(l->world, &l->rule, l->stamp, block)) < BLOCKS; block++)
        refresh_block(l, block);
    l->stamp = l->world->index->stamp;
}

bool lookup_note_matters(const struct draft *d, const struct lookup_rule *rule,
                         const struct note *note)
{
    struct mask spare;
    bool reshapes = !note->fields || note->fields == NOTE_ADDED;
    EACH (component, reshapes ? rule->with : nullptr)
        if (note->component == (*component)->id)
            return true;
    if (note->component != rule->component->id)
        return note->component == NOTE_ANY;
    bool keyed = reshapes;
    for (size_t i = 0; i < COUNT(rule->fields) && rule->fields[i]; i++)
        keyed |= note->fields & component_field_bit(rule->component, rule->fields[i]);
    return keyed && (!note->fields || !rule->with ||
                     !mask_empty(draft_rows(d, rule->with[0], note->slot / BLOCK_ROWS, &spare)));
}

void lookup_refresh(struct lookup *l)
{
    if (!l->draft || l->transaction != draft_stamp(l->draft)) {
        refresh_published(l);
        l->transaction = l->draft ? draft_stamp(l->draft) : 0;
        l->noted = 0;
    }
    const struct note *notes = l->draft ? draft_journal(l->draft) : nullptr;
    for (; l->noted < arrlenu(notes); l->noted++) {
        struct note note = notes[l->noted];
        if (!lookup_note_matters(l->draft, &l->rule, &note))
            continue;
        if (note.count == BLOCK_ROWS)
            refresh_block(l, note.slot / BLOCK_ROWS);
        for (uint32_t i = 0; note.count < BLOCK_ROWS && i < note.count; i++)
            refresh_slot(l, note.slot + i);
    }
}

struct lookup *lookup_new(const struct world *w, struct draft *d, const struct lookup_rule *rule)
{
    struct lookup *l = xcalloc(1, sizeof *l);
    *l = (struct lookup){ .world = w,
                          .draft = d,
                          .rule = *rule,
                          .head_count = 64,
                          .heads = xcalloc(64, sizeof *l->heads) };
    if (d)
        draft_keep_journal(d, rule->component);
    EACH (component, rule->with)
        draft_keep_journal(d, *component);
    return l;
}

void lookup_free(struct lookup *l)
{
    if (!l)
        return;
    EACH (page, l->pages) {
        if (*page)
            free((*page)->entries);
        free(*page);
    }
    arrfree(l->pages);
    free(l->heads);
    free(l);
}

static uint32_t first_with(const struct lookup *l, uint32_t slot, uint32_t hash)
{
    while (slot && entry_of(l, slot)->hash != hash)
        slot = entry_of(l, slot)->next;
    return slot;
}

uint32_t lookup_first(const struct lookup *l, uint64_t key)
{
    return first_with(l, *head_of(l, hash_of(key)), hash_of(key));
}

uint32_t lookup_next(const struct lookup *l, uint32_t slot)
{
    return first_with(l, entry_of(l, slot)->next, entry_of(l, slot)->hash);
}

size_t lookup_size(const struct lookup *l)
{
    return l->size;
}

static uint64_t entity_key(const void *context, const char *const *values)
{
    (void)context;
    return *(const entity_t *)values[0];
}

struct lookup_rule lookup_rule_by_entity(const struct component *component, int field)
{
    return (struct lookup_rule){ component,  { &component->fields[field] },
                                 entity_key, nullptr,
                                 true,       nullptr };
}

/* The bytes that count: a string's up to its end, and none of a zero, whichever its sign. */
static size_t significant_size(const struct field *f, const char *value)
{
    if (f->type == TYPE_STRING)
        return strnlen(value, f->size);
    return type_infos[f->type].family == FAMILY_REAL && field_load(f, value, 0).via.f64 == 0
               ? 0
               : f->size;
}

static uint64_t value_key(const void *context, const char *const *values)
{
    size_t size = significant_size(context, values[0]);
    uint64_t key = 0;
    if (size > sizeof key)
        return XXH3_64bits(values[0], size) | 1;
    value_copy(&key, values[0], size);
    return key | (uint64_t)1 << 63;
}

static struct lookup_rule rule_by_value(const struct component *component, const struct field *f)
{
    return (struct lookup_rule){ component, { f }, value_key, f, false, nullptr };
}

uint64_t lookup_value_key(const struct field *f, const char *value)
{
    return value_key(f, &value);
}

bool values_match(const struct field *f, const char *a, const char *b)
{
    size_t size = significant_size(f, a);
    return significant_size(f, b) == size && memcmp(a, b, size) == 0;
}

static int compare_slots(const void *a, const void *b)
{
    return (int)entity_slot(*(const entity_t *)a) - (int)entity_slot(*(const entity_t *)b);
}

void entities_sort(entity_t *entities, size_t count)
{
    if (count > 1)
        qsort(entities, count, sizeof *entities, compare_slots);
}

void lookup_entities(struct lookup *l, entity_t e, entity_t **found)
{
    size_t before = arrlenu(*found);
    lookup_refresh(l);
    EACH_CANDIDATE (slot, l, e) {
        entity_t candidate = world_entity_in(l->world, slot);
        const entity_t *value =
            either_read(l->world, l->draft, candidate, l->rule.component, l->rule.fields[0]);
        if (value && *value == e)
            arrput(*found, candidate);
    }
    if (*found)
        entities_sort(*found + before, arrlenu(*found) - before);
}

struct lookup *lookup_by_value(struct field_index **all, const struct world *w, struct draft *d,
                               const struct component *component, const struct field *f)
{
    EACH (index, *all)
        if (index->field == f)
            return index->lookup;
    struct lookup_rule rule = rule_by_value(component, f);
    arrput(*all, ((struct field_index){ f, lookup_new(w, d, &rule) }));
    return arrlast(*all).lookup;
}
