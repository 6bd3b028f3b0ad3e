#include "base/conf/options.h"
#include "base/conf/properties.h"
#include "base/text/spelling.h"
#include "support/test.h"

#define BYTES(literal) ((vk_bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

static void expect_pair(vk_bytes text, const char *key, const char *value)
{
    vk_conf conf = {0};
    vk_error err;
    assert_ok(vk_properties_parse(text, &conf, &err));
    assert_int_equal(conf.entries.count, 1);
    assert_string_equal(conf.entries.first->key, key);
    assert_string_equal(conf.entries.first->value, value);
    vk_conf_free(&conf);
}

static void reads_javas_syntax(void **state)
{
    (void)state;
    expect_pair(BYTES("a=b"), "a", "b");
    expect_pair(BYTES("  a \t: b = c  \n"), "a", "b = c");
    expect_pair(BYTES("a   b # not a comment"), "a", "b # not a comment");
    expect_pair(BYTES("a"), "a", "");
    expect_pair(BYTES("# x \\\n! y\n\n a=1\na=2"), "a", "2");
    expect_pair(BYTES("a=1,\\\n    2,\\\r\n\t3\\"), "a", "1,2,3");
    expect_pair(BYTES("a\\ \\=b=C:\\\\x\\ty\\\\\n"), "a =b", "C:\\x\ty\\");
    expect_pair(BYTES("a=\\u00e9\\uD83D\\ude00"), "a", "\xc3\xa9\xf0\x9f\x98\x80");
}

static void reads_files_as_people_save_them(void **state)
{
    (void)state;
    const char *value = "\xc3\xa9";
    expect_pair(BYTES("\xef\xbb\xbf"
                      "a=\xc3\xa9\r\n\r\n"),
                "a", value);
    expect_pair(BYTES("#\ra=\xe9\r"), "a", value);
    expect_pair(BYTES("a\xc2\xa0\xc3\xa9\xc2\xa0"), "a", value);
    expect_pair(BYTES("\xff\xfe"
                      "a\0=\0\xe9\0\r\0\n\0"),
                "a", value);
    expect_pair(BYTES("\xfe\xff\0a\0=\0\xe9"), "a", value);
    expect_pair(BYTES("a\0=\0\xe9\0"), "a", value);
    expect_pair(BYTES("\xff\xfe\0\0a\0\0\0=\0\0\0\xe9\0\0\0"), "a", value);
}

static void errors_name_the_line(void **state)
{
    (void)state;
    vk_conf conf = {0};
    vk_error err;
    assert_false(vk_properties_parse(BYTES("a=1\r\n\r\nb=C:\\users"), &conf, &err));
    assert_contains(err.message, "line 3: \\u needs four hex digits");
    assert_false(vk_properties_parse(BYTES("abc=1\nb=\0"), &conf, &err));
    assert_contains(err.message, "line 2: a NUL");
    vk_conf_free(&conf);
}

static void splits_words_as_a_shell_does(void **state)
{
    (void)state;
    static const char *const expected[] = {"a b", "c\"d\\e", "", "f g", "h\\"};
    vk_strings words = {0};
    vk_error err;
    assert_ok(vk_split_words(" 'a b' \"c\\\"d\\e\"\t'' f\\ g 'h\\'", &words, &err));
    assert_int_equal(words.count, VK_COUNT(expected));
    for (size_t i = 0; i < words.count; i++) assert_string_equal(words.items[i], expected[i]);
    assert_false(vk_split_words("a 'b", &words, &err));
    vk_strings_free(&words);
}

static const char *suggest(const char *word)
{
    static const char *const known[] = {"exec", "masters", "master"};
    vk_spelling spelling = {.word = word};
    for (size_t i = 0; i < VK_COUNT(known); i++) vk_spelling_offer(&spelling, known[i]);
    return spelling.nearest ? spelling.nearest : "";
}

static void suggests_the_nearest_word(void **state)
{
    (void)state;
    assert_string_equal(suggest("matser"), "master");
    assert_string_equal(suggest("MASTER"), "master");
    assert_string_equal(suggest("mstr"), "master");
    assert_string_equal(suggest("exe"), "exec");
    assert_string_equal(suggest("ex"), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_javas_syntax),
        cmocka_unit_test(reads_files_as_people_save_them),
        cmocka_unit_test(errors_name_the_line),
        cmocka_unit_test(splits_words_as_a_shell_does),
        cmocka_unit_test(suggests_the_nearest_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
