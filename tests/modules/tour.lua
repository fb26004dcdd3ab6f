-- Goes through the Lua API. `svcctl emit Do op=NAME` runs one part in a coroutine, which ends by
-- writing its name into Notes.text. Whatever is not as expected is an error.
local async = require "worldd.async"
local wd = require "worldd"

local function same(got, expected)
    if type(expected) == "table" then
        for key in pairs(got) do
            same(expected[key] ~= nil, true)
        end
        for key, value in pairs(expected) do
            same(got[key], value)
        end
    elseif got ~= expected then
        error(("got %s, not %s"):format(tostring(got), tostring(expected)), 0)
    end
end

local parts, heard = {}, {}

function parts.fields()
    local e = wd.spawn("counter", { Label = { text = "é", mood = "CROSS" }, Extra = { triple = { 1, -2, 3 } } })
    same(wd.get(e, "Label"), { text = "é", mood = "cross" })
    same(wd.get(e, "extra"), { wide = 2, small = 3, triple = { 1, -2, 3 } })
    same({ wd.get(e, "Mark") or "none", wd.published(e, "Count") or "none" }, { "none", "none" })
    same({ wd.add(e, { Mark = {} }), wd.has(e, "Mark Count"), wd.count "Mark" }, { true, true, 1 })
    same(wd.get(e, "Mark"), {})
    wd.set(wd.WORLD, "Tally", { turns = 2 ^ 53 - 1, drawn = 0xffffffffffffffffULL })
    same(wd.get(wd.WORLD, "Tally.turns"), 2 ^ 53 - 1)
    same(tostring(wd.get(wd.WORLD, "Tally.drawn")), "18446744073709551615ULL")
    same({ wd.remove(e, "Mark"), wd.despawn(e), wd.alive(e), wd.set(e, "Count.value", 1) }, { true, true, false, false })
end

local columns = wd.pass("columns", { wd.write "Extra.triple", wd.write "Label.mood", wd.write "Label.text",
    wd.optional "Count.value", wd.read "Notes.sum", wd.without "Mark" }, function(rows, triple, mood, text, count, sum)
    for i = 1, #mood do
        triple[i][2] = triple[i][1] + sum[1] + (count and count[i] or 100)
        mood[i], text[i] = mood[i] == "calm" and "cross" or "calm", text[i] .. rows.count
    end
end)

function parts.columns()
    local with, without = wd.spawn "counter Extra Label", wd.spawn "Extra Label"
    wd.set(wd.WORLD, "Notes.sum", 10)
    same(wd.resume(columns), true)
    same({ wd.get(with, "Extra.triple"), wd.get(without, "Extra.triple") }, { { 0, 11, 0 }, { 0, 110, 0 } })
    same(wd.get(with, "Label"), { mood = "cross", text = "1" })
end

local space = wd.space("Spot.x", "Spot.y", 4)
wd.watch "Spot"

function parts.lookups()
    local spots = {}
    for i = 1, 200 do
        spots[i] = wd.spawn { Spot = { x = i, team = i % 2, name = "n" .. i } }
    end
    same({ #wd.find("Spot.team", 1), #space:in_box(0, 0, 150, 0), #space:nearest(0, 0, nil, 190) }, { 100, 150, 190 })
    same(wd.find("Spot.name", "n7"), { spots[7] })
    same(space:in_radius(5, 0, 1), { spots[4], spots[5], spots[6] })
    same(space:on_segment(9.1, 0, 7.9, 0, 0.01), { spots[9], spots[8] })
    same(space:nearest_where(50.2, 0, 9, function(e)
        return wd.get(e, "Spot.team") == 1
    end), spots[51])
    async.sleep(0)
    wd.despawn(spots[3])
    async.sleep(0)
    same(wd.removed "Spot", { spots[3] })
end

wd.on("Ping", function(ping)
    heard[#heard + 1] = ping.n
    wd.reply(ping, ping.text .. (ping._target or ""))
end)

function parts.events()
    local e = wd.spawn "Spot"
    wd.emit("Ping", { n = 1 })
    local timer = assert(wd.timer("Ping", 2, 1, { n = 2, _target = e }))
    async.sleep(3.5)
    same({ wd.cancel(timer), heard }, { true, { 1, 2, 2 } })
    async.spawn(function()
        async.sleep(1)
        wd.signal("Poke", e, "left", { n = 7 })
        wd.emit("Bell", { n = 8, _target = e })
    end)
    local poke, bell = async.join(async.signal("Poke", e, "left"), async.event("Bell", e))
    same({ poke.n, poke._name, bell.n, bell._target, bell._type }, { 7, "left", 8, e, "Bell" })
end

wd.step("Job.first", function(task)
    wd.set(task.id, "Job.n", wd.await_event "Bell")
    wd.timeout(1)
    return wd.all "second"
end)

wd.step("Job.second", function(task)
    wd.set(task.owner, "Spot.team", task.timed_out and not wd.awaited(1) and wd.get(task.id, "Job.n") or -1)
end)

function parts.tasks()
    local e = wd.spawn "Spot"
    same(wd.ensure("Job.first", e), wd.ensure("Job.first", e))
    async.sleep(2)
    same(wd.get(e, "Spot.team"), 1)
end

function parts.jobs()
    local function after(seconds, ...)
        async.sleep(seconds)
        return ...
    end
    local began, owner = wd.time(), wd.spawn "Spot"
    same({ async.join(async.spawn(after, 1, "a"), async.time(2), async.spawn(after, 0, "c")) }, { "a", true, "c" })
    same(wd.time() - began, 2)
    local slow, owned = async.spawn(after, 9), async.spawn_on(owner, after, 9)
    same({ async.race(slow, async.time(5), async.spawn(after, 1, "quick")) }, { 3, "quick" })
    same({ async.race(slow, async.event "Bell", async.time(0.5)) }, { 3, true })
    same({ async.await(async.spawn(after, 0, 1, 2)) }, { 1, 2 })
    same({ async.cancel(slow), async.cancel(slow), select(2, async.await(slow)) }, { true, false, "cancelled" })
    local quitter
    quitter = async.spawn(function()
        async.cancel(quitter)
        async.sleep(0)
        error "it went on"
    end)
    wd.despawn(owner)
    same(select(2, async.await(owned)), "cancelled")
end

wd.migrate(1, "CREATE TABLE t (n INTEGER UNIQUE, more)")
same(wd.sql("SELECT ? a, ? b, ? c, typeof(?) d", 1, 0.5, nil, wd.blob "\0"),
    { { 1, 0.5, nil, "blob", a = 1, b = 0.5, d = "blob" } })

function parts.sql()
    local done = async.await(async.batch(function()
        wd.queue("INSERT INTO t VALUES (?, ?)", 1, "a\0b")
        wd.queue("INSERT INTO t VALUES (?, ?)", 2, true)
    end))
    same({ done.changes, done.rowid }, { 2, 2 })
    same(async.await(async.batch("INSERT INTO t VALUES (?, 0)", 1)).error, "UNIQUE constraint failed: t.n")
    local queries, tick = {}, wd.tick()
    for i = 1, 6 do
        queries[i] = async.query("SELECT more, n + ? sum FROM t ORDER BY n", i)
    end
    for i, result in ipairs { async.join(unpack(queries)) } do
        same({ result.rows[1].more, result.rows[2].sum }, { "a\0b", 2 + i })
    end
    same(wd.tick(), tick + 1)
end

local line = wd.lines(wd.assets()[1])[2]
local settings = { wd.config_number("A", 1), wd.config_bool("B", true), wd.config_seconds "C", wd.config_text("D", "d"),
    wd.as_list(line, ","), wd.as_integer(line, 0, 9, "7"), wd.as_choice(line, { "x", "Key" }, line.key), require "lib.more" }

function parts.settings()
    same(settings, { 1, false, 90, "d", { "1", "two" }, 7, "Key", "more" })
    same({ wd.name(), line.origin, line.name, #wd.asset "a.conf" }, { "tour.service", "a.conf:2", "b", 17 })
    local keys = ""
    for key, value in wd.sorted { b = 1, c = 2, a = 3 } do
        keys = keys .. key .. value
    end
    same(keys, "a3b1c2")
end

function parts.forever()
    async.sleep(1e9)
end

function parts.poison()
    error "at once"
end

function parts.wrong()
    async.sleep(0)
    same(1, 2) -- The line in the coroutine.
end

wd.on("Do", function(order)
    async.spawn(function()
        parts[order.op]()
        wd.set(wd.WORLD, "Notes.text", order.op)
    end)
end)

async.spawn(function()
    wd.set(wd.WORLD, "Notes.pings", wd.get(wd.WORLD, "Notes.pings") + 1)
end)
