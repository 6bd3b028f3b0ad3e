/* Looking after a driver in cluster mode. Spark: DriverRunner.
 *
 * A standalone worker is its drivers' parent, and follows the rule below from its loop. Elsewhere a
 * manager ends every process of a pod or job as soon as the first one has ended, so a driver's exit
 * hooks would have no time to give its executors back. There a supervisor is that first process. */
#pragma once

#include "base/backoff.h"
#include "base/conf/conf.h"

/* The rule of spark.driver.supervise (DRV-4): how long to wait before starting a failed driver
 * again, or -1 if it is not to be. `restarts` is zeroed at first, and kept between its runs. */
int64_t vk_restart_delay_ms(const vk_conf *conf, vk_backoff *restarts, int64_t ran_ms);

/* Call it while the process has one thread. It returns in each new driver's process, or with an
 * error. The supervisor exits with the last driver's status, as a shell would give it. */
bool vk_supervise_driver(const vk_conf *conf, vk_error *err);
