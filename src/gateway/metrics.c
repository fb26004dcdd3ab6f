/* Prometheus text. A name that ends in _total is a counter, and any other a gauge. */
#include "gateway/gateway.h"

struct metric {
    const char *name, *key;
    double per_unit;
    const char *help;
};

static const struct metric of_world[] = {
    { "ticks_total", "tick", 1, "Ticks in the world's life" },
    { "saved_tick", "saved_tick", 1, "The tick of the last save" },
    { "tick_seconds_total", "tick_nsec", 1e9, "Time spent in ticks" },
    { "tick_p99_seconds", "tick_p99_nsec", 1e9, "From when a recent tick was due to its end" },
    { "slipped_ticks_total", "slipped_ticks", 1, "Ticks lost to the clock" },
    { "paused", "paused", 1, "1 while paused" },
    { "degraded", "degraded", 1, "1 while saves fail" },
    { "saves_total", "saves", 1, "Saves" },
    { "last_save_seconds", "last_save_usec", 1e6, "How long the last save took" },
    { "entities", "entities", 1, "Entities" },
    { "tasks_and_timers", "tasks_and_timers", 1, "Tasks and timers" },
    { "dead_letters", "dead_letters", 1, "Dead letters" },
    { "memory_bytes", "memory", 1, "Memory for components" },
    { "backlog", "backlog", 1, "Events and groups that other worlds have yet to save" },
    { "failed_sends_total", "failed_sends", 1,
      "Events and entities that did not reach another world" },
    { "players", "players", 1, "Players who are connected" },
    { "subscriptions", "subscriptions", 1, "Subscriptions" },
};

static const struct metric of_unit[] = {
    { "unit_up", "state", 1, "1 while it is up" },
    { "unit_restarts_total", "restarts", 1, "Automatic restarts" },
    { "unit_turns_total", "turns", 1, "Turns" },
    { "unit_turn_seconds_total", "turn_nsec", 1e9, "Time spent in turns" },
    { "unit_overruns_total", "overruns", 1, "Turns over budget" },
    { "unit_lost_events_total", "lost_events", 1, "Events lost from a full inbox" },
    { "unit_memory_bytes", "memory", 1, "The process's own memory" },
};

static const struct {
    struct metric metric;
    const uint64_t *value;
} of_gateway[] = {
    { { "gateway_websockets", .help = "Open WebSockets" }, &gateway.counts.sessions },
    { { "gateway_refused_total", .help = "Connections over a limit" }, &gateway.counts.refused },
    { { "gateway_dropped_total", .help = "Clients that flooded or stopped reading" },
      &gateway.counts.dropped },
    { { "gateway_limited_total", .help = "Messages over the rate" }, &gateway.counts.limited },
    { { "gateway_received_total", .help = "Messages from clients" }, &gateway.counts.received },
    { { "gateway_sent_total", .help = "Messages to clients" }, &gateway.counts.sent },
    { { "gateway_sent_bytes_total", .help = "Their bytes" }, &gateway.counts.sent_bytes },
};

static void print_head(FILE *out, const struct metric *m)
{
    fprintf(out, "# HELP worldd_%s %s.\n# TYPE worldd_%s %s\n", m->name, m->help, m->name,
            text_ends_with(m->name, "_total") ? "counter" : "gauge");
}

static void print_sample(FILE *out, const struct metric *m, msgpack_object source)
{
    msgpack_object value = object_get(source, m->key);
    SCOPED(memory) char *unit = object_text(object_get(source, "name"));
    fprintf(out, "worldd_%s%s", m->name, unit ? "{unit=\"" : "");
    for (const char *s = unit; s && *s; s++)
        fprintf(out, "%s%c", strchr("\\\"", *s) ? "\\" : "", *s);
    double number = object_true(value) || object_equals(value, "up") ? 1 : object_real(value);
    fprintf(out, "%s %s\n", unit ? "\"}" : "", label_real(number / m->per_unit, false).text);
}

char *metrics_text(msgpack_object world, msgpack_object units)
{
    struct text_buffer buffer;
    FILE *out = text_open(&buffer);
    for (size_t i = 0; i < COUNT(of_world); i++) {
        print_head(out, &of_world[i]);
        print_sample(out, &of_world[i], world);
    }
    for (size_t i = 0; i < COUNT(of_unit); i++) {
        print_head(out, &of_unit[i]);
        EACH_ITEM (unit, units)
            print_sample(out, &of_unit[i], *unit);
    }
    for (size_t i = 0; i < COUNT(of_gateway); i++) {
        print_head(out, &of_gateway[i].metric);
        fprintf(out, "worldd_%s %llu\n", of_gateway[i].metric.name,
                (unsigned long long)*of_gateway[i].value);
    }
    return text_close(&buffer);
}
