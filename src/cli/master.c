/* `vonk master`: the master of a standalone cluster. */
#include "cli/daemon_options.h"

#include "cluster/standalone/access.h"
#include "cluster/standalone/daemon.h"

static int run(const vk_args *args, vk_error *err)
{
    vk_conf conf = {0};
    vk_endpoint place = {"127.0.0.1"};
    int64_t port = VK_MASTER_PORT;
    bool ok =
        vk_option_or_variable_host(args, "SPARK_MASTER_HOST", &place, err) &&
        vk_option_or_variable_int(args, "--port", "SPARK_MASTER_PORT", 0, UINT16_MAX, &port, err) &&
        vk_daemon_conf(args, "SPARK_MASTER_OPTS", "SPARK_MASTER_WEBUI_PORT", VK_SET_MASTER_UI_PORT,
                       &conf, err) &&
        vk_master_serve(&(vk_master_options){&conf, place.host, (int)port}, err);
    vk_conf_free(&conf);
    return ok ? 0 : VK_EXIT_FAILURE;
}

static const vk_option options[] = {
    {"--host", "HOST", "The name or address to listen on. Default: 127.0.0.1.", "-i"},
    {"--port", "PORT", "For workers, drivers and commands. Default: 7077.", "-p"},
    {"--webui-port", "PORT", "For the page and /json/. Default: 8080.",
     .key = "spark.master.ui.port"},
    {"--rest-port", "PORT", "For REST submissions. Default: 6066.",
     .key = "spark.master.rest.port"},
    VK_SETTINGS_OPTIONS,
    {0},
};

const vk_command vk_command_master = {
    .name = "master",
    .summary = "Run the master of a standalone cluster.",
    .details = "It stays in the foreground until SIGTERM, and makes the cluster's key if there is\n"
               "none. Other machines need --host, and that key: see `vonk key --help`.",
    .options = options,
    .run = run,
};
