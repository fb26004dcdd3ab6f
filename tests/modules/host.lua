-- A game for the tests of the gateway. It notes arrivals and departures in the file "trace".
local wd = require "worldd"

local function trace(what, event)
    local file = assert(io.open("../trace", "a"))
    file:write(what, ":", event.name, "\n")
    file:close()
end

if wd.config_bool("Logins", false) then
    wd.on("PlayerLogin", function(login)
        if login.name == "slow" then
            trace("asked", login)
            repeat
                local released = os.remove "../go"
            until released
        end
        if login.secret == "open sesame" then
            wd.reply(login, wd.spawn "Health")
        elseif login.name ~= "ignored" then
            wd.refuse(login, "wrong password")
        end
    end)
end

wd.on("PlayerConnected", function(event)
    trace("connected", event)
    wd.add(event._target, { Position = {}, Purse = { gold = 10 }, Secret = { plan = event.name } })
end)

wd.on("PlayerLeft", function(event)
    trace("left", event)
end)

wd.on("Walk", function(order)
    if order.x < 0 then
        wd.refuse(order, "there is a wall")
    else
        wd.set(order._target, "Position", { x = order.x, y = order.y })
        wd.reply(order, order._target)
    end
end)

wd.on("Grant", function(order)
    wd.set(order._target, "Purse.gold", order.gold)
    wd.emit("Whisper", { _target = order._target, text = "for you" })
    wd.emit("Shout", { text = "for all" })
end)

wd.on("Crash", function()
    os.exit(3)
end)

local hurt = wd.system("hurt", { wd.write "Health.hp" }, function(rows, hp)
    for i = 1, rows.count do
        hp[i] = hp[i] + 1
    end
end)

wd.on("Hurt", function()
    wd.run(hurt)
end)

if wd.config_bool("Restless", false) then
    wd.each(hurt)
end
