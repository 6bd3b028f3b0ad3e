/* The parts of the remote stores that need no server. tests/clusters has the rest. */
#include "fs/hdfs/webhdfs.h"
#include "fs/s3/signature.h"

#include "fs/files.h"

/* The "GET Object" example in Amazon's description of Signature Version 4. */
static void a_request_is_signed_as_amazon_documents(void **state)
{
    (void)state;
    vk_error err;
    vk_strings headers = {0};
    VK_PUSH(&headers, vk_strdup("range:bytes=0-9"));
    vk_aws_request request = {"GET",
                              "examplebucket.s3.amazonaws.com",
                              "us-east-1",
                              "/test.txt",
                              "",
                              .signs_body = true,
                              .now_ms = vk_aws_time_ms("2013-05-24T00:00:00.000Z")};
    vk_aws_credentials keys = {"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};
    assert_ok(vk_aws_sign(&request, &keys, &headers, &err));
    assert_contains(VK_LAST(&headers),
                    "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
    assert_int_equal(vk_aws_time_ms("Fri, 24 May 2013 00:00:00 GMT"), request.now_ms);
    vk_strings_free(&headers);
}

static void a_profile_is_read_as_people_save_it(void **state)
{
    (void)state;
    vk_bytes text =
        LITERAL("\xef\xbb\xbf[a]\r\nkey=1\r\n\r\n [ b ] # mine\r\n;key=2\r\nKEY = x=y ");
    char *first = vk_aws_profile_value(text, "a", "key"),
         *second = vk_aws_profile_value(text, "b", "key");
    assert_string_equal(first, "1");
    assert_string_equal(second, "x=y");
    assert_null(vk_aws_profile_value(text, "c", "key"));
    free(first);
    free(second);
}

static void the_token_for_the_host_is_chosen(void **state)
{
    (void)state;
    vk_bytes file = LITERAL("HDTS\0\3"
                            "\0\1i\1p\4YARN\3two"
                            "\0\1i\1p\4HDFS\3one"
                            "\0\1i\1p\4HDFS\3two\0");
    vk_buf token = {0};
    assert_true(vk_webhdfs_find_token(file, "two", &token));
    assert_string_equal(vk_buf_text(&token), "AWkBcARIREZTA3R3bw");
    assert_false(vk_webhdfs_find_token((vk_bytes){file.data, 25}, "two", &token));
    vk_buf_free(&token);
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
