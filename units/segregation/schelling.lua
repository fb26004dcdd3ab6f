-- Schelling's model (Dynamic Models of Segregation, 1971). In each round, everyone with too few
-- neighbours of their own group moves to a random empty house. The run ends when nobody wants to.
local wd = require "worldd"

local agents = wd.config_integer("Agents", 100000)
local vacant = wd.config_number("Vacant", 0.1)
local wanted = wd.config_number("Wanted", 0.3)
if agents < 1 or agents > 10000000 then
    wd.config_reject("Agents", "give 1 to 10000000")
elseif vacant <= 0 or vacant > 0.9 then
    wd.config_reject("Vacant", "give a share above 0, up to 0.9")
elseif wanted < 0 or wanted > 1 then
    wd.config_reject("Wanted", "give a share from 0 to 1")
end

-- All of these are worked out anew in each turn, so a restart loses nothing.
local side, houses, empty = 0, {}, {}
local shares, counted, unhappy = 0, 0, 0

local SIGN = { red = 1, blue = -1 }

local function house(x, y)
    return y % side * side + x % side + 1
end

local terms = { wd.read "Agent.group", wd.write "Agent.x", wd.write "Agent.y" }

local map = wd.pass("map", terms, function(rows, group, x, y)
    for i = 1, rows.count do
        houses[house(x[i], y[i])] = SIGN[group[i]]
    end
end)

local function neighbours(x, y)
    local west, east = (x - 1) % side + 1, (x + 1) % side + 1
    local south, level, north = (y - 1) % side * side, y % side * side, (y + 1) % side * side
    x = x % side + 1
    local a, b, c, d = houses[south + west], houses[south + x], houses[south + east], houses[level + west]
    local e, f, g, h = houses[level + east], houses[north + west], houses[north + x], houses[north + east]
    return a * a + b * b + c * c + d * d + e * e + f * f + g * g + h * h, a + b + c + d + e + f + g + h
end

-- Everyone judges by the town as the round found it.
local move = wd.pass("move", terms, function(rows, group, x, y)
    for i = 1, rows.count do
        local all, balance = neighbours(x[i], y[i])
        local alike = (all + balance * SIGN[group[i]]) / 2
        if all > 0 then
            shares, counted = shares + alike / all, counted + 1
        end
        if alike < wanted * all and #empty > 0 then
            local choice = math.random(#empty)
            local to = empty[choice] - 1
            empty[choice] = house(x[i], y[i])
            x[i], y[i] = to % side, math.floor(to / side)
            unhappy = unhappy + 1
        end
    end
end)

function wd.populate()
    side = math.ceil(math.sqrt(agents / (1 - vacant)))
    wd.set(wd.WORLD, "Town.side", side)
    local left = agents
    for at = 0, side * side - 1 do
        if math.random(side * side - at) <= left then
            left = left - 1
            local group = math.random(2) == 1 and "red" or "blue"
            wd.set(wd.spawn "Agent", "Agent", { group = group, x = at % side, y = math.floor(at / side) })
        end
    end
end

function wd.turn()
    local town = wd.get(wd.WORLD, "Town")
    side, empty, shares, counted, unhappy = town.side, {}, 0, 0, 0
    for at = 1, side * side do
        houses[at] = 0
    end
    wd.run(map)
    for at = 1, side * side do
        if houses[at] == 0 then
            empty[#empty + 1] = at
        end
    end
    wd.run(move)
    wd.set(wd.WORLD, "Town", { rounds = town.rounds + 1, similar = shares / math.max(counted, 1), unhappy = unhappy })
    if unhappy == 0 then
        wd.end_run()
    end
end
