/* The method import: reads a file beside the tick, then puts all of it into the world, or none. */
#include <inttypes.h>

#include "daemon/cargo.h"
#include "daemon/players.h"

struct import {
    uv_work_t work;
    struct request *request;
    char *path, *name;
    bool replace, read;
    struct cargo cargo;
    int status;
    struct error err;
    uint64_t memory_left; /* For entities, once the world has none. */
    uint64_t removed, tasks_removed;
};

/* The lines on their way into a world. */
struct landing {
    const struct cargo *cargo;
    struct editor *editor;
    uint64_t time_nsec;
    uint64_t created, updated;
    /* The generations that it has changed, as the ids that those slots gave before. */
    entity_t *undo;
};

static void landing_cleanup(struct landing *l)
{
    arrfree(l->undo);
}

/* What the file has claimed so far. */
struct claims {
    uint32_t *generations; /* For each slot, plus 1. */
    uint64_t realms[BLOCKS]; /* For each block, plus 1. */
};

static int check_against_world(const struct world *w, const struct incoming *line,
                               struct error *err)
{
    uint32_t block = entity_block(line->id);
    entity_t present = world_entity_in(w, entity_slot(line->id));
    bool occupied = bit_get(w->index->occupied.words, block);
    /* An entity that was despawned may come back, unless another has had its slot since. */
    bool clashes = world_alive(w, present) ? present != line->id
                                           : present >> SLOT_BITS > (line->id >> SLOT_BITS) + 1;
    if (clashes || (occupied && kind_realm(w->index->slots[block].kind) != line->realm))
        return error_set(err, -EEXIST,
                         "another entity has had the place of %" PRIu64 " in this world; import "
                         "with --replace, or leave the id out for a new entity",
                         line->id);
    return 0;
}

static int check_id(const struct import *im, const struct world *w, struct claims *claims,
                    const struct incoming *line, struct error *err)
{
    uint32_t generation = (uint32_t)(line->id >> SLOT_BITS) + 1;
    uint32_t *slot = &claims->generations[entity_slot(line->id)];
    uint64_t *realm = &claims->realms[entity_block(line->id)];
    if ((*slot && *slot != generation) || (*realm && *realm != line->realm + 1))
        return error_invalid(
            err, "entity %" PRIu64 " cannot be in one world with an earlier line's", line->id);
    *slot = generation;
    *realm = line->realm + 1;
    return im->replace ? 0 : check_against_world(w, line, err);
}

static int check_ids(const struct import *im, const struct world *w, struct error *err)
{
    SCOPED(memory) struct claims *claims = xcalloc(1, sizeof *claims);
    SCOPED(memory) uint32_t *generations = calloc(1 << SLOT_BITS, sizeof *generations);
    if (!(claims->generations = generations))
        return error_errno(err, "cannot import");
    EACH (line, im->cargo.lines)
        if (line->id != NO_ID && line->id != ENTITY_WORLD && check_id(im, w, claims, line, err) < 0)
            return error_wrap(err, -EINVAL, "%s:%u", im->cargo.files[line->file], line->line);
    return 0;
}

static int clear_world(struct import *im, struct daemon *d, struct error *err)
{
    const struct world_index *index = d->world.index;
    int r = editor_begin(&d->editor, ++d->stamp, err);
    im->removed = index->entities;
    im->tasks_removed = index->private_entities;
    EACH_BIT (block, index->occupied.words, r < 0 ? 0 : index->block_end)
        EACH_BIT (row, index->slots[block].alive.words, BLOCK_ROWS)
            draft_despawn(d->editor.draft, world_entity_at(&d->world, block, row));
    d->saver.owed = true;
    if (r < 0 || (r = commit_edit(d, nullptr, err)) < 0)
        return r;
    /* The ids that players had may now come to mean other entities. */
    players_drop_dead(d);
    accounts_release(d, nullptr);
    return 0;
}

static entity_t find_or_spawn(struct landing *l, const struct incoming *line)
{
    struct draft *draft = l->editor->draft;
    struct world *w = l->editor->world;
    if (line->id == ENTITY_WORLD || (line->id != NO_ID && draft_alive(draft, line->id))) {
        l->updated += world_alive(w, line->id);
        return line->id;
    }
    l->created++;
    if (line->id == NO_ID) {
        entity_t e = draft_spawn(draft, cargo_kind(l->cargo, line));
        return e ? e : NO_ID;
    }
    if (world_entity_in(w, entity_slot(line->id)) != line->id) {
        arrput(l->undo, world_entity_in(w, entity_slot(line->id)));
        world_set_next_id(w, line->id, l->editor->stamp);
    }
    draft_spawn_at(draft, line->id, cargo_kind(l->cargo, line));
    return line->id;
}

static bool put_line(struct landing *l, const struct incoming *line)
{
    entity_t e = find_or_spawn(l, line);
    if (e != NO_ID)
        cargo_put(l->cargo, line, l->editor->draft, e, l->time_nsec);
    return e != NO_ID;
}

/* A reference to an entity that is dead must not come to mean a later one. */
static void retire_references(struct daemon *d, const struct cargo *cargo)
{
    struct world *w = &d->world;
    for (size_t at = 0; at < arrlenu(cargo->values);) {
        const struct component *component;
        const struct field *f;
        const char *value = cargo_next(cargo, &at, &component, &f);
        for (uint32_t i = 0; f && f->type == TYPE_ENTITY && i < field_elements(f); i++) {
            entity_t e = object_uint(field_load(f, value, i)),
                     present = world_entity_in(w, entity_slot(e));
            if (entity_block(e) && present <= e && !world_alive(w, present))
                world_set_next_id(w, e + ((entity_t)1 << SLOT_BITS), ++d->stamp);
        }
    }
}

static int put_lines(struct landing *l, uint64_t stamp, struct error *err)
{
    int r = editor_begin(l->editor, stamp, err);
    for (int with_ids = 1; r >= 0 && with_ids >= 0; with_ids--)
        EACH (line, l->cargo->lines)
            if ((line->id != NO_ID) == with_ids && !put_line(l, line))
                return error_set(err, -ENOSPC, "a world holds at most %" PRIu64 " entities",
                                 ENTITIES_MAX);
    return r;
}

/* Clearing the world cannot be undone, so the file must first fit into an empty one. */
static int rehearse(const struct import *im, struct error *err)
{
    struct world world;
    struct editor editor = EDITOR_CLOSED(&world);
    SCOPED(landing) struct landing l = { .cargo = &im->cargo, .editor = &editor };
    int r = world_create(&world, im->cargo.schema, im->memory_left, err);
    if (r >= 0 && (r = check_ids(im, &world, err)) >= 0 && (r = put_lines(&l, 1, err)) >= 0 &&
        (r = editor_seal(&editor, err)) >= 0)
        r = changes_apply(&editor.changes, &world, 1, nullptr, err);
    editor_close(&editor);
    world_close(&world);
    return r;
}

static int put_all(struct import *im, struct landing *l, struct daemon *d, struct error *err)
{
    int r = im->replace ? clear_world(im, d, err) : check_ids(im, &d->world, err);
    if (r < 0)
        return r;
    if ((r = put_lines(l, ++d->stamp, err)) < 0 || (r = commit_edit(d, nullptr, err)) < 0) {
        EACH (id, l->undo)
            world_set_next_id(&d->world, *id, ++d->stamp);
        return im->replace ? error_wrap(err, r, "the world is cleared, so restore the backup") : r;
    }
    retire_references(d, &im->cargo);
    EACH (player, im->cargo.players)
        account_assign(d, player->name, player->entity);
    d->world.index->abroad.arrivals += ARRIVALS_KEPT + 1;
    EACH (s, d->services)
        (*s)->wake_nsec = 0;
    return 0;
}

bool import_advance(struct daemon *d)
{
    struct import *im = d->import;
    if (!im || !im->read)
        return false;
    struct request *request = im->request;
    SCOPED(landing)
    struct landing l = { .cargo = &im->cargo,
                         .editor = &d->editor,
                         .time_nsec = tick_time_nsec(&d->ticker.clock, d->ticker.clock.tick) };
    if (im->status >= 0 && (im->cargo.cancelled || d->saver.failing_since))
        im->status = error_set(&im->err, -ECANCELED, "%s",
                               im->cargo.cancelled ? "cancelled" : d->saver.failure.message);
    request->on_hangup = nullptr;
    if (im->status < 0 || put_all(im, &l, d, &im->err) < 0) {
        request_fail(request, RPC_FAILED, "%s%s", im->err.message,
                     im->removed ? "" : "\nNothing was imported.");
    } else {
        pack_map(&request->result, nullptr);
        pack_uint(&request->result, "created", l.created);
        pack_uint(&request->result, "updated", l.updated);
        pack_uint(&request->result, "removed", im->removed);
        pack_uint(&request->result, "tasks_and_timers_removed", im->tasks_removed);
        pack_end(&request->result);
        d->saver.owed = true;
        request_reply_when_saved(request, false);
    }
    cargo_cleanup(&im->cargo);
    free(im->path);
    free(im->name);
    free(TAKE(d->import));
    return true;
}

void import_pack_progress(const struct daemon *d, struct pack *p)
{
    if (!d->import) {
        pack_text(p, "importing", nullptr);
        return;
    }
    pack_map(p, "importing");
    pack_uint(p, "bytes_read", d->import->cargo.bytes_read);
    pack_uint(p, "bytes", d->import->cargo.bytes);
    pack_end(p);
}

static void read_cargo(uv_work_t *work)
{
    struct import *im = (struct import *)work;
    im->status = import_read(&im->cargo, im->path, im->name, &im->err);
    if (im->status >= 0 && im->replace)
        im->status = im->cargo.lines
                         ? rehearse(im, &im->err)
                         : error_invalid(&im->err, "%s is empty, so it replaces nothing", im->name);
}

static void on_cargo_read(uv_work_t *work, int status)
{
    (void)status;
    ((struct import *)work)->read = true;
}

void import_cancel(struct daemon *d)
{
    if (d->import)
        d->import->cargo.cancelled = true;
}

static void on_hangup(struct request *request)
{
    import_cancel(request->daemon);
}

static uint64_t memory_beside_queues(const struct world *w)
{
    uint64_t queues = 0;
    EACH (component, w->schema->components) {
        const struct table *table = &w->index->tables[(*component)->id];
        EACH_BIT (block, table->used.words, is_queue(*component) ? table->block_end : 0)
            queues += component_chunk_size(*component);
    }
    return w->arena.limit - MIN(queues, w->arena.limit - 1);
}

void method_import(struct request *request)
{
    struct daemon *d = request->daemon;
    SCOPED(memory) char *path = object_text(request_get(request, "path"));
    if (!path || *path != '/') {
        request_fail(request, RPC_BAD_REQUEST, "path must be the absolute path of a file");
    } else if (d->import || d->migration || d->run_state >= RUN_STOPPING) {
        request_fail(request, RPC_FAILED,
                     "the world is busy importing, migrating or shutting down");
    } else {
        struct import *im = d->import = xcalloc(1, sizeof *im);
        char *name = object_text(request_get(request, "name"));
        im->request = request;
        im->name = name ? name : xstrdup(path);
        im->path = TAKE(path);
        im->replace = object_true(request_get(request, "replace"));
        im->cargo.schema = &d->schema;
        im->memory_left = memory_beside_queues(&d->world);
        request->on_hangup = on_hangup;
        request_hold(request);
        uv_queue_work(&d->loop, &im->work, read_cargo, on_cargo_read);
    }
}
