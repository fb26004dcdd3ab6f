/* Schema files and field types. */
#include "schema/schema.h"
#include "suite.h"

static int parse(struct schema *schema, const char *text, struct error *err)
{
    int r = schema_parse_types(schema, "x.schema", text, strlen(text), err);
    return r < 0 ? r : schema_parse_prefabs(schema, "x.schema", text, strlen(text), err);
}

static const struct field *field_of_type(const char *type)
{
    struct schema schema = {};
    struct error err;
    ASSERT_OK(parse(&schema, xasprintf("[Component C]\nf=%s\n", type), &err), err);
    return schema.components[0]->fields;
}

static const char canonical[] = "[Component Crop visible=owner]\n"
                                "kind=enum(wheat, barley) default=barley\n"
                                "name=string(12) index default=\"a \\\"b\\\" # \xc3\xa9\"\n"
                                "at=f32[3] default=1,0.1,-3\n"
                                "[Component Ripe]\n"
                                "[Resource Cache transient]\n"
                                "names=string(3)[2] default=\"a b\",\"c\"\n"
                                "[Event Plant client]\n"
                                "where=entity\n"
                                "[Prefab wheat]\n"
                                "Crop.kind=wheat\n"
                                "Ripe=\n";

static const char *const spellings[] = {
    canonical,
    "\xef\xbb\xbf; as saved on Windows\r\n[prefab  wheat] # first\r\ncrop.KIND = \"Wheat\" ; "
    "sic\r\nripe=yes\r\n"
    "[ COMPONENT Crop  Visible = Owner ]\r\n\tkind = ENUM ( wheat barley, )  DEFAULT = Barley\r\n"
    "name=String(12) default='a \"b\" # \xc3\xa9' Index # note\r\nat=F32 [3] default=[1, 0.1, "
    "\\\r\n -3]\r\n"
    "[component Ripe]\r[resource Cache Transient]\r"
    "names=string(3)[2] default=\"a b\", c\n[event Plant CLIENT]\nwhere=Entity",
};

START_TEST(spellings_read_the_same)
{
    struct schema schema = {};
    struct error err;
    ASSERT_OK(parse(&schema, spellings[_i], &err), err);
    ck_assert_str_eq(schema_text(&schema, false), canonical);
}
END_TEST

static const struct {
    const char *text, *says;
} mistakes[] = {
    { "[Componnet A]", "x.schema:1: a section starts with Component" },
    { "[Component]", "needs a name" },
    { "[Component 9lives]", "is not a name" },
    { "[Component A transient]", "unknown option \"transient\"" },
    { "[Component A]\n[Resource a]", "x.schema:2: a is already declared at x.schema:1" },
    { "[Component worldd_x]", "reserved" },
    { "[Component A]\nx=f33", "x.schema:2: x: \"f33\" is not a type" },
    { "[Component A]\nx=f32\nX=f32", "already declared" },
    { "[Component A]\nentity=u8", "column in SQL" },
    { "[Component A]\nx=u8 default=256", "256 is out of range" },
    { "[Component A]\nx=f32 default=1,5", "no comma" },
    { "[Component A]\nx=string(2) default=abc", "takes 3 bytes" },
    { "[Component A]\nx=string", "string(32)" },
    { "[Component A]\nx=enum(a, A)", "twice" },
    { "[Component A]\nx=enum()", "1 to 256 names" },
    { "[Component A]\nx=f32[0]", "out of range" },
    { "[Component A]\nx=f32[3", "unknown option" },
    { "[Component A]\nx=string(1000000)[1000000]", "larger than the limit" },
    { "[Component A]\nx=f32 indexed", "unknown option \"indexed\"" },
    { "[Component A]\nx=u8\n[Prefab p]\nA.y=1", "x.schema:4: A has no field \"y\"" },
    { "[Component Crop]\n[Prefab p]\nCorp=", "did you mean \"Crop\"" },
    { "[Resource R]\n[Prefab p]\nR=", "is a resource" },
};

START_TEST(mistakes_name_their_line)
{
    struct schema schema = {};
    struct error err;
    ck_assert_int_lt(parse(&schema, mistakes[_i].text, &err), 0);
    ASSERT_HAS(err.message, mistakes[_i].says);
}
END_TEST

/* A null `reads` is refused. */
static const struct {
    const char *type, *typed, *reads;
} values[] = {
    { "bool", "Yes", "true" },
    { "bool", "2", nullptr },
    { "i8", "-128", "-128" },
    { "i8", "-129", nullptr },
    { "i16", "0x7fff", "32767" },
    { "i32", "010", "10" },
    { "i32", "1.5", nullptr },
    { "i64", "-9223372036854775808", "-9223372036854775808" },
    { "i64", "9223372036854775808", nullptr },
    { "u8", "-1", nullptr },
    { "u16", "65536", nullptr },
    { "u32", "", nullptr },
    { "u64", "18446744073709551615", "18446744073709551615" },
    { "u64", "18446744073709551616", nullptr },
    { "f32", "0.1", "0.1" },
    { "f32", "1e39", nullptr },
    { "f64", "1e999", nullptr },
    { "f64", "-inf", "-inf" },
    { "entity", "9007199254740992", nullptr },
    { "enum(a, b)", "B", "b" },
    { "enum(a, b)", "1", nullptr },
    { "string(2)", "\xc3\xa9", "\"\xc3\xa9\"" },
    { "string(2)", "\xc3", nullptr },
    { "u8[3]", "7", "7,7,7" },
    { "u8[3]", "1,2", nullptr },
};

START_TEST(values_are_never_cut_or_wrapped)
{
    const struct field *f = field_of_type(values[_i].type);
    char value[64];
    struct error err;
    int r = field_parse(f, values[_i].typed, value, &err);
    ck_assert_int_eq(r >= 0, values[_i].reads != nullptr);
    if (r < 0)
        return;
    struct text_buffer buffer;
    field_print(f, value, text_open(&buffer));
    ck_assert_str_eq(text_close(&buffer), values[_i].reads);
}
END_TEST

static const struct {
    const char *from, *to;
    bool widens;
} changes[] = {
    { "u8", "i16", true },
    { "i8", "u64", false },
    { "i16", "f32", true },
    { "i32", "f32", false },
    { "u32", "f64", true },
    { "i64", "f64", false },
    { "f32", "f64", true },
    { "f64", "f32", false },
    { "f32", "i64", false },
    { "string(4)", "string(5)", true },
    { "string(5)", "string(4)", false },
    { "u8[2]", "u16[3]", true },
    { "u8[2]", "u8", false },
    { "enum(a, b)", "enum(c, b, a)", true },
    { "enum(a, b)", "enum(a)", false },
};

START_TEST(only_lossless_changes_widen)
{
    ck_assert_int_eq(field_widens(field_of_type(changes[_i].from), field_of_type(changes[_i].to)),
                     changes[_i].widens);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(tests, spellings_read_the_same, spellings);
    ADD_ROWS(tests, mistakes_name_their_line, mistakes);
    ADD_ROWS(tests, values_are_never_cut_or_wrapped, values);
    ADD_ROWS(tests, only_lossless_changes_widen, changes);
}
