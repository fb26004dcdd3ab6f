AM_CPPFLAGS = -include config.h -I$(srcdir)/src -I$(srcdir)/src/sdk --embed-dir=. \
	-DBINDIR='"$(bindir)"' -DPKGLIBDIR='"$(pkglibdir)"' -DPKGLIBEXECDIR='"$(pkglibexecdir)"' \
	-DLUADIR='"$(luadir)"' \
	$(STB_CFLAGS) $(XXHASH_CFLAGS) $(MSGPACK_CFLAGS) $(SQLITE_CFLAGS) $(UV_CFLAGS) $(DW_CFLAGS) \
	$(JANSSON_CFLAGS) $(LUA_CFLAGS) $(LWS_CFLAGS) $(MD_CFLAGS) $(NATS_CFLAGS) $(CHECK_CFLAGS)
WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(WERROR)
AM_CFLAGS = -std=gnu23 -pthread -fvisibility=hidden $(ZERO_CFLAGS) $(CPU_CFLAGS) $(LTO_CFLAGS) $(WARNINGS) $(SANITIZE)
AM_LDFLAGS = -Wl,--as-needed -fno-lto

noinst_LIBRARIES = libcommon.a libecs.a libserver.a libdaemon.a
libcommon_a_SOURCES = \
	src/base/bell.c src/base/bell.h src/base/clock.h src/base/cpu.c src/base/cpu.h \
	src/base/csv.c src/base/csv.h src/base/error.c src/base/error.h src/base/file.c \
	src/base/file.h src/base/frame.c src/base/frame.h src/base/gauge.c src/base/gauge.h \
	src/base/hash.h src/base/ini.c src/base/ini.h src/base/json.c src/base/json.h \
	src/base/json_read.h src/base/log.c src/base/log.h src/base/pack.c src/base/pack.h \
	src/base/parse.c src/base/parse.h src/base/team.c src/base/team.h src/base/text.c \
	src/base/text.h src/base/util.c src/base/util.h src/rpc/client.c src/rpc/program.c \
	src/rpc/program.h src/rpc/rpc.h src/rpc/socket.c src/rpc/stream.c src/rpc/stream.h \
	src/schema/builtin.c src/schema/builtin.h src/schema/field.c src/schema/field.h \
	src/schema/parser.c src/schema/schema.c src/schema/schema.h src/unit/catalog.c \
	src/unit/catalog.h src/unit/directive.c src/unit/directive.h src/unit/links.c \
	src/unit/links.h src/unit/name.c src/unit/name.h src/unit/settings.c src/unit/settings.h \
	src/unit/unit.c src/unit/unit.h
libecs_a_SOURCES = \
	src/ecs/apply.c src/ecs/arena.c src/ecs/arena.h src/ecs/changes.h src/ecs/draft.c \
	src/ecs/draft.h src/ecs/draft_private.h src/ecs/editor.c src/ecs/editor.h src/ecs/grid.c \
	src/ecs/grid.h src/ecs/image.c src/ecs/image.h src/ecs/lookup.c src/ecs/lookup.h \
	src/ecs/mask.c src/ecs/mask.h src/ecs/parts.c src/ecs/parts.h src/ecs/patch.c \
	src/ecs/queue.c src/ecs/queue.h src/ecs/relay.h src/ecs/rows.c src/ecs/rows.h \
	src/ecs/shelf.c src/ecs/shelf.h src/ecs/shelve.c src/ecs/sights.c src/ecs/slots.c \
	src/ecs/validate.c src/ecs/watch.c src/ecs/watch.h src/ecs/world.c src/ecs/world.h \
	src/turn/protocol.c src/turn/protocol.h
libserver_a_SOURCES = \
	src/service/events.c src/service/lifecycle.h src/service/machine.h src/service/reconcile.c \
	src/service/report.c src/service/stages.c src/service/stages.h src/store/backup.c \
	src/store/batches.c src/store/blocks.c src/store/db.c src/store/db.h \
	src/store/definitions.c src/store/digest.c src/store/export.c src/store/ledger.c \
	src/store/load.c src/store/loan.c src/store/migrations.c src/store/open.c src/store/pool.c \
	src/store/save.c src/store/statement.c src/store/store.h src/store/tables.c \
	src/view/atlas.c src/view/atlas.h src/view/filter.c src/view/filter.h src/view/view.c \
	src/view/view.h

libdaemon_a_SOURCES = \
	src/daemon/accounts.c src/daemon/arrivals.c src/daemon/backtrace.c src/daemon/boot.c \
	src/daemon/calls.c src/daemon/cargo.c src/daemon/cargo.h src/daemon/channel.c \
	src/daemon/commit.c src/daemon/connection.h src/daemon/daemon.h src/daemon/death.c \
	src/daemon/departures.c src/daemon/dispatch.c src/daemon/exchange.c src/daemon/import.c \
	src/daemon/import_read.c src/daemon/inspect.c src/daemon/journal.c src/daemon/keys.c \
	src/daemon/launch.c src/daemon/loop.c src/daemon/memos.c \
	src/daemon/methods.c src/daemon/methods_entities.c src/daemon/methods_events.c \
	src/daemon/methods_letters.c src/daemon/methods_status.c src/daemon/methods_units.c \
	src/daemon/methods_world.c src/daemon/methods_zones.c src/daemon/migration.c \
	src/daemon/notify.c src/daemon/opening.c src/daemon/opening.h src/daemon/passports.c \
	src/daemon/peers.c src/daemon/peers.h src/daemon/players.c src/daemon/players.h \
	src/daemon/post.c src/daemon/post.h src/daemon/process.c src/daemon/reload.c \
	src/daemon/request.h src/daemon/requests.c src/daemon/saver.c src/daemon/server.c \
	src/daemon/service.h src/daemon/services.c src/daemon/sessions.c src/daemon/sql.c \
	src/daemon/sql.h src/daemon/stage.c src/daemon/subscriptions.c src/daemon/supervise.c \
	src/daemon/tick.c src/daemon/tokens.c src/daemon/watcher.c

bin_PROGRAMS = worldd svcctl
worldd_SOURCES = src/daemon/main.c
worldd_LDFLAGS = -Wl,--as-needed
worldd_LDADD = libdaemon.a libserver.a libecs.a libcommon.a $(UV_LIBS) $(SQLITE_LIBS) $(DW_LIBS) $(MSGPACK_LIBS) \
	$(JANSSON_LIBS) $(CSV_LIBS) $(XXHASH_LIBS) $(MD_LIBS)
svcctl_SOURCES = \
	ctl/call.c ctl/complete.c ctl/ctl.h ctl/data.c ctl/dependencies.c ctl/edit.c ctl/events.c \
	ctl/files.c ctl/init.c ctl/main.c ctl/new.c ctl/output.c ctl/sql.c ctl/status.c \
	ctl/tokens.c ctl/top.c ctl/units.c ctl/verbs.c ctl/verify.c ctl/world.c ctl/zones.c
svcctl_LDADD = libcommon.a $(MSGPACK_LIBS)

# Modules link against nothing: they find the SDK's functions in the worker.
pkglibexec_PROGRAMS = worldd-worker
worldd_worker_SOURCES = \
	src/worker/agenda.c src/worker/agenda.h src/worker/bank.c src/worker/batches.c src/worker/config.c \
	src/worker/entities.c src/worker/events.h src/worker/fail.c src/worker/find.c \
	src/worker/fused.c src/worker/fused.h src/worker/gridding.c src/worker/groups.c \
	src/worker/inbox.c src/worker/lines.c src/worker/main.c src/worker/match.c \
	src/worker/module.c src/worker/natives.c src/worker/outbox.c src/worker/pass.c \
	src/worker/pointers.c src/worker/private.c src/worker/reactor.c src/worker/script.c \
	src/worker/script.h src/worker/space.c src/worker/space.h src/worker/sql.c \
	src/worker/streaming.c src/worker/strips.c src/worker/tasks.c src/worker/timers.c \
	src/worker/travel.c src/worker/turn.c src/worker/waits.c src/worker/watch.c \
	src/worker/worker.h
# It keeps libm loaded, for modules that forget to ask for it.
worldd_worker_LDFLAGS = -rdynamic -Wl,--no-as-needed
worldd_worker_LDADD = libecs.a libcommon.a $(MSGPACK_LIBS) $(LUA_LIBS) -lm

pkglibexec_PROGRAMS += worldd-gateway
worldd_gateway_SOURCES = \
	src/gateway/door.c src/gateway/gateway.h src/gateway/main.c src/gateway/message.c \
	src/gateway/message.h src/gateway/metrics.c src/gateway/pages.c src/gateway/sockets.c \
	src/gateway/uplink.c
worldd_gateway_LDADD = libcommon.a $(LWS_LIBS) $(UV_LIBS) $(MSGPACK_LIBS) $(JANSSON_LIBS)

if HAVE_NATS
pkglibexec_PROGRAMS += worldd-bridge
endif
worldd_bridge_SOURCES = src/bridge/bridge.h src/bridge/broker.c src/bridge/main.c src/bridge/options.c
worldd_bridge_LDADD = libcommon.a $(NATS_LIBS) $(MSGPACK_LIBS)

include_HEADERS = src/sdk/worldd.h
pkgconfig_DATA = worldd.pc

systemdunit_DATA = worldd@.service
worldd@.service: src/daemon/worldd@.service.in Makefile
	$(AM_V_GEN)$(SED) 's|[@]bindir@|$(bindir)|' $< >$@

bashcompletiondir = $(datadir)/bash-completion/completions
zshcompletiondir = $(datadir)/zsh/site-functions
dist_bashcompletion_DATA = ctl/completion/bash/svcctl
dist_zshcompletion_DATA = ctl/completion/zsh/_svcctl

EXTRA_DIST = LICENSE bootstrap .clang-format .clang-tidy .luacheckrc .luarc.json eslint.config.mjs \
	package.json package-lock.json tsconfig.json debian src/daemon/worldd@.service.in
CLEANFILES = worldd.cdef worldd-uninstalled.pc worldd@.service

# The worker holds these. They are installed for editors, which read their annotations.
luadir = $(pkgdatadir)/lua
luaworlddir = $(luadir)/worldd
dist_lua_DATA = src/lua/worldd.lua
dist_luaworld_DATA = src/lua/worldd/async.lua src/lua/worldd/core.lua src/lua/worldd/fields.lua \
	src/lua/worldd/values.lua

BUILT_SOURCES = worldd.cdef
worldd.cdef: src/sdk/worldd.h
	$(AM_V_GEN)$(SED) '/^#include/d' $< | $(CPP) -std=gnu23 -P -DWD_IMPLEMENTATION '-D__attribute__(x)=' - >$@

# So that a world's Makefile works with the svcctl of this tree.
noinst_DATA = worldd-uninstalled.pc
worldd-uninstalled.pc: worldd.pc
	$(AM_V_GEN)$(SED) 's|^includedir=.*|includedir=$(abs_srcdir)/src/sdk|' $< >$@

# Modules are built as users build theirs, and see only the installed header.
BUILD_MODULE = $(AM_V_CCLD)$(MKDIR_P) $(@D) && $(CC) -shared -I$(srcdir)/src/sdk $(CFLAGS) -g \
	$(MODULE_CFLAGS) $(WARNINGS) $(LDFLAGS) $(filter %.c %.a,$^) -o $@ -lm

# A stamp for each file, so that `make -j tidy` checks them side by side, and only when they change.
tidy_sources = $(shell cd $(srcdir) && find src ctl units tests -name '*.c')
tidy: $(tidy_sources:%=tidy/%.ok)
tidy/%.ok: % .clang-tidy $(shell find $(srcdir)/src $(srcdir)/ctl $(srcdir)/tests $(srcdir)/units -name '*.h') config.h worldd.cdef
	$(AM_V_GEN)clang-tidy-22 --quiet $< -- -std=gnu23 -I. $(AM_CPPFLAGS) \
		-Xclang -analyzer-config -Xclang max-nodes=75000 2>/dev/null && $(MKDIR_P) $(@D) && touch $@
.PHONY: tidy

include units/local.mk
include src/web/local.mk
include tests/local.mk
include man/local.mk
