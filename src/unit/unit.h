/* One unit: its file, its drop-ins and the command line's overrides, merged. A loaded unit does
 * not change, and is shared by reference count on one thread. */
#pragma once

#include "unit/directive.h"
#include "unit/name.h"

enum restart_policy {
    RESTART_NO,
    RESTART_ON_FAILURE,
    RESTART_ALWAYS,
    RESTART_ON_SUCCESS,
    RESTART_ON_ABNORMAL,
    RESTART_ON_ABORT,
    RESTART_ON_WATCHDOG,
};

/* When an ExecStart= program counts as up: once it runs, or once it says so. */
enum readiness { READY_SIMPLE, READY_EXEC, READY_NOTIFY };

/* An assignment, and "file:line" for messages about it. */
struct setting {
    char *key, *value, *origin;
};

struct unit {
    unsigned references;
    char *name;
    char **files; /* The unit file, then its drop-ins in the order read. */
    char *error; /* Why it is refused. Its other lines still count, for AutoStart= and Critical=. */
    struct setting *lines; /* Each directive as it was assigned. */
    struct setting *config;

    char *description;
    char **documentation;
    char **
        requires,
                **
                wants,
        **after, **before;
    bool persistent, owned;
    usec_t start_limit_interval;
    uint64_t start_limit_burst;

    char *module;
    char **exec_start;
    unsigned readiness;
    bool auto_start, critical;
    char **writes, **resources, **assets;
    usec_t interval;
    struct budget budget;
    usec_t watchdog;
    unsigned restart;
    usec_t restart_delay, restart_max_delay, timeout_start, timeout_stop;
    uint64_t memory_max;
};

extern const struct directive unit_directives[];

/* A unit with every default. */
struct unit *unit_new(const char *name);
struct unit *unit_ref(struct unit *u);
void unit_unref(struct unit *u);
void unit_cleanup(struct unit **u);

/* Appends the files that make up the unit, or none if it has no unit file. */
void unit_find_files(const char *folder, const char *name, char ***files);
/* Reads `files` in order, then applies those of `overrides` ("UNIT.Key=VALUE") that name this unit.
 * A unit that is wrong comes back with `error` set. */
struct unit *unit_load(const char *name, char *const *files, char *const *overrides);
/* A template has no meaning until it has an instance, so this loads one, to check it. */
struct unit *unit_load_template(const char *name, char *const *files);
/* The unit that an override names, or an error. */
int unit_override_target(const char *override, char **name, struct error *err) MUST_CHECK;

/* Sets `error` to the origin of the directive and the message, unless it is set already. `word`
 * picks among several lines of a list, and may be null. */
void unit_refuse(struct unit *u, const char *directive, const char *word, const char *message);
/* "file:line" of a directive's last assignment that mentions `word`, or the unit file. */
const char *unit_origin(const struct unit *u, const char *directive, const char *word);

/* Packs a map of every directive, with "Id", "Files" and "Config". */
void unit_pack(const struct unit *u, struct pack *p, const char *key);
/* Adds "requires", "wants", "after" and "before" to the open map. */
void unit_pack_dependencies(const struct unit *u, struct pack *p);
/* Appends the names of the directives that differ; with `process_only`, of those whose value a
 * running process keeps. */
void unit_compare(const struct unit *a, const struct unit *b, bool process_only, char ***changed);
