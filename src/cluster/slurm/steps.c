/* Inside an allocation each executor is a step, and lives as long as its srun.
 *
 * The steps overlap, so that they start even when the driver's own step holds the allocation's
 * CPUs. That leaves the counting of each node's free CPUs and GPUs to us.
 *
 * Each step gets all of the allocation's CPUs on its node. With --cpus-per-task srun would ignore
 * --whole, and overlapping steps would all be confined to the same first cores. */
#include "cluster/remote.h"
#include "cluster/slurm/slurm.h"

enum { GRACE_MS = 5000 };

typedef struct step {
    uv_timer_t grace;        /* Open once the allocator has closed. */
    vk_allocator *allocator; /* NULL once that has closed. */
    vk_instance *instance;
    vk_process *srun;
    size_t node;
    uint32_t cores;
    uint32_t first_gpu, gpus; /* Among the allocation's on that node. */
} step;

typedef struct allocation {
    vk_slurm_cpus free_cpus;
    vk_strings names; /* As many, or none if Slurm does not give them. */
    size_t next_node; /* Executors go round the nodes, so a replacement tries another one. */
    uint32_t largest;
} allocation;

/* Unless told otherwise, take all of the allocation, with one executor on each node. */
static void choose_defaults(vk_allocator *allocator, allocation *nodes)
{
    uint32_t smallest = UINT32_MAX, total = 0;
    VK_EACH (cpus, &nodes->free_cpus) {
        smallest = VK_MIN(smallest, *cpus);
        nodes->largest = VK_MAX(nodes->largest, *cpus);
        total += *cpus;
    }
    uint32_t cores = (uint32_t)vk_conf_int(allocator->conf, VK_SET_EXECUTOR_CORES);
    if (!cores) {
        size_t executors = (size_t)vk_conf_int(allocator->conf, VK_SET_EXECUTOR_INSTANCES);
        size_t sharing = (VK_MAX(executors, 1) - 1) / VK_MAX(nodes->free_cpus.count, 1) + 1;
        int64_t most = vk_conf_int(allocator->conf, VK_SET_CORES_MAX);
        cores = (uint32_t)VK_MAX(VK_MIN((int64_t)(smallest / sharing), most ? most : total), 1);
    }
    allocator->default_cores = cores;
    allocator->default_count = 0;
    VK_EACH (cpus, &nodes->free_cpus) allocator->default_count += *cpus / cores;
    allocator->default_count = VK_MAX(allocator->default_count, 1);
}

static bool open_steps(vk_allocator *allocator, vk_error *err)
{
    allocation *nodes = allocator->state = VK_NEW(allocation);
    const char *cpus = getenv("SLURM_JOB_CPUS_PER_NODE");
    if (!cpus)
        return vk_fail(err, VK_INVALID,
                       "srun needs an allocation, but SLURM_JOB_CPUS_PER_NODE is not set");
    if (!vk_slurm_parse_cpus(cpus, &nodes->free_cpus, err)) return false;
    if (!vk_slurm_parse_nodes(getenv("SLURM_JOB_NODELIST"), &nodes->names) ||
        nodes->names.count != nodes->free_cpus.count)
        vk_strings_free(&nodes->names);
    choose_defaults(allocator, nodes);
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
    allocation *nodes = ended->allocator->state;
    nodes->free_cpus.items[ended->node] += ended->cores;
    if (!status.signal) status = vk_remote_exit(status.code);
    char *reason = vk_format("its Slurm step %s", vk_exit_describe(status).text);
    vk_allocator_ended(ended->allocator, ended->instance, true, reason);
    free(reason);
    free(ended);
}

static bool choose_node(allocation *nodes, const vk_executor_demand *shape, size_t *node,
                        vk_error *err)
{
    uint32_t cores = shape->cores;
    for (size_t tried = 0; tried < nodes->free_cpus.count; tried++) {
        *node = nodes->next_node++ % nodes->free_cpus.count;
        bool excluded = nodes->names.count && vk_demand_excludes(shape, nodes->names.items[*node]);
        if (!excluded && nodes->free_cpus.items[*node] >= cores) return true;
    }
    if (cores <= nodes->largest)
        return vk_fail(err, VK_LIMIT, "the Slurm allocation is full%s",
                       shape->excluded_host_count ? ", but for its excluded nodes" : "");
    return vk_fail(err, VK_INVALID,
                   "an executor needs %u cores, but the Slurm allocation has at most %u on a node",
                   cores, nodes->largest);
}

static bool shares_gpus(const vk_allocator *allocator, const step *added)
{
    VK_LIST_EACH (instance, &allocator->instances, vk_instance, link) {
        const step *other = instance->data;
        if (other && other->node == added->node &&
            other->first_gpu < added->first_gpu + added->gpus &&
            added->first_gpu < other->first_gpu + other->gpus)
            return true;
    }
    return false;
}

/* Asked for by --gres, each of several overlapping steps would get the node's first GPUs. So a step
 * gets all that the allocation has there, and keeps its own part of the list. */
static void take_gpus(const vk_allocator *allocator, step *wanted, vk_strings *words)
{
    const vk_executor_demand *shape = wanted->instance->shape;
    for (size_t i = 0; i < shape->resource_count; i++)
        if (strcmp(shape->resources[i].name, "gpu") == 0) wanted->gpus = shape->resources[i].amount;
    if (!wanted->gpus) return;
    while (shares_gpus(allocator, wanted)) wanted->first_gpu++;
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
    vk_strings words = {0}, changes = vk_slurm_environment(allocator->host->app_key);
    vk_process *srun = NULL;
    for (size_t i = 0; i < VK_COUNT(fixed); i++) VK_PUSH(&words, vk_strdup(fixed[i]));
    /* --relative only rules out the nodes before, and Slurm would prefer an idle one after. */
    const char *host = wanted->instance->host;
    VK_PUSH(&words,
            host ? vk_format("--nodelist=%s", host) : vk_format("--relative=%zu", wanted->node));
    VK_PUSH(&words, vk_format("--job-name=vonk-executor-%s", wanted->instance->id));
    if (vk_slurm_add_options(allocator->conf, NULL, &words, err)) {
        take_gpus(allocator, wanted, &words);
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

static bool launch(vk_allocator *allocator, vk_instance *instance, vk_error *err)
{
    allocation *nodes = allocator->state;
    size_t node = 0;
    if (!choose_node(nodes, instance->shape, &node, err)) return false;
    free(instance->host);
    instance->host = nodes->names.count ? vk_strdup(nodes->names.items[node]) : NULL;
    step *added = vk_memdup(&(step){.allocator = allocator,
                                    .instance = instance,
                                    .node = node,
                                    .cores = instance->shape->cores},
                            sizeof(step));
    if (!(added->srun = start_srun(allocator, added, err))) {
        free(added);
        return false;
    }
    nodes->free_cpus.items[node] -= added->cores;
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
    allocation *nodes = allocator->state;
    VK_VEC_FREE(&nodes->free_cpus);
    vk_strings_free(&nodes->names);
    free(nodes);
}

const vk_provider vk_slurm_steps = {open_steps, launch, release, NULL, close_steps};
