worldd-rpc(7)

# NAME

worldd-rpc - the protocol of worldd's socket

# MESSAGES

The socket speaks msgpack-rpc. A request is [0, id, method, parameters], where
_parameters_ is an array that is empty or holds one map. The
response is [1, id, error, result]. A notification, [2, method, parameters], gets none.

An error is a map of _code_ and _message_. The codes are _bad-request_,
_no-such-unit_ and _failed_, and those of *worldd-gateway*(8). Bytes that are not a request get an error with a nil
id, and end the connection.

A client may send many requests at once. They are begun in order, and responses
may come in any order. Those that change the world apply between two ticks, are
answered once a save holds them, and share that save; a notification waits for
the next ordinary one. If the save fails, the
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
	turns, description, status, wanted, since, restart_in_usec, waiting, reloading,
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
	Gives pid, tick, saved_tick, paused, paused_because, degraded, unhealthy (the
	reason, or nil), players, subscriptions, entities,
	tasks_and_timers, dead_letters, save_error, saves, last_save_usec,
	save_copy_usec (for which that save held up the tick), load_usec,
	time (in seconds), tick_rate, tick_nsec, slipped_ticks, memory, threads, seed,
	since, folder, state_folder, version, problems, migrating, importing, units,
	units_up, lost_events, and the names of units that are failed, waiting_for and flooding.
	_tick_p99_nsec_ counts from when a tick is due to its end, over the last 1,024.

	For other worlds it has world (its own name), bridge_waiting (the reason, or nil), backlog,
	backlog_max, failed_sends, lost_sends and _worlds_, each with name, known, backlog,
	backlog_bytes, full, waiting and refusing.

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
	Gives {text, types}. Each type has name, sort and fields, and each field name, type
	and an enum's _values_.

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
	gives the handler's _reply_, or nil. *emit* also takes _world_, and then answers as *send*.

*send* {entities, world}
	Gives the _worlds_ that it is for, and why it is _waiting_, or nil.

*forget* {world, force}
	Gives a count of the events and groups _returned_. It takes no _key_.

*events* {follow, after}
	Gives _events_, each with event, target, name, fields and for, and a count of
	those _missed_. With _follow_ it waits for events to be sent and gives each
	one's tick; pass its _cursor_ as _after_ in the next request.

*dead-letters*
	Gives an array of id, service, error and tick, with the event and the SQL
	_statements_ if it has those.

*retry*, *discard* {letters}
	Take an array of dead letters' ids.

# SUBSCRIPTIONS

*subscribe* {components, optional, where, near, rate}
	Gives {subscription}, a number. It follows the entities that have all of
	_components_, and shows those and _optional_; with only _optional_, an entity needs
	one of them. With neither it shows all that it may. Resources in either list come
	as entity 0.

	_where_ maps one field that has *index* to a value, as in {"Place.room": "hall"}.
	_near_ is {x, y, radius} or {entity, radius}. It uses Position.x and Position.y,
	unless its _position_ names two other fields. _rate_ is the most updates a second,
	by default 10. A player's rate and sight are cut down to the gateway's settings.

*unsubscribe* {subscription}

The notification *update* has {subscription, tick, enter, change, leave, more}.

- The first also has _layout_, an array of {name, fields}. So has the first after a change
  of schema. Drop your copy when it comes.
- _leave_ has ids. _enter_ and _change_ have rows: an id, and then pairs of an index into
  the layout and that component's values. In _change_, only the components that differ are
  there, with nil for one that is gone.
- A large update comes in parts, perhaps of different ticks. All but the last have _more_.
- Nothing is sent while nothing changes, or while the last is unread: a slow reader
  skips to the present. One that reads nothing for 30 s is dropped, with a line in the
  log.

If a change of schema leaves a subscription meaningless, it ends with the notification
*unsubscribed* {subscription, reason}.

# TOKENS

*token-create* {role, player, entity, lifetime}
	_role_ is admin, metrics or player. Gives {token, id, role, player, created,
	expires}. Only the token's SHA-256 is kept. A connection ends when its token expires.

*token-list*, *token-check* {token}, *token-revoke* {token, player}
	They give an array of the same without _token_; {role}, which is nil unless it is
	valid; and a count of those _revoked_. For the last, _token_ may be an id.

# SESSIONS

These are for writing a gateway. A session is a client whose messages pass inside
notifications. It may only *login* at first; see *worldd-gateway*(8).

*carry* {sight, position, room, update_rate}
	Sets what this connection's players see. _sight_ is text.

*session-open*, *session-close* {session}
	The gateway numbers its sessions. When worldd closes one, it adds _code_ and _reason_.

*session-data* {session, data}
	One whole message as binary data, in either direction.

*players-data* {data}
	From worldd: a message for every player's session.

*session-hold* {session, held}
	While it is held, a session gets no updates and its requests wait.

*session-admitted* {session, admin}
	From worldd, when a login succeeds.

# BRIDGES

These are for writing a bridge. It may lose, repeat and reorder what it carries.

*join* {world, address, trouble}
	Makes this connection the world's bridge, and gives its name in _world_. Call it again
	whenever messages may have been lost; with _trouble_, the reason, nothing is posted.

*post* {world, stored, data}
	From worldd: binary data for a world, or with nil for all others. If _stored_, it is
	worth keeping for a world that is down.

*deliver* {data}
	Hands over such data.

# SEE ALSO

*svcctl*(1), *worldd*(1), *worldd-gateway*(8)
