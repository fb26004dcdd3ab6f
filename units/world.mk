# Builds each NAME.c in this world, with any sources under NAME/, into the module NAME.so.
# After that: svcctl reload NAME

CFLAGS ?= -g -Wall -Wextra
WORLDD_CFLAGS ?= $(shell pkg-config --cflags worldd)

all: $(patsubst %.c,%.so,$(wildcard *.c))

.SECONDEXPANSION:
%.so: %.c $$(wildcard *.h $$*/*.[ch] $$*/*/*.[ch])
	$(CC) -shared $(WORLDD_CFLAGS) $(CFLAGS) $(filter %.c,$^) -o $@ -lm

.PHONY: all
