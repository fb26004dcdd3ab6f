/* The rows that belong to one service: tasks, timers, waits and dead letters. They are entities, so
 * they are rolled back and saved with everything else. */
#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "worker/events.h"

enum { LETTERS_MAX = 1000 };

void *edit_row(wd *w, entity_t e, const struct component *component, const struct field *f)
{
    void *value = draft_write(w->draft, e, component, f);
    if (!value) {
        check_memory(w);
        abort();
    }
    return value;
}

entity_t private_spawn(wd *w, const struct component *component, entity_t owner)
{
    entity_t e = spawn_or_fail(w, private_kind(w->rights.realm, component));
    if (!draft_add(w->draft, e, component))
        check_memory(w);
    if (owner)
        EDIT_ROW(w, entity_t, e, component, TASK_OWNER) = owner;
    return e;
}

const struct component *private_type(const wd *w, entity_t e)
{
    static const struct component *last;
    if (draft_realm(w->draft, e) != w->rights.realm)
        return nullptr;
    if (last && draft_has(w->draft, e, last))
        return last;
    EACH (component, w->schema.components)
        if (has_owner(*component) && (*component)->id != BUILTIN_PART &&
            draft_has(w->draft, e, *component))
            return last = *component;
    return nullptr;
}

void private_each(wd *w, const struct component *component,
                  void (*visit)(wd *w, const struct component *, entity_t))
{
    for (uint32_t word = 0; word * 64 < draft_block_end(w->draft); word++) {
        for (uint64_t bits = draft_block_word(w->draft, component, word); bits; bits &= bits - 1) {
            uint32_t block = word * 64 + (uint32_t)__builtin_ctzll(bits);
            struct mask spare, rows = *draft_rows(w->draft, component, block, &spare);
            EACH_BIT (
                row, rows.words,
                draft_realm(w->draft, entity_make(0, block, 0)) == w->rights.realm ? BLOCK_ROWS : 0)
                if (draft_alive(w->draft, world_entity_at(&w->world, block, row)))
                    visit(w, component, world_entity_at(&w->world, block, row));
        }
    }
}

void private_owned(wd *w, const struct component *component, entity_t e, entity_t **found)
{
    struct lookup **lookup = &w->reactor->by_owner[component->id];
    struct lookup_rule rule = lookup_rule_by_entity(component, TASK_OWNER);
    size_t kept = arrlenu(*found);
    if (!*lookup)
        *lookup = lookup_new(&w->world, w->draft, &rule);
    lookup_entities(*lookup, e, found);
    for (size_t i = kept; i < arrlenu(*found); i++)
        if (draft_realm(w->draft, (*found)[i]) == w->rights.realm)
            (*found)[kept++] = (*found)[i];
    if (*found)
        arrsetlen(*found, kept);
}

void hold_payload(wd *w, entity_t row, const struct component *event, entity_t from)
{
    const struct component *held = schema_held(&w->schema, event);
    for (ptrdiff_t i = QUEUED_HEADER; i < arrlen(event->fields); i++)
        value_copy(edit_row(w, row, held, &held->fields[i - QUEUED_HEADER + HELD_HEADER]),
                   event_value(w, from, event, &event->fields[i], false), event->fields[i].size);
}

wd_event held_event(wd *w, entity_t row, const struct component *held)
{
    const struct component *event = schema_held_event(&w->schema, held);
    return (wd_event){ row, ROW(w, entity_t, row, held, HELD_TARGET), event->name,
                       event->sort == SORT_SIGNAL ? &ROW(w, char, row, held, HELD_HEADER) : "", 0 };
}

/* By type, so that a flood of one pushes out no other. */
static struct {
    size_t count;
    struct pile {
        size_t count;
        entity_t oldest;
    } piles[COMPONENTS_MAX], *largest;
} letters;

static void count_letter(wd *w, const struct component *letter, entity_t e)
{
    const struct component *held = private_type(w, e);
    struct pile *pile = &letters.piles[held ? held->id : letter->id];
    letters.count++;
    if (!pile->count++ || ROW(w, uint64_t, e, letter, LETTER_TICK) <
                              ROW(w, uint64_t, pile->oldest, letter, LETTER_TICK))
        pile->oldest = e;
    if (!letters.largest || pile->count > letters.largest->count)
        letters.largest = pile;
}

static void write_text(wd *w, entity_t e, const struct component *component, int field,
                       const char *text)
{
    char *place = &EDIT_ROW(w, char, e, component, field);
    snprintf(place, component->fields[field].size, "%s", text);
    utf8_repair(place);
}

void bury_row(wd *w, entity_t row, const struct component *type, const char *why)
{
    const struct component *letter = w->schema.components[BUILTIN_LETTER],
                           *event = schema_held_event(&w->schema, type);
    memset(&letters, 0, sizeof letters);
    private_each(w, letter, count_letter);
    if (letters.largest && letters.count >= LETTERS_MAX) {
        wd_warn(w, "of %d dead letters, discarding the oldest of the commonest type", LETTERS_MAX);
        draft_despawn(w->draft, letters.largest->oldest);
    }
    if (event)
        EDIT_ROW(w, uint8_t, row, type, HELD_ROLE) = ROLE_LETTER;
    draft_add(w->draft, row, letter);
    write_text(w, row, letter, LETTER_SERVICE, w->name);
    write_text(w, row, letter, LETTER_ERROR, why);
    EDIT_ROW(w, uint64_t, row, letter, LETTER_TICK) = w->order.tick;
    fprintf(stderr, "<%d>dead letter %" PRIu64 ", %s: %s\n", LEVEL_ERROR, row,
            (event ? event : type)->name, why);
}

void bury(wd *w, const struct component *type, const wd_event *event, const char *why)
{
    const struct component *held = event ? schema_held(&w->schema, type) : nullptr;
    entity_t row =
        spawn_or_fail(w, private_kind(w->rights.realm, w->schema.components[BUILTIN_LETTER]));
    if (held) {
        draft_add(w->draft, row, held);
        hold_payload(w, row, type, event->id);
        EDIT_ROW(w, entity_t, row, held, HELD_TARGET) = event->target;
    }
    bury_row(w, row, held ? held : type, why);
}
