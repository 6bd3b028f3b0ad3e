/* What the files of the YARN backend share. */
#pragma once

#include "cluster/allocator.h"
#include "cluster/yarn/link.h"

extern const vk_provider vk_yarn_containers;

/* Appends, with commas between them, the hosts to ask for on behalf of an instance that is about to
 * be launched. Executors are to be shared among the preferred hosts as the waiting tasks are. */
void vk_yarn_choose_hosts(const vk_list *instances, const vk_instance *instance, vk_buf *out);
