/* FIFO and FAIR pools, queueing ahead, and the reasons for waiting. */
#include "sched/story.h"

#define POOL(name, mode, min_share, weight)                                                \
    "<pool name='" name "'><schedulingMode>" mode "</schedulingMode><minShare>" #min_share \
    "</minShare><weight>" #weight "</weight></pool>"

static vk_pool_info pool_at(size_t index)
{
    vk_pool_info pool;
    assert_true(vk_sched_pool(story.sched, index, &pool));
    return pool;
}

/* FAIR-1 */
TELL(the_mode_is_fifo_or_fair_and_fifo_has_no_pools)
{
    assert_contains(start_up_error("spark.scheduler.mode=NONE"), "spark.scheduler.mode");
    given("", "a");
    submit_with(source(2), VK_PROPERTY_POOL, "x");
    submit_with(source(2), VK_PROPERTY_POOL, "y");
    expect(joins("b"), "launch 0.1 on b");
    assert_false(vk_sched_pool(story.sched, 0, &(vk_pool_info){0}));
}

/* Stages 0 to 3 are in pools A to D, with 1, 1, 6 and 3 tasks running and plenty pending. */
static void the_example_of_section_5(void)
{
    story.pool_file = "<allocations>" POOL("A", "FIFO", 2, 1) POOL("B", "FIFO", 4, 1)
        POOL("C", "FIFO", 0, 3) POOL("D", "FIFO", 0, 1) "</allocations>";
    given("spark.scheduler.mode=FAIR spark.locality.wait=1h", "a:1 b:1 c:6 d:3");
    const char *const pools[] = {"A", "B", "C", "D"}, *const homes[] = {"ha", "hb", "hc", "hd"};
    for (int i = 0; i < 4; i++) {
        vk_dataset *tasks = source(0);
        for (int n = 0; n < 16; n++) tasks = united(tasks, source_at(n < 6 ? homes[i] : "new"));
        submit_with(tasks, VK_PROPERTY_POOL, pools[i]);
    }
    assert_int_equal(pool_at(2).running, 6);
}

/* FAIR-2, FAIR-4, COST-1, the example of section 5 */
TELL(seven_one_slot_rounds_follow_the_shares)
{
    the_example_of_section_5();
    char order[8] = "";
    for (int i = 0; i < 7; i++) {
        char executor[] = {(char)('p' + i), '@', 'n', 'e', 'w', '\0'};
        order[i] = (char)('A' + joins(executor)[strlen("launch ")] - '0');
    }
    expect(order, "BABBACC");
}

/* TSK-4, the example of section 5 */
TELL(one_seven_slot_round_is_ordered_once)
{
    the_example_of_section_5();
    joins("p@new:7");
    assert_int_equal(pool_at(1).running, 8);
}

/* FAIR-4, FAIR-5, FAIR-8 */
TELL(sets_share_the_default_pool_and_ties_go_by_name_as_a_string)
{
    given("spark.scheduler.mode=FAIR", "");
    for (int stage = 0; stage <= 10; stage++) submit(source(2));
    expect(joins("a"), "launch 0.0 on a");
    expect(joins("b"), "launch 1.0 on b");
    expect(joins("c"), "launch 10.0 on c");
    expect(joins("d"), "launch 2.0 on d");
}

/* FAIR-2, FAIR-5, FAIR-6 */
TELL(an_unknown_pool_is_made_fifo_and_nothing_is_pre_empted)
{
    given("spark.scheduler.mode=FAIR", "a:2");
    submit(source(9));
    expect(submit_with(source(2), VK_PROPERTY_POOL, "ad hoc"), "");
    assert_contains(warned(), "pool ad hoc");
    submit_with(source(2), VK_PROPERTY_POOL, "ad hoc");
    expect(succeeds("0.0"), "launch 1.0 on a");
    expect(joins("b"), "launch 1.1 on b");
    assert_int_equal(pool_at(1).running, 2);
    expect(dies("a", VK_LOSS_BLAMELESS), "");
    assert_int_equal(pool_at(0).running + pool_at(1).running, 1);
}

/* FAIR-7, FAIR-8 */
TELL(the_pool_file_is_read_and_bad_values_take_their_defaults)
{
    story.pool_file = "\xEF\xBB\xBF<?xml version='1.0'?>\r\n<allocations>\r\n" POOL(
        "good", " fair ", 3,
        2) "\r\n" POOL("bad", "NONE", ,
                       0) "<pool name='bare'><wieght>2</wieght></pool></allocations>";
    given("spark.scheduler.mode=fair", "");
    assert_int_equal(pool_at(0).mode, VK_FAIR);
    assert_int_equal(pool_at(0).min_share, 3);
    assert_int_equal(pool_at(0).weight, 2);
    for (size_t i = 1; i <= 3; i++) {
        assert_int_equal(pool_at(i).mode, VK_FIFO);
        assert_int_equal(pool_at(i).min_share, 0);
        assert_int_equal(pool_at(i).weight, 1);
    }
    expect(pool_at(3).name, "default");
    assert_contains(warned(), "pools.xml:4: the schedulingMode of pool bad is \"NONE\"");
    assert_contains(warned(), "the minShare of pool bad is \"\"");
    assert_contains(warned(), "the weight of pool bad is \"0\"");
    assert_contains(warned(), "<wieght>");
}

/* FAIR-7 */
TELL(a_malformed_pool_file_fails_start_up_naming_the_line)
{
    const char *const files[] = {
        "<allocations>\n<pool name='a'></allocations>",
        "<allocations>\n<pool/></allocations>",
        "<allocations><pool name='a'/>\n<pool name='a'/></allocations>",
        "\n<configuration/>",
    };
    for (size_t i = 0; i < VK_COUNT(files); i++) {
        story.pool_file = files[i];
        assert_contains(start_up_error("spark.scheduler.mode=FAIR"), "pools.xml:2: ");
    }
}

static void short_tasks_queue_up(const char *settings)
{
    given(settings, "a");
    story.config.queue_depth = 2;
    story.metrics.run_ns = 50000;
    submit(source(50));
    expect(succeeds("0.0"), "launch 0.1 on a; queue 0.2 on a; queue 0.3 on a");
}

TELL(a_queued_task_is_pending_until_it_is_claimed)
{
    short_tasks_queue_up("");
    story.listening = true;
    expect(succeeds("0.1"), "0.1 succeeded, updates; result 1");
    at(5);
    expect(reports("0.2", VK_EVENT_TASK_RUNNING), "0.2 started PROCESS_LOCAL");
    assert_int_equal(task_info("0.2")->launched_ms, 5);
    expect(succeeds("0.2"), "0.2 succeeded, updates; result 2; queue 0.4 on a");
    expect(succeeds("0.3"),
           "0.3 started PROCESS_LOCAL; 0.3 succeeded, updates; result 3; queue 0.5 on a");
}

TELL(a_queued_task_is_not_blamed_for_a_crash)
{
    short_tasks_queue_up("");
    story.listening = true;
    expect(dies("a", VK_LOSS_CRASH), "0.1 lost, counted; a removed");
    story.listening = false;
    expect(joins("b:3"),
           "launch 0.1 on b; launch 0.2 on b; launch 0.3 on b; queue 0.4 on b; queue 0.5 on b; "
           "queue 0.6 on b; queue 0.7 on b; queue 0.8 on b; queue 0.9 on b");
    assert_int_equal(task_info("0.2")->number, 0);
}

TELL(a_rival_takes_the_queue_back_and_gets_its_fair_share)
{
    short_tasks_queue_up("spark.scheduler.mode=FAIR");
    expect(submit_with(source(2), VK_PROPERTY_POOL, "b"), "revoke 0.3 on a; revoke 0.2 on a");
    reports("0.3", VK_EVENT_TASK_REVOKED);
    reports("0.2", VK_EVENT_TASK_REVOKED);
    expect(succeeds("0.1"), "launch 1.0 on a");
}

TELL(a_later_fifo_job_is_no_rival_but_a_cancel_empties_the_queue)
{
    short_tasks_queue_up("");
    expect(submit(source(1)), "");
    expect(cancel(VK_CANCEL_JOB, 0, NULL),
           "kill 0.1 on a; revoke 0.2 on a; revoke 0.3 on a; job 0 cancelled");
    succeeds("0.1");
    expect(reports("0.2", VK_EVENT_TASK_RUNNING), "kill 0.2 on a");
}

TELL(a_queue_behind_a_long_task_is_taken_back)
{
    short_tasks_queue_up("");
    expect(at(19), "");
    expect(at(20), "revoke 0.3 on a; revoke 0.2 on a");
    expect(reports("0.3", VK_EVENT_TASK_REVOKED), "");
    expect(reports("0.2", VK_EVENT_TASK_REVOKED), "");
    expect(joins("b"), "launch 0.2 on b");
}

TELL(long_tasks_and_those_far_from_their_data_are_never_queued)
{
    given("spark.locality.wait=0", "a b");
    story.metrics.run_ns = 5000000;
    submit(source(9));
    expect(succeeds("0.0"), "launch 0.2 on a");
    cancel(VK_CANCEL_ALL, 0, NULL);
    succeeds("0.1 0.2");
    story.metrics.run_ns = 1000;
    submit(source_at("ha ha ha ha ha ha"));
    expect(succeeds("1.1"), "launch 1.2 on b");
}

TELL(waiting_for_an_executor_and_for_a_parent)
{
    given("spark.task.cpus=2", "");
    at(100);
    submit(shuffled(source(3), 1));
    expect(waiting(),
           "job 0, executors since 100: 3 tasks waiting for an executor; none is registered\n"
           "job 0, parent since 100: waiting for the output of stage 0");
    joins("small:1");
    assert_contains(waiting(), "an executor with 2 cores; none of the 1 registered can take one");
}

TELL(waiting_for_a_slot_names_who_has_them)
{
    given("", "a:3");
    submit(source(2));
    at(50);
    submit(source(3));
    at(70);
    submit(source(1));
    expect(waiting(), "job 1, slots since 50: 2 tasks waiting for a slot; 0 of 3 free, "
                      "this stage has 1, stage 0 (job 0) has 2\n"
                      "job 2, rank since 70: 1 task waiting for a slot behind stage 1 (job 1); "
                      "0 of 3 free, stage 0 (job 0) has 2, stage 1 (job 1) has 1");
}

TELL(waiting_behind_another_pool)
{
    story.pool_file = "<allocations>" POOL("vip", "FIFO", 5, 1) "</allocations>";
    given("spark.scheduler.mode=FAIR", "a");
    submit_with(source(3), VK_PROPERTY_POOL, "vip");
    submit(source(1));
    assert_contains(waiting(), "a slot behind pool vip (1 running, minShare 5, weight 1)");
}

TELL(waiting_for_locality_a_barrier_and_past_an_exclusion)
{
    given("spark.excludeOnFailure.enabled=true", "a b");
    submit(source_at("ha ha"));
    at(1000);
    assert_contains(waiting(),
                    "locality since 0: 1 task waiting for a NODE_LOCAL slot for another 2");
    submit(barrier(source(2)));
    assert_contains(waiting(), "barrier since 1000: 2 tasks waiting for 2 slots at once");
    at(3000);
    errs("0.1");
    assert_contains(waiting(), "job 0, exclusion since 3000: 1 task waiting for an executor that");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(the_mode_is_fifo_or_fair_and_fifo_has_no_pools),
        STORY(seven_one_slot_rounds_follow_the_shares),
        STORY(one_seven_slot_round_is_ordered_once),
        STORY(sets_share_the_default_pool_and_ties_go_by_name_as_a_string),
        STORY(an_unknown_pool_is_made_fifo_and_nothing_is_pre_empted),
        STORY(the_pool_file_is_read_and_bad_values_take_their_defaults),
        STORY(a_malformed_pool_file_fails_start_up_naming_the_line),
        STORY(a_queued_task_is_pending_until_it_is_claimed),
        STORY(a_queued_task_is_not_blamed_for_a_crash),
        STORY(a_rival_takes_the_queue_back_and_gets_its_fair_share),
        STORY(a_later_fifo_job_is_no_rival_but_a_cancel_empties_the_queue),
        STORY(a_queue_behind_a_long_task_is_taken_back),
        STORY(long_tasks_and_those_far_from_their_data_are_never_queued),
        STORY(waiting_for_an_executor_and_for_a_parent),
        STORY(waiting_for_a_slot_names_who_has_them),
        STORY(waiting_behind_another_pool),
        STORY(waiting_for_locality_a_barrier_and_past_an_exclusion),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
