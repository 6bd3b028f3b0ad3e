/* Any bytes, as an AWS profile, as Hadoop's token file or as a URL to show, do no harm. */
#include "fs/hdfs/webhdfs.h"
#include "fs/s3/credentials.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    vk_bytes bytes = {data, size};
    free(vk_aws_profile_value(bytes, "a", "k"));

    vk_buf token = {0};
    VK_ASSERT(vk_webhdfs_find_token(bytes, "host", &token) == (token.size > 0));
    vk_buf_free(&token);

    char *url = vk_format("http://%.*s", (int)size, (const char *)data);
    VK_ASSERT(!strchr(vk_url_show(url).text, '?'));
    free(url);
    return 0;
}
