#include "ecs/editor.h"

#include "base/file.h"

/* A draft that one large command has grown past this is not worth keeping. */
constexpr uint64_t KEEP_MAX = 4 * MIB;

void editor_close(struct editor *editor)
{
    draft_free(editor->draft);
    arena_close(&editor->arena);
    changes_cleanup(&editor->changes);
    *editor = EDITOR_CLOSED(editor->world);
}

int editor_begin(struct editor *editor, uint64_t stamp, struct error *err)
{
    if (editor->arena.size > KEEP_MAX)
        editor_close(editor);
    if (!editor->draft) {
        int r = memfd_make("worldd-commands", 0, err);
        if (r < 0 ||
            (r = arena_create(&editor->arena, r, editor->world->arena.limit, 0, err)) < 0) {
            editor_close(editor);
            return r;
        }
        editor->draft = draft_new(editor->world, &editor->arena, 1);
        editor->rights = (struct rights){ .owner = true, .lease_step = 1 };
        EACH (component, editor->world->schema->components)
            if ((*component)->sort <= SORT_RESOURCE)
                component_set_add(&editor->rights.writes, (*component)->id);
    }
    editor->stamp = stamp;
    draft_begin(editor->draft, &editor->rights, stamp);
    return 0;
}

int editor_seal(struct editor *editor, struct error *err)
{
    struct change_place place;
    int r = draft_seal(editor->draft, &place, err);
    if (r >= 0)
        r = changes_read(&editor->changes, &editor->arena, place, err);
    if (r >= 0)
        r = changes_validate(&editor->changes, editor->world, &editor->rights, err);
    return r;
}

void editor_end(struct editor *editor, bool applied)
{
    if (!applied || editor->arena.size > KEEP_MAX)
        editor_close(editor);
}
