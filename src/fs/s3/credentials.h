/* AWS credentials, from where Hadoop and Amazon's tools look for them. Any thread. */
#pragma once

#include "base/conf.h"

/* Owned strings. All are NULL for anonymous access. */
typedef struct vk_aws_credentials {
    char *access_key, *secret_key, *session_token;
} vk_aws_credentials;

/* Settings, then variables, then the profile. The machine's or container's role is fetched only
 * if fs.s3a.aws.credentials.provider asks for it. */
bool vk_aws_credentials_find(const vk_conf *conf, vk_aws_credentials *out, vk_error *err);
void vk_aws_credentials_free(vk_aws_credentials *credentials);

/* Reads "2024-05-06T07:08:09Z", with or without a fraction, or an HTTP date. 0 if it is neither. */
int64_t vk_aws_time_ms(const char *text);
