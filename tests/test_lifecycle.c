/* The lifecycle machine on simulated time, with random graphs, commands, slow hooks and failures.
 */
#include "service/lifecycle.h"
#include "service/stages.h"
#include "suite.h"

enum { NODES = 9, STEPS = 4000, GRAPHS = 40 };

/* What a real worker would be doing. */
enum doing { ABSENT, PROVISIONING, IDLE, UPPING, TICKING, DOWNING, DEINITING, DYING };

static struct worker {
    enum doing doing;
    bool owes_deinit, spent;
} workers[NODES][2];

static struct lifecycle *machine;
static struct unit **units;
static struct moment now;
static uint64_t seed;
static int step_number, open_jobs;
static char *last_reply;

#define HOLDS(condition) \
    if (!(condition)) \
    give_up("line %d, step %d: %s", __LINE__, step_number, #condition)

static uint64_t roll(uint64_t limit)
{
    return random_below(&seed, limit);
}

static const struct link *link_of(int node)
{
    return &lifecycle_links(machine)->of[node];
}

static bool is_doing(int node, enum doing doing)
{
    return workers[node][0].doing == doing || workers[node][1].doing == doing;
}

static bool in_hook(const struct worker *worker)
{
    return worker->doing == PROVISIONING || worker->doing == UPPING || worker->doing == DOWNING ||
           worker->doing == DEINITING;
}

static bool requirements_up(int node)
{
    EACH (other, link_of(node)->requires)
        if (!is_doing(*other, TICKING) || !requirements_up(*other))
            return false;
    return true;
}

/* A down hook waits for the tick to end, so until it is done the service still counts as up. */
static bool may_take_turns(int node)
{
    EACH (other, link_of(node)->requires)
        if (!may_take_turns(*other))
            return false;
    return is_doing(node, TICKING) || is_doing(node, DOWNING);
}

/* A dependent that is on its way down has to be gone before this one begins to stop. */
static void check_dependents_went_first(int node)
{
    if (lifecycle_status(machine, node).state != STATE_STOPPING)
        return;
    for (int other = 0; other < arrlen(lifecycle_links(machine)->of); other++)
        EACH (required, link_of(other)->requires)
            HOLDS(*required != node || lifecycle_status(machine, other).state != STATE_STOPPING);
}

static void begin_hook(const struct action *action, enum doing from, enum doing to)
{
    struct worker *worker = &workers[action->node][action->slot];
    HOLDS(worker->doing == from);
    HOLDS(!in_hook(&workers[action->node][!action->slot]));
    worker->doing = to;
}

static void perform(const struct action *action)
{
    struct worker *worker = &workers[action->node][action->slot];
    bool ticking = worker->doing == TICKING;
    switch (action->type) {
    case ACTION_PROVISION:
        begin_hook(action, ABSENT, PROVISIONING);
        worker->owes_deinit = true;
        worker->spent = false;
        break;
    case ACTION_UP:
        HOLDS(requirements_up(action->node) && !worker->spent && !is_doing(action->node, TICKING));
        begin_hook(action, IDLE, UPPING);
        break;
    case ACTION_DOWN:
        HOLDS(requirements_up(action->node));
        check_dependents_went_first(action->node);
        begin_hook(action, TICKING, DOWNING);
        break;
    case ACTION_DEINIT:
        HOLDS(worker->owes_deinit && !(ticking && requirements_up(action->node)));
        if (ticking)
            check_dependents_went_first(action->node);
        begin_hook(action, ticking ? TICKING : IDLE, DEINITING);
        worker->owes_deinit = false;
        break;
    case ACTION_CANCEL:
        HOLDS(worker->doing == PROVISIONING);
        worker->spent = true;
        break;
    case ACTION_REPORT:
        HOLDS(worker->doing == PROVISIONING || worker->doing == DEINITING);
        worker->doing = DYING;
        break;
    case ACTION_KILL:
        HOLDS(worker->doing == DYING);
        break;
    case ACTION_REPLY:
        HOLDS(*(bool *)action->job == false);
        *(bool *)action->job = true;
        xreplace(&last_reply, action->text);
        open_jobs--;
        break;
    case ACTION_CHANGED:
    case ACTION_REMEMBER:
        break;
    }
}

static void step(usec_t elapsed)
{
    now = (struct moment){ now.real + elapsed, now.paced + elapsed };
    lifecycle_set_time(machine, now);
    struct action *actions = lifecycle_step(machine);
    EACH (action, actions)
        perform(action);
    actions_free(actions);
    for (int node = 0; node < arrlen(units); node++) {
        struct status status = lifecycle_status(machine, node);
        HOLDS(!status.runnable || may_take_turns(node));
        HOLDS(status.state != STATE_DOWN ||
              (workers[node][0].doing == ABSENT && workers[node][1].doing == ABSENT));
    }
    step_number++;
}

/* Lets a worker finish what it is doing. Returns whether it was doing anything. */
static bool finish(int node, int slot)
{
    struct worker *worker = &workers[node][slot];
    if (worker->doing == DEINITING || worker->doing == DYING) {
        worker->doing = ABSENT;
        lifecycle_exited(machine, node, slot);
        return true;
    }
    if (!in_hook(worker))
        return false;
    worker->doing = worker->doing == UPPING ? TICKING : IDLE;
    lifecycle_hook_done(machine, node, slot);
    return true;
}

static void break_worker(int node, int slot, enum cause cause, usec_t cost)
{
    struct worker *worker = &workers[node][slot];
    if (worker->doing == ABSENT || worker->doing == DYING)
        return;
    bool alive = worker->doing == PROVISIONING && cause == CAUSE_ERROR;
    worker->doing = alive ? IDLE : DYING;
    worker->spent = true;
    lifecycle_failed(machine, node, slot,
                     &(struct failure){ cause, "it broke", cost, false, alive });
}

static void command(int node, enum verb verb)
{
    open_jobs++;
    lifecycle_command(machine, node, verb, nullptr, xcalloc(1, sizeof(bool)));
}

/* Runs until nothing is left to do. With `waiting`, time passes until no restart is pending either.
 */
static void settle(bool waiting)
{
    for (int rounds = 0;; rounds++) {
        bool moved = false;
        HOLDS(rounds < 1000);
        step(0);
        for (int node = 0; node < NODES; node++)
            moved |= finish(node, 0) || finish(node, 1);
        usec_t next = lifecycle_deadline(machine).paced;
        if (!moved && (!waiting || next == USEC_INFINITY))
            return;
        if (!moved)
            step(next - now.paced);
    }
}

static struct unit *add_unit(void)
{
    arrput(units, unit_new(xasprintf("u%td.service", arrlen(units))));
    return arrlast(units);
}

static void define(void)
{
    machine = lifecycle_new();
    now = (struct moment){ 1, 1 };
    lifecycle_define(machine, units);
}

static void make_random_graph(void)
{
    for (int node = 0; node < NODES; node++) {
        struct unit *u = add_unit();
        u->module = "m.so";
        u->auto_start = !roll(3);
        u->persistent = !roll(6);
        u->owned = !u->persistent && !roll(6);
        u->restart = (unsigned)roll(3);
        u->restart_max_delay = roll(2) ? USEC_INFINITY : USEC_PER_SEC;
        u->timeout_start = u->timeout_stop = 2 * USEC_PER_SEC;
        /* Mostly backwards, so that there are few cycles but some. */
        for (uint64_t edges = node ? roll(4) : 0; edges; edges--) {
            char ***lists[] = { &u->requires, &u->requires, &u->wants, &u->after };
            strings_add(lists[roll(COUNT(lists))],
                        xasprintf("u%d.service", (int)roll(roll(25) ? (uint64_t)node : NODES + 1)));
        }
    }
    define();
}

static bool is_up(int node)
{
    return lifecycle_status(machine, node).state == STATE_UP;
}

static bool is_held(int node)
{
    for (int other = 0; other < NODES; other++) {
        const int *lists[] = { link_of(other)->requires, link_of(other)->wants };
        for (size_t i = 0; is_up(other) && i < COUNT(lists); i++)
            EACH (dependency, lists[i])
                if (*dependency == node)
                    return true;
    }
    return false;
}

/* A settled unit is up exactly if it is asked for or held and nothing keeps it down. */
static void check_settled(const bool *reset)
{
    HOLDS(open_jobs == 0 && !lifecycle_busy(machine, false));
    for (int node = 0; node < NODES; node++) {
        struct status status = lifecycle_status(machine, node);
        bool asked = status.wanted == WANTED_STARTED ||
                     (status.wanted == WANTED_DEFAULT && units[node]->auto_start);
        bool kept_down = status.wanted == WANTED_STOPPED || status.reason == REASON_FAILED ||
                         !requirements_up(node) || (reset[node] && status.reason == REASON_STOPPED);
        HOLDS(status.state == STATE_UP || status.state == STATE_DOWN);
        HOLDS(is_up(node) == ((asked || is_held(node)) && !kept_down));
        HOLDS(status.runnable == is_up(node) && workers[node][!status.slot].doing == ABSENT);
        HOLDS(!asked || is_up(node) || status.reason != REASON_NEVER_STARTED);
    }
}

START_TEST(random_histories_keep_the_rules)
{
    bool reset[NODES] = {};
    seed = (uint64_t)_i;
    make_random_graph();
    for (int i = 1; i <= STEPS; i++) {
        int node = (int)roll(NODES);
        uint64_t event = roll(100);
        enum verb verb = roll(3) ? (enum verb)roll(VERB_COUNT) : VERB_START;
        reset[node] |= event < 8 && verb == VERB_RESET_FAILED;
        if (event < 8)
            command(node, verb);
        else if (event < 11)
            break_worker(node, (int)roll(2), (enum cause)(CAUSE_ERROR + roll(CAUSE_CRITICAL)),
                         roll(2) * USEC_PER_SEC);
        for (int tries = 0; event >= 11 && tries < 4; tries++)
            finish((int)roll(NODES), (int)roll(2));
        step(roll(50) ? roll(20 * USEC_PER_MSEC) : roll(3 * USEC_PER_SEC));
        if (i % 250 == 0) {
            settle(true);
            check_settled(reset);
        }
    }
    /* Whatever happened, starting a sound unit works, and so does shutting down. */
    command(0, VERB_START);
    settle(true);
    ck_assert(is_up(0) && !last_reply);
    lifecycle_shut_down(machine);
    settle(true);
    for (int node = 0; node < NODES; node++)
        ck_assert_int_eq(lifecycle_status(machine, node).state, STATE_DOWN);
}
END_TEST

static struct unit *start_one(void)
{
    struct unit *u = add_unit();
    u->auto_start = true;
    define();
    settle(false);
    return u;
}

/* Fails the unit, and returns how long it waits before the restart. */
static usec_t delay_after(enum cause cause, usec_t cost)
{
    break_worker(0, lifecycle_status(machine, 0).slot, cause, cost);
    step(0);
    usec_t delay = lifecycle_status(machine, 0).restart_in;
    settle(true);
    return delay;
}

START_TEST(back_off_doubles_to_its_cap_and_resets_after_healthy_uptime)
{
    struct unit *u = start_one();
    u->restart_max_delay = 500 * USEC_PER_MSEC;
    u->start_limit_interval = 0;
    static const usec_t delays[] = { 100, 200, 400, 500, 500 };
    for (size_t i = 0; i < COUNT(delays); i++)
        ck_assert_uint_eq(delay_after(CAUSE_SIGNAL, 0), delays[i] * USEC_PER_MSEC);
    step(USEC_PER_SEC);
    ck_assert_uint_eq(delay_after(CAUSE_SIGNAL, 0), 100 * USEC_PER_MSEC);
}
END_TEST

START_TEST(a_hang_waits_longer_than_it_cost_and_longer_each_time)
{
    start_one();
    usec_t first = delay_after(CAUSE_WATCHDOG, USEC_PER_SEC);
    ck_assert_uint_gt(first, USEC_PER_SEC);
    ck_assert_uint_gt(delay_after(CAUSE_WATCHDOG, USEC_PER_SEC), first);
}
END_TEST

START_TEST(only_automatic_restarts_use_up_the_start_limit)
{
    start_one();
    for (int i = 0; i < 20; i++) {
        command(0, VERB_RESTART);
        settle(false);
    }
    for (int i = 0; i < 5; i++)
        ck_assert_uint_ne(delay_after(CAUSE_SIGNAL, 0), USEC_INFINITY);
    ck_assert_uint_eq(delay_after(CAUSE_SIGNAL, 0), USEC_INFINITY);
    ASSERT_HAS(lifecycle_explain(machine, 0), "gave up after 5 restarts");
    command(0, VERB_START);
    settle(false);
    ck_assert(is_up(0));
}
END_TEST

static const struct {
    enum restart_policy policy;
    const char *restarts; /* After success, an error, a signal, the watchdog and a timeout. */
} policies[] = {
    { RESTART_NO, "-----" },          { RESTART_ALWAYS, "yyyyy" },
    { RESTART_ON_FAILURE, "-yyyy" },  { RESTART_ON_SUCCESS, "y----" },
    { RESTART_ON_ABNORMAL, "--yyy" }, { RESTART_ON_ABORT, "--y--" },
    { RESTART_ON_WATCHDOG, "---y-" },
};

START_TEST(policies_are_those_of_systemd)
{
    start_one()->restart = policies[_i].policy;
    for (enum cause cause = CAUSE_SUCCESS; cause <= CAUSE_TIMEOUT; cause++) {
        ck_assert_int_eq(delay_after(cause, 0) != USEC_INFINITY,
                         policies[_i].restarts[cause] == 'y');
        command(0, VERB_START);
        settle(false);
    }
}
END_TEST

START_TEST(stages_follow_order_and_shared_writes)
{
    for (int i = 0; i < 6; i++)
        add_unit();
    strings_add(&units[0]->after, "u4.service");
    strings_add(&units[5]->before, "u4.service");
    define();
    struct component_set none = {}, first = { { 1 } }, both = { { 3 } }, second = { { 2 } };
    const struct component_set *writes[] = { &none, &first, &second, &both, nullptr, &none };
    int stages[6] = {};
    ck_assert_int_eq(stages_assign(lifecycle_links(machine), writes, stages), 2);
    ck_assert_mem_eq(stages, ((int[]){ 1, 0, 0, 1, 0, 0 }), sizeof stages);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, random_histories_keep_the_rules, 0, GRAPHS);
    tcase_add_test(tests, back_off_doubles_to_its_cap_and_resets_after_healthy_uptime);
    tcase_add_test(tests, a_hang_waits_longer_than_it_cost_and_longer_each_time);
    tcase_add_test(tests, only_automatic_restarts_use_up_the_start_limit);
    ADD_ROWS(tests, policies_are_those_of_systemd, policies);
    tcase_add_test(tests, stages_follow_order_and_shared_writes);
}
