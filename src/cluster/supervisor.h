/* The parent of a driver in cluster mode, where the manager does not look after one.
 *
 * A manager ends every process of a pod or job as soon as the first one has ended, so a driver's
 * exit hooks would have no time to give its executors back. The supervisor is that first process,
 * and waits for them. Under spark.driver.supervise it also starts a failed driver again. */
#pragma once

#include "base/conf/conf.h"

/* Call it while the process has one thread. It returns in each new driver's process, or with an
 * error. The supervisor exits with the last driver's status, as a shell would give it. */
bool vk_supervise_driver(const vk_conf *conf, vk_error *err);
