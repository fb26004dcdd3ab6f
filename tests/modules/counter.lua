-- counter.c in Lua: adds 1 to each Count in every turn, and at tick At= commits the crime in Crime=.
local ffi = require "ffi"
local wd = require "worldd"

ffi.cdef "void abort(void);"

local crime, at, total = wd.config_text("Crime", ""), wd.config_integer("At", 0), wd.config_integer("Rows", 0)
local armed, first, kept = false, 0, {}

local function descend()
    return 1 + descend()
end

local function fail_deep(value)
    error(value) -- The line of the error.
end

local in_system = {
    error = function()
        fail_deep "boom"
    end,
    segfault = function()
        ffi.cast("int *", 8)[0] = 1
    end,
    abort = function()
        ffi.C.abort()
    end,
    exit = function()
        os.exit(0)
    end,
    loop = function()
        local n = 0
        while n >= 0 do
            n = (n + 1) % 7
        end
    end,
    overflow = descend,
    ["one-too-far"] = function(rows, value)
        value[rows.count + 1] = -1
    end,
    ["row-zero"] = function(_, value)
        kept[1] = value[0]
    end,
    ["run-off"] = function(_, value)
        for i = 1, math.huge do
            value[i] = -1
        end
    end,
    ["read-only"] = function(_, _, fixed)
        fixed[1] = 0
    end,
    ["too-large"] = function(rows, value)
        for i = 1, rows.count do
            value[i] = 2 ^ 31 - rows.count + i
        end
    end,
    fraction = function(_, value)
        value[1] = 0.5
    end,
    ["spawn-in-system"] = function()
        wd.spawn "Count"
    end,
}

local keep_row = wd.pass("keep_row", { wd.write "Extra.triple" }, function(_, triple)
    kept.row = triple[1]
end)

local in_turn = {
    fail = function()
        wd.fail("gave up at %d", wd.tick())
    end,
    ["bad-enum"] = function()
        wd.spawn { Label = { mood = "crass" } }
    end,
    -- By then the loop is compiled.
    ["long-text"] = function()
        local e = wd.spawn "Label"
        for i = 1, 5000 do
            wd.set(e, "Label.text", ("x"):rep(1 + math.floor(i / 5000) * 8)) -- The line of the mistake.
        end
    end,
    ["foreign-spawn"] = function()
        wd.spawn "counter"
    end,
    ["unknown-name"] = function()
        wd.get(first, "Count.valeu")
    end,
    swallowed = function()
        pcall(wd.spawn, "Lable")
    end,
    ["in-coroutine"] = function()
        coroutine.wrap(wd.spawn) "Lable"
    end,
    ["sql-in-turn"] = function()
        wd.sql "SELECT 1"
    end,
    ["kept-column"] = function()
        kept.column[1] = 0
    end,
    ["kept-row"] = function()
        wd.spawn "Extra"
        wd.run(keep_row)
        kept.row[1] = 0
    end,
    ["eat-memory"] = function()
        while true do
            kept[#kept + 1] = ("x"):rep(10000) .. #kept
        end
    end,
}

wd.each(wd.system("count", { wd.id, wd.write "Count.value", wd.read "Fixed.value" }, function(rows, id, value, fixed)
    kept.column = value
    for i = 1, rows.count do
        value[i] = value[i] + 1
        if armed and id[i] == first + total / 2 and in_system[crime] then
            in_system[crime](rows, value, fixed)
        end
    end
end))

local find_first = wd.pass("find_first", { wd.id, wd.with "Count" }, function(_, id)
    first = first > 0 and first or id[1]
end)

function wd.up()
    wd.run(find_first)
end

function wd.turn()
    armed = wd.tick() == at
    local tally = wd.get(wd.WORLD, "Tally")
    wd.set(wd.WORLD, "Tally", { turns = tally.turns + 1, drawn = tally.drawn + math.random(0, 999) })
    if armed then
        wd.spawn "Count"
        wd.despawn(first + 1)
        wd.add(first + 2, "Label")
    end
    if armed and in_turn[crime] then
        in_turn[crime]()
    end
end
