/* The parts of the remote stores that need no server. tests/clusters has the rest. */
#include "fs/hdfs/token.h"
#include "fs/hdfs/webhdfs.h"
#include "fs/s3/profile.h"
#include "fs/s3/signature.h"

#include "fs/files.h"

/* The "GET Object" example in Amazon's description of Signature Version 4. */
static void a_request_is_signed_as_amazon_documents(void **state)
{
    (void)state;
    vk_error err;
    vk_strings headers = {0};
    VK_PUSH(&headers, vk_strdup("range:bytes=0-9"));
    vk_aws_request request = {"s3",
                              "GET",
                              "examplebucket.s3.amazonaws.com",
                              "us-east-1",
                              "/test.txt",
                              "",
                              .signs_body = true,
                              .now_ms = vk_aws_time_ms("2013-05-24T00:00:00.000Z")};
    vk_aws_keys keys = {"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};
    assert_ok(vk_aws_sign(&request, &keys, &headers, &err));
    assert_contains(VK_LAST(&headers),
                    "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
    assert_int_equal(vk_aws_time_ms("Fri, 24 May 2013 00:00:00 GMT"), request.now_ms);
    assert_int_equal(vk_aws_time_ms("2013-05-23T18:30:00.5-05:30"), request.now_ms);
    assert_true(vk_aws_add_checksum(LITERAL(""), &headers));
    assert_string_equal(VK_LAST(&headers), "content-md5:1B2M2Y8AsgTpgAmY7PhCfg==");
    vk_strings_free(&headers);
}

static void assert_profile(vk_bytes file, const char *name, const char *expected)
{
    vk_conf values = {0};
    assert_int_equal(vk_aws_profile_parse(file, name, &values), expected != NULL);
    if (expected) assert_string_equal(vk_conf_get(&values, "key"), expected);
    vk_conf_free(&values);
}

static void a_profile_is_read_as_people_save_it(void **state)
{
    (void)state;
    vk_bytes text =
        LITERAL("\xef\xbb\xbf[a]\r\nkey=1\r\n\r\n [ b ] # mine\r\n;key=2\r\nKEY = x=y ");
    assert_profile(text, "a", "1");
    assert_profile(text, "b", "x=y");
    assert_profile(text, "c", NULL);
    assert_profile(LITERAL("[profile  \"a b\"]\rkey: 'x#y' ; old\r"), "a b", "x#y");
    assert_profile(LITERAL("[A]\nkey=1\n[a]\nkey=2\n[a]\nkey=3\ns3 =\n  key = 4\n"), "a", "3");
    assert_profile(LITERAL("[Default]\n  s3 =\n  key = 1"), "default", "1");
    assert_profile(LITERAL("\xff\xfe[\0a\0]\0\n\0k\0e\0y\0=\0x\0"), "a", "x");
}

static void assert_token(vk_bytes file, const char *authority, const char *expected)
{
    vk_conf tokens = {0};
    assert_true(vk_hdfs_tokens_parse(file, &tokens));
    assert_string_equal(vk_hdfs_tokens_choose(&tokens, authority), expected);
    assert_false(vk_hdfs_tokens_parse((vk_bytes){file.data, 25}, &tokens));
    vk_conf_free(&tokens);
}

static void the_token_for_the_host_is_chosen(void **state)
{
    (void)state;
    vk_bytes file = LITERAL("HDTS\0\4"
                            "\0\1i\1p\4YARN\3two"
                            "\0\1i\1p\4HDFS\6two2:1"
                            "\0\1i\1p\4HDFS\3two"
                            "\0\1i\1p\4HDFS\11ha-hdfs:n\0");
    assert_token(file, "two:9870", "AWkBcARIREZTA3R3bw");
    assert_token(file, "n", "AWkBcARIREZTCWhhLWhkZnM6bg");
    assert_token(file, "other", "AWkBcARIREZTBnR3bzI6MQ");
    assert_token(LITERAL("HDTS\1\30\12\26\12\1n\22\21\12\1i\22\1p\32\4HDFS\42\3two"), "two",
                 "AWkBcARIREZTA3R3bw");
}

static void assert_server(const vk_conf *conf, const char *path, const char *expected)
{
    vk_error err;
    vk_webhdfs hdfs;
    assert_ok(vk_webhdfs_open(&hdfs, conf, path, &err));
    assert_string_equal(hdfs.servers.items[0], expected);
    vk_webhdfs_close(&hdfs);
}

/* Opening makes no request. */
static void an_hdfs_path_leads_to_its_own_namenode(void **state)
{
    (void)state;
    vk_conf conf = {0};
    assert_server(&conf, "hdfs://a.invalid:8020/x", "http://a.invalid:9870");
    assert_server(&conf, "webhdfs://a.invalid:14000/x", "http://a.invalid:14000");
    assert_server(&conf, "swebhdfs://a.invalid/x", "https://a.invalid:9871");
    vk_conf_set(&conf, "spark.hadoop.fs.defaultFS", "hdfs://a.invalid");
    vk_conf_set(&conf, "spark.hadoop.dfs.namenode.http-address", "web.invalid:50070");
    assert_server(&conf, "hdfs://a.invalid:8020/x", "http://web.invalid:50070");
    assert_server(&conf, "hdfs://b.invalid:8020/x", "http://b.invalid:9870");
    vk_conf_set(&conf, "spark.hadoop.dfs.namenode.rpc-address.main.2", "c.invalid:8020");
    vk_conf_set(&conf, "spark.hadoop.dfs.namenode.http-address.main.2", "0.0.0.0:50070");
    assert_server(&conf, "hdfs://c.invalid:8020/x", "http://c.invalid:50070");
    vk_conf_free(&conf);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_is_signed_as_amazon_documents),
        cmocka_unit_test(a_profile_is_read_as_people_save_it),
        cmocka_unit_test(the_token_for_the_host_is_chosen),
        cmocka_unit_test(an_hdfs_path_leads_to_its_own_namenode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
