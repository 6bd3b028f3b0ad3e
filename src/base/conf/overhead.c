#include "base/conf/overhead.h"

#include "base/text/glob.h"
#include "base/text/text.h"

/* Spark's defaults suit a few slots. Each slot is a process here, with its own broadcasts. */
enum { DEFAULT_SLOT_MIB = 256 };

typedef struct overhead_keys {
    vk_setting_id amount, factor, least;
} overhead_keys;

static int64_t with_overhead(const vk_conf *conf, int64_t bytes, overhead_keys keys)
{
    int64_t mib = (bytes + VK_MIB - 1) / VK_MIB;
    if (vk_conf_has(conf, keys.amount)) return mib + vk_conf_int(conf, keys.amount) / VK_MIB;
    bool in_pod = vk_starts_with(vk_conf_text(conf, VK_SET_MASTER), "k8s://");
    if (in_pod && !vk_conf_has(conf, keys.factor)) keys.factor = VK_SET_K8S_OVERHEAD_FACTOR;
    return mib + VK_MAX((int64_t)((double)mib * vk_conf_real(conf, keys.factor)),
                        vk_conf_int(conf, keys.least) / VK_MIB);
}

bool vk_executor_overhead_is_set(const vk_conf *conf)
{
    return vk_conf_has(conf, VK_SET_EXECUTOR_OVERHEAD) ||
           vk_conf_has(conf, VK_SET_EXECUTOR_OVERHEAD_FACTOR) ||
           vk_conf_has(conf, VK_SET_EXECUTOR_LEAST_OVERHEAD) ||
           vk_conf_has(conf, VK_SET_EXECUTOR_PYTHON_MEMORY);
}

/* A resource profile may give an amount without any setting. */
static bool is_booked_by_default(const vk_conf *conf, int64_t given_bytes)
{
    return vk_glob_matches("{k8s:*,mesos:*,slurm,yarn*}", vk_conf_text(conf, VK_SET_MASTER)) &&
           !vk_conf_has(conf, VK_SET_EXECUTOR_MEMORY) && !vk_executor_overhead_is_set(conf) &&
           !vk_conf_has(conf, VK_SET_K8S_OVERHEAD_FACTOR) &&
           given_bytes == vk_conf_int(conf, VK_SET_EXECUTOR_MEMORY);
}

int64_t vk_executor_total_mib(const vk_conf *conf, int64_t given_bytes, uint32_t cores)
{
    overhead_keys keys = {VK_SET_EXECUTOR_OVERHEAD, VK_SET_EXECUTOR_OVERHEAD_FACTOR,
                          VK_SET_EXECUTOR_LEAST_OVERHEAD};
    int64_t mib = with_overhead(conf, given_bytes, keys) +
                  vk_conf_int(conf, VK_SET_EXECUTOR_PYTHON_MEMORY) / VK_MIB;
    int64_t slots = cores / vk_conf_int(conf, VK_SET_TASK_CPUS);
    return is_booked_by_default(conf, given_bytes) ? VK_MAX(mib, slots * DEFAULT_SLOT_MIB) : mib;
}

int64_t vk_driver_total_mib(const vk_conf *conf)
{
    overhead_keys keys = {VK_SET_DRIVER_OVERHEAD, VK_SET_DRIVER_OVERHEAD_FACTOR,
                          VK_SET_DRIVER_LEAST_OVERHEAD};
    return with_overhead(conf, vk_conf_int(conf, VK_SET_DRIVER_MEMORY), keys);
}
