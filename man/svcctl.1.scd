svcctl(1)

# NAME

svcctl - control a world that worldd runs

# SYNOPSIS

*svcctl* [*--socket* _path_] [*--json*] _verb_ [_argument_]...

# OPTIONS

*--socket* _path_
	The world's socket. The default is *$WORLDD_SOCKET*, or else your one
	running world.

*--json*
	Print JSON, with the keys that *worldd-rpc*(7) lists; *sql* prints an array of
	row objects, and *logs* one of lines. NaN and the infinities
	are the strings "nan", "inf" and "-inf". Errors go to standard error as text.

*--help*
	List the verbs, or describe one.

Colour is used on a terminal unless *NO_COLOR* is set. A unit's name may leave
out _.service_.

# SERVICES

These wait for the result, and work while the world is paused.

*start* _unit_...
	Start the units and what they require or want. *start* and *stop* are
	remembered when worldd restarts.

*stop* _unit_...
	Stop the units, after whatever requires them. Those return when these do.

*restart* _unit_...
	Stop and start, reading the module and assets again. Dependents keep their
	processes and skip turns meanwhile.

*reload* _unit_...
	Provision the module again beside the running one, and swap them between two
	ticks. No turn is missed, and if the new one fails the old one goes on. An
	*ExecStart=* unit, or one that is waiting to restart, is restarted.

*fail* [*-m* _text_] _unit_...
	Stop the units and mark them failed. They stay down until they are started.

*reset-failed* [_unit_...]
	Clear failures and restart counts, of all units if none is named. It starts
	nothing.

# DIAGNOSIS

*list*
	The units and their states: *down*, *starting*, *up* or *stopping*. One that
	is down has a reason: *never-started*, *stopped*, *failed* or *dependency*.

*status* [_unit_...]
	The world and its SQL pool, with any service that has failed, holds up the
	tick or floods the log. For a unit: why it is down, to the root cause; its last 8 failures, with
	signal, tick, system and backtrace; and which of its files are newer on disk.

*is-active* _unit_..., *is-failed* _unit_...
	Print each state, and exit with 0 if any unit is up, or failed.

*logs* [*-f*] [*-n* _lines_] [_unit_...]
	What the units printed and what happened to them, with the tick in brackets.
	*-f* keeps printing. The log is in memory; standard error has the same lines.

*top*
	Time for each service and system, with budgets, overruns, memory and
	restarts. The shares of fused systems are estimated by sampling. *q* quits.

To debug a service, run *gdb -p* with the PID from *status*. The tick waits while
gdb holds it, and the watchdog does not count that time. *get* still answers; *sql*
and commands that change the world wait.

# UNIT FILES

All of these but *daemon-reload* take *--units* _dir_, and then need no daemon.
With neither, they use the current folder if that is a world.

*daemon-reload*
	Read the unit and schema files again and say what changed. A unit that is
	refused keeps the definition in use. *worldd.service*(5) says when changes take
	effect. A changed schema is applied as by *migrate*.

*show* _unit_
	Every directive's value. In JSON, times are in microseconds and sizes in
	bytes, or "infinity".

*cat* _unit_...
	The unit file and its drop-ins.

*edit* [*--full*] _unit_
	Edit the drop-in _override.conf_, or the unit file, with *$VISUAL* or
	*$EDITOR*. A sound result is installed, and *daemon-reload* follows. Otherwise
	the draft is kept, and the same command goes on from it.

*verify* [_unit_...]
	Check the units, schemas and _world.conf_. It does not load modules.

*list-dependencies* [*--reverse*] [*--dot*] [_unit_]
	What units require and want, as a tree. *--dot* draws ordering too, for
	Graphviz.

# THE WORLD

*pause*, *resume*
	Stop and start the tick.

*step* [_n_]
	Run _n_ ticks flat out; the default is 1. Stepping is repeatable: it ignores
	time budgets, counts restart delays in world time, and waits for SQL and
	for services that are restarting. Interrupting svcctl, or *pause*, ends it.

*save*
	Save now.

*shutdown*
	Stop the services, save, and wait for worldd to exit.

*hash* [*--state* _dir_]
	Save, then print a hash of the entities and components, in which all NaNs are alike.
	With *--state* it
	reads a stopped world.

*sql* [*--csv*] [*--state* _dir_] _query_ [_value_...]
	Save, then run one read-only SQLite statement. Each _value_ is bound to a *?*,
	as a number if it is a plain decimal. The services' tables are there, and each
	component is a table with a column _entity_ and one for each field. A resource
	is a table of one row. Enums read as their names, arrays as JSON text, and a
	*u64* above 2^63-1 as decimal text. In CSV, text that a spreadsheet would take
	for a formula gets an apostrophe in front.

*schema*
	The components, resources and prefabs in use.

*init* [*--example* _name_] _dir_
	Copy an example world, with its sources and a Makefile: *village*, the
	default, *arena*, *bank*, *segregation*, *zones* or *swarm*.

*new* [*--lua*] [*--units* _dir_] _name_
	Write a unit, a schema and a source to start from, and for C a Makefile. They
	go into _dir_, or the current folder if that is a world, or else the running
	world's. Nothing is overwritten.

# THE GATEWAY

*token* create *--admin*|*--metrics*|*--player* _name_ [*--to* _id_] [*--expires* _time_]
	Print a new token, which cannot be shown again. *--to* gives the player an entity
	that exists. See *worldd-gateway*(8).

*token* list, *token* revoke _token_|_id_|*--player* _name_
	Revoking ends the connections that use it.

*dashboard* [*--expires* _time_]
	Print the dashboard's address, with an administrator's token that lasts a day.

# DATA

_data.md_, in worldd's documentation folder, explains these. They save a running
world first. All but *restore* and *import* take *--units* _dir_ or *--state* _dir_
for a stopped one. Work that takes long shows its progress on standard error.

*backup* _file_
	Write the save and the world's files to a new file, and print its tick and
	hash.

*restore* _file_ _dir_
	Check a backup, and make a world folder of it. _dir_ must be new or empty.

*check* [_file_]
	Read every block, index and checksum of the save, or of a backup.

*export* [_file_], *export --csv* _dir_
	Write the entities and resources as JSON Lines, to standard output by default,
	or as a CSV file for each component.

*import* [*--replace*] _file_|_dir_
	Create or update entities from JSON Lines, with *-* for standard input; from
	_Component.csv_; or from a folder of those. *--replace* backs up and despawns
	every entity first.

*migrate* [*--allow-loss*]
	Convert the world to the schema on disk. A change that would lose values is
	shown and refused; with *--allow-loss* it is shown, backed up and done.

# ENTITIES

Each command takes effect whole or not at all. Values are written as in
*worldd.schema*(5). These commands, those under EVENTS and *import* take *--key*
_text_: a repeat with the same key changes nothing, and gets the first answer.

*spawn* [*--prefab* _name_] [*--count* _n_] [_Comp_[._field_=_value_]]...
	Create entities and print their ids.

*get* _id_
	Print an entity's components. The id *world* holds the resources.

*set* _id_ _Comp_[._field_=_value_]...
	Set fields, adding the components that the entity lacks.

*remove* _id_ _Comp_...
	Take components away.

*despawn* _id_...
	Destroy entities.

# EVENTS

*emit* _event_ [_field_=_value_...] [*--to* _id_] [*--name* _name_] [*--world* _world_|all]
	Send an event, to all or aimed at an entity, or a named signal on an entity.
	Once this returns, each service that handles it will do so exactly once, unless
	services overflow its inbox first.
	With *--world* it goes to another world, or to all others.

*call* _event_ [_field_=_value_...] [*--to* _id_] [*--name* _name_]
	The same, then wait for the handler and print its reply. It works while the
	world is paused.

*events* [*-f*]
	List the events that are waiting, and for whom. *-f* prints them as they are
	sent.

*dead-letters*
	List the events that failed their handler twice, or did not reach another world;
	the tasks that failed; and SQL whose failure nothing handled.

*retry* _id_..., *discard* _id_...
	Send dead letters again to the service or world that failed, or drop them. SQL that
	failed runs again. A task cannot be retried.

# OTHER WORLDS

_zones.md_ explains these.

*send* _id_... *--to* _world_
	Move entities to another world as one group, with their tasks and timers. It returns
	once their leaving is saved, and takes *--key*.

*forget* _world_ [*--force*]
	Take back the backlog for a world, and leave it out of _all_ until it is met again.
	If it has been met, this needs *--force*, since what was under way may have arrived.

# EXIT STATUS

|[ 0
:[ Success
|  1
:  It failed
|  2
:  Wrong usage
|  3
:  The unit is not up (*status*, *is-active*)
|  4
:  There is no such unit, in a query
|  5
:  There is no such unit, in *start*, *stop* and their kin

# EXAMPLES

```
svcctl stop weather
svcctl spawn --prefab wheat --count 10 Position.x=40
svcctl sql 'SELECT kind, avg(growth) FROM Crop GROUP BY kind'
svcctl get world
```

# SEE ALSO

*worldd*(1), *worldd.service*(5)
