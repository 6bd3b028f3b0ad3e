/* Draws a world from a seed and runs it: first under faults, then in calm until all jobs end. */
#include "sched/world.h"

#include "sched/story.h"

#include <stdio.h>

enum { PATIENCE_MS = 300000, HEALING_MS = 9000, STEP_LIMIT = 2000000 };

void world_require(const world *w, bool condition, const char *format, ...)
{
    if (condition) return;
    va_list arguments;
    va_start(arguments, format);
    char *text = vk_vformat(format, arguments);
    va_end(arguments);
    fprintf(stderr, "At %lld ms: %s\n", (long long)w->now_ms, text);
    free(text);
    abort();
}

world_item *world_plan(world *w, int64_t at_ms, world_happening what, void *subject)
{
    world_item item = {at_ms, w->order++, what, subject};
    size_t at = w->agenda.count;
    VK_PUSH(&w->agenda, item);
    for (; at && w->agenda.items[at - 1].at_ms <= at_ms; at--)
        w->agenda.items[at] = w->agenda.items[at - 1];
    w->agenda.items[at] = item;
    return &w->agenda.items[at];
}

static void trace_event(const world *w, const vk_event *event)
{
    if (event->kind == VK_EVENT_HEARTBEAT || event->kind == VK_EVENT_TIMER) return;
    printf("%6lld event %d about %u", (long long)w->now_ms, event->kind, event->id);
    if (event->kind == VK_EVENT_BLOCK_ADDED || event->kind == VK_EVENT_BLOCK_REMOVED)
        printf(".%u on %u", event->block.partition, event->block.executor);
    printf("\n");
}

static void trace_action(const world *w, const vk_action *action)
{
    vk_buf line = {0};
    story_describe(action, &line);
    if (action->kind == VK_ACTION_LAUNCH || action->kind == VK_ACTION_QUEUE)
        vk_buf_printf(&line, " as task %lld", (long long)action->task->id);
    if (line.size)
        printf("%6lld     %s%s%s\n", (long long)w->now_ms, vk_buf_text(&line),
               action->text ? ": " : "", action->text ? action->text : "");
    vk_buf_free(&line);
}

void world_step(world *w, vk_event event)
{
    event.now_ms = w->now_ms;
    if (w->trace) trace_event(w, &event);
    vk_sched_step(w->sched, &event);
    vk_sched_check(w->sched);
    for (vk_action action; vk_sched_poll(w->sched, &action);) {
        if (w->trace) trace_action(w, &action);
        w->seen[action.kind]++;
        if (action.kind == VK_ACTION_LOG) continue;
        uint32_t where = action.kind == VK_ACTION_LAUNCH ? action.task->executor->id : 0;
        w->digest = vk_mix(w->digest ^ vk_map_key(action.kind, where)) + (uint64_t)w->now_ms;
        world_carry_out(w, &action);
    }
    if (event.kind != VK_EVENT_HEARTBEAT && w->order % 8 == 0) world_check_waits(w);
}

static void set_sometimes(world *w, vk_conf *conf, uint32_t odds, const char *key,
                          const char *value)
{
    if (!world_one_in(w, odds)) return;
    vk_conf_set(conf, key, value);
    if (w->trace) printf("%s=%s\n", key, value);
}

static void draw_settings(world *w, vk_conf *conf)
{
    static const struct {
        uint32_t odds;
        const char *key, *value;
    } choices[] = {
        {1, "spark.network.timeout", "4s"},
        {1, "spark.executor.heartbeatInterval", "500ms"},
        {1, "spark.locality.wait", "300ms"},
        {1, "spark.excludeOnFailure.timeout", "3s"},
        {1, "spark.scheduler.excludeOnFailure.unschedulableTaskSetTimeout", "2s"},
        {1, "spark.scheduler.barrier.maxConcurrentTasksCheck.interval", "500ms"},
        {1, "spark.scheduler.barrier.maxConcurrentTasksCheck.maxFailures", "3"},
        {1, "spark.dynamicAllocation.executorIdleTimeout", "1s"},
        {1, "spark.dynamicAllocation.schedulerBacklogTimeout", "200ms"},
        {1, "spark.dynamicAllocation.maxExecutors", "6"},
        {1, "spark.speculation.quantile", "0.5"},
        {1, "spark.starvation.timeout", "1s"},
        {3, "spark.locality.wait", "0"},
        {2, "spark.scheduler.mode", "FAIR"},
        {3, "spark.speculation", "true"},
        {3, "spark.speculation.task.duration.threshold", "400ms"},
        {3, "spark.excludeOnFailure.enabled", "true"},
        {3, "spark.excludeOnFailure.killExcludedExecutors", "true"},
        {3, "spark.excludeOnFailure.application.fetchFailure.enabled", "true"},
        {4, "spark.shuffle.service.enabled", "true"},
        {3, "spark.files.fetchFailure.unRegisterOutputOnHost", "true"},
        {5, "spark.dynamicAllocation.enabled", "true"},
        {2, "spark.decommission.enabled", "true"},
        {2, "spark.executor.decommission.killInterval", "100ms"},
        {4, "vonk.shuffle.outputChecksums", "false"},
        {2, "spark.stage.maxConsecutiveAttempts", "12"},
        {2, "spark.task.maxFailures", "8"},
    };
    for (size_t i = 0; i < VK_COUNT(choices); i++)
        set_sometimes(w, conf, choices[i].odds, choices[i].key, choices[i].value);
    if (!w->faultless)
        set_sometimes(w, conf, 8, "spark.locality.wait.legacyResetOnTaskLaunch", "true");
    if (!w->gpus) return;
    vk_conf_set(conf, "spark.executor.resource.gpu.amount", "2");
    vk_conf_set(conf, "spark.task.resource.gpu.amount", "1");
}

static void draw_faults(world *w)
{
    uint32_t *rates[] = {&w->faults.task_error, &w->faults.straggler, &w->faults.repeat,
                         &w->faults.lost_result};
    bool *kinds[] = {&w->faults.crashes,      &w->faults.partitions, &w->faults.corruption,
                     &w->faults.decommission, &w->faults.cancels,    &w->faults.kills,
                     &w->faults.evictions};
    for (size_t i = 0; i < VK_COUNT(rates); i++)
        *rates[i] = world_one_in(w, 2) * world_below(w, 200);
    for (size_t i = 0; i < VK_COUNT(kinds); i++) *kinds[i] = !world_one_in(w, 3);
    w->faults.encode_error = world_one_in(w, 8) * 100;
    w->faults.failed_fetch = world_one_in(w, 2) * world_below(w, 150);
    for (uint32_t n = world_below(w, 30); n; n--)
        world_plan(w, world_below(w, (uint32_t)w->calm_ms), FAULT_STRIKES, NULL);
}

static void make_scheduler(world *w)
{
    vk_conf conf = {0};
    vk_error err;
    draw_settings(w, &conf);
    assert_ok(vk_conf_validate(&conf, &err));
    assert_ok(
        vk_sched_config_read(&w->config, &conf, (vk_sched_site){.executor_cores = w->cores}, &err));
    vk_conf_free(&conf);
    w->config.seed = w->seed;
    w->config.resolve_racks = world_one_in(w, 2);
    for (uint32_t i = world_below(w, 3); i; i--)
        VK_PUSH(&w->config.pools, ((vk_pool_spec){vk_format("p%u", i), world_below(w, 2),
                                                  world_below(w, 4), 1 + world_below(w, 3)}));
    w->sched = vk_sched_new(&w->config, 0);
    if (w->logs) vk_sched_set_log_level(w->sched, VK_SCHED_DEBUG);
    const vk_profile wide = {.id = 1, .task_only = true, .task_cpus = VK_MIN(w->cores, 2)};
    world_step(w, (vk_event){VK_EVENT_PROFILE_ADDED, .profile = &wide});
}

static void plan_job(world *w, const world_dataset *dataset, int64_t at_ms, bool must_succeed)
{
    world_job *job = &w->jobs[w->job_count++];
    uint32_t partitions = dataset->shape.partitions;
    *job = (world_job){dataset, .whole = !world_one_in(w, 5), .must_succeed = must_succeed};
    job->streams = world_one_in(w, 3);
    job->map_stage = dataset->shape.layout == VK_LAYOUT_SHUFFLE && world_one_in(w, 8);
    job->count = job->whole ? partitions : world_below(w, partitions + 1);
    for (uint32_t i = 0; i < job->count; i++)
        job->partitions[i] = job->whole ? i : world_below(w, partitions);
    world_plan(w, at_ms, JOB_ARRIVES, job);
}

static void submit_job(world *w, world_job *job)
{
    static const char *const pools[] = {NULL, "p1", "p2", "p3"};
    vk_conf properties = {0};
    vk_conf_set(&properties, VK_PROPERTY_POOL, pools[world_below(w, VK_COUNT(pools))]);
    vk_conf_set(&properties, world_one_in(w, 2) ? VK_PROPERTY_GROUP : VK_PROPERTY_TAGS,
                world_one_in(w, 2) ? "a" : "b");
    if (w->trace) printf("job %td is on dataset %u\n", job - w->jobs, job->dataset->shape.id);
    world_step(w,
               (vk_event){VK_EVENT_JOB_SUBMITTED,
                          .job = {(uint32_t)(job - w->jobs), &job->dataset->shape, job->map_stage,
                                  job->partitions, job->count, &properties, job, job->streams}});
    vk_conf_free(&properties);
}

static void advance(world *w)
{
    int64_t timer_ms = vk_sched_next_timer(w->sched);
    world_require(w, timer_ms >= w->now_ms, "a timer is due in the past");
    world_require(w, w->order++ < STEP_LIMIT, "the scheduler is busy and gets nowhere");
    if (timer_ms < VK_LAST(&w->agenda).at_ms) {
        w->now_ms = timer_ms;
        world_step(w, (vk_event){VK_EVENT_TIMER});
        return;
    }
    world_item item = VK_POP(&w->agenda);
    w->now_ms = item.at_ms;
    switch (item.what) {
    case TO_SCHEDULER: world_step(w, item.event); break;
    case JOB_ARRIVES: submit_job(w, item.subject); break;
    case FAULT_STRIKES: world_strike(w); break;
    case CLUSTER_TICKS: world_tend_cluster(w); break;
    case EXECUTOR_EXITS: world_executor_exits(w, item.subject, VK_LOSS_BLAMELESS); break;
    default: world_happen_at_executor(w, item.what, item.subject);
    }
}

static void run_until_idle(world *w, int64_t earliest_ms)
{
    while (w->now_ms < earliest_ms || w->jobs_ended < w->job_count || w->attempts.count) {
        world_require(w, w->now_ms < earliest_ms + PATIENCE_MS,
                      "%u jobs and %zu stage attempts never end", w->job_count - w->jobs_ended,
                      w->attempts.count);
        advance(w);
    }
    vk_sched_totals left = vk_sched_count(w->sched);
    world_require(w, !left.jobs && !left.stages && !left.task_sets && !left.tasks && !w->tasks_out,
                  "state is left after the last job");
}

static void trace_graph(const world *w)
{
    for (uint32_t id = 0; id < w->dataset_count; id++) {
        const vk_dataset *dataset = &w->datasets[id].shape;
        printf("dataset %u: layout %d, %u partitions%s%s%s, parents", id, dataset->layout,
               dataset->partitions, dataset->persisted ? ", persisted" : "",
               dataset->barrier ? ", barrier" : "", dataset->determinism ? ", indeterminate" : "");
        for (uint32_t i = 0; i < dataset->parent_count; i++) printf(" %u", dataset->parents[i]->id);
        printf("\n");
    }
}

static void draw_world(world *w)
{
    w->faultless = world_one_in(w, 10);
    w->quick = world_one_in(w, 4);
    w->gpus = world_one_in(w, 6);
    w->hosts = 1 + world_below(w, 4);
    w->cluster_size = 1 + world_below(w, 5);
    w->cores = 1 + world_below(w, 3);
    w->calm_ms = w->quick ? 100 + world_below(w, 1500) : 1000 + world_below(w, 5000);
    if (!w->faultless) draw_faults(w);
    make_scheduler(w);
    world_make_graph(w);
    if (w->trace) trace_graph(w);
    for (uint32_t n = 1 + world_below(w, WORLD_JOBS - 1); n; n--) {
        uint32_t back = world_below(w, world_one_in(w, 2) ? 1 : w->dataset_count);
        plan_job(w, &w->datasets[w->dataset_count - 1 - back], world_below(w, (uint32_t)w->calm_ms),
                 false);
    }
    world_plan(w, world_below(w, 50), CLUSTER_TICKS, NULL);
}

static void free_world(world *w)
{
    vk_sched_free(w->sched);
    vk_sched_config_free(&w->config);
    VK_EACH (executor, &w->executors) {
        VK_VEC_FREE(&(*executor)->queue);
        vk_map_free(&(*executor)->blocks);
        free(*executor);
    }
    for (uint32_t id = 0; id < w->dataset_count; id++)
        for (uint32_t p = 0; p < WORLD_WIDTH; p++) vk_strings_free(&w->datasets[id].locations[p]);
    vk_map *maps[] = {&w->tasks, &w->attempts, &w->live};
    for (size_t i = 0; i < VK_COUNT(maps); i++) vk_map_free(maps[i]);
    VK_VEC_FREE(&w->executors);
    VK_VEC_FREE(&w->agenda);
    vk_arena_free(&w->arena);
    free(w);
}

uint64_t world_run(uint64_t seed, world_voice voice, uint32_t *actions_seen)
{
    world *w = VK_NEW(world);
    w->seed = seed;
    w->rng.state = vk_mix(seed);
    w->logs = voice >= WORLD_LOGS;
    w->trace = voice == WORLD_PRINTS;
    w->seen = actions_seen;
    draw_world(w);
    if (world_one_in(w, 20)) {
        /* An application can stop at any moment, and must then leak nothing. */
        for (int64_t stop_ms = world_below(w, (uint32_t)w->calm_ms); w->now_ms < stop_ms;)
            advance(w);
    } else {
        run_until_idle(w, w->calm_ms);
        /* Once every fault has been noticed and every exclusion has lapsed, a new job must work. */
        plan_job(w, world_make_plain_graph(w), w->now_ms + HEALING_MS, true);
        run_until_idle(w, w->now_ms);
        for (uint32_t id = 0; id < w->dataset_count; id++)
            world_step(w, (vk_event){VK_EVENT_SHUFFLE_DROPPED, .id = id});
        world_require(w, !vk_sched_count(w->sched).shuffles, "a dropped shuffle is left");
    }
    uint64_t digest = w->digest;
    free_world(w);
    return digest;
}
