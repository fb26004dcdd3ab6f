-- Shepherds walk their dogs, and are handed to the other world at the border.
local wd = require "worldd"

local HALF_WIDTH, HEIGHT = 60, 60
local count = wd.config_integer("Shepherds", 20)
local side = wd.config_number("Side", -1)
local neighbour = wd.config_text("Neighbour", "east")

function wd.populate()
    for i = 1, count do
        local place = { x = side * HALF_WIDTH * math.random(), y = HEIGHT * math.random() }
        local shepherd = wd.spawn {
            Position = place,
            Name = { text = (side < 0 and "west " or "east ") .. i },
            Shepherd = { dog = wd.spawn { Position = place, Dog = {} } },
        }
        wd.timer("Whim", 0, 3 + 4 * math.random(), { _target = shepherd })
    end
end

wd.on("Whim", function(whim)
    wd.set(whim._target, "Shepherd.pace", 24 * math.random() - 12)
end)

local terms = { wd.id, wd.write "Position.x", wd.read "Position.y", wd.read "Shepherd.pace", wd.read "Shepherd.dog" }

wd.each(wd.pass("walk", terms, function(rows, id, x, y, pace, dog)
    local open = not wd.backlog_full(neighbour)
    for i = 1, rows.count do
        local to = math.max(-HALF_WIDTH, math.min(HALF_WIDTH, x[i] + pace[i] * rows.dt))
        local over = to * side < 0
        if open or not over then
            x[i] = to
            wd.set(dog[i], "Position", { x = to - pace[i] / 4, y = y[i] + 1 })
        end
        if open and over then
            wd.set(id[i], "Shepherd.crossings", wd.get(id[i], "Shepherd.crossings") + 1)
            wd.send(neighbour, { id[i], dog[i] })
        end
    end
end))

wd.on("EntityArrived", function(arrival)
    if wd.get(arrival._target, "Shepherd.crossings") == 1 then
        local name = wd.get(arrival._target, "Name.text")
        wd.emit_to("all", "Greeting", { from = wd.world_name(), text = name .. " got here safely" })
    end
end)

wd.on("Greeting", function(greeting)
    wd.set(wd.WORLD, "Zone.greetings", wd.get(wd.WORLD, "Zone.greetings") + 1)
    wd.log(greeting.from .. " says: " .. greeting.text)
end)

-- It is back, so it turns round.
wd.on("SendFailed", function(failure)
    if wd.has(failure._target or 0, "Shepherd") then
        wd.set(failure._target, "Position.x", side)
        wd.set(failure._target, "Shepherd.pace", side * 5)
    end
end)
