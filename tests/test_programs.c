/* ExecStart= units, and sd_notify in both directions. */
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"
#include "suite.h"

static const char notifier[] =
    "#include <stdlib.h>\n#include <string.h>\n#include <sys/socket.h>\n#include <sys/un.h>\n"
    "int main(void) {\n"
    "    struct sockaddr_un to = { AF_UNIX };\n"
    "    const char *name = getenv(\"NOTIFY_SOCKET\");\n"
    "    strcpy(to.sun_path + 1, name + 1);\n"
    "    return sendto(socket(AF_UNIX, SOCK_DGRAM, 0), \"READY=1\", 7, 0, (void *)&to, 2 + "
    "strlen(name)) < 0;\n"
    "}\n";

START_TEST(a_program_gets_its_config_and_may_use_the_socket_before_it_is_ready)
{
    put("notify.c", "%s", notifier);
    must("cc notify.c -o notify");
    put("w/tool",
        "#!/bin/sh\nsvcctl spawn >../spawned\necho \"$WORLDD_UNIT $WORLDD_CONFIG_LISTEN $1\"\n"
        "echo tool:ready >>../trace\n../notify\nexec sleep 1000\n");
    put("w/tool.service",
        "[Service]\nExecStart=tool \"two words\"\nType=notify\n[Config]\nListen=here\n");
    put_actor("a", "AutoStart=yes\n[Unit]\nRequires=tool");
    int pid = world_start("--paused");
    ck_assert_str_eq(take_trace(), "tool:ready a:provision a:populate a:up");
    ck_assert_int_eq(number_in(ctl("status"), "entities"), 1);
    ASSERT_HAS(must("svcctl logs tool"), "tool.service here two words");
    world_stop(pid);
}
END_TEST

START_TEST(programs_are_restarted_by_policy)
{
    put("w/once.service", "[Service]\nExecStart=true\n");
    put("w/bad.service",
        "[Service]\nExecStart=sh -c 'exit 3'\nRestartSec=0\n[Unit]\nStartLimitIntervalSec=1h\n");
    put("w/none.service", "[Service]\nExecStart=/no/such/program\n");
    int pid = world_start("--paused");
    run("svcctl start once bad");
    WAIT_UNTIL(unit_is("once", "down") && unit_is("bad", "down"));
    ASSERT_STATE("once", "down", "stopped");
    ASSERT_HAS(unit_error("bad"), "exited with status 3; gave up after 5 restarts");
    ASSERT_FAILS(1, "none.service:2: ExecStart: cannot run /no/such/program", "svcctl start none");
    world_stop(pid);
}
END_TEST

START_TEST(a_stubborn_programs_children_end_with_it_or_with_the_daemon)
{
    put("w/p.service", "[Service]\nAutoStart=yes\nTimeoutStopSec=100ms\n"
                       "ExecStart=sh -c 'trap \"\" TERM; sleep 1000 & echo $! >../new; mv ../new "
                       "../child; wait'\n");
    int pid = world_start("--paused");
    WAIT_UNTIL(file_exists("child"));
    if (_i) {
        kill(pid, SIGKILL);
    } else {
        must("svcctl stop p");
        ASSERT_HAS(unit_error("p"), "TimeoutStopSec");
        kill(pid, SIGTERM);
    }
    WAIT_UNTIL(run("grep -q '^State:.[^Z]' /proc/$(cat child)/status").status != 0);
    ck_assert_int_eq(reap(pid), _i ? 128 + SIGKILL : 0);
}
END_TEST

START_TEST(the_daemon_tells_its_manager)
{
    char message[64] = "";
    struct sockaddr_un address = { .sun_family = AF_UNIX, .sun_path = "manager" };
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    ck_assert_int_eq(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    put("w/world.conf", "%s", "");
    int pid = launch("NOTIFY_SOCKET=manager exec worldd --units w 2>log");
    ck_assert_int_eq(recv(fd, message, sizeof message - 1, 0), 7);
    ck_assert_str_eq(message, "READY=1");
    world_stop(pid);
    ck_assert_int_gt(recv(fd, message, sizeof message - 1, MSG_DONTWAIT), 0);
    ck_assert_str_eq(message, "STOPPING=1");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_program_gets_its_config_and_may_use_the_socket_before_it_is_ready);
    tcase_add_test(tests, programs_are_restarted_by_policy);
    tcase_add_loop_test(tests, a_stubborn_programs_children_end_with_it_or_with_the_daemon, 0, 2);
    tcase_add_test(tests, the_daemon_tells_its_manager);
}
