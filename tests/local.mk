test_programs = \
	tests/test_frames tests/test_schema tests/test_syntax tests/test_ecs tests/test_lifecycle \
	tests/test_isolation tests/test_sdk tests/test_services tests/test_reload tests/test_programs \
	tests/test_diagnosis tests/test_saves tests/test_sql tests/test_rpc tests/test_ctl \
	tests/test_events tests/test_tasks tests/test_lookups tests/test_examples tests/test_project \
	tests/test_batches tests/test_durability tests/test_migrations tests/test_data \
	tests/test_rules tests/test_colony tests/test_arena tests/test_lua tests/test_workflow \
	tests/test_subscriptions tests/test_players tests/test_gateway tests/test_zones tests/test_fuzz \
	tests/test_limits
test_module_names = actor agent carried checker clerk counter courier crowd faults finder idler loads scribe steward strangers thrifty trader witness
test_modules = $(test_module_names:%=tests/modules/%.so)
bench_programs = tests/bench/swarm tests/bench/control tests/bench/events tests/bench/saves \
	tests/bench/games tests/bench/engine tests/bench/floors tests/bench/gateway
if HAVE_NATS
test_programs += tests/test_bridge
bench_programs += tests/bench/bridge
endif

baselines = tests/bench/swarm-baseline tests/bench/loads-baseline tests/bench/traffic

TESTS = $(test_programs)
check_PROGRAMS = $(test_programs) $(bench_programs) tests/bench/bare-server tests/soak fuzz-replay
check_LIBRARIES = tests/libharness.a tests/libsuite.a tests/libbench.a
check_DATA = $(test_modules) $(baselines)

AM_CPPFLAGS += -I$(srcdir) -DBUILD_DIR='"$(abs_builddir)"' -DSOURCE_DIR='"$(abs_srcdir)"'
tests_libharness_a_SOURCES = tests/harness.c tests/harness.h tests/client.c tests/client.h \
	tests/invariants.h tests/zones.c tests/zones.h src/gateway/message.c
tests_libsuite_a_SOURCES = tests/suite.c tests/suite.h tests/agent.h tests/players.h
tests_libbench_a_SOURCES = tests/bench/bench.c tests/bench/bench.h

# For every program that names no libraries of its own: the tests.
LDADD = tests/libsuite.a tests/libharness.a libserver.a libecs.a libcommon.a \
	$(CHECK_LIBS) $(SQLITE_LIBS) $(MSGPACK_LIBS) $(XXHASH_LIBS)
tests_test_rules_LDADD = units/librules.a $(LDADD) -lm
tests_bench_swarm_LDADD = tests/libbench.a tests/libharness.a libcommon.a $(CHECK_LIBS) $(MSGPACK_LIBS)
tests_bench_control_LDADD = $(tests_bench_swarm_LDADD)
tests_bench_events_LDADD = $(tests_bench_swarm_LDADD)
tests_bench_engine_LDADD = $(tests_bench_swarm_LDADD)
tests_bench_floors_LDADD = $(tests_bench_swarm_LDADD)
tests_bench_games_LDADD = $(tests_bench_swarm_LDADD)
tests_bench_gateway_LDADD = $(tests_bench_swarm_LDADD)
tests_soak_LDADD = $(tests_bench_swarm_LDADD)
tests_bench_bridge_LDADD = $(tests_bench_swarm_LDADD) $(NATS_LIBS)
tests_bench_bare_server_LDADD = libcommon.a $(LWS_LIBS) $(UV_LIBS)
tests_bench_saves_LDADD = $(tests_bench_swarm_LDADD) $(SQLITE_LIBS)

# These run a daemon, so they lie beside its worker. tests/fuzz/run builds the second.
check_LIBRARIES += tests/libfuzz.a
tests_libfuzz_a_SOURCES = tests/fuzz/content.c tests/fuzz/files.c tests/fuzz/fuzz.c tests/fuzz/fuzz.h \
	tests/fuzz/live.c tests/fuzz/memory.c tests/fuzz/provision.c src/gateway/message.c src/worker/lines.c \
	units/village/colony/reader.c $(colony_rules)
fuzz_replay_SOURCES = tests/fuzz/replay.c
fuzz_replay_LDADD = tests/libfuzz.a $(worldd_LDADD)
EXTRA_PROGRAMS = fuzzer
fuzzer_SOURCES =
fuzzer_LDFLAGS = -fsanitize=fuzzer -u LLVMFuzzerTestOneInput
fuzzer_LDADD = $(fuzz_replay_LDADD)

$(test_modules): %.so: %.c src/sdk/worldd.h
	$(BUILD_MODULE) $(MODULE_LIBS)
tests/modules/faults.so: MODULE_LIBS = $(SQLITE_CFLAGS) $(SQLITE_LIBS)

# Built as a program with no engine would be, for this very machine.
$(baselines): %: $(srcdir)/%.c
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && \
		$(CC) -std=gnu23 -O3 -march=native -ffp-contract=off -fno-trapping-math $(WARNINGS) -pthread $< -o $@

# `make bench BENCH=swarm` runs one.
BENCH = $(notdir $(bench_programs))
bench: all $(check_PROGRAMS) $(check_DATA)
	@for name in $(BENCH); do tests/bench/$$name || exit; done

soak: all tests/soak $(baselines)
	tests/soak

.PHONY: bench soak
CLEANFILES += $(check_DATA)
EXTRA_DIST += $(test_module_names:%=tests/modules/%.c) tests/modules/test.schema \
	tests/modules/events.schema tests/modules/sql.schema tests/modules/players.schema tests/modules/host.lua \
	tests/modules/porter.lua tests/modules/trader.lua tests/modules/counter.lua tests/modules/tour.lua tests/bench/swarm-tables.lua tests/bench/chart \
	tests/saves/format-1.db tests/saves/format-1.schema tests/saves/format-1.jsonl \
	tests/unit-syntax.json $(baselines:%=%.c) tests/bench/cycle-entt.cpp \
	tests/web/world.mjs tests/web/clients.test.mjs tests/web/pages.test.mjs \
	tests/modules/loads.h tests/modules/loads.schema tests/check-includes tests/check-install \
	tests/check-threads tests/coverage tests/fuzz/run tests/fuzz/cases
