/* The top verb: the difference between two samples of `status` and `list`. */
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "ctl.h"

struct sample {
    struct rpc_reply world, units;
    uint64_t nsec;
};

struct row {
    msgpack_object now, before;
    uint64_t nsec, turns;
};

static volatile sig_atomic_t interrupted;

static void sample_cleanup(struct sample *sample)
{
    rpc_reply_cleanup(&sample->world);
    rpc_reply_cleanup(&sample->units);
}

static int take_sample(struct ctl *c, struct sample *sample)
{
    struct rpc_reply *slots[] = { &sample->world, &sample->units };
    sample_cleanup(sample);
    sample->nsec = clock_nsec();
    for (size_t i = 0; i < COUNT(slots); i++) {
        int status = call(c, i ? "list" : "status", nullptr, EXIT_FAILURE);
        if (status)
            return status;
        *slots[i] = c->reply;
        c->reply = (struct rpc_reply){};
    }
    return 0;
}

/* A counter that went back belongs to a new process. */
static uint64_t gain(msgpack_object now, msgpack_object before, const char *key)
{
    uint64_t value = object_get_uint(now, key), old = object_get_uint(before, key);
    return value >= old ? value - old : value;
}

static msgpack_object namesake(msgpack_object list, msgpack_object item)
{
    EACH_ITEM (other, list)
        if (msgpack_object_equal(object_get(*other, "name"), object_get(item, "name")))
            return *other;
    return OBJECT_NIL;
}

static int compare_rows(const void *a, const void *b)
{
    const struct row *first = a, *second = b;
    if (first->nsec != second->nsec)
        return first->nsec > second->nsec ? -1 : 1;
    return first->now.via.map.ptr < second->now.via.map.ptr ? -1 : 1;
}

static void add_times(struct table *t, uint64_t nsec, uint64_t turns, uint64_t elapsed)
{
    table_add(t, PLAIN, true, turns ? xstrdup(label_nsec(nsec / turns).text) : xstrdup(""));
    table_add(t, PLAIN, true,
              turns ? xasprintf("%.1f%%", 100.0 * (double)nsec / (double)elapsed) : xstrdup(""));
}

static void add_row(struct table *t, const struct row *row, uint64_t elapsed)
{
    msgpack_object unit = row->now, budget = object_get(unit, "budget"),
                   memory = object_get(unit, "memory");
    table_add_value(t, PLAIN, object_get(unit, "name"));
    table_add(t, unit_colour(unit), false, unit_state_text(unit));
    add_times(t, row->nsec, row->turns, elapsed);
    table_add(t, PLAIN, true,
              object_uint(budget) ? xstrdup(label_duration(object_uint(budget)).text)
              : object_equals(budget, "infinity") ? xstrdup("")
                                                  : value_text(budget));
    table_add_value(t, gain(unit, row->before, "overruns") ? YELLOW : PLAIN,
                    object_get(unit, "overruns"));
    table_add(t, PLAIN, true,
              xstrdup(object_is_nil(memory) ? "" : label_size(object_uint(memory)).text));
    table_add_value(t, gain(unit, row->before, "restarts") ? RED : PLAIN,
                    object_get(unit, "restarts"));

    EACH_ITEM (system, object_get(unit, "systems")) {
        SCOPED(memory) char *name = value_text(object_get(*system, "name"));
        table_add(t, DIM, false, xasprintf("  %s", name));
        table_add(t, PLAIN, false, xstrdup(""));
        add_times(t, gain(*system, namesake(object_get(row->before, "systems"), *system), "nsec"),
                  row->turns, elapsed);
        for (size_t column = 4; column < t->columns; column++)
            table_add(t, PLAIN, false, xstrdup(""));
    }
}

static void print_frame(const struct sample *now, const struct sample *before, size_t height)
{
    msgpack_object world = now->world.result;
    uint64_t elapsed = MAX(now->nsec - before->nsec, 1),
             ticks = gain(world, before->world.result, "tick");
    printf("tick %" PRIu64 "%s, %.0f a second, %s each; %" PRIu64
           " entities in %s; saved at %" PRIu64 "\n\n",
           object_get_uint(world, "tick"),
           object_true(object_get(world, "paused")) ? " (paused)" : "",
           (double)ticks * (double)NSEC_PER_SEC / (double)elapsed,
           label_nsec(gain(world, before->world.result, "tick_nsec") / MAX(ticks, 1)).text,
           object_get_uint(world, "entities"), label_size(object_get_uint(world, "memory")).text,
           object_get_uint(world, "saved_tick"));

    SCOPED(array) struct row *rows = nullptr;
    EACH_ITEM (unit, now->units.result) {
        msgpack_object old = namesake(before->units.result, *unit);
        arrput(rows, ((struct row){ *unit, old, gain(*unit, old, "turn_nsec"),
                                    gain(*unit, old, "turns") }));
    }
    if (rows)
        qsort(rows, arrlenu(rows), sizeof *rows, compare_rows);
    struct table t = { .columns = 8 };
    table_add_titles(&t, "UNIT STATE TURN BUSY BUDGET OVERRUNS MEMORY RESTARTS");
    EACH (row, rows)
        add_row(&t, row, elapsed);
    table_print(&t, height);
}

static void on_interrupt(int signal)
{
    interrupted = signal;
}

/* Returns false if the user asked to quit meanwhile. */
static bool wait_for_next(int milliseconds, bool keys)
{
    char key = 0;
    struct pollfd input = { .fd = keys ? STDIN_FILENO : -1, .events = POLLIN };
    if (poll(&input, 1, milliseconds) > 0 && read(STDIN_FILENO, &key, 1) != 1)
        return false;
    return !interrupted && key != 'q';
}

static int watch(struct ctl *c, struct sample samples[2])
{
    struct termios cooked, raw;
    bool keys = tcgetattr(STDIN_FILENO, &cooked) == 0;
    raw = cooked;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    if (keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    signal(SIGINT, on_interrupt);
    signal(SIGTERM, on_interrupt);
    setvbuf(stdout, nullptr, _IOFBF, 64 * KIB);

    int status = 0;
    for (int frame = 1; wait_for_next(frame == 1 ? 200 : 1000, keys) &&
                        !(status = take_sample(c, &samples[frame % 2]));
         frame++) {
        struct winsize size = {};
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
        /* Home, clear, and no wrapping while the frame is drawn. */
        fputs("\033[H\033[J\033[?7l", stdout);
        print_frame(&samples[frame % 2], &samples[!(frame % 2)],
                    size.ws_row > 4 ? size.ws_row - 3U : SIZE_MAX);
        fputs("\033[?7h", stdout);
        fflush(stdout);
    }
    if (keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &cooked);
    return status;
}

int verb_top(struct ctl *c)
{
    struct sample samples[2] = {};
    int status = take_sample(c, &samples[0]);
    if (!status && c->json)
        print_json(samples[0].units.result);
    else if (!status && isatty(STDOUT_FILENO))
        status = watch(c, samples);
    else if (!status && wait_for_next(500, false) && !(status = take_sample(c, &samples[1])))
        print_frame(&samples[1], &samples[0], SIZE_MAX);
    sample_cleanup(&samples[0]);
    sample_cleanup(&samples[1]);
    return status;
}
