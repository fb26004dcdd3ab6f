/* The fuzz targets. $TARGET names one, for libFuzzer or for replay.c. Each takes any bytes, and
 * aborts if worldd breaks a rule over them. */
#pragma once

#include "base/text.h"
#include "ecs/editor.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef void fuzz_target(const char *data, size_t size);
fuzz_target fuzz_units, fuzz_schemas, fuzz_imports, fuzz_content, fuzz_worker, fuzz_blobs, fuzz_rpc,
    fuzz_channel, fuzz_gateway, fuzz_parcels;

#define REQUIRE(condition, err) \
    ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition, (err).message))
[[noreturn]] void fuzz_fail(const char *file, int line, const char *what, const char *why);

/* Writes a file in a scratch folder, and returns its path. The caller frees it. */
char *fuzz_file(const char *name, const char *data, size_t size);
const char *fuzz_folder(void);

/* It has every type and sort. */
extern const char fuzz_schema_text[];
const struct schema *fuzz_schema(void);

/* A world of that schema, with some entities. */
struct plot {
    struct world world;
    struct editor editor;
};

void plot_open(struct plot *plot);
void plot_cleanup(struct plot *plot);
/* Whatever was let into a world must be saved in a form that loads. */
void require_loadable(const struct world *w);
