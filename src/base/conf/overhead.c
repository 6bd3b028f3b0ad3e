#include "base/conf/overhead.h"

#include "base/text/text.h"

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

int64_t vk_executor_total_mib(const vk_conf *conf, int64_t given_bytes)
{
    overhead_keys keys = {VK_SET_EXECUTOR_OVERHEAD, VK_SET_EXECUTOR_OVERHEAD_FACTOR,
                          VK_SET_EXECUTOR_LEAST_OVERHEAD};
    return with_overhead(conf, given_bytes, keys) +
           vk_conf_int(conf, VK_SET_EXECUTOR_PYTHON_MEMORY) / VK_MIB;
}

int64_t vk_driver_total_mib(const vk_conf *conf)
{
    overhead_keys keys = {VK_SET_DRIVER_OVERHEAD, VK_SET_DRIVER_OVERHEAD_FACTOR,
                          VK_SET_DRIVER_LEAST_OVERHEAD};
    return with_overhead(conf, vk_conf_int(conf, VK_SET_DRIVER_MEMORY), keys);
}
