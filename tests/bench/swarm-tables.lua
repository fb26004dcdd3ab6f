-- The swarm as a plain LuaJIT program would run it: one table for each entity, one loop for each
-- system. It is spared rounding to f32, so only its seeds are exact.
--
--   luajit swarm-tables.lua ENTITIES STEPS
local band, bxor, lshift, rshift, arshift = bit.band, bit.bxor, bit.lshift, bit.rshift, bit.arshift
local max = math.max

local DT = 0.016
local count, steps = tonumber(arg[1]), tonumber(arg[2])

local all = {}
for n = 0, count - 1 do
    all[n + 1] = { x = n % 4096, y = math.floor(n / 4096), speed_x = 1, speed_y = 1, hp = 50, max = 100,
        attack = n % 7, defence = n % 5, food = n % 100, rest = n % 77, seed = n + 1, timer = n % 60 * DT, cell = 0 }
end

local function step()
    for i = 1, #all do
        local e = all[i]
        local next = bxor(e.seed, lshift(e.seed, 13))
        next = bxor(next, rshift(next, 17))
        e.seed = bxor(next, lshift(next, 5))
        e.timer = (e.timer <= 0 and 1 or e.timer) - DT
    end
    for i = 1, #all do
        local e = all[i]
        if e.timer <= 0 then
            e.speed_x = band(e.seed, 255) / 128 - 1
            e.speed_y = band(rshift(e.seed, 8), 255) / 128 - 1
        end
    end
    for i = 1, #all do
        local e = all[i]
        e.x, e.y = e.x + e.speed_x * DT, e.y + e.speed_y * DT
    end
    for i = 1, #all do
        local e = all[i]
        e.cell = arshift(e.x, 4) + lshift(arshift(e.y, 4), 8)
    end
    for i = 1, #all do
        local e = all[i]
        local food, rest = e.food - DT, e.rest - DT / 2
        e.food, e.rest = food < 0 and 100 or food, rest < 0 and 100 or rest
    end
    for i = 1, #all do
        local e = all[i]
        e.hp = e.hp - max(e.attack - e.defence, 0)
    end
    for i = 1, #all do
        local e = all[i]
        local healed = e.hp + (e.food > 50 and 1 or 0)
        e.hp = (healed <= 0 or healed > e.max) and e.max or healed
    end
end

collectgarbage()
step()
local started = os.clock()
for _ = 1, steps do
    step()
end
print(('{"step_us": %.1f}'):format((os.clock() - started) * 1e6 / steps))
