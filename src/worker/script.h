/* Lua modules. src/lua has their API, which calls worldd.h through the FFI. script.c runs the
 * script and turns its errors into failures; natives.c gives it what the FFI cannot. */
#pragma once

#include <lauxlib.h>

#include "worker/worker.h"

/* script.c */

/* Calls the function below `arguments` values on the stack of script_state. An error does not
 * return. */
void script_call(wd *w, int arguments, int results);
/* The coroutine that is running. */
extern lua_State *script_state;
/* Fails the turn with the error on top of `L`, and the stack of `thread`. */
[[noreturn]] void script_fail_in(wd *w, lua_State *L, lua_State *thread);
/* The line of the user's code that is running. The file's name lasts. */
void script_where(lua_State *L, const char **file, int *line);

/* natives.c: pushes the module worldd.native. */
void natives_push(wd *w, lua_State *L);

/* For the FFI: sets one element of a field from text, as svcctl would, or fails the turn. */
WD_API void wd_script_parse(wd *w, const wd_term *field, const char *text, void *value);
WD_API void wd_script_refuse(wd *w, const char *why);
