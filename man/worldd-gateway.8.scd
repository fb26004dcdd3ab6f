worldd-gateway(8)

# NAME

worldd-gateway - players' WebSockets, the dashboard and metrics

# SYNOPSIS

```
# gateway.service
[Service]
ExecStart=worldd-gateway
Type=notify
AutoStart=yes

[Config]
Listen=127.0.0.1:7070
```

# DESCRIPTION

The gateway carries clients' messages to worldd, which decides what each may do.
It can be restarted at any time, and clients reconnect. A run with no socket, as
under *--ticks*, leaves it idle.

|[ */*
:[ The dashboard. *svcctl dashboard* prints an address that signs you in
|  */ws*
:  The WebSocket
|  */healthz*
:  200 with _ok_ or _paused_, or 503 with the reason. It needs no token
|  */metrics*
:  Prometheus text. Send _Authorization: Bearer_ with a token from *svcctl token create --metrics*
|  */play/*
:  The files of *Public=*, to anyone
|  */worldd.mjs*
:  The JavaScript client, which needs _msgpack.mjs_ beside it

A world is unhealthy while saves fail, a save has run for 10 s more than twice the
last, a tick has run for 3 s, worldd has not answered for 3 s, or it has paused
itself. The answer may be half a second old. Each metric's help line says what it is.

# SETTINGS

*Listen=*
	An address and port, or only a port on loopback. Default: 127.0.0.1:7070.

*Certificate=*, *Key=*
	PEM files, which turn TLS on. Tokens cross the network as they are, so beyond
	loopback use these or a proxy that has TLS.

*Hosts=*
	The names by which it may be reached, besides _localhost_ and IP addresses.

*Origins=*
	Other sites whose pages may connect, such as _https://game.example_. They may also
	import the client.

*Public=*
	A folder to serve. Hidden files, and links that leave it, are not served.

*Sight=*
	How far a player sees from its entity: a number, _infinity_, or a field of that
	entity such as _Eyes.range_. An entity with no position is seen from anywhere,
	and a player with none sees only those. Default: 100, if the world has a component
	Position.

*Position=*
	The two fields that give a place. Default: Position.x Position.y.

*Room=*
	A field with *index*. Of the entities that have it, a player sees only those with
	its own value.

*UpdateRate=*
	The most updates a second for a player's subscription. Default: 10.

*Connections=*, *AddressConnections=*
	The most in all, and from one IPv4 address or IPv6 /64 other than loopback, which
	may also open only half that many a second. Defaults: 10000, 64.

*MessageRate=*, *MessageBytes=*
	A player's messages a second, with twice as many in a burst, and their size.
	Past the rate, a request fails with _rate-limited_ and a notification is
	ignored. Defaults: 60, 16K. An administrator has no rate, and 1 MiB.

*LoginSec=*, *StallSec=*
	How long a client may take to log in, and may read nothing while there is
	something for it. Defaults: 10s, 30s.

# PLAYERS

A player is a connection that is bound to an entity. There are two ways in.

- *svcctl token create --player* _name_ makes a token. The first login with that name,
  and the first after its entity has died, spawns an empty entity.
- A client with no token gives a name and a secret, which come to services as the
  event *PlayerLogin*. A handler admits it by replying with an entity. If none does,
  it is refused. The secret is never saved, so a handler that gets the event after a
  restart or a change of schema finds it empty.

worldd has no password hash. Let the secret be a ticket from your own sign-in service, or
hash it with a library such as libcrypt; or use tokens. To throw out a player whom a service
admitted, despawn its entity and refuse its next login.

Services then get *PlayerConnected*, and later *PlayerLeft*, also after a crash. Both
are aimed at the entity, which is the player's identity; a name alone proves
nothing. A second login for an entity ends the first. One who is admitted after it has gone
gets only *PlayerLeft*.

The schema says what players may do. All else is private.

```
[Component Position visible=all]    # within sight
[Component Purse visible=owner]     # its own, or one whose field owner names it
[Resource Clock visible=all]
[Event Walk client]                 # comes to handlers aimed at its sender
[Event Whisper visible=owner]       # goes to the player that it is aimed at
[Event Shout visible=all]           # goes to every player, however far
```

An event cannot be both *client* and visible: a handler passes on what it accepts. Events
reach only those who are connected. They and updates are sent before they are saved; the
reply to a *call* is sent after. This is a chat with rooms, for guests:

```
local wd = require "worldd"

wd.on("PlayerLogin", function(login)
    wd.reply(login, wd.spawn { Place = { room = "hall" } })
end)

wd.on("Say", function(said)               -- [Event Say client]
    local room = wd.get(said._target, "Place.room")
    if said.text == "" then
        return wd.refuse(said, "say something")
    end
    for _, listener in ipairs(wd.find("Place.room", room)) do
        wd.emit("Heard", { _target = listener, text = said.text })    -- visible=owner
    end
end)

wd.on("PlayerLeft", function(left)
    wd.despawn(left._target)
end)
```

# THE WEBSOCKET

Each message is one request, response or notification of *worldd-rpc*(7). A text
message is JSON, and a binary one msgpack. The gateway sends JSON, or with
_/ws?format=msgpack_ msgpack, which is several times cheaper.

The first request is *login* {token} or {name, secret}, and a connection has one try.
It gives {role, name, entity}. An administrator may then use every method that
*svcctl* does. A player may use *subscribe*, *unsubscribe*, *call* and *emit*, and gets
the notification *event* {event, target, name, fields, tick}. Its errors tell nothing of the
server, and have these codes:

|[ _refused_
:[ The handler refused it, and the message is the handler's
|  _denied_
:  Players may not do that, which includes giving a _key_; or the login is refused
|  _failed_
:  Most often, it had no effect because the handler is down or crashed, and may be tried again
|  _pending_
:  The handler went down first. It is saved, and will be handled
|  _rate-limited_, _bad-request_
:  It was not looked at

A notification that fails gets a line in the log, at most every 10 s.

```
> [0, 1, "login", [{"token": "9f2c..."}]]
< [1, 1, null, {"role": "player", "name": "ann", "entity": 4096}]
> [0, 2, "subscribe", [{"components": ["Position"]}]]
< [1, 2, null, {"subscription": 1}]
< [2, "update", [{"subscription": 1, "tick": 70, "more": false,
      "layout": [{"name": "Position", "fields": ["x", "y"]}],
      "enter": [[4096, 0, [3, 4]]], "change": [], "leave": []}]]
> [2, "emit", [{"event": "Steer", "fields": {"x": 1}}]]
```

Send movement and the like as notifications, as in the last line. Each *call* asks
for a save.

The gateway pings a quiet client after a minute. It closes with a reason, and a code:

|[ 1007
:[ A message is malformed
|  1008
:  It did not log in or read in time, or it floods. One that is still sending may see a reset instead
|  1009
:  A message is too large
|  4001
:  Its token was revoked, or has expired
|  4002
:  The player has connected from somewhere else
|  4003
:  The player's entity is gone
|  4004
:  It has moved to another world; the reason is the address there, if that has one

# THE JAVASCRIPT CLIENT

```
import { connect } from '/worldd.mjs';

const world = connect({ token });
const view = world.subscribe({ components: ['Position'], optional: ['Health'] });
view.on('update', () => {
  for (const [id, { Position }] of view.entities) draw(id, Position.x, Position.y);
});
await world.ready;
world.emit('Steer', { x: 1 });
console.log(await world.call('Buy', { item: 'rope' }));
```

*connect* takes _token_, or _name_ and _secret_. In Node.js 26, copy the two files from
the gateway, and give it _url_. It reconnects, follows its player to other worlds, and
subscribes again, until *close*() is called or the error's code is _denied_, _replaced_,
or _moved_ with no address. Until it has logged in, *subscribe* waits, *emit* does
nothing and the rest fail. Integers beyond 2^53 come as BigInt, and an f32 with all its
digits, as in 0.10000000149.

|[ *world.ready*, *world.identity*
:[ A promise of the first login's result; the present one, or null
|  *world.request*(method, parameters)
:  A promise. It fails with an error that has a _code_, which is _disconnected_ if the connection is down
|  *world.call*, *world.emit*(event, fields)
:  A promise of the handler's reply; nothing
|  *world.on*(name, listener)
:  For _open_, _close_ (error, final), _event_ and _moved_ (address)
|  *view.entities*, *view.resources*, *view.tick*
:  The copy: a Map from ids to components, and the components of the world
|  *view.ready*, *view.close*()
:  A promise of its first update; ends it
|  *view.on*(name, listener)
:  For _update_, _enter_ and _leave_ (id, entity), and _error_

# THE DASHBOARD

Its map shows what has Position.x and Position.y, with _Name.text_ as a label. Drag,
scroll and click it. In the inspector, Enter sets a field.

A world draws itself with _dashboard.mjs_ in its *Public=* folder, as the village does.
That may export the following. A _pen_ is a canvas's 2D context, in the world's units.

|[ _components_, _bounds_
:[ What to subscribe to, and what the map shows at first
|  *below*, *above*(pen, view)
:  Draw under and over the entities
|  *draw*(pen, entity, id), *layer*(entity)
:  Draws one, with the origin at its place; a number, by which they are sorted
|  *caption*(view)
:  Text for the map's corner
|  *start*(world, addPanel)
:  Runs once. *addPanel*(title) gives an element to fill

# SEE ALSO

*worldd-rpc*(7), *worldd.schema*(5), *svcctl*(1)
