/* A program: one stage of a plan and what becomes of its records, frozen so that later changes to
 * the plan cannot reach it. The driver captures one for each stage attempt and sends its bytes to
 * each runner once. */
#pragma once

#include "base/memory/map.h"
#include "plan/plan.h"

typedef enum vk_goal_kind {
    VK_GOAL_COLLECT, /* The result is blocks of records (data/block.h). */
    VK_GOAL_COUNT,   /* The result is a varint. */
    VK_GOAL_SHUFFLE, /* Map stages only. */
    /* These write a part of an output that the driver has begun; the result is its receipt. */
    VK_GOAL_SAVE_TEXT,     /* A line for each record. */
    VK_GOAL_SAVE_SEQUENCE, /* Each pair as Writables, in a SequenceFile or as text. */
    VK_GOAL_SAVE_PICKLES,  /* Each record is the bytes of one pickled batch. */
    VK_GOAL_SAVE_RECORDS,  /* Blocks, for a checkpoint: uncompressed VK_OUTPUT_TEXT. */
} vk_goal_kind;

typedef struct vk_goal {
    vk_goal_kind kind;
    uint64_t limit;  /* COLLECT: stop after this many records; 0 for all. */
    vk_bytes output; /* SAVE: the ticket of fs/output.h. */
} vk_goal;

typedef struct vk_program {
    vk_goal goal;
    vk_node *last;           /* Whose partitions the tasks compute. */
    vk_node *shuffle;        /* The node that a map stage feeds; NULL in a result stage. */
    VK_VEC(vk_bytes) bounds; /* In a runner: the encoded keys of that shuffle's ranges. */

    /* Private. */
    vk_buf bytes;
    vk_arena arena;
    vk_node *nodes;
    uint32_t node_count;
    vk_map spills; /* In the driver: the histories of the nodes that may spill, by id. */
    bool has_payload;
    bool has_staged;
} vk_program;

/* For the driver, on the thread that may change nodes. The nodes whose ids are in `truncated`
 * can only be read from the cache: a task that finds a block missing fails with VK_FETCH. */
vk_program *vk_program_for_result(const vk_node *last, const vk_map *truncated,
                                  const vk_goal *goal);
vk_program *vk_program_for_shuffle(const vk_node *shuffle, const vk_map *truncated);
vk_bytes vk_program_bytes(const vk_program *program);
/* Appends what the task for `partition` needs besides the program; often nothing. */
void vk_program_task_input(const vk_program *program, uint32_t partition, vk_buf *out);
/* Keeps the spill points that a task has reported. The second appends to a task's input those
 * that it is to repeat, so that it computes the same records as the tasks before it. */
void vk_program_keep_spill_points(vk_program *program, uint32_t partition, vk_bytes report);
void vk_program_put_spill_points(const vk_program *program, uint32_t partition, vk_buf *out);

/* For the runner. Copies `bytes`. */
vk_program *vk_program_decode(vk_bytes bytes, vk_error *err);

void vk_program_free(vk_program *program);
