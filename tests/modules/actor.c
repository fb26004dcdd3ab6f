/* Notes each hook but the turn as NAME:HOOK in ../trace. Files beside the trace direct it:
 *
 *   NAME.HOOK.fail    the hook fails           NAME.HOOK.hold   it waits until the file goes,
 *   NAME.HOOK.crash   it crashes                                or the start is cancelled
 *   NAME.HOOK.flood   it prints without end    NAME.HOOK.stuck  it waits regardless */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <worldd.h>

static bool told(wd *w, const char *hook, const char *what)
{
    char path[512];
    snprintf(path, sizeof path, "../%.*s.%s.%s", (int)strcspn(wd_name(w), "."), wd_name(w), hook,
             what);
    return access(path, F_OK) == 0;
}

static void obey(wd *w, const char *hook)
{
    while (told(w, hook, "stuck") ||
           (told(w, hook, "hold") && !(wd_cancelled(w) && strcmp(hook, "provision") == 0)))
        usleep(1000);
    for (int i = 0; i < 2000 && told(w, hook, "flood"); i++)
        puts("noise, noise, noise, noise, noise, noise, noise, noise, noise");
    if (told(w, hook, "fail"))
        wd_fail(w, "told to fail in %s", hook);
    if (told(w, hook, "crash"))
        abort();
}

static void note(wd *w, const char *hook)
{
    FILE *trace = fopen("../trace", "ae");
    if (!trace)
        wd_fail(w, "cannot open the trace");
    fprintf(trace, "%.*s:%s\n", (int)strcspn(wd_name(w), "."), wd_name(w), hook);
    fclose(trace);
    obey(w, hook);
}

void wd_provision(wd *w)
{
    const wd_file *asset;
    if (wd_config_text(w, "Greeting", nullptr))
        wd_log(w, "%s", wd_config_text(w, "Greeting", ""));
    for (size_t i = 0; (asset = wd_asset_at(w, i)); i++)
        wd_log(w, "asset %s has %zu bytes: %.20s", asset->name, asset->size,
               wd_asset(w, asset->name)->data);
    note(w, "provision");
}

void wd_populate(wd *w)
{
    note(w, "populate");
}

void wd_up(wd *w)
{
    note(w, "up");
}

void wd_turn(wd *w)
{
    obey(w, "turn");
}

void wd_down(wd *w)
{
    note(w, "down");
}

void wd_deinit(wd *w)
{
    note(w, "deinit");
}
