/* The change list: the one way in which turns and commands change the published world.
 * Daemon's loop thread only.
 *
 * A sealed draft yields a list. It is untrusted, so it is copied, then validated. All lists of a
 * stage are validated against the world that they read before any is applied. */
#pragma once

#include "base/team.h"
#include "ecs/shelf.h"

enum { CHANGE_SLOTS = UINT16_MAX };
/* Mask numbers. The list's own masks follow these two. */
enum { MASK_NONE, MASK_ALL, MASK_LISTED };
/* In a draft, `written` may be this plus a row. A mask takes far longer to reach another core. */
constexpr uint32_t MASK_OF_ROW = 1U << 30;

/* What happened in one block. A list has the CHANGE_SLOTS entries first, and is otherwise sorted
 * by block, then component: the order of a draft's memory, and of its threads' shares. */
struct change {
    uint16_t component, block;
    uint32_t shelved; /* `chunk` is the place of the whole new chunk in the open bank. */
    union {
        struct {
            uint32_t present, written; /* All rows that now have it, and those with new values. */
            uint64_t fields, chunk; /* Which columns hold the new values, and where in the draft. */
        };
        struct {
            uint32_t spawned, despawned;
            uint64_t kind;
        };
    };
};

enum flip {
    FLIP_NONE,
    FLIP_LISTED, /* The open bank has the chunks that are listed as shelved. */
    FLIP_ALL, /* It has every chunk of the shelf as well, listed or not. */
};

/* Where a draft's arena holds the entries, with the masks behind them. */
struct change_place {
    uint64_t offset;
    uint32_t count, masks;
    uint32_t flip;
    uint64_t shelf_wanted; /* For shelf_open. */
};

/* Starts as {}, and can be reused. */
struct changes {
    struct change *entries;
    struct mask *masks;
    const struct arena *source;
    enum flip flip;
    uint32_t shelf;
    uint64_t bank;
    uint64_t bytes; /* Roughly what applying it copies. */
};

/* What a draft may do. Of the empty blocks, it may spawn into every `lease_step`th from the
 * `lease_first`th on; services that run side by side get different ones. */
struct rights {
    struct component_set writes;
    bool owner; /* May change every realm, despawn anything, and add and remove resources. */
    uint32_t lease_first, lease_step;
    uint64_t realm; /* It may also change the private rows in blocks of this realm. */
    struct bank_grant bank;
};

void changes_cleanup(struct changes *changes);

/* Copies a list out of `source`, which must stay mapped until the list is applied. */
int changes_read(struct changes *changes, const struct arena *source, struct change_place place,
                 struct error *err) MUST_CHECK;
int changes_validate(struct changes *changes, const struct world *w, const struct rights *rights,
                     struct error *err) MUST_CHECK;
/* Applies all of a validated list, or, when memory is short, none of it. Changes to entities that
 * an earlier list despawned are dropped. `team` may be null. */
int changes_apply(const struct changes *changes, struct world *w, uint64_t stamp, struct team *team,
                  struct error *err) MUST_CHECK;

/* The list's entry for one component in one block, or null. */
const struct change *changes_find(const struct changes *changes, unsigned component,
                                  uint32_t block);

static inline bool changes_empty(const struct changes *changes)
{
    return !arrlen(changes->entries) && changes->flip == FLIP_NONE;
}

static inline const struct mask *changes_mask(const struct changes *changes, uint32_t number)
{
    if (number < MASK_LISTED)
        return number == MASK_ALL ? &mask_all : &mask_none;
    return &changes->masks[number - MASK_LISTED];
}
