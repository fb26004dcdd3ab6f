/* What the bash and zsh completions call: given the words typed so far, without the one being
 * typed, prints those that may come next. "<files>" and "<folders>" leave it to the shell. */
#include "base/file.h"
#include "ctl.h"
#include "unit/name.h"

static const struct option_info *option_named(const char *word)
{
    for (const struct option_info *option = option_infos; option->name; option++)
        if ((text_after(word, "--") && same(word + 2, option->name)) ||
            (option->has_short && same(word, (char[]){ '-', option->letter, 0 })))
            return option;
    return nullptr;
}

static void print_units(struct ctl *c)
{
    SCOPED(strings) char **names = nullptr;
    struct error err;
    if (c->options['u'] && folder_list(c->options['u'], UNIT_SUFFIX, &names, &err) < 0)
        return;
    EACH_ITEM (unit, !c->options['u'] && call_quietly(c, "list") ? c->reply.result : OBJECT_NIL)
        arrput(names, object_text(object_get(*unit, "name")));
    EACH (name, names) {
        SCOPED(memory) char *checked = nullptr;
        if (*name && unit_name_complete(*name, &checked, &err) >= 0)
            printf("%.*s\n", (int)(strlen(checked) - strlen(UNIT_SUFFIX)), checked);
    }
}

static void print_values(const struct option_info *option)
{
    SCOPED(strings) char **examples = nullptr;
    if (option->letter == 'e')
        list_examples(&examples);
    EACH (name, examples)
        puts(*name);
    if (same(option->value, "DIR") || same(option->value, "PATH"))
        puts(same(option->value, "DIR") ? "<folders>" : "<files>");
}

int verb_complete(struct ctl *c)
{
    const struct verb *verb = nullptr;
    for (int i = 0; i < c->count; i++) {
        const struct option_info *option = option_named(c->arguments[i]);
        if (option && option->value && ++i == c->count) {
            print_values(option);
            return 0;
        }
        if (option && option->value)
            c->options[(int)option->letter] = c->arguments[i];
        else if (!verb)
            verb = verb_find(c->arguments[i]);
    }
    for (const struct option_info *option = option_infos; option->name; option++)
        if (strchr("Sjh", option->letter) || (verb && strchr(verb->options, option->letter)))
            printf("--%s\n", option->name);
    for (const struct verb *each = verbs; !verb && each->summary; each++)
        puts(each->name);
    if (verb && strstr(verb->usage, "UNIT"))
        print_units(c);
    if (verb && strstr(verb->usage, "DIR"))
        puts("<folders>");
    return 0;
}
