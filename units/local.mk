# Each example is gathered, with its built modules, in examples/NAME, ready to run or to copy.

colony_rules = \
	units/village/colony/rules/building.c units/village/colony/rules/building.h \
	units/village/colony/rules/citizen.c units/village/colony/rules/citizen.h \
	units/village/colony/rules/content.c units/village/colony/rules/content.h \
	units/village/colony/rules/inventory.c units/village/colony/rules/inventory.h \
	units/village/colony/rules/land.h units/village/colony/rules/path.c \
	units/village/colony/rules/path.h units/village/colony/rules/scheduler.c \
	units/village/colony/rules/scheduler.h
colony_adapter = \
	units/village/colony/colony.h units/village/colony/land.c units/village/colony/orders.c \
	units/village/colony/raids.c units/village/colony/reader.c units/village/colony/settle.c

example_sources = $(colony_rules) $(colony_adapter) \
	units/village/world.conf units/village/village.schema units/village/valley.h \
	units/village/weather.service units/village/weather.c \
	units/village/crops.service units/village/crops.c \
	units/village/colony.service units/village/colony.schema units/village/colony.c \
	units/village/content/buildings.conf units/village/content/jobs.conf \
	units/village/content/resources.conf units/village/content/start.conf \
	units/village/gateway.service units/village/public/dashboard.mjs \
	units/village/public/production.mjs \
	units/arena/pilots.service units/arena/pilots.c units/arena/gateway.service \
	units/arena/public/index.html units/arena/public/play.mjs \
	units/arena/arena.schema units/arena/movement.service units/arena/movement.c \
	units/arena/collision.service units/arena/collision.c \
	units/arena/waves.service units/arena/waves.c \
	units/bank/bank.schema units/bank/teller.service units/bank/teller.c \
	units/bank/bridge.service units/zones/run units/zones/zones.schema units/zones/herd.service \
	units/zones/herd.lua units/zones/bridge.service units/zones/gateway.service \
	units/swarm/swarm.schema units/swarm/swarm.service units/swarm/swarm.c units/swarm/swarm.lua \
	units/segregation/segregation.schema units/segregation/schelling.service \
	units/segregation/schelling.lua

example_copies = $(patsubst units/%,examples/%,$(example_sources))
example_units = $(filter %.service,$(example_copies))
example_modules = $(patsubst %.c,%.so,$(filter $(example_units:.service=.c),$(example_copies)))
example_makefiles = $(addsuffix Makefile,$(sort $(dir $(example_modules))))

worldsdir = $(pkglibdir)
nobase_worlds_DATA = $(example_copies) $(example_modules) $(example_makefiles)
EXTRA_DIST += $(example_sources) units/world.mk
CLEANFILES += $(nobase_worlds_DATA)

$(example_copies): examples/%: units/%
	$(AM_V_at)$(MKDIR_P) $(@D) && rm -f $@ && cat $< >$@
$(example_makefiles): units/world.mk
	$(AM_V_at)$(MKDIR_P) $(@D) && rm -f $@ && cat $< >$@
$(example_modules): examples/%.so: units/%.c src/sdk/worldd.h $(filter %.h,$(example_sources))
	$(BUILD_MODULE)

# The rules are built and tested with no part of worldd. With its guard defined, even an installed
# worldd.h is empty.
noinst_LIBRARIES += units/librules.a
units_librules_a_SOURCES = $(colony_rules)
units_librules_a_CPPFLAGS = -DWORLDD_H
units_librules_a_CFLAGS = $(MODULE_CFLAGS) $(WARNINGS)
examples/village/colony.so: $(colony_adapter) units/librules.a

# What svcctl new writes.
template_sources = units/templates/NAME.service units/templates/NAME.schema units/templates/NAME.c.in \
	units/templates/NAME.lua.in units/world.mk
template_copies = $(addprefix templates/,$(notdir $(template_sources)))
nobase_worlds_DATA += $(template_copies)
EXTRA_DIST += $(template_sources)
$(template_copies): $(template_sources)
	$(AM_V_at)$(MKDIR_P) $(@D) && rm -f $@ && cat $(filter %/$(@F),$^) >$@
