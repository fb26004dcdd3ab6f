/* Unit names: "weather.service", the template "herd@.service" and its instance
 * "herd@north.service". Any thread. The caller frees every string returned. */
#pragma once

#include "base/error.h"

#define UNIT_SUFFIX ".service"

/* Checks a name as a user typed it, and adds the suffix if it is missing. */
int unit_name_complete(const char *text, char **name, struct error *err) MUST_CHECK;
/* The name without its suffix. */
char *unit_name_short(const char *name);
bool unit_name_is_template(const char *name);
/* The template of an instance, or null. */
char *unit_name_template(const char *name);
/* Expands %i and its kin in `text`. */
int unit_name_expand(const char *name, const char *text, char **expanded, struct error *err)
    MUST_CHECK;
