# Builds each NAME.c in this world, with any sources under NAME/, into the module NAME.so.
# After that: svcctl reload NAME

CFLAGS ?= -g -Wall -Wextra
# pkg-config also looks beside svcctl, for a worldd that is outside the usual places.
BIN := $(shell dirname "$$(command -v svcctl)")
WORLDD_CFLAGS ?= $(shell PKG_CONFIG_PATH="$$PKG_CONFIG_PATH:$(BIN)/../lib/pkgconfig:$(BIN)" pkg-config --cflags worldd)

all: $(patsubst %.c,%.so,$(wildcard *.c))

.SECONDEXPANSION:
%.so: %.c $$(wildcard *.h $$*/*.[ch] $$*/*/*.[ch])
	$(CC) -shared $(WORLDD_CFLAGS) $(CFLAGS) $(filter %.c,$^) -o $@ -lm

.PHONY: all
