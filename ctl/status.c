/* list and status. */
#include <inttypes.h>

#include "base/file.h"
#include "ctl.h"
#include "unit/unit.h"

static bool has(msgpack_object map, const char *key)
{
    return !object_is_nil(object_get(map, key));
}

enum colour unit_colour(msgpack_object unit)
{
    msgpack_object state = object_get(unit, "state"), reason = object_get(unit, "reason");
    if (object_equals(state, "up"))
        return object_true(object_get(unit, "waiting")) ? YELLOW : GREEN;
    if (object_equals(reason, "failed"))
        return RED;
    return object_equals(state, "down") && !object_equals(reason, "dependency") ? PLAIN : YELLOW;
}

char *unit_state_text(msgpack_object unit)
{
    SCOPED(memory) char *state = value_text(object_get(unit, "state"));
    SCOPED(memory) char *reason = value_text(object_get(unit, "reason"));
    if (has(unit, "restart_in_usec"))
        return xasprintf("%s (retry in %s)", state,
                         label_duration(object_get_uint(unit, "restart_in_usec")).text);
    const char *note = object_true(object_get(unit, "waiting"))     ? "waiting for a requirement"
                       : object_true(object_get(unit, "reloading")) ? "reloading"
                                                                    : reason;
    return *note ? xasprintf("%s (%s)", state, note) : TAKE(state);
}

int verb_list(struct ctl *c)
{
    int status = call(c, "list", nullptr, EXIT_FAILURE);
    if (status || printed_json(c))
        return status;
    struct table t = { .columns = 6 };
    table_add_titles(&t, "UNIT STATE PID TURNS RESTARTS DESCRIPTION");
    EACH_ITEM (unit, c->reply.result) {
        table_add_value(&t, PLAIN, object_get(*unit, "name"));
        table_add(&t, unit_colour(*unit), false, unit_state_text(*unit));
        table_add_value(&t, PLAIN, object_get(*unit, "pid"));
        table_add_value(&t, PLAIN, object_get(*unit, "turns"));
        table_add_value(&t, PLAIN, object_get(*unit, "restarts"));
        table_add_value(&t, PLAIN, object_get(*unit, "description"));
    }
    table_print(&t, SIZE_MAX);
    return 0;
}

static void print_row(const char *title, enum colour colour, const char *format, ...) PRINTF(3, 4);

static void print_row(const char *title, enum colour colour, const char *format, ...)
{
    struct error text;
    va_list args;
    va_start(args, format);
    error_vformat(&text, format, args);
    va_end(args);
    printf("%10s%s ", title, *title ? ":" : " ");
    print_text(colour, text.message);
    putchar('\n');
}

static void print_value_row(const char *title, enum colour colour, msgpack_object value)
{
    SCOPED(memory) char *text = value_text(value);
    if (*text)
        print_row(title, colour, "%s", text);
}

static void print_rows(const char *title, enum colour colour, msgpack_object values)
{
    EACH_ITEM (value, values)
        print_value_row(value == values.via.array.ptr ? title : "", colour, *value);
}

static void print_heading(enum colour colour, msgpack_object name, msgpack_object description)
{
    print_text(colour, "\u25cf ");
    print_value(BOLD, name);
    fputs(object_equals(description, "") ? "" : " - ", stdout);
    print_value(PLAIN, description);
    putchar('\n');
}

static void print_peers(msgpack_object world)
{
    print_value_row("Name", PLAIN, object_get(world, "world"));
    print_value_row("Bridge", YELLOW, object_get(world, "bridge_waiting"));
    const char *title = "Backlog";
    EACH_ITEM (other, object_get(world, "worlds")) {
        SCOPED(memory) char *name = value_text(object_get(*other, "name"));
        SCOPED(memory) char *why = value_text(object_get(*other, "waiting"));
        SCOPED(memory) char *refusing = value_text(object_get(*other, "refusing"));
        bool full = object_true(object_get(*other, "full"));
        print_row(title,
                  full   ? RED
                  : *why ? YELLOW
                         : PLAIN,
                  "%" PRIu64 " for %s, in %s of %s%s%s%s", object_get_uint(*other, "backlog"), name,
                  label_size(object_get_uint(*other, "backlog_bytes")).text,
                  label_size(object_get_uint(world, "backlog_max")).text, full ? " (full)" : "",
                  *why ? ": " : "", why);
        title = "";
        if (*refusing)
            print_row("", YELLOW, "what %s has sent must wait: %s", name, refusing);
    }
    if (object_get_uint(world, "lost_sends"))
        print_row("Lost", RED, "%" PRIu64 " events or values that did not reach another world",
                  object_get_uint(world, "lost_sends"));
}

static void print_world(msgpack_object world)
{
    bool paused = object_true(object_get(world, "paused")),
         degraded = object_true(object_get(world, "degraded"));
    bool troubled =
        object_count(object_get(world, "failed")) || object_count(object_get(world, "problems"));
    enum colour colour = degraded ? RED : paused || troubled ? YELLOW : GREEN;
    print_heading(colour, object_from_text("worldd", 6), object_get(world, "folder"));
    print_row("State", colour, "%s%s, started %s", paused ? "paused" : "running",
              degraded ? ", degraded" : "", label_ago(object_get_uint(world, "since")).text);
    print_value_row("Why", YELLOW, object_get(world, "paused_because"));
    print_row("PID", PLAIN, "%" PRIu64, object_get_uint(world, "pid"));
    print_row("Tick", PLAIN, "%" PRIu64 " at %g Hz", object_get_uint(world, "tick"),
              object_real(object_get(world, "tick_rate")));
    if (object_get_uint(world, "slipped_ticks"))
        print_row("Slipped", YELLOW, "%" PRIu64 " ticks behind the clock",
                  object_get_uint(world, "slipped_ticks"));
    print_row("Saved", PLAIN, "tick %" PRIu64 ", in %s", object_get_uint(world, "saved_tick"),
              label_duration(object_get_uint(world, "last_save_usec")).text);
    print_value_row("Saving", RED, object_get(world, "save_error"));
    print_row("Entities", PLAIN, "%" PRIu64 " in %s", object_get_uint(world, "entities"),
              label_size(object_get_uint(world, "memory")).text);
    msgpack_object pool = object_get(world, "pool");
    print_row("SQL", object_true(object_get(pool, "full")) ? RED : PLAIN,
              "%" PRIu64 " batches, %" PRIu64 " failed, %" PRIu64 " queued%s; %" PRIu64
              " reads, %" PRIu64 " of %" PRIu64 " readers busy; log %s",
              object_get_uint(pool, "batches"), object_get_uint(pool, "failures"),
              object_get_uint(pool, "queued"),
              object_true(object_get(pool, "full")) ? " (full, so services skip turns)" : "",
              object_get_uint(pool, "reads"), object_get_uint(pool, "readers_busy"),
              object_get_uint(pool, "readers"),
              label_size(object_get_uint(pool, "log_bytes")).text);
    print_row("Units", PLAIN, "%" PRIu64 " of %" PRIu64 " up", object_get_uint(world, "units_up"),
              object_get_uint(world, "units"));
    if (object_get_uint(world, "players"))
        print_row("Players", PLAIN, "%" PRIu64, object_get_uint(world, "players"));
    print_peers(world);
    if (object_get_uint(world, "dead_letters"))
        print_row("Letters", RED, "%" PRIu64 "; see svcctl dead-letters",
                  object_get_uint(world, "dead_letters"));
    if (object_get_uint(world, "lost_events"))
        print_row("Lost", RED, "%" PRIu64 " events, from full inboxes",
                  object_get_uint(world, "lost_events"));
    print_rows("Failed", RED, object_get(world, "failed"));
    print_rows("Waits for", YELLOW, object_get(world, "waiting_for"));
    print_rows("Flooding", YELLOW, object_get(world, "flooding"));
    print_rows("Problems", RED, object_get(world, "problems"));
}

void find_changed_files(msgpack_object unit, char ***definitions, char ***held)
{
    SCOPED(memory) char *folder = object_text(object_get(unit, "folder"));
    SCOPED(memory) char *name = object_text(object_get(unit, "name"));
    SCOPED(strings) char **loaded = nullptr;
    SCOPED(strings) char **present = nullptr;
    if (!folder || !name)
        return;
    EACH_ITEM (file, object_get(unit, "files"))
        arrput(loaded, object_text(*file));
    unit_find_files(folder, name, &present);
    EACH (file, present)
        if (!strings_contain(loaded, *file) ||
            file_changed_at(*file) > object_get_uint(unit, "loaded_at"))
            strings_add(definitions, *file);
    EACH (file, loaded)
        if (!strings_contain(present, *file))
            strings_add(definitions, *file);
    EACH_ITEM (file, object_get(unit, "held_files")) {
        SCOPED(memory) char *path = object_text(*file);
        if (file_changed_at(path) > object_get_uint(unit, "held_at"))
            strings_add(held, path);
    }
}

void print_log_line(msgpack_object line)
{
    char stamp[32];
    struct tm local;
    time_t seconds = (time_t)(object_get_uint(line, "time") / USEC_PER_SEC);
    msgpack_object level = object_get(line, "level");
    strftime(stamp, sizeof stamp, "%b %d %H:%M:%S ", localtime_r(&seconds, &local));
    print_text(DIM, stamp);
    print_value(PLAIN, object_get(line, "unit"));
    printf("[%" PRIu64 "]: ", object_get_uint(line, "tick"));
    SCOPED(memory) char *message = object_text(object_get(line, "message"));
    print_text(object_equals(level, "error")     ? RED
               : object_equals(level, "warning") ? YELLOW
                                                 : PLAIN,
               message ? message : "");
    putchar('\n');
}

static void print_death(msgpack_object death, bool last)
{
    SCOPED(memory) char *message = value_text(object_get(death, "message"));
    SCOPED(memory) char *hook = value_text(object_get(death, "hook"));
    SCOPED(memory) char *system = value_text(object_get(death, "system"));
    print_row(last ? "Failures" : "", PLAIN, "%s, tick %" PRIu64 "%s%s%s%s: %s",
              label_ago(object_get_uint(death, "time")).text, object_get_uint(death, "tick"),
              *hook ? ", in " : "", hook, *system ? ", system " : "", system, message);
    EACH_ITEM (frame, last ? object_get(death, "backtrace") : OBJECT_NIL) {
        SCOPED(memory) char *text = value_text(*frame);
        print_row("", DIM, "  at %s", text);
    }
}

static void print_work(msgpack_object unit)
{
    uint64_t turns = object_get_uint(unit, "turns");
    if (has(unit, "pid"))
        print_row("PID", PLAIN, "%" PRIu64 ", %s of its own memory", object_get_uint(unit, "pid"),
                  label_size(object_get_uint(unit, "memory")).text);
    if (turns)
        print_row("Turns", PLAIN, "%" PRIu64 ", mean %s, longest %s, %" PRIu64 " over budget",
                  turns, label_nsec(object_get_uint(unit, "turn_nsec") / turns).text,
                  label_nsec(object_get_uint(unit, "longest_turn_nsec")).text,
                  object_get_uint(unit, "overruns"));
    if (object_get_uint(unit, "in_turn_usec") > 100 * USEC_PER_MSEC)
        print_row("Turn", YELLOW, "running for %s now",
                  label_duration(object_get_uint(unit, "in_turn_usec")).text);
    if (object_get_uint(unit, "restarts"))
        print_row("Restarts", PLAIN, "%" PRIu64, object_get_uint(unit, "restarts"));
    if (object_get_uint(unit, "lost_events"))
        print_row("Inbox", RED, "%" PRIu64 " events lost while it was full",
                  object_get_uint(unit, "lost_events"));
    if (object_get_uint(unit, "dropped_lines"))
        print_row("Log", YELLOW, "%" PRIu64 " lines dropped",
                  object_get_uint(unit, "dropped_lines"));
}

static void print_unit(msgpack_object unit, char *const *definitions, char *const *held)
{
    SCOPED(memory) char *state = unit_state_text(unit);
    print_heading(unit_colour(unit), object_get(unit, "name"), object_get(unit, "description"));
    print_rows("Loaded", PLAIN, object_get(unit, "files"));
    print_row("State", unit_colour(unit), "%s%s%s", state, has(unit, "since") ? ", since " : "",
              has(unit, "since") ? label_ago(object_get_uint(unit, "since")).text : "");
    print_value_row("Why", RED, object_get(unit, "error"));
    print_value_row("Status", PLAIN, object_get(unit, "status"));
    print_rows("Requires", PLAIN, object_get(unit, "requires"));
    print_work(unit);
    print_rows("Warning", YELLOW, object_get(unit, "warnings"));
    EACH (file, definitions)
        print_row("Changed", YELLOW, "%s is newer on disk; run svcctl daemon-reload", *file);
    EACH (file, held)
        print_row("Changed", YELLOW, "%s is newer on disk; reload the unit", *file);
    EACH_ITEM (name, object_get(unit, "awaiting_reload")) {
        SCOPED(memory) char *text = value_text(*name);
        print_row("Changed", YELLOW, "the process still has the old %s; reload the unit", text);
    }
    msgpack_object deaths = object_get(unit, "deaths"), log = object_get(unit, "log");
    for (size_t left = object_count(deaths); left; left--)
        print_death(object_at(deaths, left - 1), left == object_count(deaths));
    fputs(object_count(log) ? "\n" : "", stdout);
    EACH_ITEM (line, log)
        print_log_line(*line);
}

static void show_unit(const struct ctl *c, struct pack *json)
{
    SCOPED(strings) char **definitions = nullptr;
    SCOPED(strings) char **held = nullptr;
    find_changed_files(c->reply.result, &definitions, &held);
    if (!c->json) {
        print_unit(c->reply.result, definitions, held);
        return;
    }
    EACH (file, held)
        strings_add(&definitions, *file);
    pack_map(json, nullptr);
    EACH_PAIR (pair, c->reply.result) {
        SCOPED(memory) char *key = object_text(pair->key);
        pack_object(json, key, pair->val);
    }
    pack_strings(json, "newer_on_disk", definitions);
    pack_end(json);
}

int verb_status(struct ctl *c)
{
    SCOPED(pack) struct pack json = {};
    int worst = c->count ? 0 : call(c, "status", nullptr, EXIT_FAILURE);
    if (!c->count && !worst && !printed_json(c))
        print_world(c->reply.result);
    if (c->count > 1)
        pack_array(&json, nullptr);
    for (int i = 0; i < c->count; i++) {
        int status = call_for_unit(c, "status", c->arguments[i]);
        if (status == EXIT_FAILURE)
            return status;
        if (!status) {
            fputs(i && !c->json ? "\n" : "", stdout);
            show_unit(c, &json);
            status =
                object_equals(object_get(c->reply.result, "state"), "up") ? 0 : EXIT_NOT_ACTIVE;
        }
        worst = MAX(worst, status);
    }
    if (c->count > 1)
        pack_end(&json);
    if (c->json && json.data)
        print_packed_json(&json);
    return worst;
}
