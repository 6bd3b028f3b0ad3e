/* Inside an allocation each executor is a step, and lives as long as its srun.
 *
 * The steps overlap, so that they start even when the driver's own step holds the allocation's
 * CPUs. That leaves the counting of each node's free CPUs and GPUs to us.
 *
 * Each step gets all of the allocation's CPUs and GPUs on its node, since overlapping steps that
 * asked for a part would all be given the same first ones. With --cpus-per-task srun would ignore
 * --whole. Without --gres a step would ask for what its job did, which may not fit one node. */
#include "cluster/remote.h"
#include "cluster/slurm/slurm.h"

enum { GRACE_MS = 5000 };

typedef struct node {
    const char *name;
    uint32_t cpus, free_cpus;
    uint32_t gpus; /* UINT32_MAX if Slurm counts none in the job; the executors then do. */
} node;

typedef struct allocation {
    VK_VEC(node) nodes;
    vk_strings names;
    vk_conf gres;     /* By a node's name. */
    size_t next_node; /* Executors go round the nodes, so a replacement tries another one. */
} allocation;

typedef struct step {
    uv_timer_t grace;        /* Open once the allocator has closed. */
    vk_allocator *allocator; /* NULL once that has closed. */
    vk_instance *instance;
    vk_process *srun;
    node *node;
    uint32_t cores;
    uint32_t first_gpu, gpus; /* Among the allocation's on that node. */
} step;

static const char *variable_of_job(const char *name, vk_error *err)
{
    const char *value = getenv(name);
    if (!value) vk_fail(err, VK_INVALID, "srun needs an allocation, but %s is not set", name);
    return value;
}

static bool find_nodes(allocation *job, vk_error *err)
{
    const char *counts, *names, *id;
    vk_slurm_cpus cpus = {0};
    bool ok = (counts = variable_of_job("SLURM_JOB_CPUS_PER_NODE", err)) &&
              (names = variable_of_job("SLURM_JOB_NODELIST", err)) &&
              (id = variable_of_job("SLURM_JOB_ID", err)) &&
              vk_slurm_parse_cpus(counts, &cpus, err) &&
              ((vk_slurm_parse_nodes(names, &job->names) && job->names.count == cpus.count) ||
               vk_fail(err, VK_INVALID, "SLURM_JOB_NODELIST is \"%s\"; expected %zu names", names,
                       cpus.count)) &&
              vk_slurm_find_gpus(id, &job->gres, err);
    for (size_t i = 0; ok && i < cpus.count; i++) {
        const char *gres = vk_conf_get(&job->gres, job->names.items[i]);
        uint32_t gpus = gres ? vk_slurm_count_gpus(gres) : job->gres.entries.count ? 0 : UINT32_MAX;
        VK_PUSH(&job->nodes, (node){job->names.items[i], cpus.items[i], cpus.items[i], gpus});
    }
    VK_VEC_FREE(&cpus);
    return ok;
}

static uint32_t default_cores(const vk_conf *conf, const allocation *job)
{
    if (vk_conf_int(conf, VK_SET_EXECUTOR_CORES))
        return (uint32_t)vk_conf_int(conf, VK_SET_EXECUTOR_CORES);
    size_t executors = (size_t)vk_conf_int(conf, VK_SET_EXECUTOR_INSTANCES);
    size_t sharing = (VK_MAX(executors, 1) - 1) / VK_MAX(job->nodes.count, 1) + 1;
    int64_t most = vk_conf_int(conf, VK_SET_CORES_MAX), cores = most ? most : UINT32_MAX;
    VK_EACH (each, &job->nodes) cores = VK_MIN(cores, (int64_t)(each->cpus / sharing));
    return (uint32_t)VK_MAX(cores, 1);
}

static uint32_t default_count(const vk_conf *conf, const allocation *job, uint32_t cores)
{
    const char *amount = vk_conf_get(conf, "spark.executor.resource.gpu.amount");
    int64_t gpus, count = 0;
    if (!amount || !vk_parse_int(amount, &gpus)) gpus = 0;
    VK_EACH (each, &job->nodes)
        count += VK_MIN(each->cpus / cores, gpus > 0 ? each->gpus / gpus : UINT32_MAX);
    return (uint32_t)VK_MAX(count, 1);
}

/* Unless told otherwise, take all of the allocation, with one executor on each node. */
static bool open_steps(vk_allocator *allocator, vk_error *err)
{
    allocation *job = allocator->state = VK_NEW(allocation);
    if (!find_nodes(job, err)) return false;
    allocator->default_cores = default_cores(allocator->conf, job);
    allocator->default_count = default_count(allocator->conf, job, allocator->default_cores);
    vk_allocator_ready(allocator);
    return true;
}

static void free_step(uv_handle_t *grace)
{
    free(VK_CONTAINER(grace, step, grace));
}

static void on_exit_of_srun(void *user, vk_exit status)
{
    step *ended = user;
    if (!ended->allocator) {
        uv_close((uv_handle_t *)&ended->grace, free_step);
        return;
    }
    ended->node->free_cpus += ended->cores;
    if (!status.signal) status = vk_remote_exit(status.code);
    char *reason = vk_format("its Slurm step %s", vk_exit_describe(status).text);
    vk_allocator_ended(ended->allocator, ended->instance, true, reason);
    free(reason);
    free(ended);
}

static bool shares_gpus(const step *added)
{
    VK_LIST_EACH (instance, &added->allocator->instances, vk_instance, link) {
        const step *other = instance->data;
        if (other && other->node == added->node &&
            other->first_gpu < added->first_gpu + added->gpus &&
            added->first_gpu < other->first_gpu + other->gpus)
            return true;
    }
    return false;
}

static bool try_node(step *wanted, node *candidate)
{
    wanted->node = candidate;
    for (wanted->first_gpu = 0; shares_gpus(wanted);) wanted->first_gpu++;
    return !vk_demand_excludes(wanted->instance->shape, candidate->name) &&
           wanted->cores <= candidate->free_cpus &&
           wanted->first_gpu + wanted->gpus <= candidate->gpus;
}

static bool explain_no_room(const allocation *job, const step *wanted, vk_error *err)
{
    uint32_t cpus = 0, gpus = 0;
    VK_EACH (each, &job->nodes) {
        cpus = VK_MAX(cpus, each->cpus);
        gpus = VK_MAX(gpus, each->gpus);
    }
    bool lacks_cpus = wanted->cores > cpus;
    if (lacks_cpus || wanted->gpus > gpus)
        return vk_fail(err, VK_INVALID,
                       "an executor needs %u %s, but the Slurm allocation has at most %u on a node",
                       lacks_cpus ? wanted->cores : wanted->gpus, lacks_cpus ? "cores" : "GPUs",
                       lacks_cpus ? cpus : gpus);
    return vk_fail(err, VK_LIMIT, "the Slurm allocation is full%s",
                   wanted->instance->shape->excluded_host_count ? ", but for its excluded nodes"
                                                                : "");
}

static bool place(allocation *job, step *wanted, vk_error *err)
{
    for (size_t tried = 0; tried < job->nodes.count; tried++)
        if (try_node(wanted, &job->nodes.items[job->next_node++ % job->nodes.count])) return true;
    return explain_no_room(job, wanted, err);
}

/* Where nodes have unequal numbers, Slurm 22.05 refuses --gres on those with more than the fewest,
 * and 24.11 never starts a step with --gpus on the others. */
static char *gpu_option(const allocation *job, const node *chosen)
{
    bool has_more = false;
    VK_EACH (each, &job->nodes) has_more |= each->gpus < chosen->gpus;
    if (has_more && vk_slurm_release_year() <= 22) return vk_format("--gpus=%u", chosen->gpus);
    return vk_format("--gres=%s", chosen->gpus ? vk_conf_get(&job->gres, chosen->name) : "none");
}

/* The executor is shown only its own part of the step's GPUs. */
static void add_gpu_filter(const step *wanted, vk_strings *words)
{
    VK_PUSH(words, vk_strdup("/bin/sh"));
    VK_PUSH(words, vk_strdup("-c"));
    VK_PUSH(words, vk_format("export CUDA_VISIBLE_DEVICES=\"$(echo \"$CUDA_VISIBLE_DEVICES,\" |"
                             " cut -d, -f%u-%u)\"; exec \"$0\" \"$@\"",
                             wanted->first_gpu + 1, wanted->first_gpu + wanted->gpus));
}

static vk_process *start_srun(vk_allocator *allocator, step *wanted, vk_error *err)
{
    static const char *const fixed[] = {"srun", "--overlap", "--whole", "--cpu-bind=none",
                                        "--mpi=none"};
    const allocation *job = allocator->state;
    vk_strings words = {0}, changes = vk_slurm_environment(allocator->host->app_key);
    vk_process *srun = NULL;
    for (size_t i = 0; i < VK_COUNT(fixed); i++) VK_PUSH(&words, vk_strdup(fixed[i]));
    VK_PUSH(&words, vk_format("--nodelist=%s", wanted->node->name));
    if (job->gres.entries.count) VK_PUSH(&words, gpu_option(job, wanted->node));
    VK_PUSH(&words, vk_format("--job-name=vonk-executor-%s", wanted->instance->id));
    if (vk_slurm_add_options(allocator->conf, NULL, &words, err)) {
        if (wanted->gpus) add_gpu_filter(wanted, &words);
        vk_slurm_add_bootstrap(allocator->conf, &words);
        vk_allocator_command(allocator, wanted->instance, allocator->host->vonk_path, &words);
        VK_PUSH(&words, NULL);
        vk_process_options options = {(const char *const *)words.items,
                                      (const char *const *)changes.items, .stdout_fd = 2};
        srun = vk_process_start(allocator->loop, &options, on_exit_of_srun, wanted, err);
    }
    vk_strings_free(&changes);
    vk_strings_free(&words);
    return srun;
}

static uint32_t gpus_of(const vk_executor_demand *shape)
{
    for (size_t i = 0; i < shape->resource_count; i++)
        if (strcmp(shape->resources[i].name, "gpu") == 0) return shape->resources[i].amount;
    return 0;
}

static bool launch(vk_allocator *allocator, vk_instance *instance, vk_error *err)
{
    step wanted = {.allocator = allocator,
                   .instance = instance,
                   .cores = instance->shape->cores,
                   .gpus = gpus_of(instance->shape)};
    if (!place(allocator->state, &wanted, err)) return false;
    free(instance->host);
    instance->host = vk_strdup(wanted.node->name);
    step *added = vk_memdup(&wanted, sizeof wanted);
    if (!(added->srun = start_srun(allocator, added, err))) {
        free(added);
        return false;
    }
    added->node->free_cpus -= added->cores;
    instance->data = added;
    vk_allocator_running(allocator, instance);
    return true;
}

/* On SIGTERM srun kills its step. */
static bool release(vk_allocator *allocator, vk_instance *instance, vk_error *err)
{
    (void)allocator, (void)err;
    vk_process_terminate(((step *)instance->data)->srun, GRACE_MS);
    return true;
}

static void on_grace_over(uv_timer_t *grace)
{
    vk_process_terminate(VK_CONTAINER(grace, step, grace)->srun, GRACE_MS);
}

/* The executors have been told to stop, and a kill would leave their scratch files on the nodes. */
static void close_steps(vk_allocator *allocator)
{
    VK_LIST_EACH (instance, &allocator->instances, vk_instance, link) {
        step *running = instance->data;
        if (!running) continue;
        running->allocator = NULL;
        uv_timer_init(allocator->loop, &running->grace);
        uv_timer_start(&running->grace, on_grace_over, GRACE_MS, 0);
    }
    allocation *job = allocator->state;
    VK_VEC_FREE(&job->nodes);
    vk_strings_free(&job->names);
    vk_conf_free(&job->gres);
    free(job);
}

const vk_provider vk_slurm_steps = {open_steps, launch, release, NULL, close_steps};
