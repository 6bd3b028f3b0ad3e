/* Executors as YARN containers. */
#include "cluster/environment.h"
#include "cluster/remote.h"
#include "cluster/yarn/yarn.h"

#include <inttypes.h>
#include <stdio.h>

enum { GOODBYE_MS = 20000 };

typedef struct containers {
    uv_poll_t watch;
    vk_yarn_link link;
    char *environment; /* The archive that carries Vonk, or NULL. */
    vk_buf excluded;   /* As last sent. */
    bool watching, ready;
} containers;

static void on_instance_event(vk_allocator *allocator, vk_instance *instance,
                              const vk_yarn_event *event)
{
    if (strcmp(event->kind, "running") == 0) {
        if (!instance->host) instance->host = vk_strdup(event->text);
        vk_allocator_running(allocator, instance);
    } else if (strcmp(event->kind, "refused") == 0) {
        vk_allocator_pending(allocator, instance, VK_PENDING_FATAL, event->text);
    } else {
        vk_allocator_ended(allocator, instance, strcmp(event->kind, "crashed") == 0, event->text);
    }
}

static void on_event(vk_allocator *allocator, const vk_yarn_event *event)
{
    containers *self = allocator->state;
    vk_error err;
    if (strcmp(event->kind, "failed") == 0) {
        vk_fail(&err, VK_IO, "YARN: %s", event->text);
        vk_allocator_fail(allocator, &err);
    } else if (strcmp(event->kind, "ready") == 0) {
        snprintf(allocator->app_id, sizeof allocator->app_id, "%s", event->id);
        self->ready = true;
        vk_allocator_ready(allocator);
    } else if (self->ready) { /* Before that, events are about an earlier context's executors. */
        vk_instance *instance = vk_allocator_find(allocator, event->id);
        if (instance) on_instance_event(allocator, instance, event);
    }
}

static void on_readable(uv_poll_t *watch, int status, int events)
{
    (void)status, (void)events;
    vk_allocator *allocator = watch->data;
    containers *self = allocator->state;
    vk_error err;
    if (!vk_yarn_read(&self->link, &err)) {
        uv_poll_stop(watch);
        vk_allocator_fail(allocator, &err);
    }
    for (vk_yarn_event event; vk_yarn_next(&self->link, &event);) on_event(allocator, &event);
}

static bool open_containers(vk_allocator *allocator, vk_error *err)
{
    containers *self = allocator->state = VK_NEW(containers);
    const char *pipes = getenv(VK_ENV_YARN_PIPES);
    self->environment = vk_environment_archive(allocator->conf);
    if (!(pipes ? vk_yarn_link_join(&self->link, pipes, err)
                : vk_yarn_link_start(&self->link, allocator->conf, allocator->host->vonk_path, true,
                                     err)))
        return false;
    if (!pipes)
        vk_yarn_send_application(&self->link, allocator->conf, "serve",
                                 (const char *[3]){self->environment});
    VK_YARN_SEND(&self->link, "hello");
    self->watching = uv_poll_init(allocator->loop, &self->watch, self->link.in) == 0;
    self->watch.data = allocator;
    return (self->watching && uv_poll_start(&self->watch, UV_READABLE, on_readable) == 0) ||
           vk_fail(err, VK_IO, "cannot watch the line to YARN's client");
}

/* YARN names the node and its scratch folders only when it runs the script. */
static char *executor_script(const vk_allocator *allocator, const vk_instance *instance)
{
    vk_buf script = {0};
    vk_strings command = {0};
    const containers *self = allocator->state;
    if (self->environment) vk_environment_bootstrap(VK_YARN_ENVIRONMENT, &command);
    vk_allocator_command(allocator, instance, allocator->host->vonk_path, &command);
    vk_buf_printf(&script,
                  "export SPARK_LOCAL_DIRS=\"$LOCAL_DIRS\"\n"
                  "export " VK_ENV_APP_KEY
                  "=\"$(tail -c %zu \"$HADOOP_TOKEN_FILE_LOCATION\")\"\nexec",
                  strlen(allocator->host->app_key));
    VK_EACH (word, &command) vk_yarn_put_word(&script, *word);
    vk_buf_puts(&script, " --host \"$NM_HOST\"\n");
    vk_strings_free(&command);
    return vk_buf_take_text(&script);
}

/* It also applies to the requests that are waiting. */
static void send_exclusions(vk_allocator *allocator)
{
    containers *self = allocator->state;
    if (!allocator->instances.first) return;
    const vk_executor_demand *shape =
        VK_LIST_ITEM(allocator->instances.first, vk_instance, link)->shape;
    vk_buf list = {0};
    vk_buf_puts(&list, vk_conf_text(allocator->conf, VK_SET_YARN_EXCLUDED));
    for (size_t i = 0; i < shape->excluded_host_count; i++)
        vk_buf_printf(&list, "%s%s", list.size ? "," : "", shape->excluded_hosts[i]);
    if (!vk_bytes_equal(vk_buf_bytes(&list), vk_buf_bytes(&self->excluded)))
        VK_YARN_SEND(&self->link, "exclude", vk_buf_text(&list));
    vk_buf_free(&self->excluded);
    self->excluded = list;
}

static char *join_resources(const vk_executor_demand *shape)
{
    vk_buf list = {0};
    for (size_t i = 0; i < shape->resource_count; i++) {
        const vk_resource_amount *resource = &shape->resources[i];
        if (strcmp(resource->name, "gpu") == 0 || strcmp(resource->name, "fpga") == 0)
            vk_buf_printf(&list, "%syarn.io/%s=%u", list.size ? "," : "", resource->name,
                          resource->amount);
    }
    return vk_buf_take_text(&list);
}

static bool launch(vk_allocator *allocator, vk_instance *instance, vk_error *err)
{
    (void)err;
    containers *self = allocator->state;
    const vk_executor_demand *shape = instance->shape;
    char cores[16], memory[24];
    snprintf(cores, sizeof cores, "%u", shape->cores);
    snprintf(memory, sizeof memory, "%" PRId64,
             vk_executor_total_mib(allocator->conf, shape->memory_bytes, shape->cores));
    vk_buf hosts = {0};
    vk_yarn_choose_hosts(&allocator->instances, instance, &hosts);
    char *resources = join_resources(shape), *script = executor_script(allocator, instance);
    send_exclusions(allocator);
    VK_YARN_SEND(&self->link, "request", instance->id, cores, memory, resources,
                 vk_buf_text(&hosts), vk_conf_text(allocator->conf, VK_SET_YARN_EXECUTOR_LABEL),
                 allocator->host->app_key, script);
    vk_allocator_pending(allocator, instance, VK_PENDING_QUEUED,
                         "YARN has not granted a container yet");
    vk_buf_free(&hosts);
    free(resources);
    free(script);
    return true;
}

static bool release(vk_allocator *allocator, vk_instance *instance, vk_error *err)
{
    (void)err;
    containers *self = allocator->state;
    VK_YARN_SEND(&self->link, "release", instance->id);
    vk_allocator_ended(allocator, instance, false, "its YARN container was given back");
    return true;
}

static void free_containers(uv_handle_t *handle)
{
    free(handle);
}

static void close_containers(vk_allocator *allocator)
{
    containers *self = allocator->state;
    if (self->watching) {
        uv_close((uv_handle_t *)&self->watch, free_containers);
        VK_YARN_SEND(&self->link, "stop");
    }
    vk_yarn_link_close(&self->link, GOODBYE_MS);
    vk_buf_free(&self->excluded);
    free(self->environment);
    if (!self->watching) free(self);
}

const vk_provider vk_yarn_containers = {open_containers, launch, release, send_exclusions,
                                        close_containers};
