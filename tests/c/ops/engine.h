/* Runs plans in this process, task by task, with C's language table and no scheduler. */
#pragma once

#include "api/call.h"

typedef struct test_engine {
    vk_graph graph;
    const char *folder;
    int64_t spilled_bytes; /* By all tasks so far. */
    _Atomic uint32_t cancelled;
    vk_task task;
    vk_map done_shuffles; /* Each one's number of maps, plus one. */
    VK_VEC(vk_node *) nodes;
} test_engine;

void test_engine_start(test_engine *engine, const char *folder, int64_t memory_budget);
void test_engine_stop(test_engine *engine);

/* The engine releases the node when it stops. */
vk_node *test_keep(test_engine *engine, vk_node *node);
vk_node *test_step(test_engine *engine, vk_node *parent, vk_step step, vk_fn_kind kind,
                   vonk_fn function);
/* Runs the map side at once. */
vk_node *test_shuffle(test_engine *engine, vk_node *parent, const vk_partitioning *partitioning);
char *test_map_output_path(const test_engine *engine, uint32_t shuffle_id, uint32_t map);

/* Appends every partition's blocks. After a failure, see `engine->task.err`. */
bool test_collect(test_engine *engine, const vk_node *node, vk_buf *blocks);
