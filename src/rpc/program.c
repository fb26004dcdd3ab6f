#include "rpc/program.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/ini.h"
#include "base/parse.h"
#include "base/text.h"

#define CONFIG "WORLDD_CONFIG_"

void notify_manager(const char *state)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    if (!path || !*path || strlen(path) >= sizeof address.sun_path)
        return;
    memcpy(address.sun_path, path, strlen(path) + 1);
    if (*path == '@')
        address.sun_path[0] = 0;
    SCOPED(fd) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    sendto(fd, state, strlen(state), MSG_DONTWAIT, (struct sockaddr *)&address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path)));
}

static void report(const char *before, const char *format, va_list args) PRINTF(2, 0);
static void report(const char *before, const char *format, va_list args)
{
    static struct error last;
    struct error line;
    error_vformat(&line, format, args);
    if (same(line.message, last.message))
        return;
    last = line;
    SCOPED(memory) char *safe = text_printable(line.message, strlen(line.message), "");
    SCOPED(memory) char *state = xasprintf("%sSTATUS=%s", before, safe);
    notify_manager(state);
    if (*before || !getenv("NOTIFY_SOCKET"))
        fprintf(stderr, "%s\n", safe);
}

void program_status(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    report("READY=1\n", format, args);
    va_end(args);
}

void program_exit(int status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    report("", format, args);
    va_end(args);
    _exit(status);
}

char **program_list(const char *setting, const char *text)
{
    char **words = nullptr;
    struct error err;
    if (text_split(text, WHITESPACE ",", &words, &err) < 0)
        program_refuse("%s: %s", setting, err.message);
    return words;
}

static void assign(const struct program_setting *s, const char *given)
{
    static char **kept;
    struct error err;
    arrput(kept, xstrdup(given));
    const char *value = ini_bare_value(arrlast(kept));
    if (s->text)
        *s->text = value;
    if (s->size &&
        (parse_size(value, s->size, &err) < 0 || *s->size < s->least || *s->size > s->most))
        program_refuse("%s: give a size from %s to %s", s->name, label_size(s->least).text,
                       label_size(s->most).text);
    if ((s->count && parse_unsigned(value, s->least, s->most, s->count, &err) < 0) ||
        (s->usec && parse_duration(value, s->usec, &err) < 0))
        program_refuse("%s: %s", s->name, err.message);
    if (s->usec && (*s->usec < s->least || *s->usec > s->most))
        program_refuse("%s: give a time from %s to %s", s->name, label_duration(s->least).text,
                       label_duration(s->most).text);
}

static void read_variable(const struct program_setting *settings, const char *variable)
{
    SCOPED(memory) char *name = xstrndup(variable, strcspn(variable, "="));
    const char *value = variable + strlen(name) + (variable[strlen(name)] == '=');
    struct guess guess = { .word = name };
    for (; settings->name && !same_nocase(settings->name, name); settings++)
        guess_offer(&guess, settings->name);
    if (!settings->name)
        program_refuse("has no setting %s%s", name,
                       *guess.hint ? guess.hint : "; its manual page lists them");
    if (*value)
        assign(settings, value);
}

struct rpc_client program_begin(const struct program_setting *settings)
{
    const char *path = getenv("WORLDD_SOCKET");
    struct error err;
    signal(SIGPIPE, SIG_IGN);
    if (!getenv("WORLDD_UNIT"))
        program_fail("%s is started by worldd, as a unit's ExecStart=; see its manual page",
                     program_invocation_short_name);
    for (const struct program_setting *s = settings; s->name; s++)
        if (s->fallback)
            assign(s, s->fallback);
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, CONFIG, strlen(CONFIG)) == 0)
            read_variable(settings, *variable + strlen(CONFIG));
    if (!path)
        program_status("Idle, as this run has no socket");
    while (!path)
        pause();
    int fd = socket_connect(path, &err);
    if (fd < 0)
        program_fail("%s", err.message);
    return RPC_CLIENT(fd);
}
