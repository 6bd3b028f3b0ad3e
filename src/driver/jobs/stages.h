/* Encodes stage attempts, and sends each task with whatever its executor still lacks: the stage,
 * once, and the tables of the shuffles that it reads. Spark: the task binary's broadcast,
 * launchTasks, and the serialized statuses of MapOutputTrackerMaster. */
#pragma once

#include "base/memory/list.h"
#include "driver/driver.h"
#include "plan/program.h"

/* A stage attempt, encoded. */
typedef struct vk_stage_run {
    vk_link link;
    uint64_t key;
    vk_job *job; /* Held by a result stage; otherwise NULL. */
    vk_program *program;
    vk_buf message;
    VK_VEC(uint32_t) inputs; /* The shuffles that it reads. */
    uint32_t reducers;       /* Of the shuffle that it writes. */
    vk_map told;             /* For each executor that has it, `outputs_stamp` when last checked. */
    char *name;
    vk_map accumulators; /* The latest value of each named one that its tasks have updated. */
    vk_strmap function_notes;
} vk_stage_run;

typedef struct vk_stages {
    vk_list runs;
    VK_VEC(vk_event) held; /* Answers to the scheduler that wait for hosts' racks. */
    uint64_t next_key;
    uintptr_t outputs_stamp; /* Rises when a table of map outputs may have become complete. */
    vk_map tables;           /* Each shuffle's, encoded. */
} vk_stages;

void vk_stages_encode(vk_driver *driver, const vk_attempt_info *attempt);
void vk_stages_release_held(vk_driver *driver); /* If the racks are known by now. */
void vk_stages_complete(vk_driver *driver, const vk_attempt_info *attempt);
void vk_stages_release(vk_driver *driver, vk_stage_run *run);
void vk_stages_send_task(vk_driver *driver, const vk_task_info *task, bool queued);
void vk_stages_forget_table(vk_driver *driver, uint32_t shuffle_id);
void vk_stages_free(vk_driver *driver);
