worldd-sdk(3)

# NAME

worldd-sdk - write a service in C

# EXAMPLE

_rabbits.schema_:

```
[Component Rabbit]
age=f64
```

_rabbits.service_:

```
[Service]
Module=rabbits.so
Writes=Rabbit
```

_rabbits.c_:

```
#include <worldd.h>

static double lifetime;

WD_SYSTEM(grow_older, WD_WRITE(double, Rabbit, age))
{
    for (int i = 0; i < rows.count; i++)
        age[i] += rows.dt;
}

WD_PASS(die, WD_ID(rabbit), WD_READ(double, Rabbit, age))
{
    for (int i = 0; i < rows.count; i++)
        if (age[i] > lifetime)
            wd_despawn(w, rabbit[i]);
}

void wd_provision(wd *w)
{
    lifetime = wd_config_seconds(w, "LifetimeSec", 60);
    wd_each(w, &grow_older);
    wd_each(w, &die);
}

void wd_turn(wd *w)
{
    if (wd_random(w) < 0.1)
        wd_spawn(w, "Rabbit");
}
```

Modules are C23. Build it and start worldd, which reads schemas as it starts. Then,
in another terminal, run *svcctl start rabbits*.

```
cc -shared -g $(pkg-config --cflags worldd) rabbits.c -o rabbits.so
worldd
```

In a world from *svcctl init*, *make* builds every module, from _NAME.c_ and
any sources under _NAME/_. After an edit, build
and run *svcctl reload rabbits*. _worldd.h_ has the contract of each function.

# HOOKS

A module defines those that it needs.

|[ *wd_provision*
:[ First, in each new process
|  *wd_populate*
:  Once in a world's life, before the service first comes up
|  *wd_up*
:  Each time that it comes up
|  *wd_turn*
:  Every tick, before its systems
|  *wd_gap*
:  Before its handlers, if events for it were dropped
|  *wd_down*
:  On stop or reload, if its requirements are up
|  *wd_deinit*
:  Last, unless the process died

Provision and deinit run beside the tick and may take long, but cannot touch the
world. *wd_cancelled* tells a long provision that it may give up.

The others are turns. A turn sees its own changes at once, and they take effect
together when it returns. If it fails, none do, and its process ends. Static
variables are neither saved nor rolled back, so keep state in components. A
reload runs provision in the new process, down in the old, up in the new, and
deinit in the old.

# SYSTEMS

A system is a loop over the entities that match its terms. It gets _rows.count_,
_rows.dt_, and an array for each field, named after the field or by an extra
argument: WD_READ(float, Velocity, x, speed). *worldd.schema*(5) gives the C types.

|[ *WD_READ*(type, Comp, field)
:[ Reads the field
|  *WD_WRITE*(type, Comp, field)
:  Reads and writes it; needs *Writes=*
|  *WD_OPTIONAL*(type, Comp, field)
:  nullptr in calls whose rows lack Comp
|  *WD_WITH*(Comp), *WD_WITHOUT*(Comp)
:  Only filter
|  *WD_ADDED*(Comp), *WD_CHANGED*(Comp)
:  Only rows that are so since the last turn
|  *WD_ID*(name)
:  The entities' ids

A resource's field is a pointer to its one value. A string's type is
*WD_STRING*(N). Every term in a module is checked at provision, and a mistake
names the line to change. Two mistakes stop the compiler instead: a dot for the comma
between component and field gives many errors in worldd.h, and an unknown name that
starts with *wd_type* or *wd_writable* is a field that *WD_FIELDS* lacks or has as
*WD_READ*.

*WD_SYSTEM*(name, terms...)
	Row-local: a row's results depend only on that row, resources, and variables
	that do not change meanwhile. It has no _w_, and must not write to anything
	but its arrays. In return it is vectorised for the CPU at hand, split across
	threads, and fused with its neighbours into one trip through memory. It cannot
	write a resource, or name a field that it writes twice. A call may have any number
	of rows, and a row may come more than once; *return* ends only that call.

*WD_PASS*(name, terms...)
	May do anything, through _w_. It runs on one thread, in a fixed order.

Signal handlers and forked children must not touch these arrays or call the SDK,
and a handler must not leave by *siglongjmp*(3).

*wd_each*(w, &system), in provision, runs a system in every turn, in the order of
these calls. *wd_run* runs one now.

*wd_resume*(w, &pass) runs a pass until *Budget=* is used up, goes on from there in
the next turn, and returns true when it reaches the end. In a loop of your own,
*wd_exhausted*(w) counts an iteration and says when to stop. Stepped and batch runs
ignore time budgets, so the loop must also end when its work does.

# ENTITIES

Ids are never 0 and never reused. Calls on a dead id do nothing and return false,
0 or nullptr. _what_ names prefabs and components, such as "wheat Ripe".

|[ *wd_spawn*(w, what)
:[ Returns the new id
|  *wd_despawn*(w, e)
:  Needs one of its components in *Writes=*
|  *wd_add*, *wd_remove*(w, e, what)
:  Need the components in *Writes=*
|  *wd_alive*(w, e), *wd_has*(w, e, what)
:  Test one entity
|  *wd_count*(w, what)
:  Counts those with all the components

To reach one entity's fields, declare them once in the file with *WD_FIELDS*. For
a resource, the entity is WD_WORLD.

```
WD_FIELDS(WD_READ(float, Weather, rain), WD_WRITE(double, Rabbit, age));

if (wd_get(w, WD_WORLD, Weather, rain) > 30)
    wd_set(w, e, Rabbit, age, 0);
```

*wd_get* and *wd_set* are for scalars, and *wd_set_text* for strings. *wd_peek* and
*wd_edit* return a pointer for reading or writing, and *wd_published* one to the
value as the turn found it. *wd_enum*(w, "Crop.kind", "wheat") is an enum's number.
A turn that leaves a value that its type cannot hold, such as an enum past its last
name, fails. An entity field may hold any id, dead or alive.

# EVENTS, TIMERS AND TASKS

_events.md_, in worldd's documentation folder, has an example of each. A turn handles
the outcomes of its SQL and its events, then the timers and tasks that are due,
then runs *wd_turn* and the systems. Each handler, timer and step is an iteration of *Budget=*.

|[ *wd_on*(w, type, handler)
:[ In provision: handles an event or signal
|  *wd_emit*(w, type, target)
:  Sends an event; set its fields on the id
|  *wd_signal*(w, type, e, name)
:  The same for a signal
|  *wd_reply*, *wd_refuse*(w, event, ...)
:  Answer *svcctl call*
|  *wd_request*(w, action, unit)
:  Asks to start, stop, restart or reload a unit
|  *wd_end_run*(w)
:  Ends a run of *--ticks*, and pauses any other
|  *wd_timer*(w, type, target, after, every)
:  Sets a timer, in seconds of world time
|  *wd_step*(w, "Task.step", function)
:  In provision: names a step
|  *wd_start*(w, "Task.step", owner)
:  Starts a task
|  *wd_ensure*(w, "Task.step", owner)
:  The same, unless the owner has one
|  *wd_cancel*(w, id)
:  Ends a timer or task

A step waits with *wd_sleep*, *wd_timeout*, *wd_await_event*, *wd_await_signal* and
*wd_await_task*. It returns *wd_first*("step") or *wd_all*("step") to go on when the
first or all of its waits are over, or ends with *wd_done*() or *wd_error*(w, ...).
In the next step, *wd_awaited* gives what ended a wait.

# OTHER WORLDS

_zones.md_ explains these.

|[ *wd_emit_to*(w, world, type, target)
:[ Sends an event to a world, or to "all"
|  *wd_send*(w, world, entities, count)
:  Moves a group there, with its tasks and timers
|  *wd_backlog_full*(w, world)
:  Whether sending would fail
|  *wd_world_name*(w)
:  This world's name

# LOOKUPS

These fill an array of ids, and see the turn's own changes.

|[ *wd_find*(w, Comp, field, value, ...)
:[ By a field that has *index*
|  *wd_removed*(w, comp, ...)
:  Those that lost it; needs *wd_watch*
|  *wd_space_new*(w, x, y, cell, with)
:  In provision: a grid over two fields
|  *wd_in_radius*, *wd_in_box*, *wd_on_segment*, *wd_nearest*
:  Search a grid
|  *wd_nearest_where*
:  The nearest that a function of yours accepts

# TIME AND CHANCE

*wd_tick*, *wd_time* and *wd_dt* give the tick, world time and the time from turn to
turn. *wd_random*, *wd_random_below* and *wd_random_bits* draw from the service's own
stream, which is saved and rolled back.

A module that uses only these, and not the real clock or *rand*(3), gives the same
world on any number of threads. Avoid libm functions such as sin and exp if it
must also be the same on other machines.

# SETTINGS AND ASSETS

*wd_config_text*, *wd_config_number*, *wd_config_integer*, *wd_config_bool* and
*wd_config_seconds* take a key of *[Config]* and a fallback. *wd_config_reject* refuses
a value with its file and line. *wd_name* is the unit's name.

*wd_asset*(w, "maps/north.txt") returns a file of *Assets=*, and *wd_asset_at* goes
through them all.

*wd_lines* reads one that is in the syntax of unit files. *wd_as_number*,
*wd_as_integer*, *wd_as_bool*, *wd_as_seconds*, *wd_as_choice* and *wd_as_list* read
the values, and *wd_reject* refuses a line. Their errors name the file and line,
and leave the old process running at a reload.

# SQL

Services share the world's SQLite database. In provision and deinit, calls block.

```
wd_migrate(w, 1, "CREATE TABLE price (item TEXT, gold INTEGER)");
wd_table t = wd_sql(w, "SELECT gold FROM price WHERE item = ?", "axe");
if (t.rows)
    axe_price = wd_cell(w, t, 0, 0).integer;
```

*wd_migrate* runs its statements as one transaction, once in a world's life. Each
service numbers its own from 1; the instances of a template share theirs. Changing
one that has run fails the service.

*wd_sql* runs one statement with bound arguments: numbers, strings, nullptr and
*wd_blob*(data, size). *wd_cell* returns one value of the result, with the members
_type_, _integer_, _real_, _text_ and _size_. Reads see the last save, components
included, and a write is durable when it returns.

A statement that fails there, fails the service. In turns, SQL runs after the
turn, and its outcome comes as an event; _data.md_ has an example.

|[ *wd_batch*(w, type, target)
:[ Begins a batch; set the outcome's fields on the id
|  *wd_queue*(w, sql, ...)
:  Adds a statement to it
|  *wd_query*(w, type, target, sql, ...)
:  Reads from the last save
|  *wd_await_sql*(w, id)
:  In a step: waits for either
|  *wd_outcome*(w, event)
:  Gives _error_, _changes_, _rowid_ and _table_

Statements may not control transactions, change components, touch worldd's own
tables, or give a table a component's name.

# LOGGING AND FAILING

*wd_log* and *wd_warn* write to the service's log, as stdout and stderr do.

*wd_fail* discards the turn and fails the service with a message; *Restart=* decides
what follows. *wd_critical* also restarts every other module from the committed
world, while worldd, its clients and *ExecStart=* programs go on.

Build with *-g* for files and lines in backtraces. A module must be rebuilt when
WD_ABI changes.

# SEE ALSO

*worldd.service*(5), *worldd.schema*(5), *svcctl*(1)
