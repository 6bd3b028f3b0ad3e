/* From the driver's welcome to an executor's registration (REG-1). */
#include "executor/state.h"

#include "base/conf/advice.h"
#include "base/conf/overhead.h"
#include "base/io/file.h"
#include "base/log.h"
#include "executor/resources.h"

#include <sched.h>
#include <stdio.h>
#include <unistd.h>

enum { EARLY_RUNNERS = 2 };

uint32_t vk_usable_cores(void)
{
    cpu_set_t allowed;
    int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : sysconf(_SC_NPROCESSORS_ONLN);
    vk_buf text = {0};
    vk_strings words = {0};
    vk_error ignored;
    if (vk_file_read("/sys/fs/cgroup/cpu.max", VK_KIB, &text, &ignored))
        vk_split(vk_buf_text(&text), ' ', &words);
    int64_t quota, period;
    if (words.count == 2 && vk_parse_int(words.items[0], &quota) &&
        vk_parse_int(words.items[1], &period) && period > 0)
        cores = VK_MIN(cores, (quota + period - 1) / period);
    vk_strings_free(&words);
    vk_buf_free(&text);
    return (uint32_t)VK_MAX(cores, 1);
}

static void on_reader(void *user, vk_channel *channel)
{
    vk_executor *self = user;
    vk_block_server_serve(self->server, channel, self->folder);
}

static bool listen_on_tcp(vk_executor *self, const char *host, vk_error *err)
{
    int64_t port = vk_conf_int(&self->conf, VK_SET_BLOCK_PORT);
    int64_t last = port ? port + vk_conf_int(&self->conf, VK_SET_PORT_RETRIES) : 0;
    do {
        vk_address address = vk_address_of(host, (int)VK_MIN(port, INT32_MAX));
        self->listener =
            vk_listen(self->loop, address.text, &self->options.key, on_reader, self, err);
    } while (!self->listener && err->code == VK_EXISTS && port++ < last);
    return self->listener != NULL;
}

/* Peers reach it in the way that it reaches the driver. */
static bool serve_blocks(vk_executor *self, vk_error *err)
{
    self->server = vk_block_server_new(self->loop);
    vk_endpoint here;
    bool on_tcp = vk_channel_local_endpoint(self->driver, &here);
    const char *local_ip = getenv("SPARK_LOCAL_IP");
    if (on_tcp && local_ip && *local_ip && !vk_host_is_wildcard(local_ip))
        snprintf(here.host, sizeof here.host, "%s", local_ip);
    self->host = vk_strdup(self->options.host ? self->options.host
                           : on_tcp           ? here.host
                                              : "localhost");
    if (on_tcp) return listen_on_tcp(self, here.host, err);
    char *address = vk_format("%s/blocks.sock", self->folder);
    self->listener = vk_listen(self->loop, address, NULL, on_reader, self, err);
    free(address);
    return self->listener != NULL;
}

static void on_doubt(void *user, const char *address)
{
    const vk_executor *self = user;
    vk_send(self->driver, &(vk_message){VK_MSG_SERVER_GONE, .text = address});
}

static bool settle_apart(vk_executor *self, vk_error *err)
{
    const vk_conf *conf = &self->conf;
    vk_apply_log_level(conf);
    bool has_own_dir = getenv("SPARK_LOCAL_DIRS") || vk_conf_has(conf, VK_SET_LOCAL_DIR);
    bool served = self->options.shuffle_service != NULL;
    bool beside_driver = vk_address_is_path(self->options.driver_address);
    const char *parent = has_own_dir && !served && !beside_driver ? NULL : self->options.work_dir;
    if (!vk_scratch_make(&self->scratch, conf, parent, served, err)) return false;
    self->folder = self->scratch.path;
    self->shares_driver_folder = vk_scratch_is_shared(conf, self->welcome.folder);
    self->fetcher = vk_fetcher_new(self->loop, &self->options.key, conf, on_doubt, self);
    self->memory_limit_bytes = vk_executor_total_mib(conf, self->options.memory_bytes) * VK_MIB;
    vk_executor_start_heartbeats(self);
    return serve_blocks(self, err);
}

static bool settle(vk_executor *self, vk_error *err)
{
    const vk_conf *conf = &self->conf;
    if (!self->options.cores) self->options.cores = vk_usable_cores();
    if (!self->options.memory_bytes)
        self->options.memory_bytes = vk_conf_int(conf, VK_SET_EXECUTOR_MEMORY);
    self->storage_bytes =
        (int64_t)((double)self->options.memory_bytes * vk_conf_real(conf, VK_SET_MEMORY_FRACTION));
    self->reuse_runners = vk_conf_bool(conf, VK_SET_RUNNER_REUSE);
    if (self->local) {
        self->host = vk_strdup("localhost");
        self->folder = self->welcome.folder;
        self->shares_driver_folder = true;
    } else if (!settle_apart(self, err)) {
        return false;
    }
    self->files_folder = vk_format(
        "%s/" VK_FILES_FOLDER, self->shares_driver_folder ? self->welcome.folder : self->folder);
    return self->shares_driver_folder || vk_make_folders(self->files_folder, 0700, err);
}

bool vk_executor_take_welcome(vk_executor *self, vk_bytes payload, vk_error *err)
{
    vk_buf_put(&self->welcome_payload, payload.data, payload.size);
    vk_message kept;
    if (!vk_message_decode(VK_MSG_WELCOME, vk_buf_bytes(&self->welcome_payload), &kept, err))
        return false;
    self->welcome = kept.welcome;
    vk_cursor settings = vk_cursor_over(kept.welcome.conf);
    vk_conf_decode(&self->conf, &settings);
    self->welcomed = true;
    if ((!self->local && !vk_conf_validate(&self->conf, err)) || !settle(self, err)) return false;
    vk_executor_advance(self);
    return true;
}

static bool find_resources(const vk_executor *self, vk_buf *out, vk_error *err)
{
    const char *const roles[] = {"executor", self->local ? "driver" : "worker", NULL};
    vk_resources needs = {0}, found = {0};
    vk_resources_parse(self->welcome.resources, &needs);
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
    self->registered = find_resources(self, &resources, err);
    const char *address = self->listener ? vk_listener_address(self->listener) : "";
    const char *service = self->options.shuffle_service;
    vk_registration details = {.host = self->host,
                               .cores = self->options.cores,
                               .storage_bytes = self->storage_bytes,
                               .resources = vk_buf_text(&resources),
                               .place = {address, self->folder},
                               .shuffle_address = service ? service : address,
                               .stdout_url = getenv("SPARK_LOG_URL_STDOUT"),
                               .stderr_url = getenv("SPARK_LOG_URL_STDERR")};
    if (self->registered)
        vk_send(self->driver, &(vk_message){VK_MSG_REGISTER, .registration = details});
    vk_buf_free(&resources);
    return self->registered;
}

/* The first files come before the template, whose interpreter may be among them. An executor apart
 * registers only once its template has proved fit; the driver's own lets tasks wait instead. */
static bool get_ready(vk_executor *self, vk_error *err)
{
    if (self->files.count < self->welcome.file_count || self->files_missing) return true;
    if (!self->template) {
        if (!vk_runners_start_template(self, err)) return false;
        for (uint32_t i = 0; i < VK_MIN(self->options.cores, (uint32_t)EARLY_RUNNERS); i++)
            if (!vk_runners_add(self, err)) return false;
    }
    if (!self->local && !vk_runners_template_is_ready(self)) return true;
    return register_with_driver(self, err);
}

void vk_executor_advance(vk_executor *self)
{
    vk_error err;
    if (self->stopping) return;
    if (self->registered)
        vk_slots_dispatch(self);
    else if (!get_ready(self, &err))
        vk_executor_fail(self, &err);
}
