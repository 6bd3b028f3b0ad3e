/* Any bytes, as an AWS profile, as Hadoop's token file or as a URL to show, do no harm. */
#include "fs/hdfs/token.h"
#include "fs/s3/profile.h"
#include "net/http_client.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    vk_bytes bytes = {data, size};
    vk_conf values = {0}, tokens = {0};
    VK_ASSERT(vk_aws_profile_parse(bytes, "a", &values) || !values.entries.count);
    vk_conf_free(&values);

    vk_hdfs_tokens_parse(bytes, &tokens);
    VK_ASSERT(!vk_hdfs_tokens_choose(&tokens, "host") == !tokens.entries.count);
    vk_conf_free(&tokens);

    char *url = vk_format("http://%.*s", (int)size, (const char *)data);
    VK_ASSERT(!strchr(vk_url_show(url).text, '?'));
    free(url);
    return 0;
}
