#include "cli/command.h"

#include "cli/installation.h"
#include "cluster/backend.h"
#include "executor/executor.h"

#include <signal.h>

enum { CONNECT_TIMEOUT_MS = 30000, CORE_LIMIT = 1 << 16 };

static const int signals[] = {SIGTERM, SIGINT, SIGHUP, SIGPWR};

typedef struct session {
    vk_executor *executor;
    uv_signal_t watchers[VK_COUNT(signals)];
    int exit_code;
    vk_error *err;
} session;

static void on_signal(uv_signal_t *watcher, int signal)
{
    session *self = watcher->data;
    if (signal == SIGPWR)
        vk_executor_decommission(self->executor);
    else
        vk_executor_stop(self->executor);
}

static void on_end(void *user, int exit_code, const vk_error *why)
{
    session *self = user;
    self->exit_code = exit_code;
    if (why) *self->err = *why;
    /* Closing the watchers brings back the signals' default, which must not cut the exit short. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    for (size_t i = 0; i < VK_COUNT(signals); i++)
        uv_close((uv_handle_t *)&self->watchers[i], NULL);
}

static bool read_key(vk_executor_options *options, vk_error *err)
{
    const char *hex = getenv(VK_ENV_APP_KEY), *path = getenv(VK_ENV_APP_KEY_FILE);
    bool ok = vk_address_is_path(options->driver_address);
    if (hex)
        ok = vk_key_from_hex(hex, &options->key, err);
    else if (path)
        ok = vk_key_load(path, &options->key, err);
    else if (!ok)
        vk_fail(err, VK_INVALID, "set " VK_ENV_APP_KEY " or " VK_ENV_APP_KEY_FILE);
    unsetenv(VK_ENV_APP_KEY); /* Users' code has no need of it. */
    return ok;
}

static bool read_options(const vk_args *args, vk_executor_options *options, vk_error *err)
{
    *options = (vk_executor_options){.id = vk_args_get(args, "--executor-id"),
                                     .app_id = vk_args_get(args, "--app-id"),
                                     .driver_address = vk_args_get(args, "--driver"),
                                     .host = vk_args_get(args, "--host"),
                                     .work_dir = vk_args_get(args, "--work-dir"),
                                     .resources = vk_args_get(args, "--resources"),
                                     .shuffle_service = vk_args_get(args, "--shuffle-service")};
    if (!options->driver_address || !options->id)
        return vk_fail(err, VK_INVALID, "--driver and --executor-id are needed");
    const char *memory = vk_args_get(args, "--memory");
    if (memory &&
        (!vk_parse_size(memory, VK_MIB, &options->memory_bytes) || options->memory_bytes <= 0))
        return vk_fail(err, VK_INVALID, "--memory must be a size such as 2g, not '%s'", memory);
    int64_t cores = 0, profile = 0;
    if (!vk_args_int(args, "--cores", 1, CORE_LIMIT, &cores, err) ||
        !vk_args_int(args, "--profile", 0, UINT32_MAX, &profile, err))
        return false;
    options->cores = (uint32_t)cores;
    options->profile = (uint32_t)profile;
    return read_key(options, err);
}

static int run(const vk_args *args, vk_error *err)
{
    session self = {.err = err};
    vk_executor_options options;
    if (!read_options(args, &options, err)) return VK_EXIT_USAGE;
    options.on_end = on_end;
    options.user = &self;

    uv_loop_t loop;
    int code = uv_loop_init(&loop);
    if (code != 0) {
        vk_fail(err, VK_IO, "cannot start an event loop: %s", uv_strerror(code));
        return VK_EXIT_FAILURE;
    }
    vk_installation installation = {0};
    if (vk_installation_find(&installation, &(vk_error){0})) options.prefix = installation.prefix;
    for (size_t i = 0; i < VK_COUNT(signals); i++) {
        uv_signal_init(&loop, &self.watchers[i]);
        self.watchers[i].data = &self;
        uv_signal_start(&self.watchers[i], on_signal, signals[i]);
    }
    vk_channel *driver =
        vk_channel_connect(&loop, options.driver_address, &options.key, CONNECT_TIMEOUT_MS);
    self.executor = vk_executor_start(&loop, driver, &options);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    vk_installation_free(&installation);
    return self.exit_code;
}

static const vk_option options[] = {
    {"--driver", "ADDRESS", "Where the driver listens."},
    {"--app-id", "ID", "The application that it belongs to."},
    {"--executor-id", "ID", "Its name within the application."},
    {"--cores", "N", "Cores for tasks. Default: all."},
    {"--memory", "SIZE", "Memory of its runners. Default: spark.executor.memory."},
    {"--profile", "ID", "Its resource profile."},
    {"--host", "NAME", "The host name that it goes by for locality."},
    {"--work-dir", "DIR", "Where its scratch folder goes."},
    {"--resources", "LIST", "Its resources, such as gpu=0,1;fpga=a."},
    {"--shuffle-service", "ADDRESS", "Who serves its map outputs, also after its end."},
    {0},
};

const vk_command vk_command_executor = {
    .name = "executor",
    .summary = "Run tasks for a driver.",
    .details =
        "A cluster manager starts this command. The application's key comes from\n" VK_ENV_APP_KEY
        " or " VK_ENV_APP_KEY_FILE ". SIGPWR decommissions it.",
    .options = options,
    .internal = true,
    .run = run,
};
