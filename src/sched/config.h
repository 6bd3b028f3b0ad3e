/* The scheduler's settings, read once from a vk_conf. A config owns its vectors and strings.
 * Times are milliseconds; VK_NEVER is "unlimited" or "unset". */
#pragma once

#include "base/conf/conf.h"
#include "base/memory/vec.h"

#define VK_NEVER INT64_MAX

/* Nearest first (DLY-1). */
typedef enum vk_locality {
    VK_PROCESS_LOCAL,
    VK_NODE_LOCAL,
    VK_NO_PREF,
    VK_RACK_LOCAL,
    VK_ANY,
} vk_locality;

enum { VK_LOCALITY_COUNT = VK_ANY + 1 };

const char *vk_locality_name(vk_locality level); /* "PROCESS_LOCAL" and so on. */

typedef enum vk_pool_mode { VK_FIFO, VK_FAIR } vk_pool_mode;

typedef struct vk_pool_spec {
    char *name;
    vk_pool_mode mode;
    uint32_t min_share;
    uint32_t weight;
} vk_pool_spec;

enum { VK_PROFILE_RESOURCES_MAX = 8, VK_RESOURCE_NAME_MAX = 63 };

typedef struct vk_resource_need {
    char name[VK_RESOURCE_NAME_MAX + 1];
    uint32_t per_executor; /* Addresses. */
    double per_task;       /* Whole, or a fraction of one address; 0 for none. */
} vk_resource_need;

/* What executors have and tasks need (RES-2, RES-4). Plain data. */
typedef struct vk_profile {
    uint32_t id;    /* 0 is the default. Callers choose ids below VK_FIRST_MERGED_PROFILE. */
    bool task_only; /* It asks nothing of executors (RES-5). */
    uint32_t executor_cores;       /* 0 if unknown. */
    int64_t executor_memory_bytes; /* 0 for the default's. */
    uint32_t task_cpus;            /* 0 for the default's. */
    uint32_t resource_count;
    vk_resource_need resources[VK_PROFILE_RESOURCES_MAX];
} vk_profile;

enum { VK_FIRST_MERGED_PROFILE = 1 << 30 };

typedef struct vk_exclusion_config {
    bool in_stage, in_application;
    uint32_t task_attempts_per_executor, task_attempts_per_host;
    uint32_t stage_tasks_per_executor, stage_executors_per_host;
    uint32_t application_tasks_per_executor, application_executors_per_host;
    int64_t timeout_ms, unschedulable_timeout_ms;
    bool on_fetch_failure, kill_executors;
} vk_exclusion_config;

typedef struct vk_speculation_config {
    bool enabled, by_efficiency;
    int64_t interval_ms, min_runtime_ms, duration_threshold_ms;
    double quantile, multiplier, rate_multiplier, long_run_factor;
} vk_speculation_config;

typedef struct vk_allocation_config {
    bool enabled, track_shuffles;
    uint32_t min_executors, initial_executors, max_executors;
    double ratio;
    int64_t backlog_ms, sustained_backlog_ms, idle_ms, cached_idle_ms, shuffle_idle_ms;
} vk_allocation_config;

typedef struct vk_sched_config {
    bool local; /* One executor inside the driver: no heartbeats, speculation or allocation. */
    uint64_t seed;
    bool offers_in_order; /* By id rather than at random, for tests that spell out placements. */
    bool resolve_racks;   /* Set it to receive VK_ACTION_RESOLVE_RACK. */

    vk_pool_mode mode;
    bool has_pool_file;
    VK_VEC(vk_pool_spec) pools;
    vk_profile profile; /* The default one. */
    bool merge_profiles;

    int64_t revive_ms;
    int64_t locality_wait_ms[VK_LOCALITY_COUNT];
    bool legacy_locality_reset, reduce_locality;
    uint32_t queue_depth;   /* Tasks queued ahead for each slot, at most; 0 turns it off. */
    int64_t queue_ahead_ms; /* The most work that is queued behind a slot. */

    uint32_t max_task_failures, max_consecutive_stage_attempts, max_stage_attempts;
    uint32_t cancelled_groups;
    int64_t error_log_interval_ms;
    bool shuffle_service, fetch_failure_drops_host, output_checksums;
    int64_t max_message_bytes, max_result_bytes;

    int64_t barrier_check_ms, barrier_sync_ms;
    uint32_t barrier_max_checks;

    int64_t silence_ms, silence_check_ms, starvation_ms, ready_wait_ms;
    double ready_ratio;
    uint32_t expected_cores; /* For REG-4; 0 if unknown. */

    bool decommission, migrate_shuffles, ignore_decommission_fetch_failure;
    int64_t decommission_kill_ms;

    vk_exclusion_config exclusion;
    vk_speculation_config speculation;
    vk_allocation_config allocation;
} vk_sched_config;

/* What the master URL says. Zeroed is a cluster. */
typedef struct vk_sched_site {
    bool local;
    uint32_t local_failures; /* F of local[N,F]; 0 means 1 (TSK-10). */
    uint32_t executor_cores; /* If not 0, it overrides spark.executor.cores. */
    bool lacks_shuffle_service;
} vk_sched_site;

/* Fills `config` from a validated conf, and refuses settings that contradict each other.
 * After a failure there is nothing to free. */
bool vk_sched_config_read(vk_sched_config *config, const vk_conf *conf, vk_sched_site site,
                          vk_error *err);

/* Adds the pools of a fairscheduler.xml (FAIR-7). The caller finds and reads the file
 * (VK_SET_ALLOCATION_FILE); `path` is for messages. Values that were replaced by their defaults
 * are described in `warnings`. */
bool vk_sched_config_read_pools(vk_sched_config *config, const char *path, vk_bytes xml,
                                vk_strings *warnings, vk_error *err);

/* Whether tasks of `profile` could ever run (RES-1 to RES-3, RES-5). Any thread. */
bool vk_profile_check(const vk_sched_config *config, const vk_profile *profile, vk_error *err);

void vk_sched_config_free(vk_sched_config *config);
