/* The cases that the fuzzers start from, and those that once made them fail. */
#include "suite.h"

static const char *const targets[] = { "units", "schemas", "content", "imports", "worker",
                                       "blobs", "rpc",     "gateway", "parcels", "channel" };

START_TEST(every_case_ends_well)
{
    struct outcome outcome =
        run("ASAN_OPTIONS=detect_leaks=%d TARGET=%s fuzz-replay \"$SOURCE\"/tests/fuzz/cases/%s/*",
            !same(targets[_i], "content"), targets[_i], targets[_i]);
    ck_assert_msg(outcome.status == 0, "%.500s%.1500s", outcome.out, outcome.err);
    ck_assert_int_gt(strtol(outcome.out, nullptr, 10), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(tests, every_case_ends_well, targets);
}
