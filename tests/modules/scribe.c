/* Has no handlers. In each turn it notes the tick in SQL, with a time and a random number. */
#include <worldd.h>

void wd_provision(wd *w)
{
    wd_migrate(w, 1, "CREATE TABLE diary (tick PRIMARY KEY, luck, bytes, time)");
}

void wd_turn(wd *w)
{
    wd_batch(w, nullptr, 0);
    wd_queue(w, "INSERT INTO diary VALUES (?, random(), randomblob(9), julianday('now'))",
             wd_tick(w));
}
