-- The way to C, and what changes in Lua's own library.
local ffi = require "ffi"
local native = require "worldd.native"

ffi.cdef(native.header)
ffi.cdef [[
void wd_script_parse(wd *w, const wd_term *field, const char *text, void *value);
void wd_script_refuse(wd *w, const char *why);
]]

---@type any
local C = ffi.C
local w = ffi.cast("wd *", native.service)

-- A restart must find the scripts as they were, so the live folder is not searched.
package.path = package.path:gsub("%./%?%.lua;", "")
table.insert(package.loaders, 2, native.search)

---Unlike an error, this fails the turn even inside pcall.
---@return any never
local function fail(why)
    C.wd_script_refuse(w, why)
end

local function refuse(wanted, value)
    fail(("%s is needed here, not %s"):format(wanted, type(value) == "table" and "a table" or tostring(value)))
end

-- The FFI would pass nil as NULL, and round a fraction.
local function check_name(value)
    return type(value) == "string" and value or refuse("a name", value)
end

local function check_number(value)
    return type(value) == "number" and value or refuse("a number", value)
end

local function check_id(value)
    return type(value) == "number" and math.floor(value) == value and value or refuse("an entity", value)
end

local resume = coroutine.resume

local function back(...)
    native.enter()
    return ...
end

local function raise(ok, ...)
    if not ok then
        error(..., 0)
    end
    return ...
end

-- C has to know which coroutine to raise an error in.
rawset(coroutine, "resume", function(co, ...)
    native.enter(co)
    return back(resume(co, ...))
end)

rawset(coroutine, "wrap", function(body)
    local co = coroutine.create(body)
    return function(...)
        return raise(coroutine.resume(co, ...))
    end
end)

rawset(math, "random", function(least, most)
    if not least then
        return C.wd_random(w)
    elseif not most then
        least, most = 1, least
    end
    if least <= most and most - least < 2 ^ 53 and math.floor(least) == least and math.floor(most) == most then
        return least + tonumber(C.wd_random_below(w, most - least + 1))
    end
    fail("math.random: give whole numbers, the lower first")
end)

rawset(math, "randomseed", function()
    C.wd_warn(w, "math.randomseed does nothing; the stream follows from the world's seed")
end)

---@class worldd.Core
---@field provisioned? boolean
---@field in_job? boolean A coroutine of worldd.async is running.
---@field up? fun() Runs before the script's own hook.
local core = { C = C, w = w, fail = fail, check_name = check_name, check_number = check_number, check_id = check_id }
return core
