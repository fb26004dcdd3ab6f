-- The swarm of swarm.c, in Lua: worldd --set swarm.Module=swarm.lua
local wd = require "worldd"

local read, write, f32, u32 = wd.read, wd.write, wd.f32, wd.u32
local band, bxor, lshift, rshift, arshift = bit.band, bit.bxor, bit.lshift, bit.rshift, bit.arshift
local max = math.max

-- Lua's numbers are doubles, so it takes wd.f32 to round where C does.
local DT = f32(0.016)
local count = wd.config_integer("Count", 131072)

local function system(name, terms, body)
    wd.each(wd.system(name, terms, body))
end

system("think", { write "Brain.seed", write "Brain.timer" }, function(rows, seed, timer)
    for i = 1, rows.count do
        local next, left = seed[i], timer[i]
        next = bxor(next, lshift(next, 13))
        next = bxor(next, rshift(next, 17))
        seed[i] = u32(bxor(next, lshift(next, 5)))
        timer[i] = (left <= 0 and 1 or left) - DT
    end
end)

system("steer", { write "Velocity.x", write "Velocity.y", read "Brain.seed", read "Brain.timer" },
    function(rows, x, y, seed, timer)
        for i = 1, rows.count do
            if timer[i] <= 0 then
                x[i] = band(seed[i], 255) / 128 - 1
                y[i] = band(rshift(seed[i], 8), 255) / 128 - 1
            end
        end
    end)

system("move", { write "Position.x", write "Position.y", read "Velocity.x", read "Velocity.y" },
    function(rows, x, y, speed_x, speed_y)
        for i = 1, rows.count do
            x[i] = x[i] + f32(speed_x[i] * DT)
            y[i] = y[i] + f32(speed_y[i] * DT)
        end
    end)

local cast = require "ffi".cast

local function truncate(number)
    return tonumber(cast("int32_t", number))
end

system("locate", { write "Cell.id", read "Position.x", read "Position.y" }, function(rows, id, x, y)
    for i = 1, rows.count do
        id[i] = arshift(truncate(x[i]), 4) + lshift(arshift(truncate(y[i]), 4), 8)
    end
end)

system("tire", { write "Needs.food", write "Needs.rest" }, function(rows, food, rest)
    for i = 1, rows.count do
        local less_food, less_rest = food[i] - DT, rest[i] - DT / 2
        food[i] = less_food < 0 and 100 or less_food
        rest[i] = less_rest < 0 and 100 or less_rest
    end
end)

system("hurt", { write "Health.hp", read "Combat.attack", read "Combat.defence" },
    function(rows, hp, attack, defence)
        for i = 1, rows.count do
            hp[i] = hp[i] - max(attack[i] - defence[i], 0)
        end
    end)

system("heal", { write "Health.hp", read "Health.max", read "Needs.food" }, function(rows, hp, most, food)
    for i = 1, rows.count do
        local healed = hp[i] + (food[i] > 50 and 1 or 0)
        hp[i] = (healed <= 0 or healed > most[i]) and most[i] or healed
    end
end)

function wd.populate()
    for n = 0, count - 1 do
        local e = wd.spawn "agent"
        wd.set(e, "Position", { x = n % 4096, y = math.floor(n / 4096) })
        wd.set(e, "Combat", { attack = n % 7, defence = n % 5 })
        wd.set(e, "Needs", { food = n % 100, rest = n % 77 })
        wd.set(e, "Brain", { seed = n + 1, timer = n % 60 * DT })
    end
end

function wd.turn()
    wd.set(wd.WORLD, "Swarm.steps", wd.get(wd.WORLD, "Swarm.steps") + 1)
end
