/* Holds the ECS to a plain array of structs, through random turns side by side, failed turns,
 * commands, saves and reopenings. */
#include <semaphore.h>

#include "base/file.h"
#include "ecs/editor.h"
#include "ecs/relay.h"
#include "ecs/rows.h"
#include "store/store.h"
#include "suite.h"

/* The second is large enough for a shelf with a few blocks, and the third is sparse. */
static const char schema_source[] = "[Component A]\nx=i32 default=5\ny=u8\n"
                                    "[Component B]\nx=u64\ny=i32[28] default=-1\n"
                                    "[Component C]\nx=i32\ny=u8[200]\n"
                                    "[Component D]\nx=i16\ny=f64\n"
                                    "[Component Tag]\n";

enum { KINDS = 5, ENTITIES = 40000, WRITERS = 3, ROUNDS = 120, MEMORY = 256 << 20 };

/* The first two never share a component, so they can run side by side. The third overlaps both. */
static const unsigned writes[WRITERS] = { 0x03, 0x1c, 0x1f };

/* Only the first byte of each field is modelled. */
struct model {
    entity_t id;
    bool alive, has[KINDS];
    uint8_t values[KINDS][2];
};

struct models {
    struct model of[ENTITIES];
    size_t count;
};

static struct writer {
    struct arena arena;
    struct draft *draft;
    struct stencil stencils[KINDS];
    struct rights rights;
    struct shelf shelf;
    struct change_place place;
    struct changes changes;
    struct models view; /* What its turn should see. */
    uint64_t stamp;
} writers[WRITERS];

static struct schema schema;
static struct world world;
static struct store *store;
static struct models truth, saved;
static uint64_t seed, stamp, saved_stamp, shelved_chunks, rewrites;
static struct error err;
static sem_t job_done;

#define OK(call) \
    if ((call) < 0) \
    give_up("line %d: %s", __LINE__, err.message)
#define HOLDS(condition) \
    if (!(condition)) \
    give_up("line %d: %s", __LINE__, #condition)

static uint64_t roll(uint64_t limit)
{
    return random_below(&seed, limit);
}

static void replace_writer(struct writer *writer)
{
    if (writer->draft) {
        draft_free(writer->draft);
        arena_close(&writer->arena);
        shelf_close(&writer->shelf, &world);
    }
    OK(arena_create(&writer->arena, memfd_make("draft", 0, &err), MEMORY, 0, &err));
    memset(writer->stencils, 0, sizeof writer->stencils);
    writer->draft = draft_new(&world, &writer->arena, 1);
    writer->rights = (struct rights){ .writes.bits = { writes[writer - writers] } };
    writer->place = (struct change_place){};
}

static void wake(void *unused)
{
    (void)unused;
    sem_post(&job_done);
}

static void reopen(void)
{
    struct schema_report notes = {};
    struct ledger ledger = {};
    for (size_t i = 0; store && i < WRITERS; i++)
        shelf_close(&writers[i].shelf, &world);
    if (store)
        world_close(&world);
    store_close(store);
    OK(store_open(&store, "w", STORE_CREATE, &err));
    OK(store_match_schema(store, &schema, &notes, &err));
    OK(world_create(&world, &schema, MEMORY, &err));
    OK(store_load(store, &world, &ledger, &err));
    OK(store_start(store, 1, wake, nullptr, &err));
    for (size_t i = 0; i < WRITERS; i++)
        replace_writer(&writers[i]);
    saved_stamp = STAMP_SAVED;
    stamp = STAMP_LOADED;
    truth = saved;
}

static void save(void)
{
    static struct image image;
    static const struct ledger empty;
    struct store_job job = { .type = JOB_SAVE, .image = &image, .ledger = &empty };
    OK(image_take(&image, &world, saved_stamp, nullptr, &err));
    store_submit(store, &job);
    sem_wait(&job_done);
    HOLDS(store_collect(store) == &job && job.status == 0);
    saved_stamp = stamp;
    saved = truth;
}

static void model_add(struct model *m, unsigned kind)
{
    EACH (f, m->has[kind] ? nullptr : schema.components[kind]->fields)
        m->values[kind][f - schema.components[kind]->fields] = (uint8_t)f->initial[0];
    m->has[kind] = true;
}

static void check_entity(const struct model *m, struct draft *draft)
{
    HOLDS((draft ? draft_alive(draft, m->id) : world_alive(&world, m->id)) == m->alive);
    for (unsigned kind = 0; kind < KINDS; kind++) {
        const struct component *component = schema.components[kind];
        bool has = m->alive && m->has[kind];
        HOLDS((draft ? draft_has(draft, m->id, component) : world_has(&world, m->id, component)) ==
              has);
        EACH (f, component->fields) {
            const uint8_t *value = draft ? draft_read(draft, m->id, component, f)
                                         : world_read(&world, m->id, component, f);
            HOLDS(has ? value && *value == m->values[kind][f - component->fields] : !value);
            const uint8_t *again = draft ? draft_read_again(draft, m->id, component, f) : nullptr;
            HOLDS(!again || again == value);
            if (draft && value && !again)
                draft_remember(draft, m->id, component, nullptr);
        }
    }
}

static void check_world(void)
{
    uint64_t alive = 0, rows[KINDS] = {};
    for (const struct model *m = truth.of; m < truth.of + truth.count; m++) {
        check_entity(m, nullptr);
        alive += m->alive;
        for (unsigned kind = 0; kind < KINDS; kind++)
            rows[kind] += m->alive && m->has[kind];
    }
    HOLDS(world.index->entities == alive);
    for (unsigned kind = 0; kind < KINDS; kind++)
        HOLDS(world.index->tables[kind].rows == rows[kind]);
}

static unsigned pick_kind(const struct writer *writer)
{
    unsigned kind;
    do
        kind = (unsigned)roll(KINDS);
    while (!component_set_has(&writer->rights.writes, kind));
    return kind;
}

static bool add_by_stencil(struct writer *writer, const struct model *m, unsigned kind)
{
    struct stencil *stencil = &writer->stencils[kind];
    if (!stencil->assignments) {
        struct assignment *assignments = nullptr;
        arrput(assignments, ((struct assignment){ .component = schema.components[kind] }));
        stencil->assignments = assignments;
    }
    return draft_stencil(writer->draft, m->id, stencil);
}

static void spawn_some(struct writer *writer, unsigned kind, uint64_t count)
{
    for (; count && writer->view.count < ENTITIES / 2; count--) {
        struct model *m = &writer->view.of[writer->view.count++];
        *m = (struct model){ .id =
                                 draft_spawn(writer->draft, schema.components[kind]->name_hash | 1),
                             .alive = true };
        HOLDS(add_by_stencil(writer, m, kind));
        model_add(m, kind);
    }
}

static void change_one(struct writer *writer, struct model *m, uint64_t operation)
{
    unsigned kind = pick_kind(writer), field = (unsigned)roll(2);
    const struct component *component = schema.components[kind];
    if (operation == 0 && draft_may_despawn(writer->draft, m->id)) {
        HOLDS(draft_despawn(writer->draft, m->id) == m->alive);
        m->alive = false;
    } else if (operation == 1) {
        HOLDS((m->alive && roll(8) ? add_by_stencil(writer, m, kind)
                                   : draft_add(writer->draft, m->id, component)) == m->alive);
        model_add(m, kind);
    } else if (operation == 2) {
        HOLDS(draft_remove(writer->draft, m->id, component) == (m->alive && m->has[kind]));
        m->has[kind] = false;
    } else if (component->fields) {
        const struct field *f = &component->fields[field];
        uint8_t *value = draft_write_again(writer->draft, m->id, component, f);
        rewrites += value != nullptr;
        if (!value && (value = draft_write(writer->draft, m->id, component, f)))
            draft_remember(writer->draft, m->id, component, f);
        HOLDS(!value == !(m->alive && m->has[kind]));
        if (value)
            *value = m->values[kind][field] = (uint8_t)roll(256);
    }
    check_entity(m, writer->draft);
}

/* Adds 1 to a field in the first rows of each block, as a system does. */
static void sweep(struct writer *writer, unsigned kind, unsigned field)
{
    const struct component *component = schema.components[kind];
    const struct field *f = &component->fields[field];
    uint32_t end = (uint32_t)roll(BLOCK_ROWS + 1);
    for (uint32_t block = 1; block < draft_block_end(writer->draft); block++) {
        struct mask spare;
        const struct mask *rows = draft_rows(writer->draft, component, block, &spare);
        if (mask_empty(rows))
            continue;
        HOLDS(draft_block_word(writer->draft, component, block / 64) >> block % 64 & 1);
        struct chunk_view view;
        struct block_sweep request = { component, &rows, (uint64_t)1 << field,
                                       roll(4) ? FILL_BY_RELAY : (enum filling)roll(2), 0 };
        HOLDS(draft_sweep(writer->draft, &request, &(uint16_t){ (uint16_t)block }, 1, &view, 1));
        alignas(CACHE_LINE) static char stop[STRIP_ROWS * 128];
        struct relay relay = { (view.published ? view.published : view.chunk) + f->column,
                               view.chunk + f->column, stop,
                               view.lags ? view.lags + lags_offset(component, f) : nullptr,
                               f->size };
        if (view.unfilled && !view.lags)
            memcpy(relay.to, relay.from, relay.size * BLOCK_ROWS);
        for (uint32_t strip = 0, row = 0; strip < STRIPS; strip++) {
            if (view.lags)
                relay_load(&relay, strip, 1, nullptr);
            char *value = view.lags ? stop : relay.to + row * relay.size;
            for (; row < (strip + 1) * STRIP_ROWS; row++, value += relay.size)
                *(uint8_t *)value += row < end && bit_get(rows->words, row);
            if (view.lags)
                relay_store(relay, strip, 1, &(struct lookout){ .span.at = stop },
                            (struct manner){ differ_narrow, stream_narrow, block % 2 });
        }
        shelved_chunks += view.unfilled;
    }
    memory_fence();
    for (size_t i = 0; i < writer->view.count; i++)
        writer->view.of[i].values[kind][field] += entity_row(writer->view.of[i].id) < end;
}

static void take_turn(struct writer *writer)
{
    writer->view = truth;
    draft_begin(writer->draft, &writer->rights, writer->stamp = ++stamp);
    if (!roll(4))
        draft_release_idle(writer->draft);
    if (writer->rights.bank.size)
        draft_use_bank(writer->draft, world.arena.base + writer->rights.bank.offset);
    for (uint64_t bursts = roll(4); bursts; bursts--) {
        /* A long run of one operation empties and fills whole blocks. */
        uint64_t count = roll(8) ? roll(20) : roll(2500), operation = roll(7),
                 at = roll(writer->view.count + 1);
        if (operation == 6)
            spawn_some(writer, pick_kind(writer), count);
        for (; operation != 6 && count && at < writer->view.count; count--, at++)
            change_one(writer, &writer->view.of[at], operation == 5 ? roll(4) : operation);
    }
    if (component_set_has(&writer->rights.writes, 1) && roll(6))
        sweep(writer, 1, roll(8) != 0);
    unsigned kind = pick_kind(writer);
    if (kind < KINDS - 1 && !roll(3))
        sweep(writer, kind, (unsigned)roll(2));
    if (writer->view.count && !roll(3))
        change_one(writer, &writer->view.of[roll(writer->view.count)], roll(4));
    OK(draft_seal(writer->draft, &writer->place, &err));
    OK(changes_read(&writer->changes, &writer->arena, writer->place, &err));
    OK(changes_validate(&writer->changes, &world, &writer->rights, &err));
}

static void commit(struct writer *writer, size_t known)
{
    OK(changes_apply(&writer->changes, &world, writer->stamp, nullptr, &err));
    for (size_t i = 0; i < known; i++) {
        const struct model *seen = &writer->view.of[i];
        truth.of[i].alive &= seen->alive;
        EACH_BIT (kind, writer->rights.writes.bits, KINDS) {
            truth.of[i].has[kind] = seen->has[kind];
            memcpy(truth.of[i].values[kind], seen->values[kind], 2);
        }
    }
    for (size_t i = known; i < writer->view.count; i++)
        truth.of[truth.count++] = writer->view.of[i];
}

static void run_stage(struct writer *first, uint32_t count)
{
    size_t known = truth.count;
    for (uint32_t i = 0; i < count; i++) {
        first[i].rights.lease_first = i;
        first[i].rights.lease_step = count;
        first[i].rights.bank = shelf_open(&first[i].shelf, &world, first[i].place.shelf_wanted);
    }
    for (uint32_t i = 0; i < count; i++)
        take_turn(&first[i]);
    for (uint32_t i = 0; i < count; i++) {
        if (roll(16))
            commit(&first[i], known);
        else
            replace_writer(&first[i]);
    }
}

/* Keeps a few dead ids, to see that they stay dead when their slots are used again. */
static void forget_most_dead(void)
{
    size_t kept = 0;
    for (size_t i = 0; i < truth.count; i++)
        if (truth.of[i].alive || roll(4))
            truth.of[kept++] = truth.of[i];
    truth.count = kept;
}

static void open_world(void)
{
    sem_init(&job_done, 0, 0);
    OK(schema_parse_types(&schema, "schema", schema_source, strlen(schema_source), &err));
    reopen();
    writers[0].rights.lease_step = 1;
    draft_begin(writers[0].draft, &writers[0].rights, writers[0].stamp = ++stamp);
    spawn_some(&writers[0], 1, 12000);
    OK(draft_seal(writers[0].draft, &writers[0].place, &err));
    OK(changes_read(&writers[0].changes, &writers[0].arena, writers[0].place, &err));
    OK(changes_validate(&writers[0].changes, &world, &writers[0].rights, &err));
    commit(&writers[0], 0);
    save();
}

START_TEST(the_world_follows_its_model)
{
    seed = (uint64_t)_i;
    open_world();
    for (int round = 0; round < ROUNDS; round++) {
        if (roll(4))
            run_stage(&writers[0], 2);
        else
            run_stage(&writers[2], 1);
        if (!roll(8))
            save();
        if (!roll(30))
            reopen();
        check_world();
        forget_most_dead();
    }
    ck_assert_uint_gt(world.index->entities, 0);
    ck_assert_uint_gt(rewrites, 0);
    /* Without huge pages there is no shelf to test. */
    if (memory_make_huge(world.shelves_fd, MEMORY / 2, world.arena.base + MEMORY + MEMORY / 2))
        ck_assert_uint_gt(shelved_chunks, 0);
}
END_TEST

/* Whatever a wild pointer does to a list, what is accepted stays within the writer's components. */
START_TEST(corrupt_lists_change_nothing_foreign)
{
    struct writer *writer = &writers[1];
    int refused = 0;
    seed = 100 + (uint64_t)_i;
    open_world();
    for (int round = 0; round < 150; round++) {
        replace_writer(writer);
        writer->rights.lease_step = 1;
        take_turn(writer);
        size_t size = writer->place.count * sizeof(struct change);
        for (int hits = 0; size && hits < 2; hits++)
            ((uint8_t *)writer->arena.base)[writer->place.offset + roll(size)] ^=
                (uint8_t)(1 << roll(8));
        OK(changes_read(&writer->changes, &writer->arena, writer->place, &err));
        if (changes_validate(&writer->changes, &world, &writer->rights, &err) < 0) {
            refused++;
            continue;
        }
        OK(changes_apply(&writer->changes, &world, writer->stamp, nullptr, &err));
        for (const struct model *m = truth.of; m < truth.of + truth.count; m++) {
            const uint8_t *value =
                world_read(&world, m->id, schema.components[1], &schema.components[1]->fields[1]);
            HOLDS(value ? *value == m->values[1][1] : !world_alive(&world, m->id));
        }
        reopen();
    }
    ck_assert_int_gt(refused, 20);
}
END_TEST

START_TEST(a_spent_slot_is_retired)
{
    struct editor editor = EDITOR_CLOSED(&world);
    open_world();
    world.index->generations[BLOCK_ROWS] = GENERATION_END - 1;
    world_settle_generations(&world, 1);
    entity_t last = world_entity_at(&world, 1, 0);
    ck_assert_uint_lt(last, (uint64_t)1 << 53);
    OK(editor_begin(&editor, ++stamp, &err));
    ck_assert(draft_despawn(editor.draft, last) &&
              draft_despawn(editor.draft, world_entity_at(&world, 1, 1)));
    OK(editor_seal(&editor, &err));
    OK(changes_apply(&editor.changes, &world, stamp, nullptr, &err));
    editor_close(&editor);
    save();
    reopen();
    OK(editor_begin(&editor, ++stamp, &err));
    ck_assert_uint_eq(draft_spawn(editor.draft, schema.components[1]->name_hash | 1),
                      entity_make(1, 1, 1));
}
END_TEST

START_TEST(freed_memory_serves_places_of_another_size)
{
    struct arena arena;
    OK(arena_create(&arena, memfd_make("arena", 0, &err), 4 * HUGE_PAGE, 0, &err));
    for (uint64_t size = 10000; size < 15000; size += 1000) {
        uint64_t *places = nullptr;
        for (uint64_t place; (place = arena_alloc(&arena, size, false));) {
            memset(arena.base + place, (uint8_t)arrlen(places), size);
            arrput(places, place);
        }
        ck_assert_uint_gt(arrlenu(places) * size, 3 * HUGE_PAGE);
        EACH (place, places) {
            HOLDS((uint8_t)arena.base[*place + size - 1] == (uint8_t)(place - places));
            arena_free(&arena, *place, size, false);
        }
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, freed_memory_serves_places_of_another_size);
    tcase_add_loop_test(tests, the_world_follows_its_model, 0, 10);
    tcase_add_loop_test(tests, corrupt_lists_change_nothing_foreign, 0, 2);
    tcase_add_test(tests, a_spent_slot_is_retired);
}
