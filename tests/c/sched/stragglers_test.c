/* Exclusion, speculation and barrier stages. */
#include "sched/story.h"

#define EXCLUDING "spark.excludeOnFailure.enabled=true "
#define ONLY_IN_APPLICATION "spark.excludeOnFailure.application.enabled=true "

/* EXC-1 */
TELL(exclusion_settings_are_checked_and_its_scopes_are_separate)
{
    assert_contains(start_up_error(EXCLUDING "spark.task.maxFailures=2"),
                    "maxTaskAttemptsPerNode (2) must be less");
    assert_contains(
        start_up_error(EXCLUDING "spark.excludeOnFailure.stage.maxFailedTasksPerExecutor=0"),
        "maxFailedTasksPerExecutor");
    given(EXCLUDING "spark.excludeOnFailure.taskAndStage.enabled=false", "a b");
    submit(source(1));
    expect(errs("0.0"), "launch 0.0 on a");
}

/* EXC-2 */
TELL(a_task_avoids_the_executor_and_then_the_host_where_it_failed)
{
    given(EXCLUDING, "a@h1 b@h1 c@h1 d@h2");
    submit(source(1));
    expect(errs("0.0"), "launch 0.0 on b");
    expect(errs("0.0"), "launch 0.0 on d");
}

/* EXC-2 */
TELL(a_stage_avoids_an_executor_and_then_a_host_where_two_failed)
{
    given(EXCLUDING, "a@h1:2 b@h1:2 far@h2");
    submit(source(9));
    expect(errs("0.0"), "launch 0.5 on a");
    expect(errs("0.3"), "exclude a from the stage");
    expect(errs("0.1"), "launch 0.3 on b");
    expect(errs("0.4"), "exclude b from the stage; exclude host h1 from the stage");
    expect(joins("c@h1"), "");
    expect(submit(source(1)), "launch 1.0 on a");
}

/* The task fails once on the first executor in line, and its job then succeeds. */
static const char *fails_once_in_a_good_job(const char *task)
{
    submit(source(1));
    errs(task);
    return succeeds(task);
}

/* EXC-3, EXC-4, REG-1 */
TELL(failures_in_successful_sets_exclude_an_executor_and_a_host_for_a_time)
{
    given(ONLY_IN_APPLICATION "spark.excludeOnFailure.timeout=100s", "a@h1 b@h1 c@h2");
    submit(source(1));
    for (int i = 0; i < 4; i++) errs("0.0");
    expect(fails_once_in_a_good_job("1.0"), "job 1 done");
    expect(fails_once_in_a_good_job("2.0"), "exclude a; job 2 done");
    fails_once_in_a_good_job("3.0");
    expect(fails_once_in_a_good_job("4.0"), "exclude b; exclude host h1; job 4 done");
    expect(joins("d@h1"), "refused");
    expect(submit(source(2)), "launch 5.0 on c");
    expect(at(99999), "");
    expect(at(100000), "admit a; admit b; admit host h1; launch 5.1 on a");
}

/* EXC-3 */
TELL(old_failures_are_forgotten)
{
    given(ONLY_IN_APPLICATION "spark.excludeOnFailure.timeout=100s", "a");
    fails_once_in_a_good_job("0.0");
    at(100000);
    expect(fails_once_in_a_good_job("1.0"), "job 1 done");
}

/* EXC-5 */
TELL(one_fetch_failure_may_exclude_and_replace_its_executor)
{
    given(EXCLUDING "spark.excludeOnFailure.application.fetchFailure.enabled=true "
                    "spark.excludeOnFailure.killExcludedExecutors=true",
          "a b");
    submit(shuffled(source(2), 1));
    succeeds("0.0 0.1");
    expect(cannot_fetch("1.0", 0, 1), "exclude b; replace b");
}

/* EXC-5 */
TELL(or_its_host_behind_a_shuffle_service)
{
    given(EXCLUDING "spark.excludeOnFailure.application.fetchFailure.enabled=true "
                    "spark.shuffle.service.enabled=true",
          "a b");
    submit(shuffled(source(2), 1));
    succeeds("0.0 0.1");
    expect(cannot_fetch("1.0", 0, 1), "exclude host hb");
}

/* EXC-6 */
TELL(a_task_barred_everywhere_gets_an_executor_replaced_and_a_deadline)
{
    given(EXCLUDING, "a");
    submit(source(1));
    expect(errs("0.0"), "stage 0#0 is stuck; replace a");
    dies("a", VK_LOSS_CRASH);
    at(100000);
    expect(joins("b"), "stage 0#0 is free; launch 0.0 on b");
    expect(errs("0.0"), "stage 0#0 is stuck; replace b");
    expect(at(219999), "");
    expect(at(220000), "stage 0#0 is free; job 0 aborted");
    assert_contains(why_it_failed(), "cannot run anywhere");
    assert_contains(why_it_failed(), "Most recent failure: boom");
}

/* EXC-6 */
TELL(with_no_idle_executor_it_aborts_at_once)
{
    given(EXCLUDING, "a:2");
    submit(source(2));
    expect(errs("0.0"), "kill 0.1 on a; job 0 aborted");
}

/* EXC-6, DYN-2 */
TELL(unless_dynamic_allocation_can_ask_for_another)
{
    given(EXCLUDING
          "spark.dynamicAllocation.enabled=true spark.executor.instances=1 spark.executor.cores=2",
          "a:2");
    submit(source(2));
    expect(errs("0.0"), "stage 0#0 is stuck");
    expect(at(1000), "target 2");
}

/* EXC-6 */
TELL(replacing_executors_on_a_barred_host_does_not_go_on_for_ever)
{
    given(EXCLUDING, "a@h1 b@h1");
    submit(shuffled(source(2), 1));
    errs("0.0");
    succeeds("0.1");
    expect(errs("0.0"), "stage 0#0 is stuck; replace a");
    expect(dies("b", VK_LOSS_CRASH), "");
    expect(joins("c@h1"), "launch 0.1 on c; stage 0#0 is free");
    succeeds("0.1");
    expect(at(1000), "stage 0#0 is stuck");
    expect(at(121000), "stage 0#0 is free; job 0 aborted");
}

#define SPECULATING "spark.speculation=true "

/* Nine of ten tasks finish after 4 s at 1,000 records a second, and 0.9 goes on at `rate`. */
static void the_example_of_section_8(const char *settings, int64_t rate)
{
    given(settings, "a:10");
    submit(source(10));
    joins("b");
    at(4000);
    story.metrics = (vk_task_metrics){.run_ns = 4000000000, .input_records = 4000};
    succeeds("0.0 0.1 0.2 0.3 0.4 0.5 0.6 0.7 0.8");
    story.metrics.input_records = 4 * rate;
    reports("0.9", VK_EVENT_TASK_PROGRESS);
}

/* SPEC-1, SPEC-2, SPEC-3, the example of section 8 */
TELL(a_straggler_at_half_speed_is_copied_after_12_s)
{
    the_example_of_section_8(SPECULATING, 500);
    expect(at(12000), "");
    expect(at(12100), "0.9 is slow; copy 0.9 on b");
    expect(at(60000), "");
}

/* SPEC-3, the example of section 8 */
TELL(one_at_nearly_full_speed_after_24_s)
{
    the_example_of_section_8(SPECULATING, 900);
    expect(at(24000), "");
    expect(at(24100), "0.9 is slow; copy 0.9 on b");
}

/* SPEC-3 */
TELL(unless_efficiency_is_ignored)
{
    the_example_of_section_8(SPECULATING "spark.speculation.efficiency.enabled=false", 900);
    expect(at(12100), "0.9 is slow; copy 0.9 on b");
}

/* SPEC-1 */
TELL(speculation_is_off_by_default)
{
    the_example_of_section_8("", 1);
    expect(at(100000), "");
}

/* SPEC-2 */
TELL(the_quantile_must_finish_and_the_median_is_the_upper_one)
{
    given(SPECULATING "spark.speculation.quantile=0.8", "a:5");
    submit(source(5));
    joins("b");
    const char *const tasks[] = {"0.0", "0.1", "0.2", "0.3"};
    const int64_t ends_ms[] = {10, 20, 1000, 2000};
    for (int i = 0; i < 4; i++) {
        expect(at(ends_ms[i]), "");
        succeeds(tasks[i]);
    }
    expect(at(3000), "");
    expect(at(3100), "0.4 is slow; copy 0.4 on b");
}

#define BY_DURATION SPECULATING "spark.speculation.task.duration.threshold=1s "

/* SPEC-4 */
TELL(a_set_that_fits_one_executor_goes_by_the_duration_threshold)
{
    given(BY_DURATION "spark.executor.cores=2", "a:5");
    submit(source(3));
    submit(source(2));
    expect(at(1000), "");
    expect(at(1100), "1.0 is slow; 1.1 is slow");
}

/* SPEC-5, trap 11 (SPARK-22074) */
TELL(a_copy_yields_avoids_the_host_and_its_loser_stays_dead)
{
    given(BY_DURATION "spark.executor.cores=2 spark.task.maxFailures=1", "a@h1 other@h3");
    submit(shuffled(source(2), 1));
    joins("near@h1");
    expect(at(1100), "0.0 is slow; 0.1 is slow; copy 0.1 on near");
    expect(joins("far@h2"), "copy 0.0 on far");
    expect(succeeds("0.0@far"), "interrupt 0.0 on a");
    story.listening = true;
    expect(dies("a", VK_LOSS_CRASH), "0.0 lost; a removed");
    expect(outputs_of(0), "far -");
}

/* SPEC-5 */
TELL(ordinary_tasks_come_before_copies_and_copies_follow_locality)
{
    given(BY_DURATION "spark.executor.cores=3 spark.locality.wait=0", "a:2");
    submit(source_at("ha,hc ha ha"));
    at(1100);
    expect(joins("b"), "launch 0.2 on b");
    expect(joins("c"), "copy 0.0 on c");
}

/* SPEC-5, which in Spark leaves a one-host cluster without copies */
TELL(with_no_other_host_a_copy_goes_to_another_executor)
{
    given(BY_DURATION, "a@h1:2 b@h1");
    submit(source(1));
    expect(at(1100), "0.0 is slow; copy 0.0 on b");
    expect(errs("0.0@a"), "");
    expect(succeeds("0.0@b"), "job 0 done");
}

/* DEC-4 */
TELL(a_task_that_will_not_beat_its_executors_end_is_copied)
{
    given(SPECULATING "spark.speculation.quantile=0.3 spark.executor.decommission.killInterval=5s",
          "a:2");
    submit(source(3));
    at(10000);
    expect(succeeds("0.0"), "launch 0.2 on a");
    joins("b:2");
    does("a", VK_EVENT_EXECUTOR_DECOMMISSIONED);
    expect(at(10100), "0.2 is slow; copy 0.2 on b");
}

/* BAR-1 */
TELL(some_graphs_cannot_be_barrier_stages)
{
    given("", "a:9");
    expect(submit(united(barrier(source(2)), source(1))), "job 0 refused");
    expect(submit_spec((vk_job_spec){.dataset = barrier(source(2)), .partition_count = 1}),
           "job 1 refused");
    expect(submit(zipped(mapped(barrier(source(1))), barrier(source(1)))), "job 2 refused");
    assert_contains(why_it_failed(), "two barrier RDDs");
    expect(submit(zipped(barrier(mapped(barrier(source(1)))), source(1))), "launch 0.0 on a");
    story.config.allocation.enabled = true;
    submit(barrier(source(1)));
    assert_contains(why_it_failed(), "spark.dynamicAllocation.enabled");
}

/* BAR-2 */
TELL(a_barrier_job_waits_for_a_large_enough_cluster_but_not_for_ever)
{
    given("spark.scheduler.barrier.maxConcurrentTasksCheck.maxFailures=2", "a");
    expect(submit(barrier(source(2))), "");
    expect(submit(barrier(source(3))), "");
    assert_contains(waiting(), "job 1, barrier since 0: waiting for the cluster to have 3 slots");
    expect(joins("b"), "launch 0.0 on a; launch 0.1 on b");
    expect(at(29999), "");
    expect(at(30000), "job 1 refused");
    assert_contains(why_it_failed(), "needs 3 slots at once and the cluster has 2");
}

/* BAR-2 */
TELL(nor_does_a_stage_whose_cluster_has_shrunk)
{
    given("spark.scheduler.barrier.maxConcurrentTasksCheck.maxFailures=2", "a b");
    submit(shuffled(barrier(source(2)), 1));
    dies("b", VK_LOSS_CRASH);
    expect(at(60000), "job 0 aborted");
}

/* BAR-3 */
TELL(barrier_tasks_start_together_and_know_their_peers)
{
    given("", "a b c");
    submit(source(2));
    expect(submit(barrier(source_at("hb hb"))), "");
    expect(succeeds("0.1"), "");
    expect(at(3000), "launch 1.0 on b; launch 1.1 on c");
    expect(task_info("1.0")->peers[1]->name, "c");
    expect(task_info("1.1")->peers[0]->name, "b");
    assert_int_equal(task_id("1.0"), 2);
}

/* BAR-3, DLY-6 */
TELL(under_the_legacy_rule_a_partial_placement_aborts)
{
    given("spark.locality.wait.legacyResetOnTaskLaunch=true", "a b");
    expect(submit(barrier(source_at("hb hb"))), "job 0 aborted");
}

/* BAR-4 */
TELL(one_failure_reruns_a_barrier_map_stage_in_full)
{
    given("", "a b c");
    submit(shuffled(barrier(source(3)), 1));
    succeeds("0.0");
    expect(errs("0.1"), "interrupt 0.2 on c");
    succeeds("0.2");
    expect(at(200), "launch 0.0 on a; launch 0.1 on b; launch 0.2 on c");
    succeeds("0.0 0.1 0.2");
    cannot_fetch("1.0", 0, 2);
    expect(at(400), "launch 0.0 on a; launch 0.1 on b; launch 0.2 on c");
}

/* BAR-4 */
TELL(and_aborts_a_barrier_result_stage)
{
    given("", "a b");
    submit(barrier(source(2)));
    expect(errs("0.1"), "interrupt 0.0 on a; job 0 aborted");
}

/* BAR-5 */
TELL(barrier_calls_return_when_all_have_called)
{
    given("spark.barrier.sync.timeout=5", "a b");
    submit(barrier(source(2)));
    expect(calls_barrier("0.1", NULL), "");
    expect(calls_barrier("0.0", NULL), "task 0 goes on; task 1 goes on");
    expect(calls_barrier("0.1", "second"), "");
    expect(calls_barrier("0.0", "first"),
           "task 0 goes on first second; task 1 goes on first second");
    calls_barrier("0.0", NULL);
    expect(calls_barrier("0.1", "mixed"), "task 0 is stopped; task 1 is stopped");
    calls_barrier("0.0", NULL);
    expect(at(4999), "");
    expect(at(5000), "task 0 is stopped");
    calls_barrier("0.0", NULL);
    expect(succeeds("0.1"), "task 0 is stopped");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(exclusion_settings_are_checked_and_its_scopes_are_separate),
        STORY(a_task_avoids_the_executor_and_then_the_host_where_it_failed),
        STORY(a_stage_avoids_an_executor_and_then_a_host_where_two_failed),
        STORY(failures_in_successful_sets_exclude_an_executor_and_a_host_for_a_time),
        STORY(old_failures_are_forgotten),
        STORY(one_fetch_failure_may_exclude_and_replace_its_executor),
        STORY(or_its_host_behind_a_shuffle_service),
        STORY(a_task_barred_everywhere_gets_an_executor_replaced_and_a_deadline),
        STORY(with_no_idle_executor_it_aborts_at_once),
        STORY(unless_dynamic_allocation_can_ask_for_another),
        STORY(replacing_executors_on_a_barred_host_does_not_go_on_for_ever),
        STORY(a_straggler_at_half_speed_is_copied_after_12_s),
        STORY(one_at_nearly_full_speed_after_24_s),
        STORY(unless_efficiency_is_ignored),
        STORY(speculation_is_off_by_default),
        STORY(the_quantile_must_finish_and_the_median_is_the_upper_one),
        STORY(a_set_that_fits_one_executor_goes_by_the_duration_threshold),
        STORY(a_copy_yields_avoids_the_host_and_its_loser_stays_dead),
        STORY(ordinary_tasks_come_before_copies_and_copies_follow_locality),
        STORY(with_no_other_host_a_copy_goes_to_another_executor),
        STORY(a_task_that_will_not_beat_its_executors_end_is_copied),
        STORY(some_graphs_cannot_be_barrier_stages),
        STORY(a_barrier_job_waits_for_a_large_enough_cluster_but_not_for_ever),
        STORY(nor_does_a_stage_whose_cluster_has_shrunk),
        STORY(barrier_tasks_start_together_and_know_their_peers),
        STORY(under_the_legacy_rule_a_partial_placement_aborts),
        STORY(one_failure_reruns_a_barrier_map_stage_in_full),
        STORY(and_aborts_a_barrier_result_stage),
        STORY(barrier_calls_return_when_all_have_called),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
