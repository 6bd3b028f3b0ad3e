/* Any bytes are a pool file or a clean error, and the scheduler can start with what they define. */
#include "sched/sched.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    vk_sched_config config = {.mode = VK_FAIR, .profile.task_cpus = 1};
    vk_strings warnings = {0};
    vk_error err;
    if (vk_sched_config_read_pools(&config, "pools.xml", (vk_bytes){data, size}, &warnings, &err)) {
        vk_sched *sched = vk_sched_new(&config, 0);
        vk_pool_info pool;
        for (size_t i = 0; vk_sched_pool(sched, i, &pool); i++)
            VK_ASSERT(pool.weight && *pool.name);
        vk_sched_free(sched);
    }
    vk_strings_free(&warnings);
    vk_sched_config_free(&config);
    return 0;
}
