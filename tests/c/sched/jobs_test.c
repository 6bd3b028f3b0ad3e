/* Jobs, stages, cancellation and preferred locations. */
#include "sched/story.h"

#include "base/text/text.h"

/* DAG-1, DAG-3, DAG-4, DAG-6, BUS-1 */
TELL(a_shuffle_job_from_start_to_end)
{
    given("", "a:2");
    story.listening = true;
    expect(submit(mapped(shuffled(mapped(source(2)), 1))),
           "job 0 starts with stages 0 1; stage 0#0 submitted; launch 0.0 on a; "
           "0.0 started PROCESS_LOCAL; launch 0.1 on a; 0.1 started PROCESS_LOCAL");
    expect(succeeds("0.1"), "0.1 succeeded, updates");
    expect(succeeds("0.0"), "0.0 succeeded, updates; stage 0#0 completed; stage 0#0 released; "
                            "stage 1#0 submitted; launch 1.0 on a; 1.0 started PROCESS_LOCAL");
    expect(succeeds("1.0"), "1.0 succeeded, updates held; result 0; stage 1#0 completed; "
                            "stage 1#0 released; job 0 done");
}

/* DAG-1 */
TELL(results_come_by_position_in_the_partition_list)
{
    given("", "a:3");
    const uint32_t partitions[] = {4, 2};
    vk_conf_set(&story.properties, "colour", "red");
    expect(submit_spec(
               (vk_job_spec){.dataset = source(5), .partitions = partitions, .partition_count = 2}),
           "launch 0.4 on a; launch 0.2 on a");
    expect(vk_conf_get(&task_info("0.2")->attempt->job->properties, "colour"), "red");
    story.listening = true;
    expect(succeeds("0.2"), "0.2 succeeded, updates; result 1");
    expect(succeeds("0.2"), "");
}

/* DAG-2 */
TELL(bad_and_empty_partition_lists)
{
    given("", "a");
    vk_error err;
    const uint32_t outside[] = {0, 3};
    assert_false(vk_job_check(
        &(vk_job_spec){.dataset = source(3), .partitions = outside, .partition_count = 2}, &err));
    assert_contains(err.message, "non-existent partition: 3");
    assert_false(vk_job_check(&(vk_job_spec){.dataset = source(3), .partition_count = 4}, &err));
    story.listening = true;
    expect(submit_spec((vk_job_spec){.dataset = shuffled(source(3), 2)}),
           "job 0 starts with stages; job 0 done");
}

/* DAG-4, DAG-6 */
TELL(parents_are_numbered_and_submitted_first)
{
    given("", "a:9");
    vk_dataset *left = shuffled(shuffled(source(1), 1), 1), *right = shuffled(source(1), 1);
    expect(submit(zipped(left, right)), "launch 0.0 on a; launch 2.0 on a");
    expect(succeeds("2.0"), "");
    expect(succeeds("0.0"), "launch 1.0 on a");
    expect(succeeds("1.0"), "launch 3.0 on a");
    const vk_stage_info *last = task_info("3.0")->attempt->stage;
    assert_int_equal(last->parent_count, 2);
    assert_int_equal(last->parent_ids[0], 1);
    assert_int_equal(last->parent_ids[1], 2);
}

/* DAG-4 */
TELL(a_graph_that_cannot_be_cut_fails_only_its_job)
{
    given("", "a");
    submit(source(1));
    vk_dataset *bad = shuffled(source(1), 1);
    bad->profile = 7;
    story.listening = true;
    expect(submit(bad), "job 1 refused");
    story.listening = false;
    expect(succeeds("0.0"), "job 0 done");
    expect(submit(source(1)), "launch 1.0 on a");
}

/* DAG-5, DAG-7, DAG-10 */
TELL(jobs_share_a_map_stage_and_later_ones_skip_it)
{
    given("", "a:4");
    vk_dataset *reduced = shuffled(source(1), 1);
    expect(submit(reduced), "launch 0.0 on a");
    expect(submit(mapped(reduced)), "");
    expect(succeeds("0.0"), "launch 1.0 on a; launch 2.0 on a");
    expect(succeeds("1.0 2.0"), "job 0 done; job 1 done");
    story.listening = true;
    expect(submit(reduced), "job 2 starts with stages 3 4; stage 4#0 submitted; launch 4.0 on a; "
                            "4.0 started PROCESS_LOCAL");
}

/* Trap 2 (SPARK-13902) */
TELL(a_shuffle_that_is_read_twice_gets_one_stage)
{
    given("", "");
    vk_dataset *from_a = shuffled(source(1), 1), *from_b = shuffled(from_a, 1);
    story.listening = true;
    expect(submit(zipped(from_b, from_a)), "job 0 starts with stages 0 1 2; stage 0#0 submitted");
}

/* DAG-7, LOC-3 */
TELL(a_fully_cached_dataset_hides_its_parents)
{
    given("", "a b");
    vk_dataset *cached = persisted(shuffled(source(1), 2));
    caches("b", cached, 0);
    expect(submit(cached), "launch 0.0 on a");
    cancel(VK_CANCEL_ALL, 0, NULL);
    ends("0.0", VK_TASK_KILLED);
    caches("a", cached, 1);
    expect(submit(cached), "launch 3.1 on a; launch 3.0 on b");
    succeeds("3.0 3.1");
    dies("b", VK_LOSS_CRASH);
    expect(submit(cached), "launch 4.0 on a");
}

/* DAG-8, CAN-1, trap 3 (SPARK-6880) */
TELL(a_shared_stage_outlives_its_first_job_and_takes_the_survivors_properties)
{
    given("", "a b");
    vk_dataset *reduced = shuffled(source(2), 1);
    submit_with(reduced, "owner", "first");
    submit_with(reduced, "owner", "second");
    expect(cancel(VK_CANCEL_JOB, 0, NULL), "job 0 cancelled");
    expect(succeeds("0.0 0.1"), "launch 2.0 on a");
    cannot_fetch("2.0", 0, 1);
    expect(at(200), "launch 0.1 on a");
    const vk_attempt_info *again = task_info("0.1")->attempt;
    assert_int_equal(again->number, 1);
    assert_int_equal(again->tasks, 1);
    expect(vk_conf_get(&again->job->properties, "owner"), "second");
}

/* DAG-8, FAIL-12 */
TELL(an_attempt_with_nothing_left_to_do_completes_at_once)
{
    given("spark.speculation=true spark.speculation.task.duration.threshold=1s", "a b c");
    submit(shuffled(shuffled(source_at("hc"), 1), 1));
    succeeds("0.0");
    expect(at(1100), "1.0 is slow; copy 1.0 on b");
    cannot_fetch("1.0@a", 0, 0);
    expect(succeeds("1.0@b"), "");
    story.listening = true;
    expect(at(1300), "stage 1#1 submitted; stage 1#1 completed; stage 1#1 released; "
                     "stage 2#0 submitted; launch 2.0 on a; 2.0 started PROCESS_LOCAL");
}

/* DAG-9 */
TELL(a_stage_that_cannot_be_encoded_is_aborted_after_it_is_announced)
{
    given("", "a");
    story.manual = story.listening = true;
    expect(submit(source(1)), "job 0 starts with stages 0; stage 0#0 submitted");
    expect(at(5000), "");
    expect(happens((vk_event){VK_EVENT_STAGE_ENCODED, .encoded = {0, 0, .error = "no pickle"}}),
           "stage 0#0 failed; stage 0#0 released; job 0 aborted");
    expect(why_it_failed(), "Job aborted due to stage failure: no pickle");
}

/* DAG-11 */
TELL(a_map_stage_job_gives_the_bytes_for_each_reducer)
{
    given("", "a:2");
    vk_job_spec job = {.dataset = shuffled(source(2), 2), .map_stage = true};
    expect(submit_spec(job), "launch 0.0 on a; launch 0.1 on a");
    story.reducer_bytes = (const uint64_t[]){21, 5};
    expect(succeeds("0.0 0.1"), "job 0 done with 42 bytes for reducer 0");
    expect(submit_spec(job), "job 1 done with 42 bytes for reducer 0");
    vk_error err;
    job.dataset = shuffled(source(0), 2);
    assert_false(vk_job_check(&job, &err));
}

/* DAG-12, DAG-13, BUS-1 */
TELL(an_abort_fails_every_dependent_job_and_leaves_nothing)
{
    given("spark.task.maxFailures=1", "a:3");
    vk_dataset *reduced = shuffled(source(2), 1);
    submit(reduced);
    submit(mapped(reduced));
    submit(source(1));
    expect(errs("0.0"), "job 0 aborted; kill 0.1 on a; job 1 aborted");
    assert_true(vk_starts_with(why_it_failed(), "Job aborted due to stage failure: Task 0 "));
    expect(succeeds("3.0"), "job 2 done");
    story.listening = true;
    expect(ends("0.1", VK_TASK_KILLED), "0.1 killed; stage 0#0 released");
    vk_sched_totals left = vk_sched_count(story.sched);
    assert_int_equal(left.jobs + left.stages + left.task_sets + left.tasks, 0);
}

/* CAN-1 */
TELL(cancelling_a_stage_cancels_its_jobs_and_unknown_ids_are_ignored)
{
    given("", "a");
    vk_dataset *reduced = shuffled(source(1), 1);
    submit(reduced);
    submit(reduced);
    expect(cancel(VK_CANCEL_JOB, 9, NULL), "");
    expect(cancel(VK_CANCEL_STAGE, 9, NULL), "");
    expect(cancel(VK_CANCEL_STAGE, 0, NULL), "job 0 cancelled; kill 0.0 on a; job 1 cancelled");
    expect(why_it_failed(), "Job 1 cancelled because Stage 0 was cancelled");
}

/* CAN-2 */
TELL(cancelling_by_group_by_tag_and_all)
{
    given("", "");
    submit_with(source(1), VK_PROPERTY_GROUP, "night");
    submit_with(source(1), VK_PROPERTY_TAGS, "nightly,red");
    submit_with(source(1), VK_PROPERTY_GROUP, "day");
    submit(source(1));
    expect(cancel(VK_CANCEL_TAG, 0, "night"), "");
    expect(cancel(VK_CANCEL_GROUP, 0, "night"), "job 0 cancelled");
    expect(cancel(VK_CANCEL_TAG, 0, "red"), "job 1 cancelled");
    expect(cancel(VK_CANCEL_ALL, 0, NULL), "job 2 cancelled; job 3 cancelled");
    expect(submit_with(source(1), VK_PROPERTY_GROUP, "night"), "");
    expect(happens((vk_event){VK_EVENT_STOP}), "job 4 cancelled");
    expect(submit(source(1)), "job 5 cancelled");
    assert_contains(why_it_failed(), "shut down");
}

/* CAN-2 */
TELL(only_the_latest_cancelled_groups_refuse_future_jobs)
{
    given("spark.scheduler.numCancelledJobGroupsToTrack=2", "a");
    const char *groups[] = {"x", "y", "z"};
    for (size_t i = 0; i < VK_COUNT(groups); i++)
        happens((vk_event){VK_EVENT_CANCEL, .cancel = {VK_CANCEL_GROUP, 0, groups[i], true}});
    expect(submit_with(source(1), VK_PROPERTY_GROUP, "y"), "job 0 cancelled");
    expect(submit_with(source(1), VK_PROPERTY_GROUP, "x"), "launch 0.0 on a");
}

/* CAN-3 */
TELL(kills_interrupt_on_request_and_a_task_killed_alone_is_retried)
{
    given("spark.task.maxFailures=1", "a");
    submit_with(source(1), VK_PROPERTY_INTERRUPT, "True");
    expect(happens((vk_event){VK_EVENT_KILL_TASK, .kill = {task_id("0.0")}}), "kill 0.0 on a");
    expect(ends("0.0", VK_TASK_KILLED), "launch 0.0 on a");
    expect(cancel(VK_CANCEL_JOB, 0, NULL), "interrupt 0.0 on a; job 0 cancelled");
}

/* LOC-1 */
TELL(caches_come_before_own_locations_and_those_before_parents)
{
    given("", "a");
    vk_dataset *file = persisted(source_at("h1 - -")), *other = source_at("h2 h3,h4 -");
    vk_dataset *both = mapped(zipped(mapped(file), other));
    expect(locations_of(both, 0), "h1");
    expect(locations_of(both, 1), "h3 h4");
    expect(locations_of(both, 2), "");
    caches("a", file, 0);
    expect(locations_of(both, 0), "executor_ha_a");
    happens((vk_event){VK_EVENT_BLOCK_REMOVED, .block = {file->id, 0, executor_id("a")}});
    expect(locations_of(both, 0), "h1");
    caches("a", file, 0);
    happens((vk_event){VK_EVENT_DATASET_DROPPED, .id = file->id});
    expect(locations_of(united(other, both), 3), "h1");
}

/* LOC-2, trap 1 (SPARK-695) */
TELL(the_search_is_linear_and_stops_at_a_shuffle)
{
    given("", "a");
    vk_dataset *tower = source_at("-");
    for (int i = 0; i < 60; i++) tower = zipped(tower, tower);
    expect(locations_of(zipped(tower, source_at("h7")), 0), "h7");
    expect(submit(tower), "launch 0.0 on a");
    expect(locations_of(shuffled(source_at("h1"), 1), 0), "");
}

/* LOC-4 */
TELL(locations_name_a_host_an_executor_or_an_hdfs_cache)
{
    given("", "a@h1 b@h2 c@h2 d@h3");
    expect(locations_of(source_at("hdfs_cache_h2"), 0), "executor_h2_b executor_h2_c");
    story.listening = true;
    const char *did = submit(source_at("h3 executor_h2_c hdfs_cache_h2 executor_h1_gone"));
    assert_contains(did, "launch 0.1 on c; 0.1 started PROCESS_LOCAL");
    assert_contains(did, "launch 0.2 on b; 0.2 started PROCESS_LOCAL");
    did = at(3000);
    assert_contains(did, "launch 0.3 on a; 0.3 started NODE_LOCAL");
    assert_contains(did, "launch 0.0 on d; 0.0 started NODE_LOCAL");
}

static vk_dataset *shuffle_with_sizes(void)
{
    vk_dataset *reduced = shuffled(source(2), 2);
    submit_spec((vk_job_spec){.dataset = reduced, .map_stage = true});
    story.reducer_bytes = (const uint64_t[]){81, 80};
    succeeds("0.0");
    story.reducer_bytes = (const uint64_t[]){19, 20};
    succeeds("0.1");
    return reduced;
}

/* LOC-5 */
TELL(a_reducer_prefers_hosts_with_a_fifth_of_its_bytes)
{
    given("", "a b");
    vk_dataset *reduced = shuffle_with_sizes();
    expect(locations_of(mapped(reduced), 0), "ha");
    assert_contains(locations_of(reduced, 1), "ha");
    assert_contains(locations_of(reduced, 1), "hb");
    expect(locations_of(zipped(reduced, source_at("h9 h9")), 0), "h9");
}

/* LOC-5 */
TELL(reducer_locality_can_be_turned_off)
{
    given("spark.shuffle.reduceLocality.enabled=false", "a b");
    expect(locations_of(shuffle_with_sizes(), 0), "");
}

/* COST-5 */
TELL(a_lineage_may_be_100000_deep)
{
    given("", "a@h1 b@h2");
    vk_dataset *chain = source_at("h2"), *unions = source_at("h2"), *empty = source(0);
    for (int i = 0; i < 100000; i++) {
        chain = mapped(chain);
        unions = united(empty, unions);
    }
    expect(submit(zipped(chain, unions)), "launch 0.0 on b");
    expect(locations_of(unions, 0), "h2");
}

/* COST-5, COST-6 */
TELL(a_job_may_have_100000_stages)
{
    given("", "a");
    story.unchecked = true;
    vk_dataset *chain = source(1);
    for (int i = 0; i < 100000; i++) chain = shuffled(chain, 1);
    submit(chain);
    for (vk_task_id id = 0; id < 100000; id++)
        happens((vk_event){VK_EVENT_TASK_ENDED, .task = {id}});
    expect(succeeds("100000.0"), "job 0 done");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(a_shuffle_job_from_start_to_end),
        STORY(results_come_by_position_in_the_partition_list),
        STORY(bad_and_empty_partition_lists),
        STORY(parents_are_numbered_and_submitted_first),
        STORY(a_graph_that_cannot_be_cut_fails_only_its_job),
        STORY(jobs_share_a_map_stage_and_later_ones_skip_it),
        STORY(a_shuffle_that_is_read_twice_gets_one_stage),
        STORY(a_fully_cached_dataset_hides_its_parents),
        STORY(a_shared_stage_outlives_its_first_job_and_takes_the_survivors_properties),
        STORY(an_attempt_with_nothing_left_to_do_completes_at_once),
        STORY(a_stage_that_cannot_be_encoded_is_aborted_after_it_is_announced),
        STORY(a_map_stage_job_gives_the_bytes_for_each_reducer),
        STORY(an_abort_fails_every_dependent_job_and_leaves_nothing),
        STORY(cancelling_a_stage_cancels_its_jobs_and_unknown_ids_are_ignored),
        STORY(cancelling_by_group_by_tag_and_all),
        STORY(only_the_latest_cancelled_groups_refuse_future_jobs),
        STORY(kills_interrupt_on_request_and_a_task_killed_alone_is_retried),
        STORY(caches_come_before_own_locations_and_those_before_parents),
        STORY(the_search_is_linear_and_stops_at_a_shuffle),
        STORY(locations_name_a_host_an_executor_or_an_hdfs_cache),
        STORY(a_reducer_prefers_hosts_with_a_fifth_of_its_bytes),
        STORY(reducer_locality_can_be_turned_off),
        STORY(a_lineage_may_be_100000_deep),
        STORY(a_job_may_have_100000_stages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
