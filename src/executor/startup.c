#include "executor/startup.h"

#include "base/conf/advice.h"
#include "base/io/file.h"
#include "base/log.h"
#include "base/os/capacity.h"
#include "executor/resources.h"
#include "executor/state.h"

#include <stdio.h>
#include <unistd.h>

enum { EARLY_RUNNERS = 2 };

static void on_reader(void *user, vk_channel *channel)
{
    vk_executor *self = user;
    vk_block_server_serve(self->store.server, channel, self->store.folder);
}

static bool listen_on_tcp(vk_executor *self, const char *host, vk_error *err)
{
    int64_t port = vk_conf_int(&self->conf, VK_SET_BLOCK_PORT);
    int64_t last = port ? port + vk_conf_int(&self->conf, VK_SET_PORT_RETRIES) : 0;
    do {
        vk_address address = vk_address_of(host, (int)VK_MIN(port, INT32_MAX));
        self->store.listener =
            vk_listen(self->loop, address.text, &self->options.key, on_reader, self, err);
    } while (!self->store.listener && err->code == VK_EXISTS && port++ < last);
    return self->store.listener != NULL;
}

/* Peers reach it in the way that it reaches the driver. */
static bool serve_blocks(vk_executor *self, vk_error *err)
{
    self->store.server = vk_block_server_new(self->loop);
    vk_endpoint here;
    bool on_tcp = vk_channel_local_endpoint(self->driver, &here);
    const char *local_ip = getenv("SPARK_LOCAL_IP");
    if (on_tcp && local_ip && *local_ip && !vk_host_is_wildcard(local_ip))
        snprintf(here.host, sizeof here.host, "%s", local_ip);
    self->startup.host = vk_strdup(self->options.host ? self->options.host
                                   : on_tcp           ? here.host
                                                      : "localhost");
    if (on_tcp) return listen_on_tcp(self, here.host, err);
    char *address = vk_format("%s/blocks.sock", self->store.folder);
    self->store.listener = vk_listen(self->loop, address, NULL, on_reader, self, err);
    free(address);
    return self->store.listener != NULL;
}

static void on_unreachable(void *user, const char *address)
{
    const vk_executor *self = user;
    vk_send(self->driver, &(vk_message){VK_MSG_SERVER_GONE, .text = address});
}

static bool configure_remote(vk_executor *self, vk_error *err)
{
    const vk_conf *conf = &self->conf;
    vk_apply_log_level(conf);
    bool has_own_dir = getenv("SPARK_LOCAL_DIRS") || vk_conf_has(conf, VK_SET_LOCAL_DIR);
    bool served = self->options.shuffle_service != NULL;
    bool beside_driver = vk_address_is_path(self->options.driver_address);
    const char *parent = has_own_dir && !served && !beside_driver ? NULL : self->options.work_dir;
    if (!vk_scratch_make(&self->store.scratch, conf, parent, served, err)) return false;
    self->store.folder = self->store.scratch.path;
    self->store.shares_driver_folder = vk_scratch_is_shared(conf, self->startup.welcome.folder);
    self->store.fetcher =
        vk_fetcher_new(self->loop, &self->options.key, conf, on_unreachable, self);
    vk_executor_start_heartbeats(self);
    return serve_blocks(self, err);
}

static int64_t number_in_variable(const char *name)
{
    const char *text = getenv(name);
    int64_t number;
    return text && vk_parse_int(text, &number) && number > 0 && number <= INT32_MAX ? number : 0;
}

/* A site may enforce a Slurm job's memory by polling, with no control group to show for it. */
static int64_t usable_bytes(void)
{
    int64_t usable = vk_usable_memory(), job_mib = number_in_variable("SLURM_MEM_PER_NODE");
    if (!job_mib)
        job_mib =
            number_in_variable("SLURM_MEM_PER_CPU") * number_in_variable("SLURM_CPUS_ON_NODE");
    return job_mib && job_mib < usable / VK_MIB ? job_mib * VK_MIB : usable;
}

static void plan_memory(vk_executor *self)
{
    const vk_executor_options *options = &self->options;
    vk_memory_site site = {.local = self->local,
                           .profile = options->profile,
                           .cores = options->cores,
                           .given_bytes = options->memory_bytes,
                           .usable_cores = self->local ? options->cores : vk_usable_cores(),
                           .usable_bytes = usable_bytes()};
    self->memory = vk_plan_memory(&self->conf, &site);
}

static bool configure(vk_executor *self, vk_error *err)
{
    const vk_conf *conf = &self->conf;
    if (!self->options.cores) self->options.cores = vk_usable_cores();
    if (!self->options.memory_bytes)
        self->options.memory_bytes = vk_conf_int(conf, VK_SET_EXECUTOR_MEMORY);
    plan_memory(self);
    vk_pool_init(self);
    if (self->local) {
        self->startup.host = vk_strdup("localhost");
        self->store.folder = self->startup.welcome.folder;
        self->store.shares_driver_folder = true;
    } else if (!configure_remote(self, err)) {
        return false;
    }
    self->files.folder = vk_format("%s/" VK_FILES_FOLDER, self->store.shares_driver_folder
                                                              ? self->startup.welcome.folder
                                                              : self->store.folder);
    return self->store.shares_driver_folder || vk_make_folders(self->files.folder, 0700, err);
}

bool vk_startup_take_welcome(vk_executor *self, vk_bytes payload, vk_error *err)
{
    vk_buf_put(&self->startup.payload, payload.data, payload.size);
    vk_message kept;
    if (!vk_message_decode(VK_MSG_WELCOME, vk_buf_bytes(&self->startup.payload), &kept, err))
        return false;
    self->startup.welcome = kept.welcome;
    vk_cursor settings = vk_cursor_over(kept.welcome.conf);
    vk_conf_decode(&self->conf, &settings);
    self->startup.welcomed = true;
    if ((!self->local && !vk_conf_validate(&self->conf, err)) || !configure(self, err))
        return false;
    vk_startup_advance(self);
    return true;
}

static bool find_resources(const vk_executor *self, vk_buf *out, vk_error *err)
{
    const char *const roles[] = {"executor", self->local ? "driver" : "worker", NULL};
    vk_resources needs = {0}, found = {0};
    vk_resources_parse(self->startup.welcome.resources, &needs);
    if (self->options.resources) vk_resources_parse(self->options.resources, &found);
    bool ok = true;
    VK_EACH (need, &needs) {
        int64_t amount = 0;
        if (need->addresses.count) vk_parse_int(need->addresses.items[0], &amount);
        ok = ok &&
             vk_resources_discover(&found, &self->conf, roles, need->name, (uint32_t)amount, err);
    }
    vk_resources_format(&found, out);
    vk_resources_free(&needs);
    vk_resources_free(&found);
    return ok;
}

static bool register_with_driver(vk_executor *self, vk_error *err)
{
    vk_buf resources = {0};
    self->startup.registered = find_resources(self, &resources, err);
    const char *address = self->store.listener ? vk_listener_address(self->store.listener) : "";
    const char *service = self->options.shuffle_service;
    vk_registration details = {.host = self->startup.host,
                               .cores = self->options.cores,
                               .storage_bytes = self->memory.cache_bytes,
                               .resources = vk_buf_text(&resources),
                               .location = {address, self->store.folder},
                               .shuffle_address = service ? service : address,
                               .stdout_url = getenv("SPARK_LOG_URL_STDOUT"),
                               .stderr_url = getenv("SPARK_LOG_URL_STDERR")};
    if (self->startup.registered)
        vk_send(self->driver, &(vk_message){VK_MSG_REGISTER, .registration = details});
    vk_buf_free(&resources);
    return self->startup.registered;
}

/* The first files come before the template, whose interpreter may be among them. An executor apart
 * registers only once its template has proved fit; the driver's own lets tasks wait instead. */
static bool get_ready(vk_executor *self, vk_error *err)
{
    if (self->files.list.count < self->startup.welcome.file_count || self->files.missing)
        return true;
    if (!self->pool.template) {
        if (!vk_template_link_start(self, err)) return false;
        for (uint32_t i = 0; i < VK_MIN(self->options.cores, (uint32_t)EARLY_RUNNERS); i++)
            if (!vk_pool_add(self, err)) return false;
    }
    if (!self->local && !vk_template_link_is_ready(self)) return true;
    return register_with_driver(self, err);
}

void vk_startup_advance(vk_executor *self)
{
    vk_error err;
    if (self->life.stopping) return;
    if (self->startup.registered)
        vk_slots_dispatch(self);
    else if (!get_ready(self, &err))
        vk_executor_fail(self, &err);
}
