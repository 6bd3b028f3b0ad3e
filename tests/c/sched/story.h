/* Scheduler scenarios as stories: each verb is one event, and returns what the scheduler did.
 *
 *     given("spark.task.maxFailures=2", "a b@h2:4");
 *     expect(submit(source(1)), "launch 0.0 on a");
 *     expect(errs("0.0"), "launch 0.0 on a");
 *
 * An executor is NAME[@HOST[/RACK]][:CORES]; it has one core and a host of its own unless it says
 * so, and offers go round in the order of first mention. A task is STAGE.PARTITION, which means
 * the latest attempt of it, or STAGE.PARTITION@EXECUTOR. Stages are encoded at once, and tasks
 * report that they are running at once. */
#pragma once

#include "sched/sched.h"
#include "support/test.h"

/* The story being told. Tests may set the switches, and read the rest. */
extern struct story {
    bool listening;                /* Show listener events, results and locality too. */
    bool manual;                   /* Leave stages unencoded and tasks launching. */
    bool unchecked;                /* It is too large for vk_sched_check after each step. */
    vk_conf properties;            /* Of the next job. */
    bool streams_results;          /* Of all later ones. */
    vk_task_metrics metrics;       /* Of the tasks that end or report from now on, */
    uint64_t checksum;             /* with this checksum */
    const uint64_t *reducer_bytes; /* and these sizes. */
    vk_sched_site site;
    const char *pool_file;

    vk_sched_config config;
    vk_sched *sched;
    int64_t now_ms;
    vk_buf warnings;
    vk_buf log;             /* Those, and whatever else vk_sched_set_log_level lets through. */
    vk_buf failure;         /* Why the last job failed. */
    uint64_t input_version; /* Of the last job that ended. */
} story;

int story_end(void **state);
#define STORY(test) cmocka_unit_test_teardown(test, story_end)
#define TELL(test) static void test(void **state __attribute__((unused)))
#define expect(did, expected) assert_string_equal(did, expected)

/* Settings are KEY=VALUE, apart by spaces. The first gives the start-up error, or "". */
const char *start_up_error(const char *settings);
void given(const char *settings, const char *executors);

/* Datasets; story_end frees them. Shuffles are numbered from 0. */
vk_dataset *source(uint32_t partitions);
/* A word for each partition: its locations apart by commas, or "-". */
vk_dataset *source_at(const char *locations);
vk_dataset *mapped(vk_dataset *parent);
vk_dataset *zipped(vk_dataset *first, vk_dataset *second);
vk_dataset *united(vk_dataset *first, vk_dataset *second);
vk_dataset *shuffled(vk_dataset *parent, uint32_t partitions);
vk_dataset *persisted(vk_dataset *dataset);
vk_dataset *barrier(vk_dataset *dataset);
vk_dataset *indeterminate(vk_dataset *dataset);
void story_free_datasets(void);

const char *happens(vk_event event);
const char *submit(const vk_dataset *dataset);
const char *submit_spec(vk_job_spec job);
const char *submit_with(const vk_dataset *dataset, const char *key, const char *value);
const char *cancel(vk_cancel_scope scope, uint32_t id, const char *name);
const char *at(int64_t now_ms); /* Lets time pass, with heartbeats from all who are not frozen. */

const char *joins(const char *executor);
const char *joins_with(const char *executor, uint32_t profile, uint32_t gpus);
const char *dies(const char *executor, vk_loss_cause cause);
const char *does(const char *executor, vk_event_kind kind);
void freezes(const char *executor);
const char *caches(const char *executor, const vk_dataset *dataset, uint32_t partition);

const char *succeeds(const char *tasks); /* One or several, apart by spaces. */
const char *ends(const char *task, vk_task_outcome outcome);
const char *errs(const char *task);
const char *cannot_fetch(const char *task, uint32_t shuffle, uint32_t map);
const char *reports(const char *task, vk_event_kind kind);
const char *calls_barrier(const char *task, const char *message); /* NULL for barrier(). */

uint32_t executor_id(const char *name);
vk_task_id task_id(const char *task);
const vk_task_info *task_info(const char *task);
const char *outputs_of(uint32_t shuffle); /* Each map's executor or "-", apart by spaces. */
const char *locations_of(const vk_dataset *dataset, uint32_t partition);
const char *waiting(void); /* A line for each wait. */
#define warned() vk_buf_text(&story.warnings)
#define why_it_failed() vk_buf_text(&story.failure)

/* Appends a few words, or nothing for an action that stories do not show. */
void story_describe(const vk_action *action, vk_buf *out);
