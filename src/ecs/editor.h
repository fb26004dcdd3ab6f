/* Transactions by the world's owner: a draft with every right, committed in the same process.
 * Daemon's loop thread only, and only while no turn runs. */
#pragma once

#include "ecs/draft.h"

struct editor {
    struct world *world;
    struct arena arena;
    struct draft *draft;
    struct rights rights;
    struct changes changes;
    uint64_t stamp;
};

#define EDITOR_CLOSED(w) ((struct editor){ .world = (w), .arena.fd = -1 })

void editor_close(struct editor *editor);

/* Starts a transaction on editor->draft. To abandon it, do not seal it. */
int editor_begin(struct editor *editor, uint64_t stamp, struct error *err) MUST_CHECK;
/* Leaves a validated list in editor->changes. Apply it with editor->stamp, then call editor_end. */
int editor_seal(struct editor *editor, struct error *err) MUST_CHECK;
void editor_end(struct editor *editor, bool applied);
