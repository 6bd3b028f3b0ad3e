#include "sched/story.h"

#include "base/text/text.h"
#include "sched/dag/dag.h"

#include <stdio.h>

enum { HEARTBEAT_MS = 10000 };

struct story story;

struct actor {
    char name[16];
    bool beating;
};

static struct stage_hand {
    VK_VEC(struct actor) executors; /* By id. */
    vk_strmap tasks;                /* Name to id + 1. */
    uint32_t jobs;
    vk_buf did;
} hand;

static bool is_for_listeners(vk_action_kind kind)
{
    return kind == VK_ACTION_JOB_STARTED || kind == VK_ACTION_RESULT ||
           kind == VK_ACTION_STAGE_SUBMITTED || kind == VK_ACTION_STAGE_COMPLETED ||
           kind == VK_ACTION_STAGE_RELEASED || kind == VK_ACTION_TASK_STARTED ||
           kind == VK_ACTION_TASK_ENDED || kind == VK_ACTION_EXECUTOR_ADDED ||
           kind == VK_ACTION_EXECUTOR_REMOVED;
}

static void step(vk_event event)
{
    event.now_ms = story.now_ms;
    vk_sched_step(story.sched, &event);
    if (!story.unchecked) vk_sched_check(story.sched);
}

static void remember(const vk_task_info *task)
{
    char name[64];
    void *id = (void *)(uintptr_t)(task->id + 1);
    snprintf(name, sizeof name, "%u.%u@%s", task->attempt->stage->id, task->partition,
             task->executor->name);
    vk_strmap_put(&hand.tasks, name, id);
    *strchr(name, '@') = '\0';
    vk_strmap_put(&hand.tasks, name, id);
}

static void carry_out(const vk_action *action)
{
    if (action->kind == VK_ACTION_LOG) {
        if (action->log.level == VK_SCHED_WARN)
            vk_buf_printf(&story.warnings, "%s\n", action->text);
        vk_buf_printf(&story.log, "%s: %s\n", action->log.source, action->text);
    } else if (story.listening || !is_for_listeners(action->kind)) {
        if (hand.did.size) vk_buf_puts(&hand.did, "; ");
        story_describe(action, &hand.did);
    }
    if (action->kind == VK_ACTION_JOB_ENDED) story.input_version = action->job_end.input_version;
    if (action->kind == VK_ACTION_JOB_ENDED && action->text) {
        story.failure.size = 0;
        vk_buf_puts(&story.failure, action->text);
    }
    if (action->kind == VK_ACTION_LAUNCH || action->kind == VK_ACTION_QUEUE) remember(action->task);
    if (action->kind == VK_ACTION_EXECUTOR_ADDED || action->kind == VK_ACTION_EXECUTOR_REMOVED)
        hand.executors.items[action->executor->id].beating =
            action->kind == VK_ACTION_EXECUTOR_ADDED;
    if (story.manual) return;
    if (action->kind == VK_ACTION_LAUNCH)
        step((vk_event){VK_EVENT_TASK_RUNNING, .task = {action->task->id}});
    if (action->kind == VK_ACTION_STAGE_SUBMITTED)
        step((vk_event){VK_EVENT_STAGE_ENCODED,
                        .encoded = {action->attempt->stage->id, action->attempt->number}});
}

static const char *also(vk_event event)
{
    step(event);
    for (vk_action action; vk_sched_poll(story.sched, &action);) carry_out(&action);
    return vk_buf_text(&hand.did);
}

const char *happens(vk_event event)
{
    hand.did.size = 0;
    return also(event);
}

static vk_error read_config(const char *settings)
{
    vk_conf conf = {0};
    vk_strings words = {0}, warnings = {0};
    vk_split(settings, ' ', &words);
    VK_EACH (word, &words) {
        char *equals = strchr(*word, '=');
        *equals = '\0';
        if (!vk_setting_find(*word) && !strstr(*word, ".resource."))
            fail_msg("no setting %s", *word);
        vk_conf_set(&conf, *word, equals + 1);
    }
    vk_error err = {0};
    vk_sched_config_free(&story.config);
    if (vk_conf_validate(&conf, &err) &&
        vk_sched_config_read(&story.config, &conf, story.site, &err) && story.pool_file)
        vk_sched_config_read_pools(&story.config, "pools.xml", vk_bytes_of(story.pool_file),
                                   &warnings, &err);
    VK_EACH (warning, &warnings) vk_buf_printf(&story.warnings, "%s\n", *warning);
    vk_strings_free(&warnings);
    vk_strings_free(&words);
    vk_conf_free(&conf);
    return err;
}

const char *start_up_error(const char *settings)
{
    vk_error err = read_config(settings);
    hand.did.size = 0;
    vk_buf_puts(&hand.did, err.message);
    return vk_buf_text(&hand.did);
}

void given(const char *settings, const char *executors)
{
    expect(start_up_error(settings), "");
    story.config.offers_in_order = true;
    story.sched = vk_sched_new(&story.config, story.now_ms);
    vk_strings words = {0};
    vk_split(executors, ' ', &words);
    VK_EACH (word, &words) joins(*word);
    vk_strings_free(&words);
}

int story_end(void **state)
{
    (void)state;
    vk_sched_free(story.sched);
    vk_sched_config_free(&story.config);
    vk_conf_free(&story.properties);
    vk_buf_free(&story.warnings);
    vk_buf_free(&story.log);
    vk_buf_free(&story.failure);
    story_free_datasets();
    VK_VEC_FREE(&hand.executors);
    vk_strmap_free(&hand.tasks);
    vk_buf_free(&hand.did);
    story = (struct story){0};
    hand = (struct stage_hand){0};
    return 0;
}

const char *submit_spec(vk_job_spec job)
{
    vk_error err;
    assert_ok(vk_job_check(&job, &err));
    job.id = hand.jobs++;
    job.streams_results = story.streams_results;
    job.properties = &story.properties;
    const char *did = happens((vk_event){VK_EVENT_JOB_SUBMITTED, .job = job});
    vk_conf_free(&story.properties);
    return did;
}

const char *submit(const vk_dataset *dataset)
{
    return submit_spec((vk_job_spec){.dataset = dataset, .partition_count = dataset->partitions});
}

const char *submit_with(const vk_dataset *dataset, const char *key, const char *value)
{
    vk_conf_set(&story.properties, key, value);
    return submit(dataset);
}

const char *cancel(vk_cancel_scope scope, uint32_t id, const char *name)
{
    return happens((vk_event){VK_EVENT_CANCEL, .cancel = {scope, id, name}});
}

const char *at(int64_t now_ms)
{
    hand.did.size = 0;
    while (story.now_ms < now_ms) {
        int64_t beat_ms = (story.now_ms / HEARTBEAT_MS + 1) * HEARTBEAT_MS;
        story.now_ms = VK_MIN(VK_MIN(now_ms, beat_ms), vk_sched_next_timer(story.sched));
        for (uint32_t id = 0; story.now_ms == beat_ms && id < hand.executors.count; id++)
            if (hand.executors.items[id].beating) also((vk_event){VK_EVENT_HEARTBEAT, .id = id});
        also((vk_event){VK_EVENT_TIMER});
    }
    return vk_buf_text(&hand.did);
}

uint32_t executor_id(const char *name)
{
    VK_EACH (actor, &hand.executors)
        if (strcmp(actor->name, name) == 0) return (uint32_t)(actor - hand.executors.items);
    struct actor actor = {0};
    snprintf(actor.name, sizeof actor.name, "%s", name);
    VK_PUSH(&hand.executors, actor);
    return (uint32_t)hand.executors.count - 1;
}

/* Cuts `text` at `mark` and returns what followed, or NULL. */
static const char *cut(char *text, char mark)
{
    char *found = strchr(text, mark);
    if (found) *found++ = '\0';
    return found;
}

const char *joins_with(const char *executor, uint32_t profile, uint32_t gpus)
{
    static const char *const addresses[] = {"g0", "g1", "g2", "g3"};
    char name[64], own_host[80];
    snprintf(name, sizeof name, "%s", executor);
    const char *cores = cut(name, ':'), *rack = cut(name, '/'), *host = cut(name, '@');
    snprintf(own_host, sizeof own_host, "h%s", name);
    vk_executor_info info = {executor_id(name), name, host ? host : own_host,
                             cores ? (uint32_t)strtoul(cores, NULL, 10) : 1, profile};
    const vk_executor_resource resource = {"gpu", addresses, gpus};
    return happens(
        (vk_event){VK_EVENT_EXECUTOR_ADDED, .executor = {info, rack, &resource, gpus > 0}});
}

const char *joins(const char *executor)
{
    return joins_with(executor, 0, 0);
}

const char *dies(const char *executor, vk_loss_cause cause)
{
    return happens(
        (vk_event){VK_EVENT_EXECUTOR_LOST, .loss = {executor_id(executor), cause, "exit 9"}});
}

const char *does(const char *executor, vk_event_kind kind)
{
    return happens((vk_event){kind, .id = executor_id(executor)});
}

void freezes(const char *executor)
{
    uint32_t id = executor_id(executor);
    hand.executors.items[id].beating = false;
}

const char *caches(const char *executor, const vk_dataset *dataset, uint32_t partition)
{
    return happens(
        (vk_event){VK_EVENT_BLOCK_ADDED, .block = {dataset->id, partition, executor_id(executor)}});
}

vk_task_id task_id(const char *task)
{
    uintptr_t id = (uintptr_t)vk_strmap_get(&hand.tasks, task);
    if (!id) fail_msg("task %s was never launched", task);
    return (vk_task_id)id - 1;
}

const vk_task_info *task_info(const char *task)
{
    const vk_task_info *info = vk_sched_task(story.sched, task_id(task));
    if (!info) fail_msg("task %s has ended", task);
    return info;
}

static vk_event about(const char *task, vk_event_kind kind, vk_task_outcome outcome)
{
    return (vk_event){kind, .task = {task_id(task), outcome, "boom", &story.metrics, NULL,
                                     story.checksum, story.reducer_bytes}};
}

const char *succeeds(const char *tasks)
{
    vk_strings words = {0};
    vk_split(tasks, ' ', &words);
    hand.did.size = 0;
    VK_EACH (word, &words) also(about(*word, VK_EVENT_TASK_ENDED, VK_TASK_SUCCEEDED));
    vk_strings_free(&words);
    return vk_buf_text(&hand.did);
}

const char *ends(const char *task, vk_task_outcome outcome)
{
    return happens(about(task, VK_EVENT_TASK_ENDED, outcome));
}

const char *errs(const char *task)
{
    return ends(task, VK_TASK_FAILED);
}

const char *cannot_fetch(const char *task, uint32_t shuffle, uint32_t map)
{
    vk_map_output output = vk_sched_shuffle(story.sched, shuffle)->outputs[map];
    vk_event event = about(task, VK_EVENT_TASK_ENDED, VK_TASK_FETCH_FAILED);
    event.task.fetch = (vk_fetch_failure){shuffle, map, output.executor, output.writer};
    return happens(event);
}

const char *reports(const char *task, vk_event_kind kind)
{
    return happens(about(task, kind, VK_TASK_SUCCEEDED));
}

const char *calls_barrier(const char *task, const char *message)
{
    return happens(
        (vk_event){VK_EVENT_BARRIER_CALLED, .ask = {task_id(task), 0, message != NULL,
                                                    vk_bytes_of(message ? message : "")}});
}

const char *outputs_of(uint32_t shuffle)
{
    const vk_shuffle_info *info = vk_sched_shuffle(story.sched, shuffle);
    hand.did.size = 0;
    for (uint32_t map = 0; map < info->maps; map++) {
        const vk_executor_info *holder =
            vk_sched_executor(story.sched, info->outputs[map].executor);
        bool missing = info->outputs[map].writer == VK_NO_TASK;
        vk_buf_printf(&hand.did, "%s%s", map ? " " : "", missing ? "-" : holder->name);
    }
    return vk_buf_text(&hand.did);
}

const char *locations_of(const vk_dataset *dataset, uint32_t partition)
{
    vk_location_list locations = {0};
    vk_dag_preferred_locations(story.sched, (vk_partition_ref){dataset, partition}, &locations);
    hand.did.size = 0;
    for (size_t i = 0; i < locations.count; i++) {
        const struct location *location = locations.items[i];
        if (i) vk_buf_puts(&hand.did, " ");
        if (location->level == VK_PROCESS_LOCAL)
            vk_buf_printf(&hand.did, "executor_%s_", locations.items[++i]->name);
        vk_buf_puts(&hand.did, location->name);
    }
    VK_VEC_FREE(&locations);
    return vk_buf_text(&hand.did);
}

const char *waiting(void)
{
    vk_waits waits = {0};
    vk_sched_waits(story.sched, story.now_ms, &waits);
    hand.did.size = 0;
    VK_EACH (wait, &waits)
        vk_buf_printf(&hand.did, "%sjob %u, %s since %lld: %s", hand.did.size ? "\n" : "",
                      wait->job, vk_wait_cause_name(wait->cause), (long long)wait->since_ms,
                      wait->text);
    VK_VEC_FREE(&waits);
    return vk_buf_text(&hand.did);
}
