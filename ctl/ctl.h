/* svcctl: what its verbs share. Single-threaded. */
#pragma once

#include "base/text.h"
#include "rpc/rpc.h"

/* As systemctl's. */
enum { EXIT_USAGE = 2, EXIT_NOT_ACTIVE, EXIT_UNKNOWN_UNIT, EXIT_UNKNOWN_JOB_UNIT };

struct ctl;

struct verb {
    const char *name;
    int (*run)(struct ctl *c); /* Returns the exit status. */
    const char *usage;
    int least, most; /* How many arguments it takes; -1 is any number. */
    const char *options; /* Their letters in the option table. */
    const char *summary, *details;
};

struct option_info {
    const char *name, *value, *help;
    char letter;
    bool has_short;
};

extern const struct verb verbs[];
extern const struct option_info option_infos[];

struct ctl {
    const struct verb *verb;
    char **arguments;
    int count;
    const char *options[128]; /* By letter: the value, "" for a flag, or null. */
    bool json;
    struct rpc_client client;
    struct rpc_reply reply;
    void (*while_waiting)(struct ctl *c); /* For a reply; or null. */
};

/* main.c. These print a message and return an exit status. */
int complain(int status, const char *format, ...) PRINTF(2, 3);
int complain_usage(const struct ctl *c, const char *format, ...) PRINTF(2, 3);
const struct verb *verb_find(const char *name);

/* call.c. The result is in c->reply until the next call. Both return 0 or an exit status; `unknown`
 * is the one for an unknown unit. */
int call(struct ctl *c, const char *method, const struct pack *parameters, int unknown);
int call_for_unit(struct ctl *c, const char *method, const char *unit);
/* The same on a state folder or a backup, with no daemon. */
int inspect(struct ctl *c, const char *place, const char *method, const struct pack *parameters);
/* Adds --key to the open parameters. */
void pack_key(const struct ctl *c, struct pack *p);
/* Connects without complaint, for completion. */
bool call_quietly(struct ctl *c, const char *method);
/* Whether --units is given. With no world running, the current folder counts if it is one. */
bool works_offline(struct ctl *c);
/* The world's folder: --units, or the running world's. The caller frees *folder. */
int find_folder(struct ctl *c, char **folder);

/* output.c */
enum colour { PLAIN, BOLD, DIM, RED, GREEN, YELLOW };

/* Prints text that users wrote, safely. */
void print_text(enum colour colour, const char *text);
void print_line(const char *text);
/* A value as a person reads it, safe on a terminal. The caller frees it. */
char *value_text(msgpack_object value);
void print_value(enum colour colour, msgpack_object value);
void print_json(msgpack_object value);
void print_packed_json(const struct pack *p);
/* Prints the reply as JSON if that was asked for, and returns whether it was. */
bool printed_json(const struct ctl *c);
/* Such as "3min ago". */
struct label label_ago(usec_t wall_time);

/* Starts as { .columns = N }. */
struct table {
    size_t columns;
    struct cell {
        char *text;
        enum colour colour;
        bool right;
    } *cells;
};

/* Takes over `text`, which must be safe on a terminal. */
void table_add(struct table *t, enum colour colour, bool right, char *text);
void table_add_value(struct table *t, enum colour colour, msgpack_object value);
/* Titles separated by spaces. */
void table_add_titles(struct table *t, const char *titles);
/* Prints at most `rows` rows, and empties the table. */
void table_print(struct table *t, size_t rows);

/* status.c */
enum colour unit_colour(msgpack_object unit);
/* Such as "down (failed)". The caller frees it. */
char *unit_state_text(msgpack_object unit);
/* Appends the unit's files that differ from what the daemon holds. */
void find_changed_files(msgpack_object unit, char ***definitions, char ***held);
void print_log_line(msgpack_object line);

/* files.c */
struct unit;

/* Returns 0, or complains of an unknown unit. */
int find_unit_files(const char *folder, const char *typed, char **name, char ***files);

/* verify.c */

/* Appends every error in the folder, or in the unit `only` if that is given. `edited`, if given,
 * stands in for the unit of its name. */
void check_folder(const char *folder, const char *only, struct unit *edited, char ***errors);

/* units.c: prints the reply to daemon-reload or migrate, and returns the exit status. */
int print_reload(struct ctl *c);

int verb_list(struct ctl *c);
int verb_status(struct ctl *c);
int verb_is(struct ctl *c);
int verb_job(struct ctl *c);
int verb_logs(struct ctl *c);
int verb_daemon_reload(struct ctl *c);
int verb_top(struct ctl *c);
int verb_show(struct ctl *c);
int verb_cat(struct ctl *c);
int verb_verify(struct ctl *c);
int verb_edit(struct ctl *c);
int verb_list_dependencies(struct ctl *c);
int verb_clock(struct ctl *c);
int verb_shutdown(struct ctl *c);
int verb_spawn(struct ctl *c);
int verb_get(struct ctl *c);
int verb_set(struct ctl *c);
int verb_remove(struct ctl *c);
/* Adds the arguments as an array of ids. Returns an exit status. */
int pack_ids(struct ctl *c, const char *key, struct pack *p);
int verb_with_ids(struct ctl *c);
int verb_emit(struct ctl *c);
int verb_events(struct ctl *c);
int verb_dead_letters(struct ctl *c);
int verb_schema(struct ctl *c);
int verb_sql(struct ctl *c);
int verb_hash(struct ctl *c);
int verb_backup(struct ctl *c);
int verb_restore(struct ctl *c);
int verb_check(struct ctl *c);
int verb_export(struct ctl *c);
int verb_import(struct ctl *c);
int verb_migrate(struct ctl *c);
int verb_init(struct ctl *c);
int verb_new(struct ctl *c);
int verb_token(struct ctl *c);
int verb_dashboard(struct ctl *c);
int verb_complete(struct ctl *c);

/* init.c */
void list_examples(char ***names);

/* zones.c */
int verb_send(struct ctl *c);
int verb_forget(struct ctl *c);
/* Says why what was just sent to another world cannot leave yet. */
void warn_of_delay(const struct ctl *c);
