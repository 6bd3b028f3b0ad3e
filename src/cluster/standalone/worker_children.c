/* What a worker does for any process that it starts, and the whole of an executor's life. */
#include "cluster/standalone/worker.h"

#include "base/io/file.h"
#include "base/log.h"
#include "cluster/backend.h"
#include "status/api/log_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { EXECUTOR_GRACE_MS = 3000, LAST_LINE_BYTES = 600, RETAINED_CHILDREN = 1000 };

vk_child *vk_child_new(vk_worker *worker, const vk_cluster_message *launch)
{
    vk_child *child = VK_NEW(vk_child);
    child->worker = worker;
    child->owner = vk_strdup(launch->id);
    child->number = launch->number;
    child->profile = launch->launch.profile;
    child->share = launch->launch.share;
    child->folder = launch->number == VK_DRIVER_NUMBER
                        ? vk_format("%s/%s", worker->work_dir, launch->id)
                        : vk_format("%s/%s/%d", worker->work_dir, launch->id, launch->number);
    vk_list_append(&worker->children, &child->link);
    return child;
}

vk_child *vk_child_find(const vk_worker *worker, const char *owner, int32_t number)
{
    VK_LIST_EACH (child, &worker->children, vk_child, link)
        if (child->number == number && strcmp(child->owner, owner) == 0) return child;
    return NULL;
}

static vk_strings *free_addresses(vk_worker *worker, const char *name)
{
    VK_EACH (resource, &worker->free_resources)
        if (strcmp(resource->name, name) == 0) return &resource->addresses;
    return NULL;
}

bool vk_child_take_resources(vk_child *child, vk_error *err)
{
    for (size_t i = 0; i < child->share.custom_count; i++) {
        const vk_custom_amount *need = &child->share.custom[i];
        vk_strings *pool = free_addresses(child->worker, need->name);
        if (!need->count) continue;
        if (!pool || (int64_t)pool->count < need->count)
            return vk_fail(err, VK_LIMIT, "the worker has too few free addresses of %s",
                           need->name);
        vk_resource taken = {vk_strdup(need->name)};
        while ((int64_t)taken.addresses.count < need->count) {
            VK_PUSH(&taken.addresses, pool->items[0]);
            VK_REMOVE(pool, 0);
        }
        VK_PUSH(&child->resources, taken);
    }
    return true;
}

static void return_resources(vk_child *child)
{
    VK_EACH (resource, &child->resources) {
        vk_strings *pool = free_addresses(child->worker, resource->name);
        VK_EACH (address, &resource->addresses) VK_PUSH(pool, *address);
        resource->addresses.count = 0;
    }
    vk_resources_free(&child->resources);
}

static int open_log(const vk_child *child, const char *name, vk_error *err)
{
    char *path = vk_format("%s/%s", child->folder, name);
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd < 0) vk_fail_errno(err, "cannot write %s", path);
    free(path);
    return fd;
}

bool vk_child_start(vk_child *child, vk_strings *words, vk_strings *environment, int passed_fd,
                    vk_exit_handler *on_exit, vk_error *err)
{
    VK_VEC(const char *) argv = {0};
    VK_PUSH(&argv, child->worker->vonk_path);
    VK_EACH (word, words) VK_PUSH(&argv, *word);
    VK_PUSH(&argv, NULL);
    VK_PUSH(environment, NULL);

    vk_process_options options = {argv.items, (const char *const *)environment->items,
                                  child->folder, .passed_fd = passed_fd};
    options.stdout_fd = open_log(child, "stdout", err);
    options.stderr_fd = open_log(child, "stderr", err);
    if (options.stdout_fd >= 0 && options.stderr_fd >= 0)
        child->process =
            vk_process_start(&child->worker->daemon.loop, &options, on_exit, child, err);
    if (options.stdout_fd >= 0) close(options.stdout_fd);
    if (options.stderr_fd >= 0) close(options.stderr_fd);
    VK_VEC_FREE(&argv);
    vk_strings_free(words);
    vk_strings_free(environment);
    return child->process != NULL;
}

/* A program that fails says why in its last line, and the user is on another machine. */
char *vk_child_describe_exit(const vk_child *child, vk_exit status)
{
    vk_buf tail = {0};
    vk_error err;
    if (status.code > 0)
        vk_log_file_read(child->folder, "stderr", -1, LAST_LINE_BYTES, &tail, &err);
    vk_bytes line = vk_trim(vk_buf_bytes(&tail));
    const uint8_t *before = line.size ? memrchr(line.data, '\n', line.size) : NULL;
    if (before) line = (vk_bytes){before + 1, line.size - (size_t)(before + 1 - line.data)};
    char *text =
        vk_format("%s on %s%s%.*s", vk_exit_describe(status).text, child->worker->endpoint.host,
                  line.size ? ": " : "", (int)line.size, line.size ? (const char *)line.data : "");
    vk_buf_free(&tail);
    return text;
}

static void drop_app_if_unused(vk_worker *worker, vk_worker_app *app)
{
    if (!app->released || app->executors) return;
    vk_strmap_remove(&worker->apps, app->id);
    vk_worker_remove_later(worker, app->scratch);
    vk_worker_unlock_folder(app->folder_lock);
    free(app->id);
    free(app);
}

void vk_child_report(const vk_child *child, vk_run_state state, const char *message)
{
    vk_process_report report = {child->owner, child->number, .state = state, .message = message,
                                .restarts = child->restarts};
    vk_cluster_send(vk_master_link_channel(child->worker->master_link),
                    &(vk_cluster_message){VK_CLUSTER_REPORT, .report = report});
}

static void forget(vk_ended_child *ended)
{
    free(ended->owner);
    free(ended->message);
}

void vk_ended_children_free(vk_ended_children *ended)
{
    VK_EACH (child, ended) forget(child);
    VK_VEC_FREE(ended);
}

static void remember(vk_ended_children *ended, const vk_child *child, vk_run_state state,
                     const char *message)
{
    if (ended->count == RETAINED_CHILDREN) {
        forget(&ended->items[0]);
        VK_REMOVE(ended, 0);
    }
    VK_PUSH(ended, (vk_ended_child){vk_strdup(child->owner), vk_strdup(message), state,
                                    child->number, child->restarts});
}

void vk_child_end(vk_child *child, vk_run_state state, const char *message)
{
    vk_worker *worker = child->worker;
    vk_label executor = {0};
    if (child->number != VK_DRIVER_NUMBER)
        snprintf(executor.text, sizeof executor.text, "executor %d of ", child->number);
    vk_log(VK_LOG_INFO, "%s%s is %s%s%s", executor.text, child->owner, vk_run_state_name(state),
           *message ? ": " : "", message);
    vk_child_report(child, state, message);
    remember(child->number == VK_DRIVER_NUMBER ? &worker->ended_drivers : &worker->ended_executors,
             child, state, message);
    if (child->app) {
        child->app->executors--;
        drop_app_if_unused(worker, child->app);
    }
    return_resources(child);
    vk_list_remove(&worker->children, &child->link);
    free(child->last_failure);
    free(child->owner);
    free(child->folder);
    free(child);
}

void vk_child_kill(vk_child *child)
{
    if (child->kill_asked) return;
    child->kill_asked = true;
    if (child->driver)
        vk_driver_run_kill(child);
    else
        vk_process_terminate(child->process, EXECUTOR_GRACE_MS);
}

/* Executors */

static vk_worker_app *new_app(vk_worker *worker, const char *id, vk_error *err)
{
    char *folder = vk_format("%s/%s", worker->work_dir, id);
    int lock = vk_worker_lock_folder(folder, err);
    free(folder);
    const vk_conf *conf = worker->options->conf;
    bool has_local_folders = getenv("SPARK_LOCAL_DIRS") || vk_conf_has(conf, VK_SET_LOCAL_DIR);
    vk_scratch scratch;
    if (lock < 0 ||
        !vk_scratch_make(&scratch, conf, has_local_folders ? NULL : worker->work_dir, false, err)) {
        vk_worker_unlock_folder(lock);
        return NULL;
    }
    vk_worker_app *app = VK_NEW(vk_worker_app);
    *app = (vk_worker_app){vk_strdup(id), scratch, lock, .released = true};
    vk_strmap_put(&worker->apps, id, app);
    return app;
}

static bool admit_app(vk_child *child, const vk_executor_plan *plan, vk_error *err)
{
    vk_worker_app *app = vk_strmap_get(&child->worker->apps, child->owner);
    if (!app && !(app = new_app(child->worker, child->owner, err))) return false;
    if (app->released) {
        app->released = false;
        app->key = plan->key;
        app->uses_shuffle_service = plan->uses_shuffle_service;
        if (app->uses_shuffle_service) vk_listener_add_key(child->worker->listener, &app->key);
    }
    app->executors++;
    child->app = app;
    return true;
}

void vk_worker_release_app(vk_worker *worker, const char *id)
{
    vk_worker_app *app = vk_strmap_get(&worker->apps, id);
    if (!app || app->released) return;
    app->released = true;
    if (app->uses_shuffle_service) vk_listener_remove_key(worker->listener, &app->key);
    drop_app_if_unused(worker, app);
}

static void on_executor_exit(void *user, vk_exit status)
{
    vk_child *child = user;
    char *message = vk_child_describe_exit(child, status);
    vk_run_state state = status.code == 0 ? VK_STATE_EXITED : VK_STATE_FAILED;
    vk_child_end(child, child->kill_asked ? VK_STATE_KILLED : state, message);
    free(message);
}

static bool start_executor(vk_child *child, const vk_executor_plan *plan, vk_error *err)
{
    const vk_endpoint *here = &child->worker->endpoint;
    vk_address service = vk_address_of(here->host, here->port);
    char *id = vk_format("%d", child->number);
    vk_buf resources = {0};
    vk_resources_format(&child->resources, &resources);
    vk_executor_launch launch = {
        .driver_address = plan->driver_address,
        .app_id = child->owner,
        .id = id,
        .profile = child->profile,
        .cores = (uint32_t)child->share.cores,
        .memory_bytes = child->share.memory_mib * VK_MIB,
        .host = here->host,
        .work_dir = child->app->scratch.path,
        .resources = resources.size ? vk_buf_text(&resources) : NULL,
        .shuffle_service = plan->uses_shuffle_service ? service.text : NULL,
    };
    vk_strings words = {0}, environment = {0};
    vk_executor_command(&launch, &words);
    VK_PUSH(&environment, vk_format(VK_ENV_APP_KEY "=%s", vk_key_to_hex(&plan->key).text));
    const char *const log_form = "SPARK_LOG_URL_%s=%s/logPage/?appId=%s&executorId=%s&logType=%s";
    const char *page = child->worker->url;
    VK_PUSH(&environment, vk_format(log_form, "STDOUT", page, child->owner, id, "stdout"));
    VK_PUSH(&environment, vk_format(log_form, "STDERR", page, child->owner, id, "stderr"));
    vk_buf_free(&resources);
    free(id);
    return vk_child_start(child, &words, &environment, 0, on_executor_exit, err);
}

void vk_worker_launch_executor(vk_worker *worker, const vk_cluster_message *launch)
{
    vk_child *child = vk_child_new(worker, launch);
    vk_executor_plan plan;
    vk_error err;
    if (vk_executor_plan_decode(launch->bytes, &plan, &err) && admit_app(child, &plan, &err) &&
        vk_make_folders(child->folder, 0700, &err) && vk_child_take_resources(child, &err) &&
        start_executor(child, &plan, &err)) {
        vk_log(VK_LOG_INFO, "started executor %d of %s", child->number, child->owner);
        return;
    }
    vk_error_wrap(&err, "could not be started on %s", worker->endpoint.host);
    vk_child_end(child, VK_STATE_FAILED, err.message);
}
