/* Failed tasks, fetch failures, lost executors and outputs that change. */
#include "sched/story.h"

/* Maps 0.0 and 0.1 have finished on a and b, and reducers 1.0 and 1.1 run there. */
static vk_dataset *reducers_run(const char *settings, const char *executors, vk_dataset *maps)
{
    given(settings, executors);
    vk_dataset *reduced = shuffled(maps, 2);
    submit(reduced);
    expect(succeeds("0.0 0.1"), "launch 1.0 on a; launch 1.1 on b");
    return reduced;
}

/* FAIL-1 */
TELL(the_fourth_failure_of_a_task_aborts_its_job)
{
    given("", "a:2");
    submit(source(2));
    for (int i = 0; i < 3; i++) {
        expect(errs("0.0"), "launch 0.0 on a");
        expect(errs("0.1"), "launch 0.1 on a");
    }
    expect(errs("0.1"), "kill 0.0 on a; job 0 aborted");
    expect(
        why_it_failed(),
        "Job aborted due to stage failure: Task 1 in stage 0.0 failed 4 times, most "
        "recent failure: Lost task 1.3 in stage 0.0 (TID 7) (ha executor a) on partition 1: boom");
}

/* FAIL-1 */
TELL(success_clears_the_count)
{
    given("spark.task.maxFailures=2", "a b");
    submit(shuffled(source(2), 1));
    errs("0.0");
    succeeds("0.0");
    dies("a", VK_LOSS_CRASH);
    expect(joins("c"), "launch 0.0 on c");
    expect(errs("0.0"), "launch 0.0 on c");
}

/* FAIL-2, ACC-2 */
TELL(kills_do_not_count_but_lost_results_do)
{
    given("spark.task.maxFailures=1", "a:2");
    submit(source(2));
    expect(ends("0.0", VK_TASK_KILLED), "launch 0.0 on a");
    story.listening = true;
    assert_contains(ends("0.0", VK_TASK_RESULT_LOST), "0.0 result lost, counted; kill 0.1 on a");
    expect(errs("0.1"), "0.1 failed; stage 0#0 released");
}

/* FAIL-3 */
TELL(only_a_crash_under_a_running_task_is_blamed_on_it)
{
    given("spark.task.maxFailures=1", "a b c d e");
    submit(source(1));
    expect(dies("a", VK_LOSS_BLAMELESS), "launch 0.0 on b");
    expect(dies("b", VK_LOSS_WORKER), "launch 0.0 on c");
    does("c", VK_EVENT_EXECUTOR_DECOMMISSIONED);
    story.manual = true;
    expect(dies("c", VK_LOSS_CRASH), "launch 0.0 on d");
    story.manual = false;
    expect(dies("d", VK_LOSS_CRASH), "launch 0.0 on e");
    expect(dies("e", VK_LOSS_CRASH), "job 0 aborted");
    assert_contains(why_it_failed(), "executor e was lost: exit 9");
}

/* FAIL-4 */
TELL(a_repeated_error_is_logged_in_full_only_now_and_then)
{
    given("spark.task.maxFailures=9", "a");
    submit(source(1));
    errs("0.0");
    at(9999);
    errs("0.0");
    at(10000);
    errs("0.0");
    expect(warned(),
           "Lost task 0.0 in stage 0.0 (TID 0) (ha executor a): boom\n"
           "Lost task 0.1 in stage 0.0 (TID 1) (ha executor a): the same error [duplicate 1]\n"
           "Lost task 0.2 in stage 0.0 (TID 2) (ha executor a): boom\n");
}

/* FAIL-5, FAIL-2, TSK-1 */
TELL(fetch_failures_within_200_ms_share_one_resubmission)
{
    reducers_run("spark.task.maxFailures=1 spark.stage.maxConsecutiveAttempts=2", "a b", source(2));
    expect(cannot_fetch("1.0", 0, 0), "");
    expect(outputs_of(0), "- b");
    assert_contains(waiting(), "retry since 0");
    at(150);
    expect(cannot_fetch("1.1", 0, 1), "");
    expect(at(199), "");
    expect(at(200), "launch 0.0 on a; launch 0.1 on b");
    expect(succeeds("0.0 0.1"), "launch 1.0 on a; launch 1.1 on b");
    expect(succeeds("1.0 1.1"), "job 0 done");
}

/* FAIL-5 */
TELL(a_fetch_failure_from_an_older_attempt_is_ignored)
{
    reducers_run("", "a b c", source(2));
    cannot_fetch("1.0", 0, 0);
    at(200);
    expect(succeeds("0.0"), "launch 1.0 on a; launch 1.1 on c");
    expect(cannot_fetch("1.1@b", 0, 1), "");
    expect(outputs_of(0), "a b");
    expect(at(1000), "");
}

/* FAIL-6 */
TELL(a_fetch_failure_drops_all_that_its_executor_serves)
{
    given("spark.shuffle.service.enabled=true", "a@h1:2 b@h1");
    submit(shuffled(source(3), 1));
    succeeds("0.0 0.1 0.2");
    cannot_fetch("1.0", 0, 0);
    expect(outputs_of(0), "- b -");
}

/* FAIL-6 */
TELL(or_all_on_its_host)
{
    given("spark.shuffle.service.enabled=true spark.files.fetchFailure.unRegisterOutputOnHost=true",
          "a@h1 b@h1 c@h2");
    submit(shuffled(source(3), 1));
    succeeds("0.0 0.1 0.2");
    cannot_fetch("1.0", 0, 0);
    expect(outputs_of(0), "- - c");
}

static const char *fail_to_fetch_again(const char *map, const char *reducer)
{
    succeeds(map);
    const char *did = cannot_fetch(reducer, 0, 0);
    return *did ? did : at(story.now_ms + 200);
}

/* FAIL-7, trap 5 (SPARK-17644) */
TELL(four_failed_attempts_abort_and_the_next_job_is_retried_afresh)
{
    given("", "a");
    vk_dataset *reduced = shuffled(source(1), 1);
    submit(reduced);
    for (int i = 0; i < 3; i++) expect(fail_to_fetch_again("0.0", "1.0"), "launch 0.0 on a");
    expect(fail_to_fetch_again("0.0", "1.0"), "job 0 aborted");
    assert_contains(why_it_failed(), "maximum allowable number of times: 4");
    submit(reduced);
    expect(fail_to_fetch_again("2.0", "3.0"), "launch 2.0 on a");
}

/* FAIL-7 */
TELL(attempts_in_all_are_limited_too)
{
    given("spark.stage.maxConsecutiveAttempts=1 spark.stage.maxAttempts=2", "a b c");
    submit(shuffled(source(1), 1));
    succeeds("0.0");
    does("a", VK_EVENT_EXECUTOR_DECOMMISSIONED);
    cannot_fetch("1.0", 0, 0);
    expect(at(200), "launch 0.0 on b");
    succeeds("0.0");
    does("b", VK_EVENT_EXECUTOR_DECOMMISSIONED);
    cannot_fetch("1.0", 0, 0);
    expect(at(400), "job 0 aborted");
    assert_contains(why_it_failed(), "all 2 attempts that spark.stage.maxAttempts allows");
}

/* FAIL-8, DAG-10, trap 6 (SPARK-19263) */
TELL(a_success_from_an_executor_that_failed_since_is_run_again)
{
    given("", "a b");
    submit(shuffled(shuffled(source_at("ha"), 2), 1));
    expect(succeeds("0.0"), "launch 1.0 on a; launch 1.1 on b");
    cannot_fetch("1.1", 0, 0);
    at(4000);
    expect(succeeds("0.0"), "launch 1.0 on b");
    expect(succeeds("1.0@a"), "launch 1.1 on a");
    expect(outputs_of(1), "- -");
    expect(succeeds("1.1"), "");
    expect(succeeds("1.0@b"), "launch 2.0 on a");
    expect(outputs_of(1), "b a");
}

/* DAG-10, FAIL-11 */
TELL(a_map_stage_is_resubmitted_if_outputs_are_missing_at_its_end)
{
    reducers_run("", "a b c", source(2));
    cannot_fetch("1.0", 0, 0);
    expect(at(200), "launch 0.0 on a");
    expect(dies("b", VK_LOSS_CRASH), "");
    expect(succeeds("0.0"), "launch 0.1 on a");
    assert_int_equal(task_info("0.1")->attempt->number, 2);
}

/* FAIL-9, FAIL-10, trap 7 (SPARK-32003) */
TELL(outputs_behind_a_shuffle_service_go_once_when_a_fetch_fails)
{
    given("spark.shuffle.service.enabled=true", "a:2 b:2");
    submit(shuffled(source_at("hb hb"), 2));
    succeeds("0.0 0.1");
    expect(dies("b", VK_LOSS_CRASH), "launch 1.1 on a");
    expect(outputs_of(0), "b b");
    vk_event again = {VK_EVENT_TASK_ENDED, .task = {task_id("1.1"), VK_TASK_FETCH_FAILED,
                                                    .fetch = {0, 1, executor_id("b"), 1}}};
    cannot_fetch("1.0", 0, 0);
    expect(outputs_of(0), "- -");
    at(200);
    succeeds("0.0");
    uint64_t version = vk_sched_shuffle(story.sched, 0)->version;
    happens(again);
    assert_int_equal(vk_sched_shuffle(story.sched, 0)->version, version);
}

/* FAIL-9 */
TELL(an_executor_that_is_added_again_has_a_clean_record)
{
    given("", "a");
    submit(shuffled(source(1), 1));
    dies("a", VK_LOSS_CRASH);
    joins("a");
    expect(succeeds("0.0"), "launch 1.0 on a");
}

/* FAIL-10 */
TELL(a_lost_worker_takes_every_output_on_its_host)
{
    reducers_run("spark.shuffle.service.enabled=true", "a@h1 b@h1", source(2));
    dies("a", VK_LOSS_CRASH);
    expect(outputs_of(0), "a b");
    happens((vk_event){VK_EVENT_WORKER_LOST, .host = {"h1"}});
    expect(outputs_of(0), "- -");
}

/* FAIL-10, FAIL-11, ACC-1, COST-3 */
TELL(a_lost_executor_reruns_its_finished_maps_uncounted)
{
    given("spark.task.maxFailures=1", "a b");
    submit(shuffled(source(2), 1));
    succeeds("0.0");
    story.listening = true;
    expect(dies("a", VK_LOSS_CRASH), "0.0 resubmitted; a removed");
    expect(succeeds("0.1"), "0.1 succeeded, updates; launch 0.0 on b; 0.0 started PROCESS_LOCAL");
    assert_contains(succeeds("0.0"), "0.0 succeeded, updates; stage 0#0 completed");
}

/* FAIL-11 */
TELL(a_finished_stage_is_recomputed_only_when_needed)
{
    vk_dataset *reduced = reducers_run("", "a b", source(2));
    succeeds("1.0");
    expect(dies("a", VK_LOSS_CRASH), "");
    expect(succeeds("1.1"), "job 0 done");
    expect(submit(reduced), "launch 2.0 on b");
    assert_int_equal(task_info("2.0")->attempt->tasks, 1);
}

/* FAIL-12, ACC-1 */
TELL(a_late_result_counts_and_is_delivered_once)
{
    given("", "a b c d");
    submit(shuffled(source_at("hd"), 3));
    succeeds("0.0");
    cannot_fetch("1.0", 0, 0);
    at(200);
    expect(succeeds("0.0"), "launch 1.0 on a; launch 1.1 on d");
    story.listening = true;
    expect(succeeds("1.2"), "1.2 succeeded, updates held; result 2");
    expect(succeeds("1.1@d"), "1.1 succeeded, updates held; result 1");
    expect(succeeds("1.1@b"), "1.1 succeeded, no updates; stage 1#0 released");
}

#define NO_CHECKSUMS "vonk.shuffle.outputChecksums=false"

/* FAIL-13, FAIL-14, trap 8 (SPARK-25341) */
TELL(an_indeterminate_stage_and_its_unfinished_child_rerun_in_full)
{
    given(NO_CHECKSUMS, "a b c");
    submit(shuffled(shuffled(indeterminate(source(2)), 3), 1));
    succeeds("0.0 0.1 1.1");
    cannot_fetch("1.0", 0, 0);
    expect(at(200), "interrupt 1.2 on c; launch 0.0 on a; launch 0.1 on b");
    expect(succeeds("1.2"), ""); /* FAIL-12 */
    expect(outputs_of(1), "- - -");
    expect(succeeds("0.0 0.1"), "launch 1.0 on a; launch 1.1 on b; launch 1.2 on c");
}

/* FAIL-14, FAIL-16 */
TELL(a_result_stage_after_an_indeterminate_one_starts_again)
{
    reducers_run(NO_CHECKSUMS, "a b", indeterminate(source(2)));
    succeeds("1.1");
    cannot_fetch("1.0", 0, 0);
    expect(at(200), "discard the results of job 0; launch 0.0 on a; launch 0.1 on b");
    expect(succeeds("0.0 0.1"), "launch 1.0 on a; launch 1.1 on b");
}

/* FAIL-15 */
TELL(a_rerun_with_the_same_checksum_changes_nothing)
{
    reducers_run("", "a b", indeterminate(source(2)));
    succeeds("1.1");
    cannot_fetch("1.0", 0, 0);
    expect(at(200), "launch 0.0 on a");
    expect(succeeds("0.0"), "launch 1.0 on a");
    expect(succeeds("1.0"), "job 0 done");
}

/* FAIL-15 */
TELL(another_checksum_rolls_back_what_read_the_old_output)
{
    given("", "a b c");
    vk_dataset *middle = persisted(shuffled(source(1), 3));
    submit(shuffled(middle, 1));
    succeeds("0.0 1.1");
    caches("b", middle, 1);
    cannot_fetch("1.0", 0, 0);
    at(200);
    story.checksum = 7;
    expect(succeeds("0.0"), "interrupt 1.2 on c");
    expect(succeeds("1.2"), "");
    expect(outputs_of(1), "- - -");
    expect(at(400), "drop the cache of 1; launch 1.0 on a; launch 1.1 on b; launch 1.2 on c");
}

/* FAIL-15 */
TELL(a_cancelled_task_cannot_leave_a_stale_block_behind)
{
    given("", "a b");
    vk_dataset *cached = persisted(shuffled(source(1), 2));
    submit(cached);
    succeeds("0.0");
    cannot_fetch("1.0", 0, 0);
    cancel(VK_CANCEL_ALL, 0, NULL);
    submit(cached);
    story.checksum = 7;
    expect(succeeds("2.0"), "");
    caches("b", cached, 1);
    ends("1.1", VK_TASK_KILLED);
    expect(at(200), "drop the cache of 1; launch 3.0 on a; launch 3.1 on b");
}

/* FAIL-17 */
TELL(a_task_that_could_not_repeat_the_first_output_does_not_replace_it)
{
    given("", "a b c");
    submit(shuffled(shuffled(source_at("hc"), 2), 1));
    succeeds("0.0");
    cannot_fetch("1.0", 0, 0);
    at(200);
    succeeds("0.0 1.1@c 1.0");
    dies("c", VK_LOSS_CRASH);
    story.checksum = 7;
    expect(succeeds("1.1@b"), "");
    expect(outputs_of(1), "a -");
}

static const char *rerun_differs_after_one_result(void)
{
    reducers_run("", "a b", source(2));
    succeeds("1.1");
    cannot_fetch("1.0", 0, 0);
    at(200);
    story.checksum = 7;
    return succeeds("0.0");
}

/* FAIL-15, FAIL-16 */
TELL(another_checksum_discards_results_that_nobody_has_seen)
{
    expect(rerun_differs_after_one_result(),
           "discard the results of job 0; launch 1.0 on a; launch 1.1 on b");
    expect(succeeds("1.0"), "");
    expect(succeeds("1.1"), "job 0 done");
}

/* FAIL-16 */
TELL(another_checksum_fails_a_job_whose_results_are_out)
{
    story.streams_results = true;
    expect(rerun_differs_after_one_result(), "job 0 aborted");
    assert_contains(why_it_failed(), "a lost output of shuffle 0 differed when recomputed, and the "
                                     "program has already seen results of stage 1");
}

/* FAIL-16 */
TELL(jobs_on_one_dataset_can_tell_that_a_shuffle_changed_between_them)
{
    given("", "a b");
    vk_dataset *reduced = shuffled(source(1), 1);
    submit(reduced);
    succeeds("0.0 1.0");
    dies("a", VK_LOSS_CRASH);
    submit(reduced);
    succeeds("2.0 3.0");
    assert_int_equal(story.input_version, 0);
    dies("b", VK_LOSS_CRASH);
    joins("c");
    submit(reduced);
    story.checksum = 7;
    succeeds("4.0 5.0");
    assert_int_not_equal(story.input_version, 0);
}

/* FAIL-15 */
TELL(outputs_of_earlier_jobs_are_not_mixed_with_new_ones_either)
{
    given("", "a b");
    vk_dataset *middle = shuffled(source(1), 2), *last = shuffled(middle, 1);
    submit(last);
    expect(succeeds("0.0 1.0 1.1 2.0"),
           "launch 1.0 on a; launch 1.1 on b; launch 2.0 on a; job 0 done");
    dies("a", VK_LOSS_CRASH);
    submit(middle);
    story.checksum = 7;
    succeeds("3.0 4.0 4.1");
    expect(outputs_of(1), "- b");
    submit(last);
    expect(outputs_of(1), "- -");
}

/* OUT-1, trap 14 (SPARK-24589) */
TELL(one_receipt_is_accepted_across_stage_retries)
{
    reducers_run("", "a b c", source(2));
    cannot_fetch("1.0", 0, 0);
    at(200);
    succeeds("0.0");
    assert_int_equal(task_info("1.1@c")->number, task_info("1.1@b")->number);
    story.listening = true;
    assert_contains(succeeds("1.1@c"), "result 1");
    assert_null(strstr(succeeds("1.1@b"), "result"));
}

/* OUT-2, trap 13 (SPARK-19631) */
TELL(the_receipt_of_an_attempt_declared_lost_is_ignored)
{
    given("", "a b");
    submit(source(1));
    dies("a", VK_LOSS_CRASH);
    expect(succeeds("0.0@a"), "");
    expect(succeeds("0.0@b"), "job 0 done");
}

/* LIM-1 */
TELL(a_large_task_warns_and_one_at_the_limit_aborts)
{
    given("spark.rpc.message.maxSize=2", "a");
    story.manual = true;
    submit(source(1));
    submit(source(1));
    expect(happens((vk_event){VK_EVENT_STAGE_ENCODED, .encoded = {0, .task_bytes = 2 * VK_MIB}}),
           "job 0 aborted");
    assert_contains(why_it_failed(), "is 2097152 bytes when encoded, and must be below "
                                     "spark.rpc.message.maxSize (2097152 bytes)");
    expect(happens((vk_event){VK_EVENT_STAGE_ENCODED, .encoded = {1, .task_bytes = VK_MIB}}),
           "launch 1.0 on a");
    assert_contains(warned(), "Stage 1 has a very large task");
}

/* LIM-2, trap 12 (SPARK-37300) */
TELL(a_task_whose_result_is_being_fetched_frees_its_slot_and_ends_once)
{
    given("", "a");
    submit(source(2));
    expect(reports("0.0", VK_EVENT_TASK_FETCHING), "fetch 0.0 on a; launch 0.1 on a");
    dies("a", VK_LOSS_CRASH);
    expect(joins("b:2"), "launch 0.1 on b; launch 0.0 on b");
    expect(ends("0.0@a", VK_TASK_RESULT_LOST), "");
    assert_int_equal(task_info("0.0")->attempt->failed, 2);
    assert_int_equal(task_info("0.0")->attempt->running, 2);
}

/* LIM-3 */
TELL(results_are_limited_in_total_and_map_outputs_are_not)
{
    given("spark.driver.maxResultSize=1k", "a:3");
    story.metrics.result_bytes = 512;
    submit(shuffled(source(3), 3));
    succeeds("0.0 0.1 0.2");
    expect(succeeds("1.0 1.1"), "");
    expect(reports("1.2", VK_EVENT_TASK_FETCHING), "job 0 aborted");
    assert_contains(why_it_failed(), "results of 3 tasks");
    assert_contains(why_it_failed(), "is bigger than spark.driver.maxResultSize");
    story.config.max_result_bytes = 0;
    submit(source(3));
    expect(succeeds("2.0 2.1 2.2"), "job 1 done");
}

/* COST-4 */
TELL(a_wide_shuffle_keeps_no_sizes_and_is_forgotten_when_dropped)
{
    given("", "a");
    submit(shuffled(source(100000), 100000));
    assert_false(task_info("0.0")->attempt->wants_reducer_bytes);
    succeeds("0.0");
    assert_int_equal(vk_sched_shuffle(story.sched, 0)->outputs[0].writer, task_id("0.0"));
    cancel(VK_CANCEL_ALL, 0, NULL);
    happens((vk_event){VK_EVENT_SHUFFLE_DROPPED, .id = 0});
    assert_null(vk_sched_shuffle(story.sched, 0));
}

/* Stages 0 and 1 cache it on a. */
static vk_dataset *cached_after_a_long_lineage(void)
{
    given("", "a");
    vk_dataset *cached = persisted(shuffled(source(1), 1));
    cached->depth = 1000;
    submit(cached);
    succeeds("0.0");
    caches("a", cached, 0);
    succeeds("1.0");
    return cached;
}

/* COST-7 */
TELL(a_long_cached_lineage_gets_no_stages)
{
    expect(submit(mapped(cached_after_a_long_lineage())), "launch 2.0 on a");
    assert_int_equal(task_info("2.0")->attempt->job->stage_count, 1);
    story.listening = true; /* A shuffle that it cannot see may yet have its results discarded. */
    assert_contains(succeeds("2.0"), "2.0 succeeded, updates held");
}

/* COST-7 */
TELL(a_task_that_misses_a_block_brings_the_lineage_back)
{
    submit(mapped(cached_after_a_long_lineage()));
    joins("b");
    expect(dies("a", VK_LOSS_CRASH), "launch 2.0 on b");
    happens((vk_event){VK_EVENT_TASK_ENDED,
                       .task = {task_id("2.0"), VK_TASK_FETCH_FAILED, "a block is gone",
                                .fetch = {VK_NO_SHUFFLE, 0, VK_NO_EXECUTOR, VK_NO_TASK}}});
    expect(at(200), "launch 3.0 on b");
    expect(succeeds("3.0"), "launch 2.0 on b");
    expect(succeeds("2.0"), "job 1 done");
}

/* COST-7 */
TELL(a_waiting_stage_sees_for_itself_that_a_block_has_gone)
{
    vk_dataset *cached = cached_after_a_long_lineage();
    submit(zipped(cached, shuffled(source(1), 1)));
    joins("b");
    dies("a", VK_LOSS_CRASH);
    expect(succeeds("2.0"), "launch 4.0 on b");
    expect(succeeds("4.0"), "launch 3.0 on b");
    expect(succeeds("3.0"), "job 1 done");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(the_fourth_failure_of_a_task_aborts_its_job),
        STORY(success_clears_the_count),
        STORY(kills_do_not_count_but_lost_results_do),
        STORY(only_a_crash_under_a_running_task_is_blamed_on_it),
        STORY(a_repeated_error_is_logged_in_full_only_now_and_then),
        STORY(fetch_failures_within_200_ms_share_one_resubmission),
        STORY(a_fetch_failure_from_an_older_attempt_is_ignored),
        STORY(a_fetch_failure_drops_all_that_its_executor_serves),
        STORY(or_all_on_its_host),
        STORY(four_failed_attempts_abort_and_the_next_job_is_retried_afresh),
        STORY(attempts_in_all_are_limited_too),
        STORY(a_success_from_an_executor_that_failed_since_is_run_again),
        STORY(a_map_stage_is_resubmitted_if_outputs_are_missing_at_its_end),
        STORY(outputs_behind_a_shuffle_service_go_once_when_a_fetch_fails),
        STORY(an_executor_that_is_added_again_has_a_clean_record),
        STORY(a_lost_worker_takes_every_output_on_its_host),
        STORY(a_lost_executor_reruns_its_finished_maps_uncounted),
        STORY(a_finished_stage_is_recomputed_only_when_needed),
        STORY(a_late_result_counts_and_is_delivered_once),
        STORY(an_indeterminate_stage_and_its_unfinished_child_rerun_in_full),
        STORY(a_result_stage_after_an_indeterminate_one_starts_again),
        STORY(a_rerun_with_the_same_checksum_changes_nothing),
        STORY(another_checksum_rolls_back_what_read_the_old_output),
        STORY(a_cancelled_task_cannot_leave_a_stale_block_behind),
        STORY(a_task_that_could_not_repeat_the_first_output_does_not_replace_it),
        STORY(another_checksum_discards_results_that_nobody_has_seen),
        STORY(another_checksum_fails_a_job_whose_results_are_out),
        STORY(jobs_on_one_dataset_can_tell_that_a_shuffle_changed_between_them),
        STORY(outputs_of_earlier_jobs_are_not_mixed_with_new_ones_either),
        STORY(one_receipt_is_accepted_across_stage_retries),
        STORY(the_receipt_of_an_attempt_declared_lost_is_ignored),
        STORY(a_large_task_warns_and_one_at_the_limit_aborts),
        STORY(a_task_whose_result_is_being_fetched_frees_its_slot_and_ends_once),
        STORY(results_are_limited_in_total_and_map_outputs_are_not),
        STORY(a_wide_shuffle_keeps_no_sizes_and_is_forgotten_when_dropped),
        STORY(a_long_cached_lineage_gets_no_stages),
        STORY(a_task_that_misses_a_block_brings_the_lineage_back),
        STORY(a_waiting_stage_sees_for_itself_that_a_block_has_gone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
