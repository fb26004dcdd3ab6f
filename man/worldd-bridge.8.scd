worldd-bridge(8)

# NAME

worldd-bridge - carries events and entities between worlds, over NATS JetStream

# SYNOPSIS

```
# bridge.service
[Service]
ExecStart=worldd-bridge
Type=notify
AutoStart=yes

[Config]
Url=nats://10.0.0.1:4222
World=east
```

# DESCRIPTION

Each world that is to send or receive runs one bridge. It creates the stream and the
consumer that it needs. While the broker cannot be used the bridge stays up and tries
again, at least every 3 s, and *svcctl status* says why. It keeps nothing, so it can be
restarted at any time.

_zones.md_, in worldd's documentation folder, is the guide. The bridge is built only
where libnats is installed.

# SETTINGS

Paths are relative to the world's folder.

*World=*
	This world's name: up to 63 letters, digits, - and \_, in any letter case, and not
	_all_. It is required. It cannot be changed while there is a backlog, and after a change
	the other worlds must *svcctl forget* the old one. A bridge
	waits for as long as another world is connected under its name.

*Url=*
	The broker's addresses, each _nats://host:port_ or _tls://host:port_. Default:
	nats://127.0.0.1:4222.

*Cluster=*
	The name of the stream, and the first part of each subject. Only worlds with the same
	one, in any letter case, hear each other. Default: worldd.

*Replicas=*
	How many servers of a NATS cluster hold the stream, if this bridge creates it.
	Default: 1.

*Address=*
	Where players connect to this world, such as _wss://east.example/ws_. Default: the
	address of its gateway.

*User=*, *PasswordFile=*, *TokenFile=*, *Credentials=*
	A user and a file with its password; a file with a token; or a NATS _.creds_ file.
	Backups hold the world's folder, so keep these files outside it.

*Authority=*
	A PEM file of the authorities that may have signed the broker's certificate, besides
	the system's. The certificate must have the host of *Url=*.

*Certificate=*, *Key=*
	PEM files, for a broker that checks its clients. These and *Authority=* turn TLS on.

Whoever can publish to the broker can send events and entities to every world, so beyond
loopback use credentials and TLS. A bridge's user must be allowed to publish and subscribe to
_CLUSTER.>_ and _\_INBOX.>_, and to publish to _$JS.API.>_ and _$JS.ACK.>_.

# SEE ALSO

*svcctl*(1), *world.conf*(5), *worldd-gateway*(8)
