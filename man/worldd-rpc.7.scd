worldd-rpc(7)

# NAME

worldd-rpc - the protocol of worldd's socket

# MESSAGES

The socket speaks msgpack-rpc. A request is [0, id, method, parameters], where
_parameters_ is an array that is empty or holds one map. The
response is [1, id, error, result]. A notification, [2, method, parameters], gets none.

An error is a map of _code_ and _message_. The codes are _bad-request_,
_no-such-unit_ and _failed_. Bytes that are not a request get an error with a nil
id, and end the connection.

A client may send many requests at once. They are begun in order, and responses
may come in any order. Those that change the world apply between two ticks, are
answered once a save holds them, and share that save. If the save fails, the
error says that the change was made but is not durable; *pause* and the unit
commands succeed instead, with the reason in _unsaved_.

The methods under ENTITIES that change something also take _key_, a string of up
to 256 bytes. A request that repeats a key gets the answer to the first, and
changes nothing, also after a crash; one with other parameters is refused. A
request that was refused without changing anything does not use up its key.

Times are in microseconds, since 1970 where they are moments, unless the key ends
in _nsec_.

# UNITS

*start*, *stop*, *restart*, *reload*, *reset-failed* {units}, *fail* {units, message}
	Give {units}, an array as from *list*, once all are settled.

*list*
	An array with, for each unit: name, state, reason, error, pid, restarts,
	turns, description, wanted, since, restart_in_usec, waiting, reloading,
	requires, wants, after, before, turn_nsec, longest_turn_nsec, in_turn_usec,
	budget, overruns, memory, dropped_lines, lost_events, systems, warnings,
	awaiting_reload, and the folder, files, loaded_at, held_files and held_at from
	which svcctl works out newer_on_disk.

*status* {unit}
	The same for one unit, with its last log lines in _log_ and its last failures
	in _deaths_: time, tick, pid, signal, hook, system, message, backtrace.

*show* {unit}
	A map of directives, with Id, Files and Config.

*logs* {units, after, lines, wait}
	Gives {cursor, lines}: the last _lines_ after the cursor _after_, each with
	sequence, time, tick, unit, level and message. With _wait_ it waits for one.

*daemon-reload*, *migrate* {allow_loss}
	Give {added, changed, removed, refused, notes}, each an array of text. If the
	schema has changed, also _migrated_, _losses_ and the path of the _backup_.

# THE WORLD

*status*
	Gives pid, tick, saved_tick, paused, paused_because, degraded, entities,
	tasks_and_timers, dead_letters, save_error, saves, last_save_usec,
	save_copy_usec (for which that save held up the tick), load_usec,
	time (in seconds), tick_rate, tick_nsec, slipped_ticks, memory, threads, seed,
	since, folder, state_folder, version, problems, migrating, importing, units,
	units_up, and the names of units that are failed, waiting_for and flooding.
	_tick_p99_nsec_ counts from when a tick is due to its end, over the last 1,024.

	_pool_ has readers, readers_busy, reads_waiting, reads, batches, failures,
	running, queued, queued_bytes, full, replays, statements_prepared,
	statements_reused and log_bytes.

*pause*, *resume*, *save*, *shutdown*
	Give {tick}.

*step* {count}
	Gives {tick, elapsed_usec}. The client's later requests wait for the ticks.

*hash*
	Gives {hash, tick}.

*sql* {query, parameters}
	Gives {columns, rows}; each row is an array.

*schema*
	Gives {text}.

# ENTITIES

_components_ maps each component's name to a map of its fields. A value has its
field's type, or is text as in *worldd.schema*(5). _entity_ is an id, or "world".

*spawn* {prefab, count, components}
	Gives {entities}.

*get* {entity}
	Gives its components.

*set* {entity, components}, *remove* {entity, components}, *despawn* {entities}
	For *remove*, _components_ is an array of names.

*import* {path, name, replace}
	Reads the file or folder at an absolute _path_; _name_ stands for it in
	messages. Gives {created, updated, removed, tasks_and_timers_removed}. It
	makes no backup.

*emit*, *call* {event, fields, target, name}
	*emit* gives _queued_, which is false if no service handles the event. *call*
	gives the handler's _reply_, or nil.

*events* {follow, after}
	Gives _events_, each with event, target, name, fields and for, and a count of
	those _missed_. With _follow_ it waits for events to be sent and gives each
	one's tick; pass its _cursor_ as _after_ in the next request.

*dead-letters*
	Gives an array of id, service, error and tick, with the event and the SQL
	_statements_ if it has those.

*retry*, *discard* {letters}
	Take an array of dead letters' ids.

# SEE ALSO

*svcctl*(1), *worldd*(1)
