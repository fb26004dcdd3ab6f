# Each example is gathered, with its built modules, in examples/NAME, ready to run or to copy.

example_sources = \
	units/village/world.conf units/village/village.schema units/village/valley.h \
	units/village/weather.service units/village/weather.c \
	units/village/crops.service units/village/crops.c \
	units/bank/bank.schema units/bank/teller.service units/bank/teller.c \
	units/swarm/swarm.schema units/swarm/swarm.service units/swarm/swarm.c

example_copies = $(patsubst units/%,examples/%,$(example_sources))
example_modules = $(patsubst %.c,%.so,$(filter %.c,$(example_copies)))
example_makefiles = $(addsuffix Makefile,$(sort $(dir $(example_copies))))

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
