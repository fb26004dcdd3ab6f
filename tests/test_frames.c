/* Cutting a byte stream into msgpack values. */
#include "base/frame.h"
#include "base/json.h"
#include "suite.h"

static void pack_sample(struct pack *p)
{
    static const char long_text[70000] = "x";
    pack_map(p, nullptr);
    pack_array(p, "numbers");
    for (int shift = 0; shift < 63; shift += 3) {
        pack_uint(p, nullptr, (uint64_t)1 << shift);
        pack_object(p, nullptr, object_from_int(-((int64_t)1 << shift)));
    }
    pack_end(p);
    pack_real(p, "real", 0.1);
    pack_text(p, "nothing", nullptr);
    for (size_t size = 0; size < sizeof long_text; size = size * 15 + 20)
        pack_object(p, "text", object_from_text(long_text, size));
    pack_end(p);
}

START_TEST(any_split_gives_the_same_frames)
{
    struct pack p = {};
    pack_sample(&p);
    struct frame whole = frame_from_pack(&p), frame = {};
    pack_sample(&p);
    struct inbox inbox = { .limit = MIB };
    struct error err;
    uint64_t seed = (uint64_t)_i;
    int frames = 0, r;
    for (size_t at = 0, size; at < arrlenu(p.data); at += size) {
        size = 1 + random_below(&seed, _i % 2 ? 3 : 5000);
        size = MIN(size, arrlenu(p.data) - at);
        inbox_add(&inbox, p.data + at, size);
        for (; (r = inbox_next(&inbox, &frame, &err)) > 0; frames++)
            ck_assert(msgpack_object_equal(frame.root, whole.root));
        if (r < 0)
            give_up("%s", err.message);
    }
    ck_assert_int_eq(frames, 2);
}
END_TEST

static const struct {
    const char *bytes, *says;
} bad[] = {
    { "\xdd\xff\xff\xff\xff", "larger than the limit" },
    { "\xdf\x7f\xff\xff\xff", "larger than the limit" },
    { "\xdb\x7f\xff\xff\xff", "larger than the limit" },
    { "\xc1", "not msgpack" },
    { "\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91"
      "\x91\x91"
      "\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x01",
      "32 deep" },
};

START_TEST(bad_frames_are_refused_from_their_headers)
{
    struct inbox inbox = { .limit = MIB };
    struct frame frame = {};
    struct error err;
    inbox_add(&inbox, bad[_i].bytes, strlen(bad[_i].bytes));
    ck_assert_int_lt(inbox_next(&inbox, &frame, &err), 0);
    ASSERT_HAS(err.message, bad[_i].says);
}
END_TEST

START_TEST(json_keeps_every_digit_and_escapes_controls)
{
    struct pack p = {};
    pack_array(&p, nullptr);
    pack_uint(&p, nullptr, UINT64_MAX);
    pack_object(&p, nullptr, (msgpack_object){ MSGPACK_OBJECT_FLOAT32, { .f64 = 0.1f } });
    pack_real(&p, nullptr, -__builtin_inf());
    pack_text(&p, nullptr, "\"\\\n\033\xc2\x9b\xc3\xa9");
    pack_end(&p);
    struct text_buffer buffer;
    json_write(text_open(&buffer), frame_from_pack(&p).root);
    ck_assert_str_eq(text_close(&buffer),
                     "[18446744073709551615,0.1,\"-inf\",\"\\\"\\\\\\n\\u001b\\u009b\xc3\xa9\"]");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, any_split_gives_the_same_frames, 0, 4);
    ADD_ROWS(tests, bad_frames_are_refused_from_their_headers, bad);
    tcase_add_test(tests, json_keeps_every_digit_and_escapes_controls);
}
