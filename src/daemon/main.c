/* worldd's command line. */
#include <getopt.h>
#include <signal.h>
#include <unistd.h>

#include "base/parse.h"
#include "base/text.h"
#include "daemon/daemon.h"

enum { EXIT_USAGE = 2 };

static const char usage[] =
    "Usage: worldd [OPTION]...\n"
    "Runs a world in the foreground. svcctl controls it.\n"
    "\n"
    "  --units DIR           the world's folder (default: .)\n"
    "  --state DIR           where world.db is kept (default: state, in the world's folder)\n"
    "  --socket PATH         the control socket (default: $WORLDD_SOCKET, or one that svcctl "
    "finds)\n"
    "  --rate HZ|max         ticks a second, or as many as possible\n"
    "  --threads N           threads for each service and for commits (default: one a core)\n"
    "  --seed N              the seed of the services' random streams\n"
    "  --paused              start the services, but do not tick\n"
    "  --ticks N|infinity    run N ticks flat out, or until a service ends the run; save and exit\n"
    "  --watch               reload files as they are saved\n"
    "  --set UNIT.Key=VALUE  override a directive or a [Config] key\n"
    "  --help, --version\n"
    "\n"
    "For a world to try: svcctl init w && worldd --units w. See worldd(1).\n";

static const struct option long_options[] = {
    { "units", required_argument, nullptr, 'u' },   { "state", required_argument, nullptr, 's' },
    { "socket", required_argument, nullptr, 'S' },  { "rate", required_argument, nullptr, 'r' },
    { "threads", required_argument, nullptr, 't' }, { "seed", required_argument, nullptr, 'e' },
    { "paused", no_argument, nullptr, 'p' },        { "watch", no_argument, nullptr, 'w' },
    { "ticks", required_argument, nullptr, 'n' },   { "set", required_argument, nullptr, 'o' },
    { "inspect", required_argument, nullptr, 'i' }, { "help", no_argument, nullptr, 'h' },
    { "version", no_argument, nullptr, 'V' },       {},
};

static int check_setting(const char *option, const char *directive, const char *value,
                         const char **slot, struct error *err)
{
    struct settings scratch = {};
    *slot = value;
    int r = settings_assign(&scratch, directive, value, err);
    return r < 0 ? error_wrap(err, r, "--%s", option) : 0;
}

static int take_option(struct options *options, int letter, char *value, struct error *err)
{
    SCOPED(memory) char *unit = nullptr;
    switch (letter) {
    case 'u':
        options->units = value;
        return 0;
    case 's':
        options->state = value;
        return 0;
    case 'S':
        options->socket = value;
        return 0;
    case 'r':
        options->rate = value;
        return same_nocase(value, "max")
                   ? 0
                   : check_setting("rate", "TickRate", value, &options->rate, err);
    case 't':
        return check_setting("threads", "Threads", value, &options->threads, err);
    case 'e':
        return check_setting("seed", "Seed", value, &options->seed, err);
    case 'p':
        options->paused = true;
        return 0;
    case 'w':
        options->watch = true;
        return 0;
    case 'n':
        options->batch = true;
        options->ticks = UINT64_MAX;
        return !same_nocase(value, "infinity") &&
                       parse_unsigned(value, 0, UINT64_MAX >> 16, &options->ticks, err) < 0
                   ? error_wrap(err, -EINVAL, "--ticks")
                   : 0;
    case 'o':
        arrput(options->overrides, value);
        return unit_override_target(value, &unit, err) < 0 ? error_wrap(err, -EINVAL, "--set") : 0;
    case 'i':
        exit(inspect_serve(value));
    case 'h':
        fputs(usage, stdout);
        exit(0);
    case 'V':
        puts(PACKAGE_STRING);
        exit(0);
    default:
        return error_invalid(err, "see worldd --help");
    }
}

static int read_options(struct options *options, int argc, char **argv, struct error *err)
{
    for (int letter, at = 0; (letter = getopt_long(argc, argv, "h", long_options, &at)) != -1;) {
        if (letter != '?' && long_options[at].has_arg && optarg && !*optarg)
            return error_invalid(err, "--%s needs a value", long_options[at].name);
        int r = take_option(options, letter, optarg ? optarg : "", err);
        if (r < 0)
            return r;
    }
    if (optind < argc)
        return error_invalid(err, "unexpected \"%.80s\"; name the world's folder with --units",
                             argv[optind]);
    if (options->paused && options->batch)
        return error_invalid(err, "--ticks runs flat out and exits, so it cannot go with --paused");
    if (options->watch && options->batch)
        return error_invalid(err,
                             "a run of --ticks must be repeatable, so it cannot go with --watch");
    return 0;
}

int main(int argc, char **argv)
{
    static struct options options = { .units = "." };
    static struct daemon daemon;
    struct error err;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    int status = EXIT_USAGE, r = read_options(&options, argc, argv, &err);
    if (options.batch && isatty(STDERR_FILENO))
        gauge_enable();
    log_open();
    if (r >= 0) {
        r = daemon_open(&daemon, &options, &err);
        status = r < 0 ? EXIT_FAILURE : daemon_run(&daemon);
        daemon_close(&daemon);
    }
    if (r < 0)
        log_write(LEVEL_ERROR, "worldd", err.message);
    log_close();
    arrfree(options.overrides);
    return status;
}
