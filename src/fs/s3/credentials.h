/* AWS credentials, from where Hadoop and Amazon's tools look for them. Any thread. */
#pragma once

#include "fs/s3/sts.h"

/* Settings, then variables, then the profile, then the container's role. Any other role is fetched
 * only if fs.s3a.aws.credentials.provider asks for it. Free `out` also after a failure. */
bool vk_aws_credentials_find(const vk_aws_scope *scope, vk_aws_keys *out, vk_error *err);
