-- Reading and writing the fields of one entity, event or task by name.
local core = require "worldd.core"
local native = require "worldd.native"
local values = require "worldd.values"

local C, w, fail = core.C, core.w, core.fail

local fields = {}

---A table that makes each entry when it is first asked for.
---@param make fun(key: string): any
---@return table<string, any>
local function memo(make)
    return setmetatable({}, {
        __index = function(made, key)
            if type(key) ~= "string" then
                fail(("a name must be a string, not %s"):format(tostring(key)))
            end
            made[key] = make(key)
            return made[key]
        end,
    })
end

---@type table<string, worldd.Field>
fields.readable = memo(function(path)
    return values.bind(path, C.WD_ACCESS_READ)
end)

---@type table<string, worldd.Field>
fields.writable = memo(function(path)
    return values.bind(path, C.WD_ACCESS_WRITE)
end)

local readable, writable = fields.readable, fields.writable

---False for the path of a field.
local components = memo(function(name)
    if name:find(".", 1, true) then
        return false
    end
    local own_name, names = native.describe(name)
    local component = { name = own_name }
    for i, field in ipairs(names) do
        component[i] = readable[own_name .. "." .. field]
    end
    component.writable = memo(function(field)
        return writable[own_name .. "." .. field]
    end)
    return component
end)

---The component's own spelling.
function fields.name(name)
    return components[name] and components[name].name or native.describe(name)
end

---@param read function wd_field_read or wd_field_published
function fields.get(read, e, path)
    core.check_id(e)
    local component = components[path]
    if not component then
        local field = readable[path]
        local at = read(w, e, field.term)
        if at == nil then
            return nil
        end
        return values.load(field, at)
    end
    local all = {}
    for i = 1, #component do
        local at = read(w, e, component[i].term)
        if at == nil then
            return nil
        end
        all[component[i].name] = values.load(component[i], at)
    end
    return all
end

---@param field worldd.Field
local function put(e, field, value)
    local at = C.wd_field_write(w, e, field.term)
    if at ~= nil then
        values.store(field, at, value)
    end
    return at ~= nil
end

local EVENT_KEYS = { _id = true, _type = true, _target = true, _name = true, _sequence = true }

function fields.set(e, path, value)
    core.check_id(e)
    local component = components[path]
    if not component then
        return put(e, writable[path], value)
    elseif type(value) ~= "table" then
        fail(("%s takes a table of its fields; for one, name it, as in \"Crop.growth\""):format(path))
    end
    local found = true
    for key, each in pairs(value) do
        if not EVENT_KEYS[key] then
            found = put(e, component.writable[key], each) and found
        end
    end
    return found
end

return fields
