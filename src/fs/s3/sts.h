/* Roles from the Security Token Service, which Amazon, MinIO and Ceph have. Any thread. */
#pragma once

#include "base/conf/conf.h"
#include "fs/s3/keys.h"

#define VK_AWS_TOKEN_FILE "AWS_WEB_IDENTITY_TOKEN_FILE"

/* Where keys are to be used. Borrowed. */
typedef struct vk_aws_scope {
    const vk_conf *conf;
    const char *region, *ca_file;
    const char *server; /* S3's URL, or NULL if it is Amazon's. */
    int64_t skew_ms;
} vk_aws_scope;

/* The host of one of Amazon's services. The caller frees it. */
char *vk_aws_host(const char *service, const char *region);

/* Borrowed. All but `arn` may be NULL. */
typedef struct vk_aws_role {
    const char *arn, *session, *seconds, *external_id, *policy;
} vk_aws_role;

/* Asks for the role with the keys of `caller`. */
bool vk_sts_assume_role(const vk_aws_scope *scope, const vk_aws_role *role,
                        const vk_aws_keys *caller, vk_aws_keys *out, vk_error *err);
/* The role of AWS_ROLE_ARN, asked for with the token in the file that VK_AWS_TOKEN_FILE names. */
bool vk_sts_web_identity(const vk_aws_scope *scope, vk_aws_keys *out, vk_error *err);
