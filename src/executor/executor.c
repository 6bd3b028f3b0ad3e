/* An executor's life: greeting, registration, the driver's messages, heartbeats and the end. */
#include "executor/state.h"

#include "base/advice.h"
#include "base/file.h"
#include "base/log.h"
#include "executor/resources.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

enum { EARLY_RUNNERS = 2, WELCOME_TIMEOUT_MS = 120000, USUAL_OVERHEAD_BYTES = 384 << 20 };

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

char *vk_executor_path(const vk_executor *self, vk_file_name name)
{
    return vk_format("%s/%s", self->folder, name.text);
}

void vk_executor_remove_file(const vk_executor *self, vk_file_name name)
{
    char *path = vk_executor_path(self, name);
    unlink(path);
    free(path);
}

/* The end */

void vk_executor_hold(vk_executor *self)
{
    self->holds++;
}

void vk_executor_release(vk_executor *self)
{
    if (--self->holds) return;
    vk_files_free(self);
    vk_cache_free(self);
    vk_shuffles_free(self);
    if (!self->options.shuffle_service) vk_scratch_remove(&self->scratch);
    free(self->scratch.path);
    vk_conf_free(&self->conf);
    vk_buf_free(&self->welcome_payload);
    free(self->host);
    self->options.on_end(self->options.user, self->exit_code, self->failure);
    free(self->failure);
    free(self);
}

static void on_timer_closed(uv_handle_t *timer)
{
    vk_executor_release(timer->data);
}

void vk_executor_stop(vk_executor *self)
{
    if (self->stopping) return;
    self->stopping = true;
    vk_runners_stop(self);
    vk_slots_free(self);
    vk_fetcher_free(self->fetcher);
    vk_listener_close(self->listener);
    vk_block_server_free(self->server);
    vk_channel_close(self->driver);
    uv_close((uv_handle_t *)&self->heartbeat, on_timer_closed);
    uv_close((uv_handle_t *)&self->collector, on_timer_closed);
    uv_close((uv_handle_t *)&self->watchdog, on_timer_closed);
}

static void quit(vk_executor *self, int exit_code, const vk_error *why)
{
    if (self->stopping) return;
    self->exit_code = exit_code;
    self->failure = vk_memdup(why, sizeof *why);
    vk_executor_stop(self);
}

void vk_executor_fail(vk_executor *self, const vk_error *why)
{
    if (self->stopping) return;
    vk_send(self->driver, &(vk_message){VK_MSG_REFUSED, .text = why->message});
    quit(self, 1, why);
}

/* Heartbeats (REG-3) */

static void on_heartbeat(uv_timer_t *timer)
{
    vk_executor *self = timer->data;
    if (self->unanswered_heartbeats++ >= vk_conf_int(&self->conf, VK_SET_HEARTBEAT_MAX_FAILURES)) {
        vk_error why;
        vk_fail(&why, VK_TIMEOUT, "the driver at %s answered none of %" PRId64 " heartbeats",
                self->options.driver_address, self->unanswered_heartbeats - 1);
        quit(self, VK_EXIT_NO_HEARTBEAT, &why);
        return;
    }
    vk_slots_report_progress(self);
    vk_send_id(self->driver, VK_MSG_HEARTBEAT, 0);
}

static void on_no_welcome(uv_timer_t *timer)
{
    vk_executor *self = timer->data;
    vk_error why;
    vk_fail(&why, VK_TIMEOUT, "the driver at %s does not answer", self->options.driver_address);
    quit(self, 1, &why);
}

/* Registration (REG-1) */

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
    self->server = vk_block_server_new();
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
    int64_t overhead_bytes = vk_conf_has(conf, VK_SET_EXECUTOR_OVERHEAD)
                                 ? vk_conf_int(conf, VK_SET_EXECUTOR_OVERHEAD)
                                 : USUAL_OVERHEAD_BYTES;
    self->memory_limit_bytes = self->options.memory_bytes + overhead_bytes +
                               vk_conf_int(conf, VK_SET_EXECUTOR_PYTHON_MEMORY);
    uint64_t interval_ms = (uint64_t)vk_conf_int(conf, VK_SET_HEARTBEAT_INTERVAL);
    uv_timer_start(&self->heartbeat, on_heartbeat, interval_ms, interval_ms);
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

static bool take_welcome(vk_executor *self, vk_bytes payload, vk_error *err)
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

/* Decommission (DEC-2) */

void vk_executor_decommission(vk_executor *self)
{
    if (!self->stopping) vk_send_id(self->driver, VK_MSG_DECOMMISSION, 0);
}

static void begin_leaving(vk_executor *self, uint64_t migrate_shuffles)
{
    if (self->leaving) return;
    self->leaving = true;
    self->migrate_cache = vk_conf_bool(&self->conf, VK_SET_DECOMMISSION_STORAGE) &&
                          vk_conf_bool(&self->conf, VK_SET_MIGRATE_CACHE);
    self->migrate_shuffles = migrate_shuffles != 0;
    if (self->migrate_shuffles) vk_shuffles_offer_all(self);
    if (self->migrate_cache) vk_cache_offer_all(self);
    vk_slots_dispatch(self);
}

/* The driver's messages */

static bool obey(vk_executor *self, const vk_message *message, vk_bytes payload)
{
    switch (message->type) {
    case VK_MSG_FILE: vk_files_add(self, &message->file); break;
    case VK_MSG_STAGE: vk_slots_add_stage(self, payload); break;
    case VK_MSG_MAP_TABLE:
        return vk_shuffles_set_table(self, message->table.shuffle_id, message->table.holders,
                                     message->table.outputs);
    case VK_MSG_TASK:
        if (!vk_map_get(&self->stages, message->task.stage_key) ||
            vk_map_get(&self->tasks, (uint64_t)message->task.id))
            return false;
        vk_slots_add_task(self, payload);
        break;
    case VK_MSG_REVOKE: vk_slots_revoke(self, message->id); break;
    case VK_MSG_KILL:
        vk_slots_kill(self, message->kill.task, message->kill.interrupt, message->kill.reason);
        break;
    case VK_MSG_DROP_STAGE: vk_slots_drop_stage(self, message->id); break;
    case VK_MSG_DROP_SHUFFLE: vk_shuffles_drop(self, (uint32_t)message->id); break;
    case VK_MSG_DROP_DATASET: vk_cache_drop_dataset(self, (uint32_t)message->id); break;
    case VK_MSG_DROP_CACHED:
        vk_cache_drop_block(self, message->block.dataset, message->block.partition);
        break;
    case VK_MSG_DROP_BROADCAST: vk_files_drop_broadcast(self, message->id); break;
    case VK_MSG_DROP_RESULT:
        vk_executor_remove_file(self, vk_result_name((int64_t)message->id));
        break;
    case VK_MSG_COPY:
        (message->copy.is_map_output ? vk_shuffles_copy : vk_cache_copy)(self, &message->copy);
        break;
    case VK_MSG_ANSWER: vk_calls_take_answer(self, &message->answer); break;
    case VK_MSG_SERVER_GONE: vk_fetcher_give_up(self->fetcher, message->text); break;
    case VK_MSG_HEARTBEAT: self->unanswered_heartbeats = 0; break;
    case VK_MSG_DECOMMISSION: begin_leaving(self, message->id); break;
    default: return false;
    }
    return true;
}

static void on_frame(void *user, vk_channel *channel, uint8_t type, vk_bytes payload)
{
    (void)channel;
    vk_executor *self = user;
    vk_message message;
    vk_error err;
    if (!vk_message_decode(type, payload, &message, &err)) {
        vk_executor_fail(self, &err);
    } else if (type == VK_MSG_STOP) {
        vk_executor_stop(self);
    } else if (type == VK_MSG_REFUSED) {
        vk_fail(&err, VK_DENIED, "the driver refused this executor: %s", message.text);
        quit(self, 1, &err);
    } else if (type == VK_MSG_WELCOME && !self->welcomed) {
        if (!take_welcome(self, payload, &err)) vk_executor_fail(self, &err);
    } else if (!self->welcomed || !obey(self, &message, payload)) {
        vk_fail(&err, VK_CORRUPT, "the driver sent an unexpected message of type %u", type);
        vk_executor_fail(self, &err);
    }
}

static void on_driver_gone(void *user, vk_channel *channel, const vk_error *why)
{
    (void)channel;
    vk_executor *self = user;
    vk_error err;
    vk_fail(&err, VK_IO, "%s the driver at %s: %s", self->welcomed ? "lost" : "cannot reach",
            self->local ? "this process" : self->options.driver_address, why->message);
    quit(self, 1, &err);
}

static void add_timer(vk_executor *self, uv_timer_t *timer)
{
    uv_timer_init(self->loop, timer);
    timer->data = self;
    vk_executor_hold(self);
}

vk_executor *vk_executor_start(uv_loop_t *loop, vk_channel *driver,
                               const vk_executor_options *options)
{
    static const vk_channel_handlers handlers = {on_frame, on_driver_gone};
    vk_executor *self = VK_NEW(vk_executor);
    *self = (vk_executor){
        .loop = loop, .options = *options, .driver = driver, .local = !options->driver_address};
    add_timer(self, &self->heartbeat);
    add_timer(self, &self->collector);
    add_timer(self, &self->watchdog);
    if (!self->local) uv_timer_start(&self->heartbeat, on_no_welcome, WELCOME_TIMEOUT_MS, 0);
    vk_channel_set_limits(driver, VK_FRAME_LIMIT, 0); /* Heartbeats notice a stalled driver. */
    vk_channel_start(driver, &handlers, self);
    vk_send(driver, &(vk_message){VK_MSG_HELLO, .hello = {VK_PROTOCOL, VK_VERSION, options->app_id,
                                                          options->id, options->profile}});
    return self;
}
