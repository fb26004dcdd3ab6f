/* Runs the migrations First= and Second= and the statement Run=, and logs what that gives. */
#include <worldd.h>

void wd_provision(wd *w)
{
    const char *first = wd_config_text(w, "First", nullptr),
               *second = wd_config_text(w, "Second", nullptr);
    const char *statement = wd_config_text(w, "Run", "SELECT 1");
    if (first)
        wd_migrate(w, 1, first);
    if (second)
        wd_migrate(w, 2, second);
    wd_table table = wd_config_bool(w, "Bind", false)
                         ? wd_sql(w, statement, -5, 2.5, "it's; --", nullptr, wd_blob("a\0b", 3))
                         : wd_sql(w, statement);
    for (size_t row = 0; row < table.rows; row++) {
        for (size_t column = 0; column < table.columns; column++) {
            wd_value cell = wd_cell(w, table, row, column);
            wd_log(w, "cell %d %lld %g %zu [%s]", cell.type, (long long)cell.integer, cell.real,
                   cell.size, cell.text);
        }
    }
}
