/* Any text can be read as an event log, and any route then answers with valid JSON. */
#include "base/text/json.h"
#include "log_text.h"
#include "status/api/api.h"
#include "status/report/report.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void ask(const vk_store *store, const vk_log_notes *notes, const char *route)
{
    static const vk_app_outline outline = {"a", NULL, "", "", ""};
    vk_api_app app = {store, &outline, notes, NULL, store->latest_ms};
    char *path = vk_format("/api/v1/applications/a/%s", route);
    vk_http_call call = {"GET", path};
    vk_api_serve(&(vk_api_site){&outline, 1, vk_api_open_given, &app}, &call);
    vk_arena arena = {0};
    vk_error err;
    VK_ASSERT(call.type || vk_json_parse(vk_buf_bytes(&call.reply), &arena, &err));
    vk_arena_free(&arena);
    vk_buf_free(&call.reply);
    free(path);
}

static void print_report(const vk_store *store, const vk_log_notes *notes)
{
    vk_report report = vk_report_make(store, notes, store->latest_ms);
    VK_ASSERT(report.driver_ms + report.waiting_ms + report.working_ms ==
              report.end_ms - report.start_ms);
    vk_buf text = {0};
    vk_report_write_text(&report, &text);
    VK_ASSERT(!strpbrk(vk_buf_text(&text), "\x1b\r\a\b"));
    vk_buf_free(&text);
    vk_report_free(&report);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const routes[] = {"jobs",
                                         "stages",
                                         "stages/1",
                                         "stages/3/0/taskList",
                                         "stages/1/0/taskSummary",
                                         "allexecutors",
                                         "storage/rdd",
                                         "environment",
                                         "sql",
                                         "vonk/jobs",
                                         "vonk/stages",
                                         "vonk/stages/3/0/tasks",
                                         "vonk/executors",
                                         "vonk/queries",
                                         "vonk/jobs/0",
                                         "vonk/stages/1/0",
                                         "vonk/summary",
                                         "vonk/timeline",
                                         "vonk/dag",
                                         "vonk/scheduler",
                                         "vonk/report",
                                         "vonk/prometheus"};
    vk_store *store = vk_store_new(size % 2 ? (vk_retention){1, 2, 3, 4, 1} : (vk_retention){0});
    vk_log_notes notes = {0};
    if (read_log_text((vk_bytes){data, size}, store, &notes)) {
        ask(store, &notes, routes[size / 2 % VK_COUNT(routes)]);
        print_report(store, &notes);
    }
    vk_log_notes_free(&notes);
    vk_store_free(store);
    return 0;
}
