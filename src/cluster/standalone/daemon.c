#include "cluster/standalone/daemon.h"

#include "base/os/capacity.h"
#include "base/text/text.h"

#include <time.h>

static void on_stop_due(uv_timer_t *timer)
{
    vk_daemon *daemon = timer->data;
    uv_close((uv_handle_t *)timer, NULL);
    daemon->stop(daemon);
}

void vk_daemon_stop(vk_daemon *daemon, const vk_error *failure)
{
    if (daemon->is_stopping) return;
    daemon->is_stopping = true;
    if (failure) daemon->failure = *failure;
    uv_timer_start(&daemon->stopper, on_stop_due, 0, 0);
}

static void on_signal(uv_signal_t *handle, int number)
{
    (void)number;
    vk_daemon_stop(handle->data, NULL);
}

static void watch_signal(vk_daemon *daemon, uv_signal_t *handle, int number)
{
    uv_signal_init(&daemon->loop, handle);
    handle->data = daemon;
    uv_signal_start(handle, on_signal, number);
    uv_unref((uv_handle_t *)handle);
}

void vk_daemon_init(vk_daemon *daemon, void (*stop)(vk_daemon *daemon))
{
    /* A descriptor for each peer, and the usual soft limit is 1024. */
    vk_allow_descriptors(1 << 16);
    signal(SIGPIPE, SIG_IGN);

    daemon->stop = stop;
    VK_ASSERT(uv_loop_init(&daemon->loop) == 0);
    uv_timer_init(&daemon->loop, &daemon->stopper);
    daemon->stopper.data = daemon;
    watch_signal(daemon, &daemon->terminate, SIGTERM);
    watch_signal(daemon, &daemon->interrupt, SIGINT);
}

bool vk_daemon_run(vk_daemon *daemon, vk_error *err)
{
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    uv_close((uv_handle_t *)&daemon->terminate, NULL);
    uv_close((uv_handle_t *)&daemon->interrupt, NULL);
    uv_run(&daemon->loop, UV_RUN_NOWAIT);
    uv_loop_close(&daemon->loop);
    if (daemon->failure.code != VK_OK) *err = daemon->failure;
    return daemon->failure.code == VK_OK;
}

vk_stamp vk_stamp_of(int64_t wall_ms)
{
    vk_stamp stamp;
    struct tm local;
    localtime_r(&(time_t){wall_ms / 1000}, &local);
    strftime(stamp.text, sizeof stamp.text, "%Y%m%d%H%M%S", &local);
    return stamp;
}

bool vk_port_setting(const vk_conf *conf, vk_setting_id id, int *port, vk_error *err)
{
    int64_t value = vk_conf_int(conf, id);
    *port = (int)value;
    return value <= UINT16_MAX ||
           vk_fail(err, VK_INVALID, "%s must be a port, at most 65535", vk_settings[id].key);
}
