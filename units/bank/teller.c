/* The teller moves gold between components and SQL without ever making or losing any. A turn and
 * its batch are saved together, so it debits in the turn, and credits on the outcome. */
#include <worldd.h>

enum { ALL_GOLD = 1000000, PURSES_MAX = 100000, MOST_AT_ONCE = 50 };

WD_FIELDS(WD_WRITE(int64_t, Purse, gold), WD_WRITE(int64_t, Transit, gold),
          WD_WRITE(int64_t, Bank, available), WD_READ(wd_entity, Transfer, from),
          WD_READ(wd_entity, Transfer, to), WD_READ(int64_t, Transfer, amount),
          WD_WRITE(int64_t, Deposited, amount), WD_WRITE(wd_entity, Withdrawn, transit));

static int64_t purse_count, moves;
static wd_entity purses[PURSES_MAX];
static uint64_t listed;

WD_PASS(list_purses, WD_ID(purse), WD_WITH(Purse))
{
    for (int i = 0; i < rows.count && listed < PURSES_MAX; i++)
        purses[listed++] = purse[i];
}

static void transfer(wd *w, const wd_event *order)
{
    int64_t amount = wd_get(w, order->id, Transfer, amount);
    int64_t *from = wd_edit(w, wd_get(w, order->id, Transfer, from), Purse, gold),
            *to = wd_edit(w, wd_get(w, order->id, Transfer, to), Purse, gold);
    if (!from || !to) {
        wd_refuse(w, order, "%s is not a purse", from ? "to" : "from");
    } else if (amount <= 0 || amount > *from) {
        wd_refuse(w, order, "the amount must be from 1 to the %lld that the purse holds",
                  (long long)*from);
    } else {
        *from -= amount;
        *to += amount;
        wd_reply(w, order, *from);
    }
}

/* A purse that has gone meanwhile is made anew. */
static void credit(wd *w, wd_entity purse, int64_t amount)
{
    *wd_edit(w, wd_has(w, purse, "Purse") ? purse : wd_spawn(w, "Purse"), Purse, gold) += amount;
}

static void deposit(wd *w, wd_entity purse, int64_t amount)
{
    *wd_edit(w, purse, Purse, gold) -= amount;
    wd_set(w, wd_batch(w, "Deposited", purse), Deposited, amount, amount);
    wd_queue(w, "UPDATE vault SET gold = gold + ?", amount);
}

static void deposited(wd *w, const wd_event *done)
{
    int64_t amount = wd_get(w, done->id, Deposited, amount);
    const char *error = wd_outcome(w, done).error;
    if (error) {
        wd_warn(w, "giving a deposit back: %s", error);
        credit(w, done->target, amount);
    } else {
        *wd_edit(w, WD_WORLD, Bank, available) += amount;
    }
}

static void withdraw(wd *w, wd_entity purse, int64_t amount)
{
    wd_entity transit = wd_spawn(w, "Transit");
    wd_set(w, transit, Transit, gold, amount);
    *wd_edit(w, WD_WORLD, Bank, available) -= amount;
    wd_set(w, wd_batch(w, "Withdrawn", purse), Withdrawn, transit, transit);
    wd_queue(w, "UPDATE vault SET gold = gold - ?", amount);
}

static void withdrawn(wd *w, const wd_event *done)
{
    wd_entity transit = wd_get(w, done->id, Withdrawn, transit);
    int64_t amount = wd_get(w, transit, Transit, gold);
    const char *error = wd_outcome(w, done).error;
    wd_despawn(w, transit);
    if (error) {
        wd_warn(w, "calling off a withdrawal: %s", error);
        *wd_edit(w, WD_WORLD, Bank, available) += amount;
    } else {
        credit(w, done->target, amount);
    }
}

void wd_provision(wd *w)
{
    purse_count = wd_config_integer(w, "Purses", 1000);
    moves = wd_config_integer(w, "MovesPerTurn", 2);
    if (purse_count < 1 || purse_count > PURSES_MAX)
        wd_config_reject(w, "Purses", "use 1 to 100000");
    if (moves < 0 || moves > 1000)
        wd_config_reject(w, "MovesPerTurn", "use 0 to 1000");
    wd_migrate(w, 1,
               "CREATE TABLE vault (gold INTEGER NOT NULL CHECK (gold >= 0));"
               "INSERT INTO vault VALUES (0)");
    wd_on(w, "Transfer", transfer);
    wd_on(w, "Deposited", deposited);
    wd_on(w, "Withdrawn", withdrawn);
}

void wd_populate(wd *w)
{
    for (int64_t i = 0; i < purse_count; i++)
        credit(w, 0, ALL_GOLD / purse_count + (i < ALL_GOLD % purse_count));
}

void wd_turn(wd *w)
{
    listed = 0;
    wd_run(w, &list_purses);
    for (int64_t i = 0; listed && i < moves; i++) {
        wd_entity purse = purses[wd_random_below(w, listed)];
        int64_t amount = 1 + (int64_t)wd_random_below(w, MOST_AT_ONCE);
        bool affordable = amount <= wd_get(w, purse, Purse, gold);
        if (amount <= wd_get(w, WD_WORLD, Bank, available) && (!affordable || wd_random(w) < 0.5))
            withdraw(w, purse, amount);
        else if (affordable)
            deposit(w, purse, amount);
    }
}
