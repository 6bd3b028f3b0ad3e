/* `vonk history`: serves a folder of event logs until it is told to stop. */
#include "cli/command.h"

#include "base/conf/advice.h"
#include "sim/route.h"
#include "status/history.h"

#include <signal.h>
#include <stdio.h>

static void refresh_until_signal(vk_history *history, int64_t interval_ms, const sigset_t *signals)
{
    struct timespec pause;
    do {
        int64_t ms = vk_history_refresh(history) ? 1 : interval_ms;
        pause = (struct timespec){ms / 1000, ms % 1000 * 1000000};
    } while (sigtimedwait(signals, NULL, &pause) < 0);
}

static bool serve(const vk_conf *conf, vk_history *history, vk_error *err)
{
    int64_t port = vk_conf_int(conf, VK_SET_HISTORY_PORT);
    if (port > UINT16_MAX) return vk_fail(err, VK_INVALID, "--port must be from 0 to 65535");
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);

    vk_http_server_options options = {
        .host = vk_conf_text(conf, VK_SET_UI_HOST),
        .port = (int)port,
        .token = vk_conf_text(conf, VK_SET_UI_TOKEN),
        .viewers = vk_conf_text(conf, VK_SET_UI_VIEWERS),
        .wants_https = vk_conf_wants_https(conf, "historyServer"),
        .handler = vk_history_serve,
        .user = history,
        .concurrent = true,
    };
    vk_http_server *server = vk_http_server_open(&options, err);
    if (!server) return false;
    printf("Serving the event logs at %s\n", vk_http_server_url(server));
    fflush(stdout);
    refresh_until_signal(history, vk_conf_int(conf, VK_SET_HISTORY_INTERVAL), &signals);
    vk_http_server_close(server);
    return true;
}

static int run(const vk_args *args, vk_error *err)
{
    vk_conf conf = {0};
    bool settled = vk_args_conf(args, &conf, err) && vk_conf_settle(&conf, VK_FOR_HISTORY, err);
    vk_history *history = settled ? vk_history_new(&conf, vk_sim_route, err) : NULL;
    bool ok = history && serve(&conf, history, err);
    vk_history_free(history);
    vk_conf_free(&conf);
    return ok ? 0 : VK_EXIT_FAILURE;
}

const vk_command vk_command_history = {
    .name = "history",
    .summary = "Serve the web UI and REST API for a folder of Spark's or Vonk's event logs.",
    .options =
        (const vk_option[]){
            {"--dir", "DIR", "The folder: local, s3:// or hdfs://. Default: /tmp/spark-events",
             NULL, "spark.history.fs.logDirectory"},
            {"--port", "PORT", "The port, or 0 for any free one. Default: 18080", NULL,
             "spark.history.ui.port"},
            {"--host", "HOST", "The address to listen on. Any but loopback needs vonk.ui.token.",
             NULL, "vonk.ui.host"},
            VK_SETTINGS_OPTIONS,
            {0},
        },
    .run = run,
};
