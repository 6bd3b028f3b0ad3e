#include "ops/engine.h"

#include "support/test.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

char *test_map_output_path(const test_engine *engine, uint32_t shuffle_id, uint32_t map)
{
    return vk_format("%s/shuffle-%u-%u", engine->folder, shuffle_id, map);
}

static const char *keep_text(vk_task *task, char *text)
{
    const char *kept = vk_arena_text(&task->arena, text, strlen(text));
    free(text);
    return kept;
}

static bool shuffle_input(vk_task *task, uint32_t shuffle_id, uint32_t reducer,
                          const vk_segment **segments, size_t *count)
{
    test_engine *engine = task->user;
    VK_VEC(vk_segment) found = {0};
    vk_error err;
    for (uint32_t map = 0; map + 1 < (uintptr_t)vk_map_get(&engine->done_shuffles, shuffle_id);
         map++) {
        const char *path = keep_text(task, test_map_output_path(engine, shuffle_id, map));
        int fd = open(path, O_RDONLY);
        vk_map_index index;
        assert_ok(vk_map_index_load(fd, path, &index, &err));
        for (size_t i = 0; i < index.count; i++)
            if (index.reducers[i] == reducer)
                VK_PUSH(&found, (vk_segment){map, false, path, index.extents[i]});
        vk_map_index_free(&index);
        close(fd);
    }
    *count = found.count;
    *segments = (const void *)vk_arena_text(&task->arena, (const char *)found.items,
                                            found.count * sizeof *found.items);
    VK_VEC_FREE(&found);
    return true;
}

static const char *cache_path(vk_task *task, const vk_node *node, uint32_t partition)
{
    return keep_text(task, vk_format("%s/cache-%u-%u", task->scratch, node->shape.id, partition));
}

static bool find_cached(vk_task *task, const vk_node *node, uint32_t partition, const char **path)
{
    *path = cache_path(task, node, partition);
    if (access(*path, F_OK) != 0) *path = NULL;
    return true;
}

static bool put_cached(vk_task *task, const vk_node *node, uint32_t partition, const char *path,
                       int64_t size)
{
    (void)size;
    return rename(path, cache_path(task, node, partition)) == 0;
}

static void drop_cached(vk_task *task, const vk_node *node, uint32_t partition)
{
    unlink(cache_path(task, node, partition));
}

static const vk_task_host host = {shuffle_input, find_cached, put_cached, drop_cached};
static const vk_conf defaults;

void test_engine_start(test_engine *engine, const char *folder, int64_t memory_budget)
{
    *engine = (test_engine){.folder = folder};
    engine->task = (vk_task){&vk_c_lang,
                             &host,
                             engine,
                             .conf = &defaults,
                             .scratch = folder,
                             .memory_budget = memory_budget,
                             .cancelled = &engine->cancelled};
}

void test_engine_stop(test_engine *engine)
{
    VK_EACH (node, &engine->nodes) vk_node_release(*node);
    VK_VEC_FREE(&engine->nodes);
    vk_map_free(&engine->done_shuffles);
    vk_task_free(&engine->task);
}

vk_node *test_keep(test_engine *engine, vk_node *node)
{
    VK_PUSH(&engine->nodes, node);
    return node;
}

vk_node *test_step(test_engine *engine, vk_node *parent, vk_step step, vk_fn_kind kind,
                   vonk_fn function)
{
    vk_buf blob = {0};
    vk_error err;
    assert_ok(vk_closure_put(&blob, &(vk_closure){function, kind}, false, &err));
    vk_node *node =
        vk_plan_chain(parent, (vk_bytes){&(uint8_t){(uint8_t)step}, 1}, vk_buf_bytes(&blob));
    vk_buf_free(&blob);
    return test_keep(engine, node);
}

/* Takes the program. Tasks get it as a runner would, through its bytes. */
static bool run_stage(test_engine *engine, vk_program *captured, vk_buf *results)
{
    vk_task *task = &engine->task;
    vk_program *program = vk_program_decode(vk_program_bytes(captured), &task->err);
    assert_non_null(program);
    vk_buf input = {0};
    bool ok = true;
    for (uint32_t partition = 0; ok && partition < program->last->shape.partitions; partition++) {
        input.size = 0;
        vk_program_task_input(captured, partition, &input);
        vk_program_put_spill_points(captured, partition, &input);
        char *output =
            program->shuffle
                ? test_map_output_path(engine, program->shuffle->shape.shuffle_id, partition)
                : NULL;
        task->program = program;
        task->input = vk_buf_bytes(&input);
        task->partition = partition;
        task->map_output_path = output;
        task->id++;
        ok = vk_task_run(task);
        if (ok)
            vk_program_keep_spill_points(captured, partition, vk_buf_bytes(&task->spill_points));
        if (results) vk_buf_put(results, task->result.data, task->result.size);
        engine->spilled_bytes += task->metrics.spill_disk_bytes;
        assert_int_equal(task->memory_held, 0);
        free(output);
    }
    vk_buf_free(&input);
    vk_program_free(program);
    vk_program_free(captured);
    return ok;
}

vk_node *test_shuffle(test_engine *engine, vk_node *parent, const vk_partitioning *partitioning)
{
    vk_node *node = test_keep(engine, vk_plan_shuffle(parent, partitioning));
    if (!run_stage(engine, vk_program_for_shuffle(node, &(vk_map){0}), NULL))
        fail_msg("%s", engine->task.err.message);
    vk_map_put(&engine->done_shuffles, node->shape.shuffle_id,
               (void *)(uintptr_t)(parent->shape.partitions + 1));
    return node;
}

bool test_collect(test_engine *engine, const vk_node *node, vk_buf *blocks)
{
    return run_stage(engine, vk_program_for_result(node, &(vk_map){0}, &(vk_goal){VK_GOAL_COLLECT}),
                     blocks);
}
