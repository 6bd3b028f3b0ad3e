#include "base/text/json.h"
#include "support/test.h"

/* Parses `text` and writes it again, or gives the error's message. */
static void assert_rewritten(const char *text, const char *expected)
{
    vk_arena arena = {0};
    vk_buf out = {0};
    vk_error err;
    const vk_json *tree = vk_json_parse(vk_bytes_of(text), &arena, &err);
    if (tree) vk_json_put_tree(&(vk_json_writer){&out}, NULL, tree);
    assert_string_equal(tree ? vk_buf_text(&out) : err.message, expected);
    vk_buf_free(&out);
    vk_arena_free(&arena);
}

static void values_survive_a_round_trip(void **state)
{
    (void)state;
    assert_rewritten("\xef\xbb\xbf { \"a\" : [ 1, true, null, {}, [] ], \"\": \"\\u00e9\" }\r\n",
                     "{\"a\":[1,true,null,{},[]],\"\":\"\xc3\xa9\"}");
    assert_rewritten("[9223372036854775807,-9223372036854775808,9223372036854775808]",
                     "[9223372036854775807,-9223372036854775808,9.223372036854776e+18]");
    assert_rewritten("[0.1,2.0,1e2,-0]", "[0.1,2.0,100.0,0]");
    assert_rewritten("\"a\\u0000\\\"\\\\\\n\\u001b\\u009b\"",
                     "\"a\\u0000\\\"\\\\\\n\\u001b\\u009b\"");
}

static void bytes_that_are_not_utf8_are_replaced(void **state)
{
    (void)state;
#define REPLACED "\xef\xbf\xbd"
    assert_rewritten("\"\xff \xc0\x80 \xed\xa0\x80 \xf0\x9f\x94\xa5 \xe2\x82\"",
                     "\"" REPLACED " " REPLACED REPLACED " " REPLACED REPLACED REPLACED
                     " \xf0\x9f\x94\xa5 " REPLACED REPLACED "\"");
}

static void faults_are_placed(void **state)
{
    (void)state;
    assert_rewritten("{\"a\":_}", "malformed JSON at byte 6: invalid char in json text");
    assert_rewritten("[1,", "malformed JSON at byte 3: premature EOF");
    assert_rewritten("", "malformed JSON at byte 0: premature EOF");
}

static void nesting_has_a_limit(void **state)
{
    (void)state;
    char text[2 * VK_JSON_MAX_DEPTH + 1] = {0};
    memset(text, '[', VK_JSON_MAX_DEPTH);
    memset(text + VK_JSON_MAX_DEPTH, ']', VK_JSON_MAX_DEPTH);
    assert_rewritten(text, text);
    text[VK_JSON_MAX_DEPTH] = '[';
    assert_rewritten(text, "JSON is nested more than 1000 deep");
}

static void lookups_accept_anything(void **state)
{
    (void)state;
    vk_arena arena = {0};
    vk_error err;
    const vk_json *tree =
        vk_json_parse(vk_bytes_of("{\"a\":{\"b\":7},\"c\":[\"x\"]}"), &arena, &err);
    assert_int_equal(vk_json_as_int(vk_json_path(tree, "a.b"), 0), 7);
    assert_null(vk_json_path(tree, "a.b.c"));
    assert_int_equal(vk_json_int(vk_json_get(tree, "c"), "b", -1), -1);
    assert_string_equal(vk_json_text(vk_json_get(tree, "z"), "b", "none"), "none");
    assert_int_equal(vk_json_count(vk_json_get(tree, "c")), 1);
    vk_arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_survive_a_round_trip),
        cmocka_unit_test(bytes_that_are_not_utf8_are_replaced),
        cmocka_unit_test(faults_are_placed),
        cmocka_unit_test(nesting_has_a_limit),
        cmocka_unit_test(lookups_accept_anything),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
