/* What always holds in the example worlds. */
#pragma once

#include "harness.h"

#define BANK_TOTAL \
    "SELECT (SELECT coalesce(sum(gold), 0) FROM Purse) + (SELECT sum(gold) FROM vault) + " \
    "(SELECT coalesce(sum(gold), 0) FROM Transit) AS total"

/* Returns a query that has found one, or null. */
static inline const char *colony_fault(void)
{
    static const char *const faults[] = {
        "SELECT good FROM (SELECT good, gathered + made - used - stolen n FROM Ledger UNION ALL "
        "SELECT good, -count FROM Stock UNION ALL SELECT good, -load FROM Work) GROUP BY good "
        "HAVING sum(n) != 0",
        "SELECT * FROM Stock WHERE count < 0 OR holder NOT IN (SELECT entity FROM Building)",
        "SELECT target FROM Step WHERE target NOT IN (SELECT entity FROM Building) AND target IN "
        "(SELECT entity FROM Position) "
        "GROUP BY target HAVING count(DISTINCT citizen) > 1",
        /* The ledger itself follows the recipes. */
        ("SELECT * FROM Ledger i, Ledger o WHERE i.good = 'iron' AND o.good = 'ore' AND "
         "o.used != 2 * i.made"),
    };
    for (size_t i = 0; i < COUNT(faults); i++)
        if (query_number("SELECT count(*) FROM (%s)", faults[i]))
            return faults[i];
    return nullptr;
}
