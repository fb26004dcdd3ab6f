man_MANS = man/worldd.1 man/svcctl.1 man/worldd-sdk.3 man/worldd.service.5 man/worldd.schema.5 \
	man/world.conf.5 man/worldd-rpc.7 man/worldd-lua.3 man/worldd-gateway.8 man/worldd-bridge.8
# With the pages that they link to.
nobase_dist_doc_DATA = $(man_MANS:%=%.scd) src/sdk/worldd.h \
	README.md docs/architecture.md docs/data.md docs/events.md docs/format.md docs/limits.md \
	docs/batch.md docs/games.md docs/tutorial.md docs/zones.md docs/operations.md docs/testing.md \
	docs/dashboard.png docs/performance.md docs/speed.svg
CLEANFILES += $(man_MANS)

$(man_MANS): %: %.scd
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SCDOC) <$< >$@.new && mv $@.new $@
