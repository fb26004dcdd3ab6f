/* Cells of RFC 4180. Text that a spreadsheet would run as a formula gets an apostrophe in front.
 * Any thread. */
#pragma once

#include <stdio.h>

#include "base/pack.h"

/* Anything but text is written as JSON, and nil as nothing. */
void csv_write_cell(FILE *out, msgpack_object value);
/* A cell's text without the apostrophe that csv_write_cell added, if it did. */
msgpack_object csv_cell_text(const char *cell, size_t size);
