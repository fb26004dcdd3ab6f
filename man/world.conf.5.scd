world.conf(5)

# NAME

world.conf - the settings of a world

# DESCRIPTION

The file is optional, and is read when worldd starts. It has the syntax of
*worldd.service*(5) and one section, *[World]*.

*TickRate=*
	Ticks a second. Deadlines are absolute, so the tick does not drift. After a
	stall it makes up at most a quarter of a second, and *svcctl status* counts
	the ticks that slipped. Default: 60.

*Seed=*
	The seed of the services' random streams. It is saved with the world. Default:
	the saved one, or 0.

*Threads=*
	How many threads each service's systems may use. It does not change results.
	Default: 0, for one a core.

*SaveIntervalSec=*
	The time between saves. Each writes only the blocks that changed. Default: 1s.

*SaveRateMax=*
	Large saves are spaced further apart so as to write at most this much a
	second. Saves that a command waits for are not held back. Default: 16M.

*UnsavedMaxSec=*
	How long the world keeps ticking while saves fail. Default: 5min.

*SqlReaders=*
	How many queries run at once. Default: 2.

*MemoryMax=*
	The most memory that components may take. A turn or command that needs more
	fails whole. Drafts and the copy for a save come on top. Default: the
	machine's memory.

*BacklogMax=*
	The most that waits to go to one other world; see *worldd-bridge*(8). Default: 64M.

# SEE ALSO

*worldd*(1)
