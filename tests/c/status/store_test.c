#include "status/store/store.h"
#include "status/story.h"
#include "support/test.h"

#include <stdio.h>

static story story_for(vk_store *store)
{
    return (story){vk_store_apply, store, 1000};
}

static void a_job_counts_its_retries_and_skipped_stages(void **state)
{
    (void)state;
    vk_store *store = vk_store_new((vk_retention){0});
    story app = story_for(store);
    story_job(&app, 0, 4, "0");
    const vk_job_record *job = vk_store_job(store, 0);
    assert_int_equal(job->status, VK_JOB_STATUS_SUCCEEDED);
    assert_memory_equal(&job->tasks, &((vk_task_counts){0, 4, 1, 0}), sizeof job->tasks);
    assert_int_equal(job->task_count, 7);
    assert_int_equal(job->skipped_tasks, 3);
    assert_int_equal(job->completed_stages, 1);
    assert_int_equal(vk_store_stage(store, 0)->status, VK_STAGE_STATUS_SKIPPED);
    assert_int_equal(vk_store_stage(store, 1)->usage.input_bytes, 0 + 1 + 2 + 3);
    assert_string_equal(vk_store_stage(store, 1)->pool, "etl");
    vk_store_free(store);
}

static void a_stage_that_a_later_job_skips_stays_complete(void **state)
{
    (void)state;
    vk_store *store = vk_store_new((vk_retention){0});
    story app = story_for(store);
    story_job(&app, 0, 4, "0");
    story_tell(&app,
               (vk_status_event){VK_STATUS_JOB_START,
                                 .job = {1, &(vk_status_stage){.id = 1, .task_count = 4}, 1}});
    story_tell(&app, (vk_status_event){VK_STATUS_JOB_END, .job.id = 1});
    assert_int_equal(vk_store_stage(store, 1)->status, VK_STAGE_STATUS_COMPLETE);
    assert_int_equal(vk_store_job(store, 1)->skipped_stages, 1);
    vk_store_free(store);
}

static void a_large_stage_keeps_its_sums_its_failures_and_its_latest_tasks(void **state)
{
    (void)state;
    vk_store *store = vk_store_new((vk_retention){.tasks_per_stage = 100});
    story app = story_for(store);
    story_job(&app, 0, 5000, "0");
    const vk_stage_record *stage = vk_store_stage(store, 1);
    assert_in_range(stage->task_rows.count, 70, 100);
    assert_int_equal(stage->task_rows.count + stage->dropped_rows, 5001);
    assert_int_equal(stage->completed_indices, 5000);
    assert_int_equal(stage->usage.input_bytes, 4999 * 5000 / 2);
    assert_contains(stage->task_rows.items[0].error, "ValueError");
    assert_int_equal(VK_LAST(&stage->task_rows).index, 4999);
    VK_EACH (task, &stage->task_rows)
        assert_int_equal(vk_task_detail_of(stage, task).usage.input_bytes, task->index);
    vk_store_free(store);
}

static void a_long_life_leaves_a_bounded_store(void **state)
{
    (void)state;
    vk_store *store =
        vk_store_new((vk_retention){.jobs = 10, .stages = 20, .tasks = 200, .dead_executors = 3});
    story app = story_for(store);
    for (int32_t job = 0; job < 300; job++) {
        char executor[16];
        snprintf(executor, sizeof executor, "%d", job);
        story_executor(&app, VK_STATUS_EXECUTOR_ADDED, executor);
        story_job(&app, job, 50, executor);
        story_executor(&app, VK_STATUS_EXECUTOR_REMOVED, executor);
    }
    size_t rows = 0, listed = 0;
    VK_LIST_EACH (stage, &store->stages, vk_stage_record, link) rows += stage->task_rows.count;
    VK_LIST_EACH (executor, &store->executors, vk_executor_record, link) listed += executor->listed;
    assert_int_equal(store->jobs.count, 10);
    assert_int_equal(store->stages.count, 20);
    assert_in_range(rows, 51, 200);
    assert_int_equal(listed, 3);
    assert_in_range(store->executors.count, 3, 11);
    assert_null(vk_store_job(store, 289));
    assert_int_equal(vk_store_job(store, 299)->tasks.succeeded, 50);
    vk_store_free(store);
}

static void blocks_leave_with_their_executor(void **state)
{
    (void)state;
    vk_store *store = vk_store_new((vk_retention){0});
    story app = story_for(store);
    story_of_everything(&app);
    const vk_rdd_record *rdd = vk_map_get(&store->rdds, 1);
    assert_int_equal(rdd->blocks.count, 1);
    assert_int_equal(VK_LIST_ITEM(store->executors.first, vk_executor_record, link)->memory_used,
                     100);
    story_executor(&app, VK_STATUS_EXECUTOR_REMOVED, "0");
    assert_int_equal(rdd->blocks.count, 0);
    assert_int_equal(VK_LIST_ITEM(store->executors.first, vk_executor_record, link)->memory_used,
                     0);
    vk_store_free(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_counts_its_retries_and_skipped_stages),
        cmocka_unit_test(a_stage_that_a_later_job_skips_stays_complete),
        cmocka_unit_test(a_large_stage_keeps_its_sums_its_failures_and_its_latest_tasks),
        cmocka_unit_test(a_long_life_leaves_a_bounded_store),
        cmocka_unit_test(blocks_leave_with_their_executor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
