/* The memory that a process may use on top of what it is given. A cluster manager books the sum,
 * and an executor holds its runners to it. Any thread. */
#pragma once

#include "base/conf/conf.h"

bool vk_executor_overhead_is_set(const vk_conf *conf);

/* Both give the sum in MiB. An executor's includes spark.executor.pyspark.memory. Where it is
 * booked as a container or a job, and no setting sizes it, it grows with the slots. */
int64_t vk_executor_total_mib(const vk_conf *conf, int64_t given_bytes, uint32_t cores);
int64_t vk_driver_total_mib(const vk_conf *conf);
