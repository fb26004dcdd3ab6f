-- Fields and SQL values as Lua sees them. The common cases are checked here, where they compile to
-- a comparison. All else goes through the schema's own parser, which accepts it or says why not.
local core = require "worldd.core"
local ffi = require "ffi"
local native = require "worldd.native"

local C, w, fail = core.C, core.w, core.fail
local cast, tonumber, type, floor = ffi.cast, tonumber, type, math.floor

local values = {}

---@class worldd.Field
---@field name string
---@field component string
---@field type string
---@field c_type string
---@field length integer Of an array, or 0.
---@field size integer Of one element.
---@field names table<integer, string> An enum's.
---@field term any
---@field pointer any The C type of a pointer to an element.
---@field load fun(at: any, i: integer): any
---@field store fun(at: any, i: integer, value: any)

local EXACT, F32_MAX = 2 ^ 53, 0x1.fffffep127

---An integer stays a 64-bit cdata only if no number can hold it.
function values.integer(value)
    local number = tonumber(value)
    return number < EXACT and number > -EXACT and number or value
end

---@param field worldd.Field
local function parse(field, at, i, value)
    local text = type(value) == "number" and ("%.17g"):format(value) or tostring(value)
    if type(value) == "cdata" then
        text = text:gsub("U?LL$", "")
    elseif value == nil or type(value) == "table" or type(value) == "function" or text:find("%z") then
        fail(("%s.%s is %s, and cannot hold %s"):format(field.component, field.name, field.type,
            type(value) == "string" and "a zero byte" or value == nil and "nil" or "a " .. type(value)))
    end
    C.wd_script_parse(w, field.term, text, at + i)
end

local function load_plain(at, i)
    return at[i]
end

local function load_wide(at, i)
    return values.integer(at[i])
end

local function load_text(at, i)
    return ffi.string(at[i])
end

---@param field worldd.Field
---@param least number
---@param most number
---@param whole boolean
local function store_within(field, least, most, whole)
    return function(at, i, value)
        if type(value) == "number" and value >= least and value <= most and (not whole or floor(value) == value) then
            at[i] = value
        else
            parse(field, at, i, value)
        end
    end
end

---@param field worldd.Field
local function make_integer(field)
    local bits, signed = field.type == "entity" and 53 or field.size * 8, field.type:sub(1, 1) == "i"
    local most = math.min(2 ^ (signed and bits - 1 or bits), EXACT) - 1
    local least = signed and -most - 1 or 0
    if bits > 32 then
        return load_wide, store_within(field, least, most, true)
    end
    return load_plain, function(at, i, value)
        at[i] = type(value) == "number" and value or 0
        if at[i] ~= value then
            parse(field, at, i, value)
        end
    end
end

---@param field worldd.Field
local function make_enum(field)
    local names, numbers = field.names, {}
    for number, name in pairs(names) do
        numbers[name] = number
    end
    return function(at, i)
        return names[at[i]]
    end, function(at, i, value)
        local number = numbers[value]
        if number then
            at[i] = number
        else
            parse(field, at, i, value)
        end
    end
end

---@param field worldd.Field
local function make_access(field)
    if field.type == "enum" then
        return make_enum(field)
    elseif field.type == "string" then
        return load_text, function(at, i, value)
            parse(field, at, i, value)
        end
    elseif field.type ~= "bool" and field.type:sub(1, 1) ~= "f" then
        return make_integer(field)
    end
    if field.type == "f32" then
        return load_plain, store_within(field, -F32_MAX, F32_MAX, false)
    end
    local wanted = field.type == "bool" and "boolean" or "number"
    return load_plain, function(at, i, value)
        if type(value) == wanted then
            at[i] = value
        else
            parse(field, at, i, value)
        end
    end
end

---@param path string Such as "Crop.growth".
---@param access integer
---@return worldd.Field
function values.bind(path, access)
    local field = native.bind(path, access)
    field.term = cast("const wd_term *", field.term)
    field.pointer = ffi.typeof(field.type == "string" and ("char (*)[%d]"):format(field.size) or field.c_type .. " *")
    field.load, field.store = make_access(field)
    return field
end

---The whole value; an array becomes a new table.
---@param field worldd.Field
function values.load(field, at)
    at = cast(field.pointer, at)
    if field.length == 0 then
        return field.load(at, 0)
    end
    local list = {}
    for i = 1, field.length do
        list[i] = field.load(at, i - 1)
    end
    return list
end

---@param field worldd.Field
function values.store(field, at, value)
    at = cast(field.pointer, at)
    if field.length == 0 then
        return field.store(at, 0, value)
    elseif type(value) ~= "table" or #value ~= field.length then
        fail(("%s.%s takes a table of %d values"):format(field.component, field.name, field.length))
    end
    for i = 1, field.length do
        field.store(at, i - 1, value[i])
    end
end

local function refuse_index(name, count, i)
    if count == 0 then
        fail(("%s is used outside the call that it was given to"):format(name))
    end
    fail(("%s has no [%s]; it goes from 1 to %d"):format(name, tostring(i), count))
end

local tobit = bit.tobit

local function next_row(array, i)
    if i < #array then
        return i + 1, array[i + 1]
    end
end

local function check_column(self, i, name)
    local row = tobit(i)
    if row ~= i or row < 1 or row > self._count then
        refuse_index(name, self._count, i)
    end
    return row - 1
end

local function check_row(self, i, name)
    if self._column_call[0] ~= self._call then
        refuse_index(name, 0)
    end
    return check_column(self, i, name)
end

---@param name string For errors.
---@param store? function Without it, the array is read-only.
---@return any type
local function array_type(name, pointer, load, store, check)
    local layout = "struct { $ const _at; const int32_t _count; const uint32_t _call, *const _column_call; }"
    return ffi.metatype(ffi.typeof(layout, pointer), {
        __len = function(self)
            return self._count
        end,
        __ipairs = function(self)
            return next_row, self, 0
        end,
        __index = function(self, i)
            return load(self._at, check(self, i, name))
        end,
        __newindex = store and function(self, i, value)
            store(self._at, check(self, i, name), value)
        end or function()
            fail(("%s is read-only here; name it with wd.write"):format(name))
        end,
    })
end

---An empty column, which natives.c points at the rows of each call.
---@param field worldd.Field
---@param writable boolean
function values.column(field, writable)
    local name, length = field.component .. "." .. field.name, field.length
    local store = writable and field.store or nil
    if length == 0 then
        return array_type(name, field.pointer, field.load, store, check_column)()
    end
    local row_type = array_type(name, field.pointer, field.load, store, check_row)
    local column, call
    column = array_type(name, field.pointer, function(at, row)
        return row_type(at + row * length, length, column._call, call)
    end, store and function(at, row, value)
        values.store(field, at + row * length, value)
    end, check_column)()
    call = cast("const uint32_t *", cast("const char *", column) + ffi.offsetof(column, "_call"))
    return column
end

function values.id_column()
    return array_type("wd.id", ffi.typeof("wd_entity *"), function(at, i)
        return tonumber(at[i])
    end, nil, check_column)()
end

local Blob = {}

function values.blob(bytes)
    return setmetatable({ bytes }, Blob)
end

---Fills a wd_value, which points into `value`.
function values.to_sql(out, value)
    local kind = type(value)
    if kind == "string" or getmetatable(value) == Blob then
        local text = kind == "string" and value or value[1]
        out.type, out.text, out.size = kind == "string" and C.WD_TEXT or C.WD_BLOB, text, #text
    elseif kind == "number" and not (floor(value) == value and value <= EXACT and value >= -EXACT) then
        out.type, out.real = C.WD_REAL, value
    elseif kind == "cdata" and not (ffi.istype("int64_t", value) or ffi.istype("uint64_t", value) and value < 2 ^ 63) then
        fail(("%s cannot be sent; SQL's integers are signed, and have 64 bits"):format(tostring(value)))
    elseif kind == "number" or kind == "cdata" or kind == "boolean" then
        out.type, out.integer = C.WD_INTEGER, value
    elseif kind == "nil" then
        out.type = C.WD_NULL
    else
        fail(("a %s cannot be sent; give a number, a string, a boolean or nil"):format(kind))
    end
    return out
end

---The count and the array that worldd.h's SQL functions take.
function values.statement(...)
    local count, given = select("#", ...), { ... }
    local array = ffi.new("wd_value[?]", count)
    for i = 1, count do
        values.to_sql(array[i - 1], given[i])
    end
    return count, array
end

local function from_sql(cell)
    if cell.type == C.WD_INTEGER then
        return values.integer(cell.integer)
    elseif cell.type == C.WD_REAL then
        return cell.real
    end
    return cell.type ~= C.WD_NULL and ffi.string(cell.text, cell.size) or nil
end

---@return table[] rows Each has its values by column name and by number.
function values.rows(result)
    local rows, columns = {}, tonumber(result.columns)
    for row = 0, tonumber(result.rows) - 1 do
        local made = {}
        for column = 0, columns - 1 do
            local value = from_sql(result.cells[row * columns + column])
            made[column + 1], made[ffi.string(result.names[column])] = value, value
        end
        rows[row + 1] = made
    end
    return rows
end

return values
