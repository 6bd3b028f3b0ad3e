/* URLs, globs, and references in settings. */
#include "base/conf/conf.h"
#include "base/text/glob.h"
#include "base/text/url.h"
#include "support/test.h"

static void assert_url(const char *text, const char *expected)
{
    vk_url url = vk_url_parse(text);
    const vk_bytes parts[] = {url.scheme, url.authority, url.address, url.host};
    vk_buf found = {0};
    for (size_t i = 0; i < VK_COUNT(parts); i++)
        vk_buf_printf(&found, "%.*s|", (int)parts[i].size, parts[i].data);
    vk_buf_puts(&found, url.path);
    assert_string_equal(vk_buf_text(&found), expected);
    vk_buf_free(&found);
}

static void a_url_is_cut_into_its_parts(void **state)
{
    (void)state;
    assert_url("https://u:p@w@h:1/a@b?c", "https|u:p@w@h:1|h:1|h|/a@b?c");
    assert_url("spark://[::1]:7077", "spark|[::1]:7077|[::1]:7077|[::1]|");
    assert_url("minio:9000/x", "|minio:9000|minio:9000|minio|/x");
    assert_url("file:/a", "file||||/a");
    assert_url("file:///a", "file||||/a");
    assert_url("http://[", "http|[|[|[|");
    assert_url("", "||||");
    assert_true(vk_url_is_http("HTTPS://h"));
    assert_false(vk_url_is_http("httpd://h"));
    assert_string_equal(vk_url_show("http://u:p@h:1/a?key=x").text, "http://h:1/a");
}

static void a_glob_matches_characters_and_alternatives(void **state)
{
    (void)state;
    assert_true(vk_glob_matches("spark.{a,b{c,d}}.*", "spark.bd.x/y"));
    assert_false(vk_glob_matches("spark.{a,b}.*", "spark.ab.x"));
    assert_true(vk_glob_matches("?[^a]", "\xc3\xa9\xe4\xb8\x96"));
    assert_true(vk_glob_matches("local\\[*]", "local[4,2]"));
    assert_false(vk_glob_matches("local", "local[4]"));
}

static void references_follow_the_settings_that_they_name(void **state)
{
    (void)state;
    vk_error err;
    vk_conf conf = {0}, sent = {0};
    setenv("VONK_TEST_ROOT", "/${spark.mine}", 1);
    const char *given = "${env:VONK_TEST_ROOT}/${spark.task.cpus}/${nothing}/${a b}/$${";
    vk_conf_set(&conf, "spark.eventLog.dir", given);
    vk_conf_set(&conf, "spark.mine", "x");
    const char *expanded = "/x/1/${nothing}/${a b}/$${";
    assert_string_equal(
        vk_conf_text(&conf, (vk_setting_id)(vk_setting_find("spark.eventLog.dir") - vk_settings)),
        expanded);
    assert_string_equal(vk_conf_get(&conf, "spark.eventLog.dir"), given);

    vk_buf wire = {0};
    vk_conf_encode(&conf, &wire);
    unsetenv("VONK_TEST_ROOT");
    vk_cursor in = vk_cursor_over(vk_buf_bytes(&wire));
    vk_conf_decode(&sent, &in);
    assert_string_equal(vk_conf_get(&sent, "spark.eventLog.dir"), expanded);

    vk_conf_set(&conf, "spark.executor.cores", "${spark.mine}");
    assert_false(vk_conf_validate(&conf, &err));
    assert_contains(err.message, "spark.executor.cores is \"x\"");
    vk_conf_set(&conf, "spark.mine", "3");
    assert_ok(vk_conf_validate(&conf, &err));
    assert_int_equal(vk_conf_int(&conf, VK_SET_EXECUTOR_CORES), 3);
    vk_conf_set(&conf, "spark.mine", "${spark.executor.cores}${spark.executor.cores}");
    assert_false(vk_conf_validate(&conf, &err));
    assert_contains(err.message, "spark.executor.cores: its references lead in a circle");
    vk_buf_free(&wire);
    vk_conf_free(&conf);
    vk_conf_free(&sent);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_url_is_cut_into_its_parts),
        cmocka_unit_test(a_glob_matches_characters_and_alternatives),
        cmocka_unit_test(references_follow_the_settings_that_they_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
