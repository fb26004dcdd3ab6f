worldd.service(5)

# NAME

worldd.service - unit files

# EXAMPLE

```
[Unit]
Description=Crops grow with the rain
Requires=weather.service

[Service]
Module=crops.so
AutoStart=yes
Writes=Crop
Budget=2ms

[Config]
GrowthPerDay=0.25
```

# SYNTAX

Files are UTF-8, in the syntax of *systemd.syntax*(7), with any line ends. Times
are as in *systemd.time*(7), such as _1min 30s_. Sizes are in powers of 1024,
such as _64M_. Either may be _infinity_. Lists add up over several lines.

Where worldd departs from systemd:

- An unknown directive or a wrong value refuses the unit. Keys and sections that
  start with _X-_ are ignored.
- An empty assignment restores any directive's default.
- Sections, directives and keywords may be in any letter case, a unit's name may
  leave out _.service_, and lists may have commas and quotes.
- A comment may follow any value but free text: *Description=*, *ExecStart=* and
  *[Config]* keys that are read as text.

_NAME.service.d/\*.conf_ are drop-ins, read after the unit file in name order.

_herd@.service_ is a template for instances such as _herd@north.service_. An
instance exists once it is started, a unit requires or wants it, or it has a
drop-in folder. In any value, *%i* is _north_, *%p* is _herd_, *%j* is the part of
%p after its last dash, *%n* is the whole name and *%N* the name without its
suffix. *%I*, *%P* and *%J* are unescaped as by *systemd-escape*(1). *%%* is a
percent sign.

# [Unit]

*Description=*, *Documentation=*
	A line of text, and a list of links.

*Requires=*
	Units that must be up for this one to start and to take turns. It holds
	them: they are started for it. While one restarts, this unit keeps its
	process and skips turns. If one stays down, this unit goes down too, and
	returns when that one does. Implies *After=*.

*Wants=*
	Units that it holds, but runs without if they fail or do not exist. Implies
	*After=*.

*After=*, *Before=*
	Order starting, turns within a tick, and, in reverse, stopping. Units in a
	cycle are refused.

*Persistent=*
	Once started for a holder, it keeps running without one. Default: no.

*Owned=*
	It stops with its last holder, even if it was started by hand. Default: no.

*StartLimitIntervalSec=*, *StartLimitBurst=*
	After this many automatic restarts in this time it has failed for good.
	Starts by hand do not count, nor do failures that make a dead letter.
	Default: 5 in 10s; 0 lifts the limit.

# [Service]

A unit with neither *Module=* nor *ExecStart=* only groups others. Paths are
relative to the world's folder, which is also each process's current folder.

*Module=*
	A shared object or a Lua script; see *worldd-sdk*(3) and *worldd-lua*(3). The
	service runs a private copy, so the file may be overwritten at any time.
	Automatic restarts use the copy that last came up.

*ExecStart=*
	A program and its arguments, with quotes but no shell. It is looked for in
	the world's folder, among worldd's own programs, then on the PATH. It takes no turns, and gets SIGTERM to
	stop. Its environment has *WORLDD_SOCKET*, *WORLDD_UNIT*, and each *[Config]*
	key in upper case as *WORLDD_CONFIG_KEY*. It may use the socket during boot.

*Type=*
	When a program is up: with _simple_, the default, or _exec_, once it runs;
	with _notify_, once it sends READY=1 as in *sd_notify*(3). *svcctl status* shows its
	STATUS=. A program that exits with 78, for a wrong setting, is not restarted.

*AutoStart=*
	Start it, unless it has ever been started or stopped by hand. For such a unit,
	changing this starts or stops it at *daemon-reload*. Default: no.

*Critical=*
	If it does not come up at boot, worldd exits. If it or a requirement fails for
	good later, or was failed by hand, the world saves and pauses. Default: no.

*Writes=*
	The components and resources that it may change. It may read all others.

*Resources=*
	Transient resources that it holds, besides those in *Writes=*.

*Assets=*
	Files, folders and patterns such as _maps/\*.txt_ that the module can read.
	They are copied into memory before it starts, shared by all who hold them,
	and freed with the last.

*IntervalSec=*
	Take a turn only this often, in world time. Default: every tick.

*Budget=*
	What a turn should take: a time, _500 iterations_, or _infinity_, the
	default. The module has to ask, with *wd_exhausted* or *wd_resume*. A turn that
	runs more than a tenth past its time counts as an overrun.

*WatchdogSec=*
	A turn that runs longer is discarded and its process ended. Time in which the
	machine was paused or a debugger held the process does not count. At boot,
	populate may take *TimeoutStartSec=*. Default: 1s.

*Restart=*
	_no_, _on-failure_ (the default), _always_, _on-success_, _on-abnormal_,
	_on-abort_ or _on-watchdog_, as in systemd. A module that cannot be loaded, or
	that does not fit the schema or its settings, is never restarted.

*RestartSec=*, *RestartMaxDelaySec=*
	The wait before a restart; default: 100ms. If the second is set, the wait
	doubles up to it with each failure, and starts over once the service has been
	up for that long or 10s. After a hang the wait is longer than the hang, and
	doubles in any case.

*TimeoutStartSec=*, *TimeoutStopSec=*
	How long provision may take, and deinit or a cancelled provision, before the
	process is killed. Defaults: 90s and 10s.

*MemoryMax=*
	The most private memory that the process may allocate, as a size or a
	percentage of the machine's. The world's data does not count. Default:
	infinity.

# [Config]

The service's own settings. Double quotes round a whole value are removed.
A key that a module does not read in its provision
draws a warning.

# STAGES

Services that are ordered, or that write the same component, take their turns
in different stages of a tick; ties go by name. The services of a stage run side
by side and read the world as it was when the stage began. So a service sees what
those that it is *After=* did in this tick.

# CHANGING A RUNNING UNIT

After *svcctl daemon-reload*, dependencies, limits, timeouts and policies apply
at once. *Module=*, *ExecStart=*, *Type=*, *Writes=*, *Assets=*, *MemoryMax=* and
*[Config]* apply at the next *reload* or start. A unit whose file is gone runs
until it is stopped. Stopping never deletes data, except transient resources.

# SEE ALSO

*svcctl*(1), *worldd*(1), *worldd.schema*(5)
