/* The module worldd.native: the schema, and every way from C back into Lua. Compiled code may not
 * be called back through the FFI, so these use Lua's own API. */
#include "base/text.h"
#include "worker/events.h"
#include "worker/script.h"

static wd *service;

/* The start of the struct that worldd/values.lua declares. */
struct column {
    void *at;
    int32_t count;
    uint32_t call; /* Rises after each, for the sake of rows that are arrays. */
};

struct script_system {
    wd_system declared;
    int parts; /* A table in the registry: the function, its rows, and a column for each term. */
    struct column *columns[TERMS_MAX];
    wd_rows *rows;
    bool running;
};

/* Events and tasks go as pointers, which Lua casts. */
enum callback { ON_HOOK, ON_EVENT, ON_STEP, ON_GAP, CALLBACK_COUNT };
static int callbacks[CALLBACK_COUNT];

static lua_State *begin_call(enum callback which)
{
    lua_rawgeti(script_state, LUA_REGISTRYINDEX, callbacks[which]);
    return script_state;
}

static void on_hook(wd *w)
{
    lua_pushstring(begin_call(ON_HOOK), hook_names[w->hook]);
    script_call(w, 1, 0);
}

static void on_gap(wd *w, uint64_t count)
{
    lua_pushnumber(begin_call(ON_GAP), (double)count);
    script_call(w, 1, 0);
}

static void on_event(wd *w, const wd_event *event)
{
    lua_State *L = begin_call(ON_EVENT);
    lua_pushlightuserdata(L, (void *)event);
    script_call(w, 1, 0);
}

static wd_next on_step(wd *w, const wd_task *task)
{
    static char *name;
    lua_State *L = begin_call(ON_STEP);
    lua_pushinteger(L, w->reactor->stepping->step - w->reactor->steps + 1);
    lua_pushlightuserdata(L, (void *)task);
    script_call(w, 2, 2);
    xreplace(&name, lua_tostring(L, -2));
    wd_next next = { name, lua_toboolean(L, -1) };
    lua_pop(L, 2);
    return next;
}

/* Outside its call a column has no rows, so one that was kept is an error and not a wild pointer.
 */
static void on_rows(wd *w, wd_rows rows, void *const *end)
{
    struct script_system *s = (struct script_system *)running_system->declared;
    lua_State *L = script_state;
    int count = s->declared.term_count, arguments = 1;
    if (s->running)
        worker_fail(w, OUTCOME_FAILED, "%s cannot run inside itself", s->declared.name);
    s->running = true;
    *s->rows = rows;
    lua_checkstack(L, TERMS_MAX + LUA_MINSTACK);
    lua_rawgeti(L, LUA_REGISTRYINDEX, s->parts);
    int parts = lua_gettop(L);
    lua_rawgeti(L, parts, 1);
    lua_rawgeti(L, parts, 2);
    for (int i = 0; i < count; i++) {
        const struct component *component = term_component(&s->declared.terms[i]);
        if (!s->columns[i])
            continue;
        bool resource = component && component->sort == SORT_RESOURCE;
        s->columns[i]->at = end[i - count];
        s->columns[i]->count = resource ? 1 : rows.count;
        arguments++;
        if (end[i - count])
            lua_rawgeti(L, parts, 3 + i);
        else
            lua_pushnil(L);
    }
    script_call(w, arguments, 0);
    lua_pop(L, 1);
    for (int i = 0; i < count; i++)
        if (s->columns[i])
            *s->columns[i] = (struct column){ .call = s->columns[i]->call + 1 };
    s->running = false;
}

static void set_text(lua_State *L, const char *key, const char *text)
{
    lua_pushstring(L, text);
    lua_setfield(L, -2, key);
}

static void set_number(lua_State *L, const char *key, double number)
{
    lua_pushnumber(L, number);
    lua_setfield(L, -2, key);
}

static void push_field(lua_State *L, const struct field *f)
{
    lua_newtable(L);
    set_text(L, "name", f->name);
    set_text(L, "type", type_infos[f->type].name);
    set_text(L, "c_type", type_infos[f->type].c_name);
    set_number(L, "length", f->length);
    set_number(L, "size", f->element_size);
    lua_newtable(L);
    EACH (name, f->names) {
        lua_pushstring(L, *name);
        lua_rawseti(L, -2, (int)(name - f->names));
    }
    lua_setfield(L, -2, "names");
}

/* (name) gives the component's own spelling and its fields' names. */
static int describe(lua_State *L)
{
    struct error err;
    const struct component *component =
        schema_component(&service->schema, luaL_checkstring(L, 1), &err);
    if (!component)
        worker_fail(service, OUTCOME_REFUSED, "%s", err.message);
    lua_pushstring(L, component->name);
    lua_newtable(L);
    EACH (f, component->fields) {
        if (field_hidden(f))
            continue;
        lua_pushstring(L, f->name);
        lua_rawseti(L, -2, (int)lua_objlen(L, -2) + 1);
    }
    return 2;
}

static void read_term(lua_State *L, wd_term *term, wd_access access, const char *path)
{
    const char *dot = path + strcspn(path, ".");
    *term = (wd_term){ .access = access,
                       .component = xstrndup(path, (size_t)(dot - path)),
                       .field = xstrdup(dot + (*dot == '.')) };
    script_where(L, &term->file, &term->line);
    if (!*dot != (access >= WD_ACCESS_WITH))
        worker_fail(service, OUTCOME_REFUSED, "\"%.80s\" is not like \"%s\"", path,
                    *dot ? "Crop" : "Crop.growth");
    arrput(service->kept, (void *)term->component);
    arrput(service->kept, (void *)term->field);
}

/* (path, access) gives a description of the field, with its bound term. */
static int bind_field(lua_State *L)
{
    wd_term *term = xcalloc(1, sizeof *term);
    arrput(service->kept, term);
    read_term(L, term, (wd_access)lua_tointeger(L, 2), luaL_checkstring(L, 1));
    module_bind_field(service, term);
    push_field(L, term_field(term));
    set_text(L, "component", term_component(term)->name);
    lua_pushlightuserdata(L, term);
    lua_setfield(L, -2, "term");
    return 1;
}

/* (name, row_local, terms, parts) gives the system. Each term is { access, path }. */
static int declare(lua_State *L)
{
    need_provision(service, lua_toboolean(L, 2) ? "wd_system" : "wd_pass");
    int count = (int)lua_objlen(L, 3);
    if (count < 1 || count > TERMS_MAX)
        worker_fail(service, OUTCOME_REFUSED, "a system has 1 to %d terms", TERMS_MAX);
    struct script_system *s = xcalloc(1, sizeof *s);
    arrput(service->kept, s);
    s->declared = (wd_system){ .name = xstrdup(luaL_checkstring(L, 1)),
                               .row_local = lua_toboolean(L, 2),
                               .term_count = count,
                               .terms = xcalloc((size_t)count, sizeof(wd_term)),
                               .bodies = { on_rows, on_rows, on_rows } };
    for (int i = 0; i < count; i++) {
        lua_rawgeti(L, 3, i + 1);
        lua_rawgeti(L, 5, 1);
        lua_rawgeti(L, 5, 2);
        lua_rawgeti(L, 4, 3 + i);
        read_term(L, &s->declared.terms[i], (wd_access)lua_tointeger(L, 6), lua_tostring(L, 7));
        s->columns[i] = lua_toboolean(L, 8) ? (struct column *)lua_topointer(L, 8) : nullptr;
        lua_settop(L, 4);
    }
    lua_rawgeti(L, 4, 2);
    s->rows = (wd_rows *)lua_topointer(L, 5);
    lua_settop(L, 4);
    s->parts = luaL_ref(L, LUA_REGISTRYINDEX);
    module_bind_system(service, &s->declared);
    lua_pushlightuserdata(L, s);
    return 1;
}

static wd_system *system_at(lua_State *L)
{
    if (!lua_islightuserdata(L, 1))
        luaL_argerror(L, 1, "give what wd.system or wd.pass returned");
    script_state = L;
    return lua_touserdata(L, 1);
}

static int each(lua_State *L)
{
    wd_each(service, system_at(L));
    return 0;
}

static int run(lua_State *L)
{
    wd_run(service, system_at(L));
    return 0;
}

static int resume(lua_State *L)
{
    lua_pushboolean(L, wd_resume(service, system_at(L)));
    return 1;
}

static bool offer(void *state, wd_entity e)
{
    lua_State *L = state;
    lua_pushvalue(L, 5);
    lua_pushnumber(L, (double)e);
    script_call(service, 1, 1);
    bool accepted = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return accepted;
}

/* (space, x, y, radius, accept) */
static int nearest_where(lua_State *L)
{
    script_state = L;
    lua_pushnumber(L, (double)wd_nearest_where(service, *(wd_space *const *)lua_topointer(L, 1),
                                               luaL_checknumber(L, 2), luaL_checknumber(L, 3),
                                               luaL_checknumber(L, 4), offer, L));
    return 1;
}

static int on(lua_State *L)
{
    wd_on(service, luaL_checkstring(L, 1), on_event);
    return 0;
}

static int step(lua_State *L)
{
    wd_step(service, luaL_checkstring(L, 1), on_step);
    return 0;
}

static int use_hook(lua_State *L)
{
    const char *name = luaL_checkstring(L, 1);
    for (unsigned hook = HOOK_POPULATE; hook < HOOK_COUNT; hook++)
        service->hooks[hook] = same(name, hook_names[hook]) ? on_hook : service->hooks[hook];
    service->gap = same(name, "gap") ? on_gap : service->gap;
    return 0;
}

/* (hook, event, step, gap, ready) */
static int take_callbacks(lua_State *L)
{
    lua_setfield(L, LUA_REGISTRYINDEX, "worldd.ready");
    for (int which = CALLBACK_COUNT; which--;)
        callbacks[which] = luaL_ref(L, LUA_REGISTRYINDEX);
    return 0;
}

/* Says which coroutine runs from now on: the one given, or else the caller. */
static int enter(lua_State *L)
{
    script_state = lua_isthread(L, 1) ? lua_tothread(L, 1) : L;
    return 0;
}

/* (coroutine, error) */
static int fail_in(lua_State *L)
{
    script_fail_in(service, L, lua_tothread(L, 1));
}

void natives_push(wd *w, lua_State *L)
{
    static const luaL_Reg functions[] = {
        { "describe", describe },
        { "bind", bind_field },
        { "declare", declare },
        { "each", each },
        { "run", run },
        { "resume", resume },
        { "nearest_where", nearest_where },
        { "on", on },
        { "step", step },
        { "use_hook", use_hook },
        { "connect", take_callbacks },
        { "enter", enter },
        { "fail_in", fail_in },
        {},
    };
    service = w;
    lua_newtable(L);
    luaL_register(L, nullptr, functions);
    lua_pushlightuserdata(L, w);
    lua_setfield(L, -2, "service");
}
