#include "sched/config.h"

#include "base/text/text.h"

#include <math.h>

enum { SILENCE_CHECK_MS = 60000 };

static int64_t number_or(const vk_conf *conf, vk_setting_id id, int64_t fallback)
{
    return vk_conf_has(conf, id) ? vk_conf_int(conf, id) : fallback;
}

static uint32_t count_or(const vk_conf *conf, vk_setting_id id, uint32_t fallback)
{
    int64_t count = number_or(conf, id, fallback);
    return (uint32_t)VK_MIN(count, INT32_MAX);
}

static uint32_t count_of(const vk_conf *conf, vk_setting_id id)
{
    int64_t count = vk_conf_int(conf, id);
    return (uint32_t)VK_MIN(count, INT32_MAX);
}

static bool flag_or(const vk_conf *conf, vk_setting_id id, bool fallback)
{
    return vk_conf_has(conf, id) ? vk_conf_bool(conf, id) : fallback;
}

static const char *key_of(vk_setting_id id)
{
    return vk_settings[id].key;
}

static vk_exclusion_config read_exclusion(const vk_conf *conf)
{
    bool enabled = vk_conf_bool(conf, VK_SET_EXCLUDE);
    return (vk_exclusion_config){
        .in_stage = flag_or(conf, VK_SET_EXCLUDE_IN_STAGE, enabled),
        .in_application = flag_or(conf, VK_SET_EXCLUDE_IN_APPLICATION, enabled),
        .task_attempts_per_executor = count_of(conf, VK_SET_EXCLUDE_TASK_PER_EXECUTOR),
        .task_attempts_per_host = count_of(conf, VK_SET_EXCLUDE_TASK_PER_NODE),
        .stage_tasks_per_executor = count_of(conf, VK_SET_EXCLUDE_STAGE_PER_EXECUTOR),
        .stage_executors_per_host = count_of(conf, VK_SET_EXCLUDE_STAGE_PER_NODE),
        .application_tasks_per_executor = count_of(conf, VK_SET_EXCLUDE_APPLICATION_PER_EXECUTOR),
        .application_executors_per_host = count_of(conf, VK_SET_EXCLUDE_APPLICATION_PER_NODE),
        .timeout_ms = vk_conf_int(conf, VK_SET_EXCLUDE_TIMEOUT),
        .unschedulable_timeout_ms = vk_conf_int(conf, VK_SET_UNSCHEDULABLE_TIMEOUT),
        .on_fetch_failure = vk_conf_bool(conf, VK_SET_EXCLUDE_ON_FETCH_FAILURE),
        .kill_executors = vk_conf_bool(conf, VK_SET_EXCLUDE_KILLS),
    };
}

static vk_speculation_config read_speculation(const vk_conf *conf, bool local)
{
    return (vk_speculation_config){
        .enabled = !local && vk_conf_bool(conf, VK_SET_SPECULATION),
        .by_efficiency = vk_conf_bool(conf, VK_SET_SPECULATION_EFFICIENCY),
        .interval_ms = vk_conf_int(conf, VK_SET_SPECULATION_INTERVAL),
        .min_runtime_ms = vk_conf_int(conf, VK_SET_SPECULATION_MIN_RUNTIME),
        .duration_threshold_ms = number_or(conf, VK_SET_SPECULATION_DURATION, VK_NEVER),
        .quantile = vk_conf_real(conf, VK_SET_SPECULATION_QUANTILE),
        .multiplier = vk_conf_real(conf, VK_SET_SPECULATION_MULTIPLIER),
        .rate_multiplier = vk_conf_real(conf, VK_SET_SPECULATION_RATE),
        .long_run_factor = vk_conf_real(conf, VK_SET_SPECULATION_LONG_RUN),
    };
}

static vk_allocation_config read_allocation(const vk_conf *conf, bool local)
{
    uint32_t fewest = count_of(conf, VK_SET_DYNAMIC_MIN);
    uint32_t initial = count_of(conf, VK_SET_DYNAMIC_INITIAL);
    uint32_t instances = count_of(conf, VK_SET_EXECUTOR_INSTANCES);
    int64_t backlog_ms = vk_conf_int(conf, VK_SET_DYNAMIC_BACKLOG);
    return (vk_allocation_config){
        .enabled = !local && vk_conf_bool(conf, VK_SET_DYNAMIC),
        .track_shuffles = vk_conf_bool(conf, VK_SET_DYNAMIC_TRACK_SHUFFLES),
        .min_executors = fewest,
        .initial_executors = VK_MAX(fewest, VK_MAX(initial, instances)),
        .max_executors = count_or(conf, VK_SET_DYNAMIC_MAX, INT32_MAX),
        .ratio = vk_conf_real(conf, VK_SET_DYNAMIC_RATIO),
        .backlog_ms = backlog_ms,
        .sustained_backlog_ms = number_or(conf, VK_SET_DYNAMIC_SUSTAINED_BACKLOG, backlog_ms),
        .idle_ms = vk_conf_int(conf, VK_SET_DYNAMIC_IDLE),
        .cached_idle_ms = number_or(conf, VK_SET_DYNAMIC_CACHED_IDLE, VK_NEVER),
        .shuffle_idle_ms = number_or(conf, VK_SET_DYNAMIC_SHUFFLE_IDLE, VK_NEVER),
    };
}

/* The NAME of a key "PREFIX.NAME.amount"; empty if it is another key. */
static vk_bytes resource_in(const char *key, const char *prefix)
{
    size_t skipped = strlen(prefix) + strlen(".amount");
    if (!vk_starts_with(key, prefix) || !vk_ends_with(key, ".amount") || strlen(key) <= skipped)
        return (vk_bytes){0};
    return (vk_bytes){(const uint8_t *)key + strlen(prefix), strlen(key) - skipped};
}

static bool read_amount(vk_profile *profile, const char *key, const char *value, vk_error *err)
{
    vk_bytes name = resource_in(key, "spark.task.resource.");
    bool of_task = name.size > 0;
    if (!of_task) name = resource_in(key, "spark.executor.resource.");
    if (!name.size) return true;

    double amount;
    if (!vk_parse_real(value, &amount) || !(amount >= 0 && amount <= INT32_MAX) ||
        (!of_task && amount != floor(amount)))
        return vk_fail(err, VK_INVALID, "%s is \"%s\", and must be a %snumber of 0 or more", key,
                       value, of_task ? "" : "whole ");
    uint32_t at = 0;
    while (at < profile->resource_count &&
           !vk_bytes_equal(name, vk_bytes_of(profile->resources[at].name)))
        at++;
    if (at == VK_PROFILE_RESOURCES_MAX || name.size > VK_RESOURCE_NAME_MAX)
        return vk_fail(err, VK_LIMIT, "%s: there may be %d kinds of resource, named in %d bytes",
                       key, VK_PROFILE_RESOURCES_MAX, VK_RESOURCE_NAME_MAX);
    vk_resource_need *need = &profile->resources[at];
    profile->resource_count += at == profile->resource_count;
    memcpy(need->name, name.data, name.size);
    if (of_task)
        need->per_task = amount;
    else
        need->per_executor = (uint32_t)amount;
    return true;
}

static bool read_profile(vk_profile *profile, const vk_conf *conf, vk_sched_site site,
                         vk_error *err)
{
    profile->task_cpus = count_of(conf, VK_SET_TASK_CPUS);
    profile->executor_cores = site.executor_cores;
    if (!site.executor_cores && !site.local)
        profile->executor_cores = count_of(conf, VK_SET_EXECUTOR_CORES);
    profile->executor_memory_bytes = vk_conf_int(conf, VK_SET_EXECUTOR_MEMORY);
    VK_STRMAP_EACH (entry, &conf->entries)
        if (!read_amount(profile, entry->key, entry->value, err)) return false;
    return true;
}

static void read_placement(vk_sched_config *config, const vk_conf *conf)
{
    int64_t wait_ms = vk_conf_int(conf, VK_SET_LOCALITY_WAIT);
    int64_t *waits_ms = config->locality_wait_ms;
    waits_ms[VK_PROCESS_LOCAL] = number_or(conf, VK_SET_LOCALITY_WAIT_PROCESS, wait_ms);
    waits_ms[VK_NODE_LOCAL] = number_or(conf, VK_SET_LOCALITY_WAIT_NODE, wait_ms);
    waits_ms[VK_RACK_LOCAL] = number_or(conf, VK_SET_LOCALITY_WAIT_RACK, wait_ms);
    config->legacy_locality_reset = vk_conf_bool(conf, VK_SET_LOCALITY_LEGACY_RESET);
    config->reduce_locality = vk_conf_bool(conf, VK_SET_REDUCE_LOCALITY);
    config->mode = (vk_pool_mode)vk_conf_int(conf, VK_SET_SCHEDULER_MODE);
    config->merge_profiles = vk_conf_bool(conf, VK_SET_MERGE_PROFILES);
    config->revive_ms = vk_conf_int(conf, VK_SET_REVIVE_INTERVAL);
    config->queue_depth = count_of(conf, VK_SET_QUEUE_DEPTH);
    config->queue_ahead_ms = count_of(conf, VK_SET_QUEUE_AHEAD);
    config->barrier_check_ms = vk_conf_int(conf, VK_SET_BARRIER_CHECK_INTERVAL);
    config->barrier_max_checks = count_of(conf, VK_SET_BARRIER_MAX_CHECKS);
    config->barrier_sync_ms = vk_conf_int(conf, VK_SET_BARRIER_SYNC_TIMEOUT);
}

static void read_failures(vk_sched_config *config, const vk_conf *conf, vk_sched_site site)
{
    config->max_task_failures =
        site.local ? VK_MAX(site.local_failures, 1) : count_of(conf, VK_SET_TASK_MAX_FAILURES);
    config->max_consecutive_stage_attempts = count_of(conf, VK_SET_STAGE_MAX_CONSECUTIVE);
    config->max_stage_attempts = count_or(conf, VK_SET_STAGE_MAX_ATTEMPTS, INT32_MAX);
    config->cancelled_groups = count_of(conf, VK_SET_CANCELLED_GROUPS);
    config->error_log_interval_ms = vk_conf_int(conf, VK_SET_ERROR_LOG_INTERVAL);
    bool wants_service = !site.local && vk_conf_bool(conf, VK_SET_SHUFFLE_SERVICE);
    config->shuffle_service = wants_service && !site.lacks_shuffle_service;
    config->allocation.track_shuffles |= wants_service && site.lacks_shuffle_service;
    config->fetch_failure_drops_host = vk_conf_bool(conf, VK_SET_FETCH_FAILURE_DROPS_HOST);
    config->output_checksums = vk_conf_bool(conf, VK_SET_OUTPUT_CHECKSUMS);
    config->max_message_bytes = site.local ? INT64_MAX : vk_conf_int(conf, VK_SET_MAX_MESSAGE_SIZE);
    config->max_result_bytes = vk_conf_int(conf, VK_SET_MAX_RESULT_SIZE);
}

static void read_cluster(vk_sched_config *config, const vk_conf *conf)
{
    config->silence_ms = vk_conf_int(conf, VK_SET_NETWORK_TIMEOUT);
    config->silence_check_ms = number_or(conf, VK_SET_NETWORK_TIMEOUT_INTERVAL,
                                         VK_MIN(SILENCE_CHECK_MS, config->silence_ms / 2 + 1));
    config->starvation_ms = vk_conf_int(conf, VK_SET_STARVATION_TIMEOUT);
    config->ready_wait_ms = vk_conf_int(conf, VK_SET_READY_WAIT);
    config->ready_ratio = vk_conf_real(conf, VK_SET_READY_RATIO);
    uint64_t cores =
        (uint64_t)config->allocation.initial_executors * VK_MAX(config->profile.executor_cores, 1);
    config->expected_cores = count_or(conf, VK_SET_CORES_MAX, (uint32_t)VK_MIN(cores, INT32_MAX));
    config->decommission = vk_conf_bool(conf, VK_SET_DECOMMISSION);
    config->migrate_shuffles =
        config->decommission && vk_conf_bool(conf, VK_SET_DECOMMISSION_STORAGE);
    config->decommission_kill_ms = number_or(conf, VK_SET_DECOMMISSION_KILL_INTERVAL, VK_NEVER);
    config->ignore_decommission_fetch_failure =
        vk_conf_bool(conf, VK_SET_IGNORE_DECOMMISSION_FETCH);
}

/* DYN-1 */
static bool check_allocation(const vk_sched_config *config, vk_error *err)
{
    const vk_allocation_config *allocation = &config->allocation;
    if (!allocation->enabled) return true;
    if (allocation->min_executors > allocation->max_executors)
        return vk_fail(err, VK_INVALID, "%s (%u) is more than %s (%u)", key_of(VK_SET_DYNAMIC_MIN),
                       allocation->min_executors, key_of(VK_SET_DYNAMIC_MAX),
                       allocation->max_executors);
    if (allocation->initial_executors > allocation->max_executors)
        return vk_fail(err, VK_INVALID, "%s or %s (%u) is more than %s (%u)",
                       key_of(VK_SET_DYNAMIC_INITIAL), key_of(VK_SET_EXECUTOR_INSTANCES),
                       allocation->initial_executors, key_of(VK_SET_DYNAMIC_MAX),
                       allocation->max_executors);
    if (allocation->ratio <= 0)
        return vk_fail(err, VK_INVALID, "%s must be more than 0", key_of(VK_SET_DYNAMIC_RATIO));
    if (!config->shuffle_service && !allocation->track_shuffles && !config->migrate_shuffles)
        return vk_fail(err, VK_INVALID, "%s would lose map outputs: turn on %s, %s, or %s with %s",
                       key_of(VK_SET_DYNAMIC), key_of(VK_SET_DYNAMIC_TRACK_SHUFFLES),
                       key_of(VK_SET_SHUFFLE_SERVICE), key_of(VK_SET_DECOMMISSION),
                       key_of(VK_SET_DECOMMISSION_STORAGE));
    return true;
}

static bool check_timeouts(const vk_sched_config *config, const vk_conf *conf, vk_error *err)
{
    int64_t heartbeat_ms = vk_conf_int(conf, VK_SET_HEARTBEAT_INTERVAL);
    if (heartbeat_ms >= config->silence_ms)
        return vk_fail(err, VK_INVALID, "%s (%s) must be shorter than %s (%s)",
                       key_of(VK_SET_HEARTBEAT_INTERVAL), vk_show_time(heartbeat_ms).text,
                       key_of(VK_SET_NETWORK_TIMEOUT), vk_show_time(config->silence_ms).text);
    if (config->silence_check_ms > config->silence_ms)
        return vk_fail(err, VK_INVALID, "%s (%s) must not be longer than %s (%s)",
                       key_of(VK_SET_NETWORK_TIMEOUT_INTERVAL),
                       vk_show_time(config->silence_check_ms).text, key_of(VK_SET_NETWORK_TIMEOUT),
                       vk_show_time(config->silence_ms).text);
    return true;
}

/* EXC-1. Like Spark, this goes by the setting even in local mode. */
static bool check_exclusion(const vk_exclusion_config *exclusion, const vk_conf *conf,
                            vk_error *err)
{
    uint32_t failures = count_of(conf, VK_SET_TASK_MAX_FAILURES);
    if ((exclusion->in_stage || exclusion->in_application) &&
        exclusion->task_attempts_per_host >= failures)
        return vk_fail(err, VK_INVALID,
                       "%s (%u) must be less than %s (%u), or one bad host can fail a job",
                       key_of(VK_SET_EXCLUDE_TASK_PER_NODE), exclusion->task_attempts_per_host,
                       key_of(VK_SET_TASK_MAX_FAILURES), failures);
    return true;
}

static bool check_core_limit(const vk_sched_config *config, const vk_conf *conf, vk_error *err)
{
    uint32_t limit = count_or(conf, VK_SET_CORES_MAX, INT32_MAX);
    bool by_executor = config->profile.executor_cores > 0;
    uint32_t needed = by_executor ? config->profile.executor_cores : config->profile.task_cpus;
    if (config->local || limit >= needed) return true;
    return vk_fail(err, VK_INVALID, "%s (%u) is less than %s (%u), so nothing could run",
                   key_of(VK_SET_CORES_MAX), limit,
                   key_of(by_executor ? VK_SET_EXECUTOR_CORES : VK_SET_TASK_CPUS), needed);
}

bool vk_sched_config_read(vk_sched_config *config, const vk_conf *conf, vk_sched_site site,
                          vk_error *err)
{
    *config = (vk_sched_config){
        .local = site.local,
        .exclusion = read_exclusion(conf),
        .speculation = read_speculation(conf, site.local),
        .allocation = read_allocation(conf, site.local),
    };
    if (!read_profile(&config->profile, conf, site, err)) return false;
    read_placement(config, conf);
    read_failures(config, conf, site);
    read_cluster(config, conf);
    return vk_profile_check(config, &config->profile, err) && check_allocation(config, err) &&
           check_timeouts(config, conf, err) && check_exclusion(&config->exclusion, conf, err) &&
           check_core_limit(config, conf, err);
}

void vk_sched_config_free(vk_sched_config *config)
{
    VK_EACH (pool, &config->pools) free(pool->name);
    VK_VEC_FREE(&config->pools);
}
