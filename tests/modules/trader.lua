-- The sending half of trader.c.
local wd = require "worldd"

function wd.turn()
    local trade = wd.get(wd.WORLD, "Trade")
    if wd.backlog_full "east" then
        return
    end
    for i = 0, trade.events - 1 do
        wd.emit_to("east", "Offer", { number = trade.sent + i })
    end
    for i = 0, trade.entities - 1 do
        wd.send("east", wd.spawn { Crate = { number = trade.sent + i }, Place = {} })
    end
    wd.set(wd.WORLD, "Trade.sent", trade.sent + trade.events + trade.entities)
end
