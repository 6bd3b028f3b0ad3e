#include "api/handles.h"

#include "api/call.h"
#include "api/objects.h"
#include "base/conf/launch.h"
#include "base/log.h"
#include "fs/fs.h"
#include "net/key.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* Found by vonk_init. If the file is replaced later, its build id gives that away. */
static char program[PATH_MAX];
static bool initialised;

static struct {
    bool chosen; /* By the program, even if it chose none. */
    vonk_log_handler *handler;
    void *user;
} log_target;

const char *vonk_version(void)
{
    return VK_VERSION;
}

void vonk_init(void)
{
    if (vk_runner_requested()) vk_c_run_tasks();
    initialised = true;
    if (getenv(VK_ENV_SUBMITTED) && !log_target.chosen) vk_log_set_sink(vk_log_to_stderr, NULL);
    if (!realpath("/proc/self/exe", program)) program[0] = '\0';
}

static void forward_log(void *unused, vk_log_level level, const char *message)
{
    (void)unused;
    log_target.handler(log_target.user, (vonk_log_level)level, message);
}

void vonk_set_log_handler(vonk_log_handler *handler, void *user, vonk_log_level lowest)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    vk_log_set_sink(NULL, NULL); /* Once this returns, nothing reads the target. */
    log_target.chosen = true;
    log_target.handler = handler;
    log_target.user = user;
    vk_log_set_level((vk_log_level)lowest);
    if (handler) vk_log_set_sink(forward_log, NULL);
    pthread_mutex_unlock(&lock);
}

static bool read_settings(const char *const *settings, vk_conf *conf, vk_error *err)
{
    if (!vk_launch_conf(conf, err)) return false;
    for (; settings && *settings; settings++) {
        const char *equals = strchr(*settings, '=');
        if (!equals || equals == *settings)
            return vk_fail(err, VK_INVALID, "the setting \"%s\" is not of the form key=value",
                           *settings);
        char *key = vk_strndup(*settings, (size_t)(equals - *settings));
        vk_conf_set(conf, key, equals + 1);
        free(key);
    }
    return true;
}

static vk_driver *start_driver(vonk_context *context, const char *const *settings, vk_error *err)
{
    vk_conf conf = {0};
    vk_buf libraries = {0};
    vk_driver *driver = NULL;
    if (vk_c_running_task) {
        vk_fail(err, VK_INVALID, "a task cannot start a context; RDDs are made in the driver");
    } else if (!initialised) {
        vk_fail(err, VK_INVALID, "main must call vonk_init first");
    } else if (!program[0]) {
        vk_fail(err, VK_NOT_FOUND, "cannot find this program's file, which tasks run in");
    } else if (read_settings(settings, &conf, err)) {
        if (!vk_conf_has(&conf, VK_SET_APP_NAME))
            vk_conf_set(&conf, "spark.app.name", vk_fs_name(program));
        vk_library_builds_put(&libraries);
        vk_runner_spec runner = {(const char *[]){program, NULL}, .identity = vk_program_build(),
                                 .setup = vk_buf_bytes(&libraries), .ship_program = true};
        driver = vk_driver_start(
            &(vk_driver_options){&conf, runner, .merge_updates = vk_merge_updates, .user = context},
            err);
    }
    vk_buf_free(&libraries);
    vk_conf_free(&conf);
    return driver;
}

vonk_context *vonk_start(const char *const *settings)
{
    vonk_context *context = VK_NEW(vonk_context);
    vk_error err;
    context->pid = getpid();
    vk_key unique = vk_key_random();
    snprintf(context->checkpoints, sizeof context->checkpoints, "%.32s",
             vk_key_to_hex(&unique).text);
    pthread_mutex_init(&context->lock, NULL);
    pthread_mutex_init(&context->accumulators_lock, NULL);
    context->driver = start_driver(context, settings, &err);
    if (!context->driver) context->error = vk_error_export(__func__, &err);
    return context;
}

vonk_error *vk_context_error(const vonk_context *context, const char *function)
{
    return context ? vk_error_copy(context->error) : vk_error_null(function, "the context");
}

bool vk_context_is_forked(const vonk_context *context)
{
    return context->pid != getpid();
}

vonk_error *vonk_check(const vonk_context *context)
{
    return vk_context_error(context, __func__);
}

void vonk_stop(vonk_context *context)
{
    if (!context || vk_context_is_forked(context)) return;
    if (vk_in_callback_of(context)) { /* Its caller still uses what would be freed. */
        vk_log(VK_LOG_WARN, "vonk_stop was called from a callback, where it only cancels the jobs");
        vonk_cancel_all(context);
        return;
    }
    if (context->driver) vk_driver_stop(context->driver, true);
    vk_free_jobs(context);
    VK_LIST_EACH (rdd, &context->rdds, vonk_rdd, link) vonk_release(rdd);
    vk_driver_free(context->driver);

    VK_MAP_EACH (slot, &context->properties) {
        vk_conf_free(slot->value);
        free(slot->value);
    }
    vk_map_free(&context->properties);
    VK_EACH (listener, &context->listeners) free(*listener);
    VK_VEC_FREE(&context->listeners);
    VK_EACH (accumulator, &context->accumulators) free(accumulator->name);
    VK_VEC_FREE(&context->accumulators);
    pthread_mutex_destroy(&context->accumulators_lock);
    vonk_error_free(context->error);
    pthread_mutex_destroy(&context->lock);
    free(context);
}

const char *vonk_setting(const vonk_context *context, const char *key)
{
    return context && context->driver && key ? vk_conf_get(vk_driver_conf(context->driver), key)
                                             : NULL;
}

uint32_t vonk_default_parallelism(vonk_context *context)
{
    return context && context->driver ? vk_driver_capacity(context->driver).default_parallelism : 1;
}

vonk_error *vonk_add_file(vonk_context *context, const char *path)
{
    vonk_error *error =
        path ? vk_context_error(context, __func__) : vk_error_null(__func__, "the path");
    if (!error) error = vk_error_if_in_handler(__func__, "files");
    vk_error err;
    if (error || vk_driver_add_file(context->driver, path, VK_FILE_TREE, &err)) return error;
    return vk_error_export(__func__, &err);
}

/* Threads are numbered, because a new one may get the pthread_t of one that has ended. */
vk_conf *vk_thread_properties(vonk_context *context)
{
    static _Atomic uint64_t threads;
    static _Thread_local uint64_t thread;
    if (!thread) thread = ++threads;
    pthread_mutex_lock(&context->lock);
    vk_conf *properties = vk_map_get(&context->properties, thread);
    if (!properties) vk_map_put(&context->properties, thread, properties = VK_NEW(vk_conf));
    pthread_mutex_unlock(&context->lock);
    return properties;
}

/* Public ids count from 1, so that a zeroed handle is none. */
vonk_error *vonk_broadcast_create(vonk_context *context, vonk_bytes value, vonk_broadcast *out)
{
    if (!out || (!value.data && value.size))
        return vk_error_null(__func__, out ? "the value" : "out");
    *out = (vonk_broadcast){0};
    vonk_error *error = vk_context_error(context, __func__);
    vk_error err;
    uint64_t id;
    if (error) return error;
    if (!vk_driver_broadcast(context->driver, vk_bytes_from(value), &id, &err))
        return vk_error_export(__func__, &err);
    out->id = id + 1;
    return NULL;
}

void vonk_broadcast_destroy(vonk_context *context, vonk_broadcast broadcast)
{
    if (context && context->driver && broadcast.id)
        vk_driver_drop_broadcast(context->driver, broadcast.id - 1, true);
}
