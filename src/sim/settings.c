#include "sim/settings.h"

#include "base/io/file.h"
#include "base/text/text.h"
#include "base/text/xml.h"
#include "fs/fs.h"

#include <stdio.h>
#include <sys/stat.h>

#define KEY(name) (vk_settings[VK_SET_##name].key)

void vk_sim_warn(vk_strings *warnings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = vk_vformat(format, arguments);
    va_end(arguments);
    VK_EACH (known, warnings) {
        if (strcmp(*known, text) != 0) continue;
        free(text);
        return;
    }
    VK_PUSH(warnings, text);
}

static bool matters(const char *key)
{
    static const char *const families[] = {
        "spark.scheduler.",
        "spark.locality.",
        "spark.speculation",
        "spark.dynamicAllocation.",
        "spark.excludeOnFailure.",
        "spark.task.cpus",
        "spark.task.maxFailures",
        "spark.stage.max",
        "spark.shuffle.service.enabled",
        "spark.shuffle.reduceLocality.",
        "spark.executor.instances",
    };
    if (vk_starts_with(key, "spark.task.resource.") ||
        vk_starts_with(key, "spark.executor.resource."))
        return vk_ends_with(key, ".amount");
    for (size_t i = 0; i < VK_COUNT(families); i++)
        if (vk_starts_with(key, families[i])) return vk_setting_find(key);
    return false;
}

void vk_sim_check_changes(const vk_conf *changes, vk_strings *warnings)
{
    VK_STRMAP_EACH (entry, &changes->entries)
        if (!matters(entry->key) && !vk_fs_reads_setting(entry->key))
            vk_sim_warn(warnings,
                        "%s is not a scheduler setting: its effect is not simulated, and the "
                        "prediction ignores it",
                        entry->key);
}

static void set_number(vk_conf *conf, const char *key, int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%lld", (long long)value);
    vk_conf_set(conf, key, text);
}

/* A log without a version is older than 1.3, or a vendor's. */
static void set_old_defaults(const char *version, vk_conf *conf)
{
    char *rest;
    long major = strtol(version, &rest, 10), minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    if (major < 4) {
        vk_conf_set(conf, KEY(SPECULATION_QUANTILE), "0.75");
        vk_conf_set(conf, KEY(SPECULATION_MULTIPLIER), "1.5");
    }
    if (*version && (major < 3 || (major == 3 && minor < 1)))
        vk_conf_set(conf, KEY(LOCALITY_LEGACY_RESET), "true");
}

/* Spark ignores these in local mode, so they were off. */
static void undo_local_mode(const char *master, vk_conf *conf)
{
    if (!master || (strcmp(master, "local") != 0 && !vk_starts_with(master, "local["))) return;
    vk_conf_set(conf, KEY(SPECULATION), NULL);
    vk_conf_set(conf, KEY(DYNAMIC), NULL);
    vk_conf_set(conf, KEY(EXECUTOR_INSTANCES), NULL);
}

static void adopt(vk_conf *conf, const vk_pair *pair, vk_strings *warnings)
{
    const vk_setting *renamed = vk_setting_formerly(pair->key);
    const char *key = renamed ? renamed->key : pair->key;
    const vk_setting *setting = vk_setting_find(key);
    vk_setting_value value;
    vk_error err;
    if (matters(key) && (!setting || vk_setting_parse(setting, pair->value, &value, &err)))
        vk_conf_set(conf, key, pair->value);
    else if (matters(key))
        vk_sim_warn(warnings, "a recorded setting is left at its default: %s", err.message);
}

void vk_sim_recorded_settings(const vk_sim_workload *workload, vk_conf *conf, vk_strings *warnings)
{
    vk_pairs pairs = workload->store->environment[VK_SECTION_SPARK];
    if (!pairs.count)
        vk_sim_warn(warnings,
                    "the log has no settings, so the defaults stand in for them: set any that "
                    "differed");
    set_old_defaults(workload->store->version, conf);
    for (size_t i = 0; i < pairs.count; i++) adopt(conf, &pairs.items[i], warnings);
    undo_local_mode(vk_store_setting(workload->store, "spark.master"), conf);

    /* The recorded failures were within the limit, wherever that was set. */
    int64_t allowed = vk_conf_int(conf, VK_SET_TASK_MAX_FAILURES);
    VK_EACH (stage, &workload->stages)
        VK_EACH (task, &stage->tasks)
            allowed = VK_MAX(allowed, (int64_t)task->failures_ms.count + 1);
    set_number(conf, KEY(TASK_MAX_FAILURES), allowed);
}

static bool read_pool_file(vk_sched_config *config, const char *path, vk_strings *notes,
                           vk_error *err)
{
    if (vk_fs_local_path(path)) path = vk_fs_local_path(path);
    struct stat status; /* A log may name anything, and reading a pipe would never end. */
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return vk_fail(err, VK_INVALID, "%s is not a plain file", path);
    vk_buf xml = {0};
    bool read = vk_file_read(path, VK_XML_MAX_BYTES, &xml, err) &&
                vk_sched_config_read_pools(config, path, vk_buf_bytes(&xml), notes, err);
    vk_buf_free(&xml);
    return read;
}

static bool read_pools(vk_sched_config *config, const vk_conf *conf,
                       const vk_sim_question *question, vk_strings *warnings, vk_error *err)
{
    const char *path = vk_conf_text(conf, VK_SET_ALLOCATION_FILE);
    bool is_given = vk_conf_has(&question->conf, VK_SET_ALLOCATION_FILE), read = true;
    vk_strings notes = {0};
    if (question->pools) {
        read = vk_sched_config_read_pools(config, "the pool file", vk_bytes_of(question->pools),
                                          &notes, err);
    } else if (is_given) {
        read = question->may_read_files
                   ? read_pool_file(config, path, &notes, err) ||
                         vk_error_wrap(err, "%s", KEY(ALLOCATION_FILE))
                   : vk_fail(err, VK_DENIED, "%s cannot be set here: paste the file's content",
                             KEY(ALLOCATION_FILE));
    } else if (path && config->mode == VK_FAIR &&
               !(question->may_read_files && read_pool_file(config, path, &notes, err))) {
        vk_sim_warn(warnings,
                    "the recorded pool file %s is not at hand, so every pool has weight 1 and no "
                    "minimum share: times of concurrent jobs may be off",
                    path);
    }
    if ((question->pools || is_given) && config->mode != VK_FAIR)
        vk_sim_warn(warnings, "the pool file has no effect unless %s is FAIR", KEY(SCHEDULER_MODE));
    VK_EACH (note, &notes) vk_sim_warn(warnings, "%s", *note);
    vk_strings_free(&notes);
    return read;
}

/* Recorded minimums give way to a maximum that the user lowered. */
static void respect_maximum(vk_conf *conf, const vk_conf *changes)
{
    static const vk_setting_id floors[] = {VK_SET_DYNAMIC_MIN, VK_SET_DYNAMIC_INITIAL,
                                           VK_SET_EXECUTOR_INSTANCES};
    if (!vk_conf_has(conf, VK_SET_DYNAMIC_MAX)) return;
    int64_t most = vk_conf_int(conf, VK_SET_DYNAMIC_MAX);
    for (size_t i = 0; i < VK_COUNT(floors); i++)
        if (!vk_conf_has(changes, floors[i]) && vk_conf_int(conf, floors[i]) > most)
            set_number(conf, vk_settings[floors[i]].key, most);
}

static bool merge(vk_conf *conf, const vk_sim_question *question, uint32_t *executors,
                  vk_error *err)
{
    const vk_conf *changes = &question->conf;
    if (question->fixes_size) vk_conf_set(conf, KEY(DYNAMIC), NULL);
    vk_conf_merge(conf, changes);
    if (*executors && vk_conf_bool(conf, VK_SET_DYNAMIC))
        set_number(conf, KEY(DYNAMIC_MAX), *executors);
    respect_maximum(conf, changes);

    if (*executors || vk_conf_bool(conf, VK_SET_DYNAMIC) ||
        !vk_conf_has(changes, VK_SET_EXECUTOR_INSTANCES))
        return true;
    int64_t instances = vk_conf_int(changes, VK_SET_EXECUTOR_INSTANCES);
    *executors = (uint32_t)instances;
    return (instances >= 1 && instances <= VK_SIM_MAX_EXECUTORS) ||
           vk_fail(err, VK_INVALID, "%s must be from 1 to %d", KEY(EXECUTOR_INSTANCES),
                   VK_SIM_MAX_EXECUTORS);
}

static void choose_supply(vk_sim_setup *setup, const vk_sim_workload *workload, bool was_dynamic,
                          uint32_t executors)
{
    const vk_allocation_config *allocation = &setup->config.allocation;
    setup->arrive_as_recorded = !was_dynamic;
    if (allocation->enabled) {
        uint32_t present = 0;
        VK_EACH (executor, &workload->executors) present += executor->arrival_ms == 0;
        setup->supply = VK_SIM_ON_DEMAND;
        setup->executors = VK_MIN(was_dynamic ? present : allocation->initial_executors,
                                  VK_MIN(allocation->max_executors, VK_SIM_MAX_EXECUTORS));
    } else {
        setup->executors = executors ? executors : workload->peak_executors;
        bool is_same = !was_dynamic && setup->executors == workload->peak_executors;
        setup->supply = is_same ? VK_SIM_AS_RECORDED : VK_SIM_FIXED;
    }
}

static bool read_config(vk_sched_config *config, const vk_conf *conf, uint32_t cores, vk_error *err)
{
    int64_t cpus = vk_conf_int(conf, VK_SET_TASK_CPUS);
    if (cpus > cores)
        return vk_fail(err, VK_INVALID, "%s is %lld, but an executor has only %u core%s",
                       KEY(TASK_CPUS), (long long)cpus, cores, cores == 1 ? "" : "s");
    if (vk_conf_bool(conf, VK_SET_DYNAMIC) && vk_conf_has(conf, VK_SET_DYNAMIC_MAX) &&
        vk_conf_int(conf, VK_SET_DYNAMIC_MAX) < 1)
        return vk_fail(err, VK_INVALID, "%s must be at least 1", KEY(DYNAMIC_MAX));
    if (!vk_sched_config_read(config, conf, (vk_sched_site){.executor_cores = cores}, err))
        return false;
    config->queue_depth = 0;
    config->silence_ms = VK_NEVER;
    return true;
}

bool vk_sim_setup_make(vk_sim_setup *setup, const vk_sim_workload *workload,
                       const vk_conf *recorded, const vk_sim_question *question, uint32_t executors,
                       vk_strings *warnings, vk_error *err)
{
    *setup = (vk_sim_setup){.executor_cores = question->executor_cores,
                            .loss_at_ms =
                                question->loses_executor ? question->loss_at_ms : VK_SIM_NEVER};
    if (!executors) executors = question->executors;
    uint32_t cores = question->executor_cores ? question->executor_cores : workload->executor_cores;
    vk_conf conf = {0};
    vk_conf_merge(&conf, recorded);
    bool made =
        merge(&conf, question, &executors, err) && read_config(&setup->config, &conf, cores, err);
    if (made && !read_pools(&setup->config, &conf, question, warnings, err)) {
        vk_sched_config_free(&setup->config);
        made = false;
    }
    vk_conf_free(&conf);
    if (!made) return false;

    choose_supply(setup, workload, vk_conf_bool(recorded, VK_SET_DYNAMIC), executors);
    /* Without dynamic allocation a shuffle service matters only to executors that leave. The one
     * that the user takes away takes its outputs along; recorded ones did so only if the log shows
     * it. */
    if (!setup->config.allocation.enabled && (question->loses_executor || !workload->lost_work))
        setup->config.shuffle_service = !question->loses_executor;
    return true;
}
