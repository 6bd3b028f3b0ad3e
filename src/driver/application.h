/* What an application is: its settings, master, secret, folders and program. Read on the starting
 * thread. It is fixed once the driver has started, and any thread may then read it.
 * Spark: the constructor of SparkContext. */
#pragma once

#include "cluster/backend.h"
#include "driver/driver.h"
#include "driver/unique_time.h"
#include "executor/executor.h"
#include "executor/resources.h"
#include "executor/scratch.h"

typedef struct vk_application {
    pid_t pid;
    char *id; /* NULL until the cluster has accepted it. */
    int64_t start_ms;
    vk_unique_time unique_time;
    vk_conf given; /* As executors and the cluster manager first saw the settings. */
    vk_conf conf;  /* With spark.app.id and the like. */
    vk_sched_config config;
    const vk_manager *manager; /* NULL for a local master. */
    uint32_t local_cores, awaited_cores;
    vk_scratch scratch;
    char *vonk_path, *python_version;
    vk_key key;
    vk_key_text key_text;
    vk_resources own_resources;
    VK_VEC(vk_task_resource) own_addresses;
    struct {
        vk_buf argv, env, setup;
        char *identity, *program;
        vk_template warm;
    } runner;
} vk_application;

bool vk_application_read(vk_driver *driver, const vk_driver_options *options, vk_error *err);
void vk_application_free(vk_application *app);
