/* What `vonk master` and `vonk worker` share in reading their options. */
#pragma once

#include "cli/command.h"
#include "net/address.h"

/* The option's value, else that of Spark's environment variable, else NULL. */
const char *vk_option_or_variable(const vk_args *args, const char *option, const char *variable);
/* Leaves `*value` alone if neither is given. */
bool vk_option_or_variable_int(const vk_args *args, const char *option, const char *variable,
                               int64_t min, int64_t max, int64_t *value, vk_error *err);
/* The same for --host. */
bool vk_option_or_variable_host(const vk_args *args, const char *variable, vk_endpoint *value,
                                vk_error *err);

/* Resolves the settings and turns the log on. `opts_variable` holds words such as -Dkey=value,
 * and `ui_port_variable` a port; both rank below everything else. */
bool vk_daemon_conf(const vk_args *args, const char *opts_variable, const char *ui_port_variable,
                    vk_setting_id ui_port, vk_conf *conf, vk_error *err);
