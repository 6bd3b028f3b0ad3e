/* `vonk worker`: offers this machine to a standalone cluster. */
#include "cli/daemon_options.h"

#include "base/os/capacity.h"
#include "base/text/text.h"
#include "cluster/standalone/daemon.h"

enum { CORE_LIMIT = 1 << 16, LEFT_TO_THE_SYSTEM_MIB = 1024 };

static bool read_memory(const vk_args *args, int64_t *mib, vk_error *err)
{
    const char *text = vk_option_or_variable(args, "--memory", "SPARK_WORKER_MEMORY");
    if (!text) {
        *mib = VK_MAX(vk_usable_memory() / VK_MIB - LEFT_TO_THE_SYSTEM_MIB, 1024);
        return true;
    }
    int64_t bytes;
    if (!vk_parse_size(text, VK_MIB, &bytes) || bytes < VK_MIB || bytes / VK_MIB > INT32_MAX)
        return vk_fail(
            err, VK_INVALID,
            "--memory must be a whole size of at least 1m, such as 4g or 1536m, not '%s'", text);
    *mib = bytes / VK_MIB;
    return true;
}

static char *choose_work_dir(const vk_args *args)
{
    const char *given = vk_option_or_variable(args, "--work-dir", "SPARK_WORKER_DIR");
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (given) return vk_strdup(given);
    if (state && *state) return vk_format("%s/vonk/work", state);
    return home && *home ? vk_format("%s/.local/state/vonk/work", home) : vk_strdup("work");
}

static int run(const vk_args *args, vk_error *err)
{
    vk_conf conf = {0};
    char *work_dir = choose_work_dir(args);
    vk_worker_options worker = {
        .conf = &conf,
        .master = args->operands.items[0],
        .cores = uv_available_parallelism(),
        .work_dir = work_dir,
    };
    vk_endpoint place = {0};
    int64_t port = 0;
    bool ok =
        vk_option_or_variable_host(args, "SPARK_LOCAL_IP", &place, err) &&
        vk_option_or_variable_int(args, "--port", "SPARK_WORKER_PORT", 0, UINT16_MAX, &port, err) &&
        vk_option_or_variable_int(args, "--cores", "SPARK_WORKER_CORES", 1, CORE_LIMIT,
                                  &worker.cores, err) &&
        read_memory(args, &worker.memory_mib, err) &&
        vk_daemon_conf(args, "SPARK_WORKER_OPTS", "SPARK_WORKER_WEBUI_PORT", VK_SET_WORKER_UI_PORT,
                       &conf, err);
    worker.host = *place.host ? place.host : NULL;
    worker.port = (int)port;
    ok = ok && vk_worker_serve(&worker, err);
    vk_conf_free(&conf);
    free(work_dir);
    return ok ? 0 : VK_EXIT_FAILURE;
}

static const vk_option options[] = {
    {"--cores", "N", "Cores to offer. Default: all."},
    {"--memory", "SIZE", "Memory to offer, such as 16g. Default: all but 1 GiB.", "-m"},
    {"--work-dir", "DIR", "For logs and scratch files. Default: ~/.local/state/vonk/work.", "-d"},
    {"--host", "HOST",
     "Its name or address in the cluster. Default: the one that reaches the master.", "-i"},
    {"--port", "PORT", "For the shuffle service. Default: any free one.", "-p"},
    {"--webui-port", "PORT", "For logs and /json/. Default: 8081.", .key = "spark.worker.ui.port"},
    VK_SETTINGS_OPTIONS,
    {0},
};

const vk_command vk_command_worker = {
    .name = "worker",
    .operands = "spark://HOST:PORT[,HOST:PORT...]",
    .summary = "Offer this machine's cores and memory to a standalone cluster.",
    .details =
        "It stays in the foreground until SIGTERM, which also ends its executors and drivers.\n"
        "With spark.decommission.enabled, SIGPWR moves their work elsewhere first.",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
