/* Task sets, offers, delay scheduling and resources. */
#include "sched/story.h"

/* TSK-1, FAIR-3 */
TELL(fifo_serves_the_older_job_then_the_lower_stage)
{
    given("", "a");
    submit(zipped(shuffled(source(1), 1), shuffled(source(1), 1)));
    submit(source(1));
    expect(succeeds("0.0"), "launch 1.0 on a");
    expect(succeeds("1.0"),
           "launch 3.0 on a"); /* Stage 2 is not encoded until this round is over. */
    submit(source(1));
    expect(succeeds("3.0"), "job 1 done; launch 2.0 on a");
}

/* TSK-2 */
TELL(a_zombie_launches_nothing_but_keeps_its_running_tasks)
{
    given("spark.scheduler.mode=FAIR", "a:2");
    submit(source(5));
    cancel(VK_CANCEL_JOB, 0, NULL);
    expect(submit(source(1)), "");
    vk_pool_info pool;
    assert_true(vk_sched_pool(story.sched, 0, &pool));
    assert_int_equal(pool.running, 2);
    assert_int_equal(pool.task_sets, 2);
    expect(errs("0.0"), "launch 1.0 on a");
    expect(succeeds("0.1"), "");
    assert_true(vk_sched_pool(story.sched, 0, &pool));
    assert_int_equal(pool.task_sets, 1);
}

/* TSK-3 */
TELL(arrivals_and_freed_cores_are_offered_and_leavers_are_not)
{
    given("", "a b");
    does("b", VK_EVENT_EXECUTOR_DISCONNECTED);
    expect(submit(source(4)), "launch 0.0 on a");
    expect(joins("c:2"), "launch 0.1 on c; launch 0.2 on c");
    expect(succeeds("0.0"), "launch 0.3 on a");
    assert_int_equal(vk_sched_count(story.sched).slots, 3);
}

/* TSK-3 */
TELL(a_full_round_comes_every_revive_interval)
{
    given("spark.scheduler.revive.interval=5s spark.locality.wait=1s", "a b");
    expect(submit(source_at("ha ha")), "launch 0.0 on a");
    expect(at(4999), "");
    expect(at(5000), "launch 0.1 on b");
}

/* TSK-4 */
TELL(offers_are_shuffled)
{
    given("", "a b c d");
    story.config.offers_in_order = false;
    int chosen[4] = {0};
    for (vk_task_id id = 0; id < 200; id++) {
        submit(source(1));
        chosen[vk_sched_task(story.sched, id)->executor->id]++;
        happens((vk_event){VK_EVENT_TASK_ENDED, .task = {id}});
    }
    for (int i = 0; i < 4; i++) assert_in_range(chosen[i], 30, 70);
}

/* TSK-5, TSK-6, TSK-7 */
TELL(sweeps_spread_tasks_and_a_retry_goes_to_the_front)
{
    given("", "a:3 b:2");
    expect(submit(source(7)),
           "launch 0.0 on a; launch 0.1 on b; launch 0.2 on a; launch 0.3 on b; launch 0.4 on a");
    expect(errs("0.3"), "launch 0.3 on b");
    assert_int_equal(task_info("0.3")->id, 5);
    assert_int_equal(task_info("0.3")->number, 1);
    expect(succeeds("0.0"), "launch 0.5 on a");
    assert_int_equal(task_info("0.5")->number, 0);
}

/* TSK-8, FAIL-2 */
TELL(a_task_that_cannot_be_sent_aborts_its_set_alone)
{
    given("", "a");
    submit(source(2));
    submit(source(1));
    expect(ends("0.0", VK_TASK_FATAL), "job 0 aborted; launch 1.0 on a");
}

/* TSK-9 */
TELL(updates_about_unknown_or_finished_attempts_change_nothing)
{
    given("", "a");
    submit(source(3));
    story.listening = true;
    expect(happens((vk_event){VK_EVENT_TASK_ENDED, .task = {99}}), "");
    expect(dies("stranger", VK_LOSS_CRASH), "");
    succeeds("0.0");
    expect(succeeds("0.0"), "");
    expect(errs("0.0"), "");
}

/* TSK-10 */
TELL(in_local_mode_the_master_url_sets_the_failures)
{
    story.site = (vk_sched_site){.local = true};
    given("spark.task.maxFailures=9 spark.speculation=true", "driver");
    assert_false(story.config.speculation.enabled);
    submit(source(1));
    expect(errs("0.0"), "job 0 aborted");
    expect(warned(), "");
    story.site.local_failures = 3;
    start_up_error("");
    assert_int_equal(story.config.max_task_failures, 3);
}

/* DLY-1 */
TELL(an_offer_takes_the_nearest_task)
{
    given("spark.locality.wait=0", "busy@h9 peer@h2/r1");
    submit(source(2));
    submit(source_at("h9 h2 - h1 executor_h1_a"));
    story.listening = true;
    expect(joins("a@h1/r1:5"),
           "a added; launch 1.4 on a; 1.4 started PROCESS_LOCAL; launch 1.3 on a; "
           "1.3 started NODE_LOCAL; launch 1.2 on a; 1.2 started PROCESS_LOCAL; launch 1.1 on a; "
           "1.1 started RACK_LOCAL; launch 1.0 on a; 1.0 started ANY");
}

/* DLY-2 */
TELL(nobody_waits_for_a_place_without_executors)
{
    given("", "a b");
    expect(submit(source_at("elsewhere")), "launch 0.0 on a");
    expect(submit(source_at("ha")), "");
    expect(does("a", VK_EVENT_EXECUTOR_DECOMMISSIONED), "launch 1.0 on b");
}

/* DLY-2 */
TELL(the_rack_of_a_preferred_host_is_asked_for)
{
    given("", "a@h1/r1 b@h2/r2");
    story.config.resolve_racks = story.manual = true;
    expect(submit(source_at("h3 h3")), "resolve h3");
    happens((vk_event){VK_EVENT_HOST_RACK, .host = {"h3", "r2"}});
    expect(happens((vk_event){VK_EVENT_STAGE_ENCODED}), "launch 0.0 on b");
}

static void tasks_prefer_busy_e1(const char *settings)
{
    given(settings, "e1@h1/r1");
    submit(source(1));
    submit(source_at("executor_h1_e1 executor_h1_e1 executor_h1_e1 executor_h1_e1"));
}

/* DLY-3, the example of section 4 */
TELL(the_host_is_acceptable_from_3_s)
{
    tasks_prefer_busy_e1("");
    expect(joins("host@h1"), "");
    expect(at(2999), "");
    expect(at(3000), "launch 1.0 on host");
}

/* DLY-3, the example of section 4 */
TELL(the_rack_is_acceptable_from_6_s)
{
    tasks_prefer_busy_e1("");
    joins("rack@h2/r1");
    expect(at(5999), "");
    expect(at(6000), "launch 1.0 on rack");
}

/* DLY-3, the example of section 4 */
TELL(several_levels_pass_at_once)
{
    tasks_prefer_busy_e1("");
    at(8999);
    expect(joins("far@h3/r2"), "");
    expect(at(9000), "launch 1.0 on far");
}

/* DLY-3 */
TELL(each_level_may_have_its_own_wait)
{
    tasks_prefer_busy_e1(
        "spark.locality.wait.process=1s spark.locality.wait.node=0 spark.locality.wait.rack=4s");
    joins("far@h3/r2");
    expect(at(4999), "");
    expect(at(5000), "launch 1.0 on far");
}

/* DLY-5, the example of section 4 */
TELL(a_launch_without_a_decline_restarts_the_timer_at_its_level)
{
    tasks_prefer_busy_e1("spark.locality.wait.rack=3s spark.scheduler.revive.interval=7s");
    joins("rack@h2/r1");
    expect(at(7000), "launch 1.0 on rack");
    at(9999);
    expect(joins("far@h3/r2"), "");
    at(10000);
    expect(joins("farther@h4/r2"), "launch 1.1 on farther");
}

/* DLY-4 */
TELL(an_empty_level_is_left_at_once_and_indifferent_tasks_never_wait)
{
    given("", "a@h1 b@h2 c@h3 d@h4");
    expect(submit(source_at("executor_h1_a h2 - h2")),
           "launch 0.0 on a; launch 0.1 on b; launch 0.2 on c");
    expect(at(2999), "");
    expect(at(3000), "launch 0.3 on d");
}

static void one_executor_streams_local_tasks(const char *settings)
{
    given(settings, "a idle");
    submit(source_at("ha ha ha ha ha"));
    at(1500);
    expect(succeeds("0.0"), "launch 0.1 on a");
    at(2500);
    expect(succeeds("0.1"), "launch 0.2 on a");
}

/* DLY-5, trap 9 (SPARK-18886) */
TELL(local_launches_do_not_keep_an_idle_cluster_waiting)
{
    one_executor_streams_local_tasks("");
    expect(at(3000), "launch 0.3 on idle");
}

/* DLY-6 */
TELL(under_the_legacy_rule_they_do)
{
    one_executor_streams_local_tasks("spark.locality.wait.legacyResetOnTaskLaunch=true");
    expect(at(5499), "");
    expect(at(6000), "launch 0.3 on idle");
}

/* DLY-7, trap 10 (SPARK-31837) */
TELL(a_set_moves_back_when_a_better_executor_joins)
{
    given("", "a");
    expect(submit(source_at("hb hb hb")), "launch 0.0 on a");
    expect(joins_with("b", 0, 0), "launch 0.1 on b");
    expect(succeeds("0.0"), "");
    expect(at(3000), "launch 0.2 on a");
}

/* DLY-7 */
TELL(it_moves_back_even_if_the_newcomer_is_taken_by_another)
{
    given("", "a");
    submit(source(2));
    submit(source_at("hb"));
    expect(joins("b"), "launch 0.1 on b");
    expect(succeeds("0.0"), "");
}

/* RES-1 */
TELL(a_task_takes_its_cores_on_one_executor)
{
    assert_contains(start_up_error("spark.task.cpus=4 spark.executor.cores=3"), "spark.task.cpus");
    given("spark.task.cpus=2", "a:3 b:1 c:4");
    expect(submit(source(4)), "launch 0.0 on a; launch 0.1 on c; launch 0.2 on c");
}

/* RES-2 */
TELL(a_task_holds_its_addresses_until_it_ends)
{
    assert_contains(start_up_error("spark.task.resource.gpu.amount=1"),
                    "spark.executor.resource.gpu.amount");
    given("spark.task.resource.gpu.amount=2 spark.executor.resource.gpu.amount=4", "");
    joins_with("a:8", 0, 4);
    expect(submit(source(3)), "launch 0.0 on a; launch 0.1 on a");
    expect(succeeds("0.1"), "launch 0.2 on a");
    const vk_task_info *task = task_info("0.2");
    assert_int_equal(task->resource_count, 2);
    expect(task->resources[0].name, "gpu");
    expect(task->resources[0].address, "g2");
    expect(task->resources[1].address, "g3");
}

/* RES-3 */
TELL(a_fraction_shares_one_address_and_never_spans_two)
{
    assert_contains(
        start_up_error("spark.task.resource.gpu.amount=1.5 spark.executor.resource.gpu.amount=4"),
        "whole number");
    assert_contains(start_up_error("spark.executor.resource.gpu.amount=many"), "\"many\"");
    given("spark.task.resource.gpu.amount=0.4 spark.executor.resource.gpu.amount=2", "");
    joins_with("a:8", 0, 2);
    expect(submit(source(5)), "launch 0.0 on a; launch 0.1 on a; launch 0.2 on a; launch 0.3 on a");
    expect(task_info("0.1")->resources[0].address, "g0");
    expect(task_info("0.2")->resources[0].address, "g1");
}

static vk_dataset *with_profile(vk_dataset *dataset, vk_profile profile)
{
    vk_error err;
    assert_ok(vk_profile_check(&story.config, &profile, &err));
    happens((vk_event){VK_EVENT_PROFILE_ADDED, .profile = &profile});
    dataset->profile = profile.id;
    return dataset;
}

static vk_dataset *with_two_profiles(void)
{
    vk_dataset *first = with_profile(source(2), (vk_profile){1, true, .task_cpus = 3});
    return with_profile(mapped(first),
                        (vk_profile){2, true, .task_cpus = 1, .executor_memory_bytes = VK_GIB * 2});
}

/* RES-4 */
TELL(two_profiles_in_a_stage_are_an_error)
{
    given("", "a:4");
    expect(submit(with_two_profiles()), "job 0 refused");
    assert_contains(why_it_failed(), "profileMergeConflicts");
}

/* RES-4 */
TELL(unless_they_may_be_merged)
{
    given("spark.scheduler.resource.profileMergeConflicts=true", "a:4");
    vk_dataset *dataset = with_two_profiles();
    expect(submit(dataset), "new profile with 3 cpus; launch 0.0 on a");
    expect(submit(dataset), "");
}

/* RES-5 */
TELL(without_dynamic_allocation_only_task_needs_may_differ)
{
    given("spark.task.cpus=2", "a:3");
    vk_error err;
    assert_false(vk_profile_check(&story.config, &(vk_profile){1, .executor_cores = 8}, &err));
    submit(source(2));
    expect(submit(with_profile(source(2), (vk_profile){1, true, .task_cpus = 1})),
           "launch 1.0 on a");
}

/* RES-5 */
TELL(tasks_run_only_on_executors_of_their_profile)
{
    given("spark.dynamicAllocation.enabled=true", "plain:4");
    expect(submit(with_profile(source(8), (vk_profile){1, .executor_cores = 8})),
           "target 0 of profile 1");
    expect(at(5000), "target 1 of profile 1");
    expect(joins_with("big:2", 1, 0), "launch 0.0 on big; launch 0.1 on big");
}

/* COST-2. Only the free executors at preferred places are looked at, with the same outcome. */
TELL(a_few_preferences_are_found_in_a_large_cluster)
{
    given("", "a b c d e f g h i j k l");
    expect(submit(source_at("hk hc hk")), "launch 0.1 on c; launch 0.0 on k");
    expect(at(3000), "launch 0.2 on a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(fifo_serves_the_older_job_then_the_lower_stage),
        STORY(a_zombie_launches_nothing_but_keeps_its_running_tasks),
        STORY(arrivals_and_freed_cores_are_offered_and_leavers_are_not),
        STORY(a_full_round_comes_every_revive_interval),
        STORY(offers_are_shuffled),
        STORY(sweeps_spread_tasks_and_a_retry_goes_to_the_front),
        STORY(a_task_that_cannot_be_sent_aborts_its_set_alone),
        STORY(updates_about_unknown_or_finished_attempts_change_nothing),
        STORY(in_local_mode_the_master_url_sets_the_failures),
        STORY(an_offer_takes_the_nearest_task),
        STORY(nobody_waits_for_a_place_without_executors),
        STORY(the_rack_of_a_preferred_host_is_asked_for),
        STORY(the_host_is_acceptable_from_3_s),
        STORY(the_rack_is_acceptable_from_6_s),
        STORY(several_levels_pass_at_once),
        STORY(each_level_may_have_its_own_wait),
        STORY(a_launch_without_a_decline_restarts_the_timer_at_its_level),
        STORY(an_empty_level_is_left_at_once_and_indifferent_tasks_never_wait),
        STORY(local_launches_do_not_keep_an_idle_cluster_waiting),
        STORY(under_the_legacy_rule_they_do),
        STORY(a_set_moves_back_when_a_better_executor_joins),
        STORY(it_moves_back_even_if_the_newcomer_is_taken_by_another),
        STORY(a_task_takes_its_cores_on_one_executor),
        STORY(a_task_holds_its_addresses_until_it_ends),
        STORY(a_fraction_shares_one_address_and_never_spans_two),
        STORY(two_profiles_in_a_stage_are_an_error),
        STORY(unless_they_may_be_merged),
        STORY(without_dynamic_allocation_only_task_needs_may_differ),
        STORY(tasks_run_only_on_executors_of_their_profile),
        STORY(a_few_preferences_are_found_in_a_large_cluster),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
