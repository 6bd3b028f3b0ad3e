#include "status/driver_ui.h"

#include "base/conf/advice.h"
#include "base/os/clock.h"
#include "base/text/text.h"
#include "status/api/log_file.h"
#include "status/api/pages.h"
#include "status/api/parts.h"

#include <inttypes.h>

struct vk_driver_ui {
    vk_live *live;
    vk_live_engine engine;
    char *log_folder;
    bool may_kill;
    vk_http_server *server;
};

static bool need_id(vk_http_call *call, const char *name, int64_t limit, int64_t *id)
{
    const char *text = vk_http_call_field(call, name);
    if (text && vk_parse_int(text, id) && *id >= 0 && *id <= limit) return true;
    vk_http_call_fail(call, 400, "give a whole number as \"%s\"", name);
    return false;
}

static bool is_running(vk_live *live, bool is_stage, int32_t id)
{
    const vk_store *store = vk_live_lock(live);
    const vk_job_record *job = vk_store_job(store, id);
    const vk_stage_record *stage = vk_store_stage(store, id);
    bool running =
        is_stage ? stage && !vk_stage_is_over(stage) : job && job->status == VK_JOB_STATUS_RUNNING;
    vk_live_unlock(live);
    return running;
}

static void serve_kill(const vk_driver_ui *ui, vk_http_call *call, bool is_stage)
{
    int64_t id;
    if (!ui->may_kill) {
        vk_http_call_fail(call, 403, "spark.ui.killEnabled is false");
    } else if (!need_id(call, "id", INT32_MAX, &id)) {
        return;
    } else if (!is_running(ui->live, is_stage, (int32_t)id)) {
        vk_http_call_fail(call, 404, "%s %" PRId64 " is not running", is_stage ? "stage" : "job",
                          id);
    } else {
        ui->engine.cancel(ui->engine.user, is_stage, (int32_t)id);
        call->status = 200;
        vk_buf_puts(&call->reply, "{}");
    }
}

/* In the form of Spark's ThreadStackTrace. */
static void put_stack(vk_json_writer *json, int64_t task_id, const char *text)
{
    vk_strings frames = {0};
    vk_split(text, '\n', &frames);
    vk_json_begin_object(json, NULL);
    vk_json_put_int(json, "threadId", task_id);
    vk_json_put_format(json, "threadName", "task %" PRId64, task_id);
    vk_json_put_text(json, "threadState", "RUNNABLE");
    vk_json_begin_object(json, "stackTrace");
    vk_json_begin_array(json, "elems");
    VK_EACH (frame, &frames) vk_json_put_format(json, NULL, "%s\n", *frame);
    vk_json_end_array(json);
    vk_json_end_object(json);
    vk_json_end_object(json);
    vk_strings_free(&frames);
}

static void serve_stack(const vk_driver_ui *ui, vk_http_call *call)
{
    int64_t task_id;
    if (!need_id(call, "taskId", INT64_MAX, &task_id)) return;
    vk_buf text = {0};
    vk_error err;
    call->status = 200;
    if (ui->engine.task_stack(ui->engine.user, task_id, &text, &err))
        put_stack(&(vk_json_writer){&call->reply}, task_id, vk_buf_text(&text));
    else
        vk_http_call_fail(call, err.code == VK_NOT_FOUND ? 404 : 503, "%s", err.message);
    vk_buf_free(&text);
}

static void serve_log(const vk_driver_ui *ui, vk_http_call *call)
{
    int64_t executor;
    if (!need_id(call, "executorId", INT32_MAX, &executor)) return;
    char *folder = vk_format("%s/%" PRId64, ui->log_folder, executor);
    vk_log_file_serve(folder, call);
    free(folder);
}

static void serve_api(const vk_driver_ui *ui, vk_http_call *call)
{
    vk_live_view view = {0};
    if (ui->engine.inspect && vk_ends_with(call->path, "/vonk/scheduler"))
        ui->engine.inspect(ui->engine.user, &view);
    vk_api_app app = {.store = vk_live_lock(ui->live),
                      .view = &view,
                      .log_folder = ui->log_folder,
                      .may_kill = ui->may_kill};
    app.now_ms = vk_wall_ms();
    vk_api_serve_driver(&app, call);
    vk_live_unlock(ui->live);
    VK_VEC_FREE(&view.waits);
    VK_VEC_FREE(&view.pools);
    vk_arena_free(&view.texts);
}

static void serve(void *user, vk_http_call *call)
{
    const vk_driver_ui *ui = user;
    bool wants_stack = vk_starts_with(call->path, "/api/v1/applications/") &&
                       vk_ends_with(call->path, "/threads") && !strstr(call->path, "/executors/");
    if (vk_is_route(call, "POST", "/jobs/job/kill"))
        serve_kill(ui, call, false);
    else if (vk_is_route(call, "POST", "/stages/stage/kill"))
        serve_kill(ui, call, true);
    else if (wants_stack && ui->engine.task_stack)
        serve_stack(ui, call);
    else if (vk_is_route(call, "GET", "/log") && ui->log_folder)
        serve_log(ui, call);
    else if (!vk_pages_serve(VK_SITE_DRIVER, call))
        serve_api(ui, call);
}

vk_driver_ui *vk_driver_ui_open(vk_live *live, const vk_conf *conf, const vk_live_options *options,
                                vk_error *err)
{
    vk_driver_ui *ui = VK_NEW(vk_driver_ui);
    *ui = (vk_driver_ui){live, options->engine, vk_strdup(options->log_folder),
                         options->engine.cancel && vk_conf_bool(conf, VK_SET_UI_KILL)};
    vk_http_server_options http = {
        .host = vk_conf_text(conf, VK_SET_UI_HOST),
        .public_host = vk_conf_text(conf, VK_SET_DRIVER_HOST),
        .port = (int)VK_MIN(vk_conf_int(conf, VK_SET_UI_PORT), INT32_MAX),
        .port_retries = (int)VK_MIN(vk_conf_int(conf, VK_SET_PORT_RETRIES), UINT16_MAX),
        .token = vk_conf_text(conf, VK_SET_UI_TOKEN),
        .viewers = vk_conf_text(conf, VK_SET_UI_VIEWERS),
        .wants_https = vk_conf_wants_https(conf, "ui"),
        .pages_change = true,
        .handler = serve,
        .user = ui,
        .concurrent = true,
    };
    ui->server = vk_http_server_open(&http, err);
    if (ui->server) return ui;
    vk_driver_ui_close(ui);
    return NULL;
}

const char *vk_driver_ui_address(const vk_driver_ui *ui)
{
    return vk_http_server_url(ui->server);
}

void vk_driver_ui_close(vk_driver_ui *ui)
{
    if (!ui) return;
    vk_http_server_close(ui->server);
    free(ui->log_folder);
    free(ui);
}
