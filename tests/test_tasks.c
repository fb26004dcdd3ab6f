/* Tasks: each way to wait, each way to end, and the guarantees of signals. */
#include <signal.h>

#include "agent.h"

/* In a script, $s is an entity, `job` starts a task and prints its id, and `left` and `right` write
 * signals on $s. A task's first step runs in the next tick. */
static const struct {
    const char *script, *notes;
} stories[] = {
    /* Waiting. */
    { "job nap n=4; step 9", "end-1@5 " },
    { "job hear; step 2; svcctl emit Bell --to $s n=1; svcctl emit Bell n=2; step 2",
      "end0@3 heard2@3 " },
    { "job hear a=$s; step 2; svcctl emit Bell n=1; svcctl emit Bell --to $s n=2; step 2",
      "end0@3 heard2@3 " },
    { "job join a=$(job nap n=2); step 9", "end-1@3 end0@4 outcome0@4 " },
    { "t=$(job nap n=1); step 3; job join a=$t; step 3", "end-1@2 end0@5 outcome3@5 " },
    { "job join a=0; step 3", "end0@2 outcome3@2 " },
    { "job either a=$s; step 1; right 5; step 3", "end1@2 right5@2 " },
    { "job either a=$s n=3; step 9", "late-1@4 " },
    { "job either a=$s n=3; step 1; left 5; step 9", "end0@2 left5@2 " },
    { "job both a=$s; step 1; right 5; step 2; left 6; step 2", "end0@4 left6@4 right5@4 " },
    { "job both a=$s n=4; step 1; right 5; step 9", "late1@5 right5@5 " },
    /* Signals: at most once for each reader; only the last; nothing from before. */
    { "job react b=$s; job react b=$s; step 1; left 1; step 9", "saw1@2 saw1@2 " },
    { "job react b=$s; step 1; left 1; left 2; left 3; step 9", "saw3@2 " },
    { "job react b=$s n=4; step 1; left 1; step 1; left 2; step 1; left 3; step 20",
      "saw1@2 saw3@7 " },
    { "job hear; left 1; job react b=$s; step 5; left 2; step 1", "saw2@6 " },
    { "job react b=$s; step 1; left 1; step 1; job react b=$s; step 5", "saw1@2 " },
    { "job ensure b=$s; job ensure b=$s; step 1; job ensure b=$s; left 1; step 3", "saw1@2 " },
    /* Cancelling. */
    { "job cancel a=$(job nap n=2); step 9", "" },
    { "t=$(job nap n=5); job join a=$t; step 1; job cancel a=$t; step 9", "end0@2 outcome2@2 " },
    { "job join a=$(job nap n=5 b=$s); step 1; svcctl despawn $s; step 9", "end0@2 outcome2@2 " },
    { "job react b=$s; step 1; left 1; svcctl despawn $s; step 9", "" },
    { "job parent n=2; step 9", "end-1@3 " },
    { "job parent n=7; step 9", "end-1@6 end-1@8 " },
    { "t=$(job parent n=7); step 1; job cancel a=$t; step 9", "" },
    /* A new process, and a failed turn. */
    { "job both a=$s; step 1; left 1; step 1; svcctl restart agent; right 2; step 1",
      "end0@3 left1@3 right2@3 " },
    { "job react b=$s; step 1; left 1; touch crash; step 5", "saw1@3 " },
};

START_TEST(tasks_wait_and_end_as_told)
{
    int pid = agent_start("");
    must("set -e; s=$(svcctl spawn Spot); step() { svcctl step $1; };"
         "job() { op=$1; shift; svcctl call Do op=$op \"$@\"; };"
         "left() { svcctl emit Poke --to $s --name left n=$1; };"
         "right() { svcctl emit Poke --to $s --name right n=$1; }; %s",
         stories[_i].script);
    ASSERT_NOTES(stories[_i].notes);
    world_stop(pid);
}
END_TEST

START_TEST(a_task_resumes_at_its_step_in_a_rebuilt_module)
{
    int pid = agent_start("Module=agent.so");
    must("cc -shared -fPIC -I\"$SOURCE/src/sdk\" \"$SOURCE/tests/modules/agent.c\" -o w/agent.so &&"
         "svcctl daemon-reload && svcctl reset-failed && svcctl start agent");
    DO("nap n=10");
    DO("nap n=20");
    ASSERT_FAILS(1, "no longer names",
                 "svcctl step 2 && cc -DRENAMED -shared -fPIC -I\"$SOURCE/src/sdk\" "
                 "\"$SOURCE/tests/modules/agent.c\" -o w/agent.so && svcctl reload agent");
    must("svcctl step 2 && cc -O2 -DREBUILT -shared -fPIC -I\"$SOURCE/src/sdk\" "
         "\"$SOURCE/tests/modules/agent.c\" -o w/agent.so && svcctl reload agent &&"
         "svcctl step 8 && svcctl save");
    kill(pid, SIGKILL);
    reap(pid);
    pid = world_start("--paused");
    must("svcctl step 20");
    ASSERT_NOTES("rebuilt10@11 end-1@11 rebuilt20@21 end-1@21 ");
    world_stop(pid);
}
END_TEST

START_TEST(a_task_that_errs_or_crashes_is_reported)
{
    int pid = agent_start("");
    must("svcctl emit Do op=err n=%d && svcctl emit Do op=nap n=9 && svcctl step 20", _i);
    ASSERT_HAS(must("svcctl dead-letters"), _i ? "SIGABRT" : "Job.err: no luck");
    ASSERT_HAS(must("svcctl logs agent"), "failed in Job.err");
    ASSERT_HAS(must("svcctl sql 'SELECT text FROM Notes'"), "end-1@");
    ASSERT_STATE("agent", "up", "");
    world_stop(pid);
}
END_TEST

START_TEST(tasks_that_do_not_fit_the_budget_wait)
{
    int pid = agent_start("Budget=2 iterations");
    for (int i = 0; i < 3; i++)
        DO("%s n=5", _i ? "hear" : "nap");
    must("svcctl step 5 && %s svcctl step 4", _i ? "svcctl emit Bell &&" : "");
    ASSERT_NOTES(_i ? "end0@6 heard0@6 end0@6 heard0@6 end0@7 heard0@7 "
                    : "end-1@6 end-1@6 end-1@7 ");
    world_stop(pid);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(tests, tasks_wait_and_end_as_told, stories);
    tcase_add_test(tests, a_task_resumes_at_its_step_in_a_rebuilt_module);
    tcase_add_loop_test(tests, a_task_that_errs_or_crashes_is_reported, 0, 2);
    tcase_add_loop_test(tests, tasks_that_do_not_fit_the_budget_wait, 0, 2);
}
