worldd(1)

# NAME

worldd - run a persistent simulation made of services

# SYNOPSIS

*worldd* [_option_]...

# DESCRIPTION

worldd runs one world in the foreground and logs to standard error. A world is a
folder:

|[ _NAME_.service
:[ A unit; see *worldd.service*(5).
|  \*.schema
:  Components, resources and prefabs; see *worldd.schema*(5).
|  \*.so, \*.lua
:  Modules; see *worldd-sdk*(3) and *worldd-lua*(3).
|  world.conf
:  Optional settings; see *world.conf*(5).
|  state/
:  The save, _world.db_, and its lock.

*svcctl init* _dir_ makes one from an example.

Each service runs in its own process and takes one turn in each tick. A turn
that crashes, hangs or fails is discarded whole, and the others go on. The world
is saved every second, or less often if that would exceed *SaveRateMax=*, and a command that changes it is answered only once a
save holds the change. After *kill -9* or a power cut it reopens at its last save.

The socket answers once every service that starts at boot has come up or failed.

# OPTIONS

*--units* _dir_
	The world's folder. The default is the current one.

*--state* _dir_
	Where the save is kept. The default is _state_ in the world's folder. Only
	one worldd can use it at a time.

*--socket* _path_
	The control socket, which only its owner may use. The default is
	*$WORLDD_SOCKET*, or else a name in _$XDG_RUNTIME_DIR/worldd_ or
	_/tmp/worldd-UID_, where *svcctl* looks.

*--rate* _hz_|*max*
	Overrides *TickRate=*. With *max*, ticks follow each other without a pause,
	and each still covers 1/*TickRate=* seconds of world time.

*--threads* _n_, *--seed* _n_
	Override *Threads=* and *Seed=*.

*--paused*
	Start the services but do not tick.

*--ticks* _n_
	Run _n_ ticks flat out, as *svcctl step* does, then save and exit. A service
	may end the run sooner. With *infinity*, it runs until one does, or fails for
	good. There is no socket unless *--socket* is given.

*--watch*
	Reload units, schemas, modules, scripts and assets as they are saved, and
	start a failed service again when its files change. An edit that does not load is
	logged, and the old version goes on.

*--set* _unit_._Key_=_value_
	Override a directive of a unit, as a last drop-in would. A key that is not a
	directive goes in *[Config]*. May be repeated.

*--help*, *--version*
	Print and exit.

# SIGNALS

SIGTERM and SIGINT stop the services, save and exit. A second SIGINT kills the
services that are still stopping. SIGHUP is *svcctl daemon-reload*.

# WHEN FILES ARE WRONG

A wrong unit is refused, and so is a wrong schema file; the rest of the world
runs, and *svcctl status* lists them. Saved components that no schema declares
keep their saved definition and data.

worldd does not start if _world.conf_ is wrong, if a schema change would lose
saved values, or if _world.db_ is damaged. It leaves that file as it is; see
*migrate*, *check* and *restore* in *svcctl*(1). _data.md_, in worldd's
documentation folder, says what it does while saves fail.

# EXIT STATUS

0 after a clean stop. 1 if it could not start, if the last save failed, or, with
*--ticks*, if a service failed, a file was refused or the run was cut short. 2
for a wrong option.

# ENVIRONMENT

*NOTIFY_SOCKET*
	Gets READY=1 and STOPPING=1, for systemd's *Type=notify*. Use
	*KillMode=mixed* with it, so that worldd stops its own services.

*WORLDD_SIMD*
	*base* or *avx2* keeps systems from using wider vector instructions, and
	*base* also does without protection keys. The results are the same.

# SEE ALSO

*svcctl*(1), *worldd-rpc*(7)
