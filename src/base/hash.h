/* XXH3, compiled in, so that short-lived programs load one library less. */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>
