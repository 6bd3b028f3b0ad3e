/* The role of the EC2 instance or the container that we run in, from its metadata service.
 * Any thread. */
#pragma once

#include "fs/s3/keys.h"

bool vk_aws_machine_role(vk_aws_keys *out, vk_error *err);

/* True if variables name a container's service, as on ECS and with EKS Pod Identity. */
bool vk_aws_container_has_role(void);
