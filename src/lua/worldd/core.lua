-- The way to C, and what changes in Lua's own library.
local ffi = require "ffi"
local native = require "worldd.native"

ffi.cdef(native.header)
ffi.cdef "void wd_script_parse(wd *w, const wd_term *field, const char *text, void *value);"

---@type any
local C = ffi.C
local w = ffi.cast("wd *", native.service)

-- A restart must find the scripts as they were, so the live folder is not searched.
package.path = package.path:gsub("%./%?%.lua;", "")
table.insert(package.loaders, 2, native.search)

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
    least, most = math.floor(least), math.floor(most)
    if least <= most then
        return least + tonumber(C.wd_random_below(w, most - least + 1))
    end
    error("math.random: the interval is empty", 0)
end)

rawset(math, "randomseed", function()
    C.wd_warn(w, "math.randomseed does nothing; the stream follows from the world's seed")
end)

---@class worldd.Core
---@field provisioned? boolean
---@field up? fun() Runs before the script's own hook.
local core = { C = C, w = w }
return core
