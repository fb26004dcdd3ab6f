/* Verbs that read the world's files: show and cat. */
#include "base/file.h"
#include "ctl.h"
#include "unit/catalog.h"

int find_unit_files(const char *folder, const char *typed, char **name, char ***files)
{
    struct error err;
    if (unit_name_complete(typed, name, &err) < 0)
        return complain(EXIT_UNKNOWN_UNIT, "%s", err.message);
    unit_find_files(folder, *name, files);
    if (*files)
        return 0;
    SCOPED(strings) char **others = nullptr;
    struct guess guess = { .word = *name };
    if (folder_list(folder, UNIT_SUFFIX, &others, &err) >= 0)
        EACH (other, others)
            guess_offer(&guess, *other);
    return complain(EXIT_UNKNOWN_UNIT, "there is no unit %s in %s%s", *name, folder,
                    guess.distance < 3 ? guess.hint : "");
}

static void print_directive(msgpack_object name, msgpack_object value)
{
    print_value(PLAIN, name);
    putchar('=');
    SCOPED(memory) char *key = object_text(name);
    bool time = text_ends_with(key, "Sec") || same(key, "Budget");
    if (value.type == MSGPACK_OBJECT_ARRAY) {
        EACH_ITEM (item, value) {
            fputs(item == value.via.array.ptr ? "" : " ", stdout);
            print_value(PLAIN, *item);
        }
    } else if (value.type == MSGPACK_OBJECT_BOOLEAN) {
        fputs(value.via.boolean ? "yes" : "no", stdout);
    } else if (time && object_uint(value)) {
        usec_t usec = object_uint(value), unit = usec % USEC_PER_MSEC  ? 1
                                                 : usec % USEC_PER_SEC ? USEC_PER_MSEC
                                                                       : USEC_PER_SEC;
        printf("%llu%s", (unsigned long long)(usec / unit),
               unit == 1               ? "us"
               : unit == USEC_PER_MSEC ? "ms"
                                       : "s");
    } else {
        print_value(PLAIN, value);
    }
    putchar('\n');
}

static int load_offline(struct ctl *c)
{
    SCOPED(memory) char *name = nullptr;
    SCOPED(strings) char **files = nullptr;
    int status = find_unit_files(c->options['u'], c->arguments[0], &name, &files);
    if (status)
        return status;
    SCOPED(unit) struct unit *u = unit_load(name, files, nullptr);
    if (u->error)
        return complain(EXIT_FAILURE, "%s", u->error);
    SCOPED(pack) struct pack p = {};
    unit_pack(u, &p, nullptr);
    c->reply.frame = frame_from_pack(&p);
    c->reply.result = c->reply.frame.root;
    return 0;
}

int verb_show(struct ctl *c)
{
    int status = works_offline(c) ? load_offline(c) : call_for_unit(c, "show", c->arguments[0]);
    if (status || printed_json(c))
        return status;
    EACH_PAIR (pair, c->reply.result) {
        if (pair->val.type != MSGPACK_OBJECT_MAP)
            print_directive(pair->key, pair->val);
        EACH_PAIR (setting, pair->val) {
            fputs("Config.", stdout);
            print_directive(setting->key, setting->val);
        }
    }
    return 0;
}

static int cat_file(const struct ctl *c, const char *path, struct pack *json)
{
    SCOPED(memory) char *text = nullptr;
    struct error err;
    size_t size;
    if (file_read(path, INI_FILE_MAX, &text, &size, &err) < 0)
        return complain(EXIT_FAILURE, "%s", err.message);
    bool first = !json->open[0].count;
    SCOPED(memory) char *safe = text_printable(text, size, "\t\r\n");
    utf8_repair(text);
    pack_map(json, nullptr);
    pack_text(json, "path", path);
    pack_text(json, "text", text);
    pack_end(json);
    if (c->json)
        return 0;
    fputs(first ? "# " : "\n# ", stdout);
    print_text(BOLD, path);
    putchar('\n');
    for (const char *s = safe; *s; s++)
        if (*s != '\r' || s[1] != '\n')
            putchar(*s == '\r' ? '\n' : *s);
    fputs(size && !strchr("\r\n", text[size - 1]) ? "\n" : "", stdout);
    return 0;
}

int verb_cat(struct ctl *c)
{
    SCOPED(memory) char *folder = nullptr;
    SCOPED(pack) struct pack json = {};
    int status = find_folder(c, &folder);
    pack_array(&json, nullptr);
    for (int i = 0; !status && i < c->count; i++) {
        SCOPED(memory) char *name = nullptr;
        SCOPED(strings) char **files = nullptr;
        status = find_unit_files(folder, c->arguments[i], &name, &files);
        EACH (file, files)
            status = status ? status : cat_file(c, *file, &json);
    }
    pack_end(&json);
    if (!status && c->json)
        print_packed_json(&json);
    return status;
}
