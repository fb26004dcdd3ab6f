#include "worker/script.h"

#include <lualib.h>

#include "base/log.h"
#include "base/text.h"

/* worldd.h, preprocessed for the FFI. */
static const char header[] = {
#embed "worldd.cdef" suffix(, 0)
};

static const struct {
    const char *name, *text;
} sources[] = {
    { "worldd",
      (const char[]){
#embed "../lua/worldd.lua" suffix(, 0)
      } },
    { "worldd.async",
      (const char[]){
#embed "../lua/worldd/async.lua" suffix(, 0)
      } },
    { "worldd.core",
      (const char[]){
#embed "../lua/worldd/core.lua" suffix(, 0)
      } },
    { "worldd.fields",
      (const char[]){
#embed "../lua/worldd/fields.lua" suffix(, 0)
      } },
    { "worldd.values",
      (const char[]){
#embed "../lua/worldd/values.lua" suffix(, 0)
      } },
};

lua_State *script_state;

/* A mistake in a call may leave the draft half changed, so pcall cannot take it back. */
static struct {
    bool pending;
    enum outcome outcome;
    struct error why;
} mistake;

static int depth;
static struct last_words trace; /* Its frames are the Lua stack. */

static bool is_users(const lua_Debug *frame)
{
    return *frame->source == '@';
}

void script_where(lua_State *L, const char **file, int *line)
{
    lua_Debug frame;
    *file = "?";
    *line = 0;
    for (int level = 0; !*line && lua_getstack(L, level, &frame); level++) {
        if (lua_getinfo(L, "Sl", &frame) && is_users(&frame)) {
            *file = frame.source + 1;
            *line = frame.currentline;
        }
    }
}

static void note_stack(lua_State *L)
{
    lua_Debug frame;
    for (int level = 0; trace.frame_count < FRAMES_MAX && lua_getstack(L, level, &frame); level++)
        if (lua_getinfo(L, "Sln", &frame) && is_users(&frame))
            snprintf(trace.frames[trace.frame_count++].name, sizeof trace.frames->name,
                     "%s (%s:%d)",
                     frame.name           ? frame.name
                     : *frame.what == 'm' ? "top level"
                                          : "function",
                     frame.short_src, frame.currentline);
}

/* What follows "name:12: ", or null. */
static const char *after_place(const char *message)
{
    const char *colon = strchr(message, ':');
    size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
    return digits && colon[1 + digits] == ':' && colon[2 + digits] == ' ' ? colon + digits + 3
                                                                          : nullptr;
}

static void describe_error(lua_State *L, lua_State *thread)
{
    static const char *const words[][2] = { { "wd_provision", "the script's top level" },
                                            { "from wd_turn", "from a turn" },
                                            { "WD_PASS", "wd.pass" },
                                            { "WD_SYSTEM", "wd.system" },
                                            { "WD_WITH", "wd.with" },
                                            { "WD_WRITE", "wd.write" },
                                            { "WD_FIELDS", "wd.get" },
                                            { "wd_", "wd." } };
    const char *file, *message = lua_tostring(L, -1);
    int line;
    if (!message && luaL_callmeta(L, -1, "__tostring"))
        message = lua_tostring(L, -1);
    if (mistake.pending)
        message = mistake.why.message;
    for (size_t i = 0; mistake.pending && i < COUNT(words); i++)
        message = luaL_gsub(L, message, words[i][0], words[i][1]);
    if (!message)
        message = "an error that is not a string";
    if (text_after(message, "[worldd") && after_place(message))
        message = after_place(message);
    script_where(thread, &file, &line);
    if (line && !after_place(message))
        snprintf(trace.message, sizeof trace.message, "%s:%d: %s", file, line, message);
    else
        snprintf(trace.message, sizeof trace.message, "%s", message);
    for (char *s = trace.message; (s = strpbrk(s, "\n\t"));)
        *s = ' ';
    utf8_repair(trace.message);
    trace.frame_count = 0;
    note_stack(thread);
}

[[noreturn]] static void give_up(wd *w)
{
    /* As with a C module that does not compile, trying again cannot help. */
    enum outcome outcome = mistake.pending             ? mistake.outcome
                           : w->hook == HOOK_PROVISION ? OUTCOME_REFUSED
                                                       : OUTCOME_FAILED;
    depth = 0;
    mistake.pending = false;
    for (uint32_t i = 0; w->hook == HOOK_PROVISION && i < trace.frame_count; i++)
        fprintf(stderr, "<%d>  at %s\n", LEVEL_ERROR, trace.frames[i].name);
    worker_fail(w, outcome, "%s", trace.message);
}

void script_fail_in(wd *w, lua_State *L, lua_State *thread)
{
    describe_error(L, thread);
    give_up(w);
}

static int on_error(lua_State *L)
{
    describe_error(L, L);
    return 1;
}

void script_call(wd *w, int arguments, int results)
{
    static int handler = LUA_NOREF;
    lua_State *L = script_state;
    if (handler == LUA_NOREF) {
        lua_pushcfunction(L, on_error);
        handler = luaL_ref(L, LUA_REGISTRYINDEX);
    }
    int base = lua_gettop(L) - arguments;
    lua_rawgeti(L, LUA_REGISTRYINDEX, handler);
    lua_insert(L, base);
    *trace.message = 0;
    depth++;
    int status = lua_pcall(L, arguments, results, base);
    depth--;
    if (status == LUA_ERRMEM)
        snprintf(trace.message, sizeof trace.message,
                 "the script ran out of memory; see MemoryMax=");
    if ((status || mistake.pending) && !*trace.message)
        describe_error(L, L);
    if (status || mistake.pending)
        give_up(w);
    lua_remove(L, base);
}

/* Unwinding to the handler is the one safe way to read the stack of compiled code. */
void script_raise(enum outcome outcome, const struct error *why)
{
    if (!depth)
        return;
    if (!mistake.pending)
        mistake = (typeof(mistake)){ true, outcome, *why };
    luaL_error(script_state, "%s", why->message);
}

bool script_backtrace(struct last_words *words)
{
    if (script_state) {
        memcpy(words->frames, trace.frames, sizeof words->frames);
        words->frame_count = *trace.message ? trace.frame_count : 0;
    }
    return script_state;
}

void wd_script_parse(wd *w, const wd_term *field, const char *text, void *value)
{
    struct error err;
    if (field_parse_element(term_field(field), text, value, &err) < 0)
        worker_fail(w, OUTCOME_FAILED, "%s.%s: %s", field->component, field->field, err.message);
}

void wd_script_refuse(wd *w, const char *why)
{
    worker_fail(w, OUTCOME_REFUSED, "%s", why);
}

static int load_file(lua_State *L, const wd_file *file)
{
    SCOPED(memory) char *name = xasprintf("@%s", file->name);
    if (strlen(file->data) != file->size) {
        lua_pushfstring(L, "%s:1: the file is UTF-16, or has a zero byte; save it as UTF-8 text",
                        file->name);
        return LUA_ERRSYNTAX;
    }
    return luaL_loadbuffer(L, file->data, file->size, name);
}

/* Finds a.b as a/b.lua or a/b/init.lua beside the module, in the copies that the daemon took. */
static int search_scripts(lua_State *L)
{
    wd *w = lua_touserdata(L, lua_upvalueindex(1));
    const char *slash = strrchr(w->scripts->name, '/'),
               *path = luaL_gsub(L, luaL_checkstring(L, 1), ".", "/");
    size_t folder = slash ? (size_t)(slash + 1 - w->scripts->name) : 0;
    EACH (file, w->scripts) {
        const char *rest = strncmp(file->name + folder, path, strlen(path))
                               ? ""
                               : file->name + folder + strlen(path);
        if (same(rest, ".lua") || same(rest, "/init.lua")) {
            bit_put(w->control->scripts_used, (uint32_t)(file - w->scripts), true);
            return load_file(L, file) ? lua_error(L) : 1;
        }
    }
    lua_pushfstring(L, " there is no %s.lua beside the module", path);
    return 1;
}

static void preload(wd *w, lua_State *L)
{
    lua_getglobal(L, "package");
    lua_getfield(L, -1, "preload");
    for (size_t i = 0; i < COUNT(sources); i++) {
        SCOPED(memory) char *name = xasprintf("=[%s]", sources[i].name);
        luaL_loadbuffer(L, sources[i].text, strlen(sources[i].text), name);
        lua_setfield(L, -2, sources[i].name);
    }
    lua_getfield(L, -2, "loaded");
    natives_push(w, L);
    lua_pushstring(L, header);
    lua_setfield(L, -2, "header");
    lua_pushlightuserdata(L, w);
    lua_pushcclosure(L, search_scripts, 1);
    lua_setfield(L, -2, "search");
    lua_setfield(L, -2, "worldd.native");
    lua_settop(L, 0);
}

static void run_script(wd *w)
{
    lua_State *L = script_state;
    lua_getglobal(L, "require");
    lua_pushliteral(L, "worldd");
    script_call(w, 1, 0);
    if (load_file(L, w->scripts))
        worker_fail(w, OUTCOME_REFUSED, "%s", lua_tostring(L, -1));
    script_call(w, 0, 0);
    lua_getfield(L, LUA_REGISTRYINDEX, "worldd.ready");
    script_call(w, 0, 0);
}

void script_load(wd *w)
{
    lua_State *L = script_state = luaL_newstate();
    if (!L)
        worker_fail(w, OUTCOME_FAILED, "no memory for Lua; see MemoryMax=");
    luaL_openlibs(L);
    preload(w, L);
    /* A script binds fields as it meets them, so a pass must expect any to be written. */
    EACH_BIT (id, w->rights.writes.bits, COMPONENTS_MAX)
        w->written_fields[id] = UINT64_MAX;
    w->hooks[HOOK_PROVISION] = run_script;
}
