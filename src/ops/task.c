#include "ops/budget.h"
#include "ops/operators.h"

#include "base/text/text.h"

static bool check_result_size(vk_task *task, vk_buf *result, void *user)
{
    (void)user;
    if (!task->result_limit || (int64_t)result->size <= task->result_limit) return true;
    task->metrics.result_bytes = (int64_t)result->size;
    return vk_fail(&task->err, VK_LIMIT,
                   "a task's result is larger than spark.driver.maxResultSize (%s)",
                   vk_show_size(task->result_limit).text);
}

static bool count_records(vk_stream *records)
{
    uint64_t count = 0;
    vk_record record;
    int more;
    if (!vk_count_file_entries(records, &count, &more))
        while ((more = records->next(records, &record)) > 0) count++;
    vk_buf_put_varint(&records->task->result, count);
    return more == 0;
}

static bool finish(vk_stream *records)
{
    vk_task *task = records->task;
    const vk_goal *goal = &task->program->goal;
    switch (goal->kind) {
    case VK_GOAL_COLLECT:
        return vk_write_blocks(records, goal->limit, &task->result, check_result_size, NULL);
    case VK_GOAL_COUNT: return count_records(records);
    case VK_GOAL_SHUFFLE: return vk_write_shuffle(records);
    case VK_GOAL_SAVE_TEXT:
    case VK_GOAL_SAVE_SEQUENCE:
    case VK_GOAL_SAVE_PICKLES:
    case VK_GOAL_SAVE_RECORDS: break;
    }
    return vk_write_part(records);
}

static bool index_payloads(vk_task *task)
{
    vk_cursor in = vk_cursor_over(task->input);
    while (in.left) {
        uint64_t key = vk_read_varint(&in);
        vk_bytes *payload = vk_arena_alloc(&task->arena, sizeof *payload);
        *payload = vk_read_bytes(&in);
        vk_map_put(&task->payloads, key, payload);
    }
    return !in.failed || vk_fail(&task->err, VK_CORRUPT, "a task's input is malformed");
}

static void reset(vk_task *task)
{
    task->result.size = task->spill_points.size = task->last_read.size = 0;
    task->map_summary.sizes.count = 0;
    task->metrics = (vk_task_metrics){0};
    task->err.code = VK_OK;
    task->memory_held = task->resident_limit = 0;
    task->files_made = 0;
    vk_arena_reset(&task->arena);
}

bool vk_task_run(vk_task *task)
{
    reset(task);
    if (task->lang->begin_sharing) task->lang->begin_sharing(task);
    bool ok = index_payloads(task) && (!task->program->has_staged || vk_stage_ahead(task));
    vk_stream *records = ok ? vk_open(task, task->program->last, task->partition) : NULL;
    ok = records && finish(records);
    vk_close(records);
    vk_unstage(task);
    if (task->lang->end_sharing) task->lang->end_sharing();
    vk_map_free(&task->payloads);
    vk_budget_end_task(task);

    /* The user's code may catch its own errors, but not ours: its answer would be wrong. */
    if (ok && task->err.code == VK_USER) task->err.code = VK_OK;
    VK_ASSERT(ok || task->err.code != VK_OK);
    if (ok) task->metrics.result_bytes = (int64_t)task->result.size;
    return task->err.code == VK_OK;
}

void vk_task_free(vk_task *task)
{
    vk_buf_free(&task->result);
    vk_buf_free(&task->spill_points);
    vk_buf_free(&task->last_read);
    VK_VEC_FREE(&task->map_summary.sizes);
    vk_arena_free(&task->arena);
}
