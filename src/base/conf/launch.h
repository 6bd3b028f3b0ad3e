/* How a driver, in any language, learns the settings that it was started with. Any thread.
 *
 * `vonk submit` resolves the settings, writes them to an anonymous file that the program inherits,
 * names that file in VONK_SUBMITTED, and replaces itself with the program. So no setting is in a
 * command line or an environment, and nothing is left to clean up. */
#pragma once

#include "base/conf/options.h"

#define VK_ENV_SUBMITTED "VONK_SUBMITTED"

/* Adds a driver's starting settings to `conf`, validated: those from `vonk submit`, or else those
 * of PYSPARK_SUBMIT_ARGS, spark-defaults.conf and the environment. May be called again. */
bool vk_launch_conf(vk_conf *conf, vk_error *err);

/* spark-submit's options, ending in {0}. */
extern const vk_option vk_submit_options[];

/* The submitter's side: makes `conf` what vk_launch_conf gives after this process's next exec. */
bool vk_launch_hand_over(const vk_conf *conf, vk_error *err);
