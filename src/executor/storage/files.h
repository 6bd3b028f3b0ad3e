/* Added files and archives. They all arrive before the next task starts; where the driver's folder
 * can be read in place, nothing moves. It calls the fetcher, and start-up once none is missing.
 * Spark: Executor.updateDependencies. */
#pragma once

#include "executor/tasks/pool.h"

typedef struct vk_executor_files {
    char *folder;
    VK_VEC(struct vk_executor_file *) list; /* In the order in which they were added. */
    uint32_t missing;                       /* Being fetched or unpacked. */
} vk_executor_files;

void vk_files_add(vk_executor *self, const vk_added_file *added);
void vk_files_tell(vk_runner *runner); /* Of the code that it has not heard of yet. */
void vk_files_free(vk_executor *self);
