/* How quickly svcctl answers and worlds boot, beside /bin/true and supervisord. */
#include <signal.h>

#include "base/file.h"
#include "bench.h"

static void compare(const char *title, char *const *ours, const char *other_title,
                    char *const *other, int rounds)
{
    double *mine = nullptr, *theirs = nullptr;
    for (int round = 0; round < rounds; round++) {
        arrput(mine, time_program(ours));
        arrput(theirs, time_program(other));
    }
    printf("%-24s %-26s %-22s %-28s %.3f\n", title, spread(mine).text, other_title,
           spread(theirs).text, median(mine) / median(theirs));
}

static void compare_with_supervisor(char *svcctl)
{
    if (run("command -v supervisord").status) {
        puts("supervisord is not installed, so svcctl restart has no peer");
        return;
    }
    put("supervisord.conf",
        "[supervisord]\nnodaemon=true\nchildlogdir=%%(here)s\n[unix_http_server]\nfile=%%(here)s/"
        "supervisor.sock\n"
        "[supervisorctl]\nserverurl=unix://%%(here)s/supervisor.sock\n[rpcinterface:supervisor]\n"
        "supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface\n"
        "[program:weather]\ncommand=sleep 1000\nstartsecs=0\n");
    int pid = launch("exec supervisord -c supervisord.conf >/dev/null 2>&1");
    WAIT_UNTIL(run("supervisorctl -c supervisord.conf status").status == 0);
    compare("svcctl restart weather", (char *[]){ svcctl, "restart", "weather", nullptr },
            "supervisorctl restart",
            (char *[]){ "supervisorctl", "-c", "supervisord.conf", "restart", "weather", nullptr },
            15);
    kill(pid, SIGTERM);
    reap(pid);
}

/* Each unit requires one of the earlier ones, so they form a tree. */
static void boot(int units)
{
    double *times = nullptr;
    scratch_enter();
    for (int i = 0; i < units; i++)
        put(xasprintf("w/u%d.service", i),
            "[Service]\nAutoStart=yes\nModule=%s/tests/modules/clerk.so\n[Unit]\n%s\n", BUILD_DIR,
            i ? xasprintf("Requires=u%d", i / 4) : "");
    for (int round = 0; round < 5; round++) {
        uint64_t started = clock_nsec();
        int pid = world_start("--paused");
        arrput(times, (double)(clock_nsec() - started) / 1e6);
        if (number_in(ctl("status"), "units_up") != units)
            give_up("not every unit came up");
        world_stop(pid);
    }
    printf("boot of %3d units        %-26s %.2f ms a unit\n", units,
           xasprintf("%s ms", spread(times).text), median(times) / units);
}

void bench_main(void)
{
    char *svcctl = BUILD_DIR "/svcctl";
    scratch_enter();
    must("svcctl init w");
    int pid = world_start("%s", "");
    printf("\n%-24s %-26s %-22s %-28s %s\n", "command", "us", "peer", "us", "ratio");
    compare("svcctl status", (char *[]){ svcctl, "status", nullptr }, "/bin/true",
            (char *[]){ "/bin/true", nullptr }, 300);
    compare_with_supervisor(svcctl);
    world_stop(pid);
    for (int units = 50; units <= 800; units *= 2)
        boot(units);
}
