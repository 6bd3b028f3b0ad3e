/* What the scheduler says of its decisions. */
#include "sched/story.h"

#define said(text) assert_contains(vk_buf_text(&story.log), text)

static void logging(vk_sched_log_level level, const char *settings, const char *executors)
{
    given(settings, executors);
    vk_sched_set_log_level(story.sched, level);
}

TELL(only_warnings_are_told_at_first)
{
    given("", "a");
    submit(shuffled(source(1), 1));
    succeeds("0.0 1.0");
    assert_int_equal(story.log.size, 0);
}

TELL(a_job_is_told_from_start_to_end)
{
    logging(VK_SCHED_INFO, "", "a");
    vk_dataset *reduced = shuffled(source_at("ha"), 1);
    submit_with(reduced, "callSite.short", "count at job.py:3");
    succeeds("0.0");
    story.log.size = 0;
    succeeds("1.0");
    submit_with(reduced, "callSite.short", "count at job.py:4");
    expect(
        vk_buf_text(&story.log),
        "TaskSetManager: Finished task 0.0 in stage 1.0 (TID 1) in 0 ms on ha (executor a) (1/1)\n"
        "DAGScheduler: ResultStage 1 finished in 0 ms\n"
        "DAGScheduler: Job 0 finished after 0 ms\n"
        "DAGScheduler: Got job 1 (count at job.py:4) with 1 output partitions\n"
        "DAGScheduler: Registering ShuffleMapStage 2, which computes 1 partitions, writes shuffle "
        "0 and has no parents\n"
        "DAGScheduler: Registering ResultStage 3, which computes 1 partitions and has the parents "
        "ShuffleMapStage 2\n"
        "DAGScheduler: Final stage: ResultStage 3\n"
        "DAGScheduler: Skipping ShuffleMapStage 2: all 1 map outputs of shuffle 0 are there "
        "already\n"
        "DAGScheduler: Submitting 1 missing tasks from ResultStage 3, which has no missing parents "
        "(attempt 0, epoch 1)\n"
        "TaskSetManager: Adding task set 3.0 with 1 tasks and resource profile 0 to the FIFO "
        "queue\n"
        "TaskSetManager: Valid locality levels for TaskSet_3.0: NO_PREF, ANY\n"
        "TaskSetManager: Starting task 0.0 in stage 3.0 (TID 2) (ha, executor a, partition 0, "
        "PROCESS_LOCAL): it has no preference\n");
}

TELL(each_launch_says_why_it_is_there)
{
    logging(VK_SCHED_DEBUG, "", "a b");
    submit(source_at("ha ha"));
    said("Preferred locations of ResultStage 0, by partition: 0: ha; 1: ha");
    said("(ha, executor a, partition 0, NODE_LOCAL): it prefers ha\n");
    at(3000);
    said("Moving TaskSet_0.0 to locality level ANY after waiting for 3.0 s at NODE_LOCAL");
    said("(hb, executor b, partition 1, ANY): it prefers ha, but the locality wait is over");
    succeeds("0.0");
    submit(source_at("elsewhere"));
    said("it prefers elsewhere, where there is no executor");
}

TELL(debug_adds_offers_refusals_and_the_order_of_pools)
{
    logging(VK_SCHED_DEBUG, "spark.scheduler.mode=FAIR", "a");
    submit(source_at("ha ha"));
    joins("b");
    said("Offering 1 free cores of executor b");
    said("Next in line: TaskSet_0.0 with 1 running tasks, in pool default (1 running, minShare 0, "
         "weight 1)");
    said("TaskSet_0.0 refuses executor b on hb: no pending task may run there within NODE_LOCAL");
}

TELL(a_fetch_failure_is_told_with_its_epochs)
{
    logging(VK_SCHED_INFO, "", "a:2");
    submit(shuffled(source(2), 1));
    succeeds("0.0 0.1");
    cannot_fetch("1.0", 0, 0);
    at(200);
    said("Marking ResultStage 1 as failed due to a fetch failure from shuffle 0 (served by "
         "executor a)");
    said("Unregistering map output 0 of shuffle 0; the epoch is now 2");
    said("Shuffle files lost for executor: a (1 map outputs; the epoch is now 3)");
    said("Resubmitting failed stage ResultStage 1");
    said("Missing parent of ResultStage 1: ShuffleMapStage 0, which lacks 2 of 2 map outputs");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(only_warnings_are_told_at_first),
        STORY(a_job_is_told_from_start_to_end),
        STORY(each_launch_says_why_it_is_there),
        STORY(debug_adds_offers_refusals_and_the_order_of_pools),
        STORY(a_fetch_failure_is_told_with_its_epochs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
