/* Bytes of any length that belong to a held row: a chain of private rows, so that they are rolled
 * back and saved with it, and go when it does. The row's HELD_START leads to the first. */
#pragma once

#include "ecs/draft.h"

/* Replaces what the row has. Returns false if slots or memory run out. */
bool parts_write(struct draft *d, const struct schema *schema, const struct component *held,
                 entity_t row, const char *data, size_t size);
/* A growable array, with zeroes at its end; null if there is nothing. With no draft it reads the
 * published world. */
char *parts_read(const struct world *w, const struct draft *d, const struct component *held,
                 entity_t row);
void parts_drop(struct draft *d, const struct schema *schema, const struct component *held,
                entity_t row);
