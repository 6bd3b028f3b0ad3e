/* Registration, liveness, dynamic allocation and decommission. */
#include "sched/story.h"

#include <stdio.h>

/* REG-1 */
TELL(a_duplicate_executor_is_refused)
{
    given("", "a");
    submit(source(2));
    expect(joins("a@elsewhere:4"), "refused");
    expect(happens((vk_event){VK_EVENT_EXECUTOR_ADDED, .executor = {{77, "a", "h", 1}}}),
           "refused");
    assert_int_equal(vk_sched_count(story.sched).cores, 1);
}

static const char *wanted_hosts(void)
{
    static char text[64];
    vk_wanted_hosts hosts = {0};
    int size = 0;
    *text = '\0';
    vk_sched_wanted_hosts(story.sched, 0, &hosts);
    VK_EACH (host, &hosts) size += sprintf(text + size, "%s:%u ", host->name, host->tasks);
    VK_VEC_FREE(&hosts);
    return text;
}

TELL(hosts_are_wanted_by_the_tasks_that_are_still_pending)
{
    given("", "");
    submit(source_at("h1 h1,h2 - h3"));
    expect(wanted_hosts(), "h1:2 h2:1 h3:1 ");
    joins("a@h3");
    expect(wanted_hosts(), "h1:2 h2:1 ");
}

/* REG-2 */
TELL(the_tasks_of_a_disconnected_executor_wait_for_the_reason)
{
    given("spark.task.maxFailures=1", "a b");
    submit(source(1));
    expect(does("a", VK_EVENT_EXECUTOR_DISCONNECTED), "");
    expect(dies("a", VK_LOSS_WORKER), "launch 0.0 on b");
}

/* REG-3, FAIL-3 */
TELL(a_silent_executor_is_replaced_and_told_to_register_again)
{
    given("spark.task.maxFailures=1", "a b");
    submit(source(1));
    freezes("a");
    expect(at(179999), "");
    expect(at(180000), "replace a; launch 0.0 on b");
    expect(does("a", VK_EVENT_HEARTBEAT), "");
}

/* REG-3 */
TELL(a_driver_that_slept_does_not_blame_its_executors)
{
    given("", "a");
    story.now_ms = 3600000;
    expect(happens((vk_event){VK_EVENT_TIMER}), "");
}

/* REG-3 */
TELL(timeouts_that_contradict_each_other_fail_start_up)
{
    assert_contains(start_up_error("spark.network.timeout=5"),
                    "spark.executor.heartbeatInterval (10");
    assert_contains(start_up_error("spark.network.timeoutInterval=200s"),
                    "spark.network.timeoutInterval");
    assert_contains(start_up_error("spark.cores.max=2 spark.executor.cores=4"),
                    "spark.cores.max (2)");
    expect(start_up_error("spark.network.timeout=20s"), "");
}

/* REG-4 */
TELL(start_up_waits_for_a_share_of_the_cores_or_for_a_time)
{
    given("spark.cores.max=10 spark.scheduler.minRegisteredResourcesRatio=0.5", "a:4");
    assert_false(vk_sched_count(story.sched).ready);
    joins("b");
    assert_true(vk_sched_count(story.sched).ready);
    dies("b", VK_LOSS_CRASH);
    at(29999);
    assert_false(vk_sched_count(story.sched).ready);
    at(30000);
    assert_true(vk_sched_count(story.sched).ready);
}

/* REG-5 */
TELL(a_starving_job_says_why_until_its_first_launch)
{
    given("", "");
    submit(source(2));
    at(14999);
    expect(warned(), "");
    at(15000);
    assert_contains(warned(), "Initial job has not accepted any resources for 15");
    assert_contains(warned(), "Stage 0: 2 tasks waiting for an executor; none is registered");
    at(30000);
    assert_contains(warned(), "resources for 30");
    joins("a");
    story.warnings.size = 0;
    at(100000);
    expect(warned(), "");
}

#define DYNAMIC "spark.dynamicAllocation.enabled=true "

/* DYN-1 */
TELL(dynamic_allocation_checks_its_settings)
{
    assert_contains(start_up_error(DYNAMIC "spark.dynamicAllocation.shuffleTracking.enabled=false"),
                    "would lose map outputs");
    expect(start_up_error(DYNAMIC "spark.dynamicAllocation.shuffleTracking.enabled=false "
                                  "spark.shuffle.service.enabled=true"),
           "");
    assert_contains(
        start_up_error(
            DYNAMIC
            "spark.dynamicAllocation.minExecutors=3 spark.dynamicAllocation.maxExecutors=2"),
        "minExecutors (3) is more than");
    assert_contains(
        start_up_error(DYNAMIC "spark.executor.instances=3 spark.dynamicAllocation.maxExecutors=2"),
        "spark.executor.instances (3)");
    assert_contains(start_up_error(DYNAMIC "spark.dynamicAllocation.executorAllocationRatio=0"),
                    "executorAllocationRatio");
}

/* DYN-1 */
TELL(shuffles_are_tracked_where_the_service_that_was_asked_for_does_not_exist)
{
    story.site.lacks_shuffle_service = true;
    given(DYNAMIC "spark.dynamicAllocation.shuffleTracking.enabled=false "
                  "spark.shuffle.service.enabled=true",
          "");
    assert_false(story.config.shuffle_service);
    assert_true(story.config.allocation.track_shuffles);
}

/* DYN-1 */
TELL(the_target_is_frozen_until_the_first_stage_and_stays_within_bounds)
{
    given(DYNAMIC
          "spark.dynamicAllocation.minExecutors=2 spark.dynamicAllocation.initialExecutors=3 "
          "spark.executor.instances=4 spark.dynamicAllocation.maxExecutors=5",
          "");
    expect(at(10000), "target 4");
    submit(source(1));
    expect(at(10100), "target 2");
    submit(source(100));
    expect(at(20000), "target 3; target 5");
}

/* DYN-2, DYN-3, the example of section 14 */
TELL(the_target_doubles_its_step_up_to_the_need)
{
    given(DYNAMIC "spark.executor.cores=4", "");
    submit(source(100));
    expect(at(999), "");
    const char *const targets[] = {"target 1",  "target 3",  "target 7",
                                   "target 15", "target 25", ""};
    for (int second = 1; second <= 6; second++) expect(at(second * 1000), targets[second - 1]);
    submit(source(100));
    expect(at(8000), "target 26; target 28");
}

/* DYN-2 */
TELL(the_ratio_scales_the_need)
{
    given(DYNAMIC "spark.executor.cores=4 spark.task.cpus=2 "
                  "spark.dynamicAllocation.executorAllocationRatio=0.5",
          "");
    submit(source(17));
    expect(at(9000), "target 1; target 3; target 5");
}

/* DYN-2, trap 16 (SPARK-30511) */
TELL(a_copy_needs_a_second_executor_and_its_loser_pins_none)
{
    given(DYNAMIC "spark.executor.cores=4 spark.executor.instances=1 spark.speculation=true "
                  "spark.speculation.task.duration.threshold=1s",
          "a:4");
    submit(shuffled(source(1), 1));
    expect(at(2100), "0.0 is slow; target 2");
    expect(joins("b:4"), "copy 0.0 on b");
    succeeds("0.0@b");
    ends("0.0@a", VK_TASK_KILLED);
    succeeds("1.0");
    expect(at(2200), "target 0");
}

/* DYN-3, trap 15 (SPARK-8366) */
TELL(a_retry_restarts_the_backlog_timer)
{
    given(DYNAMIC, "a");
    submit(source(1));
    expect(at(5000), "");
    dies("a", VK_LOSS_CRASH);
    expect(at(5999), "");
    expect(at(6000), "target 1");
}

/* DYN-4 */
TELL(a_lower_need_kills_nothing_and_idle_executors_go_down_to_the_minimum)
{
    given(DYNAMIC "spark.dynamicAllocation.minExecutors=1 spark.executor.instances=3", "a b c");
    submit(source(3));
    at(10000);
    succeeds("0.0 0.1 0.2");
    expect(at(69999), "target 1");
    expect(at(70000), "release a; release b");
    expect(at(500000), "");
}

/* DYN-5 */
TELL(cached_blocks_and_map_outputs_keep_an_executor_longer)
{
    given(DYNAMIC "spark.dynamicAllocation.cachedExecutorIdleTimeout=100s", "a b c");
    submit(shuffled(source(1), 1));
    caches("b", persisted(source(1)), 0);
    succeeds("0.0 1.0");
    expect(at(99999), "release c");
    expect(at(100000), "release b");
    expect(at(900000), "");
    happens((vk_event){VK_EVENT_SHUFFLE_DROPPED, .id = 0});
    expect(at(900100), "release a");
}

/* DYN-5 */
TELL(map_outputs_keep_it_only_until_the_tracking_timeout)
{
    given(DYNAMIC "spark.dynamicAllocation.shuffleTracking.timeout=90s", "a");
    submit(shuffled(source(1), 1));
    succeeds("0.0 1.0");
    expect(at(89999), "");
    expect(at(90000), "release a");
}

/* DEC-1 */
TELL(a_decommissioned_executor_gets_nothing_new_and_idle_ones_leave_that_way)
{
    given(DYNAMIC
          "spark.decommission.enabled=true spark.dynamicAllocation.schedulerBacklogTimeout=1h",
          "a");
    submit(source(2));
    does("a", VK_EVENT_EXECUTOR_DECOMMISSIONED);
    expect(succeeds("0.0"), "");
    joins("b");
    succeeds("0.1");
    expect(at(60000), "decommission b");
}

/* DEC-2, DEC-3 */
TELL(blocks_and_outputs_that_have_moved_are_not_recomputed)
{
    given("", "a b");
    vk_dataset *cached = persisted(source(3));
    submit(shuffled(cached, 1));
    caches("a", cached, 0);
    succeeds("0.0 0.2");
    does("a", VK_EVENT_EXECUTOR_DECOMMISSIONED);
    caches("b", cached, 0);
    happens((vk_event){VK_EVENT_OUTPUT_MOVED, .moved = {0, 0, task_id("0.0"), executor_id("b")}});
    happens((vk_event){VK_EVENT_OUTPUT_MOVED, .moved = {0, 2, 99, executor_id("b")}});
    dies("a", VK_LOSS_CRASH);
    expect(outputs_of(0), "b - -");
    expect(locations_of(cached, 0), "executor_hb_b");
    expect(succeeds("0.1"), "launch 0.2 on b");
}

/* DEC-3 */
TELL(a_fetch_from_a_decommissioned_executor_does_not_count)
{
    given("spark.stage.maxConsecutiveAttempts=1", "a b");
    submit(shuffled(source(1), 1));
    succeeds("0.0");
    does("a", VK_EVENT_EXECUTOR_DECOMMISSIONED);
    expect(cannot_fetch("1.0", 0, 0), "");
    at(200);
    succeeds("0.0");
    expect(cannot_fetch("1.0", 0, 0), "job 0 aborted");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(a_duplicate_executor_is_refused),
        STORY(hosts_are_wanted_by_the_tasks_that_are_still_pending),
        STORY(the_tasks_of_a_disconnected_executor_wait_for_the_reason),
        STORY(a_silent_executor_is_replaced_and_told_to_register_again),
        STORY(a_driver_that_slept_does_not_blame_its_executors),
        STORY(timeouts_that_contradict_each_other_fail_start_up),
        STORY(start_up_waits_for_a_share_of_the_cores_or_for_a_time),
        STORY(a_starving_job_says_why_until_its_first_launch),
        STORY(dynamic_allocation_checks_its_settings),
        STORY(shuffles_are_tracked_where_the_service_that_was_asked_for_does_not_exist),
        STORY(the_target_is_frozen_until_the_first_stage_and_stays_within_bounds),
        STORY(the_target_doubles_its_step_up_to_the_need),
        STORY(the_ratio_scales_the_need),
        STORY(a_copy_needs_a_second_executor_and_its_loser_pins_none),
        STORY(a_retry_restarts_the_backlog_timer),
        STORY(a_lower_need_kills_nothing_and_idle_executors_go_down_to_the_minimum),
        STORY(cached_blocks_and_map_outputs_keep_an_executor_longer),
        STORY(map_outputs_keep_it_only_until_the_tracking_timeout),
        STORY(a_decommissioned_executor_gets_nothing_new_and_idle_ones_leave_that_way),
        STORY(blocks_and_outputs_that_have_moved_are_not_recomputed),
        STORY(a_fetch_from_a_decommissioned_executor_does_not_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
