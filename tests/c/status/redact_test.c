#include "status/redact.h"
#include "support/test.h"

#define HIDDEN "*********(redacted)"

static void assert_shown(const char *pattern, const char *key, const char *value,
                         const char *expected)
{
    vk_conf conf = {0};
    vk_arena arena = {0};
    vk_conf_set(&conf, "spark.redaction.regex", pattern);
    vk_redactor *redactor = vk_redactor_new(&conf);
    vk_pairs shown = vk_redact(redactor, (vk_pairs){&(vk_pair){key, value}, 1}, &arena);
    assert_string_equal(shown.items[0].value, expected);
    vk_redactor_free(redactor);
    vk_arena_free(&arena);
    vk_conf_free(&conf);
}

#define assert_hidden(pattern, key, value) assert_shown(pattern, key, value, HIDDEN)
#define assert_kept(pattern, key, value) assert_shown(pattern, key, value, value)

static void the_pattern_is_tried_on_keys_and_values(void **state)
{
    (void)state;
    assert_hidden(NULL, "spark.hadoop.fs.s3a.Access.Key", "x");
    assert_hidden(NULL, "spark.url", "jdbc:db?PASSWORD=x");
    assert_kept(NULL, "spark.job.description", "count tokens");
    assert_kept(NULL, "spark.master", "local");

    assert_hidden("(?i)pin[\\d\\-]+|(?:key)", "x", "PIN-12");
    assert_kept("pin\\d", "password", "pinx");
    assert_hidden("(?<!s)pin\\p{Lu}", "x", "\xff a pin\xc3\x89");
    assert_kept("(?<!s)pin", "x", "spin");
    assert_hidden("(unclosed", "spark.master", "local");
}

static void keys_that_name_secrets_go_under_any_pattern(void **state)
{
    (void)state;
    static const char *const secrets[] = {
        "spark.executorEnv.API_KEY",
        "spark.executorEnv.OPENAI_APIKEY",
        "spark.executorEnv.API_KEY_PROD",
        "spark.executorEnv.DB_PW",
        "spark.executorEnv.SLACK_WEBHOOK_URL",
        "spark.my.apiKey",
        "spark.executorEnv.DB_PASS_2",
        "spark.executorEnv.MYSQL_PWD",
        "vonk.ui.token",
        "spark.hadoop.fs.azure.account.key.shop.dfs.core.windows.net"};
    static const char *const others[] = {"vonk.cluster.keyFile", "spark.sql.mapKeyDedupPolicy",
                                         "spark.my.bypass", "spark.my.monkey",
                                         "spark.hadoop.fs.s3a.aws.credentials.provider"};
    for (size_t i = 0; i < VK_COUNT(secrets); i++) {
        assert_hidden(NULL, secrets[i], "x");
        assert_hidden("pin", secrets[i], "x");
    }
    for (size_t i = 0; i < VK_COUNT(others); i++) assert_kept(NULL, others[i], "x");
    assert_hidden(NULL, "header", "Bearer x");
    assert_kept(NULL, "hadoop.security.authorization", "false");
}

static void passwords_in_addresses_go(void **state)
{
    (void)state;
    assert_shown(NULL, "db", "postgres://ann:w0rd@db:5432/shop",
                 "postgres://ann:" HIDDEN "@db:5432/shop");
    assert_shown(NULL, "db", "redis://:a/b@c@db s3a://id:12ab@bucket/in",
                 "redis://:" HIDDEN "@db s3a://id:" HIDDEN "@bucket/in");
    assert_shown(NULL, "repo", "git+https://ghp123@forge/a", "git+https://" HIDDEN "@forge/a");
    assert_hidden(NULL, "db", "ann:w0rd@tcp(db)/shop");
    assert_hidden(NULL, "db", "jdbc:oracle:thin:ann/w0rd@db:1521/shop");
    assert_hidden(NULL, "db", "Server=db;UID=ann;PWD=w0rd");
    assert_hidden(NULL, "url", "https://maps/v1?q=x&api_key=123");

    assert_kept(NULL, "in", "hdfs://name:8020/user/ann@site");
    assert_kept(NULL, "in", "abfss://logs@shop.dfs.core.windows.net:443/in");
    assert_kept(NULL, "image", "vonk:1@sha256:00ff");
    assert_kept(NULL, "principal", "ann/node@SITE.ORG");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_pattern_is_tried_on_keys_and_values),
        cmocka_unit_test(keys_that_name_secrets_go_under_any_pattern),
        cmocka_unit_test(passwords_in_addresses_go),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
