/* A driver's life on a worker (DRV-2 to DRV-4, DRV-6): its files arrive, `vonk submit` starts it
 * in client mode, and under supervision it is started again. */
#include "cluster/standalone/worker.h"

#include "base/conf/properties.h"
#include "base/io/file.h"
#include "base/log.h"
#include "base/os/work.h"
#include "base/text/json.h"
#include "cluster/remote.h"
#include "cluster/supervisor.h"
#include "fs/fs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct vk_driver_run {
    uv_timer_t restart;
    vk_driver_plan plan;
    int folder_lock;
    char *program; /* In the driver's folder. */
    uint32_t pieces, next_piece;

    bool
        downloading; /* Another thread reads `plan` and `program`, and writes `download_failure`. */
    vk_error download_failure;

    uint64_t started_ms;
    vk_backoff restarts;
} run;

static void on_run_closed(uv_handle_t *timer)
{
    run *driver = VK_CONTAINER(timer, run, restart);
    vk_driver_plan_free(&driver->plan);
    free(driver->program);
    free(driver);
}

static void finish(vk_child *child, vk_run_state state, const char *message)
{
    vk_worker_unlock_folder(child->driver->folder_lock);
    uv_close((uv_handle_t *)&child->driver->restart, on_run_closed);
    vk_child_end(child, state, message);
}

void vk_driver_run_kill(vk_child *child)
{
    if (child->process)
        vk_process_terminate(child->process, vk_conf_int(child->worker->options->conf,
                                                         VK_SET_DRIVER_TERMINATE_TIMEOUT));
    else if (!child->driver->downloading)
        finish(child, VK_STATE_KILLED, "");
}

/* Running */

static bool write_resources_file(const vk_child *child, vk_conf *conf, vk_error *err)
{
    if (!child->resources.count) return true;
    vk_buf text = {0};
    vk_json_writer *json = &(vk_json_writer){&text};
    vk_json_begin_array(json, NULL);
    VK_EACH (resource, &child->resources) {
        vk_json_begin_object(json, NULL);
        vk_json_begin_object(json, "id");
        vk_json_put_text(json, "componentName", "spark.driver");
        vk_json_put_text(json, "resourceName", resource->name);
        vk_json_end_object(json);
        vk_json_begin_array(json, "addresses");
        VK_EACH (address, &resource->addresses) vk_json_put_text(json, NULL, *address);
        vk_json_end_array(json);
        vk_json_end_object(json);
    }
    vk_json_end_array(json);
    char *path = vk_format("%s/.resources.json", child->folder);
    bool ok = vk_file_replace(path, vk_buf_bytes(&text), 0600, err);
    vk_conf_set(conf, vk_settings[VK_SET_DRIVER_RESOURCES_FILE].key, path);
    free(path);
    vk_buf_free(&text);
    return ok;
}

/* The submitter's settings, but for those that describe its own machine. They may hold secrets,
 * so the file is in memory. */
static int open_settings(const vk_child *child, const vk_submission *submission, vk_error *err)
{
    const vk_worker *worker = child->worker;
    vk_conf conf = {0};
    vk_remote_driver_conf(submission, &conf);
    char *masters = vk_master_link_url(worker->master_link);
    vk_conf_set(&conf, vk_settings[VK_SET_MASTER].key, masters);
    vk_conf_set(&conf, vk_settings[VK_SET_CLUSTER_KEY_FILE].key, worker->access.key_file);
    vk_conf_set(&conf, vk_settings[VK_SET_DRIVER_HOST].key, worker->endpoint.host);
    vk_conf_set(&conf, vk_settings[VK_SET_DRIVER_BIND_ADDRESS].key, worker->options->host);
    free(masters);

    int fd = -1;
    vk_buf text = {0};
    if (write_resources_file(child, &conf, err)) {
        vk_properties_write(&conf, &text);
        fd = vk_memory_file(vk_buf_bytes(&text), err);
    }
    vk_buf_free(&text);
    vk_conf_free(&conf);
    return fd;
}

static void fill_in_arguments(vk_child *child)
{
    const vk_endpoint *here = &child->worker->endpoint;
    VK_EACH (argument, &child->driver->plan.arguments) {
        char *filled = NULL;
        if (strcmp(*argument, "{{USER_JAR}}") == 0) filled = vk_strdup(child->driver->program);
        if (strcmp(*argument, "{{WORKER_URL}}") == 0)
            filled = vk_format("spark://Worker@%s", vk_address_of(here->host, here->port).text);
        if (!filled) continue;
        free(*argument);
        *argument = filled;
    }
}

static vk_exit_handler on_driver_exit;

static void start(vk_child *child)
{
    run *driver = child->driver;
    const vk_driver_plan *plan = &driver->plan;
    vk_submission submission = {
        &plan->conf, .arguments = (const char *const *)plan->arguments.items,
        .argument_count = plan->arguments.count, .proxy_user = plan->proxy_user};
    vk_error err;
    int settings = open_settings(child, &submission, &err);
    if (settings >= 0) {
        vk_strings words = {0}, environment = {0};
        vk_remote_driver_command(&submission, "vonk", VK_SCRIPT_SETTINGS, driver->program, &words);
        free(words.items[0]); /* A worker runs its own installation. */
        VK_REMOVE(&words, 0);
        VK_STRMAP_EACH (entry, &plan->environment.entries)
            VK_PUSH(&environment, vk_format("%s=%s", entry->key, (const char *)entry->value));
        VK_PUSH(&environment, vk_format(VK_ENV_DRIVER_ID "=%s", child->owner));
        vk_child_start(child, &words, &environment, settings, on_driver_exit, &err);
        close(settings);
    }
    if (!child->process) {
        finish(child, VK_STATE_ERROR, err.message);
        return;
    }
    driver->started_ms = uv_now(driver->restart.loop);
    vk_log(VK_LOG_INFO, "started %s", child->owner);
}

static void on_restart_due(uv_timer_t *timer)
{
    start(timer->data);
}

static void on_driver_exit(void *user, vk_exit status)
{
    vk_child *child = user;
    run *driver = child->driver;
    child->process = NULL;
    char *message = vk_child_describe_exit(child, status);
    int64_t ran_ms = (int64_t)(uv_now(driver->restart.loop) - driver->started_ms);
    int64_t delay_ms = vk_restart_delay_ms(&driver->plan.conf, &driver->restarts, ran_ms);
    if (status.code == 0) {
        finish(child, VK_STATE_FINISHED, "");
    } else if (child->kill_asked) {
        finish(child, VK_STATE_KILLED, "");
    } else if (delay_ms < 0) {
        finish(child, VK_STATE_FAILED, message);
    } else {
        vk_log(VK_LOG_WARN, "restarting %s in %s: it %s", child->owner, vk_show_time(delay_ms).text,
               message);
        uv_timer_start(&driver->restart, on_restart_due, (uint64_t)delay_ms, 0);
        child->restarts++;
        free(child->last_failure);
        child->last_failure = vk_strdup(message);
        vk_child_report(child, VK_STATE_RUNNING, message);
    }
    free(message);
}

/* Preparing */

static void download(void *child)
{
    run *driver = ((vk_child *)child)->driver;
    const char *source = driver->plan.program;
    if (vk_starts_with(source, "local:")) source += strlen("local:");
    vk_error err;
    if (!vk_fs_download(&driver->plan.conf, source, driver->program, &err) ||
        (chmod(driver->program, 0700) != 0 && !vk_fail_errno(&err, "%s", driver->program)))
        driver->download_failure = err;
}

static void on_downloaded(void *user)
{
    vk_child *child = user;
    vk_error *failure = &child->driver->download_failure;
    child->driver->downloading = false;
    if (child->kill_asked) {
        finish(child, VK_STATE_KILLED, "");
    } else if (failure->code != VK_OK) {
        vk_error_wrap(failure, "cannot fetch the program on %s", child->worker->endpoint.host);
        finish(child, VK_STATE_ERROR, failure->message);
    } else {
        start(child);
    }
}

void vk_driver_run_resume(vk_child *child)
{
    run *driver = child->driver;
    if (driver->next_piece == driver->pieces) return;
    vk_cluster_send(vk_master_link_channel(child->worker->master_link),
                    &(vk_cluster_message){VK_CLUSTER_FETCH_PIECE, child->owner,
                                          .number = (int32_t)driver->next_piece});
}

static void go_on_preparing(vk_child *child)
{
    run *driver = child->driver;
    if (driver->next_piece < driver->pieces) {
        vk_driver_run_resume(child);
    } else if (driver->plan.uploaded) {
        start(child);
    } else {
        driver->downloading = true;
        vk_work_start(driver->restart.loop, download, on_downloaded, child);
    }
}

static bool write_piece(const char *folder, const vk_upload_piece *piece, vk_error *err)
{
    char *path = vk_format("%s/%s", folder, piece->name), *slash = strrchr(path, '/');
    *slash = 0;
    bool ok = vk_make_folders(path, 0700, err);
    *slash = '/';
    int flags = O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC | (piece->offset ? 0 : O_TRUNC);
    int fd = ok ? open(path, flags, piece->executable ? 0700 : 0600) : -1;
    if (ok && (fd < 0 || lseek(fd, piece->offset, SEEK_SET) < 0))
        ok = vk_fail_errno(err, "cannot write %s", path);
    ok = ok && vk_fd_write(fd, piece->data, path, err);
    if (fd >= 0) close(fd);
    free(path);
    return ok;
}

void vk_driver_run_take_piece(vk_child *child, const vk_cluster_message *message)
{
    run *driver = child->driver;
    if (driver->next_piece == driver->pieces || (uint32_t)message->number != driver->next_piece)
        return;
    vk_upload_piece piece;
    vk_error err;
    bool ok = message->bytes.size
                  ? vk_upload_piece_decode(message->bytes, &piece, &err) &&
                        write_piece(child->folder, &piece, &err)
                  : vk_fail(&err, VK_IO, "the master cannot read the driver's files");
    if (!ok) {
        finish(child, VK_STATE_ERROR, err.message);
        return;
    }
    driver->next_piece++;
    go_on_preparing(child);
}

static bool name_program(vk_child *child, vk_error *err)
{
    const vk_driver_plan *plan = &child->driver->plan;
    char *name = plan->uploaded ? vk_strdup(plan->program)
                                : vk_strndup(plan->program, strcspn(plan->program, "?"));
    const char *base = plan->uploaded ? name : vk_fs_name(name);
    bool ok = vk_upload_name_check(base, err);
    child->driver->program = vk_format("%s/%s", child->folder, base);
    free(name);
    return ok;
}

void vk_worker_launch_driver(vk_worker *worker, const vk_cluster_message *launch)
{
    vk_child *child = vk_child_new(worker, launch);
    run *driver = child->driver = VK_NEW(run);
    uv_timer_init(&worker->daemon.loop, &driver->restart);
    driver->restart.data = child;
    driver->pieces = launch->launch.pieces;
    vk_error err;
    driver->folder_lock = vk_worker_lock_folder(child->folder, &err);
    if (driver->folder_lock < 0 || !vk_driver_plan_decode(launch->bytes, &driver->plan, &err) ||
        !name_program(child, &err) || !vk_child_take_resources(child, &err)) {
        finish(child, VK_STATE_ERROR, err.message);
        return;
    }
    fill_in_arguments(child);
    go_on_preparing(child);
}
