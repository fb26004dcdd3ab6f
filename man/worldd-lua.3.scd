worldd-lua(3)

# NAME

worldd-lua - write a service in Lua

# EXAMPLE

With *Module=*_rabbits.lua_ and *Writes=*_Rabbit_ in the unit:

```
local wd = require "worldd"

wd.each(wd.pass("age", { wd.id, wd.write "Rabbit.age" }, function(rows, id, age)
    for i = 1, rows.count do
        age[i] = age[i] + rows.dt
        if age[i] > 60 then
            wd.despawn(id[i])
        end
    end
end))

function wd.turn()
    if math.random() < 0.1 then
        wd.spawn { Rabbit = { age = 1 } }
    end
end
```

# DESCRIPTION

Scripts run on LuaJIT, with the promises of a C module and on one thread. Each
function behaves as its namesake in *worldd-sdk*(3), so this page gives only the
form. *svcctl new* _name_ *--lua* writes a start, and points the Lua language server
at the annotated API.

The script's top level is its provision. The other hooks are functions that it
defines: *wd.populate*, *wd.up*, *wd.turn*, *wd.gap*(count), *wd.down* and *wd.deinit*.
Lua variables are neither saved nor rolled back.

An error fails the turn, and *svcctl status* shows the traceback. One that worldd
itself raises, such as for an unknown name or a value that does not fit, fails it
even inside *pcall*.

*require* "a.b" finds _a/b.lua_ or _a/b/init.lua_ beside the module, up to two folders
down, as it was when the service was started or reloaded. Then it tries the
system's libraries.

# VALUES

Entities are numbers. A result is nil for none, and a field holds 0. Enums are
strings, and arrays are tables. A 64-bit integer past 2^53 is a cdata. A value
that does not fit its field is an error, never cut or wrapped. *wd.u32*(n) makes a
result of the library *bit* unsigned, and *wd.f32*(n) rounds as an f32 would.

# SYSTEMS

*wd.system*(name, terms, body) and *wd.pass*(name, terms, body) declare one at the top
level. *wd.each*, *wd.run* and *wd.resume* take the result; *wd.exhausted*() counts an
iteration.

The body gets _rows_, with _count_ and _dt_, and then a column for each of *wd.read*,
*wd.write* and *wd.optional* "Comp.field", and for *wd.id*. The terms *wd.with*,
*wd.without*, *wd.added* and *wd.changed* "Comp" only filter.

A column goes from 1 to _rows.count_, and any other index is an error. It lasts for
that call. A resource's has one row. Columns are the fast way: loops over them
compile to machine code.

# ENTITIES

|[ *wd.spawn*(what, [components])
:[ wd.spawn("wheat", { Position = { x = 1 } }); either may be left out
|  *wd.add*(e, what, [components])
:  The same for an entity that exists
|  *wd.get*(e, path)
:  The value of "Crop.growth", a new table for "Crop", or nil
|  *wd.published*(e, path)
:  The same, as the turn found it
|  *wd.set*(e, path, value)
:  A value for "Crop.growth", or a table for "Crop"; false if _e_ lacks it
|  *wd.remove*, *wd.has*(e, what)
:  As in C
|  *wd.despawn*, *wd.alive*(e), *wd.count*(what)
:  As in C

A resource's entity is *wd.WORLD*.

# EVENTS AND TIMERS

An event is a table of its fields, with _\_type_, _\_target_, _\_name_ and _\_sequence_. To
aim one that you send, put _\_target_ among its fields.

|[ *wd.on*(type, handler)
:[ At the top level
|  *wd.emit*(type, [fields])
:  Sends an event
|  *wd.signal*(type, e, name, [fields])
:  Sends a signal
|  *wd.timer*(type, after, [every], [fields])
:  Rings for *wd.on*; returns an id for *wd.cancel*
|  *wd.reply*(event, value), *wd.refuse*(event, why)
:  Answer *svcctl call* with a number or string, in the handler
|  *wd.emit_to*(world, type, fields), *wd.send*(world, entities)
:  Send an event, or an entity or a list of them, to another world
|  *wd.request*(action, unit), *wd.end_run*(), *wd.backlog_full*(world), *wd.world_name*()
:  As in C

# COROUTINES

```
local async = require "worldd.async"

wd.on("Arrive", function(guest)
    async.spawn(function()
        local price, rooms = async.join(async.query "SELECT gold FROM price",
                                        async.query "SELECT n FROM room")
        if async.race(async.event "Leave", async.time(60)) == 2 then
            wd.log("%s pays %d", guest.name, price.rows[1].gold)
        end
    end)
end)
```

|[ *async.spawn*(f, ...)
:[ Starts a job, also from the top level
|  *async.spawn_on*(e, f, ...)
:  One that ends when _e_ is despawned
|  *async.cancel*(job)
:  Its results become nil, "cancelled"
|  *async.sleep*(seconds)
:  In world time; 0 is until the next tick
|  *async.await*(wait)
:  Gives its value, or a job's results
|  *async.join*(wait, ...)
:  Gives each one's value, or a job's first result, once all are over
|  *async.race*(wait, ...)
:  Gives the first's place and value; the other jobs go on

A wait is a job or one of these. It begins when it is waited for, and up to 32 can
be at once, so queries that are joined take one round.

|[ *async.time*(seconds)
:[ true
|  *async.event*(type, [target])
:  The event
|  *async.signal*(type, e, name)
:  The signal
|  *async.query*(sql, ...)
:  A result, from the last save
|  *async.batch*(sql, ...)
:  A result. For several statements, give a function that calls *wd.queue*

Coroutines end with their process: at a reload, a failed turn or a restart. What
they had committed stays. Use them for what may be cut short or can be started
again from *wd.up*, such as a dialogue or a report. Use a task for what must
finish, such as paying out after a debit.

# TASKS

Tasks are saved. Their locals are the fields of a *[Task]*, which *wd.get* and *wd.set*
reach on _task.id_. The table also has _owner_, _fired_ and _timed_out_.

```
wd.step("Farm.sow", function(task)
    wd.sleep(3600)
    return "harvest"
end)
```

*wd.step* names a step; *wd.start* and *wd.ensure*(step, owner) start one. A step waits
with *wd.sleep* or *wd.timeout*(seconds), *wd.await_event*(type, [target]),
*wd.await_signal*(type, e, name), *wd.await_task*(task) and *wd.await_sql*(id). Those
return a number, for which *wd.awaited* gives the event in the next step. A step returns the
next step's name to go on after the first wait, *wd.all*(name) for after all, or
nothing to end. *wd.error*(why) ends it as failed.

# LOOKUPS

These return a list of entities: *wd.find*("Comp.field", value); *wd.removed*(comp),
after *wd.watch*(comp); and the methods of a *wd.space*(x, y, cell, [with]), as in
space:in_radius(0, 0, 5):
*in_radius*(x, y, r), *in_box*(x0, y0, x1, y1), *on_segment*(x0, y0, x1, y1, r) and
*nearest*(x, y, [r], [most]). Its *nearest_where*(x, y, r, accept) returns one, or nil.

# SQL

At the top level: *wd.migrate*(number, sql), and *wd.sql*(sql, ...), which returns rows.
A row has its values by column name and by number. *wd.blob*(bytes) marks a string as
a blob.

In turns: *wd.batch*([type], [fields]) and *wd.queue*(sql, ...), or *wd.query*(type, fields,
sql, ...). *wd.outcome*(event) gives the result: _error_, _changes_, _rowid_ and _rows_.

# THE REST

*wd.tick*(), *wd.time*(), *wd.dt*(), *wd.name*() and *wd.cancelled*() are as in C.

*wd.config_text*, *wd.config_number*, *wd.config_integer*, *wd.config_bool* and
*wd.config_seconds* take a key and a fallback; *wd.config_reject*(key, why) refuses one.

*wd.asset*(name) returns a file's bytes, and *wd.assets*() their names. *wd.lines*(name)
reads one in the syntax of unit files. *wd.as_number*, *wd.as_bool*, *wd.as_seconds*(line),
*wd.as_integer*(line, least, most), *wd.as_choice*(line, names) and *wd.as_list*(line,
separators) read its value, or a part given last; *wd.reject*(line, why) refuses it.

*wd.log*, *wd.warn*, *wd.fail* and *wd.critical* take what *string.format* does. *print* goes
to the log too.

# THE SAME WORLD EACH TIME

*math.random* draws from the service's seeded stream, in turns only.

The order of *pairs* and *next* differs from run to run. Wherever it could matter, as
when the loop spawns, sends, draws or adds up fractions, use *ipairs* on a list, or
*wd.sorted*(table), which goes by key. Do not let *os.time*, *os.clock* or a table's
address into the world.

# SEE ALSO

*worldd-sdk*(3), *worldd.service*(5), *worldd.schema*(5)
