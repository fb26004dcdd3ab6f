/* Starting tasks, and running their steps. */

#include "base/hash.h"
#include "base/text.h"
#include "worker/events.h"

static uint32_t step_hash(const char *name)
{
    return (uint32_t)XXH3_64bits(name, strlen(name));
}

/* Splits "Type.step". */
static const struct component *task_type(wd *w, const char *path, const char **step,
                                         const char *function)
{
    struct error err;
    SCOPED(memory) char *name = xstrndup(path, strcspn(path, "."));
    const struct component *type = schema_component(&w->schema, name, &err);
    *step = path + strlen(name) + (path[strlen(name)] == '.');
    if (!type)
        worker_fail(w, OUTCOME_REFUSED, "%s: %s", function, err.message);
    if (type->sort != SORT_TASK || !**step)
        worker_fail(w, OUTCOME_REFUSED,
                    "%s: \"%.80s\" is not a [Task] and a step, as in \"Farm.sow\"", function, path);
    return type;
}

static const struct step_entry *find_step(const wd *w, const struct component *type, uint32_t hash)
{
    EACH (step, w->reactor->steps)
        if (step->hash == hash && step->type == type)
            return step;
    return nullptr;
}

static const struct step_entry *named_step(wd *w, const struct component *type, const char *name)
{
    struct guess guess;
    size_t prefix = strlen(type->name);
    if (strncmp(name, type->name, prefix) == 0 && name[prefix] == '.')
        name += prefix + 1;
    EACH (step, w->reactor->steps)
        if (step->type == type && same(step->name, name))
            return step;
    guess = (struct guess){ .word = name };
    EACH (step, w->reactor->steps)
        if (step->type == type)
            guess_offer(&guess, step->name);
    worker_fail(w, OUTCOME_FAILED, "%s has no step \"%.80s\"; name it with wd_step%s", type->name,
                name, guess.hint);
}

void wd_step(wd *w, const char *path, wd_step_function *function)
{
    const char *name;
    need_provision(w, __func__);
    const struct component *type = task_type(w, path, &name, __func__);
    if (find_step(w, type, step_hash(name)))
        worker_fail(w, OUTCOME_REFUSED, "wd_step: %.80s is named twice; rename one", path);
    arrput(w->reactor->steps,
           ((struct step_entry){ type, xstrdup(name), step_hash(name), function }));
    subscribe(w, w->schema.components[BUILTIN_TASK_ENDED]);
    subscribe(w, w->schema.components[BUILTIN_ARMED]);
}

static const struct step_entry *first_step(wd *w, const char *path, const char *function)
{
    const char *name;
    need_turn(w, function);
    EACH (step, w->reactor->steps) {
        size_t size = strlen(step->type->name);
        if (strncmp(path, step->type->name, size) == 0 && path[size] == '.' &&
            same(path + size + 1, step->name))
            return step;
    }
    const struct component *type = task_type(w, path, &name, function);
    return named_step(w, type, name);
}

static void schedule(wd *w, const struct component *type, entity_t task, uint64_t due)
{
    EDIT_ROW(w, uint64_t, task, type, TASK_DUE) = due;
    agenda_add(w, task, due, TASK_TIE(task));
}

static entity_t start(wd *w, const struct step_entry *step, entity_t owner)
{
    if (owner && !draft_alive(w->draft, owner))
        return 0;
    entity_t task = private_spawn(w, step->type, owner);
    EDIT_ROW(w, uint32_t, task, step->type, TASK_STEP) = step->hash;
    schedule(w, step->type, task, w->order.time_nsec);
    if (step->type->id == BUILTIN_COROUTINE && w->control->blame.subject)
        hmput(w->reactor->origins, task, w->control->blame.subject);
    return task;
}

wd_entity wd_start(wd *w, const char *step, wd_entity owner)
{
    return start(w, first_step(w, step, __func__), owner);
}

wd_entity wd_ensure(wd *w, const char *path, wd_entity owner)
{
    const struct step_entry *step = first_step(w, path, __func__);
    SCOPED(array) entity_t *running = nullptr;
    if (!owner)
        worker_fail(w, OUTCOME_FAILED,
                    "wd_ensure needs an owner; for a task with none, call wd_start in wd_populate");
    private_owned(w, step->type, owner, &running);
    return arrlen(running) && draft_alive(w->draft, owner) ? running[0] : start(w, step, owner);
}

/* Its waits and the tasks that it owns go with it, at the commit. */
void task_end(wd *w, entity_t task, enum task_outcome outcome)
{
    if (draft_despawn(w->draft, task))
        *record_payload(outbox_add(w, w->schema.components[BUILTIN_TASK_ENDED], task)) =
            (char)outcome;
}

static void task_fail(wd *w, const struct component *type, entity_t task, const char *step,
                      const char *why)
{
    struct error message;
    error_format(&message, "task %llu failed in %s.%s: %s", (unsigned long long)task, type->name,
                 step, why);
    bury(w, type, nullptr, message.message);
    task_end(w, task, TASK_FAILED);
}

struct stepping *need_step(wd *w, const char *function)
{
    need_turn(w, function);
    if (!w->reactor->stepping)
        worker_fail(w, OUTCOME_REFUSED, "%s can be called only from a task's step", function);
    return w->reactor->stepping;
}

wd_next wd_error(wd *w, const char *format, ...)
{
    struct error why;
    struct stepping *s = need_step(w, __func__);
    FORMAT_INTO(&why, format);
    task_fail(w, s->step->type, s->task, s->step->name, why.message);
    return wd_done();
}

static void set_time(wd *w, double seconds, bool timeout, const char *function)
{
    struct stepping *s = need_step(w, function);
    if (s->timed)
        worker_fail(w, OUTCOME_REFUSED, "%s: a step has one wd_sleep or wd_timeout", function);
    s->due = due_after(w, seconds, function);
    s->timed = true;
    s->timeout = timeout;
}

void wd_sleep(wd *w, double seconds)
{
    set_time(w, seconds, false, __func__);
}

void wd_timeout(wd *w, double seconds)
{
    set_time(w, seconds, true, __func__);
}

static bool waits_over(uint8_t mode, int wanted, int over)
{
    return mode & MODE_ALL ? over == wanted : over > 0;
}

static void go_on(wd *w, struct stepping *s, wd_next next)
{
    const struct component *type = s->step->type;
    uint8_t mode = (next.all ? MODE_ALL : 0) | (s->timeout ? MODE_TIMEOUT : 0);
    int wanted = 0, over = 0, first;
    if (s->wish_count || arrlen(s->rows)) {
        waits_settle(w, s);
        waits_count(w, s->rows, &wanted, &over, &first);
        mode |= arrlen(s->rows) ? MODE_HAS_ROWS : 0;
    }
    /* What is over already still takes until the next tick. */
    bool sleeps = s->timed && !s->timeout && next.all;
    bool ready = wanted ? waits_over(mode, wanted, over) && !sleeps : !s->timed;
    uint64_t soonest = w->order.time_nsec + SLACK_NSEC + 1;
    EDIT_ROW(w, uint32_t, s->task, type, TASK_STEP) = named_step(w, type, next.step)->hash;
    EDIT_ROW(w, uint8_t, s->task, type, TASK_MODE) = mode;
    schedule(w, type, s->task, ready ? soonest : MAX(s->due, soonest));
}

static void run_step(wd *w, const struct component *type, struct stepping *s, const wd_task *task)
{
    s->step = find_step(w, type, ROW(w, uint32_t, task->id, type, TASK_STEP));
    uint64_t origin = w->reactor->origins ? hmget(w->reactor->origins, task->id) : 0;
    if (!take_up(w, origin ? origin : SUBJECT_ROW | task->id)) {
        task_fail(w, type, task->id, s->step->name, w->control->verdict);
        return;
    }
    w->reactor->stepping = s;
    wd_next next = s->step->function(w, task);
    w->reactor->stepping = nullptr;
    if (!next.step)
        task_end(w, task->id, TASK_DONE);
    else if (draft_alive(w->draft, task->id))
        go_on(w, s, next);
    put_down(w);
}

void task_check_step(wd *w, const struct component *type, entity_t task)
{
    if (!find_step(w, type, ROW(w, uint32_t, task, type, TASK_STEP)))
        worker_fail(w, OUTCOME_REFUSED,
                    "task %llu of %s waits at a step that the module no longer names; keep the "
                    "old name with wd_step, or end such tasks with svcctl despawn",
                    (unsigned long long)task, type->name);
}

void task_wake(wd *w, const struct component *type, entity_t id, bool due)
{
    static struct stepping s;
    wd_task task = { id, ROW(w, entity_t, id, type, TASK_OWNER), -1, false };
    uint8_t mode = ROW(w, uint8_t, id, type, TASK_MODE);
    int wanted = 0, over = 0;
    if (task.owner && !draft_alive(w->draft, task.owner))
        return;
    ARRAY_CLEAR(s.rows);
    if (mode & MODE_HAS_ROWS) {
        waits_find(w, id, &s.rows);
        waits_count(w, s.rows, &wanted, &over, &task.fired);
    }
    bool satisfied = waits_over(mode, wanted, over),
         sleeps = (mode & (MODE_ALL | MODE_TIMEOUT)) == MODE_ALL;
    if (sleeps && due && !satisfied)
        EDIT_ROW(w, uint64_t, id, type, TASK_DUE) = NEVER;
    if (sleeps ? !satisfied || (!due && ROW(w, uint64_t, id, type, TASK_DUE) != NEVER)
               : !satisfied && !due)
        return;
    if (w->reactor->halted || w->reactor->spent) {
        schedule(w, type, id, w->order.time_nsec);
        return;
    }
    task.timed_out = wanted && !satisfied;
    s.task = id;
    s.wish_count = 0;
    s.due = NEVER;
    s.timed = s.timeout = false;
    run_step(w, type, &s, &task);
}
