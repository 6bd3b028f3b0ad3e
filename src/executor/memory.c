#include "executor/memory.h"

#include "base/conf/overhead.h"
#include "base/text/text.h"

enum {
    SMALLEST_BUDGET = 16 << 20,
    RUNNER_OVERHEAD = 64 << 20, /* What a runner needs beyond its operators' budget. */
    RUNNERS_PERCENT = 90,       /* Of a machine's memory; the system needs the rest. */
    OPERATORS_PERCENT = 50,     /* Of the runners' memory; the program needs the rest. */
};

static int64_t percent_of(int64_t bytes, int percent)
{
    return bytes / 100 * percent;
}

/* These kill a container that outgrows its booking, even where no control group shows it. */
static bool manager_enforces_booking(const vk_conf *conf)
{
    const char *master = vk_conf_text(conf, VK_SET_MASTER);
    return vk_starts_with(master, "yarn") || vk_starts_with(master, "k8s:") ||
           vk_starts_with(master, "mesos:");
}

/* Both set the runners' limit, and give what the operators of all slots may hold together. */

static int64_t plan_local(const vk_conf *conf, const vk_memory_site *site, vk_memory_plan *plan)
{
    plan->runners_bytes = vk_conf_int(conf, VK_SET_EXECUTOR_PYTHON_MEMORY);
    plan->remedy = "raise spark.executor.pyspark.memory";
    int64_t room = plan->runners_bytes ? plan->runners_bytes : INT64_MAX;
    return percent_of(VK_MIN(room, site->usable_bytes), OPERATORS_PERCENT);
}

static int64_t plan_remote(const vk_conf *conf, const vk_memory_site *site, int64_t slots,
                           vk_memory_plan *plan)
{
    int64_t booked = vk_executor_total_mib(conf, site->given_bytes, site->cores) * VK_MIB;
    plan->runners_bytes = booked;
    plan->remedy = "raise spark.executor.memory or spark.executor.memoryOverhead";
    if (manager_enforces_booking(conf) || vk_executor_overhead_is_set(conf))
        return plan->cache_bytes;

    int64_t machine = percent_of(site->usable_bytes, RUNNERS_PERCENT);
    int64_t by_slots = VK_MIN(site->given_bytes + slots * RUNNER_OVERHEAD, machine);
    plan->runners_bytes = VK_MAX(booked, by_slots);
    if (site->profile || vk_conf_has(conf, VK_SET_EXECUTOR_MEMORY)) return plan->cache_bytes;

    int64_t share = machine / site->usable_cores * VK_MIN(site->cores, site->usable_cores);
    if (share <= plan->runners_bytes) return plan->cache_bytes;
    plan->runners_bytes = share;
    plan->remedy = "that is its cores' share of the machine, so run fewer tasks at once with "
                   "spark.task.cpus, or set a higher spark.executor.memory";
    return VK_MAX(plan->cache_bytes, percent_of(share, OPERATORS_PERCENT));
}

vk_memory_plan vk_plan_memory(const vk_conf *conf, const vk_memory_site *site)
{
    double fraction = vk_conf_real(conf, VK_SET_MEMORY_FRACTION);
    int64_t slots = VK_MAX(site->cores / vk_conf_int(conf, VK_SET_TASK_CPUS), 1);
    vk_memory_plan plan = {
        .cache_bytes = (int64_t)((double)VK_MIN(site->given_bytes, site->usable_bytes) * fraction),
        .task_bytes = vk_conf_int(conf, VK_SET_TASK_MEMORY)};
    int64_t operators =
        site->local ? plan_local(conf, site, &plan) : plan_remote(conf, site, slots, &plan);
    if (!vk_conf_has(conf, VK_SET_TASK_MEMORY))
        plan.task_bytes = VK_MIN(plan.task_bytes, VK_MAX(operators / slots, SMALLEST_BUDGET));
    return plan;
}
