/* The scheduler alone on one core, driven by a virtual cluster. Prints one line of JSON.
 *
 *     bench_scheduler fifo|fair|shuffle EXECUTORS
 *
 * Executors have 4 cores, 4 to a host and 20 hosts to a rack. Tasks take 0.5 to 1.5 virtual
 * seconds, so none is queued ahead. The CPU time includes submitting jobs, finding each task's
 * locations, a RUNNING and an ENDED event for each task, and this driver. */
#include "base/os/clock.h"
#include "base/rng.h"
#include "base/text/text.h"
#include "sched/sched.h"

#include <stdio.h>
#include <sys/resource.h>

enum {
    CORES = 4,
    EXECUTORS_PER_HOST = 4,
    HOSTS_PER_RACK = 20,
    REPLICAS = 3,
    POOLS = 100,
    FAIR_SETS = 1000,
    FAIR_INPUTS = 64,
    FIFO_TASKS = 500000, /* In each job. */
    SHUFFLE_WIDTH = 100000,
    WARM_UP_TASKS = 500000,
    MEASURED_TASKS = 3000000,
    WHEEL_MS = 2048,
};

typedef struct bench {
    vk_sched_config config;
    vk_sched *sched;
    vk_rng rng;
    int64_t now_ms;
    vk_dataset inputs[FAIR_INPUTS];
    uint32_t input_count, jobs, jobs_ended;
    uint64_t tasks, local_tasks;
    bool endless;                       /* Each job that ends is replaced. */
    VK_VEC(vk_task_id) wheel[WHEEL_MS]; /* The tasks that end in each millisecond. */
} bench;

static void step(bench *b, vk_event event)
{
    event.now_ms = b->now_ms;
    vk_sched_step(b->sched, &event);
}

static void submit(bench *b, const vk_dataset *dataset, uintptr_t pool)
{
    char name[16];
    vk_conf properties = {0};
    snprintf(name, sizeof name, "p%u", (unsigned)pool);
    vk_conf_set(&properties, VK_PROPERTY_POOL, name);
    step(b, (vk_event){VK_EVENT_JOB_SUBMITTED, .job = {.id = b->jobs++,
                                                       .dataset = dataset,
                                                       .partition_count = dataset->partitions,
                                                       .properties = &properties,
                                                       .user = (void *)pool}});
    vk_conf_free(&properties);
}

static void submit_any(bench *b, uintptr_t pool)
{
    submit(b, &b->inputs[vk_rng_below(&b->rng, b->input_count)], pool);
}

static void carry_out(bench *b)
{
    for (vk_action action; vk_sched_poll(b->sched, &action);) {
        if (action.kind == VK_ACTION_LAUNCH) {
            int64_t end_ms = b->now_ms + 500 + 50 * vk_rng_below(&b->rng, 21);
            VK_PUSH(&b->wheel[end_ms % WHEEL_MS], action.task->id);
            b->local_tasks += action.task->locality <= VK_NODE_LOCAL;
            step(b, (vk_event){VK_EVENT_TASK_RUNNING, .task = {action.task->id}});
        } else if (action.kind == VK_ACTION_STAGE_SUBMITTED) {
            step(b, (vk_event){VK_EVENT_STAGE_ENCODED,
                               .encoded = {action.attempt->stage->id, action.attempt->number}});
        } else if (action.kind == VK_ACTION_JOB_ENDED) {
            VK_ASSERT(action.job_end.code == VK_OK);
            b->jobs_ended++;
            if (b->endless) submit_any(b, (uintptr_t)action.job_end.job->user);
        }
    }
}

static void run(bench *b, uint64_t tasks)
{
    static const vk_task_metrics metrics = {.run_ns = 1000000000};
    b->tasks = b->local_tasks = 0;
    carry_out(b);
    while (b->tasks < tasks && b->jobs_ended < b->jobs) {
        b->now_ms++;
        VK_EACH (id, &b->wheel[b->now_ms % WHEEL_MS]) {
            step(b, (vk_event){VK_EVENT_TASK_ENDED, .task = {*id, .metrics = &metrics}});
            carry_out(b);
            b->tasks++;
        }
        b->wheel[b->now_ms % WHEEL_MS].count = 0;
        if (vk_sched_next_timer(b->sched) > b->now_ms) continue;
        step(b, (vk_event){VK_EVENT_TIMER});
        carry_out(b);
    }
}

static void make_cluster(bench *b, bool fair, uint32_t executors)
{
    vk_conf conf = {0};
    vk_error err;
    VK_ASSERT(vk_sched_config_read(&b->config, &conf, (vk_sched_site){0}, &err));
    b->config.silence_ms = VK_NEVER;
    b->config.mode = fair ? VK_FAIR : VK_FIFO;
    for (uint32_t i = 0; fair && i < POOLS; i++)
        VK_PUSH(&b->config.pools,
                ((vk_pool_spec){vk_format("p%u", i), i % 2 ? VK_FAIR : VK_FIFO, i % 3, 1 + i % 4}));
    b->sched = vk_sched_new(&b->config, 0);
    for (uint32_t id = 0; id < executors; id++) {
        char name[16], host[16], rack[16];
        snprintf(name, sizeof name, "%u", id);
        snprintf(host, sizeof host, "h%u", id / EXECUTORS_PER_HOST);
        snprintf(rack, sizeof rack, "r%u", id / EXECUTORS_PER_HOST / HOSTS_PER_RACK);
        step(b, (vk_event){VK_EVENT_EXECUTOR_ADDED, .executor = {{id, name, host, CORES}, rack}});
    }
}

/* Files of 200 to 1,800 blocks, each on three random hosts. */
static void make_files(bench *b, uint32_t hosts)
{
    for (; b->input_count < FAIR_INPUTS; b->input_count++) {
        vk_dataset *file = &b->inputs[b->input_count];
        *file = (vk_dataset){b->input_count, 200 + vk_rng_below(&b->rng, 1601)};
        file->locations = VK_NEW_ARRAY(vk_strings, file->partitions);
        for (uint32_t i = 0; i < file->partitions * REPLICAS; i++)
            VK_PUSH(&file->locations[i / REPLICAS], vk_format("h%u", vk_rng_below(&b->rng, hosts)));
    }
}

static void warm_up(bench *b, bool fair, uint32_t executors)
{
    b->endless = true;
    if (fair)
        make_files(b, (executors + EXECUTORS_PER_HOST - 1) / EXECUTORS_PER_HOST);
    else
        b->inputs[b->input_count++] = (vk_dataset){.partitions = FIFO_TASKS};
    for (uint32_t i = 0; i < (fair ? FAIR_SETS : 2); i++) submit_any(b, i % POOLS);
    run(b, WARM_UP_TASKS);
}

int main(int argc, char **argv)
{
    static bench b;
    int64_t executors;
    if (argc != 3 || !vk_parse_int(argv[2], &executors) || executors < 1) {
        fprintf(stderr, "usage: %s fifo|fair|shuffle EXECUTORS\n", argv[0]);
        return 2;
    }
    bool fair = strcmp(argv[1], "fair") == 0, shuffle = strcmp(argv[1], "shuffle") == 0;
    vk_dataset maps = {0, SHUFFLE_WIDTH}, *parent = &maps;
    vk_dataset reducers = {1, SHUFFLE_WIDTH, VK_LAYOUT_SHUFFLE, 1, &parent};
    make_cluster(&b, fair, (uint32_t)executors);
    if (!shuffle) warm_up(&b, fair, (uint32_t)executors);

    int64_t began_ns = vk_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    if (shuffle) submit(&b, &reducers, 0);
    run(&b, MEASURED_TASKS);
    double seconds = (double)(vk_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - began_ns) / 1e9;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("{\"tasks\": %llu, \"cpu_seconds\": %.4f, \"local_share\": %.3f, \"peak_mb\": %.1f}\n",
           (unsigned long long)b.tasks, seconds, (double)b.local_tasks / (double)b.tasks,
           (double)usage.ru_maxrss / 1024);
    return 0;
}
