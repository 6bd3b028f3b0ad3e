/* Executors as YARN containers. */
#include "cluster/remote.h"
#include "cluster/yarn/yarn.h"

#include <inttypes.h>
#include <stdio.h>

enum { GOODBYE_MS = 20000 };

typedef struct containers {
    uv_poll_t watch;
    vk_yarn_link link;
    vk_buf excluded; /* As last sent. */
    bool watching, ready;
} containers;

static void on_member_event(vk_fleet *fleet, vk_member *member, const vk_yarn_event *event)
{
    if (strcmp(event->kind, "running") == 0) {
        if (!member->place) member->place = vk_strdup(event->text);
        vk_fleet_running(fleet, member);
    } else if (strcmp(event->kind, "refused") == 0) {
        vk_fleet_held_up(fleet, member, VK_HOLD_HOPELESS, event->text);
    } else {
        vk_fleet_ended(fleet, member, strcmp(event->kind, "crashed") == 0, event->text);
    }
}

static void on_event(vk_fleet *fleet, const vk_yarn_event *event)
{
    containers *self = fleet->state;
    vk_error err;
    if (strcmp(event->kind, "failed") == 0) {
        vk_fail(&err, VK_IO, "YARN: %s", event->text);
        vk_fleet_fail(fleet, &err);
    } else if (strcmp(event->kind, "ready") == 0) {
        snprintf(fleet->app_id, sizeof fleet->app_id, "%s", event->id);
        self->ready = true;
        vk_fleet_ready(fleet);
    } else if (self->ready) { /* Before that, events are about an earlier context's executors. */
        vk_member *member = vk_fleet_find(fleet, event->id);
        if (member) on_member_event(fleet, member, event);
    }
}

static void on_readable(uv_poll_t *watch, int status, int events)
{
    (void)status, (void)events;
    vk_fleet *fleet = watch->data;
    containers *self = fleet->state;
    vk_error err;
    if (!vk_yarn_read(&self->link, &err)) {
        uv_poll_stop(watch);
        vk_fleet_fail(fleet, &err);
    }
    for (vk_yarn_event event; vk_yarn_next(&self->link, &event);) on_event(fleet, &event);
}

static bool open_containers(vk_fleet *fleet, vk_error *err)
{
    containers *self = fleet->state = VK_NEW(containers);
    const char *pipes = getenv(VK_ENV_YARN_PIPES);
    if (!(pipes ? vk_yarn_link_join(&self->link, pipes, err)
                : vk_yarn_link_start(&self->link, fleet->conf, fleet->host->vonk_path, true, err)))
        return false;
    if (!pipes) vk_yarn_send_application(&self->link, fleet->conf, "serve", (const char *[3]){0});
    VK_YARN_SEND(&self->link, "hello");
    self->watching = uv_poll_init(fleet->loop, &self->watch, self->link.in) == 0;
    self->watch.data = fleet;
    return (self->watching && uv_poll_start(&self->watch, UV_READABLE, on_readable) == 0) ||
           vk_fail(err, VK_IO, "cannot watch the line to YARN's client");
}

/* YARN names the node and its scratch folders only when it runs the script. */
static char *executor_script(const vk_fleet *fleet, const vk_member *member)
{
    vk_buf script = {0};
    vk_strings command = {0};
    vk_fleet_command(fleet, member, fleet->host->vonk_path, &command);
    vk_buf_printf(&script,
                  "export SPARK_LOCAL_DIRS=\"$LOCAL_DIRS\"\n"
                  "export " VK_ENV_APP_KEY
                  "=\"$(tail -c %zu \"$HADOOP_TOKEN_FILE_LOCATION\")\"\nexec",
                  strlen(fleet->host->app_key));
    VK_EACH (word, &command) vk_yarn_put_word(&script, *word);
    vk_buf_puts(&script, " --host \"$NM_HOST\"\n");
    vk_strings_free(&command);
    return vk_buf_take_text(&script);
}

/* It also applies to the requests that are waiting. */
static void send_exclusions(vk_fleet *fleet)
{
    containers *self = fleet->state;
    if (!fleet->members.first) return;
    const vk_executor_demand *shape = VK_LIST_ITEM(fleet->members.first, vk_member, link)->shape;
    vk_buf list = {0};
    vk_buf_puts(&list, vk_conf_text(fleet->conf, VK_SET_YARN_EXCLUDED));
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

static bool launch(vk_fleet *fleet, vk_member *member, vk_error *err)
{
    (void)err;
    containers *self = fleet->state;
    const vk_executor_demand *shape = member->shape;
    char cores[16], memory[24];
    snprintf(cores, sizeof cores, "%u", shape->cores);
    snprintf(memory, sizeof memory, "%" PRId64,
             vk_executor_total_mib(fleet->conf, shape->memory_bytes));
    vk_buf hosts = {0};
    vk_yarn_choose_hosts(&fleet->members, member, &hosts);
    char *resources = join_resources(shape), *script = executor_script(fleet, member);
    send_exclusions(fleet);
    VK_YARN_SEND(&self->link, "request", member->id, cores, memory, resources, vk_buf_text(&hosts),
                 vk_conf_text(fleet->conf, VK_SET_YARN_EXECUTOR_LABEL), fleet->host->app_key,
                 script);
    vk_fleet_held_up(fleet, member, VK_HOLD_QUEUED, "YARN has not granted a container yet");
    vk_buf_free(&hosts);
    free(resources);
    free(script);
    return true;
}

static bool release(vk_fleet *fleet, vk_member *member, vk_error *err)
{
    (void)err;
    containers *self = fleet->state;
    VK_YARN_SEND(&self->link, "release", member->id);
    vk_fleet_ended(fleet, member, false, "its YARN container was given back");
    return true;
}

static void free_containers(uv_handle_t *handle)
{
    free(handle);
}

static void close_containers(vk_fleet *fleet)
{
    containers *self = fleet->state;
    if (self->watching) {
        uv_close((uv_handle_t *)&self->watch, free_containers);
        VK_YARN_SEND(&self->link, "stop");
    }
    vk_yarn_link_close(&self->link, GOODBYE_MS);
    vk_buf_free(&self->excluded);
    if (!self->watching) free(self);
}

const vk_provider vk_yarn_containers = {open_containers, launch, release, send_exclusions,
                                        close_containers};
