#include "cluster/local/local_cluster.h"

#include "base/memory/list.h"
#include "base/os/clock.h"
#include "base/os/process.h"
#include "cluster/local/tee.h"
#include "executor/block_server.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define PREFIX "local-cluster["

enum {
    WORKER_LIMIT = 1024,
    CORE_LIMIT = 4096,
    MEMORY_LIMIT_MIB = 1 << 30,
    GRACE_MS = 1000,    /* For an executor to end its runners and remove its files. */
    FAILED_STARTS = 10, /* In a row, before the application is given up. */
};

typedef struct worker {
    const char *host;
    bool excluded;
    uint32_t free_cores;
    int64_t free_memory_bytes;
} worker;

typedef struct demand {
    uint32_t profile;
    int32_t count;
    uint32_t cores; /* 0 for all of a worker's. */
    int64_t memory_bytes;
    uint32_t running;
} demand;

typedef struct cluster {
    vk_backend backend;
    vk_backend_host *host;
    vk_local_cluster_size size;
    worker *workers;
    vk_strings host_names;
    VK_VEC(demand) demands;
    vk_list executors;
    uint32_t next_id, failed_starts;
    bool accepted, given_up, stopping;
    char app_id[64];
    uv_timer_t turn; /* Keeps callbacks out of the calls that cause them. */
    vk_listener *service_listener;
    vk_block_server *service;
} cluster;

typedef struct executor {
    vk_link link;
    cluster *owner;
    char id[16];
    size_t demand, worker;
    uint32_t cores;
    int64_t memory_bytes;
    vk_process *process;
    vk_tee *output; /* NULL if it goes only to our standard error. */
    bool joined, dismissed;
} executor;

static bool read_number(const vk_strings *parts, size_t index, int64_t limit, int64_t *out)
{
    return vk_parse_int(parts->items[index], out) && *out >= 1 && *out <= limit;
}

bool vk_local_cluster_parse(const char *master, vk_local_cluster_size *size, vk_error *err)
{
    vk_strings parts = {0};
    int64_t workers = 0, cores = 0, mib = 0;
    if (vk_starts_with(master, PREFIX) && vk_ends_with(master, "]")) {
        char *inside = vk_strndup(master + strlen(PREFIX), strlen(master) - strlen(PREFIX) - 1);
        vk_split(inside, ',', &parts);
        free(inside);
    }
    bool ok = parts.count == 3 && read_number(&parts, 0, WORKER_LIMIT, &workers) &&
              read_number(&parts, 1, CORE_LIMIT, &cores) &&
              read_number(&parts, 2, MEMORY_LIMIT_MIB, &mib);
    vk_strings_free(&parts);
    if (ok) *size = (vk_local_cluster_size){(uint32_t)workers, (uint32_t)cores, mib * VK_MIB};
    return ok || vk_fail(err, VK_INVALID,
                         "Could not parse Master URL: '%s'; write local-cluster[N,CORES,MB] with 1 "
                         "to %d workers of 1 to %d cores",
                         master, WORKER_LIMIT, CORE_LIMIT);
}

/* Left to its default, an executor's memory shrinks to fit a small worker. */
static int64_t fitting_memory(const vk_local_cluster_size *size, const vk_conf *conf, int64_t asked)
{
    return vk_conf_has(conf, VK_SET_EXECUTOR_MEMORY) ? asked : VK_MIN(asked, size->memory_bytes);
}

static uint32_t core_limit(const vk_conf *conf)
{
    int64_t limit = vk_conf_int(conf, VK_SET_CORES_MAX);
    return limit ? (uint32_t)VK_MIN(limit, INT32_MAX) : UINT32_MAX;
}

uint32_t vk_local_cluster_cores(const vk_local_cluster_size *size, const vk_conf *conf)
{
    int64_t most = vk_conf_has(conf, VK_SET_EXECUTOR_INSTANCES)
                       ? vk_conf_int(conf, VK_SET_EXECUTOR_INSTANCES)
                       : INT32_MAX;
    int64_t cores = vk_conf_int(conf, VK_SET_EXECUTOR_CORES);
    if (!cores)
        return (uint32_t)VK_MIN(VK_MIN(most, size->workers) * size->cores, core_limit(conf));
    int64_t memory = fitting_memory(size, conf, vk_conf_int(conf, VK_SET_EXECUTOR_MEMORY));
    most = VK_MIN(most, size->workers * VK_MIN(size->cores / cores, size->memory_bytes / memory));
    return (uint32_t)(VK_MIN(most, core_limit(conf) / cores) * cores);
}

static void take_turn(uv_timer_t *timer);

static void give_up(cluster *self, const vk_error *why)
{
    self->given_up = true;
    self->host->failed(self->host, why);
}

static void on_exit_of(void *user, vk_exit status)
{
    executor *ended = user;
    cluster *self = ended->owner;
    vk_list_remove(&self->executors, &ended->link);
    self->demands.items[ended->demand].running--;
    self->workers[ended->worker].free_cores += ended->cores;
    self->workers[ended->worker].free_memory_bytes += ended->memory_bytes;

    vk_error why;
    vk_fail(&why, VK_IO, "its process %s", vk_exit_describe(status).text);
    if (!self->stopping) {
        self->host->executor_ended(self->host, ended->id, why.message, !ended->dismissed);
        self->failed_starts += !ended->joined && !ended->dismissed;
    }
    if (self->failed_starts >= FAILED_STARTS && !self->given_up && !self->stopping) {
        vk_error_wrap(&why, "%d executors in a row failed to start, last executor %s",
                      FAILED_STARTS, ended->id);
        give_up(self, &why);
    }
    vk_tee_finish(ended->output, self->host->loop);
    free(ended);
    uv_timer_start(&self->turn, take_turn, 0, 0);
}

/* Only the UI reads the logs, and an executor does without one that cannot be made. */
static int open_output(const cluster *self, executor *added)
{
    int fd = STDERR_FILENO;
    if (!vk_conf_bool(self->host->conf, VK_SET_UI_ENABLED)) return fd;
    char *folder =
        vk_format("%s/" VK_LOCAL_CLUSTER_LOGS "/%s", self->host->scratch_folder, added->id);
    added->output = vk_tee_start(folder, &fd, &(vk_error){0});
    free(folder);
    return fd;
}

static bool spawn(cluster *self, executor *added, vk_error *err)
{
    const vk_backend_host *host = self->host;
    vk_executor_launch launch = {
        .driver_address = host->driver_address,
        .app_id = self->app_id,
        .id = added->id,
        .profile = self->demands.items[added->demand].profile,
        .cores = added->cores,
        .memory_bytes = added->memory_bytes,
        .host = self->workers[added->worker].host,
        .work_dir = host->scratch_folder,
        .shuffle_service = self->service ? vk_listener_address(self->service_listener) : NULL};
    vk_strings argv = {0};
    VK_PUSH(&argv, vk_strdup(host->vonk_path));
    vk_executor_command(&launch, &argv);
    VK_PUSH(&argv, NULL);
    int output = open_output(self, added);
    vk_process_options options = {
        .argv = (const char *const *)argv.items, .stdout_fd = output, .stderr_fd = output};
    added->process = vk_process_start(host->loop, &options, on_exit_of, added, err);
    if (added->output) close(output);
    if (!added->process) vk_tee_finish(added->output, host->loop);
    vk_strings_free(&argv);
    return added->process != NULL;
}

/* Starts one executor on the emptiest worker, if it is wanted and fits. */
static bool add_executor(cluster *self, demand *wanted)
{
    if (wanted->count >= 0 && wanted->running >= (uint32_t)wanted->count) return false;
    uint32_t allowed = core_limit(self->host->conf);
    worker *best = NULL;
    for (worker *each = self->workers; each < self->workers + self->size.workers; each++) {
        allowed -= self->size.cores - each->free_cores;
        if (each->excluded || each->free_memory_bytes < wanted->memory_bytes) continue;
        if (!best || each->free_cores > best->free_cores) best = each;
    }
    if (!best || (!wanted->cores && best->free_cores < self->size.cores)) return false;
    uint32_t cores = wanted->cores ? wanted->cores : VK_MIN(best->free_cores, allowed);
    if (!cores || cores > best->free_cores || cores > allowed) return false;

    executor *added = VK_NEW(executor);
    *added = (executor){.owner = self,
                        .demand = (size_t)(wanted - self->demands.items),
                        .worker = (size_t)(best - self->workers),
                        .cores = cores,
                        .memory_bytes = wanted->memory_bytes};
    snprintf(added->id, sizeof added->id, "%u", self->next_id++);
    vk_error err;
    if (!spawn(self, added, &err)) {
        free(added);
        give_up(self, &err);
        return false;
    }
    vk_list_append(&self->executors, &added->link);
    wanted->running++;
    best->free_cores -= cores;
    best->free_memory_bytes -= wanted->memory_bytes;
    return true;
}

static void on_closed(uv_handle_t *timer)
{
    cluster *self = timer->data;
    vk_backend_host *host = self->host;
    vk_strings_free(&self->host_names);
    VK_VEC_FREE(&self->demands);
    free(self->workers);
    free(self);
    host->stopped(host);
}

static void take_turn(uv_timer_t *timer)
{
    cluster *self = timer->data;
    if (self->stopping) {
        if (!self->executors.count) uv_close((uv_handle_t *)timer, on_closed);
        return;
    }
    if (!self->accepted) {
        self->accepted = true;
        self->host->ready(self->host, self->app_id, NULL);
    }
    bool short_of_room = false;
    for (size_t i = 0; i < self->demands.count; i++) {
        while (!self->given_up && !self->stopping && add_executor(self, &self->demands.items[i]))
            continue;
        short_of_room |= (int64_t)self->demands.items[i].running < self->demands.items[i].count;
    }
    self->host->waiting(self->host,
                        short_of_room ? "no worker has the cores and memory for more" : NULL);
}

static void set_demand(vk_backend *backend, const vk_executor_demand *given)
{
    cluster *self = (cluster *)backend;
    demand *wanted = NULL;
    VK_EACH (each, &self->demands)
        if (each->profile == given->profile) wanted = each;
    if (!wanted) {
        VK_PUSH(&self->demands, (demand){given->profile});
        wanted = &VK_LAST(&self->demands);
    }
    for (worker *each = self->workers; each < self->workers + self->size.workers; each++) {
        each->excluded = false;
        for (size_t i = 0; i < given->excluded_host_count; i++)
            each->excluded |= strcmp(each->host, given->excluded_hosts[i]) == 0;
    }
    wanted->count = given->count;
    wanted->cores = given->cores;
    wanted->memory_bytes = fitting_memory(&self->size, self->host->conf, given->memory_bytes);
    uv_timer_start(&self->turn, take_turn, 0, 0);
}

static executor *find(cluster *self, const char *id)
{
    VK_LIST_EACH (each, &self->executors, executor, link)
        if (strcmp(each->id, id) == 0) return each;
    return NULL;
}

static void dismiss(executor *target)
{
    target->dismissed = true;
    vk_process_terminate(target->process, GRACE_MS);
}

static void kill_executor(vk_backend *backend, const char *id)
{
    executor *target = find((cluster *)backend, id);
    if (target) dismiss(target);
}

static void note_joined(vk_backend *backend, const char *id, const char *host)
{
    (void)host;
    cluster *self = (cluster *)backend;
    executor *joined = find(self, id);
    if (joined) joined->joined = true;
    self->failed_starts = 0;
}

static void stop(vk_backend *backend, bool succeeded)
{
    (void)succeeded;
    cluster *self = (cluster *)backend;
    self->stopping = true;
    VK_LIST_EACH (each, &self->executors, executor, link) dismiss(each);
    vk_listener_close(self->service_listener);
    vk_block_server_free(self->service);
    uv_timer_start(&self->turn, take_turn, 0, 0);
}

static void on_reader(void *user, vk_channel *channel)
{
    cluster *self = user;
    vk_block_server_serve(self->service, channel, self->host->scratch_folder);
}

static bool start_shuffle_service(cluster *self, vk_error *err)
{
    char *address = vk_format("%s/shuffle-service.sock", self->host->scratch_folder);
    self->service_listener = vk_listen(self->host->loop, address, NULL, on_reader, self, err);
    free(address);
    if (self->service_listener) self->service = vk_block_server_new(self->host->loop);
    return self->service != NULL;
}

static bool check_fit(const vk_backend_host *host, const vk_local_cluster_size *size, vk_error *err)
{
    const vk_conf *conf = host->conf;
    int64_t memory = fitting_memory(size, conf, vk_conf_int(conf, VK_SET_EXECUTOR_MEMORY));
    if (memory > size->memory_bytes)
        return vk_fail(err, VK_INVALID, "spark.executor.memory is %s, but a worker of %s has %s",
                       vk_show_size(memory).text, host->master,
                       vk_show_size(size->memory_bytes).text);
    if (vk_conf_int(conf, VK_SET_EXECUTOR_CORES) > VK_MIN(size->cores, core_limit(conf)))
        return vk_fail(err, VK_INVALID,
                       "spark.executor.cores is more than a worker of %s has, or more than "
                       "spark.cores.max",
                       host->master);
    return true;
}

static vk_backend *start(vk_backend_host *host, vk_error *err)
{
    static _Atomic unsigned applications;
    cluster *self = VK_NEW(cluster);
    self->backend = (vk_backend){
        .demand = set_demand, .kill = kill_executor, .stop = stop, .executor_joined = note_joined};
    self->host = host;
    if (!vk_local_cluster_parse(host->master, &self->size, err) ||
        !check_fit(host, &self->size, err) ||
        (vk_conf_bool(host->conf, VK_SET_SHUFFLE_SERVICE) && !start_shuffle_service(self, err))) {
        free(self);
        return NULL;
    }
    const char *given = vk_conf_text(host->conf, VK_SET_LOCAL_CLUSTER_HOSTS);
    vk_strings *names = &self->host_names;
    if (given) vk_split(given, ',', names);
    if (!names->count) VK_PUSH(names, vk_strdup("localhost"));
    self->workers = VK_NEW_ARRAY(worker, self->size.workers);
    for (uint32_t i = 0; i < self->size.workers; i++)
        self->workers[i] = (worker){names->items[i % names->count], false, self->size.cores,
                                    self->size.memory_bytes};
    snprintf(self->app_id, sizeof self->app_id, "app-%" PRId64 "-%04u", host->unique_ms,
             applications++);
    uv_timer_init(host->loop, &self->turn);
    self->turn.data = self;
    uv_timer_start(&self->turn, take_turn, 0, 0);
    return &self->backend;
}

const vk_manager vk_manager_local_cluster = {
    .master = PREFIX, .start = start, .same_machine = true};
