worldd.schema(5)

# NAME

worldd.schema - the data that a world holds

# EXAMPLE

```
[Component Crop]
kind=enum(wheat, barley)
growth=f64 default=0
name=string(16) default="no name"

[Component Ripe]

[Resource Weather]
wind=f32[2] default=1,0

[Prefab barley]
Crop.kind=barley
Ripe=
```

# DESCRIPTION

worldd reads every _\*.schema_ in the world's folder when it starts, and on *svcctl
daemon-reload*. The syntax is that of *worldd.service*(5). Names have ASCII letters, digits and underscores, and
match in any letter case.

*[Component* _Name_*]*
	Fields that an entity can have. One with no fields is a tag.

*[Resource* _Name_*]*
	Fields that the world has once. With *transient* after the name, it exists
	only while a running service lists it in *Resources=* or *Writes=*. It keeps
	its values through a restart of that service or of worldd.

*[Prefab* _name_*]*
	Components and values to spawn with. _Comp_*=* alone adds one with its
	defaults.

*[Event* _Name_*]*, *[Signal* _Name_*]*
	The fields of a message, or of a named value on an entity.

*[Task* _Name_*]*
	The locals of a task.

After the name, *visible=all* or *visible=owner* shows a component, resource or event to
players, and *client* lets them send an event. See *worldd-gateway*(8).

Every world has these events:

|[ ServiceChanged
:[ unit=string(208), state=enum(down, starting, up, stopping),
   reason=enum(none, never-started, stopped, failed, dependency)
|  ServiceRequest
:  unit=string(208), action=enum(start, stop, restart, reload)
|  TaskEnded
:  outcome=enum(done, failed, cancelled, gone); its target is the task
|  SqlDone
:  The outcome of SQL that names no other event
|  PlayerLogin
:  name=string(63), secret=string(1023)
|  PlayerConnected, PlayerLeft
:  name=string(63); the target is the player
|  EntityArrived
:  world=string(63), was=u64; the target has come from another world
|  SendFailed
:  world=string(63), was=u64, event=string(63), reason=string(255); see _zones.md_

# FIELDS

A field is _name_=_type_, then optionally *default=*_value_. Otherwise it starts as
zero, false, empty, or an enum's first name. With *index*, *wd_find* looks entities
up by it.

|[ *Type*
:[ *Holds*
:[ *In C*
|  bool
:  yes or no
:  bool
|  i8 i16 i32 i64
:  Signed integers
:  int8_t ...
|  u8 u16 u32 u64
:  Unsigned integers
:  uint8_t ...
|  f32 f64
:  Floating point
:  float, double
|  entity
:  An entity's id, or 0
:  wd_entity
|  enum(a, b)
:  One of up to 256 names
:  uint8_t
|  string(N)
:  Up to N bytes of UTF-8
:  WD_STRING(N)
|  TYPE[N]
:  An array: 1,2,3 or one value for all
:  type[N]

A value that does not fit is refused, never cut or wrapped. An f32 that grows by a
tiny step in each tick stalls; use f64.

# CHANGING A SCHEMA

worldd converts the saved data in one transaction, with pending events, timers and
tasks. Enums go by name. These changes need nothing more:

- adding and reordering components, fields and enum names
- widening: to a type that holds every old value, a longer string or array
- renaming, with *was=*_old_ after the field's type or the section's name

A change that would lose saved values, such as dropping a field or narrowing its
type, is refused with its line until *svcctl migrate --allow-loss*. A component
that no entity has may change in any way. One that no file declares is kept with
its data. Modules bind fields by name, so they need rebuilding only when a field
that they use changes.

# SEE ALSO

*worldd*(1), *worldd-sdk*(3)
