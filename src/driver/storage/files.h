/* Added files. Each is copied into the driver's files folder when it is added, so later changes to
 * its source reach nobody. Executors that cannot reach that folder fetch what it lists.
 * Spark: SparkContext.addFile and the driver's file server. */
#pragma once

#include "driver/driver.h"
#include "proto/messages.h"

#include <pthread.h>

typedef struct vk_shipped_file {
    char *name, *unpack;
    uint32_t mode;
    bool is_code;
} vk_shipped_file;

typedef struct vk_file_source {
    char *source, *name;
    vk_file_kind kind;
} vk_file_source;

typedef struct vk_added_files {
    char *folder;
    pthread_mutex_t lock; /* Of the next, and held while a file is added. */
    VK_VEC(vk_file_source) sources;
    VK_VEC(vk_shipped_file) shipped; /* The engine thread's. */
} vk_added_files;

/* On the starting thread. */
bool vk_added_files_add_initial(vk_driver *driver, const vk_runner_spec *runner, vk_error *err);
vk_message vk_added_files_message(const vk_shipped_file *file);
void vk_added_files_free(vk_added_files *files);
