-- Numbers a bank's purses, and sends one to the other bank in most turns.
local wd = require "worldd"

local other, first = wd.config_text("Other"), wd.config_integer("First")
local found

local function list(name, ...)
    local pass = wd.pass(name, { wd.id, ... }, function(rows, id)
        for i = 1, rows.count do
            found[#found + 1] = id[i]
        end
    end)
    return function()
        found = {}
        wd.run(pass)
        return found
    end
end

local purses, numbered = list("purses", wd.with "Purse"), list("numbered", wd.with "Serial")

function wd.populate()
    for i, purse in ipairs(purses()) do
        wd.add(purse, { Serial = { n = first + i } })
    end
end

function wd.turn()
    local here = numbered()
    if #here > 0 and math.random() < 0.8 then
        local purse = here[math.random(#here)]
        wd.set(purse, "Serial.trips", wd.get(purse, "Serial.trips") + 1)
        wd.send(other, purse)
    end
end
