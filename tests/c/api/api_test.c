/* The public API on a real engine: this program is also its own runner. */
#include "support/test.h"

#include "base/memory/mem.h"

#include <vonk/vonk.h>

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

static vonk_context *context;

static void check(vonk_error *error)
{
    if (error) fail_msg("%s", vonk_error_message(error));
}

static void expect_error(vonk_error *error, vonk_code code, const char *text)
{
    assert_contains(vonk_error_message(error), text);
    assert_int_equal(vonk_error_code(error), code);
    vonk_error_free(error);
}

static void expect_refusal(vonk_rdd *rdd, vonk_code code, const char *text)
{
    uint64_t count = 1;
    expect_error(vonk_count(rdd, &count), code, text);
    assert_int_equal(count, 0);
}

static uint64_t count_of(vonk_rdd *rdd)
{
    uint64_t count;
    check(vonk_count(rdd, &count));
    return count;
}

static int64_t sum_of(vonk_rdd *rdd)
{
    vonk_records *total;
    check(vonk_reduce(rdd, VONK_SUM_I64, &total));
    int64_t sum = vonk_records_count(total) ? vonk_to_i64(vonk_records_at(total, 0).value) : 0;
    vonk_records_free(total);
    return sum;
}

static void key_by_remainder(vonk_call *call, vonk_record row)
{
    vonk_emit(call, vonk_i64(vonk_to_i64(row.value) % *(int64_t *)vonk_captured(call, NULL)),
              row.value);
}
VONK_REGISTER(map, key_by_remainder);

static vonk_rdd *keyed_range(int64_t count, int64_t keys)
{
    return vonk_map(vonk_range(context, 0, count, 1, 4), VONK_FN_WITH(key_by_remainder, keys));
}

static bool is_even(vonk_call *call, vonk_record row)
{
    (void)call;
    return vonk_to_i64(row.value) % 2 == 0;
}
VONK_REGISTER(filter, is_even);

static void sources_and_narrow_steps(void **state)
{
    (void)state;
    const int64_t items[] = {5, 6, 7, 8};
    vonk_rdd *both = vonk_union(vonk_array(context, items, 4, sizeof *items, 3),
                                vonk_range(context, 10, 0, -3, 2));
    vonk_records *found;
    check(vonk_collect(vonk_coalesce(vonk_filter(both, VONK_FN(is_even)), 2), &found));
    assert_int_equal(vonk_records_count(found), 4);
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(vonk_to_i64(vonk_records_at(found, i).value),
                         ((int64_t[]){6, 8, 10, 4})[i]);
    vonk_records_free(found);

    check(vonk_take(vonk_range(context, 0, INT64_MAX, 1, 8), 3, &found));
    assert_int_equal(vonk_records_count(found), 3);
    vonk_records_free(found);
    assert_int_equal(sum_of(vonk_repartition(both, 7)), 48);
    assert_int_equal(sum_of(vonk_range(context, 0, 0, 1, 2)), 0);
}

static void samples_have_about_their_size_and_repeat(void **state)
{
    (void)state;
    vonk_rdd *numbers = vonk_range(context, 0, 20000, 1, 4);
    assert_in_range(count_of(vonk_sample(numbers, false, 0.25, 1)), 4700, 5300);
    assert_in_range(count_of(vonk_sample(numbers, true, 2.5, 1)), 49000, 51000);
    assert_int_equal(sum_of(vonk_sample(numbers, false, 0.5, 9)),
                     sum_of(vonk_sample(numbers, false, 0.5, 9)));
    assert_int_not_equal(sum_of(vonk_sample(numbers, false, 0.5, 9)),
                         sum_of(vonk_sample(numbers, false, 0.5, 8)));
}

static void append(vonk_call *call, vonk_total *total, vonk_bytes value)
{
    vonk_total_append(call, total, value);
}
VONK_REGISTER(reduce, append);

static uint64_t place_by_key(vonk_call *call, vonk_bytes key)
{
    (void)call;
    return (uint64_t)vonk_to_i64(key);
}
VONK_REGISTER(place, place_by_key);

static void keyed_operations(void **state)
{
    (void)state;
    vonk_rdd *placed = vonk_partition_by(keyed_range(300, 3), VONK_FN(place_by_key), 3);
    vonk_records *found;
    check(vonk_collect(
        vonk_aggregate_by_key(placed, VONK_EMPTY, VONK_FN(append), VONK_FN(append), 0), &found));
    assert_int_equal(vonk_records_count(found), 3);
    for (int64_t key = 0; key < 3; key++) {
        int64_t values[100];
        assert_true(VONK_LOAD(vonk_records_at(found, (size_t)key).value, values));
        for (int64_t i = 0; i < 100; i++) assert_int_equal(values[i], 3 * i + key);
    }
    vonk_records_free(found);

    check(vonk_collect(vonk_cogroup((vonk_rdd *[]){placed, keyed_range(4, 4)}, 2, VONK_NO_FN, 0),
                       &found));
    assert_int_equal(vonk_records_count(found), 4);
    vonk_bytes lists = vonk_records_at(found, 0).value, list, item;
    for (size_t side = 0, count; side < 2; side++) {
        assert_true(vonk_next_item(&lists, &list));
        for (count = 0; vonk_next_item(&list, &item);) count++;
        assert_int_equal(count, side ? 1 : 100);
    }
    vonk_records_free(found);

    assert_int_equal(count_of(vonk_join(keyed_range(5, 5), placed, VONK_LEFT_OUTER, 0)), 302);
    assert_int_equal(count_of(vonk_join(keyed_range(5, 5), placed, VONK_LEFT_ANTI, 2)), 2);
    assert_int_equal(count_of(vonk_distinct(vonk_union(placed, keyed_range(310, 3)), 0)), 310);
}

static bool note_descent(void *user, vonk_record record)
{
    double *last = user;
    assert_true(vonk_to_f64(record.key) <= last[0]);
    last[0] = vonk_to_f64(record.key);
    return ++last[1] < 900;
}

static void sorts_numbers_and_iterates_until_told_to_stop(void **state)
{
    (void)state;
    double keys[1000], seen[2] = {1e9, 0};
    for (int i = 0; i < 1000; i++) keys[i] = (i * 37 % 1000 - 500) / 8.0;
    vonk_rdd *records = vonk_swap(vonk_array(context, keys, 1000, sizeof *keys, 3));
    check(vonk_iterate(vonk_sort_by_key(records, VONK_KEY_F64, VONK_DESCENDING, 20), note_descent,
                       seen));
    assert_true(seen[0] == -400 / 8.0 && seen[1] == 900);
}

static void files_round_trip(void **state)
{
    char *text = vk_format("%s/text", (char *)*state),
         *pairs = vk_format("%s/pairs", (char *)*state);
    vonk_record records[] = {{vonk_str("k"), vonk_str("v")}, {VONK_EMPTY, vonk_str("alone")}};
    vonk_rdd *rdd = vonk_parallelize(context, records, 2, 2);
    check(vonk_save_text(rdd, text, "gzip"));
    expect_error(vonk_save_text(rdd, text, NULL), VONK_EXISTS, text);
    vonk_records *found;
    check(vonk_collect(vonk_text_file(context, text, 1), &found));
    assert_memory_equal(vonk_records_at(found, 0).value.data, "k\tv", 3);
    assert_int_equal(vonk_records_at(found, 1).value.size, 5);
    vonk_records_free(found);
    assert_int_equal(count_of(vonk_binary_files(context, text, 1)), 2);

    check(vonk_save_sequence_file(keyed_range(100, 7), pairs, NULL));
    assert_int_equal(sum_of(vonk_sequence_file(context, pairs, 0)), 4950);
    free(text);
    free(pairs);
}

typedef struct shared {
    vonk_broadcast factor;
    vonk_accumulator calls;
} shared;

static void scale(vonk_call *call, vonk_record row)
{
    const shared *with = vonk_captured(call, NULL);
    vonk_accumulate_i64(call, with->calls, 1);
    vonk_accumulate_f64(call, with->calls, 0.5);
    vonk_emit(
        call, row.key,
        vonk_i64(vonk_to_i64(row.value) * vonk_to_i64(vonk_broadcast_value(call, with->factor))));
}
VONK_REGISTER(map, scale);

static void stored_rdds_are_computed_once(void **state)
{
    shared with = {.calls = vonk_accumulator_create(context)};
    check(vonk_broadcast_create(context, vonk_i64(3), &with.factor));
    vonk_rdd *numbers = vonk_range(context, 0, 10, 1, 2);
    vonk_rdd *cached = vonk_cache(vonk_map(numbers, VONK_FN_WITH(scale, with)));
    vonk_rdd *saved = vonk_checkpoint(vonk_map(numbers, VONK_FN_WITH(scale, with)), *state);
    for (int round = 0; round < 2; round++) assert_int_equal(sum_of(cached) + sum_of(saved), 270);
    assert_int_equal(vonk_accumulator_i64(context, with.calls), 20);
    assert_true(vonk_accumulator_f64(context, with.calls) == 10);

    vonk_broadcast_destroy(context, with.factor);
    assert_int_equal(sum_of(saved), 135);
    expect_refusal(vonk_persist(cached, VONK_NOT_STORED, 0), VONK_JOB_FAILED, "roadcast");
}

static void gather_indices(vonk_call *call)
{
    vonk_bytes messages, message;
    if (!vonk_barrier(call) ||
        !vonk_all_gather(call, vonk_i64(vonk_partition(call) + 1), &messages))
        return;
    while (vonk_next_item(&messages, &message))
        vonk_emit(call, vonk_str(vonk_barrier_peer(call, 1)), message);
}
VONK_REGISTER(partition, gather_indices);

static void barrier_tasks_hear_each_other(void **state)
{
    (void)state;
    vonk_rdd *two = vonk_range(context, 0, 0, 1, 2);
    assert_int_equal(sum_of(vonk_barrier_map_partitions(two, VONK_FN(gather_indices))), 6);
    expect_refusal(vonk_map_partitions(two, VONK_FN(gather_indices)), VONK_JOB_FAILED,
                   "vonk_barrier_map_partitions");
}

/* Partition 1 dies of the captured signal, in as many attempts as captured. */
static void crash(vonk_call *call)
{
    const uint32_t *plan = vonk_captured(call, NULL);
    if (vonk_partition(call) == 1 && vonk_task_attempt(call) < plan[1]) raise((int)plan[0]);
    vonk_emit(call, VONK_EMPTY, vonk_i64(vonk_task_attempt(call)));
}
VONK_REGISTER(partition, crash);

static void a_crash_costs_one_attempt(void **state)
{
    (void)state;
    uint32_t once[] = {SIGABRT, 1}, always[] = {SIGKILL, 9};
    assert_int_equal(sum_of(vonk_source(context, VONK_FN_WITH(crash, once), 3, NULL)), 1);
    expect_refusal(vonk_source(context, VONK_FN_WITH(crash, always), 3, NULL), VONK_JOB_FAILED,
                   "SIGKILL");
}

static void emit_twice(vonk_call *call, vonk_record row)
{
    for (int i = 0; i < 2; i++) vonk_emit(call, row.key, row.value);
}
VONK_REGISTER(map, emit_twice);

static void emit_too_much(vonk_call *call, vonk_record row)
{
    vonk_emit(call, row.value, vonk_slice("", VONK_RECORD_LIMIT));
}
VONK_REGISTER(map, emit_too_much);

static void mistakes_are_error_values(void **state)
{
    (void)state;
    vonk_rdd *numbers = vonk_range(context, 0, 4, 1, 1);
    vonk_rdd *unknown = vonk_map(numbers, vonk_fn_named("absent", VONK_EMPTY));
    expect_refusal(vonk_sort_by_key(vonk_join(numbers, unknown, VONK_INNER, 0), VONK_KEY_I64,
                                    VONK_ASCENDING, 0),
                   VONK_INVALID, "vonk_map: the function \"absent\" is not registered");
    expect_refusal(vonk_map(numbers, VONK_FN(is_even)), VONK_INVALID, "is a filter function");
    expect_refusal(vonk_filter(numbers, VONK_NO_FN), VONK_INVALID, "a filter function is needed");
    expect_refusal(vonk_swap(vonk_range(NULL, 0, 1, 1, 1)), VONK_INVALID, "NULL");
    expect_refusal(vonk_union(NULL, numbers), VONK_INVALID, "vonk_union");
    expect_refusal(vonk_text_file(context, NULL, 0), VONK_INVALID, "the path is NULL");
    expect_refusal(vonk_text_file(context, "/no/such/file", 0), VONK_NOT_FOUND, "/no/such/file");
    expect_refusal(vonk_range(context, 0, 1, 0, 1), VONK_INVALID, "the step is 0");
    expect_refusal(vonk_repartition(numbers, UINT32_MAX), VONK_LIMIT, "too many");
    expect_refusal(vonk_sample(numbers, false, 2, 0), VONK_INVALID, "fraction");
    expect_refusal(vonk_array(context, "", 1, VONK_RECORD_LIMIT + 1, 1), VONK_LIMIT, "record 0");
    expect_refusal(vonk_map(numbers, VONK_FN(emit_twice)), VONK_JOB_FAILED,
                   "in emit_twice: a map function must emit one");
    expect_refusal(vonk_map(numbers, VONK_FN(emit_too_much)), VONK_JOB_FAILED, "the limit is");
    expect_refusal(vonk_filter(vonk_swap(numbers), VONK_FN(is_even)), VONK_JOB_FAILED,
                   "0 bytes were read as");
    expect_error(vonk_count(numbers, NULL), VONK_INVALID, "out is NULL");
    expect_error(vonk_job_finish(vonk_submit(numbers, (uint32_t[]){1}, 1, NULL, NULL)),
                 VONK_INVALID, "artition");

    vonk_context *broken = vonk_start((const char *[]){"spark.master=local[zero]", NULL});
    expect_refusal(vonk_range(broken, 0, 1, 1, 1), VONK_INVALID, "local[zero]");
    vonk_stop(broken);
}

static bool add_partition(void *user, uint32_t partition, const vonk_records *records)
{
    ((size_t *)user)[partition] += vonk_records_count(records);
    return true;
}

static void jobs_run_on_chosen_partitions_and_map_stages_report_sizes(void **state)
{
    (void)state;
    size_t counts[4] = {0};
    check(vonk_job_finish(
        vonk_submit(keyed_range(10, 2), (uint32_t[]){3, 0}, 2, add_partition, counts)));
    assert_memory_equal(counts, ((size_t[]){2, 0, 0, 3}), sizeof counts);

    vonk_job *job =
        vonk_submit_map_stage(vonk_partition_by(keyed_range(100, 2), VONK_FN(place_by_key), 3));
    assert_true(vonk_job_shuffle_bytes(job, 1) > 0);
    assert_int_equal(vonk_job_shuffle_bytes(job, 2), 0);
    check(vonk_job_finish(job));
}

typedef struct blocked_calls {
    vonk_rdd *rdd;
    vonk_job *job;
    vonk_error *of_action, *of_finish;
} blocked_calls;

static bool try_to_block(void *user, uint32_t partition, const vonk_records *records)
{
    (void)partition, (void)records;
    blocked_calls *calls = user;
    calls->of_action = vonk_count(calls->rdd, &(uint64_t){0});
    calls->job = vonk_submit(calls->rdd, NULL, 0, NULL, NULL);
    calls->of_finish = vonk_job_finish(calls->job);
    return true;
}

static void a_result_handler_cannot_wait_for_a_job(void **state)
{
    (void)state;
    blocked_calls calls = {vonk_range(context, 0, 3, 1, 1)};
    check(vonk_job_finish(vonk_submit(calls.rdd, NULL, 0, try_to_block, &calls)));
    expect_error(calls.of_action, VONK_INVALID, "vonk_count: it waits for a job");
    expect_error(calls.of_finish, VONK_INVALID, "vonk_job_finish: it waits for a job");
    check(vonk_job_finish(calls.job));
}

static void ignore_event(void *user, const vonk_event *event)
{
    (void)user, (void)event;
}

typedef struct engine_calls {
    vonk_rdd *made;
    vonk_job *job;
    bool killed;
    vonk_error *of_file, *of_listener;
} engine_calls;

static bool use_the_engine(void *user, uint32_t partition, const vonk_records *records)
{
    (void)partition, (void)records;
    engine_calls *calls = user;
    vonk_rdd *cached = vonk_cache(vonk_range(context, 0, 10, 1, 0));
    calls->made = vonk_checkpoint(vonk_repartition(cached, 0), NULL);
    calls->job = vonk_submit(calls->made, NULL, 0, NULL, NULL);
    calls->killed = vonk_kill_task(context, INT32_MAX);
    calls->of_file = vonk_add_file(context, "/proc/self/exe");
    calls->of_listener = vonk_add_listener(context, ignore_event, NULL);
    vonk_flush_listeners(context);
    return true;
}

static void a_result_handler_may_use_the_engine(void **state)
{
    (void)state;
    engine_calls calls = {0};
    vonk_rdd *one = vonk_range(context, 0, 3, 1, 1);
    check(vonk_job_finish(vonk_submit(one, NULL, 0, use_the_engine, &calls)));
    check(vonk_job_finish(calls.job));
    assert_int_equal(vonk_partition_count(calls.made), 2);
    assert_int_equal(sum_of(calls.made), 45);
    assert_false(calls.killed);
    expect_error(calls.of_file, VONK_INVALID, "vonk_add_file: it waits for files");
    expect_error(calls.of_listener, VONK_INVALID, "vonk_add_listener: it waits for the listeners");
}

static void stay(vonk_call *call)
{
    while (vonk_partition(call) && !vonk_cancelled(call)) usleep(1000);
}
VONK_REGISTER(partition, stay);

static bool stop_at_result(void *own, uint32_t partition, const vonk_records *records)
{
    (void)partition, (void)records;
    vonk_stop(own);
    return true;
}

static void stop_at_task_end(void *own, const vonk_event *event)
{
    if (event->kind == VONK_TASK_ENDED) vonk_stop(own);
    vonk_flush_listeners(own); /* Also during the real stop. */
}

static bool stop_at_record(void *own, vonk_record record)
{
    (void)record;
    vonk_stop(own);
    return true;
}

static void a_stop_in_a_callback_only_cancels(void **state)
{
    (void)state;
    vonk_context *own =
        vonk_start((const char *[]){"spark.master=local[2]", "spark.ui.enabled=false", NULL});
    vonk_rdd *endless = vonk_source(own, VONK_FN(stay), 2, NULL);
    expect_error(vonk_job_finish(vonk_submit(endless, NULL, 0, stop_at_result, own)),
                 VONK_CANCELLED, "cancelled");
    vonk_job *job = vonk_submit(endless, (uint32_t[]){1}, 1, NULL, NULL);
    check(vonk_iterate(vonk_range(own, 0, 1, 1, 1), stop_at_record, own));
    expect_error(vonk_job_finish(job), VONK_CANCELLED, "cancelled");
    check(vonk_add_listener(own, stop_at_task_end, own));
    expect_refusal(endless, VONK_CANCELLED, "cancelled");
    vonk_stop(own);
}

static void a_forked_copy_waits_for_nothing(void **state)
{
    (void)state;
    vonk_rdd *endless = vonk_source(context, VONK_FN(stay), 2, NULL);
    vonk_job *job = vonk_submit(endless, (uint32_t[]){1}, 1, NULL, NULL);
    pid_t child = fork();
    if (child == 0) { /* It allocates nothing, since a sanitizer's lock may have been held. */
        bool has_ended = vonk_job_wait(job, -1);
        vonk_stop(context);
        _exit(!has_ended);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_false(vonk_job_wait(job, 0));
    vonk_job_cancel(job, "enough");
    expect_error(vonk_job_finish(job), VONK_CANCELLED, "enough");
}

static void misuse_total(vonk_call *call, vonk_total *total, vonk_bytes value)
{
    if (*(bool *)vonk_captured(call, NULL))
        total->data = (void *)value.data;
    else
        total->size += value.size;
}
VONK_REGISTER(reduce, misuse_total);

static void misread_text(vonk_call *call, vonk_record row)
{
    vonk_bytes text = vonk_str("text");
    if (*(bool *)vonk_captured(call, NULL))
        row.value = vonk_left(text);
    else
        vonk_next_item(&text, &row.value);
    vonk_emit(call, row.key, row.value);
}
VONK_REGISTER(map, misread_text);

static void start_inside(vonk_call *call)
{
    vonk_context *inner = vonk_start(NULL);
    vonk_error *error = vonk_check(inner);
    vonk_fail(call, "%s", vonk_error_message(error));
    vonk_error_free(error);
    vonk_stop(inner);
}
VONK_REGISTER(partition, start_inside);

static void mistakes_that_could_pass_for_answers_fail(void **state)
{
    (void)state;
    vonk_rdd *rows = vonk_range(context, 0, 3, 1, 1);
    for (int i = 0; i < 2; i++) {
        bool first = i == 0;
        expect_refusal(vonk_reduce_by_key(rows, VONK_FN_WITH(misuse_total, first), 1),
                       VONK_JOB_FAILED, "in misuse_total: a total's bytes may only move");
        expect_refusal(vonk_map(rows, VONK_FN_WITH(misread_text, first)), VONK_JOB_FAILED,
                       first ? "not a join's value" : "not a list");
    }
    expect_refusal(vonk_checkpoint(rows, ""), VONK_INVALID, "vonk_checkpoint: the path is empty");
    expect_refusal(vonk_map_partitions(rows, VONK_FN(start_inside)), VONK_JOB_FAILED,
                   "a task cannot start a context");
}

static void hang(vonk_call *call)
{
    if (strcmp(vonk_task_property(call, "spark.jobGroup.id"), "doomed") == 0)
        for (;;) pause();
}
VONK_REGISTER(partition, hang);

static _Atomic int tasks_started, jobs_failed;

static void count_events(void *user, const vonk_event *event)
{
    (void)user;
    tasks_started += event->kind == VONK_TASK_STARTED;
    jobs_failed += event->kind == VONK_JOB_ENDED && event->failure;
}

static void hang_once(vonk_call *call)
{
    while (!vonk_task_attempt(call) && !vonk_cancelled(call)) usleep(1000);
    if (!vonk_task_attempt(call)) vonk_fail(call, "it was killed");
}
VONK_REGISTER(partition, hang_once);

static _Atomic int64_t last_started = -1;

static void note_start(void *user, const vonk_event *event)
{
    (void)user;
    if (event->kind == VONK_TASK_STARTED) last_started = event->task;
}

static void can3_a_killed_task_is_tried_again(void **state)
{
    (void)state;
    check(vonk_add_listener(context, note_start, NULL));
    vonk_job *job =
        vonk_submit(vonk_source(context, VONK_FN(hang_once), 1, NULL), NULL, 0, NULL, NULL);
    while (last_started < 0) assert_false(vonk_job_wait(job, 5));
    assert_true(vonk_kill_task(context, last_started));
    check(vonk_job_finish(job));
    assert_false(vonk_kill_task(context, last_started));
}

static void a_hung_job_can_be_cancelled_by_its_group(void **state)
{
    (void)state;
    vonk_flush_listeners(context);
    check(vonk_add_listener(context, count_events, NULL));
    check(vonk_set_group(context, "doomed", "never ends"));
    vonk_job *job = vonk_submit(vonk_source(context, VONK_FN(hang), 2, NULL), NULL, 0, NULL, NULL);
    check(vonk_set_group(context, NULL, NULL));
    while (tasks_started < 2) assert_false(vonk_job_wait(job, 5));
    vonk_cancel_group(context, "doomed");
    expect_error(vonk_job_finish(job), VONK_CANCELLED, "doomed");
    assert_int_equal(count_of(keyed_range(10, 2)), 10);
    vonk_flush_listeners(context);
    assert_int_equal(jobs_failed, 1);
}

static void *count_keys(void *keys)
{
    uint64_t count = 0;
    vonk_rdd *totals = vonk_reduce_by_key(keyed_range(1000, *(int64_t *)keys), VONK_MAX_I64, 0);
    vonk_error_free(vonk_count(totals, &count));
    vonk_release(totals);
    *(int64_t *)keys -= (int64_t)count;
    return NULL;
}

static void many_threads_run_jobs_at_once(void **state)
{
    (void)state;
    pthread_t threads[6];
    int64_t keys[6] = {10, 20, 30, 40, 50, 60};
    for (int i = 0; i < 6; i++) pthread_create(&threads[i], NULL, count_keys, &keys[i]);
    for (int i = 0; i < 6; i++) pthread_join(threads[i], NULL);
    assert_memory_equal(keys, (int64_t[6]){0}, sizeof keys);
}

int main(void)
{
    vonk_init();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sources_and_narrow_steps),
        cmocka_unit_test(samples_have_about_their_size_and_repeat),
        cmocka_unit_test(keyed_operations),
        cmocka_unit_test(sorts_numbers_and_iterates_until_told_to_stop),
        test_with_folder(files_round_trip),
        test_with_folder(stored_rdds_are_computed_once),
        cmocka_unit_test(barrier_tasks_hear_each_other),
        cmocka_unit_test(a_crash_costs_one_attempt),
        cmocka_unit_test(mistakes_are_error_values),
        cmocka_unit_test(jobs_run_on_chosen_partitions_and_map_stages_report_sizes),
        cmocka_unit_test(a_result_handler_cannot_wait_for_a_job),
        cmocka_unit_test(a_result_handler_may_use_the_engine),
        cmocka_unit_test(a_stop_in_a_callback_only_cancels),
        cmocka_unit_test(a_forked_copy_waits_for_nothing),
        cmocka_unit_test(mistakes_that_could_pass_for_answers_fail),
        cmocka_unit_test(can3_a_killed_task_is_tried_again),
        cmocka_unit_test(a_hung_job_can_be_cancelled_by_its_group),
        cmocka_unit_test(many_threads_run_jobs_at_once),
    };
    context =
        vonk_start((const char *[]){"spark.master=local[2,2]", "spark.ui.enabled=false", NULL});
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    vonk_stop(context);
    return failures;
}
