# Builds each NAME.c in this world into the module NAME.so. After that: svcctl reload NAME

CFLAGS ?= -g -Wall -Wextra
WORLDD_CFLAGS ?= $(shell pkg-config --cflags worldd)

all: $(patsubst %.c,%.so,$(wildcard *.c))

%.so: %.c $(wildcard *.h)
	$(CC) -shared $(WORLDD_CFLAGS) $(CFLAGS) $< -o $@ -lm

.PHONY: all
