/* svcctl's command line and help. */
#include <getopt.h>

#include "ctl.h"

#define COMMON_OPTIONS "SjhV"

static void say(const char *format, va_list args) PRINTF(1, 0);

static void say(const char *format, va_list args)
{
    SCOPED(memory) char *text = nullptr;
    if (vasprintf(&text, format, args) < 0)
        abort();
    SCOPED(memory) char *safe = text_printable(text, strlen(text), "\n");
    fflush(stdout);
    fprintf(stderr, "svcctl: %s\n", safe);
}

int complain(int status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say(format, args);
    va_end(args);
    return status;
}

int complain_usage(const struct ctl *c, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say(format, args);
    va_end(args);
    if (c->verb)
        fprintf(stderr, "Usage: svcctl %s %s\n", c->verb->name, c->verb->usage);
    fprintf(stderr, "See svcctl %s%s--help.\n", c->verb ? c->verb->name : "", c->verb ? " " : "");
    return EXIT_USAGE;
}

const struct verb *verb_find(const char *name)
{
    for (const struct verb *verb = verbs; verb->name; verb++)
        if (same_nocase(verb->name, name))
            return verb;
    return nullptr;
}

static void print_options(const char *letters)
{
    for (const struct option_info *option = option_infos; option->name; option++) {
        if (!strchr(letters, option->letter))
            continue;
        SCOPED(memory)
        char *spelling = xasprintf(
            "%s--%s %s", option->has_short ? (char[]){ '-', option->letter, ',', ' ', 0 } : "",
            option->name, option->value ? option->value : "");
        printf("  %-20s %s\n", spelling, option->help);
    }
}

static int print_help(const struct verb *only)
{
    if (only) {
        printf("Usage: svcctl %s%s %s\n%s.\n", only->name, *only->options ? " [OPTION]..." : "",
               only->usage, only->summary ? only->summary : "List the words that may come next");
        if (only->details)
            printf("%s\n", only->details);
        putchar('\n');
        print_options(only->options);
        print_options("Sj");
        return 0;
    }
    puts("Usage: svcctl [--socket PATH] [--json] VERB ...\nControls a world that worldd runs.\n");
    for (const struct verb *verb = verbs; verb->name; verb++) {
        SCOPED(memory) char *spelling = xasprintf("%s %s", verb->name, verb->usage);
        if (verb->summary)
            printf("  %-30s %s\n", spelling, verb->summary);
    }
    putchar('\n');
    print_options(COMMON_OPTIONS);
    puts("\nSee svcctl(1).");
    return 0;
}

static bool read_options(struct ctl *c, int argc, char **argv)
{
    SCOPED(array) struct option *longs = nullptr;
    char shorts[32] = "", *end = shorts;
    for (const struct option_info *option = option_infos; option->name; option++) {
        arrput(longs, ((struct option){ option->name, option->value != nullptr, nullptr,
                                        option->letter }));
        if (option->has_short)
            end += sprintf(end, "%c%s", option->letter, option->value ? ":" : "");
    }
    arrput(longs, (struct option){});
    for (int letter; (letter = getopt_long(argc, argv, shorts, longs, nullptr)) != -1;) {
        if (letter == '?')
            return false;
        c->options[letter] = optarg ? optarg : "";
    }
    c->json = c->options['j'];
    return true;
}

static int check_verb(const struct ctl *c)
{
    for (const struct option_info *option = option_infos; option->name; option++) {
        const char *value = c->options[(int)option->letter];
        if (value && !strchr(COMMON_OPTIONS, option->letter) &&
            !strchr(c->verb->options, option->letter))
            return complain_usage(c, "%s does not take --%s", c->verb->name, option->name);
        if (value && option->value && !*value)
            return complain_usage(c, "--%s needs a value", option->name);
    }
    if (c->count < c->verb->least)
        return complain_usage(c, "too few arguments");
    if (c->verb->most >= 0 && c->count > c->verb->most)
        return complain_usage(c, "unexpected \"%.80s\"", c->arguments[c->verb->most]);
    return 0;
}

static int unknown_verb(const struct ctl *c, const char *name)
{
    struct guess guess = { .word = name };
    for (const struct verb *verb = verbs; verb->summary; verb++)
        guess_offer(&guess, verb->name);
    if (text_after(name, "list-unit"))
        guess_offer(&guess, guess.word = "list");
    bool habit = same_nocase(name, "enable") || same_nocase(name, "disable");
    return complain_usage(c, "unknown verb \"%.80s\"%s", name,
                          habit ? "; start and stop are remembered, so use those" : guess.hint);
}

static int run(struct ctl *c, int argc, char **argv)
{
    if (!read_options(c, argc, argv))
        return complain_usage(c, "put -- before an argument that starts with a dash");
    if (c->options['V'])
        return puts(PACKAGE_STRING) < 0;
    if (optind < argc && same(argv[optind], "help")) {
        c->options['h'] = "";
        optind++;
    }
    const char *name = optind < argc ? argv[optind++] : c->options['h'] ? nullptr : "list";
    if (name && !(c->verb = verb_find(name)))
        return unknown_verb(c, name);
    if (c->options['h'] || !c->verb)
        return print_help(c->verb);
    c->arguments = argv + optind;
    c->count = argc - optind;
    int status = check_verb(c);
    return status ? status : c->verb->run(c);
}

int main(int argc, char **argv)
{
    static struct ctl ctl;
    ctl.client = RPC_CLIENT(-1);
    argv[0] = "svcctl";
    int status = run(&ctl, argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        status = complain(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
    return status;
}
