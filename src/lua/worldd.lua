---worldd for Lua: `local wd = require "worldd"`. A script's top level is its provision.
---worldd-lua(3) is the guide. Each function has the contract of its namesake in worldd.h.
local core = require "worldd.core"
local ffi = require "ffi"
local fields = require "worldd.fields"
local native = require "worldd.native"
local values = require "worldd.values"

local C, w, fail = core.C, core.w, core.fail
local check_id, check_name, check_number = core.check_id, core.check_name, core.check_number
local tonumber = tonumber

---@alias wd.Entity integer

---@class wd
---@field populate? fun() Once in a world's life, before the service first comes up.
---@field up? fun() Each time that the service comes up.
---@field turn? fun() Every tick, before the systems.
---@field gap? fun(count: integer) If events were dropped from its full inbox.
---@field down? fun() When it is stopped or reloaded.
---@field deinit? fun() Last, unless the process died.
local wd = {}

---Stands for the entity of a resource.
wd.WORLD = 0

---@return wd.Entity?
local function entity(id)
    id = tonumber(id)
    return id ~= 0 and id or nil
end

---@return string?
local function text(pointer)
    return pointer ~= nil and ffi.string(pointer) or nil
end

-- Systems

---@class wd.Term
---@class wd.System
---@class wd.Rows
---@field count integer
---@field dt number

---@param access integer
---@return fun(path: string): wd.Term
local function term(access)
    return function(path)
        return { access, tostring(path) }
    end
end

---Terms that give the body a column, such as wd.read "Soil.water".
wd.read, wd.write = term(C.WD_ACCESS_READ), term(C.WD_ACCESS_WRITE)
---Its column is nil in calls whose rows lack the component.
wd.optional = term(C.WD_ACCESS_OPTIONAL)
---@type wd.Term A column of the rows' entities.
wd.id = { C.WD_ACCESS_ID, "" }
---Terms that only filter, such as wd.without "Ripe".
wd.with, wd.without = term(C.WD_ACCESS_WITH), term(C.WD_ACCESS_WITHOUT)
wd.added, wd.changed = term(C.WD_ACCESS_ADDED), term(C.WD_ACCESS_CHANGED)

local function declare(name, row_local, terms, body)
    if type(name) ~= "string" or type(terms) ~= "table" or type(body) ~= "function" then
        fail("give a name, a table of terms and a function")
    end
    local parts = { body, ffi.new "wd_rows" }
    for i, given in ipairs(terms) do
        if type(given) ~= "table" then
            fail(("term %d is not like wd.read \"Crop.growth\""):format(i))
        end
        local access = given[1]
        parts[2 + i] = access == C.WD_ACCESS_ID and values.id_column()
            or access < C.WD_ACCESS_WITH and values.column(fields.readable[given[2]], access == C.WD_ACCESS_WRITE)
    end
    return native.declare(name, row_local, terms, parts)
end

---A row-local system. The body gets the rows, and a column for each term with a field. It may call
---nothing of wd that touches the world.
---@param name string
---@param terms wd.Term[]
---@param body fun(rows: wd.Rows, ...: any)
---@return wd.System
function wd.system(name, terms, body)
    return (declare(name, true, terms, body))
end

---The same, but it may do anything.
---@param name string
---@param terms wd.Term[]
---@param body fun(rows: wd.Rows, ...: any)
---@return wd.System
function wd.pass(name, terms, body)
    return (declare(name, false, terms, body))
end

---@type fun(system: wd.System) Runs it in every turn.
wd.each = native.each
---@type fun(system: wd.System) Runs it now.
wd.run = native.run
---@type fun(pass: wd.System): boolean Runs it within Budget=; true if it reached the end.
wd.resume = native.resume

---Counts an iteration of Budget=.
---@return boolean used_up
function wd.exhausted()
    return (C.wd_exhausted(w))
end

local float = ffi.new "float[1]"

---Rounds as an f32 field would.
---@param number number
---@return number
function wd.f32(number)
    float[0] = number
    return float[0]
end

---The unsigned value of what the library `bit` returned.
---@param number integer
---@return integer
function wd.u32(number)
    return tonumber(ffi.cast("uint32_t", bit.tobit(number))) --[[@as integer]]
end

-- Entities

---@alias wd.Components table<string, table<string, any>>

---Like pairs, but in the order of the keys, so that each run is the same.
---@generic K, V
---@param map table<K, V>
---@return fun(): K, V
function wd.sorted(map)
    local keys, at = {}, 0
    for key in pairs(map) do
        keys[#keys + 1] = key
    end
    table.sort(keys)
    return function()
        at = at + 1
        return keys[at], map[keys[at]]
    end
end

---@return string what, wd.Components? components
local function names_of(what, components)
    local names = type(what) == "table" and "" or check_name(what or components and "")
    components = type(what) == "table" and what or components
    for name in pairs(components or {}) do
        names = names .. " " .. fields.name(name)
    end
    return names, components
end

local function fill(e, components)
    for name, given in pairs(components or {}) do
        fields.set(e, name, given)
    end
end

---wd.spawn "wheat", wd.spawn("wheat", { Position = { x = 1 } }) or wd.spawn { Ripe = {} }
---@param what string|wd.Components
---@param components? wd.Components
---@return wd.Entity
function wd.spawn(what, components)
    local names, given = names_of(what, components)
    local e = tonumber(C.wd_spawn(w, check_name(names))) --[[@as integer]]
    fill(e, given)
    return e
end

---@param e wd.Entity
---@param what string|wd.Components
---@param components? wd.Components
---@return boolean alive
function wd.add(e, what, components)
    local names, given = names_of(what, components)
    local alive = C.wd_add(w, check_id(e), check_name(names))
    fill(e, given)
    return alive
end

---@param e wd.Entity
---@param what string
---@return boolean had_any
function wd.remove(e, what)
    return (C.wd_remove(w, check_id(e), check_name(what)))
end

---@param e wd.Entity
---@return boolean was_alive
function wd.despawn(e)
    return (C.wd_despawn(w, check_id(e)))
end

---@param e? wd.Entity
---@return boolean
function wd.alive(e)
    return e ~= nil and C.wd_alive(w, check_id(e))
end

---@param e wd.Entity
---@param what string
---@return boolean
function wd.has(e, what)
    return (C.wd_has(w, check_id(e), check_name(what)))
end

---@param what string
---@return integer
function wd.count(what)
    return tonumber(C.wd_count(w, check_name(what))) --[[@as integer]]
end

local read_draft, read_published = C.wd_field_read, C.wd_field_published

local function get(read, e, path)
    local value = fields.get(read, e, path)
    if type(value) ~= "table" or next(value) ~= nil then
        return value
    elseif read == read_published then
        fail(("wd.published reads fields, and %s has none"):format(path))
    end
    return C.wd_has(w, e, path) and value or nil
end

---The value of "Crop.growth", or a new table of the fields of "Crop"; nil if there is none.
---@param e wd.Entity
---@param path string
---@return any
function wd.get(e, path)
    return (get(read_draft, e, path))
end

---The same, as it was when the turn began.
---@param e wd.Entity
---@param path string
---@return any
function wd.published(e, path)
    return (get(read_published, e, path))
end

---Sets "Crop.growth" to a value, or the fields of "Crop" that a table has.
---@param e wd.Entity
---@param path string
---@param value any
---@return boolean found
function wd.set(e, path, value)
    return (fields.set(e, path, value))
end

-- Events

---An event's fields, and these.
---@class wd.Event
---@field _id wd.Entity
---@field _type string
---@field _target? wd.Entity
---@field _name? string A signal's.
---@field _sequence integer
---@field [string] any

local event_pointer, task_pointer = ffi.typeof "const wd_event *", ffi.typeof "const wd_task *"

---@return wd.Event
local function event_table(event)
    local type, id = ffi.string(event.type), tonumber(event.id)
    local made = fields.get(read_draft, id, type) or {}
    made._id, made._type, made._target, made._sequence = id, type, entity(event.target), tonumber(event.sequence)
    made._name = event.name[0] ~= 0 and ffi.string(event.name) or nil
    return made
end

---@type any
local c_event = ffi.new "wd_event"

---@param event wd.Event
local function event_struct(event)
    if type(event) ~= "table" or not event._id then
        fail("the first argument must be the event")
    end
    c_event.id, c_event.sequence = event._id, event._sequence
    return c_event
end

local handlers = {}

---@param type string
---@param handler fun(event: wd.Event)
function wd.on(type, handler)
    native.on(type)
    handlers[fields.name(type)] = assert(handler, "wd.on needs a function")
end

---@return wd.Entity?
local function with_fields(id, type, given)
    if given then
        fields.set(tonumber(id), type or "SqlDone", given)
    end
    return entity(id)
end

local function target_in(given)
    return (check_id(given and given._target or 0))
end

---wd.emit("Plant", { kind = "barley", _target = e })
---@param type string
---@param given? table
---@return wd.Entity? id
function wd.emit(type, given)
    return (with_fields(C.wd_emit(w, check_name(type), target_in(given)), type, given))
end

---wd.emit_to("east", "Shout", { text = "hello" })
---@param world string A world's name, or "all".
---@param type string
---@param given? table
---@return wd.Entity? id
function wd.emit_to(world, type, given)
    return (with_fields(C.wd_emit_to(w, check_name(world), check_name(type), target_in(given)), type, given))
end

---@param world string
---@param group wd.Entity|wd.Entity[]
function wd.send(world, group)
    group = type(group) == "table" and group or { group }
    local ids = ffi.new("wd_entity[?]", #group)
    for i, e in ipairs(group) do
        ids[i - 1] = check_id(e)
    end
    C.wd_send(w, check_name(world), ids, #group)
end

---@param world string
---@return boolean
function wd.backlog_full(world)
    return (C.wd_backlog_full(w, check_name(world)))
end

---@return string
function wd.world_name()
    return ffi.string(C.wd_world_name(w))
end

---@param type string
---@param e wd.Entity
---@param name string
---@param given? table
---@return wd.Entity? id
function wd.signal(type, e, name, given)
    return (with_fields(C.wd_signal(w, check_name(type), check_id(e), name or ""), type, given))
end

---@param type string
---@param after number Seconds of world time.
---@param every? number
---@param given? table
---@return wd.Entity? timer
function wd.timer(type, after, every, given)
    return (with_fields(C.wd_timer(w, check_name(type), target_in(given), check_number(after), check_number(every or 0)), type, given))
end

---@param id wd.Entity A timer or task.
---@return boolean was_running
function wd.cancel(id)
    return (C.wd_cancel(w, check_id(id)))
end

local c_value = ffi.new "wd_value"

---@param event wd.Event
---@param value? number|string|boolean
function wd.reply(event, value)
    C.wd_reply_value(w, event_struct(event), values.to_sql(c_value, value))
end

---@param event wd.Event
---@param why string
function wd.refuse(event, why)
    C.wd_refuse(w, event_struct(event), "%s", tostring(why))
end

---@param action "start"|"stop"|"restart"|"reload"
---@param unit string
function wd.request(action, unit)
    C.wd_request(w, check_name(action), check_name(unit))
end

---Ends a batch run after this tick, or pauses any other.
function wd.end_run()
    C.wd_end_run(w)
end

-- Tasks

---@class wd.Task
---@field id wd.Entity
---@field owner? wd.Entity
---@field fired? integer The first of its waits that is over.
---@field timed_out boolean

local steps = {}

local function refuse_in_job()
    if core.in_job then
        fail("that is for a task's step; a coroutine waits with async.sleep and async.await")
    end
end

local Task = {
    __newindex = function(_, key)
        fail(("a task's table is not saved; keep %s with wd.set(task.id, ...)"):format(tostring(key)))
    end,
}

---A step returns the name of the next, to go on when the first wait is over; wd.all(name), when all
---are; or nothing, to end.
---@param name string Such as "Farm.sow".
---@param step fun(task: wd.Task): string?, boolean?
function wd.step(name, step)
    native.step(name)
    steps[#steps + 1] = assert(step, "wd.step needs a function")
end

---@param step string
---@return string, boolean
function wd.all(step)
    return step, true
end

---Ends the task as failed, with a dead letter. The turn goes on.
---@param why string
function wd.error(why)
    C.wd_error(w, "%s", tostring(why))
end

---@param step string
---@param owner? wd.Entity
---@return wd.Entity? task
function wd.start(step, owner)
    return (entity(C.wd_start(w, check_name(step), check_id(owner or 0))))
end

---@param step string
---@param owner wd.Entity
---@return wd.Entity? task
function wd.ensure(step, owner)
    return (entity(C.wd_ensure(w, check_name(step), check_id(owner))))
end

---@param seconds number
function wd.sleep(seconds)
    refuse_in_job()
    C.wd_sleep(w, check_number(seconds))
end

---@param seconds number
function wd.timeout(seconds)
    refuse_in_job()
    C.wd_timeout(w, check_number(seconds))
end

---@param type string
---@param target? wd.Entity
---@return integer wait From 1.
function wd.await_event(type, target)
    refuse_in_job()
    return C.wd_await_event(w, check_name(type), check_id(target or 0)) + 1
end

---@param type string
---@param e wd.Entity
---@param name? string
---@return integer wait
function wd.await_signal(type, e, name)
    refuse_in_job()
    return C.wd_await_signal(w, check_name(type), check_id(e), name or "") + 1
end

---@param task? wd.Entity
---@return integer wait
function wd.await_task(task)
    refuse_in_job()
    return C.wd_await_task(w, check_id(task or 0)) + 1
end

---@param batch wd.Entity
---@return integer wait
function wd.await_sql(batch)
    refuse_in_job()
    return C.wd_await_sql(w, check_id(batch)) + 1
end

---@param wait integer
---@return wd.Event?
function wd.awaited(wait)
    local event = C.wd_awaited(w, wait - 1)
    return event ~= nil and event_table(event) or nil
end

-- Lookups

local room = 64
local found = ffi.new("wd_entity[?]", room)

---@param search fun(...): any Takes an array, its size and the arguments, and returns a count.
---@return wd.Entity[]
local function gather(search, ...)
    local count = tonumber(search(found, room, ...))
    while count > room do
        room = count * 2
        found = ffi.new("wd_entity[?]", room)
        count = tonumber(search(found, room, ...))
    end
    local list = {}
    for i = 1, count do
        list[i] = tonumber(found[i - 1])
    end
    return list
end

local function find(array, size, field, value)
    return (C.wd_field_find(w, field.term, values.to_sql(c_value, value), array, size))
end

---@param path string A field with `index`.
---@param value any
---@return wd.Entity[]
function wd.find(path, value)
    local field = fields.readable[path]
    -- wd_find takes all 64 bits as a signed number.
    local key = field.type == "u64" and ffi.istype("uint64_t", value) and ffi.cast("int64_t", value) or value
    return (gather(find, field, key))
end

---@param component string
function wd.watch(component)
    C.wd_watch(w, check_name(component))
end

local function removed(array, size, component)
    return (C.wd_removed(w, check_name(component), array, size))
end

---@param component string
---@return wd.Entity[]
function wd.removed(component)
    return (gather(removed, component))
end

---@class wd.Space
---@field package grid any
local Space = {}
Space.__index = Space

---@param x string Such as "Position.x".
---@param y string
---@param cell number
---@param with? string
---@return wd.Space
function wd.space(x, y, cell, with)
    return setmetatable({ grid = C.wd_space_new(w, check_name(x), check_name(y), check_number(cell), with) }, Space)
end

local function in_radius(array, size, grid, x, y, radius)
    return (C.wd_in_radius(w, grid, check_number(x), check_number(y), check_number(radius), array, size))
end

local function in_box(array, size, grid, x0, y0, x1, y1)
    return (C.wd_in_box(w, grid, check_number(x0), check_number(y0), check_number(x1), check_number(y1), array, size))
end

local function on_segment(array, size, grid, x0, y0, x1, y1, radius)
    return (C.wd_on_segment(w, grid, check_number(x0), check_number(y0), check_number(x1), check_number(y1), check_number(radius), array, size))
end

local function nearest(array, size, grid, x, y, radius, most)
    local count = tonumber(C.wd_nearest(w, grid, check_number(x), check_number(y), check_number(radius), array, math.min(most, size)))
    return count == size and most > size and size + 1 or count
end

---@param x number
---@param y number
---@param radius number
---@return wd.Entity[]
function Space:in_radius(x, y, radius)
    return (gather(in_radius, self.grid, x, y, radius))
end

---@param x0 number
---@param y0 number
---@param x1 number
---@param y1 number
---@return wd.Entity[]
function Space:in_box(x0, y0, x1, y1)
    return (gather(in_box, self.grid, x0, y0, x1, y1))
end

---@param x0 number
---@param y0 number
---@param x1 number
---@param y1 number
---@param radius number
---@return wd.Entity[]
function Space:on_segment(x0, y0, x1, y1, radius)
    return (gather(on_segment, self.grid, x0, y0, x1, y1, radius))
end

---@param x number
---@param y number
---@param radius? number
---@param most? integer Default: 1.
---@return wd.Entity[]
function Space:nearest(x, y, radius, most)
    return (gather(nearest, self.grid, x, y, radius or math.huge, math.max(most or 1, 0)))
end

---@param x number
---@param y number
---@param radius number
---@param accept fun(e: wd.Entity): any
---@return wd.Entity?
function Space:nearest_where(x, y, radius, accept)
    return (entity(native.nearest_where(self.grid, x, y, radius, accept)))
end

-- Time

---@return integer
function wd.tick()
    return tonumber(C.wd_tick(w)) --[[@as integer]]
end

---@return number seconds
function wd.time()
    return (C.wd_time(w))
end

---@return number seconds
function wd.dt()
    return (C.wd_dt(w))
end

-- Settings and assets

---@return string
function wd.name()
    return ffi.string(C.wd_name(w))
end

---@param key string
---@param fallback? string
---@return string
function wd.config_text(key, fallback)
    return text(C.wd_config_text(w, check_name(key), nil)) or fallback --[[@as string]]
end

---@param read function
---@param convert fun(value: any): any
local function setting(read, convert)
    return function(key, fallback)
        if wd.config_text(key, "") == "" then
            return fallback
        end
        return (convert(read(w, check_name(key), fallback or 0)))
    end
end

local function unchanged(value)
    return value
end

---@type fun(key: string, fallback?: number): number
wd.config_number = setting(C.wd_config_number, unchanged)
---@type fun(key: string, fallback?: integer): integer
wd.config_integer = setting(C.wd_config_integer, values.integer)
---@type fun(key: string, fallback?: boolean): boolean
wd.config_bool = setting(C.wd_config_bool, unchanged)
---@type fun(key: string, fallback?: number): number
wd.config_seconds = setting(C.wd_config_seconds, unchanged)

---@param key string
---@param why string
function wd.config_reject(key, why)
    C.wd_config_reject(w, check_name(key), tostring(why))
end

---@param name string
---@return string bytes
function wd.asset(name)
    local file = C.wd_asset(w, check_name(name))
    return ffi.string(file.data, file.size)
end

---@return string[] names
function wd.assets()
    local names = {}
    while C.wd_asset_at(w, #names) ~= nil do
        names[#names + 1] = ffi.string(C.wd_asset_at(w, #names).name)
    end
    return names
end

---@class wd.Line
---@field origin string
---@field section string
---@field name string
---@field key? string
---@field value? string
---@field package line any

---@param asset string
---@return wd.Line[]
function wd.lines(asset)
    local lines, line = {}, C.wd_lines(w, C.wd_asset(w, check_name(asset)))
    while line.origin ~= nil do
        lines[#lines + 1] = { origin = text(line.origin), section = text(line.section), name = text(line.name),
            key = text(line.key), value = text(line.value), line = line }
        line = line + 1
    end
    return lines
end

---@param line wd.Line
---@param why string
function wd.reject(line, why)
    C.wd_reject(w, line.line, "%s", tostring(why))
end

---@param read function
---@return fun(line: wd.Line, part?: string): any
local function line_value(read)
    return function(line, part)
        return (read(w, line.line, part or line.value or ""))
    end
end

---These read the line's value, or a part of it.
wd.as_number, wd.as_bool, wd.as_seconds = line_value(C.wd_as_number), line_value(C.wd_as_bool), line_value(C.wd_as_seconds)

---@param line wd.Line
---@param least integer
---@param most integer
---@param part? string
---@return integer
function wd.as_integer(line, least, most, part)
    return (values.integer(C.wd_as_integer(w, line.line, part or line.value or "", least, most)))
end

---@param line wd.Line
---@param names string[]
---@param part? string
---@return string name
function wd.as_choice(line, names, part)
    local list = ffi.new("const char *[?]", #names + 1)
    for i, name in ipairs(names) do
        list[i - 1] = name
    end
    return names[tonumber(C.wd_as_choice(w, line.line, part or line.value or "", list)) + 1]
end

---@param line wd.Line
---@param separators string
---@param part? string
---@return string[]
function wd.as_list(line, separators, part)
    local parts, list = {}, C.wd_as_list(w, line.line, part or line.value or "", separators)
    while list[#parts] ~= nil do
        parts[#parts + 1] = ffi.string(list[#parts])
    end
    return parts
end

-- Logging and failing

---@param write function
---@return fun(format: any, ...: any)
local function formatted(write)
    return function(format, ...)
        write(w, "%s", select("#", ...) > 0 and format:format(...) or tostring(format))
    end
end

---These take a string, or what string.format does.
wd.log, wd.warn = formatted(C.wd_log), formatted(C.wd_warn)
wd.fail, wd.critical = formatted(C.wd_fail), formatted(C.wd_critical)

---@return boolean
function wd.cancelled()
    return (C.wd_cancelled(w))
end

-- SQL

---@class wd.Result
---@field error? string
---@field changes integer
---@field rowid integer
---@field rows table[] Each has its values by column name and by number.

---@type fun(bytes: string): any
wd.blob = values.blob

---@param number integer
---@param statements string
function wd.migrate(number, statements)
    C.wd_migrate(w, check_number(number), (assert(statements, "wd.migrate needs a number and SQL")))
end

---@param sql string
---@return table[] rows
function wd.sql(sql, ...)
    return (values.rows(C.wd_sql_values(w, values.statement(sql, ...))))
end

---@param type? string The event of its outcome.
---@param given? table That event's fields.
---@return wd.Entity id
function wd.batch(type, given)
    return with_fields(C.wd_batch(w, type, target_in(given)), type, given) --[[@as integer]]
end

---@param sql string
function wd.queue(sql, ...)
    C.wd_queue_values(w, values.statement(sql, ...))
end

---@param type? string
---@param given? table
---@param sql string
---@return wd.Entity id
function wd.query(type, given, sql, ...)
    local id = C.wd_query_values(w, type, target_in(given), values.statement(sql, ...))
    return with_fields(id, type, given) --[[@as integer]]
end

---@param event wd.Event
---@return wd.Result
function wd.outcome(event)
    local result = C.wd_outcome(w, event and event_struct(event))
    return { error = text(result.error), changes = tonumber(result.changes), rowid = values.integer(result.rowid),
        rows = values.rows(result.table) }
end

-- From C

local HOOKS = { "populate", "up", "turn", "gap", "down", "deinit" }
local hooks, api = {}, {}
for name, value in pairs(wd) do
    api[name] = value
end

native.connect(function(name)
    if core[name] then
        core[name]()
    end
    if hooks[name] then
        hooks[name]()
    end
end, function(pointer)
    local event = event_table(ffi.cast(event_pointer, pointer))
    handlers[event._type](event)
end, function(index, pointer)
    local task = ffi.cast(task_pointer, pointer) --[[@as any]]
    local step, all = steps[index](setmetatable({ id = tonumber(task.id), owner = entity(task.owner),
        fired = task.fired >= 0 and task.fired + 1 or nil, timed_out = task.timed_out }, Task))
    if step ~= nil and type(step) ~= "string" then
        fail("a step returns the name of the next, or nothing")
    end
    return step, all
end, function(count)
    hooks.gap(count)
end, function()
    core.provisioned = true
    for name, value in pairs(api) do
        if wd[name] ~= value then
            fail(("the script has replaced wd.%s; the hooks are %s"):format(name, table.concat(HOOKS, ", ")))
        end
    end
end)

return setmetatable(wd, {
    __index = function(_, name)
        return hooks[name] or fail(("there is no wd.%s; see worldd-lua(3)"):format(tostring(name)))
    end,
    __newindex = function(_, name, hook)
        if not (" " .. table.concat(HOOKS, " ") .. " "):find(" " .. tostring(name) .. " ", 1, true) then
            fail(("wd.%s is no hook; they are %s"):format(tostring(name), table.concat(HOOKS, ", ")))
        elseif core.provisioned and not hooks[name] then
            fail(("define wd.%s at the script's top level"):format(name))
        end
        hooks[name] = hook
        native.use_hook(name)
    end,
})
